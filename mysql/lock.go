package mysql

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/store/sqlcore"
)

var _ sqlcore.SessionLocker = writeDialect{}

func (writeDialect) LockRealm(place connector.Place) string { return place.Server }

func (writeDialect) LimitSilence(ctx context.Context, conn *sql.Conn, limit time.Duration) error {
	return sqlcore.Exec(ctx, conn, fmt.Sprintf("SET autocommit = 1, wait_timeout = %.0f", limit.Seconds()))
}

func (writeDialect) TryLock(ctx context.Context, conn *sql.Conn, name string) (bool, error) {
	var taken sql.NullBool
	err := conn.QueryRowContext(ctx, "SELECT GET_LOCK('haul.table."+name+"', 0) LIMIT 1").Scan(&taken)
	return taken.Bool, err
}

func (writeDialect) Unlock(ctx context.Context, conn *sql.Conn, name string) error {
	return sqlcore.Exec(ctx, conn, "DO RELEASE_LOCK('haul.table."+name+"')")
}

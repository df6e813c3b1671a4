package postgres

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/store/sqlcore"
)

var _ sqlcore.SessionLocker = writeDialect{}

// silenceQuery sets what the server has: before version 14, only the probes of TCP notice a lost machine.
const silenceQuery = `SELECT set_config(name, wanted, false) FROM pg_settings JOIN (VALUES ('idle_session_timeout', '%.0fs'),
	('tcp_keepalives_idle', '%.0[2]f'), ('tcp_keepalives_interval', '%.0[2]f'), ('tcp_keepalives_count', '3')) w (name, wanted) USING (name)`

// LockRealm is the database, as each has advisory locks of its own.
func (writeDialect) LockRealm(place connector.Place) string {
	parts, _ := sqlcore.ParseName(place.Name)
	return fmt.Sprint(place.Server, parts[:min(len(parts), 1)])
}

func (writeDialect) LimitSilence(ctx context.Context, conn *sql.Conn, limit time.Duration) error {
	return sqlcore.Exec(ctx, conn, fmt.Sprintf(silenceQuery, limit.Seconds(), limit.Seconds()/4))
}

func (writeDialect) TryLock(ctx context.Context, conn *sql.Conn, name string) (taken bool, _ error) {
	err := conn.QueryRowContext(ctx, "SELECT pg_try_advisory_lock("+lockKey(name)+")").Scan(&taken)
	return taken, err
}

func (writeDialect) Unlock(ctx context.Context, conn *sql.Conn, name string) error {
	return sqlcore.Exec(ctx, conn, "SELECT pg_advisory_unlock("+lockKey(name)+")")
}

func lockKey(name string) string { return "x'" + name[:16] + "'::bigint" }

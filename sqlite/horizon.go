package sqlite

import (
	"context"
	"database/sql"
	"time"

	"github.com/rowhaul/haul/connector"
)

func (readDialect) Now(context.Context, *sql.Conn) (time.Time, error) { return time.Now(), nil }

// Offset is that of SQLite's modifier localtime.
func (readDialect) Offset(_ context.Context, _ *sql.Conn, at time.Time) (time.Duration, error) {
	_, seconds := at.Local().Zone()
	return time.Duration(seconds) * time.Second, nil
}

// Transactions has none to tell of: with one writer at a time, no commit overtakes another.
func (readDialect) Transactions(context.Context, *sql.Conn, []string) (connector.Horizon, error) {
	return connector.Horizon{Known: true}, nil
}

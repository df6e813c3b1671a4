package sqlite

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/rowhaul/haul/internal/store/sqlcore"
)

var _ sqlcore.Keeper = dialect{}

func (d dialect) SessionKind() string {
	if !sqlcore.OnlySets(d.session) {
		return ""
	}
	return fmt.Sprintf("sqlite %s %t %q", d.access, d.create, d.session)
}

// Keep saves reading the whole schema for each use.
func (dialect) Keep(ctx context.Context, conn *sql.Conn) sqlcore.Reset {
	const setWait = "PRAGMA busy_timeout = "
	var wait int
	if conn.QueryRowContext(ctx, "PRAGMA busy_timeout").Scan(&wait) != nil {
		return nil
	}
	return func(ctx context.Context, changes []string) bool {
		if slices.ContainsFunc(changes, func(change string) bool { return !strings.HasPrefix(change, setWait) }) {
			return false
		}
		if err := sqlcore.Exec(ctx, conn, "ROLLBACK"); err != nil && resultCode(err) != sqlite3.SQLITE_ERROR {
			return false
		}
		return len(changes) == 0 || sqlcore.Exec(ctx, conn, fmt.Sprint(setWait, wait)) == nil
	}
}

// Reuse has the connection notice a schema that another has changed.
func (dialect) Reuse(ctx context.Context, conn *sql.Conn) error {
	return sqlcore.Exec(ctx, conn, "SELECT 1 FROM sqlite_schema LIMIT 1")
}

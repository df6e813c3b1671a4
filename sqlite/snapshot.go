package sqlite

import (
	"context"
	"database/sql"
	"strings"

	"github.com/rowhaul/haul/internal/store/sqlcore"
)

type snapshotter struct{}

// Begin leaves it to the first read to fix the moment.
func (snapshotter) Begin(ctx context.Context, conn *sql.Conn, _ []string, _ bool) error {
	return sqlcore.Exec(ctx, conn, "BEGIN")
}

func (dialect) Path(ctx context.Context, conn *sql.Conn) (path string, _ error) {
	err := conn.QueryRowContext(ctx, "SELECT file FROM pragma_database_list WHERE name = 'main'").Scan(&path)
	return path, err
}

// BlocksWrites is true of any database that the connection has open, unless it has a write-ahead log.
func (dialect) BlocksWrites(ctx context.Context, conn *sql.Conn, path string) (bool, error) {
	databases, err := sqlcore.LookUp(ctx, conn, "SELECT name, file FROM pragma_database_list WHERE name <> 'temp'")
	for _, database := range databases {
		if file := database["file"]; file != path && (file == "" || path == "" || realPath(file) != realPath(path)) {
			continue
		}
		var mode string
		err := conn.QueryRowContext(ctx, "PRAGMA "+quote(database["name"])+".journal_mode").Scan(&mode)
		return !strings.EqualFold(mode, "wal"), err
	}
	return false, err
}

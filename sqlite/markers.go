package sqlite

import (
	"context"
	"database/sql"
	"path/filepath"
	"strings"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/rowhaul/haul/internal/store/sqlcore"
)

func (dialect) Locate(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	return "sqlite " + path
}

// MarkerSQL needs no lock on a row, as there is one writer at a time.
func (writeDialect) MarkerSQL() sqlcore.MarkerSQL {
	return sqlcore.MarkerSQL{
		Definition:    "(run TEXT NOT NULL, shard INTEGER NOT NULL, step TEXT NOT NULL, summary TEXT NOT NULL, PRIMARY KEY (run, shard, step))",
		CurrentSchema: "'main'", Parameters: [4]string{"?", "?", "?", "?"},
	}
}

// Continue opens a savepoint, which is a transaction if there is none.
func (writeDialect) Continue(ctx context.Context, conn *sql.Conn) error {
	return sqlcore.Exec(ctx, conn, "SAVEPOINT haul")
}

// TakeOver has nothing to add to the lock that Begin took.
func (writeDialect) TakeOver(context.Context, *sql.Conn, string) error { return nil }

func (writeDialect) Duplicate(err error) bool { return resultCode(err) == sqlite3.SQLITE_CONSTRAINT }

func (writeDialect) RefusesTransaction(err error) bool {
	return resultCode(err) == sqlite3.SQLITE_ERROR && strings.Contains(err.Error(), " within a transaction")
}

func (writeDialect) Denied(error) bool { return false }

package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
)

// dialect is what reading and writing share.
type dialect struct {
	access  string // "ro" or "rw"
	session []string
	create  bool
}

func (d dialect) Open(path string) (*sql.DB, error) {
	needed := path
	if d.create {
		needed = filepath.Dir(path)
	}
	if _, err := os.Stat(needed); err != nil {
		return nil, err // SQLite's own message does not say what is wrong
	}
	// Without _dqs=0, a misspelt "column" is read as a string.
	connector, err := sqlite.NewConnector("file:" + url.PathEscape(path) + "?mode=" + d.access + "&_dqs=0&_pragma=busy_timeout(5000)")
	if err != nil {
		return nil, err
	}
	pool := sql.OpenDB(connector)
	pool.SetMaxIdleConns(0) // the job itself keeps those that are fit for another use
	return pool, nil
}

func (d dialect) SetUp(ctx context.Context, conn *sql.Conn) error {
	return sqlcore.ExecSession(ctx, conn, d.session)
}

// Release keeps the connection if it can, since a database in memory ends with it.
func (d dialect) Release(conn *sql.Conn) {
	// There is mostly no transaction to end, which is a plain SQLITE_ERROR.
	if err := sqlcore.Exec(context.Background(), conn, "ROLLBACK"); len(d.session) > 0 || err != nil && resultCode(err) != sqlite3.SQLITE_ERROR {
		sqlcore.Discard(conn)
	}
	_ = conn.Close()
}

func (dialect) SQL() sqlcore.SQL { return sqlcore.CommonSQL() }

func (dialect) Quote(name string) string { return quote(name) }

func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func textLiteral(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// resultCode is zero for an error that is not SQLite's.
func resultCode(err error) int {
	if answer, ok := errors.AsType[*sqlite.Error](err); ok {
		return answer.Code() & 0xff
	}
	return 0
}

func (dialect) Answered(err error) bool { return resultCode(err) != 0 }

func (dialect) Classify(err error) error {
	if code := resultCode(err); code == sqlite3.SQLITE_BUSY || code == sqlite3.SQLITE_LOCKED {
		return haul.Contended(err)
	}
	return err
}

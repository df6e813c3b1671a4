package sqldb_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"regexp"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/sqldb"
	"github.com/rowhaul/haul/writer"
)

// picky is SQLite behind the oldest interfaces of a driver, and without the SQL that a pattern matches.
type picky struct {
	database
	lacks *regexp.Regexp
}

func (p picky) Connect(context.Context) (driver.Conn, error) {
	conn, err := p.Driver().Open(p.dsn)
	return pickyConn{conn, p.lacks}, err
}

type pickyConn struct {
	driver.Conn
	lacks *regexp.Regexp
}

func (c pickyConn) Prepare(query string) (driver.Stmt, error) {
	if c.lacks.MatchString(query) {
		return nil, errors.New("syntax error")
	}
	return c.Conn.Prepare(query)
}

func (db database) without(pattern string) *sql.DB {
	pool := sql.OpenDB(picky{db, regexp.MustCompile(pattern)})
	db.t.Cleanup(func() { _ = pool.Close() })
	return pool
}

func TestDatabaseWithLittleSQL(t *testing.T) {
	from, to := open(t, "sqlite"), open(t, "sqlite")
	from.fill(21_000)
	to.exec("CREATE TABLE t (k TEXT, n INT)")
	const lacks = "LIMIT|SAVEPOINT|[?@\"`]|\\(SELECT 1 AS one\\)"
	r := sqldb.Reader{DB: from.without(lacks), Table: "s"}
	run(t, haul.Job{Reader: r, Writer: sqldb.Writer{DB: to.without(lacks), Table: "t"}, Verify: true})
	to.want("SELECT COUNT(DISTINCT k), MAX(n) FROM t", "[[21000 440958001]]")

	r.SplitKey = "k"
	w := sqldb.Writer{DB: to.DB, Table: "t"}
	wantFailure(t, haul.Job{Reader: r, Writer: new(writer.Memory), Workers: 2}, "sqldb.Dialect.Page")
	wantFailure(t, haul.Job{Reader: sqldb.Reader{DB: from.without("[?$@:]"), Table: "s"}, Writer: w}, "sqldb.Dialect.Placeholder")
	wantFailure(t, haul.Job{Reader: sqldb.Reader{DB: from.without("[\"`[]"), Table: "s"}, Writer: w}, "sqldb.Dialect.Quote")
}

func TestCopyWithinOnePool(t *testing.T) {
	each(t, func(t *testing.T, db database) {
		data := sample()
		db.SetMaxOpenConns(2)
		db.createSample("s")
		db.createSample("t")
		run(t, haul.Job{Reader: reader.Memory(data.Schema, data.Records...), Writer: sqldb.Writer{DB: db.DB, Table: "s"}})
		run(t, haul.Job{Reader: sqldb.Reader{DB: db.DB, Table: "s"}, Writer: sqldb.Writer{DB: db.DB, Table: "t"}, Workers: 4, Verify: true})
		got, err := db.rows(t.Context(), "SELECT * FROM t")
		if err = errors.Join(err, data.Diff(got)); err != nil {
			t.Error(err)
		}
	})
}

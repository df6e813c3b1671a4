package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/sqldb"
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
	pool.SetMaxIdleConns(0) // each of a job's many streams would keep the file open
	return pool, nil
}

func (d dialect) SetUp(ctx context.Context, conn *sql.Conn) error {
	return sqldb.ExecGiven(ctx, conn, "of the session", d.session)
}

// Release keeps the connection if it can, since a database in memory ends with it.
func (d dialect) Release(conn *sql.Conn) {
	// There is mostly no transaction to end, which is a plain SQLITE_ERROR.
	if err := sqldb.Exec(context.Background(), conn, "ROLLBACK"); len(d.session) > 0 || err != nil && resultCode(err) != sqlite3.SQLITE_ERROR {
		sqldb.Discard(conn)
	}
	_ = conn.Close()
}

func (dialect) SQL() sqldb.SQL { return sqldb.CommonSQL() }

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

func (dialect) Describe(ctx context.Context, conn *sql.Conn, name string) (sqldb.Table, error) {
	parts, isName := sqldb.ParseName(name)
	if !isName || len(parts) > 2 {
		return sqldb.Table{SQL: name, Transactional: true}, nil
	}
	table := sqldb.Table{SQL: sqldb.Join(parts, ".", quote), Transactional: true}
	database := "NULL"
	if len(parts) == 2 {
		database = textLiteral(parts[0])
	}
	arguments := "(" + textLiteral(parts[len(parts)-1]) + ", " + database + ")"
	columns, err := sqldb.LookUp(ctx, conn, "SELECT * FROM pragma_table_xinfo"+arguments)
	if err != nil {
		return table, err
	}
	if len(columns) == 0 {
		return table, fmt.Errorf("%w %s", errNoTable, name)
	}
	indexed, err := sqldb.LookUp(ctx, conn, `SELECT l.name AS "index", l."unique", l.partial, l.origin, i.seqno, i.name, i.coll FROM pragma_index_list`+
		arguments+" l, pragma_index_xinfo(l.name, "+database+") i WHERE i.key ORDER BY l.seq, i.seqno")
	if err != nil {
		return table, err
	}
	for _, part := range indexed {
		if unique, partial := part["unique"] == "1", part["partial"] == "1"; part["seqno"] == "0" {
			table.Indexes = append(table.Indexes, sqldb.Index{
				Name: part["index"], Primary: part["origin"] == "pk", Unique: unique && !partial, PartlyUnique: unique && partial,
			})
		}
		index := &table.Indexes[len(table.Indexes)-1]
		index.Columns = append(index.Columns, part["name"])
		index.Loose = index.Loose || !strings.EqualFold(part["coll"], "BINARY")
	}
	kinds, err := sqldb.LookUp(ctx, conn, "SELECT type FROM pragma_table_list("+textLiteral(parts[len(parts)-1])+") WHERE schema = IFNULL("+database+", schema) COLLATE NOCASE")
	if len(kinds) > 0 {
		table.View, table.IndexesHidden = kinds[0]["type"] == "view", kinds[0]["type"] == "virtual"
	}
	for _, c := range columns {
		// A primary key that has no index is the rowid.
		rowid := c["pk"] == "1" && !slices.ContainsFunc(table.Indexes, func(i sqldb.Index) bool { return i.Primary })
		if rowid {
			table.Indexes = append(table.Indexes, sqldb.Index{Columns: []string{c["name"]}, Primary: true, Unique: true})
		}
		table.Columns = append(table.Columns, sqldb.Column{
			Name: c["name"], Type: c["type"], NotNull: rowid || c["notnull"] == "1", Serial: rowid,
			Hidden: c["hidden"] == "1", Generated: c["hidden"] > "1", Ordered: true,
		})
	}
	return table, err
}

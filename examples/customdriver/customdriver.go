// Package customdriver brings a plain database/sql driver to haul with nothing but a [sqldb.Dialect].
// The driver is modernc.org/sqlite, used as if haul had no package for it.
package customdriver

import (
	"context"
	"database/sql"
	"errors"
	"strings"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/record"
	"github.com/rowhaul/haul/sqldb"
)

// Dialect leaves out placeholders, quotes and paging, which sqldb finds by itself.
func Dialect() sqldb.Dialect {
	return sqldb.Dialect{
		Describe:      describe,
		Classify:      classify,
		Savepoints:    sqldb.Savepoints{Set: "SAVEPOINT s", Rollback: "ROLLBACK TO s", Release: "RELEASE s"},
		Upsert:        sqldb.OnConflict,
		ColumnType:    func(c haul.Column) string { return types[c.Kind] },
		MaxParameters: 200,
	}
}

// types keeps decimals as text, since the database has only floats for them.
var types = map[haul.Kind]string{
	haul.KindLong: "BIGINT", haul.KindDouble: "DOUBLE", haul.KindDecimal: "TEXT", haul.KindString: "TEXT",
	haul.KindBytes: "BLOB", haul.KindBool: "BOOLEAN", haul.KindDate: "DATE", haul.KindTime: "TIME",
	haul.KindDateTime: "DATETIME", haul.KindInstant: "TIMESTAMPTZ",
}

func classify(err error) sqldb.ErrorClass {
	answer, ok := errors.AsType[*sqlite.Error](err)
	switch {
	case !ok:
		return sqldb.Other
	case answer.Code() == codes.SQLITE_CONSTRAINT_PRIMARYKEY, answer.Code() == codes.SQLITE_CONSTRAINT_UNIQUE:
		return sqldb.Duplicate
	case answer.Code()&0xff == codes.SQLITE_CONSTRAINT:
		return sqldb.BadRow
	case answer.Code()&0xff == codes.SQLITE_BUSY:
		return sqldb.Contended
	case strings.Contains(answer.Error(), "no such table"):
		return sqldb.NoTable
	}
	return sqldb.Other
}

// describe finds the primary key, as the database has no information_schema.
func describe(ctx context.Context, conn *sql.Conn, table string) (haul.Table, error) {
	var key sql.NullString
	const query = "SELECT group_concat(name, char(10) ORDER BY pk) FROM pragma_table_info(?) WHERE pk > 0"
	if err := conn.QueryRowContext(ctx, query, strings.Trim(table, `"`)).Scan(&key); err != nil || !key.Valid {
		return haul.Table{}, err
	}
	return haul.Table{Indexes: []record.Index{{Columns: strings.Split(key.String, "\n"), Primary: true}}}, nil
}

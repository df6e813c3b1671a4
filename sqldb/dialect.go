package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/rowhaul/haul"
)

// Dialect is what a database does in its own way. The zero Dialect works, and each field that is set
// adds an ability. A job that needs a missing field is refused, with that field's name.
type Dialect struct {
	// Placeholder spells the n-th parameter of a statement, from 1. By default ?, $1, @p1 and :1 are tried.
	Placeholder func(n int) string
	// Quote makes an identifier of a name. By default double quotes, backticks and brackets are tried.
	Quote func(name string) string
	// Page orders a SELECT by a list of columns, and keeps limit rows after the first offset. The list may be
	// empty, and offset is then zero. Splitting needs it. By default [Limit], [Fetch] and [Top] are tried.
	Page func(query, orderBy string, offset, limit int64) string
	// Describe looks up the keys of a table, which is given as the job names it. They serve to split, to
	// upsert, and to verify a table that has rows already. By default information_schema is asked.
	Describe func(ctx context.Context, conn *sql.Conn, table string) (haul.Table, error)
	// Snapshot is the level at which a transaction sees one moment and holds up no writer. With it, a table is
	// split by its key, and the splits are read in turn. The default is repeatable read on a database
	// with an information_schema, unless it pages by TOP. Without a level, a table is one split.
	Snapshot sql.IsolationLevel

	// Classify says what an error of the driver means. The default is [SQLState].
	Classify func(err error) ErrorClass
	// Savepoints lets a writer find a row that the database refuses, and go on without it. Otherwise such a row fails the job.
	Savepoints Savepoints
	// Upsert spells the statement for one row in a mode other than Insert, or nothing for a mode that
	// the database lacks. See [OnConflict] and [Merge].
	Upsert func(row Row) string
	// ColumnType spells the type of a new column, or nothing if there is none. [Writer.CreateTable] needs it,
	// and so does resuming, which keeps a table of markers. Both also need Classify to know [NoTable].
	// The column comes from the source, so check its Native type before putting that in SQL.
	ColumnType func(column haul.Column) string

	// MaxParameters is the most parameters in a statement. With it, an INSERT has many rows.
	MaxParameters int
	// Bulk takes the place of INSERT in the mode Insert. The connection has a transaction open, and the names are as SQL.
	Bulk func(ctx context.Context, conn *sql.Conn, table string, columns []string, rows [][]any) error
	// ParallelWrites lets several workers write at once, each in its own transaction.
	ParallelWrites bool

	// Column corrects the column that was made of a driver's type.
	Column func(from *sql.ColumnType, column *haul.Column)
	// Decode turns what the driver has scanned into something that [haul.ValueOf] takes. Its error makes a bad row.
	Decode func(column haul.Column, scanned any) (any, error)
	// Encode returns the argument for a value that fits its column. The usual one is nil, an int64, a float64,
	// a bool, a []byte, or else a string, for decimals and dates too. Its error makes a bad row.
	Encode func(column haul.Column, v haul.Value, usual any) (any, error)
}

// Savepoints has the statements that set one savepoint, roll back to it and release it. Release may be empty.
type Savepoints struct{ Set, Rollback, Release string }

// ErrorClass is what an error of a driver means.
type ErrorClass int

// The classes of errors.
const (
	Other     ErrorClass = iota // the job fails
	BadRow                      // a value or a constraint is at fault
	Duplicate                   // a bad row whose key is taken, or a table that exists already
	NoTable                     // the table is missing
	Denied                      // the login lacks a privilege
	Contended                   // a deadlock or a busy lock: the split is tried again
	Transient                   // a lost connection or a restart: the split is tried again
)

// SQLState classifies an error by its method SQLState, which pgx and some other drivers have.
func SQLState(err error) ErrorClass {
	var coded interface{ SQLState() string }
	if !errors.As(err, &coded) {
		return Other
	}
	switch state := coded.SQLState(); {
	case state == "23505", state == "42P07", state == "42S01", state == "42710":
		return Duplicate
	case state == "42P01", state == "42S02":
		return NoTable
	case state == "42501":
		return Denied
	case strings.HasPrefix(state, "22"), strings.HasPrefix(state, "23"):
		return BadRow
	case state == "40001", state == "40P01":
		return Contended
	case strings.HasPrefix(state, "08"):
		return Transient
	}
	return Other
}

// needs is the refusal of something for which the dialect lacks a field.
func needs(what, field string) error { return fmt.Errorf("%s needs sqldb.Dialect.%s", what, field) }

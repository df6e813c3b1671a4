// Package sqlite reads and writes tables of SQLite, in pure Go.
//
// SQLite lets any column hold any value. A [Reader] takes each column's kind from its declared type,
// and a value that is not of that kind makes a bad row. A [Writer] loads each split in one
// transaction, and a value that SQLite would change makes a bad row.
//
// Both take the path of a database, or a pool of modernc.org/sqlite.
package sqlite

import (
	"context"
	"database/sql"
	"errors"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/oneshot"
	"github.com/rowhaul/haul/internal/store/sqlcore"
	"github.com/rowhaul/haul/internal/store/tables"
)

var (
	_ haul.Reader        = Reader{}
	_ haul.ReaderStarter = Reader{}
	_ haul.Writer        = Writer{}
	_ haul.WriterStarter = Writer{}
)

// Reader reads a table, a query, or several of them. Without a SplitKey, a job reads all its tables
// in a database in one transaction, one split at a time. Table, Query, Columns, Where and Session are SQL: build them from trusted text only.
type Reader struct {
	// Path or DB is the database.
	Path string
	DB   *sql.DB

	// Table is a name, such as orders or "order lines", or anything else that may follow FROM.
	Table string
	// Query takes the place of Table. It is run as it is, as one split.
	Query string
	// Shards takes the place of Table, for several sources with the same columns.
	Shards []Shard

	// Columns are names or expressions. The default is all columns.
	Columns []string
	// Where is a condition on the rows.
	Where string
	// SplitKey is the column to split by, or several with commas between them. The default is the
	// primary key. If it is given, workers read at once, each at its own moment, and its values must not change during the run.
	SplitKey string
	// Session holds statements to run on each connection, which is then closed after use.
	Session []string
}

// Shard is one of several tables. Without Path and DB, it is in the database of its Reader or Writer.
type Shard struct {
	Path  string
	DB    *sql.DB
	Table string
	// Query takes the place of Table, for a Reader.
	Query string
}

func shards(given []Shard) []sqlcore.Shard {
	converted := make([]sqlcore.Shard, len(given))
	for i, shard := range given {
		converted[i] = sqlcore.Shard{DSN: shard.Path, DB: shard.DB, Table: shard.Table, Query: shard.Query}
	}
	return converted
}

var errDistributed = errors.New("an SQLite database cannot span machines")

// StartReader implements [haul.ReaderStarter]. The result is a [haul.Splitter].
func (r Reader) StartReader(_ context.Context, env haul.Env) (haul.ReadCloser, error) {
	if env.Distributed {
		return nil, errDistributed
	}
	return sqlcore.StartReader(readDialect{dialect: dialect{access: "ro", session: r.Session}, env: env}, sqlcore.Source{
		Shard:  sqlcore.Shard{DSN: r.Path, DB: r.DB, Table: r.Table, Query: r.Query},
		Shards: shards(r.Shards), Columns: r.Columns, Where: r.Where, SplitKey: r.SplitKey, DatesAreText: true, OneWriter: true,
		Snapshotter: snapshotter{}, Session: r.Session,
	}, env)
}

// Schema implements [haul.Reader].
func (r Reader) Schema(ctx context.Context) (haul.Schema, error) { return oneshot.Schema(ctx, r) }

// Read implements [haul.Reader].
func (r Reader) Read(ctx context.Context, split haul.Split, out haul.Emitter) error {
	return oneshot.Read(ctx, r, split, out)
}

// Streams returns a stream for each of several tables, for [haul.Job.Streams]. A table is given by its
// bare name, or by a pattern in which * is any text and ? one character; a pattern matches no view.
// A name or pattern after "!", as in "!tmp_*", leaves its tables out.
// Each stream has a copy of r that is set to its table, and the writer that is returned for its name.
func (r Reader) Streams(ctx context.Context, names []string, writer func(table string) haul.Writer) ([]haul.Stream, error) {
	if r.Table != "" || r.Query != "" || len(r.Shards) > 0 {
		return nil, tables.ErrTableGiven
	}
	catalogue := Reader{
		Path: r.Path, DB: r.DB, Session: r.Session,
		Query: "SELECT name FROM pragma_table_list WHERE schema = 'main' AND type IN ('table', 'virtual') AND name NOT GLOB 'sqlite_*'",
	}
	all, err := tables.List(ctx, catalogue)
	if err != nil {
		return nil, err
	}
	return tables.Streams(all, names, func(table string) haul.Reader {
		r.Table = quote(table)
		return r
	}, writer)
}

// Quote makes SQL of a bare name, such as a Table of one that [Reader.Streams] found.
func Quote(name string) string { return quote(name) }

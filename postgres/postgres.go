// Package postgres reads and writes tables of PostgreSQL.
//
// A [Reader] cuts a table into ranges of its primary key or of its blocks, and reads them by COPY,
// all in one snapshot. A [Writer] loads each split by COPY in one transaction. A value
// that the server would trim or round makes a bad row instead.
//
// Both take a connection string of github.com/jackc/pgx/v5, such as
// "postgres://user:password@host:5432/shop", or a pool of its stdlib package, which can wrap a
// pgxpool.Pool. They change the session of each connection that they take from the pool, and so
// close it after use.
package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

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

// Reader reads a table, a query, or several of them. A job reads all its tables in a database
// at one moment, with any number of workers. Table, Query, Columns, Where and Session are SQL: build them from trusted text only.
type Reader struct {
	// DSN or DB is the database.
	DSN string
	DB  *sql.DB

	// Table is a name, such as orders or shop."Order lines", or anything else that may follow FROM.
	Table string
	// Query takes the place of Table. It is run as one split, and whatever it changes is rolled back.
	Query string
	// Shards takes the place of Table, for several sources with the same columns.
	Shards []Shard

	// Columns are names or expressions. The default is all columns.
	Columns []string
	// Where is a condition on the rows.
	Where string
	// SplitKey is the column to split by, or several with commas between them. The default is the
	// primary key. Given without Snapshot, it lets the run go on where there is no snapshot, such as on
	// several machines, and its values must then not change.
	SplitKey string
	// Snapshot insists on one moment: the shards must be in one database, and the run in one process. A table with
	// no key is then split by ranges of its blocks, as any is by the SplitKey "ctid", unless the run is resumable.
	Snapshot bool
	// RowSecurity reads only the rows that the policies show to the login. By default a table whose policies apply is refused.
	RowSecurity bool
	// Session holds statements to run on each connection.
	Session []string

	// only leaves out the rows of the table's children, which have streams of their own.
	only bool
}

// Shard is one of several tables. Without DSN and DB, it is in the database of its Reader or Writer.
type Shard struct {
	DSN   string
	DB    *sql.DB
	Table string
	// Query takes the place of Table, for a Reader.
	Query string
}

// StartReader implements [haul.ReaderStarter]. The result is a [haul.Splitter].
func (r Reader) StartReader(_ context.Context, env haul.Env) (haul.ReadCloser, error) {
	source := sqlcore.Source{
		Shard:  sqlcore.Shard{DSN: r.DSN, DB: r.DB, Table: r.Table, Query: r.Query},
		Shards: sqlcore.Shards(r.Shards), Columns: r.Columns, Where: r.Where, SplitKey: r.SplitKey,
		Only: r.only, Snapshotter: snapshotter{}, Snapshot: r.Snapshot, Session: r.Session, Setup: fmt.Sprint(r.RowSecurity),
	}
	if !r.Snapshot && strings.EqualFold(r.SplitKey, "ctid") {
		return nil, errors.New("an update changes a row's ctid, so splitting by it needs Snapshot")
	}
	return sqlcore.StartReader(readDialect{dialect{r.Session}, r.Snapshot, !r.RowSecurity}, source, env)
}

// Schema implements [haul.Reader].
func (r Reader) Schema(ctx context.Context) (haul.Schema, error) { return oneshot.Schema(ctx, r) }

// Read implements [haul.Reader].
func (r Reader) Read(ctx context.Context, split haul.Split, out haul.Emitter) error {
	return oneshot.Read(ctx, r, split, out)
}

// Streams returns a stream for each of several tables, for [haul.Job.Streams]. A table is given by its
// bare name, or by a pattern in which * is any text and ? one character. A pattern matches tables of
// the current schema, but no view. A partition is read with its parent, if that is among the tables. A child
// by inheritance has a stream of its own, unless only its parent is given, and by name.
// A name or pattern after "!", as in "!tmp_*", leaves its tables out.
// Each stream has a copy of r that is set to its table, and the writer that is returned for its name.
func (r Reader) Streams(ctx context.Context, names []string, writer func(table string) haul.Writer) ([]haul.Stream, error) {
	if r.Table != "" || r.Query != "" || len(r.Shards) > 0 {
		return nil, tables.ErrTableGiven
	}
	all, err := tables.List(ctx, r.asking(schemaQuery))
	if err != nil {
		return nil, err
	}
	found, excluded, err := tables.Choose(all, names)
	if err != nil {
		return nil, err
	}
	kin := family{}
	if err := oneshot.Each(ctx, r.asking(familyQuery), kin.add); err != nil {
		return nil, fmt.Errorf("list the tables: %w", err)
	}
	members, err := kin.choose(found, names, excluded)
	streams := make([]haul.Stream, len(members))
	for i, member := range members {
		r.Table, r.only = member.table, member.only
		streams[i] = haul.Stream{Name: member.name, Reader: r, Writer: writer(member.name)}
	}
	return streams, err
}

func (r Reader) asking(query string) Reader {
	return Reader{DSN: r.DSN, DB: r.DB, Session: r.Session, Query: query}
}

// Quote makes SQL of a bare name, such as a Table of one that [Reader.Streams] found.
func Quote(name string) string { return quote(name) }

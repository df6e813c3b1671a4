// Package mysql reads and writes tables of MySQL and MariaDB.
//
// A [Reader] reads every type exactly, at one moment or else in parallel ranges of a key.
// A [Writer] loads each split in one transaction, by LOAD DATA LOCAL
// where it can. A value that the server would trim, round or skip makes a bad row instead.
//
// Both take a DSN of github.com/go-sql-driver/mysql, such as "user:password@tcp(host:3306)/shop",
// or a pool of that driver. They change the session of each connection that they take from the
// pool, and so close it after use.
package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"time"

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

// Reader reads a table, a query, or several of them. By default a job reads all its tables on
// a server in one transaction, and so at one moment, but one split at a time. Snapshot or SplitKey has them read in parallel.
// Table, Query, Columns, Where and Session are SQL: build them from trusted text only.
type Reader struct {
	// DSN or DB is the database.
	DSN string
	DB  *sql.DB

	// Table is a name, such as orders or shop.`order lines`, or anything else that may follow FROM.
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
	// primary key. Given without Snapshot, it lets each worker see its own moment, and its values must not change during the run.
	SplitKey string
	// Snapshot has all workers read at once, and at one moment. Several workers need the
	// LOCK TABLES privilege, and hold up the tables' writers for a moment. The tables must be
	// transactional and in one database, and the run in one process.
	Snapshot bool
	// Gate slows reading while the server is busy or a replica lags.
	Gate Gate
	// Session holds statements to run on each connection.
	Session []string

	// WallClock reads a TIMESTAMP as the datetime that the session's time zone shows, which still converts
	// to the right instant. By default it is an instant, and the session's zone is UTC, for Where and NOW() too.
	WallClock bool
	// JobClock is WallClock with the clock of the job's zone. The session keeps its own, for Where and NOW().
	JobClock bool
	// ZeroDateAsNull reads 0000-00-00 as NULL, and counts it in the report. By default it is
	// copied to MySQL, and makes a bad row for any other target.
	ZeroDateAsNull bool
	// KeepZeroDates limits ZeroDateAsNull to targets other than MySQL.
	KeepZeroDates bool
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
	gauges, err := r.Gate.gauges()
	if err != nil {
		return nil, err
	}
	var clock *time.Location
	if r.JobClock {
		r.WallClock, clock = true, cmp.Or(env.Zone, time.UTC)
	}
	shared := dialect{session: r.Session, wallClock: r.WallClock, servers: newServers(env)}
	source := sqlcore.Source{
		Shard:  sqlcore.Shard{DSN: r.DSN, DB: r.DB, Table: r.Table, Query: r.Query},
		Shards: sqlcore.Shards(r.Shards), Columns: r.Columns, Where: r.Where, SplitKey: r.SplitKey, LoadLimits: gauges, ZeroDates: true,
		Form: fmt.Sprintf("zero dates as NULL %t", r.ZeroDateAsNull), Invisible: true,
		Snapshotter: snapshotter{shared}, Snapshot: r.Snapshot, Session: r.Session, Setup: fmt.Sprint(r.WallClock),
	}
	return sqlcore.StartReader(readDialect{
		dialect: shared, zeroDateAsNull: r.ZeroDateAsNull, keepZeroDates: r.KeepZeroDates, zones: newZones(env), clock: clock, met: new(met),
	}, source, env)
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
		DSN: r.DSN, DB: r.DB, Session: r.Session, WallClock: r.WallClock, JobClock: r.JobClock,
		Query: "SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE() AND table_type IN ('BASE TABLE', 'SYSTEM VERSIONED')",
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

package clickhouse

import (
	"context"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/clickhouse/internal/native"
	"github.com/rowhaul/haul/internal/store/tables"
)

// listTables leaves out the engines that only show rows which are kept elsewhere, or lose them when they are read.
const listTables = `SELECT name FROM system.tables WHERE database = currentDatabase() AND NOT startsWith(name, '.inner') AND NOT startsWith(name, '.tmp')
	AND (endsWith(engine, 'MergeTree') OR engine IN ('Log', 'TinyLog', 'StripeLog', 'Memory', 'Join', 'EmbeddedRocksDB', 'KeeperMap', 'File', 'Distributed'))`

// Streams returns a stream for each of several tables, for [haul.Job.Streams]. A table is given by its bare name,
// or by a pattern in which * is any text and ? one character; either excludes if it begins with "!". A pattern matches only tables
// that hold rows: no view, dictionary or queue. Each is read as r says, and goes to the writer that is returned for its name.
func (r Reader) Streams(ctx context.Context, wanted []string, writer func(table string) haul.Writer) ([]haul.Stream, error) {
	if r.Table != "" || r.Query != "" || len(r.Shards) > 0 {
		return nil, tables.ErrTableGiven
	}
	all, err := tables.List(ctx, Reader{DSN: r.DSN, Conn: r.Conn, Query: listTables, RowSecurity: true})
	if err != nil {
		return nil, err
	}
	return tables.Streams(all, wanted, func(table string) haul.Reader {
		r.Table = Quote(table)
		return r
	}, writer)
}

// Quote makes SQL of a bare name, such as a Table of one that [Reader.Streams] found.
func Quote(name string) string { return native.QuoteName(name) }

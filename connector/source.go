package connector

import (
	"context"
	"time"

	"github.com/rowhaul/haul/record"
)

// Sourcer is a [Reader] that says what it reads, so that a run does not empty its own source.
type Sourcer interface {
	// Sources returns the places that are known to be read, named as a [Targeter] names them.
	Sources(ctx context.Context) ([]Source, error)
}

// Source is a place that a reader reads.
type Source struct {
	Place
	// Filter is the condition on the rows, in the store's own language. Empty means that any row may be read.
	Filter string
}

// Selector is a [Reader] of all the columns of a table, which may change while a run lasts.
type Selector interface {
	// Hidden returns the columns that Schema leaves out until they are selected, such as MySQL's INVISIBLE ones.
	Hidden(ctx context.Context) ([]string, error)
	// Select fixes the columns that Schema and Read give from now on, by name and in this order.
	// Each process calls it with the planned columns, before Split and Read, if [ReaderTraits.AllColumns] is set.
	Select(ctx context.Context, names []string) error
}

// ShardChecker is a [Reader] of several tables, whose rows must not be merged by a key that they share.
type ShardChecker interface {
	// RepeatsKeys reports whether it has found the same [record.Schema.Key] in two of them. It need not look at every row.
	RepeatsKeys(ctx context.Context) (bool, error)
}

// SplitChecker is a [ReaderTraits.Pinned] reader that can tell whether a split would still give the same rows.
type SplitChecker interface {
	// CheckSplit is given the splits that an earlier process has copied. It returns an error with [ErrSourceChanged]
	// if their rows have been replaced, and with [io/fs.ErrNotExist] alone if they are gone.
	CheckSplit(ctx context.Context, split Split) error
}

// HorizonFinder is a [Reader] that can tell which cursor values may yet appear in its source.
type HorizonFinder interface {
	// Horizon is called after [MaxFinder.Max], maybe several times. All that has committed
	// when it returns must show in the splits, so no snapshot may begin before then.
	Horizon(ctx context.Context, column string) (Horizon, error)
}

// Horizon is a source's clock, and its open transactions. The zero value says that neither is known.
type Horizon struct {
	// Now is the lowest value that the source's clock will give the column from now on: the time, or
	// less if the clocks are about to go back. It is NULL for an integer.
	Now record.Value
	// Known says that Open and Writing take in every transaction, those of other logins too.
	Known bool
	// Open is the age of the oldest transaction that may yet commit a time from its own start.
	Open time.Duration
	// Writing is the age of the oldest that has written, to this table as far as can be told. Zero means that there is none.
	Writing time.Duration
}

// Describer is a [Reader] of a table that has a catalogue.
type Describer interface {
	// Describe returns the table that is read, or the first of several shards. It is zero for a query.
	Describe(ctx context.Context) (record.Table, error)
}

// MaxFinder is a [Reader] that can find a cursor's highest value without reading every row.
type MaxFinder interface {
	// Max returns the column's highest value in the source, or NULL if it has none.
	// A [record.ZonedDateTime] has the column's datetimes compared as moments.
	Max(ctx context.Context, column string) (record.Value, error)
}

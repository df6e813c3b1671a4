package connector

import (
	"context"

	"github.com/rowhaul/haul/record"
)

// Reader is a source of records. It may also be a [Splitter], [ReaderStarter],
// [ReaderWithTraits], [Sourcer], [Selector], [MaxFinder], [HorizonFinder] or [Expander].
type Reader interface {
	// Schema describes the records that Read emits.
	Schema(ctx context.Context) (record.Schema, error)
	// Read emits every record of s, and returns any error that out gives it. A split with no Body
	// stands for the whole source. Calls for different splits run at the same time.
	Read(ctx context.Context, s Split, out Emitter) error
}

// Emitter takes what a [Reader] reads. It is for one goroutine at a time, and only until Read returns.
type Emitter interface {
	// Emit copies the record before it returns, so the caller may reuse the record and all that it
	// borrows. A value of another kind than its column is converted, or the row is rejected.
	Emit(record.Record) error
	Auditor
}

// Auditor hears of every row that does not pass through as it is.
type Auditor interface {
	// Reject reports a bad row that is left out, with as much of it as is known. A reason made by
	// [BadRow] names the column. An error from Reject ends the split, and must be returned.
	Reject(row record.Record, reason error) error
	// Note counts values that were changed on purpose, under a phrase such as "zero dates read as
	// NULL". The counts appear in the haul.Report.
	Note(what string, count int64)
}

// ReaderStarter is a [Reader] that needs a pool, a snapshot or the like while it runs.
// The connector itself stays plain configuration, which many runs may share.
type ReaderStarter interface {
	// StartReader returns the reader that one run uses instead, and always closes.
	// Optional interfaces are looked up on the result. The context ends with the call.
	StartReader(ctx context.Context, env Env) (ReadCloser, error)
}

// ReadCloser is the reader of one run.
type ReadCloser interface {
	Reader
	Close(ctx context.Context) error
}

// ReaderWithTraits is a [Reader] that makes promises. Any other promises nothing.
type ReaderWithTraits interface {
	ReaderTraits() ReaderTraits
}

// ReaderTraits is what a reader promises.
type ReaderTraits struct {
	// Replayable means that a split can be read again from its start.
	Replayable bool
	// Snapshot means that all splits show the source at one moment.
	Snapshot bool
	// SnapshotHeld means that splits which were read again showed that moment too.
	// Like Snapshot, it is asked for when the run is reported.
	SnapshotHeld bool
	// Pinned means that a split names all that it reads, and fails if that has changed. A resumed
	// run then keeps the schema of its plan, whatever else the source holds by now.
	Pinned bool
	// AllColumns means that the job did not list the columns, so that their order says nothing.
	AllColumns bool
	// Complete says that a table which the writer finds, and would otherwise create, must have no column that the source lacks.
	Complete bool
	// Identity says what is read: server, table, condition and so on, but no secret and no tuning.
	// It is known without connecting, and is spelt alike by every release. A run is not resumed
	// if it has changed.
	Identity string
	// Rows is an Identity that leaves out the constant dates among the columns, such as the day of the run.
	// An incremental load's watermark belongs to it. The default is the Identity.
	Rows string
}

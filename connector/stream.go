package connector

import (
	"context"
	"slices"
	"time"

	"github.com/rowhaul/haul/record"
)

// Stream is one copy, from a reader to a writer.
type Stream struct {
	// Name labels the stream in errors and in the haul.Report.
	Name        string
	Reader      Reader
	Transforms  []Transform
	Writer      Writer
	Incremental Incremental
	// Round is haul.Job.Round for this stream alone.
	Round bool
}

// Transform changes or drops records between a reader and a writer.
type Transform interface {
	// Bind returns the schema of the output and the function that makes it. It is called for the
	// plan and then for each attempt, so apply runs on one goroutine and may keep buffers.
	//
	// apply may change the record's cells and return it, but not keep it. It returns nil to drop
	// the record, or an error to reject it.
	Bind(in record.Schema, env Env) (out record.Schema, apply func(record.Record) (record.Record, error), err error)
}

// PartialTransform is a [Transform] that keeps each column in its place, and changes only those whose
// Native it clears. The others can then reach a [VerbatimTaker] in their store's own form.
type PartialTransform interface {
	// Reads returns the positions of the columns that apply looks at. If partial is false, the transform
	// makes no such promise after all, as when it wraps one that does not.
	Reads(in record.Schema, env Env) (columns []int, partial bool)
}

// ColumnsRead is [PartialTransform.Reads] for transforms that run in order, and that may not all be partial.
func ColumnsRead(in record.Schema, env Env, transforms ...Transform) (read []int, partial bool) {
	for _, transform := range transforms {
		told, ok := transform.(PartialTransform)
		if !ok {
			return nil, false
		}
		columns, partial := told.Reads(in, env)
		out, _, err := transform.Bind(slices.Clone(in), env)
		if !partial || err != nil {
			return nil, false
		}
		in, read = out, append(read, columns...)
	}
	return read, true
}

// Incremental makes each run copy only the rows that are new since the last one that succeeded.
// The zero value copies everything.
//
// The watermark that a run leaves never passes the source's clock or its oldest open transaction. The next
// run reads again the rows from there on and those whose cursor is NULL, so that none is lost. None is
// doubled either: the state remembers such rows, up to 250,000 of them, and they are filtered out.
// A keyed writer is given them again. Bad rows stay owed, and are read again until they arrive.
//
// The watermark belongs to one source and one target, whose name may hold a date. A run that replaces
// the same day as the last one copies that day's rows again.
type Incremental struct {
	// Column is the cursor: an integer, date or time stamp among the reader's columns, which is
	// higher in every new or changed row.
	Column string
	// Overlap is how long a row may take to show after its date or time stamp was set. The default
	// is a minute if the source tells its open transactions, and otherwise five.
	Overlap time.Duration
	// OverlapIDs is the same for an integer cursor: by how many numbers a row may be overtaken.
	// The default is 10,000 if the source does not tell its open transactions.
	OverlapIDs int64
	// Ahead is how far the clock that sets the cursor is ahead of the source's own, as in another time zone.
	Ahead time.Duration
	// AnyTarget says that the target need not hold what earlier runs delivered: it may be another
	// each time, or be emptied.
	AnyTarget bool
}

// Expander is a [Reader] that stands for streams which are known only once the run starts, such as
// one for each table that matches a pattern.
type Expander interface {
	// Expand returns at least one stream to take the place of s, always in the same order.
	Expand(ctx context.Context, env Env, s Stream) ([]Stream, error)
}

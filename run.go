package haul

import (
	"context"

	"github.com/rowhaul/haul/internal/engine"
	"github.com/rowhaul/haul/run"
)

// Run copies the job's sources to its targets. It returns a report whether or not it succeeds.
//
// Nothing is changed until every source has been split and checked against its target.
// Cancelling ctx aborts the open splits and rolls back what was staged, unless the job has State.
func Run(ctx context.Context, job Job) (Report, error) { return engine.Run(ctx, engine.Job(job)) }

// Verify compares a job's targets with its sources, and changes nothing. It reads each source anew,
// whole and not in splits, through the transforms. If a target differs, the error has [ErrMismatch].
// The report counts as written the rows that the targets should hold.
func Verify(ctx context.Context, job Job, options VerifyOptions) (Report, error) {
	return engine.Verify(ctx, engine.Job(job), options)
}

// Describe returns what a reader's source says of itself: its columns and, if it is a table with a catalogue,
// its keys, indexes and parents. It reads no rows, unless only they can tell the columns.
func Describe(ctx context.Context, r Reader) (Schema, Table, error) { return engine.Describe(ctx, r) }

// What a run reports.
type (
	// Report is the outcome of a run, successful or not.
	Report = run.Report
	// StreamReport is one stream's part of a [Report].
	StreamReport = run.StreamReport
	// Progress is the state of a run so far.
	Progress = run.Progress
	// Stats is what happened in a split, a stream or a run.
	Stats = run.Stats
	// Counts is where the rows went: Read = Written + Rejected + Filtered + Ignored.
	Counts = run.Counts
	// Rejection is a bad row, which DataX calls a dirty record.
	Rejection = run.Rejection
)

// VerifyOptions adjusts [Verify].
type VerifyOptions = run.VerifyOptions

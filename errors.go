package haul

import (
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/record"
	"github.com/rowhaul/haul/run"
)

// What [errors.Is] can find in an error.
var (
	// ErrNull is what a value's accessors return for NULL.
	ErrNull = record.ErrNull
	// ErrInexact means that a value would lose digits, a fraction or a time of day, which [Job.Round] would allow.
	ErrInexact = record.ErrInexact
	// ErrErrorLimit means that more rows were bad than the [ErrorLimit] allows.
	ErrErrorLimit = run.ErrErrorLimit
	// ErrMismatch means that verification found the target to differ.
	ErrMismatch = run.ErrMismatch
	// ErrJobChanged means that the state holds another job's unfinished run.
	ErrJobChanged = run.ErrJobChanged
	// ErrNotEmpty means that [Job.RequireEmpty] has refused a target, which has rows or cannot be counted.
	ErrNotEmpty = run.ErrNotEmpty
	// ErrStalled means that one side made no progress for [Job.StallTimeout].
	ErrStalled = connector.ErrStalled
	// ErrRetryable is in every error that [Retryable] or [Contended] marked.
	ErrRetryable = connector.ErrRetryable
	// ErrOutcomeUnknown is in every error that [OutcomeUnknown] marked.
	ErrOutcomeUnknown = connector.ErrOutcomeUnknown
	// ErrBusy means that another run is replacing the target.
	ErrBusy = connector.ErrBusy
	// ErrSuperseded means that the target has changed under the run, which cannot be finished.
	ErrSuperseded = connector.ErrSuperseded
	// ErrSourceChanged means that the source has changed under the run, which cannot be finished.
	ErrSourceChanged = connector.ErrSourceChanged
)

// RowError says what is wrong with one row.
type RowError = connector.RowError

// BadRow returns a [*RowError], the reason to give to Reject.
func BadRow(column string, err error) error { return connector.BadRow(column, err) }

// Retryable marks err as transient, as a lost connection is. The split is redone if that is safe.
func Retryable(err error) error { return connector.Retryable(err) }

// Contended is [Retryable] for a deadlock or lock time-out: the split is redone while no other runs.
func Contended(err error) error { return connector.Contended(err) }

// OutcomeUnknown marks the error of a commit whose reply was lost.
func OutcomeUnknown(err error) error { return connector.OutcomeUnknown(err) }

package connector

import (
	"errors"
	"fmt"
)

var (
	// ErrStalled is in the error of a run in which one side made no progress for haul.Job.StallTimeout.
	ErrStalled = errors.New("stalled")
	// ErrRetryable is in every error that [Retryable] or [Contended] marked.
	ErrRetryable = errors.New("a transient error")
	// ErrOutcomeUnknown is in every error that [OutcomeUnknown] marked.
	ErrOutcomeUnknown = errors.New("the outcome of a commit is unknown")
	// ErrBusy is in the error of a run whose target is being replaced by another run.
	ErrBusy = errors.New("another run is replacing it")
	// ErrSuperseded is in the error of a run whose rows are no longer all in the target, or are not
	// alone there, as when a later run has replaced it. Such a run cannot be finished.
	ErrSuperseded = errors.New("the target has changed under the run")
	// ErrSourceChanged is in the error of a run whose source is no longer what was planned, as when a file
	// has been edited or a column dropped. Such a run cannot be finished either.
	ErrSourceChanged = errors.New("the source has changed under the run")
	// ErrPostponed is a sink's error for a split that is to be run again after the others; see [Task.MayPostpone].
	ErrPostponed = errors.New("the split must wait for others")
	// ErrContended is in every error that [Contended] marked.
	ErrContended = fmt.Errorf("%w between splits", ErrRetryable)
)

// RowError says what is wrong with one row.
type RowError struct {
	Column string // empty if no one column is at fault
	Err    error
}

// BadRow returns a [*RowError], the reason to give to Reject.
func BadRow(column string, err error) error { return &RowError{Column: column, Err: err} }

func (e *RowError) Error() string {
	if e.Column == "" {
		return e.Err.Error()
	}
	return fmt.Sprintf("column %s: %v", e.Column, e.Err)
}

func (e *RowError) Unwrap() error { return e.Err }

// Retryable marks err as transient, as a lost connection is. The split is redone after a
// pause if both connectors' traits allow it. An error with no mark stops the run at once.
func Retryable(err error) error { return withClass(err, ErrRetryable) }

// Contended is [Retryable] for a deadlock or lock time-out: the split is redone while no other runs.
func Contended(err error) error { return withClass(err, ErrContended) }

// OutcomeUnknown marks the error of a commit whose reply was lost. The split is redone only if the
// writer is idempotent, or if the run is resumable and the target does not hold the commit.
func OutcomeUnknown(err error) error { return withClass(err, ErrOutcomeUnknown) }

// marked adds a class to an error and leaves its message alone.
type marked struct{ err, class error }

func withClass(err, class error) error {
	if err == nil {
		return nil
	}
	return marked{err, class}
}

func (m marked) Error() string   { return m.err.Error() }
func (m marked) Unwrap() []error { return []error{m.err, m.class} }

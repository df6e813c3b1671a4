package temporal

import (
	"context"
	"errors"
	"fmt"
	"os"

	"go.temporal.io/sdk/temporal"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/engine"
)

// errorType is that of every Temporal error whose details are a failure.
const errorType = "haul"

// failure is an error in the form that a history may hold.
type failure struct {
	Message string `json:"message"`
	Class   string `json:"class,omitempty"`
	// Inexact says that the first bad row would have passed if it could be rounded.
	Inexact bool `json:"inexact,omitempty"`
	// Transient says that the cause may pass.
	Transient bool `json:"transient,omitempty"`
	// Stats are those of a split that did not commit, and Clean says that it has left no row.
	Stats haul.Stats `json:"stats,omitzero"`
	Clean bool       `json:"clean,omitempty"`
	// Reached is how far a publish came.
	Reached reach `json:"reached,omitzero"`
}

// reach counts the streams up to the first that is not published.
type reach struct {
	Published int `json:"published"`
	// Sound leaves out one that failed its verification afterwards.
	Sound int `json:"sound"`
	// Beyond has the later ones that were published at the same time.
	Beyond []int `json:"beyond,omitempty"`
}

const (
	classCancelled  = "cancelled"
	classErrorLimit = "errorLimit"
)

// classes are the causes that survive the way from a worker to a client.
var classes = []struct {
	name string
	err  error
}{
	{classErrorLimit, haul.ErrErrorLimit},
	{"mismatch", haul.ErrMismatch},
	{"notEmpty", haul.ErrNotEmpty},
	{"busy", haul.ErrBusy},
	{"superseded", haul.ErrSuperseded},
	{"sourceChanged", haul.ErrSourceChanged},
	{"stalled", haul.ErrStalled},
	{"outcomeUnknown", haul.ErrOutcomeUnknown},
	{"retryable", haul.ErrRetryable},
	{classCancelled, context.Canceled},
}

func (f *failure) Error() string { return f.Message }

func (f *failure) Is(target error) bool { return f.Inexact && target == haul.ErrInexact }

func (f *failure) Unwrap() error {
	for _, class := range classes {
		if class.name == f.Class {
			return class.err
		}
	}
	return nil
}

// told keeps the text of an error that cannot quote a row.
func told(err error) *failure {
	f := &failure{Message: fmt.Sprintf("%.4000s", err), Inexact: errors.Is(err, haul.ErrInexact), Transient: engine.Transient(err)}
	for _, class := range classes {
		if f.Class == "" && errors.Is(err, class.err) {
			f.Class = class.name
		}
	}
	return f
}

// withheld says only what kind of error it is, and whose log has it.
func withheld(step string, err error) *failure {
	f, what := told(err), "failed"
	if class := f.Unwrap(); class != nil {
		what = class.Error()
	}
	host, _ := os.Hostname() // the process id is still a clue
	f.Message = fmt.Sprintf("%s: %s; the details may quote rows, so they are only in the log of the worker %d@%s", step, what, os.Getpid(), host)
	return f
}

// forTemporal returns the error with which an activity ends.
func (f *failure) forTemporal(retry bool) error {
	return temporal.NewApplicationErrorWithOptions(f.Message, errorType, temporal.ApplicationErrorOptions{NonRetryable: !retry, Details: []any{f}})
}

// failureOf is the inverse of forTemporal, and explains Temporal's own errors too.
func failureOf(step string, err error) *failure {
	if err == nil {
		return nil
	}
	f := new(failure)
	if ours, ok := errors.AsType[*temporal.ApplicationError](err); ok && ours.Type() == errorType && !temporal.IsTimeoutError(err) && ours.Details(f) == nil {
		return f
	}
	if cancelled, ok := errors.AsType[*temporal.CanceledError](err); ok {
		f = told(context.Canceled)
		_ = cancelled.Details(&f.Stats, &f.Clean) // there are none if no worker had begun
		return f
	}
	if temporal.IsTimeoutError(err) {
		return &failure{Message: step + ": the worker was lost", Transient: true}
	}
	return told(fmt.Errorf("%s: %w", step, err))
}

// Package retry repeats calls to a store, with pauses that grow.
package retry

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/rowhaul/haul/connector"
)

// Policy says how long to pause, and when to give up. With neither Tries nor Within, only the context ends the tries.
type Policy struct {
	// First is the first pause. Pauses double up to Longest, which by default is First, and vary by a quarter.
	First, Longest time.Duration
	// Tries is the most calls.
	Tries int
	// Within is how long calls are repeated. It runs from the first failure, which may itself have been a time-out.
	Within time.Duration
}

// Transient reports whether err was marked with [connector.Retryable].
func Transient(err error) bool { return errors.Is(err, connector.ErrRetryable) }

// Do calls f until its error is not worth another try, and returns that error or the last. If ctx ends first, it returns the cause.
func (p Policy) Do(ctx context.Context, worth func(error) bool, f func() error) error {
	last := f()
	if last == nil || !worth(last) {
		return last
	}
	pauses := &backoff.ExponentialBackOff{InitialInterval: p.First, MaxInterval: max(p.First, p.Longest), Multiplier: 2, RandomizationFactor: 0.25}
	repeating := false
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		if repeating {
			last = f()
		}
		repeating = true
		if last == nil || !worth(last) {
			return struct{}{}, nil
		}
		return struct{}{}, last
	}, backoff.WithBackOff(pauses), backoff.WithMaxTries(uint(p.Tries)), backoff.WithMaxElapsedTime(p.Within))
	if err != nil {
		return err
	}
	return last
}

// ErrGaveUp is what Until returns if the policy runs out.
var ErrGaveUp = errors.New("gave up waiting")

// Until polls done until that reports true or fails.
func (p Policy) Until(ctx context.Context, done func() (bool, error)) error {
	waiting := false
	return p.Do(ctx, func(error) bool { return waiting }, func() error {
		finished, err := done()
		waiting = err == nil && !finished
		if waiting {
			return ErrGaveUp
		}
		return err
	})
}

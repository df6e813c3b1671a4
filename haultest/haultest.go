// Package haultest checks that a connector keeps the contracts of package haul. One call covers a
// reader or a writer:
//
//	table := haultest.Sample(haul.Column{Name: "name", Kind: haul.KindString})
//	haultest.Reader(t, myReaderOf(table), table)
//
// The checks look for leaked goroutines in the whole process, so the calling test must not run in
// parallel with others.
package haultest

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"go.uber.org/goleak"
)

// cancelBound is how long a cancelled run may take to return.
const cancelBound = 2 * time.Second

// Option adjusts the checks.
type Option func(*options)

type options struct {
	leaks     []goleak.Option
	versioned bool
}

// Versioned checks that a split, token or receipt of an unknown version is refused, as Decode of
// package connector/table does.
func Versioned() Option { return func(o *options) { o.versioned = true } }

// IgnoreGoroutines exempts from the leak check every goroutine that has one of these functions on
// its stack, such as those of a pool that the test itself owns. Names are as in a stack trace:
// "net/http.(*persistConn).readLoop".
func IgnoreGoroutines(functions ...string) Option {
	return func(o *options) {
		for _, name := range functions {
			o.leaks = append(o.leaks, goleak.IgnoreAnyFunction(name))
		}
	}
}

type check struct {
	name string
	run  func(t *testing.T) error
}

// withOptions appends the optional check, and one for goroutines that were started after this call.
func withOptions(checks []check, versions func(*testing.T) error, given []Option) []check {
	o := options{leaks: []goleak.Option{goleak.IgnoreCurrent(), goleak.IgnoreAnyFunction("testing.(*T).Run")}}
	for _, option := range given {
		option(&o)
	}
	if o.versioned {
		checks = append(checks, check{"versions", versions})
	}
	return append(checks, check{"goroutines", func(*testing.T) error { return goleak.Find(o.leaks...) }})
}

func runChecks(t *testing.T, checks []check) {
	t.Helper()
	for _, c := range checks {
		t.Run(c.name, func(t *testing.T) {
			if err := c.run(t); err != nil {
				t.Error(err)
			}
		})
	}
}

// checkCancel starts run, which calls cancel at its chosen moment, and requires a prompt failure.
func checkCancel(ctx context.Context, run func(ctx context.Context, cancel func()) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- run(ctx, cancel) }()

	var err error
	select {
	case err = <-done:
	case <-ctx.Done():
		select {
		case err = <-done:
		case <-time.After(cancelBound):
			return fmt.Errorf("still running %v after it was cancelled", cancelBound)
		}
	}
	switch {
	case err == nil:
		return errors.New("reported success although it was cancelled part-way")
	case ctx.Err() == nil:
		return fmt.Errorf("failed before it was cancelled: %w", err)
	}
	return nil
}

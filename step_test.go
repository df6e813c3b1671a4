package haul_test

import (
	"context"
	"encoding/json"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/state"
)

// freezing is a reader and a writer whose server stops answering at one call.
type freezing struct {
	*table
	haul.Reader
	at string
}

func (f freezing) wait(ctx context.Context, call string) error {
	if call == f.at {
		<-ctx.Done()
	}
	return ctx.Err()
}

func (f freezing) Close(context.Context) error { return nil }

func (f freezing) ReaderTraits() haul.ReaderTraits { return replayable }

func (f freezing) StartReader(ctx context.Context, _ haul.Env) (haul.ReadCloser, error) {
	return f, f.wait(ctx, "start reader")
}

func (f freezing) StartWriter(ctx context.Context, _ haul.Env) (haul.WriteCloser, error) {
	return f, f.wait(ctx, "start writer")
}

func (f freezing) Schema(ctx context.Context) (haul.Schema, error) {
	schema, err := f.Reader.Schema(ctx)
	return schema, errors.Join(err, f.wait(ctx, "schema"))
}

func (f freezing) Split(ctx context.Context, req haul.SplitRequest) ([]haul.Split, error) {
	splits, err := f.Reader.(haul.Splitter).Split(ctx, req)
	return splits, errors.Join(err, f.wait(ctx, "split"))
}

func (f freezing) Check(ctx context.Context, _ haul.Load) error { return f.wait(ctx, "check") }

func (f freezing) Prepare(ctx context.Context, load haul.Load) (json.RawMessage, error) {
	token, err := f.table.Prepare(ctx, load)
	return token, errors.Join(err, f.wait(ctx, "prepare"))
}

func (f freezing) FindCommit(ctx context.Context, _ haul.Task, _ *haul.Commit) (*haul.Commit, error) {
	return nil, f.wait(ctx, "find commit")
}

func (f freezing) Comparison(ctx context.Context, _ haul.Load) (haul.Comparison, error) {
	return haul.Comparison{Key: []int{0}, ByKey: f.at == "find keys"}, f.wait(ctx, "comparison")
}

func (f freezing) FindKeys(ctx context.Context, _ haul.Load, _ int, _ []haul.Record, _ func(haul.Record) error) error {
	return f.wait(ctx, "find keys")
}

func (f freezing) ReadBack(ctx context.Context, _ haul.Load, _ []haul.Receipt) (haul.Reader, error) {
	if f.at == "reading back" {
		return freezing{Reader: f.Reader, at: "schema"}, nil
	}
	return f.Reader, f.wait(ctx, "read back")
}

func (f freezing) Publish(ctx context.Context, _ haul.Load, _ []haul.Receipt) error {
	return f.wait(ctx, "publish")
}

func TestNoCallToAFrozenServerHangs(t *testing.T) {
	for _, call := range []string{
		"start writer", "start reader", "schema", "split", "check", "prepare", "find commit", "comparison", "find keys", "read back", "reading back", "publish",
	} {
		synctest.Test(t, func(t *testing.T) {
			both := freezing{new(table), ids(10), call}
			report, err := haul.Run(t.Context(), haul.Job{Reader: both, Writer: both, State: new(state.Memory), Verify: true, StallTimeout: time.Minute})
			if !errors.Is(err, haul.ErrStalled) || report.Elapsed != time.Minute {
				t.Errorf("%s: %v, after %v", call, err, report.Elapsed)
			}
		})
	}
}

func TestPublishingHasADayByDefault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		report, err := haul.Run(t.Context(), haul.Job{Reader: ids(10), Writer: freezing{table: new(table), at: "publish"}})
		if !errors.Is(err, haul.ErrStalled) || report.Elapsed != 24*time.Hour {
			t.Errorf("%v, after %v", err, report.Elapsed)
		}
	})
}

func TestMarkersThatATransientErrorLeftAreRemovedByTheNextRun(t *testing.T) {
	for _, fault := range []error{haul.Retryable(errFault), context.DeadlineExceeded, errFault} {
		forgets := 0
		out := &table{hook: func(call string) error {
			if call == "forget" {
				forgets++
				if forgets == 1 {
					return fault
				}
			}
			return nil
		}}
		job := haul.Job{Reader: ids(10), Writer: out, State: new(state.Memory)}
		_, err := haul.Run(t.Context(), job)
		// A lasting one, such as a missing privilege, must not block the job for good.
		if lasting := errors.Is(errFault, fault); lasting != (err == nil) {
			t.Errorf("after %v: %v", fault, err)
		}
		if err != nil {
			if _, err := haul.Run(t.Context(), job); err != nil || forgets != 2 {
				t.Errorf("after %v: %v, and %d tries to forget", fault, err, forgets)
			}
		}
		wantEachOnce(t, out.ids(), 10)
	}
}

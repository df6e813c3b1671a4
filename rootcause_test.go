package haul_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rowhaul/haul"
)

// slowToAbort fails split 0 at one call, and then takes its time to clean up.
func slowToAbort(at string, err error) *target {
	return &target{traits: atomically, hook: func(_ context.Context, call string, task haul.Task) error {
		switch {
		case task.Split.Index != 0:
		case call == at:
			return err
		case call == "abort":
			time.Sleep(10 * time.Second)
		}
		return nil
	}}
}

// failsSecond has first read split 0, and fails split 1 while that one is still cleaning up.
func failsSecond(first func(haul.Emitter) error) source {
	return source{splits: 2, traits: replayable, read: func(_ context.Context, split int, out haul.Emitter) error {
		if split == 0 {
			return first(out)
		}
		time.Sleep(time.Second)
		return errors.New("the later failure")
	}}
}

func TestTheErrorIsOfTheSplitThatFailedFirst(t *testing.T) {
	oneRow := func(out haul.Emitter) error { return emitRange(out, 0, 1) }
	for name, c := range map[string]struct {
		read func(haul.Emitter) error
		at   string
		want error
	}{
		"reading":    {func(haul.Emitter) error { return errFault }, "", errFault},
		"writing":    {oneRow, "write", errFault},
		"committing": {oneRow, "commit", errFault},
		"a bad row":  {func(out haul.Emitter) error { return out.Reject(haul.Row(1), errFault) }, "", haul.ErrErrorLimit},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				_, err := haul.Run(t.Context(), haul.Job{Reader: failsSecond(c.read), Writer: slowToAbort(c.at, errFault), Workers: 2})
				wantError(t, err, "split 0")
				if !errors.Is(err, c.want) {
					t.Errorf("got error %v, want %v", err, c.want)
				}
			})
		})
	}
}

func TestATransientErrorIsNotBlamedForALaterFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := failsSecond(func(out haul.Emitter) error { return emitRange(out, 0, 1) })
		_, err := haul.Run(t.Context(), haul.Job{Reader: in, Writer: slowToAbort("write", haul.Retryable(errFault)), Workers: 2})
		wantError(t, err, "split 1: reader: the later failure")
	})
}

func TestATransientErrorThatIsNotRedoneIsBlamed(t *testing.T) {
	for name, c := range map[string]struct {
		at       string
		fault    error
		traits   haul.WriterTraits
		attempts int
	}{
		"the last attempt":         {"write", haul.Retryable(errFault), atomically, 1},
		"a target that holds rows": {"write", haul.Retryable(errFault), haul.WriterTraits{}, 3},
		"an unknown outcome":       {"commit", errors.Join(errFault, haul.ErrOutcomeUnknown), atomically, 3},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				in := failsSecond(func(out haul.Emitter) error { return emitRange(out, 0, 1) })
				out := slowToAbort(c.at, c.fault)
				out.traits = c.traits
				_, err := haul.Run(t.Context(), haul.Job{Reader: in, Writer: out, Workers: 2, Retry: haul.Retry{Attempts: c.attempts}})
				if !errors.Is(err, errFault) || strings.Contains(err.Error(), "the later failure") {
					t.Errorf("got error %v, want that of split 0", err)
				}
			})
		})
	}
}

func TestARedoNamesWhatItWasForThoughAnotherSplitFailsMeanwhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := source{splits: 2, traits: replayable, read: func(_ context.Context, split int, out haul.Emitter) error {
			if split == 0 {
				return emitRange(out, 0, 1)
			}
			time.Sleep(time.Minute)
			return errors.New("the later failure")
		}}
		out := &target{traits: atomically, hook: func(_ context.Context, call string, task haul.Task) error {
			switch {
			case call == "write" && task.Attempt == 1:
				return haul.Retryable(errors.New("no route"))
			case call == "write":
				return errFault
			case call == "abort" && task.Attempt == 2:
				time.Sleep(2 * time.Minute)
			}
			return nil
		}}
		_, err := haul.Run(t.Context(), haul.Job{Reader: in, Writer: out, Workers: 2})
		wantError(t, err, "the fault (when redone after: writer: no route)")
	})
}

func TestAStallThatTheCommitSurvivedIsNotBlamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := source{splits: 2, read: func(_ context.Context, split int, out haul.Emitter) error {
			if split == 0 {
				return out.Reject(haul.Row(1), errors.New("bad"))
			}
			for i := range 6 {
				time.Sleep(time.Second / 2)
				if err := emitRange(out, i, i+1); err != nil {
					return err
				}
			}
			return errFault
		}}
		out := &target{traits: atomically, hook: func(_ context.Context, call string, _ haul.Task) error {
			if call == "commit" {
				time.Sleep(2 * time.Second)
			}
			return nil
		}}
		_, err := haul.Run(t.Context(), haul.Job{
			Reader: in, Writer: out, Workers: 2, StallTimeout: 3 * time.Second / 2, ErrorLimit: haul.ErrorLimit{Fraction: 1},
			OnReject: func(haul.Rejection) error {
				time.Sleep(time.Minute)
				return errors.New("the later failure")
			},
		})
		wantError(t, err, "split 1: reader: the fault")
	})
}

func TestARedoThatFailsNamesWhatItWasFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reads := 0
		in := source{traits: replayable, read: func(_ context.Context, _ int, out haul.Emitter) error {
			reads++
			if reads > 1 {
				return errFault
			}
			return emitRange(out, 0, 1)
		}}
		out := &target{traits: atomically, hook: failAt("commit", haul.Retryable(errors.New("no route")))}
		_, err := haul.Run(t.Context(), haul.Job{Reader: in, Writer: out})
		wantError(t, err, "reader: the fault (when redone after: writer: commit: no route)")
		if !errors.Is(err, errFault) || errors.Is(err, haul.ErrRetryable) {
			t.Errorf("the error has the wrong class: %v", err)
		}
	})
}

func TestARunInsideAReaderEndsWithTheOuterRunsFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// The inner run is cancelled between two splits, so that none of its own fails.
		slow := &target{traits: atomically, hook: func(_ context.Context, call string, _ haul.Task) error {
			if call == "commit" {
				time.Sleep(2 * time.Second)
			}
			return nil
		}}
		var inner error
		in := source{splits: 2, read: func(ctx context.Context, split int, _ haul.Emitter) error {
			if split == 0 {
				_, inner = haul.Run(ctx, haul.Job{Reader: ids(200), Writer: slow, Workers: 1, SplitRows: 100})
				return inner
			}
			time.Sleep(time.Second)
			return errFault
		}}
		_, err := haul.Run(t.Context(), haul.Job{Reader: in, Writer: &target{}, Workers: 2})
		wantError(t, inner, "split 1: reader: the fault")
		if !errors.Is(err, errFault) {
			t.Errorf("the outer run ended with %v", err)
		}
	})
}

func TestAFailureAndALaterCancellationAreBothTold(t *testing.T) {
	for _, busyAt := range []string{"write", "commit"} {
		t.Run(busyAt, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				in := source{splits: 2, read: func(_ context.Context, split int, out haul.Emitter) error { return emitRange(out, split, split+1) }}
				out := &target{traits: atomically, hook: func(_ context.Context, call string, task haul.Task) error {
					switch first := task.Split.Index == 0; {
					case first && call == "write":
						return errFault
					case first && call == "abort":
						time.Sleep(10 * time.Second)
					case !first && call == busyAt:
						time.Sleep(3 * time.Second / 2)
					}
					return nil
				}}
				_, err := haul.Run(ctx, haul.Job{Reader: in, Writer: out, Workers: 2})
				if !errors.Is(err, errFault) || !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("got error %v", err)
				}
			})
		})
	}
}

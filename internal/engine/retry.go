package engine

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/step"
	"github.com/rowhaul/haul/run"
)

func (done summary) addTo(r *run.Result) {
	r.Add(done.Stats)
	r.Digest, r.Window, r.Backlog = done.Digest, done.Window, done.Backlog
}

// RunSplit copies one split, with retries.
func (s *Session) RunSplit(ctx context.Context, plan run.Plan, stream int, split connector.Split) (run.Result, error) {
	return s.runSplit(ctx, plan, stream, split, nil, false, new(int64))
}

// runSplit is given the result that the job's state has for the split, if any.
// If the split fails for good, faultOrder is set to when that happened; see rootCause.
func (s *Session) runSplit(ctx context.Context, plan run.Plan, stream int, split connector.Split, saved *run.Result, mayPostpone bool, faultOrder *int64) (run.Result, error) {
	result := run.Result{Stream: stream, Split: split.Index}
	if err := s.matchPlan(plan); err != nil {
		return result, err
	}
	if stream < 0 || stream >= len(s.streams) {
		return result, fmt.Errorf("the plan has no stream %d", stream)
	}
	if !s.started(stream) {
		return result, errOneStream
	}
	st := s.streams[stream]
	if err := st.sinks.Acquire(ctx, 1); err != nil {
		return result, context.Cause(ctx)
	}
	defer st.sinks.Release(1)

	var (
		alone     bool
		redoneFor error
	)
	for number := 1; ; number++ {
		a := s.newAttempt(st, plan.Streams[stream], split, number)
		a.task.MayPostpone = mayPostpone && st.Reads.Traits().Replayable
		found, err := a.findCommit(ctx, saved)
		if err == nil && found == nil {
			err = st.joinColumns(ctx, plan.Streams[stream])
		}
		if err == nil && found == nil {
			result.Receipt, err = a.runInTurn(ctx, alone)
		}
		if a.task.MayPostpone && errors.Is(err, connector.ErrPostponed) {
			a.discard()
			return result, connector.ErrPostponed
		}
		redoable := number < s.job.Retry.Attempts && a.mayRedo(err)
		if err != nil && !redoable { // a stall that the commit outlived is no fault
			*faultOrder = a.faultOrder.Load()
		}
		if redoable && ctx.Err() == nil {
			a.discard()
			result.Retries++
			redoneFor = err
			alone = alone || errors.Is(err, connector.ErrContended)
			pause := pauseAfter(s.job.Retry, number)
			st.Env.Logger.Warn("redoing a split", "split", split.ID, "attempt", number+1, "after", pause, "error", err)
			if err := step.Sleep(ctx, pause); err != nil {
				return result, err
			}
			continue
		}
		if err != nil && redoneFor != nil && !transient(err) && !errors.Is(err, context.Cause(ctx)) {
			// The earlier fault may be the reason for this one, but its class no longer holds.
			err = fmt.Errorf("%w (when redone after: %s)", err, redoneFor.Error())
		}

		result.Committed = err == nil
		if found != nil {
			err = a.adopt(ctx, *found, &result)
		} else {
			err = a.finish(ctx, err, &result)
		}
		if err != nil {
			return result, st.Wrap(fmt.Errorf("split %s: %w", split.ID, err))
		}
		st.inc.NoteCommit(result, found != nil)
		st.Env.Logger.Debug("committed a split", "split", split.ID, "read", result.Read, "written", result.Written)
		return result, nil
	}
}

// finish ends a split's last attempt, which failed with err or else committed.
func (a *attempt) finish(ctx context.Context, err error, result *run.Result) error {
	defer a.close()
	done, rejectErr := a.conclude(result.Committed)
	done.addTo(result)
	if err = errors.Join(a.explain(err), rejectErr); err != nil {
		return err
	}
	if err := a.sifter.Commit(); err != nil {
		return err
	}
	return a.written.LookUp(ctx, a.task.Split.Table, 0)
}

func (a *attempt) runInTurn(ctx context.Context, alone bool) (connector.Receipt, error) {
	shares := int64(1)
	if alone {
		shares = maxWorkers
	}
	if err := a.session.running.Acquire(ctx, shares); err != nil {
		return nil, context.Cause(ctx)
	}
	defer a.session.running.Release(shares)
	return a.run(ctx)
}

func transient(err error) bool {
	return errors.Is(err, connector.ErrRetryable) || errors.Is(err, connector.ErrOutcomeUnknown)
}

func (a *attempt) mayRedo(err error) bool { return transient(err) && a.obstacle(err) == "" }

// obstacle says why a retry could lose or double rows. It is empty if a retry is safe.
func (a *attempt) obstacle(err error) string {
	writer := a.stream.Writes.Traits()
	switch {
	case a.task.Resumable: // the plan has checked both sides
	case errors.Is(err, connector.ErrOutcomeUnknown) && !writer.Idempotent:
		return "the outcome is unknown: the target may or may not hold this split's rows"
	case a.snapshot().Read > 0 && !a.stream.Reads.Traits().Replayable:
		return "not retried, because the reader cannot replay its rows"
	case a.sinkUsed && !writer.Idempotent && (!writer.Atomic || a.abortErr != nil):
		return "not retried, because the target may hold some of this split's rows"
	}
	return ""
}

// explain adds to the last attempt's error why it was the last.
func (a *attempt) explain(err error) error {
	if err == nil {
		return nil
	}
	if transient(err) {
		if obstacle := a.obstacle(err); obstacle != "" {
			err = fmt.Errorf("%w (%s)", err, obstacle)
		} else if a.task.Attempt > 1 {
			err = fmt.Errorf("%w (after %d attempts)", err, a.task.Attempt)
		}
	}
	if a.abortErr != nil {
		return errors.Join(err, fmt.Errorf("abort: %w", a.abortErr))
	}
	return err
}

func pauseAfter(r run.Retry, attempt int) time.Duration {
	pause := r.Backoff
	for ; attempt > 1 && pause < r.MaxBackoff; attempt-- {
		pause *= 2
	}
	pause = min(pause, r.MaxBackoff)
	return pause - rand.N(pause/4+1)
}

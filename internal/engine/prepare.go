package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/state"
	"github.com/rowhaul/haul/internal/step"
	"github.com/rowhaul/haul/run"
)

// Prepared is what preparing one stream adds to its plan.
type Prepared = state.Prepared

// ErrPending is the error of a step that comes too early for a stream.
var ErrPending = errors.New("its target has not been prepared: give all workers the same release")

// Defer marks the streams of a new plan that Prepare is to leave to PrepareStream, so that their targets are emptied as late as can be.
func (s *Session) Defer(plan run.Plan) run.Plan {
	foreign := func(st *stream) bool { return st.Writes.Publisher != nil && !st.Every(preparesLocally) }
	if len(s.streams) == 1 || slices.ContainsFunc(s.streams, foreign) {
		return plan
	}
	plan.Streams = slices.Clone(plan.Streams)
	for i, tied := range s.ties() {
		st := s.streams[i]
		deferrable := st.Writes.Publisher != nil && st.Every(func(t connector.Target) bool { return t.Deferrable }) && len(st.Bystanders) == 0
		if deferrable && !st.remade() && !tied.shared && !tied.related && !tied.read {
			plan.Version, plan.Streams[i].Pending = deferredVersion, true
		}
	}
	return plan
}

// Prepare locks and readies the targets.
func (s *Session) Prepare(ctx context.Context, plan run.Plan) (run.Plan, error) {
	if err := errors.Join(s.checkPlan(plan), context.Cause(ctx)); err != nil {
		return plan, err
	}
	if err := s.lock(ctx, plan); err != nil {
		return plan, err
	}
	if err := s.checkKeysBefore(ctx, plan, func(st *stream) bool { return !st.remade() }); err != nil {
		return plan, err
	}
	plan.Streams = slices.Clone(plan.Streams)
	all, prepared := s.ties(), make([]bool, len(s.streams))
	order := slices.DeleteFunc(s.prepareOrder(all), func(i int) bool { return plan.Streams[i].Pending })
	err := s.eachOf(order, s.toPrepare(all), func(i int, st *stream) error {
		token, err := st.prepare(ctx, plan.Streams[i].Load)
		if err == nil {
			plan.Streams[i].Load.Token, prepared[i] = token, true
		}
		return err
	})
	if err == nil {
		err = s.checkKeysBefore(ctx, plan, (*stream).remade)
	}
	if err == nil { // only now, as one stream's statements may change another's target
		err = s.eachOf(order, s.toAsk, func(i int, st *stream) (err error) {
			plan.Streams[i].Kept, err = st.countKept(ctx)
			return err
		})
	}
	if err != nil {
		return plan, errors.Join(err, s.undo(ctx, plan, func(i int) bool { return prepared[i] }))
	}
	return plan, nil
}

func (st *stream) prepare(ctx context.Context, load connector.Load) (json.RawMessage, error) {
	publisher := st.Writes.Publisher
	if publisher == nil {
		return nil, nil
	}
	st.tracer.note(func(t *Trace) { t.Prepared = true })
	token, err := step.Call(ctx, st.Limit, func(ctx context.Context) (json.RawMessage, error) { return publisher.Prepare(ctx, load) })
	if err != nil {
		return nil, fmt.Errorf("writer: %w", err)
	}
	return token, nil
}

// PrepareStream readies the targets of a pending stream. None of its splits may begin until the result is stored.
func (s *Session) PrepareStream(ctx context.Context, plan run.Plan, stream int) (Prepared, error) {
	if err := s.matchPlan(plan); err != nil {
		return Prepared{}, err
	}
	if err := s.lock(ctx, plan); err != nil {
		return Prepared{}, err
	}
	st, prepared := s.streams[stream], Prepared{Stream: stream}
	if st.Writes.Traits().MaxSinks == 1 { // its store may take one writer at a time
		if err := s.running.Acquire(ctx, allShares); err != nil {
			return prepared, context.Cause(ctx)
		}
		defer s.running.Release(allShares)
	}
	load := plan.Streams[stream].Load
	// This comes in the middle of a run, which a lost connection would not have ended either.
	persist := func(do func() error) error {
		for number := 1; ; number++ {
			err := do()
			if err != nil && ctx.Err() != nil { // a driver takes that for a lost connection
				return context.Cause(ctx)
			}
			if !errors.Is(err, connector.ErrRetryable) || number >= s.job.Retry.Attempts {
				return err
			}
			st.Env.Logger.Warn("preparing the target again", "attempt", number+1, "error", err)
			if err := step.Sleep(ctx, pauseAfter(s.job.Retry, number)); err != nil {
				return err
			}
		}
	}
	err := persist(func() (err error) {
		if err = errors.Join(context.Cause(ctx), s.checkLocks(ctx, st.Targets)); err == nil {
			prepared.Token, err = st.prepare(ctx, load)
		}
		return err
	})
	if err != nil {
		return prepared, st.Wrap(err)
	}
	err = persist(func() (err error) {
		prepared.Kept, err = st.countKept(ctx)
		return err
	})
	if load.Token = prepared.Token; err != nil && !s.job.Resumable {
		err = errors.Join(err, st.rollback(ctx, load))
	}
	return prepared, st.Wrap(err)
}

// latePreparers returns a function for each stream of the journal's run, which prepares it if it is pending. Calls wait for the first.
func (s *Session) latePreparers(ctx context.Context, j *state.Journal) []func() error {
	plan, all := j.Run.Plan, make([]func() error, len(s.streams))
	for i := range all {
		turn := make(chan error, 1) // a mutex would stop the clock of testing/synctest
		turn <- nil
		all[i] = func() (err error) {
			defer func() { turn <- err }()
			if err = <-turn; err != nil || !plan.Streams[i].Pending {
				return err
			}
			prepared, err := s.PrepareStream(ctx, plan, i)
			if err != nil {
				return err
			}
			return j.RecordPrepared(ctx, prepared)
		}
	}
	return all
}

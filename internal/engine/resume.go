package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/incremental"
	"github.com/rowhaul/haul/internal/pipe"
	"github.com/rowhaul/haul/internal/state"
	"github.com/rowhaul/haul/run"
)

// begin leaves a prepared run in the journal: the one that was there, or a new one.
func (s *Session) begin(ctx context.Context, j *state.Journal) error {
	var err error
	if j.Run == nil {
		err = s.planRun(ctx, j)
	} else {
		err = s.resume(ctx, j)
	}
	if err != nil {
		return err
	}
	if j.Run.Phase == run.PhasePreparing || j.Run.Phase == run.PhaseCopying {
		for i, st := range s.streams {
			if err := st.inc.CheckUpgrade(ctx, s.job.Streams[i].Reader); err != nil {
				return st.Wrap(err)
			}
		}
	}
	if err := j.Save(ctx); err != nil || j.Run.Phase != run.PhasePreparing {
		return err
	}
	prepared, err := s.Prepare(ctx, j.Run.Plan)
	if err != nil {
		return err
	}
	j.Run.Plan, s.plan = prepared, prepared
	return j.Enter(ctx, run.PhaseCopying)
}

func (s *Session) planRun(ctx context.Context, j *state.Journal) error {
	planners := make([]*incremental.Planner, len(s.streams))
	for i, st := range s.streams {
		planners[i] = &st.inc
	}
	watermarks, err := incremental.AssignWatermarks(ctx, planners, j.Watermarks)
	if err != nil {
		return err
	}
	j.Watermarks = watermarks
	saved := &state.Run{Phase: run.PhasePreparing, Started: time.Now(), Disposable: true}
	if saved.Plan, err = s.Plan(ctx); err != nil {
		return err
	}
	saved.Plan = s.Defer(saved.Plan)
	if err := s.lock(ctx, saved.Plan); err != nil {
		return err
	}
	for _, st := range s.streams {
		saved.Increments, saved.Disposable = append(saved.Increments, st.inc.Increment), saved.Disposable && st.disposable()
		for _, t := range st.Destinations() {
			saved.Targets = append(saved.Targets, t.Place)
		}
	}
	saved.Identity, saved.Days, j.Run = s.identity(), s.days(), saved
	s.plan = saved.Plan
	return nil
}

func (s *Session) days() string {
	var scopes []string
	for _, st := range s.streams {
		for _, t := range slices.Concat(st.Targets, st.Destinations()) {
			scopes = append(scopes, pipe.DateTexts(t.Scope)...)
		}
	}
	return pipe.ShortHash(fmt.Sprintf("%q", slices.Compact(scopes)))
}

func (s *Session) resume(ctx context.Context, j *state.Journal) error {
	saved := j.Run
	for _, st := range s.streams {
		st.inc.Watermark = j.Watermarks[st.Name]
	}
	if saved.Phase == run.PhaseAbandoned {
		if s.checkSameJob(saved, func(t state.Trait) bool { return t.Target }) != nil {
			return cmp.Or(j.AbandonAlone(ctx, s.env.Logger), errAgain)
		}
		return cmp.Or(s.end(ctx, j, run.PhaseAbandoned), errAgain)
	}
	if err := s.checkSameJob(saved, func(state.Trait) bool { return true }); err != nil {
		return s.checkOther(ctx, j, err)
	}
	if err := s.learnTargets(ctx, saved.Plan); err != nil {
		return err
	}
	if saved.Days != "" && saved.Days != s.days() {
		return s.checkOther(ctx, j, fmt.Errorf("%w: the day that the writer deletes has changed since run %s began", run.ErrJobChanged, saved.Plan.RunID))
	}
	s.plan = saved.Plan
	s.traceEarlier(saved)
	if err := s.checkAge(ctx, j); err != nil {
		return err
	}
	for i, st := range s.streams {
		load := &saved.Plan.Streams[i].Load
		if s.job.Verify && !load.Verify {
			return fmt.Errorf("%w: run %s began without verification", run.ErrJobChanged, saved.Plan.RunID)
		}
		load.Verify = s.job.Verify || load.Verify && st.Writes.Mirrorer != nil
		st.inc.Resume(saved.Increments[i])
	}
	err := s.each(s.toAsk, func(i int, st *stream) error {
		if err := st.inc.CheckStillFilled(ctx); err != nil {
			return err
		}
		if saved.Phase != run.PhasePreparing && saved.Phase != run.PhaseCopying {
			return nil // the source is not needed again, and the writer's last statements may have dropped it
		}
		err := st.joinColumns(ctx, saved.Plan.Streams[i])
		if errors.Is(err, errColumnsChanged) {
			err = fmt.Errorf("%w: %w since run %s began", run.ErrJobChanged, err, saved.Plan.RunID)
		}
		return err
	})
	if err != nil {
		return err
	}
	if saved.Phase != run.PhasePublished || slices.ContainsFunc(s.streams, func(st *stream) bool { return st.Every(pipe.Swapped) }) {
		if err := s.lock(ctx, saved.Plan); err != nil {
			return err
		}
	}
	// The source may have changed since Prepare looked.
	if err := s.checkKeysBefore(ctx, saved.Plan, func(*stream) bool { return saved.Phase == run.PhaseCopying }); err != nil {
		return err
	}
	// What a run has appended was the source's when it began, and stays.
	if err := s.checkCopied(ctx, saved, connector.ErrSourceChanged); err != nil && (!errors.Is(err, connector.ErrSourceChanged) || s.mayRestart(ctx, saved)) {
		return err
	}
	for i, result := range saved.Results {
		saved.Results[i].Resumed = 1
		s.streams[result.Stream].inc.Restore(result)
	}
	s.env.Logger.Info("resuming", "run", saved.Plan.RunID, "phase", saved.Phase)
	return nil
}

// end removes the markers of a run that is over, and then the run from the state.
func (s *Session) end(ctx context.Context, j *state.Journal, how run.Phase) error {
	if err := j.Enter(ctx, how); err != nil {
		return err
	}
	switch err := s.Forget(ctx, j.Run.Plan); {
	case errors.Is(err, connector.ErrRetryable), errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("remove the run's markers: %w", err)
	case err != nil: // it would fail again, and so block every later run
		s.env.Logger.Warn("could not remove the run's markers, which do no harm", "error", err)
	}
	return j.Close(ctx)
}

// identity is what a state stores of the job.
func (s *Session) identity() []state.Trait { return s.identityOf(resumeIdentity, s.streams...) }

func wholeIdentity(t connector.WriterTraits) string  { return t.Identity }
func resumeIdentity(t connector.WriterTraits) string { return cmp.Or(t.Resume, t.Identity) }

func (s *Session) identityOf(writer func(connector.WriterTraits) string, streams ...*stream) []state.Trait {
	of := func(what string, target bool, value any) state.Trait {
		return state.Trait{Of: what, Hash: pipe.ShortHash(fmt.Sprint(s.env.RunID, " ", value)), Target: target}
	}
	traits := []state.Trait{of("the number of streams", true, len(s.streams))}
	for _, st := range streams {
		traits = append(traits,
			of(st.Label+"the writer", true, writer(st.Writes.Traits())),
			of(st.Label+"the reader", false, st.Reads.Traits().Identity),
			of(st.Label+"the number of transforms", false, len(st.Transforms)),
			of(st.Label+"the cursor column", false, st.Incremental.Column))
	}
	return append(traits,
		of("the time zone", false, s.env.Zone),
		of("the time zone's offset", false, pipe.Offsets(s.env.Zone)),
		of("the notation", false, s.env.Notation.Identity()),
		of("the job's fingerprint", false, s.job.Fingerprint))
}

func (s *Session) checkSameJob(saved *state.Run, matters func(state.Trait) bool) error {
	now := map[state.Trait]bool{}
	// Version 1 of the state has the writer's whole identity.
	for _, t := range slices.Concat(s.identity(), s.identityOf(wholeIdentity, s.streams...)) {
		now[t] = true
	}
	for _, then := range saved.Identity {
		if matters(then) && !now[then] {
			return fmt.Errorf("%w: %s has changed since run %s began", run.ErrJobChanged, then.Of, saved.Plan.RunID)
		}
	}
	return s.checkPlan(saved.Plan)
}

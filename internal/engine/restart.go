package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"time"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/pipe"
	"github.com/rowhaul/haul/internal/state"
	"github.com/rowhaul/haul/run"
)

// errAgain ends a pass of Run that has cleared the way for a new run.
var errAgain = errors.New("the earlier run is over")

// run starts or resumes a run. If an unfinished run turns out to be out of date, it ends that one and returns errAgain.
func (s *Session) run(ctx context.Context, j *state.Journal, started time.Time) (run.Report, error) {
	resumed := j.Run != nil
	report, err := s.runPhases(ctx, j, started)
	switch {
	case err == nil && s.outdated:
		return report, errAgain
	case !errors.Is(err, connector.ErrSuperseded) && !errors.Is(err, connector.ErrSourceChanged) || s.job.State == nil || j.Run == nil:
		return report, err
	case !s.mayRestart(ctx, j.Run):
		return report, fmt.Errorf("%w; the run cannot be finished, and a new one would add its rows again: delete those, and abandon it", err)
	}
	// A source that has lost files which were still to be read has been made anew. Otherwise those that are gone have been put away.
	if errors.Is(err, connector.ErrSourceChanged) && !errors.Is(err, fs.ErrNotExist) {
		if gone := s.checkCopied(ctx, j.Run, fs.ErrNotExist); gone != nil {
			return report, fmt.Errorf("%w; and a new run would lack rows that this one has copied: %w; bring them back, or abandon the run", err, gone)
		}
	}
	if failed := s.abandonFor(ctx, j, err); failed != nil || !resumed {
		return report, cmp.Or(failed, err)
	}
	return run.Report{}, errAgain
}

func (s *Session) abandonFor(ctx context.Context, j *state.Journal, why error) error {
	s.env.Logger.Warn("giving up the unfinished run", "run", j.Run.Plan.RunID, "reason", why)
	if err := s.abandon(ctx, j); err != nil {
		return errors.Join(why, fmt.Errorf("give up the run: %w", err))
	}
	return nil
}

// checkAge handles an unfinished run that is older than ResumeWithin. Depending on what is safe,
// it is abandoned, or finished and followed by a new run, or refused.
func (s *Session) checkAge(ctx context.Context, j *state.Journal) error {
	saved := j.Run
	if saved.Started.IsZero() {
		saved.Started = time.Now()
	}
	age := time.Since(saved.Started)
	if age <= s.job.ResumeWithin {
		return nil
	}
	stale := fmt.Errorf("run %s began %v ago, so the rows that it has copied are out of date", saved.Plan.RunID, age.Round(time.Second))
	if (saved.Phase == run.PhasePreparing || saved.Phase == run.PhaseCopying) && s.mayRestart(ctx, saved) {
		return cmp.Or(s.abandonFor(ctx, j, stale), errAgain)
	}
	s.outdated = s.mayFollow(ctx, saved)
	if s.outdated {
		return nil
	}
	return fmt.Errorf("%w, and a new run would double them: raise resumeWithinSeconds to finish it, or delete its rows and abandon it", stale)
}

// checkCopied asks the readers about the splits that the run has copied, and returns the first error of that class, or of any but a change.
func (s *Session) checkCopied(ctx context.Context, saved *state.Run, class error) error {
	for _, result := range saved.Results {
		st := s.streams[result.Stream]
		checker := st.Reads.SplitChecker
		if checker == nil || saved.Phase != run.PhaseCopying {
			continue
		}
		split := saved.Plan.Streams[result.Stream].Splits[result.Split]
		err := st.Limit.Do(ctx, func(ctx context.Context) error { return checker.CheckSplit(ctx, split) })
		if errors.Is(err, class) || err != nil && !errors.Is(err, connector.ErrSourceChanged) && !errors.Is(err, fs.ErrNotExist) {
			return st.Wrap(fmt.Errorf("reader: %w", err))
		}
	}
	return nil
}

// checkOther deals with the unfinished run of another job, such as yesterday's. If it is old and has
// shown nothing that a rerun would not replace, it does not hold up the nights that follow.
func (s *Session) checkOther(ctx context.Context, j *state.Journal, changed error) error {
	saved := j.Run
	if !errors.Is(changed, run.ErrJobChanged) || !saved.Disposable || saved.Phase == run.PhasePublishing || time.Since(saved.Started) <= s.job.ResumeWithin {
		return changed
	}
	s.env.Logger.Warn("giving up an old run", "run", saved.Plan.RunID, "reason", changed)
	return cmp.Or(j.AbandonAlone(ctx, s.env.Logger), errAgain)
}

// disposable reports whether the stream's next run can follow one that was cut off while it copied.
func (st *stream) disposable() bool {
	return st.Every(pipe.Unseen) || st.inc.Increment == nil && st.Every(func(t connector.Target) bool { return !t.Drained && t.Effect != connector.Appends && !t.Purges })
}

// mayRestart reports whether a new run can take the place of an unfinished one, and double no row.
func (s *Session) mayRestart(ctx context.Context, saved *state.Run) bool {
	if saved.Phase == run.PhasePreparing {
		return true
	}
	for i, st := range s.streams {
		planned := saved.Plan.Streams[i]
		if !planned.Pending && (saved.Phase != run.PhaseCopying || !st.Every(pipe.Unseen)) && !st.repeatable(ctx, planned) {
			return false
		}
	}
	return true
}

// mayFollow reports whether a new run can follow a finished one, and double no row.
func (s *Session) mayFollow(ctx context.Context, saved *state.Run) bool {
	for i, st := range s.streams {
		if saved.Increments[i] == nil && !st.repeatable(ctx, saved.Plan.Streams[i]) {
			return false
		}
	}
	return true
}

// repeatable reports whether another run of the stream would leave none of this one's rows beside its own.
func (st *stream) repeatable(ctx context.Context, planned run.StreamPlan) bool {
	return st.repeatableIf(planned, func(scopes []connector.Target, kept int64) bool {
		rows, err := st.Count(ctx, scopes, kept+1)
		return err == nil && rows > kept
	})
}

// repeatableIf is told whether dated scopes have more than so many rows.
func (st *stream) repeatableIf(planned run.StreamPlan, exceed func(scopes []connector.Target, kept int64) bool) bool {
	all, kept := st.Destinations(), int64(0)
	switch {
	case slices.ContainsFunc(st.Targets, pipe.Relayed):
		if !st.Every(pipe.Unseen) {
			return false
		}
	case planned.Merged != nil && *planned.Merged, st.Every(func(t connector.Target) bool { return t.Effect == connector.Merges }):
		return true
	case st.Every(func(t connector.Target) bool { return t.Exclusive && t.Staged }):
		return true
	case planned.Kept != nil:
		kept = *planned.Kept
	}
	if len(all) == 0 || slices.ContainsFunc(all, func(t connector.Target) bool { return !pipe.Replaced(t) || !pipe.Whole(t) && !pipe.Dated(t) }) {
		return false
	}
	if !slices.ContainsFunc(all, func(t connector.Target) bool { return !pipe.Whole(t) }) {
		return true
	}
	// A scope may also be one that has none of the load's rows.
	return exceed(all, kept)
}

// checkStillHeld looks at the targets of a run whose copy an earlier process had finished. The writer's
// last statements may have changed them too, so a new run follows rather than an error, where that is safe.
func (s *Session) checkStillHeld(ctx context.Context, saved *state.Run, report run.Report) error {
	for i, st := range s.streams {
		held, limit := saved.HeldRows(i), int64(1)
		all := st.Destinations()
		if slices.ContainsFunc(st.Targets, pipe.Relayed) {
			held = -1 // that was the staging table
		}
		if report.Streams[i].Written+report.Streams[i].Unchanged == 0 || slices.ContainsFunc(all, func(t connector.Target) bool { return t.Relay || !pipe.Whole(t) && held <= 0 }) {
			continue
		}
		if saved.Plan.Streams[i].Kept != nil && held > 0 {
			limit = math.MaxInt64
		}
		rows, err := st.Count(ctx, all, limit)
		if err != nil {
			return st.Wrap(err)
		}
		if rows < 0 || rows > 0 && (limit == 1 || rows == held) {
			continue
		}
		changed := fmt.Errorf("%w: %s no longer has the rows that were copied", connector.ErrSuperseded, all[0].Name)
		s.outdated = s.mayFollow(ctx, saved)
		if !s.outdated {
			return st.Wrap(changed)
		}
		st.Env.Logger.Warn("a new run follows", "reason", changed)
		return nil
	}
	return nil
}

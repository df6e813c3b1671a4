package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/pipe"
	"github.com/rowhaul/haul/internal/state"
	"github.com/rowhaul/haul/internal/step"
	"github.com/rowhaul/haul/run"
)

// Abandon gives up the unfinished run that job.State holds, and reports whether there was one.
func Abandon(ctx context.Context, job Job) (found bool, err error) {
	if job.State == nil {
		return false, errors.New("the job has no State")
	}
	err = withJournal(ctx, job, func(j *state.Journal) error {
		found = j.Run != nil
		if !found {
			return nil
		}
		if job.Writer != nil || len(job.Streams) > 0 {
			err := withSession(ctx, job, j, func(s *Session) error {
				if err := s.checkSameJob(j.Run, func(t state.Trait) bool { return t.Target }); err != nil {
					return err
				}
				return s.abandon(ctx, j)
			})
			if !errors.Is(err, run.ErrJobChanged) {
				return err
			}
		}
		return j.AbandonAlone(ctx, job.withDefaults().Logger)
	})
	return found, err
}

func (s *Session) abandon(ctx context.Context, j *state.Journal) error {
	saved := j.Run
	if saved.Phase == run.PhasePublished {
		return s.end(ctx, j, run.PhasePublished)
	}
	for i, st := range s.streams {
		if saved.MayHaveChanged(i) && st.mayHaveShown(ctx, saved, i) {
			j.NoteSurplus(i)
		}
	}
	if saved.Phase == run.PhaseCopying || saved.Phase == run.PhasePublishing {
		if err := s.Rollback(ctx, saved.Plan); err != nil {
			return err
		}
	}
	return s.end(ctx, j, run.PhaseAbandoned)
}

// mayHaveShown reports whether the target may differ after a rollback from what it was before the run.
func (st *stream) mayHaveShown(ctx context.Context, saved *state.Run, stream int) bool {
	planned := saved.Plan.Streams[stream]
	resumer := st.Writes.Resumer
	if resumer == nil || st.LearnTargets(ctx, planned.Load) != nil {
		return true
	}
	if st.Every(pipe.Staged) {
		return false
	}
	return saved.Phase == run.PhasePublishing || saved.Increments[stream].Again ||
		slices.ContainsFunc(saved.Results, func(r run.Result) bool { return r.Stream == stream }) ||
		slices.ContainsFunc(planned.Splits, func(split connector.Split) bool {
			task := connector.Task{Env: st.Env, Load: planned.Load, Split: split, Attempt: 1}
			commit, err := step.Call(ctx, st.Limit, func(ctx context.Context) (*connector.Commit, error) { return resumer.FindCommit(ctx, task, nil) })
			return commit != nil || err != nil
		})
}

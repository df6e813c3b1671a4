package engine

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/pipe"
	"github.com/rowhaul/haul/internal/step"
	"github.com/rowhaul/haul/internal/verify"
	"github.com/rowhaul/haul/record"
	"github.com/rowhaul/haul/run"
)

// errUnmirrored is in the error of a mirror whose source or job must be mended.
var errUnmirrored = errors.New("the target cannot be made to equal the source")

// unmirrored ends the run for good: if it were resumed, it would never read the mended source.
func unmirrored(format string, args ...any) error {
	return classed(classed(fmt.Errorf(format, args...), errUnmirrored), connector.ErrSuperseded)
}

func errWipe(target string) error {
	return unmirrored("the source has given no rows, so mirroring it would delete all those of %s: set allowEmpty if that is meant", target)
}

func sumCounts(results []run.Result) (sum run.Stats) {
	for _, result := range results {
		sum.Add(run.Stats{Counts: result.Counts})
	}
	return sum
}

func (st *stream) targetName(table int) string {
	if table < len(st.Targets) {
		return st.Targets[table].Name
	}
	return "the target"
}

// deleteGone gives each mirror the keys that its source no longer has.
func (s *Session) deleteGone(ctx context.Context, plan run.Plan, results [][]run.Result) (run.Plan, error) {
	plan.Streams = slices.Clone(plan.Streams)
	for i, st := range s.streams {
		if st.Writes.Mirrorer == nil {
			continue
		}
		deleted, err := step.Guarded(func() (int64, error) { return s.deleteGoneOf(ctx, i, plan.Streams[i], sumCounts(results[i]).Counts) })
		st.mirror.close()
		if err != nil {
			return plan, st.Wrap(err)
		}
		plan.Streams[i].Deleted = deleted
	}
	return plan, nil
}

func (s *Session) deleteGoneOf(ctx context.Context, stream int, planned run.StreamPlan, counts run.Counts) (int64, error) {
	st, load := s.streams[stream], planned.Load
	st.mirror.mu.Lock()
	defer st.mirror.mu.Unlock()
	if err := st.beginMirror(ctx, load); err != nil {
		return 0, err
	}
	m, whole := st.mirror.rows, st.mirror.copied
	if m == nil {
		return 0, st.checkReplacing(ctx, load, counts)
	}
	var others []*verify.Keys
	if !whole.Whole(len(planned.Splits)) {
		st.Env.Logger.Info("reading the source again for its keys, since another process has copied splits")
		// The keys that this process has met stay too: a function that keeps state may not pass them twice.
		whole, others = m.NewKeys(len(st.Transforms) > 0), []*verify.Keys{whole}
		if err := s.readAside(ctx, stream, planned, whole, func(connector.Split) bool { return true }); err != nil {
			return 0, err
		}
	}
	// Where rows are written in place, one may have taken over a key that is spelt otherwise, and must not go with that.
	outdated := m.HasRead() && counts.Written > 0 && !st.Every(pipe.Staged)
	if !m.HasRead() {
		if err := st.readMirrored(ctx, load); err != nil {
			return 0, err
		}
	}
	survey, err := m.Survey(ctx, whole, others...)
	if err == nil {
		err = st.checkSurvey(survey, counts)
	}
	if err != nil || survey.Gone == 0 {
		return 0, err
	}
	if outdated {
		if err := st.readMirrored(ctx, load); err != nil {
			return 0, err
		}
	}
	return m.EachGone(ctx, func(table int, keys []record.Record) error {
		if err := s.checkLocks(ctx, st.Targets); err != nil {
			return err
		}
		if err := st.Limit.Do(ctx, func(ctx context.Context) error { return st.Writes.Mirrorer.Delete(ctx, load, table, keys) }); err != nil {
			return fmt.Errorf("writer: delete the rows that the source no longer has: %w", err)
		}
		return nil
	}, whole, others...)
}

func (st *stream) checkSurvey(survey verify.Survey, counts run.Counts) error {
	switch {
	case survey.Repeated != nil:
		return unmirrored("two of the source's rows have the key %.200q in %s, and %s can hold only one: keep them apart, or give it a key that does",
			survey.Repeated, strings.Join(st.mirror.rows.KeyNames(), " and "), st.targetName(0))
	case survey.Old < counts.Unchanged:
		return fmt.Errorf("%w: %s has %d rows, and had at least %d when the run began", connector.ErrSuperseded, st.targetName(0), survey.Old, counts.Unchanged)
	case survey.Gone > 0 && survey.Untold > 0:
		return unmirrored("%d rows of %s are not among the source's good rows, and may be those of %d bad rows whose keys cannot be told: "+
			"mend the bad rows, or use the mode refresh, which drops their old ones", survey.Gone, st.targetName(0), survey.Untold)
	case st.job.AllowEmpty || survey.Gone == 0:
	case survey.Wiped >= 0 || counts.Written+counts.Unchanged == 0:
		return errWipe(st.targetName(max(survey.Wiped, 0)))
	}
	return nil
}

// checkReplacing is for a target with no key, all of whose rows are about to go.
func (st *stream) checkReplacing(ctx context.Context, load connector.Load, counts run.Counts) error {
	if counts.Rejected == 0 && (counts.Written > 0 || st.job.AllowEmpty) {
		return nil
	}
	rows, err := st.Count(ctx, st.Targets, 1)
	if err == nil && rows < 0 {
		target := st.comparer.TargetDigester()
		err = st.readBack(ctx, load, nil, target)
		rows = target.Sum().Rows
	}
	switch {
	case err != nil || rows == 0:
		return err
	case counts.Rejected > 0:
		return unmirrored("%s has no key by which the old rows of %d bad ones could be kept: mend those, or use the mode refresh, which drops them", st.targetName(0), counts.Rejected)
	}
	return errWipe(st.targetName(0))
}

// checkMirrors looks at the mirrors' targets once they show the load, and before any statement follows it.
func (s *Session) checkMirrors(ctx context.Context, plan run.Plan, results [][]run.Result) error {
	for i, st := range s.streams {
		if st.Writes.Mirrorer == nil {
			continue
		}
		check := st.countMirror
		if plan.Streams[i].Load.Verify {
			check = st.verifyMirror
		}
		if err := check(ctx, plan.Streams[i], results[i]); err != nil {
			return st.Wrap(err)
		}
	}
	return nil
}

func (st *stream) verifyMirror(ctx context.Context, planned run.StreamPlan, results []run.Result) error {
	c, err := st.compare(ctx, planned.Load)
	if err != nil {
		return err
	}
	e, err := st.expectCopied(c, results, nil)
	if err == nil {
		err = expectations{}.check(ctx, e)
	}
	if errors.Is(err, run.ErrMismatch) {
		return classed(err, connector.ErrSuperseded) // only a new run compares the rows again
	}
	return err
}

// countMirror notices keys that only the target takes for equal, and rows that others have added or deleted.
func (st *stream) countMirror(ctx context.Context, planned run.StreamPlan, results []run.Result) error {
	if err := st.LearnTargets(ctx, planned.Load); err != nil {
		return err
	}
	counts := sumCounts(results)
	least := counts.Written + counts.Unchanged
	most := least + counts.Rejected
	if st.Env.Distributed { // the deletes go by a later reading of the source than the splits
		least, most = least-planned.Deleted, math.MaxInt64
	}
	rows, err := st.Count(ctx, st.Targets, math.MaxInt64)
	if err != nil || rows < 0 || least <= rows && rows <= most {
		return err
	}
	return fmt.Errorf("%w: %s has %d rows, and should have %d: either it takes two of the source's keys for equal, as a collation may, "+
		"or one side has changed during the run, which the next one mends", connector.ErrSuperseded, st.targetName(0), rows, counts.Written+counts.Unchanged)
}

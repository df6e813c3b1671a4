package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/pipe"
	"github.com/rowhaul/haul/internal/verify"
	"github.com/rowhaul/haul/record"
	"github.com/rowhaul/haul/run"
)

// A source that is read again may lack lostRows of the rows that were copied, or one in lostShare. One that lacks more is
// more likely being reloaded, or filtered by a function that remembers, than in ordinary use.
const lostRows, lostShare = 100, 100

// unmirrored ends the run for good: if it were resumed, it would never read the mended source.
func unmirrored(format string, args ...any) error {
	return classed(fmt.Errorf(format, args...), connector.ErrSuperseded)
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
	return plan, s.eachMirror(results, func(i int, st *stream) (err error) {
		defer st.mirror.close()
		plan.Streams[i].Deleted, err = s.deleteGoneOf(ctx, i, plan.Streams[i], sumCounts(results[i]).Counts)
		return err
	})
}

// eachMirror gives a stream as many of the workers as it had splits.
func (s *Session) eachMirror(results [][]run.Result, do func(int, *stream) error) error {
	var mirrors []int
	for i, st := range s.streams {
		if st.Writes.Mirrorer != nil {
			mirrors = append(mirrors, i)
		}
	}
	return s.eachOf(mirrors, func(i int) int { return max(s.toAsk(i), len(results[i])) }, do)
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
		if err := s.readAside(ctx, stream, planned, st.inc.Range(), whole, func(connector.Split) bool { return true }); err != nil {
			return 0, err
		}
	}
	// Where rows are written in place, one may have taken over a key that is spelt otherwise, and must not go with that.
	outdated := m.HasRead() && counts.Written > 0 && !st.Every(pipe.Staged)
	met := counts.Unchanged // of the rows that the target is read to have
	if !m.HasRead() {
		if err := st.readMirrored(ctx, load); err != nil {
			return 0, err
		}
		if st.Every(func(t connector.Target) bool { return !t.Staged }) {
			met += counts.Written
		}
	}
	survey, err := m.Survey(ctx, whole, others...)
	if err == nil {
		err = st.checkSurvey(survey, counts, met)
	}
	if err != nil || survey.Gone == 0 {
		return 0, err
	}
	if outdated {
		if err := st.readMirrored(ctx, load); err != nil {
			return 0, err
		}
		if _, err := m.Survey(ctx, whole, others...); err != nil {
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
	})
}

// checkSurvey is told how many of the target's rows the splits are known to have met in the source.
func (st *stream) checkSurvey(survey verify.Survey, counts run.Counts, met int64) error {
	switch lost := min(survey.Gone, met-(survey.Old-survey.Gone)); {
	case survey.Repeated != nil:
		return unmirrored("two of the source's rows have the key %.200q in %s, and %s can hold only one: keep them apart, or give it a key that does",
			survey.Repeated, strings.Join(st.mirror.rows.KeyNames(), " and "), st.targetName(0))
	case survey.Old < counts.Unchanged:
		return fmt.Errorf("%w: %s has %d rows, and had at least %d when the run began", connector.ErrSuperseded, st.targetName(0), survey.Old, counts.Unchanged)
	case lost > max(lostRows, met/lostShare):
		return fmt.Errorf("%w: read again, it lacks at least %d of the rows that were copied; a transform must give the same rows each time",
			connector.ErrSourceChanged, lost)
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

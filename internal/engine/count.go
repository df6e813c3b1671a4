package engine

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/pipe"
	"github.com/rowhaul/haul/run"
)

// countKept returns the rows that are left in replaced targets once they are prepared, or nil.
func (st *stream) countKept(ctx context.Context) (*int64, error) {
	if !st.Every(func(t connector.Target) bool { return pipe.Replaced(t) && !t.Staged }) {
		return nil, nil
	}
	rows, err := st.Count(ctx, st.Targets, math.MaxInt64)
	if err != nil || rows < 0 {
		return nil, err
	}
	return &rows, nil
}

// checkCounts fails if a target is short or doubled, whatever the cause: another run, a person or a crash.
func (s *Session) checkCounts(ctx context.Context, plan run.Plan, results [][]run.Result) error {
	if err := s.learnTargets(ctx, plan); err != nil {
		return err
	}
	writers := map[string][]int{}
	for i, st := range s.streams {
		for _, t := range st.Targets {
			writers[pipe.PlaceKey(t.Place)] = append(writers[pipe.PlaceKey(t.Place)], i)
		}
	}
	return s.each(s.toAsk, func(i int, st *stream) error {
		if err := st.checkIncoming(ctx, receiptsOf(results[i])); err != nil || !st.Every(func(t connector.Target) bool { return !t.Staged }) {
			return err
		}
		var sharing []int
		for _, t := range st.Targets {
			sharing = append(sharing, writers[pipe.PlaceKey(t.Place)]...)
		}
		slices.Sort(sharing)
		return s.checkCount(ctx, plan, results, i, slices.Compact(sharing))
	})
}

// checkCount compares the rows in one stream's targets with those written. sharing lists all streams that write to these targets.
func (s *Session) checkCount(ctx context.Context, plan run.Plan, results [][]run.Result, stream int, sharing []int) error {
	st, kept := s.streams[stream], plan.Streams[stream].Kept
	samePart := func(a, b connector.Target) bool {
		return pipe.PlaceKey(a.Place) == pipe.PlaceKey(b.Place) && (a.Scope == b.Scope || pipe.Whole(b))
	}
	// least is what must be there of the written rows, and fresh the part of it that this process wrote.
	var least, fresh, most int64
	merged := false
	for _, i := range sharing {
		alike := slices.EqualFunc(s.streams[i].Targets, st.Targets, samePart)
		for _, result := range results[i] {
			most += result.Written
			if alike {
				least += result.Written
				fresh += result.Written * int64(1-result.Resumed)
			}
		}
		merged = merged || plan.Streams[i].Merged == nil || *plan.Streams[i].Merged || slices.ContainsFunc(s.streams[i].Targets, mergesByKey)
	}
	if kept == nil && fresh == least {
		return nil // others may take rows from a target that is only added to
	}
	resumed := fresh < least
	// Rows with keys of their own hardly merge with each other. If they have, a resumed run only starts anew.
	load := plan.Streams[stream].Load
	distinct := resumed && len(sharing) == 1 && load.Schema.Key() != nil && load.Tables == len(st.Targets)
	// Nor do those of several tables, unless the job says so.
	shards := merged && kept != nil && load.Tables > len(st.Targets) && st.Every(pipe.Whole) && !s.job.SharedTargets
	if merged && !distinct && !shards {
		least, fresh = min(least, 1), min(fresh, 1)
	} else if !merged && kept != nil {
		least, fresh = least+*kept, fresh+*kept
	}
	limit := least
	if kept != nil {
		most += *kept
		limit = math.MaxInt64
	}
	rows, err := st.Count(ctx, st.Targets, limit)
	st.held = rows
	if err != nil || rows < 0 {
		return err
	}
	// The rows of a load need not be in its scope. Those of a process that resumes show whether they are.
	inside := st.Every(pipe.Whole) || resumed && rows >= fresh
	switch name := st.Targets[0].Name; {
	case rows < least && shards:
		return fmt.Errorf("%w: %s has %d rows, and should have %d: if rows of the source's tables have the same key there, "+
			"add a column that tells them apart to that key, or set sharedTargets if that is meant", connector.ErrSuperseded, name, rows, least)
	case rows < least && inside:
		return fmt.Errorf("%w: %s has %d rows, and should have %d: something has deleted rows since the run began", connector.ErrSuperseded, name, rows, least)
	case kept == nil:
	case rows > most:
		return fmt.Errorf("%w: %s has %d rows, and should have %d: something else has written to it since the run emptied it", connector.ErrSuperseded, name, rows, most)
	case rows < least && !merged && st.Every(func(t connector.Target) bool { return st.MustHoldAll(t, rows > *kept) }):
		return fmt.Errorf("%w: the part of %s that the job deletes has %d rows, and should have %d: unless something has deleted them, "+
			"the others were written outside that part, and every retry adds them again: delete those, and %s", connector.ErrSuperseded, name, rows, least, strayAdvice)
	}
	return nil
}

// mergesByKey takes in a replaced target whose key may be NULL, in which some rows merge and others do not.
func mergesByKey(t connector.Target) bool { return t.Merging != nil && t.Columns.Key() != nil }

const strayAdvice = "make the part that is deleted take in all that is read, in the job's time zone; if it only clears out old rows, delete it after the load"

// checkIncoming looks at staged rows before they are handed on.
func (st *stream) checkIncoming(ctx context.Context, receipts []connector.Receipt) error {
	for _, to := range st.Destinations() {
		if to.Incoming == nil || pipe.Whole(to) || !to.Clips && !st.MustHoldAll(to, true) {
			continue
		}
		var inside, all int64
		err := st.Limit.Do(ctx, func(ctx context.Context) (err error) {
			inside, all, err = to.Incoming(ctx, receipts)
			return err
		})
		if err != nil {
			return fmt.Errorf("writer: count the rows for %s: %w", to.Name, err)
		}
		switch {
		case inside < 0 || inside == all:
		case to.Clips:
			return fmt.Errorf("%d of the %d rows for %s are outside the %s that it is given, and would be lost: "+
				"read only that partition's rows, in the job's time zone, or hand on the others too", all-inside, all, to.Name, to.Scope)
		case st.MustHoldAll(to, inside > 0):
			return fmt.Errorf("%d of the %d rows for %s are outside the part that the job deletes there, so every retry would add them again: %s",
				all-inside, all, to.Name, strayAdvice)
		}
	}
	return nil
}

package engine

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/run"
)

// checkMirrors looks at the mirrors' targets once they show the load, and before any statement follows it.
func (s *Session) checkMirrors(ctx context.Context, plan run.Plan, results [][]run.Result) error {
	return s.eachMirror(results, func(i int, st *stream) error {
		if plan.Streams[i].Load.Verify {
			return st.verifyMirror(ctx, plan.Streams[i], results[i])
		}
		return st.countMirror(ctx, plan.Streams[i], results[i])
	})
}

// checkMirrorsKept keeps what an earlier process has staged from a target that has lost the rows which were to stay.
func (s *Session) checkMirrorsKept(ctx context.Context, plan run.Plan, results []run.Result) error {
	ordered, err := inPlanOrder(plan, results)
	if err != nil {
		return err
	}
	return s.eachMirror(ordered, func(i int, st *stream) error {
		if err := st.LearnTargets(ctx, plan.Streams[i].Load); err != nil {
			return err
		}
		kept := sumCounts(ordered[i]).Unchanged
		rows, err := st.Count(ctx, st.Targets, kept)
		if err != nil || rows < 0 || rows >= kept {
			return err
		}
		return fmt.Errorf("%w: %s has lost rows since it was compared with the source", connector.ErrSuperseded, st.targetName(0))
	})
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

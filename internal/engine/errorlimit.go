package engine

import (
	"fmt"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/pipe"
	"github.com/rowhaul/haul/run"
)

func checkRejected(l run.ErrorLimit, rejected int64) error {
	if rejected <= l.Rows || l.Rows == 0 && l.Fraction > 0 {
		return nil
	}
	return fmt.Errorf("%w: more than the limit of %d", run.ErrErrorLimit, l.Rows)
}

func checkTotals(l run.ErrorLimit, c run.Counts) error {
	switch {
	case c.Rejected == 0:
		return nil
	case l.Fraction > 0 && float64(c.Rejected)/float64(c.Read) > l.Fraction:
		return fmt.Errorf("%w: %d of %d, more than the limit of %.6g%%", run.ErrErrorLimit, c.Rejected, c.Read, l.Fraction*100)
	case l.Rows == run.Unlimited && c.Written+c.Ignored+c.Unchanged == 0:
		return fmt.Errorf("%w: %d of %d, and none was written", run.ErrErrorLimit, c.Rejected, c.Read)
	}
	return checkRejected(l, c.Rejected)
}

// checkLimit holds the job to its limit, and then each of its tables, so that a large one cannot hide a small one's loss.
func (s *Session) checkLimit(plan run.Plan, report run.Report, results [][]run.Result) error {
	limit := s.job.ErrorLimit
	if err := checkTotals(limit, report.Counts); err != nil || report.Rejected == 0 {
		return err
	}
	for i, st := range s.streams {
		refreshed := st.Writes.Switcher != nil && st.Every(func(t connector.Target) bool { return pipe.Swapped(t) && !t.Implied })
		if c := report.Streams[i].Counts; refreshed && c.Rejected > 0 && c.Written+c.Unchanged == 0 {
			return st.Wrap(fmt.Errorf("%w: %d of %d, which would leave the target empty", run.ErrErrorLimit, c.Rejected, c.Read))
		}
		tables := make([]run.Stats, plan.Streams[i].Load.Tables)
		for j, result := range results[i] {
			tables[plan.Streams[i].Splits[j].Table].Add(run.Stats{Counts: result.Counts})
		}
		for table, stats := range tables {
			err := checkTotals(limit, stats.Counts)
			if err != nil && len(tables) > 1 {
				err = fmt.Errorf("table %d of %d: %w", table+1, len(tables), err)
			}
			if err != nil {
				return st.Wrap(err)
			}
		}
	}
	return nil
}

package engine

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/state"
	"github.com/rowhaul/haul/internal/step"
	"github.com/rowhaul/haul/run"
)

// splitOverhead is about how many rows take as long as a split does with none.
const splitOverhead = 1000

// Work weighs a split against the others of its run.
func Work(split connector.Split) float64 { return float64(max(split.Rows, 0)) + splitOverhead }

// Remaining returns how long the work that is left takes, at the pace of what was done in that time. It is zero if that cannot be told.
func Remaining(elapsed time.Duration, done, left float64) time.Duration {
	const longest = 365 * 24 * time.Hour
	if estimate := float64(elapsed) * left / done; done > 0 && estimate > 0 && estimate < float64(longest) {
		return time.Duration(estimate)
	}
	return 0
}

// effort is the Work that this process has done, and that which it has found done.
type effort struct{ own, found float64 }

// meter adds up finished splits and open attempts.
type meter struct {
	mu        sync.Mutex
	ended     run.Stats
	committed int
	effort    effort
	open      map[*attempt]struct{}
}

func (m *meter) begin(a *attempt) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.open == nil {
		m.open = map[*attempt]struct{}{}
	}
	m.open[a] = struct{}{}
}

func (m *meter) end(a *attempt, stats run.Stats, committed bool) {
	a.stream.tracer.noteSplit(a.task.Split.Index, committed, stats.Written > 0 || a.leftRows())
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.open, a)
	m.ended.Add(stats)
	if !committed {
		return
	}
	m.committed++
	if stats.Resumed > 0 {
		m.effort.found += Work(a.task.Split)
	} else {
		m.effort.own += Work(a.task.Split)
	}
}

func (m *meter) progress(splits int) (run.Progress, effort) {
	m.mu.Lock()
	defer m.mu.Unlock()
	p := run.Progress{Splits: splits, Committed: m.committed, Fraction: 1}
	p.Add(m.ended)
	done, e := float64(m.committed), m.effort
	for a := range m.open {
		stats := a.snapshot()
		p.Add(stats)
		if estimate := a.task.Split.Rows; estimate > 0 {
			part := min(float64(stats.Read)/float64(estimate), 0.99)
			done, e.own = done+part, e.own+part*Work(a.task.Split)
		}
	}
	if splits > 0 {
		p.Fraction = done / float64(splits)
	}
	return p, e
}

// reportProgress calls OnProgress regularly until stop, which calls it once more.
func (s *Session) reportProgress(saved *state.Run, started time.Time) (stop func() error) {
	if s.job.OnProgress == nil {
		return func() error { return nil }
	}
	copied := map[splitKey]bool{}
	for _, result := range saved.Results {
		copied[splitKey{result.Stream, result.Split}] = true
	}
	splits, all, earlier, copying := 0, 0.0, 0.0, time.Now()
	for i, planned := range saved.Plan.Streams {
		for _, split := range planned.Splits {
			splits, all = splits+1, all+Work(split)
			if copied[splitKey{i, split.Index}] {
				earlier += Work(split)
			}
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() {
		done <- step.Guard(func() error {
			for last := false; !last; {
				last = step.Sleep(ctx, s.job.ProgressInterval) != nil
				p, e := s.meter.progress(splits)
				if p.Committed < splits {
					p.Fraction = min((e.own+e.found)/all, 1)
					p.Remaining = Remaining(time.Since(copying), e.own, all-e.own-max(e.found, earlier))
				}
				p.Elapsed = time.Since(started)
				s.job.OnProgress(p)
			}
			return nil
		})
	}()
	return func() error {
		cancel()
		if err := <-done; err != nil {
			return fmt.Errorf("report progress: %w", err)
		}
		return nil
	}
}

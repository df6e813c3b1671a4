package engine

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/rowhaul/haul/internal/step"
	"github.com/rowhaul/haul/run"
)

// meter adds up finished splits and open attempts.
type meter struct {
	mu        sync.Mutex
	ended     run.Stats
	committed int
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
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.open, a)
	m.ended.Add(stats)
	if committed {
		m.committed++
	}
}

func (m *meter) progress(splits int) run.Progress {
	m.mu.Lock()
	defer m.mu.Unlock()
	p := run.Progress{Splits: splits, Committed: m.committed, Fraction: 1}
	p.Add(m.ended)
	done := float64(m.committed)
	for a := range m.open {
		stats := a.snapshot()
		p.Add(stats)
		if estimate := a.task.Split.Rows; estimate > 0 {
			done += min(float64(stats.Read)/float64(estimate), 0.99)
		}
	}
	if splits > 0 {
		p.Fraction = done / float64(splits)
	}
	return p
}

// reportProgress calls OnProgress regularly until stop, which calls it once more.
func (s *Session) reportProgress(plan run.Plan, started time.Time) (stop func() error) {
	if s.job.OnProgress == nil {
		return func() error { return nil }
	}
	splits := 0
	for _, planned := range plan.Streams {
		splits += len(planned.Splits)
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() {
		done <- step.Guard(func() error {
			for last := false; !last; {
				last = step.Sleep(ctx, s.job.ProgressInterval) != nil
				p := s.meter.progress(splits)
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

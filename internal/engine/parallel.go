package engine

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/step"
)

// allShares is the share of a step that no other may overlap.
const allShares = maxWorkers

// each takes all streams through a step, in the job's order.
func (s *Session) each(share func(stream int) int, do func(i int, st *stream) error) error {
	return s.eachOf(sorted(len(s.streams), func(int) []int { return nil }), share, do)
}

// eachOf begins a step for these streams in turn, each as soon as its share of the workers is free.
// After a failure it begins no more and cancels none, so the error, which is that of the first in order, does not depend on timing.
func (s *Session) eachOf(order []int, share func(stream int) int, do func(i int, st *stream) error) error {
	var (
		running sync.WaitGroup
		failed  atomic.Bool
	)
	workers, errs := s.job.Workers, make([]error, len(order))
	free := semaphore.NewWeighted(int64(workers))
	for at, i := range order {
		st := s.streams[i]
		// A writer that takes few sinks, as SQLite does, takes as few steps.
		needs := min(max(share(i), (workers-1)/max(st.workers, 1)+1), workers)
		if at == 0 { // it makes what all need, and finds a wrong login only once
			needs = workers
		}
		if free.Acquire(context.Background(), int64(needs)) != nil || failed.Load() {
			break
		}
		call := func() {
			errs[at] = st.Wrap(errors.New("a step's goroutine exited"))
			defer func() {
				if errs[at] != nil {
					failed.Store(true)
				}
				free.Release(int64(needs))
			}()
			errs[at] = st.Wrap(step.Guard(func() error { return do(i, st) }))
		}
		if needs == workers {
			call()
		} else {
			running.Go(call)
		}
	}
	running.Wait()
	return cmp.Or(errs...)
}

func shareIf(free bool) int {
	if free {
		return 1
	}
	return allShares
}

// toAsk is the share of a step that changes nothing. Connectors that are not started for one stream may be those of others too.
func (s *Session) toAsk(stream int) int {
	_, ownReader := s.job.Streams[stream].Reader.(connector.ReaderStarter)
	_, ownWriter := s.job.Streams[stream].Writer.(connector.WriterStarter)
	return shareIf(ownReader && ownWriter)
}

// toPrepare gives the shares of Prepare, and of the steps that undo it.
func (s *Session) toPrepare(all []ties) func(int) int {
	return func(i int) int {
		return shareIf(s.streams[i].Every(preparesLocally) && !all[i].shared && !all[i].related)
	}
}

func preparesLocally(t connector.Target) bool { return t.LocalPrepare || t.Deferrable }

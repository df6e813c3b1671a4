package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/pipe"
	"github.com/rowhaul/haul/internal/step"
	"github.com/rowhaul/haul/run"
)

// lockTakers is how many locks are waited for at once, since each of a dead run's may take a while to lapse.
const lockTakers = 64

var errLockLost = errors.New("a lock is lost")

// heldLock is the lock of one place and part, which streams may share.
type heldLock struct {
	connector.Lock
	use
}

func lockKey(t connector.Target) string { return pipe.PlaceKey(t.Place) + "\x00" + pipe.LockPart(t) }

// lock keeps other runs from the targets that this one replaces, until the session is closed.
func (s *Session) lock(ctx context.Context, plan run.Plan) error {
	if s.locks != nil {
		return nil
	}
	if err := s.learnTargets(ctx, plan); err != nil {
		return err
	}
	locks := map[string]*heldLock{}
	for _, st := range s.streams {
		for _, t := range st.Targets {
			if t.Lock != nil && (pipe.Replaced(t) || t.Exclusive) && locks[lockKey(t)] == nil {
				locks[lockKey(t)] = &heldLock{use: use{st, t}}
			}
		}
	}
	ordered := slices.SortedFunc(maps.Values(locks), func(a, b *heldLock) int { return strings.Compare(lockKey(a.Target), lockKey(b.Target)) })
	// The first is taken alone, so that two runs of one job do not get half each and both fail.
	first := min(1, len(ordered))
	err := takeAll(ctx, ordered[:first])
	if err == nil {
		err = takeAll(ctx, ordered[first:])
	}
	if err != nil {
		return errors.Join(err, releaseAll(ctx, locks))
	}
	s.locks = locks
	return nil
}

func takeAll(ctx context.Context, locks []*heldLock) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(lockTakers)
	for _, l := range locks {
		group.Go(func() error {
			taken, err := step.Call(ctx, l.Limit, func(ctx context.Context) (connector.Lock, error) { return l.Target.Lock(ctx, pipe.LockPart(l.Target)) })
			if err != nil {
				return l.Wrap(fmt.Errorf("writer: lock %s: %w", l.Name, err))
			}
			l.Lock = taken
			return nil
		})
	}
	return group.Wait()
}

func releaseAll(ctx context.Context, locks map[string]*heldLock) error {
	var errs []error
	for _, l := range locks {
		if l.Lock != nil {
			errs = append(errs, step.CleanUp(ctx, l.Release))
		}
	}
	return errors.Join(errs...)
}

// checkLocks fails if another run may have got at these targets.
func (s *Session) checkLocks(ctx context.Context, targets []connector.Target) error {
	for _, t := range targets {
		if l := s.locks[lockKey(t)]; l != nil {
			if err := l.Limit.Do(ctx, l.Check); err != nil {
				// Its class is dropped: no redo brings the lock back.
				return classed(fmt.Errorf("the lock on %s is lost: %s", t.Name, err.Error()), errLockLost)
			}
		}
	}
	return nil
}

// shownBy returns the target in which a split's commit shows rows, if that is known.
func (st *stream) shownBy(split connector.Split) []connector.Target {
	at := min(split.Table, len(st.Targets)-1)
	if at < 0 || st.Targets[at].Staged {
		return nil
	}
	return st.Targets[at : at+1]
}

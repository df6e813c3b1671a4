package lease_test

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/lease"
)

var errCutOff = errors.New("cut off")

type board struct {
	mu      sync.Mutex
	entries map[string]bool
}

// link is one run's way to the board.
type link struct {
	*board
	cut atomic.Bool
}

func (l *link) change(from, to string) error {
	if l.cut.Load() {
		return errCutOff
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if from != "" && !l.entries[from] {
		return fs.ErrNotExist
	}
	delete(l.entries, from)
	if to != "" {
		l.entries[to] = true
	}
	return nil
}

func (l *link) List(context.Context) ([]string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Keys(l.entries)), nil
}

func (l *link) Add(_ context.Context, name string) error        { return l.change("", name) }
func (l *link) Rename(_ context.Context, from, to string) error { return l.change(from, to) }
func (l *link) Remove(_ context.Context, name string) error     { return l.change(name, "") }

func TestOneOfManyGetsTheLease(t *testing.T) {
	for seed := range uint64(50) {
		synctest.Test(t, func(t *testing.T) {
			shared, random := &board{entries: map[string]bool{}}, rand.New(rand.NewPCG(seed, 0))
			var (
				runs    sync.WaitGroup
				holders atomic.Int32
			)
			for range 5 {
				delay := time.Duration(random.IntN(4)) * lease.Patience / 20
				runs.Go(func() {
					time.Sleep(delay)
					held, err := lease.Take(t.Context(), &link{board: shared}, lease.Patience)
					if err == nil {
						holders.Add(1)
						time.Sleep(10 * lease.Patience)
						err = errors.Join(held.Check(t.Context()), held.Release(t.Context()))
					}
					if err != nil && !errors.Is(err, haul.ErrBusy) {
						t.Error(err)
					}
				})
			}
			runs.Wait()
			if holders.Load() != 1 || len(shared.entries) > 0 {
				t.Errorf("seed %d: %d runs held it, and %v is left", seed, holders.Load(), shared.entries)
			}
		})
	}
}

func TestLeaseOutlastsAShortOutageAndNotALongOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first := &link{board: &board{entries: map[string]bool{}}}
		held, err := lease.Take(t.Context(), first, lease.Patience)
		if err != nil {
			t.Fatal(err)
		}
		first.cut.Store(true)
		time.AfterFunc(lease.Patience/2, func() { first.cut.Store(false) })
		if _, err := lease.Take(t.Context(), &link{board: first.board}, lease.Patience); !errors.Is(err, haul.ErrBusy) {
			t.Errorf("during a short outage, got %v", err)
		}

		first.cut.Store(true)
		next, err := lease.Take(t.Context(), &link{board: first.board}, lease.Patience)
		if err != nil {
			t.Fatal(err)
		}
		first.cut.Store(false)
		if held.Check(t.Context()) == nil {
			t.Error("the first run still holds it")
		}
		if err := errors.Join(held.Release(t.Context()), next.Check(t.Context()), next.Release(t.Context())); err != nil {
			t.Error(err)
		}
	})
}

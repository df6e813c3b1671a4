// Package lease is a lock for stores that have none which ends with its connection.
//
// Each run that wants it adds an entry and then looks for others. The holder keeps renaming its
// entry, so one that stands still is a dead run's. No two clocks are ever compared.
package lease

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/step"
)

// Patience is how long an entry must stand still for its run to count as dead.
const Patience = 10 * time.Second

// beats is how often an entry is renamed within the patience.
const beats = 10

var errLost = errors.New("another run has taken the target over, as this one seemed dead")

// Board holds the entries of one lease, whose names are lower-case letters, digits and underscores.
// A change shows in every List that begins after it has returned.
type Board interface {
	List(ctx context.Context) ([]string, error)
	Add(ctx context.Context, name string) error
	// Rename and Remove give [fs.ErrNotExist] for a missing entry. Of the two at once, only one succeeds.
	Rename(ctx context.Context, from, to string) error
	Remove(ctx context.Context, name string) error
}

// Lease is a [connector.Lock].
type Lease struct {
	board Board
	id    string
	stop  context.CancelFunc
	done  sync.WaitGroup

	mu   sync.Mutex
	beat int
	held bool
	lost bool
}

// Take returns the lease, or [haul.ErrBusy] once it has seen another run's entry move.
// It waits for the patience only if a run has died.
func Take(ctx context.Context, board Board, patience time.Duration) (*Lease, error) {
	l := &Lease{board: board, id: strings.ToLower(rand.Text()[:16])}
	if err := board.Add(ctx, l.name()); err != nil {
		return nil, err
	}
	var beating context.Context
	beating, l.stop = context.WithCancel(context.WithoutCancel(ctx))
	l.done.Go(func() {
		for step.Sleep(beating, patience/beats) == nil {
			_ = l.Check(beating) // the next beat tries again, and the run's own Check tells of a loss
		}
	})
	if err := l.contend(ctx, patience); err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		return nil, errors.Join(err, l.Release(ctx))
	}
	return l, nil
}

// contend returns once this run's entry is the only one. It gives way to a live run that holds the
// lease, or that wants it too and has the lower ID.
func (l *Lease) contend(ctx context.Context, patience time.Duration) error {
	firstSeen, known := map[string]time.Time{}, map[string]bool{}
	for alone := false; ; {
		listed := time.Now()
		names, err := l.board.List(ctx)
		if err != nil {
			return err
		}
		names = slices.DeleteFunc(names, l.owns)
		if alone && len(names) == 0 {
			return l.move(ctx, true)
		}
		alone = len(names) == 0
		if alone {
			continue // one listing can miss an entry that is being renamed
		}
		for _, name := range names {
			id, _, _ := strings.Cut(name, "_")
			switch since, seen := firstSeen[name]; {
			case !seen && known[id] && (strings.HasSuffix(name, "_held") || id < l.id):
				return haul.ErrBusy
			case !seen:
				firstSeen[name], known[id] = time.Now(), true
			case listed.Sub(since) > patience:
				if err := l.board.Remove(ctx, name); err != nil && !errors.Is(err, fs.ErrNotExist) {
					return err
				}
			}
		}
		if err := step.Sleep(ctx, patience/beats/4); err != nil {
			return err
		}
	}
}

func (l *Lease) owns(name string) bool { return strings.HasPrefix(name, l.id+"_") }

func (l *Lease) name() string {
	if l.held {
		return fmt.Sprintf("%s_%d_held", l.id, l.beat)
	}
	return fmt.Sprintf("%s_%d", l.id, l.beat)
}

// Check renews the lease, so that no other run takes it within the patience.
func (l *Lease) Check(ctx context.Context) error { return l.move(ctx, false) }

func (l *Lease) move(ctx context.Context, hold bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lost {
		return errLost
	}
	from := l.name()
	l.beat, l.held = l.beat+1, l.held || hold
	err := l.board.Rename(ctx, from, l.name())
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// An earlier rename may have failed, and left the entry under another name.
	from, err = l.find(ctx)
	l.lost = err == nil && from == ""
	if l.lost {
		return errLost
	} else if err != nil || from == l.name() {
		return err
	}
	return l.board.Rename(ctx, from, l.name())
}

func (l *Lease) find(ctx context.Context) (string, error) {
	names, err := l.board.List(ctx)
	if at := slices.IndexFunc(names, l.owns); at >= 0 {
		return names[at], err
	}
	return "", err
}

// Release gives the lease up.
func (l *Lease) Release(ctx context.Context) error {
	l.stop()
	l.done.Wait()
	name, err := l.find(ctx)
	if name == "" || err != nil {
		return err
	}
	if err := l.board.Remove(ctx, name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

package sqlcore

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/store/retry"
)

const (
	// lockWait lets a server notice that the holder of a lock has just been killed.
	lockWait = 3 * time.Second
	lockPoll = 100 * time.Millisecond
)

// FileLocker is a [WriteDialect] whose locks are files.
type FileLocker interface {
	// LockFile returns [haul.ErrBusy] at once if the lock is taken. The name has only letters and digits.
	LockFile(ctx context.Context, place connector.Place, name string) (connector.Lock, error)
}

// job is what the writers of one session share.
type job struct {
	mu sync.Mutex
	// runs has the run ID of each stream.
	runs  map[string]bool
	locks map[string]*sharedLock
}

type jobKey struct{}

func joinJob(env haul.Env) *job {
	j := env.Shared(jobKey{}, &job{runs: map[string]bool{}, locks: map[string]*sharedLock{}}).(*job)
	j.mu.Lock()
	defer j.mu.Unlock()
	j.runs[env.RunID] = true
	return j
}

func (j *job) has(run string) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.runs[run]
}

// sharedLock is taken by the first of a job's streams to want it, and released by the last.
type sharedLock struct {
	connector.Lock
	mu    sync.Mutex
	users int
}

func (j *job) lockNamed(name string) *sharedLock {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.locks[name] == nil {
		j.locks[name] = new(sharedLock)
	}
	return j.locks[name]
}

func (l *sharedLock) Release(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.users--
	if l.users > 0 {
		return nil
	}
	return l.Lock.Release(ctx)
}

// lock keeps other runs from replacing the same part of a table. A run that can be resumed may
// take a lost lock again, as its markers tell whether another has had the table meanwhile.
func (w *writer) lock(ctx context.Context, t *target, place connector.Place, part string, resumable bool) (_ connector.Lock, err error) {
	// The server's name is left out, as a job may have had to make one up.
	name := fmt.Sprintf("%.16x", sha256.Sum256([]byte(place.Name+"\x00"+part)))
	shared := w.job.lockNamed(place.Server + name)
	shared.mu.Lock()
	defer shared.mu.Unlock()
	if shared.users == 0 {
		if files, ok := w.dialect.(FileLocker); ok {
			err = whileBusy(ctx, func() (err error) {
				shared.Lock, err = files.LockFile(ctx, place, name)
				return err
			})
		} else {
			shared.Lock, err = w.holdLock(ctx, t, place, name, resumable)
		}
	}
	if err != nil {
		return nil, err
	}
	shared.users++
	return shared, nil
}

func whileBusy(ctx context.Context, try func() error) error {
	return retry.Policy{First: lockPoll, Within: lockWait}.Do(ctx, func(err error) bool { return errors.Is(err, haul.ErrBusy) }, try)
}

package file

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"sync"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/store/lease"
)

const lockPrefix = ".haul-lock-"

// folderLock is a run's [connector.Lock], which lies in Dir. While Dir is missing there is nothing to
// guard, and Prepare takes the lock as it makes the folder: a run must record what it makes.
type folderLock struct {
	w *writing

	mu sync.Mutex
	// scope is what the lock is for. It is empty unless the run wants the lock.
	scope string
	held  connector.Lock
	// id is the same for all runs that this lock keeps out.
	id string
}

// scope is the same for the loads that must not overlap.
func (w *writing) scope(load haul.Load) string {
	if len(w.config.Partitions) > 0 && w.config.Mode != Refresh { // other jobs may fill other partitions meanwhile
		return w.config.Name + "/" + load.Job
	}
	return w.config.Name
}

func (w *writing) takeLock(ctx context.Context, load haul.Load) (connector.Lock, error) {
	w.lock.mu.Lock()
	w.lock.scope = w.scope(load)
	w.lock.mu.Unlock()
	_, err := w.conn.Stat(ctx, w.config.Dir)
	if err == nil {
		err = w.lock.acquire(ctx)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return w.lock, nil
}

// acquire makes Dir, and takes the lock if the run wants it and does not have it.
func (l *folderLock) acquire(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.scope == "" || l.held != nil {
		return nil
	}
	if locker, ok := l.w.conn.(Locker); ok {
		if err := l.w.conn.MkdirAll(ctx, l.w.config.Dir); err != nil {
			return err
		}
		id := lockID("system", l.scope)
		held, err := locker.Lock(ctx, l.w.in(lockPrefix+id))
		if err == nil {
			l.held, l.id = held, id
		}
		if !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	}
	id := lockID("lease", l.scope)
	held, err := lease.Take(ctx, l.w.board(lockPrefix+id), lease.Patience)
	if err == nil {
		l.held, l.id = held, id
	}
	return err
}

func lockID(kind, scope string) string {
	return fmt.Sprintf("%.6x", sha256.Sum256([]byte(kind+" "+scope)))
}

// heldID is empty unless the run has the lock.
func (l *folderLock) heldID() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.id
}

func (l *folderLock) Check(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.held == nil {
		return nil
	}
	return l.held.Check(ctx)
}

func (l *folderLock) Release(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	held := l.held
	l.held, l.id = nil, ""
	if held == nil {
		return nil
	}
	return held.Release(ctx)
}

// board keeps the entries of a lease as empty files, in a hidden folder that goes with the last of them.
type board struct {
	conn Conn
	dir  string
}

func (w *writing) board(name string) lease.Board {
	b := board{w.conn, w.in(name)}
	if w.uploads() {
		return &objectBoard{files: b}
	}
	return b
}

func (b board) List(ctx context.Context) (names []string, _ error) {
	entries, err := b.conn.List(ctx, b.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

func (b board) Add(ctx context.Context, name string) (err error) {
	for range maxSweeps { // a run that ends may take the folder away
		if err = b.conn.MkdirAll(ctx, b.dir); err == nil {
			err = create(ctx, b.conn, path.Join(b.dir, name), nil)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), discardTimeout)
		defer cancel()
		_ = b.Remove(ctx, name) // it may have been made all the same
	}
	return err
}

func (b board) Rename(ctx context.Context, from, to string) error {
	return b.conn.Rename(ctx, path.Join(b.dir, from), path.Join(b.dir, to))
}

func (b board) Remove(ctx context.Context, name string) error {
	err := b.conn.Remove(ctx, path.Join(b.dir, name))
	_ = b.conn.Remove(ctx, b.dir) // it stays while it has another entry
	return err
}

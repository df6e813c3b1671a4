package systemtest_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"sync/atomic"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/state"
)

var errDead = errors.New("the process has died")

// life is how many more changes a process makes to its files and its state.
type life struct {
	left atomic.Int64
	// before is called before each change, if it is set.
	before func()
}

func (l *life) dead() bool { return l.left.Load() < 0 }

func (l *life) change(do func() error) error {
	if l.before != nil {
		l.before()
	}
	if l.left.Add(-1) < 0 {
		return errDead
	}
	return do()
}

type mortalStore struct {
	state.Memory
	*life
}

func (s *mortalStore) Replace(ctx context.Context, entry []byte) error {
	return s.change(func() error { return s.Memory.Replace(ctx, entry) })
}

func (s *mortalStore) Append(ctx context.Context, entry []byte) error {
	return s.change(func() error { return s.Memory.Append(ctx, entry) })
}

// mortalSystem lends out a connection that stays open.
type mortalSystem struct {
	file.Conn
	*life
}

func (m mortalSystem) Connect(context.Context, haul.Env) (file.Conn, error) { return m, nil }
func (mortalSystem) Close(context.Context) error                            { return nil }

// Lock keeps out no run, so that the tests need not wait for a dead one's lease.
func (mortalSystem) Lock(context.Context, string) (connector.Lock, error) { return noLock{}, nil }

type noLock struct{}

func (noLock) Check(context.Context) error   { return nil }
func (noLock) Release(context.Context) error { return nil }

func (m mortalSystem) Stat(ctx context.Context, name string) (fs.FileInfo, error) {
	if m.dead() {
		return nil, errDead
	}
	return m.Conn.Stat(ctx, name)
}

func (m mortalSystem) Rename(ctx context.Context, from, to string) error {
	return m.change(func() error { return m.Conn.Rename(ctx, from, to) })
}

func (m mortalSystem) Remove(ctx context.Context, name string) error {
	return m.change(func() error { return m.Conn.Remove(ctx, name) })
}

// MkdirAll may die between two levels.
func (m mortalSystem) MkdirAll(ctx context.Context, dir string) error {
	if _, err := m.Stat(ctx, dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := m.MkdirAll(ctx, path.Dir(dir)); err != nil {
		return err
	}
	return m.change(func() error { return m.Conn.MkdirAll(ctx, dir) })
}

func (m mortalSystem) Create(ctx context.Context, name string) (io.WriteCloser, error) {
	ctx, cancel := context.WithCancel(ctx)
	f := &mortalFile{life: m.life, cancel: cancel}
	err := m.change(func() (err error) {
		f.WriteCloser, err = m.Conn.Create(ctx, name)
		return err
	})
	if err != nil {
		cancel()
	}
	return f, err
}

type mortalFile struct {
	io.WriteCloser
	*life
	cancel func()
}

// Close leaves the file open on the server if the process dies.
func (f *mortalFile) Close() error {
	defer f.cancel()
	err := f.change(f.WriteCloser.Close)
	if errors.Is(err, errDead) {
		f.cancel()
		_ = f.WriteCloser.Close()
	}
	return err
}

package history

import (
	"context"
	"errors"
	"io"
	"sync/atomic"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/writer"
)

var errDead = errors.New("the process is dead or frozen")

// process is one run of haul. At one of its events something happens to it.
type process struct {
	kill   context.CancelFunc
	left   atomic.Int64
	strike func()
	// A process that is dead or frozen changes neither files nor its state, and so cleans nothing up.
	dead, frozen atomic.Bool
}

func (p *process) die() {
	p.dead.Store(true)
	p.kill()
}

// event is a moment at which the process may be struck.
func (p *process) event() error {
	if p.stopped() == nil && p.left.Add(-1) == 0 {
		p.strike()
	}
	return p.stopped()
}

func (p *process) stopped() error {
	if p.dead.Load() || p.frozen.Load() {
		return errDead
	}
	return nil
}

// change has an event before it and one after it.
func (p *process) change(do func() error) error {
	if err := p.event(); err != nil {
		return err
	}
	if err := do(); err != nil {
		return err
	}
	return p.event()
}

type mortalState struct {
	haul.StateStore
	*process
}

func (s mortalState) Replace(ctx context.Context, entry []byte) error {
	return s.change(func() error { return s.StateStore.Replace(ctx, entry) })
}

func (s mortalState) Append(ctx context.Context, entry []byte) error {
	return s.change(func() error { return s.StateStore.Append(ctx, entry) })
}

func (p *process) watch(w haul.Writer) haul.Writer {
	return writer.Wrap(w, func(_ haul.Task, sink haul.Sink) haul.Sink { return mortalSink{sink, p} })
}

type mortalSink struct {
	haul.Sink
	*process
}

func (s mortalSink) Commit(ctx context.Context) (receipt haul.Receipt, err error) {
	err = s.change(func() error {
		receipt, err = s.Sink.Commit(ctx)
		return err
	})
	return receipt, err
}

// mortalFS is the local disk as a remote file system would be: it has no lock that ends with a process.
type mortalFS struct{ *process }

func (mortalFS) URL(path string) string { return file.Local{}.URL(path) }

func (f mortalFS) Connect(ctx context.Context, env haul.Env) (file.Conn, error) {
	conn, err := file.Local{}.Connect(ctx, env)
	return mortalConn{conn, f.process}, err
}

type mortalConn struct {
	file.Conn
	*process
}

// changeAt strikes only in the run's own steps. A lease is renewed beside them, at moments that no seed decides.
func (c mortalConn) changeAt(path string, do func() error) error {
	if !isLease(path) {
		return c.change(do)
	}
	if err := c.stopped(); err != nil {
		return err
	}
	return do()
}

func (c mortalConn) Create(ctx context.Context, path string) (io.WriteCloser, error) {
	if err := c.stopped(); err != nil {
		return nil, err
	}
	return c.Conn.Create(ctx, path)
}

func (c mortalConn) MkdirAll(ctx context.Context, dir string) error {
	return c.changeAt(dir, func() error { return c.Conn.MkdirAll(ctx, dir) })
}

func (c mortalConn) Rename(ctx context.Context, from, to string) error {
	return c.changeAt(from, func() error { return c.Conn.Rename(ctx, from, to) })
}

func (c mortalConn) Remove(ctx context.Context, path string) error {
	return c.changeAt(path, func() error { return c.Conn.Remove(ctx, path) })
}

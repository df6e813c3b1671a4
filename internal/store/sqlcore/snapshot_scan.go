package sqlcore

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/rowhaul/haul"
)

// waitPulse is how often a split that waits its turn says that it has not stalled.
const waitPulse = 100 * time.Millisecond

func stillWaiting(out haul.Emitter) {
	if g, ok := out.(throttled); ok {
		out = g.Emitter
	}
	if watched, ok := out.(interface{ Waiting() }); ok {
		watched.Waiting()
	}
}

// put waits for a place, behind splits that the engine watches.
func put(ctx context.Context, places chan<- struct{}, out haul.Emitter) error {
	for pulse := time.Tick(waitPulse); ; {
		select {
		case places <- struct{}{}:
			return nil
		case <-pulse:
			stillWaiting(out)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// take waits likewise for a transaction. It returns none if none is left.
func take(ctx context.Context, idle <-chan *sql.Conn, out haul.Emitter) (*sql.Conn, error) {
	for pulse := time.Tick(waitPulse); ; {
		select {
		case conn := <-idle:
			return conn, nil
		case <-pulse:
			stillWaiting(out)
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// readInOwnTransaction reads in one of the view's own transactions. A result cannot be left unread without
// losing its transaction. So if the split is to be redone for its writer's sake, the scan goes on alone.
func (m *snapshot) readInOwnTransaction(ctx context.Context, v *view, split splitOf, out haul.Emitter, scan scanFunc) (read bool, _ error) {
	conn, err := m.takeLive(ctx, v, split.source, out)
	if conn == nil {
		return false, err
	}
	m.show(v, split)

	scanning, stop := context.WithCancelCause(m.ctx)
	relay := &relay{out: out, refused: make(chan error, 1)}
	ended := make(chan error, 1)
	m.scans.Go(func() {
		err := errors.New("the goroutine that read the rows has exited")
		defer func() {
			if p := recover(); p != nil { // transforms run here
				err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
			}
			if err = explain(conn, err); err != nil {
				m.drop(v, conn, cmp.Or(context.Cause(scanning), err))
			} else {
				v.idle <- conn
			}
			stop(nil)
			ended <- split.source.server.dialect.Classify(err)
		}()
		err = scan(scanning, conn, relay)
	})

	select {
	case err = <-ended:
		select {
		case err = <-relay.refused:
		default:
		}
		return true, err
	case err = <-relay.refused:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	relay.detach()
	if cause := cmp.Or(context.Cause(ctx), err); !errors.Is(cause, haul.ErrRetryable) || m.showsOnly(v, split) {
		stop(cause)
		<-ended
	}
	return true, err
}

// takeLive returns a transaction that is ready for a source. It passes over those that were lost while they waited.
func (m *snapshot) takeLive(ctx context.Context, v *view, s *source, out haul.Emitter) (*sql.Conn, error) {
	// A cancellation closes the connection, which a redo would still need.
	asking, stop := context.WithCancel(m.ctx)
	defer stop()
	defer context.AfterFunc(ctx, func() {
		if !errors.Is(context.Cause(ctx), haul.ErrRetryable) {
			stop()
		}
	})()
	for {
		conn, err := take(ctx, v.idle, out)
		if conn == nil {
			return nil, err
		}
		err = within(asking, 5*lookUpTimeout, func(ctx context.Context) error {
			if switcher, ok := m.lead.Snapshotter.(Switcher); ok && m.key.login != "" && m.key.login != s.server.dsn {
				return switcher.Use(ctx, conn, s.server.dsn)
			}
			return conn.PingContext(ctx)
		})
		if err == nil {
			return conn, nil
		}
		m.drop(v, conn, m.server.dialect.Classify(err))
		if m.server.dialect.Answered(err) || ctx.Err() != nil {
			return nil, err
		}
		if m.showsOnly(v, splitOf{}) {
			return nil, haul.Retryable(m.server.dialect.Classify(err)) // the engine bounds the tries
		}
	}
}

// showsOnly reports whether nothing but this split would be lost with the view.
func (m *snapshot) showsOnly(v *view, split splitOf) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	_, shown := v.shown[split]
	return len(v.shown) == 0 || len(v.shown) == 1 && shown
}

// relay passes rows on until they are refused or it is detached, and then drops them.
type relay struct {
	mu      sync.Mutex
	out     haul.Emitter
	refused chan error
}

func (r *relay) Emit(record haul.Record) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.out != nil {
		r.heed(r.out.Emit(record))
	}
	return nil
}

func (r *relay) Reject(record haul.Record, reason error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.out != nil {
		r.heed(r.out.Reject(record, reason))
	}
	return nil
}

func (r *relay) Note(what string, count int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.out != nil {
		r.out.Note(what, count)
	}
}

func (r *relay) heed(err error) {
	if err != nil {
		r.out = nil
		r.refused <- err
	}
}

func (r *relay) detach() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.out = nil
}

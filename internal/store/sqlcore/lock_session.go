package sqlcore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/step"
)

const (
	// heartbeat keeps a lock session's connection from counting as idle, for the server or a firewall.
	heartbeat = 5 * time.Second
	// lockIdleTimeout is how long the server keeps the locks of a run that has fallen silent, as when its machine is gone.
	lockIdleTimeout = time.Minute
)

// SessionLocker is a [WriteDialect] whose locks last as long as their session.
type SessionLocker interface {
	// SessionLock returns the same realm for the places that one session can lock.
	SessionLock(place connector.Place) (_ SessionLock, realm string)
}

// lockSession is the one connection that has a job's locks on a server, or those of all the jobs on a caller's pool.
type lockSession struct {
	key    lockSessionKey
	locker SessionLock
	server *server
	users  int // under lock sessions' lock
	// ctx outlasts each user's, since a statement that is cancelled takes the connection with it.
	ctx  context.Context
	stop context.CancelFunc
	busy sync.WaitGroup

	mu    sync.Mutex
	conn  *sql.Conn
	ended error // why the last connection did
	holds map[*heldLock]bool
}

type lockSessionKey struct {
	db    *sql.DB
	job   *job
	realm string
}

// lockSessions has an entry only while a run uses it. It is global because runs have nothing else in common.
var lockSessions = struct {
	sync.Mutex
	inUse map[lockSessionKey]*lockSession
	// extra counts the connections by which lock sessions have raised the limits of callers' pools.
	extra map[*sql.DB]int
}{inUse: map[lockSessionKey]*lockSession{}, extra: map[*sql.DB]int{}}

// poolLimit is the limit that a pool's owner has set, or zero.
func poolLimit(db *sql.DB) int {
	lockSessions.Lock()
	defer lockSessions.Unlock()
	return max(db.Stats().MaxOpenConnections-lockSessions.extra[db], 0)
}

func (w *writer) joinLockSession(t *target, place connector.Place) (*lockSession, error) {
	locker, realm := w.dialect.(SessionLocker).SessionLock(place)
	key := lockSessionKey{db: t.server.db}
	if t.server.owned {
		key = lockSessionKey{job: w.job, realm: realm}
	}
	s, err := openServer(w.env, w.dialect, t.server.address())
	if err != nil {
		return nil, err
	}
	lockSessions.Lock()
	defer lockSessions.Unlock()
	if k := lockSessions.inUse[key]; k != nil {
		k.users++
		return k, closeAll([]*server{s})
	}
	k := &lockSession{key: key, locker: locker, server: s.forScans().usedFor(forLock), users: 1, holds: map[*heldLock]bool{}}
	// The connection is idle, and would leave a pool of two without one for the writer.
	if limit := s.db.Stats().MaxOpenConnections; limit > 0 {
		s.db.SetMaxOpenConns(limit + 1)
		lockSessions.extra[s.db]++
	}
	lockSessions.inUse[key] = k
	k.ctx, k.stop = context.WithCancel(context.Background())
	k.busy.Go(k.beat)
	return k, nil
}

func (k *lockSession) leave() error {
	lockSessions.Lock()
	k.users--
	last := k.users == 0
	if last {
		delete(lockSessions.inUse, k.key)
	}
	lockSessions.Unlock()
	if !last {
		return nil
	}
	k.stop()
	k.busy.Wait()
	k.drop(nil)

	lockSessions.Lock()
	defer lockSessions.Unlock()
	if db := k.server.db; lockSessions.extra[db] > 0 {
		if limit := db.Stats().MaxOpenConnections; limit > 1 {
			db.SetMaxOpenConns(limit - 1)
		}
		lockSessions.extra[db]--
		if lockSessions.extra[db] == 0 {
			delete(lockSessions.extra, db)
		}
	}
	return closeAll([]*server{k.server})
}

// do has the lock session to itself, and goes on after ctx has ended.
func (k *lockSession) do(ctx context.Context, work func(context.Context) error) error {
	done := make(chan error, 1)
	k.busy.Go(func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		done <- within(k.ctx, lockIdleTimeout, work)
	})
	select {
	case err := <-done:
		return k.server.dialect.Classify(err)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (k *lockSession) beat() {
	for step.Sleep(k.ctx, heartbeat) == nil {
		_ = k.do(k.ctx, func(ctx context.Context) error { // each lock's Check tells of its loss
			k.ping(ctx)
			for h := range k.holds {
				if !h.renewable {
					continue
				}
				if err := h.take(ctx); err != nil && !errors.Is(err, haul.ErrBusy) {
					return err
				}
			}
			return nil
		})
	}
}

func (k *lockSession) connect(ctx context.Context) (err error) {
	if k.conn != nil {
		return nil
	}
	if k.conn, err = k.server.connect(ctx); err != nil {
		return err
	}
	if err = k.locker.limitSilence(ctx, k.conn, lockIdleTimeout); err != nil {
		k.drop(err)
	}
	return err
}

func (k *lockSession) ping(ctx context.Context) {
	if k.conn == nil {
		return
	}
	if err := k.conn.PingContext(ctx); err != nil {
		k.drop(err)
	}
}

func (k *lockSession) drop(why error) {
	if k.conn != nil {
		Discard(k.conn) // its settings are changed, and it may hold locks
		k.server.release(k.conn)
		k.conn, k.ended = nil, why
	}
}

// heldLock is a lock. With no name it only shows that the server has been up all along.
type heldLock struct {
	*lockSession
	name      string
	renewable bool
	takenOn   *sql.Conn
	released  bool
}

func (w *writer) holdLock(ctx context.Context, t *target, place connector.Place, name string, renewable bool) (connector.Lock, error) {
	k, err := w.joinLockSession(t, place)
	if err != nil {
		return nil, err
	}
	h := &heldLock{lockSession: k, name: name, renewable: renewable}
	if err := whileBusy(ctx, func() error { return k.do(ctx, h.take) }); err != nil {
		return nil, errors.Join(err, h.Release(ctx))
	}
	return h, nil
}

func (h *heldLock) held() bool { return h.conn != nil && h.takenOn == h.conn }

func (h *heldLock) take(ctx context.Context) error {
	if h.held() || h.released {
		return nil
	}
	h.ping(ctx)
	if err := h.connect(ctx); err != nil {
		return err
	}
	if h.name != "" {
		for other := range h.holds {
			if other.name == h.name && other.held() {
				return haul.ErrBusy // the server would give a session its own lock again
			}
		}
		switch taken, err := h.locker.tryLock(ctx, h.conn, h.name); {
		case err != nil:
			h.drop(err)
			return err
		case !taken:
			return haul.ErrBusy
		}
	}
	h.takenOn, h.holds[h] = h.conn, true
	return nil
}

func (h *heldLock) Check(ctx context.Context) error {
	check := func(ctx context.Context) error {
		switch h.ping(ctx); {
		case h.held():
			return nil
		case h.renewable:
			return h.take(ctx)
		}
		return fmt.Errorf("the connection that had it has ended: %s", h.ended.Error())
	}
	err := whileBusy(ctx, func() error { return h.do(ctx, check) })
	if h.renewable && errors.Is(err, haul.ErrRetryable) {
		return nil // the commit will meet the same outage, and be redone
	}
	return err
}

// Release cannot fail to unlock, since the lock goes with its connection.
func (h *heldLock) Release(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	_ = h.do(ctx, func(ctx context.Context) error {
		delete(h.holds, h)
		h.released = true
		if h.held() && h.name != "" {
			if err := h.locker.unlock(ctx, h.conn, h.name); err != nil {
				h.drop(err)
			}
		}
		return nil
	})
	return h.leave()
}

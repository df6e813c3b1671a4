package sqlcore

import (
	"context"
	"database/sql"
	"fmt"
	"net"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/step"
)

const (
	// stopTimeout bounds each attempt to stop a statement, as the server may be what has failed.
	stopTimeout = 5 * time.Second
	// stopPause parts the requests to stop, of which one may overtake its statement.
	stopPause = 250 * time.Millisecond
	// A silent connection is frozen once its server has said so idleChecks times in a row, or has not answered unansweredChecks times.
	idleChecks, unansweredChecks = 3, 8
)

// lookPeriod is how often a silent connection is looked into.
var lookPeriod = 30 * time.Second

// SessionTracker is a [Dialect] whose server goes on with a statement after its client has hung up.
type SessionTracker interface {
	// TrackSession returns the server's end of a connection.
	TrackSession(ctx context.Context, conn *sql.Conn) (Session, error)
}

// Ask lends a second connection to the same database.
type Ask func(ctx context.Context, use func(*sql.Conn) error) error

// Session is the server's end of a connection. Its methods never touch another client's session.
type Session interface {
	// Broken reports whether the connection was closed or lost, maybe under a statement.
	Broken() bool
	// Idle reports whether the session is known to be gone, or to be waiting for its client.
	Idle(ctx context.Context, other *sql.Conn) (bool, error)
	// Interrupt stops the running statement, which then has an answer.
	Interrupt(ctx context.Context, ask Ask) error
	// Kill ends the session.
	Kill(ctx context.Context, ask Ask) error
}

// trackedConn is a connection that is in use, or kept.
type trackedConn struct {
	Session // nil if the database has no server
	server  *server
	frozen  atomic.Bool
	// unwatch ends the watch for a freeze.
	unwatch func()
	// returned is called once the connection has been given up.
	returned func()

	// reset is nil unless the connection may be kept for sessions of that kind and era.
	reset   Reset
	kind    string
	era     int
	changes []string
	// altered means that this use may have changed a table's definition.
	altered bool
	// quiet means that it was lost between uses, with no statement to stop.
	quiet bool
}

// inUse holds a *trackedConn for each *sql.Conn, which is all that dialects and sinks pass around.
var inUse sync.Map

func trackedOf(conn *sql.Conn) *trackedConn {
	found, _ := inUse.Load(conn)
	o, _ := found.(*trackedConn)
	return o
}

func (s *server) track(ctx context.Context, conn *sql.Conn, wire *socket) (err error) {
	o := &trackedConn{server: s, unwatch: func() {}, returned: func() {}}
	if tracker, ok := s.dialect.(SessionTracker); ok {
		if o.Session, err = tracker.TrackSession(ctx, conn); err != nil {
			return err
		}
	}
	if o.Session != nil && wire != nil {
		watching, stop := context.WithCancel(context.WithoutCancel(ctx))
		var watcher sync.WaitGroup
		watcher.Go(func() { o.watch(watching, wire) })
		o.unwatch = func() {
			stop()
			watcher.Wait()
		}
	}
	inUse.Store(conn, o)
	return nil
}

// hangUp gives a connection up, and sees that the server does not go on without it.
func (s *server) hangUp(conn *sql.Conn) {
	o := trackedOf(conn)
	inUse.Delete(conn)
	if o != nil {
		defer o.returned()
	}
	if o == nil || o.Session == nil {
		s.dialect.Release(conn)
		return
	}
	o.unwatch()
	broken := !o.quiet && o.Broken()
	s.dialect.Release(conn) // first, as a full pool has no second connection
	if broken {
		ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
		defer cancel()
		_ = o.Kill(ctx, s.ask) // whatever could have committed is reported as unknown either way
	}
}

// ask is an [Ask]. It does not wait for a slot, since its caller has one.
func (s *server) ask(ctx context.Context, use func(*sql.Conn) error) error {
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer s.dialect.Release(conn)
	return use(conn)
}

// watch closes a connection that waits for a server which is not working for it.
func (o *trackedConn) watch(ctx context.Context, wire *socket) {
	var idle, deaf int
	for seen := int64(-1); idle < idleChecks && deaf < unansweredChecks; {
		if step.Sleep(ctx, lookPeriod) != nil {
			return
		}
		if calls := wire.ended.Load(); calls != seen || wire.waiting.Load() == 0 {
			seen, idle, deaf = calls, 0, 0
			continue
		}
		switch isIdle, err := o.look(ctx); {
		case wire.ended.Load() != seen:
		case isIdle:
			idle, deaf = idle+1, 0
		case err != nil && !o.server.dialect.Answered(err):
			deaf++
		default:
			idle, deaf = 0, 0
		}
	}
	o.frozen.Store(true)
	_ = wire.Close() // the call that waits reports it
}

func (o *trackedConn) look(ctx context.Context) (idle bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	err := o.server.ask(ctx, func(other *sql.Conn) (err error) {
		idle, err = o.Idle(ctx, other)
		return err
	})
	return idle, err
}

// explain adds to an error that its connection was closed because it had frozen.
func explain(conn *sql.Conn, err error) error {
	if o := trackedOf(conn); err != nil && o != nil && o.frozen.Load() {
		return fmt.Errorf("it froze, with no sign that the server was working for it: %w", err)
	}
	return err
}

// socket counts a connection's reads and writes.
type socket struct {
	net.Conn
	waiting, ended atomic.Int64
}

type socketKey struct{}

// Watch is for a dialect's dialer, with the context that it was given. It lets a freeze be noticed.
func Watch(ctx context.Context, conn net.Conn) net.Conn {
	dialed, ok := ctx.Value(socketKey{}).(*atomic.Pointer[socket])
	if !ok {
		return conn
	}
	s := &socket{Conn: conn}
	dialed.Store(s)
	return s
}

func (s *socket) Read(p []byte) (int, error) {
	s.waiting.Add(1)
	defer s.end()
	return s.Conn.Read(p)
}

// Write goes in parts, so that a slow link shows progress.
func (s *socket) Write(p []byte) (n int, err error) {
	const part = 256 << 10
	for n < len(p) && err == nil {
		s.waiting.Add(1)
		var written int
		written, err = s.Conn.Write(p[n:min(n+part, len(p))])
		n += written
		s.end()
	}
	return n, err
}

func (s *socket) end() {
	s.ended.Add(1)
	s.waiting.Add(-1)
}

// commitsInParts matches the statements that may have committed something before they were stopped.
var commitsInParts = regexp.MustCompile(`(?is)^(?:\s|--[^\n]*\n|/\*.*?\*/)*(?:call|do|execute|begin)\b|;`)

// execToTheEnd runs a statement that may commit. If ctx ends, the statement is stopped on the server,
// whose answer then tells what became of it.
func execToTheEnd(ctx context.Context, conn *sql.Conn, statement string) error {
	o := trackedOf(conn)
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if o == nil {
		return Exec(ctx, conn, statement) // it sets the session up
	}
	waiting, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	stopped := make(chan struct{})
	forget := context.AfterFunc(ctx, func() {
		defer close(stopped)
		defer giveUp()
		bounded, cancel := context.WithTimeout(waiting, stopTimeout)
		defer cancel()
		for o.Session != nil && o.Interrupt(bounded, o.server.ask) == nil && step.Sleep(bounded, stopPause) == nil {
			continue
		}
	})
	err := explain(conn, Exec(waiting, conn, statement))
	known := o.server.dialect.Answered(err)
	if cancelled := !forget(); cancelled {
		giveUp()
		<-stopped
		if err == nil {
			return nil
		}
		// A connection that is still whole has brought the server's answer.
		if o.Session != nil && !o.Broken() && !commitsInParts.MatchString(statement) {
			return fmt.Errorf("%w, and the server has stopped it", context.Cause(ctx))
		}
		err, known = context.Cause(ctx), false
	}
	if err == nil || known {
		return err
	}
	return haul.OutcomeUnknown(fmt.Errorf("%w, and its outcome is unknown", err))
}

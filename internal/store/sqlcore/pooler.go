package sqlcore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rowhaul/haul"
)

// briefWait is how long to wait for a pooler's session where there is another way to go on.
const briefWait = time.Second

// longestWait bounds the wait for a spare session, during which others are held. Each try waits twice
// as long as the last and then lets go of all, so that runs do not keep each other, or other clients, waiting.
const longestWait = 8 * time.Second

var (
	errCrowded = errors.New("the pooler has no server connection free")
	// errNoSpare comes after a brief wait, and so is worth another try.
	errNoSpare = fmt.Errorf("%w", errCrowded)
)

// purpose is what a connection is taken for, where that matters behind a pooler or for its next use.
type purpose int

const (
	_ purpose = iota // most work
	// forRows is for statements of the user's that change only rows.
	forRows
	// forStatements is for those of the user's that may count on a session.
	forStatements
	// forImport is for a scan that can do without.
	forImport
	// forSnapshot and forLock last until the run's end, so that nobody can wait for them.
	forSnapshot
	forLock
)

// purposeOf is that of a connection for the user's statements.
func purposeOf(statements []string) purpose {
	for _, statement := range statements {
		if !changesOnlyRows.MatchString(trimStatement(statement)) {
			return forStatements
		}
	}
	return forRows
}

// usedFor returns the server for connections with that purpose.
func (s *server) usedFor(p purpose) *server {
	view := *s
	view.purpose = p
	return &view
}

// lender is what this process knows of one pool of a pooler. Its size is not known, and others use it too.
// As in a [pool], scans must leave a session for writers. They learn that there is one by trying.
type lender struct {
	name string
	// turn is held while a scan takes its session and tries for another.
	turn          chan struct{}
	read, written atomic.Bool
	// working and scanning count the sessions that will come back by themselves.
	working, scanning atomic.Int64
	returned          atomic.Int64
}

// poolerQuery names a pool, of which a pooler has one for each database and user.
const poolerQuery = "SELECT concat_ws(' ', " + PostgreSQLStart + ", current_database(), session_user)"

func (p *pool) findLender(ctx context.Context, conn *sql.Conn) (*lender, error) {
	if l := p.lender.Load(); l != nil {
		return l, nil
	}
	l := &lender{turn: make(chan struct{}, 1)}
	if err := conn.QueryRowContext(ctx, poolerQuery).Scan(&l.name); err != nil {
		return nil, err
	}
	pools.Lock()
	defer pools.Unlock()
	for _, other := range pools.inUse {
		if known := other.lender.Load(); known != nil && known.name == l.name {
			l = known
		}
	}
	p.lender.Store(l)
	return l, nil
}

// connect waits for a pooler's session as long as some run of this process is about to give one back.
func (s *server) connect(ctx context.Context) (*sql.Conn, error) {
	for patience := briefWait; ; {
		l := s.pool.lender.Load()
		if l == nil {
			conn, err := s.connectOnce(ctx)
			if err != nil || !s.scanning || s.pool.lender.Load() == nil {
				return conn, explainPooler(err)
			}
			s.release(conn) // it must take its turn
			continue
		}
		returned := l.returned.Load()
		conn, err := s.connectInTurn(ctx, l, patience+rand.N(patience/2))
		if !errors.Is(err, errCrowded) || s.purpose == forImport {
			return conn, err
		}
		if s.mayWait(l) || l.returned.Load() != returned {
			continue
		}
		if patience *= 2; patience > longestWait || !errors.Is(err, errNoSpare) {
			return nil, haul.Contended(fmt.Errorf("%w: a reader, a writer and the lock of a load that replaces need one each", err))
		}
	}
}

// mayWait reports whether a session is in use that will come back without this one.
func (s *server) mayWait(l *lender) bool {
	return l.working.Load() > 0 || l.scanning.Load() > 0 && (s.scanning || !l.written.Load())
}

func (s *server) connectInTurn(ctx context.Context, l *lender, patience time.Duration) (*sql.Conn, error) {
	spare := 0
	switch {
	case s.purpose == forLock && l.read.Load():
		spare = 2
	case s.purpose == forImport, s.scanning && l.written.Load():
		spare = 1
	}
	if spare > 0 {
		select {
		case l.turn <- struct{}{}:
			defer func() { <-l.turn }()
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	conn, err := s.connectOnce(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.trySessions(ctx, spare, patience); err != nil {
		s.release(conn)
		return nil, err
	}
	if count := s.countIn(l); count != nil {
		count.Add(1)
		trackedOf(conn).returned = func() {
			count.Add(-1)
			if !s.scanning {
				l.returned.Add(1)
			}
		}
	}
	return conn, nil
}

func (s *server) countIn(l *lender) *atomic.Int64 {
	switch {
	case s.purpose >= forSnapshot:
		return nil
	case s.scanning:
		return &l.scanning
	}
	return &l.working
}

// trySessions sees that the pooler has n more to lend. Any other failure is left to whoever wants them.
func (s *server) trySessions(ctx context.Context, n int, patience time.Duration) error {
	if stats := s.db.Stats(); n == 0 || stats.MaxOpenConnections > 0 && stats.InUse >= stats.MaxOpenConnections {
		return nil
	}
	var conn *sql.Conn
	if within(ctx, connectTimeout, func(ctx context.Context) (err error) { conn, err = s.db.Conn(ctx); return err }) != nil {
		return ctx.Err()
	}
	err := within(ctx, patience, func(ctx context.Context) (err error) {
		conn, err = new(Lease).Take(ctx, conn)
		return err
	})
	defer s.dialect.Release(conn)
	if err == nil {
		return s.trySessions(ctx, n-1, patience)
	}
	if errors.Is(crowded(err), errCrowded) {
		return errNoSpare
	}
	return ctx.Err()
}

// borrow returns the connection to release, also with an error.
func (s *server) borrow(ctx context.Context, conn *sql.Conn) (_ *sql.Conn, err error) {
	borrower, ok := s.dialect.(Borrower)
	if !ok {
		return conn, nil
	}
	patience := lookUpTimeout
	if s.purpose == forImport && s.pool.lender.Load() != nil {
		patience = briefWait
	}
	err = within(ctx, patience, func(ctx context.Context) (err error) {
		conn, err = borrower.Borrow(ctx, conn, s.purpose == forStatements)
		return err
	})
	if lease, _ := LeaseOf(conn); err != nil || lease == nil {
		if s.pool.lender.Load() != nil {
			err = crowded(err)
		}
		return conn, err
	}
	return conn, within(ctx, lookUpTimeout, func(ctx context.Context) error {
		l, err := s.pool.findLender(ctx, conn)
		if _, writes := s.dialect.(WriteDialect); err == nil && writes {
			l.written.Store(true)
		} else if err == nil {
			l.read.Store(true)
		}
		return err
	})
}

// crowded tells a wait for a session that we or the pooler have given up.
func crowded(err error) error {
	if errors.Is(err, haul.ErrStalled) || err != nil && strings.Contains(err.Error(), "query_wait_timeout") {
		return errCrowded
	}
	return err
}

// explainPooler words a pooler's refusal of a transaction.
func explainPooler(err error) error {
	if err != nil && strings.Contains(err.Error(), "not allowed in statement pooling") {
		return errors.New("the pooler is in statement mode, which allows no transaction: give this database or user the pool_mode transaction")
	}
	return err
}

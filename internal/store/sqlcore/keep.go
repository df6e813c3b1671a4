package sqlcore

import (
	"context"
	"database/sql"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rowhaul/haul"
)

// reuseTimeout bounds what makes a connection fit for another use. A new one will do as well.
const reuseTimeout = 2 * time.Second

// keepFor is how long a connection waits for its next use.
var keepFor = 2 * time.Second

// Keeper is a [Dialect] whose connections may serve a job more than once.
type Keeper interface {
	// SessionKind is the same for dialects whose Open and SetUp do the same. It is empty if no connection is to be kept.
	SessionKind() string
	// Keep follows SetUp. It returns nil for a connection that is not to be kept.
	Keep(ctx context.Context, conn *sql.Conn) Reset
	// Reuse takes the place of SetUp for a kept connection, and fails if that is lost.
	Reuse(ctx context.Context, conn *sql.Conn) error
}

// Reset rolls back, and reports whether the session is again as it was set up. The changes are
// the statements since then that [Exec] and [LookUp] suspect of outlasting a transaction.
type Reset func(ctx context.Context, changes []string) bool

var (
	changesSession = regexp.MustCompile(`(?i)(?:^|;)\s*(?:set|reset|use|lock\s+tables|flush|pragma|attach|prepare|declare|listen|call|create\s+temp\w*)\b|` + sessionCalls)
	// lasting matches what a session's statement may do only once, or only for as long as it is in use.
	lasting      = regexp.MustCompile(`(?i)\b(?:transaction|local|locking_mode|journal_mode|defer_foreign_keys)\b|;|` + sessionCalls)
	setsVariable = regexp.MustCompile(`(?i)^(?:set|pragma)\s`)
	// touchesSession matches an expression that leaves something in its session, or counts on a new one.
	touchesSession = regexp.MustCompile(`(?i):=|` + sessionCalls)
)

const sessionCalls = `get_lock|advisory_lock|set_config`

// OnlySets reports whether a session's statements hold for any number of transactions.
func OnlySets(session []string) bool {
	return !slices.ContainsFunc(session, func(statement string) bool {
		statement = trimStatement(statement)
		return statement != "" && (!setsVariable.MatchString(statement) || lasting.MatchString(statement))
	})
}

// noteChange looks only at the start of a statement, whose rest may be rows.
func noteChange(conn *sql.Conn, statement string) {
	o, start := trackedOf(conn), statement[:min(len(statement), 256)]
	if o == nil {
		return
	}
	if o.reset != nil && changesSession.MatchString(start) && !slices.Contains(o.changes, statement) {
		o.changes = append(o.changes, statement)
	}
	if changesTables.MatchString(start) {
		o.altered = true
		o.server.job.changes.Add(1)
	}
}

// noteCommitted counts a change to a table again, since other connections may have seen it only now.
func (s *server) noteCommitted(conn *sql.Conn) {
	if o := trackedOf(conn); o != nil && o.altered {
		o.altered = false
		s.job.changes.Add(1)
	}
}

// Spend has a connection closed after this use, as when it takes a lock that lasts as long as its session.
func Spend(conn *sql.Conn) {
	if o := trackedOf(conn); o != nil {
		o.reset = nil
	}
}

// connections are the pools that a job has opened, and the connections of theirs that wait for another use.
// A caller's own pool has none of those, since others may be waiting for them.
type connections struct {
	mu    sync.Mutex
	pools map[ownKey]*ownPool
	byDB  map[*sql.DB]*ownPool
	// idle has the oldest first. It is bounded by peak, the most that have been in use at once.
	idle       []*kept
	busy, peak int
	// era goes up with each statement of the user's that may change what a new session would be like.
	era int
	// changes goes up with each statement that may change a table's definition.
	changes atomic.Int64
}

type connectionsKey struct{}

func connectionsOf(env haul.Env) *connections {
	return env.Shared(connectionsKey{}, &connections{pools: map[ownKey]*ownPool{}, byDB: map[*sql.DB]*ownPool{}}).(*connections)
}

type ownKey struct{ kind, dsn string }

type ownPool struct {
	key   ownKey
	db    *sql.DB
	users int
}

type kept struct {
	conn   *sql.Conn
	server *server
	kind   string
	expiry *time.Timer
}

func sessionKind(dialect Dialect) string {
	if keeper, ok := dialect.(Keeper); ok {
		return keeper.SessionKind()
	}
	return ""
}

// open returns a pool for [connections.close].
func (c *connections) open(dialect Dialect, dsn string) (*sql.DB, error) {
	key := ownKey{sessionKind(dialect), dsn}
	if key.kind == "" {
		return dialect.Open(dsn)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.pools[key]
	if p == nil {
		db, err := dialect.Open(dsn)
		if err != nil {
			return nil, err
		}
		p = &ownPool{key: key, db: db}
		c.pools[key], c.byDB[db] = p, p
	}
	p.users++
	return p.db, nil
}

func (c *connections) close(db *sql.DB) error {
	c.mu.Lock()
	if p := c.byDB[db]; p != nil {
		if p.users--; p.users > 0 {
			c.mu.Unlock()
			return nil
		}
		delete(c.pools, p.key)
		delete(c.byDB, db)
	}
	c.mu.Unlock()
	c.dropOf(db)
	return db.Close()
}

// drop closes the idle connections that match, and reports whether there were any.
func (c *connections) drop(matches func(*kept) bool) bool {
	var gone []*kept
	c.mu.Lock()
	c.idle = slices.DeleteFunc(c.idle, func(k *kept) bool {
		if !matches(k) {
			return false
		}
		gone = append(gone, k)
		return true
	})
	c.mu.Unlock()
	for _, k := range gone {
		k.expiry.Stop()
		k.server.hangUp(k.conn)
	}
	return len(gone) > 0
}

func (c *connections) dropOf(db *sql.DB) { c.drop(func(k *kept) bool { return k.server.db == db }) }

func (c *connections) dropAll() bool { return c.drop(func(*kept) bool { return true }) }

// renew sees that no session from before now is used again.
func (c *connections) renew() {
	c.mu.Lock()
	c.era++
	c.mu.Unlock()
	c.dropAll()
}

// count notes that more or fewer connections are in use.
func (c *connections) count(more int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.busy += more
	c.peak = max(c.peak, c.busy)
}

// keeps returns the kind of the server's sessions if they may be kept, and the era.
func (s *server) keeps() (kind string, era int) {
	if s.single || s.purpose == forRows || s.purpose == forStatements {
		return "", 0
	}
	s.job.mu.Lock()
	own, era := s.job.byDB[s.db] != nil, s.job.era
	s.job.mu.Unlock()
	if !own {
		return "", 0
	}
	return sessionKind(s.dialect), era
}

// reuse returns the newest kept connection, if that is still alive.
func (s *server) reuse(ctx context.Context, kind string) *sql.Conn {
	var found *kept
	c := s.job
	c.mu.Lock()
	for i, k := range slices.Backward(c.idle) {
		if k.server.db == s.db && k.kind == kind {
			found, c.idle = k, slices.Delete(c.idle, i, i+1)
			break
		}
	}
	c.mu.Unlock()
	if found == nil {
		return nil
	}
	found.expiry.Stop()
	if within(ctx, reuseTimeout, func(ctx context.Context) error { return s.dialect.(Keeper).Reuse(ctx, found.conn) }) != nil {
		trackedOf(found.conn).quiet = true
		s.hangUp(found.conn)
		c.dropOf(s.db) // they have most likely gone the same way
		return nil
	}
	s.learnLimits(found.conn)
	return found.conn
}

// keep reports whether a connection now waits for another use.
func (s *server) keep(conn *sql.Conn) bool {
	o := trackedOf(conn)
	if o == nil || o.reset == nil || o.Session != nil && o.Broken() {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), reuseTimeout)
	defer cancel()
	if !o.reset(ctx, o.changes) {
		return false
	}
	o.changes = nil

	c, k := s.job, &kept{conn: conn, server: s, kind: o.kind}
	c.mu.Lock()
	if c.byDB[s.db] == nil || o.era != c.era {
		c.mu.Unlock()
		return false
	}
	k.expiry = time.AfterFunc(keepFor, func() { c.drop(func(other *kept) bool { return other == k }) })
	c.idle = append(c.idle, k)
	// A worker goes back and forth between a source and a target, and may read that back.
	oldest, surplus := c.idle[0], len(c.idle) > 2*c.peak+1
	c.mu.Unlock()
	if surplus {
		c.drop(func(other *kept) bool { return other == oldest })
	}
	return true
}

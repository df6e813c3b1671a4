package sqlcore

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/step"
)

const (
	connectTimeout = 10 * time.Second
	// lookUpTimeout bounds questions to the catalogue, and planTimeout those that read rows.
	// The engine watches only the splits.
	lookUpTimeout = time.Minute
	planTimeout   = time.Hour
)

// Shard is one table or query, and the database that it is in.
type Shard = struct {
	DSN   string
	DB    *sql.DB
	Table string
	Query string
}

// Shards converts a store's own type of shard, which it has so that its documentation shows the fields.
func Shards[S ~Shard](given []S) []Shard {
	converted := make([]Shard, len(given))
	for i, shard := range given {
		converted[i] = Shard(shard)
	}
	return converted
}

// server is a database, and our share of its pool. Between uses a connection is closed, or kept by the
// job for any of its streams, so that many streams hold about as many of them as there are workers.
type server struct {
	dialect Dialect
	db      *sql.DB
	dsn     string
	owned   bool
	slots   *semaphore.Weighted
	job     *connections
	// single means that each connection is for one use.
	single bool

	pool      *pool
	close     func() error
	scanning  bool
	purpose   purpose
	distance  *distance
	learnt    *atomic.Pointer[Limits]
	described *atomic.Pointer[description]
}

type place struct {
	Shard
	server *server
}

// joinShards gives each shard its server. Those that name no database are in that of whole.
func joinShards(env haul.Env, dialect Dialect, whole Shard, shards []Shard) (places []place, servers []*server, err error) {
	if len(shards) == 0 {
		shards = []Shard{whole}
	} else if whole.Table != "" || whole.Query != "" {
		return nil, nil, errors.New("with Shards, each shard names its own table")
	}
	opened := map[Shard]*server{}
	for _, shard := range shards {
		address := cmp.Or(Shard{DSN: shard.DSN, DB: shard.DB}, Shard{DSN: whole.DSN, DB: whole.DB})
		if opened[address] == nil {
			if opened[address], err = openServer(env, dialect, address); err != nil {
				return nil, nil, errors.Join(err, closeAll(servers))
			}
			servers = append(servers, opened[address])
		}
		places = append(places, place{shard, opened[address]})
	}
	return places, servers, nil
}

func openServer(env haul.Env, dialect Dialect, address Shard) (_ *server, err error) {
	s := &server{dialect: dialect, db: address.DB, dsn: address.DSN, owned: address.DB == nil, job: connectionsOf(env), distance: new(distance), learnt: new(atomic.Pointer[Limits])}
	s.described = new(atomic.Pointer[description])
	if s.owned == (address.DSN == "") {
		return nil, errors.New("give either the database's address or DB")
	}
	if s.owned {
		if s.db, err = s.job.open(dialect, address.DSN); err != nil {
			return nil, err
		}
	}
	s.slots = semaphore.NewWeighted(int64(cmp.Or(s.poolSize(), math.MaxInt32)))
	var leavePool func()
	s.pool, leavePool = joinPool(s.db)
	s.close = sync.OnceValue(func() error {
		leavePool()
		if !s.owned {
			return nil
		}
		return s.job.close(s.db)
	})
	return s, nil
}

func closeAll(servers []*server) (err error) {
	for _, s := range servers {
		err = errors.Join(err, s.close())
	}
	return err
}

// poolSize is zero for a pool with no limit.
func (s *server) poolSize() int { return poolLimit(s.db) }

// await waits as long as it takes for a connection that some run will give back, and briefly for anything else.
func (s *server) await(ctx context.Context) (*sql.Conn, error) {
	for {
		returned := s.pool.returned.Load()
		bounded, cancel := context.WithTimeout(ctx, connectTimeout)
		conn, err := s.db.Conn(bounded)
		late := ctx.Err() == nil && bounded.Err() != nil
		cancel()
		switch stats := s.db.Stats(); {
		case err == nil:
			return conn, nil
		case s.dialect.Answered(err) && s.job.dropAll():
			// They may be what keeps the login at its limit, and the server takes a moment to miss them.
			if err := step.Sleep(ctx, stopPause); err != nil {
				return nil, err
			}
		case !late:
			return nil, s.dialect.Classify(fmt.Errorf("connect: %w", err))
		case stats.MaxOpenConnections == 0 || stats.InUse < stats.MaxOpenConnections:
			return nil, haul.Retryable(fmt.Errorf("connect: no answer in %v", connectTimeout))
		case s.pool.taken.Load() == returned:
			return nil, fmt.Errorf("connect: all %d connections of the pool stayed in use for %v; a reader and a writer need one each", stats.InUse, connectTimeout)
		}
	}
}

func (s *server) connectOnce(ctx context.Context) (*sql.Conn, error) {
	if err := s.slots.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	kind, era := s.keeps()
	if conn := s.reuse(ctx, kind); conn != nil {
		s.noteTaken()
		return conn, nil
	}
	var dialed atomic.Pointer[socket]
	conn, err := s.await(context.WithValue(ctx, socketKey{}, &dialed))
	if err != nil {
		s.slots.Release(1)
		return nil, err
	}
	s.noteTaken()
	if conn, err = s.borrow(ctx, conn); err != nil {
		s.release(conn)
		return nil, s.dialect.Classify(err)
	}
	err = within(ctx, lookUpTimeout, func(ctx context.Context) error {
		if err := s.setUp(ctx, conn); err != nil {
			return err
		}
		if err := s.track(ctx, conn, dialed.Load()); err != nil || kind == "" {
			return err
		}
		o := trackedOf(conn)
		o.reset, o.kind, o.era = s.dialect.(Keeper).Keep(ctx, conn), kind, era
		return nil
	})
	if err != nil {
		s.release(conn)
		return nil, s.dialect.Classify(err)
	}
	return conn, nil
}

// release closes a connection.
func (s *server) release(conn *sql.Conn) {
	s.noteCommitted(conn)
	s.hangUp(conn)
	s.noteReturned()
}

// giveBack is release after a use that has gone well. The job may keep the connection.
func (s *server) giveBack(conn *sql.Conn) {
	s.noteCommitted(conn)
	if !s.keep(conn) {
		s.hangUp(conn)
	}
	s.noteReturned()
}

func (s *server) noteTaken() {
	s.job.count(1)
	if !s.scanning {
		s.pool.taken.Add(1)
	}
}

func (s *server) noteReturned() {
	s.job.count(-1)
	if !s.scanning {
		s.pool.returned.Add(1)
	}
	s.slots.Release(1)
}

func (s *server) with(ctx context.Context, use func(*sql.Conn) error) error {
	if s.purpose == forRows || s.purpose == forStatements {
		defer s.job.changes.Add(1)
	}
	if s.purpose == forStatements {
		s.job.renew() // an idle session may be in their way
		defer s.job.renew()
	}
	conn, err := s.connect(ctx)
	if err != nil {
		return err
	}
	finish := s.release
	defer func() { finish(conn) }()
	if err = s.dialect.Classify(explain(conn, use(conn))); err == nil || s.noTable(err) {
		finish = s.giveBack
	} else if errors.Is(err, haul.ErrRetryable) {
		s.job.dropOf(s.db) // the address may now lead to another server
	}
	return err
}

// noTable reports whether an error only says that a table is missing, which is no fault of the connection.
func (s *server) noTable(err error) bool {
	dialect, ok := s.dialect.(WriteDialect)
	return ok && dialect.NoTable(err)
}

// lookUp lends a connection for questions to the catalogue.
func (s *server) lookUp(ctx context.Context, ask func(context.Context, *sql.Conn) error) error {
	return s.withTimeout(ctx, lookUpTimeout, ask)
}

func (s *server) withTimeout(ctx context.Context, limit time.Duration, use func(context.Context, *sql.Conn) error) error {
	return s.with(ctx, func(conn *sql.Conn) error {
		return within(ctx, limit, func(ctx context.Context) error { return use(ctx, conn) })
	})
}

func (s *server) describe(ctx context.Context, conn *sql.Conn, name string) (table Table, err error) {
	err = within(ctx, lookUpTimeout, func(ctx context.Context) error {
		table, err = s.dialect.Describe(ctx, conn, name)
		return err
	})
	return table, err
}

func within(ctx context.Context, limit time.Duration, do func(context.Context) error) error {
	bounded, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := do(bounded)
	if err != nil && ctx.Err() == nil && bounded.Err() != nil {
		return fmt.Errorf("%w: no answer for %v", haul.ErrStalled, limit)
	}
	return err
}

// Discard closes a connection instead of returning it to its pool.
func Discard(conn *sql.Conn) {
	if lease, _ := LeaseOf(conn); lease != nil {
		lease.Own = true
	}
	_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // the error is the one that we gave
}

// Exec runs our own statements in order, and skips the empty ones.
func Exec(ctx context.Context, conn *sql.Conn, statements ...string) error {
	for _, statement := range statements {
		if statement == "" {
			continue
		}
		noteChange(conn, statement)
		if _, err := conn.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// ExecSession runs the user's statements for a session. An error names one by its number, as it may hold a secret.
func ExecSession(ctx context.Context, conn *sql.Conn, statements []string) error {
	for i, statement := range statements {
		statement = trimStatement(statement)
		if statement == "" {
			continue
		}
		if err := execToTheEnd(ctx, conn, statement); err != nil {
			return fmt.Errorf("statement %d of the session: %w", i+1, err)
		}
	}
	return nil
}

// hasRow reports whether a SELECT has any row.
func (s *server) hasRow(ctx context.Context, conn *sql.Conn, query string) (bool, error) {
	rows, err := conn.QueryContext(ctx, s.dialect.SQL().Page(query, "", 0, 1))
	if err != nil {
		return false, err
	}
	defer rows.Close()
	found := rows.Next()
	return found, rows.Err()
}

// LookUp returns the rows of a small result as text by column name. NULL has no entry.
func LookUp(ctx context.Context, conn *sql.Conn, query string, args ...any) ([]map[string]string, error) {
	noteChange(conn, query)
	rows, err := conn.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	cells, targets := make([]sql.NullString, len(names)), make([]any, len(names))
	for i := range cells {
		targets[i] = &cells[i]
	}
	var found []map[string]string
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		row := make(map[string]string, len(names))
		for i, name := range names {
			if cells[i].Valid {
				row[name] = cells[i].String
			}
		}
		found = append(found, row)
	}
	return found, rows.Err()
}

package sqlcore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/rowhaul/haul"
)

// Snapshotter is how a database keeps one moment for many reads.
type Snapshotter interface {
	// Begin starts a transaction that shows the database as it is now, for these queries.
	// They are known to change nothing if plain is set.
	Begin(ctx context.Context, conn *sql.Conn, queries []string, plain bool) error
}

// Exporter is a [Snapshotter] whose transactions can take over the snapshot of another, with no lock.
type Exporter interface {
	Snapshotter
	// Export names the snapshot of the connection's transaction.
	Export(ctx context.Context, conn *sql.Conn) (name string, err error)
	// Import is Begin in that snapshot, as long as the exporting transaction lasts. It fails soon if
	// it has to wait for a lock, since that may be wanted by someone who waits for the exporter.
	Import(ctx context.Context, conn *sql.Conn, name string, queries []string) error
	// Realm names the database of a DSN, within which a snapshot can be imported.
	Realm(dsn string) string
}

// ErrSnapshotTooOld is in the error of a [Snapshotter] whose snapshot would show one of the tables as empty.
var ErrSnapshotTooOld = errors.New("a table was created, truncated or rewritten after the snapshot was taken")

// Locker is a [Snapshotter] whose transactions share a snapshot by beginning while no one can write.
type Locker interface {
	Snapshotter
	// Check says why the tables could not be read at one moment, if so. They are to be locked if lock is set.
	Check(ctx context.Context, conn *sql.Conn, tables []Table, lock bool) error
	// Lock keeps writers from the tables until the connection is released. Its wait is bounded.
	Lock(ctx context.Context, conn *sql.Conn, tables []Table) error
	Unlock(ctx context.Context, conn *sql.Conn) error
}

// Switcher is a [Snapshotter] whose transactions span the databases of a server.
type Switcher interface {
	// Login returns what is the same for DSNs that differ only in their database, and otherwise the DSN.
	Login(dsn string) string
	// Use makes the DSN's database the connection's.
	Use(ctx context.Context, conn *sql.Conn, dsn string) error
}

// WriteBlocker is a [Dialect] in whose databases a transaction that reads may keep writers from committing.
type WriteBlocker interface {
	// BlocksWrites reports whether it does so on this connection for the database at a path.
	BlocksWrites(ctx context.Context, conn *sql.Conn, path string) (bool, error)
	// Path returns that of a connection's database.
	Path(ctx context.Context, conn *sql.Conn) (string, error)
}

// keptSnapshots is how many snapshots whose splits have all been read stay open, in case one must be redone.
const keptSnapshots = 16

// snapshots are those of one run.
type snapshots struct {
	mu  sync.Mutex
	all []*snapshot
	// loose has the caller's pools that are also read outside any snapshot.
	loose map[*sql.DB]bool
	spent []*snapshot
}

type snapshotsKey struct{}

// snapshotKey is the same for sources that one transaction can read.
type snapshotKey struct {
	db           *sql.DB
	login, setup string
	locks        bool
}

// wantsSnapshot reports whether the job counts on one moment. With a split key it takes one only where that costs nothing.
func (s Source) wantsSnapshot() bool { return s.Snapshotter != nil && (s.Snapshot || s.SplitKey == "") }

func (s Source) exporter() Exporter {
	exporter, _ := s.Snapshotter.(Exporter)
	return exporter
}

func (s Source) locker() Locker {
	if locker, ok := s.Snapshotter.(Locker); ok && s.Snapshot {
		return locker
	}
	return nil
}

func (r *reader) checkSnapshot() error {
	switch {
	case r.Snapshot && r.env.Distributed:
		return errors.New("a snapshot cannot span machines: it lasts only as long as one process's connection")
	case r.Snapshot && len(r.servers) > 1:
		return errors.New("one snapshot cannot span several databases")
	}
	return nil
}

// joinSnapshots gives each source the snapshot that it shares with the run's others on its server.
func (r *reader) joinSnapshots() {
	if r.Snapshotter == nil || r.env.Distributed {
		return
	}
	run := r.env.Shared(snapshotsKey{}, &snapshots{loose: map[*sql.DB]bool{}}).(*snapshots)
	run.mu.Lock()
	defer run.mu.Unlock()
	for _, s := range r.sources {
		if !r.wantsSnapshot() && r.exporter() == nil && r.env.Workers > 1 {
			run.loose[s.server.db] = true
			continue
		}
		key := r.snapshotKey(s)
		at := slices.IndexFunc(run.all, func(m *snapshot) bool { return m.key == key })
		if at < 0 {
			at, run.all = len(run.all), append(run.all, newSnapshot(run, key, r, s.server))
		}
		s.snapshot = run.all[at]
		s.snapshot.members = append(s.snapshot.members, member{r, s})
	}
}

func (r *reader) snapshotKey(s *source) snapshotKey {
	key := snapshotKey{setup: fmt.Sprintf("%T %q %s", r.dialect, r.Session, r.Setup), locks: r.locker() != nil}
	switcher, switches := r.Snapshotter.(Switcher)
	switch {
	case !s.server.owned:
		key.db = s.server.db
	case switches && !key.locks && len(r.Session) == 0:
		key.login = switcher.Login(s.server.dsn)
	default:
		key.login = s.server.dsn
	}
	return key
}

// room returns how many connections a snapshot may hold at once, which is its part of a caller's pool.
func (run *snapshots) room(m *snapshot) int {
	run.mu.Lock()
	defer run.mu.Unlock()
	shares := 0
	if run.loose[m.server.db] {
		shares++
	}
	for _, other := range run.all {
		if other.server.db == m.server.db {
			shares++
		}
	}
	return m.server.pool.maxScans / shares
}

// exportFor returns a snapshot that the run holds in m's database under another login or session, if any.
func (run *snapshots) exportFor(m *snapshot) string {
	run.mu.Lock()
	defer run.mu.Unlock()
	for _, other := range run.all {
		if name := other.exportName(); name != "" && other.realm == m.realm {
			return name
		}
	}
	return ""
}

// retire ends the oldest of the snapshots that only a redo would need, lest a job of many databases hold a connection to each.
func (run *snapshots) retire(m *snapshot) {
	run.mu.Lock()
	run.spent = append(run.spent, m)
	var oldest *snapshot
	if len(run.spent) > keptSnapshots {
		oldest, run.spent = run.spent[0], run.spent[1:]
	}
	run.mu.Unlock()
	if oldest != nil {
		oldest.end()
	}
}

// blocksWriters reports whether a transaction that outlasted a split would keep the run's own writers waiting.
func (s *server) blocksWriters(ctx context.Context, env haul.Env) (bool, error) {
	t := targetsOf(env)
	t.Lock()
	written := slices.Clone(t.servers)
	t.Unlock()
	asked := map[*sql.DB]bool{}
	for _, target := range written {
		if asked[target.db] {
			continue
		}
		asked[target.db] = true
		if target.db == s.db && s.poolSize() == 1 {
			return true, nil
		}
		if excluded, err := s.excludes(ctx, target); excluded || err != nil {
			return excluded, err
		}
	}
	return false, nil
}

func (s *server) excludes(ctx context.Context, target *server) (excluded bool, err error) {
	reading, readsFile := s.dialect.(WriteBlocker)
	writing, writesFile := target.dialect.(WriteBlocker)
	if !readsFile || !writesFile {
		return false, nil
	}
	path := target.dsn
	if !target.owned {
		err = target.with(ctx, func(conn *sql.Conn) error {
			path, err = writing.Path(ctx, conn)
			return err
		})
	}
	if err == nil {
		err = s.with(ctx, func(conn *sql.Conn) error {
			excluded, err = reading.BlocksWrites(ctx, conn, path)
			return err
		})
	}
	return excluded, err
}

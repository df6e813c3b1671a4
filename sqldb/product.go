package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/store/sqlcore"
)

// product has the SQL for what the standard leaves out. Its names and locks are those of the
// database's own package, so that runs through either know of each other.
type product struct {
	// identities are tried in turn for the server's name and instance. One that answers tells the product.
	identities []string
	// fullName, which may be empty, selects a table's name, and behind the queries whose rows show in it, each as text.
	fullName, behind string
	// The statements of a [sqlcore.SessionLocker] are formats, of a lock's name or of seconds.
	lock, unlock, silence string
}

// The parameters of [store.lookUp]: a table as the job names it, and the parts of that.
const theName, theSchema, theTable = "\x00name\x00", "\x00schema\x00", "\x00table\x00"

const (
	mysqlInstance    = "CONCAT(@@hostname, ':', @@port, @@datadir)"
	postgresInstance = "CASE WHEN pg_is_in_recovery() THEN '' ELSE extract(epoch FROM pg_postmaster_start_time())::text END"
)

var (
	mysql = &product{
		identities: []string{"@@server_uuid, " + mysqlInstance, "@@server_uid, " + mysqlInstance, mysqlInstance + ", " + mysqlInstance},
		behind:     "SELECT view_definition AS text FROM information_schema.views WHERE table_schema = " + theSchema + " AND table_name = " + theTable,
		lock:       "SELECT GET_LOCK('haul.table.%s', 0)",
		unlock:     "DO RELEASE_LOCK('haul.table.%s')",
		silence:    "SET wait_timeout = %.0f",
	}
	postgres = &product{
		identities: []string{"system_identifier::text, " + postgresInstance + " FROM pg_control_system()", "current_setting('port'), " + postgresInstance},
		fullName: "SELECT format('%I.%I.%I', current_database(), COALESCE(min(nspname), " + theSchema + "), COALESCE(min(relname), " + theTable + ")) AS text " +
			"FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = to_regclass(" + theName + ")",
		behind: "SELECT pg_get_viewdef(oid) AS text FROM pg_class WHERE relkind = 'v' AND oid = to_regclass(" + theName + ") " +
			"UNION ALL SELECT 'SELECT 1 FROM ' || inhrelid::regclass::text FROM pg_inherits WHERE inhparent = to_regclass(" + theName + ")",
		lock:    "SELECT pg_try_advisory_lock(x'%.16s'::bigint)",
		unlock:  "SELECT pg_advisory_unlock(x'%.16s'::bigint)",
		silence: "SELECT set_config(name, '%.0fs', false) FROM pg_settings WHERE name IN ('idle_session_timeout', 'tcp_keepalives_idle')",
	}
	sqlite = &product{
		identities: []string{"CASE file WHEN '' THEN '" + sqlcore.InMemory + "' ELSE '' END, '' FROM pragma_database_list WHERE seq = 0"},
		fullName: "SELECT CASE file WHEN '' THEN d.name ELSE file END || ':' || replace(replace(lower(" + theTable + "), '%', '%25'), ':', '%3A') AS text " +
			"FROM pragma_database_list d WHERE lower(" + theSchema + ") IN ('', lower(d.name)) " +
			"ORDER BY EXISTS (SELECT 1 FROM pragma_table_info(" + theTable + ", d.name)) DESC, seq LIMIT 1",
		behind: "SELECT sql AS text FROM sqlite_master WHERE type = 'view' AND name = " + theTable + " COLLATE NOCASE",
	}
)

func (s *store) isMySQL() bool { return s.product == mysql }

func (p *prober) findProduct(s *store) {
	for _, candidate := range []*product{mysql, postgres, sqlite} {
		for _, identity := range candidate.identities {
			if p.conn.QueryRowContext(p.ctx, "SELECT "+identity).Scan(&s.name, &s.instance) == nil {
				s.product = candidate
				return
			}
		}
	}
}

// lookUp runs a query about a table.
func (s *store) lookUp(ctx context.Context, conn *sql.Conn, query, name string) ([]map[string]string, error) {
	schema, table := s.parts(name)
	query, labels := s.placeholders(query)
	args := make([]any, len(labels))
	for i, label := range labels {
		args[i] = map[string]string{"name": name, "schema": schema, "table": table}[label]
	}
	return sqlcore.LookUp(ctx, conn, query, args...)
}

func (s *store) Behind(ctx context.Context, conn *sql.Conn, name string) (names []string, _ error) {
	if s.product == nil {
		return nil, nil
	}
	found, err := s.lookUp(ctx, conn, s.product.behind, name)
	if s.Answered(err) {
		return nil, nil // the login may not look
	}
	for _, query := range found {
		names = append(names, s.Syntax().Reads(query["text"])...)
	}
	return names, err
}

// locking adds the database's lock, if it has one that is known.
func (s writeStore) locking() sqlcore.WriteDialect {
	switch {
	case s.product == nil || s.name == sqlcore.InMemory:
		return s
	case s.product == sqlite:
		return fileLocker{s}
	}
	return sessionLocker{s}
}

type sessionLocker struct{ writeStore }

func (sessionLocker) LockRealm(connector.Place) string { return "" } // a caller's pool is its own realm

func (s sessionLocker) LimitSilence(ctx context.Context, conn *sql.Conn, limit time.Duration) error {
	return s.alter(ctx, conn, fmt.Sprintf(s.product.silence, limit.Seconds()))
}

func (s sessionLocker) TryLock(ctx context.Context, conn *sql.Conn, name string) (taken bool, _ error) {
	err := conn.QueryRowContext(ctx, fmt.Sprintf(s.product.lock, name)).Scan(&taken)
	return taken, err
}

func (s sessionLocker) Unlock(ctx context.Context, conn *sql.Conn, name string) error {
	return sqlcore.Exec(ctx, conn, fmt.Sprintf(s.product.unlock, name))
}

type fileLocker struct{ writeStore }

// LockFile locks a file beside the database. To open and close the database itself would drop SQLite's own locks on it.
func (fileLocker) LockFile(place connector.Place, name string) (connector.Lock, error) {
	file := place.Name[:max(strings.LastIndex(place.Name, ":"), 0)]
	l := fileLock{flock.New(file+"-haul-"+name[:16], flock.SetPermissions(0o644))}
	switch taken, err := l.TryLock(); {
	case err != nil:
		return nil, err
	case !taken || l.Check(context.Background()) != nil: // its last holder may have just removed it
		return nil, errors.Join(haul.ErrBusy, l.Unlock())
	}
	return l, nil
}

type fileLock struct{ *flock.Flock }

func (l fileLock) Check(context.Context) error {
	held, err := l.Stat()
	there, missing := os.Stat(l.Path())
	if err == nil && (missing != nil || !os.SameFile(held, there)) {
		return fmt.Errorf("%s has been removed", l.Path())
	}
	return err
}

func (l fileLock) Release(ctx context.Context) error {
	if l.Check(ctx) == nil {
		_ = os.Remove(l.Path()) // not every system allows it
	}
	return l.Unlock()
}

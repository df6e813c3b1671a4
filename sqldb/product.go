package sqldb

import (
	"context"
	"database/sql"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/store/filelock"
	"github.com/rowhaul/haul/internal/store/sqlcore"
)

// product has the SQL for what the standard leaves out. Its names and locks are those of the
// database's own package, so that runs through either know of each other.
type product struct {
	// identities are tried in turn for the server's name and instance. One that answers tells the product.
	identities []string
	// fullName, which may be empty, selects a table's name, and behind the queries whose rows show in it, each as text.
	fullName, behind string
	lock             sqlcore.SessionLock
}

// The parameters of [store.lookUp]: a table as the job names it, and the parts of that.
const theName, theSchema, theTable = "\x00name\x00", "\x00schema\x00", "\x00table\x00"

const mysqlInstance = "CONCAT(@@hostname, ':', @@port, @@datadir)"

var (
	mysql = &product{
		identities: []string{"@@server_uuid, " + mysqlInstance, "@@server_uid, " + mysqlInstance, mysqlInstance + ", " + mysqlInstance},
		behind:     "SELECT view_definition AS text FROM information_schema.views WHERE table_schema = " + theSchema + " AND table_name = " + theTable,
		lock:       sqlcore.MySQLLock,
	}
	postgres = &product{
		identities: []string{"system_identifier::text, " + sqlcore.PostgreSQLInstance + " FROM pg_control_system()", "current_setting('port'), " + sqlcore.PostgreSQLInstance},
		fullName: "SELECT format('%I.%I.%I', current_database(), COALESCE(min(nspname), " + theSchema + "), COALESCE(min(relname), " + theTable + ")) AS text " +
			"FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = to_regclass(" + theName + ")",
		behind: "SELECT pg_get_viewdef(oid) AS text FROM pg_class WHERE relkind = 'v' AND oid = to_regclass(" + theName + ") " +
			"UNION ALL SELECT 'SELECT 1 FROM ' || inhrelid::regclass::text FROM pg_inherits WHERE inhparent = to_regclass(" + theName + ")",
		lock: sqlcore.PostgreSQLLock,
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

// SessionLock has no realm, since a caller's pool is its own.
func (s sessionLocker) SessionLock(connector.Place) (sqlcore.SessionLock, string) {
	return s.product.lock, ""
}

type fileLocker struct{ writeStore }

func (fileLocker) LockFile(ctx context.Context, place connector.Place, name string) (connector.Lock, error) {
	return filelock.ForSQLite(ctx, place, name)
}

package sqlcore_test

import (
	"database/sql"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/internal/test/postgrestest"
	"github.com/rowhaul/haul/mysql"
	"github.com/rowhaul/haul/postgres"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/sqlite"
)

// store is an empty database.
type store struct {
	t         *testing.T
	name, dsn string
	pool      *sql.DB
}

var (
	serverNames = []string{"mysql", "mariadb", "postgres"}
	storeNames  = []string{"mysql", "mariadb", "postgres", "sqlite"}
)

func newStore(t *testing.T, name string) store {
	s, driver := store{t: t, name: name}, "mysql"
	switch name {
	case "mysql":
		s.dsn = mysqltest.MySQL(t).DSN
	case "mariadb":
		s.dsn = mysqltest.MariaDB(t).DSN
	case "postgres":
		s.dsn, driver = postgrestest.New(t).DSN, "pgx"
	default:
		s.dsn, driver = filepath.Join(t.TempDir(), "t.db"), "sqlite"
	}
	var err error
	if s.pool, err = sql.Open(driver, s.dsn); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.pool.Close() })
	return s
}

// eachStore runs a test on the named stores, or on all.
func eachStore(t *testing.T, test func(*testing.T, store), names ...string) {
	t.Parallel()
	if len(names) == 0 {
		names = storeNames
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) { test(t, newStore(t, name)) })
	}
}

func (s store) exec(statements ...string) {
	s.t.Helper()
	for _, statement := range statements {
		if _, err := s.pool.ExecContext(s.t.Context(), statement); err != nil {
			s.t.Fatal(statement, ": ", err)
		}
	}
}

func (s store) want(query, want string) {
	s.t.Helper()
	if got := s.column(query); got != want {
		s.t.Errorf("%s gives %q, want %q", query, got, want)
	}
}

// column returns a query's one column, with blanks between its values.
func (s store) column(query string) string {
	s.t.Helper()
	rows, err := s.pool.QueryContext(s.t.Context(), query)
	if err != nil {
		s.t.Fatal(err)
	}
	defer rows.Close()
	var cells []string
	for rows.Next() {
		var cell string
		err = errors.Join(err, rows.Scan(&cell))
		cells = append(cells, cell)
	}
	if err = errors.Join(err, rows.Err()); err != nil {
		s.t.Errorf("%s: %v", query, err)
	}
	return strings.Join(cells, " ")
}

// writer rounds, and writes empty numbers as NULL.
func (s store) writer(c sqlcore.Target) haul.Writer {
	switch s.name {
	case "postgres":
		w := postgres.Writer{
			DSN: s.dsn, Table: c.Table, Columns: c.Columns, Mode: c.Mode, Before: c.Before, After: c.After, CreateTable: c.CreateTable,
			TransactionRows: c.TransactionRows, Round: true, EmptyAsNull: true,
		}
		for _, shard := range c.Shards {
			w.Shards = append(w.Shards, postgres.Shard{Table: shard.Table})
		}
		return w
	case "sqlite":
		w := sqlite.Writer{Path: s.dsn, Table: c.Table, Columns: c.Columns, Mode: c.Mode, Before: c.Before, After: c.After, CreateTable: c.CreateTable, EmptyAsNull: true}
		for _, shard := range c.Shards {
			w.Shards = append(w.Shards, sqlite.Shard{Table: shard.Table})
		}
		return w
	}
	w := mysql.Writer{
		DSN: s.dsn, Table: c.Table, Columns: c.Columns, Mode: c.Mode, Before: c.Before, After: c.After, CreateTable: c.CreateTable,
		TransactionRows: c.TransactionRows, Round: true, EmptyAsNull: true,
	}
	for _, shard := range c.Shards {
		w.Shards = append(w.Shards, mysql.Shard{Table: shard.Table})
	}
	return w
}

func (s store) reader(tables ...string) haul.Reader {
	my, pg, lite := mysql.Reader{DSN: s.dsn}, postgres.Reader{DSN: s.dsn}, sqlite.Reader{Path: s.dsn}
	for _, table := range tables {
		my.Shards, pg.Shards = append(my.Shards, mysql.Shard{Table: table}), append(pg.Shards, postgres.Shard{Table: table})
		lite.Shards = append(lite.Shards, sqlite.Shard{Table: table})
	}
	return map[string]haul.Reader{"mysql": my, "mariadb": my, "postgres": pg, "sqlite": lite}[s.name]
}

var tableT = sqlcore.Shard{Table: "t"}

// numbers is a source of one column, n.
func numbers(values ...int) haul.Reader {
	var records []haul.Record
	for _, n := range values {
		records = append(records, haul.Row(n))
	}
	return reader.Memory(haul.Schema{{Name: "n", Kind: haul.KindLong, NotNull: true}}, records...)
}

func run(t *testing.T, job haul.Job) haul.Report {
	t.Helper()
	report, err := haul.Run(t.Context(), job)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func wantFailure(t *testing.T, job haul.Job, part string) {
	t.Helper()
	if _, err := haul.Run(t.Context(), job); err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("got error %v, want one with %q", err, part)
	}
}

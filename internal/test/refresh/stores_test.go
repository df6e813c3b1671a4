package refresh

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/internal/test/postgrestest"
	"github.com/rowhaul/haul/mysql"
	"github.com/rowhaul/haul/postgres"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/sqlite"
)

// options are what the writers of all the stores have.
type options struct {
	mode          table.Mode
	columns       []string
	before, after []string
	inPlace       bool
}

type store struct {
	*testing.T
	kind   string
	db     *sql.DB
	writer func(table string, o options) haul.Writer
	// tables is a query for the names of the tables.
	tables string
}

func mysqlStore(t *testing.T, db *mysqltest.DB) store {
	var session []string
	if db.User == "haul" { // a lesser login may not set it
		session = db.Keyless()
	}
	return store{t, "mysql", db.Pool, func(table string, o options) haul.Writer {
		return mysql.Writer{DSN: db.DSN, Table: table, Mode: o.mode, Columns: o.columns, Before: o.before, After: o.after, InPlace: o.inPlace, Session: session}
	}, "SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE()"}
}

func postgresStore(t *testing.T) store {
	db := postgrestest.New(t)
	return store{t, "postgres", open(t, "pgx", db.DSN), func(table string, o options) haul.Writer {
		return postgres.Writer{DSN: db.DSN, Table: table, Mode: o.mode, Columns: o.columns, Before: o.before, After: o.after, InPlace: o.inPlace}
	}, "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"}
}

func sqliteStore(t *testing.T) store {
	path := filepath.Join(t.TempDir(), "target.db")
	db := open(t, "sqlite", "file:"+path+"?_pragma=foreign_keys(1)&_pragma=journal_mode(wal)&_pragma=busy_timeout(60000)")
	return store{t, "sqlite", db, func(table string, o options) haul.Writer {
		return sqlite.Writer{DB: db, Table: table, Mode: o.mode, Columns: o.columns, Before: o.before, After: o.after, InPlace: o.inPlace}
	}, "SELECT name FROM sqlite_schema WHERE type = 'table'"}
}

func open(t *testing.T, driver, dsn string) *sql.DB {
	db, err := sql.Open(driver, dsn)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func eachStore(t *testing.T, test func(s store)) {
	t.Parallel()
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) { test(mysqlStore(t, db)) })
	t.Run("postgres", func(t *testing.T) { test(postgresStore(t)) })
	t.Run("sqlite", func(t *testing.T) { test(sqliteStore(t)) })
}

func (s store) exec(statements ...string) {
	s.Helper()
	for _, statement := range statements {
		if _, err := s.db.ExecContext(s.Context(), statement); err != nil {
			s.Fatalf("%s: %v", statement, err)
		}
	}
}

// rows returns a query's rows in sorted order, with | between their cells.
func (s store) rows(query string) (lines []string) {
	s.Helper()
	rows, err := s.db.QueryContext(s.Context(), query)
	if err != nil {
		s.Fatalf("%s: %v", query, err)
	}
	defer rows.Close()
	names, _ := rows.Columns()
	for rows.Next() {
		cells, targets := make([]sql.NullString, len(names)), make([]any, len(names))
		for i := range cells {
			targets[i] = &cells[i]
		}
		if err := rows.Scan(targets...); err != nil {
			s.Fatal(err)
		}
		texts := make([]string, len(cells))
		for i, cell := range cells {
			texts[i] = cell.String
		}
		lines = append(lines, strings.Join(texts, "|"))
	}
	if err := rows.Err(); err != nil {
		s.Fatal(err)
	}
	slices.Sort(lines)
	return lines
}

func (s store) want(query string, rows ...string) {
	s.Helper()
	if got := s.rows(query); !slices.Equal(got, rows) {
		s.Errorf("%s gives %q, want %q", query, got, rows)
	}
}

func (s store) wantNoStages() {
	s.Helper()
	for _, name := range s.rows(s.tables) {
		if strings.HasPrefix(name, "haul_stage") {
			s.Errorf("%s is left", name)
		}
	}
}

func (s store) run(job haul.Job) haul.Report {
	s.Helper()
	report, err := haul.Run(s.Context(), job)
	if err != nil {
		s.Fatal(err)
	}
	s.wantNoStages()
	return report
}

func (s store) fail(job haul.Job, message string) {
	s.Helper()
	if _, err := haul.Run(s.Context(), job); err == nil || !strings.Contains(err.Error(), message) {
		s.Fatalf("got %v, want an error with %q", err, message)
	}
	if job.State == nil {
		s.wantNoStages()
	}
}

// trigger spells one that runs a statement after each row.
func (s store) trigger(name, event, table, statement string) []string {
	head := fmt.Sprintf("CREATE TRIGGER %s AFTER %s ON %s FOR EACH ROW ", name, event, table)
	if s.kind == "postgres" {
		return []string{
			fmt.Sprintf("CREATE FUNCTION %s() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN %s; RETURN NULL; END$$", name, statement),
			head + "EXECUTE PROCEDURE " + name + "()",
		}
	}
	return []string{head + "BEGIN " + statement + "; END"}
}

// source has the named columns, of which the first is the key. Each takes the kind of its first value that is not NULL.
func source(columns string, rows ...haul.Record) haul.Reader {
	var schema haul.Schema
	for i, name := range strings.Fields(columns) {
		column := haul.Column{Name: name, Kind: haul.KindLong}
		if at := slices.IndexFunc(rows, func(r haul.Record) bool { return !r[i].IsNull() }); at >= 0 {
			column.Kind = rows[at][i].Kind()
		}
		schema = append(schema, column)
	}
	schema[0].Key, schema[0].KeyOf, schema[0].NotNull = 1, 1, true
	return reader.Memory(schema, rows...)
}

// generation has that many rows, all with the same v.
func generation(rows, v int64) haul.Reader {
	schema := haul.Schema{{Name: "id", Kind: haul.KindLong, NotNull: true, Key: 1, KeyOf: 1}, {Name: "v", Kind: haul.KindLong}}
	return reader.Generate(schema, rows, func(row int64, record haul.Record) { record[0], record[1] = haul.Long(row+1), haul.Long(v) })
}

var row = haul.Row

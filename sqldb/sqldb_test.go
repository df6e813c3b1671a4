package sqldb_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/haultest"
	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/internal/test/postgrestest"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/sqldb"
	"github.com/rowhaul/haul/state"
	"github.com/rowhaul/haul/writer"
)

// database is an empty one, behind its plain driver.
type database struct {
	*sql.DB
	t         *testing.T
	name, dsn string
}

func open(t *testing.T, name string) database {
	db := database{t: t, name: name}
	switch name {
	case "mysql":
		db.dsn = mysqltest.MySQL(t).DSN
	case "mariadb":
		db.dsn = mysqltest.MariaDB(t).DSN
	case "postgres":
		db.dsn = postgrestest.New(t).DSN
	default:
		db.dsn = filepath.Join(t.TempDir(), "t.db")
	}
	return db.reopened()
}

func (db database) reopened() database {
	var err error
	if db.DB, err = sql.Open(strings.NewReplacer("mariadb", "mysql", "postgres", "pgx").Replace(db.name), db.dsn); err != nil {
		db.t.Fatal(err)
	}
	db.SetMaxIdleConns(0) // an idle connection may have a goroutine, which would pass for a leak
	db.t.Cleanup(func() { _ = db.Close() })
	return db
}

func each(t *testing.T, test func(*testing.T, database)) {
	for _, name := range []string{"mysql", "mariadb", "postgres", "sqlite"} {
		t.Run(name, func(t *testing.T) { test(t, open(t, name)) })
	}
}

func (db database) exec(statements ...string) {
	db.t.Helper()
	for _, statement := range statements {
		if _, err := db.ExecContext(db.t.Context(), statement); err != nil {
			db.t.Fatal(statement, ": ", err)
		}
	}
}

// rows reads with database/sql alone. Bytes stay bytes only in the column b.
func (db database) rows(ctx context.Context, query string) (records []haul.Record, _ error) {
	rows, err := db.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	names, err := rows.Columns()
	cells, targets := make([]any, len(names)), make([]any, len(names))
	for i := range cells {
		targets[i] = &cells[i]
	}
	for err == nil && rows.Next() {
		err = rows.Scan(targets...)
		for i, cell := range cells {
			if text, ok := cell.([]byte); ok && names[i] != "b" {
				cells[i] = string(text)
			}
		}
		records = append(records, haul.Row(cells...))
	}
	return records, errors.Join(err, rows.Err())
}

func (db database) want(query, want string) {
	db.t.Helper()
	if got, err := db.rows(db.t.Context(), query); fmt.Sprint(got) != want || err != nil {
		db.t.Errorf("%s gives %v (%v), want %s", query, got, err, want)
	}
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
		t.Errorf("got the error %v, want one with %q", err, part)
	}
}

var sampleColumns = map[string]string{
	"mysql":    "f DOUBLE, n DECIMAL(38,10), s TEXT CHARSET utf8mb4, b BLOB, o BOOLEAN, d DATE, t TIME(6), dt DATETIME(6)",
	"postgres": "f float8, n numeric(38,10), s text, b bytea, o boolean, d date, t time, dt timestamp",
	"sqlite":   "f DOUBLE, n TEXT, s TEXT, b BLOB, o BOOLEAN, d DATE, t TIME, dt DATETIME",
}

func (db database) createSample(table string) {
	db.exec("CREATE TABLE " + table + " (id BIGINT NOT NULL PRIMARY KEY, " + sampleColumns[strings.Replace(db.name, "mariadb", "mysql", 1)] + ")")
}

// sample has what all the databases can hold.
func sample() haultest.Table {
	table := haultest.Sample(
		haul.Column{Name: "f", Kind: haul.KindDouble}, haul.Column{Name: "n", Kind: haul.KindDecimal, Precision: 38, Scale: 10},
		haul.Column{Name: "s", Kind: haul.KindString}, haul.Column{Name: "b", Kind: haul.KindBytes}, haul.Column{Name: "o", Kind: haul.KindBool},
		haul.Column{Name: "d", Kind: haul.KindDate}, haul.Column{Name: "t", Kind: haul.KindTime, Scale: 6}, haul.Column{Name: "dt", Kind: haul.KindDateTime, Scale: 6},
	).Where(func(v haul.Value) bool {
		x, _ := v.Double()
		span, _ := v.Duration()
		return !map[haul.Kind]bool{
			haul.KindDouble: math.IsNaN(x) || math.IsInf(x, 0), haul.KindTime: span < 0 || span > 24*time.Hour, haul.KindString: slices.Contains(v.Raw(), 0),
		}[v.Kind()]
	})
	table.Records = table.Records[:900]
	return table
}

func TestZeroDialectConforms(t *testing.T) {
	each(t, func(t *testing.T, db database) {
		data, tables := sample(), 0
		haultest.Writer(t, func(*testing.T, haul.Schema) haultest.Target {
			tables++
			table := fmt.Sprint("t", tables)
			db.createSample(table)
			target := haultest.Target{
				Writer:      sqldb.Writer{DB: db.DB, Table: table},
				ReadBack:    func(ctx context.Context) ([]haul.Record, error) { return db.rows(ctx, "SELECT * FROM "+table) },
				WithColumns: func(list []string) haul.Writer { return sqldb.Writer{DB: db.DB, Table: table, Columns: list} },
			}
			if db.name != "sqlite" {
				target.Limited, target.Typed = []string{"n", "t", "dt"}, []string{"dt"}
			}
			return target
		}, data, haultest.Versioned())

		db.createSample("s")
		run(t, haul.Job{Reader: reader.Memory(data.Schema, data.Records...), Writer: sqldb.Writer{DB: db.DB, Table: "s"}, Verify: true})
		want := haultest.Table{Schema: slices.Clone(data.Schema), Records: data.Records}
		switch db.name {
		case "sqlite":
			want.Schema[2].Kind = haul.KindString
		case "mysql", "mariadb":
			want.Schema[5].Kind = haul.KindLong
		}
		haultest.Reader(t, sqldb.Reader{DB: db.DB, Table: "s"}, want, haultest.Versioned())
		haultest.Reader(t, sqldb.Reader{DB: db.DB, Table: "s", SplitKey: "id"}, want)
		haultest.Reader(t, sqldb.Reader{DB: db.DB, Query: "SELECT * FROM s -- all of it\n;"}, want)
	})
}

// standard pages with OFFSET and FETCH, upserts with MERGE, and has no savepoints.
func standard() sqldb.Dialect {
	types := map[haul.Kind]string{haul.KindLong: "bigint", haul.KindString: "text"}
	return sqldb.Dialect{
		Page: sqldb.Fetch, Upsert: sqldb.Merge("(SELECT 1 AS haul_n) one", ""), MaxParameters: 500, ParallelWrites: true,
		ColumnType: func(c haul.Column) string { return types[c.Kind] },
	}
}

func TestStandardDialectConforms(t *testing.T) {
	db, tables := open(t, "postgres"), 0
	for _, mode := range []sqldb.Mode{sqldb.Insert, sqldb.Update} {
		haultest.Writer(t, func(*testing.T, haul.Schema) haultest.Target {
			tables++
			table := fmt.Sprint("t", tables)
			db.createSample(table)
			db.exec("CREATE TABLE " + table + "_log (n int)")
			with := func(before, after []string) haul.Writer {
				return sqldb.Writer{DB: db.DB, Dialect: standard(), Table: table, Mode: mode, Before: before, After: after}
			}
			return haultest.Target{
				Writer: with(nil, nil), WithStatements: with,
				ReadBack: func(ctx context.Context) ([]haul.Record, error) { return db.rows(ctx, "SELECT * FROM "+table) },
				Log:      func(entry int) string { return fmt.Sprintf("INSERT INTO @table_log VALUES (%d)", entry) },
				ReadLog:  func(ctx context.Context) ([]haul.Record, error) { return db.rows(ctx, "SELECT n FROM "+table+"_log") },
			}
		}, sample())
	}
}

// fill makes a table whose keys are text with quotes and backslashes, and whose column n has gaps.
func (db database) fill(rows int) {
	db.exec("CREATE TABLE s (k VARCHAR(20) NOT NULL PRIMARY KEY, n INT)")
	var records []haul.Record
	for i := range rows {
		records = append(records, haul.Row(fmt.Sprintf(`%d'\?`, i), i*i))
	}
	records[0][1] = haul.Null()
	schema := haul.Schema{{Name: "k", Kind: haul.KindString}, {Name: "n", Kind: haul.KindLong}}
	run(db.t, haul.Job{Reader: reader.Memory(schema, records...), Writer: sqldb.Writer{DB: db.DB, Table: "s", Dialect: sqldb.Dialect{MaxParameters: 400}}})
}

func TestSplitsHaveEachRowOnce(t *testing.T) {
	const rows = 21_000
	each(t, func(t *testing.T, db database) {
		db.fill(rows)
		readers := []sqldb.Reader{{SplitKey: "k"}, {SplitKey: "n"}}
		if db.name != "sqlite" {
			readers = append(readers, sqldb.Reader{})
		}
		if db.name == "postgres" || db.name == "mariadb" {
			readers = append(readers, sqldb.Reader{Dialect: standard()})
		}
		for _, r := range readers {
			var got writer.Memory
			r.DB, r.Table = db.DB, "s"
			report := run(t, haul.Job{Reader: r, Writer: &got, Workers: 2, SplitRows: 5000})
			keys := map[string]bool{}
			for _, record := range got.Records() {
				keys[record[0].String()] = true
			}
			if len(keys) != rows || report.Read != rows || report.Streams[0].Splits < 2 {
				t.Errorf("by %q: %d keys in %d rows and %d splits", r.SplitKey, len(keys), report.Read, report.Streams[0].Splits)
			}
		}
	})
}

func TestValueThatWouldChangeIsABadRow(t *testing.T) {
	decimal := func(text string) haul.Value {
		v, _ := haul.Decimal(text)
		return v
	}
	mine := map[string]any{
		"DECIMAL(5,2)": decimal("1.234"), "DECIMAL(3,2)": 10, "VARCHAR(2)": "ab ", "DATETIME": "2020-01-01 00:00:00.5", "TIME": "01:00:00.5", "DATE": "2020-01-01 01:00:00",
		"FLOAT": 0.123456789, "DOUBLE(10,2)": 0.125, "INT": 1.5, "TINYINT": 128, "SMALLINT UNSIGNED": -1, "INT NOT NULL": nil, "VARBINARY(1)": []byte("ab"),
	}
	cases := map[string]map[string]any{
		"mysql": mine, "mariadb": mine,
		"postgres": {"numeric(5,2)": decimal("1.234"), "varchar(2)": "ab ", "timestamp(0)": "2020-01-01 00:00:00.5", "time(1)": "01:00:00.55", "real": 0.123456789, "int": 1.5},
		"sqlite":   {"DECIMAL(38,10)": decimal("12345678901234567.0000000001"), "DOUBLE": math.NaN(), "UUID": "007", "JSON": "1.10", "INT": "x"},
	}
	each(t, func(t *testing.T, db database) {
		for declared, value := range cases[db.name] {
			db.exec("CREATE TABLE t (c " + declared + ")")
			var column string
			_, err := haul.Run(t.Context(), haul.Job{
				Reader: reader.Memory(haul.Schema{{Name: "c"}}, haul.Row(value)), Writer: sqldb.Writer{DB: db.DB, Table: "t"},
				OnReject: func(r haul.Rejection) error {
					column = r.Column
					return nil
				},
			})
			if !errors.Is(err, haul.ErrErrorLimit) || column != "c" {
				t.Errorf("%v for %s: got %v", value, declared, err)
			}
			db.want("SELECT c FROM t", "[]")
			db.exec("DROP TABLE t")
		}
	})
}

func TestFloatsAreReadWhole(t *testing.T) {
	db := open(t, "mysql")
	db.exec("CREATE TABLE s (c FLOAT)", "CREATE TABLE t (c FLOAT)", "INSERT INTO s VALUES (16777215), (1.2345678)")
	run(t, haul.Job{Reader: sqldb.Reader{DB: db.DB, Table: "s"}, Writer: sqldb.Writer{DB: db.DB, Table: "t"}, Verify: true})
	db.want("SELECT COUNT(*) FROM s JOIN t USING (c)", "[[2]]")
}

func pairs(values ...any) haul.Reader {
	var records []haul.Record
	for pair := range slices.Chunk(values, 2) {
		records = append(records, haul.Row(pair...))
	}
	return reader.Memory(haul.Schema{{Name: "id", Kind: haul.KindLong, NotNull: true, Key: 1, KeyOf: 1}, {Name: "order", Kind: haul.KindString}}, records...)
}

func TestEachFieldAddsItsAbility(t *testing.T) {
	db := open(t, "postgres")
	w := sqldb.Writer{DB: db.DB, Dialect: standard(), Table: "t", CreateTable: true}
	run(t, haul.Job{Reader: pairs(1, "a"), Writer: w, State: new(state.Memory), Verify: true})

	again := haul.Job{Reader: pairs(2, "b", 1, "x", 3, "c"), Writer: w, ErrorLimit: haul.ErrorLimit{Rows: 1}}
	wantFailure(t, again, "sqldb.Dialect.Savepoints")
	db.want("TABLE t", "[[1 a]]")
	w.Dialect.Savepoints = sqldb.Savepoints{Set: "SAVEPOINT s", Rollback: "ROLLBACK TO s"}
	again.Writer, again.Verify = w, true
	if report := run(t, again); report.Rejected != 1 {
		t.Errorf("%d rows were rejected", report.Rejected)
	}

	for i, upsert := range []func(sqldb.Row) string{w.Dialect.Upsert, sqldb.OnConflict} {
		w.Dialect.Upsert, w.Mode = upsert, sqldb.Ignore
		if report := run(t, haul.Job{Reader: pairs(1, "x", 4+i, "d"), Writer: w}); report.Ignored != 1 {
			t.Errorf("%d rows were ignored", report.Ignored)
		}
		w.Mode = sqldb.Update
		run(t, haul.Job{Reader: pairs(2+i, "new"), Writer: w, Verify: true})
	}
	db.want("SELECT * FROM t ORDER BY id", "[[1 a] [2 new] [3 new] [4 d] [5 d]]")

	w.Mode, w.Before = sqldb.Insert, []string{"DELETE FROM @table"}
	w.Dialect.Bulk = func(ctx context.Context, conn *sql.Conn, table string, columns []string, rows [][]any) error {
		_, err := conn.ExecContext(ctx, "INSERT INTO "+table+" VALUES ($1, $2)", rows[0][0], strings.Join(columns, "+"))
		return err
	}
	w.Dialect.Encode = func(_ haul.Column, v haul.Value, _ any) (any, error) { return v.String() + "0", nil }
	run(t, haul.Job{Reader: pairs(7, "g"), Writer: w})
	var got writer.Memory
	run(t, haul.Job{Writer: &got, Reader: sqldb.Reader{DB: db.DB, Table: "t", Dialect: sqldb.Dialect{
		Column: func(_ *sql.ColumnType, c *haul.Column) { c.Kind = haul.KindString },
		Decode: func(_ haul.Column, scanned any) (any, error) { return fmt.Sprint("<", scanned), nil },
	}}})
	if want := `[[<70 <"id"+"order"]]`; fmt.Sprint(got.Records()) != want {
		t.Errorf("got %v, want %s", got.Records(), want)
	}
}

func TestRefusalNamesTheMissingField(t *testing.T) {
	db := open(t, "sqlite")
	db.exec(`CREATE TABLE t (id INT UNIQUE, "order" TEXT)`, "INSERT INTO t VALUES (9, 'old')")
	typed := sqldb.Dialect{ColumnType: standard().ColumnType}
	for _, c := range []struct {
		field   string
		writer  sqldb.Writer
		resumes bool
	}{
		{"Upsert", sqldb.Writer{Mode: sqldb.Update}, false},
		{"Describe", sqldb.Writer{Mode: sqldb.Update, Dialect: sqldb.Dialect{Upsert: sqldb.OnConflict}}, false},
		{"ColumnType", sqldb.Writer{CreateTable: true}, false},
		{"ColumnType", sqldb.Writer{}, true},
		{"Classify", sqldb.Writer{CreateTable: true, Dialect: typed}, false},
		{"Classify", sqldb.Writer{Dialect: typed}, true},
	} {
		c.writer.DB, c.writer.Table, c.writer.Before = db.DB, "t", []string{"DELETE FROM t"}
		job := haul.Job{Reader: pairs(1, "a"), Writer: c.writer}
		if c.resumes {
			job.State = new(state.Memory)
		}
		wantFailure(t, job, "sqldb.Dialect."+c.field)
	}
	wantFailure(t, haul.Job{Reader: pairs(1, "a", 9, "b"), Writer: sqldb.Writer{DB: db.DB, Table: "t"}}, "sqldb.Dialect.Classify and Savepoints")
	wantFailure(t, haul.Job{Reader: sqldb.Reader{DB: db.DB, Table: "t"}, Writer: sqldb.Writer{DB: db.DB, Table: "T", Before: []string{"DELETE FROM T"}}}, "source")
	db.want("SELECT * FROM t", "[[9 old]]")
}

func TestIncrementsGoOnWithAnotherPool(t *testing.T) {
	db, store := open(t, "postgres"), new(state.Memory)
	db.exec("CREATE TABLE s (id int PRIMARY KEY)", "CREATE TABLE t (id int)")
	for id := range 2 {
		db.exec(fmt.Sprint("INSERT INTO s SELECT ", id))
		pool := db.reopened().DB
		run(t, haul.Job{
			Reader: sqldb.Reader{DB: pool, Table: "s"}, Writer: sqldb.Writer{DB: pool, Dialect: standard(), Table: "t"},
			State: store, Incremental: haul.Incremental{Column: "id"},
		})
	}
	db.want("SELECT id FROM t ORDER BY id", "[[0] [1]]")
}

func TestTopGivesWayToFetchForAnOffset(t *testing.T) {
	got := sqldb.Top("SELECT a FROM t", "a DESC", 0, 1) + "; " + sqldb.Top("SELECT a FROM t", "a", 5, 1)
	if want := "SELECT TOP 1 a FROM t\nORDER BY a DESC; SELECT a FROM t\nORDER BY a\nOFFSET 5 ROWS FETCH NEXT 1 ROWS ONLY"; got != want {
		t.Errorf("got %q", got)
	}
}

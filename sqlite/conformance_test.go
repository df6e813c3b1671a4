package sqlite_test

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"net/url"
	"path/filepath"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/haultest"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/sqlite"
)

const sampleTable = "CREATE TABLE t (id INTEGER PRIMARY KEY, l BIGINT, f REAL, n DECIMAL(15,4), s TEXT, b BLOB, o BOOLEAN, " +
	"d DATE, t TIME, dt DATETIME, ts TIMESTAMPTZ)"

func sample() haultest.Table {
	table := haultest.Sample(
		haul.Column{Name: "l", Kind: haul.KindLong}, haul.Column{Name: "f", Kind: haul.KindDouble},
		haul.Column{Name: "n", Kind: haul.KindDecimal, Precision: 15, Scale: 4}, haul.Column{Name: "s", Kind: haul.KindString},
		haul.Column{Name: "b", Kind: haul.KindBytes}, haul.Column{Name: "o", Kind: haul.KindBool}, haul.Column{Name: "d", Kind: haul.KindDate},
		haul.Column{Name: "t", Kind: haul.KindTime, Scale: 9}, haul.Column{Name: "dt", Kind: haul.KindDateTime, Scale: 9},
		haul.Column{Name: "ts", Kind: haul.KindInstant, Scale: 9},
	).Where(func(v haul.Value) bool { return v != haul.Double(math.NaN()) })
	table.Records = table.Records[:1500]
	return table
}

// newDatabase returns a file whose name would mean something else in a URI, and a pool that keeps no connection to it.
func newDatabase(t *testing.T, statements string) (path string, db *sql.DB) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "100% #1.db")
	db, err := sql.Open("sqlite", "file:"+url.PathEscape(path))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	db.SetMaxIdleConns(0)
	if _, err := db.ExecContext(t.Context(), statements); err != nil {
		t.Fatal(err)
	}
	return path, db
}

func run(t *testing.T, job haul.Job) haul.Report {
	t.Helper()
	report, err := haul.Run(t.Context(), job)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// query reads with plain database/sql.
func query(ctx context.Context, db *sql.DB, text string) (records []haul.Record, _ error) {
	rows, err := db.QueryContext(ctx, text)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	cells, targets := make([]any, len(names)), make([]any, len(names))
	for i := range cells {
		targets[i] = &cells[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		records = append(records, haul.Row(cells...))
	}
	return records, rows.Err()
}

func TestReaderConforms(t *testing.T) {
	data := sample()
	path, db := newDatabase(t, sampleTable)
	run(t, haul.Job{Reader: reader.Memory(data.Schema, data.Records...), Writer: sqlite.Writer{Path: path, Table: "t"}})
	haultest.Reader(t, sqlite.Reader{Path: path, Table: "t"}, data, haultest.Versioned())
	haultest.Reader(t, sqlite.Reader{DB: db, Query: "SELECT * FROM t;"}, data)
}

func TestWriterConforms(t *testing.T) {
	for name, mode := range map[string]sqlite.Mode{"insert": sqlite.Insert, "update": sqlite.Update} {
		t.Run(name, func(t *testing.T) {
			haultest.Writer(t, func(t *testing.T, _ haul.Schema) haultest.Target {
				path, db := newDatabase(t, sampleTable+"; CREATE TABLE t_log (n INT)")
				w := sqlite.Writer{Path: path, Table: "t", Mode: mode}
				return haultest.Target{
					Writer:   w,
					ReadBack: func(ctx context.Context) ([]haul.Record, error) { return query(ctx, db, "SELECT * FROM t") },
					WithColumns: func(list []string) haul.Writer {
						w := w
						w.Columns = list
						return w
					},
					WithStatements: func(before, after []string) haul.Writer {
						w := w
						w.Before, w.After = before, after
						return w
					},
					Log:     func(entry int) string { return fmt.Sprintf("INSERT INTO @table_log VALUES (%d)", entry) },
					ReadLog: func(ctx context.Context) ([]haul.Record, error) { return query(ctx, db, "SELECT n FROM t_log") },
				}
			}, sample(), haultest.Versioned())
		})
	}
}

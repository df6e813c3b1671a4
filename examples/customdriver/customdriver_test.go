package customdriver_test

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/examples/customdriver"
	"github.com/rowhaul/haul/haultest"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/sqldb"
	"github.com/rowhaul/haul/state"
)

func sample() haultest.Table {
	return haultest.Sample(
		haul.Column{Name: "f", Kind: haul.KindDouble}, haul.Column{Name: "n", Kind: haul.KindDecimal, Precision: 15, Scale: 4},
		haul.Column{Name: "s", Kind: haul.KindString}, haul.Column{Name: "b", Kind: haul.KindBytes},
		haul.Column{Name: "o", Kind: haul.KindBool}, haul.Column{Name: "d", Kind: haul.KindDate},
		haul.Column{Name: "t", Kind: haul.KindTime, Scale: 9}, haul.Column{Name: "ts", Kind: haul.KindInstant, Scale: 9},
	).Where(func(v haul.Value) bool { return v != haul.Double(math.NaN()) }) // the database has no NaN
}

func open(t *testing.T) *sql.DB {
	db, err := sql.Open("sqlite", filepath.Join(t.TempDir(), "t.db")+"?_pragma=busy_timeout(5000)&_pragma=synchronous(off)")
	if err == nil {
		t.Cleanup(func() { _ = db.Close() })
		_, err = db.ExecContext(t.Context(), "CREATE TABLE log (n INT); CREATE TABLE t (id BIGINT NOT NULL PRIMARY KEY, "+
			"f DOUBLE, n DECIMAL(15,4), s TEXT, b BLOB, o BOOLEAN, d DATE, t TIME, ts TIMESTAMPTZ)")
	}
	if err != nil {
		t.Fatal(err)
	}
	return db
}

// readAll uses only database/sql, so that it shares no mistake with the writer.
func readAll(db *sql.DB, table string, width int) func(context.Context) ([]haul.Record, error) {
	return func(ctx context.Context) (records []haul.Record, _ error) {
		rows, err := db.QueryContext(ctx, "SELECT * FROM "+table)
		if err != nil {
			return nil, err
		}
		defer rows.Close()
		cells, targets := make([]any, width), make([]any, width)
		for i := range cells {
			targets[i] = &cells[i]
		}
		for rows.Next() && err == nil {
			err = rows.Scan(targets...)
			records = append(records, haul.Row(cells...))
		}
		return records, errors.Join(err, rows.Err())
	}
}

func TestReader(t *testing.T) {
	db, data := open(t), sample()
	// The suite skips resuming and verifying for a writer that refuses them, so this run requires both.
	if _, err := haul.Run(t.Context(), haul.Job{
		Reader: reader.Memory(data.Schema, data.Records...),
		Writer: sqldb.Writer{DB: db, Dialect: customdriver.Dialect(), Table: "t"},
		State:  new(state.Memory), Verify: true,
	}); err != nil {
		t.Fatal(err)
	}
	haultest.Reader(t, sqldb.Reader{DB: db, Dialect: customdriver.Dialect(), Table: "t", SplitKey: "id"}, data, haultest.Versioned())
}

func TestWriter(t *testing.T) {
	for _, mode := range []sqldb.Mode{sqldb.Insert, sqldb.Update} {
		t.Run(mode.String(), func(t *testing.T) {
			haultest.Writer(t, func(t *testing.T, schema haul.Schema) haultest.Target {
				db := open(t)
				with := func(columns, before, after []string) haul.Writer {
					return sqldb.Writer{DB: db, Dialect: customdriver.Dialect(), Table: "t", Mode: mode, Columns: columns, Before: before, After: after}
				}
				return haultest.Target{
					Writer:         with(nil, nil, nil),
					ReadBack:       readAll(db, "t", len(schema)),
					WithColumns:    func(list []string) haul.Writer { return with(list, nil, nil) },
					WithStatements: func(before, after []string) haul.Writer { return with(nil, before, after) },
					Log:            func(entry int) string { return fmt.Sprintf("INSERT INTO log VALUES (%d)", entry) },
					ReadLog:        readAll(db, "log", 1),
					Limited:        []string{"n"},
				}
			}, sample(), haultest.Versioned())
		})
	}
}

func TestAllOfItIsUnder200Lines(t *testing.T) {
	files, err := filepath.Glob("*.go")
	lines := 0
	for _, name := range files {
		text, unread := os.ReadFile(name)
		lines, err = lines+bytes.Count(text, []byte("\n")), errors.Join(err, unread)
	}
	if lines == 0 || lines >= 200 || err != nil {
		t.Errorf("the example has %d lines (%v)", lines, err)
	}
}

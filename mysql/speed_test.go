package mysql_test

import (
	"database/sql/driver"
	"errors"
	"io"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/mysql"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/writer"
)

const workloadRows = 20_000

// workloads makes the tables, and calls use with each and a source that has its rows in memory.
func workloads(t testing.TB, db *mysqltest.DB, use func(table string, inMemory haul.Reader)) {
	db.Orders(workloadRows)
	db.Members(workloadRows)
	for _, table := range []string{"orders", "members"} {
		source := mysql.Reader{DSN: db.DSN, Table: table}
		var copied writer.Memory
		run(t, haul.Job{Reader: source, Writer: &copied})
		schema, err := source.Schema(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		db.Exec("CREATE TABLE " + table + "_copy LIKE " + table)
		use(table, reader.Memory(schema, copied.Records()...))
	}
}

// driverAlone reads a table and does nothing with it. The driver puts most cells in an interface, which allocates.
func driverAlone(t *testing.T, db *mysqltest.DB, table string) {
	conn, err := db.Pool.Conn(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	err = conn.Raw(func(raw any) error {
		rows, err := raw.(driver.QueryerContext).QueryContext(t.Context(), "SELECT * FROM "+table, nil)
		if err != nil {
			return err
		}
		for cells := make([]driver.Value, len(rows.Columns())); err == nil; {
			err = rows.Next(cells)
		}
		return errors.Join(err, rows.Close())
	})
	if err = errors.Join(err, conn.Close()); !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
}

func TestCellsCostNoAllocationOfOurs(t *testing.T) {
	db := mysqltest.MySQL(t)
	workloads(t, db, func(table string, inMemory haul.Reader) {
		allocations := func(job haul.Job) float64 {
			return testing.AllocsPerRun(1, func() { equal(t, run(t, job).Written, workloadRows) })
		}
		drivers := testing.AllocsPerRun(1, func() { driverAlone(t, db, table) })
		for what, count := range map[string]float64{
			"reading":   allocations(haul.Job{Reader: mysql.Reader{DSN: db.DSN, Table: table}, Writer: writer.Discard{}}) - drivers,
			"LOAD DATA": allocations(haul.Job{Reader: inMemory, Writer: mysql.Writer{DSN: db.DSN, Table: table + "_copy", Mode: mysql.Replace}}),
			"INSERT":    allocations(haul.Job{Reader: inMemory, Writer: mysql.Writer{DSN: db.DSN, Table: table + "_copy", Mode: mysql.Update}}),
		} {
			t.Logf("%s, %s: %.2f allocations a row", table, what, count/workloadRows)
			if count > workloadRows/4 {
				t.Errorf("%s, %s: more than a run's own share", table, what)
			}
		}
	})
}

func BenchmarkWorkloads(b *testing.B) {
	db := mysqltest.MySQL(b)
	workloads(b, db, func(table string, inMemory haul.Reader) {
		empty := []string{"TRUNCATE @table"}
		for name, job := range map[string]haul.Job{
			"read":   {Reader: mysql.Reader{DSN: db.DSN, Table: table}, Writer: writer.Discard{}},
			"load":   {Reader: inMemory, Writer: mysql.Writer{DSN: db.DSN, Table: table + "_copy", Before: empty}},
			"upsert": {Reader: inMemory, Writer: mysql.Writer{DSN: db.DSN, Table: table + "_copy", Before: empty, Mode: mysql.Update}},
		} {
			b.Run(table+"/"+name, func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					run(b, job)
				}
				b.ReportMetric(float64(b.N*workloadRows)/b.Elapsed().Seconds(), "rows/s")
			})
		}
	})
}

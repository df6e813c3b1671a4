//go:build go1.27

package mysql_test

import (
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/mysql"
	"github.com/rowhaul/haul/writer"
)

func TestCellsCostTheDriverNoAllocationEither(t *testing.T) {
	db := mysqltest.MySQL(t)
	workloads(t, db, func(table string, _ haul.Reader) {
		job := haul.Job{Reader: mysql.Reader{DSN: db.DSN, Table: table}, Writer: writer.Discard{}}
		if count := testing.AllocsPerRun(1, func() { equal(t, run(t, job).Written, workloadRows) }); count > workloadRows/4 {
			t.Errorf("reading %d rows of %s took %v allocations", workloadRows, table, count)
		}
	})
}

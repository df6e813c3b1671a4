package mysql_test

import (
	"database/sql"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/mysql"
	"github.com/rowhaul/haul/writer"
)

// These fail with a version of the driver in which driver.go finds nothing.

func TestComputedBitKeepsItsWidth(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		db.Exec("CREATE TABLE t (a BIT(8), b BIT(1))", "INSERT INTO t VALUES (49, 1), (1, 0)")
		equal(t, read(t, mysql.Reader{DSN: db.DSN, Query: "SELECT MIN(a), MAX(b) FROM t"}), "1|true")
	})
}

func TestPoolThatParsesTimesAltersNoDate(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		db.Exec("SET sql_mode = ''", "CREATE TABLE t (id INT, d DATE)", "INSERT INTO t VALUES (1, '0000-00-00'), (2, '2024-03-00'), (3, '2024-02-29')")
		pool, err := sql.Open("mysql", db.DSN+"?parseTime=true")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = pool.Close() })
		_, rejected := runLeniently(t, haul.Job{Reader: mysql.Reader{DB: pool, Table: "t"}, Writer: new(writer.Memory)})
		equal(t, rejected, "1:d 2:d")
	})
}

package mysql_test

import (
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/mysql"
	"github.com/rowhaul/haul/state"
	"github.com/rowhaul/haul/transform"
)

func TestZeroDatesSurviveFiltersCursorsAndShards(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		db.Exec("SET sql_mode = ''", "CREATE TABLE a (id INT PRIMARY KEY, d DATETIME)", "CREATE TABLE b (id INT PRIMARY KEY, d DATETIME(3))",
			"INSERT INTO a VALUES (1, '0000-00-00'), (2, '2024-01-02')", "INSERT INTO b VALUES (3, '0000-00-00')")
		lenient := mysql.Reader{DSN: db.DSN, Table: "a", ZeroDateAsNull: true, KeepZeroDates: true}
		const both = "1 0000-00-00 00:00:00.000,2 2024-01-02 00:00:00.000"
		for _, c := range []struct {
			job  haul.Job
			want string
		}{
			{haul.Job{Reader: mysql.Reader{DSN: db.DSN, Table: "a"}, Transforms: []haul.Transform{transform.DropIf("id", ">", "2")}}, both},
			{haul.Job{Reader: lenient, Transforms: []haul.Transform{transform.DropIf("d", "!=", "null")}}, "1 0000-00-00 00:00:00.000"},
			{haul.Job{Reader: lenient, State: new(state.Memory), Incremental: haul.Incremental{Column: "d"}}, both},
			{haul.Job{Reader: mysql.Reader{DSN: db.DSN, Shards: []mysql.Shard{{Table: "a"}, {Table: "b"}}}}, both + ",3 0000-00-00 00:00:00.000"},
		} {
			db.Exec("DROP TABLE IF EXISTS t", "CREATE TABLE t LIKE b")
			c.job.Writer, c.job.Verify = mysql.Writer{DSN: db.DSN, Table: "t"}, true
			run(t, c.job)
			if c.job.State != nil {
				equal(t, run(t, c.job).Written, 0)
			}
			equal(t, db.Value("SELECT GROUP_CONCAT(id, ' ', d ORDER BY id) FROM t"), c.want)
		}

		_, rejected := runLeniently(t, haul.Job{Reader: mysql.Reader{DSN: db.DSN, Table: "a"}, Transforms: []haul.Transform{transform.DropIf("d", "<", "2000-01-01")},
			Writer: mysql.Writer{DSN: db.DSN, Table: "b"}})
		equal(t, rejected, "1:d")
	})
}

func TestACreatedKeyComparesAsTheSourcesDoes(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		db.Exec("CREATE TABLE s (id VARCHAR(9) COLLATE utf8mb4_general_ci PRIMARY KEY, v INT)", "INSERT INTO s VALUES ('a', 1)")
		job := haul.Job{Reader: mysql.Reader{DSN: db.DSN, Table: "s"}, Writer: mysql.Writer{DSN: db.DSN, Table: "t", Mode: mysql.Update, CreateTable: true}}
		run(t, job)
		db.Exec("UPDATE s SET id = 'A', v = 2")
		run(t, job)
		equal(t, db.Value("SELECT GROUP_CONCAT(id, v) FROM t"), "A2")
	})
}

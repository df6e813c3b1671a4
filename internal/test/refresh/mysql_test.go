package refresh

import (
	"database/sql"
	"errors"
	"strings"
	"testing"

	gomysql "github.com/go-sql-driver/mysql"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/mysql"
	"github.com/rowhaul/haul/writer"
)

// swapRows is enough for a stage to take its table's place.
const swapRows = 20_000

func TestMySQLKeepsATableThatItSwaps(t *testing.T) {
	t.Parallel()
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) { testSwap(t, db) })
}

// In this mode, SHOW CREATE TABLE leaves out the engine and the next number.
func TestMySQLKeepsATableThatItSwapsInANSIMode(t *testing.T) {
	t.Parallel()
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) { testSwap(t, db, "SET sql_mode = 'ANSI'") })
}

func testSwap(t *testing.T, db *mysqltest.DB, session ...string) {
	s := mysqlStore(t, db)
	s.exec("CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY, v int COMMENT 'mine', KEY by_v (v)) COMMENT 'ours' AUTO_INCREMENT 90000")
	guest, definition := db.As("SELECT ON t"), db.Value("SHOW CREATE TABLE t")
	// A transaction that begins within the load must not see a part of it.
	var early *sql.Tx
	w := writer.Wrap(mysql.Writer{DSN: db.DSN, Table: "t", Mode: mysql.Refresh, Session: session}, func(task haul.Task, sink haul.Sink) haul.Sink {
		if task.Split.Index == 1 {
			s.exec("CREATE TABLE other (id int PRIMARY KEY)")
			var err error
			if early, err = db.Pool.BeginTx(t.Context(), &sql.TxOptions{Isolation: sql.LevelRepeatableRead}); err == nil {
				err = early.QueryRow("SELECT count(*) FROM other").Scan(new(int))
			}
			if err != nil {
				t.Error(err)
			}
		}
		return sink
	})
	s.run(haul.Job{Reader: generation(swapRows, 1), Writer: w, SplitRows: swapRows / 2})
	var rows int
	err := early.QueryRow("SELECT count(*) FROM t").Scan(&rows)
	const definitionChanged = 1412
	if answer, _ := errors.AsType[*gomysql.MySQLError](err); err == nil && rows != 0 || err != nil && (answer == nil || answer.Number != definitionChanged) {
		t.Errorf("an older transaction saw %d rows: %v", rows, err)
	}
	if err := early.Rollback(); err != nil {
		t.Error(err)
	}
	if now := db.Value("SHOW CREATE TABLE t"); now != definition {
		t.Errorf("the table was\n%s\nand is\n%s", definition, now)
	}
	store{T: t, db: open(t, "mysql", guest.DSN)}.want("SELECT count(*) FROM t", "20000")
}

func TestMySQLKeepsTriggersThatTheLoginCannotSee(t *testing.T) {
	t.Parallel()
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		db.Exec("CREATE TABLE t (id int PRIMARY KEY, v int)", "CREATE TRIGGER kept BEFORE UPDATE ON t FOR EACH ROW SET NEW.v = 9")
		s := mysqlStore(t, db.As("SELECT, INSERT, UPDATE, DELETE, CREATE, DROP, ALTER ON *"))
		s.run(haul.Job{Reader: generation(swapRows, 1), Writer: s.writer("t", refresh)})
		s.exec("UPDATE t SET v = 2 WHERE id = 1")
		s.want("SELECT count(*), max(v) FROM t", "20000|9")

		// A login that may not make a stage empties the table as its job says.
		s = mysqlStore(t, db.As("SELECT, INSERT, DELETE ON t"))
		s.run(haul.Job{Reader: generation(1, 3), Writer: s.writer("t", empties)})
		s.want("SELECT * FROM t", "1|3")
		s.fail(haul.Job{Reader: generation(1, 4), Writer: s.writer("t", refresh)}, "create a staging table")
	})
}

func TestMySQLDoesNotCascadeToTablesThatTheLoginCannotSee(t *testing.T) {
	t.Parallel()
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		other := mysqltest.On(t, db.DSN)
		db.Exec("CREATE TABLE t (id int PRIMARY KEY, v int)", "CREATE TABLE alone LIKE t", "INSERT INTO t VALUES (1, 0), (2, 0)")
		other.Exec("CREATE TABLE note (id int, FOREIGN KEY (id) REFERENCES "+db.Name+".t (id) ON DELETE CASCADE)", "INSERT INTO note VALUES (1), (2)")
		s := mysqlStore(t, db.As("ALL ON *"))
		s.run(haul.Job{Reader: generation(1, 1), Writer: s.writer("alone", refresh)})
		s.fail(haul.Job{Reader: generation(1, 1), Writer: s.writer("t", mirror)}, "cannot see")
		s.fail(haul.Job{Reader: generation(1, 1), Writer: s.writer("t", options{before: []string{"TRUNCATE t"}})}, "1701")

		s = mysqlStore(t, db.As("SELECT, INSERT, UPDATE, DELETE, CREATE, DROP ON *"))
		s.run(haul.Job{Reader: generation(2, 1), Writer: s.writer("t", refresh)})
		s.want("SELECT * FROM "+other.Name+".note", "1", "2")
	})
}

func TestMySQLNumbersRowsAsTheStatementWould(t *testing.T) {
	t.Parallel()
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		s := mysqlStore(t, db)
		for _, rows := range []int64{2, swapRows} {
			s.exec("DROP TABLE IF EXISTS t", "CREATE TABLE t (n int AUTO_INCREMENT PRIMARY KEY, id int, v int) AUTO_INCREMENT 90000")
			s.run(haul.Job{Reader: generation(rows, 1), Writer: s.writer("t", empties)})
			s.want("SELECT min(n) FROM t", "90000")
			s.run(haul.Job{Reader: generation(rows, 1), Writer: s.writer("t", options{before: []string{"TRUNCATE TABLE t"}})})
			s.want("SELECT min(n) FROM t", "1")
			s.run(haul.Job{Reader: generation(0, 1), Writer: s.writer("t", options{before: []string{"TRUNCATE TABLE t"}, after: []string{"INSERT INTO t () VALUES ()"}})})
			s.want("SELECT n FROM t", "1")
		}
	})
}

func TestMySQLHandsOverItsOwnValuesUnchanged(t *testing.T) {
	t.Parallel()
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		db.Exec("SET sql_mode = 'ALLOW_INVALID_DATES,NO_AUTO_VALUE_ON_ZERO', time_zone = '+00:00'",
			"CREATE TABLE a (id int AUTO_INCREMENT PRIMARY KEY, d date, ts timestamp NULL, f float, g point, j json, e enum('x'), b bit(9))", "CREATE TABLE t LIKE a",
			"INSERT INTO a VALUES (0, '0000-00-00', '2024-10-27 01:30:00', 1.0000001, POINT(1, 2), '{\"a\": 1.0}', 'x', 257), (1, '2024-02-31', '2024-10-27 00:30:00', 0, NULL, NULL, NULL, NULL)")
		s := mysqlStore(t, db)
		const cells = "SELECT id, d, UNIX_TIMESTAMP(ts), f + 0e0, HEX(g), j, e, b + 0 FROM "
		for _, mode := range []mysql.Mode{mysql.Refresh, mysql.Mirror} {
			s.run(haul.Job{Reader: mysql.Reader{DSN: db.DSN, Table: "a"}, Writer: mysql.Writer{DSN: db.DSN, Table: "t", Mode: mode, Session: []string{"SET sql_mode = 'STRICT_ALL_TABLES'"}}})
			if got, want := strings.Join(s.rows(cells+"t"), "\n"), strings.Join(s.rows(cells+"a"), "\n"); got != want {
				t.Errorf("%v: got\n%s\nwant\n%s", mode, got, want)
			}
			db.Exec("UPDATE t SET d = NULL, f = 1")
		}
	})
}

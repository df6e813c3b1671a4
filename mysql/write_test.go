package mysql_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/internal/test/testenv"
	"github.com/rowhaul/haul/mysql"
)

// eachPath runs test for each way that rows take into a table. ddl makes the table t.
func eachPath(t *testing.T, ddl string, test func(t *testing.T, db *mysqltest.DB, w mysql.Writer)) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		ansi := []string{"SET sql_mode = 'ANSI'"}
		for _, path := range []struct {
			name, engine string
			writer       mysql.Writer
		}{
			{"LOAD DATA", "InnoDB", mysql.Writer{DSN: db.DSN}},
			{"LOAD DATA under ANSI", "InnoDB", mysql.Writer{DSN: db.DSN, Session: ansi}},
			{"INSERT", "InnoDB", mysql.Writer{DSN: db.WithoutInfile()}},
			{"INSERT under ANSI", "InnoDB", mysql.Writer{DSN: db.WithoutInfile(), Session: ansi}},
			{"no transactions", "MyISAM", mysql.Writer{DSN: db.DSN, Session: ansi}},
		} {
			if path.engine == "MyISAM" && db.Lacks(mysqltest.MyISAM) {
				continue
			}
			db.Exec("DROP TABLE IF EXISTS t", db.Declare(ddl)+" ENGINE "+path.engine)
			path.writer.Table = "t"
			t.Run(path.name, func(t *testing.T) { test(t, db, path.writer) })
		}
	})
}

var modeOutcomes = map[mysql.Mode]string{
	mysql.Insert:  "[1|old|7 2|first|<null>], 1 written, 0 ignored, 1: 2: 3:n",
	mysql.Ignore:  "[1|old|7 2|first|<null>], 1 written, 2 ignored, 3:n",
	mysql.Replace: "[1|new|<null> 2|second|<null>], 3 written, 0 ignored, 3:n",
	mysql.Update:  "[1|new|7 2|second|<null>], 3 written, 0 ignored, 3:n",
}

func modeOutcome(db *mysqltest.DB, report haul.Report, rejected string) string {
	return fmt.Sprintf("%v, %d written, %d ignored, %s", db.Rows("SELECT id, v, other FROM t ORDER BY id"), report.Written, report.Ignored, rejected)
}

func TestModes(t *testing.T) {
	eachPath(t, "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9), n TINYINT, other INT)", func(t *testing.T, db *mysqltest.DB, w mysql.Writer) {
		source := rows("id v n", haul.Row(1, "new", 1), haul.Row(2, "first", 1), haul.Row(3, "bad", 300), haul.Row(2, "second", 1))
		w.Before = []string{"DELETE FROM @table", "INSERT INTO @table VALUES (1, 'old', 0, 7)"}
		for mode, want := range modeOutcomes {
			w.Mode = mode
			report, rejected := runLeniently(t, haul.Job{Reader: source, Writer: w})
			equal(t, modeOutcome(db, report, rejected), want)
		}
	})
}

func TestBadRowsAreFoundAndNoValueIsChanged(t *testing.T) {
	const ddl = "CREATE TABLE t (id INT PRIMARY KEY, s VARCHAR(3), u INT UNSIGNED, n DECIMAL(5,2), d DATETIME, e ENUM('a', 'b'), " +
		"l VARCHAR(9) CHARACTER SET latin1, b VARBINARY(2), r INT NOT NULL, c INT CHECK (c > 0), j JSON, x TINYTEXT)"
	const names = "id s u n d e l b r c j x"
	type fault struct {
		column int
		value  any
	}
	faults := []fault{
		{1, "four"}, {1, "abc "}, {2, -1}, {2, "12abc"}, {2, 1.5}, {2, ""}, {3, 1000}, {3, "1.005"}, {4, "2023-02-30 00:00:00"},
		{4, "2024-01-01 00:00:00.5"}, {5, "c"}, {5, "2"}, {6, "汉"}, {7, []byte("abc")}, {8, nil}, {9, 0}, {10, "{"}, {11, strings.Repeat("x", 256)},
	}
	eachPath(t, ddl, func(t *testing.T, db *mysqltest.DB, w mysql.Writer) {
		faults := slices.DeleteFunc(slices.Clone(faults), func(f fault) bool {
			return f.column == 6 && db.Lacks(mysqltest.Charsets) || f.column == 9 && db.Lacks(mysqltest.Checks)
		})
		var records []haul.Record
		for id := range 100 {
			records = append(records, haul.Row(id, "abc", 1, "1.50", "2024-01-01 00:00:00", "a", "é", []byte("ab"), 1, 1, "[]", "x"))
		}
		for i, fault := range faults {
			records[i*5][fault.column] = haul.Row(fault.value)[0]
		}
		report, rejected := runLeniently(t, haul.Job{Reader: rows(names, records...), Writer: w})
		for i, fault := range faults {
			want := fmt.Sprintf(" %d:%s", i*5, strings.Fields(names)[fault.column])
			if fault.column == 9 || fault.column == 10 { // a CHECK names no column
				want = want[:len(want)-1]
			}
			if !strings.Contains(" "+rejected, want) {
				t.Errorf("%q: want%s among %s", fault.value, want, rejected)
			}
		}
		equal(t, report.Written, int64(len(records)-len(faults)))
		equal(t, db.Value("SELECT COUNT(*), s, u, n, d, e, l, b, r, c FROM t GROUP BY 2, 3, 4, 5, 6, 7, 8, 9, 10"),
			fmt.Sprint(report.Written, "|abc|1|1.50|2024-01-01 00:00:00|a|é|ab|1|1"))
	})
}

func TestRowsThatTheTableRefusesAreFoundInEveryMode(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		db.Exec("CREATE TABLE parent (id INT PRIMARY KEY) SELECT 1 id", "CREATE TABLE checked (id INT, v INT CHECK (v < 2))",
			"CREATE TABLE child (id INT, v INT, FOREIGN KEY (v) REFERENCES parent (id))",
			"CREATE TABLE parted (id INT, v INT) PARTITION BY LIST (v) (PARTITION p VALUES IN (1))", "CREATE TABLE guarded (id INT, v INT)",
			"CREATE TRIGGER guard BEFORE INSERT ON guarded FOR EACH ROW IF NEW.v > 1 THEN SIGNAL SQLSTATE '45000'; END IF")
		// This user cannot see the trigger, so LOAD DATA is tried first.
		for _, dsn := range []string{db.DSN, db.As("SELECT, INSERT, UPDATE, DELETE ON *").DSN} {
			for _, table := range []string{"checked", "child", "parted", "guarded"} {
				if table == "checked" && db.Lacks(mysqltest.Checks) {
					continue
				}
				for _, mode := range []mysql.Mode{mysql.Insert, mysql.Ignore, mysql.Replace, mysql.Update} {
					_, rejected := runLeniently(t, haul.Job{
						Reader: rows("id v", haul.Row(1, 1), haul.Row(2, 2), haul.Row(3, 1)), Retry: haul.Retry{Backoff: time.Millisecond},
						Writer: mysql.Writer{DSN: dsn, Table: table, Mode: mode, Before: []string{"DELETE FROM @table"}},
					})
					name := fmt.Sprint(table, mode)
					equal(t, fmt.Sprintln(name, rejected, db.Rows("SELECT id FROM "+table+" ORDER BY id")), name+" 2: [1 3]\n")
				}
			}
		}
	})
}

func TestMalformedGeometryIsABadRow(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		db.Exec("CREATE TABLE t (id INT, p POINT)")
		job := haul.Job{Reader: rows("id p", haul.Row(1, nil), haul.Row(2, []byte("x"))), Writer: mysql.Writer{DSN: db.DSN, Table: "t"}}
		_, rejected := runLeniently(t, job)
		equal(t, rejected+" "+db.Value("SELECT id FROM t"), "2: 1")
	})
}

func TestMoreDuplicatesThanAPlainUserIsWarnedOf(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		db.Exec("CREATE TABLE s (id INT PRIMARY KEY, v INT) SELECT n id, IF(n = 2900, 999, 1) v FROM "+mysqltest.Series(3000),
			"CREATE TABLE t (id INT PRIMARY KEY, v TINYINT) SELECT * FROM s WHERE id <= 2500")
		user := db.As("SELECT ON s", "INSERT ON t").DSN
		report, rejected := runLeniently(t, haul.Job{Reader: mysql.Reader{DSN: user, Table: "s"}, Writer: mysql.Writer{DSN: user, Table: "t", Mode: mysql.Ignore}})
		equal(t, fmt.Sprintln(report.Written, report.Ignored, rejected, db.Value("SELECT COUNT(*), MAX(v) FROM t")), "499 2500 2900:v 2999|1\n")
	})
}

func TestIgnoreLeavesTheOldRowAlone(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		db.Exec("CREATE TABLE t (id INT PRIMARY KEY, n TINYINT)", "CREATE TABLE watched LIKE t",
			"CREATE TRIGGER touch BEFORE UPDATE ON watched FOR EACH ROW SET NEW.n = 0")
		dsns := []string{db.DSN, db.As("SELECT, INSERT ON " + db.Name + ".*").DSN}
		if db.IsPlain() {
			dsns = append(dsns, db.Behind(mysqltest.TiDB("8.5.0", "a")...))
		}
		for _, dsn := range dsns {
			for _, table := range []string{"t", "watched"} {
				db.Exec("DELETE FROM "+table, "INSERT INTO "+table+" VALUES (1, 7), (4, 7)")
				source := rows("id n", haul.Row(1, 1), haul.Row(2, 999), haul.Row(3, 3), haul.Row(4, 4), haul.Row(3, 5))
				report, rejected := runLeniently(t, haul.Job{Reader: source, Writer: mysql.Writer{DSN: dsn, Table: table, Mode: mysql.Ignore}})
				equal(t, fmt.Sprintln(report.Ignored, rejected, db.Rows("SELECT * FROM "+table+" ORDER BY id")), "3 2:n [1|7 3|3 4|7]\n")
			}
		}
	})
}

func TestAColumnWithNoValueFailsBeforeTheTargetIsTouched(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		db.Exec("CREATE TABLE t (id INT, needed INT NOT NULL, text VARCHAR(9) NOT NULL DEFAULT '')", "INSERT INTO t VALUES (7, 7, '')")
		w := mysql.Writer{DSN: db.DSN, Table: "t", Columns: []string{"id"}, Before: []string{"DELETE FROM t"}}
		_ = wantFailure(t, haul.Job{Reader: rows("id", haul.Row(1)), Writer: w}, "needed", "default")
		equal(t, db.Value("SELECT id FROM t"), "7")
		w.Columns = []string{"id", "needed"}
		run(t, haul.Job{Reader: rows("id needed", haul.Row(1, 1)), Writer: w})
	})
}

func TestARunWhoseConnectionsWereCutLeavesNoLock(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		db.Exec("CREATE TABLE t (v VARCHAR(9) PRIMARY KEY)")
		var dead atomic.Bool
		dying := db.Via(testenv.Proxy(t, db.Addr, func() testenv.Filter {
			return func(_ bool, data []byte) testenv.Action {
				if dead.Load() || bytes.Contains(data, []byte("last word")) {
					dead.Store(true)
					return testenv.Cut
				}
				return testenv.Pass
			}
		}))
		w := mysql.Writer{DSN: dying, Table: "t", Before: []string{"TRUNCATE t"}, InPlace: true}
		job := haul.Job{Reader: rows("v", haul.Row("last word")), Writer: w, Retry: haul.Retry{Attempts: 1}}
		_ = wantFailure(t, job)
		w.DSN = db.DSN
		job.Writer = w
		equal(t, run(t, job).Written, 1)
	})
}

func TestOneBadRowFailsAStrictJobAndCommitsNothing(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		db.Exec("CREATE TABLE t (id INT, n TINYINT)")
		w := mysql.Writer{DSN: db.DSN, Table: "t", After: []string{"INSERT INTO t VALUES (9, 9)"}}
		_ = wantFailure(t, haul.Job{Reader: rows("id n", haul.Row(1, 1), haul.Row(2, 128)), Writer: w}, "too many bad rows", "column n", "Out of range")
		equal(t, db.Value("SELECT COUNT(*) FROM t"), "0")
	})
}

func TestRoundingIsCounted(t *testing.T) {
	eachPath(t, "CREATE TABLE t (n DECIMAL(5,2), i INT, d DATETIME, e INT)", func(t *testing.T, db *mysqltest.DB, w mysql.Writer) {
		w.Round, w.EmptyAsNull = true, true
		report := run(t, haul.Job{Reader: rows("n i d e", haul.Row("1.005", -2.5, time.Date(2024, 1, 1, 0, 0, 0, 6e8, time.UTC), "")), Writer: w})
		equal(t, db.Value("SELECT * FROM t"), "1.01|-3|2024-01-01 00:00:01|<null>")
		equal(t, fmt.Sprint(report.Notes), "map[empty strings written as NULL:1 values rounded to their column's precision:3]")
	})
}

func TestInsertStandsInOnlyWhereLoadDataIsRefused(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		db.Needs(mysqltest.InnoDB)
		db.Members(25_000) // more than one statement holds
		db.Exec("CREATE TABLE twin LIKE members")
		for dsn, slow := range map[string]bool{db.DSN: !db.Has("local_infile"), db.WithoutInfile(): true} {
			var log bytes.Buffer
			run(t, haul.Job{
				Reader: mysql.Reader{DSN: db.DSN, Table: "members"}, Workers: 2, Logger: slog.New(slog.NewTextHandler(&log, nil)),
				Writer: mysql.Writer{DSN: dsn, Table: "twin", Before: []string{"TRUNCATE @table;"}},
			})
			equal(t, strings.Contains(log.String(), "LOAD DATA LOCAL is refused"), slow)
			equal(t, db.Value("SELECT * FROM twin ORDER BY id") == db.Value("SELECT * FROM members ORDER BY id"), true)
		}
	})
}

func TestOddNamesAndSpecialColumns(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		const odd, twin = "`order ``lines`", "`a.b`"
		db.Exec("SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO'",
			"CREATE TABLE "+odd+" (`key` INT AUTO_INCREMENT PRIMARY KEY, `a``?'b` INT, twice INT AS (`a``?'b` * 2))",
			"INSERT INTO "+odd+" (`key`, `a``?'b`) VALUES (0, 4), (5, 6)", "CREATE TABLE "+twin+" LIKE "+odd)
		run(t, haul.Job{Reader: mysql.Reader{DSN: db.DSN, Table: db.Name + "." + odd}, Writer: mysql.Writer{DSN: db.DSN, Table: twin}})
		equal(t, db.Value("SELECT * FROM "+twin), "0|4|8\n5|6|12")
		equal(t, read(t, mysql.Reader{DSN: db.DSN, Table: twin, Columns: []string{"key", "twice + 1 AS n", "'x'", "null"}, Where: "twice > 8;"}), "5|13|x|<null>")
	})
}

func TestAnIdOfZeroIsKeptBesideBinaryValues(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		db.Exec("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, b BIT(9))")
		rows := mysql.Reader{DSN: db.DSN, Query: "SELECT 0 AS id, 3 AS b UNION ALL SELECT 7, 4 UNION ALL SELECT NULL, 5"}
		run(t, haul.Job{Reader: rows, Writer: mysql.Writer{DSN: db.DSN, Table: "t"}})
		equal(t, db.Value("SELECT id, b + 0 FROM t ORDER BY id"), "0|3\n7|4\n8|5")
	})
}

func TestAGeneratedColumnMayRound(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		db.Exec("CREATE TABLE t (p DECIMAL(10,2), tax DECIMAL(10,2) AS (p * 0.19) STORED)")
		run(t, haul.Job{Reader: mysql.Reader{DSN: db.DSN, Query: "SELECT 9.99 AS p FROM " + mysqltest.Series(3000)}, Writer: mysql.Writer{DSN: db.DSN, Table: "t"}})
		equal(t, db.Value("SELECT COUNT(*), MAX(tax) FROM t"), "3000|1.90")
	})
}

func TestMistakesFailBeforeTheTargetIsTouched(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		db.Exec("CREATE TABLE s (id INT, v INT)", "CREATE TABLE t (id INT, v INT)", "INSERT INTO s VALUES (1, 1)", "INSERT INTO t VALUES (7, 7)")
		wrongPassword := strings.Replace(db.DSN, db.Password, "not-the-secret", 1)
		readOnly, noRead := db.As("SELECT ON *").DSN, db.As("INSERT ON s").DSN
		for _, c := range []struct {
			want    []string
			mistake func(*mysql.Reader, *mysql.Writer)
		}{
			{[]string{"reader", "Access denied"}, func(r *mysql.Reader, _ *mysql.Writer) { r.DSN = wrongPassword }},
			{[]string{"writer", "Access denied"}, func(_ *mysql.Reader, w *mysql.Writer) { w.DSN = wrongPassword }},
			{[]string{"writer", "Unknown database"}, func(_ *mysql.Reader, w *mysql.Writer) { w.DSN += "_x" }},
			{[]string{"writer", "the DSN is not"}, func(_ *mysql.Reader, w *mysql.Writer) { w.DSN = "user:not-the-secret" }},
			{[]string{"reader", "nope' doesn't exist"}, func(r *mysql.Reader, _ *mysql.Writer) { r.Table = "nope" }},
			{[]string{"writer", "nope' doesn't exist"}, func(_ *mysql.Reader, w *mysql.Writer) { w.Table = "nope" }},
			{[]string{"writer", "not the name of a table"}, func(_ *mysql.Reader, w *mysql.Writer) { w.Table = "t, s" }},
			{[]string{"reader", "Unknown column 'nope'"}, func(r *mysql.Reader, _ *mysql.Writer) { r.Columns = []string{"id", "nope"} }},
			{[]string{"reader", "Unknown column 'nope'"}, func(r *mysql.Reader, _ *mysql.Writer) { r.Where = "nope = 1" }},
			{[]string{"reader", "Unknown column 'nope'"}, func(r *mysql.Reader, _ *mysql.Writer) { r.Table, r.Query = "", "SELECT id, nope FROM s" }},
			{[]string{"reader", "split key nope"}, func(r *mysql.Reader, _ *mysql.Writer) { r.SplitKey = "nope" }},
			{[]string{"writer", "no column nope; the columns are id, v"}, func(_ *mysql.Reader, w *mysql.Writer) { w.Columns = []string{"id", "nope"} }},
			{[]string{"writer", "listed twice"}, func(_ *mysql.Reader, w *mysql.Writer) { w.Columns = []string{"id", "ID"} }},
			{[]string{"writer", "source has 2 columns", "1 are to be written"}, func(_ *mysql.Reader, w *mysql.Writer) { w.Columns = []string{"id"} }},
			{[]string{"writer", "statement 1 of the session"}, func(_ *mysql.Reader, w *mysql.Writer) { w.Session = []string{"SET nope = 1"} }},
			{[]string{"reader", "SELECT command denied"}, func(r *mysql.Reader, _ *mysql.Writer) { r.DSN = noRead }},
			{[]string{"writer", "INSERT command denied"}, func(_ *mysql.Reader, w *mysql.Writer) { w.DSN = readOnly }},
		} {
			r, w := mysql.Reader{DSN: db.DSN, Table: "s"}, mysql.Writer{DSN: db.DSN, Table: "t", Before: []string{"TRUNCATE t"}}
			c.mistake(&r, &w)
			if err := wantFailure(t, haul.Job{Reader: r, Writer: w}, c.want...); strings.Contains(fmt.Sprint(err), "secret") {
				t.Errorf("the error shows a password: %v", err)
			}
			equal(t, db.Value("SELECT * FROM t"), "7|7")
		}
	})
}

// Before 5.7.22, this brought the server down.
func TestAnUpdateOfABlobFollowsABadFirstRow(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		db.Exec("CREATE TABLE t (id INT PRIMARY KEY, v BLOB)", "INSERT INTO t VALUES (1, 'old'), (2, 'old'), (3, 'old')",
			"CREATE TRIGGER picky BEFORE INSERT ON t FOR EACH ROW IF NEW.id = 1 THEN SIGNAL SQLSTATE '45000'; END IF")
		row := func(id int64) haul.Record { return haul.Record{haul.Long(id), haul.String(strings.Repeat("x", 500))} }
		source := rows("id v", row(1), row(2), row(3))
		report, _ := runLeniently(t, haul.Job{Reader: source, Writer: mysql.Writer{DSN: db.DSN, Table: "t", Mode: mysql.Update}})
		equal(t, report.Rejected, 1)
		equal(t, db.Value("SELECT length(v) FROM t ORDER BY id"), "3\n500\n500")
	})
}

package sqlcore_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/internal/test/testenv"
	"github.com/rowhaul/haul/mysql"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/sqlite"
)

var withReplace = []string{"mysql", "mariadb", "sqlite"}

// rejects runs a job with no error limit, and returns the values in one column of its bad rows.
func rejects(t *testing.T, job haul.Job, column int) (report haul.Report, values []string) {
	t.Helper()
	job.ErrorLimit.Rows = haul.Unlimited
	job.OnReject = func(r haul.Rejection) error {
		values = append(values, r.Record[column].String())
		return nil
	}
	report = run(t, job)
	slices.Sort(values)
	return report, values
}

func TestAnUpsertWithNoKeyIsRefusedUnlessItsTableIsEmptied(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		if s.name == "sqlite" {
			s.exec("CREATE TABLE t (id INTEGER PRIMARY KEY, n INT)")
		} else {
			s.exec("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, n INT, KEY (n))")
		}
		s.exec("CREATE TABLE u (n INT, fixed INT NOT NULL DEFAULT 1, UNIQUE (n, fixed))")
		for _, mode := range []sqlcore.Mode{sqlcore.Replace, sqlcore.Update} {
			wantFailure(t, haul.Job{Reader: numbers(1), Writer: s.writer(sqlcore.Target{Shard: tableT, Mode: mode})}, "no primary or unique key")
			run(t, haul.Job{Reader: numbers(2), Writer: s.writer(sqlcore.Target{Shard: tableT, Mode: mode, Before: []string{"DELETE FROM t"}})})
			run(t, haul.Job{Reader: numbers(3), Writer: s.writer(sqlcore.Target{Shard: sqlcore.Shard{Table: "u"}, Mode: mode})})
		}
		s.want("SELECT n FROM t UNION ALL SELECT n FROM u", "2 3")
	}, withReplace...)
}

func TestReplaceDoesNotDeleteChildren(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (n INT PRIMARY KEY)", "INSERT INTO t VALUES (1)")
		job := func(mode sqlcore.Mode) haul.Job {
			w := s.writer(sqlcore.Target{Shard: tableT, Mode: mode})
			if lite, ok := w.(sqlite.Writer); ok {
				lite.Session = []string{"PRAGMA foreign_keys = ON"}
				w = lite
			}
			return haul.Job{Reader: numbers(1), Writer: w}
		}
		for _, rule := range []string{"CASCADE", "SET NULL"} {
			run(t, job(sqlcore.Replace))
			s.exec("CREATE TABLE child (n INT, FOREIGN KEY (n) REFERENCES t (n) ON DELETE "+rule+")", "INSERT INTO child VALUES (1)")
			wantFailure(t, job(sqlcore.Replace), "its rows in child: set writeMode to update")
			run(t, job(sqlcore.Update))
			s.want("SELECT n FROM child", "1")
			s.exec("DROP TABLE child")
		}
	}, withReplace...)
}

func TestAConstantZeroIsNoKey(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (id INTEGER PRIMARY KEY" + map[bool]string{true: " AUTO_INCREMENT"}[s.name != "sqlite"] + ", n INT)")
		job := func(name string, id any) haul.Job {
			return haul.Job{
				Reader: reader.Memory(haul.Schema{{Name: name}, {Name: "n"}}, haul.Row(id, 1), haul.Row(id, 2), haul.Row(id, 3)),
				Writer: s.writer(sqlcore.Target{Shard: tableT, Columns: []string{"id", "n"}, Mode: sqlcore.Replace}),
			}
		}
		wantFailure(t, job("0", 0), "give null")
		wantFailure(t, job("id", "0"), "give null")
		run(t, job("null", nil))
		s.want("SELECT n FROM t ORDER BY id", "1 2 3")
	}, withReplace...)
}

func TestAnUpdateWithNoNumberKeepsTheOldOne(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (id INTEGER PRIMARY KEY"+map[bool]string{true: " AUTO_INCREMENT"}[s.name != "sqlite"]+", code INT UNIQUE, n INT)",
			"INSERT INTO t VALUES (1, 1, 0), (2, 2, 0)")
		source := reader.Memory(haul.Schema{{Name: "id"}, {Name: "code"}, {Name: "n"}}, haul.Row(nil, 1, 5), haul.Row(7, 2, 6))
		run(t, haul.Job{Reader: source, Writer: s.writer(sqlcore.Target{Shard: tableT, Mode: sqlcore.Update})})
		s.want("SELECT id * 10 + n FROM t ORDER BY code", "15 76")
	}, withReplace...)
}

// looseTable makes a table t whose key (tenant, code) ignores letter case.
func (s store) looseTable(options string) {
	code := "VARCHAR(9) COLLATE utf8mb4_general_ci"
	switch s.exec("DROP TABLE IF EXISTS t"); s.name {
	case "postgres":
		s.exec("CREATE COLLATION IF NOT EXISTS loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false)")
		code = "text COLLATE loose"
	case "sqlite":
		code = "TEXT COLLATE NOCASE"
	}
	s.exec("CREATE TABLE t (tenant INT, code " + code + ", n INT, PRIMARY KEY (tenant, code))" + options)
}

var looseSchema = haul.Schema{
	{Name: "tenant", Kind: haul.KindLong, Key: 1, KeyOf: 2}, {Name: "code", Kind: haul.KindString, Key: 2, KeyOf: 2}, {Name: "n", Kind: haul.KindLong},
}

func (s store) mergingModes() []sqlcore.Mode {
	if s.name == "postgres" {
		return []sqlcore.Mode{sqlcore.Ignore, sqlcore.Update}
	}
	return []sqlcore.Mode{sqlcore.Ignore, sqlcore.Update, sqlcore.Replace}
}

func TestKeysThatOnlyTheTargetFindsEqualAreBadRows(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		engines := []string{""}
		if s.name == "mysql" {
			engines = append(engines, " ENGINE MyISAM")
		}
		for _, engine := range engines {
			for _, mode := range s.mergingModes() {
				for _, others := range []int{0, 40} { // enough to be sifted
					s.looseTable(engine)
					s.exec("INSERT INTO t VALUES (1, 'old', 0), (1, 'kept', 0)")
					records := []haul.Record{haul.Row(1, "a", 1), haul.Row(1, "A", 2), haul.Row(2, "A", 3), haul.Row(1, "OLD", 4), haul.Row(1, "kept", 5)}
					for i := range others {
						records = append(records, haul.Row(3, fmt.Sprint("x", i), -1))
					}
					report, bad := rejects(t, haul.Job{Reader: reader.Memory(looseSchema, records...), Writer: s.writer(sqlcore.Target{Shard: tableT, Mode: mode})}, 2)
					kept, ignored := "5", int64(0)
					if mode == sqlcore.Ignore {
						kept, ignored = "0", 1
					}
					if fmt.Sprint(bad) != "[2 4]" || report.Ignored != ignored {
						t.Errorf("mode %d%s: rejected %s of %+v", mode, engine, bad, report.Stats)
					}
					s.want("SELECT code FROM t WHERE n >= 0 ORDER BY tenant, code", "a kept old A")
					s.want("SELECT n FROM t WHERE n >= 0 ORDER BY tenant, code", "1 "+kept+" 0 3")
					s.want("SELECT count(*) FROM t WHERE n < 0", fmt.Sprint(others))
				}
			}
		}
	})
}

func TestKeysOfParallelSplitsAreKeptApart(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		source := reader.Memory(looseSchema, haul.Row(1, "a", 1), haul.Row(1, "A", 2), haul.Row(1, "á", 3), haul.Row(1, "À", 4))
		for _, mode := range s.mergingModes() {
			s.looseTable("")
			report, bad := rejects(t, haul.Job{Reader: source, Writer: s.writer(sqlcore.Target{Shard: tableT, Mode: mode}), Workers: 4, SplitRows: 1}, 2)
			bad = append(bad, s.value("SELECT n FROM t"))
			if report.Written != 1 || len(slices.Compact(slices.Sorted(slices.Values(bad)))) != 4 {
				t.Errorf("mode %d: rejected or stored %s, with %+v", mode, bad, report.Stats)
			}
		}
	}, serverNames...)
}

func TestPaddedAndShortenedKeysAreKeptApart(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		for _, c := range []struct{ key, second, bad string }{
			{"code VARCHAR(9) COLLATE utf8mb4_bin, UNIQUE (code)", "abc ", "[2]"},
			{"code VARBINARY(9), UNIQUE (code(3))", "abcd", "[2]"},
			{"code VARCHAR(9) CHARACTER SET latin1, UNIQUE (code)", "汉", "[2]"},
			{"code CHAR(9), UNIQUE (code)", "x  ", "[]"},
		} {
			db.Exec("DROP TABLE IF EXISTS t", "CREATE TABLE t (n INT, "+c.key+")")
			schema := haul.Schema{{Name: "n"}, {Name: "code", Kind: haul.KindString, Key: 1, KeyOf: 1}}
			for _, dsn := range []string{db.DSN, db.WithoutInfile()} {
				job := haul.Job{Reader: reader.Memory(schema, haul.Row(1, "abc"), haul.Row(2, c.second)), Writer: mysql.Writer{DSN: dsn, Table: "t", Mode: mysql.Replace}}
				if _, bad := rejects(t, job, 0); fmt.Sprint(bad) != c.bad {
					t.Errorf("%s: rejected %s", c.key, bad)
				}
			}
		}
	})
}

func TestManyDuplicatesTakeFewStatements(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (id INT PRIMARY KEY, email VARCHAR(9) UNIQUE, n INT)", "INSERT INTO t VALUES (0, 'taken', -1)")
		var replies atomic.Int64
		far := s.via(func() testenv.Filter {
			asked := false
			return func(toServer bool, _ []byte) testenv.Action {
				if asked && !toServer {
					replies.Add(1)
				}
				asked = toServer
				return testenv.Pass
			}
		})
		const rows = 4000
		schema := haul.Schema{{Name: "id"}, {Name: "email"}, {Name: "n"}}
		run(t, haul.Job{Reader: reader.Memory(schema, haul.Row(-1, "x", -1)), Writer: far.writer(sqlcore.Target{Shard: tableT})})
		clean := replies.Swap(0)

		source := reader.Generate(schema, rows, func(n int64, r haul.Record) {
			id, email := n+1, fmt.Sprint(n)
			switch n % 8 {
			case 1:
				id = n // the row's before it
			case 3:
				email = fmt.Sprint(n - 1)
			case 5:
				id = 0
			case 7:
				email = "taken"
			}
			copy(r, haul.Row(id, email, n))
		})
		_, bad := rejects(t, haul.Job{Reader: source, Writer: far.writer(sqlcore.Target{Shard: tableT})}, 2)
		if even := slices.ContainsFunc(bad, func(n string) bool { return strings.ContainsAny(n[len(n)-1:], "02468") }); even || len(bad) != rows/2 {
			t.Errorf("rejected %d rows: %.200s", len(bad), fmt.Sprint(bad))
		}
		s.want("SELECT count(*) FROM t WHERE n >= 0 AND n % 2 = 0", fmt.Sprint(rows/2))
		s.want("SELECT count(*) FROM t WHERE n >= 0", fmt.Sprint(rows/2))
		if replies.Load() > 2*clean {
			t.Errorf("it took %d round trips, and a clean load %d", replies.Load(), clean)
		}
	}, serverNames...)
}

func TestARowIsNoDuplicateOfABadRow(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (id INT PRIMARY KEY, small SMALLINT, n INT)")
		source := reader.Generate(haul.Schema{{Name: "id"}, {Name: "small"}, {Name: "n"}}, 60, func(n int64, r haul.Record) {
			copy(r, haul.Row(n/3, []int{1 << 20, 1, 2}[n%3], n))
		})
		if _, bad := rejects(t, haul.Job{Reader: source, Writer: s.writer(sqlcore.Target{Shard: tableT})}, 2); len(bad) != 40 {
			t.Errorf("rejected %s", bad)
		}
		s.want("SELECT count(*) FROM t WHERE small = 1", "20")
	}, serverNames...)
}

func TestSQLiteTriggersHideNoLoss(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (n INT)", "CREATE TRIGGER skip BEFORE INSERT ON t WHEN new.n = 2 BEGIN SELECT RAISE(IGNORE); END",
			"CREATE TRIGGER undo BEFORE INSERT ON t WHEN new.n = 4 BEGIN SELECT RAISE(ROLLBACK, 'no'); END")
		job := haul.Job{Reader: numbers(3, 4, 5), Writer: s.writer(sqlcore.Target{Shard: tableT}), ErrorLimit: haul.ErrorLimit{Rows: haul.Unlimited}}
		wantFailure(t, job, "a trigger has rolled the transaction back")
		job.Reader = numbers(1, 2)
		if report := run(t, job); report.Written != 1 || report.Ignored != 1 {
			t.Errorf("got %+v", report.Stats)
		}
		s.want("SELECT n FROM t", "1")
	}, "sqlite")
}

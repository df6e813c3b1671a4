package sqlcore_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
	"github.com/rowhaul/haul/state"
)

// mend runs the statements that end a job's error, which must have the part.
func (s store) mend(job haul.Job, part string) {
	s.t.Helper()
	_, err := haul.Run(s.t.Context(), job)
	if err == nil || !strings.Contains(err.Error(), part) || !strings.Contains(err.Error(), "run: ") {
		s.t.Fatalf("got error %v, want one with %q and a statement", err, part)
	}
	_, statements, _ := strings.Cut(err.Error(), "run: ")
	s.exec(strings.Split(statements[:strings.LastIndex(statements, ";")], "; ")...)
}

func TestAGeneratedColumnThatDriftsIsRefused(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		for _, changed := range []string{"GENERATED ALWAYS AS (net * 3) STORED", "DEFAULT 30"} {
			source := func(gross string) {
				s.exec("DROP TABLE IF EXISTS s", "CREATE TABLE s (id INT PRIMARY KEY, net INT, gross INT "+gross+")", "INSERT INTO s (id, net) VALUES (1, 10)")
			}
			source("GENERATED ALWAYS AS (net * 2) STORED")
			s.exec("DROP TABLE IF EXISTS t")
			job := haul.Job{Reader: s.part("s", ""), Writer: s.shaper(newTable("t", sqlcore.Mirror)), Verify: true}
			run(t, job)
			for _, creates := range []bool{true, false} {
				again := job
				again.Writer = s.shaper(sqlcore.Target{Shard: tableT, Mode: sqlcore.Mirror, CreateTable: creates})
				if report := run(t, again); report.Written != 0 || report.Unchanged != 1 {
					t.Errorf("%+v", report.Stats)
				}
			}
			source(changed)
			if _, err := haul.Verify(t.Context(), job, haul.VerifyOptions{}); !errors.Is(err, haul.ErrMismatch) {
				t.Error("verification gives ", err)
			}
			s.mend(job, "the column gross of t is generated")
			run(t, job)
			s.want("SELECT gross FROM t", "30")
		}
	})
}

func TestAGeneratedColumnMayBeSpeltOtherwise(t *testing.T) {
	eachStore(t, func(t *testing.T, from store) {
		to := newStore(t, map[string]string{"mysql": "mariadb", "mariadb": "mysql", "postgres": "postgres", "sqlite": "sqlite"}[from.name])
		from.exec("CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(5), g VARCHAR(9) GENERATED ALWAYS AS (CASE WHEN v IN ('a', 'b') AND id + 1 > 0 THEN 'yes' ELSE upper(v) END) STORED)",
			"INSERT INTO t (id, v) VALUES (1, 'a'), (2, 'c')")
		if to.name == "sqlite" {
			to.exec(`CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(5), g VARCHAR(9) AS (case when "v" in ('a','b') and (id+1)>0 then 'yes' else upper(v) end))`)
		}
		for range 2 {
			runWhole(t, haul.Job{Reader: from.part("t", ""), Writer: to.shaper(newTable("t", sqlcore.Refresh)), Verify: true})
		}
		to.want("SELECT g FROM t ORDER BY id", "yes C")
	})
}

func TestAGeneratedColumnGainsDigits(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE s (id INT PRIMARY KEY, g DECIMAL(6,2) GENERATED ALWAYS AS (id * 0.25) STORED)", "INSERT INTO s (id) VALUES (1)",
			"CREATE TABLE t (id INT PRIMARY KEY, g DECIMAL(6,1) GENERATED ALWAYS AS (id * 0.25) STORED)")
		target := newTable("t", sqlcore.Refresh)
		wantFailure(t, haul.Job{Reader: s.part("s", ""), Writer: s.shaper(target)}, "set alterTable, or run: ALTER")
		target.AlterTable = true
		run(t, haul.Job{Reader: s.part("s", ""), Writer: s.shaper(target)})
		s.want("SELECT g FROM t", "0.25")
	}, serverNames...)
}

func TestAMergeByAPartOfTheSourcesKeyIsRefused(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE s (id INT NOT NULL, n INT NOT NULL, PRIMARY KEY (id, n))", "INSERT INTO s VALUES (1, 1), (1, 2)",
			"CREATE TABLE t (id INT PRIMARY KEY, n INT NOT NULL)", "CREATE TABLE u (id INT PRIMARY KEY)")
		gains := newTable("u", sqlcore.Update)
		gains.AlterTable = true
		wantFailure(t, haul.Job{Reader: s.part("s", ""), Writer: s.shaper(gains)}, "only a part of the source's primary key (id, n)")
		job := haul.Job{Reader: s.part("s", ""), Writer: s.shaper(newTable("t", sqlcore.Update))}
		wantFailure(t, job, "sharedTargets")
		s.want("SELECT count(*) FROM t", "0")
		meant := job
		meant.SharedTargets = true
		run(t, meant)
		if s.name == "sqlite" {
			s.exec("DROP TABLE t")
		} else {
			s.mend(job, "only a part")
		}
		run(t, job)
		s.want("SELECT n FROM t ORDER BY n", "1 2")
	})
}

func TestARefreshNamesTheKeyThatTheSourceLacks(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE s (id INT NOT NULL, email VARCHAR(9) NOT NULL, PRIMARY KEY (id, email))", "INSERT INTO s VALUES (1, 'a'), (1, 'b'), (2, 'b')",
			"CREATE TABLE t (id INT NOT NULL, email VARCHAR(9) NOT NULL UNIQUE)", "CREATE TABLE u (id INTEGER PRIMARY KEY, email VARCHAR(9))")
		for id := range 20 { // enough for the stores' own searches for bad rows
			s.exec(fmt.Sprintf("INSERT INTO s VALUES (%d, '%[1]d')", id+10))
		}
		for table, want := range map[string]string{"t": "t has a unique key on (email)", "u": "u has a unique key on (id)"} {
			_, err := haul.Run(t.Context(), haul.Job{Reader: s.part("s", ""), Writer: s.shaper(newTable(table, sqlcore.Refresh))})
			if err == nil || !strings.Contains(err.Error(), want+", and the source lacks that key") || strings.Contains(err.Error(), "haul_stage") {
				t.Error(err)
			}
		}
	})
}

func TestNoForeignKeyRefusesWhatTheSourceAccepts(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		from, to, text string
		kept           bool
	}{
		{"mysql", "postgres", "VARCHAR(9)", false}, {"mariadb", "sqlite", "VARCHAR(9)", false}, {"sqlite", "postgres", "TEXT COLLATE NOCASE", false},
		{"mariadb", "mysql", "VARCHAR(9) COLLATE utf8mb4_general_nopad_ci", false},
		{"mysql", "postgres", "VARCHAR(9) COLLATE utf8mb4_0900_bin", true}, {"postgres", "mysql", "VARCHAR(9)", true}, {"mysql", "mysql", "VARCHAR(9)", true},
	} {
		from, to := newStore(t, c.from), newStore(t, c.to)
		from.exec("CREATE TABLE store (code "+c.text+" PRIMARY KEY)", "INSERT INTO store VALUES ('abc')",
			"CREATE TABLE staff (id INT PRIMARY KEY, code "+c.text+", FOREIGN KEY (code) REFERENCES store (code))", "INSERT INTO staff VALUES (1, 'abc')")
		log := warnings(t, copyShop(from, to, "", sqlcore.Refresh))
		if made := to.parents("staff") != ""; made != c.kept || strings.Contains(log, "two spellings") == c.kept {
			t.Error(c, made, log)
		}
		if !c.kept {
			from.exec("INSERT INTO staff VALUES (2, 'ABC')")
			run(t, copyShop(from, to, "", sqlcore.Refresh))
			to.want("SELECT code FROM staff ORDER BY id", "abc ABC")
		}
	}
}

func TestADateGainsItsTimeOfDay(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		declared := map[string]string{"mysql": "DATETIME(3)", "postgres": "timestamp(3)"}[s.kind()]
		s.exec("CREATE TABLE s (id INT PRIMARY KEY, d "+declared+")", "INSERT INTO s VALUES (1, '2020-01-02 03:04:05.678')",
			"CREATE TABLE t (id INT PRIMARY KEY, d DATE DEFAULT '2000-01-01')", "CREATE TABLE u (id INT PRIMARY KEY, d DATE)")
		target := newTable("u", sqlcore.Refresh)
		s.advised(haul.Job{Reader: s.part("s", ""), Writer: s.shaper(target)})
		run(t, haul.Job{Reader: s.part("s", ""), Writer: s.shaper(target)})
		target.Table, target.AlterTable = "t", true
		run(t, haul.Job{Reader: s.part("s", ""), Writer: s.shaper(target)})
		s.want("SELECT concat(d, '') FROM t UNION ALL SELECT concat(d, '') FROM u", "2020-01-02 03:04:05.678 2020-01-02 03:04:05.678")
	}, serverNames...)
}

func TestSQLiteSaysThatItCannotWiden(t *testing.T) {
	t.Parallel()
	from, to := newStore(t, "mysql"), newStore(t, "sqlite")
	from.exec("CREATE TABLE t (n BIGINT UNSIGNED, d DATETIME)", "INSERT INTO t VALUES (18446744073709551615, '2020-01-02 03:04:05')")
	target := newTable("t", sqlcore.Refresh)
	target.AlterTable = true
	job := haul.Job{Reader: from.part("t", ""), Writer: to.shaper(target)}
	for _, columns := range []string{"n INTEGER, d DATETIME", "n TEXT, d DATE"} {
		to.exec("CREATE TABLE t (" + columns + ")")
		wantFailure(t, job, "cannot widen this column in place")
		to.exec("DROP TABLE t")
	}
	run(t, job)
	to.want("SELECT n FROM t", "18446744073709551615")
}

func TestAWideningThatTheServerRefusesFailsBeforeTheLoad(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE s (id BIGINT PRIMARY KEY)", "INSERT INTO s VALUES (2)", "CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1)")
		obstacle, statement := "CREATE TABLE child (id INT, FOREIGN KEY (id) REFERENCES t (id))", "ALTER TABLE `t` MODIFY `id` bigint"
		if s.name == "postgres" {
			obstacle, statement = "CREATE VIEW v AS SELECT id FROM t", `ALTER COLUMN "id" TYPE bigint`
		}
		s.exec(obstacle)
		before := s.definition("t")
		wantFailure(t, haul.Job{Reader: s.part("s", ""), Writer: s.shaper(sqlcore.Target{Shard: tableT, Mode: sqlcore.Update, AlterTable: true})}, statement)
		if s.want("SELECT id FROM t", "1"); s.definition("t") != before {
			t.Error(s.definition("t"))
		}
	}, serverNames...)
}

func TestSQLitesRowidIsAKeyToMirrorBy(t *testing.T) {
	t.Parallel()
	from := newStore(t, "sqlite")
	from.exec("CREATE TABLE t (id INTEGER PRIMARY KEY, n INT)", "INSERT INTO t VALUES (1, 1), (5, 2)")
	for _, name := range storeNames {
		job := haul.Job{Reader: from.part("t", ""), Writer: newStore(t, name).shaper(newTable("t", sqlcore.Mirror)), Verify: true}
		if run(t, job); run(t, job).Unchanged != 2 {
			t.Error(name, " writes rows that have not changed")
		}
	}
}

// following writes to the table t, which it creates and alters.
func (s store) following(mode sqlcore.Mode) haul.Writer {
	target := newTable("t", mode)
	target.AlterTable = true
	return s.shaper(target)
}

func TestAMergeByAKeyThatTheSourceHasLostIsRefused(t *testing.T) {
	for name, columns := range map[string]string{"dropped": "sku INT, u INT", "moved": "sku INT, u INT PRIMARY KEY", "new": "sku INT, u INT, id INT PRIMARY KEY DEFAULT 0"} {
		t.Run(name, func(t *testing.T) {
			eachStore(t, func(t *testing.T, s store) {
				s.exec("CREATE TABLE s (sku INT PRIMARY KEY, u INT)", "INSERT INTO s VALUES (1, 1), (2, 50000)")
				job := haul.Job{Reader: s.part("s", ""), Writer: s.following(sqlcore.Update), Incremental: haul.Incremental{Column: "u"}, State: new(state.Memory)}
				run(t, job)
				insert := func(sku, u int) {
					s.exec(fmt.Sprintf("INSERT INTO s VALUES (%d, %d%s)", sku, u, map[string]string{"new": fmt.Sprint(", ", u)}[name]))
				}
				s.exec("DROP TABLE s", "CREATE TABLE s ("+columns+")")
				insert(1, 1)
				insert(2, 50000)
				insert(3, 50001)
				run(t, job) // the old key still tells the rows apart
				insert(1, 50002)
				wantFailure(t, job, "merges rows by sku, which is no key of the source")
				s.want("SELECT u FROM t ORDER BY sku", "1 50000 50001")
			})
		})
	}
}

func TestARenamedKeyIsNotNumberedAnew(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		key := map[string]string{"mysql": "INT AUTO_INCREMENT", "postgres": "serial", "sqlite": "INTEGER"}[s.kind()]
		s.exec("CREATE TABLE t (id "+key+" PRIMARY KEY, n INT)", "INSERT INTO t VALUES (5, 1)", "CREATE TABLE s (renamed INT PRIMARY KEY, n INT)", "INSERT INTO s VALUES (5, 1), (9, 2)")
		before := s.definition("t")
		for _, writer := range []haul.Writer{s.following(sqlcore.Refresh), s.following(sqlcore.Mirror), s.following(sqlcore.Insert), s.shaper(newTable("t", sqlcore.Refresh))} {
			wantFailure(t, haul.Job{Reader: s.part("s", ""), Writer: writer}, "lacks the primary key's column id")
		}
		if s.definition("t") != before {
			t.Error(s.definition("t"))
		}
		job := haul.Job{Reader: s.part("s", ""), Writer: s.following(sqlcore.Mirror)}
		s.mend(job, "if it is renamed")
		run(t, job)
		s.want("SELECT renamed FROM t ORDER BY n", "5 9")
	})
}

func TestIncrementsMergeAfterTheSourcesColumnsChange(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE s (id INT PRIMARY KEY, lost INT NOT NULL, u INT)", "INSERT INTO s VALUES (1, 1, 1)")
		job := haul.Job{Reader: s.part("s", ""), Writer: s.following(sqlcore.Update), Incremental: haul.Incremental{Column: "u"}, State: new(state.Memory)}
		run(t, job)
		s.exec("ALTER TABLE s ADD gained INT NOT NULL DEFAULT 7", "INSERT INTO s VALUES (2, 2, 2, 8)")
		run(t, job)
		s.exec("ALTER TABLE s DROP COLUMN lost", "INSERT INTO s VALUES (3, 3, 9)")
		run(t, job)
		s.want("SELECT gained FROM t ORDER BY id", "7 8 9")
	})
}

func TestVerifyAllowsForAColumnThatTheSourceHasLost(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE s (id INT PRIMARY KEY, n INT)", "INSERT INTO s VALUES (1, 1)", "CREATE TABLE t (id INT PRIMARY KEY, lost INT, n INT)")
		target := newTable("t", sqlcore.Refresh)
		target.Columns = []string{"*"}
		job := haul.Job{Reader: s.part("s", ""), Writer: s.shaper(target)}
		run(t, job)
		if _, err := haul.Verify(t.Context(), job, haul.VerifyOptions{}); err != nil {
			t.Fatal(err)
		}
		s.exec("UPDATE t SET n = 2")
		if _, err := haul.Verify(t.Context(), job, haul.VerifyOptions{}); !errors.Is(err, haul.ErrMismatch) {
			t.Fatal(err)
		}
	})
}

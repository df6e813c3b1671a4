package sqlcore_test

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
	"github.com/rowhaul/haul/postgres"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/state"
	"github.com/rowhaul/haul/transform"
)

// keyedBy is a source whose one column, k, is its key.
func keyedBy(kind haul.Kind, keys ...any) haul.Reader {
	var records []haul.Record
	for _, key := range keys {
		records = append(records, haul.Row(key))
	}
	return reader.Memory(haul.Schema{{Name: "k", Kind: kind, NotNull: true, Key: 1, KeyOf: 1}}, records...)
}

func TestKeysThatWouldBecomeOneAreRefused(t *testing.T) {
	newYork, err := time.LoadLocation("America/New_York")
	if err != nil {
		t.Fatal(err)
	}
	fallBack := time.Date(2024, 11, 3, 5, 30, 0, 0, time.UTC)
	const uuid = "6ccd780c-baba-1026-9564-5b8c656024db"
	eachStore(t, func(t *testing.T, s store) {
		clock := "DATETIME"
		if s.name == "postgres" {
			clock = "TIMESTAMP(0)"
		}
		for _, c := range []struct {
			column, stores      string
			kind                haul.Kind
			first, twin, unlike any
		}{
			{"BIGINT", "", haul.KindString, "1", "01", "002"},
			{"BIGINT", "", haul.KindNull, 1, "1", "2"},
			{"BIGINT", "", haul.KindDouble, 1.0, 1.2, 2.2},
			{"DECIMAL(5,2)", "", haul.KindString, "1.5", "1.50", "1.60"},
			{"DATE", "", haul.KindString, "2024-01-02", "2024-01-02 00:00:00", "2024-01-03 00:00:00"},
			{clock, "mysql mariadb postgres", haul.KindInstant, fallBack, fallBack.Add(time.Hour), fallBack.Add(2 * time.Hour)},
			{clock, "mysql mariadb postgres", haul.KindInstant, fallBack, fallBack.Add(time.Millisecond), fallBack.Add(time.Second)},
			{"UUID", "mariadb postgres", haul.KindString, uuid, strings.ToUpper(uuid), strings.ToUpper(uuid[:35]) + "0"},
			{"CHAR(3)", "postgres", haul.KindString, "a", "a ", "b "},
		} {
			if c.stores != "" && !strings.Contains(c.stores, s.name) {
				continue
			}
			s.exec("DROP TABLE IF EXISTS t", "CREATE TABLE t (k "+c.column+" NOT NULL PRIMARY KEY)")
			for _, mode := range s.mergingModes() {
				s.exec("DELETE FROM t")
				job := haul.Job{
					Reader: keyedBy(c.kind, c.first, c.unlike, c.twin), Writer: s.writer(sqlcore.Target{Shard: tableT, Mode: mode}),
					Zone: newYork, Round: s.name == "sqlite", Workers: 2, SplitRows: 1,
				}
				if _, err := haul.Run(t.Context(), job); err == nil || !strings.Contains(err.Error(), "two rows become one") {
					t.Errorf("%v and %v in %s, by %v: got error %v", c.first, c.twin, c.column, mode, err)
					continue
				}
				s.want("SELECT count(*) FROM t", "0")
				job.SharedTargets = true
				run(t, job)
				s.want("SELECT count(*) FROM t", "2")

				s.exec("DELETE FROM t")
				job.Reader, job.SharedTargets = keyedBy(c.kind, c.twin, c.unlike), false
				run(t, job)
				s.want("SELECT count(*) FROM t", "2")
			}
		}
	})
}

func TestKeysThatATransformMakesEqualAreRefused(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (k VARCHAR(11) PRIMARY KEY)", "CREATE TABLE f (k VARCHAR(11) PRIMARY KEY)", "INSERT INTO f VALUES ('13800001234'), ('13899991234')")
		job := haul.Job{Reader: s.reader("f"), Writer: s.writer(sqlcore.Target{Shard: tableT, Mode: sqlcore.Update})}
		job.Transforms = []haul.Transform{transform.Replace("k", 3, 4, "****")}
		wantFailure(t, job, `both have the key ["138****1234"]`)
		job.Transforms = append(job.Transforms, transform.DropIf("k", "like", "138.*"))
		run(t, job)
	})
}

func TestSpellingsOfADateKeyAreRefusedOnEachTry(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		from := newStore(t, "sqlite")
		from.exec("CREATE TABLE f (k DATETIME NOT NULL PRIMARY KEY)", "INSERT INTO f VALUES ('2024-01-02 10:00:00'), ('2024-01-02T10:00:00')")
		job := haul.Job{Reader: from.reader("f"), Writer: s.writer(sqlcore.Target{Shard: tableT, Mode: sqlcore.Update, CreateTable: true}), State: new(state.Memory)}
		if s.name != "sqlite" { // which keeps the spellings
			wantFailure(t, job, "two rows become one")
			wantFailure(t, job, "two rows become one")
			s.want("SELECT count(*) FROM t", "0")
			from.exec("UPDATE f SET k = '2024-01-02T11:00:00' WHERE k LIKE '%T%'")
		}
		run(t, job)
		s.want("SELECT count(*) FROM t", "2")
	})
}

func TestAKeyThatIsABadRowMergesWithNone(t *testing.T) {
	s := newStore(t, "postgres")
	s.exec("CREATE TABLE t (k INT PRIMARY KEY)")
	report := run(t, haul.Job{Reader: keyedBy(haul.KindString, "1.5", "2", "x"), Writer: postgres.Writer{DSN: s.dsn, Table: "t", Mode: postgres.Update}, ErrorLimit: haul.ErrorLimit{Rows: 2}})
	if s.want("SELECT k FROM t", "2"); report.Rejected != 2 || report.Read != 3 {
		t.Errorf("the counts are %+v", report.Counts)
	}
}

func TestOrdinaryKeysAreReadOnce(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		for _, name := range storeNames {
			from := newStore(t, name)
			types := [][3]string{{"INT", "BIGINT", "1"}, {"VARCHAR(9)", "VARCHAR(20)", "a"}, {"BIGINT", "VARCHAR(20)", "1"}, {"DECIMAL(9)", "DECIMAL(12)", "1"}}
			if name == s.name {
				types = append(types, [3]string{"CHAR(9)", "CHAR(9)", "a"})
			}
			if name != "sqlite" && s.name != "sqlite" {
				clock := map[bool]string{true: "TIMESTAMP", false: "DATETIME"}
				types = append(types, [3]string{"DATE", "DATE", "2024-01-02"}, [3]string{clock[name == "postgres"] + "(3)", clock[s.name == "postgres"] + "(6)", "2024-01-02"})
			}
			for _, c := range types {
				source, target := c[0], c[1]
				from.exec("DROP TABLE IF EXISTS f", "CREATE TABLE f (k "+source+" NOT NULL PRIMARY KEY)", "INSERT INTO f VALUES ('"+c[2]+"')")
				s.exec("DROP TABLE IF EXISTS t", "CREATE TABLE t (k "+target+" NOT NULL PRIMARY KEY)")
				var log strings.Builder
				run(t, haul.Job{Reader: from.reader("f"), Writer: s.writer(sqlcore.Target{Shard: tableT, Mode: sqlcore.Update}), Logger: slog.New(slog.NewTextHandler(&log, nil))})
				if strings.Contains(log.String(), "reading the source an extra") {
					t.Errorf("%s of %s into %s is read twice", source, name, target)
				}
			}
		}
	})
}

func TestAnIncrementDoesNotOverwriteTheHourThatIsRepeated(t *testing.T) {
	s := newStore(t, "postgres")
	newYork, err := time.LoadLocation("America/New_York")
	if err != nil {
		t.Fatal(err)
	}
	s.exec("CREATE TABLE f (k timestamptz PRIMARY KEY, n int)", "CREATE TABLE t (k timestamp PRIMARY KEY, n int)")
	job := haul.Job{
		Reader: s.reader("f"), Writer: s.writer(sqlcore.Target{Shard: tableT, Mode: sqlcore.Update}),
		Incremental: haul.Incremental{Column: "k"}, State: new(state.Memory), Zone: newYork,
	}
	for n, at := range []string{"05:10", "05:50"} {
		s.exec(fmt.Sprintf("INSERT INTO f VALUES ('2024-11-03 %s+00', %d)", at, n))
		run(t, job)
	}
	s.exec("INSERT INTO f VALUES ('2024-11-03 06:10+00', 2)")
	wantFailure(t, job, "two rows become one")
	s.want("SELECT n FROM t ORDER BY k", "0 1")
}

func TestAUniqueKeyThatWouldBecomeOneIsRefused(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE f (id INT PRIMARY KEY, code VARCHAR(9) UNIQUE)", "INSERT INTO f VALUES (1, '7'), (2, '007'), (3, NULL), (4, NULL)",
			"CREATE TABLE t (id INT, code BIGINT UNIQUE)")
		wantFailure(t, haul.Job{Reader: s.reader("f"), Writer: s.writer(sqlcore.Target{Shard: tableT, Mode: sqlcore.Update})}, "two rows become one")
	})
}

func (s store) upsert(from haul.Reader, before ...string) haul.Job {
	return haul.Job{Reader: from, Writer: s.writer(sqlcore.Target{Shard: tableT, Mode: sqlcore.Update, Before: before})}
}

func TestReplaceDoesNotDeleteARowWhoseOtherKeyBecomesEqual(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE f (id INT PRIMARY KEY, k VARCHAR(9) UNIQUE)", "INSERT INTO f VALUES (1, '1'), (2, '01')", "CREATE TABLE t (id INT PRIMARY KEY, k INT UNIQUE)")
		wantFailure(t, s.mergeUsers(s.reader("f"), sqlcore.Replace), "two rows become one")
	}, "mysql", "mariadb", "sqlite")
}

func TestKeysAreCheckedAgainstTheTableThatTheStatementsLeave(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (k VARCHAR(9) PRIMARY KEY)")
		twins := keyedBy(haul.KindString, "1", "01")
		wantFailure(t, s.upsert(twins, "DROP TABLE t", "CREATE TABLE t (k INT PRIMARY KEY)"), "two rows become one")
		run(t, s.upsert(twins, "DROP TABLE t", "CREATE TABLE t (k VARCHAR(9) PRIMARY KEY)"))
		s.want("SELECT count(*) FROM t", "2")
	})
}

func TestAKeyWithAPartThatIsNotWrittenIsChecked(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (tenant INT NOT NULL DEFAULT 1, k INT NOT NULL, PRIMARY KEY (tenant, k))")
		job := haul.Job{Reader: keyedBy(haul.KindString, "1", "01"), Writer: s.writer(sqlcore.Target{Shard: tableT, Mode: sqlcore.Update, Columns: []string{"k"}})}
		wantFailure(t, job, "two rows become one")
	}, "mysql", "mariadb", "sqlite")
}

func TestKeysThatACollationMakesEqualAreRefusedWhereNoLoaderLooks(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		from := newStore(t, "sqlite")
		from.exec("CREATE TABLE f (k VARCHAR(9) NOT NULL UNIQUE)", "CREATE TABLE g (k VARCHAR(9) PRIMARY KEY)", "INSERT INTO f VALUES ('a'), ('A')", "INSERT INTO g SELECT k FROM f")
		s.exec("CREATE TABLE t (k VARCHAR(9) " + map[bool]string{true: "COLLATE NOCASE"}[s.name == "sqlite"] + " PRIMARY KEY)")
		wantFailure(t, s.upsert(from.reader("f")), "two rows become one")
		job := s.upsert(from.reader("g"))
		job.Transforms = []haul.Transform{transform.Substr("k", 0, 9)}
		wantFailure(t, job, "two rows become one")
	}, "mysql", "mariadb", "sqlite")
}

func TestKeysThatACollationKeepsApartAreCopied(t *testing.T) {
	for _, c := range [][4]string{
		{"sqlite", "NOCASE", "Иван", "иван"}, {"sqlite", "RTRIM", "a", "A"},
		{"mysql", "utf8mb4_tr_0900_ai_ci", "SIK", "sik"}, {"mysql", "utf8mb4_0900_as_ci", "İ", "i"}, {"mysql", "utf8mb4_0900_ai_ci", "a", "a "},
	} {
		t.Run(c[1], func(t *testing.T) {
			s := newStore(t, c[0])
			s.exec("CREATE TABLE t (k VARCHAR(9) COLLATE " + c[1] + " PRIMARY KEY)")
			run(t, s.upsert(reader.Memory(haul.Schema{{Name: "k", Kind: haul.KindString, Unique: 1}}, haul.Row(c[2]), haul.Row(c[3]))))
			s.want("SELECT count(*) FROM t", "2")
		})
	}
}

func TestAFunctionWithStateSeesTheRowsOfTheCopyFirst(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (k INT PRIMARY KEY)")
		job, seen := s.upsert(keyedBy(haul.KindString, "1", "2")), map[string]int{}
		job.Transforms = []haul.Transform{transform.Keep(func(row haul.Record) bool {
			seen[row[0].String()]++
			return seen[row[0].String()] == 1
		})}
		run(t, job)
		s.want("SELECT k FROM t ORDER BY k", "1 2")
	})
}

func TestARowThatWasOverwrittenIsCopiedAgainOnceTheSourceIsMended(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE f (k VARCHAR(9) PRIMARY KEY, n INT)", "INSERT INTO f VALUES ('01', 1), ('1', 2)", "CREATE TABLE t (k INT PRIMARY KEY, n INT)")
		job := s.upsert(s.reader("f"))
		job.State, job.Transforms = new(state.Memory), []haul.Transform{transform.DropIf("n", "=", "0")}
		wantFailure(t, job, "two rows become one")
		s.exec("UPDATE f SET k = '2' WHERE n = " + s.column("SELECT n FROM t"))
		run(t, job)
		s.want("SELECT sum(n) FROM t", "3")
	})
}

func TestPlanningReadsNoKeys(t *testing.T) {
	s := newStore(t, "sqlite")
	s.exec("CREATE TABLE t (k INT PRIMARY KEY)")
	session, err := haul.Start(t.Context(), s.upsert(keyedBy(haul.KindString, "1", "01")))
	if err == nil {
		_, err = session.Plan(t.Context())
		err = errors.Join(err, session.Close(t.Context()))
	}
	if err != nil {
		t.Error(err)
	}
}

func TestKeysThatAFunctionMakesEqualFailEachTry(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (k INT PRIMARY KEY)")
		calls := 0
		dividedBy := func(n int64) haul.Job {
			job := s.upsert(keyedBy(haul.KindLong, 2, 3, 4))
			job.State, job.Transforms = new(state.Memory), []haul.Transform{transform.Func(func(row haul.Record) (haul.Record, error) {
				k, err := row[0].Long()
				calls++
				return haul.Row(k / n), err
			})}
			return job
		}
		if report := run(t, dividedBy(1)); calls != 3 || len(report.Notes) > 0 {
			t.Errorf("a function that keeps the keys was called %d times, with the notes %v", calls, report.Notes)
		}
		run(t, dividedBy(-1))
		job := dividedBy(2)
		wantFailure(t, job, "two rows become one")
		wantFailure(t, job, "two rows become one")
	})
}

func TestEachPairOfShardsIsChecked(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE f0 (k INT PRIMARY KEY)", "CREATE TABLE f1 (k VARCHAR(9) PRIMARY KEY)", "CREATE TABLE t0 (k INT PRIMARY KEY)", "CREATE TABLE t1 (k INT PRIMARY KEY)",
			"INSERT INTO f0 VALUES (1)", "INSERT INTO f1 VALUES ('1')")
		job := haul.Job{Reader: s.reader("f0", "f1"), Writer: s.writer(sqlcore.Target{Shards: []sqlcore.Shard{{Table: "t0"}, {Table: "t1"}}, Mode: sqlcore.Update})}
		run(t, job)
		s.exec("INSERT INTO f1 VALUES ('01')")
		wantFailure(t, job, "two rows become one")
	})
}

func TestAResumedRunChecksItsKeysAgain(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE f (k VARCHAR(9) PRIMARY KEY)", "INSERT INTO f VALUES ('1'), ('x')", "CREATE TABLE t (k INT PRIMARY KEY)")
		job := s.upsert(s.reader("f"))
		job.State = new(state.Memory)
		wantFailure(t, job, "rejected")
		s.exec("UPDATE f SET k = '01' WHERE k = 'x'")
		wantFailure(t, job, "two rows become one")
	})
}

func TestARowThatIsMendedInItsKeyStaysOwed(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE f (k VARCHAR(9) PRIMARY KEY, n INT)", "INSERT INTO f VALUES ('1', 1), ('3x', 2), ('5', 100000)", "CREATE TABLE t (id INT, m INT)")
		job := haul.Job{
			Reader: s.reader("f"), Writer: s.writer(sqlcore.Target{Shard: tableT, Columns: []string{"id", "m"}}),
			Incremental: haul.Incremental{Column: "n"}, State: new(state.Memory), ErrorLimit: haul.ErrorLimit{Rows: 1},
		}
		run(t, job)
		s.exec("UPDATE f SET k = '3' WHERE k = '3x'")
		if owed := run(t, job).Streams[0].Owed; owed != 1 {
			t.Errorf("%d rows are owed, and the target has %s", owed, s.column("SELECT id FROM t"))
		}
	})
}

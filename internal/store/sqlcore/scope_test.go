package sqlcore_test

import (
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/sqlite"
	"github.com/rowhaul/haul/state"
)

// days returns a source of those days, of which it reads the ones that meet a condition.
func days(t *testing.T, values, where string) (store, haul.Reader) {
	source := newStore(t, "sqlite")
	source.exec("CREATE TABLE src (n INTEGER NOT NULL)", "INSERT INTO src VALUES "+values)
	return source, sqlite.Reader{Path: source.dsn, Table: "src", Where: where}
}

func TestRunsWhoseWindowsOverlapTakeTurns(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (n INT)")
		first := begin(t, s.refresh("WHERE n >= 20250114", 20250114, 20250115))
		_, err := haul.Run(t.Context(), s.refresh("WHERE n >= 20250115", 20250115))
		wantError(t, err, haul.ErrBusy)
		must(t, first.copy())
		must(t, first.publish())
		s.want("SELECT n FROM t ORDER BY n", "20250114 20250115")
	})
}

func TestRowsOutsideThePartThatALoadReplacesFailIt(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (n INT)")
		load := func(read, deleted string) haul.Job {
			job := s.refresh("WHERE " + deleted)
			_, job.Reader = days(t, "(20250114), (7), (8)", read)
			return job
		}
		wantFailure(t, load("n < 20250115 AND n > 8", "n = 20250115"), "has 0 rows, and should have 1")
		wantFailure(t, load("N=7 OR n = 8", "n = 7"), "has 1 rows, and should have 2")

		// These only clear out other rows.
		s.exec("DELETE FROM t")
		run(t, load("n = 20250114", "n = 20241114"))
		run(t, load("n < 9", "n = 7"))
		s.want("SELECT n FROM t ORDER BY n", "7 8 20250114")
	})
}

func TestRowsOutsideTheDayAreNotHandedOnFromAStagingTable(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (n INT)", "CREATE TABLE live (n INT)", "INSERT INTO live VALUES (20250115), (1)")
		job := haul.Job{Reader: numbers(20250114, 20250115), Writer: s.writer(sqlcore.Target{
			Shard: tableT, Before: []string{"DELETE FROM t"}, After: []string{"DELETE FROM live WHERE n = 20250115", "INSERT INTO live SELECT * FROM t"},
		})}
		wantFailure(t, job, "1 of the 2 rows for")
		s.want("SELECT n FROM live ORDER BY n", "1 20250115")
		job.Reader = numbers(20250115, 20250115)
		run(t, job)
		s.want("SELECT n FROM live ORDER BY n", "1 20250115 20250115")
	})
}

// partitionByDay makes a table, and returns the statement that empties its partition for 15 January.
func (s store) partitionByDay() string {
	if s.name == "postgres" {
		s.exec("CREATE TABLE t (n INT) PARTITION BY RANGE (n)", "CREATE TABLE earlier PARTITION OF t DEFAULT",
			"CREATE TABLE t_20250115 PARTITION OF t FOR VALUES FROM (20250115) TO (MAXVALUE)")
		return "TRUNCATE t_20250115"
	}
	s.exec("CREATE TABLE t (n INT) PARTITION BY RANGE (n) (PARTITION earlier VALUES LESS THAN (20250115), PARTITION p20250115 VALUES LESS THAN MAXVALUE)")
	return "ALTER TABLE t TRUNCATE PARTITION p20250115"
}

func TestAnEmptiedPartitionIsCounted(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		job := haul.Job{Reader: numbers(20250115), Writer: s.writer(sqlcore.Target{Shard: tableT, Before: []string{s.partitionByDay()}})}
		s.exec("INSERT INTO t VALUES (1)")
		run(t, job)
		run(t, job)
		s.want("SELECT n FROM t ORDER BY n", "1 20250115")

		doubled := begin(t, job)
		must(t, doubled.copy())
		s.exec("INSERT INTO t VALUES (20250115)")
		wantError(t, doubled.publish(), haul.ErrSuperseded)
		must(t, doubled.Close(t.Context()))

		job.Reader = numbers(20250114, 20250115)
		wantFailure(t, job, "has 1 rows, and should have 2")
	}, serverNames...)
}

func TestAnIncrementMayEmptyItsDaysPartition(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		source, in := days(t, "(20250115)", "")
		job := haul.Job{
			Reader: in, Writer: s.writer(sqlcore.Target{Shard: tableT, Before: []string{s.partitionByDay()}}),
			State: new(state.Memory), Incremental: haul.Incremental{Column: "n"},
		}
		run(t, job)
		source.exec("INSERT INTO src VALUES (20250116)")
		run(t, job)
		s.want("SELECT n FROM t ORDER BY n", "20250115 20250116")
	}, serverNames...)
}

func TestDroppingAnOldPartitionLeavesALoadAlone(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.partitionByDay()
		s.exec("INSERT INTO t VALUES (1)")
		drop := "ALTER TABLE t DROP PARTITION earlier"
		if s.name == "postgres" {
			drop = "DROP TABLE earlier"
		}
		run(t, haul.Job{Reader: numbers(20250115), Writer: s.writer(sqlcore.Target{Shard: tableT, Before: []string{drop}})})
		s.want("SELECT n FROM t", "20250115")
	}, serverNames...)
}

func TestLoadsThatAreRightAreNotTakenForStrays(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (n INT)")
		load := func(day, deleted string, after ...string) haul.Stream {
			_, source := days(t, "(20250114), (20250115)", "n = "+day)
			return haul.Stream{Reader: source, Writer: s.writer(sqlcore.Target{Shard: tableT, Before: []string{"DELETE FROM t WHERE " + deleted}, After: after})}
		}
		for want, streams := range map[string][]haul.Stream{
			"20250114 20250115": {load("20250114", "n = 20250114"), load("20250115", "n = 20250115")},
			"20250115":          {load("20250115", "n <> 20250115")},
			"-20250115":         {load("20250115", "n = -20250115", "UPDATE t SET n = -n")},
		} {
			s.exec("DELETE FROM t")
			run(t, haul.Job{Streams: streams})
			s.want("SELECT n FROM t ORDER BY n", want)
		}
	})
}

func TestAWindowThatTheServerWorksOutMustHoldAllRows(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (d DATE)")
		source := reader.Memory(haul.Schema{{Name: "d"}}, haul.Row("2001-01-01"), haul.Row("2099-01-01"))
		w := s.writer(sqlcore.Target{Shard: tableT, Before: []string{"DELETE FROM t WHERE d > current_date"}})
		wantFailure(t, haul.Job{Reader: source, Writer: w}, "has 1 rows, and should have 2")
	})
}

func TestAStagedIncrementMayDeleteOnlyByAKey(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (n INT, code INT, day DATE)", "CREATE TABLE live (n INT, code INT, day DATE)")
		source := newStore(t, "sqlite")
		source.exec("CREATE TABLE src (id INTEGER PRIMARY KEY, code INT UNIQUE, day DATE)", "INSERT INTO src VALUES (1, 1, '2025-01-15')")
		for _, in := range []haul.Reader{source.reader("src"), source.query("SELECT id, code, day FROM src")} {
			for _, by := range []string{"n", "code", "day"} {
				s.exec("DELETE FROM live")
				job := haul.Job{Reader: in, State: new(state.Memory), Incremental: haul.Incremental{Column: "id"}, Writer: s.writer(sqlcore.Target{
					Shard: tableT, Columns: []string{"n", "code", "day"}, Before: []string{"DELETE FROM t"},
					After: []string{"DELETE FROM live WHERE " + by + " IN (SELECT " + by + " FROM t)", "INSERT INTO live SELECT * FROM t"},
				})}
				if by == "day" {
					wantFailure(t, job, "may have rows that earlier increments have delivered")
					job.Incremental = haul.Incremental{}
				}
				run(t, job)
				s.want("SELECT n FROM live", "1")
			}
		}
	})
}

func TestClearingOutOldRowsDoesNotExcuseAnUpsert(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (n INT, c INT, UNIQUE (n, c))")
		w := s.writer(sqlcore.Target{Shard: tableT, Mode: sqlcore.Update, Before: []string{"DELETE FROM t WHERE n < 20240101"}})
		wantFailure(t, haul.Job{Reader: reader.Memory(haul.Schema{{Name: "n"}, {Name: "c"}}, haul.Row(20250115, nil)), Writer: w}, "NULL in the unique key")
	})
}

func TestTwoDaysAreVerifiedSideBySide(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (n INT NOT NULL PRIMARY KEY)")
		job := s.refresh("WHERE n = 1", 1)
		job.Verify = true
		first := begin(t, job)
		run(t, s.refresh("WHERE n = 2", 2))
		must(t, first.copy())
		must(t, first.publish())
	})
}

func TestAnIncrementMayClearOutOnlyRowsThatAreOld(t *testing.T) {
	s := newStore(t, "sqlite")
	s.exec("CREATE TABLE t (n INT)")
	for age, refused := range map[int]bool{0: true, 30: false} {
		s.exec("DELETE FROM t", "INSERT INTO t VALUES (20010101)")
		job := s.refresh("WHERE n <= " + time.Now().AddDate(0, 0, -age).Format("20060102"))
		_, job.Reader = days(t, "(20020202)", "")
		job.State, job.Incremental = new(state.Memory), haul.Incremental{Column: "n"}
		run(t, job)
		job.Writer = s.refresh("WHERE n <= " + time.Now().AddDate(0, 0, 1-age).Format("20060102")).Writer
		if _, err := haul.Run(t.Context(), job); err != nil != refused {
			t.Errorf("%d days ago: got %v", age, err)
		}
	}
}

package sqlcore_test

import (
	"errors"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
	"github.com/rowhaul/haul/mysql"
	"github.com/rowhaul/haul/postgres"
	"github.com/rowhaul/haul/sqlite"
)

// selecting returns a reader of the table a.
func (s store) selecting(where, splitKey string, columns ...string) haul.Reader {
	switch s.name {
	case "postgres":
		return postgres.Reader{DSN: s.dsn, Table: "a", Columns: columns, Where: where, SplitKey: splitKey}
	case "sqlite":
		return sqlite.Reader{Path: s.dsn, Table: "a", Columns: columns, Where: where, SplitKey: splitKey}
	}
	return mysql.Reader{DSN: s.dsn, Table: "a", Columns: columns, Where: where, SplitKey: splitKey}
}

func (s store) sixRows() {
	s.exec("CREATE TABLE a (id INT PRIMARY KEY, g INT NOT NULL)", "INSERT INTO a VALUES (1, 1), (2, 2), (3, 1), (4, 2), (5, 1), (6, 2)")
}

func TestColumnsThatLookAtOtherRowsAreReadInOneSplit(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.sixRows()
		s.exec("CREATE TABLE t (n INT)")
		for column, want := range map[string]string{"distinct g": "1 2", "count(*)": "6", "row_number() over (order by id)": "1 2 3 4 5 6", "abs(g)": "1 1 1 2 2 2"} {
			job := s.refresh("")
			job.Reader, job.SplitRows = s.selecting("", "id", column), 2
			if splits := run(t, job).Streams[0].Splits; splits > 1 != (column == "abs(g)") {
				t.Errorf("%s is read in %d splits", column, splits)
			}
			s.want("SELECT n FROM t ORDER BY n", want)
		}
	})
}

func TestATableIsNotCutWhereThatCouldChangeTheResult(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.sixRows()
		s.exec("CREATE TABLE t (id INT PRIMARY KEY, g INT)", "CREATE TABLE latest (id INT, g INT PRIMARY KEY)")
		const recent = "current_timestamp > '2020-01-01'"
		for _, c := range []struct {
			table, where, splitKey string
			cut                    bool
		}{
			{"t", "", "", s.name != "sqlite"}, // whose writer would wait for the one transaction
			{"t", "id > (SELECT coalesce(max(id), 0) FROM t)", "id", false},
			{"t", recent, "", false},
			{"t", recent, "id", true},
			{"t", "'now' <> ''", "", false},
			{"t", "", "id % 10", false},
			{"latest", "", "", false},
			{"latest", "", "id", true},
		} {
			w := s.writer(sqlcore.Target{Shard: sqlcore.Shard{Table: c.table}, Mode: sqlcore.Update})
			session, err := haul.Start(t.Context(), haul.Job{Reader: s.selecting(c.where, c.splitKey), Writer: w, SplitRows: 2})
			must(t, err)
			plan, err := session.Plan(t.Context())
			must(t, errors.Join(err, session.Close(t.Context())))
			if splits := len(plan.Streams[0].Splits); splits > 1 != c.cut {
				t.Errorf("%+v has %d splits", c, splits)
			}
		}
	})
}

func TestShardsThatShareKeysAreNotMerged(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		for _, table := range []string{"a", "b", "c", "t"} {
			s.exec("CREATE TABLE " + table + " (id INT PRIMARY KEY, shard INT NOT NULL)")
		}
		s.exec("INSERT INTO a VALUES (1, 1), (3, 1)", "INSERT INTO b VALUES (2, 2)", "INSERT INTO c VALUES (3, 3)",
			"CREATE TABLE wide (id INT, shard INT, PRIMARY KEY (id, shard))")
		merge := func(target string, shards ...string) haul.Job {
			return haul.Job{Reader: s.reader(shards...), Writer: s.writer(sqlcore.Target{Shard: sqlcore.Shard{Table: target}, Mode: sqlcore.Update})}
		}
		run(t, merge("t", "a", "b"))
		job := merge("t", "a", "b", "c")
		wantFailure(t, job, "a row with the same id")
		s.want("SELECT shard FROM t ORDER BY id", "1 2 1")
		job.SharedTargets = true
		run(t, job)
		run(t, merge("wide", "a", "b", "c"))
		s.want("SELECT count(*) FROM wide", "4")

		// With no key to sample, only the count can tell.
		s.exec("CREATE TABLE d AS SELECT * FROM c")
		w := s.writer(sqlcore.Target{Shard: tableT, Mode: sqlcore.Update, Before: []string{"DELETE FROM t"}})
		wantFailure(t, haul.Job{Reader: s.reader("a", "d"), Writer: w}, "has 2 rows, and should have 3")
	})
}

func TestARowThatEveryShardHasMayBeLeftOut(t *testing.T) {
	s := newStore(t, "sqlite")
	for _, table := range []string{"a", "b", "t"} {
		s.exec("CREATE TABLE " + table + " (id INTEGER PRIMARY KEY)")
	}
	s.exec("INSERT INTO a VALUES (1), (2)", "INSERT INTO b VALUES (1), (3)")
	source := sqlite.Reader{Path: s.dsn, Shards: []sqlite.Shard{{Table: "a"}, {Table: "b"}}, Where: "id > 1"}
	run(t, haul.Job{Reader: source, Writer: s.writer(sqlcore.Target{Shard: tableT, Mode: sqlcore.Replace})})
	s.want("SELECT id FROM t", "2 3")
}

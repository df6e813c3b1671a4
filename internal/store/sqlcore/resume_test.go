package sqlcore_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
	"github.com/rowhaul/haul/internal/store/sqlcore"
	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/mysql"
	"github.com/rowhaul/haul/state"
)

const countMarkers = "SELECT count(*) FROM " + sqlcore.MarkerTable

// prepared returns a resumable job's session and plan.
func prepared(t *testing.T, job haul.Job) (*haul.Session, haul.Plan) {
	t.Helper()
	job.Resumable, job.Retry.Attempts = true, 1
	session, err := haul.Start(t.Context(), job)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = session.Close(context.Background()) })
	plan, err := session.Plan(t.Context())
	if err == nil {
		plan, err = session.Prepare(t.Context(), plan)
	}
	if err != nil {
		t.Fatal(err)
	}
	return session, plan
}

// failAt fails the attempt that meets a number, until that is changed.
type failAt struct{ n *int64 }

func (f failAt) Bind(schema haul.Schema, _ haul.Env) (haul.Schema, func(haul.Record) (haul.Record, error), error) {
	return schema, func(record haul.Record) (haul.Record, error) {
		if record[0] == haul.Long(*f.n) {
			panic("cut off")
		}
		return record, nil
	}, nil
}

func TestOnlyAResumableLoadMakesTheMarkerTable(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (n INT)")
		job := haul.Job{Reader: numbers(1), Writer: s.writer(sqlcore.Target{Shard: tableT}), Verify: true}
		run(t, job)
		if _, err := s.pool.ExecContext(t.Context(), countMarkers); err == nil {
			t.Error("there is a marker table")
		}
		job.State, job.Verify = new(state.Memory), false
		run(t, job)
		s.want(countMarkers, "0")
	})
}

func TestStatementsRunOnceAndCanBeMended(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (n INT)")
		setting, alone := "SET @x = 1", "ANALYZE TABLE t"
		switch s.name {
		case "postgres":
			setting, alone = "SET lock_timeout = '1min'", "VACUUM t"
		case "sqlite":
			setting, alone = "PRAGMA cache_size = 100", "VACUUM"
		}
		target := sqlcore.Target{
			Shard:  tableT,
			Before: []string{setting, "INSERT INTO @table VALUES (10)", "INSERT INTO @table VALUES (10)", "CREATE TABLE made (n INT)", "DELETE FROM typo"},
			After:  []string{alone, "INSERT INTO t VALUES (20)", "BEGIN", "INSERT INTO t VALUES (30)", "DELETE FROM typo", "COMMIT"},
		}
		job := haul.Job{Reader: numbers(1, 2), Writer: s.writer(target), State: new(state.Memory)}
		wantFailure(t, job, "statement 5 before the load")
		target.Before[4] = ""
		wantFailure(t, job, "statement 5 after the load")
		s.want("SELECT n FROM t ORDER BY n", "1 2 10 10 20")

		target.After = append([]string{"CREATE TABLE typo (n INT)"}, target.After...)
		job.Writer = s.writer(target)
		run(t, job)
		s.want("SELECT n FROM t ORDER BY n", "1 2 10 10 20 30")
		s.want(countMarkers, "0")
	})
}

func TestSettingsAreMadeAgainForTheStatementsThatRemain(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (n INT)")
		after := []string{"/* why */ SET @n = 7", "USE information_schema", "INSERT INTO nowhere VALUES (@n)"}
		var home string
		if err := s.pool.QueryRowContext(t.Context(), "SELECT DATABASE()").Scan(&home); err != nil {
			t.Fatal(err)
		}
		job := haul.Job{Reader: numbers(1), Writer: s.writer(sqlcore.Target{Shard: tableT, After: after}), State: new(state.Memory)}
		wantFailure(t, job, "statement 3 after")
		after[2] = "INSERT INTO " + home + ".t VALUES (@n)"
		run(t, job)
		s.want("SELECT n FROM t ORDER BY n", "1 7")
	}, "mysql", "mariadb")
}

func TestLostMarkersAreAnError(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (n INT)")
		last := int64(3)
		job := haul.Job{
			Reader: numbers(1, 2, 3), Transforms: []haul.Transform{failAt{&last}}, Writer: s.writer(sqlcore.Target{Shard: tableT}),
			State: new(state.Memory), SplitRows: 1, Workers: 1,
		}
		wantFailure(t, job, "cut off")
		last = 0
		for _, loss := range []string{"DELETE FROM ", "DROP TABLE "} {
			s.exec(loss + sqlcore.MarkerTable)
			wantFailure(t, job, "nobody can tell which rows")
		}
		s.want("SELECT n FROM t ORDER BY n", "1 2")
		if found, err := haul.Abandon(t.Context(), job); !found || err != nil {
			t.Errorf("abandoning gave %v, %v", found, err)
		}
	})
}

func TestATableThatACrashEmptiesTakesNoState(t *testing.T) {
	for name, c := range map[string]struct{ stores, setUp []string }{
		"memory":   {[]string{"mysql", "mariadb"}, []string{"CREATE TABLE t (n INT PRIMARY KEY) ENGINE MEMORY"}},
		"unlogged": {[]string{"postgres"}, []string{"CREATE UNLOGGED TABLE t (n INT PRIMARY KEY)"}},
		"an unlogged partition": {[]string{"postgres"}, []string{
			"CREATE TABLE t (n INT PRIMARY KEY) PARTITION BY LIST (n)",
			"CREATE TABLE rest PARTITION OF t DEFAULT PARTITION BY LIST (n)",
			"CREATE UNLOGGED TABLE leaf PARTITION OF rest DEFAULT",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			eachStore(t, func(t *testing.T, s store) {
				s.exec(c.setUp...)
				job := haul.Job{Reader: numbers(1, 2), Writer: s.writer(sqlcore.Target{Shard: tableT, Mode: sqlcore.Update}), State: new(state.Memory)}
				wantFailure(t, job, "a crash of the server empties t")
				s.want("SELECT count(*) FROM t", "0")
				job.State = nil
				run(t, job)
				s.want("SELECT n FROM t ORDER BY n", "1 2")
			}, c.stores...)
		})
	}
}

func TestARefusalThatFollowsTheStatementsSaysThatTheyRan(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (n INT)")
		out := s.writer(sqlcore.Target{Shard: tableT, Before: []string{"ALTER TABLE t SET UNLOGGED"}})
		wantFailure(t, haul.Job{Reader: numbers(1, 2), Writer: out, State: new(state.Memory)},
			"the statements before the load have run, and then: the run could not be resumed without losing rows")
	}, "postgres")
}

func TestASplitWithOnlyBadRowsIsMarked(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (n INT CHECK (n > 0))")
		for _, values := range [][]int{{}, {-1, -2}} {
			reported := 0
			session, plan := prepared(t, haul.Job{
				Reader: numbers(values...), Writer: s.writer(sqlcore.Target{Shard: tableT}), ErrorLimit: haul.ErrorLimit{Fraction: 1},
				OnReject: func(haul.Rejection) error {
					reported++
					return nil
				},
			})
			for resumed := range 2 {
				result, err := session.RunSplit(t.Context(), plan, 0, haul.Split{})
				if err != nil || result.Resumed != resumed || int(result.Rejected) != len(values) || reported != len(values) {
					t.Errorf("got %+v, %v and %d reported rows", result.Stats, err, reported)
				}
			}
		}
	})
}

func TestShardsAreCreatedAndResumed(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE a (n INT)", "CREATE TABLE b (n INT)", "INSERT INTO a VALUES (1), (1)", "INSERT INTO b VALUES (2), (3)")
		last, source := int64(3), s.reader("a", "b")
		s = newStore(t, s.name)
		job := haul.Job{
			Reader: source, Transforms: []haul.Transform{failAt{&last}}, State: new(state.Memory), Workers: 1, Verify: true,
			Writer: s.writer(sqlcore.Target{Shards: []sqlcore.Shard{{Table: "x"}, {Table: "y"}}, CreateTable: true, After: []string{"INSERT INTO @table VALUES (9)"}}),
		}
		wantFailure(t, job, "cut off")
		last = 0
		if report := run(t, job); report.Resumed != 1 || report.Written != 4 {
			t.Errorf("got %+v", report.Stats)
		}
		s.want("SELECT n FROM x ORDER BY n", "1 1 9")
		s.want("SELECT n FROM y ORDER BY n", "2 3 9")
		s.want(countMarkers, "0")
	})
}

// frozenSink returns a sink that has sent rows, and has not committed.
func frozenSink(t *testing.T, w haul.Writer, plan haul.Plan) haul.Sink {
	t.Helper()
	env := haul.Env{RunID: plan.RunID, Workers: 1, Logger: slog.New(slog.DiscardHandler)}
	started, err := w.(haul.WriterStarter).StartWriter(t.Context(), env)
	if err != nil {
		t.Fatal(err)
	}
	task := table.QuietTask(env)
	task.Load, task.Seal = plan.Streams[0].Load, func() (json.RawMessage, error) { return json.RawMessage("{}"), nil }
	sink, err := started.Open(t.Context(), *task)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = sink.Abort(context.Background())
		_ = started.Close(context.Background())
	})
	// The second chunk is sent only when the first is in the table.
	for n := range 2 * sqlcore.MaxChunkRows {
		if err := sink.Write(t.Context(), []haul.Record{haul.Row(n)}); err != nil {
			t.Fatal(err)
		}
	}
	return sink
}

func TestASuccessorEndsAFrozenWorkersTransaction(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (n INT PRIMARY KEY)")
		w := s.writer(sqlcore.Target{Shard: tableT})
		session, plan := prepared(t, haul.Job{Reader: numbers(1, 2), Writer: w})
		frozen := frozenSink(t, w, plan)
		if _, err := session.RunSplit(t.Context(), plan, 0, plan.Streams[0].Splits[0]); err != nil {
			t.Fatal(err)
		}
		if _, err := frozen.Commit(t.Context()); !errors.Is(err, haul.ErrRetryable) {
			t.Errorf("the frozen worker's commit gave %v", err)
		}
		s.want("SELECT count(*) FROM t", "2")
	}, "mysql", "mariadb", "postgres")
}

func TestNothingCommitsAfterForget(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (n INT)")
		// With no key, the split stays one transaction.
		w := s.writer(sqlcore.Target{Shard: tableT, TransactionRows: 100})
		session, plan := prepared(t, haul.Job{Reader: numbers(1), Writer: w})
		frozen := frozenSink(t, w, plan)
		if err := session.Forget(t.Context(), plan); err != nil {
			t.Fatal(err)
		}
		if _, err := frozen.Commit(t.Context()); err == nil || !strings.Contains(err.Error(), "the run is over") {
			t.Errorf("the commit gave %v", err)
		}
		s.want("SELECT count(*) FROM t", "0")
	}, "mysql", "mariadb", "postgres")
}

func TestAKeyedSplitCommitsInParts(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (n INT PRIMARY KEY)")
		w := s.writer(sqlcore.Target{Shard: tableT, Mode: sqlcore.Update, TransactionRows: sqlcore.MaxChunkRows})
		_, plan := prepared(t, haul.Job{Reader: numbers(1), Writer: w})
		frozenSink(t, w, plan)
		s.want("SELECT count(*) FROM t", fmt.Sprint(sqlcore.MaxChunkRows))
		s.want("SELECT step FROM "+sqlcore.MarkerTable, "run")
	}, "mysql", "postgres")
}

func TestWhatCannotBeResumedIsRefusedFirst(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		db.Exec("CREATE TABLE t (n INT PRIMARY KEY)", "CREATE TABLE old (n INT PRIMARY KEY) ENGINE MyISAM", "INSERT INTO t VALUES (5)")
		wipe := []string{"DELETE FROM t"}
		for part, w := range map[string]mysql.Writer{
			"old has no transactions":    {DSN: db.DSN, Table: "old", Before: wipe},
			"keeps its markers in":       {DSN: db.As("ALL ON t").DSN, Table: "t", Before: wipe},
			"LOCK TABLES":                {DSN: db.DSN, Table: "t", Before: wipe, After: []string{"LOCK TABLES t WRITE"}},
			"have a BEGIN and no COMMIT": {DSN: db.DSN, Table: "t", Before: wipe, After: []string{"BEGIN"}},
		} {
			wantFailure(t, haul.Job{Reader: numbers(1), Writer: w, State: new(state.Memory)}, part)
		}
		if got := db.Value("SELECT n FROM t"); got != "5" {
			t.Errorf("the table holds %q", got)
		}

		run(t, haul.Job{Reader: numbers(1), Writer: mysql.Writer{DSN: db.DSN, Table: "old", Mode: mysql.Replace}, State: new(state.Memory)})
		modest := db.As("SELECT, INSERT ON t", "SELECT, INSERT, DELETE ON "+sqlcore.MarkerTable)
		run(t, haul.Job{Reader: numbers(1), Writer: mysql.Writer{DSN: modest.DSN, Table: "t"}, State: new(state.Memory)})
	})
}

func TestTraitsNameTheTargetAndNoPassword(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (n INT NOT NULL PRIMARY KEY)", "CREATE TABLE u (n INT)")
		seen := map[string]bool{}
		for _, c := range []struct {
			table string
			mode  sqlcore.Mode
			keyed bool
		}{{"t", sqlcore.Insert, false}, {"t", sqlcore.Ignore, true}, {"u", sqlcore.Ignore, false}, {"new", sqlcore.Ignore, true}} {
			w := s.writer(sqlcore.Target{Shard: sqlcore.Shard{Table: c.table}, Mode: c.mode, CreateTable: true})
			started, err := w.(haul.WriterStarter).StartWriter(t.Context(), haul.Env{Logger: slog.New(slog.DiscardHandler)})
			if err != nil {
				t.Fatal(err)
			}
			err = started.(haul.Checker).Check(t.Context(), haul.Load{Schema: haul.Schema{{Name: "n", Kind: haul.KindLong, Key: 1, KeyOf: 1}}, Tables: 1})
			traits := started.(haul.WriterWithTraits).WriterTraits()
			if err = errors.Join(err, started.Close(t.Context())); err != nil || traits.Keyed != c.keyed || seen[traits.Identity] || strings.Contains(traits.Identity, "secret") {
				t.Errorf("%v: got %+v, %v", c, traits, err)
			}
			seen[traits.Identity] = true
		}
	})
}

func TestAPrepareThatWakesAfterTheEndChangesNothing(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (n INT)")
		w := s.writer(sqlcore.Target{Shard: tableT, Before: []string{"DELETE FROM t"}})
		session, plan := prepared(t, haul.Job{Reader: numbers(1), Writer: w, Distributed: true})
		s.exec("INSERT INTO t VALUES (1)", "INSERT INTO "+sqlcore.MarkerTable+" VALUES ('(ended)', 0, 'old', '2020-01-01')")
		if err := errors.Join(session.Forget(t.Context(), plan), session.Forget(t.Context(), plan)); err != nil {
			t.Fatal(err)
		}
		if _, err := session.Prepare(t.Context(), plan); err == nil || !strings.Contains(err.Error(), "is over") {
			t.Errorf("the late Prepare gave %v", err)
		}
		s.want("SELECT n FROM t", "1")
		s.want("SELECT step FROM "+sqlcore.MarkerTable, plan.RunID)
	}, "mysql", "mariadb", "postgres")
}

func TestStreamsIntoOneEmptyTableAreVerifiedTogether(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (n INT)")
		w := s.writer(sqlcore.Target{Shard: tableT})
		run(t, haul.Job{Streams: []haul.Stream{{Reader: numbers(1, 2), Writer: w}, {Reader: numbers(2, 3, 4), Writer: w}}, Verify: true})
	})
}

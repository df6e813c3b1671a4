package sqlcore_test

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
	"github.com/rowhaul/haul/internal/test/testenv"
	"github.com/rowhaul/haul/mysql"
	"github.com/rowhaul/haul/postgres"
	"github.com/rowhaul/haul/state"
)

// breakable returns the store with a function that breaks the connections which are open.
func (s store) breakable() (_ store, breakAll func()) {
	var era atomic.Int64
	return s.via(func() testenv.Filter {
		born := era.Load()
		return func(bool, []byte) testenv.Action {
			if born != era.Load() {
				return testenv.Cut
			}
			return testenv.Pass
		}
	}), func() { era.Add(1) }
}

// underWay is a run that has been prepared.
type underWay struct {
	*haul.Session
	t       *testing.T
	plan    haul.Plan
	results []haul.Result
}

func begin(t *testing.T, job haul.Job) *underWay {
	t.Helper()
	job.Retry.Attempts = 1
	session, err := haul.Start(t.Context(), job)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = session.Close(context.Background()) })
	u := &underWay{Session: session, t: t}
	if u.plan, err = session.Plan(t.Context()); err == nil {
		u.plan, err = session.Prepare(t.Context(), u.plan)
	}
	if err != nil {
		t.Fatal(err)
	}
	return u
}

func (u *underWay) copy() error {
	for i, stream := range u.plan.Streams {
		for _, split := range stream.Splits {
			result, err := u.RunSplit(u.t.Context(), u.plan, i, split)
			if err != nil {
				return err
			}
			u.results = append(u.results, result)
		}
	}
	return nil
}

func (u *underWay) publish() error {
	_, err := u.Publish(u.t.Context(), u.plan, u.results)
	return err
}

// moveOn goes on in another session, as the next step on Temporal does.
func (u *underWay) moveOn(job haul.Job) {
	u.t.Helper()
	must(u.t, u.Close(u.t.Context()))
	job.RunID, job.Retry.Attempts = u.plan.RunID, 1
	session, err := haul.Start(u.t.Context(), job)
	must(u.t, err)
	u.t.Cleanup(func() { _ = session.Close(context.Background()) })
	u.Session = session
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s store) refresh(condition string, values ...int) haul.Job {
	return haul.Job{Reader: numbers(values...), Writer: s.writer(sqlcore.Target{Shard: tableT, Before: []string{"DELETE FROM t " + condition}})}
}

func TestOneRunAtATimeReplacesATable(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (n INT)")
		first := begin(t, s.refresh("", 1, 2))
		must(t, first.copy())
		_, err := haul.Run(t.Context(), s.refresh("WHERE 1 = 1", 3))
		wantError(t, err, haul.ErrBusy)
		must(t, first.publish())
		s.want("SELECT n FROM t ORDER BY n", "1 2")
		must(t, first.Close(t.Context()))

		// Two days of a backfill may overlap.
		second := begin(t, s.refresh("WHERE n = 1", 1))
		run(t, s.refresh("WHERE n = 2", 2))
		must(t, second.copy())
		must(t, second.publish())
		must(t, second.Close(t.Context()))
		s.want("SELECT n FROM t ORDER BY n", "1 2")
		if left, _ := filepath.Glob(s.dsn + "-haul-*"); len(left) > 0 {
			t.Errorf("%s are left", left)
		}
	})
}

func TestARunThatHasLostItsLockCommitsNothing(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (n INT)")
		far, breakAll := s.breakable()
		first := begin(t, far.refresh("WHERE n > 0", 1, 2)) // which is not staged
		breakAll()
		if err := first.copy(); err == nil || !strings.Contains(err.Error(), "is lost") {
			t.Errorf("got %v", err)
		}
		run(t, s.refresh("", 3))
		s.want("SELECT n FROM t", "3")
	}, serverNames...)
}

func TestAResumableRunTakesALostLockAgain(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (n INT)")
		far, breakAll := s.breakable()
		job := far.refresh("", 1, 2)
		job.Resumable = true
		first := begin(t, job)
		breakAll()
		must(t, first.copy())
		_, err := haul.Run(t.Context(), s.refresh("", 3))
		wantError(t, err, haul.ErrBusy)
		must(t, first.publish())
		s.want("SELECT n FROM t ORDER BY n", "1 2")
	}, serverNames...)
}

func TestTheLocksOfManyTablesShareAConnection(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		var lockers atomic.Int64
		far := s.via(func() testenv.Filter {
			count := sync.OnceFunc(func() { lockers.Add(1) })
			return func(toServer bool, data []byte) testenv.Action {
				if toServer && (bytes.Contains(data, []byte("haul.table.")) || bytes.Contains(data, []byte("pg_try_advisory_lock(x"))) {
					count()
				}
				return testenv.Pass
			}
		})
		var job haul.Job
		for i := range 5 {
			w := far.writer(sqlcore.Target{Shard: sqlcore.Shard{Table: fmt.Sprint("t", i)}, CreateTable: true, Before: []string{"DELETE FROM @table"}})
			job.Streams = append(job.Streams, haul.Stream{Reader: numbers(i), Writer: w})
		}
		run(t, job)
		if lockers.Load() != 1 {
			t.Errorf("%d connections took locks", lockers.Load())
		}
	}, "mariadb", "postgres")
}

func TestAPoolOfTwoSufficesToReplaceATable(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.fillWide()
		s.pool.SetMaxOpenConns(2)
		job := func(table string) haul.Job {
			r, _ := s.pooled("", false)
			wipe := []string{"DELETE FROM @table"}
			if s.name == "postgres" {
				return haul.Job{Reader: r, Writer: postgres.Writer{DB: s.pool, Table: table, CreateTable: true, Before: wipe}}
			}
			return haul.Job{Reader: r, Writer: mysql.Writer{DB: s.pool, Table: table, CreateTable: true, Before: wipe}}
		}
		first := begin(t, job("a"))
		_, err := haul.Run(t.Context(), job("a"))
		wantError(t, err, haul.ErrBusy)
		run(t, job("b"))
		must(t, first.copy())
		must(t, first.publish())
		must(t, first.Close(t.Context()))
		if stats := s.pool.Stats(); stats.InUse != 0 || stats.MaxOpenConnections != 2 {
			t.Errorf("the pool is left with %+v", stats)
		}
		s.want("SELECT count(*) FROM a UNION ALL SELECT count(*) FROM b", "24000 24000")
	}, "mysql", "postgres")
}

func TestAnOvertakenRunGoesNoFurther(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (n INT)", "CREATE TABLE log (n INT)")
		job := haul.Job{Reader: numbers(1, 2), Resumable: true, Writer: s.writer(sqlcore.Target{
			Shard: tableT, Before: []string{"DELETE FROM t"}, After: []string{"INSERT INTO log VALUES (1)"},
		})}
		for _, copied := range []bool{false, true} {
			first := begin(t, job)
			first.moveOn(job)
			if copied {
				must(t, first.copy())
			}
			// It leaves as many rows, so that no count would tell.
			run(t, s.refresh("", 3, 4))
			if copied {
				wantError(t, first.publish(), haul.ErrSuperseded)
			} else {
				wantError(t, first.copy(), haul.ErrSuperseded)
			}
			must(t, first.Forget(t.Context(), first.plan))
			must(t, first.Close(t.Context()))
			s.want("SELECT n FROM t UNION ALL SELECT n FROM log ORDER BY n", "3 4")
			s.want(countMarkers, "0")
		}
	})
}

func TestAResumeAfterARunWithoutAStateDoesNotDouble(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (n INT)")
		last, job := int64(3), s.refresh("", 1, 2, 3)
		job.Transforms, job.State, job.SplitRows = []haul.Transform{failAt{&last}}, new(state.Memory), 1
		wantFailure(t, job, "cut off")
		run(t, s.refresh("", 7, 8))
		last = 0
		run(t, job)
		s.want("SELECT n FROM t ORDER BY n", "1 2 3")
		s.want(countMarkers, "0")
	})
}

func TestTheFenceSparesOtherPartsAndTheJobsOwnStreams(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (n INT)")
		job := haul.Job{Resumable: true, Streams: []haul.Stream{
			{Reader: numbers(1), Writer: s.refresh("WHERE n < 3").Writer},
			{Reader: numbers(2), Writer: s.refresh("WHERE n < 3").Writer},
		}}
		first := begin(t, job)
		first.moveOn(job)
		run(t, s.refresh("WHERE n = 3", 3))
		must(t, first.copy())
		must(t, first.publish())
		s.want("SELECT n FROM t ORDER BY n", "1 2 3")
	})
}

func TestALoadFailsIfACrashMayHaveEmptiedItsTable(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		if s.name == "postgres" {
			s.exec("CREATE UNLOGGED TABLE t (n INT PRIMARY KEY)")
		} else {
			s.exec("CREATE TABLE t (n INT PRIMARY KEY) ENGINE MEMORY")
		}
		s.exec("CREATE VIEW inner_view AS SELECT n FROM t", "CREATE VIEW v AS SELECT n FROM inner_view")
		far, breakAll := s.breakable()
		for i, table := range []string{"t", "v"} {
			job := haul.Job{Reader: numbers(i), Writer: far.writer(sqlcore.Target{Shard: sqlcore.Shard{Table: table}})}
			load := begin(t, job)
			must(t, load.copy())
			breakAll()
			wantError(t, load.publish(), haul.ErrSuperseded)
			job.State = new(state.Memory)
			wantFailure(t, job, "a crash of the server empties")
		}
	}, serverNames...)
}

// cutAfter returns the store with a connection that breaks, once, in place of the reply to a statement.
func (s store) cutAfter(statement string) store {
	var cut atomic.Bool
	return s.via(func() testenv.Filter {
		armed := false
		return func(toServer bool, data []byte) testenv.Action {
			const query = "\x03" // the command's number; a rehearsal has another
			if !toServer && armed && !cut.Swap(true) {
				return testenv.Cut
			}
			armed = toServer && bytes.Contains(data, []byte(query+statement))
			return testenv.Pass
		}
	})
}

func TestAStatementThatMayHaveTakenEffectIsNotRepeated(t *testing.T) {
	for statement, want := range map[string]string{
		"RENAME TABLE live TO old, t TO live, old TO t": "1",
		"INSERT INTO plain SELECT * FROM t":             "1 9",
	} {
		t.Run(statement[:6], func(t *testing.T) {
			eachStore(t, func(t *testing.T, s store) {
				s.exec("CREATE TABLE t (n INT)", "CREATE TABLE live (n INT)", "CREATE TABLE plain (n INT) ENGINE MyISAM", "INSERT INTO live VALUES (9)")
				far, target := s.cutAfter(statement), sqlcore.Target{Shard: tableT, Before: []string{"TRUNCATE t"}, After: []string{statement}}
				job := haul.Job{Reader: numbers(1), Writer: far.writer(target), State: new(state.Memory)}
				wantFailure(t, job, "statement 1 after the load")
				wantFailure(t, job, "may have taken effect")
				target.After = nil
				job.Writer = far.writer(target)
				run(t, job)
				s.want("SELECT n FROM live UNION ALL SELECT n FROM plain ORDER BY n", want)
				s.want(countMarkers, "0")
			}, "mysql", "mariadb")
		})
	}
}

func TestStatementsThatAreSafeToRepeatAre(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (n INT)", "CREATE TABLE log (n INT)")
		before, undone, refused := "TRUNCATE t", "INSERT INTO log SELECT * FROM t", "RENAME TABLE later TO done"
		w := s.cutAfter(before).cutAfter(undone).writer(sqlcore.Target{Shard: tableT, Before: []string{before}, After: []string{undone, refused}})
		job := haul.Job{Reader: numbers(1), Writer: w, State: new(state.Memory)}
		wantFailure(t, job, "statement 1 before the load")
		wantFailure(t, job, "statement 1 after the load")
		wantFailure(t, job, "later' doesn't exist")
		s.exec("CREATE TABLE later (n INT)")
		run(t, job)
		s.want("SELECT n FROM log UNION ALL SELECT n FROM done", "1")
	}, "mysql", "mariadb")
}

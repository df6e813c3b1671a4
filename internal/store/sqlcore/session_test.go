package sqlcore_test

import (
	"bytes"
	"context"
	"errors"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
	"github.com/rowhaul/haul/internal/test/testenv"
	"github.com/rowhaul/haul/mysql"
	"github.com/rowhaul/haul/postgres"
	"github.com/rowhaul/haul/state"
	"github.com/rowhaul/haul/writer"
)

// pause is an expression that keeps the server busy, and deaf to a client that hangs up.
func (s store) pause() string {
	if s.name == "postgres" {
		return "length(pg_sleep(600)::text)"
	}
	return "BENCHMARK(1000000, SLEEP(0.01))"
}

func (s store) query(text string) haul.Reader {
	switch s.name {
	case "postgres":
		return postgres.Reader{DSN: s.dsn, Query: text}
	case "sqlite":
		return sqliteQuery(s.dsn, text)
	}
	return mysql.Reader{DSN: s.dsn, Query: text}
}

// cancelAt cancels a job once the server is at a statement with these words, and requires that it stops there too.
func (s store) cancelAt(words string, job haul.Job) error {
	s.t.Helper()
	ctx, cancel := context.WithCancel(s.t.Context())
	defer cancel()
	ended := make(chan error, 1)
	go func() {
		_, err := haul.Run(ctx, job)
		ended <- err
	}()
	busy := s.running(words) + " AND state = 'User sleep'"
	if s.name == "postgres" {
		busy = s.running(words) + " AND wait_event = 'PgSleep'"
	}
	s.until(busy, true)
	cancel()
	err := <-ended
	if !errors.Is(err, context.Canceled) {
		s.t.Errorf("got %v, want a cancellation", err)
	}
	s.until(s.running(words), false)
	return err
}

func TestACancelledStatementDoesNotCommit(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (n INT)", "CREATE TABLE live (n INT)", "CREATE TABLE two (n INT)", "INSERT INTO two VALUES (1), (2)")
		slow := []string{"INSERT INTO live SELECT " + s.pause() + " FROM two"}
		for _, job := range []haul.Job{
			{Writer: s.writer(sqlcore.Target{Shard: tableT, Before: slow})},
			{Writer: s.writer(sqlcore.Target{Shard: tableT, After: slow})},
			{Writer: s.writer(sqlcore.Target{Shard: tableT, After: slow}), State: new(state.Memory)},
		} {
			job.Reader = numbers(1)
			if err := s.cancelAt("INSERT INTO live", job); errors.Is(err, haul.ErrOutcomeUnknown) || !strings.Contains(err.Error(), "the server has stopped it") {
				t.Errorf("got %v, want the server's word", err)
			}
			s.want("SELECT count(*) FROM live", "0")
		}

		// The pool has no second connection until the first is given up.
		own := newStore(t, s.name).pool
		own.SetMaxOpenConns(1)
		var schema string
		var w haul.Writer
		if s.name == "postgres" {
			_ = s.pool.QueryRowContext(t.Context(), "SELECT current_schema()").Scan(&schema)
			w = postgres.Writer{DB: own, Table: "t", After: slow, Session: []string{"SET search_path = " + schema, "SET application_name = " + schema}}
		} else {
			_ = s.pool.QueryRowContext(t.Context(), "SELECT DATABASE()").Scan(&schema)
			w = mysql.Writer{DB: own, Table: "t", After: slow, Session: []string{"USE " + schema}}
		}
		_ = s.cancelAt("INSERT INTO live", haul.Job{Reader: numbers(1), Writer: w})
		s.want("SELECT count(*) FROM live", "0")
	}, serverNames...)
}

func TestACancelledQueryOrLoadEnds(t *testing.T) {
	eachStore(t, func(_ *testing.T, s store) {
		s.exec("CREATE TABLE t (n INT)", "CREATE TABLE two (n INT)", "INSERT INTO two VALUES (1), (2)")
		query := s.query("SELECT " + s.pause() + " AS slowly FROM two")
		_ = s.cancelAt("slowly", haul.Job{Reader: query, Writer: writer.Discard{}})
		_ = s.cancelAt("slowly", haul.Job{Streams: []haul.Stream{{Reader: query, Writer: writer.Discard{}}, {Reader: s.reader("two"), Writer: writer.Discard{}}}})

		words := "slowly"
		if s.name == "postgres" {
			words = "COPY"
			s.exec("CREATE FUNCTION slowly() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN PERFORM pg_sleep(600); RETURN NEW; END$$",
				"CREATE TRIGGER slowly BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION slowly()")
		} else {
			s.exec("CREATE TRIGGER slowly BEFORE INSERT ON t FOR EACH ROW SET @slowly = " + s.pause())
		}
		_ = s.cancelAt(words, haul.Job{Reader: numbers(1), Writer: s.writer(sqlcore.Target{Shard: tableT})})
		s.want("SELECT count(*) FROM t", "0")
	}, serverNames...)
}

var addressPattern = regexp.MustCompile(`127\.0\.0\.1:\d+`)

// via returns the store behind a proxy.
func (s store) via(newFilter func() testenv.Filter) store {
	s.dsn = addressPattern.ReplaceAllString(s.dsn, testenv.Proxy(s.t, addressPattern.FindString(s.dsn), newFilter))
	return s
}

// faulty returns a store on which the first connection to carry these bytes in that direction meets the action.
func (s store) faulty(upstream bool, marker string, action testenv.Action) store {
	var met atomic.Bool
	return s.via(func() testenv.Filter {
		return func(toServer bool, data []byte) testenv.Action {
			if toServer == upstream && bytes.Contains(data, []byte(marker)) && !met.Swap(true) {
				return action
			}
			return testenv.Pass
		}
	})
}

func TestAStatementWhoseAnswerIsLostHasAnUnknownOutcome(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (n INT)")
		w := s.faulty(true, "ANALYZE", testenv.Cut).writer(sqlcore.Target{Shard: tableT, After: []string{"ANALYZE TABLE t"}})
		if _, err := haul.Run(t.Context(), haul.Job{Reader: numbers(1), Writer: w}); !errors.Is(err, haul.ErrOutcomeUnknown) || !strings.Contains(err.Error(), "unknown") {
			t.Errorf("got %v, want an unknown outcome", err)
		}
	}, serverNames...)
}

func TestAFrozenConnectionIsNoticedAndASlowOneGoesOn(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (n VARCHAR(9) PRIMARY KEY)", "CREATE TABLE words (n VARCHAR(9))", "INSERT INTO words VALUES ('marker')")
		target := sqlcore.Target{Shard: tableT}
		for name, job := range map[string]haul.Job{
			"the rows":    {Reader: s.faulty(false, "marker", testenv.Freeze).reader("words"), Writer: s.writer(target)},
			"the load":    {Reader: s.reader("words"), Writer: s.faulty(true, "marker", testenv.Freeze).writer(target)},
			"a held lock": {Reader: s.reader("words"), Writer: s.faulty(true, "RELEASE SAVEPOINT", testenv.Freeze).writer(target)},
		} {
			s.exec("DELETE FROM t")
			job.Retry.Backoff = time.Millisecond
			if run(t, job).Retries != 1 {
				t.Errorf("%s: the split was not redone once", name)
			}
			s.want("SELECT n FROM t", "marker")
		}

		nap := "SLEEP(5)"
		if s.name == "postgres" {
			nap = "pg_sleep(5)::text"
		}
		if report := run(t, haul.Job{Reader: s.query("SELECT " + nap + " FROM words"), Writer: writer.Discard{}}); report.Retries != 0 || report.Read != 1 {
			t.Errorf("a slow query gave %+v", report.Stats)
		}
		// The server waits for us here, and we do not wait for it.
		s.exec("DELETE FROM t")
		wide := s.query("SELECT REPEAT('x', 4000000) FROM (SELECT 1 AS n UNION SELECT 2 UNION SELECT 3 UNION SELECT 4) a, (SELECT 1 AS n UNION SELECT 2 UNION SELECT 3 UNION SELECT 4) b")
		var slept atomic.Bool
		slow := writer.Func(func(context.Context, haul.Record) error {
			if !slept.Swap(true) {
				time.Sleep(5 * time.Second)
			}
			return nil
		})
		if report := run(t, haul.Job{Reader: wide, Writer: slow}); report.Written != 16 {
			t.Errorf("a slow target gave %+v", report.Stats)
		}
	}, serverNames...)
}

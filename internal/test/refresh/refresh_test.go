package refresh

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/mysql"
	"github.com/rowhaul/haul/state"
	"github.com/rowhaul/haul/writer"
)

var (
	refresh = options{mode: table.Refresh}
	mirror  = options{mode: table.Mirror}
	empties = options{before: []string{"DELETE FROM @table;"}}
)

// The sizes take in both ways in which MySQL switches.
func TestAPollingReaderSeesNoGap(t *testing.T) {
	eachStore(t, func(s store) {
		s.exec("CREATE TABLE t (id int PRIMARY KEY, v int)", "CREATE INDEX by_v ON t (v)", "CREATE VIEW seen AS SELECT * FROM t")
		sizes := []int64{300, 2000, 21000, 100, 500}
		s.run(haul.Job{Reader: generation(sizes[0], 0), Writer: s.writer("t", refresh)})
		var polling sync.WaitGroup
		var done atomic.Bool
		polls := make(chan struct{})
		polling.Go(func() {
			defer close(polls)
			for !done.Load() {
				var rows, low, high int64
				err := s.db.QueryRow("SELECT count(*), COALESCE(min(v), 0), COALESCE(max(v), 0) FROM seen").Scan(&rows, &low, &high)
				if err != nil || low != high || rows != sizes[low] {
					s.Errorf("saw %d rows of the generations %d to %d: %v", rows, low, high, err)
					return
				}
				select {
				case polls <- struct{}{}:
				default:
				}
			}
		})
		defer polling.Wait()
		defer done.Store(true)
		for v, o := range []options{1: refresh, 2: empties, 3: refresh, 4: empties}[1:] {
			w := writer.Wrap(s.writer("t", o), func(_ haul.Task, sink haul.Sink) haul.Sink {
				<-polls // so that it has looked during the load
				<-polls
				return sink
			})
			s.run(haul.Job{Reader: generation(sizes[v+1], int64(v+1)), Writer: w, Workers: 2, SplitRows: 5000, Verify: true})
			s.want("SELECT count(*), min(v), max(v) FROM t", fmt.Sprintf("%d|%d|%[2]d", sizes[v+1], v+1))
		}
		s.exec(map[string]string{"mysql": "DROP INDEX by_v ON t", "postgres": "DROP INDEX by_v", "sqlite": "DROP INDEX by_v"}[s.kind])
	})
}

type failingSink struct{ haul.Sink }

var errFull = errors.New("the disk is full")

func (failingSink) Commit(context.Context) (haul.Receipt, error) { return nil, errFull }

func failingAt(split int, w haul.Writer) haul.Writer {
	return writer.Wrap(w, func(task haul.Task, sink haul.Sink) haul.Sink {
		if task.Split.Index == split {
			return failingSink{sink}
		}
		return sink
	})
}

func TestAFailureLeavesTheOldRows(t *testing.T) {
	eachStore(t, func(s store) {
		s.exec("CREATE TABLE t (id int PRIMARY KEY, v int)", "INSERT INTO t VALUES (7, 7)")
		upserts := options{mode: table.Update, before: empties.before}
		for _, o := range []options{refresh, empties, upserts} {
			s.fail(haul.Job{Reader: generation(30, 1), Writer: failingAt(2, s.writer("t", o)), SplitRows: 10}, errFull.Error())
			s.want("SELECT * FROM t", "7|7")
		}
		s.fail(haul.Job{Reader: source("id v", row(1, 1), row(1, 2)), Writer: s.writer("t", refresh)}, "bad row")
		s.want("SELECT * FROM t", "7|7")

		report := s.run(haul.Job{Reader: source("id v", row(1, 1), row(1, 2)), Writer: s.writer("t", empties), ErrorLimit: haul.ErrorLimit{Rows: 1}})
		if s.want("SELECT * FROM t", "1|1"); report.Rejected != 1 {
			s.Errorf("rejected %d", report.Rejected)
		}
		s.run(haul.Job{Reader: source("id v", row(2, 1), row(2, 2)), Writer: s.writer("t", upserts)})
		s.want("SELECT * FROM t", "2|2")

		s.fail(haul.Job{Reader: generation(30, 1), Writer: failingAt(0, s.writer("t", options{before: empties.before, inPlace: true}))}, errFull.Error())
		s.want("SELECT * FROM t")
	})
}

func TestARowThatBreaksACheckIsABadRow(t *testing.T) {
	eachStore(t, func(s store) {
		s.exec("CREATE TABLE t (id int PRIMARY KEY, v int CHECK (v > 0), w int DEFAULT 5, CHECK (v < w))")
		for _, o := range []options{refresh, mirror, empties} {
			report := s.run(haul.Job{Reader: source("id v", row(1, 1), row(2, 0), row(3, 5)), Writer: s.writer("t", o), ErrorLimit: haul.ErrorLimit{Rows: 2}})
			if s.want("SELECT * FROM t", "1|1|5"); report.Rejected != 2 {
				s.Errorf("rejected %d", report.Rejected)
			}
		}
		s.fail(haul.Job{Reader: source("id v", row(2, 0)), Writer: s.writer("t", refresh), ErrorLimit: haul.ErrorLimit{Rows: 2}}, "would leave the target empty")
	})
}

func TestARefreshIsResumed(t *testing.T) {
	eachStore(t, func(s store) {
		s.exec("CREATE TABLE t (id int, v int)", "CREATE TABLE log (n int)")
		for v, o := range []options{refresh, empties} {
			s.exec("DELETE FROM t", "INSERT INTO t VALUES (7, 7)")
			job := haul.Job{Reader: generation(30, int64(v)), Writer: failingAt(2, s.writer("t", o)), SplitRows: 10, State: new(state.Memory), Verify: true}
			s.fail(job, errFull.Error())
			s.want("SELECT * FROM t", "7|7")

			o.after = []string{"INSERT INTO missing VALUES (1)"}
			job.Writer = s.writer("t", o)
			s.fail(job, "missing")
			s.exec("UPDATE t SET id = -id") // a second switch would undo this
			o.after = []string{"INSERT INTO log SELECT count(*) FROM t"}
			job.Writer = s.writer("t", o)
			if report := s.run(job); report.Written != 30 {
				s.Errorf("written %d", report.Written)
			}
			s.want("SELECT count(*), max(id), min(v), max(v) FROM t", fmt.Sprintf("30|-1|%d|%[1]d", v))
		}
		s.want("SELECT * FROM log", "30", "30")
	})
}

func TestALaterRunClearsAStageAndEndsItsRun(t *testing.T) {
	eachStore(t, func(s store) {
		s.exec("CREATE TABLE t (id int PRIMARY KEY, v int)")
		job := haul.Job{Reader: generation(30, 1), Writer: failingAt(2, s.writer("t", refresh)), SplitRows: 10, State: new(state.Memory)}
		s.fail(job, errFull.Error())
		s.run(haul.Job{Reader: generation(5, 2), Writer: s.writer("t", refresh)})
		job.Writer = s.writer("t", refresh)
		s.run(job)
		s.want("SELECT count(*), min(v), max(v) FROM t", "30|1|1")
	})
}

func TestAStageThatHasLostRowsIsNotSwitched(t *testing.T) {
	eachStore(t, func(s store) {
		s.exec("CREATE TABLE t (id int PRIMARY KEY, v int)", "INSERT INTO t VALUES (7, 7)")
		w := writer.Wrap(s.writer("t", refresh), func(task haul.Task, sink haul.Sink) haul.Sink {
			if task.Split.Index == 1 {
				s.exec("DELETE FROM " + s.rows(s.tables)[0])
			}
			return sink
		})
		s.fail(haul.Job{Reader: generation(20, 1), Writer: w, SplitRows: 10}, "has 10 rows, and should have 20")
		s.want("SELECT * FROM t", "7|7")
	})
}

func TestTriggersSurviveAndTheirTablesEndEqual(t *testing.T) {
	eachStore(t, func(s store) {
		s.exec("CREATE TABLE film (id int PRIMARY KEY, title varchar(20))", "CREATE TABLE film_text (id int PRIMARY KEY, title varchar(20))")
		s.exec(s.trigger("ins", "INSERT", "film", "INSERT INTO film_text VALUES (NEW.id, NEW.title)")...)
		s.exec(s.trigger("del", "DELETE", "film", "DELETE FROM film_text WHERE id = OLD.id")...)
		s.exec("INSERT INTO film VALUES (1, 'old'), (2, 'gone')")
		for _, o := range []options{refresh, mirror} {
			films := source("id title", row(1, "new"), row(3+int(o.mode), "added"))
			s.run(haul.Job{Streams: []haul.Stream{{Reader: films, Writer: s.writer("film_text", o)}, {Reader: films, Writer: s.writer("film", o)}}})
			for _, name := range []string{"film", "film_text"} {
				s.want("SELECT * FROM "+name, "1|new", fmt.Sprint(3+int(o.mode), "|added"))
			}
		}
		s.exec("INSERT INTO film VALUES (99, 'later')")
		s.want("SELECT title FROM film_text WHERE id = 99", "later")
	})
}

func TestWhatATriggerAltersIsSetRightOrRefused(t *testing.T) {
	eachStore(t, func(s store) {
		stamp := func(name, event string) {
			switch s.kind {
			case "mysql":
				s.exec("CREATE TRIGGER " + name + " BEFORE " + event + " ON t FOR EACH ROW SET NEW.v = -1")
			case "postgres":
				s.exec("CREATE FUNCTION "+name+"() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN NEW.v = -1; RETURN NEW; END$$",
					"CREATE TRIGGER "+name+" BEFORE "+event+" ON t FOR EACH ROW EXECUTE PROCEDURE "+name+"()")
			default:
				s.exec(s.trigger(name, event, "t", "UPDATE t SET v = -1 WHERE id = NEW.id")...)
			}
		}
		s.exec("CREATE TABLE t (id int PRIMARY KEY, v int)")
		stamp("on_insert", "INSERT")
		s.run(haul.Job{Reader: generation(2, 5), Writer: s.writer("t", refresh)})
		s.want("SELECT * FROM t", "1|5", "2|5")
		stamp("on_update", "UPDATE")
		s.fail(haul.Job{Reader: generation(3, 6), Writer: s.writer("t", refresh)}, "a trigger changes what is written")
		s.want("SELECT * FROM t", "1|5", "2|5")

		// The job's own DELETE runs as it is written, and the triggers have their way.
		s.run(haul.Job{Reader: generation(1, 6), Writer: s.writer("t", empties)})
		s.want("SELECT * FROM t", "1|-1")
	})
}

func TestATriggerThatCountsInTheParentIsNeverLeftInSilence(t *testing.T) {
	eachStore(t, func(s store) {
		s.exec("CREATE TABLE t (id int PRIMARY KEY, v int)", "CREATE TABLE note (id int PRIMARY KEY, v int, FOREIGN KEY (v) REFERENCES t (id))")
		s.exec(s.trigger("counts", "INSERT", "note", "UPDATE t SET v = v + 1 WHERE id = NEW.v")...)
		night := func(o options, notes int64) haul.Job {
			return haul.Job{Streams: []haul.Stream{{Reader: generation(1, 7), Writer: s.writer("t", o)}, {Reader: generation(notes, 1), Writer: s.writer("note", o)}}}
		}
		s.run(night(refresh, 1))
		s.want("SELECT * FROM t", "1|7")
		s.fail(night(mirror, 2), "differ") // the parent's row was not among those staged
		s.run(night(mirror, 2))
		s.want("SELECT * FROM t", "1|7")
	})
}

func TestStatementsAfterALoadSeeAllTablesRefreshed(t *testing.T) {
	eachStore(t, func(s store) {
		s.exec("CREATE TABLE a (id int, v int)", "CREATE TABLE b (id int, v int)", "CREATE TABLE log (n int)")
		s.run(haul.Job{Streams: []haul.Stream{
			{Reader: generation(2, 1), Writer: s.writer("a", options{before: empties.before, after: []string{"INSERT INTO log SELECT count(*) FROM b"}})},
			{Reader: generation(3, 1), Writer: s.writer("b", empties)},
		}})
		s.want("SELECT * FROM log", "3")
	})
}

func TestTwoLoadsIntoOneEmptiedTableKeepBoth(t *testing.T) {
	eachStore(t, func(s store) {
		s.exec("CREATE TABLE t (id int, v int)", "INSERT INTO t VALUES (7, 7)")
		s.run(haul.Job{Streams: []haul.Stream{
			{Reader: generation(1, 1), Writer: s.writer("t", empties)},
			{Reader: generation(1, 2), Writer: s.writer("t", options{})},
		}})
		s.want("SELECT * FROM t", "1|1", "1|2")
	})
}

func TestAJobThatReplacesItsSourceIsRefused(t *testing.T) {
	t.Parallel()
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		s := mysqlStore(t, db)
		s.exec("CREATE TABLE a (id int)", "CREATE TABLE t (id int)", "INSERT INTO a VALUES (1), (2)", "INSERT INTO t VALUES (1)")
		newer := mysql.Reader{DSN: db.DSN, Table: "a", Where: "id > (SELECT COALESCE(max(id), 0) FROM t)"}
		s.fail(haul.Job{Reader: newer, Writer: s.writer("t", empties)}, "is the source")
		for _, o := range []options{refresh, mirror} {
			s.fail(haul.Job{Reader: mysql.Reader{DSN: db.DSN, Table: "a", Where: "id = 1"}, Writer: s.writer("a", o)}, "both the source and the target")
		}
	})
}

func TestWhatCannotBeRefreshedIsRefused(t *testing.T) {
	eachStore(t, func(s store) {
		s.exec("CREATE TABLE t (id int, v int)", "INSERT INTO t VALUES (7, 7)", "CREATE VIEW seen AS SELECT * FROM t")
		s.fail(haul.Job{Reader: generation(1, 1), Writer: s.writer("seen", refresh)}, "it is a view")
		s.fail(haul.Job{Reader: generation(1, 1), Writer: s.writer("t", options{mode: table.Refresh, before: empties.before})}, "remove the preSql")
		s.fail(haul.Job{Reader: generation(1, 1), Writer: s.writer("t", options{mode: table.Refresh, inPlace: true})}, "cannot be in place")
		s.want("SELECT * FROM t", "7|7")
	})
}

func TestColumnsThatAreNotWrittenGetTheirDefaults(t *testing.T) {
	eachStore(t, func(s store) {
		serial := map[string]string{"mysql": "int AUTO_INCREMENT", "postgres": "serial", "sqlite": "integer"}[s.kind]
		s.exec("CREATE TABLE t (n " + serial + " PRIMARY KEY, id int NOT NULL UNIQUE, v int, note varchar(9) NOT NULL DEFAULT 'none')")
		for _, o := range []options{refresh, empties, mirror} {
			s.run(haul.Job{Reader: generation(2, int64(o.mode)), Writer: s.writer("t", o), Verify: true})
			s.want("SELECT id, v, note FROM t WHERE n > 0", fmt.Sprintf("1|%d|none", o.mode), fmt.Sprintf("2|%d|none", o.mode))
		}
	})
}

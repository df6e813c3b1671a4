package sqlcore_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/store/sqlcore"
	"github.com/rowhaul/haul/internal/test/testenv"
	"github.com/rowhaul/haul/mysql"
	"github.com/rowhaul/haul/postgres"
	"github.com/rowhaul/haul/sqlite"
	"github.com/rowhaul/haul/state"
	"github.com/rowhaul/haul/writer"
)

func sqliteQuery(path, text string) haul.Reader { return sqlite.Reader{Path: path, Query: text} }

// ledger makes the tables a, b and c, each of 400 rows whose n is 0.
func (s store) ledger() {
	if s.name == "sqlite" {
		s.exec("PRAGMA journal_mode = WAL")
	}
	rows := make([]string, 400)
	for i := range rows {
		rows[i] = fmt.Sprintf("(%d, 0)", i)
	}
	for _, table := range []string{"a", "b", "c"} {
		s.exec("CREATE TABLE "+table+" (id INT PRIMARY KEY, n INT)", "INSERT INTO "+table+" VALUES "+strings.Join(rows, ", "))
	}
	s.exec("CREATE TABLE t (id INT, n INT)")
}

// meddler is a transform that calls a function at each row.
type meddler func(haul.Record) error

func (f meddler) Bind(in haul.Schema, _ haul.Env) (haul.Schema, func(haul.Record) (haul.Record, error), error) {
	return in, func(record haul.Record) (haul.Record, error) { return record, f(record) }, nil
}

// raising changes every row of the ledger in each of its splits.
func (s store) raising() []haul.Transform {
	var mu sync.Mutex
	return []haul.Transform{meddler(func(record haul.Record) error {
		if id, _ := record[0].Long(); id%100 != 50 {
			return nil
		}
		mu.Lock()
		defer mu.Unlock()
		for _, table := range []string{"a", "b", "c"} {
			if _, err := s.pool.ExecContext(s.t.Context(), "UPDATE "+table+" SET n = n + 1"); err != nil {
				return err
			}
		}
		return nil
	})}
}

func wantOneMoment(t *testing.T, got interface{ Records() []haul.Record }, rows int) {
	t.Helper()
	seen := map[string]int{}
	for _, record := range got.Records() {
		seen[record[1].String()]++
	}
	if len(seen) != 1 || len(got.Records()) != rows {
		t.Errorf("the rows count %v by their n, want %d of one", seen, rows)
	}
}

func TestAJobsTablesShowOneMoment(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.ledger()
		for _, workers := range []int{1, 3} {
			var got [3]writer.Memory
			job := haul.Job{Workers: workers, SplitRows: 100}
			for i, r := range []haul.Reader{s.reader("a"), s.reader("b"), s.query("SELECT id, n FROM c")} {
				job.Streams = append(job.Streams, haul.Stream{Reader: r, Writer: &got[i], Transforms: s.raising()})
			}
			for i, stream := range run(t, job).Streams {
				wantOneMoment(t, &got[i], 400)
				if !stream.Snapshot || got[i].Records()[0][1] != got[0].Records()[0][1] {
					t.Errorf("%d workers: stream %d has snapshot %t, and begins with %v, unlike %v", workers, i, stream.Snapshot, got[i].Records()[0], got[0].Records()[0])
				}
			}
		}
	})
}

func TestOneMomentSpansDatabasesAndSchemas(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		other := newStore(t, s.name)
		s.ledger()
		other.ledger()
		other.exec("DELETE FROM a WHERE id >= 100")
		var got [2]writer.Memory
		run(t, haul.Job{Streams: []haul.Stream{
			{Reader: s.reader("a"), Writer: &got[0], Transforms: other.raising()}, {Reader: other.reader("a"), Writer: &got[1]},
		}})
		if rows := got[1].Records(); len(rows) != 100 || rows[0][1] != haul.Long(0) {
			t.Errorf("the second has %d rows such as %v", len(rows), rows[0])
		}
	}, serverNames...)
}

func TestTheMomentFollowsBeforeAndEndsAheadOfAfter(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.ledger()
		if s.name == "sqlite" {
			s.exec("PRAGMA journal_mode = DELETE") // where a transaction that reads keeps the writer from committing
		}
		first := s.writer(sqlcore.Target{Shard: tableT, After: []string{"DROP TABLE a"}})
		second := s.writer(sqlcore.Target{Shard: sqlcore.Shard{Table: "c"}, Before: []string{"DELETE FROM c", "UPDATE a SET n = 7"}, After: []string{"DROP TABLE b"}})
		run(t, haul.Job{Workers: 2, SplitRows: 100, Streams: []haul.Stream{{Reader: s.reader("a"), Writer: first}, {Reader: s.reader("b"), Writer: second}}})
		s.want("SELECT sum(n) FROM t UNION ALL SELECT count(*) FROM c", "2800 400")
	})
}

// flaky fails once in the middle of its second split, and once when its last is committed.
type flaky struct {
	mu               sync.Mutex
	rows             []haul.Record
	wrote, committed atomic.Bool
}

func (*flaky) WriterTraits() haul.WriterTraits { return haul.WriterTraits{Atomic: true} }

func (w *flaky) Records() []haul.Record { return w.rows }

func (w *flaky) Open(_ context.Context, task haul.Task) (haul.Sink, error) {
	return &flakySink{writer: w, split: task.Split.Index}, nil
}

type flakySink struct {
	writer *flaky
	split  int
	rows   []haul.Record
}

func (s *flakySink) Write(_ context.Context, batch []haul.Record) error {
	if s.split == 1 && !s.writer.wrote.Swap(true) {
		return haul.Contended(errors.New("deadlock"))
	}
	for _, record := range batch {
		s.rows = append(s.rows, record[:2].Clone())
	}
	return nil
}

func (s *flakySink) Commit(context.Context) (haul.Receipt, error) {
	if s.split == 3 && !s.writer.committed.Swap(true) {
		return nil, haul.Retryable(errors.New("no route"))
	}
	s.writer.mu.Lock()
	defer s.writer.mu.Unlock()
	s.writer.rows = append(s.writer.rows, s.rows...)
	return nil, nil
}

func (*flakySink) Abort(context.Context) error { return nil }

func TestAWritersFaultDoesNotCostTheMoment(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.ledger()
		// A split outgrows the queue, so it is still being read when its writer fails.
		s.exec("ALTER TABLE a ADD pad TEXT", "UPDATE a SET pad = '"+strings.Repeat("x", 60_000)+"'")
		var raised atomic.Bool
		raise := meddler(func(haul.Record) error {
			if !raised.Swap(true) {
				s.exec("UPDATE a SET n = 1")
			}
			return nil
		})
		w := new(flaky)
		stream := run(t, haul.Job{Reader: s.reader("a"), Writer: w, SplitRows: 100, Transforms: []haul.Transform{raise}, Retry: haul.Retry{Backoff: time.Millisecond}}).Streams[0]
		wantOneMoment(t, w, 400)
		if stream.Retries != 2 || !stream.Snapshot {
			t.Errorf("the report has %d retries and snapshot %t", stream.Retries, stream.Snapshot)
		}
	})
}

func TestALostMomentFailsTheRunAndAResumeTakesOneMore(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.ledger()
		s.exec("ALTER TABLE a ADD note VARCHAR(9)", "ALTER TABLE t ADD note VARCHAR(9)", "UPDATE a SET note = 'marker' WHERE id = 150")
		job := haul.Job{
			Reader: s.faulty(false, "marker", testenv.Cut).reader("a"), Writer: s.writer(sqlcore.Target{Shard: tableT}),
			SplitRows: 100, State: new(state.Memory), Transforms: s.raising(), Retry: haul.Retry{Backoff: time.Millisecond},
		}
		wantFailure(t, job, "the snapshot is lost")
		job.Workers = 3
		if stream := run(t, job).Streams[0]; stream.Resumed != 1 || stream.Snapshot {
			t.Errorf("the report has %d resumed splits and snapshot %t", stream.Resumed, stream.Snapshot)
		}
		s.want("SELECT count(DISTINCT id) FROM t UNION ALL SELECT count(DISTINCT n) FROM t WHERE id >= 100", "400 1")
	}, serverNames...)
}

func TestASplitThatWaitsItsTurnHasNotStalled(t *testing.T) {
	s := newStore(t, "sqlite")
	s.ledger()
	limited := haul.Job{Workers: 2, StallTimeout: 3 * time.Second}
	for _, table := range []string{"a", "b"} {
		dawdle := meddler(func(haul.Record) error {
			time.Sleep(10 * time.Millisecond)
			return nil
		})
		limited.Streams = append(limited.Streams, haul.Stream{Reader: s.reader(table), Writer: writer.Discard{}, Transforms: []haul.Transform{dawdle}})
	}
	run(t, limited)
}

func TestOnSeveralMachinesATableIsOneSplitUnlessAKeyIsGiven(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.ledger()
		for key, want := range map[string]int{"": 1, "id": 4} {
			var r haul.Reader = mysql.Reader{DSN: s.dsn, Table: "a", SplitKey: key}
			if s.name == "postgres" {
				r = postgres.Reader{DSN: s.dsn, Table: "a", SplitKey: key}
			}
			job := haul.Job{Reader: r, Writer: s.writer(sqlcore.Target{Shard: tableT}), SplitRows: 100, Distributed: true, State: new(state.Memory)}
			if stream := run(t, job).Streams[0]; stream.Splits != want || stream.Snapshot != (want == 1) {
				t.Errorf("by %q, the report has %d splits and snapshot %t", key, stream.Splits, stream.Snapshot)
			}
		}
	}, serverNames...)
}

func TestOneMomentFitsASmallPool(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.ledger()
		for size := 1; size <= 4; size++ {
			s.exec("DELETE FROM t")
			s.pool.SetMaxOpenConns(size)
			job := haul.Job{Workers: 4, SplitRows: 100}
			for _, table := range []string{"a", "b", "c"} {
				stream := haul.Stream{Reader: mysql.Reader{DB: s.pool, Table: table}, Writer: mysql.Writer{DB: s.pool, Table: "t"}}
				if s.name == "postgres" {
					stream = haul.Stream{Reader: postgres.Reader{DB: s.pool, Table: table}, Writer: postgres.Writer{DB: s.pool, Table: "t"}}
				}
				job.Streams = append(job.Streams, stream)
			}
			if stream := run(t, job).Streams[2]; !stream.Snapshot {
				t.Errorf("a pool of %d gave no snapshot", size)
			}
			s.want("SELECT count(*) FROM t", "1200")
		}
	}, "mysql", "postgres")
}

func TestAnAlterThatWaitsForTheSnapshotDoesNotHoldItUp(t *testing.T) {
	s := newStore(t, "postgres")
	s.ledger()
	altered := make(chan error, 1)
	alter := sync.OnceFunc(func() {
		go func() {
			_, err := s.pool.ExecContext(t.Context(), "TRUNCATE b")
			altered <- err
		}()
		s.until(s.running("TRUNCATE b")+" AND wait_event_type = 'Lock'", true)
	})
	var got writer.Memory
	run(t, haul.Job{Streams: []haul.Stream{
		{Reader: s.reader("a"), Writer: writer.Discard{}, Transforms: []haul.Transform{meddler(func(haul.Record) error { alter(); return nil })}},
		{Reader: s.reader("b"), Writer: &got},
	}})
	wantOneMoment(t, &got, 400)
	if <-altered != nil {
		t.Error("the statement failed")
	}
}

func TestOurOwnReadersDoNotHoldBackAHorizon(t *testing.T) {
	s := newStore(t, "mysql")
	s.ledger()
	finder := startSource(t, s.reader("a")).(connector.HorizonFinder)
	// Another test's transaction may count for a while.
	testenv.Eventually(t, "a horizon with nothing open", func() bool {
		look := sync.OnceValues(func() (connector.Horizon, error) { return finder.Horizon(t.Context(), "id") })
		run(t, haul.Job{Reader: s.reader("a"), Writer: writer.Discard{}, SplitRows: 100, Transforms: []haul.Transform{meddler(func(haul.Record) error {
			_, err := look()
			return err
		})}})
		h, _ := look()
		return h.Known && h.Open == 0
	})
}

func TestASnapshotThatCannotLockAllItReadsIsOneTransaction(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.ledger()
		s.exec("CREATE VIEW v AS SELECT * FROM b")
		for _, r := range []mysql.Reader{
			{Shards: []mysql.Shard{{Table: "a"}, {Table: "v"}}},
			{Shards: []mysql.Shard{{Table: "a"}, {Table: "b"}}, Columns: []string{"id", "(SELECT MAX(n) FROM c)"}},
			{Shards: []mysql.Shard{{Table: "a"}, {Table: "b"}}},
		} {
			var got writer.Memory
			r.DSN, r.Snapshot = s.dsn, true
			run(t, haul.Job{Reader: r, Writer: &got, Workers: 3, SplitRows: 100, Transforms: s.raising()})
			wantOneMoment(t, &got, 800)
		}
	}, "mysql", "mariadb")
}

package clickhouse_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/clickhouse"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/store/watch"
	"github.com/rowhaul/haul/internal/test/clickhousetest"
	"github.com/rowhaul/haul/internal/test/testenv"
	"github.com/rowhaul/haul/state"
	"github.com/rowhaul/haul/writer"
)

var truncate = []string{"TRUNCATE TABLE @table"}

// meanwhile is a reader that calls do before it reads.
type meanwhile struct {
	haul.Reader
	do func()
}

func (meanwhile) ReaderTraits() haul.ReaderTraits { return haul.ReaderTraits{Replayable: true} }

func (m meanwhile) Read(ctx context.Context, s haul.Split, out haul.Emitter) error {
	m.do()
	return m.Reader.Read(ctx, s, out)
}

// loader returns the DSN of a user who may only read, insert and truncate, where the server has one.
func loader(t *testing.T, db *database) string {
	if db.Old {
		return db.DSN
	}
	testenv.Get(t, "CLICKHOUSE_TENANTS")
	return db.As("loader")
}

func TestASourceIsNotItsOwnEmptiedTarget(t *testing.T) {
	clickhousetest.Each(t, func(t *testing.T, db *database) {
		db.Exec(partitioned, "CREATE TABLE u AS t", "INSERT INTO t SELECT number FROM numbers(3)", "CREATE VIEW v AS SELECT * FROM "+db.Name+".t")
		elsewhere := db.Via(testenv.Proxy(t, db.Addr, func() testenv.Filter { return func(bool, []byte) testenv.Action { return testenv.Pass } }))
		own := clickhouse.Writer{DSN: elsewhere, Table: db.Name + ".`t`", Before: truncate}
		for _, job := range []haul.Job{
			{Reader: clickhouse.Reader{DSN: db.DSN, Table: "t"}, Writer: own},
			{Reader: clickhouse.Reader{DSN: db.DSN, Table: "v"}, Writer: own},
			{Reader: clickhouse.Reader{DSN: db.DSN, Query: "SELECT n + 1 AS m FROM t"}, Writer: own},
			{Reader: clickhouse.Reader{DSN: db.DSN, Table: "t"}, Writer: clickhouse.Writer{DSN: db.DSN, Table: "u", Before: []string{"TRUNCATE TABLE t"}}},
			{Reader: clickhouse.Reader{DSN: db.DSN, Table: "t", Where: "n < 2"}, Writer: clickhouse.Writer{DSN: db.DSN, Table: "t", Before: []string{"ALTER TABLE t DELETE WHERE n = 1"}}},
		} {
			_, err := haul.Run(t.Context(), job)
			wantError(t, err, "is the source")
		}
		equal(t, numbers(db), "0 1 2")
		run(t, haul.Job{Reader: clickhouse.Reader{DSN: db.DSN, Table: "t", Columns: []string{"n + 5"}, Where: "n < 2"},
			Writer: clickhouse.Writer{DSN: db.DSN, Table: "t", Before: []string{"ALTER TABLE t DELETE WHERE n >= 2"}}})
		equal(t, numbers(db), "0 1 5 6")
	})
}

func TestOneRunReplacesAtATime(t *testing.T) {
	clickhousetest.Each(t, func(t *testing.T, db *database) {
		t.Parallel()
		db.Exec(partitioned)
		w := clickhouse.Hasty{Writer: clickhouse.Writer{DSN: loader(t, db), Table: "t", Before: truncate}}
		second := haul.Job{Reader: loose(haul.Row(2)), Writer: w}
		run(t, haul.Job{Writer: w, Reader: meanwhile{loose(haul.Row(1)), func() {
			if _, err := haul.Run(t.Context(), second); !errors.Is(err, haul.ErrBusy) {
				t.Errorf("the second run got %v", err)
			}
		}}})
		equal(t, numbers(db), "1")
		run(t, second)
		equal(t, numbers(db), "2")
		equal(t, db.Value("SHOW TABLES"), "t")
	})
}

func TestADeadRunsLockLapsesAndItsHolderKnows(t *testing.T) {
	clickhousetest.Each(t, func(t *testing.T, db *database) {
		t.Parallel()
		db.Exec(partitioned)
		var dead atomic.Bool
		dsn := db.Via(testenv.Proxy(t, db.Addr, func() testenv.Filter {
			return func(toServer bool, data []byte) testenv.Action {
				if dead.Load() && toServer && bytes.Contains(data, []byte("sleep(")) {
					return testenv.Freeze
				}
				return testenv.Pass
			}
		}))
		w := clickhouse.Writer{DSN: dsn, Table: "t", Before: truncate, InPlace: true}
		_, err := haul.Run(t.Context(), haul.Job{Writer: clickhouse.Hasty{Writer: w}, Reader: meanwhile{loose(haul.Row(1)), func() {
			dead.Store(true)
			w.DSN = db.DSN
			if _, err := haul.Run(t.Context(), haul.Job{Reader: loose(haul.Row(2)), Writer: w}); err != nil {
				t.Error(err)
			}
		}}})
		wantError(t, err, "the lock on", "is lost")
		equal(t, numbers(db), "2")
	})
}

func TestAResumeNoticesARunInBetween(t *testing.T) {
	for name, at := range map[string]func() *sabotage{
		"preparing":  func() *sabotage { return &sabotage{text: "'kept'"} },
		"copying":    func() *sabotage { return &sabotage{text: "` AS `t`", skip: 1} },
		"publishing": func() *sabotage { return &sabotage{text: "MOVE PARTITION", skip: 2} },
	} {
		for _, user := range []string{"haul", "loader"} { // the second cannot drop the ledger
			t.Run(name+"/"+user, func(t *testing.T) {
				db := clickhousetest.Native(t)
				db.Exec(partitioned)
				proxy := newSaboteur(t, db)
				job := staged(clickhouse.Writer{DSN: proxy.dsn, Before: truncate, InPlace: true})
				proxy.breaks(t, job, at())
				between := clickhouse.Writer{DSN: db.DSN, Table: "t", Before: truncate}
				if user == "loader" {
					between.DSN = loader(t, db)
				}
				run(t, haul.Job{Reader: job.Reader, Writer: between})
				if _, err := haul.Run(t.Context(), job); err != nil && !errors.Is(err, haul.ErrSuperseded) {
					t.Error(err)
				}
				equal(t, numbers(db), "1 2 3 4")
			})
		}
	}
}

func TestAMendedListOfStatementsGoesOnByTheirText(t *testing.T) {
	db := clickhousetest.Native(t)
	db.Exec(partitioned, "CREATE TABLE live AS t", "INSERT INTO live VALUES (9)")
	w := clickhouse.Writer{DSN: db.DSN, Table: "t", After: []string{"TRUNCATE TABLE live", "INSERT INTO lve SELECT * FROM t", "TRUNCATE TABLE t"}}
	job := staged(w)
	_, err := haul.Run(t.Context(), job)
	wantError(t, err, "statement 2")
	w.After = []string{"INSERT INTO live SELECT * FROM t", "TRUNCATE TABLE t"}
	job.Writer = w
	run(t, job)
	equal(t, db.Value("SELECT n FROM live ORDER BY n"), "1\n2\n3\n4")
	equal(t, numbers(db), "")
}

func TestAStatementThatAddedSomeRowsIsNotRepeated(t *testing.T) {
	db := clickhousetest.Native(t)
	db.Exec(partitioned)
	job := staged(clickhouse.Writer{DSN: db.DSN, After: []string{"INSERT INTO live SELECT n + throwIf(n = 4) FROM t"}})
	for _, want := range []string{"live", "throwIf", "may have taken effect"} {
		_, err := haul.Run(t.Context(), job)
		wantError(t, err, want)
		db.Exec("CREATE TABLE IF NOT EXISTS live AS t")
	}
}

func TestALedgerThatHasStatementsByPositionIsResumed(t *testing.T) {
	db := clickhousetest.Native(t)
	db.Exec(partitioned)
	proxy := newSaboteur(t, db)
	job := staged(clickhouse.Writer{DSN: proxy.dsn, After: []string{"INSERT INTO t SELECT 5", "INSERT INTO t SELECT 6"}})
	proxy.breaks(t, job, &sabotage{text: "'begun'"})
	db.Exec("INSERT INTO t SELECT 5", "INSERT INTO "+db.Value("SHOW TABLES LIKE '%ledger'")+" VALUES (90, 'after 1', 'done'), (91, 'after 2', 'begun')")
	_, err := haul.Run(t.Context(), job)
	wantError(t, err, "statement 2 after the load failed or was cut off")
	job.Writer = clickhouse.Writer{DSN: proxy.dsn, Table: "t", After: []string{"INSERT INTO t SELECT 5", "INSERT INTO t SELECT 6 /* it had not */"}}
	run(t, job)
	equal(t, numbers(db), "1 2 3 4 5 6")
}

func TestAPartThatWasCutShortFailsALoadWithNoState(t *testing.T) {
	clickhousetest.Each(t, func(t *testing.T, db *database) {
		db.Exec("CREATE TABLE t (n Int64, s String) ENGINE = MergeTree PARTITION BY n ORDER BY n")
		damage := func(partition string) {
			folder := db.Value("SELECT path FROM system.parts WHERE database = currentDatabase() AND partition = '" + partition + "'")
			if !filepath.IsAbs(folder) { // it begins where the server's configuration is
				folder = filepath.Join(filepath.Dir(db.Value("SELECT _path FROM file('config.xml', RawBLOB)")), folder)
			}
			for _, name := range []string{"data.bin", "s.bin", "data.packed"} {
				if info, err := os.Stat(filepath.Join(folder, name)); err == nil && os.Truncate(filepath.Join(folder, name), info.Size()/2) == nil {
					return
				}
			}
			t.Fatalf("no data was found in %s", folder)
		}
		for partition, damaged := range []string{"", "0", "2"} { // an older part is not read
			ctx := t.Context()
			session := must(haul.Start(ctx, haul.Job{Reader: loose(haul.Row(partition, "some text")), Writer: clickhouse.Writer{DSN: loader(t, db), Table: "t"}}))
			plan := must(session.Prepare(ctx, must(session.Plan(ctx))))
			result := must(session.RunSplit(ctx, plan, 0, plan.Streams[0].Splits[0]))
			if damaged != "" {
				damage(damaged)
			}
			if _, err := session.Publish(ctx, plan, []haul.Result{result}); damaged == "2" {
				wantError(t, err, "cannot read the rows that it acknowledged")
			} else if err != nil {
				t.Error(err)
			}
			_ = session.Close(ctx)
		}
	})
}

func TestAStageThatLosesOnePartitionDuringItsMoveIsNoticed(t *testing.T) {
	db := clickhousetest.Native(t)
	db.Exec(partitioned)
	proxy := newSaboteur(t, db)
	job := staged(clickhouse.Writer{DSN: proxy.dsn})
	proxy.breaks(t, job, &sabotage{text: "MOVE PARTITION"})
	db.Exec("ALTER TABLE " + stagingTables(db)[0] + " DROP PARTITION ID '0'")
	_, err := haul.Run(t.Context(), job)
	wantError(t, err, "has lost rows")
}

func TestAllColumnsGoByNameWithTheMaterializedOnes(t *testing.T) {
	clickhousetest.Each(t, func(t *testing.T, db *database) {
		db.Exec("CREATE TABLE a (payer String, payee String, pair String MATERIALIZED concat(payer, payee)) ENGINE = MergeTree ORDER BY payer",
			"INSERT INTO a SELECT 'x', 'y'", "CREATE TABLE same AS a",
			"CREATE TABLE stored (pair String, payee String, payer String) ENGINE = Log", "CREATE TABLE odd (payee String, other String) ENGINE = Log")
		job := func(table string) haul.Job {
			return haul.Job{Reader: clickhouse.Reader{DSN: db.DSN, Table: "a", Columns: []string{"*"}},
				Writer: clickhouse.Writer{DSN: db.DSN, Table: table, Columns: []string{"*"}, CreateTable: true}}
		}
		for _, table := range []string{"same", "stored", "created"} {
			run(t, job(table))
			equal(t, db.Value("SELECT payer, payee, pair FROM "+table), "x|y|xy")
		}
		_, err := haul.Run(t.Context(), job("odd"))
		wantError(t, err, "lacks the source's column payer")
	})
}

func TestASchemaChangeDuringTheRunFailsIt(t *testing.T) {
	for _, change := range []string{"DROP COLUMN email, ADD COLUMN ssn String", "MODIFY COLUMN phone Int64"} {
		for _, r := range []clickhouse.Reader{{Table: "t"}, {Query: "SELECT * FROM t"}} {
			db, ctx := clickhousetest.Native(t), t.Context()
			db.Exec("CREATE TABLE t (id Int8, email String, phone String) ENGINE = MergeTree ORDER BY id", "INSERT INTO t VALUES (1, 'e', '7')")
			r.DSN = db.DSN
			session := must(haul.Start(ctx, haul.Job{Reader: r, Writer: new(writer.Memory)}))
			plan := must(session.Prepare(ctx, must(session.Plan(ctx))))
			db.Exec("ALTER TABLE t " + change)
			if _, err := session.RunSplit(ctx, plan, 0, plan.Streams[0].Splits[0]); err == nil {
				t.Errorf("%s went unnoticed by %+v", change, r)
			}
			_ = session.Close(ctx)
		}
	}
}

func TestRowsThatAPolicyHidesAreRefused(t *testing.T) {
	tenants, db := testenv.Get(t, "CLICKHOUSE_TENANTS"), clickhousetest.HTTP(t)
	db.Exec("DROP DATABASE IF EXISTS "+tenants, "CREATE DATABASE "+tenants, "CREATE VIEW v AS SELECT 1")
	t.Cleanup(func() { db.Exec("DROP DATABASE " + tenants) })
	for table, engine := range map[string]string{"some": "MergeTree ORDER BY id", "none": "Memory", "every": "MergeTree ORDER BY id"} {
		db.Exec("CREATE TABLE " + tenants + "." + table + " ENGINE = " + engine + " AS SELECT number AS id FROM numbers(3)")
	}
	db.Exec("CREATE OR REPLACE VIEW v AS SELECT * FROM " + tenants + ".some")
	dsn := db.As("tenant")
	for _, r := range []clickhouse.Reader{{Table: tenants + ".some"}, {Table: tenants + ".none"}, {Table: "v"}, {Query: "SELECT count() FROM " + tenants + ".some"}} {
		r.DSN = dsn
		_, err := r.Schema(t.Context())
		wantError(t, err, "rowSecurity")
	}
	equal(t, len(read(t, clickhouse.Reader{DSN: dsn, Table: tenants + ".every"}, 1)), 3)
	equal(t, len(read(t, clickhouse.Reader{DSN: dsn, Table: tenants + ".some", RowSecurity: true}, 1)), 1)
	// Rows that the writer cannot see are not taken for lost.
	run(t, haul.Job{Reader: loose(haul.Row(1), haul.Row(2)), Writer: clickhouse.Writer{DSN: dsn, Table: tenants + ".some", Before: truncate}})

	// A policy and a grant outlast a refresh that exchanges the table.
	run(t, haul.Job{Reader: loose(haul.Row(1)), Writer: clickhouse.Writer{DSN: db.DSN, Table: tenants + ".none", Mode: clickhouse.Refresh}})
	equal(t, db.Value("SELECT id FROM "+tenants+".none"), "1")
	equal(t, len(read(t, clickhouse.Reader{DSN: dsn, Table: tenants + ".none", RowSecurity: true}, 1)), 0)
}

func TestCancellingStopsTheServersQuery(t *testing.T) {
	clickhousetest.Each(t, func(t *testing.T, db *database) {
		db.Exec(partitioned)
		slow := "SELECT count() AS " + db.Name + " FROM (SELECT sleep(0.05) AS s FROM system.numbers LIMIT 2000) WHERE s = 0"
		running := func() bool {
			return db.Value("SELECT count() FROM system.processes WHERE query LIKE '%count() AS "+db.Name+" FROM%' AND query NOT LIKE '%processes%' AND read_rows > 2") != "0"
		}
		for _, job := range []haul.Job{
			{Reader: clickhouse.Reader{DSN: db.DSN + "?max_block_size=1", Query: slow}, Writer: new(writer.Memory)},
			{Reader: loose(haul.Row(1)), Writer: clickhouse.Writer{DSN: db.DSN + "?max_block_size=1", Table: "t", After: []string{"INSERT INTO t " + slow}}},
		} {
			ctx, cancel := context.WithCancel(t.Context())
			var waiting sync.WaitGroup
			waiting.Go(func() {
				defer cancel()
				for ctx.Err() == nil && !running() {
					time.Sleep(20 * time.Millisecond)
				}
			})
			_, err := haul.Run(ctx, job)
			cancel()
			waiting.Wait()
			if !errors.Is(err, context.Canceled) || running() {
				t.Errorf("got %v, and the query runs: %t", err, running())
			}
		}
	})
}

func TestAFrozenConnectionIsToldFromASlowQuery(t *testing.T) {
	clickhousetest.Each(t, func(t *testing.T, db *database) {
		t.Parallel()
		var reading atomic.Bool
		dsn := db.Via(testenv.Proxy(t, db.Addr, func() testenv.Filter {
			return func(toServer bool, data []byte) testenv.Action {
				if reading.Load() && !toServer && bytes.Contains(data, []byte("frozen")) {
					return testenv.Freeze
				}
				return testenv.Pass
			}
		}))
		for query, want := range map[string]error{"SELECT sleep(3) AS s": nil, "SELECT reverse('nezorf') AS s": watch.ErrFrozen} {
			reading.Store(false)
			r := start(t, clickhouse.Reader{DSN: dsn, Query: query})
			reading.Store(true)
			clickhouse.AskEvery(r, 700*time.Millisecond)
			if err := r.Read(t.Context(), haul.Split{}, emit(func(haul.Record) error { return nil })); !errors.Is(err, want) {
				t.Errorf("%s gave %v", query, err)
			}
		}
	})
}

func TestTheMarkDoesNotPassTheServersClock(t *testing.T) {
	clickhousetest.Each(t, func(t *testing.T, db *database) {
		db.Exec("CREATE TABLE t (id Int8, at DateTime) ENGINE = MergeTree ORDER BY at", "INSERT INTO t SELECT 1, now() + 21600")
		r := clickhouse.Reader{DSN: db.DSN, Table: "t"}
		h := must(start(t, r).(connector.HorizonFinder).Horizon(t.Context(), "at"))
		if now := must(h.Now.Time()); time.Since(now).Abs() > time.Hour || h.Known {
			t.Errorf("the horizon is %+v", h)
		}
		var got writer.Memory
		job := haul.Job{Reader: r, Writer: &got, State: new(state.Memory), Incremental: haul.Incremental{Column: "at"}}
		run(t, job)
		db.Exec("INSERT INTO t SELECT 2, now()")
		run(t, job)
		equal(t, strings.Count(strings.Join(lines(got.Records()), "\n"), "2|"), 1)
	})
}

func TestTLSThatTheDriverWouldNotGiveIsRefused(t *testing.T) {
	_, err := clickhouse.Reader{DSN: clickhousetest.Native(t).DSN + "?useSSL=true", Table: "t"}.Schema(t.Context())
	wantError(t, err, "write secure=true")
}

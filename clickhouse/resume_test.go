package clickhouse_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/clickhouse"
	"github.com/rowhaul/haul/internal/test/clickhousetest"
	"github.com/rowhaul/haul/internal/test/testenv"
	"github.com/rowhaul/haul/state"
)

const partitioned = "CREATE TABLE t (n Int64) ENGINE = MergeTree PARTITION BY n % 2 ORDER BY tuple()"

// staged is a resumable job that loads the numbers 1 to 4 in two splits.
func staged(w clickhouse.Writer) haul.Job {
	w.Table = "t"
	return haul.Job{Reader: loose(haul.Row(1), haul.Row(2), haul.Row(3), haul.Row(4)), Writer: w, SplitRows: 2, Workers: 1, State: new(state.Memory), Retry: quickRetry}
}

func numbers(db *database) string { return strings.Join(db.Rows("SELECT n FROM t ORDER BY n"), " ") }

// saboteur is a proxy that cuts one connection at a chosen statement.
type saboteur struct {
	addr, dsn string
	plan      atomic.Pointer[sabotage]
}

type sabotage struct {
	// text picks the statement, after skip others that have it too.
	text string
	skip int32
	// done, if not empty, is a query that gives 1 once the statement has taken effect. It is then
	// the reply that is lost, and not the request.
	done string
	seen atomic.Int32
}

func newSaboteur(t *testing.T, db *database) *saboteur {
	s := new(saboteur)
	s.addr = testenv.Proxy(t, db.Addr, func() testenv.Filter {
		var sent *sabotage
		return func(toServer bool, data []byte) testenv.Action {
			if p := s.plan.Load(); p != nil && toServer && bytes.Contains(data, []byte(p.text)) && p.seen.Add(1) == p.skip+1 {
				sent = p
			}
			if sent != nil && (sent.done == "" || !toServer && db.Value(sent.done) == "1") {
				return testenv.Cut
			}
			return testenv.Pass
		}
	})
	s.dsn = db.Via(s.addr)
	return s
}

// breaks runs a job that must fail at that statement.
func (s *saboteur) breaks(t *testing.T, job haul.Job, at *sabotage) {
	t.Helper()
	s.plan.Store(at)
	job.Retry.Attempts = 1
	if _, err := haul.Run(t.Context(), job); err == nil || at.seen.Load() <= at.skip {
		t.Fatalf("the run was not cut at %q: %v", at.text, err)
	}
	s.plan.Store(nil)
}

func TestAResumedLoadIsExactWhereverItWasCut(t *testing.T) {
	clickhousetest.Modern(t, func(t *testing.T, db *database) {
		db.Exec(partitioned)
		proxy := newSaboteur(t, db)
		job := staged(clickhouse.Writer{DSN: proxy.dsn,
			Before: []string{"INSERT INTO t SELECT 100", "SELECT 'ready'"},
			After:  []string{"INSERT INTO t SELECT sum(n) FROM t", "RENAME TABLE t TO loaded", "SELECT 'over'"}})
		job.Verify = true
		for _, at := range []*sabotage{
			{text: "'ready'"},
			{text: "` AS `t`", skip: 1},
			{text: "'chosen'"},
			{text: "MOVE PARTITION"},
			{text: "MOVE PARTITION", done: "SELECT count() = 2 FROM t"},
			{text: "MOVE PARTITION", skip: 2, done: "SELECT count() = 5 FROM t"},
			{text: "'moved'"},
			{text: "'over'"},
		} {
			proxy.breaks(t, job, at)
		}
		report := run(t, job)
		if report.Written != 4 || !report.Streams[0].Verified {
			t.Errorf("got %+v", report)
		}
		equal(t, db.Value("SELECT n FROM loaded ORDER BY n"), "1\n2\n3\n4\n100\n110")
		equal(t, db.Value("SHOW TABLES"), "loaded")
	})
}

func TestAStagedBlockWhoseReplyIsLostIsRedone(t *testing.T) {
	clickhousetest.Modern(t, func(t *testing.T, db *database) {
		db.Exec("CREATE TABLE t (s String) ENGINE = MergeTree ORDER BY tuple()")
		proxy := newSaboteur(t, db)
		proxy.plan.Store(&sabotage{text: "payload", done: "SELECT count() FROM system.parts WHERE database = currentDatabase() AND rows = 2"})
		job := staged(clickhouse.Writer{DSN: proxy.dsn})
		job.Reader = loose(haul.Row("payload"), haul.Row("payload"))
		equal(t, run(t, job).Retries, 1)
		equal(t, db.Value("SELECT count() FROM t"), "2")
	})
}

func stagingTables(db *database) []string {
	return db.Rows("SELECT name FROM system.tables WHERE database = currentDatabase() AND name LIKE '\\\\_haul%' AND name NOT LIKE '%ledger' ORDER BY name")
}

func TestAStageThatIsLostIsRedoneOrNamed(t *testing.T) {
	db := clickhousetest.Native(t)
	db.Exec(partitioned)
	proxy := newSaboteur(t, db)
	job := staged(clickhouse.Writer{DSN: proxy.dsn})
	for _, damage := range []string{"DROP TABLE ", "TRUNCATE TABLE "} {
		proxy.breaks(t, job, &sabotage{text: "` AS `t`", skip: 1})
		db.Exec(damage + stagingTables(db)[0])
	}
	equal(t, numbers(db), "")
	run(t, job)
	equal(t, numbers(db), "1 2 3 4")

	proxy.breaks(t, job, &sabotage{text: "SELECT step, note", skip: 1})
	db.Exec("TRUNCATE TABLE " + stagingTables(db)[1])
	_, err := haul.Run(t.Context(), job)
	wantError(t, err, "gone or has changed", "nothing was published")
	if found, err := haul.Abandon(t.Context(), job); !found || err != nil {
		t.Errorf("abandoning gave %t and %v", found, err)
	}
	equal(t, numbers(db), "1 2 3 4")
	equal(t, db.Value("SHOW TABLES"), "t")
}

// emptiedDuringPublishing cuts a load at its first move, and empties one of its stages.
func emptiedDuringPublishing(t *testing.T, definition string, stage int, verify bool) (*database, haul.Job) {
	t.Helper()
	db := clickhousetest.Native(t)
	db.Exec("CREATE TABLE t "+definition+" PARTITION BY n % 2 ORDER BY n", "INSERT INTO t (n) VALUES (101)")
	proxy := newSaboteur(t, db)
	job := staged(clickhouse.Writer{DSN: proxy.dsn, Columns: []string{"n"}})
	job.Verify = verify
	proxy.breaks(t, job, &sabotage{text: "MOVE PARTITION"})
	db.Exec("TRUNCATE TABLE " + stagingTables(db)[stage])
	return db, job
}

func TestAStageThatIsEmptiedDuringPublishingIsNotTakenForMoved(t *testing.T) {
	for _, engine := range []string{"MergeTree", "ReplacingMergeTree", "AggregatingMergeTree", "SummingMergeTree"} {
		for stage, name := range []string{"the stage whose move had begun", "a later stage"} {
			for _, verify := range []bool{false, true} {
				t.Run(fmt.Sprintf("%s/%s/verify %t", engine, name, verify), func(t *testing.T) {
					db, job := emptiedDuringPublishing(t, "(n Int64) ENGINE = "+engine, stage, verify)
					// Another writer's rows are no sign of ours. In a partition of ours, a server that has
					// only just started would take them for a torn move.
					db.Exec("INSERT INTO t VALUES (-1)")
					_, err := haul.Run(t.Context(), job)
					if engine == "ReplacingMergeTree" && err == nil { // it can start anew
						equal(t, db.Value("SELECT n FROM t FINAL ORDER BY n"), "-1\n1\n2\n3\n4\n101")
						return
					}
					wantError(t, err, "has lost rows", "abandon")
				})
			}
		}
	}
}

func TestATTLDoesNotExplainAnEmptyStage(t *testing.T) {
	for stage := range 2 {
		_, job := emptiedDuringPublishing(t, "(n Int64, d Date DEFAULT today()) ENGINE = MergeTree TTL d + INTERVAL 1 YEAR", stage, false)
		_, err := haul.Run(t.Context(), job)
		wantError(t, err, "has lost rows")
	}
}

func TestRowsThatHaveExpiredAreNotTakenForLost(t *testing.T) {
	db := clickhousetest.Native(t)
	db.Exec("CREATE TABLE t (n Int64, d Date DEFAULT '2001-01-01') ENGINE = MergeTree PARTITION BY n % 2 ORDER BY n TTL d + INTERVAL 1 DAY")
	job := staged(clickhouse.Writer{DSN: db.DSN, Columns: []string{"n"}})
	job.Reader = meanwhile{job.Reader, func() { time.Sleep(2 * time.Second) }} // for the merges
	equal(t, run(t, job).Written, 4)
}

func TestAnEmptiedStageIsRedoneWhateverTheEngine(t *testing.T) {
	for _, engine := range []string{"ReplacingMergeTree", "SummingMergeTree"} {
		t.Run(engine, func(t *testing.T) {
			db := clickhousetest.Native(t)
			db.Exec("CREATE TABLE t (n Int64) ENGINE = " + engine + " ORDER BY n")
			proxy := newSaboteur(t, db)
			job := staged(clickhouse.Writer{DSN: proxy.dsn})
			proxy.breaks(t, job, &sabotage{text: "` AS `t`", skip: 1})
			db.Exec("TRUNCATE TABLE " + stagingTables(db)[0])
			run(t, job)
			equal(t, numbers(db), "1 2 3 4")
		})
	}
}

func TestRowsThatCancelEachOtherAreNotTakenForLost(t *testing.T) {
	db := clickhousetest.Native(t)
	db.Exec("CREATE TABLE t (n Int64, sign Int8) ENGINE = CollapsingMergeTree(sign) ORDER BY n")
	job := staged(clickhouse.Writer{DSN: db.DSN})
	job.Reader = loose(haul.Row(1, 1), haul.Row(1, -1), haul.Row(2, 1))
	run(t, job)
	equal(t, db.Value("SELECT n FROM t FINAL"), "2")

	db.Exec("TRUNCATE TABLE t")
	job.Reader, job.SplitRows = loose(haul.Row(1, 1), haul.Row(1, -1)), 0
	equal(t, run(t, job).Written, 2)
	equal(t, db.Value("SELECT count() FROM t FINAL"), "0")
}

func TestAStageThatIsEmptiedJustBeforeItsMoveIsNotTakenForMoved(t *testing.T) {
	db := clickhousetest.Native(t)
	db.Exec(partitioned)
	var emptied atomic.Bool
	dsn := db.Via(testenv.Proxy(t, db.Addr, func() testenv.Filter {
		return func(toServer bool, data []byte) testenv.Action {
			if toServer && bytes.Contains(data, []byte("MOVE PARTITION")) && emptied.CompareAndSwap(false, true) {
				db.Exec("TRUNCATE TABLE " + stagingTables(db)[0])
			}
			return testenv.Pass
		}
	}))
	_, err := haul.Run(t.Context(), staged(clickhouse.Writer{DSN: dsn}))
	wantError(t, err, "has lost rows")
}

func TestAMoveThatEndsLateForADeadProcessIsNotTakenForALoss(t *testing.T) {
	db := clickhousetest.Native(t)
	db.Exec("CREATE TABLE t (n Int64) ENGINE = MergeTree ORDER BY n")
	proxy := newSaboteur(t, db)
	var listed, moved atomic.Bool
	var stage atomic.Pointer[string]
	// The move lands right after the stage's partitions were listed.
	dsn := db.Via(testenv.Proxy(t, proxy.addr, func() testenv.Filter {
		return func(toServer bool, data []byte) testenv.Action {
			if name := stage.Load(); name != nil && toServer && bytes.Contains(data, []byte("SELECT")) {
				if listed.Load() && moved.CompareAndSwap(false, true) {
					db.Exec("ALTER TABLE " + *name + " MOVE PARTITION ID 'all' TO TABLE t")
				}
				listed.Store(bytes.Contains(data, []byte("table = '"+*name+"'")))
			}
			return testenv.Pass
		}
	}))
	job := staged(clickhouse.Writer{DSN: dsn})
	job.SplitRows = 0
	proxy.breaks(t, job, &sabotage{text: "MOVE PARTITION"})
	stage.Store(&stagingTables(db)[0])
	proxy.breaks(t, job, &sabotage{text: "'moved'"})
	equal(t, moved.Load(), true)
	run(t, job)
	equal(t, numbers(db), "1 2 3 4")
}

// The test server is shared, so the ledger is told of the restart.
func TestAMoveThatARestartMayHaveTornIsNotRepeated(t *testing.T) {
	db := clickhousetest.Native(t)
	db.Exec(partitioned, "INSERT INTO t VALUES (100)")
	proxy := newSaboteur(t, db)
	job := staged(clickhouse.Writer{DSN: proxy.dsn})
	proxy.breaks(t, job, &sabotage{text: "MOVE PARTITION"})
	ledger, stage := db.Value("SHOW TABLES LIKE '%ledger'"), stagingTables(db)[0]
	restart := fmt.Sprintf(`INSERT INTO %s SELECT entry + 1, step, replaceRegexpOne(note, '"started":\\d+', '"started":1') FROM %[1]s ORDER BY entry DESC LIMIT 1`, ledger)

	db.Exec(restart)
	proxy.breaks(t, job, &sabotage{text: "MOVE PARTITION"}) // nothing had arrived, so it went on

	db.Exec(restart, "ALTER TABLE t ATTACH PARTITION ID '0' FROM "+stage)
	_, err := haul.Run(t.Context(), job)
	wantError(t, err, "have restarted", "ALTER TABLE `"+stage+"` DROP PARTITION ID '0'")
	db.Exec("ALTER TABLE " + stage + " DROP PARTITION ID '0'")
	run(t, job)
	equal(t, numbers(db), "1 2 3 4 100")
}

func TestAStatementThatStillRunsForADeadProcessIsWaitedFor(t *testing.T) {
	db := clickhousetest.HTTP(t)
	db.Exec(partitioned, "CREATE TABLE slow (n UInt8) ENGINE = Null", "CREATE TABLE rounds (n UInt64) ENGINE = Memory", "INSERT INTO rounds VALUES (3000)")
	running := "current_database = '" + db.Name + "' AND query LIKE 'INSERT INTO slow%'"
	var refused, dead atomic.Bool
	dsn := db.Via(testenv.Proxy(t, db.Addr, func() testenv.Filter {
		return func(toServer bool, data []byte) testenv.Action {
			if dead.Load() {
				return testenv.Cut
			}
			if !toServer && bytes.Contains(data, []byte("is already running")) && refused.CompareAndSwap(false, true) {
				db.Exec("TRUNCATE TABLE rounds", "INSERT INTO rounds VALUES (0)", "KILL QUERY WHERE "+running+" SYNC")
			}
			return testenv.Pass
		}
	}))
	job := staged(clickhouse.Writer{DSN: dsn, Before: []string{"INSERT INTO slow SELECT sleep(0.05) FROM numbers(assumeNotNull((SELECT max(n) FROM rounds))) SETTINGS max_block_size = 1"}})
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		defer dead.Store(true)
		for ctx.Err() == nil && db.Value("SELECT count() FROM system.processes WHERE "+running+" AND read_rows > 2") == "0" {
			time.Sleep(20 * time.Millisecond)
		}
	}()
	if _, err := haul.Run(ctx, job); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	dead.Store(false)
	_, err := haul.Run(t.Context(), job)
	wantError(t, err, "statement 1 before the load failed or was cut off")
	equal(t, refused.Load(), true)
	job.Writer = clickhouse.Writer{DSN: dsn, Table: "t"}
	run(t, job)
	equal(t, numbers(db), "1 2 3 4")
}

func TestOnlyTheFirstReceiptsArePublishedAndALateWorkerLeavesNothing(t *testing.T) {
	db := clickhousetest.Native(t)
	db.Exec(partitioned)
	job := staged(clickhouse.Writer{DSN: db.DSN})
	job.State, job.Resumable, job.SplitRows = nil, true, 0
	ctx := t.Context()
	session := must(haul.Start(ctx, job))
	defer func() { _ = session.Close(ctx) }()
	plan := must(session.Prepare(ctx, must(session.Plan(ctx))))
	attempt := func() (haul.Result, error) { return session.RunSplit(ctx, plan, 0, plan.Streams[0].Splits[0]) }
	first, second := must(attempt()), must(attempt())
	must(session.Publish(ctx, plan, []haul.Result{first}))
	must(session.Publish(ctx, plan, []haul.Result{first}))
	_, err := session.Publish(ctx, plan, []haul.Result{second})
	wantError(t, err, "would double rows")
	first.Receipt = haul.Receipt(`{"version":1,"table":"t"}`)
	_, err = session.Publish(ctx, plan, []haul.Result{first})
	wantError(t, err, "receipt is damaged")

	if err := session.Forget(ctx, plan); err != nil {
		t.Fatal(err)
	}
	_, err = attempt()
	wantError(t, err, "the run is over")
	equal(t, numbers(db), "1 2 3 4")
	equal(t, db.Value("SHOW TABLES"), "t")
}

func TestStagesKeepTheTablesDefinitionAndTheirShard(t *testing.T) {
	db := clickhousetest.Native(t)
	db.Exec("CREATE TABLE `a (1)` (n Int64, tag String DEFAULT 'x', twice Int64 MATERIALIZED n * 2, INDEX i n TYPE minmax, PROJECTION p (SELECT sum(n)),"+
		" CONSTRAINT small CHECK n < 9) ENGINE = MergeTree PARTITION BY tag ORDER BY n SETTINGS non_replicated_deduplication_window = 100",
		"CREATE TABLE b (n Int64) ENGINE = ReplacingMergeTree ORDER BY n")
	job := haul.Job{State: new(state.Memory),
		Reader: clickhouse.Reader{DSN: db.DSN, Shards: []clickhouse.Shard{{Query: "SELECT 1 AS n"}, {Query: "SELECT 2 AS n FROM numbers(2)"}}},
		Writer: clickhouse.Writer{DSN: db.DSN, Shards: []clickhouse.Shard{{Table: "`a (1)`"}, {Table: db.Name + ".b"}}}}
	run(t, job)
	job.Verify = true
	run(t, job)
	equal(t, db.Value("SELECT n, tag, twice FROM `a (1)`"), "1|x|2\n1|x|2")
	equal(t, db.Value("SELECT n FROM b FINAL"), "2")

	job.Reader = clickhouse.Reader{DSN: db.DSN, Shards: slices.Repeat([]clickhouse.Shard{{Query: "SELECT 9 AS n"}}, 2)}
	_, err := haul.Run(t.Context(), job)
	wantError(t, err, "small")
}

func TestWhatCannotBeResumedExactlyIsRefusedAtTheCheck(t *testing.T) {
	db := clickhousetest.Native(t)
	db.Exec(partitioned, "CREATE TABLE memory AS t ENGINE = Memory", "CREATE TABLE viewed AS t",
		"CREATE MATERIALIZED VIEW totals TO memory AS SELECT * FROM viewed")
	for want, w := range map[string]clickhouse.Writer{
		"engine Memory":             {DSN: db.DSN, Table: "memory"},
		"engine MaterializedView":   {DSN: db.DSN, Table: "totals"},
		"materialized views totals": {DSN: db.DSN, Table: "viewed"},
		"privileges CREATE TABLE":   {DSN: db.As("inserter"), Table: "t"},
	} {
		wantError(t, checkOnly(t, haul.Job{Reader: loose(haul.Row(1)), Writer: w, Resumable: true}), "could not be resumed", want)
	}

	_, err := haul.Run(t.Context(), staged(clickhouse.Writer{DSN: db.DSN, Before: []string{"CREATE MATERIALIZED VIEW late TO memory AS SELECT * FROM t"}}))
	wantError(t, err, "materialized views late")
	equal(t, numbers(db), "")

	job := haul.Job{Reader: loose(haul.Row(1)), Writer: clickhouse.Writer{DSN: clickhousetest.Old(t).DSN, Table: "t", CreateTable: true}, Resumable: true}
	wantError(t, checkOnly(t, job), "ClickHouse 18 cannot move parts")
}

func TestADatabaseThatHidesItsPartsTakesNoState(t *testing.T) {
	db := clickhousetest.Native(t)
	db.Exec("DROP DATABASE "+db.Name, "CREATE DATABASE "+db.Name+" ENGINE = Atomic SETTINGS lazy_load_tables = 1", partitioned)
	wantError(t, checkOnly(t, haul.Job{Reader: loose(haul.Row(1)), Writer: clickhouse.Writer{DSN: db.DSN, Table: "t"}, Resumable: true}),
		"could not be resumed", "lazy_load_tables")
}

func TestAHalfPublishedLoadIsNotToldToRunWithoutAState(t *testing.T) {
	db := clickhousetest.Native(t)
	db.Exec(partitioned, "CREATE TABLE memory AS t ENGINE = Memory")
	proxy := newSaboteur(t, db)
	job := staged(clickhouse.Writer{DSN: proxy.dsn})
	proxy.breaks(t, job, &sabotage{text: "MOVE PARTITION", skip: 2})
	db.Exec("CREATE MATERIALIZED VIEW late TO memory AS SELECT * FROM t")
	_, err := haul.Run(t.Context(), job)
	wantError(t, err, "materialized views late", "may hold a part of the load")
	db.Exec("DROP VIEW late")
	run(t, job)
	equal(t, numbers(db), "1 2 3 4")
}

func TestAnotherTableIsAnotherJobButOtherTuningIsNot(t *testing.T) {
	db := clickhousetest.Native(t)
	db.Exec(partitioned, "CREATE TABLE u AS t", "INSERT INTO u VALUES (1), (2)")
	proxy := newSaboteur(t, db)
	r, w := clickhouse.Reader{DSN: db.DSN, Table: "u"}, clickhouse.Writer{DSN: proxy.dsn, Table: "t"}
	job := haul.Job{Reader: r, Writer: w, State: new(state.Memory)}
	proxy.breaks(t, job, &sabotage{text: "MOVE PARTITION"})
	for _, other := range []haul.Job{
		{Reader: clickhouse.Reader{DSN: db.DSN, Table: "u", Where: "n = 1"}, Writer: w},
		{Reader: clickhouse.Reader{DSN: proxy.dsn, Table: "u"}, Writer: w},
		{Reader: r, Writer: clickhouse.Writer{DSN: proxy.dsn, Table: "u"}},
	} {
		other.State = job.State
		if _, err := haul.Run(t.Context(), other); !errors.Is(err, haul.ErrJobChanged) {
			t.Errorf("%v into %v gave %v", other.Reader, other.Writer, err)
		}
	}
	job.Reader = clickhouse.Reader{DSN: db.As("viewer"), Table: "u", SplitKey: "n"}
	job.Writer = clickhouse.Writer{DSN: proxy.dsn + "?max_threads=1", Table: "t", BlockBytes: 1}
	run(t, job)
	equal(t, numbers(db), "1 2")
}

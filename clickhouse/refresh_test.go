package clickhouse_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/clickhouse"
	"github.com/rowhaul/haul/internal/test/clickhousetest"
	"github.com/rowhaul/haul/reader"
)

const (
	unpartitioned = "CREATE TABLE t (n Int64) ENGINE = MergeTree ORDER BY n"
	oldRows       = "INSERT INTO t SELECT toInt64(number + 7) FROM numbers(2)"
)

// refreshing loads the numbers 1 to 4 in two splits, with no state.
func refreshing(w clickhouse.Writer) haul.Job {
	w.Mode = clickhouse.Refresh
	job := staged(w)
	job.State = nil
	return job
}

// eachSwitch runs test for each way of switching, on a table that holds 7 and 8.
func eachSwitch(t *testing.T, test func(t *testing.T, db *database, statement string)) {
	for name, way := range map[string]struct {
		open              func(testing.TB) *database
		create, statement string
	}{
		"exchange": {clickhousetest.Native, partitioned, "EXCHANGE TABLES"},
		"replace":  {clickhousetest.HTTP, unpartitioned, "REPLACE PARTITION"},
		"v18":      {clickhousetest.Old, unpartitioned, "REPLACE PARTITION"},
		"log":      {clickhousetest.Native, "CREATE TABLE t (n Int64) ENGINE = Log", "EXCHANGE TABLES"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := way.open(t)
			db.Exec(way.create, oldRows)
			test(t, db, way.statement)
		})
	}
}

// failing is a reader that fails once it has given its rows.
type failing struct{ haul.Reader }

func (f failing) Read(ctx context.Context, s haul.Split, out haul.Emitter) error {
	return errors.Join(f.Reader.Read(ctx, s, out), errors.New("the source broke"))
}

func TestAReaderThatPollsDuringARefreshSeesNoGap(t *testing.T) {
	eachSwitch(t, func(t *testing.T, db *database, _ string) {
		const query = "SELECT count(), sum(n) FROM t"
		whole, seen := map[string]bool{"2|15": true}, map[string]bool{}
		ctx, stop := context.WithCancel(t.Context())
		var polling sync.WaitGroup
		defer polling.Wait()
		defer stop()
		polling.Go(func() {
			for ctx.Err() == nil {
				seen[db.Value(query)] = true
			}
		})
		for round := range 4 {
			job := refreshing(clickhouse.Writer{DSN: db.DSN})
			job.Reader, job.Workers = loose(haul.Row(1), haul.Row(2), haul.Row(3), haul.Row(100*round)), 2
			run(t, job)
			want := fmt.Sprint("4|", 6+100*round)
			equal(t, db.Value(query), want)
			whole[want] = true
		}
		stop()
		polling.Wait()
		for got := range seen {
			if !whole[got] {
				t.Errorf("a reader saw the count and sum %s", got)
			}
		}
		equal(t, db.Value("SHOW TABLES"), "t")
	})
}

func TestARefreshThatFailsLeavesTheOldRowsAndAnEmptyOneNone(t *testing.T) {
	eachSwitch(t, func(t *testing.T, db *database, _ string) {
		job := refreshing(clickhouse.Writer{DSN: db.DSN, BlockBytes: 1})
		job.Reader, job.Verify = failing{job.Reader}, true
		_, err := haul.Run(t.Context(), job)
		wantError(t, err, "the source broke")
		equal(t, numbers(db), "7 8")
		equal(t, db.Value("SHOW TABLES"), "t")

		job.Reader = reader.Memory(haul.Schema{{Name: "n"}})
		equal(t, run(t, job).Streams[0].Verified, true)
		equal(t, numbers(db), "")
		equal(t, db.Value("SHOW TABLES"), "t")
	})
}

func TestAResumedRefreshSwitchesOnceWhereverItWasCut(t *testing.T) {
	eachSwitch(t, func(t *testing.T, db *database, statement string) {
		proxy := newSaboteur(t, db)
		job := staged(clickhouse.Writer{DSN: proxy.dsn, Mode: clickhouse.Refresh, After: []string{"INSERT INTO t SELECT sum(n) FROM t", "SELECT 'over'"}})
		job.Verify = true
		for _, step := range []struct {
			at   *sabotage
			want string
		}{
			{&sabotage{text: ") ENGINE = ", skip: 2}, "7 8"},
			{&sabotage{text: statement}, "7 8"},
			{&sabotage{text: statement, done: "SELECT count() = 4 FROM t"}, "1 2 3 4"},
			{&sabotage{text: "'switched'"}, "1 2 3 4"},
			{&sabotage{text: "'over'"}, "1 2 3 4 10"},
		} {
			proxy.breaks(t, job, step.at)
			equal(t, numbers(db), step.want)
		}
		equal(t, run(t, job).Written, 4)
		equal(t, numbers(db), "1 2 3 4 10")
		equal(t, db.Value("SHOW TABLES"), "t")
	})
}

func TestTheNextRunClearsWhatAKilledRefreshLeft(t *testing.T) {
	eachSwitch(t, func(t *testing.T, db *database, statement string) {
		db.Exec("CREATE TABLE other AS t")
		elsewhere := newSaboteur(t, db)
		other := staged(clickhouse.Writer{})
		other.Writer = clickhouse.Writer{DSN: elsewhere.dsn, Table: "other", Mode: clickhouse.Refresh}
		elsewhere.breaks(t, other, &sabotage{text: statement})
		kept := db.Value("SHOW TABLES")

		proxy := newSaboteur(t, db)
		proxy.breaks(t, staged(clickhouse.Writer{DSN: proxy.dsn, Mode: clickhouse.Refresh}), &sabotage{text: statement}) // its state is lost
		job := refreshing(clickhouse.Writer{DSN: db.DSN})
		session := must(haul.Start(t.Context(), job))
		plan := must(session.Prepare(t.Context(), must(session.Plan(t.Context()))))
		must(session.RunSplit(t.Context(), plan, 0, plan.Streams[0].Splits[0]))
		equal(t, session.Close(t.Context()), nil)
		equal(t, numbers(db), "7 8")
		equal(t, strings.Count(db.Value("SHOW TABLES"), "\n"), strings.Count(kept, "\n")+1)

		run(t, job)
		equal(t, numbers(db), "1 2 3 4")
		equal(t, db.Value("SHOW TABLES"), kept)
	})
}

func TestARefreshWhoseStageIsLostShowsNothing(t *testing.T) {
	for _, partitions := range []string{"", "PARTITION BY n % 2"} {
		db := clickhousetest.Native(t)
		db.Exec("CREATE TABLE t (n Int64) ENGINE = ReplacingMergeTree "+partitions+" ORDER BY n", oldRows)
		w := clickhouse.Writer{DSN: db.DSN, Table: "t", Mode: clickhouse.Refresh}
		wantError(t, publishAfter(t, w, func(*haul.Plan) { db.Exec("DROP TABLE " + stagingTables(db)[0]) }), "is gone")
		equal(t, numbers(db), "7 8")
		equal(t, db.Value("SHOW TABLES"), "t")
	}
}

func TestARefreshKeepsTheDefinitionAndWhatDependsOnIt(t *testing.T) {
	for _, partitions := range []string{"", "PARTITION BY n % 2"} {
		db := clickhousetest.Native(t)
		db.Exec("CREATE TABLE t (n Int64 COMMENT 'the key', m Int64 MATERIALIZED n + 1 CODEC(ZSTD(3)), day Date DEFAULT today(), INDEX i m TYPE minmax, CONSTRAINT c CHECK n > 0,"+
			" PROJECTION p (SELECT m, count() GROUP BY m)) ENGINE = MergeTree "+partitions+" ORDER BY n TTL day + 9 SETTINGS index_granularity = 64 COMMENT 'a (table)'",
			"INSERT INTO t (n) VALUES (7)", "CREATE VIEW v AS SELECT sum(m) FROM t",
			"CREATE TABLE up (n Int64) ENGINE = Null", "CREATE MATERIALIZED VIEW fills TO t AS SELECT n FROM up",
			"CREATE DICTIONARY d (n Int64, m Int64) PRIMARY KEY n SOURCE(CLICKHOUSE(TABLE 't' DB '"+db.Name+"')) LAYOUT(COMPLEX_KEY_DIRECT())")
		before := db.Value("SHOW CREATE TABLE t")
		job := refreshing(clickhouse.Writer{DSN: db.DSN, Columns: []string{"n"}})
		job.Verify = true
		run(t, job)
		db.Exec("INSERT INTO up VALUES (5)")
		equal(t, db.Value("SHOW CREATE TABLE t"), before)
		equal(t, numbers(db), "1 2 3 4 5")
		equal(t, db.Value("SELECT * FROM v"), "20")
		equal(t, db.Value("SELECT dictGet(d, 'm', 4)"), "5")
		equal(t, len(stagingTables(db)), 0)
	}
}

func TestShardsAreRefreshedAndCreated(t *testing.T) {
	from, a, b := clickhousetest.Native(t), clickhousetest.Native(t), clickhousetest.Old(t)
	a.Exec(partitioned, oldRows)
	for _, w := range []clickhouse.Writer{{Mode: clickhouse.Refresh}, {Before: truncate}} {
		w.Shards, w.CreateTable = []clickhouse.Shard{{DSN: a.DSN, Table: "t"}, {DSN: b.DSN, Table: "t"}}, true
		run(t, haul.Job{Verify: true, Writer: w,
			Reader: clickhouse.Reader{DSN: from.DSN, Shards: []clickhouse.Shard{{Query: "SELECT toInt64(1) AS n"}, {Query: "SELECT toInt64(2) AS n"}}}})
		equal(t, numbers(a)+" "+numbers(b), "1 2")
	}
}

func TestWhatCannotBeRefreshedIsRefused(t *testing.T) {
	db, old := clickhousetest.Native(t), clickhousetest.Old(t)
	db.Exec(partitioned, "CREATE TABLE feeds AS t", "CREATE MATERIALIZED VIEW fed TO t AS SELECT n FROM feeds", "CREATE TABLE nothing AS t ENGINE = Null",
		"CREATE TABLE archive AS t", "INSERT INTO archive VALUES (1)", "ALTER TABLE archive DETACH PARTITION 1")
	old.Exec(partitioned, "CREATE TABLE everywhere AS t ENGINE = Distributed(loopback, "+old.Name+", t)",
		"CREATE TABLE monthly (n Int64, day Date DEFAULT today()) ENGINE = MergeTree(day, n, 8192)")
	for want, w := range map[string]clickhouse.Writer{
		"materialized views fed":  {DSN: db.DSN, Table: "feeds"},
		"engine MaterializedView": {DSN: db.DSN, Table: "fed"},
		"detached parts":          {DSN: db.DSN, Table: "archive"},
		"engine Null":             {DSN: db.DSN, Table: "nothing"},
		"needs the privileges":    {DSN: loader(t, db), Table: "t"},
		"may delete its rows":     {DSN: db.DSN, Table: "t", Before: []string{"ALTER TABLE t DELETE WHERE n = 1"}},
		"InPlace":                 {DSN: db.DSN, Table: "t", InPlace: true},
		"outside an Atomic":       {DSN: old.DSN, Table: "t"},
		"with no partitions":      {DSN: old.DSN, Table: "monthly", Columns: []string{"n"}},
		"a Distributed table":     {DSN: old.DSN, Table: "everywhere"},
	} {
		w.Mode = clickhouse.Refresh
		wantError(t, checkOnly(t, haul.Job{Reader: loose(haul.Row(1)), Writer: w}), want)
	}
	twice := []clickhouse.Shard{{Table: "t"}, {Table: db.Name + ".t"}}
	wantError(t, checkOnly(t, haul.Job{Reader: clickhouse.Reader{DSN: db.DSN, Shards: twice},
		Writer: clickhouse.Writer{DSN: db.DSN, Shards: twice, Mode: clickhouse.Refresh}}), "lists it twice")
}

func TestAJobThatOnlyEmptiesItsTableIsRefreshedWhereThatIsSafe(t *testing.T) {
	feeds := []string{"CREATE TABLE u AS t", "CREATE MATERIALIZED VIEW fed TO u AS SELECT n FROM t"}
	for name, c := range map[string]struct {
		w           clickhouse.Writer
		setup       []string
		other       *clickhouse.Writer
		loader      bool
		during, end string
	}{
		"truncate":       {w: clickhouse.Writer{Before: truncate}, during: "7 8"},
		"delete":         {w: clickhouse.Writer{Before: []string{"alter table `t` delete where 1 = 1;"}}, during: "7 8"},
		"asked for":      {w: clickhouse.Writer{Before: truncate, Mode: clickhouse.Refresh}, during: "7 8"},
		"in place":       {w: clickhouse.Writer{Before: truncate, InPlace: true}},
		"few privileges": {w: clickhouse.Writer{Before: truncate}, loader: true},
		"feeds a view":   {w: clickhouse.Writer{Before: truncate}, setup: feeds},
		"a part":         {w: clickhouse.Writer{Before: []string{"ALTER TABLE t DELETE WHERE n != 7"}}, during: "7", end: "1 7"},
		"more":           {w: clickhouse.Writer{Before: []string{"TRUNCATE TABLE t", "INSERT INTO t SELECT 5"}}, during: "5", end: "1 5"},
		"named by another": {w: clickhouse.Writer{Before: truncate}, setup: feeds[:1], during: "5", end: "1 5",
			other: &clickhouse.Writer{Table: "u", Before: []string{"INSERT INTO t SELECT 5"}}},
		"written by another": {w: clickhouse.Writer{Before: truncate}, other: &clickhouse.Writer{Table: "t", Before: truncate}, end: "1 2"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := clickhousetest.Native(t)
			db.Exec(append([]string{partitioned, oldRows}, c.setup...)...)
			if c.w.DSN, c.w.Table = db.DSN, "t"; c.loader {
				c.w.DSN = loader(t, db)
			}
			var during string
			job := haul.Job{Streams: []haul.Stream{{Name: "a", Writer: c.w, Reader: meanwhile{loose(haul.Row(1)), func() { during = numbers(db) }}}}}
			if c.other != nil {
				c.other.DSN = db.DSN
				job.Streams = append(job.Streams, haul.Stream{Name: "b", Writer: *c.other, Reader: loose(haul.Row(2))})
			}
			run(t, job)
			equal(t, during, c.during)
			equal(t, numbers(db), cmp.Or(c.end, "1"))
		})
	}
}

func TestAPlanOfAnEarlierReleaseEmptiesInPlace(t *testing.T) {
	db := clickhousetest.Native(t)
	db.Exec(partitioned, oldRows)
	job := haul.Job{RunID: "earlier", Reader: loose(haul.Row(1)), Writer: clickhouse.Writer{DSN: db.DSN, Table: "t", Before: truncate}}
	session := must(haul.Start(t.Context(), job))
	defer func() { _ = session.Close(t.Context()) }()
	plan := must(session.Plan(t.Context()))
	plan.Streams[0].Load.MayStage = false
	must(session.Prepare(t.Context(), plan))
	equal(t, numbers(db), "")
}

package clickhouse_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/clickhouse"
	"github.com/rowhaul/haul/internal/test/clickhousetest"
)

// distributed makes a table everywhere, whose one shard is t.
func distributed(t *testing.T) *database {
	db := clickhousetest.Old(t)
	db.Exec(partitioned, "CREATE TABLE everywhere AS t ENGINE = Distributed(loopback, "+db.Name+", t)")
	return db
}

// publishAfter loads a row, and calls between ahead of the publish.
func publishAfter(t *testing.T, w clickhouse.Writer, between func(*haul.Plan)) error {
	ctx := t.Context()
	session := must(haul.Start(ctx, haul.Job{Reader: loose(haul.Row(1)), Writer: w}))
	defer func() { _ = session.Close(ctx) }()
	plan := must(session.Prepare(ctx, must(session.Plan(ctx))))
	result := must(session.RunSplit(ctx, plan, 0, plan.Streams[0].Splits[0]))
	between(&plan)
	_, err := session.Publish(ctx, plan, []haul.Result{result})
	return err
}

func TestAPartThatWasCutShortIsFoundBehindADistributedTable(t *testing.T) {
	db := distributed(t)
	err := publishAfter(t, clickhouse.Writer{DSN: db.DSN, Table: "everywhere"}, func(*haul.Plan) {
		folder := db.Value("SELECT path FROM system.parts WHERE database = currentDatabase()")
		for _, file := range must(filepath.Glob(filepath.Join(folder, "*.bin"))) {
			equal(t, os.Truncate(file, 5), nil)
		}
	})
	wantError(t, err, "cannot read the rows that it acknowledged")
}

func TestADistributedTableThatIsNotEmptiedIsNotDoubled(t *testing.T) {
	db := distributed(t)
	job := func(before string) haul.Job {
		return haul.Job{Reader: loose(haul.Row(1)), Writer: clickhouse.Writer{DSN: db.DSN, Table: "everywhere", Before: []string{before}}}
	}
	run(t, job("TRUNCATE TABLE t"))
	run(t, job("TRUNCATE TABLE t"))
	_, err := haul.Run(t.Context(), job("TRUNCATE TABLE everywhere"))
	wantError(t, err, "ON CLUSTER")
	equal(t, numbers(db), "1")
}

func TestAReplacedDistributedTableIsCounted(t *testing.T) {
	db := distributed(t)
	w := clickhouse.Writer{DSN: db.DSN, Table: "everywhere", Before: []string{"TRUNCATE TABLE t"}}
	wantError(t, publishAfter(t, w, func(*haul.Plan) { db.Exec("INSERT INTO t SELECT 1") }), "has 2 rows, and should have 1")
}

func TestAStatementsInsertIsNotOnlyQueued(t *testing.T) {
	clickhousetest.Each(t, func(t *testing.T, db *database) {
		db.Exec(partitioned)
		run(t, haul.Job{Reader: loose(haul.Row(5)), Writer: clickhouse.Writer{DSN: db.DSN, Table: "t",
			After: []string{"INSERT INTO t SELECT toInt64(value) FROM system.settings WHERE name = 'insert_distributed_sync'"}}})
		equal(t, numbers(db), "1 5")
	})
}

func TestAStatementsInsertIsNotDroppedAsARepeat(t *testing.T) {
	clickhousetest.Modern(t, func(t *testing.T, db *database) {
		db.Exec("CREATE TABLE stage (n Int64) ENGINE = MergeTree ORDER BY n",
			"CREATE TABLE t (n Int64) ENGINE = MergeTree ORDER BY n SETTINGS non_replicated_deduplication_window = 100")
		w := clickhouse.Writer{DSN: db.DSN, Table: "stage", Before: truncate,
			After: []string{"DELETE FROM t WHERE n > 0", "INSERT INTO t SELECT * FROM stage ORDER BY ALL", "INSERT INTO t VALUES (2)"}}
		for range 2 {
			run(t, haul.Job{Reader: loose(haul.Row(1)), Writer: w})
			equal(t, numbers(db), "1 2")
		}
	})
}

func TestRowsDoNotStayInABuffer(t *testing.T) {
	clickhousetest.Each(t, func(t *testing.T, db *database) {
		db.Exec(partitioned, "CREATE TABLE b AS t ENGINE = Buffer("+db.Name+", t, 1, 9999, 9999, 9999, 9999, 999999, 999999)")
		run(t, haul.Job{Reader: loose(haul.Row(1)), Writer: clickhouse.Writer{DSN: db.DSN, Table: "b"}})
		equal(t, numbers(db), "1")
	})
}

func TestARestartFailsALoadThatCannotBeReadBack(t *testing.T) {
	db := clickhousetest.Native(t)
	db.Exec(partitioned)
	w := clickhouse.Writer{DSN: db.As("inserter"), Table: "t"}
	equal(t, publishAfter(t, w, func(*haul.Plan) {}), nil)
	wantError(t, publishAfter(t, w, func(plan *haul.Plan) { // the server is shared, so its earlier start is what changes
		plan.Streams[0].Load.Token = regexp.MustCompile(`"started":\d+`).ReplaceAll(plan.Streams[0].Load.Token, []byte(`"started":1`))
	}), "has restarted")
}

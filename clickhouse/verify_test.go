package clickhouse_test

import (
	"errors"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/clickhouse"
	"github.com/rowhaul/haul/internal/test/clickhousetest"
	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/mysql"
)

func wantMismatch(t *testing.T, what string, err error) {
	t.Helper()
	if !errors.Is(err, haul.ErrMismatch) {
		t.Errorf("%s gave %v, want a mismatch", what, err)
	}
}

func TestACopyFromMySQLVerifiesUntilItIsDamaged(t *testing.T) {
	from, to := mysqltest.MySQL(t), clickhousetest.HTTP(t)
	from.Exec("CREATE TABLE t (id INT, ratio DOUBLE, price DECIMAL(9, 3), at DATETIME(6), code VARCHAR(9), list JSON, uid CHAR(36))",
		`INSERT INTO t VALUES (1, 0.123456789012, 1.239, '2020-01-02 03:04:05.6', 'ab', '[1, 2.50]', 'AAAAAAAA-0000-0000-0000-000000000000'),
			(2, NULL, 5, '2021-01-01', '', '[]', NULL), (300, 1, 1, '2021-01-01', 'rejected', '[]', NULL)`)
	to.Exec("CREATE TABLE t (id UInt8, ratio Nullable(Float32), price Decimal(9, 2), at DateTime, code FixedString(4), list Array(Float32), uid Nullable(UUID)) ENGINE = Memory")
	job := haul.Job{Verify: true, Reader: mysql.Reader{DSN: from.DSN, Table: "t"}, Writer: clickhouse.Writer{DSN: to.DSN, Table: "t", CutFractions: true}}
	report, rejected := tolerant(t, job)
	if report.Written != 2 || !report.Streams[0].Verified {
		t.Fatalf("got %+v", report)
	}
	verifyAs := func(rows string) error {
		to.Exec("TRUNCATE TABLE t", "INSERT INTO t "+rows)
		_, err := haul.Verify(t.Context(), job, haul.VerifyOptions{Rejected: rejected})
		return err
	}
	to.Exec("CREATE TABLE right ENGINE = Memory AS SELECT * FROM t")
	if err := verifyAs("SELECT * FROM right"); err != nil {
		t.Error(err)
	}
	for _, change := range []string{"ratio + 1e-8 AS ratio", "price + toDecimal32(id - 1, 2) / 100 AS price", "at + 1 AS at", "upper(code) AS code", "reverse(list) AS list", "NULL AS uid"} {
		wantMismatch(t, change, verifyAs("SELECT * REPLACE ("+change+") FROM right"))
	}
	wantMismatch(t, "a lost row", verifyAs("SELECT * FROM right LIMIT 1"))
	wantMismatch(t, "a doubled pair", verifyAs("SELECT right.* FROM right, numbers(2) AS twice"))
}

func TestStagedRowsAreVerifiedBeforeTheyAreMergedOrPublished(t *testing.T) {
	db := clickhousetest.Native(t)
	db.Exec("CREATE TABLE t (k Int8, n Int64) ENGINE = SummingMergeTree ORDER BY k", "INSERT INTO t VALUES (1, 100)")
	proxy := newSaboteur(t, db)
	job := staged(clickhouse.Writer{DSN: proxy.dsn})
	job.Verify, job.Reader = true, loose(haul.Row(1, 1), haul.Row(1, 2), haul.Row(1, 3), haul.Row(1, "bad"))
	tolerant(t, job)
	equal(t, db.Value("SELECT n FROM t FINAL"), "106")

	job.Reader = loose(haul.Row(1, 1), haul.Row(1, 2), haul.Row(1, 3), haul.Row(1, 4))
	proxy.breaks(t, job, &sabotage{text: "` AS `t`", skip: 1})
	stage := stagingTables(db)[0]
	db.Exec("TRUNCATE TABLE "+stage, "INSERT INTO "+stage+" VALUES (1, 1), (2, 2)")
	_, err := haul.Run(t.Context(), job)
	wantMismatch(t, "a changed stage", err)
	equal(t, db.Value("SELECT n FROM t FINAL"), "106")
}

func TestWhatCannotBeVerifiedIsRefusedBeforeAnyRow(t *testing.T) {
	db := clickhousetest.Native(t)
	db.Exec("CREATE TABLE t (n Int8 COMMENT 'no TTL here', e Int8 EPHEMERAL) ENGINE = MergeTree ORDER BY n", "CREATE TABLE wider (n Int16) ENGINE = Memory",
		"CREATE TABLE replacing (n Int8) ENGINE = ReplacingMergeTree ORDER BY n", "CREATE TABLE used ENGINE = Memory AS SELECT 9 AS n",
		"CREATE TABLE expiring (n Int8 TTL day + 1, day Date) ENGINE = MergeTree ORDER BY day")
	source := clickhouse.Reader{DSN: db.DSN, Query: "SELECT 1 AS n"}
	for want, w := range map[string]clickhouse.Writer{
		"engine ReplacingMergeTree": {DSN: db.DSN, Table: "replacing"},
		"has a TTL":                 {DSN: db.DSN, Table: "expiring"},
		"holds other rows":          {DSN: db.DSN, Table: "used"},
		"EPHEMERAL":                 {DSN: db.DSN, Table: "t", Columns: []string{"e"}},
		"SELECT":                    {DSN: db.As("inserter"), Table: "t"},
	} {
		wantError(t, checkOnly(t, haul.Job{Reader: source, Writer: w, Verify: true}), want)
	}
	wantError(t, checkOnly(t, haul.Job{Verify: true,
		Reader: clickhouse.Reader{DSN: db.DSN, Shards: []clickhouse.Shard{{Table: "used"}, {Table: "used"}}},
		Writer: clickhouse.Writer{DSN: db.DSN, Shards: []clickhouse.Shard{{Table: "t"}, {Table: "wider"}}}}), "Int16, but Int8 in the first shard")

	job := haul.Job{Reader: source, Verify: true, Writer: clickhouse.Writer{DSN: db.DSN, Table: "used", Before: []string{"SELECT 1"}}}
	_, err := haul.Run(t.Context(), job)
	wantError(t, err, "holds other rows")
	equal(t, db.Value("SELECT n FROM used"), "9")
	job.Writer = clickhouse.Writer{DSN: db.DSN, Table: "used", Before: []string{"TRUNCATE TABLE used"}, InPlace: true}
	run(t, job)

	job.Writer = clickhouse.Writer{DSN: db.DSN, Table: "replacing"}
	_, err = haul.Verify(t.Context(), job, haul.VerifyOptions{})
	wantError(t, err, "engine ReplacingMergeTree")
}

func TestADistributedTableIsVerifiedButNotResumed(t *testing.T) {
	db := clickhousetest.Old(t)
	db.Exec("CREATE TABLE t (n Int8) ENGINE = MergeTree ORDER BY n", "CREATE TABLE everywhere AS t ENGINE = Distributed(loopback, "+db.Name+", t)")
	report := run(t, haul.Job{Verify: true, Reader: loose(haul.Row(1)), Writer: clickhouse.Writer{DSN: db.DSN, Table: "everywhere"}})
	equal(t, report.Streams[0].Verified, true)
	equal(t, numbers(db), "1")
	wantError(t, checkOnly(t, haul.Job{Resumable: true, Reader: loose(haul.Row(1)), Writer: clickhouse.Writer{DSN: db.DSN, Table: "everywhere"}}), "Distributed table cannot take parts")
}

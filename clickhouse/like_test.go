package clickhouse_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/clickhouse"
	"github.com/rowhaul/haul/internal/test/clickhousetest"
	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/mysql"
	"github.com/rowhaul/haul/reader"
)

// created is a table's CREATE statement without its name.
func created(db *database, table string) string {
	_, rest, _ := strings.Cut(db.Value("SELECT create_table_query FROM system.tables WHERE database = currentDatabase() AND name = '"+table+"'"), "(")
	return strings.TrimSpace(rest)
}

func copyOf(from, to *database, table string) haul.Job {
	return haul.Job{Reader: clickhouse.Reader{DSN: from.DSN, Table: table}, Writer: clickhouse.Writer{DSN: to.DSN, Table: "t", CreateTable: true, Mode: clickhouse.Refresh}, Verify: true}
}

func TestATableIsCreatedLikeItsClickHouseSource(t *testing.T) {
	from, to := clickhousetest.Native(t), clickhousetest.HTTP(t)
	from.Exec("CREATE TABLE s (id UInt32 COMMENT 'the ) key', luck UInt32 MATERIALIZED rand(), `a b` LowCardinality(String) DEFAULT 'x?' CODEC(ZSTD(3)),"+
		" twice UInt64 ALIAS id * 2, e Enum8('a' = 1, 'b' = 5), day Date DEFAULT today(), v UInt8, note String TTL day + 5, n Nested(x Int8),"+
		" INDEX i `a b` TYPE bloom_filter GRANULARITY 2, CONSTRAINT c CHECK id < 99) ENGINE = ReplacingMergeTree(v) PARTITION BY toYYYYMM(day)"+
		" PRIMARY KEY id ORDER BY (id, e) TTL day + 30 SETTINGS index_granularity = 64 COMMENT 'all of it'",
		"INSERT INTO s (id, e) SELECT number, 'b' FROM numbers(3)")
	for range 2 {
		run(t, copyOf(from, to, "s"))
		equal(t, created(to, "t"), created(from, "s"))
		equal(t, to.Value("SELECT *, luck, twice FROM t ORDER BY id"), from.Value("SELECT *, luck, twice FROM s ORDER BY id"))
	}

	to.Exec("DROP TABLE t")
	job := copyOf(from, to, "s")
	job.Reader = clickhouse.Reader{DSN: from.DSN, Table: "s", Columns: []string{"a b", "id"}}
	run(t, job)
	equal(t, created(to, "t"), "`a b` LowCardinality(String) DEFAULT 'x?', `id` UInt32 COMMENT 'the ) key') ENGINE = MergeTree ORDER BY id SETTINGS index_granularity = 8192 COMMENT 'all of it'")
}

func TestATableIsCreatedAcrossVersions(t *testing.T) {
	today, old := clickhousetest.Native(t), clickhousetest.Old(t)
	old.Exec("CREATE TABLE s (day Date, n Int64 DEFAULT 5) ENGINE = MergeTree(day, n, 8192)", "INSERT INTO s SELECT today(), toInt64(1)")
	run(t, copyOf(old, today, "s"))
	equal(t, today.Value("SELECT partition_key, sorting_key FROM system.tables WHERE database = currentDatabase()"), "toYYYYMM(day)|n")

	today.Exec("CREATE TABLE s (n Int64, INDEX i n TYPE minmax) ENGINE = MergeTree ORDER BY n", "INSERT INTO s VALUES (1)")
	run(t, copyOf(today, old, "s"))
	equal(t, old.Value("SELECT sorting_key FROM system.tables WHERE database = currentDatabase() AND name = 't'"), "n")
	equal(t, numbers(old), "1")
}

func TestATableThatMightKeepTheWrongRowIsNotCreated(t *testing.T) {
	db := clickhousetest.Native(t)
	db.Exec("CREATE TABLE s (id Int8, n Int8) ENGINE = ReplacingMergeTree ORDER BY id", "SYSTEM STOP MERGES s", "INSERT INTO s VALUES (1, 1)", "INSERT INTO s VALUES (1, 2)")
	wantError(t, checkOnly(t, copyOf(db, db, "s")), "FINAL")
	run(t, copyOf(db, db, "s FINAL"))
	equal(t, numbers(db), "2")
	equal(t, created(db, "t"), created(db, "s"))
}

func TestACreatedTableHoldsEveryValueOfMySQL(t *testing.T) {
	from, to := mysqltest.MySQL(t), clickhousetest.Native(t)
	from.Exec("CREATE TABLE s (b SMALLINT UNSIGNED, a TINYINT COMMENT 'it''s', m MEDIUMINT NOT NULL, u BIGINT UNSIGNED, f FLOAT, price DECIMAL(5,2), y YEAR, born DATE, at DATETIME(3),"+
		" lasted TIME, e ENUM('G','PG'), s SET('x','y') NOT NULL, g GEOMETRY, picture BLOB, PRIMARY KEY (a, b)) COMMENT 'films'",
		"INSERT INTO s VALUES (65535, -128, -8388608, 18446744073709551615, 0.1, -999.99, 2155, '1000-01-01', '9999-12-31 23:59:59.999', '-838:59:59', 'PG', 'x,y', POINT(1, 2), x'ff00')")
	run(t, haul.Job{Verify: true, Zone: time.UTC, Reader: mysql.Reader{DSN: from.DSN, Table: "s"}, Writer: clickhouse.Writer{DSN: to.DSN, Table: "t", CreateTable: true}})
	equal(t, created(to, "t"), "`b` UInt16, `a` Int8 COMMENT 'it\\'s', `m` Int32, `u` Nullable(UInt64), `f` Nullable(Float32), `price` Nullable(Decimal(5, 2)), `y` Nullable(UInt16),"+
		" `born` Nullable(Date32), `at` Nullable(DateTime64(3, 'UTC')), `lasted` Nullable(Time64(0)), `e` LowCardinality(Nullable(String)), `s` LowCardinality(String),"+
		" `g` Nullable(String) COMMENT '[haul:binary]', `picture` Nullable(String) COMMENT '[haul:binary]') ENGINE = MergeTree ORDER BY (a, b) SETTINGS index_granularity = 8192 COMMENT 'films'")
	equal(t, to.Value("SELECT b, a, m, u, f, price, y, toString(born), toString(at), toString(lasted), e, s, hex(g), hex(picture) FROM t"),
		"65535|-128|-8388608|18446744073709551615|0.1|-999.99|2155|1000-01-01|9999-12-31 23:59:59.999|-838:59:59|PG|x,y|"+from.Rows("SELECT HEX(g) FROM s")[0]+"|FF00")
}

func TestACreatedTableHasTheHeadersNamesAndAnyDate(t *testing.T) {
	clickhousetest.Each(t, func(t *testing.T, db *database) {
		source := reader.Memory(haul.Schema{{Name: "column0", Label: "born on", Kind: haul.KindDate}, {Name: "column1", Kind: haul.KindLong}}, haul.Row("1931-02-03", 1))
		for range 2 {
			run(t, haul.Job{Reader: source, Writer: clickhouse.Writer{DSN: db.DSN, Table: "t", CreateTable: true}})
		}
		equal(t, db.Value("SELECT toString(`born on`), column1 FROM t"), "1931-02-03|1\n1931-02-03|1")
	})
}

func TestATableIsAlteredOnlyWhenAsked(t *testing.T) {
	clickhousetest.Each(t, func(t *testing.T, db *database) {
		db.Exec("CREATE TABLE s (id Int16, added String, n UInt16, f Nullable(Float64), e Enum8('a' = 1, 'b' = 2)) ENGINE = MergeTree ORDER BY id",
			"INSERT INTO s SELECT toInt16(2), 'new', toUInt16(65535), NULL, 'b'",
			"CREATE TABLE t (id Int8, n Int8 DEFAULT 3, f Float32, e Enum8('a' = 1), lost UInt8) ENGINE = MergeTree ORDER BY id",
			"INSERT INTO t SELECT toInt8(1), toInt8(-1), toFloat32(0.5), 'a', 9")
		w := clickhouse.Writer{DSN: db.DSN, Table: "t", Columns: []string{"*"}, CreateTable: true}
		job := haul.Job{Reader: clickhouse.Reader{DSN: db.DSN, Table: "s"}, Writer: w}
		wantError(t, checkOnly(t, job), "alterTable", "ALTER TABLE `t` ADD COLUMN `added` String")

		before := definitionOf(db, "t")
		w.AlterTable = true
		job.Writer = w
		equal(t, checkOnly(t, job), nil)
		equal(t, definitionOf(db, "t"), before)
		run(t, job)
		equal(t, definitionOf(db, "t"), "id Int8, n Int32, f Nullable(Float64), e Enum8('a' = 1, 'b' = 2), lost Nullable(UInt8), added String")
		equal(t, db.Value("SELECT * FROM t ORDER BY id"), "1|-1|0.5|a|9|\n2|65535|<null>|b|<null>|new")
		equal(t, strings.Contains(created(db, "t"), "DEFAULT"), true)
	})
}

func TestBeforeMayCreateTheTable(t *testing.T) {
	clickhousetest.Modern(t, func(t *testing.T, db *database) {
		job := staged(clickhouse.Writer{DSN: db.DSN, Before: []string{"DROP TABLE IF EXISTS @table", partitioned}})
		job.Verify = true
		run(t, job)
		equal(t, numbers(db), "1 2 3 4")

		db.Exec("ALTER TABLE t ADD COLUMN stale Int8")
		job.State = nil
		run(t, job)
		equal(t, numbers(db), "1 2 3 4")

		db.Exec("DROP TABLE t")
		run(t, refreshing(clickhouse.Writer{DSN: db.DSN, Before: []string{"CREATE TABLE IF NOT EXISTS @table (n Int8) ENGINE = MergeTree ORDER BY n"}}))
		equal(t, numbers(db), "1 2 3 4")
	})
}

func TestAPatternMatchesOnlyTablesThatHoldRows(t *testing.T) {
	clickhousetest.Each(t, func(t *testing.T, db *database) {
		to := clickhousetest.Native(t)
		db.Exec(partitioned, oldRows, "CREATE TABLE `odd.name` AS t ENGINE = Log", "CREATE TABLE tmp AS t", "CREATE TABLE _haul1_00_0_ledger AS t", "CREATE TABLE nothing AS t ENGINE = Null",
			"CREATE VIEW v AS SELECT n FROM "+db.Name+".t", "CREATE MATERIALIZED VIEW m ENGINE = Log AS SELECT n FROM "+db.Name+".t")
		streams := must(clickhouse.Reader{DSN: db.DSN}.Streams(t.Context(), []string{"*", "!tmp"}, func(table string) haul.Writer {
			return clickhouse.Writer{DSN: to.DSN, Table: clickhouse.Quote(table), CreateTable: true}
		}))
		run(t, haul.Job{Streams: streams})
		equal(t, strings.Join(slices.Sorted(slices.Values(to.Rows("SHOW TABLES"))), " "), "odd.name t")
		equal(t, numbers(to), "7 8")
	})
}

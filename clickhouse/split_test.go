package clickhouse_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/clickhouse"
	"github.com/rowhaul/haul/internal/test/clickhousetest"
	"github.com/rowhaul/haul/writer"
)

// splitRows is just enough for four splits of one granule.
const splitRows = 33000

// fill makes table t, whose column id is unique, from the columns that a SELECT gives.
func fill(db *database, list, engine string) {
	db.Exec("DROP TABLE IF EXISTS t",
		fmt.Sprintf("CREATE TABLE t ENGINE = %s AS SELECT toString(number) AS id, %s FROM numbers(%d)", engine, list, splitRows))
}

func plan(t *testing.T, r haul.Reader, req haul.SplitRequest) []haul.Split {
	t.Helper()
	splits, err := r.(haul.Splitter).Split(t.Context(), req)
	if err != nil {
		t.Fatal(err)
	}
	return splits
}

// readSplits returns the first column of every row in no order, and the size of the largest split.
func readSplits(t *testing.T, r haul.Reader, splits []haul.Split, between func()) (ids []string, most int) {
	t.Helper()
	for _, split := range splits {
		before := len(ids)
		if err := r.Read(t.Context(), split, emit(func(record haul.Record) error {
			ids = append(ids, record[0].String())
			return nil
		})); err != nil {
			t.Fatalf("%s: %v", split.Body, err)
		}
		most = max(most, len(ids)-before)
		between()
	}
	return ids, most
}

// checkSplits requires that four workers share the rows about evenly, each once. It returns the plan's text.
func checkSplits(t *testing.T, r clickhouse.Reader, between func()) string {
	t.Helper()
	started := start(t, r)
	splits := plan(t, started, haul.SplitRequest{Count: 4})
	ids, most := readSplits(t, started, splits, between)
	var bodies strings.Builder
	for _, split := range splits {
		fmt.Fprintf(&bodies, "%s\n", split.Body)
	}
	seen, distinct := make([]bool, splitRows), 0
	for _, id := range ids {
		if n := must(strconv.Atoi(id)); !seen[n] {
			seen[n], distinct = true, distinct+1
		}
	}
	if len(ids) != splitRows || distinct != splitRows || most > splitRows*45/100 {
		t.Errorf("read %d rows, %d distinct, and %d in one of these splits:\n%s", len(ids), distinct, most, &bodies)
	}
	return bodies.String()
}

func TestTablesWithNoIntegerColumnAreSplitByWhatScansLeast(t *testing.T) {
	const city = "concat('city ', toString(number % 400)) AS k"
	for _, c := range []struct{ name, list, engine, uses, avoids string }{
		{"sorting key", city, "MergeTree ORDER BY k", "(k) ", "Hash"},
		{"second key column", "'same' AS k", "MergeTree ORDER BY (k, id)", "id", "Hash"},
		{"key expression", city, "MergeTree ORDER BY (reverse(k), id)", "reverse(k)", "Hash"},
		{"partitions", "toDate('2024-01-01') + number % 366 AS k", "MergeTree PARTITION BY toYYYYMM(k) ORDER BY tuple()", "toYYYYMM", "Hash"},
		{"one heavy value", "if(number % 4 = 0, id, '5') AS k", "MergeTree ORDER BY k", "Hash", "toYYYYMM"},
		{"float key", "if(number % 9 = 0, nan, number / 7) AS k", "MergeTree ORDER BY k", "Hash", "(k) "},
		{"no key", "if(number % 2, NULL, id) AS k, [id] AS list", "Log", "Hash", "list"},
	} {
		t.Run(c.name, func(t *testing.T) {
			clickhousetest.Each(t, func(t *testing.T, db *database) {
				fill(db, c.list, c.engine)
				text := checkSplits(t, clickhouse.Reader{DSN: db.DSN, Table: "t"}, func() {})
				if !strings.Contains(text, c.uses) || strings.Contains(text, c.avoids) {
					t.Errorf("want splits with %q and without %q, got\n%s", c.uses, c.avoids, text)
				}
			})
		})
	}
}

func TestRangesOfEachKeyTypeCoverEachRowOnce(t *testing.T) {
	old := []string{
		"cityHash64(number)", "toInt16(number)", "reinterpretAsString(cityHash64(number))", `concat('it\'s \\ ? ', id)`, "toFixedString(id, 6)",
		"toDate(number)", "toDecimal64(number, 2) / -7", "generateUUIDv4()", "CAST(number % 4 AS Enum8('d' = 0, 'c' = 1, 'b' = 2, 'a' = 3))",
		"toDateTime(1730610000 + intDiv(number, 6))", // New York's clocks go back in the middle
	}
	modern := []string{
		"toDecimal128(number, 2) / -7", "toInt128(cityHash64(number)) * -1000", "toDate32('1900-01-01') + number", "toLowCardinality(toString(number % 99))",
		"toDateTime64(1730610000 + number / 6, 3)", "toIPv4(toUInt32(cityHash64(number)))", "CAST(sipHash128(number) AS IPv6)",
		"if(number % 5 = 0, NULL, id)",
	}
	check := func(t *testing.T, db *database, keys []string, settings string) {
		for _, key := range keys {
			fill(db, key+" AS k", "MergeTree ORDER BY k"+settings)
			if text := checkSplits(t, clickhouse.Reader{DSN: db.DSN, Table: "t", Columns: []string{"id"}}, func() {}); strings.Contains(text, "Hash") {
				t.Errorf("%s is split by a hash:\n%s", key, text)
			}
		}
	}
	t.Run("native", func(t *testing.T) {
		check(t, clickhousetest.Native(t), append(modern, old...), " SETTINGS allow_nullable_key = 1")
	})
	t.Run("v18", func(t *testing.T) { check(t, clickhousetest.Old(t), old, "") })
}

func TestSplitKeyMayBeMaterializedOrNullable(t *testing.T) {
	clickhousetest.Each(t, func(t *testing.T, db *database) {
		db.Exec("CREATE TABLE t (id String, n Nullable(Int32), f Float64, digest UInt64 MATERIALIZED cityHash64(id)) ENGINE = MergeTree ORDER BY tuple()",
			fmt.Sprintf("INSERT INTO t SELECT toString(number), if(number %% 2, NULL, number), number / 3 FROM numbers(%d)", splitRows))
		for _, key := range []string{"digest", "`f`"} {
			if text := checkSplits(t, clickhouse.Reader{DSN: db.DSN, Table: "t", SplitKey: key}, func() {}); !strings.Contains(text, key) {
				t.Errorf("not split by %s:\n%s", key, text)
			}
		}
		equal(t, run(t, haul.Job{Reader: clickhouse.Reader{DSN: db.DSN, Table: "t", SplitKey: "n"}, Writer: writer.Discard{}, Workers: 4}).Written, splitRows)
	})
}

func TestSplitsStayExactWhilePartsMerge(t *testing.T) {
	for _, key := range []string{"id", "tuple()"} {
		clickhousetest.Each(t, func(t *testing.T, db *database) {
			db.Exec("CREATE TABLE t (id String) ENGINE = MergeTree ORDER BY "+key, "SYSTEM STOP MERGES "+db.Name+".t")
			for part := range 4 {
				db.Exec(fmt.Sprintf("INSERT INTO t SELECT toString(number * 4 + %d) FROM numbers(%d)", part, splitRows/4))
			}
			// The old parts lack this column, so its values differ each time until they merge.
			db.Exec("SYSTEM START MERGES "+db.Name+".t", "ALTER TABLE t ADD COLUMN fickle UInt32 DEFAULT rand()")
			checkSplits(t, clickhouse.Reader{DSN: db.DSN, Table: "t"}, func() { db.Exec("OPTIMIZE TABLE t FINAL") })
		})
	}
}

func TestRowsThatMergesSumStayInOneSplit(t *testing.T) {
	db := clickhousetest.Native(t)
	db.Exec("CREATE TABLE t (k Float64, n Int64) ENGINE = SummingMergeTree ORDER BY k", "SYSTEM STOP MERGES t",
		"INSERT INTO t SELECT number, 1 FROM numbers(20000)", "INSERT INTO t SELECT number, 2 FROM numbers(20000)")
	started := start(t, clickhouse.Reader{DSN: db.DSN, Table: "t", Columns: []string{"n"}})
	splits := plan(t, started, haul.SplitRequest{Count: 4})
	values, _ := readSplits(t, started, splits, func() { db.Exec("SYSTEM START MERGES t", "OPTIMIZE TABLE t FINAL") })
	sum := 0
	for _, text := range values {
		sum += int(text[0] - '0')
	}
	if len(splits) != 4 || sum != 60000 || !slices.Contains(values, "1") || !slices.Contains(values, "3") {
		t.Errorf("%d splits gave %d rows that sum to %d", len(splits), len(values), sum)
	}
}

func TestDistributedTablesAreSplitByTheirShardsKey(t *testing.T) {
	db := clickhousetest.Old(t)
	fill(db, "1 AS k", "MergeTree ORDER BY id")
	db.Exec("CREATE TABLE everywhere AS t ENGINE = Distributed(loopback, " + db.Name + ", t)")
	if text := checkSplits(t, clickhouse.Reader{DSN: db.DSN, Table: "everywhere"}, func() {}); strings.Contains(text, "Hash") {
		t.Errorf("split by a hash:\n%s", text)
	}
}

func TestSplittingDoesNotChangeWhatIsSelected(t *testing.T) {
	db := clickhousetest.Native(t)
	fill(db, "number % 100 AS k", "MergeTree ORDER BY k")
	db.Exec("CREATE VIEW some AS SELECT * FROM t ORDER BY id LIMIT 30000")
	for _, r := range []clickhouse.Reader{
		{Table: "t", Columns: []string{"count()"}},
		{Table: "t", Columns: []string{"DISTINCT length(id)"}},
		{Table: "t", Columns: []string{"count() OVER ()"}},
		{Table: "t", Columns: []string{"id", "nullIf(k, 7) AS k"}},
		{Table: "t", Columns: []string{"k + 1 AS next", "null", "'x'"}, Where: "next > 9 OR id = '1' -- a comment"},
		{Table: "t", Where: "k = 1000"},
		{Table: "some"},
		{Table: "(SELECT id, k FROM t WHERE k < 90)", SplitKey: "k"},
	} {
		r.DSN = db.DSN
		if one, four := read(t, r, 1), read(t, r, 4); !slices.Equal(one, four) {
			t.Errorf("%v of %s: one worker read %d rows, and four read %d or other ones", r.Columns, r.Table, len(one), len(four))
		}
	}
}

func TestOneWorkerGetsSmallSplitsForABoundedNumberOfScans(t *testing.T) {
	db := clickhousetest.Native(t)
	req := haul.SplitRequest{Count: 1, MaxRows: splitRows / 20}
	fill(db, "1 AS k", "MergeTree ORDER BY id")
	equal(t, len(plan(t, start(t, clickhouse.Reader{DSN: db.DSN, Table: "t"}), req)), 20)
	fill(db, "1 AS k", "MergeTree ORDER BY tuple()")
	equal(t, len(plan(t, start(t, clickhouse.Reader{DSN: db.DSN, Table: "t"}), req)), 16)
}

func TestAStoredSplitIsRefusedOnceItsKeyHasAnotherType(t *testing.T) {
	db := clickhousetest.Native(t)
	db.Exec("CREATE TABLE t (n Int32) ENGINE = MergeTree ORDER BY tuple()", "INSERT INTO t VALUES (-1), (-2), (-3)")
	r := clickhouse.Reader{DSN: db.DSN, Table: "t", Columns: []string{"n"}}
	splits := plan(t, start(t, r), haul.SplitRequest{Count: 1, MaxRows: 1})
	db.Exec("ALTER TABLE t ADD COLUMN other String")
	ids, _ := readSplits(t, start(t, r), splits, func() {})
	equal(t, len(ids), 3)
	db.Exec("ALTER TABLE t MODIFY COLUMN n Int64")
	wantError(t, r.Read(t.Context(), splits[0], emit(func(haul.Record) error { return nil })), "column n was Int32, and it is now Int64")
}

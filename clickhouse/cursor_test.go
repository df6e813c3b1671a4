package clickhouse_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/clickhouse"
	"github.com/rowhaul/haul/internal/test/clickhousetest"
	"github.com/rowhaul/haul/state"
)

func TestTheServerFindsTheHighestCursorAndLeavesOtherRowsOut(t *testing.T) {
	day := func(n int) time.Time { return time.Date(2024, 11, n, 0, 0, 0, 0, time.UTC) }
	check := func(t *testing.T, db *database) {
		db.Exec("CREATE TABLE t ENGINE = Memory AS SELECT number + 1 AS n, nullIf(n, 5) AS maybe, toDate('2024-10-31') + n AS day, toDateTime(day, 'UTC') + 0 AS at FROM numbers(5)")
		type rangeCase struct {
			r             clickhouse.Reader
			bounds        haul.Range
			highest, rows string
		}
		table := clickhouse.Reader{Table: "t"}
		between := func(column string, from, to any) haul.Range {
			row := haul.Row(from, to)
			return haul.Range{Column: column, From: row[0], To: row[1]}
		}
		cases := []rangeCase{
			{table, between("n", 2, 3), "5", "2 3"},
			{table, between("n", -9, 1), "5", "1"},
			{table, between("maybe", 4, nil), "4", "4 5"},
			{table, between("day", haul.Date(day(2)), haul.Date(day(3))), "2024-11-05", "2 3"},
			{table, between("day", haul.Date(day(1).AddDate(-60, 0, 0)), haul.Date(day(1))), "2024-11-05", "1"},
			{table, between("at", day(4), day(4).AddDate(200, 0, 0)), "2024-11-05T00:00:00Z", "4 5"},
			{clickhouse.Reader{Table: "t", Where: "n = 1 OR n = 4 -- both"}, between("n", 2, nil), "4", "4"},
			{clickhouse.Reader{Table: "t", Where: "n = 9"}, between("n", nil, nil), "NULL", ""},
			{clickhouse.Reader{Table: "t", Columns: []string{"n", "10 - n AS k"}}, between("k", 8, 9), "9", "1 2"},
			{clickhouse.Reader{Query: "SELECT n FROM t ORDER BY n LIMIT 3"}, between("n", 3, nil), "3", "3"},
		}
		if !db.Old {
			cases = append(cases,
				rangeCase{clickhouse.Reader{Table: "t", Columns: []string{"count() OVER () AS rows", "n"}}, between("n", 5, 5), "5", "5"},
				rangeCase{clickhouse.Reader{Table: "t", Columns: []string{"n", "addMilliseconds(at, 500) AS fine"}},
					between("fine", day(2).Add(5e8), day(3).Add(5e8)), "2024-11-05T00:00:00.5Z", "2 3"})
		}
		for _, c := range cases {
			c.r.DSN = db.DSN
			r := start(t, c.r)
			highest, err := r.(haul.MaxFinder).Max(t.Context(), c.bounds.Column)
			if highest.IsNull() {
				highest = haul.String("NULL")
			}
			ids, _ := readSplits(t, r, plan(t, r, haul.SplitRequest{Count: 1, Range: &c.bounds}), func() {})
			slices.Sort(ids)
			if err != nil || highest.String() != c.highest || strings.Join(ids, " ") != c.rows {
				t.Errorf("%+v: got %v, rows %v and error %v", c, highest, ids, err)
			}
		}
	}
	t.Run("native", func(t *testing.T) { check(t, clickhousetest.Native(t)) })
	t.Run("v18", func(t *testing.T) { check(t, clickhousetest.Old(t)) })
}

func TestOnlyTheRangeIsCutIntoSplits(t *testing.T) {
	db := clickhousetest.Native(t)
	fill(db, "number AS k", "MergeTree ORDER BY k")
	r := start(t, clickhouse.Reader{DSN: db.DSN, Table: "t"})
	splits := plan(t, r, haul.SplitRequest{Count: 1, MaxRows: 100, Range: &haul.Range{Column: "k", From: haul.Long(1000), To: haul.Long(1399)}})
	ids, most := readSplits(t, r, splits, func() {})
	equal(t, fmt.Sprint(len(splits), len(ids), most), "4 400 100")
}

func TestAnIncrementalLoadFromShardsCopiesEachRowOnce(t *testing.T) {
	db := clickhousetest.Native(t)
	db.Exec("CREATE TABLE t (n Int64, at DateTime64(3)) ENGINE = MergeTree ORDER BY at", "CREATE TABLE a AS t", "CREATE TABLE b AS t")
	job := haul.Job{State: new(state.Memory), Verify: true, Incremental: haul.Incremental{Column: "at"},
		Reader: clickhouse.Reader{DSN: db.DSN, Shards: []clickhouse.Shard{{Table: "a"}, {Table: "b"}}},
		Writer: clickhouse.Writer{DSN: db.DSN, Table: "t"}}
	db.Exec("INSERT INTO a VALUES (1, '2024-01-01 00:00:00')", "INSERT INTO b VALUES (2, '2024-01-02 00:00:00.5')")
	equal(t, run(t, job).Written, 2)
	db.Exec("INSERT INTO a VALUES (3, '2024-01-02 00:00:00.5'), (4, '2024-01-03 00:00:00')")
	equal(t, run(t, job).Written, 2)
	equal(t, numbers(db), "1 2 3 4")
}

package clickhouse_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/clickhouse"
	"github.com/rowhaul/haul/internal/test/clickhousetest"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/record"
	"github.com/rowhaul/haul/writer"
)

func definitionOf(db *database, table string) string {
	var columns []string
	for _, row := range db.Values("DESCRIBE TABLE " + table) {
		columns = append(columns, row[0].(string)+" "+row[1].(string))
	}
	return strings.Join(columns, ", ")
}

// checkOnly does what haul check --connect does.
func checkOnly(t *testing.T, job haul.Job) error {
	session, err := haul.Start(t.Context(), job)
	if err != nil {
		return err
	}
	defer func() { _ = session.Close(context.WithoutCancel(t.Context())) }()
	_, err = session.Plan(t.Context())
	return err
}

func TestACreatedTableHoldsEveryKindExactly(t *testing.T) {
	clickhousetest.Each(t, func(t *testing.T, db *database) {
		data, _ := sample(db)
		run(t, haul.Job{Reader: reader.Memory(data.Schema, data.Records...), Writer: clickhouse.Writer{DSN: db.DSN, Table: "t", CreateTable: true}})
		var got writer.Memory
		run(t, haul.Job{Reader: clickhouse.Reader{DSN: db.DSN, Table: "t", Binary: []string{"raw"}}, Writer: &got, SplitRows: 700})
		if err := data.Diff(got.Records()); err != nil {
			t.Error(err)
		}
	})
}

func TestACreatedTableTakesItsTypesFromTheSource(t *testing.T) {
	schema := haul.Schema{
		{Name: "id", Kind: haul.KindLong, NotNull: true},
		{Name: "a`, (b", Kind: haul.KindBool},
		{Name: "wide", Kind: haul.KindDecimal, Precision: 65, Scale: 1},
		{Name: "unsized", Kind: haul.KindDecimal},
		{Name: "at", Kind: haul.KindDateTime, NotNull: true},
		{Name: "lasted", Kind: haul.KindTime},
		{Name: "open"},
	}
	record := haul.Row(1, true, "0.5", "0.123", "2020-01-02 03:04:05", "25:00:00", 7)
	clickhousetest.Each(t, func(t *testing.T, db *database) {
		run(t, haul.Job{Zone: time.FixedZone("GMT+8", 8*3600), Reader: reader.Memory(schema, record),
			Writer: clickhouse.Writer{DSN: db.DSN, Table: "t", CreateTable: true}})
		want := "id Int64, a`, (b Nullable(Bool), wide Nullable(Decimal(65, 1)), unsized Nullable(String), at DateTime64(6, 'Etc/GMT-8')"
		if db.Old {
			want = "id Int64, a`, (b Nullable(UInt8), wide Nullable(String), unsized Nullable(String), at String"
		}
		equal(t, definitionOf(db, "t"), want+", lasted Nullable(String), open Nullable(String)")
		equal(t, db.Value("SELECT wide, unsized, substring(toString(at), 1, 19), lasted, open FROM t"), "0.5|0.123|2020-01-02 03:04:05|25:00:00|7")
	})
}

func TestCreateTableKeepsATableThatExistsAndSuitsBefore(t *testing.T) {
	clickhousetest.Each(t, func(t *testing.T, db *database) {
		load := func(v any, before ...string) {
			run(t, haul.Job{Reader: loose(haul.Row(v)),
				Writer: clickhouse.Writer{DSN: db.DSN, Table: "t", Columns: []string{"`the name`"}, CreateTable: true, Before: before}})
		}
		load("x", "TRUNCATE TABLE @table")
		load("y")
		equal(t, db.Value("SELECT `the name` FROM t ORDER BY `the name`"), "x\ny")
		load("z", "DROP TABLE @table")
		equal(t, db.Value("SELECT * FROM t"), "z")
	})
}

func TestCheckingCreatesNothingAndNamesWhatIsInTheWay(t *testing.T) {
	clickhousetest.Each(t, func(t *testing.T, db *database) {
		source := loose(haul.Row(1, 2))
		if err := checkOnly(t, haul.Job{Reader: source, Writer: clickhouse.Writer{DSN: db.DSN, Table: "t", CreateTable: true}}); err != nil {
			t.Error(err)
		}
		faults := map[string]clickhouse.Writer{
			"readonly":           {DSN: db.As("viewer"), Table: "t"},
			"does not exist":     {DSN: db.DSN, Table: db.Name + "_absent.t"},
			"no name of its own": {DSN: db.DSN, Table: "t", Columns: []string{"a", "`a`"}},
			"2 columns, but 1":   {DSN: db.DSN, Table: "t", Columns: []string{"a"}},
		}
		if !db.Old {
			faults["CREATE TABLE and INSERT"] = clickhouse.Writer{DSN: db.As("inserter"), Table: "t"}
		}
		for want, w := range faults {
			w.CreateTable = true
			wantError(t, checkOnly(t, haul.Job{Reader: source, Writer: w}), want)
		}
		equal(t, db.Value("SHOW TABLES"), "")
	})
}

func TestCheckingFindsAMissingPrivilege(t *testing.T) {
	clickhousetest.Modern(t, func(t *testing.T, db *database) {
		db.Exec("CREATE TABLE t (n Int8) ENGINE = MergeTree ORDER BY n")
		for _, r := range []clickhouse.Reader{{Table: "t"}, {Query: "SELECT n FROM t -- all of it"}} {
			r.DSN = db.As("inserter")
			wantError(t, checkOnly(t, haul.Job{Reader: r, Writer: writer.Discard{}}), "privileges", "SELECT")
		}
		job := haul.Job{Reader: clickhouse.Reader{DSN: db.As("selector"), Table: "t"}, Writer: clickhouse.Writer{DSN: db.As("selector"), Table: "t"}}
		wantError(t, checkOnly(t, job), "privileges", "INSERT")

		db.Exec("INSERT INTO t VALUES (1)")
		job.Writer = clickhouse.Writer{DSN: db.As("inserter"), Table: "t", CreateTable: true, Before: []string{"SELECT 1"}}
		if err := checkOnly(t, job); err != nil {
			t.Error(err)
		}
		equal(t, db.Value("SELECT count() FROM t"), "1")
		run(t, job)
		equal(t, db.Value("SELECT count() FROM t"), "2")
	})
}

func TestANameThatIsTooLongIsRefusedByTheCheck(t *testing.T) {
	db := clickhousetest.Native(t)
	job := haul.Job{Reader: loose(haul.Row(1)), Writer: clickhouse.Writer{DSN: db.DSN, Table: strings.Repeat("表", 30), CreateTable: true}}
	wantError(t, checkOnly(t, job), "表表", "too long")
}

func TestANativeTypeIsDeclaredOnlyIfItIsOneType(t *testing.T) {
	clickhousetest.Each(t, func(t *testing.T, db *database) {
		for declared, want := range map[string]string{
			"Nullable(UInt8)":                         "Nullable(UInt8)",
			"Enum8('a), b Int8 --' = -1, 'x' = 1)":    "Enum8('a), b Int8 --' = -1, 'x' = 1)",
			"Int8, b Int8":                            "Nullable(Int64)",
			"Int8 DEFAULT 7":                          "Nullable(Int64)",
			"Nullable(Int8), b Nullable(Int8)":        "Nullable(Int64)",
			"Nullable(Int8)) ENGINE = Null -- (Int8)": "Nullable(Int64)",
			"Nullable(Int512)":                        "Nullable(Int64)",
		} {
			db.Exec("DROP TABLE IF EXISTS t")
			schema := haul.Schema{{Name: "a", Kind: haul.KindLong, Native: record.Native{Store: "clickhouse", Type: declared}}}
			run(t, haul.Job{Reader: reader.Memory(schema, haul.Row(1)), Writer: clickhouse.Writer{DSN: db.DSN, Table: "t", CreateTable: true}})
			equal(t, definitionOf(db, "t"), "a "+want)
		}
	})
}

func TestBytesThatAreNotTextSurviveBetweenTables(t *testing.T) {
	db := clickhousetest.Native(t)
	db.Exec(`CREATE TABLE s ENGINE = Memory AS SELECT '\xff' AS a, ['\xfe"\x01', '数'] AS b, map('\x80', ('\xe9', 1)) AS c`)
	run(t, haul.Job{Verify: true, Reader: clickhouse.Reader{DSN: db.DSN, Table: "s"}, Writer: clickhouse.Writer{DSN: db.DSN, Table: "t", CreateTable: true}})
	const query = "SELECT hex(toString(tuple(*))) FROM "
	equal(t, db.Value(query+"t"), db.Value(query+"s"))
	_, err := haul.Run(t.Context(), haul.Job{Reader: clickhouse.Reader{DSN: db.DSN, Table: "s", Columns: []string{"b"}}, Writer: new(writer.Memory)})
	wantError(t, err, "column b", "not valid UTF-8")
}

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
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/writer"
)

// typeCase lists values as text. A good one is "as haul reads it", or "as haul reads it => as the server prints it".
type typeCase struct {
	name      string
	good, bad []string
}

func words(text string) []string { return strings.Fields(text) }

// oldTypes are those that version 18 has too. The servers' zone is New York.
var oldTypes = []typeCase{
	{"Int8", words("-128 127"), words("-129 128 1.5 x <null>")},
	{"UInt8", words("0 255"), words("-1 256")},
	{"Int16", words("-32768 32767"), words("-32769 32768")},
	{"UInt16", words("65535"), words("-1 65536")},
	{"Int32", words("-2147483648 2147483647"), words("-2147483649 2147483648")},
	{"UInt32", words("4294967295"), words("-1 4294967296")},
	{"Int64", words("-9223372036854775808 9223372036854775807"), words("-9223372036854775809 9223372036854775808 1e40")},
	{"UInt64", words("0 18446744073709551615"), words("-1 18446744073709551616")},
	{"Float32", words("0.1 -16777216"), words("1e39 1e-50")},
	{"Float64", []string{"0.1", "NaN => nan", "-Infinity => -inf"}, words("1e400")},
	{"Decimal(9, 2)", words("9999999.99 -0.05"), words("10000000 0.001")},
	{"Decimal(18, 4)", words("-99999999999999.9999"), words("100000000000000")},
	{"Nullable(String)", []string{"", "<null>", "NULL", `\N`, "数据"}, nil},
	{"FixedString(4)", words("abcd ab"), words("abcde 数据")},
	{`Enum8('a' = -1, 'it\'s, (b)' = 2)`, []string{"a", "it's, (b)"}, []string{"c", ""}},
	{"Enum16('big' = 1000)", words("big"), words("Big")},
	{"UUID", words("00112233-4455-6677-8899-aabbccddeeff"), []string{"", "00112233"}},
	{"Date", words("1970-01-02 2105-12-31"), words("1969-12-31 2149-06-07 9999-12-31")},
	{"DateTime", []string{"2050-01-01T00:00:00Z => 2049-12-31 19:00:00"},
		words("1969-12-31T23:59:59Z 2106-02-07T06:28:16Z 9999-12-31T00:00:00Z 2020-01-01T00:00:00.5Z <null>")},
	{"Nullable(DateTime('Asia/Shanghai'))", []string{"2018-11-12T17:01:49Z => 2018-11-13 01:01:49", "<null>"}, nil},
	{"Array(Nullable(Int8))", []string{"[]", "[1,null,-128] => [1,NULL,-128]"}, words(`[1,128] [[1]] {} 1 [1, [1]x <null> null`)},
	{"Array(Array(String))", []string{`[["a\"\\"],[],["\n","数"]] => [['a"\\'],[],['\n','数']]`}, words(`[["a"],[null]] ["a"] [["\ud800"]]`)},
	{"Array(UInt64)", words("[18446744073709551615,0]"), words("[1,-1]")},
	{"Array(Float64)", []string{`[0.1,"NaN",-0] => [0.1,nan,-0]`}, nil},
	{"Tuple(String, Date)", []string{`["a","2020-02-29"] => ('a','2020-02-29')`}, words(`["a"] ["a","2020-02-29",1] ["a","x"]`)},
}

var newTypes = []typeCase{
	{"Int128", words("-170141183460469231731687303715884105728 170141183460469231731687303715884105727 -1"),
		words("-170141183460469231731687303715884105729 170141183460469231731687303715884105728")},
	{"UInt128", words("340282366920938463463374607431768211455"), words("-1 340282366920938463463374607431768211456")},
	{"Int256", words("-57896044618658097711785492504343953926634992332820282019728792003956564819968"),
		words("57896044618658097711785492504343953926634992332820282019728792003956564819968")},
	{"UInt256", words("115792089237316195423570985008687907853269984665640564039457584007913129639935"), words("-1 1e78")},
	{"Decimal(38, 10)", words("9999999999999999999999999999.9999999999 -9999999999999999999999999999.9999999999 -0.0000000001"), words("1e28")},
	{"Decimal(76, 1)", []string{"-" + strings.Repeat("9", 75) + ".9"}, words("1e75")},
	{"BFloat16", words("1.5 -256"), words("3.4e38")},
	{"Bool", words("true false"), words("2")},
	{"Date", words("1970-01-01 2149-06-06"), nil},
	{"Date32", words("0001-01-01 1969-12-31 9999-12-31"), nil},
	{"DateTime('UTC')", []string{"2106-02-07T06:28:15Z => 2106-02-07 06:28:15"}, nil},
	{"DateTime64(3, 'UTC')", []string{
		"0001-01-01T00:00:00Z => 0001-01-01 00:00:00.000",
		"1969-12-31T23:59:59.5Z => 1969-12-31 23:59:59.500",
		"9999-12-31T23:59:59.999Z => 9999-12-31 23:59:59.999",
	}, words("2020-01-01T00:00:00.0001Z")},
	{"DateTime64(9, 'UTC')", []string{"2262-04-11T23:47:16.854775807Z => 2262-04-11 23:47:16.854775807"},
		words("2262-04-11T23:47:16.854775808Z 2263-01-01T00:00:00Z 1600-01-01T00:00:00Z 9999-12-31T00:00:00Z")},
	{"Time", words("-838:59:59 00:00:01"), words("1000:00:00")},
	{"Time64(3)", []string{"-00:00:00.5 => -00:00:00.500"}, words("00:00:00.0001")},
	{"IPv4", words("1.2.3.255"), words("1.2.3.256 ::1")},
	{"IPv6", words("2001:db8::1 ::ffff:1.2.3.4"), words("x fe80::1%eth0")},
	{"LowCardinality(String)", []string{"a", "", "a", "b"}, words("<null>")},
	{"LowCardinality(Nullable(String))", []string{"", "<null>", "a", "a"}, nil},
	{"LowCardinality(FixedString(2))", words("ab a"), words("abc")},
	{"Array(LowCardinality(Nullable(String)))", []string{"[]", `["a",null,""] => ['a',NULL,'']`}, words(`["a",[]]`)},
	{"Array(LowCardinality(String))", words("[]"), nil},
	{"Map(LowCardinality(String), Array(Decimal(9, 2)))", []string{"{}", `{"z":[1.25],"a":[]} => {'z':[1.25],'a':[]}`}, words(`{"a":[0.001]} []`)},
	{"Map(UInt8, Bool)", []string{`{"2":true,"1":false} => {2:true,1:false}`}, words(`{"1":true,"256":true}`)},
	{"Tuple(a Int8, b Tuple(c Nullable(String), d Array(UUID)))", []string{`{"a":1,"b":{"c":null,"d":[]}} => (1,(NULL,[]))`},
		words(`{"a":1} {"a":1,"a":2} {"a":1,"x":2}`)},
	{"Array(DateTime64(3, 'UTC'))", []string{`["2020-01-01T00:00:00.5Z"] => ['2020-01-01 00:00:00.500']`}, nil},
	{"SimpleAggregateFunction(max, Nullable(Int8))", words("1 <null>"), words("128")},
	{"Polygon", []string{"[[[1,2.5]]] => [[(1,2.5)]]"}, nil},
}

// One table has a column for each type, and each row tries one value among good ones. Bad values come
// before and after good ones, so that half a row left behind would show.
func TestEachTypeHoldsItsValuesExactlyAndRejectsOthers(t *testing.T) {
	clickhousetest.Each(t, func(t *testing.T, db *database) {
		cases := slices.Concat(oldTypes, newTypes)
		if db.Old {
			cases = append(slices.Clone(oldTypes), typeCase{"Date", words("2105-12-31"), words("2106-02-08")})
		}
		schema, definition, printing := haul.Schema{{Name: "id"}}, "id UInt16", "toString(id)"
		usual := []string{"id"}
		for i, c := range cases {
			name := fmt.Sprint("v", i)
			schema, usual = append(schema, haul.Column{Name: name}), append(usual, c.good[0])
			definition, printing = definition+", "+name+" "+c.name, printing+", toString("+name+")"
		}
		db.Exec("CREATE TABLE t (" + definition + ") ENGINE = Memory")

		var records []haul.Record
		var good [][]string
		var wantRejected, gotRejected []string
		for i, c := range cases {
			for j, text := range slices.Concat(c.bad, c.good, c.bad) {
				row := slices.Clone(usual)
				row[0], row[i+1] = fmt.Sprint(len(records)), text
				records = append(records, spelt(row, false))
				if j >= len(c.bad) && j < len(c.bad)+len(c.good) {
					good = append(good, row)
				} else {
					wantRejected = append(wantRejected, row[0]+" "+schema[i+1].Name)
				}
			}
		}
		_, rejected := tolerant(t, haul.Job{Verify: true, Reader: reader.Memory(schema, records...), Writer: clickhouse.Writer{DSN: db.DSN, Table: "t"}})
		for _, r := range rejected {
			gotRejected = append(gotRejected, r.Record[0].String()+" "+r.Column)
		}
		equal(t, strings.Join(gotRejected, ", "), strings.Join(wantRejected, ", "))

		var back writer.Memory
		run(t, haul.Job{Reader: clickhouse.Reader{DSN: db.DSN, Query: "SELECT * FROM t ORDER BY id"}, Writer: &back})
		read, printed := back.Records(), db.Values("SELECT "+printing+" FROM t ORDER BY id")
		if len(read) != len(good) || len(printed) != len(good) {
			t.Fatalf("read %d rows, the server printed %d, and %d are good", len(read), len(printed), len(good))
		}
		for i, row := range good {
			equalCells(t, cases, read[i], spelt(row, false))
			equalCells(t, cases, haul.Row(printed[i]...), spelt(row, true))
		}
	})
}

// spelt returns a row of a typeCase's values, as haul reads them or as the server prints them.
func spelt(row []string, printed bool) (record haul.Record) {
	for _, text := range row {
		text, other, differs := strings.Cut(text, " => ")
		switch {
		case text == "<null>":
			record = append(record, haul.Null())
		case printed && differs:
			record = append(record, haul.String(other))
		default:
			record = append(record, haul.String(text))
		}
	}
	return record
}

func equalCells(t *testing.T, cases []typeCase, got, want haul.Record) {
	t.Helper()
	for i, c := range cases {
		if g, w := got[i+1], want[i+1]; g.IsNull() != w.IsNull() || g.String() != w.String() {
			t.Errorf("row %v has %v %q in %s, want %q", want[0], g.Kind(), g, c.name, w)
		}
	}
}

func TestIntegersNeverWrap(t *testing.T) {
	db := clickhousetest.Native(t)
	db.Exec("CREATE TABLE t (a UInt32, b UInt64, c Int128, d UInt256) ENGINE = Memory")
	_, rejected := tolerant(t, haul.Job{Verify: true, Writer: clickhouse.Writer{DSN: db.DSN, Table: "t"}, Reader: loose(
		haul.Row(int64(1<<32), 0, 0, 0), haul.Row(-1, 0, 0, 0), haul.Row(0, -1, 0, 0), haul.Row(0, 0, 0, -1), haul.Row(0.5, 0, 0, 0),
		haul.Row(int64(1<<32-1), uint64(1<<64-1), -2, true))})
	equal(t, len(rejected), 5)
	equal(t, db.Value("SELECT a, b, toString(c), toString(d) FROM t"), "4294967295|18446744073709551615|-2|1")
}

func TestOneInstantFallsOnOneDayInDateAndDateTime(t *testing.T) {
	clickhousetest.Each(t, func(t *testing.T, db *database) {
		db.Exec("CREATE TABLE t (d Date, at DateTime('Asia/Shanghai')) ENGINE = Memory")
		zone := time.FixedZone("+08", 8*3600)
		moment := time.Date(2018, 11, 13, 1, 1, 49, 0, zone)
		run(t, haul.Job{Verify: true, Zone: zone, Writer: clickhouse.Writer{DSN: db.DSN, Table: "t", CutFractions: true},
			Reader: loose(haul.Row(moment, moment), haul.Row(haul.DateTime(moment), haul.DateTime(moment)))})
		equal(t, db.Value("SELECT toString(d), toString(at), count() FROM t GROUP BY d, at"), "2018-11-13|2018-11-13 01:01:49|2")
	})
}

func TestNullIsNeverReplacedByADefault(t *testing.T) {
	clickhousetest.Each(t, func(t *testing.T, db *database) {
		db.Exec("CREATE TABLE t (id Int32, created DateTime DEFAULT now()) ENGINE = MergeTree ORDER BY id")
		moment := time.Unix(1e9, 0)
		report, rejected := tolerant(t, haul.Job{Verify: true, Writer: clickhouse.Writer{DSN: db.DSN, Table: "t"},
			Reader: loose(haul.Row(1, moment), haul.Row(2, nil), haul.Row(3, moment))})
		equal(t, db.Value("SELECT id, toUInt32(created) FROM t ORDER BY id"), "1|1000000000\n3|1000000000")
		if report.Written != 2 || len(rejected) != 1 || rejected[0].Column != "created" {
			t.Errorf("wrote %d rows and rejected %v", report.Written, rejected)
		}
	})
}

func TestLeniencyIsCounted(t *testing.T) {
	db := clickhousetest.Native(t)
	db.Exec("CREATE TABLE t (at DateTime('UTC'), n Nullable(Int8), s Nullable(String), d Decimal(9, 2)) ENGINE = Memory")
	moment := time.Unix(60, 9e8)
	report, rejected := tolerant(t, haul.Job{Verify: true, Reader: loose(haul.Row(moment, "", "", -1.239), haul.Row(moment, 300, "", 0)),
		Writer: clickhouse.Writer{DSN: db.DSN, Table: "t", CutFractions: true, EmptyAsNull: true}})
	equal(t, db.Value("SELECT toString(at), n, s, d FROM t"), "1970-01-01 00:01:00|<null>||-1.23")
	equal(t, len(rejected), 1)
	equal(t, fmt.Sprint(report.Notes), "map[empty strings written as NULL:1 values cut to their column's precision:2]")
}

func TestBinaryDataIsNotReadAsText(t *testing.T) {
	r := clickhouse.Reader{DSN: clickhousetest.Native(t).DSN, Query: `SELECT toFixedString(arrayJoin(['\xff', 'a']), 2) AS digest`}
	report, rejected := tolerant(t, haul.Job{Reader: r, Writer: new(writer.Memory)})
	if report.Written != 1 || len(rejected) != 1 || rejected[0].Column != "digest" {
		t.Errorf("wrote %d rows and rejected %v", report.Written, rejected)
	}
	r.Binary = []string{"digest"}
	equal(t, strings.Join(read(t, r, 1), " "), "a\x00 \xff\x00")
}

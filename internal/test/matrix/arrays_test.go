package matrix

import (
	"strings"
	"testing"
)

// holding is a table with one column to test, in one row.
type holding struct {
	store
	table *table
}

func newHolding(t *testing.T, s store, c *column, cells ...value) holding {
	h := holding{s, &table{name: tableName("t"), columns: []*column{keyColumn(), c.with(func(c *column) { c.name = "c01" })}}}
	s.create(t, h.table)
	for _, cell := range cells {
		s.load(t, h.table, [][]value{{integerOf(1), cell}})
	}
	return h
}

// copyTo reports whether the row arrived. Otherwise it must be a bad row that names the column.
func (h holding) copyTo(t *testing.T, to holding) bool {
	t.Helper()
	result := run(t, h.reader(h.table), to.writer(to.table), to.table, true)
	if result.err != nil || result.report.Written+int64(len(result.rejections["c01"])) != 1 {
		t.Fatalf("wrote %d rows: %v %v", result.report.Written, result.err, result.rejections)
	}
	t.Log(result.rejections)
	return result.report.Written == 1
}

// shown is the cell in the server's own text.
func (h holding) shown(t *testing.T) string {
	if s, ok := h.store.(clickhouseStore); ok {
		return strings.TrimSpace(s.query(t, "SELECT toString(c01) FROM "+h.table.name+" FORMAT TSVRaw"))
	}
	return h.store.(postgresStore).Value("SELECT c01 FROM " + h.table.name)
}

var arrayTypes = map[string]func(string) *column{
	"postgres": postgresType, "clickhouse": clickhouseType, "mongo": mongoType, "orc": orcType, "parquet": arrowType, "odps": odpsType,
	"mariadb": func(declared string) *column { return &column{declared: declared, family: document} },
}

func holdingIn(t *testing.T, place string, cells ...value) holding {
	name, declared, _ := strings.Cut(place, " ")
	return newHolding(t, entryNamed(name).open(t), arrayTypes[name](declared), cells...)
}

func TestPostgreSQLArraysComeBackTheSame(t *testing.T) {
	const json, texts = "mariadb JSON; mongo json; postgres jsonb", "clickhouse Array(Nullable(String))"
	for _, c := range []struct{ declared, literal, through, refusing string }{
		{"bytea[]", `{"\\x00ff","\\x6162","\\x5c783631","\\x",NULL}`, json + "; odps array<binary>; " + texts, ""},
		{"bit(4)[]", `{0101,0000,1111}`, json + "; clickhouse Array(UInt16); odps array<bigint>; postgres integer[]; " + texts, ""},
		{"bit(1)[]", `{1,0}`, json + "; clickhouse Array(Bool); postgres boolean[]", ""},
		{"varbit[]", `{101,1100101}`, "clickhouse Array(UInt16); postgres numeric[]", ""},
		{"jsonb[]", `{"{\"a\": 1}","\"s\"","\"1\"",[1],NULL}`, json + "; " + texts, ""},
		{"jsonb[]", `{"null",NULL}`, texts, json},
		{"jsonb[]", `{{1,2},{3,4}}`, "clickhouse Array(Array(String))", json},
		{"numeric[]", `{1.1,12345678901234567.5,NaN}`, json, ""},
		{"timestamp[]", `{"2024-01-01 10:00:00"}`, json + "; postgres timestamptz[]", ""},
	} {
		for place := range strings.SplitSeq(strings.TrimSuffix(c.through+"; "+c.refusing, "; "), "; ") {
			t.Run(c.declared+" "+place, func(t *testing.T) {
				source := holdingIn(t, "postgres "+c.declared, literals("'"+c.literal+"'")...)
				between, back := holdingIn(t, place), holdingIn(t, "postgres "+c.declared)
				if arrived := source.copyTo(t, between); arrived == strings.Contains(c.refusing, place) {
					t.Fatalf("%s arrived: %t", c.literal, arrived)
				} else if arrived && (!between.copyTo(t, back) || back.shown(t) != source.shown(t)) {
					t.Errorf("%s came back as %s", source.shown(t), back.shown(t))
				}
			})
		}
	}
}

func TestElementsConvertAsColumnsDo(t *testing.T) {
	literal := func(text string) value { return literals(text)[0] }
	data := arrayOf(binaryOf("\x00\xff"), binaryOf("ab"))
	for _, c := range []struct {
		from     string
		cell     value
		to, want string
	}{
		{"postgres bit(4)[]", literal(`'{0101}'`), "clickhouse Array(UInt16)", `[5]`},
		{"postgres bit(4)[]", literal(`'{0101}'`), "clickhouse Array(Float64)", `[5]`},
		{"postgres bit(4)[]", literal(`'[0:0]={0101}'`), "postgres integer[]", `[0:0]={5}`},
		{"postgres jsonb", literal(`'["AP8="]'`), "postgres bytea[]", ""},
		{"postgres jsonb", literal(`'[20240102]'`), "postgres date[]", ""},
		{"postgres text", literal(`'["\ud800"]'`), "postgres text[]", ""},
		{"clickhouse Array(String)", arrayOf(textOf("\xff")), "postgres text[]", ""},
		{"clickhouse Array(String)", arrayOf(textOf("\xff")), "postgres text", ""},
		{"clickhouse Array(String)", arrayOf(textOf("\xff")), "postgres jsonb", ""},
		{"orc array<binary>", data, "postgres bytea[]", `{"\\x00ff","\\x6162"}`},
		{"parquet list_(binary())", data, "postgres bytea[]", `{"\\x00ff","\\x6162"}`},
		{"orc array<binary>", data, "clickhouse Array(String)", "['\\0\xff','ab']"},
		{"orc array<binary>", arrayOf(binaryOf("YWJj")), "clickhouse Array(Nullable(FixedString(4)))", `['YWJj']`},
		{"parquet list_(binary())", data, "clickhouse Array(String)", "['\\0\xff','ab']"},
		{"odps array<binary>", data, "clickhouse Array(String)", "['\\0\xff','ab']"},
		{"orc array<string>", arrayOf(textOf("YWJj")), "clickhouse Array(String)", `['YWJj']`},
		{"orc array<string>", arrayOf(textOf("ab")), "postgres bytea[]", `{"\\x6162"}`},
		{"mongo array", literal(`[1.1,{"$numberDecimal":"12345678901234567.5"}]`), "clickhouse Array(Decimal(30, 1))", `[1.1,12345678901234567.5]`},
		{"mongo array", literal(`[{"$numberDouble":"NaN"},{"$numberDouble":"-Infinity"}]`), "clickhouse Array(Float64)", `[nan,-inf]`},
		{"mongo array", literal(`[{"$numberDouble":"NaN"},{"$numberDouble":"-Infinity"}]`), "postgres float8[]", `{NaN,-Infinity}`},
		{"mongo array", literal(`[{"$numberDecimal":"1E+3"}]`), "postgres numeric[]", `{1000}`},
		{"mongo array", literal(`[{"$date":"2024-01-01T00:00:00Z"},{"$date":{"$numberLong":"-1000"}}]`), "postgres timestamptz[]", `{"2024-01-01 05:45:00+05:45","1970-01-01 05:29:59+05:30"}`},
		{"mongo array", literal(`[{"$date":"2024-01-01T00:00:00Z"}]`), "clickhouse Array(DateTime64(3, 'UTC'))", `['2024-01-01 00:00:00.000']`},
		{"mongo array", literal(`[{"$binary":{"base64":"AP8=","subType":"00"}}]`), "postgres bytea[]", `{"\\x00ff"}`},
		{"mongo array", literal(`[{"$oid":"65a1b2c3d4e5f60718293a4b"},{"a":1}]`), "postgres text[]", `{65a1b2c3d4e5f60718293a4b,"{\"a\":1}"}`},
		{"mongo array", literal(`[{"$uuid":"123e4567-e89b-12d3-a456-426614174000"}]`), "postgres uuid[]", `{123e4567-e89b-12d3-a456-426614174000}`},
		{"mongo array", literal(`[{"a":1}]`), "clickhouse Array(String)", ""},
	} {
		t.Run(c.from+" "+c.to, func(t *testing.T) {
			to := holdingIn(t, c.to)
			holdingIn(t, c.from, c.cell).copyTo(t, to)
			if got := to.shown(t); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

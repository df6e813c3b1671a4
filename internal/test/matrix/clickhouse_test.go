package matrix

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/rowhaul/haul/internal/test/clickhousetest"
	"github.com/rowhaul/haul/internal/test/testenv"
)

var _ = register(entry{name: "clickhouse", page: "clickhouse.md", open: func(t *testing.T) store {
	return clickhouseStore{clickhousetest.Native(t), testenv.Get(t, "CLICKHOUSE_HTTP")}
}})

// clickhouseStore loads and reads text over HTTP, so the server does all converting.
type clickhouseStore struct {
	db   *clickhousetest.DB
	http string
}

var clickhouseWrapper = regexp.MustCompile(`^(Nullable|LowCardinality|SimpleAggregateFunction)\((?:any, )?(.*)\)$`)

var clickhouseAliases = map[string]string{
	"TINYINT": "Int8", "SMALLINT": "Int16", "INT": "Int32", "INTEGER": "Int32", "MEDIUMINT": "Int32", "BIGINT": "Int64", "INT UNSIGNED": "UInt32",
	"BIGINT UNSIGNED": "UInt64", "FLOAT": "Float32", "REAL": "Float32", "DOUBLE": "Float64", "DOUBLE PRECISION": "Float64", "BOOLEAN": "Bool",
	"NUMERIC": "Decimal", "DEC": "Decimal", "TEXT": "String", "VARCHAR": "String", "CHAR": "String", "BLOB": "String", "BINARY": "FixedString",
	"TIMESTAMP": "DateTime", "DATETIME": "DateTime", "DATE": "Date", "INET4": "IPv4", "INET6": "IPv6", "ENUM": "Enum8", "Enum": "Enum8",
}

// clickhouseDocuments has the values of the types that travel as JSON objects or mixed arrays. The first is the blank.
var clickhouseDocuments = map[string][]string{
	"Map(String, Int64)":                           {`{}`, `{"a":-9223372036854775808,"":0,"中\"":9007199254740993}`},
	"Map(UInt8, Array(Nullable(String)))":          {`{}`, `{"255":["a",null],"0":[]}`},
	"Map(LowCardinality(String), Float64)":         {`{}`, `{"a":0.1,"b":1e-7}`},
	"Tuple(Int8, String)":                          {`[0,""]`, `[-128,"\\\n😀"]`},
	"Tuple(a UInt64, b Nullable(Decimal(38, 10)))": {`{"a":0,"b":null}`, `{"a":18446744073709551615,"b":-1234567890123456789012345678.0123456789}`},
	"Point":   {`[0,0]`, `[1.5,-0.1]`},
	"Polygon": {`[]`, `[[[0,0],[1.5,0],[0,2]]]`},
}

func clickhouseType(declared string) *column {
	c := &column{notNull: true}
	inner := declared
	for match := clickhouseWrapper.FindStringSubmatch(inner); match != nil; match = clickhouseWrapper.FindStringSubmatch(inner) {
		inner, c.notNull = match[2], c.notNull && match[1] != "Nullable"
	}
	name, arguments, _ := strings.Cut(strings.TrimSuffix(inner, ")"), "(")
	if alias, ok := clickhouseAliases[name]; ok {
		name = alias
	}
	var sizes [2]int
	for i, argument := range strings.SplitN(arguments, ", ", 2) {
		sizes[i], _ = strconv.Atoi(argument)
	}
	notNull, listed := c.notNull, name
	switch width, err := strconv.Atoi(strings.TrimLeftFunc(name, unicode.IsLetter)); {
	case strings.HasPrefix(name, "Decimal"):
		if err == nil {
			sizes = [2]int{map[int]int{32: 9, 64: 18, 128: 38, 256: 76}[width], sizes[0]}
		}
		c, listed = decimalColumn("", sizes[0], sizes[1]), "Decimal"
	case strings.Contains(name, "Int"):
		c = integerColumn("", uint(width), name[0] == 'U')
	case strings.Contains(name, "Float"):
		c.family, c.width, c.nonFinite = float, max(width, 32), true
		if width == 16 {
			c.closed, c.extra = true, []value{floatOf(1.5, 32), floatOf(-256, 32), floatOf(0.099609375, 32), floatOf(0x1p127, 32), floatOf(math.NaN(), 32)}
		}
	case name == "Bool":
		c.family = boolean
	case name == "String":
		c.family, c.extra = text, []value{specialOf("\xff\xfe"), specialOf("caf\xe9")}
	case name == "FixedString":
		c.family, c.length, c.extra = text, sizes[0], []value{specialOf("\xff")}
		c.limit = func(v value) bool { return len(v.text) <= sizes[0] }
	case strings.HasPrefix(name, "Enum"):
		c.family, c.closed, c.extra = text, true, texts("a", "it's 中")
	case name == "UUID":
		c.family, c.closed, c.tag, c.extra = text, true, "uuid", uuids
	case name == "IPv4":
		c.family, c.closed, c.extra = text, true, texts("0.0.0.0", "192.0.2.1", "255.255.255.255")
	case name == "IPv6":
		c.family, c.closed, c.extra = text, true, texts("::", "2001:db8::1", "::ffff:192.0.2.1")
	case name == "Date":
		c.family, c.first, c.last = date, time.Unix(0, 0).UTC(), time.Date(2149, 6, 6, 0, 0, 0, 0, time.UTC)
	case name == "Date32":
		c.family = date
	case name == "DateTime":
		c.family, c.first, c.last = instant, time.Unix(0, 0).UTC(), time.Unix(math.MaxUint32, 0).UTC()
	case name == "DateTime64":
		c.family, c.scale = instant, sizes[0]
		if c.scale == 9 {
			c.first, c.last = time.Unix(0, math.MinInt64).UTC().Add(time.Second), time.Unix(0, math.MaxInt64).UTC().Add(-time.Second)
		}
	case name == "Time", name == "Time64":
		c.family, c.scale, c.low, c.high = clock, sizes[0], integerOf(-3599999).exact, integerOf(3599999).exact
	case name == "Array":
		c.family, c.element = array, clickhouseType(arguments)
		c.element.extra = validTexts(c.element.extra)
	default:
		c.family, c.closed = document, true
		for _, s := range clickhouseDocuments[inner] {
			c.extra = append(c.extra, documentOf(s))
		}
		if name == "Point" || name == "Polygon" {
			listed = "geometry"
		}
	}
	c.declared, c.listed, c.notNull = declared, listed, notNull
	if notNull && c.family != array {
		c.filler = plainValue(c)
	}
	return c
}

func validTexts(values []value) (valid []value) {
	for _, v := range values {
		if utf8.ValidString(v.text) {
			valid = append(valid, v)
		}
	}
	return valid
}

// plainValue returns a value of the column that any of its targets holds.
func plainValue(c *column) value {
	switch {
	case c.closed && len(c.extra) > 0:
		return c.extra[0]
	case c.family == date, c.family == datetime, c.family == instant:
		return timeOf(c.family, time.Date(2020, 1, 2, 0, 0, 0, 0, time.UTC))
	}
	return shown(map[bool]string{false: "1", true: "00:00:01"}[c.family == clock], c)
}

func clickhouseNullable(declared string) *column {
	if strings.HasPrefix(declared, "Array") {
		return clickhouseType(declared)
	}
	return clickhouseType("Nullable(" + declared + ")")
}

// clickhouseBytes is a string that the job lists in binaryColumn.
func clickhouseBytes(declared string) *column {
	return clickhouseNullable(declared).with(func(c *column) { c.family, c.fixed, c.extra = binary, c.length > 0, nil })
}

func (clickhouseStore) types() []*column {
	types := typesOf(clickhouseNullable, "Int8; Int16; Int32; Int64; Int128; Int256; UInt8; UInt16; UInt32; UInt64; UInt128; UInt256; Float32; Float64; BFloat16; Bool; "+
		"Decimal(9, 2); Decimal(18, 18); Decimal(38, 10); Decimal(76, 20); String; FixedString(6); UUID; IPv4; IPv6; "+
		`Enum8('a' = -128, 'it\'s 中' = 127); Enum16('a' = 1, 'it\'s 中' = 32767); Date; Date32; DateTime; DateTime('Asia/Kathmandu'); `+
		"DateTime64(3); DateTime64(6, 'Asia/Kathmandu'); DateTime64(9, 'UTC'); Time; Time64(6); "+
		"Array(Nullable(Int64)); Array(UInt64); Array(Nullable(Float64)); Array(Nullable(Decimal(38, 10))); Array(Bool); Array(Nullable(String)); "+
		"Array(Date32); Array(DateTime64(6, 'Asia/Kathmandu')); Array(UUID); Array(Array(Int32))")
	types = append(types, typesOf(clickhouseBytes, "String; FixedString(4)")...)
	types = append(types, spellingsOf(clickhouseNullable, "TINYINT; SMALLINT; MEDIUMINT; INT; INTEGER; BIGINT; INT UNSIGNED; BIGINT UNSIGNED; FLOAT; REAL; DOUBLE; "+
		"DOUBLE PRECISION; BOOLEAN; NUMERIC(5, 2); DEC(20, 0); Decimal32(9); Decimal64(3); Decimal128(0); Decimal256(40); TEXT; VARCHAR(3); CHAR(3); BLOB; BINARY(4); "+
		`TIMESTAMP; DATETIME; DATE; DateTime64(0); INET4; INET6; ENUM('a', 'it\'s 中')`)...)
	return append(types, spellingsOf(clickhouseType, "Int32; UInt64; Float64; Decimal(9, 2); String; Date; DateTime; LowCardinality(String); LowCardinality(Nullable(String)); "+
		"LowCardinality(FixedString(6)); SimpleAggregateFunction(any, Nullable(Int8)); Array(LowCardinality(Nullable(String))); Map(String, Int64); "+
		"Map(UInt8, Array(Nullable(String))); Map(LowCardinality(String), Float64); Tuple(Int8, String); Tuple(a UInt64, b Nullable(Decimal(38, 10))); Point; Polygon")...)
}

func (clickhouseStore) targets(from *column) []*column {
	switch {
	case from.family == binary:
		return typesOf(clickhouseBytes, "String; FixedString(4)")
	case from.family == array:
		inner := clickhouseStore{}.targets(from.element)[0]
		return []*column{clickhouseType("Array(" + inner.declared + ")").with(func(c *column) { c.element = inner }), clickhouseNullable("String")}
	case from.tag == "uuid":
		return typesOf(clickhouseNullable, "UUID; String")
	case from.isInteger():
		return typesOf(clickhouseNullable, "Int64; UInt64; Int16; Float64; String")
	}
	return typesOf(clickhouseNullable, map[family]string{
		number: "Decimal(76, 30); Decimal(18, 2); Int128; Float32; String", float: "Float64; Float32; Decimal(38, 10); Int64; String",
		boolean: "Bool; UInt8; String", bits: "UInt64; String", text: "String; FixedString(6)", document: "String", clock: "Time64(6); Time; String",
		date: "Date32; Date; DateTime; String", datetime: "DateTime64(6); DateTime64(9, 'Asia/Kathmandu'); DateTime; Date32; String",
		instant: "DateTime64(6); DateTime64(9, 'Asia/Kathmandu'); DateTime; Date32; String",
	}[from.family])
}

func (s clickhouseStore) query(t *testing.T, statement string) string {
	t.Helper()
	const settings = "&output_format_json_quote_64bit_integers=0&print_pretty_type_names=0&input_format_null_as_default=0"
	request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+s.http+"/?database="+s.db.Name+settings, strings.NewReader(statement)))
	request.SetBasicAuth(clickhousetest.User, clickhousetest.Password)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	reply := must(io.ReadAll(response.Body))
	if response.StatusCode != http.StatusOK {
		t.Fatalf("%.200s: %.600s", statement, reply)
	}
	return string(reply)
}

func (s clickhouseStore) create(t *testing.T, tab *table) {
	s.query(t, strings.Replace(createStatement(tab), "INTEGER PRIMARY KEY", "Nullable(Int32)", 1)+" ENGINE = Memory")
}

func clickhouseLiteral(v value, c *column) string {
	quote := func(s string) string {
		return "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(s) + "'"
	}
	switch v.family {
	case null:
		return "NULL"
	case number, boolean:
		return v.plain()
	case float: // the server's parser may miss the nearest float
		return fmt.Sprintf("reinterpretAsFloat64(toUInt64(%d))", math.Float64bits(v.float))
	case instant:
		return fmt.Sprintf("toDateTime64('%s', %d, 'UTC')", v.plain(), c.scale)
	case document:
		return clickhouseDocument(v.text, c.declared)
	case array:
		items := make([]string, len(v.items))
		for i, item := range v.items {
			items[i] = clickhouseLiteral(item, c.element)
		}
		return "[" + strings.Join(items, ",") + "]"
	}
	return quote(v.plain())
}

func (s clickhouseStore) load(t *testing.T, tab *table, rows [][]value) {
	var lines []string
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, v := range row {
			cells[i] = clickhouseLiteral(v, tab.columns[i])
		}
		lines = append(lines, "("+strings.Join(cells, ",")+")")
	}
	s.query(t, "INSERT INTO "+tab.name+" VALUES "+strings.Join(lines, ","))
}

// clickhouseDocument respells those of clickhouseDocuments as SQL.
func clickhouseDocument(text, declared string) string {
	text = strings.NewReplacer(`\"`, `"`, `"`, `'`, "null", "NULL").Replace(text)
	switch {
	case strings.HasPrefix(declared, "Map"):
		return regexp.MustCompile(`'(\d+)':`).ReplaceAllString(text, "$1:")
	case declared == "Polygon":
		return regexp.MustCompile(`\[([\d.,]+)\]`).ReplaceAllString(text, "($1)")
	}
	return "(" + regexp.MustCompile(`'\w':`).ReplaceAllString(text[1:len(text)-1], "") + ")"
}

// clickhouseText selects a column as the hexadecimal digits of its text, which JSON carries whatever the bytes.
func clickhouseText(name string, c *column) string {
	switch c.family {
	case array:
		return fmt.Sprintf("arrayMap(%sx -> %s, %[1]s)", name, clickhouseText(name+"x", c.element))
	case document:
		return "hex(toJSONString(" + name + "))"
	case instant:
		return "hex(toString(" + name + ", 'UTC'))"
	case float:
		return "hex(toString(toFloat64(" + name + ")))"
	case binary:
		return "hex(" + name + ")"
	}
	return "hex(toString(" + name + "))"
}

func clickhouseValue(cell any, c *column) value {
	switch cell := cell.(type) {
	case []any:
		v := arrayOf()
		for _, item := range cell {
			v.items = append(v.items, clickhouseValue(item, c.element))
		}
		return v
	case string:
		s := string(must(hex.DecodeString(cell)))
		if c.family == text && !utf8.ValidString(s) {
			return specialOf(s)
		}
		return shown(s, c)
	}
	return value{}
}

func (s clickhouseStore) read(t *testing.T, tab *table) (rows [][]value) {
	var selected []string
	for _, c := range tab.columns {
		selected = append(selected, clickhouseText(c.name, c))
	}
	for line := range strings.Lines(s.query(t, "SELECT "+strings.Join(selected, ", ")+" FROM "+tab.name+" FORMAT JSONCompactEachRow")) {
		var cells []any
		if err := json.Unmarshal([]byte(line), &cells); err != nil {
			t.Fatalf("%v: %.600s", err, line)
		}
		row := make([]value, len(cells))
		for i, cell := range cells {
			row[i] = clickhouseValue(cell, tab.columns[i])
		}
		rows = append(rows, row)
	}
	return rows
}

func (s clickhouseStore) describe(t *testing.T, tab *table) (types []*column) {
	query := "SELECT type FROM system.columns WHERE database = currentDatabase() AND table = '" + tab.name + "' ORDER BY position FORMAT TSVRaw"
	for i, declared := range strings.Split(strings.TrimSpace(s.query(t, query)), "\n") {
		made, from := clickhouseType(declared), tab.source.columns[i]
		if from.store == "clickhouse" {
			own := strings.Split(s.query(t, "SELECT toTypeName(defaultValueOfTypeName("+clickhouseLiteral(textOf(from.declared), nil)+")) FORMAT TSVRaw"), "\n")[0]
			made = from
			if own != declared && !strings.HasPrefix(from.declared, "Simple") {
				t.Errorf("%s was created as %s", from.declared, declared)
			}
		}
		types = append(types, made)
	}
	return types
}

func (s clickhouseStore) parameters() (url string, _ map[string]any) {
	return "jdbc:clickhouse:tcp://" + s.db.Addr + "/" + s.db.Name, map[string]any{"username": clickhousetest.User, "password": clickhousetest.Password}
}

func (s clickhouseStore) reader(tab *table) plugin {
	url, parameter := s.parameters()
	names := []string{}
	for _, c := range tab.columns {
		if c.family == binary {
			names = append(names, c.name)
		}
	}
	parameter["binaryColumn"] = names
	return sqlReader("clickhousereader", url, tab, parameter)
}

func (s clickhouseStore) writer(tab *table) plugin {
	url, parameter := s.parameters()
	return sqlWriter("clickhousewriter", url, tab, parameter)
}

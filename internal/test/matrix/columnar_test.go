package matrix

import (
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/format/orc"
	"github.com/rowhaul/haul/format/parquet"
	"github.com/rowhaul/haul/internal/test/testenv"
)

var (
	_ = register(entry{name: "orc", page: "orc.md", open: func(t *testing.T) store { return orcStore{openColumnar(t, "orc", "PYORC")} }})
	_ = register(entry{name: "parquet", page: "parquet.md", open: func(t *testing.T) store { return parquetStore{openColumnar(t, "parquet", "PYARROW")} }})
)

// folders has a folder for each table.
type folders string

func (f folders) path(tab *table) string { return filepath.Join(string(f), tab.name) }

func (f folders) create(t *testing.T, tab *table) {
	if err := os.MkdirAll(f.path(tab), 0o755); err != nil {
		t.Fatal(err)
	}
}

// columnar is what ORC and Parquet share.
type columnar struct {
	folders
	fileType, python string
}

func openColumnar(t *testing.T, fileType, python string) columnar {
	testenv.Get(t, python)
	return columnar{folders(t.TempDir()), fileType, python}
}

func (s columnar) write(t *testing.T, tab *table, rows [][]value, keyType string) {
	types := []string{keyType}
	for _, c := range tab.columns[1:] {
		declared, _, _ := strings.Cut(c.declared, " as ")
		types = append(types, declared)
	}
	callPython(t, s.python, map[string]any{"call": "write_" + s.fileType, "folder": s.path(tab), "names": tab.names(), "types": types, "rows": pythonRows(rows)})
}

func (s columnar) contents(t *testing.T, tab *table) ([][]value, []string) {
	return callPython(t, s.python, map[string]any{"call": "read_" + s.fileType, "folder": s.path(tab)})
}

func (s columnar) read(t *testing.T, tab *table) [][]value {
	rows, _ := s.contents(t, tab)
	for _, row := range rows {
		for i, c := range tab.columns {
			row[i] = asStored(row[i], c)
		}
		row[0] = numberOf(row[0].plain()) // a key of an open kind is written as a string
	}
	return rows
}

// asStored adds what Python does not tell: a float's width, and that blanks are padding.
func asStored(v value, c *column) value {
	switch {
	case v.family == float:
		v.width = c.width
	case v.family == text && c.fixed:
		v.text = strings.TrimRight(v.text, " ")
	}
	for i, item := range v.items {
		v.items[i] = asStored(item, c.element)
	}
	return v
}

// reader lists a column that is declared "TYPE as JOBTYPE" with that type. The others keep their own, as under "*".
func (s columnar) reader(tab *table) plugin {
	var columns []any
	for _, c := range tab.columns {
		_, jobType, typed := strings.Cut(c.declared, " as ")
		if !typed {
			jobType = "string"
		}
		columns = append(columns, map[string]string{"name": c.name, "type": jobType})
	}
	return plugin{
		Name: "hdfsreader", Parameter: map[string]any{"defaultFS": "file:///", "path": s.path(tab), "fileType": s.fileType, "column": columns},
		edit: func(job *haul.Job) {
			for i, c := range tab.columns {
				if !strings.Contains(c.declared, " as ") {
					job.Streams[0].Reader.(file.Reader).Columns[i].Kind = haul.KindNull
				}
			}
		},
	}
}

func hdfsWriter(path, fileType string, tab *table) plugin {
	columns := []any{map[string]string{"name": "id", "type": "int"}}
	for _, c := range tab.columns[1:] {
		declared := c.declared
		if tab.missing {
			declared = "string"
		}
		columns = append(columns, map[string]string{"name": c.name, "type": declared})
	}
	return plugin{Name: "hdfswriter", Parameter: map[string]any{
		"defaultFS": "file:///", "path": path, "fileName": "part", "writeMode": "append", "fieldDelimiter": "\x01", "fileType": fileType, "column": columns,
	}}
}

// writer takes a missing table for the Go API's zero Format, which chooses the types.
func (s columnar) writer(tab *table) plugin {
	p := hdfsWriter(s.path(tab), s.fileType, tab)
	if tab.missing {
		p.edit = func(job *haul.Job) {
			w := job.Streams[0].Writer.(file.Writer)
			w.Format = (orc.Format{})
			if s.fileType == "parquet" {
				w.Format = parquet.Format{}
			}
			job.Streams[0].Writer = w
		}
	}
	return p
}

// typedAs describes "TYPE as JOBTYPE".
func typedAs(describe func(string) *column) func(string) *column {
	return func(declared string) *column {
		own, _, _ := strings.Cut(declared, " as ")
		return describe(own).with(func(c *column) {
			c.declared, c.listed, c.readOnly = declared, "", true
			if c.family == instant && strings.HasSuffix(declared, " as date") { // the job asks for a wall clock, which ends in 9999
				c.first, c.last = firstDay, lastDay.AddDate(0, 0, -1)
			}
		})
	}
}

type orcStore struct{ columnar }

func orcType(declared string) *column {
	c := hiveType(declared)
	switch c.listed {
	case "TIMESTAMP", "TIMESTAMP WITH LOCAL TIME ZONE": // pyorc writes a fraction of the last second of 1969 a second late
		c.limit = func(v value) bool { return v.time.Unix() != -1 || v.time.Nanosecond() == 0 }
	case "ARRAY":
		c.family, c.closed, c.element = array, false, orcType(declared[len("array<"):len(declared)-1])
		c.element.store = "orc"
	case "MAP":
		c.extra = documents(`{}`, `{"a": -9223372036854775808, "中\"": null}`)
	case "STRUCT":
		c.extra = documents(`{"n": 9007199254740993, "s": "\\\n😀"}`, `{"n": null, "s": ""}`)
	}
	c.readOnly = strings.Contains(declared, "<")
	return c
}

func (orcStore) types() []*column {
	return append(typesOf(orcType, "boolean; tinyint; smallint; int; bigint; float; double; decimal(9,2); decimal(18,18); decimal(38,10); string; varchar(4); char(4); binary; "+
		"date; timestamp; timestamp with local time zone; array<bigint>; array<double>; array<decimal(38,10)>; array<string>; array<date>; array<timestamp>; "+
		"map<string,bigint>; struct<n:bigint,s:string>"),
		spellingsOf(typedAs(orcType), "bigint as long; int as INT; smallint as Integer; float as double; double as DOUBLE; decimal(38,10) as decimal; decimal(9,2) as double; "+
			"string as varchar(9); boolean as bool; binary as bytes; date as date; timestamp as date; timestamp as TIMESTAMP; timestamp with local time zone as date")...)
}

// hiveSpellings gives the sources that are only spellings the other spellings of hdfswriter's types.
func hiveSpellings(from *column) string {
	if !from.spelling {
		return hiveTargets(from)
	}
	if from.isInteger() {
		return []string{"LONG", "Integer", "BIGINT", "NUMERIC(20)"}[len(from.declared)%4]
	}
	return map[family]string{
		number: "DECIMAL (38, 10)", float: "double precision", boolean: "bool", text: "VARCHAR(400)", binary: "bytes", date: "DATE", datetime: "TimeStamp", instant: "TIMESTAMP",
	}[from.family] + "; STRING"
}

func (orcStore) targets(from *column) []*column {
	if from.family == instant {
		return typesOf(orcType, "timestamp with local time zone; "+hiveSpellings(from))
	}
	return typesOf(orcType, hiveSpellings(from))
}

func (s orcStore) load(t *testing.T, tab *table, rows [][]value) { s.write(t, tab, rows, "int") }

func (s orcStore) describe(t *testing.T, tab *table) []*column {
	_, types := s.contents(t, tab)
	return typesOf(orcType, strings.Join(types, "; "))
}

type parquetStore struct{ columnar }

var arrowToHive = strings.NewReplacer("bool_()", "boolean", "int8()", "tinyint", "int16()", "smallint", "int32()", "int", "int64()", "bigint", "float32()", "float",
	"float64()", "double", "decimal128", "decimal", "decimal256", "decimal", "string()", "string", "binary()", "binary", "date32()", "date")

// parquetNames gives the manual's name for pyarrow's types.
var parquetNames = map[string]string{
	"bool": "BOOLEAN", "int": "INT32", "int64": "INT64", "uint": "INT32", "uint64": "unsigned INT64", "float16": "FLOAT16", "float32": "FLOAT", "float64": "DOUBLE",
	"decimal": "DECIMAL", "string": "STRING", "json": "JSON", "uuid": "UUID", "binary": "BYTE_ARRAY", "date": "DATE", "time": "TIME", "timestamp": "TIMESTAMP",
	"list": "LIST", "map": "MAP", "struct": "group",
}

// arrowType describes an expression for one of pyarrow's types.
func arrowType(declared string) *column {
	name, arguments, _ := strings.Cut(strings.TrimSuffix(declared, ")"), "(")
	unit, zone, _ := strings.Cut(arguments, ", ")
	c := &column{scale: map[string]int{"'ms'": 3, "'us'": 6, "'ns'": 9}[unit]}
	switch name {
	case "uint8", "uint16", "uint32", "uint64":
		c = integerColumn("", uint(must(strconv.Atoi(name[len("uint"):]))), true)
	case "float16":
		c.family, c.width, c.closed, c.extra = float, 64, true, []value{floatOf(65504, 64), floatOf(-0x1p-24, 64), floatOf(1.5, 64), floatOf(math.Inf(1), 64)}
	case "time32", "time64":
		c.family, c.low, c.high = clock, integerOf(0).exact, integerOf(86399).exact
	case "timestamp":
		c.family = datetime
		if zone != "" {
			c.family = instant
		}
		if c.scale == 9 {
			c.first, c.last = time.Unix(0, math.MinInt64).UTC(), time.Unix(0, math.MaxInt64).UTC()
		}
	case "uuid":
		c.family, c.closed, c.tag, c.extra = text, true, "uuid", uuids
	case "json_":
		c.family = document
	case "list_":
		c.family, c.element = array, arrowType(arguments)
	case "map_":
		c = orcType("map<>")
	case "struct":
		c = orcType("struct<>")
	default:
		c = hiveType(arrowToHive.Replace(declared))
	}
	c.declared, c.listed, c.readOnly = declared, parquetNames[strings.TrimRight(name, "0123456789_")], true
	if own, ok := parquetNames[name]; ok {
		c.listed = own
	}
	return c
}

func (parquetStore) types() []*column {
	return append(typesOf(arrowType, "bool_(); int8(); int16(); int32(); int64(); uint8(); uint16(); uint32(); uint64(); float16(); float32(); float64(); "+
		"decimal128(9, 2); decimal128(18, 18); decimal128(38, 10); decimal256(76, 20); string(); json_(); uuid(); binary(); date32(); time32('ms'); time64('us'); time64('ns'); "+
		"timestamp('ms'); timestamp('us'); timestamp('ns'); timestamp('ms', 'UTC'); timestamp('us', 'UTC'); timestamp('ns', 'UTC'); "+
		"list_(int64()); list_(float32()); list_(decimal128(38, 10)); list_(string()); list_(timestamp('us', 'UTC')); "+
		"map_(string(), int64()); struct([('n', int64()), ('s', string())])"),
		spellingsOf(typedAs(arrowType), "int32() as long; uint64() as decimal; float32() as double; binary() as binary; date32() as date; time64('us') as time; "+
			"timestamp('us') as date; timestamp('ms', 'UTC') as date; timestamp('us', 'UTC') as timestamp with local time zone")...)
}

// targets are a job file's, in which a timestamp is INT96.
func (parquetStore) targets(from *column) []*column {
	types := typesOf(hiveType, hiveSpellings(from))
	for _, c := range types {
		if c.family == datetime {
			c.family = instant
		}
	}
	return types
}

func (s parquetStore) load(t *testing.T, tab *table, rows [][]value) {
	s.write(t, tab, rows, "int32()")
}

func (s parquetStore) describe(t *testing.T, tab *table) (types []*column) {
	_, printed := s.contents(t, tab)
	for _, name := range printed {
		name = strings.NewReplacer("bool", "bool_", "double", "float64", "float", "float32", "[day]", "", "[", "('", ", tz=UTC]", "', 'UTC')", "]", "')").Replace(name)
		if !strings.HasSuffix(name, ")") {
			name += "()"
		}
		types = append(types, arrowType(name).with(func(c *column) { c.declared = "made as " + name }))
	}
	return types
}

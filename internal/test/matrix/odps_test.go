package matrix

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/rowhaul/haul/internal/test/odpstest"
)

// The stand-in server has a codec of its own, which its tests hold to PyODPS.
var _ = register(entry{name: "odps", page: "odps.md", open: func(t *testing.T) store { return odpsStore{odpstest.Start(t)} }})

type odpsStore struct{ *odpstest.Server }

// hiveType describes the types that MaxCompute, ORC and job files spell as Hive does.
func hiveType(declared string) *column {
	name, sizes := splitType(declared)
	c := &column{}
	switch name {
	case "TINYINT", "SMALLINT", "INT", "INTEGER", "BIGINT", "LONG":
		c = integerColumn("", map[string]uint{"TINYINT": 8, "SMALLINT": 16, "INT": 32, "INTEGER": 32, "BIGINT": 64, "LONG": 64}[name], false)
	case "FLOAT":
		c.family, c.width, c.nonFinite = float, 32, true
	case "DOUBLE", "DOUBLE PRECISION":
		c.family, c.width, c.nonFinite = float, 64, true
	case "DECIMAL", "NUMERIC":
		sizes = append(sizes, 0)
		if len(sizes) == 1 {
			sizes = []int{10, 0}
		}
		c = decimalColumn("", sizes[0], sizes[1])
	case "BOOLEAN", "BOOL":
		c.family = boolean
	case "STRING", "VARCHAR", "CHAR":
		c.family, c.length, c.fixed = text, append(sizes, 0)[0], name == "CHAR"
		c.limit = func(v value) bool { return name != "CHAR" || !strings.HasSuffix(v.text, " ") }
	case "BINARY", "BYTES", "GEOGRAPHY":
		c.family = binary
	case "DATE":
		c.family = date
	case "TIMESTAMP":
		c.family, c.scale = datetime, 9
	case "TIMESTAMP WITH LOCAL TIME ZONE":
		c.family, c.scale = instant, 9
	default:
		name, _, _ = strings.Cut(name, "<")
		c.family, c.closed = document, true
	}
	c.declared, c.listed = declared, name
	return c
}

func documents(each ...string) (values []value) {
	for _, s := range each {
		values = append(values, documentOf(s))
	}
	return values
}

func odpsType(declared string) *column {
	c := hiveType(declared)
	switch c.listed {
	case "DECIMAL":
		if declared == "decimal" {
			c = decimalColumn(declared, 54, 18).with(func(c *column) { c.listed = "DECIMAL" })
		}
	case "STRING":
		c.extra = []value{specialOf("\xff\xfe")}
	case "DATETIME":
		c.family, c.closed, c.scale = instant, false, 3
	case "TIMESTAMP":
		c.family = instant
	case "TIMESTAMP_NTZ":
		c.family, c.closed, c.scale = datetime, false, 9
	case "JSON":
		c.closed = false
	case "ARRAY":
		c.family, c.closed, c.element = array, false, odpsType(declared[len("array<"):len(declared)-1])
		c.element.extra, c.element.store = nil, "odps"
	case "MAP": // a job file gets the numbers in maps and structs as strings, as from DataX
		c.extra = documents(`{}`, `{"a":"-9223372036854775808","中\"":null}`)
	case "STRUCT":
		c.extra = documents(`{"n":"1","s":"\\\n😀"}`, `{"n":null,"s":""}`)
	}
	return c
}

func (odpsStore) types() []*column {
	return typesOf(odpsType, "tinyint; smallint; int; bigint; float; double; decimal(9,2); decimal(38,18); decimal; boolean; string; varchar(4); char(4); json; binary; geography; "+
		"date; datetime; timestamp; timestamp_ntz; array<bigint>; array<double>; array<decimal(38,18)>; array<boolean>; array<string>; array<date>; array<timestamp>; "+
		"map<string,bigint>; struct<n:bigint,s:string>")
}

// hiveTargets are the types that a user of Hive would pick.
func hiveTargets(from *column) string {
	if from.isInteger() {
		return "bigint; smallint; decimal(20,0); double; string"
	}
	return map[family]string{
		number: "decimal(38,18); decimal(9,2); bigint; float; string", float: "double; float; decimal(38,18); bigint; string", boolean: "boolean; tinyint; string",
		bits: "bigint; string", text: "string; varchar(4); char(4); binary", binary: "binary; string", document: "string", array: "string", clock: "string",
		date: "date; timestamp; string", datetime: "timestamp; date; string", instant: "timestamp; date; string",
	}[from.family]
}

func (odpsStore) targets(from *column) []*column {
	if from.family == array && from.element.family != array {
		return typesOf(odpsType, "array<"+odpsStore{}.targets(from.element)[0].declared+">; string")
	}
	return typesOf(odpsType, hiveTargets(from)+map[family]string{document: "; json", datetime: "; timestamp_ntz; datetime", instant: "; timestamp_ntz; datetime"}[from.family])
}

func (s odpsStore) create(_ *testing.T, tab *table) {
	s.Exec(strings.NewReplacer("CREATE TABLE", "create table", "INTEGER PRIMARY KEY", "int").Replace(createStatement(tab)))
}

func odpsCell(v value, c *column) any {
	switch {
	case v.family == null:
		return nil
	case v.family == number && c.listed != "DECIMAL":
		return v.exact.Num().Int64()
	case v.family == boolean:
		return v.exact.Sign() != 0
	case v.family == float && c.width == 32:
		return float32(v.float)
	case v.family == float:
		return v.float
	case v.family == date:
		return v.time.Unix() / 86400
	case c.listed == "DATETIME":
		return v.time.UnixMilli()
	case v.onCalendar():
		return odpstest.Timestamp{Seconds: v.time.Unix(), Nanos: int32(v.time.Nanosecond())}
	case v.family == array:
		items := []any{}
		for _, item := range v.items {
			items = append(items, odpsCell(item, c.element))
		}
		return items
	case c.listed == "MAP", c.listed == "STRUCT":
		tree, _ := decodeJSON(v.text)
		members := tree.(map[string]any)
		m := odpstest.Map{Keys: []any{}, Values: []any{}}
		for key, member := range members {
			if digits, ok := member.(string); ok && key != "s" {
				members[key] = must(strconv.ParseInt(digits, 10, 64))
			}
			m.Keys, m.Values = append(m.Keys, key), append(m.Values, members[key])
		}
		if c.listed == "STRUCT" {
			return []any{members["n"], members["s"]}
		}
		return m
	}
	return v.plain()
}

func odpsValue(cell any, c *column) value {
	object := func(keys, values []any) value {
		members := map[string]any{}
		for i, member := range values {
			members[keys[i].(string)] = member
			if member != nil {
				members[keys[i].(string)] = fmt.Sprint(member)
			}
		}
		return documentOf(string(must(json.Marshal(members))))
	}
	switch cell := cell.(type) {
	case int64:
		switch c.family {
		case date:
			return timeOf(date, time.Unix(cell*86400, 0))
		case instant:
			return timeOf(instant, time.UnixMilli(cell))
		}
		return integerOf(cell)
	case bool:
		return booleanOf(cell)
	case float32:
		return floatOf(float64(cell), 32)
	case float64:
		return floatOf(cell, 64)
	case odpstest.Timestamp:
		return timeOf(c.family, time.Unix(cell.Seconds, int64(cell.Nanos)))
	case odpstest.Map:
		return object(cell.Keys, cell.Values)
	case []any:
		if c.family == document {
			return object([]any{"n", "s"}, cell)
		}
		v := arrayOf()
		for _, item := range cell {
			v.items = append(v.items, odpsValue(item, c.element))
		}
		return v
	case string:
		if c.family == text && !utf8.ValidString(cell) {
			return specialOf(cell)
		}
		return shown(cell, c)
	}
	return value{}
}

func (s odpsStore) load(_ *testing.T, tab *table, rows [][]value) {
	stored := make([]odpstest.Row, len(rows))
	for id, row := range rows {
		for i, v := range row {
			stored[id] = append(stored[id], odpsCell(v, tab.columns[i]))
		}
	}
	s.Insert(tab.name, "", stored...)
}

func (s odpsStore) read(_ *testing.T, tab *table) (rows [][]value) {
	for _, cells := range s.Rows(tab.name)[""] {
		row := make([]value, len(cells))
		for i, cell := range cells {
			row[i] = odpsValue(cell, tab.columns[i])
		}
		rows = append(rows, row)
	}
	return rows
}

func (s odpsStore) parameters(tab *table) map[string]any {
	return map[string]any{
		"odpsServer": s.Endpoint, "tunnelServer": s.TunnelEndpoint, "project": s.Name, "accessId": s.AccessID, "accessKey": s.AccessKey,
		"table": tab.name, "column": tab.names(),
	}
}

func (s odpsStore) reader(tab *table) plugin {
	return plugin{Name: "odpsreader", Parameter: s.parameters(tab)}
}

func (s odpsStore) writer(tab *table) plugin {
	parameter := s.parameters(tab)
	parameter["truncate"] = true
	return plugin{Name: "odpswriter", Parameter: parameter}
}

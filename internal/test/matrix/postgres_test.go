package matrix

import (
	"encoding/hex"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/rowhaul/haul/internal/test/postgrestest"
)

var _ = register(entry{name: "postgres", page: "postgres.md", open: func(t *testing.T) store {
	db := postgrestest.New(t)
	db.Exec("SET TIME ZONE 'Asia/Kathmandu'", "SET synchronous_commit = off", "CREATE TYPE mood AS ENUM ('sad', 'it''s ok', '中', '')", "CREATE TYPE pair AS (n numeric(5,2), s text)")
	for name, base := range postgresDomains {
		db.Exec("CREATE DOMAIN " + name + " AS " + base)
	}
	return postgresStore{db}
}})

type postgresStore struct{ *postgrestest.DB }

var (
	postgresDomains  = map[string]string{"price": "numeric(10,2)", "code": "varchar(3)", "moment": "timestamptz(3)", "scores": "integer[]"}
	postgresSynonyms = map[string]string{
		"int2": "smallint", "int": "integer", "int4": "integer", "int8": "bigint", "smallserial": "smallint", "serial4": "integer", "serial8": "bigint", "serial": "integer", "bigserial": "bigint",
		"float4": "real", "float8": "double precision", "float": "double precision", "decimal": "numeric", "dec": "numeric", "bool": "boolean",
		"character varying": "varchar", "character": "char", "bit varying": "varbit", "time without time zone": "time", "time with time zone": "timetz",
		"timestamp without time zone": "timestamp", "timestamp with time zone": "timestamptz",
	}
	// postgresOthers are the types that haul takes as the server prints them. The matrix has them in that form.
	postgresOthers = map[string][]string{
		"interval": {"00:00:00", "1 year 2 mons 3 days 04:05:06.789012", "-1 days +02:03:00", "178000000 years"}, "interval day to second": {"3 days 04:05:06.78"},
		"interval year": {"2 years"}, "timetz": {"00:00:00+15:59", "23:59:59.999999-03:30"}, "inet": {"192.168.0.1", "10.1.2.3/8", "::ffff:1.2.3.4"},
		"cidr": {"10.0.0.0/8", "2001:db8::/32"}, "macaddr": {"08:00:2b:01:02:03"}, "macaddr8": {"08:00:2b:01:02:03:04:05"}, "xml": {"<a b=\"中\">\t&amp;</a>", ""},
		"point": {"(0.1,-1e+300)", "(NaN,Infinity)"}, "line": {"{1,-1,0.3333333333333333}"}, "lseg": {"[(0,0),(1,1)]"}, "box": {"(2,2),(0.1,0)"}, "path": {"[(0,0),(1,1)]"},
		"polygon": {"((0,0),(1,1),(1,0))"}, "circle": {"<(1,2),3>"}, "tsvector": {"'a':1 'it''s':2B"}, "tsquery": {"'a' & !'b'"}, "pg_lsn": {"16/B374D848"},
		"jsonpath": {`$."a"[*]?(@ > 1)`}, "int4range": {"[1,5)", "empty", "(,)"}, "int8range": {"[1,9223372036854775807)"}, "numrange": {"[0.10,1.5]"},
		"daterange": {"[2024-01-01,infinity)"}, "tsrange": {`["2024-01-01 00:00:00.000001",)`}, "int4multirange": {"{[1,3),[5,7)}", "{}"},
		"mood": {"sad", "it's ok", "中", ""}, "pair": {`(1.50,"a ""b"", c")`, "(,)"}, `"char"`: {"a", `\377`, ""}, "name": {"a", "中文"},
	}
)

func postgresType(declared string) *column {
	if base, ok := postgresDomains[declared]; ok {
		return postgresType(base).with(func(c *column) { c.declared = declared })
	}
	if base, ok := strings.CutSuffix(strings.Replace(declared, " ARRAY", "[]", 1), "[]"); ok {
		return postgresArray(declared, postgresType(strings.TrimSuffix(base, "[]")))
	}
	name, sizes := splitType(declared)
	name = strings.ToLower(name)
	if usual, ok := postgresSynonyms[name]; ok {
		name = usual
	}
	if name == "double precision" && len(sizes) == 1 && sizes[0] <= 24 {
		name = "real"
	}
	size := func(i, otherwise int) int {
		if i < len(sizes) {
			return sizes[i]
		}
		return otherwise
	}

	c := &column{declared: declared, scale: size(0, 6)}
	switch name {
	case "smallint", "integer", "bigint", "oid":
		c = integerColumn(declared, map[string]uint{"smallint": 16, "integer": 32, "bigint": 64, "oid": 32}[name], name == "oid")
		if strings.Contains(declared, "serial") {
			c.notNull, c.filler = true, integerOf(1)
		}
	case "real", "double precision":
		c.family, c.nonFinite, c.width = float, true, map[string]int{"real": 32, "double precision": 64}[name]
	case "numeric":
		c.family, c.scale = number, anyScale
		if len(sizes) > 0 {
			c = decimalColumn(declared, sizes[0], size(1, 0))
			c.limit = func(v value) bool { return v.finite() || v.plain() == "NaN" }
		}
		c.nonFinite = true
	case "money":
		c.family, c.scale, c.low, c.high = number, 2, big.NewRat(-1<<63, 100), big.NewRat(1<<63-1, 100)
	case "text", "varchar", "char", "bpchar":
		c.family, c.fixed, c.length = text, name == "char", size(0, map[string]int{"char": 1}[name])
		c.limit = func(v value) bool { return !strings.Contains(v.text, "\x00") }
		name = strings.TrimPrefix(name, "bp")
	case "bytea":
		c.family = binary
	case "boolean":
		c.family = boolean
	case "bit", "varbit":
		c.family, c.fixed, c.length = bits, name == "bit", size(0, map[string]int{"bit": 1}[name])
		if name == "bit" && c.length == 1 {
			c.family, name = boolean, "bit(1)"
		} else if name == "bit" {
			name = "bit(n)"
		}
	case "date":
		c.family, c.extra = date, literals("'infinity'", "'-infinity'", "'0044-03-15 BC'", "'4713-01-01 BC'", "'5874897-12-31'")
	case "timestamp", "timestamptz":
		c.family = map[string]family{"timestamp": datetime, "timestamptz": instant}[name]
		c.extra = literals("'infinity'", "'-infinity'", "'0001-12-31 23:59:59 BC'", "'294276-12-31 12:00:00.5'")
	case "time":
		c.family, c.low, c.high = clock, new(big.Rat), big.NewRat(24*3600, 1)
	case "json":
		c.family = document
	case "jsonb":
		c.family, c.limit = document, func(v value) bool { return !strings.Contains(v.text, `\u0000`) }
	case "uuid":
		c.family, c.closed, c.tag, c.extra = text, true, "uuid", uuids
	default:
		c.family, c.closed, c.extra = text, true, texts(postgresOthers[name]...)
		switch {
		case name == "mood":
			name = "enums"
		case name == "pair":
			name = "composites"
		case strings.HasSuffix(name, "range"):
			name = "ranges"
		case !slices.Contains([]string{"interval", "timetz", "inet", "xml"}, name):
			name = "all others"
		}
	}
	c.listed = name
	return c
}

func postgresArray(declared string, element *column) *column {
	c := &column{declared: declared, listed: "Arrays", family: array, element: element}
	if element.declared == "integer" {
		c.extra = literals("'{{1,2},{3,NULL}}'", "'[0:1]={5,6}'")
	}
	return c
}

func (postgresStore) types() []*column {
	forms := "smallint; integer; bigint; oid; real; double precision; numeric; numeric(10,2); numeric(38,10); numeric(5,-2); numeric(3,5); numeric(100,40); money; price; " +
		"boolean; bit(1); bit(8); bit(64); bit(70); varbit; date; time; time(0); timestamp; timestamp(0); timestamp(3); timestamptz; timestamptz(0); moment; " +
		"text; varchar(20); char(8); code; bytea; json; jsonb; uuid; mood; interval; inet; " +
		"integer[]; bigint[]; numeric(10,2)[]; double precision[]; boolean[]; text[]; uuid[]; date[]; timestamp[]; timestamptz[]; jsonb[]; scores"
	spellings := "int2; int; int4; int8; smallserial; serial; serial4; bigserial; serial8; float4; float8; float; float(10); float(30); decimal; decimal(5); dec(6,1); bool; bit; bit varying(5); " +
		"varchar; character varying(5); character(3); char; bpchar; time(1); time(2); time(3); time(4); time(5) without time zone; " +
		"timestamp(1); timestamp(2); timestamp(4); timestamp(5) without time zone; timestamptz(1); timestamptz(2); timestamptz(4); timestamp(5) with time zone; " +
		`timetz; time with time zone; interval day to second(2); interval year; cidr; macaddr; macaddr8; xml; point; line; lseg; box; path; polygon; circle; ` +
		`tsvector; tsquery; pg_lsn; jsonpath; int4range; int8range; numrange; daterange; tsrange; int4multirange; pair; "char"; name; ` +
		"smallint ARRAY; integer[][]; real[]; varchar(20)[]; bytea[]; mood[]; box[]; pair[]"
	return slices.Concat(typesOf(postgresType, forms), spellingsOf(postgresType, spellings))
}

func (postgresStore) targets(from *column) []*column {
	list := map[family]string{
		number:   "numeric; numeric(10,2); bigint; double precision; money; text",
		float:    "double precision; real; numeric; numeric(10,2); bigint; text",
		boolean:  "boolean; text; bit(1); smallint",
		bits:     "varbit; bit(8); bigint; numeric; text",
		text:     "text; varchar(3); char(20); bytea",
		binary:   "bytea; text",
		document: "jsonb; json; text",
		clock:    "time; time(0); text",
		date:     "date; timestamp; timestamptz; text",
		datetime: "timestamp; timestamp(0); timestamptz; date; text",
		instant:  "timestamptz; timestamptz(0); timestamp; text",
	}[from.family]
	switch {
	case from.isInteger():
		list = "bigint; smallint; numeric(20,0); double precision; boolean; bit(64); text"
	case from.tag == "uuid":
		list = "uuid; text"
	case from.closed && from.family == text:
		list = "text; varchar(3)"
	case from.family == array:
		element := from.element
		for element.family == array {
			element = element.element
		}
		var arrays []*column
		for i, c := range (postgresStore{}).targets(element)[:2] {
			if i == 0 || c.family == element.family { // the same, and narrower
				arrays = append(arrays, postgresArray(c.declared+"[]", c))
			}
		}
		return append(arrays, typesOf(postgresType, "jsonb; text")...)
	}
	return typesOf(postgresType, list)
}

func (s postgresStore) create(_ *testing.T, tab *table) { s.Exec(createStatement(tab)) }

func (s postgresStore) load(_ *testing.T, tab *table, rows [][]value) {
	s.Exec(insertStatement(tab, rows, postgresLiteral))
}

func postgresLiteral(v value, c *column) string {
	switch {
	case v.family == null:
		return "NULL"
	case v.literal != "":
		return v.literal
	case v.family == instant:
		return "'" + v.plain() + "Z'"
	case v.family == binary:
		return fmt.Sprintf(`'\x%x'`, v.text)
	case v.family == array:
		items := make([]string, len(v.items))
		for i, item := range v.items {
			items[i] = postgresLiteral(item, c.element)
		}
		return "ARRAY[" + strings.Join(items, ", ") + "]::" + c.element.declared + "[]"
	}
	return "'" + strings.ReplaceAll(v.plain(), "'", "''") + "'"
}

func (s postgresStore) read(_ *testing.T, tab *table) (rows [][]value) {
	var list []string
	for _, c := range tab.columns {
		switch {
		case c.declared == "money":
			list = append(list, c.name+"::numeric")
		case c.family == instant: // in UTC
			list = append(list, fmt.Sprintf(`regexp_replace((%s AT TIME ZONE 'UTC')::text, '(\d)( BC)?$', '\1+00\2')`, c.name))
		case c.family == array: // as it prints, and with its elements apart
			list = append(list, fmt.Sprintf("CASE WHEN %s IS NOT NULL THEN json_build_array(%[1]s::text, %[1]s::text[]) END", c.name))
		default:
			list = append(list, c.name)
		}
	}
	for _, cells := range s.Cells("SELECT " + strings.Join(list, ", ") + " FROM " + tab.name) {
		row := make([]value, len(cells))
		for i, cell := range cells {
			if cell != nil {
				row[i] = postgresValue(string(cell), tab.columns[i])
			}
		}
		rows = append(rows, row)
	}
	return rows
}

func postgresValue(printed string, c *column) value {
	switch c.family {
	case binary:
		return binaryOf(string(must(hex.DecodeString(printed[2:]))))
	case boolean:
		return booleanOf(printed == "t" || printed == "true" || printed == "1")
	case array:
		tree, _ := decodeJSON(printed)
		own := tree.([]any)[0].(string)
		if strings.HasPrefix(own, "[") { // it has bounds, which no other array has
			return specialOf(own)
		}
		v := postgresItems(tree.([]any)[1], c.element)
		v.text = own
		return v
	}
	return shown(printed, c)
}

func postgresItems(tree any, element *column) value {
	switch tree := tree.(type) {
	case string:
		return postgresValue(tree, element)
	case []any:
		v := arrayOf()
		for _, member := range tree {
			v.items = append(v.items, postgresItems(member, element))
		}
		return v
	}
	return value{}
}

func (s postgresStore) describe(_ *testing.T, tab *table) (types []*column) {
	for _, declared := range s.Rows("SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = '" + tab.name + "'::regclass AND attnum > 0 ORDER BY attnum") {
		types = append(types, postgresType(declared))
	}
	return types
}

func (s postgresStore) parameter() map[string]any {
	return map[string]any{"username": s.User, "password": s.Password, "session": []string{"SET TIME ZONE 'Asia/Kathmandu'", "SET synchronous_commit = off"}}
}

func (s postgresStore) url() string {
	return "jdbc:postgresql://" + s.Addr + "/" + s.Database + "?sslmode=disable&currentSchema=" + s.Schema
}

func (s postgresStore) reader(tab *table) plugin {
	return sqlReader("postgresqlreader", s.url(), tab, s.parameter())
}

func (s postgresStore) writer(tab *table) plugin {
	return sqlWriter("postgresqlwriter", s.url(), tab, s.parameter())
}

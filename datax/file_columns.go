package datax

import (
	"fmt"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/internal/cell/dateformat"
	"github.com/rowhaul/haul/internal/cell/hivetype"
)

const maxColumnIndex = 1 << 16

// fileColumns maps a file reader's "column". It returns none for "*".
func fileColumns(p Param) []file.Column {
	if allColumns(p.Get("column")) {
		return nil
	}
	var columns []file.Column
	for _, item := range p.Get("column").List() {
		if !item.IsObject() {
			item.Failf(`must be an object such as {"index": 0, "type": "string"}; "*" stands alone`)
			continue
		}
		columns = append(columns, fileColumn(item, p.Get("nullFormat")))
	}
	return columns
}

func fileColumn(p, nullFormat Param) file.Column {
	c := file.Column{Kind: fileColumnKind(p.Get("type").Required())}
	c.KeepDigits = c.Kind == haul.KindDouble // DataX keeps a double's digits as they are written
	c.Base64 = c.Kind == haul.KindBytes
	if pattern := p.Get("format"); pattern.Present() && c.Kind >= haul.KindDate { // DataX too ignores it for other types
		c.Pattern = pattern.Text("")
		if _, err := dateformat.Compile(c.Pattern); err != nil {
			pattern.Failf("%v", err)
		}
	}

	index, value, name := p.Get("index"), p.Get("value"), p.Get("name")
	switch {
	case index.Present() && value.Exists():
		p.Failf("has both an index and a value")
	case index.Present():
		c.Index = int(index.Int(0))
		if c.Index < 0 || c.Index >= maxColumnIndex {
			index.Failf("must be from 0 to %d", maxColumnIndex-1)
		}
	case value.Exists():
		c.Name, c.Constant = name.Text(""), new(haul.String(value.Text("")))
		if nullFormat.Exists() && nullFormat.Text("") == value.Text("") {
			c.Constant = new(haul.Null())
		}
	case name.Present():
		c.Name, c.Partition = name.Text(""), p.Get("partition").Bool(false)
	default:
		p.Failf("needs an index or a value")
	}
	return c
}

// columnarSettings applies the keys of ORC and Parquet that change the columns. As in DataX, nullFormat leaves "*" alone.
func columnarSettings(p Param, columns []file.Column) {
	byName, ignored := p.Get("supportAddMiddleColumn").Bool(false), p.Get("ignoreIndex").List()
	if (byName || len(ignored) > 0) && len(columns) == 0 {
		p.Get("column").Failf("must list the columns for supportAddMiddleColumn and ignoreIndex")
	}
	for i, item := range p.Get("column").List() {
		if i >= len(columns) || columns[i].Constant != nil {
			continue
		}
		c := &columns[i]
		for _, index := range ignored {
			if item.Get("index").Present() && index.Int(-1) == item.Get("index").Int(0) {
				c.Index, c.Constant = 0, new(haul.Null())
			}
		}
		if byName {
			c.Index, c.Name, c.Optional = 0, item.Get("name").Required().Text(""), true
		}
	}
	if null := p.Get("nullFormat"); null.Exists() {
		for i := range columns {
			columns[i].Null = new(null.Text(""))
		}
	}
}

// fileColumnKind takes DataX's five types, and Hive's names for them.
func fileColumnKind(p Param) haul.Kind {
	switch name := strings.ToLower(strings.TrimSpace(p.Text("string"))); name {
	case "date", "datetime":
		return haul.KindDateTime
	case "time":
		return haul.KindTime
	default:
		t, err := hivetype.Parse(name)
		if err != nil {
			p.Failf("must be string, long, double, boolean, date, decimal, time or bytes, not %.40q", name)
		}
		return t.ValueKind()
	}
}

// hiveColumn is an element of hdfswriter's "column".
type hiveColumn struct {
	name string
	// typeName is as the job spells it, and is one that [hivetype.Parse] accepts.
	typeName string
}

// hiveColumns returns none for "*".
func hiveColumns(p Param) []hiveColumn {
	if allColumns(p) {
		return nil
	}
	var columns []hiveColumn
	for i, item := range p.Required().List() {
		if !item.IsObject() {
			item.Failf(`must be an object such as {"name": "id", "type": "bigint"}, one for each of the Hive table's columns; "*" stands alone`)
		}
		typeName := item.Get("type").Required()
		c := hiveColumn{name: item.Get("name").Text(fmt.Sprint("column", i)), typeName: typeName.Text("string")}
		if _, err := hivetype.Parse(c.typeName); err != nil {
			typeName.Failf("%v", err)
			c.typeName = "string"
		}
		columns = append(columns, c)
	}
	return columns
}

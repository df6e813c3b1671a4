package sqlcore

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
)

// Column finds a column by a name that may be quoted, or in another letter case.
func (t Table) Column(name string) (Column, bool) {
	at, err := table.Find(names(t.Columns), t.unquote(name))
	if err != nil {
		return Column{}, false
	}
	return t.Columns[at], true
}

// unquote takes the quotes off a name, unless they are part of a column's name.
func (t Table) unquote(name string) string {
	parts, _ := ParseName(name)
	if len(parts) != 1 || slices.ContainsFunc(t.Columns, func(c Column) bool { return c.Name == name }) {
		return name
	}
	return parts[0]
}

func (t Table) unquoteAll(given []string) (list []string) {
	for _, name := range given {
		list = append(list, t.unquote(name))
	}
	return list
}

// matchColumns returns the columns to write, each with the position of its value in a record.
func matchColumns(t Table, given []string, load haul.Load) ([]Field, error) {
	fields, err := pairColumns(t, given, load)
	return slices.DeleteFunc(fields, func(f Field) bool { return f.Generated }), err
}

// pairColumns has a field for each value of a record, also for those that meet a generated column.
func pairColumns(t Table, given []string, load haul.Load) ([]Field, error) {
	var described []table.Column
	for _, c := range t.Columns {
		described = append(described, table.Column{Name: c.Name, Generated: c.Generated, Hidden: c.Hidden})
	}
	positions, err := table.Match(described, t.unquoteAll(given), load)
	if err != nil {
		return nil, fmt.Errorf("table %s: %w", t.SQL, err)
	}
	schema := load.Schema
	var fields []Field
	var broken uint32 // the source's unique keys that lose a column
	for i, at := range positions {
		if t.Columns[at].Generated && i < len(schema) {
			broken |= schema[i].Unique
		}
	}
	for i, at := range positions {
		f := Field{Column: t.Columns[at], Position: i}
		if i < len(schema) {
			f.Source = schema[i]
			f.Source.Unique &^= broken
		}
		fields = append(fields, f)
	}
	return fields, nil
}

// coversKey reports whether every row brings a whole unique key, by which a second copy would be known.
func coversKey(table Table, fields []Field, schema haul.Schema) bool {
	missing := func(name string) bool {
		return !slices.ContainsFunc(fields, func(f Field) bool {
			neverNull := f.Position < len(schema) && (schema[f.Position].NotNull || isRowID(schema[f.Position]))
			return f.Name == name && (neverNull || f.NotNull && !f.Serial)
		})
	}
	return slices.ContainsFunc(table.Indexes, func(i Index) bool { return i.Unique && !slices.ContainsFunc(i.Columns, missing) })
}

// isRowID reports whether a source's column is SQLite's INTEGER PRIMARY KEY, which is never NULL although no result says so.
func isRowID(c haul.Column) bool {
	return c.Key == 1 && c.KeyOf == 1 && c.Native.Store == "sqlite" && strings.EqualFold(c.Native.Type, "INTEGER")
}

package sqldb

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/columns"
)

// matchColumns says which column each of a record's values goes to. Values for generated columns
// go nowhere, so that a table can be copied to its twin.
func matchColumns(table Table, given []string, load haul.Load) ([]Field, error) {
	star, schema := isStar(given), load.Schema
	var columns []Column
	var err error
	if len(given) > 0 && !star {
		if columns, err = lookUpColumns(table, given); err != nil {
			return nil, err
		}
	} else if columns, err = lookUpColumns(table, schema.Names()); star || err != nil || len(schema) == 0 {
		if columns, err = allColumns(table, schema, !star || load.ByName); err != nil {
			return nil, err
		}
	}
	if len(schema) > 0 && len(columns) != len(schema) {
		return nil, fmt.Errorf("the source has %d columns (%s), and %d are to be written to %s (%s)",
			len(schema), strings.Join(schema.Names(), ", "), len(columns), table.SQL, strings.Join(names(columns), ", "))
	}
	var fields []Field
	var broken uint32 // the source's unique keys that lose a column
	for i, column := range columns {
		if column.Generated && i < len(schema) {
			broken |= schema[i].Unique
		}
	}
	for i, column := range columns {
		if column.Generated {
			continue
		}
		f := Field{Column: column, Position: i}
		if i < len(schema) {
			f.Source = schema[i]
			f.Source.Unique &^= broken
		}
		fields = append(fields, f)
	}
	if len(fields) == 0 {
		return nil, fmt.Errorf("only generated columns of %s are to be written", table.SQL)
	}
	return fields, nil
}

func lookUpColumns(table Table, given []string) ([]Column, error) {
	columns := make([]Column, len(given))
	for i, name := range given {
		column, found := table.Column(name)
		if !found {
			return nil, fmt.Errorf("%s has no column %s; it has %s", table.SQL, name, strings.Join(names(table.Columns), ", "))
		}
		if slices.Contains(columns[:i], column) {
			return nil, fmt.Errorf("the column %s is listed twice", name)
		}
		columns[i] = column
	}
	return columns, nil
}

func isStar(columns []string) bool { return slices.Equal(columns, []string{"*"}) }

// allColumns returns the table's columns, in its own order unless they are to go by name where they can.
func allColumns(table Table, schema haul.Schema, byName bool) ([]Column, error) {
	all := slices.DeleteFunc(slices.Clone(table.Columns), func(c Column) bool { return c.Hidden && (!byName || schema.Index(c.Name) < 0) })
	if len(schema) < len(all) {
		all = slices.DeleteFunc(all, func(c Column) bool { return c.Generated && (!byName || schema.Index(c.Name) < 0) })
	}
	if len(schema) < len(all) {
		all = slices.DeleteFunc(all, func(c Column) bool { return c.Generated })
	}
	if !byName || len(all) != len(schema) {
		return all, nil
	}
	places, err := columns.Match(columns.Names(schema, names(all)), names(all))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", table.SQL, err)
	}
	matched := make([]Column, len(places))
	for i, at := range places {
		matched[i] = all[at]
	}
	return matched, nil
}

// coversKey reports whether every row brings a whole unique key, by which a second copy would be known.
func coversKey(table Table, fields []Field, schema haul.Schema) bool {
	missing := func(name string) bool {
		return !slices.ContainsFunc(fields, func(f Field) bool {
			neverNull := f.Position < len(schema) && schema[f.Position].NotNull
			return f.Name == name && (neverNull || f.NotNull && !f.Serial)
		})
	}
	return slices.ContainsFunc(table.Indexes, func(i Index) bool { return i.Unique && !slices.ContainsFunc(i.Columns, missing) })
}

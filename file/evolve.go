package file

import (
	"context"
	"slices"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/format"
	"github.com/rowhaul/haul/record"
)

// widen plans for a table that has gained columns or digits since its first file was written. It looks at
// a sample and at the newest file, and at the others only while a listed column is still missing.
func (r *reading) widen(ctx context.Context, found *inventory) error {
	if len(found.files) < 2 {
		return nil
	}
	newest := slices.MaxFunc(found.files, func(a, b piece) int { return a.Modified.Compare(b.Modified) })
	likely := append(sample(found.files), newest)
	seen := map[string]bool{found.first: true}
	for i, p := range slices.Concat(likely, found.files) {
		if i >= len(likely) {
			if _, missing := resultSchema(r.columns, found.schema); missing == nil {
				break
			}
		}
		if seen[p.Path] {
			continue
		}
		seen[p.Path] = true
		err := r.withFile(ctx, p, func(f format.File) error {
			other, err := r.config.Format.Schema(ctx, f)
			if predates(indexNames(found.schema), other) {
				found.first, found.schema, other = p.Path, other, found.schema
			}
			names := indexNames(other)
			for i, c := range found.schema {
				if at := names.find(c.Name); at >= 0 {
					found.schema[i] = holdingBoth(c, other[at])
				}
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// holdingBoth returns a, with room for the values of b if they are of its kind.
func holdingBoth(a, b haul.Column) haul.Column {
	if a.Native != b.Native {
		a.Native = record.Native{}
	}
	if a.Kind != b.Kind {
		a.Length, a.Bits, a.Unsigned = 0, 0, false
		return a
	}
	if a.Kind == haul.KindDecimal {
		a.Precision = max(a.Precision-a.Scale, b.Precision-b.Scale) + max(a.Scale, b.Scale)
	}
	a.Scale, a.Length, a.Bits = max(a.Scale, b.Scale), largerLimit(a.Length, b.Length), largerLimit(a.Bits, b.Bits)
	if a.Unsigned != b.Unsigned {
		a.Bits, a.Unsigned = 0, false
	}
	return a
}

// largerLimit takes zero for no limit.
func largerLimit[T int | int64](a, b T) T {
	if a == 0 || b == 0 {
		return 0
	}
	return max(a, b)
}

// predates reports whether a file has some of the later columns and no others. A renamed column
// would look like one that is missing. Columns that are only numbered must have the same kinds.
func predates(file nameIndex, later haul.Schema) bool {
	switch {
	case len(file.schema) == 0 || len(file.schema) >= len(later):
		return false
	case isNumbered(file.schema.Names()):
		return slices.EqualFunc(file.schema, later[:len(file.schema)], func(a, b haul.Column) bool { return a.Kind == b.Kind })
	}
	names := indexNames(later)
	return !slices.ContainsFunc(file.schema, func(c haul.Column) bool { return names.find(c.Name) < 0 })
}

// withNulls returns the columns for a file that [predates] the first. Each is found by the name that it
// has in the first, so a column that was added in the middle shifts no others.
func (r *reading) withNulls(file nameIndex, first haul.Schema) []column {
	columns := slices.Clone(r.columns)
	for i := 0; len(r.columns) == 0 && i < len(first); i++ {
		columns = append(columns, column{Column: Column{Index: i}})
	}
	numbered, names := isNumbered(file.schema.Names()), indexNames(first)
	for i := range columns {
		c := &columns[i]
		switch at, err := c.position(names); {
		case err != nil || at < 0:
		case numbered:
			c.Name, c.Index, c.Optional = "", at, true
		default:
			c.Name, c.Index, c.Optional = first[at].Name, 0, true
		}
	}
	return columns
}

// schema returns the names and kinds of the first file's columns. Older splits tell no kinds.
func (b splitBody) schema() haul.Schema {
	first := make(haul.Schema, len(b.Names))
	for i, name := range b.Names {
		first[i].Name = name
		if i < len(b.Kinds) {
			first[i].Kind = b.Kinds[i]
		}
	}
	return first
}

package sqlcore

import (
	"context"
	"database/sql"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
)

// merging tells what each unique index by which rows merge makes of the written values.
// It leaves out what the loaders find themselves, and report as bad rows.
func (w *writer) merging(ctx context.Context, t *target, table Table, fields []Field, schema haul.Schema) (all []haul.Comparison, _ error) {
	own := SourceKey(table, fields, w.Mode)
	for _, index := range table.Indexes {
		parts := index.fieldsIn(fields)
		same := func(other Index) bool { return slices.Equal(other.Columns, index.Columns) }
		merges := index.Unique && mayMatch(Table{Columns: table.Columns, Indexes: []Index{index}}, fields)
		if !merges || len(parts) == 0 || own != nil && slices.ContainsFunc(own.OtherKeys, same) {
			continue
		}
		if err := w.checkWholeKey(ctx, t, table, index, fields); err != nil {
			return nil, err
		}
		var storages []Storage
		err := t.server.lookUp(ctx, func(ctx context.Context, conn *sql.Conn) (err error) {
			storages, err = w.dialect.Storages(ctx, conn, table, parts, schema, w.env)
			return err
		})
		if err != nil {
			return nil, err
		}
		c := haul.Comparison{Columns: make([]haul.Form, len(schema))}
		for i, f := range parts {
			form := storages[i].Form(f.Source, w.env)
			if (f.Source.Kind == haul.KindString || f.Source.Kind == haul.KindBytes) && strings.EqualFold(f.Source.Native.Type, f.Type) {
				form = haul.Form{} // the source has padded or respelt it already
			}
			uniqueAlike := f.Source.Unique != 0 && f.Collation != "" && f.Collation == f.Source.Collation
			if index.Loose && !uniqueAlike && (own == nil || !same(own.Index)) {
				form.Normalize = Chain(form.Normalize, foldFor(index, f))
			}
			c.Columns[f.Position], c.Key = form, append(c.Key, f.Position)
		}
		all = append(all, c)
	}
	return all, nil
}

// foldFor maps text that an index surely takes for equal to one value, or is nil. Collations differ on letters beyond ASCII.
func foldFor(index Index, f Field) func(haul.Value) haul.Value {
	named := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(f.Collation+"_", "_"+part+"_") })
	}
	lowers := named("ci") && !named("tr", "turkish") || f.Type == "citext" || slices.Contains(index.Caseless, f.Name)
	pads := f.Collation != "" && !named("0900", "nopad")
	if !lowers && !pads {
		return nil
	}
	return func(v haul.Value) haul.Value {
		if v.Kind() != haul.KindString {
			return v
		}
		text := v.String()
		if lowers {
			text = LowerASCII(text)
		}
		if pads {
			text = strings.TrimRight(text, " ")
		}
		return haul.String(text)
	}
}

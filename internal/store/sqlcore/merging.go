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
			if f.Source.Kind == haul.KindString && strings.EqualFold(f.Source.Native.Type, f.Type) {
				form = haul.Form{} // the source has padded or respelt it already
			}
			uniqueAlike := f.Source.Unique != 0 && f.Collation != "" && f.Collation == f.Source.Collation
			if index.Loose && form.Kind != haul.KindBytes && !uniqueAlike && (own == nil || !same(own.Index)) {
				form.Normalize = Chain(form.Normalize, foldFor(f.Collation))
			}
			c.Columns[f.Position], c.Key = form, append(c.Key, f.Position)
		}
		all = append(all, c)
	}
	return all, nil
}

// foldFor maps text that a loose collation surely takes for equal to one value. One with no name ignores letter case.
func foldFor(collation string) func(haul.Value) haul.Value {
	lowers := collation == "" || strings.HasSuffix(collation, "_ci")
	pads := collation != "" && !strings.Contains(collation, "_0900_") && !strings.Contains(collation, "_nopad_")
	return func(v haul.Value) haul.Value {
		if v.Kind() != haul.KindString {
			return v
		}
		text := v.String()
		if lowers {
			text = strings.ToLower(text)
		}
		if pads {
			text = strings.TrimRight(text, " ")
		}
		return haul.String(text)
	}
}

package sqlcore

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/record"
)

// checkGenerated refuses a table that follows its source, and would compute a column otherwise than that has it.
func (w *writer) checkGenerated(ctx context.Context, conn *sql.Conn, t *target, found Table, load haul.Load) error {
	builder, builds := w.dialect.(Builder)
	if !builds || !w.CreateTable && !w.AlterTable || found.View || len(load.Table.Columns) == 0 {
		return nil
	}
	fields, err := pairColumns(found, w.Columns, load)
	if err != nil || len(fields) != len(load.Schema) {
		return err
	}
	schema := slices.Clone(load.Schema)
	for _, f := range fields {
		schema[f.Position].Name = f.Name
	}
	if fields = slices.DeleteFunc(fields, func(f Field) bool { return !f.Generated }); len(fields) == 0 {
		return nil
	}
	own, err := w.dialect.Reading().Catalog(ctx, conn, found)
	if err != nil {
		return err
	}
	b := w.sketch(t, load, schema, nil)
	b.findPlaces(load.Schema)
	for _, f := range fields {
		from, known := columnIn(load.Table, f.Source.Native.Column)
		if !known || from.Generated != "" && !b.Own { // only verification can compare the expressions of two stores
			continue
		}
		has, _ := columnIn(own, f.Name)
		want, how := b.rewrite("", from.Generated, func(int) bool { return true }), "by another expression than its source"
		if from.Generated == "" {
			how = "and its source is not"
		}
		if same, err := w.computesAlike(ctx, conn, builder, found, f.Column, has.Generated, want); err != nil {
			return err
		} else if !same {
			return misfit{error: fmt.Errorf("the column %s of %s is generated %s, so it would not get the source's values; to mend that before all rows are copied again, run: %s;",
				f.Name, t.Table, how, builder.Regenerate(conn, found, f.Column, has.Stored, want))}
		}
	}
	if w.AlterTable {
		return nil
	}
	// The server would round what it computes, and no row would be bad.
	widenings, err := w.widenings(ctx, conn, found, fields, load)
	for _, one := range widenings {
		if one.Retype && one.Wide.Scale > one.Held.Scale && len(one.Statements) > 0 {
			return misfit{error: fmt.Errorf("the generated column %s of %s has fewer digits than its source; %s", one.Name, t.Table, w.remedy(t, found, "widen it", one.Statements))}
		}
	}
	return err
}

func columnIn(table record.Table, name string) (record.TableColumn, bool) {
	at := slices.IndexFunc(table.Columns, func(c record.TableColumn) bool { return c.Name == name })
	if at < 0 {
		return record.TableColumn{}, false
	}
	return table.Columns[at], true
}

// computesAlike asks the server if the texts differ, since each release spells an expression in its own way.
func (w *writer) computesAlike(ctx context.Context, conn *sql.Conn, builder Builder, found Table, c Column, has, want string) (bool, error) {
	if has == "" || want == "" || strings.TrimSpace(has) == strings.TrimSpace(want) {
		return has != "" && want != "", nil
	}
	has, err := builder.Respell(ctx, conn, found, c, has)
	if err == nil {
		want, err = builder.Respell(ctx, conn, found, c, want)
	}
	if err != nil && w.dialect.Answered(err) {
		return false, nil
	}
	return has == want, err
}

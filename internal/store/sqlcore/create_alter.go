package sqlcore

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/connector/table"
)

// misfit is the error of a table whose columns are not the load's. It is curable if adding or relaxing some would do.
type misfit struct {
	error
	curable bool
	// keyed means that the cured table will know each row again by a key.
	keyed bool
}

func (m misfit) Unwrap() error { return m.error }

// match is [matchColumns] with an error that says how to add what the table lacks.
func (w *writer) match(ctx context.Context, conn *sql.Conn, t *target, found Table, load haul.Load) ([]Field, error) {
	fields, err := matchColumns(found, w.Columns, load)
	if err == nil && w.CreateTable {
		if err = table.CheckCreated(names(found.Columns), w.Columns, load); err != nil {
			err = fmt.Errorf("table %s: %w", found.SQL, err)
		}
	}
	if err == nil && !w.AlterTable {
		return fields, nil
	}
	additions, failure := w.additions(ctx, conn, t, found, load)
	switch {
	case failure != nil && (w.AlterTable || errors.Is(failure, errKeyLost)):
		return nil, misfit{error: errors.Join(err, failure)}
	case len(additions) == 0 && err == nil:
		return fields, nil
	case len(additions) == 0:
		return nil, misfit{error: err}
	}
	var best []string
	for _, forms := range additions {
		best = append(best, forms[0])
	}
	err = cmp.Or(err, fmt.Errorf("table %s lacks some of the source's columns", found.SQL))
	return nil, misfit{fmt.Errorf("%w; %s", err, w.remedy(t, found, "add what the source has gained", best)), true, w.keyedOnceGrown(found, load)}
}

// keyedOnceGrown is [coversKey] for the table with the columns that it lacks.
func (w *writer) keyedOnceGrown(found Table, load haul.Load) bool {
	found.Columns = slices.Clone(found.Columns)
	for _, c := range table.Gained(names(found.Columns), found.unquoteAll(w.Columns), load) {
		found.Columns = append(found.Columns, Column{Name: c.Name})
	}
	fields, err := matchColumns(found, w.Columns, load)
	return err == nil && coversKey(found, fields, load.Schema)
}

// remedy ends an error.
func (w *writer) remedy(t *target, found Table, purpose string, statements []string) string {
	text, option := strings.Join(statements, "; "), ""
	if t.standsFor != "" {
		text = strings.ReplaceAll(text, found.SQL, w.dialect.QuoteTable(t.standsFor))
	}
	if _, builds := w.dialect.(Builder); builds {
		option = " set alterTable, or"
	}
	return fmt.Sprintf("to %s,%s run: %s;", purpose, option, text)
}

// additions returns the forms of a statement for each column that the source has gained.
func (w *writer) additions(ctx context.Context, conn *sql.Conn, t *target, found Table, load haul.Load) ([][]string, error) {
	b, err := w.gained(t, found, load)
	if b == nil {
		return nil, err
	}
	if builder, ok := w.dialect.(Builder); ok {
		return builder.Additions(ctx, conn, b)
	}
	if !w.CreateTable {
		return nil, nil // the dialect may know no types
	}
	types, err := w.dialect.ColumnTypes(ctx, conn, b.Schema)
	var all [][]string
	for i, declared := range types {
		all = append(all, []string{"ALTER TABLE " + b.SQL + " ADD " + w.dialect.Quote(b.Schema[i].Name) + " " + declared})
	}
	return all, err
}

// gained returns the columns that the table lacks, or nil. The old rows get a column's default, or else NULL.
func (w *writer) gained(t *target, found Table, load haul.Load) (*Blueprint, error) {
	schema := table.Gained(names(found.Columns), found.unquoteAll(w.Columns), load)
	if len(schema) == 0 || found.View {
		return nil, nil
	}
	if err := w.checkNames(schema.Names()); err != nil {
		return nil, err
	}
	if err := w.checkKeyKept(t, found, schema, load); err != nil {
		return nil, err
	}
	b := w.sketch(t, load, schema, nil)
	b.SQL, b.Source.Columns = found.SQL, slices.Clone(b.Source.Columns)
	for i := range b.Source.Columns {
		b.Source.Columns[i].Generated = ""
	}
	b.findPlaces(schema)
	b.addDetails()
	for i, d := range b.Details {
		b.Details[i].Serial = false
		b.Schema[i].NotNull = b.Schema[i].NotNull && !d.Literal.IsNull()
	}
	return b, nil
}

// alter adds and widens columns if the job asks for it, and reports whether it has.
func (w *writer) alter(ctx context.Context, t *target, load haul.Load) (altered bool, _ error) {
	builder, ok := w.dialect.(Builder)
	if !ok || !w.AlterTable {
		return false, nil
	}
	if f := w.family(); f.shares(t) {
		f.relating.Lock()
		defer f.relating.Unlock()
	}
	// What is added decides how the columns are matched, and so what must be widened.
	for _, widens := range []bool{false, true} {
		var steps [][]string
		var gained *Blueprint
		err := t.server.lookUp(ctx, func(ctx context.Context, conn *sql.Conn) error {
			found, err := t.server.recall(ctx, conn, t.Table)
			if err != nil {
				return err
			}
			if !widens {
				gained, err = w.gained(t, found, load)
				return err
			}
			fields, err := pairColumns(found, w.Columns, load)
			if err != nil {
				return err
			}
			all, err := w.widenings(ctx, conn, found, fields, load)
			for _, one := range all {
				for _, statement := range one.Statements {
					steps = append(steps, []string{statement})
				}
			}
			return err
		})
		if err != nil && w.dialect.NoTable(err) {
			return false, nil // the statements are yet to make it, or binding will say so
		}
		if err == nil && (gained != nil || steps != nil) {
			altered, err = true, w.define(ctx, t, builder, func(d *DDL) error { return w.runAlterations(ctx, d, builder, gained, steps) })
		}
		if err != nil {
			return altered, fmt.Errorf("alter %s: %w", t.Table, err)
		}
		if gained != nil && load.Table.Filtered {
			w.env.Logger.Warn("rows that are not copied again lack the source's values in the new columns; for an incremental load, haul state --rewind start brings them",
				"table", t.Table, "columns", strings.Join(gained.Schema.Names(), ", "))
		}
	}
	return altered, nil
}

func (w *writer) runAlterations(ctx context.Context, d *DDL, builder Builder, gained *Blueprint, steps [][]string) (err error) {
	if maker, ok := builder.(TypeMaker); ok && gained != nil {
		err = maker.MakeTypes(ctx, d, gained)
	}
	if err == nil && gained != nil {
		steps, err = builder.Additions(ctx, d.Conn, gained)
	}
	if err != nil {
		return err
	}
	for _, forms := range steps {
		at, refusal, err := d.First(ctx, forms...)
		if at < 0 {
			return fmt.Errorf("%s: %w", forms[0], cmp.Or(err, refusal))
		}
		d.logger.Info("altered the table", "statement", forms[at])
	}
	return nil
}

// advice is what to say of a bad row whose value a wider column would hold.
type advice struct {
	Widening
	text string
}

// advise also returns what to say if the table cannot be bound, as it requires a column that the source lacks.
func (w *writer) advise(ctx context.Context, conn *sql.Conn, t *target, found Table, fields []Field, load haul.Load) (all []advice, needed string, _ error) {
	widenings, err := w.widenings(ctx, conn, found, fields, load)
	if err != nil && !w.dialect.Answered(err) {
		return nil, "", err
	}
	var lost []string
	for _, one := range widenings {
		switch {
		case one.Position < 0:
			lost = append(lost, one.Statements...)
		case len(one.Statements) > 0:
			all = append(all, advice{one, w.remedy(t, found, "widen the column as its source is", one.Statements)})
		case one.Retype && err == nil && load.Table.Followed:
			all = append(all, advice{one, "its source is wider than " + one.Type + ", and the database cannot widen this column in place: make the table anew"})
		}
	}
	if lost != nil {
		needed = w.remedy(t, found, "let the columns that the source lacks be NULL", lost)
	}
	return all, needed, nil
}

// withAdvice is for an error of Bind.
func withAdvice(err error, needed string, keyed bool) error {
	if needed == "" || !strings.Contains(err.Error(), "default") {
		return err
	}
	return misfit{fmt.Errorf("%w; %s", err, needed), true, keyed}
}

// adviser adds to the reasons of bad rows.
type adviser struct {
	connector.Tally
	advice []advice
}

func (a adviser) Reject(row haul.Record, reason error) error {
	bad, named := errors.AsType[*haul.RowError](reason)
	for _, one := range a.advice {
		if one.Position >= len(row) || named && bad.Column != "" && bad.Column != one.Name || !one.takes(row[one.Position]) {
			continue
		}
		if named {
			reason = bad.Err
		}
		return a.Tally.Reject(row, haul.BadRow(one.Name, fmt.Errorf("%w; %s", reason, one.text)))
	}
	return a.Tally.Reject(row, reason)
}

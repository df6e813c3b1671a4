package sqlcore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/statements"
)

// definedBy says what the statements before the load do to a target's definition, as far as their text shows.
type definedBy struct {
	// creates is sure, and may is true of any that could make the table, such as a call.
	creates, alters, drops, may bool
}

func (d definedBy) changes() bool { return d.creates || d.alters || d.drops }

func (w *writer) definedBy(t *target) (d definedBy) {
	parts, isName := ParseName(t.Table)
	if !isName {
		return d
	}
	own := parts[len(parts)-1]
	isOwn := func(p statements.Phrase) bool {
		name, rest := p.Name()
		for rest.Begins(".") {
			name, rest = rest.After(".").Name()
		}
		return strings.EqualFold(name, own)
	}
	for _, text := range w.Before {
		for _, piece := range w.dialect.Syntax().Pieces(strings.ReplaceAll(text, "@table", t.Table)) {
			p := w.dialect.Syntax().Phrase(piece)
			object, _ := p.After("table").Skip("if", "not", "exists")
			object, _ = object.Skip("if", "exists")
			object, _ = object.Skip("only")
			d.creates = d.creates || p.Begins("create") && isOwn(object)
			d.alters = d.alters || p.Begins("alter") && isOwn(object)
			d.drops = d.drops || p.Begins("drop") && slices.ContainsFunc(object.Items(), isOwn)
			d.may = d.may || d.creates || p.Begins("call", "do", "exec", "execute") ||
				p.Begins("create") && isOwn(p.After("view")) || p.Begins("select") && isOwn(p.After("into")) ||
				p.Begins("rename", "alter") && slices.ContainsFunc(p.Items(), func(item statements.Phrase) bool { return isOwn(item.After("to")) })
		}
	}
	return d
}

// mayBeMissing reports whether the table need not exist until the load is prepared.
func (w *writer) mayBeMissing(t *target) bool { return w.CreateTable || w.definedBy(t).may }

// checkShape leaves to Prepare whatever needs a table, or columns, that only it will make. It returns the table's creation, if any.
func (w *writer) checkShape(ctx context.Context, t *target, load haul.Load) (creation string, err error) {
	by := w.definedBy(t)
	t.unfit.Store(false)
	keyed := false
	// In a mode that merges, no table is created without a key.
	defer func() { t.willMerge.Store(keyed || t.missing.Load()) }()
	if !by.creates {
		creation, err = w.creation(ctx, t, load)
	}
	t.missing.Store(creation != "" || by.creates && w.noFile(t))
	if err != nil || t.missing.Load() {
		return creation, err
	}
	_, err = w.bind(ctx, t, load, true)
	misfit, isMisfit := errors.AsType[misfit](err)
	switch {
	case err == nil:
		return "", w.checkMode(ctx, t, load)
	case by.may && w.dialect.NoTable(err):
		t.missing.Store(true)
	case isMisfit && (w.AlterTable && misfit.curable || by.creates || by.alters || by.drops && w.CreateTable):
		t.unfit.Store(true)
		keyed = misfit.keyed && !by.creates && !by.drops
	default:
		return "", err
	}
	return "", nil
}

// shapeBefore creates or alters a table for the statements to find, unless they define it themselves.
func (w *writer) shapeBefore(ctx context.Context, t *target, load haul.Load) error {
	by := w.definedBy(t)
	if by.creates {
		return w.createFile(t)
	}
	if err := w.create(ctx, t, load); err != nil || by.changes() {
		return err
	}
	added, err := w.alter(ctx, t, load)
	if err != nil || !added {
		return err
	}
	if _, err := w.bind(ctx, t, load, false); err != nil {
		return err
	}
	return w.checkMode(ctx, t, load)
}

// shapeAfter follows the statements, with the checks that have waited for them.
func (w *writer) shapeAfter(ctx context.Context, t *target, load haul.Load) (*binding, error) {
	by := w.definedBy(t)
	if by.changes() {
		if err := w.create(ctx, t, load); err != nil {
			return nil, err
		}
	}
	if by.changes() || by.may {
		if _, err := w.alter(ctx, t, load); err != nil {
			return nil, err
		}
	}
	bound, err := w.bind(ctx, t, load, len(w.Before) > 0)
	if err == nil && (by.changes() || by.may) {
		err = w.checkMode(ctx, t, load)
	}
	return bound, err
}

// numbered returns the fields whose sequences do not notice what is written.
func numbered(fields []Field) []Field {
	return slices.DeleteFunc(slices.Clone(fields), func(f Field) bool { return f.Sequence == "" })
}

// finish moves a table's sequences past its rows. If all rows are in, it also completes a table that was created for
// them, by this run or by one that failed.
func (w *writer) finish(ctx context.Context, t *target, load haul.Load, loaded bool) error {
	builder, ok := w.dialect.(Builder)
	t.mu.Lock()
	settled := t.bound != nil && !t.bound.owes
	t.mu.Unlock()
	if !ok || settled || w.noFile(t) {
		return nil
	}
	var b *Blueprint
	if w.CreateTable && loaded {
		b, _ = w.blueprint(t, load) // a source that could not have made the table has nothing to add to it
	}
	if b != nil && (len(b.Parents) > 0 || b.shared) {
		f := w.family()
		f.relating.Lock()
		defer f.relating.Unlock()
	}
	var table Table
	err := t.server.with(ctx, func(conn *sql.Conn) (err error) {
		if table, err = t.server.describe(ctx, conn, t.Table); err != nil {
			return err
		}
		fields, _ := matchColumns(table, w.Columns, load) // the statements of an earlier publish may have changed the table
		for _, f := range numbered(fields) {
			statement, err := builder.Advance(ctx, conn, table, f.Column)
			if w.dialect.Denied(err) {
				w.env.Logger.Warn("the login may not move the column's sequence past the loaded rows, so an INSERT that draws from it may fail until its owner runs the statement",
					"table", table.SQL, "column", f.Name, "statement", statement, "error", err)
			} else if err != nil {
				return fmt.Errorf("move the sequence of the column %s on: %w", f.Name, err)
			}
		}
		return nil
	})
	if err != nil && w.dialect.NoTable(err) {
		return nil
	}
	if err == nil && b != nil && table.Unfinished {
		if err = w.define(ctx, t, builder, func(d *DDL) error { return builder.Finish(ctx, d, b, table) }); err != nil {
			err = fmt.Errorf("add its indexes and foreign keys, which the next run will try again: %w", err)
		}
	}
	if err != nil {
		return fmt.Errorf("table %s: %w", t.Table, err)
	}
	return nil
}

package sqlcore

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/rowhaul/haul"
)

var (
	_ haul.Verifier  = (*writer)(nil)
	_ haul.KeyFinder = (*writer)(nil)
)

// VerifyDialect is what verification needs of a database.
type VerifyDialect interface {
	// Reading returns the dialect that reads values as this one wrote them.
	Reading() ReadDialect
	// Storages returns one for each field. It needs only the right to read, and changes nothing.
	Storages(ctx context.Context, conn *sql.Conn, table Table, fields []Field, schema haul.Schema, env haul.Env) ([]Storage, error)
	// BadLiteral reports whether an error means that a column cannot hold what it was compared with.
	BadLiteral(err error) bool
}

// layout is how a load lies in one target. Its slices but key have an entry for each of the load's columns.
type layout struct {
	*target
	table    Table
	types    []string
	selected []string
	storages []Storage
	forms    []haul.Form
	key      []int
}

func (w *writer) learnLayout(ctx context.Context, t *target, load haul.Load) (*layout, error) {
	schema, n := load.Schema, len(load.Schema)
	l := &layout{
		target: t, types: make([]string, n), storages: make([]Storage, n),
		selected: slices.Repeat([]string{"NULL"}, max(n, 1)), forms: slices.Repeat([]haul.Form{notWritten}, n),
	}
	return l, t.server.lookUp(ctx, func(ctx context.Context, conn *sql.Conn) (err error) {
		if l.table, err = w.dialect.Describe(ctx, conn, t.Table); err != nil || n == 0 {
			return err
		}
		fields, err := pairColumns(l.table, w.Columns, load)
		if err != nil {
			return err
		}
		current := load.MayStage || !load.Resumable // a run that an earlier release began keeps its row hashes
		if !current || !w.copiesTable(load) {
			fields = slices.DeleteFunc(fields, func(f Field) bool { return f.Generated })
		}
		storages, err := w.dialect.Storages(ctx, conn, l.table, fields, schema, w.env)
		if err != nil {
			return err
		}
		var searchable []Field
		for i, f := range fields {
			at := f.Position
			if f.Serial && !schema[at].NotNull && (!current || !isRowID(schema[at])) {
				l.forms[at] = notCompared
				l.storages[at].Caveat = "it is not compared, as the source may have NULL there, which the database replaces with a number"
				continue
			}
			l.types[at], l.selected[at], l.storages[at], l.forms[at] = f.Type, w.dialect.Quote(f.Name), storages[i], storages[i].Form(schema[at], w.env)
			if !f.Generated && (f.Ordered || storages[i].Searchable) {
				searchable = append(searchable, f)
			}
		}
		l.key = keyPositions(l.table, searchable, schema)
		return nil
	})
}

// copiesTable reports whether the target is to equal a table as it is read, so that generated columns must agree too.
func (w *writer) copiesTable(load haul.Load) bool {
	changed := func(c haul.Column) bool { return c.Native.Column == "" }
	return (w.CreateTable || w.AlterTable) && !load.Table.Transformed && !slices.ContainsFunc(load.Schema, changed)
}

// keyPositions returns where a record has a unique key of the table, the primary one if it can.
func keyPositions(table Table, fields []Field, schema haul.Schema) (key []int) {
	for _, index := range table.Indexes {
		if key != nil && !index.Primary || !coversKey(Table{Indexes: []Index{index}}, fields, schema) {
			continue
		}
		key = nil
		for _, name := range index.Columns {
			key = append(key, fields[slices.IndexFunc(fields, func(f Field) bool { return f.Name == name })].Position)
		}
	}
	return key
}

// learnLayouts requires that the targets are alike, since there is one comparison for them all.
func (w *writer) learnLayouts(ctx context.Context, targets []*target, load haul.Load) (layouts []*layout, _ error) {
	for _, t := range targets {
		l, err := w.learnLayout(ctx, t, load)
		if err != nil {
			return nil, err
		}
		layouts = append(layouts, l)
		if !slices.Equal(l.types, layouts[0].types) || !slices.Equal(l.key, layouts[0].key) {
			return nil, fmt.Errorf("%s and %s differ in their columns' types or their keys", layouts[0].Table, t.Table)
		}
	}
	return layouts, nil
}

// layouts are those of the prepared targets.
func (w *writer) layouts(ctx context.Context, load haul.Load) (_ []*layout, err error) {
	w.layoutMu.Lock()
	defer w.layoutMu.Unlock()
	if w.learnt == nil {
		w.learnt, err = w.learnLayouts(ctx, w.targets, load)
	}
	return w.learnt, err
}

// planVerification says whether the load must be looked up by key, or why it cannot be verified.
// Until the load is prepared, tables may be missing, and the user's statements may yet empty them.
func (w *writer) planVerification(ctx context.Context, load haul.Load, prepared bool) (byKey bool, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("the copy cannot be verified: %w", err)
		}
	}()
	if w.Mode == Ignore {
		return false, errors.New("in the mode ignore, nobody knows which rows were left out")
	}
	targets := slices.DeleteFunc(slices.Clone(w.targets), func(t *target) bool { return !prepared && t.missing.Load() })
	layouts, err := w.learnLayouts(ctx, targets, load)
	if err != nil || len(load.Schema) == 0 {
		return false, err
	}
	const wanted = "no unique key among the written columns that is never NULL and can be searched for"
	for _, l := range layouts {
		hasRows, err := l.hasRows(ctx)
		switch {
		case err != nil:
			return false, err
		case l.key == nil && w.Mode != Insert:
			return false, fmt.Errorf("the mode may replace rows, and %s has %s", l.Table, wanted)
		case l.key == nil && hasRows && (prepared || len(w.Before) == 0):
			return false, fmt.Errorf("%s has rows already, and %s: empty it before the load", l.Table, wanted)
		}
		f := l.effects.Load()
		shared := l.key != nil && f != nil && f.Scope != "" // other days may be loaded meanwhile
		byKey = byKey || hasRows || shared || w.Mode != Insert
	}
	return byKey, nil
}

// hasRows also shows that the columns may be read.
func (l *layout) hasRows(ctx context.Context) (has bool, _ error) {
	err := l.server.withTimeout(ctx, planTimeout, func(ctx context.Context, conn *sql.Conn) (err error) {
		has, err = l.server.hasRow(ctx, conn, l.query())
		return err
	})
	return has, err
}

func (w *writer) prepareVerification(ctx context.Context, load haul.Load) (json.RawMessage, error) {
	if !load.Verify {
		return nil, nil
	}
	byKey, err := w.planVerification(ctx, load, true)
	if err != nil {
		return nil, err
	}
	return token{ByKey: byKey}.encode()
}

func (w *writer) Comparison(ctx context.Context, load haul.Load) (haul.Comparison, error) {
	planned, err := readToken(load)
	if err != nil {
		return haul.Comparison{}, err
	}
	layouts, err := w.layouts(ctx, load)
	if err != nil {
		return haul.Comparison{}, err
	}
	l := layouts[0]
	for i, storage := range l.storages {
		if storage.Caveat != "" {
			w.env.Logger.Warn("verification has a limit", "column", load.Schema[i].Name, "limit", storage.Caveat)
		}
	}
	return haul.Comparison{Columns: l.forms, Key: l.key, ByKey: planned.ByKey}, nil
}

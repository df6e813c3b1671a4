package sqlcore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
)

// Cascader is a [WriteDialect] whose Replace deletes a row, and so sets off the foreign keys to it.
type Cascader interface {
	// Cascade names a table whose rows change when one of this table's is deleted, or nothing.
	Cascade(ctx context.Context, conn *sql.Conn, table Table) (string, error)
}

// checkMode refuses a mode that would do other than it says. Rows that the statements delete first can come to no harm.
func (w *writer) checkMode(ctx context.Context, t *target, load haul.Load) error {
	if w.Mode != Replace && w.Mode != Update {
		return nil
	}
	f, err := w.effects(ctx, t)
	if err != nil {
		return err
	}
	return t.server.lookUp(ctx, func(ctx context.Context, conn *sql.Conn) error {
		table, err := t.server.recall(ctx, conn, t.Table)
		if err != nil {
			return err
		}
		fields, err := matchColumns(table, w.Columns, load)
		if err != nil {
			return err
		}
		if serial := unkeyedSerial(fields); serial != nil && strings.Trim(serial.Source.Name, `'"`) == "0" {
			return fmt.Errorf("column %s of %s: %w", serial.Name, t.Table, errZeroAgain)
		}
		if keyed, err := w.mayMatchBehind(ctx, conn, t, table, fields); err != nil {
			return err
		} else if !keyed && !f.clears() {
			return fmt.Errorf("%s has no primary or unique key among the columns that are written, so no row would be found and each run would add "+
				"them all again: add such a key, or set writeMode to insert", t.Table)
		}
		cascader, ok := w.dialect.(Cascader)
		if !ok || w.Mode != Replace || f.Replaces && f.Part == "" {
			return nil
		}
		child, err := cascader.Cascade(ctx, conn, table)
		if child != "" {
			return fmt.Errorf("replace deletes the old row of %s, upon which a foreign key deletes or clears its rows in %s: set writeMode to update", t.Table, child)
		}
		return err
	})
}

// mayMatch reports whether a unique index could know a row that comes a second time.
func mayMatch(table Table, fields []Field) bool {
	follows := func(name string) bool { // from what is written
		column, found := table.Column(name)
		return !found || column.Generated || slices.ContainsFunc(fields, func(f Field) bool { return f.Name == name })
	}
	differs := func(name string) bool {
		column, _ := table.Column(name)
		return !follows(name) && column.Serial
	}
	return table.IndexesHidden || slices.ContainsFunc(table.Indexes, func(i Index) bool {
		return (i.Unique || i.PartlyUnique) && slices.ContainsFunc(i.Columns, follows) && !slices.ContainsFunc(i.Columns, differs)
	})
}

// mayMatchBehind gives a view the benefit of the doubt, as it may rename its columns.
func (w *writer) mayMatchBehind(ctx context.Context, conn *sql.Conn, t *target, table Table, fields []Field) (bool, error) {
	if !table.View {
		return mayMatch(table, fields), nil
	}
	bases, err := w.bases(ctx, conn, t)
	return len(bases) == 0 || slices.ContainsFunc(bases, func(base Table) bool {
		return base.IndexesHidden || slices.ContainsFunc(base.Indexes, func(i Index) bool { return i.Unique || i.PartlyUnique })
	}), err
}

// bases describes the tables behind a view, as far as the login may see them.
func (w *writer) bases(ctx context.Context, conn *sql.Conn, t *target) (tables []Table, _ error) {
	names, err := t.server.behind(ctx, conn, t.Table)
	for _, name := range names {
		switch table, err := w.dialect.Describe(ctx, conn, name); {
		case err == nil && !table.View:
			tables = append(tables, table)
		case err != nil && !w.dialect.Answered(err) && !w.dialect.NoTable(err):
			return nil, err
		}
	}
	return tables, err
}

var errZeroAgain = errors.New("0 is stored as it is, so the rows that have it would become one: give null to have them numbered")

// unkeyedSerial returns the field that the database would number, unless the source's key goes there.
func unkeyedSerial(fields []Field) *Field {
	if at := slices.IndexFunc(fields, func(f Field) bool { return f.Serial && f.Source.Key == 0 }); at >= 0 {
		return &fields[at]
	}
	return nil
}

// fieldsIn returns a new list of the fields that are in the index.
func (i Index) fieldsIn(fields []Field) []Field {
	return slices.DeleteFunc(slices.Clone(fields), func(f Field) bool { return !slices.Contains(i.Columns, f.Name) })
}

// nullableKeys returns the fields of each unique index that could find a row again, if a NULL could keep every one of them from that.
func nullableKeys(table Table, fields []Field) (keys [][]Field) {
	for _, index := range table.Indexes {
		if !index.Unique && !index.PartlyUnique || !mayMatch(Table{Columns: table.Columns, Indexes: []Index{index}}, fields) {
			continue
		}
		parts := slices.DeleteFunc(index.fieldsIn(fields), func(f Field) bool { return f.NotNull || f.Serial })
		if len(parts) == 0 || index.NullsEqual {
			return nil
		}
		keys = append(keys, parts)
	}
	return keys
}

// checkFindable refuses a row that has a NULL in each of the keys.
func checkFindable(keys [][]Field, record haul.Record) error {
	var blamed string
	for _, key := range keys {
		at := slices.IndexFunc(key, func(f Field) bool { return record[f.Position].IsNull() })
		if at < 0 {
			return nil
		}
		blamed = key[at].Name
	}
	if blamed == "" {
		return nil
	}
	return haul.BadRow(blamed, errors.New("a NULL in the unique key finds no row, so each run would add this one again: "+
		"give it a value in the source's query, or delete the old rows in preSql"))
}

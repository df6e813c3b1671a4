package sqlcore

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/connector/table"
)

// holdsSourceKey reports whether an index has all columns of the source's primary key, or of one of its unique keys.
func holdsSourceKey(index Index, fields []Field) bool {
	var inside, outside uint32
	covered := 0
	for _, f := range fields {
		if !slices.Contains(index.Columns, f.Name) {
			outside |= f.Source.Unique
			continue
		}
		if inside |= f.Source.Unique; f.Source.Key > 0 {
			if covered++; covered == f.Source.KeyOf {
				return true
			}
		}
	}
	return inside&^outside != 0
}

// checkWholeKey refuses to merge by a part of the source's primary key, in a table that follows its source.
func (w *writer) checkWholeKey(ctx context.Context, t *target, table Table, index Index, fields []Field) error {
	parts := index.fieldsIn(fields)
	within := len(parts) == len(index.Columns) && !slices.ContainsFunc(parts, func(f Field) bool { return f.Source.Key == 0 })
	if !w.CreateTable && !w.AlterTable || !within || holdsSourceKey(index, fields) {
		return nil
	}
	whole := slices.DeleteFunc(slices.Clone(fields), func(f Field) bool { return f.Source.Key == 0 })
	slices.SortFunc(whole, func(a, b Field) int { return a.Source.Key - b.Source.Key })
	var key []string
	for _, f := range whole {
		key = append(key, f.Name)
	}
	remedy := "give it the source's key, or drop it so that it is made anew"
	if builder, builds := w.dialect.(Builder); builds && index.Primary && len(key) == parts[0].Source.KeyOf {
		err := t.server.lookUp(ctx, func(ctx context.Context, conn *sql.Conn) error {
			own, err := w.dialect.Reading().Catalog(ctx, conn, table)
			for _, primary := range own.Indexes {
				if statement := builder.Rekey(table, primary.Name, key); primary.Primary && statement != "" {
					remedy = "run: " + statement + ";"
				}
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return fmt.Errorf("%s merges rows by (%s), which is only a part of the source's primary key (%s), so several would become one: set sharedTargets if that is meant, or else %s",
		t.Table, strings.Join(index.Columns, ", "), strings.Join(key, ", "), remedy)
}

var errKeyLost = errors.New("the source lacks the primary key's column")

// checkKeyKept refuses to add the source's primary key beside one that the source has lost. That is how a renamed key
// looks, and the table would number its rows anew, under other tables that refer to them.
func (w *writer) checkKeyKept(t *target, found Table, gained haul.Schema, load haul.Load) error {
	added := slices.IndexFunc(gained, func(c haul.Column) bool { return c.Key > 0 })
	primary := slices.IndexFunc(found.Indexes, func(i Index) bool { return i.Primary })
	if added < 0 || primary < 0 {
		return nil
	}
	written := load.Schema.Names()
	if !table.AllColumns(w.Columns) {
		written = found.unquoteAll(w.Columns)
	}
	for _, name := range found.Indexes[primary].Columns {
		if slices.ContainsFunc(written, func(other string) bool { return strings.EqualFold(other, name) }) {
			continue
		}
		return fmt.Errorf("%w %s, and has the new column %s in its own: if that is another column, add it and change the key, or drop the table "+
			"so that it is made anew; if it is renamed, run: ALTER TABLE %s RENAME COLUMN %s TO %s;",
			errKeyLost, name, gained[added].Name, w.dialect.QuoteTable(cmp.Or(t.standsFor, t.Table)), w.dialect.Quote(name), w.dialect.Quote(gained[added].Name))
	}
	return nil
}

// extraKeys returns the table's unique keys that the source's catalogue shows it to lack.
func extraKeys(table Table, fields []Field, load haul.Load) []Index {
	if load.Table.Name == "" || load.Table.Transformed {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(table.Indexes), func(index Index) bool {
		parts := index.fieldsIn(fields)
		return !index.Unique || len(parts) != len(index.Columns) || holdsSourceKey(index, fields) ||
			slices.ContainsFunc(parts, func(f Field) bool { return f.Source.Native.Column == "" })
	})
}

var (
	// stageMention allows for PostgreSQL, which cuts a table's name in that of its key.
	stageMention = regexp.MustCompile(`haul_stage_v1_[0-9a-f]{12}(?:_[0-9a-f]{1,10}(?:_\d{1,6})?)?`)
	repeatsKey   = regexp.MustCompile(`Duplicate entry|duplicate key|UNIQUE constraint`)
	punctuation  = strings.NewReplacer("(", " ", ")", " ", ",", " ", ".", " ", `"`, " ")
)

// unstager words the reasons of a stage's bad rows for the table that it stands for.
type unstager struct {
	connector.Tally
	table     string
	extraKeys []Index
}

func (u unstager) Reject(row haul.Record, reason error) error {
	bad, named := errors.AsType[*haul.RowError](reason)
	if !named {
		bad = &haul.RowError{Err: reason}
	}
	parts, _ := ParseName(u.table)
	text := stageMention.ReplaceAllLiteralString(bad.Err.Error(), strings.Join(parts, "."))
	if at := slices.IndexFunc(u.extraKeys, func(key Index) bool { return blames(text, key) }); at >= 0 {
		text = fmt.Sprintf("%s has a unique key on (%s), and the source lacks that key: drop or widen it in the target, as the row is good in the source: %s",
			u.table, strings.Join(u.extraKeys[at].Columns, ", "), text)
	}
	if text == bad.Err.Error() {
		return u.Tally.Reject(row, reason)
	}
	return u.Tally.Reject(row, haul.BadRow(bad.Column, reworded{bad.Err, text}))
}

// blames reports whether a server's complaint is of a repeat in the key. MySQL gives its name, SQLite its columns, and
// PostgreSQL a name that it has made of them.
func blames(text string, key Index) bool {
	words := punctuation.Replace(text) + " "
	lacks := func(column string) bool { return !strings.Contains(words, " "+column+" ") }
	named := key.Name != "" && (strings.Contains(text, "."+key.Name+"'") || strings.Contains(text, "key '"+key.Name+"'"))
	made := fmt.Sprintf("_%.25s", strings.Join(key.Columns, "_")+"_")
	if key.Primary {
		made = `_pkey"`
	}
	return repeatsKey.MatchString(text) && (named || strings.Contains(text, "duplicate key") && strings.Contains(text, made) || !slices.ContainsFunc(key.Columns, lacks))
}

// reworded is an error in other words.
type reworded struct {
	error
	text string
}

func (e reworded) Error() string { return e.text }
func (e reworded) Unwrap() error { return e.error }

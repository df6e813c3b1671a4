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
	"github.com/rowhaul/haul/connector/table"
)

// Creator is what creating a missing table needs of a database.
type Creator interface {
	// NoTable reports whether an error means that the table is missing.
	NoTable(err error) bool
	// QuoteTable spells a name that [ParseName] takes, so that Describe will find the table.
	QuoteTable(name string) string
	// ColumnTypes spells a type for each column, without NOT NULL. There is no connection if the database's file is missing.
	ColumnTypes(ctx context.Context, conn *sql.Conn, schema haul.Schema) ([]string, error)
}

// FileCreator is a [Creator] whose databases are files, which may be missing too.
type FileCreator interface {
	NoFile(dsn string) bool
	CreateFile(dsn string) error
	// FullNameIn is [Namer.FullName] in a file that is missing.
	FullNameIn(dsn, name string) string
}

// markKeys tells which of a result's columns are the table's primary and unique keys, if it has them whole and as they are.
func markKeys(schema haul.Schema, table Table, stored []Column) {
	lacks := func(name string) bool {
		at := schema.Index(name)
		return name == "" || at < 0 || stored[at].Name != name
	}
	bit := uint32(1) // keys beyond the last go unmarked
	for _, index := range table.Indexes {
		if !index.Primary && !index.Unique || slices.ContainsFunc(index.Columns, lacks) {
			continue
		}
		for i, name := range index.Columns {
			column := &schema[schema.Index(name)]
			if index.Primary {
				column.Key, column.KeyOf = i+1, len(index.Columns)
			} else {
				column.Unique |= bit
			}
		}
		if !index.Primary {
			bit <<= 1
		}
	}
}

// creation returns the statement that creates a target, or nothing if that is not wanted or needed.
func (w *writer) creation(ctx context.Context, t *target, load haul.Load) (string, error) {
	if !w.CreateTable {
		return "", nil
	}
	parts, _ := ParseName(t.Table)
	if err := w.checkNames(parts); err != nil { // first, as a name that is cut may find another table
		return "", fmt.Errorf("cannot create %s: %w", t.Table, err)
	}
	if !w.noFile(t) {
		err := t.server.with(ctx, func(conn *sql.Conn) error {
			found, err := t.server.describe(ctx, conn, t.Table)
			if err != nil {
				return err
			}
			if err := table.CheckCreated(names(found.Columns), w.Columns, load); err != nil {
				return fmt.Errorf("table %s: %w", found.SQL, err)
			}
			return nil
		})
		if err == nil || !w.dialect.NoTable(err) {
			return "", err
		}
	}
	statement, err := w.spellCreate(ctx, t, load)
	if err != nil {
		return "", fmt.Errorf("cannot create %s: %w", t.Table, err)
	}
	return statement, nil
}

func (w *writer) checkNames(names []string) (err error) {
	check := w.dialect.SQL().CheckName
	for i := 0; check != nil && err == nil && i < len(names); i++ {
		err = check(names[i])
	}
	return err
}

func (w *writer) noFile(t *target) bool {
	files, ok := w.dialect.(FileCreator)
	return ok && w.CreateTable && t.server.owned && files.NoFile(t.server.dsn)
}

func (w *writer) create(ctx context.Context, t *target, load haul.Load) error {
	statement, err := w.creation(ctx, t, load)
	if statement == "" {
		return err
	}
	if w.noFile(t) {
		if err := w.dialect.(FileCreator).CreateFile(t.server.dsn); err != nil {
			return err
		}
	}
	err = t.server.lookUp(ctx, func(ctx context.Context, conn *sql.Conn) error {
		return Exec(ctx, conn, statement)
	})
	if err != nil {
		return fmt.Errorf("create %s: %w", t.Table, err)
	}
	return nil
}

func (w *writer) spellCreate(ctx context.Context, t *target, load haul.Load) (string, error) {
	if _, isName := ParseName(t.Table); !isName {
		return "", errors.New("that is not a name: quote it")
	}
	schema, err := nameColumns(load.Schema, w.Columns, w.dialect.SQL().CaseSensitive)
	if err == nil {
		err = w.checkNames(schema.Names())
	}
	if err != nil {
		return "", err
	}
	key := schema.Key()
	if load.Tables > len(w.targets) {
		key = nil // what is unique in each shard need not be so in all of them
	}
	if len(key) == 0 && w.Mode != Insert {
		return "", errors.New("the mode needs a key, and the source does not give one: create the table yourself")
	}
	for i := range schema {
		schema[i].Kind = cmp.Or(schema[i].Kind, schema[i].Declared)
		if schema[i].Zoned {
			schema[i].Kind = haul.KindInstant
		}
		if !slices.Contains(key, schema[i].Name) {
			schema[i].Key = 0
		}
	}
	var lines []string
	ask := func(ctx context.Context, conn *sql.Conn) (err error) {
		lines, err = w.dialect.ColumnTypes(ctx, conn, schema)
		return err
	}
	if w.noFile(t) {
		err = ask(ctx, nil)
	} else {
		err = t.server.lookUp(ctx, ask)
	}
	if err != nil {
		return "", err
	}
	for i, column := range schema {
		lines[i] = w.dialect.Quote(column.Name) + " " + lines[i]
		if column.NotNull || column.Key > 0 {
			lines[i] += " NOT NULL"
		} else {
			lines[i] += " NULL"
		}
	}
	if len(key) > 0 {
		lines = append(lines, "PRIMARY KEY ("+Join(key, ", ", w.dialect.Quote)+")")
	}
	return w.dialect.SQL().CreateTable + w.dialect.QuoteTable(t.Table) + " (\n  " + strings.Join(lines, ",\n  ") + "\n)", nil
}

// nameColumns returns the source's columns under the names that they get in a new table.
func nameColumns(source haul.Schema, given []string, caseSensitive bool) (haul.Schema, error) {
	if table.AllColumns(given) {
		given = nil
	}
	switch {
	case len(source) == 0:
		return nil, errors.New("the source is empty, and so has no columns")
	case len(given) > 0 && len(given) != len(source):
		return nil, fmt.Errorf("the source has %d columns (%s), and %d are named", len(source), strings.Join(source.Names(), ", "), len(given))
	}
	schema := slices.Clone(source)
	for i, name := range given {
		if parts, ok := ParseName(name); ok && len(parts) == 1 {
			name = parts[0]
		}
		schema[i].Name = name
	}
	seen := map[string]bool{"": true}
	for i, column := range schema {
		folded := column.Name
		if !caseSensitive {
			folded = strings.ToLower(folded)
		}
		if seen[folded] {
			return nil, fmt.Errorf("the name %q of column %d is empty or repeated: name the columns", column.Name, i+1)
		}
		seen[folded] = true
	}
	return schema, nil
}

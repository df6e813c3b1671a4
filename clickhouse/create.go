package clickhouse

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/clickhouse/internal/native"
	"github.com/rowhaul/haul/internal/store/statements"
)

var (
	errNoDatabase = errors.New("its database does not exist")
	errNoColumns  = errors.New("it cannot be created, since the source is empty and so has no columns")
)

// mustCreate reports whether the table is missing, and the user has asked for it to be made.
func (t *target) mustCreate(ctx context.Context) (bool, error) {
	if !t.config.CreateTable {
		return false, nil
	}
	rows, err := t.lookup(ctx, "EXISTS TABLE "+t.table.String())
	return len(rows) == 1 && rows[0][0] == "0", err
}

var dropsTable = regexp.MustCompile(`(?i)\bdrop\s+table\b`)

// madeByBefore reports whether the load does not fit the table, and Before may lead to one that it does.
func (t *target) madeByBefore(ctx context.Context, load haul.Load) bool {
	makes := func(statement string) bool {
		return (remakes.MatchString(statement) || t.config.CreateTable && dropsTable.MatchString(statement)) && statements.Mentions(statement, t.table.name)
	}
	if !slices.ContainsFunc(t.named(t.config.Before), makes) {
		return false
	}
	return t.checkFits(ctx, load) != nil
}

// layoutFor is the layout that the table has, or is to be created with.
func (t *target) layoutFor(ctx context.Context, load haul.Load) (layout, error) {
	found, err := t.layoutOf(ctx, t.table)
	if err != nil || found.engine != "" || found.distributed || !t.config.CreateTable {
		return found, err
	}
	choices, err := t.definitions(ctx, load)
	if errors.Is(err, errNoColumns) { // Check says so
		return found, nil
	} else if err != nil {
		return found, err
	}
	return choices[0].layout(), nil
}

func (t *target) createIfMissing(ctx context.Context, load haul.Load) error {
	if create, err := t.mustCreate(ctx); !create {
		return err
	}
	choices, err := t.definitions(ctx, load)
	for i, d := range choices {
		statement := fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s %s", t.table, d)
		if i > 0 {
			t.logger.Warn("the server does not take all of the source's definition", "table", t.config.Table, "cause", err)
		}
		t.logger.Info("creating a table", "statement", statement)
		if err = t.runWith(ctx, statement, asDeclared()); !refused(err) {
			break
		}
	}
	if err != nil {
		return fmt.Errorf("create it: %w", err)
	}
	return nil
}

// checkCreate finds what would stop the table from being made and filled.
func (t *target) checkCreate(ctx context.Context, load haul.Load) error {
	choices, err := t.definitions(ctx, load)
	if err == nil && choices[0].heedsOrder() {
		err = t.checkMerged(ctx, load)
	}
	if err != nil {
		return err
	}
	granted, err := t.lookup(ctx, "CHECK GRANT CREATE TABLE, INSERT ON "+t.table.String())
	switch {
	case err != nil && !refused(err): // a server that refuses is too old to be asked
		return err
	case t.profile["readonly"] != "0":
		return errors.New("it cannot be created by a user in readonly mode")
	case len(granted) == 1 && granted[0][0] == "0":
		return errors.New("creating it needs the privileges CREATE TABLE and INSERT")
	}
	found, err := t.lookup(ctx, "SELECT name FROM system.databases WHERE name = "+t.table.databaseLiteral())
	if err == nil && len(found) == 0 {
		return errNoDatabase
	} else if err != nil {
		return err
	}
	return t.checkNameLength(ctx)
}

// escapedByte finds what takes three bytes in the name of a table's file.
var escapedByte = regexp.MustCompile(`\W+`)

func (t *target) checkNameLength(ctx context.Context) error {
	name := t.table.name
	length := len(name) + 2*len(strings.Join(escapedByte.FindAllString(name, -1), ""))
	rows, err := t.lookup(ctx, fmt.Sprintf("SELECT getMaxTableNameLengthForDatabase(%s) AS most WHERE most < %d", t.table.databaseLiteral(), length))
	switch {
	case len(rows) > 0:
		return fmt.Errorf("its name is too long: it counts as %d bytes, and the server allows %s", length, rows[0][0])
	case refused(err): // the server is too old to be asked
		return nil
	}
	return err
}

// definitions returns those to try for a new table, the most faithful first.
func (t *target) definitions(ctx context.Context, load haul.Load) ([]definition, error) {
	names, err := newColumnNames(t.config.Columns, load.Schema)
	if err != nil {
		return nil, err
	}
	types, err := t.typeChooser(ctx)
	if err != nil {
		return nil, err
	}
	plain := definition{engine: "MergeTree", keys: "ORDER BY tuple()"}
	for i, column := range load.Schema {
		plain.items = append(plain.items, types.item(names[i], column))
	}
	var key []string
	for _, at := range sortingKey(load) {
		if strings.Contains(types.declare(load.Schema[at]), "Nullable(") {
			if t.major < firstStagingVersion {
				break
			}
			plain.settings = []string{"allow_nullable_key = 1"}
		}
		key = append(key, native.QuoteName(names[at]))
	}
	if len(key) == 1 {
		plain.keys = "ORDER BY " + key[0]
	} else if len(key) > 1 {
		plain.keys = "ORDER BY (" + strings.Join(key, ", ") + ")"
	}
	if load.Table.Comment != "" && t.major >= 22 {
		plain.comment = native.QuoteString(load.Table.Comment)
	}
	if like, ok := types.likeSource(load, names); ok {
		return slices.CompactFunc([]definition{like, like.anywhere(), plain}, func(a, b definition) bool { return a.String() == b.String() }), nil
	}
	return []definition{plain}, nil
}

// sortingKey returns the positions of the source's primary key, or of as much of a ClickHouse source's sorting key as is there.
func sortingKey(load haul.Load) (positions []int) {
	for place := range len(load.Schema.Key()) {
		positions = append(positions, slices.IndexFunc(load.Schema, func(c haul.Column) bool { return c.Key == place+1 }))
	}
	if positions != nil || load.Table.Store != native.Store || len(load.Table.Indexes) == 0 {
		return positions
	}
	for _, name := range load.Table.Indexes[0].Columns {
		at := slices.Index(load.Schema.Names(), name)
		if at < 0 {
			break
		}
		positions = append(positions, at)
	}
	return positions
}

func newColumnNames(given []string, schema haul.Schema) ([]string, error) {
	if len(schema) == 0 {
		return nil, errNoColumns
	}
	names := schema.Names()
	for i, column := range schema {
		if column.Label != "" && !slices.Contains(names, column.Label) {
			names[i] = column.Label
		}
	}
	if len(given) > 0 && !slices.Equal(given, []string{"*"}) {
		if len(given) != len(schema) {
			return nil, fmt.Errorf("the source has %d columns, but %d are to be written", len(schema), len(given))
		}
		for i, text := range given {
			names[i] = unquote(strings.TrimSpace(text))
		}
	}
	for i, name := range names {
		if name == "" || slices.Contains(names[:i], name) {
			return nil, fmt.Errorf("it cannot be created, since column %d has no name of its own: list the columns", i+1)
		}
	}
	return names, nil
}

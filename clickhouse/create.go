package clickhouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/clickhouse/internal/native"
)

// mustCreate reports whether the table is missing, and the user has asked for it to be made.
func (t *target) mustCreate(ctx context.Context) (bool, error) {
	if !t.config.CreateTable {
		return false, nil
	}
	rows, err := t.lookup(ctx, "EXISTS TABLE "+t.table.String())
	return len(rows) == 1 && rows[0][0] == "0", err
}

func (t *target) createIfMissing(ctx context.Context, schema haul.Schema) error {
	if create, err := t.mustCreate(ctx); !create {
		return err
	}
	statement, err := t.createStatement(ctx, schema)
	if err != nil {
		return err
	}
	t.logger.Info("creating a table", "statement", statement)
	if err := t.run(ctx, statement); err != nil {
		return fmt.Errorf("create it: %w", err)
	}
	return nil
}

// checkCreate finds what would stop the table from being made and filled.
func (t *target) checkCreate(ctx context.Context, schema haul.Schema) error {
	if _, err := t.createStatement(ctx, schema); err != nil {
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
		return errors.New("its database does not exist")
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

func (t *target) createStatement(ctx context.Context, schema haul.Schema) (string, error) {
	names, err := newColumnNames(t.config.Columns, schema)
	if err != nil {
		return "", err
	}
	rows, err := t.lookup(ctx, "SELECT name FROM system.data_type_families")
	if err != nil {
		return "", err
	}
	types := typeChooser{families: slices.Concat(rows...), zone: zoneName(t.rules.Zone)}
	for i, column := range schema {
		names[i] = native.QuoteName(names[i]) + " " + types.declare(column)
	}
	return fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (%s) ENGINE = MergeTree ORDER BY tuple()", t.table, strings.Join(names, ", ")), nil
}

func newColumnNames(given []string, schema haul.Schema) ([]string, error) {
	if len(schema) == 0 {
		return nil, errors.New("it cannot be created, since the source is empty and so has no columns")
	}
	names := schema.Names()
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

// typeChooser picks among the types that a server has.
type typeChooser struct {
	families []string
	zone     string
}

func (c typeChooser) declare(column haul.Column) string {
	// A transform may have made text that an enum or a UUID cannot hold.
	unchanged := column.Native.Verbatim || column.Kind != haul.KindString
	switch {
	case column.Native.Store == native.Store && unchanged && c.canDeclare(column.Native.Type):
		return column.Native.Type
	case column.NotNull:
		return c.choose(column)
	}
	return "Nullable(" + c.choose(column) + ")"
}

var (
	// typeShape is a name, and perhaps brackets around names and numbers. It has no comment, operator or statement's end.
	typeShape = regexp.MustCompile(`^\w+(\((?:[\w ,=()]|-\d)*\))?$`)
	// typeFamily finds the names of types, and not those of a tuple's elements, which a blank follows.
	typeFamily = regexp.MustCompile(`([A-Za-z]\w*)(?:[(),]|$)`)
	// resultOnly finds the types that a query may give, and that a table does not take by default.
	resultOnly = regexp.MustCompile(`\bNothing\b|\bNested\(|LowCardinality\((Nullable\()?(U?Int|B?Float|Date|Bool|IP|UUID)`)
)

// canDeclare reports whether text is one type and nothing else, and whether this server has it.
func (c typeChooser) canDeclare(text string) bool {
	bare := quotedText.ReplaceAllString(text, "0")
	if !typeShape.MatchString(bare) || resultOnly.MatchString(bare) {
		return false
	}
	depth := 0
	for i, char := range bare {
		switch char {
		case '(':
			depth++
		case ')':
			depth--
			if depth == 0 && i < len(bare)-1 {
				return false
			}
		}
	}
	lacks := func(match []string) bool { return !slices.Contains(c.families, match[1]) }
	return depth == 0 && !slices.ContainsFunc(typeFamily.FindAllStringSubmatch(bare, -1), lacks)
}

// choose falls back on String, which holds any value exactly.
func (c typeChooser) choose(column haul.Column) string {
	has := func(family string) bool { return slices.Contains(c.families, family) }
	switch cmp.Or(column.Kind, column.Declared) {
	case haul.KindLong:
		return "Int64"
	case haul.KindDouble:
		return "Float64"
	case haul.KindBool:
		if has("Bool") {
			return "Bool"
		}
		return "UInt8"
	case haul.KindDecimal:
		p, s := column.Precision, column.Scale
		if p > 0 && s >= 0 && s <= p && (p <= 38 || p <= 76 && has("Decimal256")) {
			return fmt.Sprintf("Decimal(%d, %d)", p, s)
		}
	case haul.KindDate:
		if has("Date32") {
			return "Date32"
		}
		return "Date"
	case haul.KindDateTime, haul.KindInstant:
		zone := native.QuoteString(c.zone)
		if has("DateTime64") {
			// A source that does not know its scale says zero. Nine digits would end the calendar in 2262.
			return fmt.Sprintf("DateTime64(%d, %s)", max(column.Scale, 6), zone)
		}
		return "DateTime(" + zone + ")"
	}
	return "String"
}

// zoneName names the job's zone for the server, so that it shows a wall clock as the source did.
func zoneName(zone *time.Location) string {
	if name := zone.String(); strings.Contains(name, "/") {
		return name
	}
	now := time.Now().In(zone)
	_, offset := now.Zone()
	if _, change := now.ZoneBounds(); !change.IsZero() || offset == 0 || offset%3600 != 0 || offset < -12*3600 || offset > 14*3600 {
		return "UTC"
	}
	return fmt.Sprintf("Etc/GMT%+d", -offset/3600) // these names have the sign reversed
}

package clickhouse

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/clickhouse/internal/native"
	"github.com/rowhaul/haul/connector/table"
	"github.com/rowhaul/haul/internal/store/drift"
	"github.com/rowhaul/haul/internal/store/statements"
)

// alteration returns the statement that makes the table fit the load, or none if it does.
func (t *target) alteration(ctx context.Context, load haul.Load, widen bool) (string, error) {
	all, err := t.describe(ctx, t.table.String())
	if err != nil {
		return "", err
	}
	types, err := t.typeChooser(ctx)
	if err != nil {
		return "", err
	}
	var actions []string
	old := all
	names, list := t.columnNames(all)
	for _, from := range table.Gained(names, list, load) {
		from.NotNull = false // the old rows have no value
		actions = append(actions, "ADD COLUMN "+types.item(from.Name, from))
		all = append(all, column{name: from.Name, typeName: types.declare(from)})
	}
	plan, err := t.match(all, load)
	if err != nil {
		return "", err
	}
	found, err := t.layoutOf(ctx, t.table)
	if err != nil {
		return "", err
	}
	keys := strings.Join(slices.Concat(found.sortingKey, found.partitionKey, parseDefinition(found.definition).arguments), ", ")
	for i, from := range load.Schema {
		c := plan.columns[i]
		if !widen || from.Native.Store == "" || c.generated() {
			continue
		}
		text := !load.Table.Transformed && drift.IsText(from, plan.types[i].Column(c.name))
		// The server does not change the columns of a key. A value that such a one cannot hold is a bad row.
		if inKey := statements.Mentions(keys, c.name); inKey && text {
			return "", fmt.Errorf("the column %s is %s in the source, and its type %s here would change values such as 007, and is in a key: "+
				"make the table anew, as createTable does after DROP TABLE %s", c.name, from.Native.Type, c.typeName, t.table)
		} else if inKey {
			continue
		}
		from.NotNull = !drift.Nullable(from, load)
		if wider := types.widen(c.typeName, from, text); wider != c.typeName {
			actions = append(actions, strings.TrimSpace(strings.Join([]string{"MODIFY COLUMN", native.QuoteName(c.name), wider, c.computed, c.expression}, " ")))
		}
	}
	for _, c := range t.lostColumns(old, plan, load) {
		action, err := t.relax(c, keys)
		if err != nil {
			return "", err
		}
		actions = append(actions, action)
	}
	if len(actions) == 0 {
		return "", nil
	}
	statement := "ALTER TABLE " + t.table.String() + " " + strings.Join(actions, ", ")
	if widen && (found.distributed || !found.hasParts() && found.engine != "Memory") {
		return "", fmt.Errorf("only a MergeTree or Memory table is altered, and no Distributed one: give it, and any table behind it, the effect of %s", statement)
	}
	return statement, nil
}

// checkAlter reports whether Prepare will alter the table. If the job has not asked for that, the table must fit as it is.
func (t *target) checkAlter(ctx context.Context, load haul.Load) (bool, error) {
	if !t.config.AlterTable {
		return false, t.checkUnaltered(ctx, load)
	}
	statement, err := t.alteration(ctx, load, true)
	if statement == "" {
		return false, err
	}
	granted, err := t.lookup(ctx, "CHECK GRANT ALTER ADD COLUMN, ALTER MODIFY COLUMN, INSERT ON "+t.table.String())
	switch {
	case err != nil && !refused(err): // a server that refuses is too old to be asked
		return false, err
	case t.profile["readonly"] != "0" || len(granted) == 1 && granted[0][0] == "0":
		return false, fmt.Errorf("the login may not alter and fill it, and it needs %s", statement)
	}
	return true, nil
}

// checkUnaltered fails if the table lacks a column or needs a lost one, and gives the statement that mends that.
func (t *target) checkUnaltered(ctx context.Context, load haul.Load) error {
	err := t.checkFits(ctx, load)
	if err == nil || refused(err) {
		return err
	}
	purpose := "add what it lacks"
	if errors.As(err, new(lostError)) {
		purpose = "let it be NULL"
	}
	switch statement, obstacle := t.alteration(ctx, load, false); {
	case statement != "":
		return fmt.Errorf("%w; to %s, set alterTable, or run %s", err, purpose, statement)
	case errors.As(obstacle, new(lostError)):
		return obstacle
	}
	return err
}

func (t *target) alter(ctx context.Context, load haul.Load) error {
	for range 2 { // a Date takes two steps to a DateTime64
		statement, err := t.alteration(ctx, load, true)
		if statement == "" {
			return err
		}
		t.logger.Info("altering a table", "statement", statement)
		settings := asDeclared()
		settings["mutations_sync"] = 1
		if err := t.runWith(ctx, statement, settings); err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
	}
	return nil
}

// widen returns a type that holds every value of a declared one and of a source's column, as far as there is one.
// text says that only a String will do.
func (c typeChooser) widen(declared string, from haul.Column, text bool) string {
	has, err := native.Parse(declared)
	if err != nil || has.Nested() || strings.HasPrefix(declared, "SimpleAggregateFunction") {
		return declared
	}
	needs, err := native.Parse(c.declare(from))
	if err != nil {
		return declared
	}
	wider := has.Widen(needs, from.Scale)
	switch {
	case text:
		wider = "String"
	case has.Column("").Kind == haul.KindDate && (from.Kind == haul.KindDateTime || from.Kind == haul.KindInstant):
		wider = c.withTimeOfDay(has, from)
	}
	if !c.canDeclare(wider) || strings.HasPrefix(wider, "Decimal") && !c.hasDecimal(wider) {
		wider = has.Name
	}
	if !has.Nullable && !from.NotNull {
		wider = "Nullable(" + wider + ")"
	}
	return withInner(declared, has, wider)
}

// withTimeOfDay is the next type for a column of dates whose source has gained a time of day. The old rows get
// midnight in the new type's zone, which must therefore be the job's.
func (c typeChooser) withTimeOfDay(has *native.Type, from haul.Column) string {
	switch {
	case !c.has("Date32") || !c.namesZone:
		return has.Name
	case has.Name == "Date": // converted at once, 1970-01-01 becomes the next day east of Greenwich
		return "Date32"
	}
	digits := digitsOf(from)
	if from.Native.Store == native.Store {
		digits = from.Scale
	}
	return fmt.Sprintf("DateTime64(%d, %s)", min(digits, 7), native.QuoteString(c.zone)) // more would shorten the calendar
}

// withInner puts another type in the place of has, inside any Nullable or LowCardinality.
func withInner(declared string, has *native.Type, inner string) string {
	at := strings.LastIndex(declared, has.Name)
	return declared[:at] + inner + declared[at+len(has.Name):]
}

func (c typeChooser) hasDecimal(name string) bool {
	t, err := native.Parse(name)
	return err == nil && (t.Column("").Precision <= 38 || c.has("Decimal256"))
}

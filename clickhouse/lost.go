package clickhouse

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/clickhouse/internal/native"
	"github.com/rowhaul/haul/connector/table"
	"github.com/rowhaul/haul/internal/store/statements"
)

// lostColumns returns those that the source lacks, and for which the server would make up a value such as 0.
// A job that lists its columns, or does not have the table follow its source, has asked for that.
func (t *target) lostColumns(all []column, plan insert, load haul.Load) []column {
	if !load.Table.Followed || !load.ByName || !table.AllColumns(t.config.Columns) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(all), func(c column) bool {
		return c.computed != "" || slices.Contains(plan.columns, c) || takesNull(c.typeName)
	})
}

func takesNull(declared string) bool {
	if parsed, err := native.Parse(declared); err == nil {
		return parsed.Nullable
	}
	family, _, _ := strings.Cut(declared, "(")
	return family == "Nullable" || family == "Dynamic" || family == "Variant"
}

// checkFits fails if the load does not fit the table as it is.
func (t *target) checkFits(ctx context.Context, load haul.Load) error {
	all, err := t.describe(ctx, t.table.String())
	if err != nil {
		return err
	}
	plan, err := t.match(all, load)
	if lost := t.lostColumns(all, plan, load); err == nil && len(lost) > 0 {
		return lostError{lost[0]}
	}
	return err
}

type lostError struct{ column }

func (e lostError) Error() string {
	return fmt.Sprintf("the source lacks its column %s, which is not Nullable and has no DEFAULT, so the server would make up values", e.name)
}

// relax returns the action that lets a lost column be NULL.
func (t *target) relax(c column, keys string) (string, error) {
	name := native.QuoteName(c.name)
	const otherwise = "give it a DEFAULT, or list the writer's columns"
	if statements.Mentions(keys, c.name) {
		return "", fmt.Errorf("%w; it is in a key, and so cannot become Nullable: make the table anew, as createTable does after DROP TABLE %s, %s", lostError{c}, t.table, otherwise)
	}
	has, err := native.Parse(c.typeName)
	if err != nil || has.Nested() || strings.HasPrefix(c.typeName, "SimpleAggregateFunction") {
		return "", fmt.Errorf("%w; its type %s cannot be Nullable: run ALTER TABLE %s DROP COLUMN %s, %s", lostError{c}, c.typeName, t.table, name, otherwise)
	}
	return "MODIFY COLUMN " + name + " " + withInner(c.typeName, has, "Nullable("+has.Name+")"), nil
}

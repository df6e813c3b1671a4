package clickhouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/rowhaul/haul/clickhouse/internal/native"
)

// A table made AS a replicated one would be another replica of it. So its stages are plain tables on one
// server, which have only its columns, constraints and partitions, and keep their rows as they were inserted.

func (t *target) copies(table layout) bool { return table.replicated() || t.alwaysCopies }

func (t *target) checkTakesCopies(ctx context.Context) error {
	if t.spread(ctx) {
		return cannotResume("its stages are on one replica, and connections lead to several: list the replicas' own addresses, to be tried in order")
	}
	if err := t.checkProfile(); err != nil {
		return err
	}
	_, err := t.catchUp(ctx, t.table)
	if errors.Is(err, errLagUnseen) {
		return cannotResume("%v", err)
	}
	return err
}

// tryLocalStage finds, ahead of Before, what would stop a stage from being made.
func (t *target) tryLocalStage(ctx context.Context) error {
	table, err := t.layoutOf(ctx, t.table)
	if err != nil || !t.copies(table) || !table.hasParts() {
		return err
	}
	name := t.prefix + "trial"
	if err = t.drop(ctx, name); err == nil {
		err = t.createLocalStage(ctx, name, table)
	}
	return cmp.Or(err, t.drop(ctx, name))
}

// keptSettings say where a table's parts go, and what its partition key may be.
var keptSettings = regexp.MustCompile(`^(storage_policy|allow_nullable_key|allow_floating_point_partition_key) = `)

func neverMerged() []string {
	return []string{noMerges, "parts_to_delay_insert = 1000000", "parts_to_throw_insert = 1000000"}
}

func (t *target) createLocalStage(ctx context.Context, name string, table layout) error {
	columns, err := t.describe(ctx, t.table.String())
	if err != nil {
		return err
	}
	var items []string
	for _, c := range columns {
		items = append(items, strings.Join([]string{native.QuoteName(c.name), c.typeName, c.computed, c.expression}, " "))
	}
	declared := parseDefinition(table.definition)
	for _, item := range declared.items {
		if strings.HasPrefix(item, "CONSTRAINT ") {
			items = append(items, item)
		}
	}
	settings := neverMerged()
	for _, setting := range declared.settings {
		if keptSettings.MatchString(setting) {
			settings = append(settings, setting)
		}
	}
	partition := ""
	if len(table.partitionKey) > 0 {
		partition = "PARTITION BY (" + strings.Join(table.partitionKey, ", ") + ")"
	}
	err = t.runWith(ctx, fmt.Sprintf("CREATE TABLE %s (%s) ENGINE = MergeTree %s ORDER BY tuple() SETTINGS %s",
		t.beside(name), strings.Join(items, ", "), partition, strings.Join(settings, ", ")), asDeclared())
	if err != nil {
		return fmt.Errorf("make a staging table like it: %w", err)
	}
	return nil
}

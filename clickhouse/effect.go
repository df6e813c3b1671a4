package clickhouse

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/clickhouse/internal/native"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/connector/table"
	"github.com/rowhaul/haul/internal/store/statements"
)

// effect is what a load's statements do to its table.
type effect struct {
	statements.Effect
	place connector.Place
	// condition picks the rows of the Scope, if that is Countable.
	condition string
	// others are the tables that the statements name.
	others map[string]connector.Place
	tables map[string]tableName
}

func (t *target) effect(ctx context.Context) (effect, error) {
	before := t.config.Before
	if t.config.Mode == Refresh { // it ends as if the table had been emptied
		before = append(slices.Clone(before), "TRUNCATE TABLE @table")
	}
	return t.effectOf(ctx, before, t.config.After)
}

func (t *target) effectOf(ctx context.Context, before, after []string) (e effect, err error) {
	if e.place, err = t.placeOf(ctx, t.table); err != nil {
		return e, err
	}
	e.others, e.tables = map[string]connector.Place{}, map[string]tableName{}
	e.Effect, err = statements.Load{
		Syntax: statements.ClickHouse, Table: t.config.Table, Before: before, After: after,
		Resolve: func(name string) (string, error) {
			table, ok := parseTableName(name)
			if !ok {
				return name, nil
			}
			place, err := t.placeOf(ctx, table)
			e.others[place.Name], e.tables[place.Name] = place, table
			return place.Name, err
		},
	}.Effect()
	e.condition = e.Scope
	if err == nil && e.Partitions != nil {
		e.condition, err = t.inPartitions(ctx, t.table, e.Partitions)
		e.Countable = e.condition != ""
	}
	return e, err
}

// inPartitions returns the condition on the rows of partitions, given as ALTER names them. It is empty if the server takes none.
func (t *target) inPartitions(ctx context.Context, name tableName, partitions []string) (string, error) {
	table, err := t.layoutOf(ctx, name)
	if err != nil || len(table.partitionKey) == 0 {
		return "", err
	}
	var terms []string
	for _, partition := range partitions {
		if id := partitionID.FindStringSubmatch(partition); id != nil {
			terms = append(terms, "_partition_id = "+id[1])
		} else { // one value in brackets is that value
			terms = append(terms, "("+strings.Join(table.partitionKey, ", ")+") = "+strings.TrimPrefix(partition, "tuple"))
		}
	}
	condition := strings.Join(terms, " OR ")
	if _, err = t.lookup(ctx, where("SELECT 1 FROM "+name.String(), condition)+" LIMIT 1"); refused(err) {
		return "", nil
	}
	return condition, err
}

var partitionID = regexp.MustCompile(`(?is)^id\s*('.*)`)

func (w *targets) Targets(ctx context.Context, given haul.Load) (all []connector.Target, _ error) {
	load, err := w.settle(ctx, given)
	if err != nil {
		return nil, err
	}
	var bystanders []connector.Target
	err = w.eachTarget(func(t *target) error {
		e, err := t.effect(ctx)
		if err != nil {
			return err
		}
		for _, other := range e.Emptied {
			if place, ok := e.others[other.Table]; ok {
				bystanders = append(bystanders, connector.Target{Place: place, Bystander: true, Effect: connector.Replaces,
					Scope: other.Scope, Overlaps: t.overlaps(e.tables[other.Table].String(), other.Scope, other.Condition)})
			}
		}
		described, err := w.describeLoad(ctx, t, load, e)
		all = append(all, described)
		return err
	})
	return append(all, bystanders...), err
}

func (w *targets) describeLoad(ctx context.Context, t *target, load settled, e effect) (connector.Target, error) {
	d := connector.Target{
		Place: e.place, Scope: e.Scope, Relay: e.Relay, Exclusive: e.Exclusive, Drained: e.Drained, Purges: e.Purges, Amends: e.Amends,
		Staged:   load.refresh || load.Resumable && !e.Replaces,
		Overlaps: t.overlaps(t.table.String(), e.condition, e.Countable),
		Lock:     func(ctx context.Context, part string) (connector.Lock, error) { return t.lock(ctx, e.place, part) },
	}
	table, err := t.layoutOf(ctx, t.table)
	if err != nil {
		return d, err
	}
	missing := table.engine == "" && !table.distributed
	d.Remade = table.engine == "" || statements.Alters(t.config.Before) || t.config.AlterTable
	deletes, _, err := t.onlyDeletes(ctx)
	if err == nil && missing {
		table, err = t.layoutFor(ctx, load.Load)
	}
	if err != nil {
		return d, err
	}
	d.Deferrable = deletes && !load.refresh && !missing && !t.config.AlterTable && e.Replaces && !e.Relay
	d.Implied = load.refresh && t.config.Mode != Refresh
	d.LocalPrepare, d.LocalPublish = deletes || len(t.config.Before) == 0, len(t.config.After) == 0
	merges := strings.HasSuffix(table.engine, "ReplacingMergeTree")
	if e.Replaces {
		d.Effect = connector.Replaces
	} else if merges {
		d.Effect = connector.Merges
	}
	// Check has judged the columns, and After may have changed them since.
	if plan, err := t.planInsert(ctx, load.Load); err == nil && len(plan.types) == len(load.Schema) {
		for i, columnType := range plan.types {
			d.Columns = append(d.Columns, columnType.Column(plan.columns[i].name))
		}
		if merges {
			merging := t.merging(table, plan, load.Schema)
			d.Merging = func(context.Context) ([]haul.Comparison, error) { return []haul.Comparison{merging}, nil }
		}
	}

	counted := !table.losesRows()
	switch {
	case !e.Countable, table.distributed && table.engine == "", slices.ContainsFunc(t.config.Before, remakes.MatchString):
		counted = false
	case missing: // to be created
		counted = counted || table.engine == ""
	case d.Staged: // it is asked only whether there are rows
		counted = !table.mayEmpty()
	}
	if counted && table.replicated() { // other servers may be other shards, or have yet to drop the old rows
		counted = !table.distributed && t.profile[maxDelay] != "0" && !t.spread(ctx)
	}
	if counted {
		counted, err = t.seesAll(ctx)
	}
	if counted {
		t.addCounts(&d, t.table, e.condition)
	}
	if !table.distributed && !table.replicated() { // another server may be behind
		d.Stamp = t.stamp
	}
	if d.Empty == nil {
		d.Empty = func(ctx context.Context) (bool, error) {
			rows, err := t.count(ctx, t.table, "")
			if refused(err) || errors.Is(err, errLags) {
				return false, nil
			}
			return rows == 0, err
		}
	}
	d.Onward = e.Targets(d, load.Schema, func(to statements.Destination) connector.Target {
		place, named := e.others[to.Table]
		onward, condition := connector.Target{Place: place}, to.Scope
		if named && to.Partitions != nil && err == nil {
			condition, err = t.inPartitions(ctx, e.tables[to.Table], to.Partitions)
			to.Condition = condition != ""
		}
		onward.Name = to.Table
		if named && to.Condition {
			t.addCounts(&onward, e.tables[to.Table], condition)
			if to.Copied {
				onward.Incoming = w.incoming(t, condition, load.staged())
			}
		}
		return onward
	})
	if load.Resumable && e.Replaces && !load.refresh { // it is emptied at once and filled at the end, so the publish counts
		if d.Onward == nil {
			d.Onward = []connector.Target{d}
			if counted {
				d.Onward[0].Incoming = w.incoming(t, e.condition, true)
			}
		}
		d.Count = nil
	}
	return d, err
}

// addCounts lets the engine count a table on the target's server. It need not be one that the user may read.
func (t *target) addCounts(d *connector.Target, table tableName, scope string) {
	count := func(ctx context.Context, condition string) (int64, error) {
		rows, err := t.count(ctx, table, condition)
		if refused(err) || errors.Is(err, errLags) {
			return -1, nil
		}
		return rows, err
	}
	d.Count = func(ctx context.Context, _ int64) (int64, error) { return count(ctx, scope) }
	if scope != "" {
		d.Empty = func(ctx context.Context) (bool, error) {
			rows, err := count(ctx, "")
			return rows == 0, err
		}
	}
}

// incoming counts the loaded rows, which are in their stages or else in the table.
func (w *targets) incoming(t *target, condition string, staged bool) func(context.Context, []haul.Receipt) (int64, int64, error) {
	return func(ctx context.Context, receipts []haul.Receipt) (inside, all int64, _ error) {
		tables := []tableName{t.table}
		if staged {
			stages, err := w.stages(receipts...)
			if err != nil {
				return 0, 0, err
			}
			tables = nil
			for _, s := range t.own(stages) {
				tables = append(tables, t.beside(s.Name))
			}
		}
		for _, table := range tables {
			err := t.each(ctx, "SELECT countIf("+condition+"\n), count() FROM "+table.String(), func(_ *block, record haul.Record) {
				matched, _ := record[0].Long()
				rows, _ := record[1].Long()
				inside, all = inside+matched, all+rows
			})
			if refused(err) {
				return -1, 0, nil
			} else if err != nil {
				return 0, 0, err
			}
		}
		return inside, all, nil
	}
}

// remakes matches a statement after which a table may have another engine.
var remakes = regexp.MustCompile(`(?i)\b(create|rename|exchange|attach|replace)\s+(or\s+replace\s+)?tables?\b`)

// seesAll reports whether the user may read every row of the table.
func (t *target) seesAll(ctx context.Context) (bool, error) {
	query := "SELECT 1 FROM " + t.table.String()
	switch _, err := t.lookup(ctx, query+" LIMIT 1"); {
	case hasCode(err, codeUnknownTable):
		return true, nil
	case refused(err):
		return false, nil
	case err != nil:
		return false, err
	}
	hidden, err := t.hidesRows(ctx, query)
	return !hidden && err == nil, err
}

// count gives -1 for a replica whose lag cannot be seen.
func (t *target) count(ctx context.Context, table tableName, condition string) (rows int64, _ error) {
	settings, err := t.catchUp(ctx, table)
	if errors.Is(err, errLagUnseen) {
		return -1, nil
	} else if err != nil {
		return 0, err
	}
	err = t.stream(ctx, where("SELECT count() FROM "+table.String(), condition), settings, eachRow(func(_ *block, record haul.Record) { rows, _ = record[0].Long() }))
	if hasCode(err, codeUnknownTable) {
		return 0, nil
	}
	return rows, err
}

// stamp is the column's highest value, in a table that has such a column and lets the login read it.
func (t *target) stamp(ctx context.Context, column string) (stamp string, _ error) {
	err := t.each(ctx, "SELECT toString(max("+native.QuoteName(column)+")) FROM "+t.table.String(), func(_ *block, record haul.Record) { stamp = "up to " + record[0].String() })
	if refused(err) || hasCode(err, codeUnknownTable) {
		return "", nil
	}
	return stamp, err
}

func (t *target) overlaps(table, scope string, isCondition bool) func(context.Context, string) (bool, error) {
	if !isCondition {
		return nil
	}
	return func(ctx context.Context, filter string) (found bool, _ error) {
		err := t.each(ctx, where("SELECT 1 FROM "+table, scope, filter)+" LIMIT 1", func(*block, haul.Record) { found = true })
		return found, err
	}
}

func (w *targets) AcceptsColumn(ctx context.Context, name string) (bool, error) {
	accepted := table.AllColumns(w.shards[0].config.Columns)
	err := w.eachTarget(func(t *target) error {
		if create, err := t.mustCreate(ctx); create || err != nil || !accepted {
			return err
		}
		all, err := t.describe(ctx, t.table.String())
		accepted = slices.ContainsFunc(all, func(c column) bool {
			return strings.EqualFold(c.name, name) && (c.ordinary() || t.config.CreateTable && c.computed == "MATERIALIZED")
		})
		if err == nil && !slices.ContainsFunc(all, func(c column) bool { return strings.EqualFold(c.name, name) }) {
			if accepted = t.config.AlterTable; !accepted && t.config.CreateTable {
				t.logger.Warn("a column that the source leaves out of * is not copied, since the table lacks it; alterTable adds it", "table", t.config.Table, "column", name)
			}
		}
		return err
	})
	return accepted, err
}

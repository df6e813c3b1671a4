package clickhouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/clickhouse/internal/native"
	"github.com/rowhaul/haul/internal/store/statements"
	"github.com/rowhaul/haul/reader"
)

// merging names the written columns that a sorting key is made of, by which a ReplacingMergeTree merges rows.
func (t *target) merging(table layout, plan insert, schema haul.Schema) haul.Comparison {
	c := haul.Comparison{Columns: make([]haul.Form, len(schema))}
	key := strings.Join(table.sortingKey, ",")
	for at, column := range plan.columns {
		// An expression may drop a part of its column, so such a one tells rows apart only if the source's key has it.
		inKey := schema[at].Key > 0 || schema[at].Unique != 0
		if slices.ContainsFunc(table.sortingKey, func(e string) bool { return columnName(plan.columns, e) == column.name }) || inKey && statements.Mentions(key, column.name) {
			c.Columns[at], c.Key = plan.types[at].Form(schema[at], t.rules, t.env), append(c.Key, at)
		}
	}
	return c
}

// checkKeepsRows refuses a table that may not show every row that was inserted.
func (l layout) checkKeepsRows() error {
	const advice = "only a resumable run or a refresh can be verified, on its staged rows"
	switch {
	case !l.keepsRows():
		return fmt.Errorf("it cannot be verified: the engine %s may merge or drop rows; in a MergeTree of any kind, %s", cmp.Or(l.engine, "behind it"), advice)
	case l.expires:
		return fmt.Errorf("it has a TTL, so %s", advice)
	}
	return nil
}

func (t *target) checkEmpty(ctx context.Context) error {
	settings, err := t.catchUp(ctx, t.table)
	if err != nil && !errors.Is(err, errLagUnseen) {
		return err
	}
	found := false
	err = t.stream(ctx, "SELECT 1 FROM "+t.table.String()+" LIMIT 1", settings, eachRow(func(*block, haul.Record) { found = true }))
	if found {
		return errors.New("it cannot be verified, since it holds other rows: empty it first, or make the run resumable, which compares the staged rows")
	}
	return err
}

// checkReadable finds what would stop the load's columns from being read back.
func (t *target) checkReadable(ctx context.Context, load haul.Load) error {
	plan, err := t.planInsert(ctx, load)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(plan.columns, func(c column) bool { return c.computed == "EPHEMERAL" }); i >= 0 {
		return fmt.Errorf("it cannot be verified: column %s is EPHEMERAL, and is not stored", plan.columns[i].name)
	}
	s := t.source(t.table, plan)
	if err := s.checkProfile(); err != nil {
		return err
	}
	_, err = t.lookup(ctx, s.statement("0"))
	return err
}

// columnTypes returns the type of each column that is written, which all shards must agree on.
func (w *targets) columnTypes(ctx context.Context, load haul.Load) (types []string, err error) {
	err = w.eachTarget(func(t *target) error {
		plan, err := t.planInsert(ctx, load)
		if err != nil {
			return err
		}
		for i, c := range plan.columns[:len(load.Schema)] {
			if t.shard == 0 {
				types = append(types, c.typeName)
			} else if !sameType(c.typeName, types[i]) {
				return fmt.Errorf("it cannot be verified: column %s is %s, but %s in the first shard", c.name, c.typeName, types[i])
			}
		}
		return nil
	})
	return types, err
}

func (w *targets) Comparison(ctx context.Context, load haul.Load) (comparison haul.Comparison, _ error) {
	prepared, err := readToken(load)
	if err == nil && load.Token == nil {
		if prepared.Types, err = w.columnTypes(ctx, load); err == nil {
			err = w.eachTarget(func(t *target) error {
				table, err := t.layoutOf(ctx, t.table)
				return cmp.Or(err, table.checkKeepsRows())
			})
		}
	}
	if err != nil {
		return comparison, err
	}
	for i, name := range prepared.Types[:min(len(prepared.Types), len(load.Schema))] {
		columnType, err := native.Parse(name)
		if err != nil {
			return comparison, err
		}
		comparison.Columns = append(comparison.Columns, columnType.Form(load.Schema[i], w.shards[0].rules, w.shards[0].env))
	}
	return comparison, nil
}

func (w *targets) ReadBack(ctx context.Context, load haul.Load, receipts []haul.Receipt) (haul.Reader, error) {
	prepared, err := readToken(load)
	if err != nil {
		return nil, err
	}
	staged := (load.Resumable || prepared.Refresh) && receipts != nil
	var stages []stage
	if staged {
		if stages, err = w.stages(receipts...); err == nil {
			err = w.checkHome(ctx, load)
		}
		if err != nil {
			return nil, err
		}
	}
	back := new(sources)
	err = w.eachTarget(func(t *target) error {
		plan, err := t.planInsert(ctx, load)
		if err != nil {
			return err
		}
		for _, s := range t.own(stages) {
			back.shards = append(back.shards, t.source(t.beside(s.Name), plan))
		}
		listedBefore := slices.ContainsFunc(w.shards[:t.shard], func(o *target) bool { return o.conn == t.conn && o.table == t.table })
		if !staged && !listedBefore {
			whole := t.source(t.table, plan)
			back.shards = append(back.shards, whole)
			return whole.advance(ctx)
		}
		return nil
	})
	if len(back.shards) == 0 {
		return reader.Memory(load.Schema), err
	}
	return back, err
}

// source reads the columns of an insert from a table, with strings as bytes.
func (t *target) source(table tableName, plan insert) *source {
	s := &source{client: t.client, config: Reader{Table: table.String()}, logger: t.logger, from: table.String(), columns: plan.columns}
	for i, c := range plan.columns {
		described := plan.types[i].Column(c.name)
		described.Native.Verbatim = plan.types[i].Nested() // it may hold bytes that are not text
		if plan.types[i].Text() {
			described.Kind = haul.KindBytes
		}
		s.selected, s.schema = append(s.selected, native.QuoteName(c.name)), append(s.schema, described)
	}
	return s
}

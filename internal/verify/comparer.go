package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/pipe"
	"github.com/rowhaul/haul/internal/step"
	"github.com/rowhaul/haul/record"
)

// Comparer applies a writer's Comparison to one load.
type Comparer struct {
	connector.Comparison
	limit  step.Limit
	Load   connector.Load
	zone   *time.Location
	finder connector.KeyFinder // set if ByKey
	// notation is nil in target, the comparer for rows that are read back.
	notation *record.Notation
	target   *Comparer
	// exact leaves a value as it is if converting it would round it.
	exact bool
}

// ErrUnsupported is the error for a writer that cannot be verified.
var ErrUnsupported = errors.New("the copy cannot be verified: the writer cannot read its target back")

// NewComparer asks the writer how the load is compared, and lets adjust change the answer.
func NewComparer(ctx context.Context, st *pipe.Pipe, load connector.Load, adjust func(*connector.Comparison)) (*Comparer, error) {
	verifier := st.Writes.Verifier
	if verifier == nil {
		return nil, ErrUnsupported
	}
	given, err := step.Call(ctx, st.Limit, func(ctx context.Context) (connector.Comparison, error) { return verifier.Comparison(ctx, load) })
	if err != nil {
		return nil, fmt.Errorf("verify: %w", err)
	}
	// A mirror is compared whole. It must not round: it would keep the old row for one that the writer rejects.
	mirrors := st.Writes.Mirrorer != nil
	given.ByKey = given.ByKey && !mirrors
	adjust(&given)
	c := &Comparer{Comparison: given, Load: load, zone: st.Env.Zone, limit: st.Limit, exact: mirrors && !st.Env.Round}
	c.finder = st.Writes.KeyFinder
	outside := func(column int) bool { return column < 0 || column >= len(load.Schema) }
	switch {
	case len(given.Columns) > 0 && len(given.Columns) != len(load.Schema), slices.ContainsFunc(given.Key, outside):
		return nil, errors.New("verify: the writer's comparison does not fit the load's columns")
	case given.ByKey && (c.finder == nil || len(given.Key) == 0):
		return nil, errors.New("verify: the target has no key by which its rows can be looked up")
	}
	c.Columns = make([]connector.Form, len(load.Schema))
	copy(c.Columns, given.Columns)
	for i, column := range load.Schema {
		c.Columns[i].Kind = cmp.Or(c.Columns[i].Kind, column.Kind)
	}
	c.target = new(*c)
	c.target.Columns, c.target.exact, c.notation = slices.Clone(c.Columns), mirrors, st.Env.Notation
	for i := range c.target.Columns {
		c.target.Columns[i].Stored = nil
	}
	return c, nil
}

// declared makes only the conversions that the writer has declared.
func (c *Comparer) declared(column int, v record.Value) record.Value {
	form := &c.Columns[column]
	if form.Stored != nil {
		v = form.Stored(v)
	}
	if form.Normalize != nil {
		v = form.Normalize(v)
	}
	return v
}

// sought returns the value by which a key is looked up. A store's own value may be of any kind, and is found only as that.
func (c *Comparer) sought(column int, v record.Value) record.Value {
	if source := &c.Load.Schema[column]; source.Native.Verbatim && v.Kind() != source.Kind && source.Kind != record.KindNull {
		return c.declared(column, v)
	}
	return c.canonical(column, v)
}

// canonical returns the value in the form in which it is compared. One that has no such form
// stays as it is: the writer rejects it, or it shows as a difference.
func (c *Comparer) canonical(column int, v record.Value) record.Value {
	form := &c.Columns[column]
	v = c.declared(column, v)
	if v.Kind() != form.Kind && !v.IsNull() && form.Kind != record.KindNull {
		if converted, err := c.convert(v, form); err == nil {
			v = converted
			if form.Normalize != nil {
				v = form.Normalize(v)
			}
		}
	}
	return v
}

func (c *Comparer) convert(v record.Value, form *connector.Form) (_ record.Value, err error) {
	if form.Stored == nil {
		if v, err = c.notation.Apply(v, form.Kind, c.zone); err != nil {
			return v, err
		}
	}
	v, _, err = v.Fit(form.Kind, c.zone, !c.exact)
	return v, err
}

func (c *Comparer) isCanonical(column int, v *record.Value) bool {
	form := &c.Columns[column]
	return form.Stored == nil && form.Normalize == nil && v.Kind() == form.Kind
}

func (c *Comparer) hash(row record.Record) uint64 {
	var h record.Hash
	for i := range row {
		v := &row[i]
		if !c.isCanonical(i, v) {
			v = new(c.canonical(i, *v))
		}
		h = h.Add(v)
	}
	return h.Sum()
}

func (c *Comparer) ordinal(row record.Record) uint64 {
	if len(c.Key) == 0 {
		return 0
	}
	return ordinal(c.canonical(c.Key[0], row[c.Key[0]]))
}

// takesVerbatim asks for the values in the form in which the copy had them.
// A reader that reads the target back may mark more columns itself.
func (c *Comparer) takesVerbatim(column int, from record.Native) bool {
	return from.Verbatim || column < len(c.Load.Schema) && c.Load.Schema[column].Native.Verbatim
}

func (c *Comparer) names(columns []int) (names []string) {
	for _, column := range columns {
		names = append(names, c.Load.Schema[column].Name)
	}
	return names
}

// findRows gives found the target's rows that have the keys of these. It is for a writer that can look keys up.
func (c *Comparer) findRows(ctx context.Context, table int, rows []record.Record, found func(record.Record) error) error {
	for part := range slices.Chunk(rows, lookUpKeys) {
		keys, cells := make([]record.Record, 0, len(part)), make(record.Record, 0, len(part)*len(c.Key))
		for _, row := range part {
			for _, column := range c.Key {
				cells = append(cells, c.sought(column, row[column]))
			}
			keys = append(keys, slices.Clip(cells[len(cells)-len(c.Key):]))
		}
		if err := c.findKeys(ctx, table, keys, found); err != nil {
			return err
		}
	}
	return nil
}

func (c *Comparer) findKeys(ctx context.Context, table int, keys []record.Record, found func(record.Record) error) error {
	return c.limit.Do(ctx, func(ctx context.Context) error {
		return c.finder.FindKeys(ctx, c.Load, table, keys, func(row record.Record) error {
			if err := c.checkWidth(row); err != nil {
				return err
			}
			return found(row)
		})
	})
}

func (c *Comparer) checkWidth(row record.Record) error {
	if len(row) != len(c.Columns) {
		return fmt.Errorf("verify: a row was read back with %d values for %d columns", len(row), len(c.Columns))
	}
	return nil
}

package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/step"
	"github.com/rowhaul/haul/record"
	"github.com/rowhaul/haul/run"
)

// schemas returns the reader's schema, and what the transforms make of it. It fixes the columns of
// a reader that would otherwise take whichever its table has at the time.
func (st *stream) schemas(ctx context.Context) (source, transformed record.Schema, err error) {
	source, err = step.Call(ctx, st.Limit, st.Reader.Schema)
	if selector := st.selector(); err == nil && selector != nil {
		source, err = st.withHidden(ctx, selector, source)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("reader: %w", err)
	}
	source = st.withVerbatim(source)
	transformed, _, err = st.bind(source)
	return source, transformed, err
}

// selector is nil once the columns are fixed.
func (st *stream) selector() connector.Selector {
	if selector := st.Reads.Selector; selector != nil && !st.selected && st.Reads.Traits().AllColumns {
		return selector
	}
	return nil
}

// withHidden selects the visible columns, and the hidden ones that the target has a place for.
func (st *stream) withHidden(ctx context.Context, selector connector.Selector, visible record.Schema) (record.Schema, error) {
	names := visible.Names()
	if accepter := st.Writes.ColumnAccepter; accepter != nil {
		hidden, err := step.Call(ctx, st.Limit, selector.Hidden)
		if err != nil {
			return nil, err
		}
		for _, name := range hidden {
			accepted, err := step.Call(ctx, st.Limit, func(ctx context.Context) (bool, error) { return accepter.AcceptsColumn(ctx, name) })
			if err != nil {
				return nil, fmt.Errorf("see whether the target has the hidden column %s: %w", name, err)
			}
			if accepted {
				names = append(names, name)
			}
		}
	}
	if err := st.selectColumns(ctx, names); err != nil {
		return nil, err
	}
	return step.Call(ctx, st.Limit, st.Reader.Schema)
}

func (st *stream) selectColumns(ctx context.Context, names []string) error {
	selector := st.selector()
	if selector == nil {
		return nil
	}
	err := st.Limit.Do(ctx, func(ctx context.Context) error { return selector.Select(ctx, names) })
	st.selected = err == nil
	return err
}

// joinColumns has the reader of a process that did not plan the run give the planned columns.
func (st *stream) joinColumns(ctx context.Context, planned run.StreamPlan) error {
	st.joinMu.Lock()
	defer st.joinMu.Unlock()
	if st.joined {
		return nil
	}
	source := planned.Source
	if !st.Reads.Traits().Pinned {
		err := st.selectColumns(ctx, source.Names())
		if err == nil {
			source, err = step.Call(ctx, st.Limit, st.Reader.Schema)
		}
		if err != nil {
			return fmt.Errorf("reader: %w", err)
		}
	}
	schema, _, err := st.bind(source)
	if err != nil {
		return err
	}
	if !sameShape(source, planned.Source) {
		return classed(errColumnsChanged, connector.ErrSourceChanged)
	}
	st.joined = sameShape(schema, planned.Load.Schema)
	if !st.joined {
		return errColumnsChanged
	}
	return nil
}

var errColumnsChanged = errors.New("the columns have changed")

// sameShape looks only at what every release has planned.
func sameShape(a, b record.Schema) bool {
	return slices.EqualFunc(a, b, func(a, b record.Column) bool {
		return a.Name == b.Name && a.Kind == b.Kind && a.NotNull == b.NotNull && a.Precision == b.Precision && a.Scale == b.Scale
	})
}

// applyFunc is a transform that has been bound.
type applyFunc = func(record.Record) (record.Record, error)

func (st *stream) bind(schema record.Schema) (record.Schema, []applyFunc, error) {
	if len(schema) == 0 {
		return schema, nil, nil // no columns, so no rows to transform
	}
	steps := make([]applyFunc, len(st.Transforms))
	for i, transform := range st.Transforms {
		in, given := schema, map[record.Column]bool{}
		for _, c := range schema {
			given[typeOf(c)] = true
		}
		var err error
		if schema, steps[i], err = transform.Bind(slices.Clone(schema), st.Env); err != nil {
			return nil, nil, fmt.Errorf("transform %d: %w", i+1, err)
		}
		schema = slices.Clone(schema)
		for j := range schema {
			schema[j].Unique = 0
			if !given[typeOf(schema[j])] {
				schema[j].Native = record.Native{}
			}
		}
		st.keepVerbatim(transform, in, schema)
	}
	return schema, steps, nil
}

// typeOf keeps what tells whether a transform has changed a column's type.
func typeOf(c record.Column) record.Column {
	return record.Column{Kind: c.Kind, NotNull: c.NotNull, Precision: c.Precision, Scale: c.Scale, Length: c.Length, Bits: c.Bits, Native: c.Native}
}

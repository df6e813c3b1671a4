// Package bind holds what the transform packages share.
package bind

import (
	"fmt"
	"strings"

	"github.com/rowhaul/haul"
)

// Apply is the function that a bound transform runs on each record.
type Apply = func(haul.Record) (haul.Record, error)

// Func makes a [haul.Transform] of its Bind method.
type Func func(in haul.Schema, env haul.Env) (haul.Schema, Apply, error)

// Bind calls f.
func (f Func) Bind(in haul.Schema, env haul.Env) (haul.Schema, Apply, error) { return f(in, env) }

// Partial makes a [connector.PartialTransform] of its two methods.
type Partial struct {
	Func
	Columns func(in haul.Schema, env haul.Env) (read []int, partial bool)
}

// Reads calls p.Columns.
func (p Partial) Reads(in haul.Schema, env haul.Env) ([]int, bool) { return p.Columns(in, env) }

// OnColumn makes a transform that reads only one column, whose position f is given.
func OnColumn[C string | int](column C, f func(i int, in haul.Schema, env haul.Env) (haul.Schema, Apply, error)) Partial {
	return Partial{
		Func: func(in haul.Schema, env haul.Env) (haul.Schema, Apply, error) {
			i, err := Index(in, column)
			if err != nil {
				return nil, nil, err
			}
			return f(i, in, env)
		},
		Columns: func(in haul.Schema, _ haul.Env) ([]int, bool) {
			i, err := Index(in, column)
			return []int{i}, err == nil
		},
	}
}

// All returns the positions of n columns.
func All(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

// Index finds a column by its name or its position.
func Index[C string | int](schema haul.Schema, column C) (int, error) {
	if i, ok := any(column).(int); ok {
		if i < 0 || i >= len(schema) {
			return 0, fmt.Errorf("there is no column %d: the positions are 0 to %d", i, len(schema)-1)
		}
		return i, nil
	}
	i := schema.Index(fmt.Sprint(column))
	if i < 0 {
		return 0, fmt.Errorf("there is no column %q: the columns are %s", fmt.Sprint(column), strings.Join(schema.Names(), ", "))
	}
	return i, nil
}

// Keep makes an Apply of a condition.
func Keep(keep func(haul.Record) (bool, error)) Apply {
	return func(record haul.Record) (haul.Record, error) {
		if kept, err := keep(record); !kept || err != nil {
			return nil, err
		}
		return record, nil
	}
}

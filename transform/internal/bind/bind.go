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

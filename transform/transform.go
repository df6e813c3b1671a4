// Package transform changes and drops records on their way from a reader to a writer.
//
//	job.Transforms = []haul.Transform{
//		transform.DropIf("age", "<", "18"),
//		transform.Replace("phone", 3, 4, "****"),
//	}
//
// A wrong column or argument fails the job before the target is touched. A value that a transform
// cannot handle makes its row a bad row. Functions given to this package are called from several
// goroutines at once. Package [github.com/rowhaul/haul/transform/expr] has transforms written as
// expressions.
package transform

import (
	"slices"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/transform/internal/bind"
)

// Column is a column's name, or its position counted from 0.
type Column interface{ string | int }

// Func runs apply on each record, and keeps the schema. apply may change the record and return
// it, but not keep it. It returns nil to drop the record, or an error to reject it.
//
// apply may be given a row again: when its split is redone, or after the copy, to see that an upsert has kept the keys apart.
//
// Between two stores of one kind, a value that apply leaves alone arrives as the store holds it. One that
// no other store could take, such as PostgreSQL's infinity, is shown to apply as text or bytes.
func Func(apply func(haul.Record) (haul.Record, error)) haul.Transform {
	return bind.Func(func(in haul.Schema, _ haul.Env) (haul.Schema, bind.Apply, error) { return in, apply, nil })
}

// Reshape is [Func] for a function whose records have another schema. A column of out stands for the
// source's with the same name and kind.
func Reshape(out haul.Schema, apply func(haul.Record) (haul.Record, error)) haul.Transform {
	return bind.Func(func(haul.Schema, haul.Env) (haul.Schema, bind.Apply, error) { return out, apply, nil })
}

// Keep drops the records for which keep is false. keep must not change them.
func Keep(keep func(haul.Record) bool) haul.Transform {
	return Func(bind.Keep(func(record haul.Record) (bool, error) { return keep(record), nil }))
}

// Map replaces each value of a column, NULL too, by what change makes of it. The column takes the
// given kind.
func Map[C Column](column C, kind haul.Kind, change func(haul.Value) (haul.Value, error)) haul.Transform {
	return mapColumn(column, kind, func(haul.Env) (func(haul.Value) (haul.Value, error), error) { return change, nil })
}

// mapColumn calls start once for each attempt, so the function that it returns may keep buffers.
func mapColumn[C Column](column C, kind haul.Kind, start func(haul.Env) (func(haul.Value) (haul.Value, error), error)) haul.Transform {
	return bind.OnColumn(column, func(i int, schema haul.Schema, env haul.Env) (haul.Schema, bind.Apply, error) {
		change, err := start(env)
		name := schema[i].Name
		schema[i] = haul.Column{Name: name, Kind: kind}
		return schema, func(record haul.Record) (_ haul.Record, err error) {
			if record[i], err = change(record[i]); err != nil {
				return nil, haul.BadRow(name, err)
			}
			return record, nil
		}, err
	})
}

// Chain makes one transform of several, which run in order.
func Chain(transforms ...haul.Transform) haul.Transform { return &chain{transforms} }

type chain struct{ transforms []haul.Transform }

func (c *chain) Bind(schema haul.Schema, env haul.Env) (_ haul.Schema, _ bind.Apply, err error) {
	steps := make([]bind.Apply, len(c.transforms))
	for i, transform := range c.transforms {
		if schema, steps[i], err = transform.Bind(slices.Clone(schema), env); err != nil {
			return nil, nil, err
		}
	}
	return schema, func(record haul.Record) (_ haul.Record, err error) {
		for _, apply := range steps {
			if record, err = apply(record); record == nil || err != nil {
				return nil, err
			}
		}
		return record, nil
	}, nil
}

func (c *chain) Reads(schema haul.Schema, env haul.Env) ([]int, bool) {
	return connector.ColumnsRead(schema, env, c.transforms...)
}

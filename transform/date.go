package transform

import (
	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/cell/dateformat"
	"github.com/rowhaul/haul/transform/internal/bind"
)

// Date reads a column's numbers or text as dates, which a number is not without it.
//
// The format is a unit that counts from 1970: "days", "seconds", "milliseconds", "microseconds" or
// "nanoseconds". Or it is a pattern of Java's SimpleDateFormat, such as "yyyyMMdd". Days, and a pattern
// with no time of day, give dates; the other units, and a pattern with a zone, give instants.
func Date[C Column](column C, format string) haul.Transform {
	return bind.OnColumn(column, func(i int, schema haul.Schema, env haul.Env) (haul.Schema, bind.Apply, error) {
		f, err := dateformat.Compile(format)
		if err != nil {
			return nil, nil, err
		}
		return Map(i, f.Kind, f.Read).Bind(schema, env)
	})
}

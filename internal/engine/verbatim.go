package engine

import (
	"slices"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/record"
)

// withVerbatim marks the columns whose values the writer takes as the reader gives them.
func (st *stream) withVerbatim(source record.Schema) record.Schema {
	source = slices.Clone(source)
	taker := st.Writes.VerbatimTaker
	var unchanged record.Schema
	if taker != nil {
		unchanged = st.unchangedColumns(source)
	}
	for i := range source {
		source[i].Native.Verbatim = i < len(unchanged) && unchanged[i].Native.Store != "" && taker.TakesVerbatim(i, source[i].Native)
	}
	return source
}

// unchangedColumns returns a schema in which only the columns that no transform changes have their Native. It may be nil.
func (st *stream) unchangedColumns(source record.Schema) record.Schema {
	if _, partial := connector.ColumnsRead(source, st.Env, st.Transforms...); !partial {
		return nil
	}
	transformed, _, _ := st.bind(source) // the caller's own bind reports an error
	return transformed
}

// showPlain has the steps look at the plain form of verbatim values, while the writer still gets the reader's.
func (st *stream) showPlain(source record.Schema, steps []applyFunc) []applyFunc {
	if !slices.ContainsFunc(source, func(c record.Column) bool { return c.Native.Verbatim }) {
		return steps
	}
	read, _ := connector.ColumnsRead(source, st.Env, st.Transforms...)
	var shown []int
	for i, column := range source {
		if column.Native.Verbatim && slices.Contains(read, i) {
			shown = append(shown, i)
		}
	}
	if len(shown) == 0 {
		return steps
	}
	own := make(record.Record, len(source))
	show := func(row record.Record) (_ record.Record, err error) {
		for _, i := range shown {
			own[i] = row[i]
			if row[i], err = st.Plain(source, i, row[i]); err != nil {
				return nil, connector.BadRow(source[i].Name, err)
			}
		}
		return row, nil
	}
	restore := func(row record.Record) (record.Record, error) {
		for _, i := range shown {
			row[i] = own[i]
		}
		return row, nil
	}
	return slices.Concat([]applyFunc{show}, steps, []applyFunc{restore})
}

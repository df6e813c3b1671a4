package engine

import (
	"slices"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/record"
)

// withVerbatim marks the columns whose values the writer takes as the reader gives them.
func (st *stream) withVerbatim(source record.Schema) record.Schema {
	taker := st.Writes.VerbatimTaker
	_, partial := connector.ColumnsRead(source, st.Env, st.Transforms...)
	transformed, _, err := st.bind(source)
	source = slices.Clone(source)
	for i := range source {
		unchanged := partial && err == nil && i < len(transformed) && transformed[i].Native.Store != ""
		source[i].Native.Verbatim = unchanged && taker != nil && taker.TakesVerbatim(i, source[i].Native)
	}
	return source
}

// showPlain has the steps look at the plain form of verbatim values, while the writer still gets the reader's.
func (st *stream) showPlain(source record.Schema, steps []applyFunc) []applyFunc {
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

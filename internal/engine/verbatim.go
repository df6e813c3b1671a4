package engine

import (
	"slices"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/record"
)

func isVerbatim(c record.Column) bool { return c.Native.Verbatim }

// withVerbatim marks the columns whose values the writer takes as the reader gives them.
func (st *stream) withVerbatim(source record.Schema) record.Schema {
	marked, taker := slices.Clone(source), st.Writes.VerbatimTaker
	for i := range marked {
		marked[i].Native.Verbatim = taker != nil && source[i].Native.Store != ""
	}
	if taker == nil {
		return marked
	}
	// The marks that come through the transforms show which columns can be offered.
	out, _, _ := st.bind(marked) // the caller's own bind reports an error
	origins := st.origins(marked, out)
	for i := range marked {
		marked[i].Native.Verbatim = false
	}
	for j, i := range origins {
		if i >= 0 {
			from := source[i].Native
			from.Verbatim = from.Verbatim || st.Incremental.Column != "" && i == source.Index(st.Incremental.Column)
			marked[i].Native.Verbatim = taker.TakesVerbatim(j, from)
		}
	}
	return marked
}

// origins returns the source's column for each verbatim one that the transforms give, and otherwise -1.
// Unless they are partial, they may change any of its values.
func (st *stream) origins(source, out record.Schema) (origins []int) {
	_, partial := connector.ColumnsRead(source, st.Env, st.Transforms...)
	for j := range out {
		i := j
		if !partial {
			i = namesake(source, out, j)
		}
		if !out[j].Native.Verbatim || i >= len(source) {
			i = -1
		}
		origins = append(origins, i)
	}
	return origins
}

// namesake returns the verbatim column of in that has the name and kind of out's column j, or -1. Each stands for one at most.
func namesake(in, out record.Schema, j int) int {
	like := func(c record.Column) bool { return c.Name == out[j].Name && c.Kind == out[j].Kind }
	i := j
	if j >= len(in) || !like(in[j]) {
		i = slices.IndexFunc(in, like)
		if slices.ContainsFunc(out[:j], like) || i >= 0 && i < len(out) && like(out[i]) {
			return -1
		}
	}
	if i < 0 || !in[i].Native.Verbatim {
		return -1
	}
	return i
}

// keepVerbatim marks the namesakes of verbatim columns after a transform that is not partial.
// One that is declared anew gets no native type, which its values may have outgrown.
func (st *stream) keepVerbatim(transform connector.Transform, in, out record.Schema) {
	if !slices.ContainsFunc(in, isVerbatim) {
		return
	}
	if _, partial := connector.ColumnsRead(in, st.Env, transform); partial {
		return
	}
	for j := range out {
		native, i := &out[j].Native, namesake(in, out, j)
		if i >= 0 && *native != in[i].Native {
			*native = record.Native{Store: in[i].Native.Store, Charset: in[i].Native.Charset}
		}
		native.Verbatim = i >= 0
	}
}

// showPlain has the steps look at the plain form of verbatim values, while the writer still gets the reader's.
func (e *emitter) showPlain(steps []applyFunc) []applyFunc {
	st, source := e.attempt.stream, e.attempt.source
	if !slices.ContainsFunc(source, isVerbatim) {
		return steps
	}
	read, partial := connector.ColumnsRead(source, st.Env, st.Transforms...)
	var shown []int
	for i, column := range source {
		if column.Native.Verbatim && (!partial || slices.Contains(read, i)) {
			shown = append(shown, i)
		}
	}
	if len(shown) == 0 {
		return steps
	}
	own, plain := make(record.Record, len(source)), make(record.Record, len(source))
	show := func(row record.Record) (_ record.Record, err error) {
		for _, i := range shown {
			own[i] = row[i]
			// A function may never look at the column, so it is shown a value with no plain form as it is.
			if row[i], err = st.Plain(source, i, row[i]); err != nil && partial {
				return nil, connector.BadRow(source[i].Name, err)
			}
			plain[i] = row[i]
		}
		return row, nil
	}
	restore := func(row record.Record) (record.Record, error) {
		for _, i := range shown {
			row[i] = own[i]
		}
		return row, nil
	}
	if !partial {
		restore = e.restoreUnchanged(own, plain)
	}
	return slices.Concat([]applyFunc{show}, steps, []applyFunc{restore})
}

// restoreUnchanged puts the reader's own value in the place of each that still is as it was shown.
func (e *emitter) restoreUnchanged(own, plain record.Record) applyFunc {
	st := e.attempt.stream
	origins := st.origins(e.attempt.source, e.schema)
	maker, _ := st.Reads.VerbatimGiver.(connector.VerbatimMaker)
	var restored record.Record // the row may be the function's own
	return func(row record.Record) (record.Record, error) {
		if len(row) != len(origins) {
			return row, nil // conform says so
		}
		restored = append(restored[:0], row...)
		for j, i := range origins {
			switch column := &e.schema[j]; {
			case !column.Native.Verbatim:
			case i >= 0 && row[j] == plain[i]:
				restored[j] = own[i]
			default: // conform leaves verbatim columns alone
				v, err := e.convert(row[j], column)
				if err != nil {
					return nil, connector.BadRow(column.Name, err)
				}
				if maker != nil {
					v = maker.MakeVerbatim(v)
				}
				restored[j] = v
			}
		}
		return restored, nil
	}
}

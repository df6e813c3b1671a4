package engine

import (
	"errors"
	"slices"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/record"
)

// A bad row's old one stays in a mirror's target, which takes its key. For a row that never gets through the
// transforms, that is taken to be the key that was read, as long as they change that of no other row.

// traceKey finds the target's key in the source, and watches what the transforms do to it.
func (e *emitter) traceKey() {
	st, source, sifter := e.attempt.stream, e.attempt.source, e.attempt.sifter
	_, partial := connector.ColumnsRead(source, st.Env, st.Transforms...)
	from := slices.Clone(sifter.Key)
	for i, at := range sifter.Key {
		if !partial {
			from[i] = source.Index(e.schema[at].Name)
		}
		if from[i] < 0 || from[i] >= len(source) {
			return
		}
	}
	if e.keyFrom = from; len(st.Transforms) == 0 || !st.Env.Lenient {
		return
	}
	read := make(record.Record, len(from))
	remember := func(row record.Record) (record.Record, error) {
		for i, column := range from {
			read[i] = row[column]
		}
		return row, nil
	}
	compare := func(row record.Record) (record.Record, error) {
		sifter.Witness(!slices.EqualFunc(sifter.Key, read, func(at int, v record.Value) bool { return at < len(row) && row[at] == v }))
		return row, nil
	}
	e.steps = slices.Concat([]applyFunc{remember}, e.steps, []applyFunc{compare})
}

// spare keeps a bad row's old one from being deleted.
func (e *emitter) spare(stage string, original record.Record, reason error) error {
	if e.attempt.sifter == nil {
		return nil
	}
	return e.attempt.sifter.Spare(e.keyOfBad(stage, original, reason))
}

// keyOfBad returns nil unless the fault is known to lie outside the key.
func (e *emitter) keyOfBad(stage string, original record.Record, reason error) (key record.Record) {
	source := e.attempt.source
	if len(original) != len(source) {
		return nil
	}
	if stage == stageReader {
		cause, named := errors.AsType[*connector.RowError](reason)
		if !named || source.Index(cause.Column) < 0 || slices.Contains(e.keyFrom, source.Index(cause.Column)) {
			return nil
		}
	}
	for _, from := range e.keyFrom {
		v, err := original[from], error(nil)
		if !source[from].Native.Verbatim {
			v, err = e.convert(v, &source[from])
		}
		if err != nil || v.IsNull() {
			return nil
		}
		key = append(key, v)
	}
	return key
}

package engine

import (
	"slices"
	"strings"
	"time"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/pipe"
	"github.com/rowhaul/haul/record"
)

// noteKeyChanged is stored with a split's commit, so that whichever process publishes knows of it.
const noteKeyChanged = "rows whose key a function has changed"

// keyPart is a column of one of the source's keys: where the source and the load have it, and whether a transform says that it changes it.
type keyPart struct {
	from, at int
	changed  bool
}

// sourceKeys returns the primary and unique keys of the source that the load has whole.
func (st *stream) sourceKeys(source, load record.Schema) (keys [][]keyPart) {
	_, partial := connector.ColumnsRead(source, st.Env, st.Transforms...)
	add := func(inKey func(record.Column) bool) {
		var key []keyPart
		for i, column := range source {
			if !inKey(column) {
				continue
			}
			at := i
			if !partial {
				at = load.Index(column.Name)
			}
			if at < 0 || at >= len(load) {
				return
			}
			key = append(key, keyPart{i, at, partial && typeOf(column) != typeOf(load[at])})
		}
		if key != nil {
			keys = append(keys, key)
		}
	}
	if source.Key() != nil {
		add(func(c record.Column) bool { return c.Key > 0 })
	}
	for bit := uint32(1); bit != 0; bit <<= 1 {
		add(func(c record.Column) bool { return c.Unique&bit != 0 })
	}
	return keys
}

// watchKeys notes the rows whose key is changed by a function, which cannot say so beforehand.
func (e *emitter) watchKeys(steps []applyFunc) []applyFunc {
	st, source := e.attempt.stream, e.attempt.source
	if _, partial := connector.ColumnsRead(source, st.Env, st.Transforms...); partial {
		return steps
	}
	parts := slices.Concat(st.sourceKeys(source, e.schema)...)
	if len(parts) == 0 {
		return steps
	}
	read := make(record.Record, len(source))
	remember := func(row record.Record) (record.Record, error) {
		for _, p := range parts {
			read[p.from] = row[p.from]
		}
		return row, nil
	}
	compare := func(row record.Record) (record.Record, error) {
		if slices.ContainsFunc(parts, func(p keyPart) bool { return p.at < len(row) && row[p.at] != read[p.from] }) {
			e.Note(noteKeyChanged, 1)
		}
		return row, nil
	}
	return slices.Concat([]applyFunc{remember}, steps, []applyFunc{compare})
}

// keysWithin returns those of the source's keys that a target's key has whole.
func keysWithin(keys [][]keyPart, merging connector.Comparison) [][]keyPart {
	outside := func(p keyPart) bool { return !slices.Contains(merging.Key, p.at) }
	return slices.DeleteFunc(slices.Clone(keys), func(key []keyPart) bool { return slices.ContainsFunc(key, outside) })
}

// mayCollide reports whether a target's key holds some of the source's, and none that is sure to keep its rows apart.
// If it holds none, the job merges by a key of its own choice.
func mayCollide(held [][]keyPart, load, target record.Schema, merging connector.Comparison, zone *time.Location, changed bool) bool {
	atRisk := func(p keyPart) bool {
		var to record.Column
		if p.at < len(target) {
			to = target[p.at]
		}
		return changed || p.changed || !keepsApart(load[p.at], to, merging.Columns[p.at], zone)
	}
	return len(held) > 0 && !slices.ContainsFunc(held, func(key []keyPart) bool { return !slices.ContainsFunc(key, atRisk) })
}

// keepsApart reports whether the types alone show that different values stay different.
func keepsApart(from, to record.Column, form connector.Form, zone *time.Location) bool {
	text := func(kind record.Kind) bool { return kind == record.KindString || kind == record.KindBytes }
	number := func(kind record.Kind) bool { return kind == record.KindLong || kind == record.KindDecimal }
	converts := form.Normalize != nil || form.Stored != nil
	switch {
	case from.Ambiguous:
		return false
	case from.Kind == record.KindNull && from.Native.Type == "":
		return false
	case from.Kind == record.KindNull: // a store that declares such a column says if it has fractions or several types, and gives text a collation
		return from.Native.Verbatim || from.Collation == "" && form.Stored == nil && (text(form.Kind) || number(form.Kind) || form.Kind == record.KindNull)
	case text(from.Kind):
		return text(form.Kind) && (!converts || strings.EqualFold(from.Native.Type, "uuid")) // which has one spelling
	case to.Native.Type != "" && strings.EqualFold(from.Native.Type, to.Native.Type):
		return true
	case from.Kind == record.KindLong && (form.Kind == record.KindLong || form.Kind == record.KindString):
		return true
	case (converts || from.Kind != form.Kind) && !pipe.HoldsAll(from, to): // the job may round
		return false
	case from.Zoned:
		return form.Kind == record.KindInstant
	case from.Kind.HasDay() && form.Kind.HasDay() && (from.Kind == record.KindInstant) != (form.Kind == record.KindInstant):
		start, end := time.Now().In(zone).ZoneBounds()
		return start.IsZero() && end.IsZero() // no hour is repeated or skipped
	}
	return from.Kind == form.Kind || number(from.Kind) && number(form.Kind) || from.Kind.HasDay() && form.Kind.HasDay()
}

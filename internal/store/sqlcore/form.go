package sqlcore

import (
	"slices"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/connector/table"
	"github.com/rowhaul/haul/record"
)

// Storage says what a column makes of the values that it is given, and how verification can find them.
type Storage struct {
	table.Storage
	// Searchable means that a literal finds a value, though the column is not [Column.Ordered].
	Searchable bool
	// Caveat, if any, is logged when the comparison may fail for a right copy.
	Caveat string
}

// notCompared is the form of a column whose values the database supplies.
var notCompared = haul.Form{Normalize: func(haul.Value) haul.Value { return haul.Null() }}

// notWritten is the form of a column that is read back as NULL. Unlike with notCompared, its value is no reason to write a row.
var notWritten = haul.Form{Stored: notCompared.Normalize}

// Chain returns the function that applies first and then second. Either may be nil.
func Chain(first, second func(haul.Value) haul.Value) func(haul.Value) haul.Value {
	switch {
	case first == nil:
		return second
	case second == nil:
		return first
	}
	return func(v haul.Value) haul.Value { return second(first(v)) }
}

// Plain implements [connector.VerbatimGiver] for a dialect that has that method.
func (r *reader) Plain(column int, kind haul.Kind, v haul.Value) haul.Value {
	if giver, ok := r.dialect.(connector.VerbatimGiver); ok {
		if kind == haul.KindNull && r.hasOnlyDates(column) {
			kind = haul.KindDateTime
		}
		return giver.Plain(column, kind, v)
	}
	return v
}

// hasOnlyDates reports whether a column's kind is open only because its shards have different kinds of date.
func (r *reader) hasOnlyDates(column int) bool {
	return len(r.sources) > 1 && !slices.ContainsFunc(r.sources, func(s *source) bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return column < len(s.schema) && !s.schema[column].Kind.HasDay()
	})
}

// TakesVerbatim implements [connector.VerbatimTaker] for a dialect that has that method.
func (w *writer) TakesVerbatim(column int, from record.Native) bool {
	taker, ok := w.dialect.(connector.VerbatimTaker)
	return ok && taker.TakesVerbatim(column, from)
}

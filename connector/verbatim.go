package connector

import "github.com/rowhaul/haul/record"

// VerbatimTaker is a [Writer] that takes the values which only its own kind of store can hold, such as
// a zero date. A reader emits such a value as another kind than its column's: as text, say.
// For any other writer, that value is converted or makes a bad row.
type VerbatimTaker interface {
	// TakesVerbatim is asked of each column that has a [record.Native], unless a [PartialTransform] changes it.
	// For an incremental load's cursor, from is Verbatim already: the job had to give it a kind, which is no wish to convert it.
	// If it answers true, the column is Verbatim in the load's schema, and a [Sink] gets its values as
	// the reader emits them.
	TakesVerbatim(column int, from record.Native) bool
}

// IsVerbatim reports whether the values of a column reach a [VerbatimTaker] as they are emitted.
// It is for a reader that would otherwise change or reject them.
func IsVerbatim(out Emitter, column int) bool {
	run, ok := out.(interface{ IsVerbatim(column int) bool })
	return ok && run.IsVerbatim(column)
}

// VerbatimGiver is a [Reader] that emits a value in another form when its column [IsVerbatim].
// What a transform puts in such a column reaches the writer plain, unless the reader is a [VerbatimMaker].
type VerbatimGiver interface {
	// Plain returns what the reader emits for other writers in place of v, or v if it has no such form.
	// Transforms and incremental loads look at that. It is called from several goroutines at once.
	Plain(column int, kind record.Kind, v record.Value) record.Value
}

// VerbatimMaker is a [VerbatimGiver] whose plain values could be taken for the other form, as text could for JSON.
type VerbatimMaker interface {
	VerbatimGiver
	// MakeVerbatim returns the other form of a plain value that a transform has made.
	MakeVerbatim(plain record.Value) record.Value
}

package connector

import "github.com/rowhaul/haul/record"

// VerbatimTaker is a [Writer] that takes the values which only its own kind of store can hold, such as
// a zero date. A reader emits such a value as another kind than its column's: as text, say.
// For any other writer, that value is converted or makes a bad row.
type VerbatimTaker interface {
	// TakesVerbatim is asked of each column that has a [record.Native], unless the stream has
	// transforms or the column is an incremental load's cursor. If it answers true, the column is
	// Verbatim in the load's schema, and a [Sink] gets its values as the reader emits them.
	TakesVerbatim(column int, from record.Native) bool
}

// IsVerbatim reports whether the values of a column reach a [VerbatimTaker] as they are emitted.
// It is for a reader that would otherwise change or reject them.
func IsVerbatim(out Emitter, column int) bool {
	run, ok := out.(interface{ IsVerbatim(column int) bool })
	return ok && run.IsVerbatim(column)
}

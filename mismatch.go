package haul

import "github.com/rowhaul/haul/run"

// What [errors.AsType] can find in an error that has [ErrMismatch].
type (
	// MismatchError says which rows of a target differ from its source.
	MismatchError = run.MismatchError
	// RowDifference is a key under which source and target differ.
	RowDifference = run.RowDifference
)

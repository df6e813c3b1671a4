// Package rawrow lets a reader name the columns of a bad row that it could not cut into them.
package rawrow

// Error is the reason for such a row.
type Error struct {
	Err error
	// Columns are those that the row should have had, in its own file's order.
	Columns []string
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

package connector

import "context"

// StateStore keeps one job's state between processes, as a list of entries. Each is one line of JSON
// with no secret in it. Calls come one at a time, and a change must be durable when its call returns.
type StateStore interface {
	// Lock takes the store for one run, until unlock is called or the process dies.
	// If another run has it, Lock fails at once.
	Lock(ctx context.Context) (unlock func() error, err error)
	// Load returns the entries in order. It leaves out a last one whose Append was cut off.
	Load(ctx context.Context) ([][]byte, error)
	// Replace atomically makes entry the only one, or empties the store if entry is nil.
	// It is called between Load and the first Append.
	Replace(ctx context.Context, entry []byte) error
	// Append adds an entry.
	Append(ctx context.Context, entry []byte) error
}

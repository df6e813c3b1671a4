package run

import "errors"

var (
	// ErrErrorLimit is in the error of a run that rejected more rows than its [ErrorLimit] allows.
	ErrErrorLimit = errors.New("too many bad rows")
	// ErrMismatch is in the error of a verification that found the target to differ.
	ErrMismatch = errors.New("the target differs from the source")
	// ErrJobChanged is in the error of a job whose state holds another job's unfinished run.
	ErrJobChanged = errors.New("the state holds an unfinished run of a different job")
	// ErrNotEmpty is in the error of a job that requires empty targets, and would add to one that has rows or cannot be counted.
	ErrNotEmpty = errors.New("the target is not known to be empty")
)

package step

// JointError is the error of a step that one writer has taken for all the job's writers of its type.
// It names the targets itself, and says what has become of them.
type JointError struct{ Err error }

func (e JointError) Error() string { return e.Err.Error() }
func (e JointError) Unwrap() error { return e.Err }

package step

import "github.com/rowhaul/haul/connector"

// JointError is the error of a switch that one writer has made for several.
// It names their targets itself, and says what has become of them.
type JointError struct {
	Err error
	For []connector.Switcher
}

func (e JointError) Error() string { return e.Err.Error() }
func (e JointError) Unwrap() error { return e.Err }

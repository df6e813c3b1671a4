package engine

import (
	"errors"
	"sync"
)

// rootCause finds the failure that explains a run's others. The split that fails first may be the
// last to say so: it cleans up beforehand, and others can fail meanwhile for want of what it held.
type rootCause struct {
	mu    sync.Mutex
	order int64
	err   error
}

// consider takes a split's error, with its place among the session's faults.
func (c *rootCause) consider(order int64, err error) {
	// A split may be ended just after noting a fault, and then has only the other's failure to tell.
	_, ended := errors.AsType[firstFailure](err)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err == nil || order < c.order && !ended {
		c.order, c.err = order, err
	}
}

// noteFault gives the attempt its place among the session's faults, before any cleaning up.
func (a *attempt) noteFault() { a.faultOrder.CompareAndSwap(0, a.session.faults.Add(1)) }

// firstFailure ends the other splits, and hides its class so that their outcomes do not seem unknown too.
type firstFailure struct{ error }

package engine

import (
	"errors"
	"sync"
)

// rootCause picks the error to show when several splits fail. The split that failed first may report last,
// because it cleans up first, and meanwhile others can fail as a result.
type rootCause struct {
	mu    sync.Mutex
	order int64
	err   error
}

// consider takes a split's error. order says when it happened, among all errors of the session.
func (c *rootCause) consider(order int64, err error) {
	// A split may be ended just after noting a fault, and then has only the other's failure to tell.
	_, ended := errors.AsType[firstFailure](err)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err == nil || order < c.order && !ended {
		c.order, c.err = order, err
	}
}

// noteFault records when the attempt failed, before any cleaning up.
func (a *attempt) noteFault() { a.faultOrder.CompareAndSwap(0, a.session.faults.Add(1)) }

// firstFailure ends the other splits, and hides its class so that their outcomes do not seem unknown too.
type firstFailure struct{ error }

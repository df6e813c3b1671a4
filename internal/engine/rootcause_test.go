package engine

import (
	"errors"
	"fmt"
	"testing"
)

// No connector can force this order: the other split must fail between two statements of attempt.fail.
func TestASplitThatAnotherEndedIsNotBlamedThoughItsFaultCameFirst(t *testing.T) {
	var blamed rootCause
	cause := errors.New("the cause")
	blamed.consider(2, cause)
	blamed.consider(1, fmt.Errorf("split 1: %w", firstFailure{cause}))
	if !errors.Is(blamed.err, cause) {
		t.Errorf("blamed %q, which has lost the class of its cause", blamed.err)
	}
}

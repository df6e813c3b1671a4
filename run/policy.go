package run

import (
	"math"
	"time"
)

// Unlimited as [ErrorLimit.Rows] allows any number of bad rows, unless they leave nothing to write.
const Unlimited = math.MaxInt64

// ErrorLimit says how many bad rows a job may leave out. Its zero value allows none.
// If both fields are set, both must hold.
//
// A job past its limit publishes nothing, but splits already committed to a table stay there.
type ErrorLimit struct {
	// Rows is a count. The job stops as soon as it is passed.
	Rows int64
	// Fraction is a share of the rows read, from 0 to 1. It is checked at the end, for the job and for each of its tables.
	Fraction float64
}

// Retry is a policy of pauses that double, with jitter.
type Retry struct {
	// Attempts is the most tries at one split. The default is 4; 1 turns retries off.
	Attempts int
	// Backoff is the first pause, by default 500 ms. Pauses grow up to MaxBackoff, by default 30 s.
	Backoff, MaxBackoff time.Duration
}

// VerifyOptions adjusts haul.Verify.
type VerifyOptions struct {
	// Rejected holds the copy's bad rows. Those that the writer rejected are not expected in the target.
	Rejected []Rejection
	// ByKey looks only at the source's keys, for a target that holds other rows too.
	ByKey bool
}

package run_test

import (
	"fmt"

	"github.com/rowhaul/haul/run"
)

func ExampleLimiter_SetRate() {
	limiter := run.NewLimiter(run.Rate{Rows: 1000})
	// Give it to any number of jobs, and loosen it while they run.
	limiter.SetRate(run.Rate{Rows: 50_000})
	fmt.Println(limiter.Rate().Rows)
	// Output: 50000
}

package testenv

import (
	"testing"
	"time"
)

// Eventually repeats try until it returns true, and ends the test if it has not within two minutes.
func Eventually(t testing.TB, what string, try func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !try(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

// Package testenv gives tests the servers and tools that scripts/servers.sh sets up.
package testenv

import (
	"os"
	"testing"
)

// Get returns the variable HAUL_TEST_<name>. Without it the test is skipped, or fails where
// HAUL_TEST_REQUIRED says that every server must be there, as in CI.
func Get(t testing.TB, name string) string {
	t.Helper()
	value := os.Getenv("HAUL_TEST_" + name)
	switch {
	case value != "":
	case os.Getenv("HAUL_TEST_REQUIRED") != "":
		t.Fatalf("HAUL_TEST_%s is not set", name)
	default:
		t.Skipf("HAUL_TEST_%s is not set; `make test` starts the servers", name)
	}
	return value
}

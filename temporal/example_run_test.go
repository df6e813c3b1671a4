package temporal_test

import (
	"testing"

	"github.com/rowhaul/haul/internal/test/testenv"
)

func TestExample(t *testing.T) {
	t.Setenv("TEMPORAL_ADDRESS", testenv.Get(t, "TEMPORAL"))
	testenv.RunExample(t, Example, "10000 rows in 4 splits\n")
}

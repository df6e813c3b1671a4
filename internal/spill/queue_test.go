package spill_test

import (
	"os"
	"strings"
	"testing"

	"github.com/rowhaul/haul/internal/spill"
)

func TestQueueKeepsTheOrderBeyondItsMemory(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	var q spill.Queue[string]
	item := func(i int) string { return strings.Repeat("x", i) }
	const items = 3000
	for i := range items {
		if err := q.Add(item(i), i); err != nil {
			t.Fatal(err)
		}
	}
	seen := 0
	err := q.Each(func(got string) error {
		if got != item(seen) {
			t.Fatalf("item %d has %d bytes", seen, len(got))
		}
		seen++
		return nil
	})
	q.Close()
	if left, _ := os.ReadDir(dir); err != nil || seen != items || len(left) > 0 || !q.Empty() {
		t.Errorf("saw %d items and left %v: %v", seen, left, err)
	}
}

func TestQueueSaysWhyItCannotSpill(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir()+"/missing")
	var q spill.Queue[int]
	if err := q.Add(1, 1<<30); err != nil {
		t.Fatal(err)
	}
	if err := q.Add(2, 1); err == nil || !strings.Contains(err.Error(), "temporary file") {
		t.Errorf("got %v", err)
	}
}

package connector

import (
	"context"

	"github.com/rowhaul/haul/record"
)

// Mirrorer is a [Verifier] that can make its target equal to the source by writing only what differs.
// The engine compares the two, and gives the sinks the rows that are new or changed, each of which takes
// the place of the one with its [Comparison.Key]. If there is no such key, the sinks get every row,
// and the writer replaces all that the target has.
//
// ReadBack, with no receipts, and FindKeys give what the target shows at the time. If the load has several
// targets, a split of ReadBack's reader has the number of its target as [Split.Table], counting each [Place] once.
// A writer that stages its rows must be a [Switcher], and delete before it writes.
type Mirrorer interface {
	// Mirrors reports whether the writer is set to mirror. It must not connect.
	Mirrors() bool
	// Delete names rows that the source no longer has, by their keys as ReadBack gives them. table is a
	// [Split.Table] that is written to their target. It is called after the splits and before the load is switched
	// or published, and a resumed run may name a key again. It must not keep the keys.
	Delete(ctx context.Context, load Load, table int, keys []record.Record) error
}

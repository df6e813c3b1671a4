package connector

import (
	"context"

	"github.com/rowhaul/haul/record"
)

// Mirrorer is a [Verifier] that can make its target equal to the source by writing only what differs.
// The engine compares the two, and gives the sinks the rows that are new or changed, each of which takes
// the place of the one with its [Comparison.Key]. If there is no such key, the sinks get every row,
// and the writer replaces all that the target has.
type Mirrorer interface {
	// Mirrors reports whether the writer is set to mirror. It must not connect.
	Mirrors() bool
	// Delete names rows that the source no longer has, by their keys as ReadBack gives them. It is called
	// after the splits and before the load is switched or published, and a resumed run may name a key again.
	Delete(ctx context.Context, load Load, keys []record.Record) error
}

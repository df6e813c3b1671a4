package connector

import (
	"context"

	"github.com/rowhaul/haul/record"
)

// Verifier is a [Writer] whose target can be read back, for haul.Job.Verify and haul.Verify.
type Verifier interface {
	// Comparison says how the load is compared with the target. It follows Prepare, except under
	// haul.Verify, where the load has no token and was neither checked nor prepared.
	Comparison(ctx context.Context, load Load) (Comparison, error)
	// ReadBack returns a reader with a column for each of the load's, in order. It gives the rows
	// that these commits stored, which are not published yet. If receipts is nil, it gives all
	// that the target shows.
	ReadBack(ctx context.Context, load Load, receipts []Receipt) (Reader, error)
}

// KeyFinder is a [Verifier] that can look rows up by [Comparison.Key], and so can verify a load
// into a target that holds other rows too.
type KeyFinder interface {
	// FindKeys calls found with each row that has one of the keys, in the form of ReadBack's rows.
	// table is the [Split.Table] that the keys were written for, or -1 for any.
	FindKeys(ctx context.Context, load Load, table int, keys []record.Record, found func(record.Record) error) error
}

// Comparison says how written rows and rows read back are compared. Under its zero value, all
// that ReadBack gives must equal what was written, once it is converted to the load's kinds.
type Comparison struct {
	// Columns is empty, or has an entry for each of the load's.
	Columns []Form
	// Key holds the positions of a unique key whose values are never NULL. It lets a mismatch be placed.
	Key []int
	// ByKey looks up each split's keys after its commit, in place of reading all back. It needs a [KeyFinder].
	ByKey bool
	// AfterPublish is for a target that shows nothing until then.
	AfterPublish bool
}

// Form is the shape in which one column's values are compared, on both sides. It declares the
// conversions that the writer makes on purpose.
type Form struct {
	// Stored, if not nil, comes first, and only for the rows that are written: it returns what the
	// target gives back for a value. It is for a conversion that must not be made twice, such as
	// spelling. It sees NULL too, and is called from many goroutines.
	Stored func(record.Value) record.Value
	// Kind is what values are converted to. The default is the load's. Written values go through the
	// job's [record.Notation] on the way, unless there is a Stored.
	Kind record.Kind
	// Normalize, if not nil, maps values that the target does not tell apart to one, such as JSON
	// with and without blanks. It sees each value, NULL too, before its conversion to Kind and again
	// after it. It is called from many goroutines.
	Normalize func(record.Value) record.Value
	// Label, if not nil, is for a column of the key whose values hold more than the key, or cannot be read by a person.
	// It comes last, and returns what a difference is named by. It is called from many goroutines.
	Label func(record.Value) record.Value
}

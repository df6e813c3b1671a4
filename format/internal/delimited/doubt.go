package delimited

import (
	"fmt"

	"github.com/rowhaul/haul/format"
)

// A delimiter in a value makes a row wider, so with no header the commonest width may be the wrong one.
// A narrower row that has all the selected fields is then the good one, and must not be the one rejected.

// Needed is the width of the narrowest row that has the selected columns. It is zero if they are all, or none.
func Needed(req format.Request) int {
	if len(req.Columns) == 0 {
		return 0
	}
	return req.Columns[len(req.Columns)-1] + 1
}

// TooMany reports whether so many of the sampled rows are narrower that they are no mishap.
func TooMany(narrower, sampled int) bool { return narrower*10 > sampled }

// Doubt explains why a narrower row ends the read.
func Doubt(fields, usual int) error {
	return fmt.Errorf(`the row has %d fields, enough for the listed columns, and others have %d, so which are right cannot be told: `+
		`a delimiter in a value, as in 1,000, needs quotes; if the listed columns are in their places in all rows, give the reader "ragged": true`, fields, usual)
}

// rowWidth is a line and its number of fields.
type rowWidth struct {
	line   int64
	fields int
}

// narrowRows collects those with least to most fields, unless they are pieces of a row with line breaks in it.
type narrowRows struct {
	usual, least, most int
	// cut means that the present run of narrow rows may have begun in an earlier part.
	cut bool

	// The present run has so many delimiters, and pending rows that may count.
	delimiters, pending int
	// mixed means that not all of its rows fit exactly, as good ones would.
	mixed bool

	count int
	first rowWidth
}

func (n *narrowRows) add(row rowWidth) {
	if row.fields >= n.usual {
		n.endRun()
		return
	}
	if row.fields >= n.least && row.fields <= n.most {
		n.pending++
		if n.count == 0 && n.pending == 1 {
			n.first = row
		}
	}
	n.delimiters, n.mixed = n.delimiters+row.fields-1, n.mixed || row.fields != n.least
	if n.mixed && n.delimiters == n.usual-1 {
		n.delimiters, n.pending, n.mixed = 0, 0, false
	}
}

// endRun counts the rows that did not add up to a whole one.
func (n *narrowRows) endRun() {
	if !n.cut || n.delimiters >= n.usual {
		n.count += n.pending
	}
	n.delimiters, n.pending, n.mixed, n.cut = 0, 0, false, false
}

func (n *narrowRows) doubt() error { return &lineError{n.first.line, Doubt(n.first.fields, n.usual)} }

// mayDoubt reports whether only a vote has decided a width that is more than the job needs.
func (r *decoder) mayDoubt() bool {
	needed := Needed(r.req)
	return r.header == nil && len(r.Names) == 0 && r.knownWidth == 0 && !r.Ragged && needed > 0 && needed < r.usual
}

// checkSample fails if a sampled row fits the selected columns exactly, or if many have them and are narrower.
func (r *decoder) checkSample() error {
	needed := Needed(r.req)
	exact, enough := narrowRows{usual: r.usual, least: needed, most: needed}, narrowRows{usual: r.usual, least: needed, most: r.usual}
	for _, row := range r.sampled {
		exact.add(row)
		enough.add(row)
	}
	if r.allSampled {
		exact.endRun()
		enough.endRun()
	}
	switch {
	case exact.count > 0:
		return exact.doubt()
	case TooMany(enough.count, len(r.sampled)):
		return enough.doubt()
	}
	return nil
}

package verify

import (
	"fmt"
	"strings"

	"github.com/rowhaul/haul/record"
	"github.com/rowhaul/haul/run"
)

// maxRangesNamed keeps the error of a target that differs everywhere short.
const maxRangesNamed = 3

// Mismatch says how the rows that were read back differ from those wanted, if they do.
func (c *Comparer) Mismatch(got *Digest, want Digest) error {
	wanted := want.Rows
	want.Merge(got, -1)
	switch differences := want.differences(); {
	case got.Rows != wanted:
		return fmt.Errorf("%w: it has %d rows and should have %d%s", run.ErrMismatch, got.Rows, wanted, c.locate(differences))
	case len(differences) > 0:
		return fmt.Errorf("%w: it has the right number of rows, %d, but not the same rows%s", run.ErrMismatch, wanted, c.locate(differences))
	}
	return nil
}

// locate names the ranges of keys that differ.
func (c *Comparer) locate(differences [][2]uint64) string {
	if len(c.Key) == 0 || len(differences) == 0 {
		return ""
	}
	kind := c.Columns[c.Key[0]].Kind
	if kind == record.KindNull || kind == record.KindDouble {
		return ""
	}
	var ranges []string
	for _, r := range differences[:min(len(differences), maxRangesNamed)] {
		ranges = append(ranges, fmt.Sprintf("from %s to %s", spellOrdinal(r[0], kind), spellOrdinal(r[1], kind)))
	}
	if more := len(differences) - len(ranges); more > 0 {
		ranges = append(ranges, fmt.Sprintf("and in %d more ranges", more))
	}
	return fmt.Sprintf("; look where %s is %s", c.Load.Schema[c.Key[0]].Name, strings.Join(ranges, ", "))
}

package table

import (
	"fmt"
	"slices"
)

// Mode says what becomes of the rows that are in the table already. The first four concern a new row whose primary or unique key is there.
type Mode int

// The modes. Their numbers are part of stored identities, and so never change.
const (
	Insert  Mode = iota // it is a bad row
	Ignore              // it is left out, and counted as ignored
	Replace             // it takes the place of the whole old row
	Update              // its columns are set in the old row: an upsert
	Refresh             // all old rows give way to the new ones at one moment, and stay if the run fails
	Mirror              // as Refresh, but only the rows that differ are written or deleted
)

func (m Mode) String() string {
	if m < Insert || m > Mirror {
		return fmt.Sprint(int(m))
	}
	return [...]string{"insert", "ignore", "replace", "update", "refresh", "mirror"}[m]
}

// Check fails unless m is among the modes that a store supports.
func (m Mode) Check(supported ...Mode) error {
	if !slices.Contains(supported, m) {
		return fmt.Errorf("the write mode %v is not supported: use one of %v", m, supported)
	}
	return nil
}

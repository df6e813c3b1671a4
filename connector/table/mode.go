package table

import (
	"fmt"
	"slices"
)

// Mode says what becomes of a row whose primary or unique key is in the table already.
type Mode int

// The modes. Their numbers are part of stored identities, and so never change.
const (
	Insert  Mode = iota // it is a bad row
	Ignore              // it is left out, and counted as ignored
	Replace             // it takes the place of the whole old row
	Update              // its columns are set in the old row: an upsert
)

func (m Mode) String() string {
	if m < Insert || m > Update {
		return fmt.Sprint(int(m))
	}
	return [...]string{"insert", "ignore", "replace", "update"}[m]
}

// Check fails unless m is among the modes that a store supports.
func (m Mode) Check(supported ...Mode) error {
	if !slices.Contains(supported, m) {
		return fmt.Errorf("the write mode %v is not supported: use one of %v", m, supported)
	}
	return nil
}

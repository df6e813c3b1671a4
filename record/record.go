package record

import (
	"fmt"
)

// Record is one row: a value for each column of its [Schema], in order.
type Record []Value

// Row builds a record from Go values, as [ValueOf] converts them. It is meant for tests and
// literals, and panics on a value that ValueOf refuses.
func Row(values ...any) Record {
	record := make(Record, len(values))
	for i, x := range values {
		v, err := ValueOf(x)
		if err != nil {
			panic(fmt.Sprintf("haul.Row: value %d: %v", i, err))
		}
		record[i] = v
	}
	return record
}

// Clone returns a record that shares no memory with r, and so may outlive r's batch.
func (r Record) Clone() Record {
	if r == nil {
		return nil
	}
	clone := make(Record, len(r))
	for i, v := range r {
		clone[i] = v.Clone()
	}
	return clone
}

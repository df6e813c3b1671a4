package haultest

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/reader"
)

// mirror inserts, changes and deletes rows in the source, and requires that only those are written.
func (s writerSuite) mirror(t *testing.T) error {
	target := s.newTarget(t, s.data.Schema)
	if target.Mirror == nil {
		t.Skip("the target has no Mirror")
	}
	all := s.data.Records
	part := len(all) / 4
	first, second := all[:len(all)-part], slices.Clone(all[part:])
	changed := 0
	for i := range part {
		if row := slices.Concat(second[i][:1], all[i][1:]); !slices.EqualFunc(row, second[i], haul.Value.Equal) {
			second[i] = row
			changed++
		}
	}
	run := func(rows []haul.Record, allowEmpty bool) (haul.Report, error) {
		return haul.Run(t.Context(), haul.Job{Reader: reader.Memory(s.data.Schema, rows...), Writer: target.Mirror, Workers: 2, Verify: true, AllowEmpty: allowEmpty})
	}
	for i, night := range []struct {
		rows             []haul.Record
		written, deleted int
	}{{first, len(first), 0}, {second, part + changed, part}, {second, 0, 0}, {nil, 0, len(second)}} {
		if night.rows == nil {
			if _, err := run(nil, false); err == nil {
				return errors.New("an empty source was mirrored without AllowEmpty")
			}
		}
		report, err := run(night.rows, night.rows == nil)
		if err == nil {
			err = holds(t, target, Table{s.data.Schema, night.rows})
		}
		// Two values that the store does not tell apart need no write.
		if err == nil && (report.Written > int64(night.written) || report.Deleted != int64(night.deleted)) {
			err = fmt.Errorf("wrote %d rows and deleted %d, want %d and %d", report.Written, report.Deleted, night.written, night.deleted)
		}
		if err != nil {
			return fmt.Errorf("run %d: %w", i+1, err)
		}
	}
	return nil
}

package history

import (
	"fmt"
	"slices"
	"time"

	"github.com/rowhaul/haul"
)

// readOld returns what a refresh or a mirror finds in its target.
func (m *month) readOld(target string) ([]stored, error) {
	if !m.atOnce {
		return nil, nil
	}
	return m.read(target)
}

// compareFailed requires that a run which failed has left exactly the old rows, or the new.
func (m *month) compareFailed(target string, old []stored, since time.Time) error {
	rows, err := m.read(target)
	if err != nil {
		return err
	}
	if slices.Equal(rows, old) {
		m.tally["failed and left the old rows"]++
		return nil
	}
	if m.files != nil && m.remote { // files are moved one by one there, the new before the old
		for _, was := range old {
			now := m.rows[was.id]
			if !now.deleted && !now.bad && !now.changed.After(since) && !slices.ContainsFunc(rows, func(r stored) bool { return r.id == was.id }) {
				return fmt.Errorf("a gap: %v", now)
			}
		}
		return nil
	}
	m.tally["failed and left the new rows"]++
	if err := m.compare(target, since); err != nil {
		return fmt.Errorf("neither the old rows nor the new: %w", err)
	}
	return nil
}

// compareMirrored requires that the old rows of bad ones have stayed and, of an undisturbed run, that it has written no more than it had to.
func (m *month) compareMirrored(target string, old []stored, report haul.Report, undisturbed bool) error {
	rows, err := m.read(target)
	if err != nil {
		return err
	}
	var unchanged, deleted int64
	for _, was := range old {
		at := slices.IndexFunc(rows, func(r stored) bool { return r.id == was.id })
		switch bad := m.rows[was.id].bad; {
		case at < 0 && bad:
			return fmt.Errorf("the old row of a bad one is deleted: %v", m.rows[was.id])
		case at < 0:
			deleted++
		case rows[at] == was && !bad:
			unchanged++
		}
	}
	if undisturbed && (report.Unchanged != unchanged || report.Deleted != deleted) {
		return fmt.Errorf("miscounted: %+v, with %d rows unchanged and %d deleted", report.Counts, unchanged, deleted)
	}
	return nil
}

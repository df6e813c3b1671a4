package verify

import (
	"context"
	"slices"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/spill"
	"github.com/rowhaul/haul/record"
)

// deleteKeys is how many keys a writer is asked to delete at once.
const deleteKeys = 1000

// Mirror finds out how a target that has a key must change to equal its source.
type Mirror struct {
	*Comparer
	store spill.Store
	// targets has the number of the target for each of the source's tables, or is nil if there is only one.
	targets []int
	// blind are the columns that are not compared.
	blind []int

	old   *ledger // the target's rows, or nil until they are read
	index *index
	gone  *ledger // those of them that the last Survey has found gone
}

// NewMirror is given the number of the target for each of the source's tables, or nil if there is only one.
func (c *Comparer) NewMirror(targets []int) *Mirror {
	m := &Mirror{Comparer: c, targets: targets}
	for i, form := range c.Columns {
		if form.Normalize != nil && form.Normalize(record.Long(1)).IsNull() && form.Normalize(record.String("1")).IsNull() {
			m.blind = append(m.blind, i)
		}
	}
	return m
}

// Close frees what was kept of the rows.
func (m *Mirror) Close() { m.store.Close() }

// HasRead reports whether ReadTarget has succeeded.
func (m *Mirror) HasRead() bool { return m.old != nil }

// ReadTarget has read give a writer all of the target's rows. No Sifter may be in use.
func (m *Mirror) ReadTarget(read func(connector.Writer) error) error {
	old := newLedger(&m.store)
	err := read(recorder{m.target, func(_ context.Context, split connector.Split) recording {
		p := &page{to: old}
		if m.targets != nil {
			p.target = split.Table
		}
		return recording{commit: p.commit, write: func(batch []record.Record) error {
			for _, row := range batch {
				e := m.target.locateKey(p.target, row)
				e.row = m.target.hash(row)
				if err := p.add(e, row, m.Key, false, nil); err != nil {
					return err
				}
			}
			return nil
		}}
	}})
	if err == nil {
		m.old, m.index = old, nil
	}
	return err
}

// Index lets sifters use the rows that ReadTarget has read, in place of looking their keys up.
func (m *Mirror) Index(ctx context.Context) (err error) {
	if m.index == nil {
		m.index, err = newIndex(ctx, m.old)
	}
	return err
}

// Survey is what stands between the target and the source, once the rows that differ are written.
type Survey struct {
	// Old counts the target's rows, and Gone those among them whose keys the source does not have.
	Old, Gone int64
	// Untold counts the bad rows whose keys are not known, so that any gone row may be theirs.
	Untold int64
	// Wiped is a source's table whose target has rows and was given none, or -1.
	Wiped int
	// Repeated is a key that two of the source's rows have, or nil.
	Repeated record.Record
}

// Survey compares the target's keys with a whole reading of the source. Those of other readings stay too.
func (m *Mirror) Survey(ctx context.Context, whole *Keys, others ...*Keys) (Survey, error) {
	s := Survey{Old: m.old.total(), Untold: whole.untold, Wiped: -1}
	if whole.transformed && (whole.witnessed == 0 || whole.moved > 0) {
		s.Untold += whole.guessed
	}
	for target, rows := range m.old.rows {
		if rows > 0 && whole.rows[target] == 0 {
			s.Wiped = max(s.Wiped, m.tableOf(target))
		}
	}
	ledgers := []*ledger{m.old, whole.ledger}
	for _, keys := range others {
		ledgers = append(ledgers, keys.ledger)
	}
	m.gone = newLedger(&m.store)
	gone := page{to: m.gone} // with no notes of its own
	err := join(ctx, func(groups []group) error {
		if !slices.ContainsFunc(groups[1:], func(g group) bool { return g.count > 0 }) {
			s.Gone += groups[0].count
			if gone.entries = append(gone.entries, groups[0].entries...); len(gone.entries) >= runEntries {
				return gone.flush()
			}
		}
		if groups[1].count < 2 || s.Repeated != nil {
			return nil
		}
		return m.lookAtRepeats(&s, whole.ledger, groups[1].entries)
	}, ledgers...)
	if err != nil {
		return s, err
	}
	return s, gone.commit()
}

func (m *Mirror) tableOf(target int) int { return max(slices.Index(m.targets, target), 0) }

// lookAtRepeats goes by the keys themselves, since among a billion two hashes may well be equal.
func (m *Mirror) lookAtRepeats(s *Survey, source *ledger, entries []entry) error {
	var met []note
	for _, e := range entries {
		n, err := source.read(e, len(m.Key))
		if err != nil {
			return err
		}
		same := func(other note) bool {
			for i, column := range m.Key {
				if !m.canonical(column, n.key[i]).Equal(m.canonical(column, other.key[i])) {
					return false
				}
			}
			return n.target == other.target
		}
		switch {
		case n.bad: // a reader may have left another row's key in it
			s.Untold++
		case slices.ContainsFunc(n.key, record.Value.IsNull): // the writer has rejected it
		case slices.ContainsFunc(met, same):
			for i, column := range m.Key {
				if label := m.Columns[column].Label; label != nil {
					n.key[i] = label(m.canonical(column, n.key[i]))
				}
			}
			s.Repeated = n.key
			return nil
		default:
			met = append(met, n)
		}
	}
	return nil
}

// KeyNames returns the names of the key's columns.
func (m *Mirror) KeyNames() []string { return m.names(m.Key) }

// EachGone gives use the keys that the last Survey has found gone, in batches for one of the source's tables, and counts them.
func (m *Mirror) EachGone(ctx context.Context, use func(table int, keys []record.Record) error) (gone int64, _ error) {
	batches := make([][]record.Record, max(len(m.targets), 1))
	err := join(ctx, func(groups []group) error {
		for _, e := range groups[0].entries {
			n, err := m.old.read(e, len(m.Key))
			if err != nil {
				return err
			}
			gone++
			if batches[n.target] = append(batches[n.target], n.key); len(batches[n.target]) == deleteKeys {
				if err := use(m.tableOf(n.target), batches[n.target]); err != nil {
					return err
				}
				batches[n.target] = nil
			}
		}
		return nil
	}, m.gone)
	for target, keys := range batches {
		if err == nil && len(keys) > 0 {
			err = use(m.tableOf(target), keys)
		}
	}
	return gone, err
}

package verify

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/record"
)

// Keys is what one reading of a mirror's source has met, in the attempts that committed.
type Keys struct {
	*ledger
	mirror      *Mirror
	transformed bool
	splits      map[int]bool
	commits     int
	badRows
}

// badRows tells whether the keys of the rows that never reached the writer are known.
type badRows struct {
	// guessed counts those whose key is taken to be the one that was read, and untold the others.
	guessed, untold int64
	// witnessed counts the rows that the transforms have passed on, and moved those whose key they changed.
	witnessed, moved int64
}

// NewKeys begins a reading of the source, through transforms or not.
func (m *Mirror) NewKeys(transformed bool) *Keys {
	return &Keys{ledger: newLedger(&m.store), mirror: m, transformed: transformed, splits: map[int]bool{}}
}

// Whole reports whether that many splits have committed, each of them once.
func (k *Keys) Whole(splits int) bool { return len(k.splits) == splits && k.commits == splits }

// Open lets k stand as the writer of a reading for nothing but the keys, which its sifters take.
func (k *Keys) Open(context.Context, connector.Task) (connector.Sink, error) {
	return recorderSink{k.mirror.Comparer, recording{func([]record.Record) error { return nil }, func() error { return nil }}}, nil
}

// WriterTraits lets a split be redone.
func (*Keys) WriterTraits() connector.WriterTraits { return connector.WriterTraits{Atomic: true} }

// Sifter notes the keys of one attempt's rows, and tells which rows the target has already. A nil one passes all rows.
type Sifter struct {
	*Mirror
	ctx     context.Context
	keys    *Keys
	split   connector.Split
	written *Tracker
	passAll bool
	changed []record.Record

	mu     sync.Mutex // bad rows come from the reader's goroutine
	page   page
	cursor *cursor // nil if keys are looked up in the target
	bad    badRows
}

// Sift begins an attempt. written, if not nil, is told of the old rows that stay for bad ones.
// With passAll, no row is taken for unchanged.
func (k *Keys) Sift(ctx context.Context, split connector.Split, written *Tracker, passAll bool) *Sifter {
	m := k.mirror
	s := &Sifter{Mirror: m, ctx: ctx, keys: k, split: split, written: written, passAll: passAll, page: page{to: k.ledger}}
	if m.targets != nil {
		s.page.target = m.targets[split.Table]
	}
	if m.index != nil {
		s.cursor = m.index.open()
	}
	return s
}

// Changed returns those of the rows that must be written. The result lasts until the next call.
func (s *Sifter) Changed(batch []record.Record) (_ []record.Record, err error) {
	if s == nil {
		return batch, nil
	}
	var found map[uint64]entry
	if !s.passAll {
		if found, err = s.lookUp(batch); err != nil {
			return nil, err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.changed = s.changed[:0]
	for _, row := range batch {
		e := s.locateKey(s.page.target, row)
		if err := s.page.add(e, row, s.Key, false, nil); err != nil {
			return nil, err
		}
		if !s.passAll {
			old, has, err := s.oldRow(e, found)
			if err != nil {
				return nil, err
			}
			if has && old.row == s.hash(row) && !slices.ContainsFunc(s.blind, func(column int) bool { return !row[column].IsNull() }) {
				continue
			}
		}
		s.changed = append(s.changed, row)
	}
	return s.changed, nil
}

// lookUp asks the target for the rows' keys, unless there is an index.
func (s *Sifter) lookUp(rows []record.Record) (map[uint64]entry, error) {
	if s.cursor != nil {
		return nil, nil
	}
	found := make(map[uint64]entry, len(rows))
	err := s.findRows(s.ctx, s.split.Table, rows, func(row record.Record) error {
		e := s.target.locateKey(s.page.target, row)
		e.row = s.target.hash(row)
		found[e.key] = e
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("compare rows with the target: %w", err)
	}
	return found, nil
}

func (s *Sifter) oldRow(key entry, found map[uint64]entry) (old entry, has bool, _ error) {
	if s.cursor != nil {
		return s.cursor.find(key)
	}
	old, has = found[key.key]
	return old, has, nil
}

// Rejected takes a row that Changed has passed and that is not written, so that its old one stays.
func (s *Sifter) Rejected(row record.Record) error {
	if s == nil || s.written == nil || len(row) != len(s.Columns) {
		return nil
	}
	found, err := s.lookUp([]record.Record{row})
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	old, has, err := s.oldRow(s.locateKey(s.page.target, row), found)
	if has {
		s.written.keep(old)
	}
	return err
}

// Spare takes the key, as it was read, of a bad row that never reached Changed. It is nil if it is not known.
func (s *Sifter) Spare(key record.Record) error {
	if key == nil {
		s.bad.untold++
		return nil
	}
	s.bad.guessed++
	row := make(record.Record, len(s.Columns))
	for i, column := range s.Key {
		row[column] = key[i]
	}
	if err := s.Rejected(row); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.page.add(s.locateKey(s.page.target, row), row, s.Key, true, nil)
}

// Witness is told of each row that the transforms pass on, and whether they have changed its key.
func (s *Sifter) Witness(moved bool) {
	if s.bad.witnessed++; moved {
		s.bad.moved++
	}
}

// Commit adds the attempt's keys to those of its reading.
func (s *Sifter) Commit() error {
	if s == nil {
		return nil
	}
	k := s.keys
	if err := s.page.commit(); err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.commits++
	k.splits[s.split.Index] = true
	k.badRows = badRows{k.guessed + s.bad.guessed, k.untold + s.bad.untold, k.witnessed + s.bad.witnessed, k.moved + s.bad.moved}
	return nil
}

// Close ends the attempt.
func (s *Sifter) Close() {
	if s != nil && s.cursor != nil {
		s.cursor.close()
	}
}

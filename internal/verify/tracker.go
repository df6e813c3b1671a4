package verify

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/rowhaul/haul/internal/spill"
	"github.com/rowhaul/haul/record"
	"github.com/rowhaul/haul/run"
)

const (
	// lookUpKeys is how many keys the target is asked for at once.
	lookUpKeys = 1000
	// maxMisses ends the search for keys in a target that plainly differs.
	maxMisses = 100_000
)

// Tracker follows the rows of one attempt. A nil one does nothing.
type Tracker struct {
	*Comparer
	mu     sync.Mutex
	digest Digest
	// Only when comparing by key: what to look up, and the hashes of the rejected rows among it.
	keys     spill.Queue[keyBatch]
	rejected map[uint64]int
}

type keyBatch struct {
	Hashes []uint64
	Keys   []byte // packed
}

// Track begins to follow an attempt.
func (c *Comparer) Track() *Tracker { return &Tracker{Comparer: c} }

// Add takes rows that are about to be written.
func (t *Tracker) Add(batch []record.Record) error {
	if t == nil || len(batch) == 0 {
		return nil
	}
	if err := t.checkWidth(batch[0]); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.digest.Rows += int64(len(batch))
	if !t.ByKey {
		for _, row := range batch {
			t.digest.add(t.ordinal(row), t.hash(row))
		}
		return nil
	}
	for part := range slices.Chunk(batch, lookUpKeys) {
		keys := keyBatch{Hashes: make([]uint64, len(part))}
		for i, row := range part {
			keys.Hashes[i] = t.hash(row)
			for _, column := range t.Key {
				keys.Keys = record.Record{t.sought(column, row[column])}.Pack(keys.Keys)
			}
		}
		if err := t.keys.Add(keys, len(keys.Keys)+8*len(part)); err != nil {
			return err
		}
	}
	return nil
}

// Remove takes back a row that the writer rejected.
func (t *Tracker) Remove(row record.Record) {
	if t == nil || len(row) != len(t.Columns) {
		return // it then shows as a difference
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.digest.Rows--
	if !t.ByKey {
		t.digest.add(t.ordinal(row), -t.hash(row))
		return
	}
	if t.rejected == nil {
		t.rejected = map[uint64]int{}
	}
	t.rejected[t.hash(row)]++
}

// keep takes a row of a mirror's target that stays in the place of a bad one.
func (t *Tracker) keep(old entry) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.digest.Rows++
	t.digest.add(old.ordinal, old.row)
}

// Encode returns the digest for the split's commit.
func (t *Tracker) Encode() []byte {
	if t == nil {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.digest.Encode()
}

// LookUp compares the rows with those that the target has under their keys. It allows that many to differ.
func (t *Tracker) LookUp(ctx context.Context, table int, allowed int64) error {
	if t == nil || !t.ByKey {
		return nil
	}
	// A row that differs may have been replaced by a later one with its key, which then clears the miss.
	misses := map[string]int{}
	seen := 0
	err := t.keys.Each(func(batch keyBatch) error {
		cells := make(record.Record, len(batch.Hashes)*len(t.Key))
		if _, err := cells.Unpack(batch.Keys); err != nil {
			return err
		}
		var keys []record.Record
		var hashes []uint64
		for i, hash := range batch.Hashes {
			if t.rejected[hash] > 0 {
				t.rejected[hash]--
				continue
			}
			keys, hashes = append(keys, cells[i*len(t.Key):][:len(t.Key):len(t.Key)]), append(hashes, hash)
		}
		stored, err := t.find(ctx, table, keys)
		for i, key := range keys {
			seen++
			if !stored[hashes[i]] {
				misses[fmt.Sprintf("%q", key)] = seen
			} else if len(misses) > 0 {
				delete(misses, fmt.Sprintf("%q", key))
			}
		}
		if err == nil && int64(len(misses)) > maxMisses+allowed {
			return t.missed(misses)
		}
		return err
	})
	if err == nil && int64(len(misses)) > allowed {
		return t.missed(misses)
	}
	return err
}

func (t *Tracker) find(ctx context.Context, table int, keys []record.Record) (map[uint64]bool, error) {
	stored := make(map[uint64]bool, len(keys))
	if len(keys) == 0 {
		return stored, nil
	}
	err := t.findKeys(ctx, table, keys, func(row record.Record) error {
		stored[t.target.hash(row)] = true
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("verify: %w", err)
	}
	return stored, nil
}

func (t *Tracker) missed(misses map[string]int) error {
	var first string
	for key, order := range misses {
		if first == "" || order < misses[first] {
			first = key
		}
	}
	return fmt.Errorf("%w: at least %d of the rows are missing or changed, the first where %v is %.200s", run.ErrMismatch, len(misses), t.names(t.Key), first)
}

// Close frees the keys.
func (t *Tracker) Close() {
	if t != nil {
		t.keys.Close()
	}
}

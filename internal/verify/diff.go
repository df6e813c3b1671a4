package verify

import (
	"context"
	"encoding/binary"
	"maps"
	"slices"
	"sort"
	"sync"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/spill"
	"github.com/rowhaul/haul/record"
)

// cellHashBytes is how much of each value's hash is kept, to tell which columns of a row differ.
const cellHashBytes = 4

// Diff finds the rows behind a mismatch, from a second reading of both sides.
type Diff struct {
	*Comparer
	store spill.Store
	// pairBy is the target's key, or else the source's.
	pairBy []int
	// ranges are those of the digests that differ, or nil. The rows outside them are passed over.
	ranges   [][2]uint64
	rejected map[uint64]int

	mu        sync.Mutex
	want, got side
}

type side struct {
	*ledger
	digest  Digest
	columns []uint64 // the sums of their values' hashes
}

// NewDiff is given the digests that differ, and the rows that the target should lack. got is nil for a comparison by key.
func (c *Comparer) NewDiff(want, got *Digest, rejected []record.Record) *Diff {
	d := &Diff{Comparer: c, pairBy: c.Key, rejected: map[uint64]int{}}
	for _, s := range []*side{&d.want, &d.got} {
		s.ledger, s.columns = newLedger(&d.store), make([]uint64, len(c.Columns))
	}
	if len(c.Key) == 0 {
		for _, name := range c.Load.Schema.Key() {
			d.pairBy = append(d.pairBy, c.Load.Schema.Index(name))
		}
	}
	if got != nil {
		rest := *want
		rest.Merge(got, -1)
		d.ranges = rest.differences()
	}
	for _, row := range rejected {
		d.rejected[c.hash(row)]++
	}
	return d
}

// Close frees what was kept of the rows.
func (d *Diff) Close() { d.store.Close() }

// Source returns the writer for the source's rows, in one split. In a comparison by key, it looks up the target's too.
func (d *Diff) Source() connector.Writer {
	return recorder{d.Comparer, func(ctx context.Context, _ connector.Split) recording {
		source, target := d.newSheet(d.Comparer, &d.want), d.newSheet(d.target, &d.got)
		source.skip = maps.Clone(d.rejected)
		write := func(batch []record.Record) error {
			if err := source.write(batch); err != nil || !d.ByKey {
				return err
			}
			return d.findRows(ctx, -1, batch, target.add)
		}
		return recording{write, func() error {
			if err := source.commit(); err != nil {
				return err
			}
			return target.commit()
		}}
	}}
}

// SourceIs reports whether the source has given the rows of that digest.
func (d *Diff) SourceIs(rows *Digest) bool { return d.Mismatch(&d.want.digest, *rows) == nil }

// Target returns the writer for the rows that are read back.
func (d *Diff) Target() connector.Writer {
	return recorder{d.target, func(context.Context, connector.Split) recording {
		target := d.newSheet(d.target, &d.got)
		return recording{target.write, target.commit}
	}}
}

// sheet is one attempt's part of a side.
type sheet struct {
	*Comparer
	diff    *Diff
	to      *side
	skip    map[uint64]int
	page    page
	digest  Digest
	columns []uint64
	values  record.Record
	hashes  []byte
}

func (d *Diff) newSheet(c *Comparer, to *side) *sheet {
	n := len(c.Columns)
	return &sheet{Comparer: c, diff: d, to: to, page: page{to: to.ledger}, columns: make([]uint64, n), values: make(record.Record, n)}
}

func (s *sheet) write(batch []record.Record) error {
	for _, row := range batch {
		if err := s.add(row); err != nil {
			return err
		}
	}
	return nil
}

func (s *sheet) add(row record.Record) error {
	at, hash := s.ordinal(row), s.hash(row)
	if s.skip[hash] > 0 {
		s.skip[hash]--
		return nil
	}
	s.digest.Rows++
	s.digest.add(at, hash)
	if ranges := s.diff.ranges; ranges != nil {
		if i := sort.Search(len(ranges), func(i int) bool { return ranges[i][1] >= at }); i == len(ranges) || ranges[i][0] > at {
			return nil
		}
	}
	s.hashes = s.hashes[:0]
	for i := range row {
		s.values[i] = s.canonical(i, row[i])
		cell := record.Hash(0).Add(&s.values[i]).Sum()
		s.columns[i] += cell
		s.hashes = binary.LittleEndian.AppendUint32(s.hashes, uint32(cell))
	}
	pairBy := s.diff.pairBy
	if len(pairBy) == 0 {
		return s.page.add(entry{key: hash, row: hash}, nil, nil, false, nil)
	}
	key := record.Hash(keySeed)
	for _, column := range pairBy {
		if label := s.Columns[column].Label; label != nil {
			s.values[column] = label(s.values[column])
		}
		key = key.Add(&s.values[column])
	}
	return s.page.add(entry{ordinal: ordinal(s.values[pairBy[0]]), key: key.Sum(), row: hash}, s.values, pairBy, false, s.hashes)
}

func (s *sheet) commit() error {
	s.diff.mu.Lock()
	defer s.diff.mu.Unlock()
	s.to.digest.Merge(&s.digest, 1)
	for i, sum := range s.columns {
		s.to.columns[i] += sum
	}
	return s.page.commit()
}

// changedColumns compares the hashes that two notes have of their rows' values.
func (d *Diff) changedColumns(a, b []byte) (names []string) {
	for i, column := range d.Load.Schema {
		if from, to := i*cellHashBytes, (i+1)*cellHashBytes; !slices.Equal(a[from:to], b[from:to]) {
			names = append(names, column.Name)
		}
	}
	return names
}

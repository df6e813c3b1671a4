package verify

import (
	"context"
	"errors"
	"maps"
	"sync"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/record"
)

// Digester is a writer that sums up its rows, or looks them up in the target.
type Digester struct {
	*Comparer
	table    int
	allowed  int64          // rows that the target may lack
	rejected map[uint64]int // the hashes of rows that it must lack; only for a source of one split

	mu    sync.Mutex
	total Digest
}

// SourceDigester returns a writer for the source's rows of a table, or of any if that is -1. The target may lack that many.
func (c *Comparer) SourceDigester(table int, allowed int64) *Digester {
	return &Digester{Comparer: c, table: table, allowed: allowed, rejected: map[uint64]int{}}
}

// TargetDigester returns a writer for the rows that are read back.
func (c *Comparer) TargetDigester() *Digester { return &Digester{Comparer: c.target} }

// Exclude names a row that the copy rejected, and that the target must therefore lack.
func (d *Digester) Exclude(row record.Record) { d.rejected[d.hash(row)]++ }

// Sum returns the digest of the committed rows.
func (d *Digester) Sum() *Digest { return &d.total }

// WriterTraits lets a split be redone.
func (*Digester) WriterTraits() connector.WriterTraits { return connector.WriterTraits{Atomic: true} }

// TakesVerbatim asks for the values in the form in which the copy had them.
func (d *Digester) TakesVerbatim(column int, from record.Native) bool {
	return d.takesVerbatim(column, from)
}

// Open begins a split.
func (d *Digester) Open(_ context.Context, task connector.Task) (connector.Sink, error) {
	return digestSink{d, task, d.Track(), maps.Clone(d.rejected)}, nil
}

type digestSink struct {
	to       *Digester
	tally    connector.Tally
	rows     *Tracker
	rejected map[uint64]int
}

// Write matches the known bad rows with those that it is given, so that one reported twice is left out once.
func (s digestSink) Write(_ context.Context, batch []record.Record) error {
	err := s.rows.Add(batch)
	for i := 0; err == nil && i < len(batch) && len(s.rejected) > 0; i++ {
		if hash := s.rows.hash(batch[i]); s.rejected[hash] > 0 {
			s.rejected[hash]--
			s.rows.Remove(batch[i])
			err = s.tally.Reject(batch[i], errors.New("the copy rejected it"))
		}
	}
	return err
}

func (s digestSink) Commit(ctx context.Context) (connector.Receipt, error) {
	if err := s.rows.LookUp(ctx, s.to.table, s.to.allowed); err != nil {
		return nil, err
	}
	s.rows.Close()
	s.to.mu.Lock()
	defer s.to.mu.Unlock()
	s.to.total.Merge(&s.rows.digest, 1)
	return nil, nil
}

func (s digestSink) Abort(context.Context) error {
	s.rows.Close()
	return nil
}

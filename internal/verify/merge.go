package verify

import (
	"container/heap"
	"context"

	"github.com/rowhaul/haul/internal/spill"
)

const (
	// mergeBytes is shared out among the runs of a ledger while they are merged.
	mergeBytes = 16 << 20
	// groupEntries bounds the entries that are kept of those with one key.
	groupEntries = 64
)

// runReader is at one entry of a run.
type runReader struct {
	head   entry
	rest   sorted
	buffer []byte
	next   int
}

// advance reads that many entries ahead, and reports false at the end.
func (r *runReader) advance(store *spill.Store, ahead int) (bool, error) {
	if r.next*entryBytes == len(r.buffer) {
		n := min(ahead, r.rest.entries)
		if n == 0 {
			return false, nil
		}
		if cap(r.buffer) < n*entryBytes {
			r.buffer = make([]byte, n*entryBytes)
		}
		r.buffer, r.next = r.buffer[:n*entryBytes], 0
		if err := store.Get(r.buffer, r.rest.at); err != nil {
			return false, err
		}
		r.rest = sorted{r.rest.at + int64(len(r.buffer)), r.rest.entries - n}
	}
	r.head = entryAt(r.buffer, r.next)
	r.next++
	return true, nil
}

// merger gives a ledger's entries in order. It is a heap of the runs, but for the one that is being read.
type merger struct {
	store   *spill.Store
	ahead   int
	current *runReader // nil at the end
	waiting []*runReader
}

func (m *merger) Len() int           { return len(m.waiting) }
func (m *merger) Less(i, j int) bool { return m.waiting[i].head.compare(m.waiting[j].head) < 0 }
func (m *merger) Swap(i, j int)      { m.waiting[i], m.waiting[j] = m.waiting[j], m.waiting[i] }
func (m *merger) Push(r any)         { m.waiting = append(m.waiting, r.(*runReader)) }

func (m *merger) Pop() any {
	last := m.waiting[len(m.waiting)-1]
	m.waiting = m.waiting[:len(m.waiting)-1]
	return last
}

func (l *ledger) merge() (*merger, error) {
	m := &merger{store: l.store, ahead: min(max(mergeBytes/entryBytes/(len(l.runs)+1), 32), 2048)}
	for _, run := range l.runs {
		r := &runReader{rest: run}
		if _, err := r.advance(l.store, 1); err != nil {
			return nil, err
		}
		heap.Push(m, r)
	}
	m.takeFirst()
	return m, nil
}

func (m *merger) takeFirst() {
	if m.current = nil; len(m.waiting) > 0 {
		m.current = heap.Pop(m).(*runReader)
	}
}

func (m *merger) advance() error {
	switch more, err := m.current.advance(m.store, m.ahead); {
	case err != nil:
		return err
	case !more:
		m.takeFirst()
	case len(m.waiting) > 0 && m.waiting[0].head.compare(m.current.head) < 0:
		m.current, m.waiting[0] = m.waiting[0], m.current
		heap.Fix(m, 0)
	}
	return nil
}

// group is a ledger's entries with one key: how many there are, and the first of them.
type group struct {
	count   int64
	entries []entry
}

// join calls each for every key that any of the ledgers has, in order, with a group for each ledger.
func join(ctx context.Context, each func([]group) error, ledgers ...*ledger) (err error) {
	mergers, groups := make([]*merger, len(ledgers)), make([]group, len(ledgers))
	for i, l := range ledgers {
		if mergers[i], err = l.merge(); err != nil {
			return err
		}
	}
	for keys := 0; ; keys++ {
		if keys%runEntries == 0 && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		var first *entry
		for _, m := range mergers {
			if m.current != nil && (first == nil || m.current.head.compare(*first) < 0) {
				first = &m.current.head
			}
		}
		if first == nil {
			return nil
		}
		key := *first
		for i, m := range mergers {
			g := &groups[i]
			g.count, g.entries = 0, g.entries[:0]
			for m.current != nil && m.current.head.compare(key) == 0 {
				if g.count++; g.count <= groupEntries {
					g.entries = append(g.entries, m.current.head)
				}
				if err := m.advance(); err != nil {
					return err
				}
			}
		}
		if err := each(groups); err != nil {
			return err
		}
	}
}

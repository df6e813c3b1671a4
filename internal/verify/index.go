package verify

import (
	"context"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/rowhaul/haul/internal/spill"
)

const (
	// Blocks have blockEntries, or more if there would otherwise be more than maxBlocks of them.
	blockEntries = 128
	maxBlocks    = 1 << 20
	// cacheBytes bounds the blocks that are kept for a source which is not read in the order of its keys.
	cacheBytes = 128 << 20
)

// index finds the entries of a ledger by key. Only the first of each block is in memory.
type index struct {
	store  *spill.Store
	blocks []block

	mu      sync.Mutex
	cursors int
	cache   *blockCache // nil while there are no cursors, as a job may have an index for each of its tables
}

type block struct {
	ordinal, key uint64
	sorted
}

type blockCache struct {
	blocks []atomic.Pointer[[]byte]
	bytes  atomic.Int64
}

func newIndex(ctx context.Context, l *ledger) (*index, error) {
	x, size := &index{store: l.store}, max(blockEntries, int(l.total()/maxBlocks))
	var pending []byte
	stored := 0 // blocks
	flush := func() error {
		at, err := l.store.Put(pending)
		for ; stored < len(x.blocks); stored++ {
			x.blocks[stored].at += at
		}
		pending = pending[:0]
		return err
	}
	err := join(ctx, func(groups []group) error {
		e := groups[0].entries[0]
		if len(x.blocks) == 0 || x.blocks[len(x.blocks)-1].entries == size {
			if len(pending) >= runNoteBytes {
				if err := flush(); err != nil {
					return err
				}
			}
			x.blocks = append(x.blocks, block{e.ordinal, e.key, sorted{at: int64(len(pending))}})
		}
		if groups[0].count > 1 {
			e.row = 0 // equal to no row, so that it is written
		}
		x.blocks[len(x.blocks)-1].entries++
		pending = e.appendTo(pending)
		return nil
	}, l)
	if err != nil {
		return nil, err
	}
	return x, flush()
}

// cursor is one goroutine's place in an index.
type cursor struct {
	*index
	shared       *blockCache
	block, next  int
	data, buffer []byte
}

func (x *index) open() *cursor {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.cursors++; x.cache == nil {
		x.cache = &blockCache{blocks: make([]atomic.Pointer[[]byte], len(x.blocks))}
	}
	return &cursor{index: x, shared: x.cache, block: -1}
}

func (c *cursor) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cursors--; c.cursors == 0 {
		c.cache = nil
	}
}

func (c *cursor) find(key entry) (_ entry, found bool, _ error) {
	if c.next*entryBytes < len(c.data) {
		if e := entryAt(c.data, c.next); e.compare(key) == 0 {
			c.next++
			return e, true, nil
		}
	}
	at := sort.Search(len(c.blocks), func(i int) bool { return key.compare(entry{ordinal: c.blocks[i].ordinal, key: c.blocks[i].key}) < 0 }) - 1
	if at < 0 {
		return entry{}, false, nil
	}
	if err := c.load(at); err != nil {
		return entry{}, false, err
	}
	c.next, found = sort.Find(len(c.data)/entryBytes, func(i int) int { return key.compare(entryAt(c.data, i)) })
	if !found {
		return entry{}, false, nil
	}
	c.next++
	return entryAt(c.data, c.next-1), true, nil
}

func (c *cursor) load(at int) error {
	if at == c.block {
		return nil
	}
	jumped := at != c.block+1
	c.block, c.data = -1, nil
	if cached := c.shared.blocks[at].Load(); cached != nil {
		c.block, c.data = at, *cached
		return nil
	}
	size := c.blocks[at].entries * entryBytes
	keep := jumped && c.shared.bytes.Load() < cacheBytes
	if keep || cap(c.buffer) < size {
		c.buffer = make([]byte, size)
	}
	if err := c.store.Get(c.buffer[:size], c.blocks[at].at); err != nil {
		return err
	}
	c.block, c.data = at, c.buffer[:size]
	if keep {
		c.shared.blocks[at].Store(new(c.data))
		c.shared.bytes.Add(int64(size))
		c.buffer = nil
	}
	return nil
}

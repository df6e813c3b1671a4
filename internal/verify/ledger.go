package verify

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sync"

	"github.com/rowhaul/haul/internal/spill"
	"github.com/rowhaul/haul/record"
)

const (
	entryBytes = 32
	// runEntries and runNoteBytes bound what a page sorts in memory.
	runEntries   = 1 << 16
	runNoteBytes = 2 << 20
	// keySeed keeps the hash of a key from colliding where that of a row which begins with it does.
	keySeed = 0x6b6579 << 32
)

// entry stands for a row. Entries are in the order of their keys as far as an ordinal tells it,
// so that a source which is read in that order finds them one after the other.
type entry struct {
	ordinal, key, row uint64
	note              int64 // its address
}

func (e entry) compare(other entry) int {
	if e.ordinal != other.ordinal {
		return cmp.Compare(e.ordinal, other.ordinal)
	}
	return cmp.Compare(e.key, other.key)
}

func (e entry) appendTo(data []byte) []byte {
	le := binary.LittleEndian
	return le.AppendUint64(le.AppendUint64(le.AppendUint64(le.AppendUint64(data, e.ordinal), e.key), e.row), uint64(e.note))
}

func entryAt(data []byte, i int) entry {
	le, data := binary.LittleEndian, data[i*entryBytes:][:entryBytes]
	return entry{le.Uint64(data), le.Uint64(data[8:]), le.Uint64(data[16:]), int64(le.Uint64(data[24:]))}
}

// locateKey returns an entry with only the place of a row's key, in one of the load's targets.
func (c *Comparer) locateKey(target int, row record.Record) (e entry) {
	h := record.Hash(keySeed + target)
	for i, column := range c.Key {
		v := &row[column]
		if !c.isCanonical(column, v) {
			v = new(c.canonical(column, *v))
		}
		if i == 0 {
			e.ordinal = ordinal(*v)
		}
		h = h.Add(v)
	}
	e.key = h.Sum()
	return e
}

// note is what is kept of a row beside its entry, and is seldom read.
type note struct {
	key    record.Record
	target int
	bad    bool
	more   []byte
}

// sorted is a run of entries in a store.
type sorted struct {
	at      int64
	entries int
}

// ledger holds the entries of one side's rows, in sorted runs on disk.
type ledger struct {
	store *spill.Store

	mu   sync.Mutex
	runs []sorted
	rows map[int]int64 // the good ones, by target
}

func newLedger(store *spill.Store) *ledger { return &ledger{store: store, rows: map[int]int64{}} }

func (l *ledger) total() (rows int64) {
	for _, n := range l.rows {
		rows += n
	}
	return rows
}

// read returns an entry's note, whose key has that many values.
func (l *ledger) read(e entry, width int) (n note, err error) {
	var size [4]byte
	if err := l.store.Get(size[:], e.note); err != nil {
		return n, err
	}
	data := make([]byte, binary.LittleEndian.Uint32(size[:]))
	if err := l.store.Get(data, e.note+int64(len(size))); err != nil {
		return n, err
	}
	head, length := binary.Uvarint(data)
	n = note{key: make(record.Record, width), target: int(head >> 1), bad: head&1 == 1}
	n.more, err = n.key.Unpack(data[length:])
	return n, err
}

// page collects one attempt's entries, which count only once it commits.
type page struct {
	to     *ledger
	target int

	entries []entry
	notes   []byte
	encoded []byte
	runs    []sorted
	rows    int64
}

func (p *page) add(e entry, row record.Record, key []int, bad bool, more []byte) error {
	head, start := uint64(p.target)<<1, len(p.notes)
	if bad {
		head++
	} else {
		p.rows++
	}
	p.notes = binary.AppendUvarint(append(p.notes, 0, 0, 0, 0), head)
	for _, column := range key {
		p.notes = row[column : column+1].Pack(p.notes)
	}
	p.notes = append(p.notes, more...)
	binary.LittleEndian.PutUint32(p.notes[start:], uint32(len(p.notes)-start-4))
	e.note = int64(start)
	if p.entries = append(p.entries, e); len(p.entries) < runEntries && len(p.notes) < runNoteBytes {
		return nil
	}
	return p.flush()
}

func (p *page) flush() (err error) {
	if len(p.entries) == 0 {
		return nil
	}
	var notes int64 // entries that come from another ledger have their addresses already
	if len(p.notes) > 0 {
		if notes, err = p.to.store.Put(p.notes); err != nil {
			return err
		}
	}
	slices.SortFunc(p.entries, entry.compare)
	p.encoded = slices.Grow(p.encoded[:0], len(p.entries)*entryBytes)
	for _, e := range p.entries {
		e.note += notes
		p.encoded = e.appendTo(p.encoded)
	}
	at, err := p.to.store.Put(p.encoded)
	p.runs = append(p.runs, sorted{at, len(p.entries)})
	p.entries, p.notes = p.entries[:0], p.notes[:0]
	return err
}

func (p *page) commit() error {
	if err := p.flush(); err != nil {
		return err
	}
	p.to.mu.Lock()
	defer p.to.mu.Unlock()
	p.to.runs = append(p.to.runs, p.runs...)
	p.to.rows[p.target] += p.rows
	return nil
}

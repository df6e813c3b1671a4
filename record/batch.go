package record

import "unsafe"

const (
	cellBytes   = int(unsafe.Sizeof(Value{}))
	recordBytes = int(unsafe.Sizeof(Record{}))
)

// Batch holds copies of records in a few large buffers, which it reuses after Reset.
type Batch struct {
	// When a slice grows, earlier records keep the old array alive, so nothing is ever moved.
	records  []Record
	cells    []Value
	text     []byte
	size     int
	capacity int
}

// NewBatch returns a batch that expects about that many bytes of [Batch.Memory]. It grows if it is given more.
func NewBatch(capacity int) *Batch { return &Batch{capacity: capacity} }

// reserve makes room for rows like this one. Growing by steps would take five times the memory.
func (b *Batch) reserve(r Record) {
	text := 0
	for _, v := range r {
		text += len(v.text)
	}
	rows := b.capacity * 9 / 8 / (recordBytes + len(r)*cellBytes + text)
	b.records, b.cells, b.text = make([]Record, 0, rows), make([]Value, 0, rows*len(r)), make([]byte, 0, rows*text)
}

// Add copies r, and all that it borrows.
func (b *Batch) Add(r Record) {
	if b.records == nil {
		b.reserve(r)
	}
	start := len(b.cells)
	b.cells = append(b.cells, r...)
	copied := b.cells[start:len(b.cells):len(b.cells)]
	size := 0
	for i := range copied {
		v := &copied[i]
		size += v.size()
		// An offset is never borrowed. It must stay so, since a sink that keeps a value copies only its Raw bytes.
		if v.text != "" && v.kind < KindDateTime {
			at := len(b.text)
			b.text = append(b.text, v.text...)
			v.text = borrow(b.text[at:])
		}
	}
	b.size += size
	b.records = append(b.records, copied)
}

// Records returns the copies, which last until Reset.
func (b *Batch) Records() []Record { return b.records }

// Size sums the values: the length of strings, bytes and decimals, 1 for a bool, 0 for NULL and 8 for the rest.
func (b *Batch) Size() int { return b.size }

// Memory returns the bytes that the records take up.
func (b *Batch) Memory() int {
	return len(b.records)*recordBytes + len(b.cells)*cellBytes + len(b.text)
}

// Reserved is Memory with the unused part of the text buffer, which may have grown for a huge row.
func (b *Batch) Reserved() int { return b.Memory() - len(b.text) + cap(b.text) }

// Reset empties the batch.
func (b *Batch) Reset() {
	b.records, b.cells, b.text, b.size = b.records[:0], b.cells[:0], b.text[:0], 0
}

package sqlcore

import (
	"slices"
	"sync"
	"unsafe"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/record"
)

const (
	// chunkBytes makes a statement's round trips negligible, and keeps the search for a bad row short.
	// To a server that is far away, that takes farChunkBytes.
	chunkBytes    = 2 << 20
	farChunkBytes = 12 << 20
	// MaxChunkRows is the most rows that a [Loader] is given at once.
	MaxChunkRows = 20_000

	cellBytes = int(unsafe.Sizeof(haul.Value{}))
)

// Rows are consecutive records, and what [Loader.Append] made of them.
type Rows struct {
	cells   []haul.Value
	width   int
	encoded []byte
	offsets []int // where each row starts in encoded, and where the last one ends
}

// Len counts the rows.
func (r Rows) Len() int { return max(len(r.offsets)-1, 0) }

// Record returns one row.
func (r Rows) Record(i int) haul.Record { return r.cells[i*r.width : (i+1)*r.width] }

// Encoded returns the encodings of all the rows, one after another.
func (r Rows) Encoded() []byte { return r.encoded[r.offsets[0]:r.offsets[r.Len()]] }

// Slice returns the rows from one index up to another.
func (r Rows) Slice(from, to int) Rows {
	r.cells, r.offsets = r.cells[from*r.width:to*r.width], r.offsets[from:to+1]
	return r
}

// Pick returns the rows at some places, which are in order.
func (r Rows) Pick(places []int) Rows {
	if len(places) == r.Len() {
		return r
	}
	picked := Rows{width: r.width, cells: make([]haul.Value, 0, len(places)*r.width), offsets: []int{0}}
	for _, i := range places {
		picked.cells, picked.encoded = append(picked.cells, r.Record(i)...), append(picked.encoded, r.Slice(i, i+1).Encoded()...)
		picked.offsets = append(picked.offsets, len(picked.encoded))
	}
	return picked
}

// chunk collects the rows of one statement. It keeps the records, in case one must be rejected.
type chunk struct {
	Rows
	text  []byte
	limit int // bytes
}

var chunks = sync.Pool{New: func() any { return new(chunk) }}

func newChunk(far bool) *chunk {
	c := chunks.Get().(*chunk)
	c.limit = chunkBytes
	if far {
		c.limit = farChunkBytes
	}
	c.cells, c.encoded, c.offsets, c.text = c.cells[:0], c.encoded[:0], append(c.offsets[:0], 0), c.text[:0]
	return c
}

func (c *chunk) add(loader Loader, record haul.Record, task *haul.Task) error {
	encoded, err := loader.Append(c.encoded, record, task)
	if err != nil {
		return err
	}
	c.keep(record, encoded)
	return nil
}

// take copies one of other rows.
func (c *chunk) take(rows Rows, i int) {
	c.keep(rows.Record(i), append(c.encoded, rows.Slice(i, i+1).Encoded()...))
}

// keep is given the chunk's encodings, with the record's at their end.
func (c *chunk) keep(row haul.Record, encoded []byte) {
	var err error
	c.encoded, c.offsets, c.width = encoded, append(c.offsets, len(encoded)), len(row)
	if c.cells == nil {
		c.reserve(row)
	}
	for _, v := range row {
		if raw := v.Raw(); len(raw) > 0 {
			start := len(c.text)
			c.text = append(c.text, raw...)
			if v.IsBitString() {
				v = record.BitString(c.text[start:])
			} else if v.Kind() == haul.KindString {
				v = haul.RawString(c.text[start:])
			} else if v, err = haul.Parse(v.Kind(), c.text[start:], nil); err != nil {
				panic(err) // the text is that of a value of this kind
			}
		}
		c.cells = append(c.cells, v)
	}
}

// reserve makes room for a chunk of rows like its first. Growing by steps would take five times the memory.
func (c *chunk) reserve(first haul.Record) {
	text := 0
	for _, v := range first {
		text += len(v.Raw())
	}
	rows := min(c.limit/(len(first)*cellBytes+text+len(c.encoded)), MaxChunkRows) * 9 / 8
	c.cells, c.text, c.encoded = make([]haul.Value, 0, rows*len(first)), make([]byte, 0, rows*text), slices.Grow(c.encoded, rows*len(c.encoded))
}

func (c *chunk) full() bool {
	return c.Len() >= MaxChunkRows || len(c.cells)*cellBytes+len(c.text)+len(c.encoded) >= c.limit
}

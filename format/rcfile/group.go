package rcfile

import (
	"fmt"

	"github.com/rowhaul/haul/format/internal/hadoopio"
)

// group is a row group: a key that gives every cell's length, then the bytes of each column.
type group struct {
	start     int64
	row, rows int
	columns   []column

	stored, key, cells, plain []byte
}

type column struct {
	selected bool
	stored   int // bytes in the file
	size     int // and decompressed
	lengths  runs
	cells    hadoopio.Buffer
}

func newGroup(width int, selected []int) *group {
	g := &group{columns: make([]column, width)}
	for _, i := range selected {
		g.columns[i].selected = true
	}
	return g
}

func (g *group) place() string { return fmt.Sprintf("row %d of the group at byte %d", g.row, g.start) }

// read loads the selected columns of the next group, having checked that all its lengths agree.
func (g *group) read(s *hadoopio.Stream) error {
	g.start = s.Position()
	size, keySize, keyStored := s.Int(), s.Int(), s.Int()
	g.stored = s.Bytes(g.stored, keyStored)
	g.key = s.Unpack(g.key, g.stored, hadoopio.MaxBlock)
	if s.Err() != nil {
		return s.Err()
	}
	if stored, ok := g.parseKey(); !ok || len(g.key) != keySize || int64(size) != int64(keySize)+stored {
		return hadoopio.Corrupt("the lengths in the group at byte %d do not agree", g.start)
	}
	g.cells = g.cells[:0]
	for i := range g.columns {
		c := &g.columns[i]
		if !c.selected {
			s.Skip(c.stored)
			continue
		}
		room := hadoopio.MaxBlock - len(g.cells)
		if c.size > room {
			return hadoopio.ErrTooLarge
		}
		g.stored = s.Bytes(g.stored, c.stored)
		g.plain = s.Unpack(g.plain, g.stored, room)
		if s.Err() == nil && len(g.plain) != c.size {
			return hadoopio.Corrupt("column %d of the group at byte %d has %d bytes for %d", i, g.start, len(g.plain), c.size)
		}
		g.cells = append(g.cells, g.plain...)
	}
	all := hadoopio.Buffer(g.cells) // cut only now, as it may have moved while it grew
	for i := range g.columns {
		if c := &g.columns[i]; c.selected {
			c.cells, _ = all.Cut(c.size)
		}
	}
	return s.Err()
}

// parseKey returns the bytes that the columns take in the file.
func (g *group) parseKey() (stored int64, ok bool) {
	key := hadoopio.Buffer(g.key)
	ok = true
	number := func() int {
		n, found := key.VInt()
		ok = ok && found && n >= 0
		return n
	}
	g.rows = number()
	for i := 0; i < len(g.columns) && ok; i++ {
		c := &g.columns[i]
		c.stored, c.size = number(), number()
		lengths, found := key.Cut(number())
		c.lengths = runs{rest: lengths}
		ok = ok && found && c.lengths.addUpTo(g.rows, c.size)
		stored += int64(c.stored)
	}
	return stored, ok && len(key) == 0
}

func (c *column) next() []byte {
	if c.lengths.left == 0 {
		c.lengths.advance()
	}
	c.lengths.left--
	cell, _ := c.cells.Cut(c.lengths.length) // addUpTo has checked them
	return cell
}

// runs holds the lengths of a column's cells. A negative number ^n repeats the last one n more times.
type runs struct {
	rest         hadoopio.Buffer
	length, left int
}

func (r *runs) advance() bool {
	n, ok := r.rest.VInt()
	if n < 0 {
		r.left = ^n
	} else {
		r.length, r.left = n, 1
	}
	return ok && r.left > 0
}

func (r runs) addUpTo(rows, size int) bool {
	rowsLeft, sizeLeft := int64(rows), int64(size)
	for len(r.rest) > 0 && rowsLeft > 0 && sizeLeft >= 0 {
		if !r.advance() {
			return false
		}
		rowsLeft -= int64(r.left)
		sizeLeft -= int64(r.left) * int64(r.length)
	}
	return len(r.rest) == 0 && rowsLeft == 0 && sizeLeft == 0
}

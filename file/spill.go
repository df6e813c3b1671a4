package file

import (
	"io"
	"slices"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/spill"
)

const (
	spillMemory = 8 << 20
	replayRows  = 1024
)

// piles keeps rows for later: in memory, and beyond spillMemory in one temporary file on
// this machine.
type piles struct {
	held []*pile // those with rows in memory
	size int     // of those rows

	file spill.File

	chunk []byte
	cells haul.Record
	batch []haul.Record
}

// pile is the packed rows of one partition.
type pile struct {
	extents []extent
	rows    []byte
}

type extent struct{ start, end int64 }

func (s *piles) add(p *pile, record haul.Record) {
	before := len(p.rows)
	if before == 0 {
		s.held = append(s.held, p)
	}
	p.rows = record.Pack(p.rows)
	s.size += len(p.rows) - before
}

// relieve moves the rows to the file if they take too much memory.
func (s *piles) relieve() error {
	if s.size < spillMemory {
		return nil
	}
	for _, p := range s.held {
		start := s.file.Size()
		if _, err := s.file.Write(p.rows); err != nil {
			return err
		}
		p.extents, p.rows = append(p.extents, extent{start, s.file.Size()}), nil
	}
	s.held, s.size = s.held[:0], 0
	return s.file.Flush()
}

// replay hands a pile's rows to use, in the order in which they were added.
func (s *piles) replay(p *pile, width int, use func([]haul.Record) error) error {
	for _, e := range p.extents {
		size := int(e.end - e.start)
		s.chunk = slices.Grow(s.chunk[:0], size)[:size]
		if _, err := io.ReadFull(s.file.Section(e.start, e.end), s.chunk); err != nil {
			return err
		}
		if err := s.decode(s.chunk, width, use); err != nil {
			return err
		}
	}
	return s.decode(p.rows, width, use)
}

func (s *piles) decode(rows []byte, width int, use func([]haul.Record) error) (err error) {
	s.cells = slices.Grow(s.cells[:0], replayRows*width)[:replayRows*width]
	for len(rows) > 0 && err == nil {
		s.batch = s.batch[:0]
		for len(rows) > 0 && len(s.batch) < replayRows {
			row := s.cells[len(s.batch)*width:][:width]
			if rows, err = row.Unpack(rows); err != nil {
				return err
			}
			s.batch = append(s.batch, row)
		}
		err = use(s.batch)
	}
	return err
}

func (s *piles) close() { s.file.Close() }

package odps

import (
	"errors"
	"io"
	"strings"

	"github.com/klauspost/compress/s2"

	"github.com/rowhaul/haul/internal/spill"
)

const snappyHeader = "\xff\x06\x00\x00sNaPpY"

// spool is a temporary file of Snappy frames. Blocks wait there, so that they can be large, and be
// sent again, at no cost in memory. Frames stand alone, so those of many blocks can be mixed.
type spool struct {
	spill.File
	compressor *s2.Writer
}

type extent struct{ start, end int64 }

func newSpool(dir string) *spool {
	s := &spool{File: spill.File{Dir: dir}}
	s.compressor = s2.NewWriter(&s.File, s2.WriterSnappyCompat(), s2.WriterConcurrency(1))
	return s
}

// add compresses raw, and returns the extents with its place added.
func (s *spool) add(extents []extent, raw []byte) ([]extent, error) {
	start := max(s.Size(), int64(len(snappyHeader)))
	_, err := s.compressor.Write(raw)
	if err == nil {
		err = s.compressor.Flush()
	}
	if n := len(extents); n > 0 && extents[n-1].end == start {
		start, extents = extents[n-1].start, extents[:n-1]
	}
	return append(extents, extent{start, s.Size()}), err
}

// finish must come before stream.
func (s *spool) finish() error { return errors.Join(s.compressor.Close(), s.Flush()) }

func (s *spool) stream(extents []extent) io.Reader {
	parts := []io.Reader{strings.NewReader(snappyHeader)}
	for _, e := range extents {
		parts = append(parts, s.Section(e.start, e.end))
	}
	return io.MultiReader(parts...)
}

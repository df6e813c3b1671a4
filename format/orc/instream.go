package orc

import (
	"fmt"
	"io"
)

const (
	// windowBudget is how much of a stripe is held at once, shared among its streams by their
	// size. A smaller stripe is read in one pass.
	windowBudget = 16 << 20
	minWindow    = 16 << 10
)

// source is what the streams of one stripe share. After its first error they give zeros, so it is
// enough to look at err once for each row.
type source struct {
	file       io.ReaderAt
	decompress decompressor
	memory     uint64
	err        error
}

func (s *source) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

// reserve counts memory that the file's content asks for, and reports whether to go on.
func (s *source) reserve(size int) bool {
	s.memory += uint64(size)
	if s.memory > maxStripeMemory {
		s.fail(fmt.Errorf("reading an ORC stripe takes more than the limit of %d MiB of memory", maxStripeMemory>>20))
	}
	return s.err == nil
}

// grow makes room for more bytes, if the limit allows it.
func (s *source) grow(buf []byte, more int) (_ []byte, ok bool) {
	if len(buf)+more <= cap(buf) {
		return buf, true
	}
	size := max(len(buf)+more, len(buf)+len(buf)/2)
	if !s.reserve(size - cap(buf)) {
		return buf, false
	}
	return append(make([]byte, 0, size), buf...), true
}

// inStream reads one stream, a window and a block at a time.
type inStream struct {
	*source
	offset, left uint64 // what is still only in the file
	windowSize   uint64

	window, raw []byte // raw is the unread part of window
	block, data []byte // data is the unread part of the current block
	value       []byte // holds what spans blocks
}

func (s *inStream) ReadByte() (byte, error) {
	if len(s.data) == 0 && !s.need() {
		return 0, s.err
	}
	b := s.data[0]
	s.data = s.data[1:]
	return b, nil
}

// take returns the next n bytes, which last until the next read, or nothing on an error.
func (s *inStream) take(n int) []byte {
	if n <= len(s.data) {
		taken := s.data[:n]
		s.data = s.data[n:]
		return taken
	}
	// The buffer grows with the bytes that are really there, and not by what a length claims.
	for s.value = s.value[:0]; len(s.value) < n; {
		if !s.need() {
			return nil
		}
		piece, ok := min(n-len(s.value), len(s.data)), false
		if s.value, ok = s.grow(s.value, piece); !ok {
			return nil
		}
		s.value, s.data = append(s.value, s.data[:piece]...), s.data[piece:]
	}
	return s.value
}

func (s *inStream) need() bool {
	if s.more() {
		return true
	}
	if s.err == nil {
		s.fail(corrupt("a column has too few values"))
	}
	return false
}

// more reports whether there is data, loading the next block if it must.
func (s *inStream) more() bool {
	for len(s.data) == 0 && s.err == nil && (s.left > 0 || len(s.raw) > 0) {
		if s.decompress != nil {
			s.loadChunk()
		} else if s.fill(1) {
			s.data, s.raw = s.raw, nil
		}
	}
	return len(s.data) > 0 && s.err == nil
}

func (s *inStream) loadChunk() {
	if !s.fill(chunkHeaderSize) {
		return
	}
	header := int(s.raw[0]) | int(s.raw[1])<<8 | int(s.raw[2])<<16
	end := chunkHeaderSize + header>>1
	if !s.fill(end) {
		return
	}
	chunk := s.raw[chunkHeaderSize:end]
	s.raw = s.raw[end:]
	if header&1 == 1 {
		s.data = chunk
		return
	}
	block, err := s.decompress(chunk)
	if err != nil {
		s.fail(corrupt("a block does not decompress: %v", err))
		return
	}
	var ok bool
	if s.block, ok = s.grow(s.block[:0], len(block)); ok {
		s.data = append(s.block, block...)
	}
}

// fill reads from the file until raw has n bytes.
func (s *inStream) fill(n int) bool {
	missing := n - len(s.raw)
	if missing <= 0 {
		return true
	}
	if uint64(missing) > s.left {
		s.fail(corrupt("a block is longer than its stream"))
		return false
	}
	kept, ok := len(s.raw), false
	size := min(max(uint64(n), s.windowSize)-uint64(kept), s.left)
	if s.window, ok = s.grow(s.window[:0], kept+int(size)); !ok {
		return false
	}
	s.raw = append(s.window, s.raw...)[:kept+int(size)]
	if err := readFull(s.file, s.raw[kept:], s.offset); err != nil {
		s.fail(err)
		return false
	}
	s.offset, s.left = s.offset+size, s.left-size
	return true
}

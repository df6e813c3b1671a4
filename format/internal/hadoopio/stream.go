// Package hadoopio reads what SequenceFile and RCFile share: the header, the sync markers at which
// a file can be divided, variable-length integers and Hadoop's codecs.
package hadoopio

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/rowhaul/haul/format"
	"github.com/rowhaul/haul/format/internal/codec"
)

// The limits on what a file may claim. docs/sequencefile.md states them.
const (
	// MaxBlock bounds a record, a block or a row group, both as stored and decompressed.
	MaxBlock = 64 << 20
	// MaxColumns bounds the fields of a row.
	MaxColumns = 100_000
	maxHeader  = 1 << 20
)

const (
	bufferSize = 64 << 10
	minPart    = 4 << 20
	syncEscape = "\xff\xff\xff\xff"
	syncSize   = 16
)

var (
	// ErrTooLarge is for a length beyond MaxBlock.
	ErrTooLarge = fmt.Errorf("a record or block is beyond the limit of %d MiB", MaxBlock>>20)
	errCutOff   = errors.New("the file is cut off or corrupt: it ends inside a header, record or block")
)

// Corrupt returns the error for a file that contradicts itself.
func Corrupt(format string, args ...any) error {
	return fmt.Errorf("the file is corrupt: %w", fmt.Errorf(format, args...))
}

// Stream reads one part of a file. After a fault its methods return zeros, and Err tells the fault.
type Stream struct {
	Header
	file     format.File
	in       *bufio.Reader
	position int64
	end      int64        // the part ends at the first marker from here on
	marker   []byte       // with its escape
	codec    codec.Opener // nil without compression
	packed   bytes.Reader
	content  io.LimitedReader
	err      error
}

// Open reads the header of a file that is not empty, and moves to the first record of the part.
func Open(ctx context.Context, file format.File, part format.Part) (*Stream, error) {
	s := &Stream{file: file, in: bufio.NewReaderSize(nil, bufferSize), end: file.Size()}
	if part.Length > 0 {
		s.end = part.Offset + part.Length
	}
	s.seek(0)
	s.readHeader()
	if s.err == nil && part.Offset > 0 {
		s.seek(max(part.Offset, s.position))
		s.findMarker(ctx)
	}
	return s, s.err
}

// Divide cuts a file into equal ranges. Each takes the records after the markers that begin in it.
func Divide(file format.File, wanted int) []format.Part {
	size := file.Size()
	count := max(min(int64(wanted), size/minPart), 1)
	parts := make([]format.Part, count)
	for i := range count {
		parts[i] = format.Part{Offset: size / count * i, Length: size / count}
	}
	parts[count-1].Length += size % count
	return parts
}

func (s *Stream) seek(position int64) {
	s.position = position
	s.in.Reset(io.NewSectionReader(s.file, position, s.remaining()))
}

func (s *Stream) remaining() int64 { return s.file.Size() - s.position }

func (s *Stream) findMarker(ctx context.Context) {
	for s.err == nil && s.position < s.end && s.remaining() >= int64(len(s.marker)) {
		window, err := s.in.Peek(int(min(bufferSize, s.remaining())))
		s.fail(cmp.Or(err, context.Cause(ctx)))
		if s.err != nil {
			return
		}
		if at := bytes.Index(window, s.marker); at >= 0 {
			s.Skip(at)
			return
		}
		s.Skip(len(window) - len(s.marker) + 1)
	}
	s.seek(s.file.Size())
}

// Err returns the first fault.
func (s *Stream) Err() error { return s.err }

func (s *Stream) fail(err error) {
	if err == io.EOF || err == io.ErrUnexpectedEOF { //nolint:errorlint // a wrapped one is a lost connection
		err = errCutOff
	}
	if s.err == nil {
		s.err = err
	}
}

// Position is the offset of the next byte.
func (s *Stream) Position() int64 { return s.position }

// Next passes any sync markers, and reports whether the part has another record or block.
func (s *Stream) Next() bool {
	for s.err == nil && s.remaining() > 0 {
		next, err := s.in.Peek(len(syncEscape))
		s.fail(err)
		if string(next) != syncEscape {
			if s.Blocks {
				s.fail(Corrupt("a block has no sync marker"))
			}
			break
		}
		start := s.position
		var marker [len(syncEscape) + syncSize]byte
		if !bytes.Equal(s.Bytes(marker[:0], len(marker)), s.marker) {
			s.fail(Corrupt("a sync marker differs from the header's"))
		}
		if start >= s.end {
			return false
		}
		if s.Blocks {
			return s.err == nil
		}
	}
	return s.err == nil && s.remaining() > 0
}

// has checks a length that the file gave.
func (s *Stream) has(n int) bool {
	switch {
	case n < 0:
		s.fail(Corrupt("it has the length %d", n))
	case int64(n) > s.remaining():
		s.fail(errCutOff)
	case n > MaxBlock:
		s.fail(ErrTooLarge)
	}
	return s.err == nil
}

// Bytes reads n bytes, into buf if they fit.
func (s *Stream) Bytes(buf []byte, n int) []byte {
	if !s.has(n) {
		return nil
	}
	buf = slices.Grow(buf[:0], n)[:n]
	_, err := io.ReadFull(s.in, buf)
	s.position += int64(n)
	s.fail(err)
	return buf
}

// Skip passes n bytes.
func (s *Stream) Skip(n int) {
	if s.has(n) {
		_, err := s.in.Discard(n)
		s.position += int64(n)
		s.fail(err)
	}
}

// Unpack decompresses stored bytes to at most limit bytes, into buf if they fit.
// In a file without compression it copies them.
func (s *Stream) Unpack(buf, stored []byte, limit int) []byte {
	if s.err != nil || s.codec == nil {
		return append(buf[:0], stored...)
	}
	s.packed.Reset(stored)
	r, err := s.codec(&s.packed)
	s.content = io.LimitedReader{R: r, N: int64(limit) + 1}
	plain := bytes.NewBuffer(buf[:0])
	if err == nil {
		_, err = plain.ReadFrom(&s.content)
	}
	switch {
	case errors.Is(err, codec.ErrRandomised):
		s.err = err
	case err != nil:
		s.err = Corrupt("its compressed data cannot be read: %w", err)
	case s.content.N == 0:
		s.err = ErrTooLarge
	}
	return plain.Bytes()
}

// Int reads Java's four-byte integer.
func (s *Stream) Int() int {
	if !s.has(4) {
		return 0
	}
	raw, err := s.in.Peek(4)
	s.fail(err)
	if err != nil {
		return 0
	}
	n := int32(binary.BigEndian.Uint32(raw))
	s.Skip(4)
	return int(n)
}

// VInt reads a variable-length integer.
func (s *Stream) VInt() int {
	if !s.has(1) {
		return 0
	}
	raw, err := s.in.Peek(int(min(maxVIntSize, s.remaining())))
	s.fail(err)
	rest := Buffer(raw)
	n, ok := rest.VInt()
	if !ok {
		s.fail(errCutOff)
	}
	s.Skip(len(raw) - len(rest))
	return n
}

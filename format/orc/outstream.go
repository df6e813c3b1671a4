package orc

import (
	"bytes"

	rle "github.com/scritchley/orc"
	pb "github.com/scritchley/orc/proto"
)

// outStream is one stream of the stripe that is being gathered. Writing to it cannot fail.
type outStream struct {
	kind     pb.Stream_Kind
	compress compressor
	pending  []byte   // not yet in a chunk
	chunks   [][]byte // as they will be in the file
	size     int      // of the chunks
}

func (s *outStream) WriteByte(b byte) error {
	s.pending = append(s.pending, b)
	return nil
}

// weigh makes chunks of the blocks that are full, and returns the memory in use.
func (s *outStream) weigh() int {
	if rest := s.pending; len(rest) >= blockSize {
		for ; len(rest) >= blockSize; rest = rest[blockSize:] {
			s.addChunk(rest[:blockSize])
		}
		s.pending = append(s.pending[:0], rest...)
	}
	return s.size + len(s.pending)
}

func (s *outStream) addChunk(block []byte) {
	var chunk []byte
	if s.compress == nil {
		chunk = bytes.Clone(block)
	} else {
		header := len(block)<<1 | 1 // stored as it is
		if packed := s.compress(block); len(packed) > 0 && len(packed) < len(block) {
			block, header = packed, len(packed)<<1
		}
		chunk = append(make([]byte, 0, chunkHeaderSize+len(block)), byte(header), byte(header>>8), byte(header>>16))
		chunk = append(chunk, block...)
	}
	s.chunks, s.size = append(s.chunks, chunk), s.size+len(chunk)
}

// mark appends the position of the next byte, as a row index has it.
func (s *outStream) mark(positions []uint64) []uint64 {
	if size := s.weigh(); s.compress == nil {
		return append(positions, uint64(size))
	}
	return append(positions, uint64(s.size), uint64(len(s.pending)))
}

// drain returns all of the stream, and empties it.
func (s *outStream) drain() [][]byte {
	s.weigh()
	if len(s.pending) > 0 {
		s.addChunk(s.pending)
	}
	chunks := s.chunks
	s.reset()
	return chunks
}

func (s *outStream) reset() { s.pending, s.chunks, s.size = s.pending[:0], nil, 0 }

// byteWriter ends its run at each mark, so a position never lies inside one.
type byteWriter struct {
	out  *outStream
	runs *rle.RunLengthByteWriter
}

func newByteWriter(out *outStream) byteWriter {
	return byteWriter{out, rle.NewRunLengthByteWriter(out)}
}

func (w byteWriter) add(b byte) { _ = w.runs.WriteByte(b) }
func (w byteWriter) flush()     { _ = w.runs.Flush() }

func (w byteWriter) mark(positions []uint64) []uint64 {
	w.flush()
	return append(w.out.mark(positions), 0)
}

// bitWriter packs bools. A byte that is half full at a watermark stays open, since a reader that does
// not seek would take its padding for values.
type bitWriter struct {
	bytes      byteWriter
	bits, used uint8
}

func (w *bitWriter) add(bit uint8) {
	w.bits = w.bits<<1 | bit
	w.used++
	if w.used == 8 {
		w.bytes.add(w.bits)
		w.used = 0
	}
}

func (w *bitWriter) mark(positions []uint64) []uint64 {
	return append(w.bytes.mark(positions), uint64(w.used))
}

func (w *bitWriter) finish() {
	for w.used != 0 {
		w.add(0)
	}
	w.bytes.flush()
}

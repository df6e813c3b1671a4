package orc

import (
	"encoding/binary"
	"math"
	"math/bits"
)

const (
	maxRun = 512

	directRun = 1 << 6
	deltaRun  = 3 << 6
)

// intWriter writes integers in version 2 of the run-length encoding, as direct and delta runs.
// The library's writer also makes patched runs, which it corrupts when their least value is
// -2^56 or less, and looking for them doubles the cost of a file.
type intWriter struct {
	out    *outStream
	signed bool
	values []int64
	words  []uint64 // what the run being written packs
}

func newIntWriter(out *outStream, signed bool) *intWriter {
	return &intWriter{out: out, signed: signed}
}

func (w *intWriter) add(n int64) {
	w.values = append(w.values, n)
	if len(w.values) == maxRun {
		w.flush()
	}
}

// mark ends the run, so a position never lies inside one.
func (w *intWriter) mark(positions []uint64) []uint64 {
	w.flush()
	return append(w.out.mark(positions), 0)
}

// flush gives a run of its own to each repeat that is long enough to pay for two more headers.
func (w *intWriter) flush() {
	var all uint64
	for _, n := range w.values {
		all |= w.word(n)
	}
	width, _ := packedWidth(all)
	values, start, minRepeat := w.values, 0, 3+48/width
	for i := 0; i+minRepeat <= len(values); {
		end := i + 1
		if values[i] == values[i+minRepeat-1] {
			for end < len(values) && values[end] == values[i] {
				end++
			}
		}
		if end-i >= minRepeat {
			w.writeRun(values[start:i])
			w.beginDeltas(values[i:end], 0)
			start = end
		}
		i = end
	}
	w.writeRun(values[start:])
	w.values = values[:0]
}

func (w *intWriter) word(n int64) uint64 {
	if w.signed {
		return uint64(n<<1 ^ n>>63)
	}
	return uint64(n)
}

func (w *intWriter) writeRun(run []int64) {
	if len(run) == 0 || len(run) > 3 && w.writeDeltas(run) {
		return
	}
	var all uint64
	words := w.words[:0]
	for _, n := range run {
		words, all = append(words, w.word(n)), all|w.word(n)
	}
	width, code := packedWidth(all)
	w.header(directRun, code, len(run))
	w.out.pending, w.words = appendPacked(w.out.pending, words, width), words
}

// writeDeltas writes a run that only rises or only falls, as its first step tells, and no other.
func (w *intWriter) writeDeltas(run []int64) bool {
	falling, even, all := run[1] < run[0], true, uint64(2)                                                    // the code of one bit means even steps
	if span := run[len(run)-1] - run[0]; run[1] == run[0] || (span < 0) != falling || span == math.MinInt64 { // or it overflows
		return false
	}
	w.words = w.words[:0]
	for i := 2; i < len(run); i++ {
		low, high := run[i-1], run[i]
		even = even && high-low == run[1]-run[0]
		if falling {
			low, high = high, low
		}
		if high < low {
			return false
		}
		w.words, all = append(w.words, uint64(high-low)), all|uint64(high-low)
	}
	if even {
		w.beginDeltas(run, 0)
		return true
	}
	width, code := packedWidth(all)
	w.beginDeltas(run, code)
	w.out.pending = appendPacked(w.out.pending, w.words, width)
	return true
}

// beginDeltas writes the first value and step. With a code of zero, that is the whole run.
func (w *intWriter) beginDeltas(run []int64, code byte) {
	w.header(deltaRun, code, len(run))
	w.out.pending = binary.AppendVarint(binary.AppendUvarint(w.out.pending, w.word(run[0])), run[1]-run[0])
}

func (w *intWriter) header(kind, code byte, length int) {
	w.out.pending = append(w.out.pending, kind|code<<1|byte((length-1)>>8), byte(length-1))
}

// packedWidth returns a width that holds word, and its code in a header. Widths fill whole bytes,
// which suits the codecs.
func packedWidth(word uint64) (width int, code byte) {
	switch needed := bits.Len64(word | 1); {
	case needed <= 4:
		width = 1 << bits.Len(uint(needed-1))
	case needed <= 24:
		width = (needed + 7) &^ 7
	default:
		return (needed + 7) &^ 7, byte(23 + (needed+7)/8)
	}
	return width, byte(width - 1)
}

// appendPacked puts the high bits first, and pads the last byte.
func appendPacked(dst []byte, words []uint64, width int) []byte {
	if width >= 8 {
		for _, word := range words {
			dst = binary.BigEndian.AppendUint64(dst, word<<(64-width))[:len(dst)+width/8]
		}
		return dst
	}
	for i, word := range words {
		used := i * width % 8
		if used == 0 {
			dst = append(dst, 0)
		}
		dst[len(dst)-1] |= byte(word) << (8 - width - used)
	}
	return dst
}

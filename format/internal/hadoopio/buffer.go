package hadoopio

import "math"

const maxVIntSize = 5

// Buffer is bytes in memory that are read from the front. Its methods return false where it has
// too few.
type Buffer []byte

// Cut takes n bytes.
func (b *Buffer) Cut(n int) ([]byte, bool) {
	if n < 0 || n > len(*b) {
		return nil, false
	}
	head := (*b)[:n]
	*b = (*b)[n:]
	return head, true
}

// Int takes Java's four-byte integer.
func (b *Buffer) Int() (int, bool) {
	raw, ok := b.Cut(4)
	return int(int32(bigEndian(raw))), ok
}

// VInt takes an integer of up to 32 bits as WritableUtils.writeVInt stores it: a first byte below
// -112 gives the sign and the number of bytes that follow.
func (b *Buffer) VInt() (int, bool) {
	head, ok := b.Cut(1)
	if !ok {
		return 0, false
	}
	first := int(int8(head[0]))
	if first >= -112 {
		return first, true
	}
	raw, ok := b.Cut((-113-first)%8 + 1)
	n := bigEndian(raw)
	switch {
	case !ok || n > math.MaxInt32:
		return 0, false
	case first < -120:
		return ^int(n), true
	default:
		return int(n), true
	}
}

func bigEndian(raw []byte) (n uint64) {
	for _, c := range raw {
		n = n<<8 | uint64(c)
	}
	return n
}

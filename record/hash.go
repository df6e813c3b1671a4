package record

import (
	"encoding/binary"
	"math/bits"
)

// Hash is a running hash of values, in which those that are [Value.Equal] are alike. It is the same in
// every release, since digests are stored. It guards against accidents and not against forgery.
type Hash uint64

// Sum returns the hash of the values that were added.
func (h Hash) Sum() uint64 { return uint64(h.mix(1)) }

// Add returns the hash with v added.
func (h Hash) Add(v *Value) Hash {
	text, num := v.text, uint64(v.num)
	switch v.kind {
	case KindString:
		num = 0 // a bit string is its text
	case KindDecimal:
		text = trimFraction(text)
	case KindDateTime, KindInstant:
		text = ""
	case KindDouble:
		if num == 1<<63 { // stores differ in whether they keep the sign of zero
			num = 0
		}
	}
	h = h.mix(uint64(v.kind) | uint64(v.nanos)<<4 ^ uint64(len(text))<<34)
	for ; len(text) >= 8; text = text[8:] {
		h = h.mix(binary.LittleEndian.Uint64(Value{text: text}.Raw()))
	}
	for i := range len(text) {
		num |= uint64(text[i]) << (8 * i)
	}
	return h.mix(num)
}

func (h Hash) mix(word uint64) Hash {
	high, low := bits.Mul64(uint64(h)^word^0x2545f4914f6cdd1d, 0x9e3779b97f4a7c15)
	return Hash(high ^ low)
}

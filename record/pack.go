package record

import (
	"encoding/binary"
	"errors"
)

var errPacked = errors.New("packed records are cut short or damaged")

// Pack appends r's values to dst, for a temporary file. The form may change between releases.
func (r Record) Pack(dst []byte) []byte {
	for _, v := range r {
		dst = append(dst, byte(v.kind))
		dst = binary.AppendVarint(dst, v.num)
		dst = binary.AppendUvarint(dst, uint64(v.nanos))
		dst = binary.AppendUvarint(dst, uint64(len(v.text)))
		dst = append(dst, v.text...)
	}
	return dst
}

// Unpack fills r with the next values that [Record.Pack] wrote, and returns what follows them. The values borrow packed.
func (r Record) Unpack(packed []byte) (rest []byte, _ error) {
	for i := range r {
		if len(packed) == 0 || Kind(packed[0]) > KindInstant {
			return nil, errPacked
		}
		kind := Kind(packed[0])
		num, a := binary.Varint(packed[1:])
		nanos, b := binary.Uvarint(packed[1+max(a, 0):])
		length, c := binary.Uvarint(packed[1+max(a, 0)+max(b, 0):])
		if a <= 0 || b <= 0 || c <= 0 {
			return nil, errPacked
		}
		packed = packed[1+a+b+c:]
		if length > uint64(len(packed)) || kind >= KindDateTime && length != 0 && length != offsetBytes {
			return nil, errPacked
		}
		r[i] = Value{kind: kind, num: num, nanos: uint32(nanos), text: borrow(packed[:length])}
		if offset, known := r[i].Offset(); known {
			r[i] = r[i].WithOffset(offset) // which is never borrowed
		}
		packed = packed[length:]
	}
	return packed, nil
}

package record

import (
	"math/big"
	"strconv"
)

// BitString returns text of 0 and 1 that is binary when it converts to a number: "0101" is 5.
// In all else it is that [RawString].
func BitString(digits []byte) Value {
	v := RawString(digits)
	if len(digits) > 0 {
		v.num = 1
	}
	return v
}

// IsBitString reports whether v came from [BitString], and is not empty.
func (v Value) IsBitString() bool { return v.kind == KindString && v.num != 0 }

// bitsAsNumber returns a bit string as a long or a decimal.
func (v Value) bitsAsNumber() (Value, error) {
	if len(v.text) < 64 {
		n, err := strconv.ParseUint(v.text, 2, 63)
		if err != nil {
			return Value{}, errNotNumber
		}
		return Long(int64(n)), nil
	}
	n, ok := new(big.Int).SetString(v.text, 2)
	if !ok {
		return Value{}, errNotNumber
	}
	return Value{kind: KindDecimal, text: n.String()}, nil
}

// bitsAs converts a bit string to a kind of number.
func (v Value) bitsAs(kind Kind) (Value, error) {
	number, err := v.bitsAsNumber()
	if err != nil || number.kind == kind {
		return number, err
	}
	return number.convert(kind, nil)
}

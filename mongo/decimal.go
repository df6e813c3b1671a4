package mongo

import (
	"bytes"
	"fmt"
	"math/bits"
	"strconv"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"
)

// The driver converts Decimal128 through big.Int and a regular expression, which is too slow for
// a column of money.

const (
	decimalDigits = 34
	exponentBias  = 6176
	exponentShift = 49
	// maxDecimalText has room for every Decimal128 in plain digits. The driver's time grows with the square of the length.
	maxDecimalText = exponentBias + 2*decimalDigits
)

// decimal128 is ±coefficient × 10^exponent, unless it is NaN or infinite.
type decimal128 struct {
	high, low               uint64
	exponent                int
	negative, nan, infinite bool
}

func unpackDecimal(high, low uint64) decimal128 {
	const limitHigh, limitLow = 0x1ed09bead87c0, 0x378d8e6400000000 // 10^34
	n := decimal128{negative: high>>63 == 1, nan: high>>58&31 == 31, infinite: high>>58&31 == 30}
	// IEEE 754 reads a coefficient of more than 34 digits as zero. The second layout holds no other.
	if high>>61&3 == 3 {
		n.exponent = int(high>>(exponentShift-2)&0x3fff) - exponentBias
		return n
	}
	n.exponent = int(high>>exponentShift&0x3fff) - exponentBias
	high &= 1<<exponentShift - 1
	if high < limitHigh || high == limitHigh && low < limitLow {
		n.high, n.low = high, low
	}
	return n
}

func (n decimal128) appendCoefficient(dst []byte) []byte {
	upper, lower := bits.Div64(n.high, n.low, 1e18)
	if upper == 0 {
		return strconv.AppendUint(dst, lower, 10)
	}
	var padded [19]byte
	return append(strconv.AppendUint(dst, upper, 10), strconv.AppendUint(padded[:0], 1e18+lower, 10)[1:]...)
}

// appendPlain spells a finite number with no exponent.
func (n decimal128) appendPlain(dst []byte) []byte {
	var buf [decimalDigits]byte
	digits := n.appendCoefficient(buf[:0])
	if n.negative {
		dst = append(dst, '-')
	}
	switch whole := len(digits) + n.exponent; {
	case n.exponent >= 0:
		return appendZeros(append(dst, digits...), n.exponent)
	case whole > 0:
		return append(append(append(dst, digits[:whole]...), '.'), digits[whole:]...)
	default:
		return append(appendZeros(append(dst, "0."...), -whole), digits...)
	}
}

func appendZeros(dst []byte, count int) []byte {
	for range count {
		dst = append(dst, '0')
	}
	return dst
}

// finestScale returns how many digits after the point a Decimal128 has room for, in a decimal's text.
func finestScale(text []byte) int {
	whole, fraction, _ := bytes.Cut(bytes.TrimLeft(text, "-0"), []byte("."))
	if len(whole) > 0 {
		return max(decimalDigits-len(whole), 0)
	}
	return decimalDigits + len(fraction) - len(bytes.TrimLeft(fraction, "0"))
}

// appendDecimal128 encodes the text of a decimal or long value, and never rounds.
func appendDecimal128(dst, text []byte) ([]byte, error) {
	digits, negative := bytes.CutPrefix(text, []byte("-"))
	whole, fraction, _ := bytes.Cut(digits, []byte("."))
	if len(whole)+len(fraction) > decimalDigits {
		return parseDecimal128(dst, string(text)) // it may fit without its outer zeros
	}
	var high, low uint64
	for _, digit := range digits {
		if digit != '.' {
			over, tens := bits.Mul64(low, 10)
			var carry uint64
			low, carry = bits.Add64(tens, uint64(digit-'0'), 0)
			high = high*10 + over + carry
		}
	}
	high |= uint64(exponentBias-len(fraction)) << exponentShift
	if negative {
		high |= 1 << 63
	}
	return bsoncore.AppendDecimal128(dst, high, low), nil
}

// parseDecimal128 takes any spelling, with an exponent or NaN too.
func parseDecimal128(dst []byte, text string) ([]byte, error) {
	if len(text) <= maxDecimalText {
		if n, err := bson.ParseDecimal128(text); err == nil {
			high, low := n.GetBytes()
			return bsoncore.AppendDecimal128(dst, high, low), nil
		}
	}
	return dst, fmt.Errorf("%.64q is not a number that fits the %d digits of a Decimal128", text, decimalDigits)
}

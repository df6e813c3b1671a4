// Package decimal converts between a decimal's text and the scaled integer that binary formats store.
package decimal

import (
	"bytes"
	"fmt"
	"math/big"
	"strconv"
)

// MaxInt64Digits is the largest precision whose values all fit an int64.
const MaxInt64Digits = 18

// Int64 returns text × 10^scale, for a precision up to MaxInt64Digits. The text is that of a decimal
// or long value. A number that needs more digits on either side of the point is an error.
func Int64(text []byte, precision, scale int) (int64, error) {
	negative, whole, fraction, err := fit(text, precision, scale)
	if err != nil {
		return 0, err
	}
	var n int64
	for _, digit := range whole {
		n = n*10 + int64(digit-'0')
	}
	for _, digit := range fraction {
		n = n*10 + int64(digit-'0')
	}
	for range scale - len(fraction) {
		n *= 10
	}
	if negative {
		n = -n
	}
	return n, nil
}

// Big is Int64 for any precision. It stores the result in z.
func Big(z *big.Int, text []byte, precision, scale int) error {
	negative, whole, fraction, err := fit(text, precision, scale)
	if err != nil {
		return err
	}
	if len(whole)+scale <= MaxInt64Digits {
		n, err := Int64(text, precision, scale)
		z.SetInt64(n)
		return err
	}
	z.SetString(string(whole)+string(fraction)+string(bytes.Repeat([]byte{'0'}, scale-len(fraction))), 10)
	if negative {
		z.Neg(z)
	}
	return nil
}

// Check reports whether text fits DECIMAL(precision, scale) without rounding.
func Check(text []byte, precision, scale int) error {
	_, _, _, err := fit(text, precision, scale)
	return err
}

func fit(text []byte, precision, scale int) (negative bool, whole, fraction []byte, err error) {
	whole = text
	negative = len(text) > 0 && text[0] == '-'
	if negative {
		whole = text[1:]
	}
	if point := bytes.IndexByte(whole, '.'); point >= 0 {
		whole, fraction = whole[:point], whole[point+1:]
	}
	if len(whole) == 1 && whole[0] == '0' {
		whole = nil
	}
	if len(fraction) > scale {
		fraction = bytes.TrimRight(fraction, "0")
	}
	switch {
	case len(whole) > precision-scale:
		err = fmt.Errorf("%.80s is out of range for decimal(%d,%d)", string(text), precision, scale)
	case len(fraction) > scale:
		err = fmt.Errorf("%.80s would be rounded in decimal(%d,%d)", string(text), precision, scale)
	}
	return negative, whole, fraction, err
}

// AppendInt64 appends n × 10^-scale, with exactly scale digits after the point.
func AppendInt64(dst []byte, n int64, scale int) []byte {
	return placePoint(strconv.AppendInt(dst, n, 10), len(dst), scale)
}

// AppendBig is AppendInt64 for an integer of any size.
func AppendBig(dst []byte, n *big.Int, scale int) []byte {
	if n.IsInt64() {
		return AppendInt64(dst, n.Int64(), scale)
	}
	return placePoint(n.Append(dst, 10), len(dst), scale)
}

// placePoint puts the point into the integer that begins at buf[start].
func placePoint(buf []byte, start, scale int) []byte {
	if scale <= 0 {
		return append(buf, bytes.Repeat([]byte{'0'}, -scale)...)
	}
	if buf[start] == '-' {
		start++
	}
	if missing := scale + 1 - (len(buf) - start); missing > 0 {
		buf = append(buf, make([]byte, missing)...)
		copy(buf[start+missing:], buf[start:])
		for i := range missing {
			buf[start+i] = '0'
		}
	}
	point := len(buf) - scale
	buf = append(buf, 0)
	copy(buf[point+1:], buf[point:])
	buf[point] = '.'
	return buf
}

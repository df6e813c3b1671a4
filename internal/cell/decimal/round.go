package decimal

import (
	"bytes"
	"math"
	"slices"
	"strconv"
)

// Scale counts the digits after the point of a decimal's text, without its trailing zeros.
func Scale(text []byte) int {
	_, fraction, _ := bytes.Cut(text, []byte("."))
	return len(bytes.TrimRight(fraction, "0"))
}

// AppendRounded appends a decimal's text with at most scale digits after the point, rounded half away from zero.
func AppendRounded(dst, text []byte, scale int) []byte {
	point := bytes.IndexByte(text, '.')
	if point < 0 || len(text)-point-1 <= scale {
		return append(dst, text...)
	}
	first := len(dst)
	if text[0] == '-' {
		first++
	}
	dst = append(dst, text[:point+min(scale, 1)+scale]...)
	if text[point+1+scale] < '5' {
		return dst
	}
	for i := len(dst) - 1; i >= first; i-- {
		switch dst[i] {
		case '.':
		case '9':
			dst[i] = '0'
		default:
			dst[i]++
			return dst
		}
	}
	return slices.Insert(dst, first, '1')
}

// FitsFloat reports whether nearest, the float of so many bits that is nearest to a number, gives all
// of its digits back. That is so for 19.90, and for what any program printed of such a float.
func FitsFloat(number []byte, nearest float64, bits int) bool {
	sure, smallestNormal := 15, 0x1p-1022
	if bits == 32 {
		sure, smallestNormal = 6, 0x1p-126
	}
	normal := math.Abs(nearest) >= smallestNormal
	if normal && len(number) <= sure {
		return true
	}
	var given, printed, kept [40]byte
	digits := appendSignificant(given[:0], number)
	if len(digits) == 0 || normal && len(digits) <= sure {
		return true
	}
	for _, precision := range [...]int{-1, len(digits) - 1} {
		if bytes.Equal(digits, appendSignificant(kept[:0], strconv.AppendFloat(printed[:0], nearest, 'e', precision, bits))) {
			return true
		}
	}
	return false
}

// appendSignificant appends the digits of a number from the first to the last that is not zero.
func appendSignificant(dst, number []byte) []byte {
	for _, b := range number {
		if b == 'e' || b == 'E' {
			break
		}
		if b-'0' <= 9 && (b != '0' || len(dst) > 0) {
			dst = append(dst, b)
		}
	}
	return bytes.TrimRight(dst, "0")
}

// Package javanum spells numbers as Java does, and so as Hive and DataX do.
package javanum

import (
	"bytes"
	"math"
	"strconv"

	"github.com/rowhaul/haul"
)

// Append spells a float of 32 or 64 bits in the fewest digits that keep it: 100.0, 1.0E-4, 1.23456789E7.
func Append(buf []byte, f float64, bits int) []byte {
	start := len(buf)
	switch size := math.Abs(f); {
	case math.IsNaN(f) || math.IsInf(f, 0):
		return haul.Double(f).Append(buf)
	case size == 0 || size >= 1e-3 && size < 1e7:
		return withPoint(strconv.AppendFloat(buf, f, 'f', -1, bits), start)
	}
	buf = strconv.AppendFloat(buf, f, 'E', -1, bits)
	at := bytes.LastIndexByte(buf, 'E')
	exponent, _ := strconv.Atoi(string(buf[at+1:])) // strconv reads what it wrote
	return strconv.AppendInt(append(withPoint(buf[:at], start), 'E'), int64(exponent), 10)
}

func withPoint(buf []byte, start int) []byte {
	if bytes.IndexByte(buf[start:], '.') < 0 {
		return append(buf, ".0"...)
	}
	return buf
}

package mysql

import (
	"bytes"
	"fmt"
	"math"
	"strconv"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/cell/decimal"
)

// MySQL reads a number in JSON with RapidJSON's fast parser, which rounds the digits to a double and then
// scales that by a power of ten. Rounded twice, 102.15900000000001 becomes 102.159. But the server keeps only the
// double and not its text, so such a number is sent in another spelling, on which the parser hits the right one.

// appendJSON appends valid JSON as a value.
func (l *loader) appendJSON(dst []byte, f *field, document []byte, task *haul.Task) (_ []byte, err error) {
	begin, done, rounded, decimals := len(dst), 0, false, false
	dst = l.appendQuote(dst)
	for i := 0; i < len(document); i++ {
		switch b := document[i]; {
		case b == '"':
			for i++; document[i] != '"'; i++ {
				if document[i] == '\\' {
					i++
				}
			}
		case b == '-' || b-'0' <= 9:
			start := i
			for i+1 < len(document) && inNumber(document[i+1]) {
				i++
			}
			number := document[start : i+1]
			if f.keepsDecimals && isDecimal(number) {
				decimals = true
				continue
			}
			if parsesExactly(number) {
				continue
			}
			x, err := strconv.ParseFloat(string(number), 64)
			if err != nil {
				return nil, fmt.Errorf("in JSON, %.80s is beyond the range of a double", number)
			}
			dst, done = appendEscaped(dst, document[done:start]), i+1
			var kept float64
			dst, kept = appendDouble(dst, x)
			if !rounded && (kept != x || !decimal.FitsFloat(number, x, 64)) {
				if err := l.round.Admit(haul.RawString(number), task); err != nil {
					return nil, fmt.Errorf("in JSON, %w", err)
				}
				rounded = true
			}
		}
	}
	dst = l.appendQuote(appendEscaped(dst, document[done:]))
	if decimals {
		return l.restoreDecimals(dst, begin, document)
	}
	return dst, nil
}

func inNumber(b byte) bool {
	return b-'0' <= 9 || b == '.' || b == 'e' || b == 'E' || b == '+' || b == '-'
}

// parsesExactly reports whether a number is an integer of 64 bits, or so short that the parser rounds only once.
func parsesExactly(number []byte) bool {
	if bytes.ContainsAny(number, "eE") {
		return false
	}
	if len(number) <= 15 {
		return true
	}
	if bytes.IndexByte(number, '.') >= 0 {
		return false
	}
	if number[0] == '-' {
		_, err := strconv.ParseInt(string(number), 10, 64)
		return err == nil
	}
	_, err := strconv.ParseUint(string(number), 10, 64)
	return err == nil
}

// appendDouble spells x for the server, and returns the double that it will keep. That is x, but for
// about one in 100,000 of those with 16 or 17 digits, which no text gives. The next toward zero takes its place.
func appendDouble(dst []byte, x float64) (_ []byte, kept float64) {
	for ; x != 0; x = math.Nextafter(x, 0) {
		if spelt := appendExactly(dst, x); spelt != nil {
			return spelt, x
		}
	}
	return strconv.AppendFloat(dst, x, 'e', -1, 64), x
}

// appendExactly appends digits and an exponent that both the server's parser and an exact one read as x, or returns nil.
// Each number of digits takes another power of ten, and so rounds otherwise.
func appendExactly(dst []byte, x float64) []byte {
	size, limit := math.Abs(x), uint64(math.MaxUint64)
	if x < 0 {
		dst, limit = append(dst, '-'), 1<<63
	}
	const fewest, most = 16, 19 // beyond 64 bits, more digits are zeros
	var digits, reach uint64
	var exponent int
	for length := fewest; length < maxPower; length++ {
		if length <= most {
			digits, exponent = splitDouble(size, length)
			// They may be anywhere short of halfway to the next double.
			reach = uint64(float64(digits) * ((size - math.Nextafter(size, 0)) / size) * 0.49)
		}
		zeros := max(length-most, 0)
		for _, n := range [...]uint64{digits, digits - reach, digits + reach} {
			if parseFast(n, zeros, exponent-zeros, limit) != size {
				continue
			}
			spelt := strconv.AppendUint(dst, n, 10)
			for range zeros {
				spelt = append(spelt, '0')
			}
			spelt = strconv.AppendInt(append(spelt, 'e'), int64(exponent-zeros), 10)
			if back, err := strconv.ParseFloat(string(spelt[len(dst):]), 64); err == nil && back == size {
				return spelt
			}
		}
	}
	return nil
}

// splitDouble returns x as an integer of count digits, times a power of ten.
func splitDouble(x float64, count int) (digits uint64, exponent int) {
	var buffer [32]byte
	text := strconv.AppendFloat(buffer[:0], x, 'e', count-1, 64)
	for _, b := range text[:count+1] {
		if b != '.' {
			digits = digits*10 + uint64(b-'0')
		}
	}
	exponent, _ = strconv.Atoi(string(text[count+2:])) // strconv reads what it wrote
	return digits, exponent - (count - 1)
}

// parseFast returns what the server makes of n, followed by zeros and an exponent. It gathers digits in an integer up to limit.
func parseFast(n uint64, zeros, exponent int, limit uint64) float64 {
	if n > limit { // its last digit is too small to count
		n, zeros = n/10, zeros+1
	}
	for ; zeros > 0 && n <= limit/10; zeros-- {
		n *= 10
	}
	x := float64(n)
	for range zeros {
		x *= 10
	}
	if exponent < -maxPower {
		x, exponent = x/powersOfTen[maxPower], exponent+maxPower
	}
	switch {
	case exponent < -maxPower:
		return 0
	case exponent < 0:
		return x / powersOfTen[-exponent]
	}
	return x * powersOfTen[exponent]
}

const maxPower = 308

// powersOfTen holds the nearest doubles, which math.Pow10 does not always give.
var powersOfTen = func() (powers [maxPower + 1]float64) {
	for i := range powers {
		powers[i], _ = strconv.ParseFloat("1e"+strconv.Itoa(i), 64) // it is in range
	}
	return powers
}()

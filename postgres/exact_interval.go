package postgres

import (
	"bytes"
	"math"
	"math/big"

	"github.com/rowhaul/haul/internal/cell/decimal"
)

// An interval has these three counts, and never carries from one into another.
const (
	inMicroseconds = iota
	inDays
	inMonths
)

// unit is a number of microseconds, days or months.
type unit struct {
	count int
	size  int64
}

var (
	second = unit{inMicroseconds, 1e6}
	minute = unit{inMicroseconds, 60e6}
	hour   = unit{inMicroseconds, 3600e6}
	day    = unit{inDays, 1}
	month  = unit{inMonths, 1}
	year   = unit{inMonths, 12}
)

// unitNames has the beginnings of the server's names. The first that matches counts.
var unitNames = []struct {
	prefix string
	unit
}{
	{"dec", unit{inMonths, 120}}, {"d", day}, {"mon", month}, {"y", year}, {"h", hour}, {"s", second}, {"w", unit{inDays, 7}}, {"c", unit{inMonths, 1200}},
	{"u", unit{inMicroseconds, 1}}, {"mic", unit{inMicroseconds, 1}}, {"ms", unit{inMicroseconds, 1e3}}, {"millis", unit{inMicroseconds, 1e3}},
	{"mil", unit{inMonths, 12000}}, {"m", minute},
}

// interval is what a type such as interval(2) or interval day to hour keeps.
type interval struct {
	// last is its last field, and tick its smallest step.
	last, tick unit
	scale      int
	// minuteToSecond means that 1:02 is a minute and two seconds.
	minuteToSecond bool
}

func intervalOf(t columnType) interval {
	const monthBit, dayBit, hourBit, minuteBit, secondBit = 1 << 1, 1 << 3, 1 << 10, 1 << 11, 1 << 12
	fields, last := t.modifier>>16, year
	switch {
	case fields&secondBit != 0:
		tick := unit{inMicroseconds, int64(math.Pow10(maxSecondScale - t.secondScale()))}
		return interval{last: second, tick: tick, scale: t.secondScale(), minuteToSecond: fields == minuteBit|secondBit}
	case fields&minuteBit != 0:
		last = minute
	case fields&hourBit != 0:
		last = hour
	case fields&dayBit != 0:
		last = day
	case fields&monthBit != 0:
		last = month
	}
	return interval{last: last, tick: last}
}

// keeps looks at each quantity in text such as "1 year 2.5 days", "1-2 3 04:05:06" or "P1Y2MT3.5S".
func (v interval) keeps(text []byte) bool {
	if v.tick.size == 1 && v.last == second && isPrinted(text) {
		return true
	}
	iso := bytes.HasPrefix(text, []byte("P"))
	for rest := text; ; {
		start := bytes.IndexAny(rest, digits+".")
		if start < 0 {
			return true
		}
		number := rest[start:]
		rest = bytes.TrimLeft(number, digits+".:-")
		number = number[:len(number)-len(rest)]
		isoTime := iso && bytes.IndexByte(text[:len(text)-len(rest)], 'T') >= 0

		units, separator := [3]unit{}, []byte(":")
		switch colons := bytes.Count(number, separator); {
		case colons == 1 && !iso && (v.minuteToSecond || bytes.IndexByte(number, '.') >= 0):
			units = [3]unit{minute, second}
		case colons > 0:
			units = [3]unit{hour, minute, second}
		case bytes.IndexByte(number, '-') >= 0:
			units, separator = [3]unit{year, month, day}, []byte("-")
		default:
			units[0] = v.unitAt(bytes.TrimLeft(rest, blanks))
			if iso && !isoTime && units[0] == minute {
				units[0] = month
			}
		}
		for _, u := range units {
			var quantity []byte
			quantity, number, _ = bytes.Cut(number, separator)
			if !v.keepsQuantity(quantity, u) {
				return false
			}
		}
	}
}

// isPrinted reports whether any fraction in the text is one of microseconds at its end, as the server prints it.
func isPrinted(text []byte) bool {
	before, fraction, found := bytes.Cut(text, []byte("."))
	return !found || len(fraction) <= maxSecondScale && len(before) > 2 && before[len(before)-3] == ':' && consistsOf(fraction, digits)
}

// unitAt returns the unit of the number that rest follows.
func (v interval) unitAt(rest []byte) unit {
	for _, name := range unitNames {
		if hasPrefixFold(rest, name.prefix) {
			return name.unit
		}
	}
	if bytes.ContainsAny(rest, digits) { // as in "3 04:05:06"
		return day
	}
	return v.last
}

func hasPrefixFold(text []byte, prefix string) bool {
	return len(text) >= len(prefix) && bytes.EqualFold(text[:len(prefix)], []byte(prefix))
}

func (v interval) keepsQuantity(quantity []byte, u unit) bool {
	switch scale := decimal.Scale(quantity); {
	case consistsOf(quantity, "0."), scale == 0 && v.keepsWhole(u), u == second && v.last == second && scale <= v.scale:
		return true
	}
	amount, ok := new(big.Rat).SetString(string(quantity))
	if !ok {
		return true
	}
	amount.Mul(amount, big.NewRat(u.size, 1))
	// A fraction of a month goes on in days, and one of a day in microseconds. Years are rounded to months.
	for count := u.count; count > v.tick.count; count-- {
		if count == inMonths && u != month {
			return amount.IsInt()
		}
		amount.SetFrac(new(big.Int).Rem(amount.Num(), amount.Denom()), new(big.Int).Set(amount.Denom()))
		amount.Mul(amount, big.NewRat([...]int64{inDays: 24 * hour.size, inMonths: 30}[count], 1))
	}
	return u.count >= v.tick.count && amount.Quo(amount, big.NewRat(v.tick.size, 1)).IsInt()
}

// keepsWhole reports whether the type keeps any whole number of the unit.
func (v interval) keepsWhole(u unit) bool {
	return u.count > v.tick.count || u.count == v.tick.count && u.size%v.tick.size == 0
}

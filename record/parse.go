package record

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rowhaul/haul/internal/cell/civil"
)

// maxExponent bounds the zeros that a few characters such as 1e999999999 can ask for.
const maxExponent = 1000

var (
	errNotNumber  = errors.New("not a number")
	errOutOfRange = errors.New("out of range")
	errNotBool    = errors.New("not true, false, 1 or 0")
	errNotUTF8    = errors.New("not valid UTF-8")
)

// Parse reads text as a value of the given kind. A string, bytes or decimal result borrows text,
// as [RawString] does.
//
// All of the text must match, apart from blanks around a number, bool or date. Numbers are decimal,
// with an optional exponent; "1.0" is a long and "1.5" is not. Dates put the year first:
// 2024-01-02, 2024/1/2, 20240102 or 2024年1月2日, then optionally a time, a fraction and an offset.
// The zone, UTC if nil, applies only where text with an offset is read as a wall clock, or the reverse.
func Parse(kind Kind, text []byte, zone *time.Location) (Value, error) {
	v, err := parse(kind, borrow(text), zone)
	if err != nil {
		return Value{}, conversionError(RawString(text), kind, err)
	}
	return v, nil
}

func parse(kind Kind, text string, zone *time.Location) (Value, error) {
	switch kind {
	case KindNull, KindString:
		if !utf8.ValidString(text) {
			return Value{}, errNotUTF8
		}
		return String(text), nil
	case KindBytes:
		return Value{kind: KindBytes, text: text}, nil
	}
	text = trimBlanks(text)
	switch kind {
	case KindLong:
		return parseLong(text)
	case KindDouble:
		return parseDouble(text)
	case KindDecimal:
		return scanDecimal(text)
	case KindBool:
		return parseBool(text)
	case KindTime:
		nanos, err := civil.ParseDuration(text)
		return Time(time.Duration(nanos)), err
	default:
		return parseDate(kind, text, zone)
	}
}

func trimBlanks(text string) string {
	if n := len(text); n > 0 && (text[0] <= ' ' || text[n-1] <= ' ') {
		return strings.Trim(text, " \t")
	}
	return text
}

func parseLong(text string) (Value, error) {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return Long(n), nil
	}
	exact, err := scanDecimal(text)
	if err != nil {
		return Value{}, err
	}
	digits := trimFraction(exact.text)
	if strings.Contains(digits, ".") {
		return Value{}, errFraction
	}
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		return Value{}, errOutOfRange
	}
	return Long(n), nil
}

func parseDouble(text string) (Value, error) {
	f, err := strconv.ParseFloat(text, 64)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return Value{}, errOutOfRange
	case err != nil || isGoLiteral(text):
		return Value{}, errNotNumber
	case f == 0:
		if mantissa, _, _ := strings.Cut(strings.ToLower(text), "e"); strings.ContainsAny(mantissa, "123456789") {
			return Value{}, errOutOfRange
		}
	}
	return Double(f), nil
}

// isGoLiteral finds the hexadecimal and the underscores that strconv reads too.
func isGoLiteral(number string) bool {
	for _, b := range []byte(number) {
		if b == 'x' || b == 'X' || b == '_' {
			return true
		}
	}
	return false
}

func parseBool(text string) (Value, error) {
	switch {
	case text == "1" || strings.EqualFold(text, "true"):
		return Bool(true), nil
	case text == "0" || strings.EqualFold(text, "false"):
		return Bool(false), nil
	}
	return Value{}, errNotBool
}

func parseDate(kind Kind, text string, zone *time.Location) (Value, error) {
	v, err := parseStamp(text)
	if err != nil {
		return v, err
	}
	return v.dateAs(kind, zone)
}

// parseStamp returns an instant if the text has an offset, and otherwise a datetime.
func parseStamp(text string) (Value, error) {
	stamp, err := civil.ParseDateTime(text)
	if err != nil {
		if digits, rest := cutDigits(text); len(digits) > len("20060102") && rest == "" {
			err = errDateNumber
		}
		return Value{}, err
	}
	v := Value{kind: KindDateTime, num: stamp.Seconds, nanos: stamp.Nanos}
	if stamp.Zoned {
		v.kind = KindInstant
	}
	return v, nil
}

func parseDecimal(text string) (Value, error) {
	v, err := scanDecimal(text)
	if err != nil {
		return Value{}, conversionError(String(text), KindDecimal, err)
	}
	return v, nil
}

// scanDecimal brings a number to the form that every decimal has: an optional minus, digits with
// no needless leading zero, and an optional fraction. Text already in that form is not copied.
func scanDecimal(text string) (Value, error) {
	rest := text
	negative := strings.HasPrefix(rest, "-")
	if negative || strings.HasPrefix(rest, "+") {
		rest = rest[1:]
	}
	whole, rest := cutDigits(rest)
	fraction, point := "", strings.HasPrefix(rest, ".")
	if point {
		fraction, rest = cutDigits(rest[1:])
	}
	if whole == "" && fraction == "" {
		return Value{}, errNotNumber
	}
	negativeZero := negative && strings.Trim(whole, "0") == "" && strings.Trim(fraction, "0") == ""
	plainWhole := len(whole) == 1 || whole != "" && whole[0] != '0'
	if rest == "" && plainWhole && text[0] != '+' && point == (fraction != "") && !negativeZero {
		return Value{kind: KindDecimal, text: text}, nil
	}

	exponent := 0
	if rest != "" {
		var err error
		if exponent, err = strconv.Atoi(rest[1:]); err != nil || rest[0] != 'e' && rest[0] != 'E' {
			return Value{}, errNotNumber
		}
		if exponent < -maxExponent || exponent > maxExponent {
			return Value{}, fmt.Errorf("its exponent is beyond %d", maxExponent)
		}
	}
	text = placePoint(whole+fraction, len(fraction)-exponent)
	if negative && !negativeZero {
		text = "-" + text
	}
	return Value{kind: KindDecimal, text: text}, nil
}

// placePoint spells digits × 10^-scale.
func placePoint(digits string, scale int) string {
	if scale < 0 {
		digits, scale = digits+strings.Repeat("0", -scale), 0
	}
	digits = strings.TrimLeft(digits, "0")
	digits = strings.Repeat("0", max(0, scale+1-len(digits))) + digits
	if scale == 0 {
		return digits
	}
	return digits[:len(digits)-scale] + "." + digits[len(digits)-scale:]
}

func cutDigits(s string) (digits, rest string) {
	i := 0
	for i < len(s) && s[i]-'0' <= 9 {
		i++
	}
	return s[:i], s[i:]
}

// trimFraction drops a decimal's trailing zeros, and its point if nothing is left after it.
func trimFraction(decimal string) string {
	if !strings.Contains(decimal, ".") {
		return decimal
	}
	return strings.TrimSuffix(strings.TrimRight(decimal, "0"), ".")
}

package matrix

import (
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"
)

// family is a sort of value. It is the matrix's own, and owes nothing to haul's kinds.
type family string

const (
	null     family = ""
	number   family = "number" // exact: an integer or a decimal
	float    family = "float"
	boolean  family = "boolean"
	bits     family = "bits"
	text     family = "text"
	binary   family = "binary"
	date     family = "date"
	clock    family = "clock" // a time of day, or a signed duration
	datetime family = "datetime"
	instant  family = "instant"
	document family = "document" // JSON
	array    family = "array"
	// special is a value that only its store knows, such as a zero date. No column has this family.
	special family = "special"
)

// value is what a cell means. The zero value is NULL.
type value struct {
	family family
	// exact is a number, a boolean as 0 or 1, or a clock in seconds.
	exact *big.Rat
	float float64
	width int
	// text is text, bytes, binary digits, JSON or a special value. For an array it may be the store's own spelling.
	text string
	// time has a date or a datetime as a reading in UTC.
	time  time.Time
	items []value
	// literal is loaded as it is, in the store's syntax. The value is then whatever the store reads back.
	literal string
	// stored tells apart the forms that a store has for one value: a character set's bytes, or BSON's types.
	// Only the same type has to keep it.
	stored string
	// orNull lets a special value become NULL in a store that lacks it.
	orNull bool
}

func numberOf(digits string) value {
	exact, ok := new(big.Rat).SetString(digits)
	if !ok {
		return floatOf(must(strconv.ParseFloat(digits, 64)), 64) // NaN or an infinity
	}
	return value{family: number, exact: exact}
}

func integerOf(n int64) value            { return value{family: number, exact: big.NewRat(n, 1)} }
func floatOf(f float64, width int) value { return value{family: float, float: f, width: width} }
func bitsOf(digits string) value         { return value{family: bits, text: digits} }
func textOf(s string) value              { return value{family: text, text: s} }
func binaryOf(s string) value            { return value{family: binary, text: s} }
func documentOf(s string) value          { return value{family: document, text: s} }
func specialOf(s string) value           { return value{family: special, text: s} }
func arrayOf(items ...value) value       { return value{family: array, items: items} }
func timeOf(f family, t time.Time) value { return value{family: f, time: t.UTC()} }
func clockOf(d time.Duration) value      { return value{family: clock, exact: big.NewRat(int64(d), 1e9)} }

func booleanOf(b bool) value {
	if b {
		return value{family: boolean, exact: big.NewRat(1, 1)}
	}
	return value{family: boolean, exact: new(big.Rat)}
}

func literals(each ...string) []value {
	values := make([]value, len(each))
	for i, literal := range each {
		values[i] = value{family: special, literal: literal}
	}
	return values
}

func (v value) hasLiteral() bool {
	return v.literal != "" || slices.ContainsFunc(v.items, value.hasLiteral)
}

func texts(each ...string) []value {
	values := make([]value, len(each))
	for i, s := range each {
		values[i] = textOf(s)
	}
	return values
}

const stampLayout = "2006-01-02 15:04:05.999999999"

// plain spells a value as most stores read it. An instant is in UTC, with no offset.
func (v value) plain() string {
	switch v.family {
	case number, boolean:
		digits, _ := v.exact.FloatPrec()
		return v.exact.FloatString(digits)
	case float:
		return strconv.FormatFloat(v.float, 'g', -1, v.width)
	case date:
		return v.time.Format(time.DateOnly)
	case datetime, instant:
		return v.time.Format(stampLayout)
	case clock:
		sign, d := "", v.duration()
		if d < 0 {
			sign, d = "-", -d
		}
		return fmt.Sprintf("%s%02d%s", sign, d/time.Hour, time.Unix(0, int64(d%time.Hour)).UTC().Format(":04:05.999999999"))
	case array:
		return fmt.Sprint(v.items)
	}
	return v.text
}

func (v value) duration() time.Duration {
	return time.Duration(new(big.Rat).Mul(v.exact, pow10(9)).Num().Int64())
}

func (v value) String() string {
	if v.family == null {
		return "NULL"
	}
	return fmt.Sprintf("%s %+q", v.family, v.plain())
}

func (v value) finite() bool {
	return v.family != float || !math.IsNaN(v.float) && !math.IsInf(v.float, 0)
}

func pow10(n int) *big.Rat {
	power := new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(n, -n))), nil))
	if n < 0 {
		power.Inv(power)
	}
	return power
}

var stampLayouts = []string{stampLayout, stampLayout + "Z07:00:00", stampLayout + "Z07:00", stampLayout + "Z07", time.DateOnly}

// parse reads text as a value of the family. Any of the calendar's families gives the one that the text spells.
func parse(s string, f family) (value, bool) {
	switch f {
	case number, float, boolean:
		if s == "true" || s == "false" {
			return booleanOf(s == "true"), true
		}
		if exact, ok := new(big.Rat).SetString(s); ok {
			return value{family: number, exact: exact}, strings.Trim(s, "0123456789+-.eE") == ""
		}
		parsed, err := strconv.ParseFloat(s, 64)
		return floatOf(parsed, 64), err == nil
	case bits:
		return bitsOf(s), strings.Trim(s, "01") == ""
	case date, datetime, instant:
		if rest, ok := strings.CutPrefix(s, "10000-"); ok { // the last moments of 9999, on a clock east of UTC
			v, ok := parse("9600-"+rest, f)
			v.time = v.time.AddDate(400, 0, 0)
			return v, ok
		}
		for _, layout := range stampLayouts {
			if t, err := time.ParseInLocation(layout, strings.Replace(s, "T", " ", 1), time.UTC); err == nil {
				switch layout {
				case time.DateOnly:
					return timeOf(date, t), true
				case stampLayout:
					return timeOf(datetime, t), true
				}
				return timeOf(instant, t), true
			}
		}
	case clock:
		if parts := strings.Split(s, ":"); len(parts) == 3 {
			d, err := time.ParseDuration(parts[0] + "h" + parts[1] + "m" + parts[2] + "s")
			return clockOf(d), err == nil
		}
	case document, array:
		_, ok := decodeJSON(s)
		return documentOf(s), ok
	case text, binary, special:
		return value{family: f, text: s}, true
	}
	return value{}, false
}

// shown reads a cell of the column as a server prints it, with instants in UTC. What is no value of the family is special.
func shown(s string, c *column) value {
	v, ok := parse(s, c.family)
	switch {
	case !ok, !v.time.IsZero() && v.time.Year() < 1:
		return specialOf(s)
	case c.family == float:
		return floatOf(must(strconv.ParseFloat(s, c.width)), c.width)
	case c.family == boolean && v.family == number && (s == "0" || s == "1"):
		return booleanOf(s == "1")
	case c.family == instant:
		return timeOf(instant, v.time)
	}
	return v
}

package matrix

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// crossing is a source column and its target.
type crossing struct{ from, to *column }

// zone is where the crossing's instants meet wall clocks.
func (x crossing) zone() *time.Location {
	switch {
	case x.from.zone != nil:
		return x.from.zone
	case x.to.zone != nil:
		return x.to.zone
	}
	return jobZone
}

func (x crossing) sameType() bool {
	return x.from.store == x.to.store && x.from.declared == x.to.declared
}

// exact reports whether got is what v should have become.
func (x crossing) exact(v, got value) bool {
	switch {
	case x.sameType() && v.stored != "":
		return v.stored == got.stored
	case x.sameType() && v.family != document && v.family != array:
		return v.family == got.family && v.plain() == got.plain() && v.stored == got.stored
	case x.to.oneNull && got.family == null && v.text == "null":
		return true
	case v.orNull && got.family == null:
		return !x.to.zeroDates
	case v.family == special && got.family == special && x.to.zeroDates: // in any of its types, 0000-00-00 is the same
		return trimZeros.ReplaceAllString(v.text, "$1") == trimZeros.ReplaceAllString(got.text, "$1")
	case v.family == bits && v.text == "" && got.family == null: // by emptyAsNull, which job files have on
		return x.to.family == number
	case v.family == document && (got.family == number || got.family == float): // SQLite stores JSON that is one number as that
		v = textOf(v.text)
	case x.to.fixed && got.family == text:
		got.text = strings.TrimRight(got.text, " ")
		if v.family == text {
			v.text = strings.TrimRight(v.text, " ")
		}
	case x.to.fixed && got.family == binary:
		v.text += strings.Repeat("\x00", max(0, x.to.length-len(v.text)))
	}
	return same(v, got, x.zone())
}

var trimZeros = regexp.MustCompile(`(?:( \d\d:\d\d:[1-9]\d| \d\d:\d\d:0[1-9])| 00:00:00)(\.0+)?$`)

// same reports whether two values mean the same, whatever their families.
func same(v, got value, zone *time.Location) bool {
	switch {
	case v.family == null || got.family == null:
		return v.family == got.family
	case v.spelt() && got.spelt():
		return v.text == got.text
	case v.family == bits && got.family == text && v.text == got.text, v.family == array && got.spelt() && v.text == got.text && v.text != "":
		return true
	case v.family == bits && got.family == text:
		return same(value{family: number, exact: v.readings()[0]}, got, zone) && strings.Trim(got.text, "01") != "" // or it reads as binary
	case got.spelt():
		parsed, ok := parse(got.text, v.family)
		return ok && same(v, parsed, zone)
	case v.spelt():
		parsed, ok := parse(v.text, got.family)
		return ok && same(parsed, got, zone)
	case v.family == array && got.family == array:
		return slices.EqualFunc(v.items, got.items, func(a, b value) bool { return same(a, b, zone) })
	case v.family == array && got.family == document:
		tree, _ := decodeJSON(got.text)
		return sameTree(v, tree, zone)
	case v.family == document && got.family == array:
		return same(got, v, zone)
	case v.family == document && got.family == document:
		a, okA := decodeJSON(v.text)
		b, okB := decodeJSON(got.text)
		return okA && okB && sameJSON(a, b)
	case v.onCalendar() && got.onCalendar():
		if v.family == instant && got.family == instant {
			return v.time.Equal(got.time)
		}
		return v.wallClock(zone).Equal(got.wallClock(zone))
	case v.family == clock || got.family == clock:
		return v.family == got.family && v.exact.Cmp(got.exact) == 0
	case givesBack(got, v):
		return true
	case !v.finite() || !got.finite():
		return v.family == got.family && v.plain() == got.plain()
	}
	return slices.ContainsFunc(v.readings(), func(a *big.Rat) bool {
		return slices.ContainsFunc(got.readings(), func(b *big.Rat) bool { return a.Cmp(b) == 0 })
	})
}

// givesBack reports whether f is the float nearest to a number, and has all its digits when it is printed with as many.
func givesBack(f, v value) bool {
	if f.family != float || v.family != number || !f.finite() {
		return false
	}
	decimals, _ := v.exact.FloatPrec()
	nearest, err := strconv.ParseFloat(v.plain(), f.width)
	return err == nil && nearest == f.float && new(big.Rat).SetFloat64(f.float).FloatString(decimals) == v.plain()
}

// letters returns the text that is in a value or its elements.
func (v value) letters() string {
	all := v.text
	for _, item := range v.items {
		all += item.letters()
	}
	return all
}

// spelt reports whether the value is nothing but its text.
func (v value) spelt() bool { return v.family == text || v.family == binary || v.family == special }

func (v value) onCalendar() bool {
	return v.family == date || v.family == datetime || v.family == instant
}

func (v value) wallClock(zone *time.Location) time.Time {
	if v.family != instant {
		return v.time
	}
	_, offset := v.time.In(zone).Zone()
	return v.time.Add(time.Duration(offset) * time.Second)
}

// readings returns the numbers that a value stands for. A float stands for its shortest digits, and for its binary value.
func (v value) readings() []*big.Rat {
	switch {
	case v.family == number, v.family == boolean:
		return []*big.Rat{v.exact}
	case v.family == bits:
		n, _ := new(big.Int).SetString("0"+v.text, 2)
		return []*big.Rat{new(big.Rat).SetInt(n)}
	case v.family == float && v.finite():
		return []*big.Rat{numberOf(v.plain()).exact, new(big.Rat).SetFloat64(v.float)}
	}
	return nil
}

func decodeJSON(s string) (tree any, ok bool) {
	decoder := json.NewDecoder(strings.NewReader(s))
	decoder.UseNumber()
	return tree, decoder.Decode(&tree) == nil && json.Valid([]byte(s))
}

func sameJSON(a, b any) bool {
	switch a := a.(type) {
	case json.Number:
		b, ok := b.(json.Number)
		return ok && numberOf(string(a)).exact.Cmp(numberOf(string(b)).exact) == 0
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, sameJSON)
	case map[string]any:
		b, ok := b.(map[string]any)
		for key, member := range a {
			if other, found := b[key]; !found || !sameJSON(member, other) {
				return false
			}
		}
		return ok && len(a) == len(b)
	}
	return a == b
}

// sameTree compares a value with decoded JSON.
func sameTree(v value, tree any, zone *time.Location) bool {
	if v.family == document {
		own, _ := decodeJSON(v.text)
		return sameJSON(own, tree)
	}
	switch tree := tree.(type) {
	case nil:
		return v.family == null
	case bool:
		return same(v, booleanOf(tree), zone)
	case json.Number:
		if f, err := strconv.ParseFloat(string(tree), v.width); v.family == float && err == nil { // a server may print other digits than Go
			return f == v.float
		}
		if f, err := strconv.ParseFloat(string(tree), 64); err == nil && givesBack(floatOf(f, 64), v) { // MongoDB keeps it as a double
			return true
		}
		return same(v, numberOf(string(tree)), zone)
	case string:
		return same(v, textOf(tree), zone) || v.family == binary && tree == fmt.Sprintf(`\x%x`, v.text) // as PostgreSQL's to_json has bytes
	case []any:
		return v.family == array && slices.EqualFunc(v.items, tree, func(item value, member any) bool { return sameTree(item, member, zone) })
	}
	return false
}

// mustArrive reports whether the target can hold v, so that a bad row would be a fault.
func (x crossing) mustArrive(v value) bool {
	switch to := x.to; {
	case v.family == null:
		return !to.notNull
	case x.sameType():
		return true
	case v.family == special:
		return v.orNull && to.zeroDates
	case !v.finite() && x.from.family == number: // haul's decimals have no NaN, so it is special too
		return false
	case to.closed:
		return to.tag != "" && to.tag == x.from.tag && (to.limit == nil || to.limit(v))
	case v.family == array && to.family == array:
		inner := crossing{x.from.element, to.element}
		return (to.limit == nil || to.limit(v)) && !slices.ContainsFunc(v.items, func(item value) bool {
			if item.family == array && to.element.family != array {
				return true
			}
			return !inner.mustArrive(item)
		})
	case v.family == text && x.from.parsedAs != nil && to.family != text:
		parsed, ok := parse(v.text, x.from.parsedAs.family)
		return ok && crossing{x.from.parsedAs, to}.mustArrive(parsed)
	}
	converted, ok := convert(v, x.to, x.zone())
	return ok && x.to.holds(converted)
}

// convert returns v in the column's family, if the one has a plain meaning in the other.
func convert(v value, to *column, zone *time.Location) (value, bool) {
	readings := v.readings()
	switch {
	case v.family == to.family && v.family != float:
		return v, true
	case to.family == text && v.family == array:
		return textOf(v.letters()), to.length == 0
	case to.family == text && (v.spelt() || v.family == document || v.family == bits):
		return textOf(v.text), utf8.ValidString(v.text) && (v.family != document || to.length == 0)
	case to.family == text: // the spelling is haul's to choose, so leave it room
		return textOf(strings.Repeat("0", 400)), true
	case to.family == binary:
		return binaryOf(v.text), v.family == text
	case !v.finite():
		return floatOf(v.float, 64), to.family == float || to.family == number
	case readings != nil && to.family == float:
		digits := value{family: number, exact: readings[0]}.plain()
		f, err := strconv.ParseFloat(digits, to.width)
		if err != nil {
			return value{}, false
		}
		nearest := floatOf(f, to.width).readings()
		return floatOf(f, to.width), nearest[0].Cmp(readings[0]) == 0 && (v.family == float || !readings[0].IsInt() || nearest[1].Cmp(readings[0]) == 0)
	case readings != nil && to.family == number:
		return value{family: number, exact: readings[0]}, v.text != "" || v.family != bits
	case readings != nil && to.family == boolean:
		return booleanOf(readings[0].Sign() != 0), v.family == number && (v.plain() == "0" || v.plain() == "1")
	case readings != nil && to.family == bits:
		digits := readings[0].Num().Text(2)
		return bitsOf(strings.Repeat("0", max(0, to.length-len(digits))) + digits),
			v.family != float && readings[0].IsInt() && readings[0].Sign() >= 0 && to.fixed && len(digits) <= 64
	case v.onCalendar() && (to.family == date || to.family == datetime):
		return timeOf(to.family, v.wallClock(zone)), true
	case v.onCalendar() && to.family == instant:
		w := v.time
		moment := timeOf(instant, time.Date(w.Year(), w.Month(), w.Day(), w.Hour(), w.Minute(), w.Second(), w.Nanosecond(), zone))
		return moment, moment.wallClock(zone).Equal(w)
	}
	return value{}, false
}

var (
	firstDay = time.Date(1, 1, 1, 0, 0, 0, 0, time.UTC)
	lastDay  = time.Date(9999, 12, 31, 23, 59, 59, 999999999, time.UTC)
)

func (c *column) span() (first, last time.Time) {
	if c.last.IsZero() {
		return firstDay, lastDay
	}
	return c.first, c.last
}

// holds reports whether a value of the column's family fits it.
func (c *column) holds(v value) bool {
	switch {
	case v.family == null:
		return !c.notNull
	case c.limit != nil && !c.limit(v):
		return false
	case !v.finite():
		return c.nonFinite
	}
	switch c.family {
	case number, clock:
		return (c.low == nil || v.exact.Cmp(c.low) >= 0) && (c.high == nil || v.exact.Cmp(c.high) <= 0) &&
			(c.scale == anyScale || new(big.Rat).Mul(v.exact, pow10(c.scale)).IsInt())
	case float:
		return c.width == 64 || math.Abs(v.float) <= math.MaxFloat32
	case text:
		return c.length == 0 || utf8.RuneCountInString(v.text) <= c.length
	case binary:
		return c.length == 0 || len(v.text) <= c.length
	case bits:
		return c.length == 0 || len(v.text) == c.length || !c.fixed && len(v.text) < c.length
	case date, datetime, instant:
		first, last := c.span()
		return !v.time.Before(first) && !v.time.After(last) && v.time.Equal(c.truncate(v.time))
	case array:
		return !slices.ContainsFunc(v.items, func(item value) bool { return !c.element.holds(item) })
	}
	return true
}

// truncate drops what a column of the calendar does not keep.
func (c *column) truncate(t time.Time) time.Time {
	if c.family == date {
		return t.Truncate(24 * time.Hour)
	}
	return t.Truncate(time.Duration(math.Pow10(9 - min(c.scale, 9))))
}

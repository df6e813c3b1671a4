package transform

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/cell/dateformat"
	"github.com/rowhaul/haul/transform/internal/bind"
)

// DropIf drops the records in which the column meets a condition, as DataX's dx_filter does.
//
// The operators =, ==, !=, <, <=, > and >= read value as the column's kind; a date may also be
// milliseconds since 1970. Text is less or greater as a number if both it and value are numbers.
// "like" and "not like" match all of the column's text against a regular
// expression. The value "null" makes = and != tests for NULL, and for that word in text.
// Otherwise NULL meets only != and "not like".
func DropIf[C Column](column C, operator, value string) haul.Transform {
	return bind.OnColumn(column, func(i int, schema haul.Schema, env haul.Env) (haul.Schema, bind.Apply, error) {
		name := schema[i].Name
		meets, err := newCondition(schema[i].Kind, strings.ToLower(operator), value, env)
		if err != nil {
			return nil, nil, fmt.Errorf("the filter on %s: %w", name, err)
		}
		return schema, bind.Keep(func(record haul.Record) (bool, error) {
			met, err := meets(record[i])
			if err != nil {
				return false, haul.BadRow(name, err)
			}
			return !met, nil
		}), nil
	})
}

type condition func(haul.Value) (bool, error)

func newCondition(kind haul.Kind, operator, value string, env haul.Env) (condition, error) {
	if operator == "like" || operator == "not like" {
		return matching(value, operator == "like", env)
	}
	// Whether the condition holds for less, equal and greater.
	holds, known := map[string][3]bool{
		"<": {true, false, false}, "<=": {true, true, false}, ">": {false, false, true}, ">=": {false, true, true},
		"=": {false, true, false}, "==": {false, true, false}, "!=": {true, false, true},
	}[operator]
	if !known {
		return nil, fmt.Errorf("unknown operator %q: use =, !=, <, <=, >, >=, like or not like", operator)
	}
	if holds[0] == holds[2] && strings.EqualFold(value, "null") {
		return func(v haul.Value) (bool, error) { return (v.IsNull() || string(v.Raw()) == value) == holds[1], nil }, nil
	}

	// A column of documents may hold any kind, so each kind gets its own reading of the value.
	orders := map[haul.Kind]order{}
	orderOf := func(kind haul.Kind) (o order, err error) {
		o = orders[kind]
		if o == nil {
			if o, err = newOrder(kind, value, holds[0] != holds[2], env.Zone); err == nil {
				orders[kind] = o
			}
		}
		return o, err
	}
	_, err := orderOf(kind)
	return func(v haul.Value) (bool, error) {
		if v.IsNull() {
			return operator == "!=", nil
		}
		compare, err := orderOf(v.Kind())
		if err != nil {
			return false, err
		}
		sign, err := compare(v)
		if errors.Is(err, errUnordered) {
			return operator == "!=", nil
		}
		return holds[sign+1], err
	}, err
}

func matching(pattern string, want bool, env haul.Env) (condition, error) {
	// Compiled alone first, so that a stray bracket cannot undo the anchors.
	_, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	whole, err := regexp.Compile(`^(?:` + pattern + `)$`)
	var text []byte
	return func(v haul.Value) (_ bool, err error) {
		text, err = appendText(text[:0], v, env)
		return (!v.IsNull() && whole.Match(text)) == want, err
	}, err
}

// order compares a cell with the filter's value, as [cmp.Compare] does.
type order func(haul.Value) (int, error)

var errUnordered = errors.New("NaN has no order")

// newOrder is told whether the operator asks which is greater, or only whether they are equal.
func newOrder(kind haul.Kind, value string, ranks bool, zone *time.Location) (order, error) {
	switch kind {
	case haul.KindLong, haul.KindDecimal:
		return exactOrder(value)
	case haul.KindDouble:
		bound, err := haul.String(value).Double()
		return func(v haul.Value) (int, error) {
			f, err := v.Double()
			if f != f || bound != bound {
				err = errUnordered
			}
			return cmp.Compare(f, bound), err
		}, err
	case haul.KindTime:
		bound, err := haul.String(value).Duration()
		return func(v haul.Value) (int, error) {
			d, err := v.Duration()
			return cmp.Compare(d, bound), err
		}, err
	case haul.KindDate, haul.KindDateTime, haul.KindInstant:
		return dateOrder(kind, value, zone)
	case haul.KindBool:
		bound, err := haul.String(value).Convert(haul.KindBool, nil)
		value = bound.String()
		return textOrder(value), err
	case haul.KindString:
		if asNumbers, err := exactOrder(value); ranks && err == nil {
			return numbersFirst(asNumbers, textOrder(value)), nil
		}
	}
	return textOrder(value), nil
}

func textOrder(value string) order {
	var text []byte
	return func(v haul.Value) (int, error) {
		text = v.Append(text[:0])
		return compareUTF16(text, value), nil
	}
}

// numbersFirst keeps "100" from being less than "18".
func numbersFirst(asNumbers, asText order) order {
	return func(v haul.Value) (int, error) {
		// The digits of a bit string are read as those of the filter's value are.
		if number, err := haul.Parse(haul.KindDecimal, v.Raw(), nil); err == nil {
			return asNumbers(number)
		}
		return asText(v)
	}
}

func exactOrder(value string) (order, error) {
	number, err := haul.String(value).Convert(haul.KindDecimal, nil)
	if err != nil {
		return nil, err
	}
	bound, _ := new(big.Rat).SetString(number.String()) // a decimal is a rational
	near, _ := bound.Float64()
	var exact big.Rat
	return func(v haul.Value) (int, error) {
		// Rounding keeps the order, so only a tie needs every digit.
		if f, err := v.Double(); err == nil && f != near {
			return cmp.Compare(f, near), nil
		}
		exact.SetString(v.String())
		return exact.Cmp(bound), nil
	}, nil
}

func dateOrder(kind haul.Kind, value string, zone *time.Location) (order, error) {
	given, err := dateformat.Bound(value, zone)
	if err != nil {
		return nil, err
	}
	converted, err := given.Convert(max(kind, haul.KindDateTime), zone)
	if err != nil {
		return nil, err
	}
	bound, err := converted.Time()
	// A value that names its moment is compared with the moment of a zoned datetime, and not with its reading.
	moment, isMoment := dateformat.Moment(given)
	return func(v haul.Value) (int, error) {
		if t, zoned := dateformat.Moment(v); zoned && isMoment {
			return t.Compare(moment), nil
		}
		t, err := v.Time()
		return t.Compare(bound), err
	}, err
}

// compareUTF16 orders text as Java does, which puts emoji before the full-width punctuation.
func compareUTF16(a []byte, b string) int {
	for len(a) > 0 && b != "" {
		x, widthA := utf8.DecodeRune(a)
		y, widthB := utf8.DecodeRuneInString(b)
		if sign := cmp.Or(cmp.Compare(javaRank(x), javaRank(y)), cmp.Compare(widthA, widthB)); sign != 0 {
			return sign
		}
		a, b = a[widthA:], b[widthB:]
	}
	return cmp.Compare(len(a), len(b))
}

func javaRank(r rune) rune {
	if r >= 0xE000 && r <= 0xFFFF {
		return r + utf8.MaxRune
	}
	return r
}

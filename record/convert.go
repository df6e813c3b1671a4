package record

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/rowhaul/haul/internal/cell/civil"
)

var (
	errNoConversion = errors.New("there is no such conversion")
	errYears        = errors.New("outside the years 1 to 9999")
	errDateNumber   = errors.New(`a number is a date only by a unit or pattern: add the transformer ` +
		`{"name": "date", "parameter": {"column": NAME, "format": "seconds"}}, or with "milliseconds" or "yyyyMMdd"; in Go, transform.Date; or give a file's column such a "format"`)
)

// Convert returns v as another kind. NULL stays NULL, and [KindNull] as the kind leaves v as it is.
//
// A conversion that would overflow, drop a fraction or guess is an error. Two are inexact by nature:
// a number becomes the nearest double, and a date or time takes only its part of a datetime or instant.
// [Value.Fit] refuses those too. Text converts as in [Parse]. A date kind becomes a long as milliseconds
// since 1970, but no number becomes a date, since its unit is unknown.
//
// The zone, UTC if nil, is where an instant meets a wall clock. As a string, an instant is its
// wall-clock reading there.
func (v Value) Convert(kind Kind, zone *time.Location) (Value, error) {
	if v.kind == kind || v.kind == KindNull || kind == KindNull {
		return v, nil
	}
	converted, err := v.convert(kind, zone)
	if err != nil {
		return Value{}, conversionError(v, kind, err)
	}
	return converted, nil
}

func (v Value) convert(kind Kind, zone *time.Location) (Value, error) {
	switch {
	case v.IsBitString() && kind <= KindDecimal:
		return v.bitsAs(kind)
	case v.kind == KindString, v.kind == KindBytes && kind == KindString:
		return parse(kind, v.text, zone)
	case v.kind == KindBytes:
		return Value{}, errNoConversion
	case kind == KindString && v.kind == KindDecimal:
		return String(v.text), nil
	case kind == KindString:
		return String(v.In(zone).String()), nil
	case v.kind.HasDay():
		return v.dateAs(kind, zone)
	case v.kind <= KindDecimal && kind.HasDay():
		return Value{}, errDateNumber
	case v.kind == KindLong, v.kind == KindBool && kind <= KindDecimal:
		return longAs(v.num, kind)
	case v.kind == KindDouble:
		return doubleAs(v.float(), kind)
	case v.kind == KindDecimal && (kind == KindLong || kind == KindDouble):
		return parse(kind, v.text, nil)
	case v.kind == KindDecimal && kind == KindBool:
		return parseBool(trimFraction(v.text))
	}
	return Value{}, errNoConversion
}

func longAs(n int64, kind Kind) (Value, error) {
	switch {
	case kind == KindLong:
		return Long(n), nil
	case kind == KindDouble:
		return Double(float64(n)), nil
	case kind == KindDecimal:
		return Value{kind: KindDecimal, text: strconv.FormatInt(n, 10)}, nil
	case kind == KindBool && (n == 0 || n == 1):
		return Bool(n == 1), nil
	case kind == KindBool:
		return Value{}, errNotBool
	}
	return Value{}, errNoConversion
}

func doubleAs(f float64, kind Kind) (Value, error) {
	switch {
	case kind != KindLong && kind != KindDecimal:
		return Value{}, errNoConversion
	case !finite(f):
		return Value{}, errOutOfRange
	case kind == KindDecimal:
		return scanDecimal(strconv.FormatFloat(f, 'f', -1, 64))
	case f != math.Trunc(f):
		return Value{}, errFraction
	case f < -(1<<63) || f >= 1<<63:
		return Value{}, errOutOfRange
	}
	return Long(int64(f)), nil
}

// dateAs converts a date, datetime or instant.
func (v Value) dateAs(kind Kind, zone *time.Location) (Value, error) {
	switch kind {
	case KindDateTime:
		v = v.In(zone)
	case KindDate:
		v = Value{num: civil.Midnight(v.dayClock(zone).num)}
	case KindTime:
		if v.kind == KindDate {
			return Value{}, errNoConversion
		}
		seconds := v.In(zone).num
		return Time(time.Duration(seconds-civil.Midnight(seconds))*time.Second + time.Duration(v.nanos)), nil
	case KindInstant, KindLong:
		var err error
		if v, err = v.instantIn(zone); err != nil {
			return Value{}, err
		}
	default:
		return Value{}, errNoConversion
	}
	switch {
	case !civil.InRange(v.num):
		return Value{}, errYears
	case kind != KindLong:
		v.kind = kind
		return v, nil
	case v.nanos%1e6 != 0:
		return Value{}, errMillisecond
	}
	return Long(v.utc().UnixMilli()), nil
}

func (v Value) instantIn(zone *time.Location) (Value, error) {
	if offset, known := v.Offset(); known && v.kind == KindDateTime {
		return Value{kind: KindInstant, num: v.num - int64(offset), nanos: v.nanos}, nil
	}
	if v.kind == KindInstant || zone == nil || zone == time.UTC {
		return v, nil
	}
	wall := v.utc()
	year, month, day := wall.Date()
	hour, minute, second := wall.Clock()
	t := time.Date(year, month, day, hour, minute, second, int(v.nanos), zone)
	if DateTime(t).num != v.num {
		return Value{}, fmt.Errorf("the clocks of %s skipped that time", zone)
	}
	return Instant(t), nil
}

// In returns an instant as the datetime that it is in zone (UTC if nil), and any other value as it is.
func (v Value) In(zone *time.Location) Value {
	if v.kind != KindInstant {
		return v
	}
	if zone == nil {
		zone = time.UTC
	}
	return DateTime(v.utc().In(zone))
}

// Long returns v as an integer. Like the other accessors, it converts as [Value.Convert] does
// in UTC, and gives [ErrNull] for NULL.
func (v Value) Long() (int64, error) {
	if v.kind == KindLong {
		return v.num, nil
	}
	v, err := v.as(KindLong)
	return v.num, err
}

// Double returns v as a float64.
func (v Value) Double() (float64, error) {
	if v.kind == KindDouble {
		return v.float(), nil
	}
	v, err := v.as(KindDouble)
	return v.float(), err
}

// Float returns the nearest float32. A number too large or too small for one is an error.
func (v Value) Float() (float32, error) {
	d, err := v.Double()
	if err != nil {
		return 0, err
	}
	f := float32(d)
	if math.Float64bits(d)%(1<<29) == 1<<28 {
		// Halfway between two floats: only the digits tell which one was meant.
		nearest, _ := strconv.ParseFloat(strconv.FormatFloat(d, 'e', -1, 64), 32) // overflow is caught below
		f = float32(nearest)
	}
	if finite(d) && !finite(float64(f)) || d != 0 && f == 0 {
		return 0, fmt.Errorf("cannot convert %s to float: %w", describe(v), errOutOfRange)
	}
	return f, nil
}

// Bool returns v as a bool. Of the numbers, only 0 and 1 convert.
func (v Value) Bool() (bool, error) {
	v, err := v.as(KindBool)
	return v.num != 0, err
}

// Text returns v as a string of its own. Unlike [Value.String], it does not take NULL for a word.
func (v Value) Text() (string, error) {
	v, err := v.as(KindString)
	if err != nil {
		return "", err
	}
	return v.String(), nil
}

// Bytes returns a copy of a bytes or string value.
func (v Value) Bytes() ([]byte, error) {
	v, err := v.as(KindBytes)
	if err != nil {
		return nil, err
	}
	return []byte(v.text), nil
}

// Time returns an instant in UTC, or the UTC time that shows a date's or datetime's reading.
func (v Value) Time() (time.Time, error) {
	if v.kind.HasDay() {
		return v.utc(), nil
	}
	v, err := v.as(KindInstant)
	if err != nil {
		return time.Time{}, err
	}
	return v.utc(), nil
}

// Duration returns a value of [KindTime].
func (v Value) Duration() (time.Duration, error) {
	v, err := v.as(KindTime)
	return time.Duration(v.num), err
}

func (v Value) as(kind Kind) (Value, error) {
	if v.kind == KindNull {
		return v, ErrNull
	}
	return v.Convert(kind, nil)
}

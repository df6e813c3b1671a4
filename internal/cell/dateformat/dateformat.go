// Package dateformat reads dates from numbers and text, by the unit or pattern that a job gives for a column.
package dateformat

import (
	"bytes"
	"fmt"
	"strings"
	"time"
	"unsafe"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/cell/civil"
	"github.com/rowhaul/haul/internal/cell/decimal"
	"github.com/rowhaul/haul/internal/java/javadate"
)

const (
	days          = "days"
	secondsPerDay = 24 * 60 * 60
	nanoDigits    = 9
)

// unitDigits counts the digits of a second that each unit has.
var unitDigits = map[string]int{days: 0, "seconds": 0, "milliseconds": 3, "microseconds": 6, "nanoseconds": 9}

// Format is a unit in which time is counted from 1970, or a pattern. Many goroutines may share it.
type Format struct {
	// Kind is that of the values that are read: a date, datetime or instant.
	Kind haul.Kind

	unit    string
	digits  int
	pattern *javadate.Pattern
	width   int // of the pattern's text
}

// Compile takes days, seconds, milliseconds, microseconds or nanoseconds, or a pattern of Java's SimpleDateFormat.
func Compile(text string) (*Format, error) {
	if digits, isUnit := unitDigits[text]; isUnit {
		f := &Format{Kind: haul.KindInstant, unit: text, digits: digits}
		if text == days {
			f.Kind = haul.KindDate
		}
		return f, nil
	}
	pattern, err := javadate.Compile(text)
	if err != nil {
		return nil, fmt.Errorf("%w; the units are days, seconds, milliseconds, microseconds and nanoseconds", err)
	}
	midnight := time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC)
	sample := pattern.Append(nil, midnight)
	f := &Format{Kind: haul.KindDateTime, pattern: pattern, width: len(sample)}
	switch {
	case pattern.HasZone():
		f.Kind = haul.KindInstant
	case bytes.Equal(sample, pattern.Append(nil, midnight.Add(24*time.Hour-1))):
		f.Kind = haul.KindDate
	}
	return f, nil
}

// Read returns the date that a number or text stands for. Any other value comes back as it is.
func (f *Format) Read(v haul.Value) (_ haul.Value, err error) {
	switch kind := v.Kind(); {
	case kind < haul.KindLong || kind > haul.KindString:
		return v, nil
	case f.pattern == nil:
		return f.count(v)
	case kind == haul.KindString:
		text := bytes.TrimSpace(v.Raw())
		return f.match(unsafe.String(unsafe.SliceData(text), len(text)))
	}
	if v, err = v.Convert(haul.KindLong, nil); err != nil {
		return v, fmt.Errorf("only a whole number is a date of the form %s", f.pattern)
	}
	// A number has lost the leading zero of a date such as 050115.
	digits := v.String()
	return f.match(strings.Repeat("0", max(f.width-len(digits), 0)) + digits)
}

func (f *Format) match(text string) (haul.Value, error) {
	t, err := f.pattern.Parse(text, time.UTC)
	switch {
	case err != nil:
		return haul.Value{}, err
	case f.Kind == haul.KindInstant:
		return haul.Instant(t), nil
	case f.Kind == haul.KindDate:
		return haul.Date(t), nil
	}
	return haul.DateTime(t), nil
}

func (f *Format) count(v haul.Value) (haul.Value, error) {
	whole, nanos, err := f.split(v)
	if err != nil {
		return haul.Value{}, err
	}
	perSecond := int64(1)
	for range f.digits {
		perSecond *= 10
	}
	seconds := whole / perSecond
	nanos += whole % perSecond * (1e9 / perSecond)
	if f.unit == days && civil.InRange(seconds) {
		seconds *= secondsPerDay
	}
	switch t := time.Unix(seconds, nanos).UTC(); {
	case !civil.InRange(t.Unix()):
		return haul.Value{}, fmt.Errorf("%.64s %s from 1970 is outside the years 1 to 9999", v, f.unit)
	case f.unit == days:
		return haul.Date(t), nil
	default:
		return haul.Instant(t), nil
	}
}

// split returns the whole units of a number, and its fraction in nanoseconds.
func (f *Format) split(v haul.Value) (whole, nanos int64, err error) {
	if whole, err = v.Long(); err == nil {
		return whole, 0, nil
	}
	number, err := v.Convert(haul.KindDecimal, nil)
	if err != nil {
		return 0, 0, err
	}
	before, after, _ := bytes.Cut(number.Raw(), []byte("."))
	whole, err = haul.RawString(before).Long()
	if err == nil {
		nanos, err = decimal.Int64(append([]byte("0."), after...), nanoDigits, nanoDigits-f.digits)
	}
	if err != nil || f.unit == days {
		return 0, 0, fmt.Errorf("%.64s is too large or too fine for a date in %s", v, f.unit)
	}
	if before[0] == '-' {
		nanos = -nanos
	}
	return whole, nanos, nil
}

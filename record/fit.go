package record

import (
	"errors"
	"math"
	"strings"
	"time"

	"github.com/rowhaul/haul/internal/cell/civil"
	"github.com/rowhaul/haul/internal/cell/decimal"
)

// loss is a reason that has [ErrInexact].
type loss string

func (l loss) Error() string { return string(l) }
func (loss) Unwrap() error   { return ErrInexact }

const (
	errFraction    loss = "its fraction would be lost"
	errMillisecond loss = "its fraction of a millisecond would be lost"
	errDigits      loss = "some of its digits would be lost"
	errTimeOfDay   loss = "its time of day would be lost"
	errDay         loss = "its date would be lost"
)

// Fit is [Value.Convert] for a value on its way into a column. If digits, a fraction, a time of day or
// a date would be lost, its error has [ErrInexact]. With round it loses them instead, and reports that.
//
// A number fits a double that prints with the same digits, as 19.90 does. A fraction is rounded half
// away from zero. An instant, or text with an offset, that becomes a datetime shows zone's clock and
// keeps its moment, as a [ZonedDateTime] does.
func (v Value) Fit(kind Kind, zone *time.Location, round bool) (_ Value, rounded bool, _ error) {
	if v.kind == kind || v.kind == KindNull || kind == KindNull {
		return v, false, nil
	}
	fitted, lost, err := v.fit(kind, zone)
	if err == nil && lost != "" && !round {
		err = lost
	}
	if err != nil {
		return Value{}, false, conversionError(v, kind, err)
	}
	return fitted, lost != "", nil
}

func (v Value) fit(kind Kind, zone *time.Location) (_ Value, lost loss, err error) {
	if v.kind == KindString && (kind == KindDate || kind == KindDateTime) {
		if v, err = parseStamp(trimBlanks(v.text)); err != nil {
			return v, "", err
		}
	}
	converted, err := v.convert(kind, zone)
	switch {
	case err != nil && errors.Is(err, errFraction):
		converted, err = v.nearestLong()
		lost = errFraction
	case err != nil && errors.Is(err, errMillisecond):
		v.nanos -= v.nanos % 1e6
		converted, err = v.convert(kind, zone)
		lost = errMillisecond
	case err != nil:
	case kind == KindDateTime && v.kind == KindInstant:
		converted = converted.WithOffset(int(converted.num - v.num))
	case kind == KindDouble && !v.fitsDouble(converted.float()):
		lost = errDigits
	case kind == KindDate && !v.dayClock(zone).atMidnight():
		lost = errTimeOfDay
	case kind == KindTime && v.kind.HasDay() && civil.Midnight(v.In(zone).num) != 0: // 1970-01-01 stands for no date
		lost = errDay
	}
	return converted, lost, err
}

func (v Value) atMidnight() bool { return v.nanos == 0 && civil.Midnight(v.num) == v.num }

func (v Value) fitsDouble(nearest float64) bool {
	if v.IsBitString() {
		v, _ = v.bitsAsNumber() // it has converted
	}
	if v.kind == KindLong {
		return nearest < 1<<63 && int64(nearest) == v.num
	}
	return decimal.FitsFloat(v.Raw(), nearest, 64)
}

// nearestLong is for a number that has a fraction.
func (v Value) nearestLong() (Value, error) {
	if v.kind == KindDouble {
		return doubleAs(math.Round(v.float()), KindLong)
	}
	exact, err := scanDecimal(strings.Trim(v.text, " \t"))
	if err != nil {
		return Value{}, err
	}
	return parseLong(string(decimal.AppendRounded(nil, exact.Raw(), 0)))
}

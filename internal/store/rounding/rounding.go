// Package rounding decides, for every store and format, whether a value may lose what its column does not keep.
package rounding

import (
	"fmt"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/cell/decimal"
)

// Note is the phrase under which a report counts the values that were rounded.
const Note = "values rounded to their column's precision"

// Rule refuses a value that would lose something, with [haul.ErrInexact], or counts it if that is Allowed.
// It is for one goroutine.
type Rule struct {
	Allowed bool
	Count   int64
}

type inexact string

func (e inexact) Error() string { return string(e) }
func (inexact) Unwrap() error   { return haul.ErrInexact }

// Admit is for a value that is about to lose digits in a column of that type.
func (r *Rule) Admit(v haul.Value, columnType string) error {
	if !r.Allowed {
		return inexact(fmt.Sprintf("%.80s has more digits than %s keeps", v, columnType))
	}
	r.Count++
	return nil
}

// Report notes what has been counted since the last call. The auditor may be nil.
func (r *Rule) Report(to haul.Auditor) {
	if r.Count > 0 && to != nil {
		to.Note(Note, r.Count)
	}
	r.Count = 0
}

// Convert returns v as another kind.
func (r *Rule) Convert(v haul.Value, kind haul.Kind, zone *time.Location) (haul.Value, error) {
	if v.Kind() == kind {
		return v, nil
	}
	v, rounded, err := v.Fit(kind, zone, r.Allowed)
	if rounded {
		r.Count++
	}
	return v, err
}

// Double returns a number as a float64.
func (r *Rule) Double(v haul.Value) (float64, error) {
	v, err := r.Convert(v, haul.KindDouble, nil)
	if err != nil {
		return 0, err
	}
	return v.Double()
}

// Single returns a number as a float32. It loses nothing if both print the same, as 0.1 does.
func (r *Rule) Single(v haul.Value) (float32, error) {
	single, err := v.Float()
	if err != nil || fitsSingle(v, float64(single)) {
		return single, err
	}
	return single, r.Admit(v, "a four-byte float")
}

func fitsSingle(v haul.Value, nearest float64) bool {
	if v.IsBitString() {
		v, _ = v.Convert(haul.KindDecimal, nil) // it has converted to a float
	}
	switch v.Kind() {
	case haul.KindLong:
		n, _ := v.Long() // it is one
		return nearest < 1<<63 && int64(nearest) == n
	case haul.KindDouble:
		var text [32]byte
		return v == haul.Double(nearest) || decimal.FitsFloat(v.Append(text[:0]), nearest, 32)
	}
	return decimal.FitsFloat(v.Raw(), nearest, 32)
}

// Scale returns a decimal with no more than scale digits after the point, but for zeros. It rounds half away from zero.
func (r *Rule) Scale(v haul.Value, scale int) (haul.Value, error) {
	if decimal.Scale(v.Raw()) <= scale {
		return v, nil
	}
	if !r.Allowed {
		return v, inexact(fmt.Sprintf("%.80s would be rounded to its column's scale of %d", v, scale))
	}
	r.Count++
	return haul.Parse(haul.KindDecimal, decimal.AppendRounded(nil, v.Raw(), scale), nil)
}

// Cut returns a datetime or instant as a whole number of ticks, which divide a second.
func (r *Rule) Cut(v haul.Value, tick time.Duration, columnType string) (haul.Value, error) {
	t, err := v.Time()
	if err != nil || time.Duration(t.Nanosecond())%tick == 0 {
		return v, err
	}
	cut := haul.DateTime
	if v.Kind() == haul.KindInstant {
		cut = haul.Instant
	}
	return cut(t.Truncate(tick)), r.Admit(v, columnType)
}

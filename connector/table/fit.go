package table

import (
	"fmt"
	"time"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/cell/decimal"
	"github.com/rowhaul/haul/record"
)

// The phrases under which a report counts the values that a writer changed on purpose.
const (
	NoteRounded = "values rounded to their column's precision"
	NoteEmpty   = "empty strings written as NULL"
)

// EmptyText says where a writer stores an empty string as NULL.
type EmptyText uint8

// The choices. With KeepEmpty, an empty string is a bad row in a column that has no such value.
const (
	KeepEmpty     EmptyText = iota
	NullInNumbers           // DataX's emptyAsNull for databases
	NullAnywhere            // DataX's emptyAsNull for MaxCompute
)

// If returns e if the job asks for it, and otherwise [KeepEmpty].
func (e EmptyText) If(asked bool) EmptyText {
	if asked {
		return e
	}
	return KeepEmpty
}

// IsNull reports whether v is an empty string that a column of the kind stores as NULL.
func (e EmptyText) IsNull(v record.Value, kind record.Kind) bool {
	return e != KeepEmpty && v == record.String("") && (e == NullAnywhere || kind <= record.KindDecimal)
}

// Rounding decides whether a value may lose the digits, the fraction or the time of day that its column lacks.
// It refuses such a value with [record.ErrInexact], or counts it if that is Allowed. It is for one goroutine.
type Rounding struct {
	Allowed bool
	Count   int64
}

type inexact string

func (e inexact) Error() string { return string(e) }
func (inexact) Unwrap() error   { return record.ErrInexact }

// Admit is for a value that is about to lose digits in a column of that type.
func (r *Rounding) Admit(v record.Value, columnType string) error {
	if !r.Allowed {
		return inexact(fmt.Sprintf("%.80s has more digits than %s keeps", v, columnType))
	}
	r.Count++
	return nil
}

// Report notes what has been counted since the last call. The auditor may be nil.
func (r *Rounding) Report(to connector.Auditor) {
	if r.Count > 0 && to != nil {
		to.Note(NoteRounded, r.Count)
	}
	r.Count = 0
}

// Convert returns v as another kind.
func (r *Rounding) Convert(v record.Value, kind record.Kind, zone *time.Location) (record.Value, error) {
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
func (r *Rounding) Double(v record.Value) (float64, error) {
	v, err := r.Convert(v, record.KindDouble, nil)
	if err != nil {
		return 0, err
	}
	return v.Double()
}

// Single returns a number as a float32. It loses nothing if both print the same, as 0.1 does.
func (r *Rounding) Single(v record.Value) (float32, error) {
	single, err := v.Float()
	if err != nil || fitsSingle(v, float64(single)) {
		return single, err
	}
	return single, r.Admit(v, "a four-byte float")
}

func fitsSingle(v record.Value, nearest float64) bool {
	if v.IsBitString() {
		v, _ = v.Convert(record.KindDecimal, nil) // it has converted to a float
	}
	switch v.Kind() {
	case record.KindLong:
		n, _ := v.Long() // it is one
		return nearest < 1<<63 && int64(nearest) == n
	case record.KindDouble:
		var text [32]byte
		return v == record.Double(nearest) || decimal.FitsFloat(v.Append(text[:0]), nearest, 32)
	}
	return decimal.FitsFloat(v.Raw(), nearest, 32)
}

// Scale returns a decimal with no more than scale digits after the point, but for zeros. It rounds half away from zero.
func (r *Rounding) Scale(v record.Value, scale int) (record.Value, error) {
	if decimal.Scale(v.Raw()) <= scale {
		return v, nil
	}
	if !r.Allowed {
		return v, inexact(fmt.Sprintf("%.80s would be rounded to its column's scale of %d", v, scale))
	}
	r.Count++
	return record.Parse(record.KindDecimal, decimal.AppendRounded(nil, v.Raw(), scale), nil)
}

// Cut returns a datetime or instant as a whole number of ticks, which divide a second.
func (r *Rounding) Cut(v record.Value, tick time.Duration, columnType string) (record.Value, error) {
	if v.IsNull() {
		return v, nil
	}
	t, err := v.Time()
	if err != nil || time.Duration(t.Nanosecond())%tick == 0 {
		return v, err
	}
	cut := record.DateTime
	if v.Kind() == record.KindInstant {
		cut = record.Instant
	}
	return cut(t.Truncate(tick)), r.Admit(v, columnType)
}

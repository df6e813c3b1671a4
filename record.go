package haul

import (
	"time"

	"github.com/rowhaul/haul/record"
)

// Rows and what describes them. Package record has their methods and fields.
type (
	// Value is one cell. It holds any kind without allocating, and its zero value is NULL.
	Value = record.Value
	// Record is one row: a value for each column of its [Schema], in order.
	Record = record.Record
	// Schema describes the records of a stream.
	Schema = record.Schema
	// Column describes one position in a record.
	Column = record.Column
	// Table has the keys, indexes and parents of a source.
	Table = record.Table
	// Kind is the type of a [Value] or of a [Column].
	Kind = record.Kind
	// Notation applies [Spellings] wherever a job turns a date or bytes into a string, or back.
	Notation = record.Notation
	// Spellings says how strings stand for dates and bytes.
	Spellings = record.Spellings
	// Charset converts between UTF-8 and another encoding.
	Charset = record.Charset
)

// The kinds. Of the four date kinds, only an instant passes through a time zone.
const (
	KindNull     = record.KindNull     // NULL; in a Column, a kind left open
	KindLong     = record.KindLong     // a 64-bit integer
	KindDouble   = record.KindDouble   // a 64-bit binary float
	KindDecimal  = record.KindDecimal  // an exact number of any size
	KindString   = record.KindString   // UTF-8 text
	KindBytes    = record.KindBytes    // binary data
	KindBool     = record.KindBool     // true or false
	KindDate     = record.KindDate     // a day in the years 1 to 9999
	KindTime     = record.KindTime     // a signed duration, such as a time of day
	KindDateTime = record.KindDateTime // a wall-clock reading with no zone
	KindInstant  = record.KindInstant  // a moment, the same in every zone
)

// Row builds a record from Go values, for tests and literals. It panics on a value that [ValueOf] refuses.
func Row(values ...any) Record { return record.Row(values...) }

// ValueOf converts a Go value; see [record.ValueOf].
func ValueOf(x any) (Value, error) { return record.ValueOf(x) }

// Null returns NULL, the zero Value.
func Null() Value { return record.Null() }

// Long returns an integer.
func Long(n int64) Value { return record.Long(n) }

// Double returns a binary float.
func Double(f float64) Value { return record.Double(f) }

// Float returns the double that prints as f does: 0.1 and not 0.10000000149.
func Float(f float32) Value { return record.Float(f) }

// Decimal returns the exact number that text spells, keeping its trailing zeros.
func Decimal(text string) (Value, error) { return record.Decimal(text) }

// String returns text, which must be UTF-8.
func String(s string) Value { return record.String(s) }

// RawString is [String] without the copy: b must not change while the value is in use.
func RawString(b []byte) Value { return record.RawString(b) }

// Bytes returns binary data, and borrows b as [RawString] does.
func Bytes(b []byte) Value { return record.Bytes(b) }

// Bool returns true or false.
func Bool(b bool) Value { return record.Bool(b) }

// Date returns the day that t shows in its own location.
func Date(t time.Time) Value { return record.Date(t) }

// Time returns a time of day, or any signed duration.
func Time(d time.Duration) Value { return record.Time(d) }

// DateTime returns the wall-clock reading that t shows in its own location.
func DateTime(t time.Time) Value { return record.DateTime(t) }

// Instant returns the moment t.
func Instant(t time.Time) Value { return record.Instant(t) }

// Parse reads text as a value of the kind; see [record.Parse].
func Parse(kind Kind, text []byte, zone *time.Location) (Value, error) {
	return record.Parse(kind, text, zone)
}

// NewNotation checks the patterns; see [record.NewNotation].
func NewNotation(s Spellings) (*Notation, error) { return record.NewNotation(s) }

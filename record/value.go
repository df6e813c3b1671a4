package record

import (
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"github.com/rowhaul/haul/internal/cell/civil"
)

// Value is one cell. It holds any kind without allocating, and its zero value is NULL.
//
// Values may be compared with ==, which tells kinds and spellings apart (1.5 from 1.50);
// [Value.Equal] ignores the spelling.
//
// A value inside a batch borrows the batch's memory. Whatever is taken out of it is a copy,
// except by [Value.Raw]; to keep the Value itself, use [Value.Clone].
type Value struct {
	text  string // string, bytes, decimal; the offset of a datetime or instant
	num   int64  // long, bool, a double's bits, a time's nanoseconds, other dates' Unix seconds; 1 for a bit string
	nanos uint32
	kind  Kind
}

// Null returns NULL, the zero Value.
func Null() Value { return Value{} }

// Long returns an integer.
func Long(n int64) Value { return Value{kind: KindLong, num: n} }

// Double returns a binary float. NaN and the infinities are values like any other.
func Double(f float64) Value {
	if f != f {
		f = math.NaN() // one bit pattern, so that == holds
	}
	return Value{kind: KindDouble, num: int64(math.Float64bits(f))}
}

// Float returns the double that prints as f does: 0.1 and not 0.10000000149.
// [Value.Float] gives f back exactly.
func Float(f float32) Value {
	var buf [24]byte
	d, _ := strconv.ParseFloat(borrow(strconv.AppendFloat(buf[:0], float64(f), 'e', -1, 32)), 64) // strconv reads what it wrote
	return Double(d)
}

// Decimal returns the exact number that text spells, keeping its trailing zeros.
func Decimal(text string) (Value, error) { return parseDecimal(text) }

// String returns text, which must be UTF-8. Other data belongs in [Bytes].
func String(s string) Value { return Value{kind: KindString, text: s} }

// RawString is [String] without the copy: the value borrows b, which must not change while the
// value is in use. A reader may reuse b as soon as Emit returns.
func RawString(b []byte) Value { return Value{kind: KindString, text: borrow(b)} }

// Bytes returns binary data. The value borrows b as [RawString] does. A nil b is empty, not NULL.
func Bytes(b []byte) Value { return Value{kind: KindBytes, text: borrow(b)} }

// Bool returns true or false.
func Bool(b bool) Value {
	if b {
		return Value{kind: KindBool, num: 1}
	}
	return Value{kind: KindBool}
}

// Date returns the day that t shows in its own location.
func Date(t time.Time) Value {
	return Value{kind: KindDate, num: civil.Midnight(DateTime(t).num)}
}

// Time returns a time of day, or any signed duration.
func Time(d time.Duration) Value { return Value{kind: KindTime, num: int64(d)} }

// DateTime returns the wall-clock reading that t shows in its own location, and forgets the location.
func DateTime(t time.Time) Value {
	_, offset := t.Zone()
	return Value{kind: KindDateTime, num: t.Unix() + int64(offset), nanos: uint32(t.Nanosecond())}
}

// Instant returns the moment t.
func Instant(t time.Time) Value {
	return Value{kind: KindInstant, num: t.Unix(), nanos: uint32(t.Nanosecond())}
}

// ValueOf converts a Go value: nil, a Value, a bool, number, string or []byte (named types too),
// a time.Time (an instant), a time.Duration (a time), or a pointer to any of these.
// An unsigned integer beyond int64 becomes a decimal. A time.Time at midnight in its own
// location is that day in a column of dates.
func ValueOf(x any) (Value, error) {
	switch x := x.(type) {
	case nil:
		return Value{}, nil
	case Value:
		return x, nil
	case time.Time:
		return goTime(x), nil
	case time.Duration:
		return Time(x), nil
	}
	switch r := reflect.ValueOf(x); {
	case r.CanInt():
		return Long(r.Int()), nil
	case r.CanUint() && r.Uint() > math.MaxInt64:
		return Decimal(strconv.FormatUint(r.Uint(), 10))
	case r.CanUint():
		return Long(int64(r.Uint())), nil
	case r.Kind() == reflect.Float32:
		return Float(float32(r.Float())), nil
	case r.CanFloat():
		return Double(r.Float()), nil
	case r.Kind() == reflect.Bool:
		return Bool(r.Bool()), nil
	case r.Kind() == reflect.String:
		return String(r.String()), nil
	case r.Kind() == reflect.Slice && r.Type().Elem().Kind() == reflect.Uint8:
		return Bytes(r.Bytes()).Clone(), nil
	case r.Kind() == reflect.Pointer && r.IsNil():
		return Value{}, nil
	case r.Kind() == reflect.Pointer:
		return ValueOf(r.Elem().Interface())
	}
	return Value{}, fmt.Errorf("no kind holds a %T", x)
}

// Kind returns the value's kind, which is [KindNull] for NULL.
func (v Value) Kind() Kind { return v.kind }

// IsNull reports whether v is NULL.
func (v Value) IsNull() bool { return v.kind == KindNull }

// Clone returns a value that owns its memory.
func (v Value) Clone() Value {
	if offset, known := v.Offset(); known {
		return v.WithOffset(offset)
	}
	v.text = strings.Clone(v.text)
	return v
}

// Raw returns the content of a string, bytes or decimal value without copying it, and nothing for
// other kinds. The result must not be changed, and lasts only as long as v's batch.
func (v Value) Raw() []byte {
	if v.kind >= KindDateTime {
		return nil
	}
	return unsafe.Slice(unsafe.StringData(v.text), len(v.text))
}

// Equal reports whether v and w have one kind and one value. NULL equals NULL, NaN equals NaN,
// and a decimal's trailing zeros do not count. Offsets count only if they make two datetimes
// different moments.
func (v Value) Equal(w Value) bool {
	if v.kind == KindString && w.kind == KindString {
		return v.text == w.text
	}
	if v.kind == KindDecimal && w.kind == KindDecimal {
		return trimFraction(v.text) == trimFraction(w.text)
	}
	if v.kind == KindInstant || v.kind == KindDateTime && (v.text == "" || w.text == "") {
		v.text, w.text = "", ""
	}
	return v == w
}

// size is what the value counts toward byte limits and reports.
func (v Value) size() int {
	if size := fixedSizes[v.kind&15]; size > 0 {
		return int(size)
	}
	return len(v.text)
}

var fixedSizes = [16]uint8{KindLong: 8, KindDouble: 8, KindBool: 1, KindDate: 8, KindTime: 8, KindDateTime: 8, KindInstant: 8}

func (v Value) float() float64 { return math.Float64frombits(uint64(v.num)) }

// utc returns an instant, or the UTC moment that shows a date's or datetime's reading.
func (v Value) utc() time.Time { return time.Unix(v.num, int64(v.nanos)).UTC() }

func borrow(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

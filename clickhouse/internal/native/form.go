package native

import (
	"bytes"
	"sync"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
)

// Form says how the values of a source's column are compared with what a Binary [Vector] reads of
// them, once a [Builder] with these rules has stored them.
func (t *Type) Form(from haul.Column, rules Rules, env haul.Env) haul.Form {
	s := table.Storage{Kind: t.Column("").Kind, Empty: rules.Empty}
	text := from.Kind == haul.KindString || from.Kind == haul.KindNull
	switch t.class {
	case classInteger, classDecimal:
		s.Kind = haul.KindDecimal
		if from.Kind == haul.KindLong || from.Kind == haul.KindBool {
			s.Kind = haul.KindLong
		} else if rules.Rounding.Allowed {
			s.Fits = table.FitsScale(from, t.scale)
		}
	case classInstant, classTime:
		if rules.Rounding.Allowed {
			s.Fits = table.FitsTick(time.Second / time.Duration(t.ticks()))
		}
	case classString, classFixedString:
		if text || from.Kind == haul.KindBytes || t.class == classFixedString {
			s.Kind = haul.KindBytes
		}
		if t.class == classFixedString || from.Kind == haul.KindNull {
			s.Fits = table.FitsNone
		}
		s.Once = env.Notation != nil // which must not take what is read back for bytes in its charset
	case classBool, classDate:
	default:
		if (t.class != classFloat || t.width < 8) && (t.class != classEnum || from.Kind != haul.KindString) {
			s.Fits = table.FitsNone
		}
		s.Once = t.takesBase64(from)
	}
	if s.Fits == nil && !s.Once && (!text || !rules.Empty.IsNull(haul.String(""), s.Kind)) {
		return haul.Form{Kind: s.Kind} // storing does no more than haul.Value.Convert
	}
	roundTrip, kind := t.roundTrip(from, rules), t.WrittenAs(from)
	s.Encode = func(v haul.Value) (haul.Value, error) {
		if s.Once {
			var err error
			if v, err = env.Notation.Apply(v, kind, env.Zone); err != nil {
				return v, err
			}
		}
		return roundTrip(v)
	}
	return s.Form(from, env)
}

// WrittenAs returns the kind for which a job's notation readies the values of a source's column.
// It is none for ClickHouse's own strings, whose bytes are not in the job's charset.
func (t *Type) WrittenAs(from haul.Column) haul.Kind {
	kind := t.Column("").Kind
	if from.Native.Verbatim && from.Kind == haul.KindString && kind == haul.KindString {
		return haul.KindNull
	}
	return kind
}

// roundTrip returns a function that stores a value and reads it again, for many goroutines.
func (t *Type) roundTrip(from haul.Column, rules Rules) func(haul.Value) (haul.Value, error) {
	type trip struct {
		builder *Builder
		vector  *Vector
		column  bytes.Buffer
	}
	trips := sync.Pool{New: func() any {
		vector := NewVector(t)
		vector.Binary, vector.Verbatim = true, true
		return &trip{builder: NewBuilder(t, new(rules)).From(from), vector: vector}
	}}
	return func(v haul.Value) (haul.Value, error) {
		trip := trips.Get().(*trip)
		defer trips.Put(trip)
		trip.builder.Truncate(0)
		if err := trip.builder.Append(v); err != nil {
			return v, err
		}
		trip.column.Reset()
		_, _ = trip.column.ReadFrom(trip.builder.Reader()) // from memory
		trip.vector.Load(trip.column.Bytes(), 1)
		stored, _ := trip.vector.Value(0) // whatever is at fault shows as a difference
		return stored.Clone(), nil
	}
}

package hivetype

import (
	"bytes"
	"fmt"
	"math"
	"time"
	"unicode/utf8"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
	"github.com/rowhaul/haul/internal/cell/decimal"
	"github.com/rowhaul/haul/internal/java/javanum"
)

// Converter fits values to types, without allocating for those that fit. It is for one goroutine.
type Converter struct {
	// Zone, UTC if nil, is where instants meet wall clocks.
	Zone     *time.Location
	Notation *haul.Notation

	rule    table.Rounding
	auditor haul.Auditor
	text    []byte
}

// NewConverter returns a converter that rounds if the job does, and tells the auditor, which may be nil.
func NewConverter(env haul.Env, auditor haul.Auditor) Converter {
	return Converter{Zone: env.Zone, Notation: env.Notation, rule: table.Rounding{Allowed: env.Round}, auditor: auditor}
}

// Reset reuses the memory that earlier results borrow. Call it before each row.
func (c *Converter) Reset() { c.text = c.text[:0] }

// Convert returns v as a value of t.ValueKind(), as [haul.Value.Fit] does, or an error if t
// cannot hold it: nothing is cut short or wrapped. NULL stays NULL.
// A char loses its trailing spaces, which Hive ignores. The result lasts until Reset.
func (c *Converter) Convert(t Type, v haul.Value) (haul.Value, error) {
	if v.IsNull() {
		return v, nil
	}
	var err error
	if t.Kind == Float {
		single, err := c.Single(v)
		if v.Kind() != haul.KindDouble {
			v = haul.Double(float64(single))
		}
		return v, err
	}
	if kind := t.ValueKind(); v.Kind() != kind {
		if v, err = c.changeKind(v, kind); err != nil {
			return haul.Value{}, err
		}
	}
	switch t.Kind {
	case TinyInt:
		err = t.checkRange(v, math.MaxInt8)
	case SmallInt:
		err = t.checkRange(v, math.MaxInt16)
	case Int:
		err = t.checkRange(v, math.MaxInt32)
	case Decimal:
		v, err = c.fitDecimal(t, v)
	case Char:
		v = haul.RawString(bytes.TrimRight(v.Raw(), " "))
		err = t.checkLength(v.Raw())
	case Varchar:
		err = t.checkLength(v.Raw())
	}
	if err != nil {
		return haul.Value{}, err
	}
	return v, nil
}

// Day returns the day that a value falls on, for a job that asks for no more than that.
func (c *Converter) Day(v haul.Value) (haul.Value, error) {
	v, err := c.Notation.Apply(v, haul.KindDate, c.Zone)
	if err != nil {
		return v, err
	}
	return v.Convert(haul.KindDate, c.Zone)
}

// Single returns a number for a float column.
func (c *Converter) Single(v haul.Value) (float32, error) {
	defer c.rule.Report(c.auditor)
	return c.rule.Single(v)
}

// Double returns a number for a double column.
func (c *Converter) Double(v haul.Value) (float64, error) {
	defer c.rule.Report(c.auditor)
	return c.rule.Double(v)
}

// Cut returns a datetime or instant for a column that counts ticks.
func (c *Converter) Cut(v haul.Value, tick time.Duration, columnType string) (haul.Value, error) {
	defer c.rule.Report(c.auditor)
	return c.rule.Cut(v, tick, columnType)
}

func (c *Converter) fitDecimal(t Type, v haul.Value) (_ haul.Value, err error) {
	if decimal.Check(v.Raw(), t.Precision, t.Scale) == nil {
		return v, nil
	}
	defer c.rule.Report(c.auditor)
	if v, err = c.rule.Scale(v, t.Scale); err != nil {
		return v, err
	}
	return v, decimal.Check(v.Raw(), t.Precision, t.Scale)
}

// changeKind spells text in the converter's own memory, where Value.Convert would allocate.
func (c *Converter) changeKind(v haul.Value, kind haul.Kind) (haul.Value, error) {
	v, err := c.Notation.Apply(v, kind, c.Zone)
	from := v.Kind()
	if err != nil || from == kind {
		return v, err
	}
	toText := kind == haul.KindString && from != haul.KindBytes
	if !toText && (kind != haul.KindDecimal || from != haul.KindLong) {
		defer c.rule.Report(c.auditor)
		return c.rule.Convert(v, kind, c.Zone)
	}
	start := len(c.text)
	if from == haul.KindDouble {
		f, _ := v.Double() // it is one
		c.text = javanum.Append(c.text, f, 64)
	} else {
		c.text = v.In(c.Zone).Append(c.text)
	}
	if toText {
		return haul.RawString(c.text[start:]), nil
	}
	return haul.Parse(kind, c.text[start:], nil)
}

func (t Type) checkRange(v haul.Value, most int64) error {
	n, err := v.Long()
	if n > most || n < -most-1 {
		return fmt.Errorf("%d is out of range for %s", n, t)
	}
	return err
}

func (t Type) checkLength(text []byte) error {
	if len(text) <= t.Length {
		return nil
	}
	if n := utf8.RuneCount(text); n > t.Length {
		return fmt.Errorf("%d characters are too many for %s", n, t)
	}
	return nil
}

package sqldb

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
)

// fit returns the value that a column will hold, or says why the database might store another.
func (s *store) fit(c *haul.Column, v haul.Value, rule *table.Rounding) (haul.Value, error) {
	if v.IsNull() {
		if c.NotNull {
			return v, errors.New("it cannot be NULL") // some databases would store a default
		}
		return v, nil
	}
	v, err := s.env.Notation.Apply(v, c.Kind, s.env.Zone)
	if err == nil {
		v, err = rule.Convert(v, c.Kind, s.env.Zone)
	}
	if err == nil && s.isMySQL() {
		err = checkMySQL(c, v)
	}
	if err != nil {
		return v, err
	}
	switch tick := time.Duration(math.Pow10(9 - min(c.Scale, 9))); {
	case c.Kind == haul.KindLong:
		return v, checkRange(c, v)
	case v.Kind() == haul.KindDouble:
		return s.fitDouble(c, v, rule)
	case c.Kind == haul.KindDecimal:
		return s.fitDecimal(c, v, rule)
	case c.Kind == haul.KindTime:
		span, _ := v.Duration() // it is a time, so there is no error
		if span%tick != 0 {
			return haul.Time(span.Truncate(tick)), rule.Admit(v, c.Native.Type)
		}
	case c.Kind == haul.KindDateTime || c.Kind == haul.KindInstant:
		return rule.Cut(v, tick, c.Native.Type)
	default:
		return v, s.checkText(c, v)
	}
	return v, nil
}

func checkRange(c *haul.Column, v haul.Value) error {
	n, _ := v.Long() // it is one
	rest := n >> max(c.Bits-1, 0)
	if c.Unsigned {
		rest = n >> c.Bits
	}
	if c.Bits > 0 && c.Bits < 64 && rest != 0 && (c.Unsigned || rest != -1) {
		return fmt.Errorf("%d is out of the range of %s", n, c.Native.Type)
	}
	return nil
}

func (s *store) fitDouble(c *haul.Column, v haul.Value, rule *table.Rounding) (haul.Value, error) {
	if x, _ := v.Double(); math.IsNaN(x) && s.nanIsNull { // it is one
		return v, errors.New("the database would store NaN as NULL")
	}
	if c.Precision > 0 {
		digits, err := v.Convert(haul.KindDecimal, nil)
		if err == nil {
			digits, err = rule.Scale(digits, c.Scale)
		}
		if err == nil {
			v, err = digits.Convert(haul.KindDouble, nil)
		}
		if err != nil {
			return v, err
		}
	}
	if c.Bits == 32 {
		single, err := rule.Single(v)
		return haul.Double(float64(single)), err
	}
	return v, nil
}

func (s *store) fitDecimal(c *haul.Column, v haul.Value, rule *table.Rounding) (_ haul.Value, err error) {
	if c.Precision > 0 {
		if v, err = scaled(c, v, rule); err != nil {
			return v, err
		}
		if whole, _, _ := strings.Cut(strings.TrimLeft(v.String(), "-0"), "."); len(whole) > c.Precision-c.Scale {
			return v, fmt.Errorf("%.80s is out of the range of %s", v, c.Native.Type)
		}
	}
	if s.floatDecimals && plainNumber(v).IsNull() {
		return v, fmt.Errorf("%.80s has more digits than the database keeps in a number", v)
	}
	return v, nil
}

// scaled also rounds to tens or hundreds, for a negative scale.
func scaled(c *haul.Column, v haul.Value, rule *table.Rounding) (haul.Value, error) {
	if c.Scale >= 0 {
		return rule.Scale(v, c.Scale)
	}
	units, ok := new(big.Rat).SetString(fmt.Sprint(v, "e", c.Scale))
	if !ok || units.IsInt() {
		return v, nil
	}
	rounded, err := haul.Decimal(units.FloatString(0) + strings.Repeat("0", -c.Scale))
	return rounded, cmp.Or(err, rule.Admit(v, c.Native.Type))
}

// plainNumber returns a decimal as a long or a double, or NULL if neither holds it.
func plainNumber(v haul.Value) haul.Value {
	for _, kind := range []haul.Kind{haul.KindLong, haul.KindDouble} {
		if plain, _, err := v.Fit(kind, nil, false); err == nil {
			return plain
		}
	}
	return haul.Null()
}

func (s *store) checkText(c *haul.Column, v haul.Value) error {
	text, length := v.Raw(), len(v.Raw())
	if c.Kind == haul.KindString {
		length = utf8.RuneCount(text)
	}
	switch {
	case c.Length > 0 && int64(length) > c.Length: // blanks at the end would be cut with no error
		return fmt.Errorf("its length is %d, and the column holds %d", length, c.Length)
	case s.emptyIsNull && len(text) == 0 && (v.Kind() == haul.KindString || v.Kind() == haul.KindBytes):
		return errors.New("the database would store an empty value as NULL")
	}
	// A database with no true decimals has only a few types, and may read a number out of text for any other.
	base := baseType(c.Native.Type)
	if !s.floatDecimals || v.Kind() == haul.KindBytes || base == "" || c.Kind == haul.KindString && !strings.HasPrefix(base, "JSON") && base != "XML" {
		return nil
	}
	if number, err := haul.Decimal(strings.TrimSpace(string(text))); err == nil && plainNumber(number).String() != string(text) {
		return fmt.Errorf("a column of type %s would turn %.64q into a number", c.Native.Type, text)
	}
	return nil
}

// argument binds dates as text, which no driver moves to another zone.
func (s *store) argument(c haul.Column, v haul.Value) (usual any, err error) {
	switch v.Kind() {
	case haul.KindNull:
	case haul.KindLong:
		usual, err = v.Long()
	case haul.KindDouble:
		usual, err = v.Double()
	case haul.KindBool:
		usual, err = v.Bool()
	case haul.KindBytes:
		usual = append([]byte{}, v.Raw()...)
	case haul.KindDecimal:
		if s.floatDecimals && c.Kind == haul.KindDecimal && !plainNumber(v).IsNull() { // its own parser may miss the nearest double
			return s.argument(c, plainNumber(v))
		}
		usual = v.String()
	default:
		usual = v.String()
		if s.isMoment(c) {
			usual = v.In(s.offset).String()
		}
	}
	if err != nil || s.dialect.Encode == nil {
		return usual, err
	}
	return s.dialect.Encode(c, v, usual)
}

package expr

import (
	"time"

	"github.com/expr-lang/expr/builtin"
	"github.com/shopspring/decimal"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/record"
)

// number is an exact decimal. It prints with its trailing zeros, as a haul decimal does.
type number struct{ exact decimal.Decimal }

func (n number) String() string { return n.exact.StringFixed(max(-n.exact.Exponent(), 0)) }

// MarshalJSON serves toJSON().
func (n number) MarshalJSON() ([]byte, error) { return []byte(n.String()), nil }

// fromDate returns a date, datetime or instant as a time.
func (c *clocks) fromDate(v haul.Value) (time.Time, error) {
	instant, err := v.Convert(haul.KindInstant, c.wall)
	if err != nil {
		return time.Time{}, err
	}
	t, err := instant.Time()
	offset, zoned := v.Offset()
	switch {
	case v.Kind() == haul.KindDate:
		return t.In(c.day), err
	case v.Kind() == haul.KindInstant:
		return t.In(c.moment), err
	case !zoned:
		return t.In(c.wall), err
	}
	if _, ours := t.In(c.wall).Zone(); ours == offset {
		return t.In(c.zoned), err
	}
	return t.In(time.FixedZone(ownClock, offset)), err
}

// toDate returns a time for a column of the kind.
func (c *clocks) toDate(t time.Time, kind haul.Kind) (haul.Value, error) {
	switch {
	case t.Location().String() == ownClock, (t.Location() == c.moment || t.Location() == c.zoned) && kind == haul.KindDateTime:
		return record.ZonedDateTime(t), nil
	case kind == haul.KindDateTime:
		return haul.Instant(t).Convert(kind, c.wall)
	}
	return haul.Instant(t), nil
}

// text is the language's string(), which would spell NULL, bytes and dates as Go prints them.
func (c *clocks) text(arguments ...any) (any, error) {
	switch x := arguments[0].(type) {
	case nil:
		return nil, nil
	case []byte:
		return haul.Bytes(x).Text()
	case time.Duration:
		return haul.Time(x).Text()
	case time.Time:
		if x.Location() == c.day && x.Equal(time.Date(x.Year(), x.Month(), x.Day(), 0, 0, 0, 0, c.day)) {
			return haul.Date(x).Text()
		}
		return haul.DateTime(x).Text()
	}
	return builtin.String(arguments[0]), nil
}

// fromValue is for all kinds but those of [clocks.fromDate].
func fromValue(v haul.Value) (any, error) {
	switch v.Kind() {
	case haul.KindNull:
		return nil, nil
	case haul.KindLong:
		n, err := v.Long()
		if int64(int(n)) == n {
			return int(n), err // the type of the language's own integers
		}
		return n, err
	case haul.KindDouble:
		return v.Double()
	case haul.KindDecimal:
		exact, err := decimal.NewFromString(v.String())
		return number{exact}, err
	case haul.KindString:
		return v.String(), nil
	case haul.KindBytes:
		return v.Bytes()
	case haul.KindBool:
		return v.Bool()
	}
	return v.Duration()
}

func toValue(result any) (haul.Value, error) {
	switch x := result.(type) {
	case number:
		return haul.Decimal(x.String())
	case string:
		return haul.Parse(haul.KindString, []byte(x), nil) // slicing can cut a character
	}
	return haul.ValueOf(result)
}

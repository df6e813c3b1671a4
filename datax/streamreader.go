package datax

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/java/javadate"
	"github.com/rowhaul/haul/reader"
)

const maxRandomLength = 16 << 20

// draw makes one cell of a generated row.
type draw func(*rand.Rand) haul.Value

func streamReader(p Param) haul.Reader {
	count := p.Get("sliceRecordCount").Required()
	rows := count.Int(1)
	if rows < 1 || rows > math.MaxInt64/maxChannels {
		count.Failf("must be from 1 to %d", int64(math.MaxInt64/maxChannels))
	}
	var schema haul.Schema
	var draws []draw
	for i, column := range p.Get("column").Required().List() {
		kind, draw := streamColumn(column)
		schema, draws = append(schema, haul.Column{Name: fmt.Sprint("column", i), Kind: kind}), append(draws, draw)
	}
	seed := rand.Uint64()
	return reader.Generate(schema, rows*int64(p.Settings().Channels), func(row int64, record haul.Record) {
		// Seeded by the row, so that a redone split gives the same values.
		random := rand.New(rand.NewPCG(seed, uint64(row)*0x9e3779b97f4a7c15))
		for i, draw := range draws {
			record[i] = draw(random)
		}
	})
}

func streamColumn(p Param) (haul.Kind, draw) {
	kind := map[string]haul.Kind{
		"string": haul.KindString, "long": haul.KindLong, "int": haul.KindLong, "double": haul.KindDouble,
		"bool": haul.KindBool, "boolean": haul.KindBool, "date": haul.KindDateTime, "bytes": haul.KindBytes,
	}[p.Get("type").Choice("string", "string", "long", "int", "double", "bool", "boolean", "date", "bytes")]
	value, random, layout := p.Get("value"), p.Get("random"), p.Get("dateFormat")

	parse := func(at Param, kind haul.Kind, text string) haul.Value {
		v, err := haul.Parse(kind, []byte(text), p.Settings().Zone)
		if kind == haul.KindDateTime {
			v, err = streamDate(layout, text, p.Settings().Zone)
		}
		if err != nil {
			at.Failf("%v", err)
		}
		return v
	}
	if value.Present() || !random.Present() {
		if !value.Exists() {
			p.Failf("needs a value or a random range")
		}
		if _, err := haul.Decimal(value.Text("")); kind == haul.KindDouble && err == nil {
			kind = haul.KindDecimal // DataX keeps a double's digits as they are written
		}
		constant := parse(value, kind, value.Text(""))
		return kind, func(*rand.Rand) haul.Value { return constant }
	}

	var bounds [2]haul.Value
	from, to, _ := strings.Cut(random.Text(""), ",")
	for i, text := range []string{from, to} {
		boundKind := haul.KindLong
		if kind == haul.KindDateTime {
			boundKind = kind
		}
		bounds[i] = parse(random, boundKind, strings.TrimSpace(text))
	}
	drawn, zone := kind, time.UTC
	for _, bound := range bounds {
		if _, zoned := bound.Offset(); zoned {
			drawn, zone = haul.KindInstant, p.Settings().Zone
		}
	}
	number := func(bound haul.Value) int64 {
		bound, _ = bound.Convert(haul.KindLong, zone) // a date gives milliseconds
		n, _ := bound.Long()                          // a failure is already reported
		return n
	}
	low, high := number(bounds[0]), number(bounds[1])
	switch {
	case kind != haul.KindDateTime && (min(low, high) < 0 || max(low, high) > math.MaxInt32), kind != haul.KindBool && low > high:
		random.Failf(`must be "a,b" with 0 <= a <= b <= %d`, math.MaxInt32)
	case (kind == haul.KindString || kind == haul.KindBytes) && high > maxRandomLength:
		random.Failf("asks for more than the limit of %d characters", maxRandomLength)
	}
	return kind, randomDraw(drawn, low, high)
}

// streamDate returns a datetime, which keeps its moment if the text has an offset.
func streamDate(layout Param, text string, zone *time.Location) (haul.Value, error) {
	v := haul.String(text)
	if layout.Present() {
		pattern, err := javadate.Compile(layout.Text(""))
		if err != nil {
			return haul.Value{}, err
		}
		t, err := pattern.Parse(text, time.UTC)
		if err != nil || !pattern.HasZone() {
			return haul.DateTime(t), err
		}
		v = haul.Instant(t)
	}
	v, _, err := v.Fit(haul.KindDateTime, zone, false)
	return v, err
}

func randomDraw(kind haul.Kind, low, high int64) draw {
	const alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	between := func(r *rand.Rand) int64 { return low + r.Int64N(high-low+1) }
	switch kind {
	case haul.KindLong:
		return func(r *rand.Rand) haul.Value { return haul.Long(between(r)) }
	case haul.KindDouble:
		return func(r *rand.Rand) haul.Value { return haul.Double(float64(between(r)) + r.Float64()) }
	case haul.KindDateTime:
		return func(r *rand.Rand) haul.Value { return haul.DateTime(time.UnixMilli(between(r)).UTC()) }
	case haul.KindInstant:
		return func(r *rand.Rand) haul.Value { return haul.Instant(time.UnixMilli(between(r))) }
	case haul.KindBool: // the two numbers are the odds of false and true
		return func(r *rand.Rand) haul.Value { return haul.Bool(low == 0 || r.Int64N(low+high) >= low) }
	}
	return func(r *rand.Rand) haul.Value {
		text := make([]byte, between(r))
		for i := range text {
			text[i] = alphabet[r.IntN(len(alphabet))]
		}
		if kind == haul.KindBytes {
			return haul.Bytes(text)
		}
		return haul.RawString(text)
	}
}

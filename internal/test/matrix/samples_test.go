package matrix

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

var (
	edgeNumbers = strings.Fields("0 1 -1 128 20250115 2147483648 9007199254740993 -9223372036854775809 0.1 -19.9 0.005")
	edgeFloats  = []float64{0, 1, 0.1, -1.5, 16777217, 123456.79, 1e15, 1.2345678901234568e18, 1 << 63, 1e23, 1.0 / 3, 1e-7, math.MaxFloat32, -math.MaxFloat64,
		math.SmallestNonzeroFloat32, math.SmallestNonzeroFloat64, math.NaN(), math.Inf(1), math.Inf(-1)}
	edgeTexts = []string{"", "a", " a ", "007", "1e3", "NULL", `\N`, "a\tb\nc\r\n", `'"\,|{}`, "a\x00b", "é€ÿ", "中文", "😀", "\ufeff\ufffd", "?"}
	edgeBytes = []string{"", "\x00", "a", "a\x00 ", "\xff\xfe\x80", "\\\t\n\r'\"", `\x41`, "中文", "12"}
	edgeTimes = []string{"1582-10-10 00:00:00", "1900-01-01 00:00:00", "1969-12-31 23:59:59.999999999", "1970-01-01 00:00:00", "2024-02-29 12:00:00.123456789",
		// Berlin skips 02:30 on the first of these days, and shows it twice on the other.
		"2024-03-31 02:30:00", "2024-10-27 00:30:00", "2024-10-27 01:30:00", "2024-10-27 02:30:00", "2038-01-19 03:14:08"}
	edgeClocks    = []time.Duration{0, time.Second, -time.Second / 2, 12*time.Hour + 123456789, 24*time.Hour - 1, 24 * time.Hour, 100 * time.Hour}
	edgeDocuments = []string{`{}`, `[]`, `null`, `"a"`, `true`, `1.5`, `{"b": [1, null, {"c": "中文😀"}], "a": "\"\\\n"}`, `{"n": 9007199254740993}`,
		`[18446744073709551615, -9223372036854775808]`, `[123456789012345678901234567890]`, `[0.1, 1e-7, 19.90]`, `[0.12345678901234567890123]`, `[1e400]`, `["\u0000"]`}
)

// samples returns the values with which a source column is tested.
func (c *column) samples(r *rand.Rand, random int) []value {
	var made []value
	if !c.closed {
		made = c.edges()
	}
	for i := 0; i < random && (!c.closed || c.random != nil); i++ {
		made = append(made, c.randomValue(r))
	}
	seen := map[string]bool{}
	made = slices.DeleteFunc(made, func(v value) bool {
		repeated := seen[v.String()]
		seen[v.String()] = true
		return repeated || !c.holds(v)
	})
	if c.spelling && len(made) > 4 {
		made = append(made[:3], made[len(made)-1])
	}
	return append(made, c.extra...)
}

// edges may return values that do not fit. The bounds come first.
func (c *column) edges() (edges []value) {
	if c.parsedAs != nil {
		for _, v := range c.parsedAs.edges() {
			edges = append(edges, c.parsedAs.spell(v))
		}
		return edges
	}
	for _, bound := range []*big.Rat{c.low, c.high} {
		if bound != nil && (c.family == number || c.family == clock) {
			edges = append(edges, value{family: c.family, exact: bound})
		}
	}
	switch c.family {
	case number:
		edges = append(edges, value{family: number, exact: pow10(-min(c.scale, 70))}, numberOf("NaN"), numberOf("Inf"), numberOf("-Inf"))
		for _, digits := range edgeNumbers {
			edges = append(edges, numberOf(digits))
		}
	case float:
		for _, f := range edgeFloats {
			if c.width == 32 {
				f = float64(float32(f))
			}
			edges = append(edges, floatOf(f, c.width))
		}
	case boolean:
		edges = []value{booleanOf(false), booleanOf(true)}
	case bits:
		n := c.usualLength()
		edges = []value{bitsOf(strings.Repeat("1", n)), bitsOf(strings.Repeat("0", n)), bitsOf((strings.Repeat("0", n) + "101")[3:]), bitsOf("10"), bitsOf("")}
	case text:
		edges = append(texts(strings.Repeat("x", c.usualLength()), strings.Repeat("中", c.usualLength())), texts(edgeTexts...)...)
	case binary:
		edges = []value{binaryOf(strings.Repeat("\xff", c.usualLength()))}
		for _, s := range edgeBytes {
			edges = append(edges, binaryOf(s))
		}
	case date, datetime, instant:
		first, last := c.span()
		edges = []value{timeOf(c.family, first), timeOf(c.family, c.truncate(last))}
		for _, s := range edgeTimes {
			edges = append(edges, timeOf(c.family, c.truncate(must(time.Parse(stampLayout, s)))))
		}
	case clock:
		for _, d := range edgeClocks {
			edges = append(edges, clockOf(d.Truncate(time.Duration(math.Pow10(9-min(c.scale, 9))))))
		}
	case document:
		for _, s := range edgeDocuments {
			edges = append(edges, documentOf(s))
		}
	case array:
		edges = []value{arrayOf(), {}, arrayOf(value{})}
		items := c.element.samples(nil, 0)
		for pair := range slices.Chunk(items, 2) {
			edges = append(edges, arrayOf(pair...))
		}
	}
	return edges
}

// spell returns a value of the column as text.
func (c *column) spell(v value) value {
	if v.family == instant && v.time.Year() == 1 {
		return textOf(v.plain() + "Z")
	}
	if v.family == instant {
		return textOf(v.time.In(time.FixedZone("", -7*3600)).Format(stampLayout + "Z07:00"))
	}
	if !v.finite() {
		return textOf(strings.NewReplacer("+", "", "Inf", "Infinity").Replace(v.plain()))
	}
	return textOf(v.plain())
}

func (c *column) usualLength() int {
	if c.length == 0 || c.length > 300 {
		return 300
	}
	return c.length
}

func (c *column) randomValue(r *rand.Rand) value {
	switch {
	case c.random != nil:
		return c.random(r)
	case c.parsedAs != nil:
		return c.parsedAs.spell(c.parsedAs.randomValue(r))
	}
	switch c.family {
	case number, clock:
		scale, whole := c.scale, 30
		if scale == anyScale {
			scale = r.IntN(10)
		}
		if c.high != nil {
			whole = len(c.high.FloatString(0))
		}
		exact := numberOf(randomText(r, "0123456789", 1+r.IntN(max(1, whole+scale))) + ".0").exact
		exact.Mul(exact, pow10(-scale))
		if r.IntN(2) == 0 && (c.low == nil || c.low.Sign() < 0) {
			exact.Neg(exact)
		}
		return value{family: c.family, exact: exact}
	case float:
		f := r.NormFloat64() * math.Pow10(r.IntN(40)-20)
		if c.width == 32 {
			f = float64(float32(f))
		}
		return floatOf(f, c.width)
	case bits:
		return bitsOf(randomText(r, "01", c.usualLength()))
	case text:
		return textOf(randomText(r, "abcXYZ019 ,;'\"\\\t\n%_éß中文😀", 1+r.IntN(min(c.usualLength(), 12))))
	case binary:
		data := make([]byte, 1+r.IntN(min(c.usualLength(), 20)))
		for i := range data {
			data[i] = byte(r.Uint32())
		}
		return binaryOf(string(data))
	case date, datetime, instant:
		first, last := c.span()
		if r.IntN(2) == 0 { // most targets hold these years
			first, last = time.Unix(1, 0), time.Unix(math.MaxInt32, 0)
		}
		return timeOf(c.family, c.truncate(time.Unix(first.Unix()+r.Int64N(last.Unix()-first.Unix()), r.Int64N(1e9)).UTC()))
	case document:
		return documentOf(fmt.Sprintf(`{"i": %d, "d": %d.%02d, "s": %q}`, r.Int64(), r.IntN(1e6), r.IntN(100), randomText(r, "ab \"\\中", 5)))
	case array:
		if c.element.closed && c.element.random == nil {
			return arrayOf()
		}
		return arrayOf(c.element.randomValue(r), c.element.randomValue(r), c.element.randomValue(r))
	}
	return booleanOf(r.IntN(2) == 0)
}

func randomText(r *rand.Rand, alphabet string, length int) string {
	letters, picked := []rune(alphabet), make([]rune, length)
	for i := range picked {
		picked[i] = letters[r.IntN(len(letters))]
	}
	return string(picked)
}

// uuids are the values of every store's type for them, whose tag is "uuid".
var uuids = texts("00000000-0000-0000-0000-000000000000", "ffffffff-ffff-ffff-ffff-ffffffffffff", "123e4567-e89b-12d3-a456-426614174000", "f47ac10b-58cc-4372-a567-0e02b2c3d479")

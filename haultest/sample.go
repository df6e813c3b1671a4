package haultest

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/rowhaul/haul"
)

const (
	// sampleRows is enough for several batches and several splits.
	sampleRows = 6000
	// edgeEvery spaces the awkward values out, so that a row seldom has two and Where drops few.
	edgeEvery = 53
)

// Sample returns the same 6,000 rows on every call: a unique long named "id", then the given
// columns. Among ordinary values it has NULLs and each kind's extremes: empty text, line breaks and
// quotes, NaN, the years 1 and 9999. It keeps to each column's NotNull, Precision and Scale; a date
// kind has Scale digits of fraction. Use [Table.Where] to drop what a store cannot hold.
func Sample(columns ...haul.Column) Table {
	table := Table{Schema: append(haul.Schema{{Name: "id", Kind: haul.KindLong, NotNull: true}}, columns...)}
	for row := range sampleRows {
		table.Records = append(table.Records, append(make(haul.Record, 0, len(table.Schema)), haul.Long(int64(row+1))))
	}
	for i, column := range columns {
		awkward := edges(column)
		for row, record := range table.Records {
			v := ordinary(column, row)
			if turn := row + edgeEvery - i%edgeEvery; turn%edgeEvery == 0 {
				v = awkward[turn/edgeEvery%len(awkward)]
			} else if !column.NotNull && (row+i)%11 == 0 {
				v = haul.Null()
			}
			table.Records[row] = append(record, v)
		}
	}
	return table
}

func ordinary(column haul.Column, row int) haul.Value {
	n := int64(row)*7919 - 1e6
	moment := time.Date(2001, 2, 3, 4, 5, 6, 0, time.UTC).Add(time.Duration(row) * (31*time.Hour + 1234567891))
	switch column.Kind {
	case haul.KindLong:
		return haul.Long(n)
	case haul.KindDouble:
		return haul.Double(float64(n) / 64)
	case haul.KindDecimal:
		digits := strings.Repeat(fmt.Sprint(row), cmp.Or(column.Precision, 38))
		return decimal(column, "", digits)
	case haul.KindBytes:
		return haul.Bytes(fmt.Appendf([]byte{byte(row)}, "%d", n))
	case haul.KindBool:
		return haul.Bool(row%3 == 0)
	case haul.KindTime:
		return haul.Time(moment.Sub(moment.Truncate(24 * time.Hour)).Truncate(tick(column)))
	case haul.KindDate, haul.KindDateTime, haul.KindInstant:
		return date(column, moment)
	default:
		return haul.String(fmt.Sprint("row ", row, strings.Repeat(" text", row%7)))
	}
}

func edges(column haul.Column) []haul.Value {
	switch column.Kind {
	case haul.KindLong:
		return haul.Row(0, -1, int64(math.MaxInt64), int64(math.MinInt64), int64(1<<53+1))
	case haul.KindDouble:
		return haul.Row(0.0, 0.1, -1.0/3, 1e21, 1e-7, math.MaxFloat64, math.SmallestNonzeroFloat64, math.NaN(), math.Inf(1), math.Inf(-1))
	case haul.KindDecimal:
		width := cmp.Or(column.Precision, 38)
		nines, least := strings.Repeat("9", width), strings.Repeat("0", width-1)+"1"
		return haul.Row(decimal(column, "", nines), decimal(column, "-", nines), decimal(column, "-", least), decimal(column, "", strings.Repeat("0", width)))
	case haul.KindBytes:
		return haul.Row([]byte{}, []byte{0}, []byte{0, 0xff, 0xfe}, []byte("\\\t\n\r'\""), []byte(`\N`))
	case haul.KindBool:
		return haul.Row(false, true)
	case haul.KindTime:
		return haul.Row(time.Duration(0), 24*time.Hour-tick(column), -tick(column), 838*time.Hour, -838*time.Hour)
	case haul.KindDate, haul.KindDateTime, haul.KindInstant:
		return haul.Row(
			date(column, time.Time{}),
			date(column, time.Date(9999, 12, 31, 23, 59, 59, 999999999, time.UTC)),
			date(column, time.Date(1969, 12, 31, 23, 59, 58, 5e8, time.UTC)),
			date(column, time.Unix(0, 0).UTC()),
			date(column, time.Date(2024, 2, 29, 0, 0, 0, 0, time.UTC)))
	default:
		return haul.Row("", " padded ", "NULL", `\N`, "a\tb,c|d", "a\nb\r\nc", `"a`, `it's \`, "?; --", "数据 🚚", "a\x00b", strings.Repeat("long ", 2000))
	}
}

// decimal lays the first digits out in the column's precision and scale.
func decimal(column haul.Column, sign, digits string) haul.Value {
	precision, scale := column.Precision, column.Scale
	if precision == 0 {
		precision, scale = 38, 10
	}
	v, err := haul.Decimal(sign + digits[:precision-scale] + "." + digits[precision-scale:precision])
	if err != nil {
		panic(err) // made of digits, so it cannot happen
	}
	return v
}

func date(column haul.Column, t time.Time) haul.Value {
	t = t.Truncate(tick(column))
	switch column.Kind {
	case haul.KindDate:
		return haul.Date(t)
	case haul.KindDateTime:
		return haul.DateTime(t)
	default:
		return haul.Instant(t)
	}
}

func tick(column haul.Column) time.Duration {
	return time.Duration(math.Pow10(9 - min(column.Scale, 9)))
}

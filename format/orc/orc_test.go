package orc

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/format"
	"github.com/rowhaul/haul/haultest"
	"github.com/rowhaul/haul/internal/test/formattest"
)

func TestEveryTypeSurvivesEveryCodec(t *testing.T) {
	f, table := everyType()
	for _, f.Compression = range codecs {
		sameRows(t, decode(t, encode(t, f, table)), table.Records)
	}
}

func TestStripesAreThePartsAndHoldEveryRowOnce(t *testing.T) {
	table := orders(50_000)
	f := formattest.NewFile(encode(t, Format{StripeBytes: 100 << 10}, table))
	parts := must(Format{}.Divide(t.Context(), f, 1))
	if len(parts) < 3 || len(parts) != len(must(readTail(f)).stripes) {
		t.Fatalf("got the parts %v", parts)
	}
	var rows formattest.Rows
	for _, part := range parts {
		if err := (Format{}).Decode(t.Context(), f, format.Request{Part: part}, &rows); err != nil {
			t.Fatal(err)
		}
	}
	sameRows(t, rows.Records, table.Records)

	other := formattest.NewFile(encode(t, Format{}, orders(10)))
	if err := (Format{}).Decode(t.Context(), other, format.Request{Part: parts[1]}, &rows); err == nil || !strings.Contains(err.Error(), "has changed") {
		t.Errorf("a part of another file gave %v", err)
	}
}

func TestOnlyTheColumnsAskedForAreRead(t *testing.T) {
	table := orders(50_000)
	data := encode(t, Format{}, table)
	for _, columns := range [][]int{{0, 4}, {}} {
		f, rows := formattest.NewFile(data), formattest.Rows{}
		if err := (Format{}).Decode(t.Context(), f, format.Request{Columns: columns}, &rows); err != nil || f.BytesRead > len(data)/8 {
			t.Fatalf("read %d of %d bytes: %v", f.BytesRead, len(data), err)
		}
		want := make([]haul.Record, len(table.Records))
		for i, record := range table.Records {
			for _, column := range columns {
				want[i] = append(want[i], record[column])
			}
		}
		sameRows(t, rows.Records, want)
	}
}

func TestWriterHoldsOneStripeAtATime(t *testing.T) {
	const stripeSize = 512 << 10
	table := orders(10_000)
	var out bytes.Buffer
	e := must(Format{StripeBytes: stripeSize}.NewEncoder(&out, haul.Task{Load: haul.Load{Schema: table.Schema}, Tally: &formattest.Rows{}}))
	for range 30 {
		if err := e.Encode(table.Records); err != nil {
			t.Fatal(err)
		}
	}
	before := out.Len()
	if err := e.Close(); err != nil || before < 2*stripeSize || out.Len()-before > stripeSize+blockSize {
		t.Errorf("%d of %d bytes were written before Close: %v", before, out.Len(), err)
	}
}

func TestValuesThatDoNotFitAreBadRows(t *testing.T) {
	for hiveType, values := range map[string]haul.Record{
		"tinyint": haul.Row(127, 128), "int": haul.Row("1", "x"), "varchar(2)": haul.Row("数据", "abc"), "char(1)": haul.Row("a", "ab"),
		"decimal(17,2)": haul.Row("99999999999999.99", "0.001"), "decimal(3,2)": haul.Row("9.99", 10), "date": haul.Row("2024-02-29", "2023-02-29"),
		"string": haul.Row("a", []byte{0xff}), "binary": haul.Row(nil, make([]byte, maxValueSize+1)),
	} {
		table := haultest.Table{Schema: make(haul.Schema, 2), Records: []haul.Record{{haul.Long(1), values[1]}, {haul.Long(2), values[0]}}}
		var out bytes.Buffer
		rejected := encodeTo(t, &out, Format{Columns: []Column{{"id", "int"}, {"v", hiveType}}}, table)
		if got := decode(t, out.Bytes()); len(rejected) != 1 || fmt.Sprint(got) != fmt.Sprint(table.Records[1:]) {
			t.Errorf("%s: got %v, and rejected %v", hiveType, got, rejected)
		}
	}
}

func TestInvalidTextIsABadRowThatNamesItsPlace(t *testing.T) {
	data := encode(t, Format{Compression: None}, oneColumn(haul.KindString, haul.Row("a", "middle", "z")...))
	rows, err := formattest.Read(t.Context(), Format{}, replace(t, data, "middle", "mid\xffle"))
	if err != nil || len(rows.Records) != 2 || !strings.Contains(fmt.Sprint(rows.Reasons), "sample, row 2: the text is not valid UTF-8") {
		t.Errorf("got %v, %v", rows, err)
	}
}

func TestWrongSettingsAreRefused(t *testing.T) {
	for want, f := range map[string]Format{
		`compression "gzip"`: {Compression: "gzip"},
		"stripe size":        {StripeBytes: 1 << 30},
		"1 are listed":       {Columns: []Column{{}}},
		"unknown type":       {Columns: []Column{{}, {Type: "array<int>"}}},
		`are named "A"`:      {Columns: []Column{{}, {Name: "A"}}},
	} {
		if err := f.Check(haul.Schema{{Name: "a"}, {Name: "b"}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %s", err, want)
		}
	}
}

// integerRuns draws short and long runs of each shape that has an encoding of its own, at every magnitude.
func integerRuns(seed uint64, count int) haultest.Table {
	random := rand.New(rand.NewPCG(seed, 4))
	draw := func(bits int) int64 { return int64(random.Uint64()) >> (63 - bits) }
	var values []haul.Value
	for len(values) < count {
		base, width, wide, shape := draw(random.IntN(64)), random.IntN(64), random.IntN(64), random.IntN(6)
		step := draw(width)
		for range 1 + random.IntN(1<<random.IntN(11)) {
			n := base
			switch shape {
			case 0:
				base += step
			case 1:
				base += max(draw(width), 0)
			case 2:
				base -= max(draw(width), 0)
			case 3:
				n += draw(width)
			case 4:
				n += draw(width / 4)
				if random.IntN(40) == 0 {
					n += draw(wide)
				}
			}
			values = append(values, haul.Long(n))
		}
	}
	return oneColumn(haul.KindLong, values...)
}

func TestIntegersOfEveryShapeSurviveBothWays(t *testing.T) {
	t.Parallel()
	table := outliers()
	table.Records = append(table.Records, integerRuns(3, 40_000).Records...)
	data := encode(t, Format{}, table)
	sameRows(t, decode(t, data), table.Records)
	path, dir := save(t, data), t.TempDir()
	sameRows(t, parseRows(t, table.Schema, pyarrow(t, "read", path)), table.Records)
	pyarrow(t, "rewrite", path, dir)
	for _, version := range []string{"0.11", "0.12"} {
		sameRows(t, decode(t, formattest.Load(t, dir+"/zlib-"+version+".orc")), table.Records)
	}
}

// outliers has whole runs of close values with a few far ones, which Apache's writer patches in.
func outliers() haultest.Table {
	random := rand.New(rand.NewPCG(5, 6))
	var values []haul.Value
	for _, base := range []int64{0, 127, -128, 1 << 31, -1 << 47, -1 << 54, 1<<55 - 1, 1 << 55, 1 << 56, -1 << 56, 1 << 59} {
		for _, far := range []int64{1 << 20, 1 << 58, 1 << 62, -1 << 62, math.MaxInt64 - 1<<60} {
			for _, every := range []int{25, 300, 511} {
				for i := range 512 {
					n := base + int64(i%2) + 2*random.Int64N(50)
					if i%every == every-1 {
						n += far
					} else if i == 7 && every == 300 {
						n = -1 << 56
					}
					values = append(values, haul.Long(n))
				}
			}
		}
	}
	return oneColumn(haul.KindLong, values...)
}

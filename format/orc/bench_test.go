package orc

import (
	"fmt"
	"io"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/format"
	"github.com/rowhaul/haul/haultest"
	"github.com/rowhaul/haul/internal/test/formattest"
)

func orders(rows int) haultest.Table {
	table := haultest.Table{Schema: haul.Schema{
		{Name: "order_id", Kind: haul.KindLong}, {Name: "user_id", Kind: haul.KindLong}, {Name: "product_id", Kind: haul.KindLong},
		{Name: "order_amount", Kind: haul.KindDecimal, Precision: 12, Scale: 2},
		{Name: "order_status", Kind: haul.KindString}, {Name: "create_time", Kind: haul.KindDateTime},
	}}
	random, statuses := rand.New(rand.NewPCG(1, 2)), []string{"created", "paid", "shipped", "completed", "cancelled"}
	for i := range rows {
		table.Records = append(table.Records, haul.Record{
			haul.Long(int64(i + 1)), haul.Long(random.Int64N(5e6)), haul.Long(random.Int64N(1e5)),
			must(haul.Decimal(fmt.Sprintf("%d.%02d", random.IntN(1e4), random.IntN(100)))),
			haul.String(statuses[random.IntN(len(statuses))]), haul.DateTime(time.Unix(17e8+random.Int64N(3e7), 0).UTC()),
		})
	}
	return table
}

type discarder struct{ formattest.Rows }

func (*discarder) Emit(haul.Record) error { return nil }

const benchmarkRows = 500_000

func perRow(b *testing.B) {
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/benchmarkRows, "ns/row")
}

func BenchmarkEncode(b *testing.B) {
	table := orders(benchmarkRows)
	for _, codec := range codecs {
		b.Run(string(codec), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				encodeTo(b, io.Discard, Format{Compression: codec}, table)
			}
			perRow(b)
		})
	}
}

func BenchmarkDecode(b *testing.B) {
	table := orders(benchmarkRows)
	for _, codec := range codecs {
		b.Run(string(codec), func(b *testing.B) {
			f := formattest.NewFile(encode(b, Format{Compression: codec}, table))
			b.ReportAllocs()
			for b.Loop() {
				if err := (Format{}).Decode(b.Context(), f, format.Request{}, &discarder{}); err != nil {
					b.Fatal(err)
				}
			}
			perRow(b)
		})
	}
}

func TestRowsCostNoAllocations(t *testing.T) {
	const rows = 50_000
	table := orders(rows)
	f := formattest.NewFile(encode(t, Format{}, table))
	encoding := testing.AllocsPerRun(1, func() { encodeTo(t, io.Discard, Format{}, table) })
	decoding := testing.AllocsPerRun(1, func() {
		if err := (Format{}).Decode(t.Context(), f, format.Request{}, &discarder{}); err != nil {
			t.Error(err)
		}
	})
	if max(encoding, decoding) > rows/20 {
		t.Errorf("%d rows took %v allocations to encode and %v to decode", rows, encoding, decoding)
	}
}

package parquet_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/format"
	"github.com/rowhaul/haul/format/parquet"
	"github.com/rowhaul/haul/haultest"
	"github.com/rowhaul/haul/internal/test/formattest"
)

type discard struct{ formattest.Rows }

func (*discard) Emit(haul.Record) error { return nil }

// orders is the table of the benchmarks: keys, money, a few repeated words and times.
func orders(rows int) haultest.Table {
	table := haultest.Table{Schema: haul.Schema{
		{Name: "order_id", Kind: haul.KindLong}, {Name: "user_id", Kind: haul.KindLong}, {Name: "product_id", Kind: haul.KindLong},
		{Name: "order_amount", Kind: haul.KindDecimal, Precision: 12, Scale: 2},
		{Name: "order_status", Kind: haul.KindString}, {Name: "create_time", Kind: haul.KindDateTime},
	}}
	random, statuses := rand.New(rand.NewPCG(1, 1)), []string{"created", "paid", "shipped", "delivered", "cancelled"}
	for i := range rows {
		amount, _ := haul.Decimal(fmt.Sprintf("%d.%02d", random.IntN(1e4), random.IntN(100)))
		table.Records = append(table.Records, haul.Row(i+1, random.IntN(5e6), random.IntN(1e5), amount,
			statuses[random.IntN(len(statuses))], haul.DateTime(time.Unix(1.7e9+random.Int64N(3e7), 0).UTC())))
	}
	return table
}

func TestCellsAreNotAllocated(t *testing.T) {
	table := orders(50_000)
	for _, f := range []parquet.Format{{}, {Timestamps: parquet.Int96Instant}} {
		file := formattest.NewFile(write(t, f, table))
		writing := testing.AllocsPerRun(1, func() { encode(t, io.Discard, east, f, table) })
		reading := testing.AllocsPerRun(1, func() { check(t, f.Decode(t.Context(), file, format.Request{}, new(discard))) })
		if max(writing, reading) > float64(len(table.Records))/5 {
			t.Errorf("%+v: %.0f allocations to write and %.0f to read", f, writing, reading)
		}
	}
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestWriterHoldsLittleMoreThanARowGroup(t *testing.T) {
	table := orders(50_000)
	before, most := liveHeap(), 0
	e, err := parquet.Format{}.NewEncoder(io.Discard, haul.Task{Load: haul.Load{Schema: table.Schema}})
	check(t, err)
	for range 16 { // more than two row groups
		for batch := range slices.Chunk(table.Records, batchRows) {
			check(t, e.Encode(batch))
		}
		most = max(most, liveHeap()-before)
	}
	check(t, e.Close())
	if most > 16<<20 {
		t.Errorf("the writer held %d MiB", most>>20)
	}
}

func BenchmarkOrders(b *testing.B) {
	table := orders(200_000)
	for name, f := range map[string]parquet.Format{"micros": {}, "int96": {Timestamps: parquet.Int96Instant}} {
		file := formattest.NewFile(write(b, f, table))
		b.Run("write/"+name, func(b *testing.B) {
			for b.Loop() {
				encode(b, io.Discard, east, f, table)
			}
			b.ReportMetric(float64(file.Size())/float64(len(table.Records)), "bytes/row")
		})
		b.Run("read/"+name, func(b *testing.B) {
			for b.Loop() {
				check(b, f.Decode(b.Context(), file, format.Request{}, new(discard)))
			}
		})
	}
}

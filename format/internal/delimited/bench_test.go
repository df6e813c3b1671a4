package delimited_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/format"
	"github.com/rowhaul/haul/format/compress"
	"github.com/rowhaul/haul/format/csv"
	"github.com/rowhaul/haul/format/text"
	"github.com/rowhaul/haul/internal/test/systemtest"
)

var (
	orderTypes   = []string{"bigint", "bigint", "bigint", "double", "string", "string"}
	orderFormats = map[string]both{
		"text":   text.Format{Types: orderTypes},
		"gzip":   text.Format{Types: orderTypes, Compression: compress.Gzip},
		"quoted": csv.Format{QuoteAll: true},
		"header": csv.Format{Header: true},
	}
)

func orders(rows int) (records []haul.Record) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range rows {
		records = append(records, haul.Row(1_000_000+i, random.IntN(5e6), random.IntN(1e5), number(fmt.Sprintf("%.2f", random.Float64()*1e4)),
			[]string{"new", "paid", "shipped", "done", "refunded"}[random.IntN(5)], haul.DateTime(time.Unix(17e8+random.Int64N(3e7), 0).UTC())))
	}
	return records
}

type discard struct{ witness }

func (*discard) Emit(haul.Record) error { return nil }

func TestNothingIsAllocatedForARow(t *testing.T) {
	records := orders(50_000)
	for name, f := range orderFormats {
		content, _ := encode(t, f, records...)
		writing := testing.AllocsPerRun(1, func() { encode(t, f, records...) })
		reading := testing.AllocsPerRun(1, func() { systemtest.Must(t, f.Decode(t.Context(), fileOf(content), format.Request{}, &discard{})) })
		if max(writing, reading) > 500 {
			t.Errorf("%s: %v allocations to write %d rows, and %v to read them", name, writing, len(records), reading)
		}
	}
}

func BenchmarkOrders(b *testing.B) {
	records := orders(100_000)
	for name, f := range orderFormats {
		content, _ := encode(b, f, records...)
		b.Run("encode/"+name, func(b *testing.B) {
			encoder, err := f.NewEncoder(io.Discard, taskOf(len(orderTypes), &witness{}))
			systemtest.Must(b, err)
			for b.Loop() {
				for i := 0; i < len(records); i += 1000 {
					systemtest.Must(b, encoder.Encode(records[i:i+1000]))
				}
			}
		})
		b.Run("decode/"+name, func(b *testing.B) {
			for b.Loop() {
				systemtest.Must(b, f.Decode(b.Context(), fileOf(content), format.Request{}, &discard{}))
			}
		})
	}
}

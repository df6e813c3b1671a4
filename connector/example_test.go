package connector_test

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/writer"
)

// counted wraps a reader that needs no start, and counts the splits that are read.
type counted struct {
	connector.Reader
	splits *atomic.Int64
}

func (c counted) Read(ctx context.Context, split connector.Split, out connector.Emitter) error {
	c.splits.Add(1)
	return c.Reader.Read(ctx, split, out)
}

func (c counted) ReaderAbilities() connector.ReaderAbilities {
	return connector.ReaderAbilitiesOf(c.Reader)
}

// A wrapper hands on the abilities of what it wraps, so this source is still split.
func ExampleReaderAbilitiesOf() {
	numbers := reader.Generate(haul.Schema{{Name: "n", Kind: haul.KindLong}}, 1_000_000, func(row int64, r haul.Record) { r[0] = haul.Long(row) })
	var splits atomic.Int64
	report, err := haul.Run(context.Background(), haul.Job{Reader: counted{numbers, &splits}, Writer: writer.Discard{}, Workers: 4})
	fmt.Println(report.Written, splits.Load(), err)
	// Output: 1000000 4 <nil>
}

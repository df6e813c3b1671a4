package state_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/state"
	"github.com/rowhaul/haul/writer"
)

// The folder keeps an incremental load's watermark, so the second run copies only the new row.
func Example() {
	dir, err := os.MkdirTemp("", "orders")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()

	schema := haul.Schema{{Name: "id", Kind: haul.KindLong}}
	orders := []haul.Record{haul.Row(1), haul.Row(2), haul.Row(3)}
	job := haul.Job{Writer: new(writer.Memory), State: state.Dir(dir), Incremental: haul.Incremental{Column: "id"}}
	for _, placed := range []int{2, 3} {
		job.Reader = reader.Memory(schema, orders[:placed]...)
		report, err := haul.Run(context.Background(), job)
		fmt.Println(report.Written, err)
	}
	// Output:
	// 2 <nil>
	// 1 <nil>
}

package seqfile_test

import (
	"context"
	"fmt"
	"log"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/format/seqfile"
	"github.com/rowhaul/haul/writer"
)

// Read two columns of a table that is STORED AS SEQUENCEFILE.
func Example() {
	var rows writer.Memory
	report, err := haul.Run(context.Background(), haul.Job{
		Reader: file.Reader{
			Paths:   []string{"../internal/hadoopio/testdata/block-snappy.seq"},
			Format:  seqfile.Format{},
			Columns: []file.Column{{Index: 0, Kind: haul.KindLong}, {Index: 1}},
		},
		Writer: &rows,
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(report.Written, "rows, such as", rows.Records()[5])
	// Output: 120 rows, such as [5 NULL]
}

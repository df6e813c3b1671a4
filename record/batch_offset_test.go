package record_test

import (
	"testing"
	"time"

	"github.com/rowhaul/haul/record"
)

// A SQL sink keeps values until its next statement, while their batch is filled again.
func TestAnOffsetOutlivesItsBatch(t *testing.T) {
	batch := record.NewBatch(1 << 10)
	batch.Add(record.Record{record.DateTime(time.Unix(0, 0)).WithOffset(3600)})
	kept := batch.Records()[0][0]
	batch.Reset()
	batch.Add(record.Record{record.String("text")})
	if offset, _ := kept.Offset(); offset != 3600 {
		t.Errorf("got the offset %d, want 3600", offset)
	}
}

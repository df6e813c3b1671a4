package record_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/rowhaul/haul/record"
)

func everyKind() record.Record {
	moment := time.Date(1, 2, 3, 4, 5, 6, 7, time.FixedZone("", -3601))
	return record.Record{
		record.Null(), record.Long(math.MinInt64), record.Double(math.NaN()), parsed(record.KindDecimal, "-1.50"), record.String(""),
		record.BitString([]byte("01")), record.Bytes([]byte{0, 255}), record.Bool(true), record.Date(moment), record.Time(-time.Hour),
		record.DateTime(moment), record.ZonedDateTime(moment), record.Instant(moment), record.Instant(moment).WithOffset(60),
	}
}

func TestPackedRecordsComeBackAsTheyWere(t *testing.T) {
	want := everyKind()
	packed := append(want.Pack(nil), "rest"...)
	got := make(record.Record, len(want))
	if rest, err := got.Unpack(packed); err != nil || string(rest) != "rest" || !slices.Equal(got, want) {
		t.Errorf("got %v, then %q: %v", got, rest, err)
	}
	for size := range len(packed) - len("rest") {
		if _, err := got.Unpack(packed[:size]); err == nil {
			t.Errorf("%d bytes of %d were taken for a record", size, len(packed))
		}
	}
}

func FuzzUnpack(f *testing.F) {
	f.Add(everyKind().Pack(nil))
	f.Fuzz(func(t *testing.T, packed []byte) {
		first, second := make(record.Record, 2), make(record.Record, 2)
		if _, err := first.Unpack(packed); err != nil {
			return
		}
		if _, err := second.Unpack(first.Clone().Pack(nil)); err != nil || !slices.Equal(first, second) {
			t.Errorf("%#v became %#v: %v", first, second, err)
		}
	})
}

func TestBatchOwnsItsRecords(t *testing.T) {
	batch, buffer := record.NewBatch(100), []byte("a")
	for _, letter := range "abcdefgh" {
		buffer[0] = byte(letter)
		batch.Add(record.Record{record.RawString(buffer), record.Long(1)})
	}
	text := ""
	for _, r := range batch.Records() {
		text += r[0].String()
	}
	if text != "abcdefgh" || batch.Size() != 8*9 {
		t.Errorf("got %s, of %d bytes", text, batch.Size())
	}
}

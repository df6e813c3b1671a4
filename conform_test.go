package haul_test

import (
	"context"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/record"
	"github.com/rowhaul/haul/writer"
)

var east8 = time.FixedZone("", 8*3600)

func TestZonedDateTimeKeepsItsReadingAndItsMoment(t *testing.T) {
	for _, offset := range []int{0, -5 * 3600, 5*3600 + 45*60, -2670} {
		at := time.Date(2025, 1, 15, 12, 0, 0, 5e8, time.FixedZone("", offset))
		schema := haul.Schema{{Name: "at", Kind: haul.KindDateTime, Zoned: true}}
		var out writer.Memory
		report, err := haul.Run(t.Context(), haul.Job{Reader: reader.Memory(schema, haul.Row(record.ZonedDateTime(at))), Writer: &out, Zone: east8})
		if err != nil {
			t.Fatal(err)
		}
		v := out.Records()[0][0]
		if moment, err := v.Convert(haul.KindInstant, east8); err != nil || moment != haul.Instant(at) {
			t.Errorf("offset %d: got the moment %v, %v", offset, moment, err)
		}
		if v != record.ZonedDateTime(at) || !v.Equal(haul.DateTime(at)) || v.Equal(v.WithOffset(60)) || v.In(east8).String() != "2025-01-15 12:00:00.5" {
			t.Errorf("offset %d: got %v", offset, v)
		}
		if len(v.Raw()) != 0 || report.Bytes != 8 {
			t.Errorf("offset %d: it has the content %q, and counts as %d bytes", offset, v.Raw(), report.Bytes)
		}
	}
}

func TestReadersValueMustFitItsColumn(t *testing.T) {
	noon := haul.DateTime(time.Date(2025, 1, 15, 12, 0, 0, 0, time.UTC))
	var out writer.Memory
	job := haul.Job{Reader: reader.Memory(haul.Schema{{Name: "day", Kind: haul.KindDate}}, haul.Row(noon)), Writer: &out}
	_, err := haul.Run(t.Context(), job)
	wantError(t, err, "time of day")

	job.Round = true
	report, err := haul.Run(t.Context(), job)
	if err != nil || out.Records()[0][0].String() != "2025-01-15" || len(report.Notes) != 1 {
		t.Errorf("got %v, %v and the notes %v", out.Records(), err, report.Notes)
	}
}

// catalogued is a reader whose table is known only once it is started.
type catalogued struct {
	haul.Reader
	closed *bool
}

type startedCatalogued struct{ catalogued }

func (c catalogued) StartReader(context.Context, haul.Env) (haul.ReadCloser, error) {
	return startedCatalogued{c}, nil
}

func (startedCatalogued) Describe(context.Context) (haul.Table, error) {
	return haul.Table{Comment: "numbers"}, nil
}

func (c startedCatalogued) Close(context.Context) error {
	*c.closed = true
	return nil
}

func TestDescribeStartsAndClosesTheReader(t *testing.T) {
	var closed bool
	schema, described, err := haul.Describe(t.Context(), catalogued{ids(1), &closed})
	if err != nil || len(schema) == 0 || described.Comment != "numbers" || !closed {
		t.Errorf("got %v and %v, closed %t: %v", schema, described, closed, err)
	}
	if _, described, err = haul.Describe(t.Context(), ids(1)); err != nil || described.Comment != "" {
		t.Errorf("a reader with no catalogue gave %v: %v", described, err)
	}
}

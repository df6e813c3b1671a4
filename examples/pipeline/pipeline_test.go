package pipeline

import (
	"slices"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/haultest"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/writer"
)

func TestAdults(t *testing.T) {
	schema := haul.Schema{{Name: "phone", Kind: haul.KindString}, {Name: "age", Kind: haul.KindLong}}
	members := reader.Memory(schema, haul.Row("13812345678", 30), haul.Row("13987654321", 12), haul.Row("110", 40), haul.Row(nil, 50))
	var (
		out writer.Memory
		bad []string
	)
	job := Adults(members, &out)
	job.OnReject = func(r haul.Rejection) error {
		bad = append(bad, r.Column+": "+r.Reason)
		return nil
	}
	if _, err := haul.Run(t.Context(), job); err != nil {
		t.Fatal(err)
	}

	want := haultest.Table{Schema: schema, Records: []haul.Record{haul.Row("138****5678", 30)}}
	if err := want.Diff(out.Records()); err != nil {
		t.Error(err)
	}
	slices.Sort(bad)
	if !slices.Equal(bad, []string{"phone: a phone number has 11 digits", "phone: the value is NULL"}) {
		t.Errorf("the bad rows are %q", bad)
	}
}

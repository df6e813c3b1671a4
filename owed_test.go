package haul_test

import (
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/haultest"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/state"
	"github.com/rowhaul/haul/writer"
)

func TestAnOwedRowIsKnownByAUniqueKeyUnlessThatIsNULL(t *testing.T) {
	schema := haul.Schema{{Name: "code", Kind: haul.KindString, Unique: 2}, {Name: "n", Kind: haul.KindLong}, {Name: "at", Kind: haul.KindLong}}
	good, bad, out := []haul.Record{haul.Row(nil, 1, 1), haul.Row("b", 2, 9)}, haul.Row(nil, "x", 1), new(writer.Memory)
	job := haul.Job{Writer: out, State: new(state.Memory), Incremental: haul.Incremental{Column: "at", OverlapIDs: 1}, ErrorLimit: haul.ErrorLimit{Rows: 5}}
	for _, n := range []any{"x", 3, 3} {
		job.Reader = reader.Memory(schema, good[0], bad, haul.Row("a", n, 1), good[1])
		if _, err := haul.Run(t.Context(), job); err != nil {
			t.Fatal(err)
		}
	}
	if err := (haultest.Table{Schema: schema, Records: append(good, haul.Row("a", 3, 1))}).Diff(out.Records()); err != nil {
		t.Error(err)
	}
}

package haul_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/state"
)

// Markers and states outlive a release, so these values must never change.
func TestStoredHashesStayTheSame(t *testing.T) {
	moment := time.Date(2024, 2, 29, 1, 2, 3, 456789, time.UTC)
	decimal, err := haul.Parse(haul.KindDecimal, []byte("-12.500"), nil)
	if err != nil {
		t.Fatal(err)
	}
	row := haul.Row(7, nil, true, -0.25, decimal, "", "more than eight bytes: é", []byte{0, 255}, haul.Date(moment), haul.DateTime(moment), moment, 90*time.Minute)
	schema := make(haul.Schema, len(row))
	for i, v := range row {
		schema[i] = haul.Column{Name: fmt.Sprint("c", i), Kind: v.Kind()}
	}
	var marker struct{ Digest, Window []byte }
	out := &table{comparison: haul.Comparison{Key: []int{0}}}
	out.hook = func(call string) error {
		if call == "publish" {
			return json.Unmarshal(out.markers[0], &marker)
		}
		return nil
	}
	job := haul.Job{Reader: reader.Memory(schema, row), Writer: out, State: new(state.Memory), Verify: true, Incremental: haul.Incremental{Column: "c0"}}
	if _, err := haul.Run(t.Context(), job); err != nil {
		t.Fatal(err)
	}
	for got, want := range map[string]string{
		fmt.Sprintf("%x", marker.Digest): "00018780808080808080800196beabc88dec17ac",
		fmt.Sprintf("%x", marker.Window): "100b746c7487dcebe5b21aae14fbd8a788",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}

	// Version 1 left this watermark for that row.
	job.State, job.Writer = new(state.Memory), new(table)
	err = job.State.Replace(t.Context(), []byte(`{"version":1,"marks":{"":{"source":"e3b0c44298fc1c149afbf4c8996fb924","column":"c0","kind":"long","from":[7,0],"high":[7,0],`+
		`"hashed":["c0","c1","c2","c3","c4","c5","c6","c7","c8","c9","c10","c11"],"seen":"C3RsdIfc6+WyGq4U+9iniA=="}}}`))
	if err != nil {
		t.Fatal(err)
	}
	for range 2 {
		if report, err := haul.Run(t.Context(), job); err != nil || report.Filtered != 1 {
			t.Errorf("got %+v and error %v, want the row left out", report.Counts, err)
		}
	}
}

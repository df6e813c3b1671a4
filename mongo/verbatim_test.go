package mongo

import (
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/state"
	"github.com/rowhaul/haul/transform"
	"github.com/rowhaul/haul/transform/expr"
	"github.com/rowhaul/haul/writer"
)

const (
	firstTyped  = `{"_id": {"$oid": "65a1b2c3d4e5f60718293a4b"}, "n": {"$numberInt": "1"}, "sub": {"a": [{"$numberInt": "1"}]}, "s": "x"}`
	secondTyped = `{"_id": {"$oid": "65a1b2c3d4e5f60718293a4c"}, "n": {"$numberInt": "2"}, "sub": {"a": []}, "s": "y"}`
)

func TestFieldsThatNoTransformChangesKeepTheirTypes(t *testing.T) {
	from := standalone(t)
	from.insert(firstTyped, secondTyped)
	for _, filter := range []haul.Transform{
		expr.Keep(`n < 2 && _id endsWith "4b"`),
		transform.DropIf("n", ">", "1"),
		transform.Keep(func(r haul.Record) bool { return r[0].String() == "65a1b2c3d4e5f60718293a4b" }),
	} {
		to := standalone(t)
		transforms := []haul.Transform{transform.Chain(filter, expr.Set("s", haul.KindString, `s + string(n)`))}
		_, err := haul.Run(t.Context(), haul.Job{Reader: from.reader("_id", "n", "sub", "s"), Transforms: transforms, Writer: to.writer(), Verify: true})
		check(t, err)
		to.holds(`{"_id": {"$oid": "65a1b2c3d4e5f60718293a4b"}, "n": {"$numberInt": "1"}, "sub": {"a": [{"$numberInt": "1"}]}, "s": "x1"}`)
	}
}

// A state that was made while values were plain must know the same rows when they are verbatim.
func TestARowAtTheWatermarkIsKnownInEitherForm(t *testing.T) {
	from, to := standalone(t), standalone(t)
	from.insert(firstTyped, secondTyped)
	r := from.reader("_id", "n", "sub", "s")
	r.Columns[1].Kind = haul.KindLong
	opaque := transform.Func(func(r haul.Record) (haul.Record, error) { return r, nil })
	job := haul.Job{Reader: r, Transforms: []haul.Transform{opaque}, Writer: to.writer(), State: new(state.Memory), Incremental: haul.Incremental{Column: "n", OverlapIDs: 5}}
	for _, want := range []int64{2, 0} {
		report, err := haul.Run(t.Context(), job)
		if err != nil || report.Read != 2 || report.Written != want {
			t.Errorf("got %+v, %v, want %d written", report.Counts, err, want)
		}
		job.Transforms = nil
	}
}

func TestAStarIsNotTakenForAMissingField(t *testing.T) {
	from := standalone(t)
	from.insert(firstTyped)
	_, err := haul.Run(t.Context(), haul.Job{Reader: from.reader("*"), Writer: new(writer.Memory)})
	wantError(t, err, WholeDocument)
	_, err = haul.Run(t.Context(), haul.Job{Reader: from.reader("n"), Writer: from.writer(Field{Name: "*"})})
	wantError(t, err, WholeDocument)
}

package mongo

import (
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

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
	job := haul.Job{Reader: r, Writer: to.writer(Field{Name: "_id", Type: bson.TypeString}, Field{Name: "n", Type: bson.TypeInt64}, Field{Name: "sub", Type: bson.TypeString}, Field{Name: "s"}),
		State: new(state.Memory), Incremental: haul.Incremental{Column: "n", OverlapIDs: 5}}
	for _, want := range []int64{2, 0} {
		report, err := haul.Run(t.Context(), job)
		if err != nil || report.Read != 2 || report.Written != want {
			t.Errorf("got %+v, %v, want %d written", report.Counts, err, want)
		}
		job.Writer = to.writer()
	}
}

func TestAStarIsNotTakenForAMissingField(t *testing.T) {
	from := standalone(t)
	from.insert(firstTyped)
	_, err := haul.Run(t.Context(), haul.Job{Reader: from.reader("n", "*"), Writer: new(writer.Memory)})
	wantError(t, err, WholeDocument)
	_, err = haul.Run(t.Context(), haul.Job{Reader: from.reader("_id", "n"), Writer: from.writer(Field{Name: "_id"}, Field{Name: "*"})})
	wantError(t, err, WholeDocument)
}

func TestValuesThatAFunctionLeavesAloneKeepTheirTypes(t *testing.T) {
	from := standalone(t)
	from.insert(firstTyped, secondTyped)
	const first, second = `"_id": {"$oid": "65a1b2c3d4e5f60718293a4b"}`, `"_id": {"$oid": "65a1b2c3d4e5f60718293a4c"}`
	change := transform.Func(func(r haul.Record) (haul.Record, error) {
		if r[3].String() == "y" {
			r[1], r[2], r[3] = haul.Long(7), haul.Null(), haul.String(`{"id": "`+r[0].String()+`"}`)
		}
		return r, nil
	})
	reshape := transform.Reshape(haul.Schema{{Name: "_id"}, {Name: "text"}, {Name: "n"}, {Name: "s", Kind: haul.KindString}},
		func(r haul.Record) (haul.Record, error) { return haul.Record{r[0], r[0], r[1], r[3]}, nil })
	for _, c := range []struct {
		transform haul.Transform
		fields    []Field
		want      []string
	}{
		{change, nil, []string{firstTyped, `{` + second + `, "n": {"$numberLong": "7"}, "sub": null, "s": "{\"id\": \"65a1b2c3d4e5f60718293a4c\"}"}`}},
		{change, []Field{{Name: "_id"}, {Name: "n", Type: bson.TypeString}, {Name: "sub", JSON: true}, {Name: "s", Type: bson.TypeString}}, []string{
			`{` + first + `, "n": "1", "sub": {"a": [1]}, "s": "x"}`, `{` + second + `, "n": "7", "sub": null, "s": "{\"id\": \"65a1b2c3d4e5f60718293a4c\"}"}`}},
		{reshape, nil, []string{
			`{` + first + `, "text": "65a1b2c3d4e5f60718293a4b", "n": {"$numberInt": "1"}, "s": "x"}`,
			`{` + second + `, "text": "65a1b2c3d4e5f60718293a4c", "n": {"$numberInt": "2"}, "s": "y"}`}},
	} {
		to := standalone(t)
		job := haul.Job{Reader: from.reader("_id", "n", "sub", "s"), Transforms: []haul.Transform{c.transform}, Writer: to.writer(c.fields...), Verify: true}
		_, err := haul.Run(t.Context(), job)
		check(t, err)
		to.holds(c.want...)
		_, err = haul.Verify(t.Context(), job, haul.VerifyOptions{})
		check(t, err)
	}
}

func TestACursorKeepsItsType(t *testing.T) {
	from := standalone(t)
	from.insert(`{"_id": 1, "n": 1}`, `{"_id": {"$numberLong": "2"}, "n": 2}`, `{"_id": "3", "n": null}`)
	r, to := from.reader("_id", "n"), standalone(t)
	r.Columns[0].Kind, r.Columns[1].Kind = haul.KindLong, haul.KindLong
	job := haul.Job{Reader: r, Writer: to.writer(), State: new(state.Memory), Incremental: haul.Incremental{Column: "_id"}, Verify: true}
	for range 2 {
		_, err := haul.Run(t.Context(), job)
		check(t, err)
		to.holds(`{"_id": 1, "n": {"$numberLong": "1"}}`, `{"_id": {"$numberLong": "2"}, "n": {"$numberLong": "2"}}`, `{"_id": {"$numberLong": "3"}, "n": null}`)
	}
	_, err := haul.Verify(t.Context(), job, haul.VerifyOptions{})
	check(t, err)
}

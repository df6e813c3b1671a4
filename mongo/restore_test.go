package mongo

import (
	"strings"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/state"
	"github.com/rowhaul/haul/writer"
)

func (f fixture) takesAll(mode Mode) Writer {
	w := f.writer(Field{Name: AllFields})
	w.Mode, w.CreateTable = mode, true
	return w
}

func verified(t *testing.T, r haul.Reader, w Writer) error {
	_, err := haul.Run(t.Context(), haul.Job{Reader: r, Writer: w, Verify: true})
	return err
}

func TestAnExportIsRestoredToItsDocuments(t *testing.T) {
	documents := []string{
		`{"_id": {"$oid": "65a000000000000000000001"}, "small": {"$numberLong": "5"}, "n": [5, 5.0, 5000000000], "at": {"$date": "2024-01-01T00:00:00Z"}}`,
		`{"_id": {"$numberLong": "7"}}`, `{"_id": "65a000000000000000000001"}`, `{"_id": {"k": 1}}`,
	}
	from := standalone(t)
	from.insert(documents...)
	for _, names := range [][]string{{AllFields}, {AllFields, "at"}} {
		var export writer.Memory
		_, err := haul.Run(t.Context(), haul.Job{Reader: from.reader(names...), Writer: &export})
		check(t, err)
		source := rows("_id document "+strings.Join(names[1:], " "), export.Records()...)
		for _, mode := range []Mode{Insert, Update, Refresh, Mirror} {
			to := standalone(t)
			if mode != Insert {
				to.insert(`{"_id": {"$oid": "65a000000000000000000001"}, "old": 1}`)
			}
			check(t, verified(t, source, to.takesAll(mode)))
			to.holds(documents...)
		}
	}
}

func TestRowsThatOnlyLookLikeAnExportAreBad(t *testing.T) {
	f := standalone(t)
	for _, row := range []haul.Record{
		haul.Row("a", "a letter", nil), haul.Row("a", `{"n": 1}`, nil), haul.Row("a", `{"_id": "b"}`, nil), haul.Row("a", `{"_id": "a"}`, 1),
	} {
		wantError(t, verified(t, rows("_id document more", row), f.takesAll(Insert)), "list the writer's columns")
	}
	f.holds()
}

func TestASourcesNamesAreNoPaths(t *testing.T) {
	f := standalone(t)
	schema := haul.Schema{{Name: "id", Kind: haul.KindString, Key: 1, KeyOf: 1}, {Name: "Avg. price"}, {Name: "No."}, {Name: "id.x"}}
	source := reader.Memory(schema, haul.Row("a", "1", "2", "3"))
	for _, mode := range []Mode{Insert, Refresh, Mirror} {
		check(t, verified(t, source, f.takesAll(mode)))
		f.holds(`{"id": "a", "Avg. price": "1", "No.": "2", "id.x": "3"}`)
	}
	wantMirrored(t, reader.Memory(schema, haul.Row("a", "1", "2", "4")), f.takesAll(Mirror), 1, 0)
	wantError(t, verified(t, source, f.takesAll(Update)), `"Avg. price" for a path`)
	byNumber := f.takesAll(Mirror)
	byNumber.Key = []string{"No."}
	wantError(t, verified(t, source, byNumber), `"No." for a path`)

	from, to := standalone(t), standalone(t)
	from.insert(`{"a": {"b": "1"}}`)
	check(t, verified(t, from.reader("a.b"), to.takesAll(Insert)))
	to.holds(`{"a": {"b": "1"}}`)
}

func TestACursorThatNoDocumentHasIsRefused(t *testing.T) {
	from, to := standalone(t), standalone(t)
	from.command(`{"create": "c"}`)
	r := from.reader(AllFields)
	r.Columns = append(r.Columns, Column{Name: "at", Kind: haul.KindInstant})
	run := func() error {
		_, err := haul.Run(t.Context(), haul.Job{Reader: r, Writer: to.takesAll(Update), State: new(state.Memory), Incremental: haul.Incremental{Column: "at"}})
		return err
	}
	check(t, run())
	from.insert(`{"_id": 1}`)
	wantError(t, run(), `has the field "at"`)
	from.insert(`{"_id": 2, "at": null}`)
	check(t, run())
}

func TestAUniqueIndexOfALostColumnIsExplained(t *testing.T) {
	f := standalone(t)
	f.command(`{"createIndexes": "c", "indexes": [{"name": "em_1", "key": {"em": 1}, "unique": true}]}`)
	wantError(t, verified(t, keyedRows(haul.Row("a", "1"), haul.Row("b", "2")), f.takesAll(Refresh)), "the source has no em", `dropIndex({"em":1})`, ".c")
}

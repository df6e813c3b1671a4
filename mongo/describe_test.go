package mongo

import (
	"reflect"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/record"
)

func TestDescribeTellsTheIndexes(t *testing.T) {
	f := standalone(t)
	f.command(`{"createIndexes": "` + f.Name() + `", "indexes": [
		{"name": "pair", "key": {"a": 1, "b.c": -1}, "unique": true, "sparse": true}, {"name": "hash", "key": {"h": "hashed"}}]}`)
	_, got, err := haul.Describe(t.Context(), f.reader("a"))
	check(t, err)
	want := []record.Index{
		{Name: "_id_", Columns: []string{"_id"}, Primary: true, Unique: true},
		{Name: "pair", Columns: []string{"a", "b.c"}, Unique: true, Partial: true},
		{Name: "hash", Columns: []string{""}},
	}
	if !reflect.DeepEqual(got.Indexes, want) {
		t.Errorf("got %+v", got.Indexes)
	}
}

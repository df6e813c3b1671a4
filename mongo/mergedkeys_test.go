package mongo

import (
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/reader"
)

func TestKeysThatWouldBecomeOneAreRefused(t *testing.T) {
	f := secured(t)
	schema := haul.Schema{{Name: "k", Kind: haul.KindString, Key: 1, KeyOf: 1}}
	job := haul.Job{
		Reader: reader.Memory(schema, haul.Row("1"), haul.Row("01")),
		Writer: Writer{URI: f.uri, Collection: "c", Mode: Replace, Columns: []Field{{Name: "_id", Type: bson.TypeInt64}}},
	}
	if _, err := haul.Run(t.Context(), job); err == nil || !strings.Contains(err.Error(), `["1"] and ["01"]`) {
		t.Errorf("got error %v", err)
	}
	job.Reader = reader.Memory(schema, haul.Row("2"), haul.Row("03"))
	_, err := haul.Run(t.Context(), job)
	check(t, err)
	if held, err := f.CountDocuments(t.Context(), bson.D{}); held != 2 {
		t.Errorf("%d documents, and the error %v", held, err)
	}
}

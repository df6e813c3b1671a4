package mongo

import (
	"log/slog"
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

func TestIDsOfTwoTypesThatWouldBecomeOneAreRefused(t *testing.T) {
	f := secured(t)
	f.insert(`{"_id": 1}`, `{"_id": {"$numberLong": "2"}}`)
	var log strings.Builder
	job := haul.Job{
		Reader: f.reader("_id"), Logger: slog.New(slog.NewTextHandler(&log, nil)),
		Writer: Writer{URI: f.uri, Collection: "d", Mode: Replace, Columns: []Field{{Name: "_id", Type: bson.TypeString}}},
	}
	asNumbers := job
	asNumbers.Writer = Writer{URI: f.uri, Collection: "e", Mode: Replace, Columns: []Field{{Name: "_id", Type: bson.TypeInt64}}}
	for _, job := range []haul.Job{job, asNumbers} {
		if _, err := haul.Run(t.Context(), job); err != nil || strings.Contains(log.String(), "reading the source an extra") {
			t.Errorf("with one type, got error %v and the log %q", err, &log)
		}
	}
	f.insert(`{"_id": "1"}`)
	for _, job := range []haul.Job{job, asNumbers} {
		if _, err := haul.Run(t.Context(), job); err == nil || !strings.Contains(err.Error(), "two rows become one") {
			t.Errorf("got error %v", err)
		}
	}
}

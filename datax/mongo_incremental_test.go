package datax_test

import (
	"fmt"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/datax"
	"github.com/rowhaul/haul/internal/test/systemtest"
	"github.com/rowhaul/haul/state"
)

func TestMongoIncrementsWithOldDocumentsClearedOut(t *testing.T) {
	const columns = `, "column": [{"name": "_id", "type": "long"}, {"name": "at", "type": "date"}]`
	for _, cursor := range []string{"at", "_id"} {
		source, from := mongoFixture(t, `{"_id": 1, "at": {"$date": "2020-01-01T00:00:00Z"}}`, `{"_id": 2, "at": {"$date": "2024-01-01T00:00:00Z"}}`)
		target, to := mongoFixture(t, `{"_id": 0}`)
		job := func(preSQL string) string {
			text := jobText("mongodbreader", "{"+from+columns+"}", "mongodbwriter", "{"+to+columns+`, "preSql": `+preSQL+"}")
			return strings.Replace(text, `"writer"`, fmt.Sprintf(`"incremental": {"column": %q}, "writer"`, cursor), 1)
		}
		file := parseJob(t, job(`{"type": "remove", "json": "{at: {$lt: ISODate('2023-01-01T00:00:00Z')}}"}`), datax.Options{})
		file.Job.State = new(state.Memory)
		runJob(t, file)
		_, err := source.InsertOne(t.Context(), bson.M{"_id": 3, "at": bson.DateTime(1_720_000_000_000)})
		systemtest.Must(t, err)
		report := runJob(t, file)
		if left, err := target.CountDocuments(t.Context(), bson.D{}); err != nil || left != 3 || report.Written != 1 {
			t.Errorf("by %s: %d were written, and %d are there: %v", cursor, report.Written, left, err)
		}

		file = parseJob(t, job(`{"type": "drop"}`), datax.Options{})
		file.Job.State = new(state.Memory)
		if _, err := haul.Run(t.Context(), file.Job); err == nil || !strings.Contains(err.Error(), "earlier increments have delivered") {
			t.Errorf("with a drop, got %v", err)
		}
	}
}

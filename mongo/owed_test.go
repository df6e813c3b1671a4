package mongo

import (
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/state"
)

func TestAMendedDocumentIsKnownByItsID(t *testing.T) {
	for _, stage := range []string{"reader", "writer"} {
		for _, cursor := range []int64{1, 30} {
			from, to := standalone(t), standalone(t)
			from.insert(`{"_id": `+ownID+`, "n": "x", "u": 1}`, `{"_id": `+otherID+`, "n": 2, "u": 20}`)
			r := from.reader("_id", "n", "u")
			r.Columns[2].Kind = haul.KindLong
			if stage == "reader" {
				r.Columns[1].Kind = haul.KindLong
			}
			job := haul.Job{
				Reader: r, Writer: to.writer(Field{Name: "_id"}, Field{Name: "n", Type: bson.TypeInt32}, Field{Name: "u"}),
				State: new(state.Memory), Incremental: haul.Incremental{Column: "u", OverlapIDs: 1}, ErrorLimit: haul.ErrorLimit{Rows: 5},
			}
			for run, want := range []struct{ owed, held int64 }{{1, 1}, {1, 1}, {0, 2}, {0, 2}} {
				if run == 2 {
					_, err := from.UpdateOne(t.Context(), bson.M{"n": "x"}, bson.M{"$set": bson.M{"n": 1, "u": cursor}})
					check(t, err)
				}
				report, err := haul.Run(t.Context(), job)
				check(t, err)
				if held, err := to.CountDocuments(t.Context(), bson.D{}); held != want.held || report.Streams[0].Owed != want.owed || run > 1 && report.Rejected > 0 {
					t.Errorf("%s, cursor %d, run %d: %d are there and %d owed: %+v, %v", stage, cursor, run, held, report.Streams[0].Owed, report.Counts, err)
				}
			}
		}
	}
}

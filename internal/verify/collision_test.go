package verify

import (
	"fmt"
	"testing"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/record"
)

func TestFindCollisionAmongManyKeys(t *testing.T) {
	const keys = 3 * hashBuckets * bucketChunk
	asNumbers := connector.Comparison{Columns: []connector.Form{{Kind: record.KindLong}}, Key: []int{0}}
	for _, c := range []struct{ last, want string }{{"-7", "<nil>"}, {"007", "&{[7] [007]}"}} {
		readings := 0
		found, err := FindCollision(asNumbers, connector.Load{Schema: record.Schema{{Kind: record.KindString}}}, connector.Env{}, func(to connector.Writer) error {
			readings++
			write := func(commit bool, rows ...record.Record) {
				sink, err := to.Open(t.Context(), connector.Task{})
				if err == nil {
					err = sink.Write(t.Context(), rows)
				}
				if err == nil && commit {
					_, err = sink.Commit(t.Context())
				} else if err == nil {
					err = sink.Abort(t.Context())
				}
				if err != nil {
					t.Fatal(err)
				}
			}
			rows := []record.Record{{record.Null()}, {record.Null()}}
			for n := range keys {
				rows = append(rows, record.Record{record.String(fmt.Sprint(n))})
			}
			write(false, rows[:10]...)
			write(true, rows...)
			write(true, record.Record{record.String(c.last)})
			return nil
		})
		if err != nil || fmt.Sprint(found) != c.want || (readings == 2) != (found != nil) {
			t.Errorf("%+v: found %v in %d readings, with the error %v", c, found, readings, err)
		}
	}
}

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
	for _, c := range []struct {
		last     string
		perTable bool
		want     string
	}{{"-7", false, "<nil>"}, {"007", false, "&{[7] [007] [7]}"}, {"007", true, "<nil>"}} {
		readings := 0
		found, err := FindCollision(asNumbers, connector.Load{Schema: record.Schema{{Kind: record.KindString}}}, connector.Env{}, c.perTable, func(to connector.Writer) error {
			readings++
			write := func(table int, commit bool, rows ...record.Record) {
				sink, err := to.Open(t.Context(), connector.Task{Split: connector.Split{Table: table}})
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
			write(0, false, rows[:10]...)
			write(0, true, rows...)
			write(1, true, record.Record{record.String(c.last)})
			return nil
		})
		if err != nil || fmt.Sprint(found) != c.want || (readings == 2) != (found != nil) {
			t.Errorf("%+v: found %v in %d readings, with the error %v", c, found, readings, err)
		}
	}
}

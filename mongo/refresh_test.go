package mongo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/test/testenv"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/state"
)

const (
	richOptions = `{"create": "c", "collation": {"locale": "en", "strength": 2}, "validator": {"n": {"$gte": 0}}}`
	richIndexes = `{"createIndexes": "c", "indexes": [{"name": "u", "key": {"u": 1}, "unique": true, "sparse": true},
		{"name": "plain", "key": {"n": -1}, "collation": {"locale": "simple"}}, {"name": "words", "key": {"t": "text"}, "collation": {"locale": "simple"}}]}`
)

// shape is the collection's options and indexes, as the server spells them.
func (f fixture) shape() string {
	f.t.Helper()
	return f.command(`{"listCollections": 1, "filter": {"name": "c"}}`).Lookup("cursor", "firstBatch", "0", "options").String() +
		f.command(`{"listIndexes": "c"}`).Lookup("cursor", "firstBatch").String()
}

func numbers(n, count int) haul.Reader {
	return rows("n", slices.Repeat([]haul.Record{haul.Row(n)}, count)...)
}

func TestAReaderThatPollsDuringARefreshSeesOneWholeLoad(t *testing.T) {
	for name, w := range map[string]Writer{"refresh": {Mode: Refresh}, "delete": {Delete: bson.D{}}} {
		t.Run(name, func(t *testing.T) {
			f := secured(t)
			f.command(richOptions)
			f.command(richIndexes)
			f.command(`{"create": "v", "viewOn": "c", "pipeline": [], "collation": {"locale": "en", "strength": 2}}`)
			f.fill(500, func(int) any { return bson.M{"n": int64(0)} })
			before := f.shape()
			w.URI, w.Collection, w.BatchRows = f.uri, "c", 50

			ctx, stop := context.WithCancel(t.Context())
			var polling sync.WaitGroup
			defer polling.Wait()
			defer stop()
			polling.Go(func() {
				for ctx.Err() == nil {
					var seen []struct{ N int64 }
					cursor, err := f.Database().Collection("v").Find(t.Context(), bson.D{})
					if err == nil {
						err = cursor.All(t.Context(), &seen)
					}
					if hasCode(err, 175) { // QueryPlanKilled: a cursor does not outlive its collection
						continue
					}
					if err != nil || len(seen) != 500 || len(slices.Compact(seen)) != 1 {
						t.Errorf("saw %d documents: %v", len(seen), err)
						return
					}
				}
			})
			for n := 1; n <= 3; n++ {
				_, err := haul.Run(t.Context(), haul.Job{Reader: numbers(n, 500), Writer: w, Verify: true})
				check(t, err)
			}
			_, err := haul.Run(t.Context(), haul.Job{Reader: rows("n", haul.Row(4), haul.Row(-1)), Writer: w})
			wantError(t, err, "validation")
			f.holds(slices.Repeat([]string{`{"n": {"$numberLong": "3"}}`}, 500)...)
			if after := f.shape(); after != before {
				t.Errorf("got %s\nwant %s", after, before)
			}
			if names, err := f.Database().ListCollectionNames(t.Context(), bson.M{"name": bson.Regex{Pattern: "^haul"}}); len(names) > 0 || err != nil {
				t.Errorf("%v are left (%v)", names, err)
			}
		})
	}
}

// cutOff fails once its collection has been switched.
type cutOff struct{ Writer }

func (c cutOff) StartWriter(ctx context.Context, env haul.Env) (haul.WriteCloser, error) {
	started, err := c.Writer.StartWriter(ctx, env)
	if err != nil {
		return nil, err
	}
	return cutOffTarget{started.(*target)}, nil
}

type cutOffTarget struct{ *target }

func (c cutOffTarget) Switch(ctx context.Context, load haul.Load, staged connector.Staged) error {
	return errors.Join(c.target.Switch(ctx, load, staged), errCrash)
}

func TestARefreshIsResumedBeforeAndAfterItsSwitch(t *testing.T) {
	f := standalone(t)
	f.insert(`{"n": "old"}`)
	w := f.writer()
	w.Mode = Refresh
	job := haul.Job{Reader: anonymous{rows("n", haul.Row("a"), haul.Row("b"))}, Writer: w, State: new(state.Memory), Verify: true, ErrorLimit: haul.ErrorLimit{Fraction: 1}}
	crash(t, job)
	f.holds(`{"n": "old"}`)
	cut := job
	cut.Writer = cutOff{w}
	if _, err := haul.Run(t.Context(), cut); !errors.Is(err, errCrash) {
		t.Fatal(err)
	}
	_, err := haul.Run(t.Context(), job)
	check(t, err)
	f.holds(`{"n": "a"}`, `{"n": "b"}`)
	f.hasNoMarkers()

	crash(t, job)
	write(t, w, rows("n"))
	f.holds()
	f.hasNoMarkers()
}

func TestWhatCannotBeRenamedIsRefusedOrEmptiedInPlace(t *testing.T) {
	router := func(t *testing.T) fixture {
		return newFixture(t, "", strings.Fields(testenv.Get(t, "MONGO_OPEN_ROUTERS"))[0])
	}
	sharded := router(t)
	check(t, sharded.Database().Client().Database("admin").RunCommand(t.Context(),
		raw(t, fmt.Sprintf(`{"shardCollection": "%s.c", "key": {"_id": 1}}`, sharded.Database().Name()))).Err())
	series := standalone(t)
	series.command(`{"create": "c", "timeseries": {"timeField": "at"}}`)
	for why, f := range map[string]fixture{"sharded": sharded, "time series": series} {
		_, err := haul.Run(t.Context(), haul.Job{Reader: rows("n"), Writer: Writer{URI: f.uri, Collection: "c", Mode: Refresh}})
		wantError(t, err, "cannot be refreshed", why)
	}
	sharded.insert(`{"n": "old"}`)
	write(t, Writer{URI: sharded.uri, Collection: "c", Delete: bson.D{}}, rows("n", haul.Row("a")))
	sharded.holds(`{"n": "a"}`)

	unsharded := router(t)
	unsharded.insert(`{"n": "old"}`)
	write(t, Writer{URI: unsharded.uri, Collection: "c", Mode: Refresh}, rows("n", haul.Row("a")))
	unsharded.holds(`{"n": "a"}`)

	capped := standalone(t)
	capped.command(`{"create": "c", "capped": true, "size": 4096, "max": 2}`)
	write(t, Writer{URI: capped.uri, Collection: "c", Mode: Refresh}, rows("n", haul.Row("a")))
	_, err := haul.Run(t.Context(), haul.Job{Reader: numbers(1, 3), Writer: Writer{URI: capped.uri, Collection: "c", Mode: Refresh}})
	wantError(t, err, "capped")
	capped.holds(`{"n": "a"}`)
}

func TestALoginThatMayNotRenameEmptiesInPlace(t *testing.T) {
	f := secured(t)
	f.insert(`{"n": "old"}`)
	f.command(`{"createRole": "plain", "roles": [], "privileges": [{"resource": {"db": "` + f.Database().Name() + `", "collection": ""},
		"actions": ["find", "insert", "update", "remove", "createCollection", "createIndex", "dropCollection", "listCollections", "listIndexes"]}]}`)
	t.Cleanup(func() {
		check(t, f.Database().RunCommand(context.WithoutCancel(t.Context()), bson.D{{Key: "dropRole", Value: "plain"}}).Err())
	})
	uri := f.as("plain")
	_, err := haul.Run(t.Context(), haul.Job{Reader: rows("n"), Writer: Writer{URI: uri, Collection: "c", Mode: Refresh}})
	wantError(t, err, "renameCollectionSameDB")
	write(t, Writer{URI: uri, Collection: "c", Delete: bson.D{}}, rows("n", haul.Row("a")))
	f.holds(`{"n": "a"}`)
	write(t, Writer{URI: f.as("readWrite"), Collection: "c", Mode: Refresh}, rows("n", haul.Row("b")))
	f.holds(`{"n": "b"}`)
}

func TestAnIndexThatIsAddedDuringARefreshIsNotLost(t *testing.T) {
	f := standalone(t)
	f.insert(`{"n": "old"}`)
	_, err := haul.Run(t.Context(), haul.Job{Writer: Writer{URI: f.uri, Collection: "c", Mode: Refresh}, Reader: meanwhile{rows("n"), func() { f.command(richIndexes) }}})
	wantError(t, err, "have changed")
	f.holds(`{"n": "old"}`)
	f.hasNoMarkers()
}

func TestTwoStreamsThatEmptyOneCollectionBothArrive(t *testing.T) {
	f := standalone(t)
	f.insert(`{"n": "old"}`)
	w := Writer{URI: f.uri, Collection: "c", Delete: bson.D{}}
	_, err := haul.Run(t.Context(), haul.Job{Streams: []haul.Stream{
		{Name: "a", Reader: rows("n", haul.Row("a")), Writer: w}, {Name: "b", Reader: rows("n", haul.Row("b")), Writer: w},
	}})
	check(t, err)
	f.holds(`{"n": "a"}`, `{"n": "b"}`)
}

func TestEveryCollectionIsCopiedWithItsOptionsAndIndexes(t *testing.T) {
	for _, mode := range []Mode{Insert, Refresh, Update} {
		from, to := standalone(t), standalone(t)
		from.command(richOptions)
		from.command(richIndexes)
		from.command(`{"create": "v", "viewOn": "c", "pipeline": [], "collation": {"locale": "en", "strength": 2}}`)
		from.command(`{"insert": "haul_run", "documents": [{"_id": "open", "version": 1, "collection": "c"}]}`)
		documents := []string{`{"_id": {"$oid": "65a000000000000000000001"}, "n": {"$numberLong": "1"}, "z": [1, {"a": null}]}`, `{"_id": "x", "n": 2}`}
		from.insert(documents...)
		streams, err := Reader{URI: from.uri, Columns: named(AllFields, "n")}.Streams(t.Context(), []string{"*"}, func(name string) haul.Writer {
			return Writer{URI: to.uri, Collection: name, Mode: mode, CreateTable: true}
		})
		check(t, err)
		_, err = haul.Run(t.Context(), haul.Job{Streams: streams, Verify: true})
		check(t, err)
		to.holds(documents...)
		to.hasNoMarkers()
		if got, want := to.shape(), from.shape(); got != want {
			t.Errorf("%s: got %s\nwant %s", mode, got, want)
		}
	}
}

func TestWholeDocumentsAreCopiedByIncrements(t *testing.T) {
	from, to := standalone(t), standalone(t)
	r := from.reader(AllFields)
	r.Columns = append(r.Columns, Column{Name: "at", Kind: haul.KindInstant})
	job := haul.Job{Reader: r, Writer: Writer{URI: to.uri, Collection: "c", Mode: Update}, State: new(state.Memory), Incremental: haul.Incremental{Column: "at"}, Verify: true}
	documents := []string{`{"_id": 1, "at": {"$date": "2024-01-01T00:00:00Z"}}`, `{"_id": 2, "x": [1], "at": {"$date": "2024-02-01T00:00:00Z"}}`}
	for _, document := range documents {
		from.insert(document)
		_, err := haul.Run(t.Context(), job)
		check(t, err)
	}
	to.holds(documents...)

	job.Writer, job.State = Writer{URI: to.uri, Collection: "c", Mode: Refresh}, new(state.Memory)
	_, err := haul.Run(t.Context(), job)
	wantError(t, err, "earlier increments")
}

func keyedRows(records ...haul.Record) haul.Reader {
	return reader.Memory(haul.Schema{{Name: "id", Kind: haul.KindString, Key: 1, KeyOf: 1}, {Name: "v", Kind: haul.KindString}}, records...)
}

func TestUpdateGoesByTheSourcesPrimaryKeyAndKeepsOtherFields(t *testing.T) {
	f := standalone(t)
	w := Writer{URI: f.uri, Collection: "c", Mode: Update}
	write(t, w, keyedRows(haul.Row("a", "1")))
	f.command(`{"update": "c", "updates": [{"q": {}, "u": {"$set": {"x": "mine"}}}]}`)
	_, err := haul.Run(t.Context(), haul.Job{Reader: keyedRows(haul.Row("a", "2"), haul.Row("b", "3")), Writer: w, Verify: true})
	check(t, err)
	f.holds(`{"id": "a", "v": "2", "x": "mine"}`, `{"id": "b", "v": "3"}`)
	if !strings.Contains(f.shape(), `"name": "id_1","unique": true`) {
		t.Errorf("got %s", f.shape())
	}
	_, err = haul.Run(t.Context(), haul.Job{Reader: numbers(1, 1), Writer: w})
	wantError(t, err, "needs a key")
}

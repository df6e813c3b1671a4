package mongo

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	driver "go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/haultest"
	"github.com/rowhaul/haul/internal/store/watch"
	"github.com/rowhaul/haul/internal/test/testenv"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/state"
)

func startWriter(t *testing.T, w Writer) *target {
	t.Helper()
	started, err := w.StartWriter(t.Context(), testEnv)
	check(t, err)
	t.Cleanup(func() { check(t, started.Close(t.Context())) })
	return started.(*target)
}

// as returns the URI of a new user with one role on the database.
func (f fixture) as(role string) string {
	f.command(`{"createUser": "` + role + `", "pwd": "p", "roles": ["` + role + `"]}`)
	f.t.Cleanup(func() {
		check(f.t, f.Database().RunCommand(context.WithoutCancel(f.t.Context()), bson.D{{Key: "dropUser", Value: role}}).Err())
	})
	return strings.NewReplacer("haul:haul-secret", role+":p", "authSource=admin&", "").Replace(f.uri)
}

// meanwhile is a reader that calls do before it reads.
type meanwhile struct {
	haul.Reader
	do func()
}

func (m meanwhile) Read(ctx context.Context, s haul.Split, out haul.Emitter) error {
	m.do()
	return m.Reader.Read(ctx, s, out)
}

type emit func(haul.Record) error

func (e emit) Emit(record haul.Record) error          { return e(record) }
func (emit) Reject(_ haul.Record, reason error) error { return reason }
func (emit) Note(string, int64)                       {}

func TestASourceIsNotItsOwnEmptiedTarget(t *testing.T) {
	f := standalone(t)
	f.insert(`{"day": 1}`, `{"day": 2}`)
	f.command(`{"create": "v", "viewOn": "c", "pipeline": []}`)
	r, w := f.reader("day"), f.writer()
	w.URI, w.Drop = strings.Replace(f.uri, "127.0.0.1", "localhost", 1), true
	for _, r.Collection = range []string{"v", "c"} {
		_, err := haul.Run(t.Context(), haul.Job{Reader: r, Writer: w})
		wantError(t, err, "is the source")
	}
	r.Where, w.Drop, w.Delete = query(t, `{day: {$lt: 2}}`), false, query(t, `{day: 1}`)
	_, err := haul.Run(t.Context(), haul.Job{Reader: r, Writer: w})
	wantError(t, err, "is the source")
	f.holds(`{"day": 1}`, `{"day": 2}`)

	w.Delete, w.Columns = query(t, `{day: 2}`), []Field{{Name: "was", Type: bson.TypeInt32}}
	_, err = haul.Run(t.Context(), haul.Job{Reader: r, Writer: w})
	check(t, err)
	f.holds(`{"day": 1}`, `{"was": 1}`)
}

func TestOneRunReplacesAtATime(t *testing.T) {
	f := secured(t)
	w := f.writer()
	w.URI, w.Drop = f.as("readWrite"), true
	_, err := haul.Run(t.Context(), haul.Job{Writer: w, Reader: meanwhile{rows("k", haul.Row("first")), func() {
		if _, err := haul.Run(t.Context(), haul.Job{Writer: w, Reader: rows("k", haul.Row("second"))}); !errors.Is(err, haul.ErrBusy) {
			t.Errorf("the second run got %v", err)
		}
	}}})
	check(t, err)
	f.holds(`{"k": "first"}`)
	f.hasNoMarkers()
}

func TestADeadRunsLockLapses(t *testing.T) {
	f := standalone(t)
	f.insert(`{}`)
	w := startWriter(t, f.writer())
	w.patience = time.Second
	check(t, w.board("").Add(t.Context(), "dead_3_held"))
	check(t, f.Database().CreateCollection(t.Context(), w.board("").prefix+"halfmade"))
	lock, err := w.lock(t.Context(), "")
	check(t, err)
	check(t, lock.Check(t.Context()))
	check(t, lock.Release(t.Context()))
	f.hasNoMarkers()
}

func TestAResumeNoticesWhatHappenedMeanwhile(t *testing.T) {
	for _, between := range []string{"another run", "emptied"} {
		t.Run(between, func(t *testing.T) {
			f, source := standalone(t), standalone(t)
			want := source.numbered(4000)
			w := f.writer()
			w.Drop, w.InPlace = true, true
			job := haul.Job{Reader: source.reader("n"), Writer: w, State: new(state.Memory), SplitRows: 1000, Workers: 1}
			cut := job
			cut.Writer = diesAt{w, 1}
			if _, err := haul.Run(t.Context(), cut); !errors.Is(err, errCrash) {
				t.Fatalf("got %v, want the crash", err)
			}
			if between == "emptied" {
				check(t, f.Drop(t.Context()))
			} else {
				_, err := haul.Run(t.Context(), haul.Job{Reader: job.Reader, Writer: w})
				check(t, err)
				f.hasNoMarkers()
			}
			_, err := haul.Run(t.Context(), job)
			check(t, err)
			wantRows(t, f.reader("n"), 1, want...)
			f.hasNoMarkers()
		})
	}
}

// diesAt is a writer that dies in place of one split's commit.
type diesAt struct {
	Writer
	split int
}

func (d diesAt) StartWriter(ctx context.Context, env haul.Env) (haul.WriteCloser, error) {
	started, err := d.Writer.StartWriter(ctx, env)
	if err != nil {
		return nil, err
	}
	return diesAtTarget{started.(*target), d.split}, nil
}

type diesAtTarget struct {
	*target
	split int
}

func (d diesAtTarget) Open(ctx context.Context, task haul.Task) (haul.Sink, error) {
	if task.Split.Index == d.split {
		return dyingTarget{d.target}.Open(ctx, task)
	}
	return d.target.Open(ctx, task)
}

func TestCollectionsThatDropDocumentsAreNotCounted(t *testing.T) {
	f := standalone(t)
	f.command(`{"create": "capped", "capped": true, "size": 4096}`)
	f.command(`{"createIndexes": "expiring", "indexes": [{"name": "i", "key": {"at": 1}, "expireAfterSeconds": 0}]}`)
	for name, want := range map[string]bool{"capped": false, "expiring": false, "missing": true} {
		targets, err := startWriter(t, Writer{URI: f.uri, Collection: name}).Targets(t.Context(), haul.Load{})
		check(t, err)
		if got := targets[0].Count != nil; got != want {
			t.Errorf("%s: counted is %t", name, got)
		}
	}
}

func TestKeysThatACollationMergesAreBadRows(t *testing.T) {
	for _, key := range []string{"_id", "k"} {
		f := standalone(t)
		f.command(`{"create": "c", "collation": {"locale": "en", "strength": 1}}`)
		f.command(`{"createIndexes": "c", "indexes": [{"name": "k", "key": {"k": 1}, "unique": true, "sparse": true}]}`)
		w := f.writer(Field{Name: key}, Field{Name: "v"})
		w.Mode, w.Key = Replace, []string{key}
		schema := haul.Schema{{Name: "name", Key: 1, KeyOf: 1}, {Name: "v"}}
		for _, v := range []string{"old", "new"} {
			report, rejected := runTolerantly(t, haul.Job{Writer: w, Workers: 1,
				Reader: reader.Memory(schema, haul.Row("a.(\x00", v), haul.Row("A.(\x00", v), haul.Row("á.(\x00", v), haul.Row("b", v))})
			wantRejected(t, rejected, key+": duplicate key", key+": duplicate key")
			if report.Written != 2 {
				t.Errorf("%d rows were written", report.Written)
			}
			f.holds(`{"`+key+`": "a.(\u0000", "v": "`+v+`"}`, `{"`+key+`": "b", "v": "`+v+`"}`)
		}
	}
}

func TestExactChangesNoValue(t *testing.T) {
	f := standalone(t)
	w := f.writer(Field{Name: "list", Separator: ","}, Field{Name: "at"})
	w.Lenient, w.Exact = true, true
	_, rejected := runTolerantly(t, haul.Job{Writer: w,
		Reader: rows("list at", haul.Row(nil, nil), haul.Row("a,,", nil), haul.Row("b", haul.Instant(time.Unix(0, 1))))})
	wantRejected(t, rejected, "at: ")
	f.holds(`{"list": null, "at": null}`, `{"list": ["a", "", ""], "at": null}`)
}

func TestAReplicaSetIsReadAtOneMoment(t *testing.T) {
	f := secured(t)
	want := f.numbered(4000)
	r := f.reader("n")
	r.URI = f.as("read")
	s := start(t, r)
	splits, err := s.Split(t.Context(), haul.SplitRequest{Count: 4})
	check(t, err)
	var got []haul.Record
	for _, split := range splits {
		check(t, s.Read(t.Context(), split, emit(func(record haul.Record) error {
			got = append(got, record.Clone())
			return nil
		})))
		_, err := f.UpdateMany(t.Context(), bson.D{}, raw(t, `{"$inc": {"n": 1}}`))
		check(t, err)
	}
	check(t, haultest.Table{Records: want}.Diff(got))
	if len(splits) < 2 || !s.ReaderTraits().Snapshot {
		t.Errorf("%d splits, and the traits %+v", len(splits), s.ReaderTraits())
	}
}

func TestAReadOutlastsItsSnapshot(t *testing.T) {
	f := secured(t)
	want := f.keyed(100, func(n int) any { return []any{n, strings.Repeat("x", n), bson.NewObjectID()}[n%3] })
	f.failPoint(`{"times": 1}`, `"failCommands": ["getMore"], "errorCode": 239`)
	if report := wantRows(t, f.reader("n"), 1, want...); report.Streams[0].Snapshot || report.Retries > 0 {
		t.Errorf("the report is %+v", report)
	}
}

func TestTheHorizonHasTheClockAndOpenTransactions(t *testing.T) {
	f := secured(t)
	f.insert(`{}`)
	s := start(t, Reader{URI: f.uri, Collection: "c", Columns: []Column{{Name: "at", Kind: haul.KindInstant}}})
	session, err := f.Database().Client().StartSession()
	check(t, err)
	defer session.EndSession(t.Context())
	check(t, session.StartTransaction())
	_, err = f.InsertOne(driver.NewSessionContext(t.Context(), session), bson.D{})
	check(t, err)
	began := time.Now()
	time.Sleep(50 * time.Millisecond)
	h, err := s.Horizon(t.Context(), "at")
	check(t, err)
	if now, _ := h.Now.Time(); now.Before(began) || now.After(time.Now()) || h.Open < 50*time.Millisecond || h.Known {
		t.Errorf("the horizon is %+v", h)
	}
}

// running counts the commands on the collection that have not been told to stop.
func (f fixture) running() int {
	cursor, err := f.Database().Client().Database("admin").Aggregate(f.t.Context(), bson.A{raw(f.t, `{"$currentOp": {"allUsers": true}}`),
		raw(f.t, `{"$match": {"ns": "`+f.Database().Name()+`.c", "op": {"$in": ["remove", "query"]}, "killPending": null}}`)})
	check(f.t, err)
	var found []bson.Raw
	check(f.t, cursor.All(f.t.Context(), &found))
	return len(found)
}

func TestACancelledDeleteStops(t *testing.T) {
	f := secured(t)
	f.numbered(100)
	w := f.writer()
	w.URI, w.Delete = f.as("readWrite"), query(t, `{$where: 'sleep(1000) || true'}`)
	started := startWriter(t, w)
	ctx, cancel := context.WithCancel(t.Context())
	var preparing sync.WaitGroup
	preparing.Go(func() {
		if _, err := started.Prepare(ctx, haul.Load{}); !errors.Is(err, context.Canceled) || errors.Is(err, haul.ErrOutcomeUnknown) {
			t.Errorf("got %v", err)
		}
	})
	testenv.Eventually(t, "the delete to begin", func() bool { return f.running() > 0 })
	cancel()
	preparing.Wait()
	if f.running() > 0 {
		t.Error("the server is still deleting")
	}
}

func TestAFrozenConnectionIsToldFromASlowQuery(t *testing.T) {
	f := secured(t)
	f.insert(`{"n": "frozen here"}`)
	f.uri = f.as("read")
	r := f.reader("n")
	r.Where = query(t, `{$where: 'sleep(3000) || true'}`)
	read := func() error {
		s := start(t, r)
		s.askEvery = 500 * time.Millisecond
		return s.Read(t.Context(), haul.Split{}, emit(func(haul.Record) error { return nil }))
	}
	check(t, read())

	r.Where, r.URI = nil, f.through(func() testenv.Filter {
		return func(_ bool, data []byte) testenv.Action {
			if bytes.Contains(data, []byte("frozen here")) {
				return testenv.Freeze
			}
			return testenv.Pass
		}
	})
	if err := read(); !errors.Is(err, watch.ErrFrozen) {
		t.Errorf("got %v", err)
	}
}

func TestProtectionThatTheDriverWouldIgnoreIsRefused(t *testing.T) {
	r := standalone(t).reader()
	r.URI += "&useSSL=true"
	_, err := r.Schema(t.Context())
	wantError(t, err, "write tls=true")
}

func TestTheRoutersOfAClusterAreOneServer(t *testing.T) {
	secured, open := strings.Fields(testenv.Get(t, "MONGO_ROUTERS")), strings.Fields(testenv.Get(t, "MONGO_OPEN_ROUTERS"))
	f, g := newFixture(t, "haul:haul-secret@", secured[0]), newFixture(t, "", open[0])
	f.insert(`{"n": 1}`)
	g.insert(`{"n": 2}`)
	replace := func(from, to string) error {
		_, err := haul.Run(t.Context(), haul.Job{Reader: Reader{URI: from, Collection: "c"}, Writer: Writer{URI: to, Collection: "c", Drop: true}})
		return err
	}
	wantError(t, replace(f.as("read"), strings.Replace(f.uri, secured[0], secured[1], 1)), "is the source")
	wantError(t, replace(g.uri, strings.Replace(g.uri, open[0], open[1], 1)), "is the source")
	f.holds(`{"n": 1}`)
	g.holds(`{"n": 2}`)

	// The same name in another cluster is another collection.
	twin := g
	twin.Collection = g.Database().Client().Database(f.Database().Name()).Collection("c")
	check(t, replace(f.uri, strings.ReplaceAll(g.uri, g.Database().Name(), f.Database().Name())))
	twin.holds(`{"n": 1}`)
	check(t, twin.Database().Drop(t.Context()))
}

func TestReplaceDoesNotTakeThePlaceOfADocumentWithAnotherKey(t *testing.T) {
	f := standalone(t)
	f.command(`{"createIndexes": "c", "indexes": [{"name": "email", "key": {"email": 1}, "unique": true}]}`)
	f.insert(`{"_id": "1", "email": "a"}`, `{"_id": "2", "email": "b"}`)
	w := f.writer()
	w.Mode = Replace
	_, rejected := runTolerantly(t, haul.Job{Writer: w, Reader: rows("_id email", haul.Row("2", "a"), haul.Row("3", "a"))})
	wantRejected(t, rejected, "email: duplicate key", "email: duplicate key")
	f.holds(`{"_id": "1", "email": "a"}`, `{"_id": "2", "email": "b"}`)
}

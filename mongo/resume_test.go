package mongo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/state"
	"github.com/rowhaul/haul/writer"
)

var errCrash = errors.New("the process died here")

// dying is a writer whose sinks die in place of their commit.
type dying struct{ Writer }

func (d dying) StartWriter(ctx context.Context, env haul.Env) (haul.WriteCloser, error) {
	started, err := d.Writer.StartWriter(ctx, env)
	if err != nil {
		return nil, err
	}
	return dyingTarget{started.(*target)}, nil
}

type dyingTarget struct{ *target }

func (d dyingTarget) Open(ctx context.Context, task haul.Task) (haul.Sink, error) {
	task.Seal = func() (haul.Receipt, error) { return nil, errCrash }
	return d.target.Open(ctx, task)
}

func crash(t *testing.T, job haul.Job) {
	t.Helper()
	job.Writer, job.ErrorLimit = dying{job.Writer.(Writer)}, haul.ErrorLimit{Fraction: 1}
	if _, err := haul.Run(t.Context(), job); !errors.Is(err, errCrash) {
		t.Fatalf("got %v, want the crash", err)
	}
}

// anonymous has one identity, whatever its rows.
type anonymous struct{ haul.Reader }

func (anonymous) ReaderTraits() haul.ReaderTraits { return haul.ReaderTraits{Replayable: true} }

func (f fixture) hasNoMarkers() {
	f.t.Helper()
	if names, err := f.Database().ListCollectionNames(f.t.Context(), bson.D{}); err != nil || !slices.Equal(names, []string{"c"}) {
		f.t.Errorf("the database has the collections %v (%v)", names, err)
	}
}

func TestARedoneSplitWithNoKeyMayHaveOtherRows(t *testing.T) {
	for name, server := range map[string]func(testing.TB) fixture{"standalone": standalone, "replica set": secured} {
		t.Run(name, func(t *testing.T) {
			f := server(t)
			f.insert(`{"k": "a"}`, `{"k": "deleted"}`)
			w := f.writer()
			w.Delete = query(t, `{k: 'deleted'}`)
			job := haul.Job{Writer: w, State: new(state.Memory), Verify: true,
				Reader: anonymous{rows("k", haul.Row("a"), haul.Row("b"), haul.Row("b"), haul.Row("c"), haul.Row("gone"))}}
			crash(t, job)
			f.insert(`{"k": "deleted"}`)
			job.Reader = anonymous{rows("k", haul.Row("b"), haul.Row("c"), haul.Row("a"), haul.Row("b"))}
			_, err := haul.Run(t.Context(), job)
			check(t, err)
			f.holds(`{"k": "a"}`, `{"k": "deleted"}`, `{"k": "a"}`, `{"k": "b"}`, `{"k": "b"}`, `{"k": "c"}`)
			f.hasNoMarkers()
		})
	}
}

func TestARedoneInsertTellsItsOwnDocumentsFromDuplicates(t *testing.T) {
	f := standalone(t)
	f.insert(`{"_id": "taken", "v": "old"}`)
	job := haul.Job{Writer: f.writer(), State: new(state.Memory), Verify: true,
		Reader: rows("v _id", haul.Row("1", "a"), haul.Row("new", "taken"), haul.Row("2", "b"), haul.Row("3", "a"))}
	crash(t, job)
	report, rejected := runTolerantly(t, job)
	wantRejected(t, rejected, `_id: "taken"`, `_id: "a"`)
	f.holds(`{"_id": "taken", "v": "old"}`, `{"_id": "a", "v": "1"}`, `{"_id": "b", "v": "2"}`)
	if report.Written != 2 {
		t.Errorf("the report counts %d rows written", report.Written)
	}
}

func TestAResumableRunOutlivesLostReplies(t *testing.T) {
	for _, command := range []string{"findAndModify", "update", `insert` + "\x00\x02\x00\x00\x00c"} {
		f := standalone(t)
		w := f.writer()
		uri, dropped := f.lossy(command)
		w.URI = uri
		_, err := haul.Run(t.Context(), haul.Job{Reader: rows("k", haul.Row("a"), haul.Row("a")), Writer: w,
			State: new(state.Memory), Retry: haul.Retry{Backoff: time.Millisecond}})
		check(t, err)
		if !dropped.Load() {
			t.Errorf("no reply to %q was dropped", command)
		}
		f.holds(`{"k": "a"}`, `{"k": "a"}`)
	}
}

func TestAWriteThatArrivesLateIsTakenBack(t *testing.T) {
	f, ctx := standalone(t), t.Context()
	started, err := f.writer().StartWriter(ctx, testEnv)
	check(t, err)
	defer func() { check(t, started.Close(ctx)) }()
	to := started.(*target)
	task := haul.Task{Env: testEnv, Load: haul.Load{Schema: haul.Schema{{Name: "k"}}, Resumable: true}, Seal: func() (haul.Receipt, error) { return []byte("{}"), nil }}
	_, err = to.Prepare(ctx, task.Load)
	check(t, err)
	var sinks []*sink
	for i := range 3 {
		s, err := to.Open(ctx, task)
		check(t, err)
		check(t, s.Write(ctx, []haul.Record{haul.Row(fmt.Sprint(i))}))
		sinks = append(sinks, s.(*sink))
	}
	_, err = sinks[2].Commit(ctx)
	check(t, err)
	late := func(s *sink) {
		check(t, s.add(haul.Row("late")))
		check(t, s.store(ctx, s.models, s.records, 1))
	}

	late(sinks[0]) // and its process dies
	check(t, to.Publish(ctx, task.Load, nil))
	f.holds(`{"k": "2"}`)

	check(t, to.Forget(ctx, task.Load))
	late(sinks[1])
	if _, err := sinks[1].Commit(ctx); !errors.Is(err, haul.ErrRetryable) {
		t.Errorf("a late commit gave %v", err)
	}
	_, err = to.Open(ctx, task)
	wantError(t, err, "the run has ended")
	f.holds(`{"k": "2"}`)
	f.hasNoMarkers()
}

func TestAbandoningRemovesAnUnfinishedSplit(t *testing.T) {
	f := standalone(t)
	job := haul.Job{Writer: f.writer(), State: new(state.Memory), Reader: rows("k", haul.Row("a"))}
	crash(t, job)
	f.holds(`{"k": "a"}`)
	_, err := haul.Abandon(t.Context(), job)
	check(t, err)
	f.holds()
	f.hasNoMarkers()
}

func TestASeriesThatIsUsedUpIsFollowedByAnother(t *testing.T) {
	var m idMaker
	empty := raw(t, `{}`)
	m.insert(slices.Clone(empty), 0)
	m.made = seriesSize - 1
	last, next := bson.Raw(m.insert(slices.Clone(empty), 0)), bson.Raw(m.insert(slices.Clone(empty), 0))
	if len(m.series) != 2 || last.Lookup("_id").ObjectID().Hex() != m.series[0].Hex()[:18]+"ffffff" || next.Lookup("_id").ObjectID() != m.series[1] {
		t.Errorf("the series %v gave %v and %v", m.series, last, next)
	}
}

func TestResumingRefusesAChangedJobOrAReplacedSource(t *testing.T) {
	from, to := standalone(t), standalone(t)
	from.numbered(500)
	r := from.reader("n")
	r.Where = bson.D{{Key: "n", Value: bson.M{"$gte": 0, "$lt": 900, "$ne": -1}}}
	job := haul.Job{Reader: r, Writer: to.writer(), State: new(state.Memory), SplitRows: 200}
	crash(t, job)

	for _, change := range []func(*Reader, *Writer){
		func(r *Reader, _ *Writer) { r.Where = nil },
		func(_ *Reader, w *Writer) { w.Collection = "other" },
		func(_ *Reader, w *Writer) { w.Columns = []Field{{Name: "m"}} },
	} {
		r, w := r, to.writer()
		change(&r, &w)
		if _, err := haul.Run(t.Context(), haul.Job{Reader: r, Writer: w, State: job.State}); !errors.Is(err, haul.ErrJobChanged) {
			t.Errorf("got %v, want a changed job", err)
		}
	}
	check(t, from.Drop(t.Context()))
	from.numbered(500)
	r.Timeout = time.Minute // tuning is no change
	job.Reader = r
	_, err := haul.Run(t.Context(), job)
	wantError(t, err, "dropped or replaced")
}

func TestTheIdentityHasNoSecret(t *testing.T) {
	f := secured(t)
	f.numbered(1)
	if identity := start(t, f.reader()).ReaderTraits().Identity; strings.Contains(identity, "secret") || !strings.Contains(identity, f.host) {
		t.Errorf("the identity is %s", identity)
	}
}

func TestATimeSeriesIsNeitherResumedNorVerified(t *testing.T) {
	f := standalone(t)
	f.command(`{"create": "c", "timeseries": {"timeField": "at"}}`)
	for _, job := range []haul.Job{{Verify: true}, {State: new(state.Memory)}} {
		job.Reader, job.Writer = rows("at", haul.Row(time.Unix(1, 0))), f.writer()
		_, err := haul.Run(t.Context(), job)
		wantError(t, err, "is a time series")
	}
	f.holds()
}

func TestAnIncrementalLoadFetchesOnlyWhatIsNew(t *testing.T) {
	newYork, err := time.LoadLocation("America/New_York")
	check(t, err)
	day := func(n int) time.Time { return time.Date(2010, 1, 1+n, 1, 30, 0, 0, newYork) }
	for kind, cursor := range map[haul.Kind]func(int) any{
		haul.KindLong: func(n int) any { return n }, haul.KindInstant: func(n int) any { return day(n) },
		haul.KindDateTime: func(n int) any { return day(n) }, haul.KindDate: func(n int) any { return day(n) },
	} {
		t.Run(kind.String(), func(t *testing.T) {
			f, store := standalone(t), new(state.Memory)
			add := func(from, count int, cursor func(int) any) {
				f.fill(count, func(i int) any { return bson.D{{Key: "at", Value: cursor(from + i)}} })
			}
			r := f.reader()
			r.Columns = []Column{{Name: "_id", Kind: haul.KindString}, {Name: "at", Kind: kind}}
			cursorAt := haul.Incremental{Column: "at", Overlap: time.Second}
			if kind == haul.KindLong {
				cursorAt = haul.Incremental{Column: "at", OverlapIDs: 1}
			}
			load := func(written, read int64) {
				t.Helper()
				report, err := haul.Run(t.Context(), haul.Job{Reader: r, Writer: new(writer.Memory), Zone: newYork, SplitRows: 100, Round: kind == haul.KindDate,
					State: store, Incremental: cursorAt})
				if err != nil || report.Written != written || report.Read < read || report.Read > read+1 { // the overlap may hold one
					t.Fatalf("%d rows were written of %d read, want %d of %d (%v)", report.Written, report.Read, written, read, err)
				}
			}
			add(0, 500, cursor)
			load(500, 500)
			add(499, 300, cursor) // one shares the mark
			add(0, 1, func(int) any { return nil })
			load(301, 302)
			add(1000, 1, func(n int) any { // text sorts below every date, and above every number
				v, err := haul.Row(cursor(n))[0].Convert(kind, newYork)
				check(t, err)
				return v.String()
			})
			load(1, 3)
			load(0, 2)
		})
	}
}

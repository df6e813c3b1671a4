package odps_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/test/odpstest"
	"github.com/rowhaul/haul/odps"
	"github.com/rowhaul/haul/state"
)

// ready is a run that has uploaded its one row, from a process of its own if it is to be apart.
func ready(t *testing.T, w odps.Writer, id int, apart bool) (publish func() error) {
	t.Helper()
	ctx, job := t.Context(), haul.Job{Reader: source(haul.Row(id)), Writer: w, Retry: once, Resumable: true}
	start := func() *haul.Session {
		session, err := haul.Start(ctx, job)
		must(t, err)
		t.Cleanup(func() { must(t, session.Close(context.WithoutCancel(ctx))) })
		return session
	}
	session := start()
	plan, err := session.Plan(ctx)
	must(t, err)
	plan, err = session.Prepare(ctx, plan)
	must(t, err)
	job.RunID = plan.RunID
	if apart {
		session = start()
	}
	result, err := session.RunSplit(ctx, plan, 0, plan.Streams[0].Splits[0])
	must(t, err)
	return func() error {
		_, err := session.Publish(ctx, plan, []haul.Result{result})
		return err
	}
}

func wantSuperseded(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, haul.ErrSuperseded) {
		t.Errorf("got the error %v", err)
	}
}

func TestOverwritesThatOverlapNeedNoLock(t *testing.T) {
	s := odpstest.Start(t, "create table t (id bigint)")
	w := odps.Writer{Service: service(s.Project), Table: "t", Mode: odps.Overwrite}
	first, second := ready(t, w, 1, false), ready(t, w, 2, false)
	must(t, second())
	wantRows(t, s, partitions{"": {{int64(2)}}})
	must(t, first())
	wantRows(t, s, partitions{"": {{int64(1)}}})
	if s.Calls(odpstest.Commit) != 2 || s.Calls(odpstest.OpenDownload) != 0 {
		t.Error("an overwrite took more than one step")
	}
}

func TestARunBetweenTheCommitsOfAnOverwriteIsNoticed(t *testing.T) {
	s := odpstest.Start(t, "create table t (id bigint)")
	w := odps.Writer{Service: service(s.Project), Table: "t", Mode: odps.Overwrite}
	publish := ready(t, w, 1, true)
	s.Inject(odpstest.Commit, odpstest.Pass, odpstest.Refuse(http.StatusForbidden, "NoPermission"))
	wantError(t, publish(), "NoPermission")
	must(t, write(t, w, haul.Row(2)))
	wantSuperseded(t, publish())
	wantRows(t, s, partitions{"": {{int64(2)}}})
}

func TestRunsThatEmptyTheTableThemselvesDoNotDoubleIt(t *testing.T) {
	s := odpstest.Start(t, "create table t (id bigint)")
	w := odps.Writer{Service: service(s.Project), Table: "t", Before: []string{"truncate table t"}}
	first, second := ready(t, w, 1, false), ready(t, w, 2, false)
	must(t, second())
	wantSuperseded(t, first())
	wantRows(t, s, partitions{"": {{int64(2)}}})
}

func TestASourceIsNotItsOwnEmptiedTarget(t *testing.T) {
	s := odpstest.Start(t, "create table t (id bigint) partitioned by (dt string)", "create table u (id bigint) partitioned by (dt string)")
	s.Insert("t", "dt=1", row{int64(1)})
	r := odps.Reader{Service: service(s.Project), Table: "T"}
	r.Endpoint = strings.Replace(r.Endpoint, "127.0.0.1", "localhost", 1)
	check := func(table, before string) error {
		w := odps.Writer{Service: service(s.Project), Table: table, Partition: "dt=2", Before: []string{before}}
		session, err := haul.Start(t.Context(), haul.Job{Reader: r, Writer: w})
		must(t, err)
		_, err = session.Plan(t.Context())
		return errors.Join(err, session.Close(t.Context()))
	}
	for _, table := range []string{"t", "u"} {
		wantError(t, check(table, "truncate table shop.t"), "is the source")
		wantError(t, check(table, "alter table t drop if exists partition (dt='1')"), "is the source")
		must(t, check(table, "alter table t drop if exists partition (dt='2')"))
	}
}

func TestAnIncrementMayOverwriteOnlyADayOfItsOwn(t *testing.T) {
	s := odpstest.Start(t, "create table a (id bigint)", "create table t (id bigint) partitioned by (dt string)")
	job := haul.Job{Reader: odps.Reader{Service: service(s.Project), Table: "a"}, State: new(state.Memory), Incremental: haul.Incremental{Column: "id"}}
	load := func(partition string) error {
		job.Writer = odps.Writer{Service: service(s.Project), Table: "t", Partition: partition, Mode: odps.Overwrite}
		_, err := haul.Run(t.Context(), job)
		return err
	}
	s.Insert("a", "", row{int64(1)})
	wantError(t, load("dt=all"), "earlier increments")
	must(t, load("dt=20250101"))
	s.Insert("a", "", row{int64(2)})
	must(t, load("dt=20250102"))
	must(t, load("dt=20250102"))
	wantRows(t, s, partitions{"dt=20250101": {{int64(1)}}, "dt=20250102": {{int64(2)}}})
}

func TestAllColumnsGoByName(t *testing.T) {
	s := odpstest.Start(t, "create table a (payer string, id bigint)", "create table t (id bigint, payer string)", "create table odd (id bigint, other string)")
	s.Insert("a", "", row{"7", int64(1)})
	w := odps.Writer{Service: service(s.Project), Table: "t", Columns: []string{"*"}}
	job := haul.Job{Reader: odps.Reader{Service: service(s.Project), Table: "a", Columns: []string{"*"}}, Writer: w, Verify: true}
	_, err := haul.Run(t.Context(), job)
	must(t, err)
	wantRows(t, s, partitions{"": {{int64(1), "7"}}})
	w.Table = "odd"
	job.Writer = w
	_, err = haul.Run(t.Context(), job)
	wantError(t, err, "not all names match")
}

func TestACancelledStatementIsStoppedAndItsOutcomeUnknown(t *testing.T) {
	s := odpstest.Start(t, "create table t (id bigint)")
	ctx, cancel := context.WithCancel(t.Context())
	s.Inject(odpstest.PollInstance, func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
		cancel()
		odpstest.Stall(w, r, serve)
	})
	_, err := haul.Run(ctx, haul.Job{Reader: source(haul.Row(1)), Writer: odps.Writer{Service: service(s.Project), Table: "t", After: []string{"drop table t"}}})
	if !errors.Is(err, haul.ErrOutcomeUnknown) || s.Calls(odpstest.StopInstance) != 1 {
		t.Errorf("got the error %v, and %d calls to stop", err, s.Calls(odpstest.StopInstance))
	}
}

func TestTheHorizonIsTheServicesClock(t *testing.T) {
	s := odpstest.Start(t, "create table t (at datetime)")
	r, err := odps.Reader{Service: service(s.Project), Table: "t"}.StartReader(t.Context(), haul.Env{})
	must(t, err)
	defer func() { must(t, r.Close(t.Context())) }()
	then := time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC)
	s.Inject(odpstest.Describe, func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
		w.Header().Set("Date", then.Format(http.TimeFormat))
		serve(w, r)
	})
	h, err := r.(connector.HorizonFinder).Horizon(t.Context(), "at")
	if now, _ := h.Now.Time(); err != nil || !now.Equal(then) {
		t.Errorf("got %+v and %v", h, err)
	}
}

// asTruncate has the stand-in, which runs hardly any SQL, call first and empty a table in place of a statement.
func asTruncate(s *odpstest.Server, statement, table string, first func()) {
	s.Inject(odpstest.Submit, odpstest.Always(func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
		body, _ := io.ReadAll(r.Body)
		if bytes.Contains(body, []byte(statement)) {
			first()
		}
		r.Body = io.NopCloser(bytes.NewReader(bytes.Replace(body, []byte(statement), []byte("truncate table "+table), 1)))
		serve(w, r)
	})...)
}

func TestRunsThatDeleteTheirRowsDoNotDoubleThem(t *testing.T) {
	s := odpstest.Start(t, "create table t (id bigint)", "create table other (id bigint)")
	const statement = "delete from t where id = 1"
	s.Insert("t", "", row{int64(9)})
	asTruncate(s, statement, "other", func() {}) // it finds no row
	w := odps.Writer{Service: service(s.Project), Table: "t", Before: []string{statement}}
	first, second := ready(t, w, 1, false), ready(t, w, 1, false)
	must(t, second())
	wantSuperseded(t, first())
	wantRows(t, s, partitions{"": {{int64(9)}, {int64(1)}}})
}

func TestRunsThatMayNotCountDoNotDoubleTheTable(t *testing.T) {
	s := odpstest.Start(t, "create table t (id bigint)")
	s.Inject(odpstest.OpenDownload, odpstest.Always(odpstest.Refuse(http.StatusForbidden, "NoPermission"))...)
	w := odps.Writer{Service: service(s.Project), Table: "t", Before: []string{"truncate table t"}}
	first, second := ready(t, w, 1, false), ready(t, w, 2, false)
	must(t, second())
	must(t, first())
	wantRows(t, s, partitions{"": {{int64(1)}}})
}

func TestAnotherRunsPartitionInAnEmptiedTableIsNoticed(t *testing.T) {
	s := odpstest.Start(t, "create table t (id bigint) partitioned by (dt string)", "create table other (id bigint)")
	asTruncate(s, "truncate table t", "other", func() {})
	w := odps.Writer{Service: service(s.Project), Table: "t", Before: []string{"truncate table t"}}
	_, err := haul.Run(t.Context(), haul.Job{Reader: source(haul.Row(1, "a")), Writer: w})
	must(t, err)
	// This is the run whose statement came first, and whose rows come last.
	_, err = haul.Run(t.Context(), haul.Job{Reader: source(haul.Row(1, "b")), Writer: w})
	wantSuperseded(t, err)
}

func TestARepeatedPublishCountsAgain(t *testing.T) {
	s := odpstest.Start(t, "create table t (id bigint)")
	w := odps.Writer{Service: service(s.Project), Table: "t", Before: []string{"truncate table t"}}
	first, second := ready(t, w, 1, false), ready(t, w, 1, false)
	s.Inject(odpstest.Commit, func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
		if err := second(); err != nil {
			t.Error(err)
		}
		serve(w, r)
	})
	wantSuperseded(t, first())
	wantSuperseded(t, first()) // as after a crash ahead of the count
}

func TestAStageThatIsEmptiedWhileItIsHandedOnIsNoticed(t *testing.T) {
	const handOn = "insert overwrite table live select * from t"
	for _, after := range [][]string{{handOn}, {handOn, "truncate table t"}} {
		s := odpstest.Start(t, "create table t (id bigint)", "create table live (id bigint)")
		w := odps.Writer{Service: service(s.Project), Table: "t", Before: []string{"truncate table t"}, After: after}
		asTruncate(s, handOn, "live", func() {})
		publish := ready(t, w, 1, false)
		must(t, publish())
		must(t, publish())
		asTruncate(s, handOn, "live", func() { s.Exec("truncate table t") })
		wantSuperseded(t, ready(t, w, 1, false)())
	}
}

package temporal

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/format/csv"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/state"
	"github.com/rowhaul/haul/writer"
)

func TestStreamsAreCopiedVerifiedAndPublishedOnce(t *testing.T) {
	t.Parallel()
	c, first, second, empty := newCluster(t), new(target), new(target), new(target)
	run, report, err := c.run(haul.Job{Workers: 3, SplitRows: 1000, Verify: true, Streams: []haul.Stream{
		{Name: "first", Reader: source(6000, 0), Writer: first},
		{Name: "second", Reader: source(3000, 0), Writer: second},
		{Name: "empty", Reader: source(0, 0), Writer: empty},
	}})
	must(t, err)
	first.wantPublished(t, 6000)
	second.wantPublished(t, 3000)
	empty.wantPublished(t, 0)
	if s := report.Streams[1]; report.Written != 9000 || s.Name != "second" || s.Read != 3000 || s.Committed != 3 || s.Splits != 3 || !s.Published || !s.Verified {
		t.Errorf("%+v", report)
	}
	if stored := c.stored(run); strings.Contains(stored, private) || !strings.Contains(stored, `"name":"age"`) {
		t.Error("the history should have the columns, and no rows")
	}

	attached, err := Attach(t.Context(), c.client, run.ID())
	must(t, err)
	if again, err := attached.Wait(t.Context()); err != nil || again.Counts != report.Counts || again.RunID != report.RunID {
		t.Errorf("attached later, got %+v, %v", again, err)
	}
	if _, err := Attach(t.Context(), c.client, run.ID()+"/page/0"); err == nil {
		t.Error("attached to a workflow that is no job")
	}
}

func TestErrorLimitHoldsForTheWholeJob(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		limit   haul.ErrorLimit
		workers int
		// read is 0 for a job that succeeds, and -1 for any number.
		read int64
	}{
		"within the count":    {haul.ErrorLimit{Rows: 8}, 4, 0},
		"within the fraction": {haul.ErrorLimit{Fraction: 0.001}, 4, 0},
		"no bad row allowed":  {haul.ErrorLimit{}, 1, -1},
		"past it in turn":     {haul.ErrorLimit{Rows: 3}, 1, -1},
		"past it together":    {haul.ErrorLimit{Rows: 7}, 8, 8000},
		"past the fraction":   {haul.ErrorLimit{Fraction: 0.0009}, 4, 8000},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var rejected atomic.Int64
			c, to := newCluster(t), new(target)
			run, report, err := c.run(haul.Job{
				Reader: source(8000, 1000), Writer: to, SplitRows: 1000, Workers: test.workers, ErrorLimit: test.limit,
				OnReject: func(haul.Rejection) error { rejected.Add(1); return nil },
			})
			if strings.Contains(c.stored(run), private) || report.Rejected != rejected.Load() {
				t.Errorf("a row is in the history, or the report has %d bad rows of %d", report.Rejected, rejected.Load())
			}
			if test.read == 0 {
				if err != nil || len(to.Records()) != 7992 || report.Rejected != 8 {
					t.Errorf("%+v, %v", report, err)
				}
				return
			}
			to.wantRolledBack(t)
			if !errors.Is(err, haul.ErrErrorLimit) || test.read > 0 && report.Read != test.read || test.read < 0 && report.Rejected != test.limit.Rows+1 {
				t.Errorf("%+v, %v", report, err)
			}
		})
	}
}

func TestTheTextOfAFailedSplitStaysOnItsWorker(t *testing.T) {
	t.Parallel()
	var opened atomic.Int32
	c, to := newCluster(t), &target{onOpen: func(context.Context, haul.Task) error {
		opened.Add(1)
		return haul.Retryable(errors.New("duplicate entry " + private))
	}}
	run, _, err := c.run(haul.Job{Reader: source(10, 0), Writer: to, Retry: haul.Retry{Attempts: 2, Backoff: time.Millisecond}})
	if !errors.Is(err, haul.ErrRetryable) || !strings.Contains(err.Error(), "split 0") || !strings.Contains(err.Error(), "log of the worker") || opened.Load() != 2 {
		t.Errorf("after %d attempts: %v", opened.Load(), err)
	}
	to.wantRolledBack(t)
	if strings.Contains(c.stored(run), private) {
		t.Error("the error is in the history")
	}
}

type lossyTarget struct{ target }

type lossyRun struct{ startedTarget }

func (w *lossyTarget) StartWriter(ctx context.Context, env haul.Env) (haul.WriteCloser, error) {
	started, err := w.target.StartWriter(ctx, env)
	return lossyRun{started.(startedTarget)}, err
}

func (w lossyRun) ReadBack(ctx context.Context, load haul.Load, receipts []haul.Receipt) (haul.Reader, error) {
	return w.startedTarget.ReadBack(ctx, load, receipts[1:])
}

func TestATargetThatDiffersIsNotPublished(t *testing.T) {
	t.Parallel()
	to := new(lossyTarget)
	if _, _, err := newCluster(t).run(haul.Job{Reader: source(3000, 0), Writer: to, SplitRows: 1000, Verify: true}); !errors.Is(err, haul.ErrMismatch) {
		t.Error(err)
	}
	to.wantRolledBack(t)
}

func TestWorkersAndRateHoldAcrossMachines(t *testing.T) {
	t.Parallel()
	for name, job := range map[string]struct{ workers, maxSinks int }{"workers": {3, 0}, "sinks": {8, 3}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var (
				mu         sync.Mutex
				open, most int
				first      time.Time
			)
			to := &target{maxSinks: job.maxSinks, onOpen: func(context.Context, haul.Task) error {
				mu.Lock()
				defer mu.Unlock()
				open, most = open+1, max(most, open+1)
				if first.IsZero() {
					first = time.Now()
				}
				return nil
			}}
			_, _, err := newCluster(t).run(haul.Job{
				Reader: source(6000, 0), Writer: to, SplitRows: 1000, Workers: job.workers, Limiter: haul.NewLimiter(haul.Rate{Rows: 2000}),
				ProgressInterval: time.Hour, OnProgress: func(haul.Progress) {
					mu.Lock()
					defer mu.Unlock()
					open--
				},
			})
			must(t, err)
			// A busy machine can only make it slower.
			if took := time.Since(first); most > 3 || open != 0 || took < 2700*time.Millisecond {
				t.Errorf("%d splits ran at once, %d are left, and all took %v", most, open, took)
			}
			to.wantPublished(t, 6000)
		})
	}
}

func TestProgressThenCancellation(t *testing.T) {
	t.Parallel()
	c, to := newCluster(t), new(target)
	to.hangAt(2)
	c.worker(2, func() haul.Job { return haul.Job{Reader: source(5000, 0), Writer: to, SplitRows: 1000} })
	run := c.start()
	report, err := run.Watch(t.Context(), 0, func(p haul.Progress) {
		if p.Committed == 2 && p.Splits == 5 && p.Read == 2000 && p.Fraction == 0.4 {
			_ = run.Cancel(t.Context()) // the last call comes after the end
		}
	})
	if !errors.Is(err, context.Canceled) || report.Written != 2000 || report.Streams[0].Published {
		t.Errorf("%+v, %v", report, err)
	}
	to.wantRolledBack(t)
}

func TestProgressIncludesOpenSplits(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.worker(1, func() haul.Job {
		return haul.Job{Reader: source(900_000, 0), Writer: writer.Discard{}, Limiter: haul.NewLimiter(haul.Rate{Rows: 100})}
	})
	run := c.start()
	report, err := run.Watch(t.Context(), 0, func(p haul.Progress) {
		if p.Read > 0 && p.Fraction > 0 {
			_ = run.Cancel(t.Context()) // the last call comes after the end
		}
	})
	if !errors.Is(err, context.Canceled) || report.Read == 0 || report.Written != 0 {
		t.Errorf("%+v, %v", report, err)
	}
}

func TestAStoppedWorkersSplitGoesToAnother(t *testing.T) {
	t.Parallel()
	c, to := newCluster(t), new(target)
	build := func() haul.Job { return haul.Job{Reader: source(3000, 0), Writer: to, SplitRows: 1000} }
	reached, stop := to.hangAt(1), c.worker(1, build)
	run := c.start()
	<-reached
	stop()
	c.worker(1, build)
	if report, err := run.Wait(t.Context()); err != nil || report.Retries == 0 || report.Written != 3000 {
		t.Errorf("%+v, %v", report, err)
	}
	to.wantPublished(t, 3000)
}

func TestAWorkerWithAnotherJobIsRefused(t *testing.T) {
	t.Parallel()
	var builds atomic.Int32
	c, to := newCluster(t), new(target)
	c.worker(1, func() haul.Job {
		job := haul.Job{Reader: source(10, 0), Writer: to}
		if builds.Add(1) == 3 { // the split, after planning and preparing
			job.Fingerprint = "other"
		}
		return job
	})
	if _, err := c.start().Wait(t.Context()); err == nil || !strings.Contains(err.Error(), "same environment") {
		t.Error(err)
	}
	to.wantRolledBack(t)
}

func TestWhatCannotSpanMachinesIsRefusedByName(t *testing.T) {
	t.Parallel()
	dir, rows, discard := filepath.ToSlash(t.TempDir()), source(10, 0), writer.Discard{}
	for want, job := range map[string]haul.Job{
		"reader: a local path": {Reader: file.Reader{Paths: []string{dir}, Format: csv.Format{}}, Writer: discard},
		"writer: a local path": {Reader: rows, Writer: file.Writer{Dir: dir, Format: csv.Format{}}},
		"standard output":      {Reader: rows, Writer: &writer.Print{To: t.Output()}},
		"writer.Memory":        {Reader: rows, Writer: new(writer.Memory)},
		"an incremental load":  {Reader: rows, Writer: discard, Incremental: haul.Incremental{Column: "id"}},
		"a job with State":     {Reader: rows, Writer: discard, State: new(state.Memory)},
		"leave RunID empty":    {Reader: rows, Writer: discard, RunID: "nightly"},
		"doubling rows":        {Reader: rows, Writer: writer.Func(func(context.Context, haul.Record) error { return nil })},
		"a second time":        {Reader: reader.Func(people, func(context.Context, haul.Emitter) error { return nil }), Writer: discard},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			if _, report, err := newCluster(t).run(job); err == nil || !strings.Contains(err.Error(), want) || len(report.Streams) > 0 {
				t.Errorf("%+v, %v", report, err)
			}
		})
	}
}

func TestBadRequests(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.worker(1, func() haul.Job { return haul.Job{} })
	for want, test := range map[string]struct {
		job  Job[string]
		args string
	}{
		`no job named "other"`:  {Job[string]{Name: "other"}, ""},
		"the arguments of copy": {Job[string]{Name: "copy"}, "no object"},
		"limit of 256 KiB":      {Job[string]{Name: "copy"}, strings.Repeat("x", maxArgsBytes)},
		"less than a second":    {Job[string]{Name: "copy", LostAfter: 30}, ""},
	} {
		run, err := test.job.Start(t.Context(), c.client, client.StartWorkflowOptions{TaskQueue: c.queue}, test.args)
		if err == nil {
			_, err = run.Wait(t.Context())
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestOnlyThoseWhoAskLinkTemporalAndPrometheus(t *testing.T) {
	t.Parallel()
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", "{{.ImportPath}} {{.Deps}}", "../...").Output()
	must(t, err)
	may := map[string]string{"go.temporal.io/": "temporal cli cmd bench examples", "github.com/prometheus/": "metrics cli cmd bench examples"}
	found := 0
	for line := range strings.Lines(string(out)) {
		name, deps, _ := strings.Cut(line, " ")
		top, _, _ := strings.Cut(strings.TrimPrefix(name, "github.com/rowhaul/haul/"), "/")
		for library, allowed := range may {
			if strings.Contains(deps, library) {
				found++
				if !strings.Contains(" "+allowed+" ", " "+top+" ") {
					t.Errorf("%s links %s", name, library)
				}
			}
		}
	}
	if found == 0 {
		t.Error("not even this package was found to link the SDK")
	}
}

package haul_test

import (
	"context"
	"encoding/json"
	"errors"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/writer"
)

// Tests that wait run in a synctest bubble: its clock is exact, and it fails on a leaked goroutine.

func TestRunCopiesEachRowOnce(t *testing.T) {
	for _, workers := range []int{0, 3, 64} {
		for _, rows := range []int{0, 1, 50_001} {
			out := new(target)
			report, err := haul.Run(t.Context(), haul.Job{Reader: ids(int64(rows)), Writer: out, Workers: workers})
			if want := (haul.Counts{Read: int64(rows), Written: int64(rows), Bytes: int64(8 * rows)}); err != nil || report.Counts != want {
				t.Errorf("%d workers: got %+v and error %v, want %+v", workers, report.Counts, err, want)
			}
			if stream := report.Streams[0]; !stream.Published || stream.Committed != stream.Splits {
				t.Errorf("%d workers: got %+v", workers, stream)
			}
			wantEachOnce(t, out.ids, rows)
		}
	}
}

func TestFailureAtEachStepCleansUp(t *testing.T) {
	for at, want := range map[string]string{
		"":        "start check prepare open write commit reply publish close",
		"start":   "start",
		"check":   "start check close",
		"prepare": "start check prepare close",
		"open":    "start check prepare open rollback close",
		"write":   "start check prepare open write abort rollback close",
		"commit":  "start check prepare open write commit abort rollback close",
		"publish": "start check prepare open write commit reply publish close",
	} {
		for _, panics := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				out := &target{hook: func(_ context.Context, call string, _ haul.Task) error {
					if call != at {
						return nil
					} else if panics {
						panic(errFault)
					}
					return errFault
				}}
				_, err := haul.Run(t.Context(), haul.Job{Reader: ids(10), Writer: out})
				if out.history() != want || (err == nil) != (at == "") {
					t.Errorf("a fault at %q gave %q and error %v, want %q", at, out.history(), err, want)
				}
			})
		}
	}
}

func TestMisbehavingReaderNeverCommits(t *testing.T) {
	for want, read := range map[string]func(context.Context, int, haul.Emitter) error{
		"the fault": func(_ context.Context, _ int, out haul.Emitter) error {
			return errors.Join(emitRange(out, 0, 9), errFault)
		},
		"panic: broken":        func(context.Context, int, haul.Emitter) error { panic("broken") },
		"its goroutine exited": func(context.Context, int, haul.Emitter) error { runtime.Goexit(); return nil },
		"a record of 2 values for a schema of 1": func(_ context.Context, _ int, out haul.Emitter) error {
			_ = out.Emit(haul.Row(1, 2)) // swallowed on purpose
			return nil
		},
	} {
		out := new(target)
		_, err := haul.Run(t.Context(), haul.Job{Reader: source{read: read}, Writer: out})
		wantError(t, err, "reader: ", want)
		if strings.Contains(out.history(), "commit") {
			t.Errorf("%s: the calls were %s", want, out.history())
		}
	}
}

func TestEmitterIsClosedAfterRead(t *testing.T) {
	var kept haul.Emitter
	in := source{read: func(_ context.Context, _ int, out haul.Emitter) error { kept = out; return nil }}
	if _, err := haul.Run(t.Context(), haul.Job{Reader: in, Writer: writer.Discard{}}); err != nil {
		t.Fatal(err)
	}
	wantError(t, kept.Emit(haul.Row(1)), "after Read returned")
}

func TestInvalidJobsAreRefused(t *testing.T) {
	for want, change := range map[string]func(*haul.Job){
		"is nil":         func(j *haul.Job) { j.Reader = nil },
		"either Streams": func(j *haul.Job) { j.Streams = make([]haul.Stream, 1) },
		"from 1 to 1024": func(j *haul.Job) { j.Workers = 1025 },
		"fraction":       func(j *haul.Job) { j.ErrorLimit.Fraction = 2 },
		"rate limit":     func(j *haul.Job) { j.Limiter = haul.NewLimiter(haul.Rate{Rows: -1}) },
		"run ID":         func(j *haul.Job) { j.RunID = "../x" },
		"retry policy":   func(j *haul.Job) { j.Retry.Attempts = -1 },
	} {
		job := haul.Job{Reader: ids(1), Writer: writer.Discard{}}
		change(&job)
		_, err := haul.Run(t.Context(), job)
		wantError(t, err, want)
	}
}

func TestEveryStreamIsCheckedBeforeAnyIsChanged(t *testing.T) {
	good, bad := new(target), &target{hook: failAt("check", errFault)}
	_, err := haul.Run(t.Context(), haul.Job{Streams: []haul.Stream{{Reader: ids(1), Writer: good}, {Name: "second", Reader: ids(1), Writer: bad}}})
	wantError(t, err, "stream second: writer: the fault")
	if good.history() != "start check close" {
		t.Errorf("the first target saw %s", good.history())
	}
}

func TestStreamsShareWorkersWithinEachWritersCap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := source{splits: 6, read: func(_ context.Context, split int, out haul.Emitter) error {
			time.Sleep(time.Minute)
			return emitRange(out, split, split+1)
		}}
		single, many := &target{traits: haul.WriterTraits{MaxSinks: 1}}, new(target)
		report, err := haul.Run(t.Context(), haul.Job{Workers: 3, Streams: []haul.Stream{{Reader: slow, Writer: single}, {Reader: slow, Writer: many}}})
		if err != nil || report.Elapsed != 6*time.Minute || report.Streams[1].Written != 6 {
			t.Errorf("got %+v and error %v, want six rounds", report, err)
		}
		wantEachOnce(t, single.ids, 6)
		wantEachOnce(t, many.ids, 6)
	})
}

func TestCancellationAbortsAndRollsBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		out := &target{hook: func(ctx context.Context, call string, _ haul.Task) error {
			if call == "write" {
				cancel()
				<-ctx.Done()
			}
			return ctx.Err() // clean-up must get a live context
		}}
		report, err := haul.Run(ctx, haul.Job{Reader: ids(1 << 60), Writer: out})
		if !errors.Is(err, context.Canceled) || strings.Contains(err.Error(), "\n") || report.Elapsed != 0 || report.Written != 0 {
			t.Errorf("got %+v and error %v", report, err)
		}
		if !strings.HasSuffix(out.history(), "write abort rollback close") {
			t.Errorf("the calls were %s", out.history())
		}
	})
}

func TestStallNamesTheSide(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stuck := source{read: func(ctx context.Context, _ int, _ haul.Emitter) error { <-ctx.Done(); return ctx.Err() }}
		_, err := haul.Run(t.Context(), haul.Job{Reader: stuck, Writer: new(target), StallTimeout: time.Minute})
		wantError(t, err, "split 0: reader: stalled: no row for 1m0s")

		deaf := writer.Func(func(ctx context.Context, _ haul.Record) error { <-ctx.Done(); return ctx.Err() })
		_, err = haul.Run(t.Context(), haul.Job{Reader: ids(1 << 60), Writer: deaf, StallTimeout: time.Minute})
		wantError(t, err, "split 0: writer: stalled")
	})
}

func TestReadingOverlapsWritingAndWaitsAreReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := source{read: func(_ context.Context, _ int, out haul.Emitter) error {
			for range 100 {
				time.Sleep(time.Second)
				if err := emitRange(out, 0, 1); err != nil {
					return err
				}
			}
			return nil
		}}
		out := writer.Func(func(context.Context, haul.Record) error { time.Sleep(time.Second / 2); return nil })
		report, err := haul.Run(t.Context(), haul.Job{Reader: in, Writer: out})
		if err != nil || report.Elapsed > 102*time.Second || report.WaitForReader < 49*time.Second || report.WaitForWriter != 0 {
			t.Errorf("got %+v and error %v", report, err)
		}
	})
}

func TestQueueIsBoundedInBytes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const rowBytes = 1 << 20
		cell := haul.Bytes(make([]byte, rowBytes))
		var ahead, most atomic.Int64
		in := reader.Generate(haul.Schema{{Name: "blob"}}, 100, func(_ int64, record haul.Record) {
			record[0] = cell
			most.Store(max(most.Load(), ahead.Add(1)))
		})
		out := writer.Func(func(context.Context, haul.Record) error { time.Sleep(time.Second); ahead.Add(-1); return nil })
		report, err := haul.Run(t.Context(), haul.Job{Reader: in, Writer: out})
		if err != nil || most.Load() > 5 || report.WaitForWriter < 90*time.Second {
			t.Errorf("the reader was %d MiB ahead; got %+v and error %v", most.Load(), report, err)
		}
	})
}

func TestProgressGrowsToTheTotal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var seen []haul.Progress
		_, err := haul.Run(t.Context(), haul.Job{
			Reader: ids(10_000), Writer: writer.Discard{}, Workers: 2, Limiter: haul.NewLimiter(haul.Rate{Rows: 1000}),
			OnProgress: func(p haul.Progress) { seen = append(seen, p) },
		})
		if err != nil || len(seen) < 10 {
			t.Fatalf("got %d calls and error %v", len(seen), err)
		}
		if middle := seen[4]; middle.Fraction < 0.45 || middle.Fraction > 0.55 {
			t.Errorf("half-way, got %+v", middle)
		}
		if last := seen[len(seen)-1]; last.Fraction != 1 || last.Written != 10_000 || last.Committed != 2 {
			t.Errorf("at the end, got %+v", last)
		}
	})
}

func TestRateLimitsHoldForTheWholeJob(t *testing.T) {
	for _, rate := range []haul.Rate{{Rows: 400}, {Bytes: 3200}, {Rows: 400, Bytes: 1 << 30}} {
		synctest.Test(t, func(t *testing.T) {
			report, err := haul.Run(t.Context(), haul.Job{Reader: ids(8000), Writer: writer.Discard{}, Workers: 8, Limiter: haul.NewLimiter(rate)})
			if off := (report.Elapsed - 20*time.Second).Abs(); err != nil || off > time.Second/10 || report.WaitForLimiter == 0 {
				t.Errorf("%+v: took %v with error %v, want 20s", rate, report.Elapsed, err)
			}
		})
	}
}

func TestRateCanChangeDuringARun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := haul.NewLimiter(haul.Rate{Rows: 10})
		time.AfterFunc(time.Minute, func() { limiter.SetRate(haul.Rate{}) })
		report, err := haul.Run(t.Context(), haul.Job{Reader: ids(100_000), Writer: writer.Discard{}, Limiter: limiter})
		if err != nil || (report.Elapsed-time.Minute).Abs() > time.Second {
			t.Errorf("took %v with error %v, want a minute", report.Elapsed, err)
		}
	})
}

func throughJSON[T any](t *testing.T, value T) (decoded T) {
	t.Helper()
	data, err := json.Marshal(value)
	if err = errors.Join(err, json.Unmarshal(data, &decoded)); err != nil {
		t.Fatal(err)
	}
	return decoded
}

func TestStepsCanRunInSeparateSessions(t *testing.T) {
	ctx, out := t.Context(), new(target)
	start := func() *haul.Session {
		session, err := haul.Start(ctx, haul.Job{Reader: ids(3000), Writer: out, Workers: 3, RunID: "shared"})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() {
			if err := session.Close(ctx); err != nil {
				t.Error(err)
			}
		})
		return session
	}
	plan, err := start().Plan(ctx)
	if err == nil {
		plan, err = start().Prepare(ctx, throughJSON(t, plan))
	}
	if err != nil {
		t.Fatal(err)
	}
	plan = throughJSON(t, plan)
	var results []haul.Result
	for _, split := range plan.Streams[0].Splits {
		result, err := start().RunSplit(ctx, plan, 0, split)
		if err != nil {
			t.Fatal(err)
		}
		results = append(results, throughJSON(t, result))
	}

	_, err = start().Publish(ctx, plan, results[1:])
	wantError(t, err, "1 splits have no result")
	_, err = start().Publish(ctx, plan, append(results[1:], results[1]))
	wantError(t, err, "is repeated")
	if report, err := start().Publish(ctx, plan, results); err != nil || report.Written != 3000 {
		t.Errorf("got %+v and error %v", report, err)
	}
	wantEachOnce(t, out.ids, 3000)

	plan.Version += 2
	wantError(t, start().Rollback(ctx, plan), "the plan has version 3")
}

func ordersJob(rows int64) haul.Job {
	schema := haul.Schema{{Name: "id", Kind: haul.KindLong}, {Name: "status", Kind: haul.KindString}, {Name: "at", Kind: haul.KindDateTime}}
	at := haul.DateTime(time.Date(2025, 1, 2, 3, 4, 5, 0, time.UTC))
	return haul.Job{Writer: writer.Discard{}, Reader: reader.Generate(schema, rows, func(row int64, record haul.Record) {
		record[0], record[1], record[2] = haul.Long(row), haul.String("shipped"), at
	})}
}

func TestRunDoesNotAllocatePerRow(t *testing.T) {
	const rows = 500_000
	allocations := testing.AllocsPerRun(1, func() {
		if _, err := haul.Run(t.Context(), ordersJob(rows)); err != nil {
			t.Fatal(err)
		}
	})
	if allocations > rows/50 {
		t.Errorf("%v allocations for %d rows", allocations, rows)
	}
}

func BenchmarkRun(b *testing.B) {
	b.ReportAllocs()
	if _, err := haul.Run(b.Context(), ordersJob(int64(b.N))); err != nil {
		b.Fatal(err)
	}
}

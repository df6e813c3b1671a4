package haul_test

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/state"
	"github.com/rowhaul/haul/writer"
)

// flakyStore fails some writes, before or after they take effect.
type flakyStore struct {
	state.Memory
	unlucky func() bool
}

func (f *flakyStore) Replace(ctx context.Context, entry []byte) error {
	if f.unlucky() {
		return errFault
	}
	return f.Memory.Replace(ctx, entry)
}

func (f *flakyStore) Append(ctx context.Context, entry []byte) error {
	if f.unlucky() || f.Memory.Append(ctx, entry) != nil || f.unlucky() {
		return errFault
	}
	return nil
}

func TestResumingAfterRandomFaultsCopiesAndCountsEachRowOnce(t *testing.T) {
	const splits = 12
	for seed := range uint64(60) {
		synctest.Test(t, func(t *testing.T) {
			var mu sync.Mutex
			random := rand.New(rand.NewPCG(seed, 0))
			unlucky := func() bool {
				mu.Lock()
				defer mu.Unlock()
				return random.IntN(8) == 0
			}
			in := source{splits: splits, traits: replayable, read: func(_ context.Context, split int, out haul.Emitter) error {
				out.Note("noted", 1)
				return errors.Join(emitRange(out, split*splitRows, (split+1)*splitRows), out.Emit(haul.Row("not a number")))
			}}
			out := &table{comparison: haul.Comparison{Key: []int{0}, ByKey: seed%2 == 0}, hook: func(call string) error {
				switch {
				case !unlucky():
					return nil
				case call == "commit" || call == "reply":
					return haul.OutcomeUnknown(errFault)
				case unlucky():
					return errFault
				}
				return haul.Retryable(errFault)
			}}
			reported := map[string]bool{}
			job := haul.Job{
				Reader: in, Writer: out, Workers: 4, State: &flakyStore{unlucky: unlucky}, Verify: true,
				Retry: haul.Retry{Attempts: 1 + int(seed%3)}, ErrorLimit: haul.ErrorLimit{Rows: splits},
				OnReject: func(r haul.Rejection) error { reported[r.Split] = true; return nil },
			}
			report, err := haul.Run(t.Context(), job)
			for runs := 0; errors.Is(err, errFault) && runs < 1000; runs++ {
				report, err = haul.Run(t.Context(), job)
			}
			if err != nil || report.Written != splits*splitRows || report.Rejected != splits || len(reported) != splits ||
				report.Notes["noted"] != splits || !report.Streams[0].Verified || out.markers != nil {
				t.Errorf("seed %d: got error %v; %d splits reported bad rows; the report is %+v", seed, err, len(reported), report)
			}
			wantEachOnce(t, out.ids(), splits*splitRows)
		})
	}
}

// interrupted returns a job of four splits whose first run has failed after committing two.
func interrupted(t *testing.T, store haul.StateStore) (haul.Job, *table) {
	t.Helper()
	var opened atomic.Int32
	out := &table{identity: "a table", hook: func(call string) error {
		if call == "open" {
			if opened.Add(1) == 3 {
				return errFault
			}
		}
		return nil
	}}
	job := haul.Job{Reader: ids(400), Writer: out, State: store, SplitRows: 100}
	if _, err := haul.Run(t.Context(), job); !errors.Is(err, errFault) || len(out.rows) != 200 {
		t.Fatalf("the first run wrote %d rows and ended with %v", len(out.rows), err)
	}
	return job, out
}

func TestResumedRunPreparesOnceAndTheNextStartsAnew(t *testing.T) {
	dir := t.TempDir()
	job, out := interrupted(t, state.Dir(dir))
	job.Workers = 3
	report, err := haul.Run(t.Context(), job)
	if err != nil || report.Written != 400 || report.Resumed != 2 || report.Streams[0].Snapshot || out.prepared != 1 || out.published != 1 {
		t.Fatalf("got %+v and error %v; prepared %d times", report, err, out.prepared)
	}
	wantEachOnce(t, out.ids(), 400)
	if left, _ := filepath.Glob(filepath.Join(dir, "state*")); len(left) > 0 {
		t.Errorf("the finished run left %v", left)
	}
	if next, err := haul.Run(t.Context(), job); err != nil || next.RunID == report.RunID || next.Resumed != 0 || len(out.rows) != 800 {
		t.Errorf("the next run gave %+v and error %v", next, err)
	}
}

func TestTheTargetOverrulesTheState(t *testing.T) {
	job, out := interrupted(t, new(state.Memory))
	delete(out.markers, 1) // as if the server had lost its last commit
	out.rows = out.rows[:100]
	if report, err := haul.Run(t.Context(), job); err != nil || report.Resumed != 1 {
		t.Errorf("got %+v and error %v", report, err)
	}
	wantEachOnce(t, out.ids(), 400)
}

func TestChangedJobIsRefused(t *testing.T) {
	for want, change := range map[string]func(*haul.Job){
		"the writer has":  func(j *haul.Job) { j.Writer = &table{identity: "another"} },
		"the reader has":  func(j *haul.Job) { j.Reader = source{traits: haul.ReaderTraits{Replayable: true, Identity: "x"}} },
		"the columns":     func(j *haul.Job) { j.Reader = reader.Memory(haul.Schema{{Name: "other", Kind: haul.KindLong}}) },
		"fingerprint":     func(j *haul.Job) { j.Fingerprint = "v2" },
		"time zone":       func(j *haul.Job) { j.Zone = time.FixedZone("east", 3600) },
		"notation":        func(j *haul.Job) { j.Notation = dayFirst(t) },
		"without verific": func(j *haul.Job) { j.Verify = true },
		"cursor column":   func(j *haul.Job) { j.Incremental.Column = "id" },
	} {
		job, out := interrupted(t, new(state.Memory))
		change(&job)
		_, err := haul.Run(t.Context(), job)
		wantError(t, err, want)
		if !errors.Is(err, haul.ErrJobChanged) || len(out.rows) != 200 {
			t.Errorf("%s: %d rows, and error %v", want, len(out.rows), err)
		}
	}
}

func TestAbandonedRunIsNotResumed(t *testing.T) {
	job, out := interrupted(t, new(state.Memory))
	job.Fingerprint = "changed"
	for _, want := range []bool{true, false} {
		if found, err := haul.Abandon(t.Context(), job); found != want || err != nil || out.markers != nil {
			t.Fatalf("got %v and error %v, want %v", found, err, want)
		}
	}
	if report, err := haul.Run(t.Context(), job); err != nil || report.Resumed != 0 || len(out.rows) != 600 {
		t.Errorf("got %+v and error %v", report, err)
	}
}

func TestSecondRunOnOneStateIsRefused(t *testing.T) {
	for _, store := range []haul.StateStore{state.Dir(t.TempDir()), new(state.Memory)} {
		var second error
		out := new(table)
		job := haul.Job{Reader: ids(5), Writer: out, State: store}
		out.hook = func(call string) error {
			if call == "write" {
				_, second = haul.Run(t.Context(), job)
			}
			return nil
		}
		if _, err := haul.Run(t.Context(), job); err != nil || !errors.Is(second, state.ErrLocked) {
			t.Errorf("the first run ended with %v, and the second with %v", err, second)
		}
	}
}

func TestConnectorsThatCannotResumeAreRefusedFirst(t *testing.T) {
	out := &target{traits: haul.WriterTraits{Atomic: true, Idempotent: true}}
	_, err := haul.Run(t.Context(), haul.Job{Reader: ids(5), Writer: out, State: new(state.Memory)})
	wantError(t, err, "without doubling rows")
	if slices.Contains(out.calls, "prepare") {
		t.Errorf("the target saw %s", out.history())
	}
	_, err = haul.Run(t.Context(), haul.Job{Reader: source{}, Writer: new(writer.Memory), State: new(state.Memory)})
	wantError(t, err, "cannot give a split's rows a second time")
}

// testdata/state-v1.jsonl was stored by an interrupted run, and every release must resume it.
func TestStateOfVersion1IsResumed(t *testing.T) {
	stored, err := os.ReadFile("testdata/state-v1.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for content, want := range map[string]string{
		string(stored): "", string(stored) + `{"stream":0,"spl`: "",
		`{"version":3}` + "\n": "has version 3", "": "damaged", "{}\n": "damaged", string(stored) + "x\n": "entry 4 is damaged",
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "state.jsonl"), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		out := &table{keyed: true, identity: "a table", markers: map[int]json.RawMessage{}}
		keyed := struct {
			haul.Writer
			haul.WriterWithTraits
		}{out, out}
		report, err := haul.Run(t.Context(), haul.Job{Reader: ids(400), Writer: keyed, State: state.Dir(dir)})
		if want != "" {
			wantError(t, err, want)
		} else if err != nil || report.Written != 400 || len(out.rows) != 200 || slices.Min(out.ids()) != 200 {
			t.Errorf("wrote %d rows; got %+v and error %v", len(out.rows), report, err)
		}
	}
}

// tornStore writes half of its first appended entry, as a full disk does.
type tornStore struct {
	state.Dir
	torn bool
}

func (s *tornStore) Append(ctx context.Context, entry []byte) error {
	if s.torn {
		return s.Dir.Append(ctx, entry)
	}
	s.torn = true
	path := filepath.Join(string(s.Dir), "state.jsonl")
	stored, err := os.ReadFile(path)
	return errors.Join(errFault, err, os.WriteFile(path, append(stored, entry[:len(entry)/2]...), 0o600))
}

func TestRunIsResumedAfterHalfAnEntry(t *testing.T) {
	var both sync.WaitGroup
	both.Add(2)
	out := &table{hook: func(call string) error {
		if call == "commit" {
			both.Done()
			both.Wait()
		}
		return nil
	}}
	job := haul.Job{Reader: ids(200), Writer: out, Workers: 2, SplitRows: 100, State: &tornStore{Dir: state.Dir(t.TempDir())}}
	_, err := haul.Run(t.Context(), job)
	wantError(t, err, "save the state")
	if _, err := haul.Run(t.Context(), job); err != nil {
		t.Fatal(err)
	}
	wantEachOnce(t, out.ids(), 200)
}

func TestRunWithStateTakesNoRunID(t *testing.T) {
	_, err := haul.Run(t.Context(), haul.Job{Reader: ids(1), Writer: new(table), State: new(state.Memory), RunID: "nightly"})
	wantError(t, err, "leave RunID empty")
}

func TestRunIsFinishedThoughANewTableMatches(t *testing.T) {
	for _, abandon := range []bool{false, true} {
		out := &table{hook: failCall("open")}
		job := haul.Job{Reader: namedTables{names: "b"}, Writer: out, Retry: haul.Retry{Attempts: 1}, State: new(state.Memory)}
		_, err := haul.Run(t.Context(), job)
		wantError(t, err, errFault.Error())
		job.Reader, out.hook = (namedTables{names: "a b"}), nil
		if abandon {
			if found, err := haul.Abandon(t.Context(), job); !found || err != nil {
				t.Errorf("got %v and error %v", found, err)
			}
		} else if report, err := haul.Run(t.Context(), job); err != nil || len(report.Streams) != 1 || report.Streams[0].Name != "b" {
			t.Errorf("got %+v and error %v", report.Streams, err)
		}
	}
}

func failCall(name string) func(string) error {
	return func(call string) error {
		if call == name {
			return haul.Retryable(errFault)
		}
		return nil
	}
}

func dayFirst(t *testing.T) *haul.Notation {
	t.Helper()
	notation, err := haul.NewNotation(haul.Spellings{Date: "dd/MM/yyyy"})
	if err != nil {
		t.Fatal(err)
	}
	return notation
}

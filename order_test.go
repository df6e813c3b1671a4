package haul_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/state"
)

// warehouse has tables of 30 old rows, and logs what is done to them. Each call takes a second of a bubble's time.
type warehouse struct {
	mu   sync.Mutex
	rows map[string]int64
	log  []string
	// fail has the errors of calls such as "commit a", each for one time.
	fail       map[string]error
	open, most map[string]int
}

func newWarehouse() *warehouse {
	return &warehouse{rows: map[string]int64{}, fail: map[string]error{}, open: map[string]int{}, most: map[string]int{}}
}

func (w *warehouse) do(call, table string, change func()) error {
	w.mu.Lock()
	w.open[call]++
	w.most[call] = max(w.most[call], w.open[call])
	w.mu.Unlock()
	time.Sleep(time.Second)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.open[call]--
	err := w.fail[call+" "+table]
	delete(w.fail, call+" "+table)
	if err == nil {
		w.log = append(w.log, call+" "+table)
		change()
	}
	return err
}

// calls returns the tables of one kind of call, in order.
func (w *warehouse) calls(call string) (tables string) {
	for _, line := range w.log {
		if table, ok := strings.CutPrefix(line, call+" "); ok {
			tables += table
		}
	}
	return tables
}

// job has a stream of two splits with five rows each for every letter.
func (w *warehouse) job(tables string, adjust func(*shelf)) (job haul.Job) {
	for _, name := range strings.Split(tables, "") {
		if _, ok := w.rows[name]; !ok {
			w.rows[name] = 30
		}
		to := shelf{warehouse: w, Target: connector.Target{Place: connector.Place{Name: name}, Effect: connector.Replaces, LocalPrepare: true, LocalPublish: true}}
		adjust(&to)
		job.Streams = append(job.Streams, haul.Stream{Name: name, Reader: ownSource{source{2, haul.ReaderTraits{Replayable: true}, fiveRows}}, Writer: to})
	}
	return job
}

func fiveRows(_ context.Context, split int, out haul.Emitter) error {
	return emitRange(out, 5*split, 5*split+5)
}

type ownSource struct{ source }

func (s ownSource) StartReader(context.Context, haul.Env) (haul.ReadCloser, error) { return s, nil }
func (ownSource) Close(context.Context) error                                      { return nil }

// shelf is the writer of one of a warehouse's tables.
type shelf struct {
	*warehouse
	connector.Target
	uncounted bool
	sinks     int
}

func (s shelf) StartWriter(context.Context, haul.Env) (haul.WriteCloser, error) { return s, nil }
func (shelf) Close(context.Context) error                                       { return nil }
func (s shelf) Check(context.Context, haul.Load) error                          { return s.do("check", s.Name, func() {}) }
func (s shelf) Rollback(context.Context, haul.Load) error                       { return s.do("rollback", s.Name, func() {}) }
func (shelf) Forget(context.Context, haul.Load) error                           { return nil }

func (s shelf) WriterTraits() haul.WriterTraits {
	return haul.WriterTraits{Atomic: true, MaxSinks: s.sinks}
}

func (shelf) FindCommit(_ context.Context, _ haul.Task, saved *haul.Commit) (*haul.Commit, error) {
	return saved, nil
}

func (s shelf) Targets(context.Context, haul.Load) ([]connector.Target, error) {
	if !s.uncounted {
		s.Count = func(context.Context, int64) (rows int64, err error) {
			err = s.do("count", s.Name, func() { rows = s.rows[s.Name] })
			return rows, err
		}
	}
	return []connector.Target{s.Target}, nil
}

// Prepare leaves one row in a scope.
func (s shelf) Prepare(context.Context, haul.Load) (json.RawMessage, error) {
	return fmt.Appendf(nil, "%q", s.Name), s.do("prepare", s.Name, func() {
		if s.Effect == connector.Replaces && !s.Staged {
			s.rows[s.Name] = int64(len(s.Scope))
		}
	})
}

func (s shelf) checkToken(load haul.Load) error {
	if string(load.Token) != fmt.Sprintf("%q", s.Name) {
		return fmt.Errorf("the token is %s", load.Token)
	}
	return nil
}

func (s shelf) Publish(_ context.Context, load haul.Load, _ []haul.Receipt) error {
	return errors.Join(s.checkToken(load), s.do("publish", s.Name, func() {}))
}

func (s shelf) Open(_ context.Context, task haul.Task) (haul.Sink, error) {
	return shelfSink{s}, s.checkToken(task.Load)
}

type shelfSink struct{ shelf }

func (shelfSink) Write(context.Context, []haul.Record) error { return nil }
func (shelfSink) Abort(context.Context) error                { return nil }

func (s shelfSink) Commit(context.Context) (haul.Receipt, error) {
	return nil, s.do("commit", s.Name, func() {
		if !s.Staged {
			s.rows[s.Name] += 5
		}
	})
}

func deferrable(s *shelf) { s.Deferrable = true }

// referring gives tables their parents, as in "a:bc b:c".
func referring(keys string) func(*shelf) {
	return func(s *shelf) {
		s.Deferrable = true
		for key := range strings.FieldsSeq(keys) {
			if parents, ok := strings.CutPrefix(key, s.Name+":"); ok {
				for _, parent := range parents {
					s.Parents = append(s.Parents, connector.Place{Name: string(parent)})
				}
			}
		}
	}
}

func (w *warehouse) wantBefore(t *testing.T, call, first, second string) {
	t.Helper()
	if calls := w.calls(call); strings.LastIndex(calls, first) > strings.Index(calls, second) {
		t.Errorf("%s came in the order %s, want %s before %s", call, calls, first, second)
	}
}

func (w *warehouse) wantRows(t *testing.T, want string) {
	t.Helper()
	if got := strings.TrimPrefix(fmt.Sprint(w.rows), "map"); got != want {
		t.Errorf("the tables have %s rows, want %s", got, want)
	}
}

func inBubble(t *testing.T, name string, test func(*testing.T, *warehouse)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, newWarehouse()) }) })
}

func wantSuccess(t *testing.T, job haul.Job) haul.Report {
	t.Helper()
	report, err := haul.Run(t.Context(), job)
	if err != nil || report.Retryable {
		t.Fatal(err, report.Retryable)
	}
	return report
}

func TestParentsAreLoadedFirstAndEmptiedLast(t *testing.T) {
	for _, workers := range []int{1, 4, 16} {
		inBubble(t, fmt.Sprint(workers), func(t *testing.T, w *warehouse) {
			// d and e are a cycle, f refers to itself, and z is not loaded.
			job := w.job("abcdefg", referring("a:bz b:c d:ec e:d f:fe"))
			job.Workers = workers
			wantSuccess(t, job)
			w.wantRows(t, "[a:10 b:10 c:10 d:10 e:10 f:10 g:10]")
			for _, pair := range []string{"ba", "cb", "cd", "ef"} {
				w.wantBefore(t, "commit", pair[:1], pair[1:])
				w.wantBefore(t, "prepare", pair[1:], pair[:1])
			}
			if want := min(workers, 4); w.most["commit"] < want {
				t.Errorf("%d splits ran at once, want %d", w.most["commit"], want)
			}
		})
	}
	inBubble(t, "resumed", func(t *testing.T, w *warehouse) {
		job := w.job("ab", referring("a:b"))
		job.Workers, job.State, w.fail["commit b"] = 4, new(state.Memory), errFault
		_, err := haul.Run(t.Context(), job)
		wantError(t, err, "; a, b may be left empty or partly loaded")
		job.Streams = w.job("ab", deferrable).Streams // the plan has the order
		wantSuccess(t, job)
		w.wantBefore(t, "commit", "b", "a")
		w.wantRows(t, "[a:10 b:10]")
	})
}

func TestTablesAreEmptiedLate(t *testing.T) {
	inBubble(t, "failure", func(t *testing.T, w *warehouse) {
		w.fail["commit c"] = errFault
		report, err := haul.Run(t.Context(), w.job("abcde", deferrable))
		w.wantRows(t, "[a:10 b:10 c:0 d:30 e:30]")
		if !strings.HasSuffix(err.Error(), "; c may be left empty or partly loaded") || !slices.Equal(report.Streams[2].Incomplete, []string{"c"}) || w.calls("rollback") != "abc" {
			t.Errorf("got %v and %+v after %q", err, report, w.log)
		}
	})
	for _, failing := range []string{"prepare c", "count c", "commit c", "publish c"} {
		inBubble(t, "resumed after "+failing, func(t *testing.T, w *warehouse) {
			job := w.job("abcd", func(s *shelf) { s.Deferrable, s.Scope = true, "x" })
			job.State, w.fail[failing] = new(state.Memory), errFault
			_, err := haul.Run(t.Context(), job)
			wantError(t, err, errFault.Error())
			wantSuccess(t, job)
			w.wantRows(t, "[a:11 b:11 c:11 d:11]")
			if got := strings.Replace(w.calls("prepare"), "cc", "c", 1); got != "abcd" {
				t.Errorf("prepared %s", got)
			}
		})
	}
	inBubble(t, "what was kept is stored", func(t *testing.T, w *warehouse) {
		job := w.job("ab", deferrable)
		job.State, w.fail["commit b"] = new(state.Memory), errFault
		_, err := haul.Run(t.Context(), job)
		wantError(t, err, errFault.Error())
		w.rows["a"]++ // so the run starts anew
		wantSuccess(t, job)
		w.wantRows(t, "[a:10 b:10]")
	})
	inBubble(t, "a lost connection", func(t *testing.T, w *warehouse) {
		w.fail["prepare b"] = haul.Retryable(errFault)
		wantSuccess(t, w.job("ab", deferrable))
		w.wantRows(t, "[a:10 b:10]")
	})
	inBubble(t, "no split", func(t *testing.T, w *warehouse) {
		job := w.job("ab", deferrable)
		job.Streams[0].Reader = noSplits{}
		wantSuccess(t, job)
		w.wantRows(t, "[a:0 b:10]")
		w.wantBefore(t, "prepare", "b", "a")
	})
	inBubble(t, "another stream's statements", func(t *testing.T, w *warehouse) {
		w.fail["commit a"] = errFault
		_, err := haul.Run(t.Context(), w.job("abcdefghijkl", func(s *shelf) { s.Deferrable, s.LocalPrepare = s.Name != "b", false }))
		wantError(t, err, "; a, b, c, d, e, f, g, h, i, j and 2 more may be left empty or partly loaded")
	})
	inBubble(t, "a table that is read", func(t *testing.T, w *warehouse) {
		job := w.job("ab", func(s *shelf) { s.Staged, s.Implied = true, true })
		job.Streams[0].Reader = readerOf{name: "b"}
		_, err := haul.Run(t.Context(), job)
		wantError(t, err, "b is the source")
	})
	inBubble(t, "a shared table", func(t *testing.T, w *warehouse) {
		wantSuccess(t, w.job("aba", deferrable))
		w.wantRows(t, "[a:20 b:10]")
	})
}

type readerOf struct {
	source
	name string
}

func (r readerOf) Sources(context.Context) ([]connector.Source, error) {
	return []connector.Source{{Place: connector.Place{Name: r.name}}}, nil
}

type noSplits struct{ source }

func (noSplits) Split(context.Context, haul.SplitRequest) ([]haul.Split, error) { return nil, nil }

func TestStepsOfIndependentStreamsOverlap(t *testing.T) {
	for want, adjust := range map[string]func(*shelf){
		"4 4 4 4": func(*shelf) {},
		"4 1 4 1": func(s *shelf) { s.LocalPrepare, s.LocalPublish = false, false },
		"1 1 1 1": func(s *shelf) { s.sinks = 1 },
	} {
		inBubble(t, want, func(t *testing.T, w *warehouse) {
			job := w.job("abcdefgh", adjust)
			job.Workers = 4
			wantSuccess(t, job)
			if got := fmt.Sprint(w.most["check"], w.most["prepare"], w.most["count"], w.most["publish"]); got != want {
				t.Errorf("%s ran at once", got)
			}
		})
	}
	inBubble(t, "the first error", func(t *testing.T, w *warehouse) {
		job := w.job("abcdefgh", func(*shelf) {})
		job.Workers, w.fail["prepare c"], w.fail["prepare d"] = 4, errFault, errors.New("another")
		_, err := haul.Run(t.Context(), job)
		sorted := func(call string) []rune { return slices.Sorted(slices.Values([]rune(w.calls(call)))) }
		if !errors.Is(err, errFault) || !slices.Equal(sorted("prepare"), sorted("rollback")) {
			t.Errorf("got %v after %q", err, w.log)
		}
	})
}

type switching struct{ shelf }

func (s switching) StartWriter(context.Context, haul.Env) (haul.WriteCloser, error) { return s, nil }

func (s switching) Switch(_ context.Context, _ haul.Load, staged connector.Staged) error {
	return s.do("switch", s.Name, func() { s.rows[s.Name] = staged.Written })
}

func TestSwitchesComeInTurn(t *testing.T) {
	staged := func(w *warehouse) haul.Job {
		job := w.job("abcd", func(s *shelf) { s.Staged = true })
		for i, stream := range job.Streams {
			job.Streams[i].Writer = switching{stream.Writer.(shelf)}
		}
		job.Workers = 4
		return job
	}
	inBubble(t, "all", func(t *testing.T, w *warehouse) {
		wantSuccess(t, staged(w))
		if w.calls("switch") != "abcd" || w.most["switch"] != 1 || slices.Index(w.log, "publish a") < slices.Index(w.log, "switch d") {
			t.Error(w.log)
		}
	})
	inBubble(t, "one fails", func(t *testing.T, w *warehouse) {
		w.fail["switch c"] = haul.Retryable(errFault)
		report, err := haul.Run(t.Context(), staged(w))
		wantError(t, err, "may show already in a, b)")
		w.wantRows(t, "[a:10 b:10 c:30 d:30]")
		if len(w.calls("rollback")) != 4 || w.calls("publish") != "" || !report.Retryable || strings.Contains(err.Error(), "partly") {
			t.Error(w.log, report, err)
		}
	})
}

package temporal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/writer"
)

// schema has tables that are emptied in place, and logs what is done to them.
type schema struct {
	mu   sync.Mutex
	log  []string
	rows map[string]int64
	// failing is a call such as "commit a", and fault its error.
	failing string
	fault   error
}

func (s *schema) do(call, table string, change func()) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if call+" "+table == s.failing {
		return s.fault
	}
	s.log = append(s.log, call+" "+table)
	change()
	return nil
}

func (s *schema) calls(call string) (tables string) {
	for _, line := range s.log {
		if table, ok := strings.CutPrefix(line, call+" "); ok {
			tables += table
		}
	}
	return tables
}

// job has a stream of two splits for each of the tables, such as "a" or "a:parent".
func (s *schema) job(effect connector.Effect, tables ...string) haul.Job {
	job := haul.Job{SplitRows: 1000, Retry: haul.Retry{Attempts: 1}}
	s.rows = map[string]int64{}
	for _, table := range tables {
		name, parent, _ := strings.Cut(table, ":")
		s.rows[name] = 7
		job.Streams = append(job.Streams, haul.Stream{Name: name, Reader: source(2000, 0), Writer: inPlace{s, name, parent, effect}})
	}
	return job
}

type inPlace struct {
	*schema
	name, parent string
	effect       connector.Effect
}

func (w inPlace) Targets(context.Context, haul.Load) ([]connector.Target, error) {
	return []connector.Target{{
		Place: connector.Place{Name: w.name}, Parents: []connector.Place{{Name: w.parent}}, Effect: w.effect, Deferrable: w.effect == connector.Replaces, LocalPublish: true,
		Count: func(context.Context, int64) (rows int64, err error) {
			err = w.do("count", w.name, func() { rows = w.rows[w.name] })
			return rows, err
		},
	}}, nil
}

func (inPlace) WriterTraits() haul.WriterTraits         { return haul.WriterTraits{Atomic: true} }
func (inPlace) Forget(context.Context, haul.Load) error { return nil }
func (w inPlace) Rollback(context.Context, haul.Load) error {
	return w.do("rollback", w.name, func() {})
}

func (inPlace) FindCommit(_ context.Context, _ haul.Task, saved *haul.Commit) (*haul.Commit, error) {
	return saved, nil
}

func (w inPlace) Prepare(context.Context, haul.Load) (json.RawMessage, error) {
	return fmt.Appendf(nil, "%q", w.name), w.do("prepare", w.name, func() {
		if w.effect == connector.Replaces {
			w.rows[w.name] = 0
		}
	})
}

func (w inPlace) withToken(load haul.Load, call string, change func()) error {
	if string(load.Token) != fmt.Sprintf("%q", w.name) {
		return fmt.Errorf("the token is %s", load.Token)
	}
	return w.do(call, w.name, change)
}

func (w inPlace) Publish(_ context.Context, load haul.Load, _ []haul.Receipt) error {
	return w.withToken(load, "publish", func() {})
}

func (w inPlace) Open(ctx context.Context, task haul.Task) (haul.Sink, error) {
	sink, err := writer.Discard{}.Open(ctx, task)
	return inPlaceSink{sink, w, task.Load}, err
}

type inPlaceSink struct {
	haul.Sink
	table inPlace
	load  haul.Load
}

func (s inPlaceSink) Commit(context.Context) (haul.Receipt, error) {
	return nil, s.table.withToken(s.load, "commit", func() { s.table.rows[s.table.name] += 1000 })
}

type noSplits struct{ haul.Reader }

func (noSplits) ReaderTraits() haul.ReaderTraits { return haul.ReaderTraits{Replayable: true} }

func (noSplits) Split(context.Context, haul.SplitRequest) ([]haul.Split, error) { return nil, nil }

// ordered has a child before its parent, two tables that are emptied late, and one of those has no split.
func (s *schema) ordered() haul.Job {
	job := s.job(connector.Replaces, "a:b", "b", "c", "d")
	job.Workers, job.Streams[3].Reader = 2, noSplits{source(0, 0)}
	return job
}

func TestParentsComeFirstAndTablesAreEmptiedLate(t *testing.T) {
	t.Parallel()
	s := new(schema)
	_, _, err := newCluster(t).run(s.ordered())
	must(t, err)
	commits := strings.ReplaceAll(s.calls("commit"), "c", "")
	if commits != "bbaa" || s.calls("prepare") != "abcd" || slices.Index(s.log, "prepare c") < slices.Index(s.log, "commit b") {
		t.Error(s.log)
	}
	if got := fmt.Sprint(s.rows); got != "map[a:2000 b:2000 c:2000 d:0]" {
		t.Error(got)
	}
}

func TestFailureSaysWhatIsLeft(t *testing.T) {
	t.Parallel()
	lost := haul.Retryable(errors.New("lost"))
	for _, c := range []struct {
		effect                     connector.Effect
		failing                    string
		fault                      error
		retryable                  bool
		rows, incomplete, rollback string
	}{
		{connector.Replaces, "commit b", lost, true, "map[a:2000 b:0 c:7]", "b", "ab"},
		{connector.Replaces, "prepare b", errors.New("refused"), false, "map[a:2000 b:7 c:7]", "b", "a"},
		{connector.Appends, "commit a", lost, true, "map[a:7 b:7 c:7]", "", "abc"},
		{connector.Appends, "commit b", lost, false, "map[a:2007 b:7 c:7]", "", "abc"},
	} {
		t.Run(c.failing, func(t *testing.T) {
			t.Parallel()
			s := &schema{failing: c.failing, fault: c.fault}
			_, report, err := newCluster(t).run(s.job(c.effect, "a", "b", "c"))
			var incomplete string
			for _, stream := range report.Streams {
				incomplete += strings.Join(stream.Incomplete, "")
			}
			if err == nil || strings.HasSuffix(err.Error(), "; b may be left empty or partly loaded") != (c.incomplete != "") || incomplete != c.incomplete || report.Retryable != c.retryable {
				t.Errorf("got %v and %+v", err, report)
			}
			if fmt.Sprint(s.rows) != c.rows || s.calls("rollback") != c.rollback {
				t.Error(s.rows, s.log)
			}
		})
	}
}

func TestPublishedStreamsAreNotRolledBack(t *testing.T) {
	t.Parallel()
	s := &schema{failing: "publish b", fault: errors.New("refused")}
	job := s.job(connector.Replaces, "a", "b", "c", "d")
	job.Workers = 8
	_, report, err := newCluster(t).run(job)
	for _, stream := range report.Streams {
		published := strings.Contains(s.calls("publish"), stream.Name)
		if stream.Published != published || strings.Contains(s.calls("rollback"), stream.Name) == published {
			t.Errorf("%+v after %q", stream, s.log)
		}
	}
	if err == nil {
		t.Error("no error")
	}
}

func TestRequireEmptyReachesTheClient(t *testing.T) {
	t.Parallel()
	job := new(schema).job(connector.Appends, "a")
	job.RequireEmpty = true
	if _, report, err := newCluster(t).run(job); !errors.Is(err, haul.ErrNotEmpty) || report.Retryable {
		t.Error(err, report)
	}
}

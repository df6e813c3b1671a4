package haul_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/state"
	"github.com/rowhaul/haul/writer"
)

// sheet is a mirror that writes in place. Its key is its first column, in any letter case, and it rejects the name "refused".
type sheet struct {
	forms   []haul.Form
	keyless bool
	// commit may fail a split.
	commit func(haul.Task) error

	mu        sync.Mutex
	rows      map[string]haul.Record
	readBacks int
}

func sheetKey(row haul.Record) string { return strings.ToLower(row[0].String()) }

func newSheet(rows ...haul.Record) *sheet {
	w := &sheet{rows: map[string]haul.Record{}}
	for _, row := range rows {
		w.rows[sheetKey(row)] = row
	}
	return w
}

func (*sheet) Mirrors() bool { return true }

func (*sheet) WriterTraits() haul.WriterTraits {
	return haul.WriterTraits{Atomic: true, Keyed: true, Idempotent: true}
}

func (w *sheet) Targets(context.Context, haul.Load) ([]connector.Target, error) {
	count := func(context.Context, int64) (int64, error) { return int64(len(w.records())), nil }
	return []connector.Target{{Place: connector.Place{Name: "the sheet"}, Effect: connector.Merges, Count: count}}, nil
}

func (w *sheet) Comparison(context.Context, haul.Load) (haul.Comparison, error) {
	if w.keyless {
		return haul.Comparison{}, nil
	}
	return haul.Comparison{Key: []int{0}, Columns: w.forms, ByKey: true}, nil
}

func (w *sheet) records() []haul.Record {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Values(w.rows))
}

func (w *sheet) ReadBack(_ context.Context, load haul.Load, _ []haul.Receipt) (haul.Reader, error) {
	w.readBacks++
	return reader.Memory(make(haul.Schema, len(load.Schema)), w.records()...), nil
}

func (w *sheet) FindKeys(_ context.Context, _ haul.Load, _ int, keys []haul.Record, found func(haul.Record) error) (err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, key := range keys {
		if row := w.rows[sheetKey(key)]; row != nil {
			err = errors.Join(err, found(row))
		}
	}
	return err
}

func (w *sheet) Delete(_ context.Context, _ haul.Load, _ int, keys []haul.Record) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, key := range keys {
		delete(w.rows, sheetKey(key))
	}
	return nil
}

func (w *sheet) Open(_ context.Context, task haul.Task) (haul.Sink, error) {
	return &sheetSink{sheet: w, task: task}, nil
}

type sheetSink struct {
	*sheet
	task    haul.Task
	pending []haul.Record
}

func (s *sheetSink) Write(_ context.Context, batch []haul.Record) (err error) {
	for _, row := range batch {
		if row[1] == haul.String("refused") {
			err = errors.Join(err, s.task.Reject(row, errFault))
		} else {
			s.pending = append(s.pending, row.Clone())
		}
	}
	return err
}

func (s *sheetSink) Commit(context.Context) (haul.Receipt, error) {
	if s.commit != nil {
		if err := s.commit(s.task); err != nil {
			return nil, err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, row := range s.pending {
		s.rows[sheetKey(row)] = row
	}
	return nil, nil
}

func (*sheetSink) Abort(context.Context) error { return nil }

func wantRows(t *testing.T, got []haul.Record, want ...haul.Record) {
	t.Helper()
	spell := func(rows []haul.Record) (lines []string) {
		for _, row := range rows {
			lines = append(lines, fmt.Sprint(row))
		}
		slices.Sort(lines)
		return lines
	}
	if a, b := spell(got), spell(want); !slices.Equal(a, b) {
		t.Errorf("the target has %d rows and should have %d: %.300s, want %.300s", len(a), len(b), fmt.Sprint(a), fmt.Sprint(b))
	}
}

func wantMirrored(t *testing.T, job haul.Job, written, unchanged, deleted int64) {
	t.Helper()
	report, err := haul.Run(t.Context(), job)
	if c := report.Counts; err != nil || c.Written != written || c.Unchanged != unchanged || c.Deleted != deleted || c.Read != c.Written+c.Unchanged+c.Rejected+c.Filtered {
		t.Errorf("got %+v and error %v, want %d written, %d unchanged and %d deleted", c, err, written, unchanged, deleted)
	}
}

// nights returns a table, and the same a day later: of each hundred rows one is new, one changed and one gone.
func nights(rows int, key func(int) any) (before, after []haul.Record) {
	for i := range rows {
		if i%100 != 3 {
			before = append(before, haul.Row(key(i), "old"))
		}
		if i%100 != 50 {
			after = append(after, haul.Row(key(i), map[bool]string{false: "old", true: "new"}[i%100 == 7]))
		}
	}
	return before, after
}

func asIs(i int) any { return i }

var openPeople = haul.Schema{{Name: "id"}, {Name: "name", Kind: haul.KindString}}

func TestAMirrorWritesOnlyWhatDiffers(t *testing.T) {
	for name, c := range map[string]struct {
		rows int
		key  func(int) any
	}{
		"integers, in more than one run": {150_000, func(i int) any { return i - 1000 }},
		"text with a long prefix":        {5000, func(i int) any { return fmt.Sprint("order number ", i) }},
		"bytes":                          {5000, func(i int) any { return []byte{byte(i), 0, byte(i >> 8)} }},
		"doubles":                        {500, func(i int) any { return float64(i) / 8 }},
	} {
		t.Run(name, func(t *testing.T) {
			before, after := nights(c.rows, c.key)
			out, some := &writer.Memory{MirrorBy: []string{"id"}}, int64(c.rows/100)
			wantMirrored(t, haul.Job{Reader: reader.Memory(openPeople, before...), Writer: out}, 99*some, 0, 0)
			wantMirrored(t, haul.Job{Reader: reader.Memory(openPeople, after...), Writer: out, Workers: 3, Verify: true}, 2*some, 97*some, some)
			wantRows(t, out.Records(), after...)
			rand.New(rand.NewPCG(1, 2)).Shuffle(len(after), func(i, j int) { after[i], after[j] = after[j], after[i] })
			wantMirrored(t, haul.Job{Reader: reader.Memory(openPeople, after...), Writer: out, Workers: 2}, 0, 99*some, 0)
		})
	}
}

func TestAMirrorTellsCompositeKeysApart(t *testing.T) {
	schema, out := haul.Schema{{Name: "v"}, {Name: "a"}, {Name: "b"}}, &writer.Memory{MirrorBy: []string{"b", "a"}}
	wantMirrored(t, haul.Job{Reader: reader.Memory(schema, haul.Row(1, "ab", "c"), haul.Row(1, "a", "bc"), haul.Row(1, "c", "ab")), Writer: out}, 3, 0, 0)
	after := []haul.Record{haul.Row(1, "ab", "c"), haul.Row(2, "c", "ab"), haul.Row(1, "", "abc")}
	wantMirrored(t, haul.Job{Reader: reader.Memory(schema, after...), Writer: out}, 2, 1, 1)
	wantRows(t, out.Records(), after...)
}

func TestAMirrorOutlivesRetriesAndResumes(t *testing.T) {
	before, after := nights(5000, asIs)
	for _, verify := range []bool{false, true} {
		out := newSheet(before...)
		out.commit = func(task haul.Task) error {
			switch {
			case task.Attempt == 1:
				return haul.Retryable(errFault)
			case task.Split.Index == 3:
				return errFault
			}
			return nil
		}
		job := haul.Job{
			Reader: reader.Memory(peopleSchema, after...), Writer: out, SplitRows: 1000, State: new(state.Memory),
			Retry: haul.Retry{Backoff: time.Microsecond}, Verify: verify,
		}
		if _, err := haul.Run(t.Context(), job); !errors.Is(err, errFault) {
			t.Fatalf("got error %v", err)
		}
		out.commit = nil
		wantMirrored(t, job, 100, 4850, 50)
		wantRows(t, out.records(), after...)
	}
}

// runApart takes each step in a session of its own, until one fails.
func runApart(t *testing.T, job haul.Job) (report haul.Report, failed error) {
	job.SplitRows, job.Distributed, job.RunID = 1000, true, "r"
	var (
		plan    haul.Plan
		results []haul.Result
	)
	step := func(do func(*haul.Session) error) {
		if failed != nil {
			return
		}
		session, err := haul.Start(t.Context(), job)
		if failed = err; err == nil {
			failed = errors.Join(do(session), session.Close(t.Context()))
		}
	}
	step(func(s *haul.Session) (err error) { plan, err = s.Plan(t.Context()); return err })
	step(func(s *haul.Session) (err error) { plan, err = s.Prepare(t.Context(), plan); return err })
	for _, split := range plan.Streams[0].Splits {
		step(func(s *haul.Session) error {
			result, err := s.RunSplit(t.Context(), plan, 0, split)
			results = append(results, result)
			return err
		})
	}
	step(func(s *haul.Session) (err error) { plan, err = s.Verify(t.Context(), plan, results); return err })
	step(func(s *haul.Session) (err error) { report, err = s.Publish(t.Context(), plan, results); return err })
	return report, failed
}

func TestAMirrorOnSeveralMachinesReadsItsTargetOnce(t *testing.T) {
	before, after := nights(5000, asIs)
	out := newSheet(before...)
	report, err := runApart(t, haul.Job{Reader: reader.Memory(peopleSchema, after...), Writer: out})
	if err != nil || report.Written != 100 || report.Deleted != 50 || out.readBacks != 1 {
		t.Errorf("got %+v and error %v after reading the target %d times", report.Counts, err, out.readBacks)
	}
	wantRows(t, out.records(), after...)
}

func TestAMirrorDistrustsASecondReadingThatLacksManyRows(t *testing.T) {
	rows, _ := nights(1000, asIs)
	out, seen := newSheet(), map[haul.Value]bool{}
	halfOnlyOnce := edit(func(row haul.Record) (haul.Record, error) {
		if seen[row[0]] {
			return nil, nil
		}
		seen[row[0]] = len(seen)%2 == 0
		return row, nil
	})
	_, err := runApart(t, haul.Job{Reader: reader.Memory(peopleSchema, rows...), Transforms: []haul.Transform{halfOnlyOnce}, Writer: out})
	if !errors.Is(err, haul.ErrSourceChanged) {
		t.Errorf("got error %v", err)
	}
	wantRows(t, out.records(), rows...)
}

// edit is a transform of rows that keep their columns.
type edit func(haul.Record) (haul.Record, error)

func (f edit) Bind(in haul.Schema, _ haul.Env) (haul.Schema, func(haul.Record) (haul.Record, error), error) {
	return in, f, nil
}

func TestAMirrorKeepsTheOldRowOfABadOne(t *testing.T) {
	schema := haul.Schema{peopleSchema[0], {Name: "name", Kind: haul.KindString, NotNull: true}}
	old := []haul.Record{haul.Row(1, "a"), haul.Row(2, "b"), haul.Row(3, "c"), haul.Row(4, "gone")}
	picky := func(shift int64) []haul.Transform {
		return []haul.Transform{edit(func(row haul.Record) (haul.Record, error) {
			id, err := row[0].Long()
			if row[1] == haul.String("odd") {
				err = errFault
			}
			return haul.Row(id+shift, row[1]), err
		})}
	}
	for name, c := range map[string]struct {
		rows       []haul.Record
		transforms []haul.Transform
		refused    bool
	}{
		"by the writer":           {rows: []haul.Record{old[0], haul.Row(2, "refused"), old[2], haul.Row(9, "refused")}},
		"by the reader":           {rows: []haul.Record{old[0], haul.Row("2", nil), old[2], haul.Row(9, nil)}},
		"by a transform":          {rows: []haul.Record{old[0], haul.Row(2, "odd"), old[2]}, transforms: picky(0)},
		"with a garbled key":      {rows: []haul.Record{old[0], haul.Row("2?", "b"), old[2]}, refused: true},
		"with another row's key":  {rows: []haul.Record{old[0], haul.Row(1, nil), old[2]}, refused: true},
		"before its key is moved": {rows: []haul.Record{haul.Row(11, "a"), haul.Row(12, "odd"), haul.Row(13, "c")}, transforms: picky(-10), refused: true},
	} {
		t.Run(name, func(t *testing.T) {
			out := newSheet(old...)
			job := haul.Job{Reader: reader.Memory(schema, c.rows...), Transforms: c.transforms, Writer: out, ErrorLimit: haul.ErrorLimit{Rows: 5}, Verify: true}
			if !c.refused {
				wantMirrored(t, job, 0, 2, 1)
				wantRows(t, out.records(), old[:3]...)
				return
			}
			_, err := haul.Run(t.Context(), job)
			wantError(t, err, "bad rows whose keys cannot be told")
			wantRows(t, out.records(), old...)
		})
	}
}

func TestAMirrorRefusesWhatWouldLoseRows(t *testing.T) {
	old := []haul.Record{haul.Row("a", "x"), haul.Row("b", "x")}
	from := func(rows ...haul.Record) haul.Reader { return reader.Memory(openPeople, rows...) }
	dropAll := []haul.Transform{edit(func(haul.Record) (haul.Record, error) { return nil, nil })}
	for _, c := range []struct {
		job     haul.Job
		keyless bool
		want    string
	}{
		{job: haul.Job{Reader: from()}, want: "allowEmpty"},
		{job: haul.Job{Reader: from()}, keyless: true, want: "allowEmpty"},
		{job: haul.Job{Reader: from(old...), Transforms: dropAll}, want: "allowEmpty"},
		{job: haul.Job{Reader: from(old[0], old[0])}, want: `have the key ["a"] in id`},
		{job: haul.Job{Reader: from(old[0], haul.Row("b", "refused")), ErrorLimit: haul.ErrorLimit{Rows: 1}}, keyless: true, want: "no key by which the old rows"},
	} {
		out := newSheet(old...)
		c.job.Writer, out.keyless = out, c.keyless
		_, err := haul.Run(t.Context(), c.job)
		wantError(t, err, c.want)
		wantRows(t, out.records(), old...)
	}

	out := &writer.Memory{MirrorBy: []string{"id"}}
	_, err := haul.Run(t.Context(), haul.Job{Streams: []haul.Stream{{Reader: from(old[0]), Writer: out}, {Reader: from(old[1]), Writer: out}}, SharedTargets: true})
	wantError(t, err, "a target of its own")
	_, err = haul.Run(t.Context(), haul.Job{Reader: from(haul.Row("n", "1"), haul.Row("n", "2")), Writer: out})
	wantError(t, err, `have the key ["n"] in id`)
	wantRows(t, out.Records())
}

func TestAMirrorsRefusalLeavesNoRunToResume(t *testing.T) {
	out := newSheet(haul.Row(1, "a"))
	job := haul.Job{Reader: people(0), Writer: out, State: new(state.Memory)}
	_, err := haul.Run(t.Context(), job)
	wantError(t, err, "allowEmpty")
	job.Reader = people(1)
	wantMirrored(t, job, 1, 0, 1)
}

func TestAMirrorWhoseKeysIgnoreCase(t *testing.T) {
	out := newSheet(haul.Row("a", "x"), haul.Row("b", "x"), haul.Row("c", "x"))
	after := []haul.Record{haul.Row("A", "x"), haul.Row("b", "x")}
	wantMirrored(t, haul.Job{Reader: reader.Memory(openPeople, after...), Writer: out}, 1, 1, 1)
	wantRows(t, out.records(), after...)
	_, err := haul.Run(t.Context(), haul.Job{Reader: reader.Memory(openPeople, append(after, haul.Row("B", "y"))...), Writer: out})
	wantError(t, err, "takes two of the source's keys for equal")
}

func TestAMirrorTakesNoDoubtfulRowForUnchanged(t *testing.T) {
	schema := haul.Schema{{Name: "id", Kind: haul.KindString}, {Name: "n"}}
	for name, c := range map[string]struct {
		form        haul.Form
		old, source any
		written     int64
	}{
		"the same in another kind": {haul.Form{Kind: haul.KindLong}, 2, 2.0, 0},
		"equal only when rounded":  {haul.Form{Kind: haul.KindLong}, 2, 2.25, 1},
		"stored with a fraction":   {haul.Form{Kind: haul.KindLong}, 2.25, 2, 1},
		"not compared":             {haul.Form{Normalize: func(haul.Value) haul.Value { return haul.Null() }}, 1, 2, 1},
	} {
		t.Run(name, func(t *testing.T) {
			out := newSheet(haul.Row(7, c.old))
			out.forms = []haul.Form{{Kind: haul.KindLong}, c.form}
			wantMirrored(t, haul.Job{Reader: reader.Memory(schema, haul.Row("7", c.source)), Writer: out}, c.written, 1-c.written, 0)
		})
	}
}

func TestVerifyingAMirrorComparesTheWholeTarget(t *testing.T) {
	rows := []haul.Record{haul.Row(1, "a"), haul.Row(2, "b")}
	out := newSheet(rows...)
	out.commit = func(haul.Task) error {
		out.rows["2"] = haul.Row(2, "spoilt")
		return nil
	}
	_, err := haul.Run(t.Context(), haul.Job{Reader: reader.Memory(peopleSchema, rows...), Writer: out, Verify: true})
	wantError(t, err, "changed id = 2: name")
}

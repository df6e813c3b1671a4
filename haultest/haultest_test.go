package haultest

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/reader"
)

var sample = Sample(
	haul.Column{Name: "name", Kind: haul.KindString},
	haul.Column{Name: "price", Kind: haul.KindDecimal, Precision: 20, Scale: 4},
	haul.Column{Name: "at", Kind: haul.KindDateTime, Scale: 6},
)

func failing(t *testing.T, checks []check) []string {
	t.Helper()
	var names []string
	for _, c := range withOptions(checks, nil, nil) {
		t.Run(c.name, func(t *testing.T) { // so that a skip ends only this check
			if err := c.run(t); err != nil {
				t.Log(err)
				names = append(names, c.name)
			}
		})
	}
	return names
}

// flawedReader is a correct splitting reader, but for the hooks that a test sets.
type flawedReader struct {
	schema haul.Schema
	splits func([]haul.Split) []haul.Split
	read   func(ctx context.Context, read func(emitter) error, out haul.Emitter) error
}

var soundReader = reader.Memory(sample.Schema, sample.Records...)

func (r flawedReader) ReaderTraits() haul.ReaderTraits { return haul.ReaderTraits{Replayable: true} }

func (r flawedReader) Schema(context.Context) (haul.Schema, error) {
	if r.schema != nil {
		return r.schema, nil
	}
	return sample.Schema, nil
}

func (r flawedReader) Split(ctx context.Context, req haul.SplitRequest) ([]haul.Split, error) {
	splits, err := soundReader.(haul.Splitter).Split(ctx, req)
	if r.splits != nil && len(splits) > 1 {
		splits = r.splits(splits)
	}
	return splits, err
}

func (r flawedReader) Read(ctx context.Context, split haul.Split, out haul.Emitter) error {
	if r.read == nil {
		return soundReader.Read(ctx, split, out)
	}
	return r.read(ctx, func(emit emitter) error { return soundReader.Read(ctx, split, emit) }, out)
}

func altering(change func(haul.Record)) flawedReader {
	return flawedReader{read: func(_ context.Context, read func(emitter) error, out haul.Emitter) error {
		return read(func(record haul.Record) error {
			record = record.Clone()
			change(record)
			return out.Emit(record)
		})
	}}
}

func TestCatchesBrokenReaders(t *testing.T) {
	release := make(chan struct{})
	defer close(release)
	wrongKind := slices.Clone(sample.Schema)
	wrongKind[2].Kind = haul.KindDouble
	var skipNext atomic.Bool

	for _, c := range []struct {
		flaw, caughtBy string
		reader         flawedReader
	}{
		{"none", "", flawedReader{}},
		{"gap between splits", "splits", flawedReader{splits: func(s []haul.Split) []haul.Split { return s[1:] }}},
		{"overlapping splits", "splits", flawedReader{splits: func(s []haul.Split) []haul.Split { return append(s, s[0]) }}},
		{"decimal as double", "schema", flawedReader{schema: wrongKind}},
		{"NULL as empty text", "one worker", altering(func(r haul.Record) {
			if r[1].IsNull() {
				r[1] = haul.String("")
			}
		})},
		{"microseconds cut", "one worker", altering(func(r haul.Record) {
			if at, err := r[3].Time(); err == nil {
				r[3] = haul.DateTime(at.Truncate(time.Millisecond))
			}
		})},
		{"swallows errors", "emit error", flawedReader{read: func(_ context.Context, read func(emitter) error, out haul.Emitter) error {
			_ = read(out.Emit)
			return nil
		}}},
		{"resumes instead of replaying", "replay", flawedReader{read: func(_ context.Context, read func(emitter) error, out haul.Emitter) error {
			return read(func(record haul.Record) error {
				if record[0] == haul.Long(1) && skipNext.Swap(false) {
					return nil
				}
				err := out.Emit(record)
				skipNext.CompareAndSwap(false, err != nil)
				return err
			})
		}}},
		{"hangs when cancelled", "cancel", flawedReader{read: func(ctx context.Context, read func(emitter) error, out haul.Emitter) error {
			err := read(out.Emit)
			if ctx.Err() != nil {
				<-release
			}
			return err
		}}},
		{"leaks a goroutine", "goroutines", flawedReader{read: func(_ context.Context, read func(emitter) error, out haul.Emitter) error {
			go func() { <-release }()
			return read(out.Emit)
		}}},
	} {
		t.Run(c.flaw, func(t *testing.T) { expectCaught(t, readerSuite{c.reader, sample}.checks(), c.caughtBy) })
	}
}

func expectCaught(t *testing.T, checks []check, by string) {
	t.Helper()
	if by != "" {
		checks = slices.DeleteFunc(checks, func(c check) bool { return c.name != by && c.name != "one worker" })
	}
	if got := failing(t, checks); by == "" && len(got) > 0 || by != "" && !slices.Contains(got, by) {
		t.Errorf("failing checks = %q, want %q", got, by)
	}
}

// flawedWriter is a correct atomic writer, but for the flaw that it names.
type flawedWriter struct {
	flaw    string
	release chan struct{}
	mu      sync.Mutex
	stored  []haul.Record
}

func (w *flawedWriter) WriterTraits() haul.WriterTraits {
	return haul.WriterTraits{Atomic: true, Idempotent: w.flaw == "claims to be idempotent"}
}

func (w *flawedWriter) Open(ctx context.Context, _ haul.Task) (haul.Sink, error) {
	if w.flaw == "leaks a goroutine" {
		go func() { <-w.release }()
	}
	return &flawedSink{flawedWriter: w}, ctx.Err()
}

type flawedSink struct {
	*flawedWriter
	pending []haul.Record
}

func (s *flawedSink) Write(ctx context.Context, batch []haul.Record) error {
	for _, record := range batch {
		switch s.flaw {
		case "keeps the values":
			s.pending = append(s.pending, slices.Clone(record))
		case "changes the batch":
			s.pending = append(s.pending, record.Clone())
			record[0] = haul.Null()
		default:
			s.pending = append(s.pending, record.Clone())
		}
	}
	if s.flaw == "hangs when cancelled" && ctx.Err() != nil {
		<-s.release
	}
	return nil
}

func (s *flawedSink) Commit(context.Context) (haul.Receipt, error) {
	if s.flaw == "drops the last row" && len(s.pending) > 0 {
		s.pending = s.pending[:len(s.pending)-1]
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stored = append(s.stored, s.pending...)
	if s.flaw == "receipt is not JSON" {
		return haul.Receipt("part-0"), nil
	}
	return nil, nil
}

func (s *flawedSink) Abort(ctx context.Context) error {
	if s.flaw == "abort commits" {
		_, err := s.Commit(ctx)
		return err
	}
	return nil
}

func TestCatchesBrokenWriters(t *testing.T) {
	release := make(chan struct{})
	defer close(release)
	for flaw, caughtBy := range map[string]string{
		"none":                    "",
		"keeps the values":        "buffer reuse",
		"changes the batch":       "buffer reuse",
		"receipt is not JSON":     "buffer reuse",
		"drops the last row":      "one worker",
		"abort commits":           "abort",
		"claims to be idempotent": "redo",
		"hangs when cancelled":    "cancel",
		"leaks a goroutine":       "goroutines",
	} {
		newTarget := func(*testing.T, haul.Schema) Target {
			w := &flawedWriter{flaw: flaw, release: release}
			return Target{Writer: w, ReadBack: func(context.Context) ([]haul.Record, error) { return w.stored, nil }}
		}
		t.Run(flaw, func(t *testing.T) { expectCaught(t, writerSuite{newTarget, sample}.checks(), caughtBy) })
	}
}

func TestReadBackErrorFailsTheCheck(t *testing.T) {
	unreadable := errors.New("unreadable")
	suite := writerSuite{data: sample, newTarget: func(*testing.T, haul.Schema) Target {
		return Target{Writer: new(flawedWriter), ReadBack: func(context.Context) ([]haul.Record, error) { return nil, unreadable }}
	}}
	if err := suite.abort(t); !errors.Is(err, unreadable) {
		t.Errorf("got %v, want %v", err, unreadable)
	}
}

func park(started chan<- struct{}, release <-chan struct{}) {
	close(started)
	<-release
}

func TestIgnoredGoroutinesAreNoLeak(t *testing.T) {
	strict := withOptions(nil, nil, nil)[0]
	lenient := withOptions(nil, nil, []Option{IgnoreGoroutines("github.com/rowhaul/haul/haultest.park")})[0]
	started, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	go park(started, release)
	<-started
	if found, ignored := strict.run(t), lenient.run(t); found == nil || ignored != nil {
		t.Errorf("without the option: %v; with it: %v", found, ignored)
	}
}

package haultest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/writer"
)

// Reader checks that r, which is read many times, holds exactly the rows of want.
//
// It checks the kinds and values, that splits of several sizes cover each row once and survive
// storage as JSON, that a claim to replay is true, that r stops on an error from Emit and on
// cancellation, and that it leaves no goroutine behind.
func Reader(t *testing.T, r haul.Reader, want Table, options ...Option) {
	t.Helper()
	s := readerSuite{r, want}
	runChecks(t, withOptions(s.checks(), s.versions, options))
}

type readerSuite struct {
	reader haul.Reader
	want   Table
}

func (s readerSuite) checks() []check {
	checks := []check{
		{"schema", s.schema},
		{"one worker", func(t *testing.T) error { return s.copy(t, 1) }},
		{"four workers", func(t *testing.T) error { return s.copy(t, 4) }},
		{"splits", s.splits},
		{"replay", s.replay},
	}
	if len(s.want.Records) > 0 {
		checks = append(checks, check{"emit error", s.emitError}, check{"cancel", s.cancel})
	}
	return checks
}

func (s readerSuite) schema(t *testing.T) error {
	return s.started(t.Context(), func(r haul.Reader) error {
		got, err := r.Schema(t.Context())
		if err != nil || len(got) == 0 && len(s.want.Records) == 0 {
			return err
		}
		if len(got) != len(s.want.Schema) {
			return fmt.Errorf("the schema has %d columns, want %d", len(got), len(s.want.Schema))
		}
		for i, want := range s.want.Schema {
			if got[i].Kind != want.Kind && got[i].Kind != haul.KindNull {
				err = errors.Join(err, fmt.Errorf("column %s has kind %s, want %s", got[i].Name, got[i].Kind, want.Kind))
			}
		}
		return err
	})
}

func (s readerSuite) copy(t *testing.T, workers int) error {
	var got writer.Memory
	if _, err := haul.Run(t.Context(), haul.Job{Reader: s.reader, Writer: &got, Workers: workers}); err != nil {
		return err
	}
	return s.want.Diff(got.Records())
}

// splits reads each plan with another started reader than the one that made it, as another process would.
func (s readerSuite) splits(t *testing.T) error {
	rows := int64(len(s.want.Records))
	for _, req := range []haul.SplitRequest{{Count: 2}, {Count: 7}, {Count: 1, MaxRows: rows/12 + 1}} {
		splits, err := s.plan(t.Context(), req)
		if err == nil {
			err = s.started(t.Context(), func(r haul.Reader) error { return s.readAll(t.Context(), r, splits) })
		}
		if err != nil {
			return fmt.Errorf("in the %d splits for %+v: %w", len(splits), req, err)
		}
	}
	return nil
}

func (s readerSuite) replay(t *testing.T) error {
	splits, err := s.plan(t.Context(), haul.SplitRequest{Count: 2})
	if err != nil {
		return err
	}
	return s.started(t.Context(), func(r haul.Reader) error {
		if !connector.ReaderAbilitiesOf(r).Traits().Replayable {
			return nil
		}
		for _, split := range splits {
			_ = r.Read(t.Context(), split, emitter(func(haul.Record) error { return errEmit })) // the attempt that fails
		}
		if err := s.readAll(t.Context(), r, splits); err != nil {
			return fmt.Errorf("the reader claims to be replayable, but when read again: %w", err)
		}
		return nil
	})
}

var errEmit = errors.New("haultest: the emitter fails on purpose")

func (s readerSuite) emitError(t *testing.T) error {
	calls := 0
	err := s.readWhole(t.Context(), func(haul.Record) error {
		calls++
		return errEmit
	})
	switch {
	case !errors.Is(err, errEmit):
		return errors.Join(errors.New("the error from Emit was not returned by Read"), err)
	case calls > 1:
		return fmt.Errorf("the reader emitted %d more rows after an error from Emit", calls-1)
	}
	return nil
}

func (s readerSuite) cancel(t *testing.T) error {
	return checkCancel(t.Context(), func(ctx context.Context, cancel func()) error {
		return s.readWhole(ctx, func(haul.Record) error {
			cancel()
			return ctx.Err()
		})
	})
}

// readWhole reads the splits that one worker would, until the first error.
func (s readerSuite) readWhole(ctx context.Context, out emitter) error {
	splits, err := s.plan(ctx, haul.SplitRequest{Count: 1})
	if err != nil {
		return err
	}
	return s.started(ctx, func(r haul.Reader) error { return readEach(ctx, r, splits, out) })
}

func (s readerSuite) readAll(ctx context.Context, r haul.Reader, splits []haul.Split) error {
	var got []haul.Record
	err := readEach(ctx, r, splits, func(record haul.Record) error {
		got = append(got, record.Clone())
		return nil
	})
	if err != nil {
		return err
	}
	return s.want.Diff(got)
}

func readEach(ctx context.Context, r haul.Reader, splits []haul.Split, out emitter) error {
	for _, split := range splits {
		if err := r.Read(ctx, split, out); err != nil {
			return err
		}
	}
	return nil
}

// plan returns the splits as they come back from storage.
func (s readerSuite) plan(ctx context.Context, req haul.SplitRequest) (stored []haul.Split, err error) {
	err = s.started(ctx, func(r haul.Reader) error {
		splits := []haul.Split{{}}
		if _, err := r.Schema(ctx); err != nil {
			return err
		}
		if splitter := connector.ReaderAbilitiesOf(r).Splitter; splitter != nil {
			if splits, err = splitter.Split(ctx, req); err != nil {
				return err
			}
		}
		encoded, err := json.Marshal(splits)
		if err != nil {
			return err
		}
		return json.Unmarshal(encoded, &stored)
	})
	for i := range stored {
		stored[i].Index = i
	}
	return stored, err
}

func (s readerSuite) started(ctx context.Context, use func(haul.Reader) error) error {
	starter, ok := s.reader.(haul.ReaderStarter)
	if !ok {
		return use(s.reader)
	}
	r, err := starter.StartReader(ctx, haul.Env{RunID: "haultest", Workers: 2, Zone: time.UTC, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	return errors.Join(use(r), r.Close(context.WithoutCancel(ctx)))
}

type emitter func(haul.Record) error

func (e emitter) Emit(record haul.Record) error { return e(record) }
func (emitter) Note(string, int64)              {}

func (emitter) Reject(record haul.Record, reason error) error {
	return fmt.Errorf("rejected %v: %w", record, reason)
}

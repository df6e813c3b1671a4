package haultest

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/reader"
)

// Target is an empty place to write to. Only Writer and ReadBack are required. Each further field
// turns on the check of one rule of package connector/table.
type Target struct {
	Writer haul.Writer
	// ReadBack returns what the place now shows to its users. A reader that the writer shares no
	// code with makes the better witness.
	ReadBack func(ctx context.Context) ([]haul.Record, error)

	// WithColumns returns Writer with a list of columns, which may be nil. The place must be a table
	// with the schema's columns, to which each run adds.
	WithColumns func(list []string) haul.Writer

	// WithStatements returns Writer with statements to run before and after the load. It needs Log and ReadLog.
	WithStatements func(before, after []string) haul.Writer
	// Log returns a statement that adds a row with that number to another table, which begins empty.
	Log func(entry int) string
	// ReadLog returns that table's rows.
	ReadLog func(ctx context.Context) ([]haul.Record, error)

	// LoseStaging destroys the rows that an unfinished run has staged, and none of the run's other records.
	LoseStaging func(ctx context.Context) error

	// Mirror is Writer set to mirror. The place's key must be the schema's first column.
	Mirror haul.Writer

	// Limited names the columns of decimals and times that hold no more digits than their Scale.
	Limited []string
	// Typed names the columns that are declared as datetimes or instants. They must take text and the
	// other kind too, by the job's notation and zone.
	Typed []string
}

// Writer checks a writer with the rows of data. It calls newTarget for each check.
//
// It checks that every value arrives once, with one worker and with several; that the writer
// neither changes nor keeps a batch; that its claims to be atomic or idempotent are true; that it
// stops on cancellation; and that it leaves no goroutine behind. If it can resume or verify, that
// is checked too, with a crash at every step and a second commit of one split.
// The fields of [Target], and [Versioned], add the rules that table stores share.
func Writer(t *testing.T, newTarget func(t *testing.T, schema haul.Schema) Target, data Table, options ...Option) {
	t.Helper()
	s := writerSuite{newTarget, data}
	runChecks(t, withOptions(s.checks(), s.versions, options))
}

type writerSuite struct {
	newTarget func(*testing.T, haul.Schema) Target
	data      Table
}

func (s writerSuite) checks() []check {
	return []check{
		{"one worker", func(t *testing.T) error { return s.copy(t, s.data, 1) }},
		{"four workers", func(t *testing.T) error { return s.copy(t, s.data, 4) }},
		{"no rows", func(t *testing.T) error { return s.copy(t, Table{Schema: s.data.Schema}, 2) }},
		{"buffer reuse", s.bufferReuse},
		{"abort", s.abort},
		{"redo", s.redo},
		{"cancel", s.cancel},
		{"resume", s.resume},
		{"late commit", s.lateCommit},
		{"verify", s.verify},
		{"mirror", s.mirror},
		{"columns", s.columns},
		{"statements", s.statements},
		{"staging", s.staging},
		{"inexact values", s.inexact},
		{"zone and notation", s.zoneAndNotation},
	}
}

func (s writerSuite) copy(t *testing.T, data Table, workers int) error {
	target := s.newTarget(t, data.Schema)
	report, err := haul.Run(t.Context(), haul.Job{Reader: reader.Memory(data.Schema, data.Records...), Writer: target.Writer, Workers: workers})
	if err != nil {
		return err
	}
	if report.Written != int64(len(data.Records)) {
		return fmt.Errorf("the report counts %d rows written, want %d", report.Written, len(data.Records))
	}
	return holds(t, target, data)
}

func (s writerSuite) bufferReuse(t *testing.T) error {
	return s.drive(t, func(d *driver) (Table, error) { return s.data, d.attempt(s.data.Records, true) })
}

// abort requires of an atomic writer that an aborted attempt leaves nothing, and of any writer
// that it works again afterwards.
func (s writerSuite) abort(t *testing.T) error {
	return s.drive(t, func(d *driver) (Table, error) {
		var aborted []haul.Record
		if d.traits.Atomic {
			aborted = s.data.Records
		}
		half := Table{s.data.Schema, s.data.Records[:len(s.data.Records)/2]}
		return half, errors.Join(d.attempt(aborted, false), d.attempt(half.Records, true))
	})
}

func (s writerSuite) redo(t *testing.T) error {
	return s.drive(t, func(d *driver) (Table, error) {
		if !d.traits.Idempotent {
			return s.data, d.attempt(s.data.Records, true)
		}
		return s.data, errors.Join(d.attempt(s.data.Records, false), d.attempt(s.data.Records, true), d.attempt(s.data.Records, true))
	})
}

func (s writerSuite) cancel(t *testing.T) error {
	target := s.newTarget(t, s.data.Schema)
	traits := make(chan haul.WriterTraits, 1)
	err := checkCancel(t.Context(), func(ctx context.Context, cancel func()) error {
		return withDriver(ctx, target.Writer, s.data.Schema, func(d *driver) error {
			traits <- d.traits
			d.afterWrite = cancel
			return d.attempt(s.data.Records, false)
		})
	})
	if err != nil || !(<-traits).Atomic {
		return err
	}
	return holds(t, target, Table{Schema: s.data.Schema})
}

// drive lets use make attempts at one split, publishes, and compares the target with what use wants.
func (s writerSuite) drive(t *testing.T, use func(*driver) (Table, error)) error {
	target := s.newTarget(t, s.data.Schema)
	var want Table
	err := withDriver(t.Context(), target.Writer, s.data.Schema, func(d *driver) (err error) {
		want, err = use(d)
		return err
	})
	if err != nil {
		return err
	}
	return holds(t, target, want)
}

func holds(t *testing.T, target Target, want Table) error {
	got, err := target.ReadBack(t.Context())
	if err != nil {
		return fmt.Errorf("read back: %w", err)
	}
	return want.Diff(got)
}

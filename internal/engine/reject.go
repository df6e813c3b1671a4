package engine

import (
	"errors"
	"fmt"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/incremental"
	"github.com/rowhaul/haul/internal/rawrow"
	"github.com/rowhaul/haul/internal/spill"
	"github.com/rowhaul/haul/internal/step"
	"github.com/rowhaul/haul/record"
	"github.com/rowhaul/haul/run"
)

const (
	stageReader    = "reader"
	stageTransform = "transform"
	stageWriter    = "writer"
)

// sinkTally is the Tally of a task. Rows count as written when they reach the sink, so what the
// sink then leaves out is taken back.
type sinkTally struct{ attempt *attempt }

func (t sinkTally) Reject(row record.Record, reason error) error {
	t.attempt.update(func(s *run.Stats) { s.Written-- })
	t.attempt.written.Remove(row)
	if err := t.attempt.sifter.Rejected(row); err != nil {
		t.attempt.fail(err)
		return err
	}
	return t.attempt.reject(badRow{stage: stageWriter, record: row, reason: reason})
}

func (t sinkTally) Ignore(rows int64) {
	t.attempt.update(func(s *run.Stats) { s.Written, s.Ignored = s.Written-rows, s.Ignored+rows })
}

func (t sinkTally) Note(what string, count int64) {
	t.attempt.update(func(s *run.Stats) { s.Note(what, count) })
}

// badRow is a row as it was read or, if the writer rejects it, as that saw it.
type badRow struct {
	stage  string
	record record.Record
	reason error
	number int64 // its place in the split, which the writer does not know
}

// reject holds a bad row back until the attempt's fate is known, so that a redo reports it once.
func (a *attempt) reject(bad badRow) error {
	s, stage, row := a.session, bad.stage, bad.record
	if a.owe(bad) && s.job.ErrorLimit != (run.ErrorLimit{}) { // it has counted toward an earlier run's limit
		a.update(func(stats *run.Stats) { stats.Filtered++ })
		return nil
	}
	rejection := run.Rejection{Reason: fmt.Sprint(bad.reason)}
	if cause, ok := errors.AsType[*connector.RowError](bad.reason); ok {
		rejection.Column = cause.Column
		if bad.reason.Error() == cause.Error() {
			rejection.Reason = cause.Err.Error()
		}
	}
	if raw, ok := errors.AsType[*rawrow.Error](bad.reason); ok {
		rejection.Columns = raw.Columns
	}
	if s.firstRejection.Load() == nil {
		s.firstRejection.CompareAndSwap(nil, new(a.describe(bad, rejection)))
	}

	var err error
	a.update(func(stats *run.Stats) {
		stats.Rejected++
		if s.job.OnReject != nil {
			packed := row.Pack(nil)
			err = a.rejects.Add(heldRejection{stage, rejection.Column, rejection.Reason, len(row), packed, rejection.Columns}, len(packed)+len(rejection.Reason))
		}
	})
	if err = errors.Join(err, s.explainLimit(checkRejected(s.job.ErrorLimit, s.rejected.Add(1)))); err != nil {
		a.fail(err)
		a.wakeEmitter.Store(true)
	}
	return err
}

// owe has an incremental load remember the row, and reports whether an earlier run had done so.
func (a *attempt) owe(bad badRow) bool {
	if a.window == nil {
		return false
	}
	blamed := -1
	cause, named := errors.AsType[*connector.RowError](bad.reason)
	if named {
		blamed = a.source.Index(cause.Column)
	}
	if bad.stage != stageWriter {
		return a.window.Owe(bad.record, a.source, false, blamed)
	}
	if targets := a.stream.Targets; named && len(targets) > 0 && targets[0].Columns.Index(cause.Column) >= 0 {
		blamed = targets[0].Columns.Index(cause.Column) // the target may call it otherwise
	}
	return a.window.Owe(bad.record, a.task.Schema, len(a.stream.Transforms) > 0, blamed)
}

// describe says which row is bad and why. It keeps no class of the reason that would have the split redone.
func (a *attempt) describe(bad badRow, rejection run.Rejection) error {
	var row string
	switch {
	case bad.stage == stageWriter:
		row = incremental.NameRow(bad.record, a.task.Schema)
	case a.source.Key() != nil: // no other value is shown, since a transform may be there to hide it
		row = incremental.NameRow(bad.record, a.source)
	}
	if row != "" {
		row = "the row where " + row
	} else {
		row = fmt.Sprintf("row %d of split %s", bad.number, a.task.Split.ID)
	}
	err := fmt.Errorf("the %s rejected the first: %s (%s)", bad.stage, connector.BadRow(rejection.Column, errors.New(rejection.Reason)).Error(), row)
	if errors.Is(bad.reason, record.ErrInexact) {
		return classed(err, record.ErrInexact)
	}
	return err
}

// explainLimit adds an example to an error about the number of bad rows.
func (s *Session) explainLimit(err error) error {
	first := s.firstRejection.Load()
	if err == nil || first == nil {
		return err
	}
	return fmt.Errorf("%w; %w", err, *first)
}

// heldRejection is a bad row that waits for its attempt to end.
type heldRejection struct {
	Stage, Column, Reason string
	Values                int
	Packed                []byte
	Columns               []string
}

// deliverRejects hands over the bad rows that it has not handed over before.
func (a *attempt) deliverRejects() error {
	var held spill.Queue[heldRejection]
	a.update(func(*run.Stats) { held, a.rejects = a.rejects, held })
	defer held.Close()
	if held.Empty() { // no need to wait for another split's OnReject
		return nil
	}

	s := a.session
	s.rejectMu.Lock()
	defer s.rejectMu.Unlock()
	err := step.Guard(func() error {
		return held.Each(func(r heldRejection) error {
			row := make(record.Record, r.Values)
			if _, err := row.Unpack(r.Packed); err != nil {
				return err
			}
			return s.job.OnReject(run.Rejection{
				RunID: s.env.RunID, Stream: a.stream.Name, Split: a.task.Split.ID, Stage: r.Stage, Column: r.Column, Reason: r.Reason, Record: row,
				Columns: a.columnsOf(r),
			})
		})
	})
	if err != nil {
		return fmt.Errorf("report a bad row: %w", err)
	}
	return nil
}

// columnsOf is nil for a row of which a reader knows only the raw text, unless it names them.
func (a *attempt) columnsOf(r heldRejection) []string {
	if len(r.Columns) > 0 {
		return r.Columns
	}
	schema := a.source
	if r.Stage == stageWriter {
		schema = a.task.Schema
	}
	if len(schema) != r.Values {
		return nil
	}
	return schema.Names()
}

// classed adds a class to an error and leaves its message alone.
func classed(err, class error) error { return fmt.Errorf("%w%.0w", err, class) }

package haultest

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
)

// memoryStore is a table that stages its rows and keeps the shared rules, but for the flaw that it names.
type memoryStore struct {
	flaw      string
	mu        sync.Mutex
	rows, log []haul.Record
	staged    map[int][]haul.Record
	stages    int
	done      map[string]bool
}

type memoryWriter struct {
	*memoryStore
	columns, before, after []string
}

type stageReceipt struct{ Stage int }

func (w memoryWriter) WriterTraits() haul.WriterTraits { return haul.WriterTraits{Atomic: true} }

func (w memoryWriter) key(step table.Step) string {
	if w.flaw == "statements by position" {
		return fmt.Sprint(step.Key[:1], step.Position)
	}
	return step.Key
}

func (w memoryWriter) Status(_ context.Context, step table.Step) (table.Status, error) {
	if w.done[w.key(step)] && w.flaw != "repeats statements" || w.done[step.Key[:1]] && w.flaw == "ignores edits" {
		return table.Done, nil
	}
	return table.NotRun, nil
}

func (w memoryWriter) Run(_ context.Context, step table.Step) error {
	w.done[w.key(step)] = true
	return step.Exec(func(_ int, statement string) error {
		w.log = append(w.log, haul.Row(statement))
		return nil
	})
}

func (w memoryWriter) run(ctx context.Context, when string, list []string) error {
	err := table.Statements{When: when, SQL: list}.RunOnce(ctx, w)
	w.done[when[:1]] = true
	return err
}

func (w memoryWriter) Prepare(ctx context.Context, _ haul.Load) (json.RawMessage, error) {
	return json.RawMessage(`{}`), w.run(ctx, "before", w.before)
}

func (w memoryWriter) Publish(ctx context.Context, _ haul.Load, receipts []haul.Receipt) error {
	for _, receipt := range receipts {
		r, err := table.Decode[stageReceipt]("receipt", receipt, 1)
		if err != nil && w.flaw != "takes any receipt" {
			return err
		}
		w.rows = append(w.rows, w.staged[r.Stage]...)
		delete(w.staged, r.Stage)
	}
	return w.run(ctx, "after", w.after)
}

func (memoryWriter) Rollback(context.Context, haul.Load) error { return nil }
func (memoryWriter) Forget(context.Context, haul.Load) error   { return nil }

func (w memoryWriter) FindCommit(_ context.Context, task haul.Task, saved *haul.Commit) (*haul.Commit, error) {
	return table.FindStaged(task, saved, 1, func(r stageReceipt) error {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.staged[r.Stage] == nil && w.flaw != "trusts the state" || w.flaw == "finds no staging" {
			return table.ErrStagingLost
		}
		return nil
	})
}

func (w memoryWriter) Open(_ context.Context, task haul.Task) (haul.Sink, error) {
	if _, err := table.Decode[struct{}]("token", task.Token, 1); err != nil && w.flaw != "takes any token" {
		return nil, err
	}
	var columns []table.Column
	for _, c := range sample.Schema {
		columns = append(columns, table.Column{Name: c.Name})
	}
	if w.flaw == "star by position" {
		task.ByName = false
	}
	positions, err := table.Match(columns, w.columns, task.Load)
	if err != nil && w.flaw == "takes any columns" {
		positions, err = []int{3, 2, 1, 0}, nil
	}
	return &memorySink{memoryWriter: w, task: task, positions: positions}, err
}

type memorySink struct {
	memoryWriter
	task      haul.Task
	positions []int
	pending   []haul.Record
}

func (s *memorySink) Write(_ context.Context, batch []haul.Record) error {
	for _, record := range batch {
		row := make(haul.Record, len(record))
		for i, at := range s.positions {
			row[at] = record[i].Clone()
		}
		if whole, fraction, _ := strings.Cut(row[2].String(), "."); row[2].Kind() == haul.KindDecimal && len(fraction) > 4 {
			column := map[bool]string{false: "price"}[s.flaw == "names no column"]
			if !s.task.Round && s.flaw != "rounds unasked" || s.flaw == "never rounds" {
				return s.task.Reject(record, haul.BadRow(column, haul.ErrInexact))
			}
			row[2] = haul.String(whole + "." + fraction[:4])
		}
		var err error
		if row[3], err = s.datetime(row[3]); err != nil {
			return err
		}
		s.pending = append(s.pending, row)
	}
	return nil
}

func (s *memorySink) datetime(v haul.Value) (_ haul.Value, err error) {
	zone := s.task.Zone
	if s.flaw == "ignores the zone" {
		zone = time.UTC
	}
	if s.flaw != "ignores the notation" {
		if v, err = s.task.Notation.Apply(v, haul.KindDateTime, zone); err != nil {
			return v, err
		}
	}
	if converted, err := v.Convert(haul.KindDateTime, zone); err == nil {
		return converted, nil
	}
	return v, nil
}

func (s *memorySink) Commit(context.Context) (haul.Receipt, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stages++
	s.staged[s.stages] = s.pending
	return json.Marshal(stageReceipt{s.stages})
}

func (*memorySink) Abort(context.Context) error { return nil }

func TestCatchesBrokenRules(t *testing.T) {
	for flaw, caughtBy := range map[string]string{
		"none":                   "",
		"repeats statements":     "statements",
		"statements by position": "statements",
		"ignores edits":          "statements",
		"star by position":       "columns",
		"takes any columns":      "columns",
		"trusts the state":       "staging",
		"finds no staging":       "staging",
		"rounds unasked":         "inexact values",
		"names no column":        "inexact values",
		"never rounds":           "inexact values",
		"ignores the zone":       "zone and notation",
		"ignores the notation":   "zone and notation",
		"takes any token":        "versions",
		"takes any receipt":      "versions",
	} {
		suite := writerSuite{data: sample, newTarget: func(*testing.T, haul.Schema) Target {
			store := &memoryStore{flaw: flaw, staged: map[int][]haul.Record{}, done: map[string]bool{}}
			return Target{
				Writer:         memoryWriter{memoryStore: store},
				ReadBack:       func(context.Context) ([]haul.Record, error) { return store.rows, nil },
				WithColumns:    func(list []string) haul.Writer { return memoryWriter{store, list, nil, nil} },
				WithStatements: func(before, after []string) haul.Writer { return memoryWriter{store, nil, before, after} },
				Log:            strconv.Itoa,
				ReadLog:        func(context.Context) ([]haul.Record, error) { return store.log, nil },
				LoseStaging: func(context.Context) error {
					clear(store.staged)
					return nil
				},
				Limited: []string{"price"},
				Typed:   []string{"at"},
			}
		}}.few()
		t.Run(flaw, func(t *testing.T) {
			expectCaught(t, append(suite.checks(), check{"versions", suite.versions}), caughtBy)
		})
	}
}

func TestCatchesAReaderThatTakesAnySplit(t *testing.T) {
	expectCaught(t, []check{{"versions", readerSuite{flawedReader{}, sample}.versions}}, "versions")
}

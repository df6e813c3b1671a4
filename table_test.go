package haul_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/reader"
)

// table is a target that works as a SQL table with markers does. Its first column is an integer.
type table struct {
	comparison haul.Comparison
	keyed      bool
	identity   string
	hook       func(call string) error
	// store returns what a record becomes, or an error to reject it.
	store func(haul.Record) ([]haul.Record, error)

	mu                  sync.Mutex
	rows                []haul.Record
	markers             map[int]json.RawMessage
	prepared, published int
}

func (w *table) call(name string) error {
	if w.hook == nil {
		return nil
	}
	return w.hook(name)
}

func (w *table) ids() (ids []int64) {
	for _, row := range w.rows {
		id, _ := row[0].Long()
		ids = append(ids, id)
	}
	return ids
}

func (w *table) WriterTraits() haul.WriterTraits {
	return haul.WriterTraits{Atomic: true, Keyed: w.keyed, Identity: w.identity}
}

func (w *table) Prepare(context.Context, haul.Load) (json.RawMessage, error) {
	if w.markers == nil {
		w.markers = map[int]json.RawMessage{}
	}
	w.prepared++
	return nil, w.call("prepare")
}

func (w *table) Publish(context.Context, haul.Load, []haul.Receipt) error {
	w.published++
	return w.call("publish")
}

func (w *table) Rollback(context.Context, haul.Load) error { return w.call("rollback") }

func (w *table) Forget(context.Context, haul.Load) error {
	w.markers = nil
	return w.call("forget")
}

func (w *table) FindCommit(_ context.Context, task haul.Task, _ *haul.Commit) (*haul.Commit, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.call("find"); err != nil || w.markers[task.Split.Index] == nil {
		return nil, err
	}
	return &haul.Commit{Summary: w.markers[task.Split.Index]}, nil
}

func (w *table) Comparison(context.Context, haul.Load) (haul.Comparison, error) {
	return w.comparison, nil
}

func (w *table) ReadBack(_ context.Context, load haul.Load, _ []haul.Receipt) (haul.Reader, error) {
	return reader.Memory(make(haul.Schema, len(load.Schema)), w.rows...), nil
}

func (w *table) FindKeys(_ context.Context, _ haul.Load, _ int, keys []haul.Record, found func(haul.Record) error) (err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	wanted := map[haul.Value]bool{}
	for _, key := range keys {
		wanted[key[0]] = true
	}
	for _, row := range w.rows {
		if wanted[row[0]] {
			err = errors.Join(err, found(row))
		}
	}
	return errors.Join(err, w.call("find keys"))
}

func (w *table) Open(_ context.Context, task haul.Task) (haul.Sink, error) {
	return &tableSink{table: w, task: task}, w.call("open")
}

type tableSink struct {
	*table
	task    haul.Task
	pending []haul.Record
}

func (s *tableSink) Write(_ context.Context, batch []haul.Record) error {
	for _, record := range batch {
		stored, err := []haul.Record{record.Clone()}, error(nil)
		if s.store != nil {
			stored, err = s.store(stored[0])
		}
		s.pending = append(s.pending, stored...)
		if err != nil {
			if err := s.task.Reject(record, err); err != nil {
				return err
			}
		}
	}
	return s.call("write")
}

func (s *tableSink) Commit(context.Context) (haul.Receipt, error) {
	summary, err := s.task.Seal()
	if err = errors.Join(err, s.call("commit")); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, row := range s.pending {
		if s.keyed {
			s.rows = slices.DeleteFunc(s.rows, func(old haul.Record) bool { return old[0] == row[0] })
		}
		s.rows = append(s.rows, row)
	}
	s.markers[s.task.Split.Index] = summary
	return nil, s.call("reply")
}

func (*tableSink) Abort(context.Context) error { return nil }

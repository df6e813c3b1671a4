package sqlcore

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
)

var _ haul.Resumer = (*writer)(nil)

func splitStep(split haul.Split) string { return fmt.Sprint("split ", split.Index) }

// identity leaves out the user's statements, so that one which failed can be mended.
func (w *writer) identity() string { return w.identityIn(w.Mode) }

func (w *writer) identityIn(mode Mode) string {
	tables := Join(w.targets, ", ", func(t *target) string {
		if !t.server.owned {
			return fmt.Sprintf("%q", t.Table)
		}
		return fmt.Sprintf("%q in %s", t.Table, w.dialect.Locate(t.server.dsn))
	})
	return fmt.Sprintf("%s columns %q mode %d", tables, w.Columns, mode)
}

func (b *binding) checkResumable(t *target, load haul.Load) error {
	if load.Resumable && b.volatile {
		return fmt.Errorf("the run could not be resumed without losing rows: a crash of the server empties %s, "+
			"and keeps the markers of its rows; use a durable table, or run without a state", t.Table)
	}
	if load.Resumable && !b.transactional && !b.idempotent {
		return fmt.Errorf("the run could not be resumed without doubling rows: %s has no transactions; "+
			"use an engine that has, or a mode other than insert with a unique key among the columns", t.Table)
	}
	return nil
}

// checkMarkers shows that the markers can be kept, and changes nothing.
func (w *writer) checkMarkers(ctx context.Context, t *target) error {
	for _, given := range [][]string{w.Before, w.After} {
		if _, err := w.statementsOf(t, "", given).Steps(); err != nil {
			return err
		}
	}
	runner, ok := w.dialect.(DryRunner)
	if !ok {
		return w.dialect.MarkerSQL().Unavailable
	}
	return within(ctx, lookUpTimeout, func(ctx context.Context) error {
		return w.withMarkers(ctx, t, func(m *markers) error {
			table, err := w.dialect.Describe(ctx, m.conn, m.table)
			switch {
			case err != nil && w.dialect.NoTable(err):
				if err = runner.DryRun(ctx, m.conn, m.creation()); w.dialect.Duplicate(err) {
					return nil // another job made it at this moment
				}
			case err == nil && !table.Transactional:
				return fmt.Errorf("%s has no transactions, and so cannot hold markers", m.table)
			case err == nil:
				for _, statement := range []string{"SELECT summary FROM %s" + m.ShareLock, "INSERT INTO %[1]s SELECT * FROM %[1]s", "DELETE FROM %s"} {
					if err = runner.DryRun(ctx, m.conn, fmt.Sprintf(statement, m.table)); err != nil {
						break
					}
				}
			}
			if err != nil {
				return fmt.Errorf("a run that can be resumed keeps its markers in %s: %w", m.table, err)
			}
			return nil
		})
	})
}

func (w *writer) startMarkers(ctx context.Context, t *target, f *effects) error {
	summary, err := json.Marshal(f.runScope())
	if err != nil {
		return err
	}
	return within(ctx, lookUpTimeout, func(ctx context.Context) error {
		return w.withMarkers(ctx, t, func(m *markers) error { return m.start(ctx, summary) })
	})
}

// FindCommit believes the target and not the job's state: a marker stands and falls with its rows.
func (w *writer) FindCommit(ctx context.Context, task haul.Task, _ *haul.Commit) (commit *haul.Commit, _ error) {
	t, err := table.TargetOf(w.targets, task.Split)
	if err != nil {
		return nil, err
	}
	err = w.withMarkers(ctx, t, func(m *markers) error {
		if err := w.dialect.Begin(ctx, m.conn); err != nil { // SQLite's readers must wait their turn too
			return err
		}
		summary, found, err := m.find(ctx, splitStep(task.Split))
		if found {
			commit = &haul.Commit{Summary: summary}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return commit, nil
}

func (w *writer) Forget(ctx context.Context, _ haul.Load) error {
	for _, t := range w.targets {
		if w.noFile(t) || w.dialect.MarkerSQL().Unavailable != nil {
			continue
		}
		err := w.withMarkers(ctx, t, func(m *markers) error {
			if w.env.Distributed { // otherwise the state's lock keeps a frozen process from being superseded
				if err := m.end(ctx, time.Now()); err != nil {
					return err
				}
			}
			return m.forget(ctx)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// lockStep follows the start of each transaction of a resumable load.
func (s *sink) lockStep() (err error) {
	if s.markers == nil {
		if s.markers, err = s.writer.markers(s.ctx, s.target, s.conn); err != nil {
			return err
		}
	}
	return s.markers.lockStep(s.ctx, splitStep(s.task.Split))
}

// writeMarker is the last thing in a resumable split's last transaction.
func (s *sink) writeMarker() error {
	if !s.task.Resumable {
		return nil
	}
	if err := s.begin(); err != nil { // a split may have no rows
		return err
	}
	summary, err := s.task.Seal()
	if err != nil {
		return err
	}
	if err := s.markers.lockRun(s.ctx); err != nil {
		return err
	}
	return s.markers.insert(s.ctx, splitStep(s.task.Split), summary)
}

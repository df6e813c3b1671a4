package sqlcore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/store/statements"
)

// stager is the writer of one run. It loads either the tables themselves, or their stages, which it then switches in.
type stager struct {
	*writer
	// asked is the job's own mode and statements. The writer's are those that are left to it.
	asked  Target
	stages Stager // nil if the dialect has none
	all    *stagers

	// triggers means that Check has found some on a table that is refreshed or mirrored.
	triggers bool

	stageMu sync.Mutex
	// loading is the writer into the stages, once there is a token.
	loading *writer
	// dropped means that the stages are gone.
	dropped bool
	settled sync.Once
	goneMu  sync.Mutex
}

var (
	_ connector.Switcher = (*stager)(nil)
	_ connector.Mirrorer = (*stager)(nil)
)

// RowMode returns what a mode does with each row that a sink is given.
func RowMode(mode Mode) Mode {
	if mode == Refresh || mode == Mirror {
		return Insert
	}
	return mode
}

// StartWriter returns the writer of one run. It connects only when it is used. The dialect is for the [RowMode].
func StartWriter(dialect WriteDialect, config Target, env haul.Env) (haul.WriteCloser, error) {
	s := &stager{asked: config}
	s.stages, _ = dialect.(Stager)
	config.Mode = RowMode(config.Mode)
	switch {
	case s.explicit() && s.stages == nil:
		return nil, fmt.Errorf("the write mode %v needs the store's own package, such as mysql or postgres", s.asked.Mode)
	case s.explicit() && config.InPlace:
		return nil, fmt.Errorf("the write mode %v cannot be in place", s.asked.Mode)
	}
	var err error
	if s.writer, err = newWriter(dialect, config, env); err != nil {
		return nil, err
	}
	s.all = joinStagers(env, s)
	return s, nil
}

func (s *stager) explicit() bool { return s.asked.Mode != RowMode(s.asked.Mode) }

func (s *stager) statementsFor(t *target) statements.Load {
	return statements.Load{Syntax: s.dialect.Syntax(), Table: t.Table, Before: s.asked.Before}
}

// settle returns how the load is written: as its token says, or else as is chosen now.
func (s *stager) settle(ctx context.Context, load haul.Load) (token, error) {
	chosen, err := readToken(load)
	if err == nil && len(load.Token) == 0 {
		chosen, err = s.all.choose(ctx, s, load)
	}
	if err != nil || !chosen.Way.replaces() {
		return chosen, err
	}
	for _, t := range s.targets {
		f, err := s.effects(ctx, t)
		if err != nil {
			return chosen, err
		}
		replacing := *f
		replacing.Replaces, replacing.Countable, replacing.Scope, replacing.Part = true, true, "", ""
		t.effects.Store(&replacing)
	}
	if !s.explicit() {
		s.settled.Do(func() { s.Before = nil })
	}
	return chosen, nil
}

// unverified is the load for the tables themselves, if it is their stages that are read back.
func unverified(load haul.Load) haul.Load {
	load.Verify, load.Token = false, nil
	return load
}

func (s *stager) WriterTraits() haul.WriterTraits {
	traits := s.writer.WriterTraits()
	traits.Identity = s.identityIn(s.asked.Mode)
	return traits
}

func (s *stager) Check(ctx context.Context, load haul.Load) error {
	chosen, err := s.settle(ctx, load)
	switch {
	case err != nil:
		return err
	case chosen.Way == direct:
		return s.writer.Check(ctx, load)
	case s.Mode == Insert:
		load = unverified(load) // a stage begins empty, and so can be read back without a key
	}
	if s.explicit() {
		if err := s.checkStageable(ctx); err != nil {
			return err
		}
	}
	return s.writer.Check(ctx, load)
}

func (s *stager) Targets(ctx context.Context, load haul.Load) ([]connector.Target, error) {
	chosen, err := s.settle(ctx, load)
	if err != nil {
		return nil, err
	}
	all, err := s.writer.Targets(ctx, load)
	if err != nil {
		return nil, err
	}
	for i, t := range s.targets {
		d := &all[i]
		empties := d.Effect == connector.Replaces && len(all) == len(s.targets) && s.statementsFor(t).Emptying() != statements.Other
		d.Staged, d.LocalPrepare, d.LocalPublish = chosen.Way != direct, len(s.Before) == 0 || empties, len(s.After) == 0
		if d.Staged {
			d.Implied, d.Triggers = chosen.Way.replaces() && !s.explicit(), s.triggers
			continue
		}
		var related bool
		if d.Parents, related, err = s.all.parents(ctx, s, t, empties); err != nil {
			return nil, err
		}
		// A foreign key or a trigger would carry the emptying to other tables.
		d.Deferrable = empties && !related
		d.LocalPrepare = len(s.Before) == 0 || d.Deferrable
	}
	return all, nil
}

func (s *stager) Prepare(ctx context.Context, load haul.Load) (json.RawMessage, error) {
	chosen, err := s.settle(ctx, load)
	if err != nil {
		return nil, err
	}
	if chosen.Way != direct {
		load = unverified(load)
	}
	if load.Token, err = s.writer.Prepare(ctx, load); err != nil {
		return nil, err
	}
	prepared, err := readToken(load)
	prepared.Way, prepared.Loops = chosen.Way, chosen.Loops
	if err == nil && chosen.Way != direct {
		prepared.ByKey = s.Mode != Insert
		err = s.createStages(ctx, load, &prepared)
	}
	if err != nil {
		return nil, err
	}
	return prepared.encode()
}

// into returns the writer that takes the load's rows.
func (s *stager) into(load haul.Load) (*writer, token, error) {
	chosen, err := readToken(load)
	switch {
	case err != nil:
		return nil, chosen, err
	case chosen.Way != direct && len(chosen.Stages) != len(s.targets):
		return nil, chosen, errors.New("the token is for another number of shards")
	case chosen.Way != direct:
		return s.stageWriter(chosen), chosen, nil
	case s.explicit():
		return nil, chosen, errors.New("the load has not been prepared")
	}
	return s.writer, chosen, nil
}

func (s *stager) Open(ctx context.Context, task haul.Task) (haul.Sink, error) {
	w, chosen, err := s.into(task.Load)
	if err != nil {
		return nil, err
	}
	opened, err := w.Open(ctx, task)
	if err != nil {
		return nil, s.explainMissing(chosen, err)
	}
	if chosen.Loops {
		opened.(*sink).orphan = s.stages.Orphan
	}
	return opened, nil
}

func (s *stager) Publish(ctx context.Context, load haul.Load, receipts []haul.Receipt) error {
	chosen, err := s.settle(ctx, load)
	if err == nil && chosen.Way != direct {
		err = s.all.ensureSwitched(ctx, s, load)
	}
	if err != nil {
		return err
	}
	return s.writer.Publish(ctx, load, receipts)
}

func (s *stager) Rollback(ctx context.Context, load haul.Load) error {
	chosen, err := readToken(load)
	if err != nil {
		return err
	}
	if chosen.Way != direct && !chosen.Way.replaces() && load.Resumable {
		for _, t := range s.targets {
			if done, err := s.switchedEarlier(ctx, t); err == nil && done {
				return fmt.Errorf("the rows have been added to %s already: run the job again to finish it", t.Table)
			}
		}
	}
	return errors.Join(s.dropStages(ctx, chosen), s.writer.Rollback(ctx, load))
}

func (s *stager) Forget(ctx context.Context, load haul.Load) error {
	chosen, err := readToken(load)
	if err == nil {
		err = s.writer.Forget(ctx, load)
	}
	switch {
	case err != nil:
		return err
	case len(load.Token) == 0 && s.stages != nil: // Prepare was cut off
		return s.eachTarget(func(t *target) error { return s.dropLeftovers(ctx, t, s.ownStage) })
	}
	return s.dropStages(ctx, chosen)
}

func (s *stager) eachTarget(do func(*target) error) error {
	for _, t := range s.targets {
		if err := do(t); err != nil {
			return err
		}
	}
	return nil
}

// comparedStages returns the writer that has the load's rows. Stages are laid out as their tables are.
func (s *stager) comparedStages(ctx context.Context, load haul.Load) (*writer, error) {
	w, _, err := s.into(load)
	if err != nil || w == s.writer {
		return w, err
	}
	layouts, err := s.layouts(ctx, load)
	w.layoutMu.Lock()
	defer w.layoutMu.Unlock()
	for i := len(w.learnt); i < len(layouts); i++ {
		stage := *layouts[i]
		stage.target, stage.table.SQL = w.targets[i], w.targets[i].Table
		w.learnt = append(w.learnt, &stage)
	}
	return w, err
}

func (s *stager) ReadBack(ctx context.Context, load haul.Load, receipts []haul.Receipt) (haul.Reader, error) {
	if receipts == nil {
		return s.writer.ReadBack(ctx, load, nil)
	}
	w, err := s.comparedStages(ctx, load)
	if err != nil {
		return nil, err
	}
	return w.ReadBack(ctx, load, receipts)
}

func (s *stager) FindKeys(ctx context.Context, load haul.Load, table int, keys []haul.Record, found func(haul.Record) error) error {
	if len(load.Token) == 0 || s.Mirrors() { // a mirror's stages have only the differences
		return s.writer.FindKeys(ctx, load, table, keys, found)
	}
	w, err := s.comparedStages(ctx, load)
	if err != nil {
		return err
	}
	return w.FindKeys(ctx, load, table, keys, found)
}

func (s *stager) Close(ctx context.Context) error {
	s.stageMu.Lock()
	defer s.stageMu.Unlock()
	if s.loading != nil {
		for _, t := range s.loading.targets {
			t.searches.Close()
		}
	}
	return s.writer.Close(ctx)
}

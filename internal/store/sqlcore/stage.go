package sqlcore

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/store/statements"
)

// A stage is named haul_stage_v1_TABLE_RUN_DAY, of two hashes and a date. These end the names of its companions.
const (
	goneSuffix = "_gone" // the keys that a mirror deletes
	oldSuffix  = "_old"  // the table that a swap has replaced
)

const (
	stageDay = "060102"
	// staleStage is how long a load that only adds leaves the stages of others alone, as it holds no lock.
	staleStage = 3 * 24 * time.Hour
)

func stagePrefix(f *effects) string {
	return fmt.Sprintf("haul_stage_v1_%.6x_", sha256.Sum256([]byte(f.Name)))
}

func (s *stager) runHash() string { return fmt.Sprintf("%.5x_", sha256.Sum256([]byte(s.env.RunID))) }

// ownStage is given what follows the prefix in a stage's name.
func (s *stager) ownStage(rest string) bool { return strings.HasPrefix(rest, s.runHash()) }

func (s *stager) ownOrStale(rest string) bool {
	_, day, _ := strings.Cut(rest, "_")
	made, err := time.Parse(stageDay, day)
	return s.ownStage(rest) || err == nil && time.Since(made) > staleStage
}

// stageWriter shares the servers, and the markers of the tables themselves.
func (s *stager) stageWriter(chosen token) *writer {
	s.stageMu.Lock()
	defer s.stageMu.Unlock()
	if s.loading != nil {
		return s.loading
	}
	w := &writer{dialect: s.dialect, env: s.env, job: s.job, servers: s.servers}
	w.Columns, w.Mode, w.TransactionRows = s.Columns, s.Mode, s.TransactionRows
	if chosen.Way == refreshing {
		w.Before = s.asked.Before // they are not run, but tell that no old row is there to be met
	}
	for i, t := range s.targets {
		stage := &target{place: t.place, index: t.index, searches: newSearchPool(*t.server, s.dialect.Reading())}
		stage.Table, stage.standsFor = chosen.Stages[i].of(""), t.Table
		stage.effects.Store(&effects{Effect: statements.Effect{Replaces: true}})
		w.targets = append(w.targets, stage)
	}
	s.loading = w
	return w
}

// stageName is where one target's stage is.
type stageName struct {
	// Schema is SQL that ends in a dot, or is empty.
	Schema string `json:"schema,omitempty"`
	Name   string `json:"name"`
}

func (n stageName) of(suffix string) string { return n.Schema + n.Name + suffix }

// checkStageable refuses a table that cannot be written in the mode that the job names.
func (s *stager) checkStageable(ctx context.Context) error {
	return s.eachTarget(func(t *target) error {
		if s.statementsFor(t).Emptying() != statements.Other && len(t.effects.Load().Emptied) == 0 {
			return fmt.Errorf("the mode %v keeps the old rows of %s until the new ones are there: remove the preSql that deletes them", s.asked.Mode, t.Table)
		}
		if s.noFile(t) {
			return nil
		}
		table, ties, err := s.ties(ctx, t)
		s.triggers = s.triggers || ties.Triggers
		switch {
		case err != nil && s.dialect.NoTable(err):
		case err != nil:
			return err
		case ties.Refusal != "":
			return fmt.Errorf("%s cannot be written in the mode %v: %s", t.Table, s.asked.Mode, ties.Refusal)
		case !table.Transactional && s.Mirrors():
			return fmt.Errorf("%s has no transactions, so a mirror that failed would leave it half changed: use the mode refresh", t.Table)
		}
		return nil
	})
}

func (s *stager) ties(ctx context.Context, t *target) (table Table, ties Ties, _ error) {
	err := t.server.lookUp(ctx, func(ctx context.Context, conn *sql.Conn) (err error) {
		if table, err = t.server.recall(ctx, conn, t.Table); err == nil {
			ties, err = s.stages.Ties(ctx, conn, table)
		}
		return err
	})
	if table.View {
		ties.Refusal = "it is a view"
	}
	return table, ties, err
}

// createStages also removes those that earlier runs have left. A load that replaces has the table's lock, and has ended those runs.
func (s *stager) createStages(ctx context.Context, load haul.Load, chosen *token) error {
	if chosen.Way == mirroring {
		layouts, err := s.layouts(ctx, load)
		if err != nil {
			return err
		}
		if layouts[0].key == nil {
			s.env.Logger.Info("the table has no key to mirror by, and is refreshed", "table", s.targets[0].Table)
			chosen.Way = refreshing
		}
	}
	outdated := s.ownOrStale
	if chosen.Way.replaces() {
		outdated = func(string) bool { return true }
	}
	err := s.eachTarget(func(t *target) error {
		f, err := s.effects(ctx, t)
		if err != nil {
			return err
		}
		// Several shards may be one table.
		if same := slices.IndexFunc(s.targets[:t.index], func(o *target) bool { return o.effects.Load().Place == f.Place }); same >= 0 {
			chosen.Stages = append(chosen.Stages, chosen.Stages[same])
			return nil
		}
		var name stageName
		// Another stream may be altering a table that this one refers to.
		err = switchRetries.Do(ctx, func(err error) bool { return errors.Is(err, connector.ErrContended) }, func() (err error) {
			if err = s.dropLeftovers(ctx, t, outdated); err == nil {
				name, err = s.createStage(ctx, t, load, stagePrefix(f)+s.runHash()+time.Now().UTC().Format(stageDay))
			}
			return err
		})
		chosen.Stages = append(chosen.Stages, name)
		return err
	})
	if err == nil {
		w := s.stageWriter(*chosen)
		for i := 0; i < len(w.targets) && err == nil; i++ {
			_, err = w.bind(ctx, w.targets[i], load, false)
		}
	}
	if err != nil {
		return errors.Join(err, s.dropStages(context.WithoutCancel(ctx), *chosen))
	}
	return nil
}

func (s *stager) createStage(ctx context.Context, t *target, load haul.Load, name string) (made stageName, _ error) {
	err := t.server.lookUp(ctx, func(ctx context.Context, conn *sql.Conn) error {
		table, err := t.server.recall(ctx, conn, t.Table)
		if err != nil {
			return err
		}
		fields, err := matchColumns(table, s.Columns, load)
		if err != nil {
			return err
		}
		made = stageName{qualifier(table.SQL), name}
		// Where no rows merge, their count shows whether a crash has taken any.
		return s.stages.CreateStage(ctx, conn, Stage{
			SQL: made.of(""), Like: table, Fields: fields, Durable: load.Resumable || s.Mode != Insert, Renumbers: s.truncates(t),
		})
	})
	if err != nil {
		return made, fmt.Errorf("create a staging table beside %s: %w", t.Table, err)
	}
	return made, nil
}

func (s *stager) truncates(t *target) bool {
	return !s.explicit() && s.statementsFor(t).Emptying() == statements.Truncates
}

func (s *stager) dropLeftovers(ctx context.Context, t *target, outdated func(rest string) bool) error {
	if _, isName := ParseName(t.Table); !isName || s.noFile(t) {
		return nil
	}
	f, err := s.effects(ctx, t)
	if err != nil {
		return err
	}
	return t.server.lookUp(ctx, func(ctx context.Context, conn *sql.Conn) error {
		found, err := s.stages.Stages(ctx, conn, t.Table, stagePrefix(f))
		for _, stage := range found {
			parts, _ := ParseName(stage)
			if err == nil && outdated(strings.TrimPrefix(parts[len(parts)-1], stagePrefix(f))) {
				err = s.drop(ctx, conn, stage)
			}
		}
		if err != nil {
			return fmt.Errorf("remove the staging tables that earlier runs have left beside %s: %w", t.Table, err)
		}
		return nil
	})
}

// transact runs statements in a transaction, for which SQLite waits its turn.
func (s *stager) transact(ctx context.Context, conn *sql.Conn, statements ...string) error {
	if err := s.dialect.Begin(ctx, conn); err != nil {
		return err
	}
	if err := Exec(ctx, conn, statements...); err != nil {
		return err
	}
	return s.dialect.Commit(ctx, conn)
}

func (s *stager) drop(ctx context.Context, conn *sql.Conn, tables ...string) error {
	statements := make([]string, len(tables))
	for i, table := range tables {
		statements[i] = "DROP TABLE IF EXISTS " + table
	}
	return s.transact(ctx, conn, statements...)
}

func (s *stager) dropStages(ctx context.Context, chosen token) error {
	s.stageMu.Lock()
	defer s.stageMu.Unlock()
	for i, stage := range chosen.Stages {
		if s.dropped || stage.Name == "" {
			break
		}
		tables := []string{stage.of("")}
		if _, swaps := s.stages.(Swapper); swaps && chosen.Way == refreshing {
			tables = append(tables, stage.of(oldSuffix))
		} else if chosen.Way == mirroring {
			tables = append(tables, stage.of(goneSuffix))
		}
		if err := s.targets[i].server.lookUp(ctx, func(ctx context.Context, conn *sql.Conn) error { return s.drop(ctx, conn, tables...) }); err != nil {
			return fmt.Errorf("drop the staging table %s: %w", stage.of(""), err)
		}
	}
	s.dropped = true
	return nil
}

// explainMissing gives its class to the error about a stage that is not there.
func (s *stager) explainMissing(chosen token, err error) error {
	if err != nil && chosen.Way != direct && s.dialect.NoTable(err) {
		return fmt.Errorf("%w: its staging table is gone, as a later run would have dropped it: %w", haul.ErrSuperseded, err)
	}
	return err
}

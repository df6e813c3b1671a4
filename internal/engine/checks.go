package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/pipe"
	"github.com/rowhaul/haul/internal/step"
	"github.com/rowhaul/haul/record"
	"github.com/rowhaul/haul/run"
)

func (s *Session) learnTargets(ctx context.Context, plan run.Plan) error {
	return s.each(s.toAsk, func(i int, st *stream) error { return st.LearnTargets(ctx, plan.Streams[i].Load) })
}

// checkDrained refuses to hand on what a run that failed has left in a staging table.
func (st *stream) checkDrained(ctx context.Context) error {
	for _, t := range st.Targets {
		if !t.Drained {
			continue
		}
		if rows, err := st.Count(ctx, []connector.Target{t}, 1); err != nil {
			return err
		} else if rows > 0 {
			return fmt.Errorf("%s has rows already, which would be handed on with this run's: empty it in preSql too", t.Name)
		}
	}
	return nil
}

// readsOwnTarget reports whether what one split reads may depend on what another has written, as with "id > (SELECT max(id) FROM target)".
func (st *stream) readsOwnTarget() bool {
	return slices.ContainsFunc(st.Sources, func(source connector.Source) bool {
		return source.Filter == "" && slices.ContainsFunc(st.Targets, func(t connector.Target) bool {
			return pipe.PlaceKey(t.Place) == pipe.PlaceKey(source.Place) && !t.Staged
		})
	})
}

// mergesOwnRows reports whether the target merges by a key that need not be unique in the source.
func (st *stream) mergesOwnRows(schema record.Schema) bool {
	return slices.ContainsFunc(st.Targets, func(t connector.Target) bool {
		covered := 0
		for i, column := range t.Columns {
			if column.Key > 0 && schema[i].Key > 0 {
				covered++
			}
		}
		return t.Columns.Key() != nil && (covered == 0 || covered != len(schema.Key()))
	})
}

// checkShards refuses to upsert several tables into one if they repeat a key, as shards that each count from 1 do.
func (st *stream) checkShards(ctx context.Context, schema record.Schema) error {
	checker := st.Reads.ShardChecker
	if checker == nil || schema.Key() == nil || len(st.Targets) == 0 {
		return nil
	}
	for i, column := range st.Targets[0].Columns {
		if column.Key > 0 && schema[i].Key == 0 {
			return nil // the target tells them apart by more
		}
	}
	switch repeats, err := step.Call(ctx, st.Limit, checker.RepeatsKeys); {
	case err != nil:
		return fmt.Errorf("reader: %w", err)
	case repeats:
		return fmt.Errorf("two of the source's tables have a row with the same %s, which would become one in %s: "+
			"add a column that tells them apart to its key, or set sharedTargets if that is meant", strings.Join(schema.Key(), " and "), st.Targets[0].Name)
	}
	return nil
}

// use is one stream's use of a target.
type use struct {
	*stream
	connector.Target
}

// checkTogether refuses a plan whose streams would undo each other's work, or their own.
func (s *Session) checkTogether(ctx context.Context, plan run.Plan) error {
	uses := map[string][]use{}
	for _, st := range s.streams {
		for _, t := range slices.Concat(st.Targets, st.Bystanders) {
			earlier := uses[pipe.PlaceKey(t.Place)]
			for _, other := range earlier {
				if err := s.checkSharing(other, use{st, t}); err != nil {
					return err
				}
			}
			uses[pipe.PlaceKey(t.Place)] = append(earlier, use{st, t})
		}
	}
	for i, st := range s.streams {
		for _, source := range st.Sources {
			for _, u := range uses[pipe.PlaceKey(source.Place)] {
				if err := st.checkSource(ctx, source, u, len(plan.Streams[i].Splits)); err != nil {
					return st.Wrap(err)
				}
			}
		}
	}
	return nil
}

func (s *Session) checkSharing(a, b use) error {
	if a.stream == b.stream {
		return nil
	}
	refuse := func(why string) error {
		return fmt.Errorf("the streams %s and %s both go to %s, %s", a.stream.Name, b.stream.Name, a.Name, why)
	}
	if a.Writes.Mirrorer != nil || b.Writes.Mirrorer != nil {
		return refuse("and a mirror deletes every row that its own source lacks: give each a target of its own")
	}
	for _, pair := range [][2]use{{a, b}, {b, a}} {
		one, other := pair[0], pair[1]
		switch {
		case other.Bystander:
		case one.Staged && (pipe.Replaced(one.Target) || one.Exclusive):
			return refuse("and one would take the place of the other: give each a name or a folder of its own")
		case one.Relay && other.Relay:
			return refuse("and each would hand on the other's rows too: give each a staging table of its own")
		case pipe.Replaced(one.Target) && other.Incremental.Column != "" && !other.Incremental.AnyTarget && !pipe.Replaced(other.Target):
			return refuse("and one deletes what the other's earlier increments delivered: give each a target of its own")
		}
	}
	first, second := a.Writes.Traits(), b.Writes.Traits()
	switch {
	case a.Bystander || b.Bystander || s.job.SharedTargets:
	case a.Effect == connector.Merges || b.Effect == connector.Merges || first.Keyed || second.Keyed:
		return refuse("where rows with the same key would become one: give each a target of its own, or set sharedTargets if that is meant")
	case first.Identity != second.Identity && strings.EqualFold(first.Identity, second.Identity):
		return refuse("as names that differ only in letter case are one name there: give each a target of its own, or set sharedTargets if that is meant")
	}
	return nil
}

// checkSource refuses a source that u, a target in the same place, would change while it is read.
func (st *stream) checkSource(ctx context.Context, source connector.Source, u use, splits int) error {
	switch {
	case u.stream != st && !u.Bystander && !pipe.Replaced(u.Target):
		return fmt.Errorf("%s is its source and the target of the stream %s, which runs at the same time: make them two jobs", source.Name, u.stream.Name)
	case u.Staged && !u.Implied && (u.Writes.Switcher == nil || !pipe.Replaced(u.Target)): // files may be rewritten in their folder
		return nil
	case u.Effect == connector.Appends && u.stream == st && source.Filter == "" && splits > 1 && !st.Reads.Traits().Snapshot:
		return fmt.Errorf("%s is both the source and the target, so rows that were just written would be read again: leave them out with where", source.Name)
	case !pipe.Replaced(u.Target):
		return nil
	}
	overlaps := true
	if u.Scope != "" && u.Overlaps != nil {
		var err error
		overlaps, err = step.Call(ctx, st.Limit, func(ctx context.Context) (bool, error) { return u.Overlaps(ctx, source.Filter) })
		if err != nil {
			return fmt.Errorf("see whether the writer deletes rows of the source %s: %w", source.Name, err)
		}
	} else if u.Scope != "" && source.Filter != "" {
		overlaps = source.Filter == u.Scope
	}
	if overlaps && u.Staged && !u.Implied {
		return errors.New(source.Name + " is both the source and the target, so the rows that are not copied would be lost: write to another table")
	} else if overlaps {
		return errors.New(source.Name + " is the source, and the job would delete its rows before it has read them: write to another table, or delete after the load")
	}
	return nil
}

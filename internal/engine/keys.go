package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/step"
	"github.com/rowhaul/haul/internal/verify"
	"github.com/rowhaul/haul/record"
	"github.com/rowhaul/haul/run"
)

// Two of the source's keys can become one in a target that merges, as '1' and '01' do in a column of integers.
// Where the types allow for that, the source is read an extra time. A check during the copy would miss the
// rows that another process has written.

// checkKeys refuses such a load. changed says that a function is known to change keys.
func (s *Session) checkKeys(ctx context.Context, stream int, planned run.StreamPlan, targets []connector.Target, changed bool) error {
	st, schema := s.streams[stream], planned.Load.Schema
	keys := st.sourceKeys(planned.Source, schema)
	if s.job.SharedTargets || keys == nil || !st.Reads.Traits().Replayable {
		return nil
	}
	for i, target := range targets {
		if target.Merging == nil {
			continue
		}
		mergings, err := step.Call(ctx, st.Limit, target.Merging)
		if err != nil {
			return fmt.Errorf("writer: %w", err)
		}
		for _, merging := range mergings {
			if len(merging.Columns) != len(schema) || slices.ContainsFunc(merging.Key, func(at int) bool { return at < 0 || at >= len(schema) }) {
				return errors.New("writer: its account of how rows merge does not fit the load's columns")
			}
			for at, from := range schema {
				merging.Columns[at].Kind = cmp.Or(merging.Columns[at].Kind, from.Kind)
			}
			if !mayCollide(keys, schema, target.Columns, merging, st.Env.Zone, changed) {
				continue
			}
			st.Env.Logger.Info("reading the source an extra time, to see that its keys stay apart", "target", target.Name)
			found, err := verify.FindCollision(merging, planned.Load, st.Env, func(to connector.Writer) error {
				return s.readAside(ctx, stream, planned, to, func(split connector.Split) bool { return len(targets) == 1 || split.Table == i })
			})
			if err != nil {
				return err
			} else if found != nil {
				return collisionError(found, target.Name, schema, merging.Key)
			}
		}
	}
	return nil
}

func collisionError(found *verify.Collision, target string, schema record.Schema, key []int) error {
	var names []string
	for _, column := range key {
		names = append(names, schema[column].Name)
	}
	return fmt.Errorf("two rows become one in %s, as their keys %.200q and %.200q in %s are both %.200q there: "+
		"give the target's key a type that tells them apart, mend the source, or set sharedTargets if that is meant",
		target, found.First, found.Second, strings.Join(names, " and "), found.Stored)
}

// checkPreparedKeys is checkKeys for the targets as they are once Prepare has run.
func (s *Session) checkPreparedKeys(ctx context.Context, stream int, planned run.StreamPlan, changed bool) error {
	st := s.streams[stream]
	if st.Writes.Targeter == nil || st.sourceKeys(planned.Source, planned.Load.Schema) == nil {
		return nil
	}
	targets, err := step.Call(ctx, st.Limit, func(ctx context.Context) ([]connector.Target, error) {
		return st.Writes.Targeter.Targets(ctx, planned.Load)
	})
	if err != nil {
		return st.Wrap(fmt.Errorf("writer: %w", err))
	}
	return st.Wrap(s.checkKeys(ctx, stream, planned, slices.DeleteFunc(targets, func(t connector.Target) bool { return t.Bystander }), changed))
}

// readAside gives a writer the rows of the wanted splits. It starts a reader of its own, which leaves the
// copy's snapshot alone, and cuts its own splits, which a plan on several machines no longer has.
func (s *Session) readAside(ctx context.Context, stream int, planned run.StreamPlan, to connector.Writer, wanted func(connector.Split) bool) (err error) {
	st := s.streams[stream]
	aside, err := Start(ctx, Job{
		Streams: []connector.Stream{{Name: planned.Name, Reader: s.job.Streams[stream].Reader, Transforms: st.Transforms, Writer: to}},
		Workers: st.workers, ErrorLimit: run.ErrorLimit{Fraction: 1}, Limiter: s.job.Limiter, Retry: s.job.Retry, StallTimeout: s.job.StallTimeout,
		Zone: s.env.Zone, Notation: s.env.Notation, Round: st.Env.Round,
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, aside.Close(ctx)) }()
	defer aside.endSplits()
	if err := aside.streams[0].joinColumns(ctx, planned); err != nil {
		return err
	}
	splits, err := aside.streams[0].split(ctx, connector.SplitRequest{Count: st.workers, Range: withRepeatedHour(st.inc.Range(), s.env.Zone)})
	if err != nil {
		return err
	}
	planned.Load.Resumable, planned.Load.Verify, planned.Merged = false, false, nil
	plan := run.Plan{Version: planVersion, RunID: aside.env.RunID, Streams: []run.StreamPlan{planned}}
	group, reading := errgroup.WithContext(ctx)
	group.SetLimit(st.workers)
	for _, split := range splits {
		if wanted(split) {
			group.Go(func() error {
				_, err := aside.RunSplit(reading, plan, 0, split)
				return err
			})
		}
	}
	return group.Wait()
}

// withRepeatedHour widens an increment that begins near a change of the clocks, since an earlier one
// may have delivered the same wall clocks.
func withRepeatedHour(r *connector.Range, zone *time.Location) *connector.Range {
	const reach = 2 * time.Hour // the largest shift of any zone's summer time
	if r == nil || r.From.Kind() != record.KindInstant {
		return r
	}
	from, _ := r.From.Time() // it is an instant
	changed, _ := from.Add(reach).In(zone).ZoneBounds()
	if changed.Before(from.Add(-reach)) {
		return r
	}
	return &connector.Range{Column: r.Column, From: record.Instant(changed.Add(-reach)), To: r.To}
}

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
	"github.com/rowhaul/haul/internal/pipe"
	"github.com/rowhaul/haul/internal/step"
	"github.com/rowhaul/haul/internal/verify"
	"github.com/rowhaul/haul/record"
	"github.com/rowhaul/haul/run"
)

// checkKeys refuses a load in which two of the source's keys become one in a target that merges, as
// '1' and '01' do in a column of integers. Where the types allow for that, it reads the source an extra time.
// A check during the copy would miss the rows that another process has written.
func (s *Session) checkKeys(ctx context.Context, stream int, planned run.StreamPlan, targets []connector.Target) error {
	st, schema := s.streams[stream], planned.Load.Schema
	key := st.sourceKey(planned)
	if s.job.SharedTargets || key == nil || !st.Reads.Traits().Replayable || len(targets) == 0 || targets[0].Merging == nil {
		return nil
	}
	target := targets[0]
	merging, err := step.Call(ctx, st.Limit, target.Merging)
	if err != nil {
		return fmt.Errorf("writer: %w", err)
	}
	outside := func(column int) bool { return column < 0 || column >= len(schema) }
	if len(merging.Columns) != len(schema) || slices.ContainsFunc(merging.Key, outside) {
		return errors.New("writer: its account of how rows merge does not fit the load's columns")
	}
	for i, from := range schema {
		merging.Columns[i].Kind = cmp.Or(merging.Columns[i].Kind, from.Kind)
	}
	atRisk := false
	for _, i := range key {
		if !slices.Contains(merging.Key, i) {
			return nil // the job merges by another key
		}
		var to record.Column
		if i < len(target.Columns) {
			to = target.Columns[i]
		}
		atRisk = atRisk || schema[i].Key == 0 || !keepsApart(schema[i], to, merging.Columns[i], st.Env.Zone)
	}
	if !atRisk {
		return nil
	}
	st.Env.Logger.Info("reading the source first, to see that its keys stay apart in the target")
	found, err := verify.FindCollision(merging, st.Env, len(targets) > 1, func(to connector.Writer) error { return s.readAhead(ctx, stream, planned, to) })
	if err != nil || found == nil {
		return err
	}
	var names []string
	for _, column := range merging.Key {
		names = append(names, schema[column].Name)
	}
	return fmt.Errorf("two rows would become one in %s, as their keys %.200q and %.200q in %s are both %.200q there: "+
		"give the target's key a type that tells them apart, mend the source, or set sharedTargets if that is meant",
		target.Name, found.First, found.Second, strings.Join(names, " and "), found.Stored)
}

// checkNewKeys is checkKeys for the targets that Prepare has created.
func (s *Session) checkNewKeys(ctx context.Context, plan run.Plan) error {
	for i, st := range s.streams {
		planned := plan.Streams[i]
		if !planned.KeysUnchecked {
			continue
		}
		targets, err := step.Call(ctx, st.Limit, func(ctx context.Context) ([]connector.Target, error) {
			return st.Writes.Targeter.Targets(ctx, planned.Load)
		})
		if err != nil {
			return st.Wrap(fmt.Errorf("writer: %w", err))
		}
		if err := s.checkKeys(ctx, i, planned, slices.DeleteFunc(targets, func(t connector.Target) bool { return t.Bystander })); err != nil {
			return st.Wrap(err)
		}
	}
	return nil
}

// sourceKey returns where the load has the source's key, if it has it whole. A column that a transform has changed counts too.
func (st *stream) sourceKey(planned run.StreamPlan) (key []int) {
	schema := planned.Load.Schema
	names := schema.Key()
	if names == nil {
		if _, partial := connector.ColumnsRead(planned.Source, st.Env, st.Transforms...); partial {
			names = planned.Source.Key()
		}
	}
	for _, name := range names {
		key = append(key, schema.Index(name))
	}
	if slices.Contains(key, -1) {
		return nil
	}
	return key
}

// keepsApart reports whether the types alone show that different values stay different.
func keepsApart(from, to record.Column, form connector.Form, zone *time.Location) bool {
	text := func(kind record.Kind) bool { return kind == record.KindString || kind == record.KindBytes }
	number := func(kind record.Kind) bool { return kind == record.KindLong || kind == record.KindDecimal }
	converts := form.Normalize != nil || form.Stored != nil
	switch {
	case from.Kind == record.KindNull || from.Parsed:
		return false
	case to.Native.Type != "" && strings.EqualFold(from.Native.Type, to.Native.Type):
		return true
	case text(from.Kind):
		return text(form.Kind) && !converts
	case from.Kind == record.KindLong && (form.Kind == record.KindLong || form.Kind == record.KindString):
		return true
	case converts && !pipe.HoldsAll(from, to): // the job may round
		return false
	case from.Zoned:
		return form.Kind == record.KindInstant
	case from.Kind.HasDay() && form.Kind.HasDay() && (from.Kind == record.KindInstant) != (form.Kind == record.KindInstant):
		start, end := time.Now().In(zone).ZoneBounds()
		return start.IsZero() && end.IsZero() // no hour is repeated or skipped
	}
	return from.Kind == form.Kind || number(from.Kind) && number(form.Kind) || from.Kind.HasDay() && form.Kind.HasDay()
}

// readAhead gives a writer the rows of a stream's splits. It starts a reader of its own, which leaves the copy's snapshot alone.
func (s *Session) readAhead(ctx context.Context, stream int, planned run.StreamPlan, to connector.Writer) (err error) {
	st := s.streams[stream]
	ahead, err := Start(ctx, Job{
		Streams: []connector.Stream{{Name: planned.Name, Reader: s.job.Streams[stream].Reader, Transforms: st.Transforms, Writer: to}},
		Workers: st.workers, ErrorLimit: run.ErrorLimit{Fraction: 1}, Limiter: s.job.Limiter, Retry: s.job.Retry, StallTimeout: s.job.StallTimeout,
		Zone: s.env.Zone, Notation: s.env.Notation, Round: st.Env.Round,
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, ahead.Close(ctx)) }()
	defer ahead.endSplits()
	planned.Load.Resumable, planned.Load.Verify = false, false
	if wider := withRepeatedHour(st.increment, s.env.Zone); wider != nil {
		if planned.Splits, err = ahead.streams[0].split(ctx, connector.SplitRequest{Count: st.workers, Range: wider}); err != nil {
			return err
		}
	}
	plan := run.Plan{Version: planVersion, RunID: ahead.env.RunID, Streams: []run.StreamPlan{planned}}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(st.workers)
	for _, split := range planned.Splits {
		group.Go(func() error {
			_, err := ahead.RunSplit(ctx, plan, 0, split)
			return err
		})
	}
	return group.Wait()
}

// withRepeatedHour widens an increment that begins near a change of the clocks, since an earlier one
// may have delivered the same wall clocks. It returns nil for any other.
func withRepeatedHour(r *connector.Range, zone *time.Location) *connector.Range {
	const reach = 2 * time.Hour // the largest shift of any zone's summer time
	if r == nil || r.From.Kind() != record.KindInstant {
		return nil
	}
	from, _ := r.From.Time() // it is an instant
	changed, _ := from.Add(reach).In(zone).ZoneBounds()
	if changed.Before(from.Add(-reach)) {
		return nil
	}
	return &connector.Range{Column: r.Column, From: record.Instant(changed.Add(-reach)), To: r.To}
}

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
	keys := st.sourceKeys(planned)
	if s.job.SharedTargets || keys == nil || !st.Reads.Traits().Replayable || len(targets) == 0 || targets[0].Merging == nil {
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
	held := make(record.Schema, len(schema))
	copy(held, target.Columns)
	for i, from := range schema {
		merging.Columns[i].Kind = cmp.Or(merging.Columns[i].Kind, from.Kind)
	}
	keys = slices.DeleteFunc(keys, func(key []keyPart) bool {
		return slices.ContainsFunc(key, func(p keyPart) bool { return !slices.Contains(merging.Key, p.at) })
	})
	atRisk := func(p keyPart) bool {
		return p.changed || !keepsApart(schema[p.at], held[p.at], merging.Columns[p.at], st.Env.Zone)
	}
	// With none left, the job merges by a key of its own choice.
	if len(keys) == 0 || slices.ContainsFunc(keys, func(key []keyPart) bool { return !slices.ContainsFunc(key, atRisk) }) {
		return nil
	}
	st.Env.Logger.Info("reading the source first, to see that its keys stay apart in the target")
	found, err := verify.FindCollision(merging, planned.Load, st.Env, len(targets) > 1, func(to connector.Writer) error { return s.readAhead(ctx, stream, planned, to) })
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

// keyPart is where the load has a column of one of the source's keys, and whether a transform has changed it.
type keyPart struct {
	at      int
	changed bool
}

// sourceKeys returns the primary and unique keys of the source that the load has whole.
func (st *stream) sourceKeys(planned run.StreamPlan) (keys [][]keyPart) {
	source, schema := planned.Source, planned.Load.Schema
	if _, partial := connector.ColumnsRead(source, st.Env, st.Transforms...); !partial {
		source = schema // only the transforms know what has become of the columns
	}
	add := func(inKey func(record.Column) bool) {
		var key []keyPart
		for i, column := range source[:min(len(source), len(schema))] {
			if inKey(column) {
				key = append(key, keyPart{i, typeOf(column) != typeOf(schema[i])})
			}
		}
		if key != nil {
			keys = append(keys, key)
		}
	}
	if source.Key() != nil {
		add(func(c record.Column) bool { return c.Key > 0 })
	}
	for bit := uint32(1); bit != 0; bit <<= 1 {
		add(func(c record.Column) bool { return c.Unique&bit != 0 })
	}
	return keys
}

// keepsApart reports whether the types alone show that different values stay different.
func keepsApart(from, to record.Column, form connector.Form, zone *time.Location) bool {
	text := func(kind record.Kind) bool { return kind == record.KindString || kind == record.KindBytes }
	number := func(kind record.Kind) bool { return kind == record.KindLong || kind == record.KindDecimal }
	converts := form.Normalize != nil || form.Stored != nil
	switch {
	case from.Ambiguous:
		return false
	case from.Kind == record.KindNull: // a store that declares such a column says if it mixes types
		return from.Native.Verbatim || from.Native.Type != "" && (text(form.Kind) || form.Kind == record.KindNull)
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

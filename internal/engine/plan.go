package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/pipe"
	"github.com/rowhaul/haul/internal/step"
	"github.com/rowhaul/haul/internal/verify"
	"github.com/rowhaul/haul/run"
)

const (
	planVersion = 1
	// deferredVersion is that of a plan with pending streams, which an earlier release would take for prepared.
	deferredVersion = 2
)

// Plan splits and checks every stream, and changes nothing.
func (s *Session) Plan(ctx context.Context) (run.Plan, error) {
	plan := run.Plan{Version: planVersion, RunID: s.env.RunID}
	if s.only != allStreams {
		return plan, errOneStream
	}
	streams := make([]run.StreamPlan, len(s.streams))
	err := s.each(s.toAsk, func(i int, st *stream) (err error) {
		if streams[i], err = s.planStream(ctx, st); err == nil {
			st.Env.Logger.Debug("planned", "columns", len(streams[i].Source), "splits", len(streams[i].Splits))
		}
		return err
	})
	if err != nil {
		return plan, err
	}
	triggers := slices.ContainsFunc(s.streams, func(st *stream) bool {
		return slices.ContainsFunc(st.Targets, func(t connector.Target) bool { return t.Triggers })
	})
	for i, tied := range s.ties() {
		streams[i].Name, streams[i].After = s.streams[i].Name, tied.parents
		streams[i].Load.Verify = streams[i].Load.Verify || triggers && s.streams[i].Writes.Mirrorer != nil
	}
	plan.Streams = streams
	if err := s.checkTogether(ctx, plan); err != nil {
		return plan, err
	}
	return plan, s.checkEmpty(ctx)
}

func (s *Session) planStream(ctx context.Context, st *stream) (planned run.StreamPlan, err error) {
	load := connector.Load{Tables: 1, Resumable: s.job.Resumable, Verify: s.job.Verify, MayStage: true}
	if planned.Source, load.Schema, err = st.schemas(ctx); err != nil {
		return planned, err
	}
	if err := st.LearnSources(ctx); err != nil {
		return planned, err
	}
	if load.Table, err = st.describeTable(ctx, planned.Source); err != nil {
		return planned, err
	}
	st.joined, load.ByName = true, st.Reads.Traits().AllColumns
	request := st.fitted(connector.SplitRequest{Count: st.workers, MaxRows: s.job.SplitRows, Resumable: s.job.Resumable})
	if st.Incremental.Column != "" {
		if request.Range, err = st.inc.Plan(ctx, planned.Source); err != nil {
			return planned, fmt.Errorf("incremental load: %w", err)
		}
	}
	if planned.Splits, err = st.split(ctx, request); err != nil {
		return planned, err
	}
	for _, split := range planned.Splits {
		load.Tables = max(load.Tables, split.Table+1)
	}
	if reads := st.Reads.Traits().Identity; reads != "" {
		load.Job = pipe.ShortHash(fmt.Sprintf("%q %q %q %v", reads, st.Writes.Traits().Identity, s.job.Fingerprint, request.Range))
	}
	if err := st.checkLoad(ctx, load); err != nil {
		return planned, err
	}
	if err := s.checkMirror(ctx, st, load); err != nil {
		return planned, err
	}
	merged := st.Writes.Traits().Keyed || slices.ContainsFunc(st.Targets, func(t connector.Target) bool { return t.Effect == connector.Merges })
	planned.Load, planned.Merged, planned.Narrow = load, &merged, pipe.NarrowColumns(load.Schema, st.Targets)
	if merged && load.Tables > len(st.Targets) && !s.job.SharedTargets {
		if err := st.checkShards(ctx, load.Schema); err != nil {
			return planned, err
		}
	}

	// The writer's check needs the number of tables, so what depends on the targets takes a second cut.
	final := st.fitted(request)
	if st.inc.Increment != nil {
		changed, err := st.inc.PlanForTarget(ctx, load)
		if err != nil {
			return planned, fmt.Errorf("incremental load: %w", err)
		}
		final.Range = cmp.Or(changed, final.Range)
	}
	if len(planned.Splits) > load.Tables {
		final.InOrder = merged && st.mergesOwnRows(load.Schema)
		if st.readsOwnTarget() {
			final.Count, final.MaxRows = 1, 0
		}
	}
	if final != request {
		planned.Splits, err = st.split(ctx, final)
	}
	return planned, err
}

// fitted adjusts a request to what the writer is known to want.
func (st *stream) fitted(request connector.SplitRequest) connector.SplitRequest {
	switch traits := st.Writes.Traits(); {
	case traits.OneSplit:
		request.Count, request.MaxRows = 1, 0
	case traits.MaxSplitRows > 0:
		request.MaxRows = min(cmp.Or(request.MaxRows, traits.MaxSplitRows), traits.MaxSplitRows)
	}
	return request
}

func (st *stream) split(ctx context.Context, request connector.SplitRequest) ([]connector.Split, error) {
	splits, err := step.Call(ctx, st.Limit, func(ctx context.Context) ([]connector.Split, error) {
		return planSplits(ctx, st.Reads.Splitter, request)
	})
	if err != nil {
		return nil, fmt.Errorf("reader: %w", err)
	}
	return splits, nil
}

func (st *stream) checkLoad(ctx context.Context, load connector.Load) error {
	if checker := st.Writes.Checker; checker != nil {
		if err := st.Limit.Do(ctx, func(ctx context.Context) error { return checker.Check(ctx, load) }); err != nil {
			return fmt.Errorf("writer: %w", err)
		}
	}
	if err := st.checkPromises(load); err != nil {
		return err
	}
	if err := st.LearnTargets(ctx, load); err != nil {
		return err
	}
	return st.checkDrained(ctx)
}

// checkPromises follows the writer's Check, where it learns its traits.
func (st *stream) checkPromises(load connector.Load) error {
	switch {
	case load.Resumable && !st.Reads.Traits().Replayable:
		return errors.New("the run could not be resumed: the reader cannot give a split's rows a second time")
	case load.Resumable && st.Writes.Resumer == nil && !st.Writes.Traits().Keyed:
		return errors.New("the run could not be resumed without doubling rows: the writer neither marks nor stages its commits, nor replaces rows by key")
	case load.Verify && st.Writes.Verifier == nil:
		return verify.ErrUnsupported
	}
	return nil
}

var errOneStream = errors.New("a session of JoinStream can only run that stream's splits")

func (s *Session) checkPlan(plan run.Plan) error {
	if s.only != allStreams {
		return errOneStream
	}
	return s.matchPlan(plan)
}

func (s *Session) matchPlan(plan run.Plan) error {
	switch {
	case plan.Version != planVersion && plan.Version != deferredVersion:
		return fmt.Errorf("the plan has version %d, and this release reads version %d", plan.Version, deferredVersion)
	case plan.RunID != s.env.RunID:
		return fmt.Errorf("the plan belongs to run %s: set Job.RunID to take part in it", plan.RunID)
	case len(plan.Streams) != len(s.streams):
		return fmt.Errorf("the plan has %d streams and the job has %d", len(plan.Streams), len(s.streams))
	}
	for i, st := range s.streams {
		if name := plan.Streams[i].Name; name != st.Name { // the rest may be changing, as a stream is prepared
			return fmt.Errorf("the plan has the stream %q where the job has %q", name, st.Name)
		}
	}
	return nil
}

func planSplits(ctx context.Context, splitter connector.Splitter, req connector.SplitRequest) ([]connector.Split, error) {
	if splitter == nil {
		return []connector.Split{{ID: "0"}}, nil
	}
	given, err := splitter.Split(ctx, req)
	if err != nil {
		return nil, err
	}
	splits := make([]connector.Split, len(given))
	seen := make(map[string]bool, len(given))
	for i, split := range given {
		split.Index = i
		if split.ID == "" {
			split.ID = strconv.Itoa(i)
		}
		switch {
		case seen[split.ID]:
			return nil, fmt.Errorf("two splits have the ID %q", split.ID)
		case split.Table < 0:
			return nil, fmt.Errorf("split %s has a negative table index", split.ID)
		case len(split.Body) > 0 && !json.Valid(split.Body):
			return nil, fmt.Errorf("the body of split %s is not JSON", split.ID)
		}
		seen[split.ID] = true
		splits[i] = split
	}
	return splits, nil
}

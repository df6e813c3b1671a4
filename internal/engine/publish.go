package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/step"
	"github.com/rowhaul/haul/run"
)

// Verify makes the checks that come before Publish.
func (s *Session) Verify(ctx context.Context, plan run.Plan, results []run.Result) (run.Plan, error) {
	s.endSplits()
	if err := s.checkPlan(plan); err != nil {
		return plan, err
	}
	ordered, err := inPlanOrder(plan, results)
	if err != nil {
		return plan, err
	}
	if at := slices.IndexFunc(plan.Streams, func(planned run.StreamPlan) bool { return planned.Pending }); at >= 0 {
		return plan, s.streams[at].Wrap(ErrPending)
	}
	report := s.report(plan, results)
	if err := errors.Join(s.explainLimit(s.checkLimit(plan, report, ordered)), context.Cause(ctx)); err != nil {
		return plan, err
	}
	if err := s.checkKeysAfter(ctx, plan, report); err != nil {
		return plan, err
	}
	if err := s.checkCounts(ctx, plan, ordered); err != nil {
		return plan, err
	}
	all, each := expectations{}, make([]*expectation, len(s.streams))
	err = s.each(s.toAsk, func(i int, st *stream) (err error) {
		each[i], err = st.expect(ctx, plan.Streams[i].Load, ordered[i], false)
		return err
	})
	if err != nil {
		return plan, err
	}
	for _, expected := range each {
		all.add(expected)
	}
	toRead := func(i int) int { // a target is read back in about as many splits as it was written in
		return max(s.toAsk(i), len(ordered[i]), shareIf(len(all[s.streams[i].Writes.Traits().Identity]) < 2))
	}
	if err := s.each(toRead, func(i int, _ *stream) error { return all.check(ctx, each[i]) }); err != nil {
		return plan, err
	}
	if plan, err = s.deleteGone(ctx, plan, ordered); err != nil {
		return plan, err
	}
	plan.Verified = true
	return plan, nil
}

// Publish finishes the targets.
func (s *Session) Publish(ctx context.Context, plan run.Plan, results []run.Result) (run.Report, error) {
	s.endSplits()
	if err := s.checkPlan(plan); err != nil {
		return run.Report{}, err
	}
	ordered, err := inPlanOrder(plan, results)
	if err != nil {
		return run.Report{RunID: plan.RunID}, errors.Join(err, s.undo(ctx, plan, everyStream))
	}
	if err = s.lock(ctx, plan); err == nil && !plan.Verified {
		plan, err = s.Verify(ctx, plan, results)
	}
	report := s.report(plan, results)
	if err != nil {
		return report, errors.Join(err, s.undo(ctx, plan, everyStream))
	}

	// The grace is for ending a publish, and would be too short for one that had yet to switch its tables.
	if cause := context.Cause(ctx); cause != nil && slices.ContainsFunc(s.streams, func(st *stream) bool { return st.Writes.Switcher != nil }) {
		return report, errors.Join(cause, s.undo(ctx, plan, everyStream))
	}
	ctx, cancel := withGrace(ctx)
	defer cancel(nil)
	if err = s.switchAll(ctx, plan, ordered, report); err == nil {
		err = s.checkMirrors(ctx, plan, ordered)
	}
	if err != nil {
		return report, errors.Join(err, s.undo(ctx, plan, everyStream))
	}
	if err := s.publishAll(ctx, plan, ordered, report.Streams); err != nil {
		return report, err
	}
	if report.Rejected > 0 {
		s.env.Logger.Warn("bad rows were left out of the target", "rejected", report.Rejected, "read", report.Read)
	}
	return report, nil
}

// publishAll notes in the reports how far each stream has come, and undoes those that it has not begun if one fails.
func (s *Session) publishAll(ctx context.Context, plan run.Plan, ordered [][]run.Result, reports []run.StreamReport) error {
	all, begun, published := s.ties(), make([]bool, len(s.streams)), expectations{}
	free := func(i int) bool {
		return !all[i].shared && s.streams[i].Every(func(t connector.Target) bool { return t.LocalPublish })
	}
	share := func(i int) int {
		if plan.Streams[i].Load.Verify { // it may be read back
			return max(shareIf(free(i)), len(ordered[i]))
		}
		return shareIf(free(i))
	}
	err := s.each(share, func(i int, st *stream) error {
		load := plan.Streams[i].Load
		if err := s.checkLocks(ctx, st.Targets); err != nil {
			return err
		}
		begun[i] = true
		st.tracer.note(func(t *Trace) { t.Publishing = true })
		if publisher := st.Writes.Publisher; publisher != nil {
			if err := st.Limit.Do(ctx, func(ctx context.Context) error { return publisher.Publish(ctx, load, receiptsOf(ordered[i])) }); err != nil {
				return fmt.Errorf("publish: %w", err)
			}
		}
		if err := s.checkLocks(ctx, st.Targets); err != nil { // another run may have got in while this one was frozen
			return err
		}
		reports[i].Published = true
		expected, err := st.expect(ctx, load, ordered[i], true)
		if err != nil {
			return err
		}
		others := published
		if free(i) {
			others = expectations{}
		}
		others.add(expected)
		err = others.check(ctx, expected)
		reports[i].Verified = err == nil && load.Verify
		return err
	})
	if err != nil {
		return errors.Join(err, s.undo(ctx, plan, func(i int) bool { return !begun[i] }))
	}
	return nil
}

// switchAll has the writers show what they have staged.
func (s *Session) switchAll(ctx context.Context, plan run.Plan, ordered [][]run.Result, report run.Report) error {
	var switched []*stream
	fail := func(st *stream, err error) error {
		joint, isJoint := errors.AsType[step.JointError](err)
		var names []string
		for _, other := range switched {
			for _, t := range other.Targets {
				if t.Staged && !slices.Contains(joint.For, other.Writes.Switcher) {
					names = append(names, t.Name)
				}
			}
		}
		if names != nil {
			err = fmt.Errorf("%w (the new rows may show already in %s)", err, someOf(names))
		}
		if isJoint {
			return err
		}
		return st.Wrap(err)
	}
	for i, st := range s.streams {
		switcher := st.Writes.Switcher
		if switcher == nil {
			continue
		}
		if err := s.checkLocks(ctx, st.Targets); err != nil {
			return fail(st, err)
		}
		st.tracer.note(func(t *Trace) { t.Publishing = true })
		staged := connector.Staged{Receipts: receiptsOf(ordered[i]), Written: report.Streams[i].Written, Deleted: plan.Streams[i].Deleted}
		if err := st.Limit.Do(ctx, func(ctx context.Context) error { return switcher.Switch(ctx, plan.Streams[i].Load, staged) }); err != nil {
			return fail(st, fmt.Errorf("publish: %w", err))
		}
		switched = append(switched, st)
	}
	return nil
}

// Rollback undoes what it can of a prepared run.
func (s *Session) Rollback(ctx context.Context, plan run.Plan) error {
	if err := s.checkPlan(plan); err != nil {
		return err
	}
	return s.rollback(ctx, plan, everyStream)
}

// Forget removes the markers of a resumable run that is over.
func (s *Session) Forget(ctx context.Context, plan run.Plan) error {
	if err := s.checkPlan(plan); err != nil {
		return err
	}
	return s.cleanUp(func(i int, st *stream) error { return st.forget(ctx, plan.Streams[i].Load) })
}

// cleanUp takes every stream through a step, whichever fail.
func (s *Session) cleanUp(do func(i int, st *stream) error) error {
	errs := make([]error, len(s.streams))
	err := s.each(s.toPrepare(s.ties()), func(i int, st *stream) error {
		errs[i] = st.Wrap(do(i, st))
		return nil
	})
	return errors.Join(append(errs, err)...)
}

func (st *stream) forget(ctx context.Context, load connector.Load) error {
	resumer := st.Writes.Resumer
	if resumer == nil || !load.Resumable {
		return nil
	}
	return step.CleanUp(ctx, func(ctx context.Context) error { return resumer.Forget(ctx, load) })
}

func everyStream(int) bool { return true }

// undo follows a failure. A resumable run keeps its work.
func (s *Session) undo(ctx context.Context, plan run.Plan, chosen func(stream int) bool) error {
	if s.job.Resumable {
		return nil
	}
	return s.rollback(ctx, plan, chosen)
}

func (s *Session) rollback(ctx context.Context, plan run.Plan, chosen func(stream int) bool) error {
	s.endSplits()
	return s.cleanUp(func(i int, st *stream) error {
		if !chosen(i) || plan.Streams[i].Pending {
			return nil
		}
		return st.rollback(ctx, plan.Streams[i].Load)
	})
}

func (st *stream) rollback(ctx context.Context, load connector.Load) error {
	if publisher := st.Writes.Publisher; publisher != nil {
		if err := step.CleanUp(ctx, func(ctx context.Context) error { return publisher.Rollback(ctx, load) }); err != nil {
			return fmt.Errorf("roll back: %w", err)
		}
	}
	return nil
}

func receiptsOf(results []run.Result) []connector.Receipt {
	receipts := make([]connector.Receipt, len(results))
	for i, result := range results {
		receipts[i] = result.Receipt
	}
	return receipts
}

// splitKey finds a split in a plan.
type splitKey struct{ stream, split int }

// inPlanOrder sorts results by stream and split, and requires one commit for each.
func inPlanOrder(plan run.Plan, results []run.Result) ([][]run.Result, error) {
	missing := map[splitKey]bool{}
	ordered := make([][]run.Result, len(plan.Streams))
	for i, planned := range plan.Streams {
		ordered[i] = make([]run.Result, len(planned.Splits))
		for j := range planned.Splits {
			missing[splitKey{i, j}] = true
		}
	}
	for _, result := range results {
		at := splitKey{result.Stream, result.Split}
		if !missing[at] || !result.Committed {
			return nil, fmt.Errorf("the result of split %d in stream %d is repeated, not committed or not in the plan", at.split, at.stream)
		}
		delete(missing, at)
		ordered[at.stream][at.split] = result
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("%d splits have no result", len(missing))
	}
	return ordered, nil
}

func (s *Session) report(plan run.Plan, results []run.Result) run.Report {
	report := run.Report{RunID: plan.RunID, Streams: make([]run.StreamReport, len(s.streams))}
	for _, result := range results {
		stream := &report.Streams[result.Stream]
		stream.Add(result.Stats)
		report.Add(result.Stats)
		if result.Committed {
			stream.Committed++
		}
	}
	for i, st := range s.streams {
		stream := &report.Streams[i]
		stream.Name, stream.Splits = st.Name, len(plan.Streams[i].Splits)
		stream.Deleted = plan.Streams[i].Deleted
		report.Deleted += stream.Deleted
		reader := st.Reads.Traits()
		stream.Snapshot = reader.Snapshot && (stream.Retries == 0 || reader.SnapshotHeld) && stream.Resumed == 0
	}
	return report
}

package engine

import (
	"context"
	"errors"
	"fmt"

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
	for i, st := range s.streams {
		if each[i], err = st.expect(ctx, plan.Streams[i].Load, ordered[i], false); err != nil {
			return plan, st.Wrap(err)
		}
		all.add(each[i])
	}
	for i, st := range s.streams {
		if err := all.check(ctx, each[i]); err != nil {
			return plan, st.Wrap(err)
		}
	}
	if plan, err = s.deleteGone(ctx, plan, ordered); err != nil {
		return plan, err
	}
	plan.Verified = true
	return plan, nil
}

// Publish finishes the targets in order.
func (s *Session) Publish(ctx context.Context, plan run.Plan, results []run.Result) (run.Report, error) {
	s.endSplits()
	if err := s.checkPlan(plan); err != nil {
		return run.Report{}, err
	}
	ordered, err := inPlanOrder(plan, results)
	if err != nil {
		return run.Report{RunID: plan.RunID}, errors.Join(err, s.undo(ctx, plan, 0, len(s.streams)))
	}
	if err = s.lock(ctx, plan); err == nil && !plan.Verified {
		plan, err = s.Verify(ctx, plan, results)
	}
	report := s.report(plan, results)
	if err != nil {
		return report, errors.Join(err, s.undo(ctx, plan, 0, len(s.streams)))
	}

	ctx, cancel := withGrace(ctx)
	defer cancel(nil)
	for _, st := range s.streams {
		st.tracer.note(func(t *Trace) { t.Publishing = true })
	}
	if err := s.switchAll(ctx, plan, ordered, report); err != nil {
		return report, errors.Join(err, s.undo(ctx, plan, 0, len(s.streams)))
	}
	published := expectations{}
	for i, st := range s.streams {
		load := plan.Streams[i].Load
		if err := s.checkLocks(ctx, st.Targets); err != nil {
			return report, errors.Join(st.Wrap(err), s.undo(ctx, plan, i, len(s.streams)))
		}
		if publisher := st.Writes.Publisher; publisher != nil {
			if err := st.Limit.Do(ctx, func(ctx context.Context) error { return publisher.Publish(ctx, load, receiptsOf(ordered[i])) }); err != nil {
				return report, errors.Join(st.Wrap(fmt.Errorf("publish: %w", err)), s.undo(ctx, plan, i+1, len(s.streams)))
			}
		}
		if err := s.checkLocks(ctx, st.Targets); err != nil { // another run may have got in while this one was frozen
			return report, errors.Join(st.Wrap(err), s.undo(ctx, plan, i+1, len(s.streams)))
		}
		report.Streams[i].Published = true
		expected, err := st.expect(ctx, load, ordered[i], true)
		published.add(expected)
		if err == nil {
			err = published.check(ctx, expected)
		}
		if err != nil {
			return report, errors.Join(st.Wrap(err), s.undo(ctx, plan, i+1, len(s.streams)))
		}
		report.Streams[i].Verified = load.Verify
	}
	if report.Rejected > 0 {
		s.env.Logger.Warn("bad rows were left out of the target", "rejected", report.Rejected, "read", report.Read)
	}
	return report, nil
}

// switchAll has the writers show what they have staged.
func (s *Session) switchAll(ctx context.Context, plan run.Plan, ordered [][]run.Result, report run.Report) error {
	for i, st := range s.streams {
		switcher := st.Writes.Switcher
		if switcher == nil {
			continue
		}
		if err := s.checkLocks(ctx, st.Targets); err != nil {
			return st.Wrap(err)
		}
		staged := connector.Staged{Receipts: receiptsOf(ordered[i]), Written: report.Streams[i].Written, Deleted: plan.Streams[i].Deleted}
		if err := st.Limit.Do(ctx, func(ctx context.Context) error { return switcher.Switch(ctx, plan.Streams[i].Load, staged) }); err != nil {
			return st.Wrap(fmt.Errorf("publish: %w", err))
		}
	}
	return nil
}

// Rollback undoes what it can of a prepared run.
func (s *Session) Rollback(ctx context.Context, plan run.Plan) error {
	if err := s.checkPlan(plan); err != nil {
		return err
	}
	return s.rollback(ctx, plan, 0, len(s.streams))
}

// Forget removes the markers of a resumable run that is over.
func (s *Session) Forget(ctx context.Context, plan run.Plan) error {
	if err := s.checkPlan(plan); err != nil {
		return err
	}
	var errs []error
	for i, st := range s.streams {
		errs = append(errs, st.forget(ctx, plan.Streams[i].Load))
	}
	return errors.Join(errs...)
}

func (st *stream) forget(ctx context.Context, load connector.Load) error {
	resumer := st.Writes.Resumer
	if resumer == nil || !load.Resumable {
		return nil
	}
	return st.Wrap(step.CleanUp(ctx, func(ctx context.Context) error { return resumer.Forget(ctx, load) }))
}

// undo follows a failure. A resumable run keeps its work.
func (s *Session) undo(ctx context.Context, plan run.Plan, from, to int) error {
	if s.job.Resumable {
		return nil
	}
	return s.rollback(ctx, plan, from, to)
}

func (s *Session) rollback(ctx context.Context, plan run.Plan, from, to int) error {
	s.endSplits()
	var errs []error
	for i := from; i < to; i++ {
		st := s.streams[i]
		if publisher := st.Writes.Publisher; publisher != nil {
			if err := step.CleanUp(ctx, func(ctx context.Context) error { return publisher.Rollback(ctx, plan.Streams[i].Load) }); err != nil {
				errs = append(errs, st.Wrap(fmt.Errorf("roll back: %w", err)))
			}
		}
	}
	return errors.Join(errs...)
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

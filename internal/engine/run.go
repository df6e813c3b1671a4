package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/pipe"
	"github.com/rowhaul/haul/internal/state"
	"github.com/rowhaul/haul/run"
)

// Run takes a job through all its steps.
func Run(ctx context.Context, job Job) (report run.Report, err error) {
	started := time.Now()
	defer func() { report.Started, report.Elapsed = started, time.Since(started) }()
	if (job.Resumable || job.Distributed) && job.State == nil {
		return run.Report{}, errors.New("a Resumable job needs State to be run")
	}
	repeatable := true
	err = withJournal(ctx, job, func(journal *state.Journal) error {
		pass := func(session *Session) (err error) {
			earlier := report
			report, err = session.run(ctx, journal, started)
			if err != nil && !errors.Is(err, errAgain) {
				repeatable, err = session.explainFailure(ctx, session.plan, &report, err)
			}
			include(&report, earlier)
			return err
		}
		err := withSession(ctx, job, journal, pass)
		if errors.Is(err, errAgain) {
			err = withSession(ctx, job, journal, pass)
		}
		return err
	})
	if cause := context.Cause(ctx); cause != nil && errors.Is(err, cause) { // a cause of the caller's own has no class
		report.Retryable = repeatable && Transient(errors.Join(err, ctx.Err()))
	} else {
		report.Retryable = repeatable && Transient(err)
	}
	return report, err
}

func (s *Session) runPhases(ctx context.Context, journal *state.Journal, started time.Time) (run.Report, error) {
	if err := s.begin(ctx, journal); err != nil {
		return run.Report{RunID: s.env.RunID}, err
	}
	saved := journal.Run
	copiedEarlier := saved.Phase != run.PhaseCopying
	if saved.Phase == run.PhaseCopying {
		stopProgress := s.reportProgress(saved, started)
		results, err := s.runAll(ctx, journal)
		if err = errors.Join(err, stopProgress()); err == nil {
			saved.Plan, err = s.Verify(ctx, saved.Plan, results)
		}
		if err != nil {
			return s.report(saved.Plan, results), errors.Join(err, s.undo(ctx, saved.Plan, everyStream))
		}
		saved.Results, saved.Held = results, nil
		for _, st := range s.streams {
			saved.Held = append(saved.Held, st.held)
		}
		if err := journal.Enter(ctx, run.PhasePublishing); err != nil {
			return s.report(saved.Plan, results), err
		}
	}
	if saved.Phase == run.PhasePublishing && copiedEarlier {
		if err := s.checkMirrorsKept(ctx, saved.Plan, saved.Results); err != nil {
			return s.report(saved.Plan, saved.Results), err
		}
	}
	if saved.Phase == run.PhasePublishing {
		report, err := s.Publish(ctx, saved.Plan, saved.Results)
		if err != nil {
			return report, err
		}
		for i, st := range s.streams {
			if err := st.inc.NoteDelivery(ctx, report.Streams[i].Written); err != nil {
				return report, st.Wrap(err)
			}
		}
		if err := s.noteStamps(ctx); err != nil {
			return report, err
		}
	}
	report := s.report(saved.Plan, saved.Results)
	for i := range report.Streams {
		report.Streams[i].Published, report.Streams[i].Verified = true, saved.Plan.Streams[i].Load.Verify
	}
	if copiedEarlier {
		if err := s.checkStillHeld(ctx, saved, report); err != nil {
			return report, err
		}
	}
	if err := s.end(ctx, journal, run.PhasePublished); err != nil {
		return report, fmt.Errorf("the copy is complete, but running it again must first finish the state: %w", err)
	}
	for i, st := range s.streams {
		if st.Every(pipe.Swapped) { // a run that took over while this one was frozen may have stopped halfway
			if err := s.checkLocks(ctx, st.Targets); err != nil {
				return report, st.Wrap(err)
			}
		}
		if st.inc.Increment != nil {
			report.Streams[i].Owed = journal.Watermarks[st.Name].OwedRows()
		}
		if owed := report.Streams[i].Owed; owed > 0 {
			st.Env.Logger.Warn("bad rows are still owed to the target, and the next run tries them again", "rows", owed)
		}
	}
	return report, nil
}

// runAll runs the plan's splits on the job's workers, until all have committed or one has failed.
func (s *Session) runAll(ctx context.Context, journal *state.Journal) ([]run.Result, error) {
	plan, saved := journal.Run.Plan, map[splitKey]*run.Result{}
	for _, result := range journal.Run.Results {
		saved[splitKey{result.Stream, result.Split}] = &result
	}
	type outcome struct {
		stream     int
		split      connector.Split
		result     run.Result
		err        error
		postponed  bool
		faultOrder int64
	}
	var (
		results []run.Result
		unsure  []error
		blamed  rootCause
	)
	working, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	queue, prepare, ended := newSplitQueue(plan, s.streams), s.latePreparers(working, journal), make(chan outcome)
	work := func(o outcome, mayPostpone bool) {
		o.result, o.err = run.Result{Stream: o.stream, Split: o.split.Index}, errors.New("a split's goroutine exited")
		defer func() { ended <- o }()
		earlier := saved[splitKey{o.stream, o.split.Index}]
		err := prepare[o.stream]()
		if err == nil {
			o.result, err = s.runSplit(working, plan, o.stream, o.split, earlier, mayPostpone, &o.faultOrder)
		}
		if err == nil && (earlier == nil || o.result.Resumed == 0) {
			err = journal.Record(ctx, o.result)
		}
		o.err, o.postponed = err, mayPostpone && errors.Is(err, connector.ErrPostponed)
	}
	for running := 0; ; running-- {
		for ; running < s.job.Workers && working.Err() == nil; running++ {
			stream, split, ok := queue.take()
			if !ok {
				break
			}
			go work(outcome{stream: stream, split: split}, len(plan.Streams[stream].Splits) > 1 && !queue.wasPostponed(stream, split))
		}
		if running == 0 {
			break
		}
		o := <-ended
		if o.postponed {
			queue.postpone(o.stream, o.split)
			continue
		}
		queue.done(o.stream)
		results = append(results, o.result)
		if errors.Is(o.err, connector.ErrOutcomeUnknown) {
			unsure = append(unsure, o.err)
			s.streams[o.stream].tracer.noteSplit(o.split.Index, false, true)
		}
		if o.err != nil {
			blamed.consider(cmp.Or(o.faultOrder, s.faults.Add(1)), o.err)
			stop(firstFailure{o.err})
		}
	}
	err := context.Cause(working)
	if err == nil { // streams with no split may still be pending
		for i := 0; err == nil && i < len(prepare); i++ {
			err = prepare[i]()
		}
		return results, err
	}
	// The first failure explains the others, but a commit in doubt or a cancellation is always worth telling.
	err = cmp.Or(blamed.err, err)
	for _, other := range append(unsure, context.Cause(ctx)) {
		if other != nil && !errors.Is(err, other) {
			err = errors.Join(err, other)
		}
	}
	return results, err
}

// include adds the counts of an earlier run that the same call has finished.
func include(r *run.Report, earlier run.Report) {
	r.Add(earlier.Stats)
	named := map[string]*run.StreamReport{}
	for i := range slices.Backward(r.Streams) {
		named[r.Streams[i].Name] = &r.Streams[i]
	}
	for _, part := range earlier.Streams {
		if stream := named[part.Name]; stream != nil {
			stream.Add(part.Stats)
			stream.Splits, stream.Committed, stream.Snapshot = stream.Splits+part.Splits, stream.Committed+part.Committed, false
		}
	}
}

func withSession(ctx context.Context, job Job, j *state.Journal, use func(*Session) error) error {
	var planned []run.StreamPlan
	if j.Run != nil {
		job.RunID, planned = j.Run.Plan.RunID, j.Run.Plan.Streams
	}
	session, err := start(ctx, job, planned, allStreams)
	if err != nil {
		return err
	}
	defer func() {
		// The outcome is final by now, and an error would invite a rerun that doubles the rows.
		if err := session.Close(ctx); err != nil {
			session.env.Logger.Warn("could not close a connector", "error", err)
		}
	}()
	return use(session)
}

// withJournal locks and loads the job's state, and gives it to use.
func withJournal(ctx context.Context, job Job, use func(*state.Journal) error) error {
	if job.State != nil && job.RunID != "" {
		return errors.New("a job with State names its own runs, so that none takes another's markers for its own: leave RunID empty")
	}
	return state.Open(ctx, job.State, use)
}

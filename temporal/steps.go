package temporal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/engine"
)

func (s *steps) plan(ctx context.Context, r request) (result planResult, err error) {
	t := &step{name: "plan", tell: true, final: true}
	err = t.do(ctx, func() error {
		job, err := s.build(ctx, r)
		if err != nil {
			return err
		}
		h := head{Rate: job.Limiter.Rate(), ErrorLimit: job.ErrorLimit}
		session, err := engine.Start(ctx, engine.Job(job))
		if err != nil {
			return err
		}
		err = t.withSession(ctx, session, func() (err error) {
			h.Outline = session.Outline()
			if len(h.Outline.Streams) > maxStreams {
				return fmt.Errorf("the job has more than the limit of %d streams: make it several jobs", maxStreams)
			}
			if h.Plan, err = session.Plan(ctx); err == nil {
				h.Plan, h.Stakes = session.Defer(h.Plan), session.Stakes(h.Plan)
			}
			return err
		})
		if err != nil {
			return err
		}
		pages, err := paginate(h.Plan)
		if err != nil {
			return err
		}
		for i := range h.Plan.Streams {
			for _, split := range h.Plan.Streams[i].Splits {
				h.Work += engine.Work(split)
			}
			h.Splits, h.Plan.Streams[i].Splits = append(h.Splits, len(h.Plan.Streams[i].Splits)), nil
		}
		info := activity.GetInfo(ctx)
		result.Attempt, result.Pages = info.Attempt, len(pages)
		if result.Head, err = h.pack(); err != nil {
			return err
		}
		t.final = false
		for i, page := range pages {
			to := info.WorkflowExecution
			if err := activity.GetClient(ctx).SignalWorkflow(ctx, to.ID, to.RunID, pageSignal, planPage{info.Attempt, i, page}); err != nil {
				return haul.Retryable(err)
			}
		}
		return nil
	})
	return result, err
}

func (s *steps) prepare(ctx context.Context, from setup) (prepared packed[head], err error) {
	t := &step{name: "prepare"}
	err = t.do(ctx, func() error {
		return s.join(ctx, t, from, engine.Join, func(session *engine.Session, h head) (err error) {
			if h.Plan, err = session.Prepare(ctx, h.Plan); err == nil {
				prepared, err = h.pack()
			}
			return err
		})
	})
	return prepared, err
}

func (s *steps) prepareStream(ctx context.Context, r streamRequest) (prepared engine.Prepared, err error) {
	t := &step{name: "prepare"}
	join := func(ctx context.Context, job engine.Job, plan haul.Plan) (*engine.Session, error) {
		return engine.JoinStream(ctx, job, plan, r.Stream)
	}
	err = t.do(ctx, func() error {
		from, err := s.setupOf(ctx, r.Workflow)
		if err != nil {
			return err
		}
		return s.join(ctx, t, from, join, func(session *engine.Session, h head) (err error) {
			t.name = "stream " + h.Outline.Streams[r.Stream].Name + ": " + t.name
			prepared, err = session.PrepareStream(ctx, h.Plan, r.Stream)
			return err
		})
	})
	return prepared, err
}

func (s *steps) split(ctx context.Context, r splitRequest) (result haul.Result, err error) {
	t := &step{name: "split " + r.Split.ID, tell: true, work: engine.Work(r.Split)}
	var job haul.Job
	takeShare := func(ctx context.Context, built engine.Job, plan haul.Plan) (*engine.Session, error) {
		job = haul.Job(built)
		job.Limiter = nil
		if r.Rate != (haul.Rate{}) {
			job.Limiter = haul.NewLimiter(r.Rate)
		}
		if limit, counted := rowLimit(job.ErrorLimit); counted {
			job.ErrorLimit = haul.ErrorLimit{Rows: max(limit-r.Rejected, 0)}
		}
		return engine.JoinStream(ctx, engine.Job(job), plan, r.Stream)
	}
	err = t.do(ctx, func() error {
		from, err := s.setupOf(ctx, r.Workflow)
		if err != nil {
			return err
		}
		from.Late = r.Late
		return s.join(ctx, t, from, takeShare, func(session *engine.Session, h head) (err error) {
			if name := h.Outline.Streams[r.Stream].Name; name != "" {
				t.name = "stream " + name + ": " + t.name
			}
			t.final = true
			if h.Plan.Streams[r.Stream].Pending {
				return engine.ErrPending
			}
			defer reportProgress(job, session)()
			result, err = session.RunSplit(ctx, h.Plan, r.Stream, r.Split)
			return err
		})
	})
	// A commit that a lost worker had made belongs to this run, and not to an earlier one.
	result.Retries, result.Resumed = result.Retries+int(activity.GetInfo(ctx).Attempt)-1, 0
	return result, err
}

// reportProgress tells the job's OnProgress of one split, regularly and once more at stop.
func reportProgress(job haul.Job, session *engine.Session) (stop func()) {
	if job.OnProgress == nil {
		return func() {}
	}
	started := time.Now()
	report := func() {
		p := session.Progress(1)
		p.Elapsed = time.Since(started)
		job.OnProgress(p)
	}
	stopTicking := every(cmp.Or(job.ProgressInterval, time.Second), report)
	return func() {
		stopTicking()
		report()
	}
}

// verify returns the rows that each mirror has lost, by its stream.
func (s *steps) verify(ctx context.Context, e ending) (deleted map[int]int64, err error) {
	t, deleted := &step{name: "verify"}, map[int]int64{}
	err = s.withResults(ctx, t, e, func(session *engine.Session, plan haul.Plan, results []haul.Result) error {
		plan, err := session.Verify(ctx, plan, results)
		for i, planned := range plan.Streams {
			if planned.Deleted > 0 {
				deleted[i] = planned.Deleted
			}
		}
		// This session has seen no bad row that it could quote.
		t.tell = errors.Is(err, haul.ErrErrorLimit) || errors.Is(err, haul.ErrSuperseded)
		return err
	})
	return deleted, err
}

func (s *steps) publish(ctx context.Context, e ending) error {
	t := &step{name: "publish"}
	return s.withResults(ctx, t, e, func(session *engine.Session, plan haul.Plan, results []haul.Result) error {
		plan.Verified = true
		for i, rows := range e.Deleted {
			plan.Streams[i].Deleted = rows
		}
		report, err := session.Publish(ctx, plan, results)
		for i, stream := range report.Streams {
			if stream.Published && t.reached.Published == i {
				t.reached.Published++
			} else if stream.Published {
				t.reached.Beyond = append(t.reached.Beyond, i)
			}
			if stream.Published && t.reached.Sound == i && stream.Verified == plan.Streams[i].Load.Verify {
				t.reached.Sound++
			}
		}
		return err
	})
}

// withResults fetches the results from the workflow, a page at a time.
func (s *steps) withResults(ctx context.Context, t *step, e ending, use func(*engine.Session, haul.Plan, []haul.Result) error) error {
	return t.do(ctx, func() error {
		var commits []commit
		for page := range e.Setup.Pages {
			answer, err := insist[packed[[]commit]](ctx, activity.GetInfo(ctx).WorkflowExecution, resultsQuery, page)
			if err != nil {
				return err
			}
			more, err := answer.unpack()
			if err != nil {
				return err
			}
			commits = append(commits, more...)
		}
		return s.join(ctx, t, e.Setup, engine.Join, func(session *engine.Session, h head) error {
			for i, count := range h.Splits {
				h.Plan.Streams[i].Splits = make([]haul.Split, count) // only their number and tables matter now
			}
			return use(session, h.Plan, resultsOf(commits, e.Stats, h.Plan))
		})
	})
}

// resultsOf gives each stream's counts to its commits, and notes in the plan which tables they are of.
func resultsOf(commits []commit, streams []haul.Stats, plan haul.Plan) []haul.Result {
	results := make([]haul.Result, len(commits))
	for i, c := range commits {
		results[i] = haul.Result{Stream: c.Stream, Split: c.Split, Committed: true, Receipt: c.Receipt, Digest: c.Digest}
		if c.Share != nil {
			results[i].Counts, plan.Streams[c.Stream].Splits[c.Split].Table = c.Share.Counts, c.Share.Table
			streams[c.Stream].Counts = addCounts(streams[c.Stream].Counts, c.Share.Counts, -1)
		}
	}
	for i, c := range commits {
		if c.Share == nil { // the first such stands for the rest
			results[i].Stats, streams[c.Stream] = streams[c.Stream], haul.Stats{}
		}
	}
	return results
}

func (s *steps) end(ctx context.Context, e ending) error {
	t := &step{name: "clean up"}
	return t.do(ctx, func() error {
		return s.join(ctx, t, e.Setup, engine.Join, func(session *engine.Session, h head) error {
			if e.Rollback {
				return session.GiveUp(ctx, h.Plan, e.published)
			}
			return session.Forget(ctx, h.Plan)
		})
	})
}

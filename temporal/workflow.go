package temporal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/engine"
)

// Running jobs replay this file and page.go. A change to the activities or children that they
// start, or to their order, must go behind workflow.GetVersion.

const (
	// maxAttempts bounds the workers that one step may lose.
	maxAttempts = 10
	// longestStep stands for no limit: heartbeats and the job's StallTimeout notice a step that hangs.
	longestStep = 365 * 24 * time.Hour
)

func activityOptions(lostAfter time.Duration) workflow.ActivityOptions {
	return workflow.ActivityOptions{
		StartToCloseTimeout: longestStep,
		HeartbeatTimeout:    lostAfter,
		WaitForCancellation: true,
		// Eager activities would all stay on the machine that runs the workflow.
		DisableEagerExecution: true,
		RetryPolicy:           &temporal.RetryPolicy{MaximumAttempts: maxAttempts, MaximumInterval: 10 * time.Second},
	}
}

// jobState is what the workflow has done so far.
type jobState struct {
	setup   setup
	head    head
	pages   []packed[[]piece]
	results []packed[[]commit]
	tally   tally
	// page is the ID of the child workflow that is running.
	page string
	// traces say how far each stream has come, but for what its tally says.
	traces []engine.Trace
	// late has the pending streams that have been prepared.
	late map[int]engine.Prepared
	// copying is when the first split began, and work is that of the finished pages.
	copying time.Time
	work    float64
}

// status answers the query of that name.
type status struct {
	Started time.Time         `json:"started"`
	Done    haul.StreamReport `json:"done"`
	Page    string            `json:"page,omitempty"`
	// Work is what has been done of AllWork since Copying.
	Work    float64   `json:"work,omitempty"`
	AllWork float64   `json:"allWork,omitempty"`
	Copying time.Time `json:"copying,omitzero"`
}

// planPage carries splits from an attempt at planning, whose own result could not hold them all.
type planPage struct {
	Attempt int32           `json:"attempt"`
	Index   int             `json:"index"`
	Splits  packed[[]piece] `json:"splits"`
}

type planResult struct {
	Attempt int32        `json:"attempt"`
	Head    packed[head] `json:"head"`
	Pages   int          `json:"pages"`
}

// ending is the input of the steps that follow the splits.
type ending struct {
	Setup    setup        `json:"setup"`
	Stats    []haul.Stats `json:"stats,omitempty"`
	Rollback bool         `json:"rollback,omitempty"`
	// Published and Beyond are as in a reach: the streams that a rollback must leave alone.
	Published int           `json:"published,omitempty"`
	Beyond    []int         `json:"beyond,omitempty"`
	Deleted   map[int]int64 `json:"deleted,omitempty"`
}

func (e ending) published(stream int) bool {
	return stream < e.Published || slices.Contains(e.Beyond, stream)
}

func runJob(ctx workflow.Context, r request) (haul.Report, error) {
	j, started := &jobState{setup: setup{Request: r}}, workflow.GetInfo(ctx).WorkflowStartTime
	err := errors.Join(
		r.validate(),
		workflow.SetQueryHandler(ctx, setupQuery, func() (setup, error) { return j.setup, nil }),
		workflow.SetQueryHandler(ctx, resultsQuery, func(page int) (packed[[]commit], error) { return j.results[page], nil }),
		workflow.SetQueryHandler(ctx, statusQuery, func() (status, error) {
			return status{started, j.tally.total(), j.page, j.work, j.head.Work, j.copying}, nil
		}),
	)
	var failed *failure
	if err != nil {
		failed = told(err)
	} else {
		failed = j.run(workflow.WithActivityOptions(ctx, activityOptions(r.lostAfter())))
	}

	report := haul.Report{RunID: j.head.Plan.RunID, Started: started, Elapsed: workflow.Now(ctx).Sub(started), Stats: j.tally.total().Stats, Streams: j.tally}
	if failed == nil {
		return report, nil
	}
	j.explain(failed, &report)
	if failed.Class == classCancelled && ctx.Err() != nil {
		return report, temporal.NewCanceledError(failed, report)
	}
	return report, temporal.NewNonRetryableApplicationError(failed.Message, errorType, nil, failed, report)
}

// explain says in the report and the failure what the job has left.
func (j *jobState) explain(failed *failure, report *haul.Report) {
	report.Retryable = failed.Transient && len(j.head.Stakes) == len(j.traces)
	for i, stakes := range j.head.Stakes {
		stream, trace := &report.Streams[i], j.traces[i]
		trace.Wrote, trace.Published = trace.Wrote || stream.Written > 0, stream.Published
		trace.Copied = stream.Committed == stream.Splits && (stream.Rejected == 0 || failed.Class != classErrorLimit)
		stream.Incomplete, report.Retryable = stakes.Incomplete(trace), report.Retryable && stakes.MayRepeat(trace)
	}
	if names := engine.NameIncomplete(report.Streams); names != "" {
		failed.Message += "; " + names
	}
}

func (j *jobState) run(ctx workflow.Context) *failure {
	if failed := j.plan(ctx); failed != nil {
		return failed
	}
	for i, stream := range j.head.Outline.Streams {
		j.tally = append(j.tally, haul.StreamReport{Name: stream.Name, Splits: j.head.Splits[i]})
		j.traces = append(j.traces, engine.Trace{Prepared: !j.head.Plan.Streams[i].Pending})
	}
	var ready packed[head]
	failed := prepareOnce(ctx, j.setup.Request.lostAfter(), prepareActivity, j.setup, &ready)
	prepared := failed == nil
	if prepared {
		j.setup.Head = ready
		failed = j.copy(ctx)
	}
	end := ending{Setup: j.setup}
	for stream := range j.tally {
		if prepared, ok := j.late[stream]; ok {
			end.Setup.Late = append(end.Setup.Late, prepared)
		}
	}
	for _, stream := range j.tally {
		end.Stats = append(end.Stats, stream.Stats)
	}
	if failed == nil {
		failed = failureOf("verify", workflow.ExecuteActivity(ctx, verifyActivity, end).Get(ctx, &end.Deleted))
	}
	if failed == nil && ctx.Err() != nil {
		failed = told(context.Canceled)
	}

	// From here on a cancellation comes too late.
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	if failed == nil {
		for i := range j.traces {
			j.traces[i].Publishing = true
		}
		failed = failureOf("publish", workflow.ExecuteActivity(ctx, publishActivity, end).Get(ctx, nil))
	}
	reached := reach{Published: len(j.tally), Sound: len(j.tally)}
	if failed != nil {
		reached = failed.Reached
		end.Rollback, end.Published, end.Beyond = prepared, reached.Published, reached.Beyond
	}
	for i := range j.tally {
		j.tally[i].Published, j.tally[i].Verified = failed == nil || end.published(i), i < reached.Sound && j.head.Plan.Streams[i].Load.Verify
		if j.tally[i].Published {
			j.tally[i].Deleted = end.Deleted[i]
		}
	}
	if untidy := failureOf("clean up", workflow.ExecuteActivity(ctx, endActivity, end).Get(ctx, nil)); untidy != nil {
		// To fail a published job for its markers would invite a rerun that doubles the rows.
		workflow.GetLogger(ctx).Warn("could not clean up", "error", untidy.Message)
		if failed != nil {
			failed.Message += "\n" + untidy.Message
		}
	}
	return failed
}

func (j *jobState) plan(ctx workflow.Context) *failure {
	var planned planResult
	if err := workflow.ExecuteActivity(ctx, planActivity, j.setup.Request).Get(ctx, &planned); err != nil {
		return failureOf("plan", err)
	}
	j.pages = make([]packed[[]piece], planned.Pages)
	for signals := workflow.GetSignalChannel(ctx, pageSignal); ; {
		var page planPage
		if !signals.ReceiveAsync(&page) {
			break
		}
		if page.Attempt == planned.Attempt {
			j.pages[page.Index] = page.Splits
		}
	}
	var err error
	if j.head, err = planned.Head.unpack(); err != nil {
		return told(err)
	}
	j.setup.Head, j.setup.Pages = planned.Head, planned.Pages
	return nil
}

// prepareOnce runs an activity that is not repeated after a worker that had begun it is lost. That one might wake, and empty
// a table that others have filled since. Since the job fails instead, it is more patient.
func prepareOnce(ctx workflow.Context, lostAfter time.Duration, activity string, input, result any) *failure {
	options := activityOptions(max(lostAfter, time.Minute))
	options.RetryPolicy.MaximumAttempts = 1
	for attempt := 1; ; attempt++ {
		err := workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, options), activity, input).Get(ctx, result)
		if lost, ok := errors.AsType[*temporal.TimeoutError](err); !ok || lost.HasLastHeartbeatDetails() || attempt == maxAttempts {
			return failureOf("prepare", err)
		}
	}
}

// copy runs the pages in turn, each in a child workflow with a history of its own.
func (j *jobState) copy(ctx workflow.Context) *failure {
	work := pageRequest{LostAfter: j.setup.Request.lostAfter(), Workers: j.head.Outline.Workers, Rate: j.head.Rate, ErrorLimit: j.head.ErrorLimit}
	j.copying, j.late = workflow.Now(ctx), map[int]engine.Prepared{}
	work.After, work.Pending = map[int][]int{}, map[int]bool{}
	for i, stream := range j.head.Outline.Streams {
		work.Room = append(work.Room, stream.Workers)
		planned := j.head.Plan.Streams[i]
		if len(planned.After) > 0 {
			work.After[i] = planned.After
		}
		if planned.Pending {
			work.Pending[i] = true
		}
	}
	defer func() { j.page = "" }()
	size := 0
	for i, splits := range j.pages {
		j.page = fmt.Sprintf("%s/page/%d", workflow.GetInfo(ctx).WorkflowExecution.ID, i)
		work.Splits, work.Rejected = splits, j.tally.total().Rejected
		child := workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{WorkflowID: j.page, WaitForCancellation: true})
		var done pageResult
		if err := workflow.ExecuteChildWorkflow(child, pageWorkflow, work).Get(ctx, &done); err != nil {
			for i := range j.traces {
				j.traces[i].Prepared, j.traces[i].Wrote = true, true
			}
			return failureOf(j.page, err)
		}
		j.work += done.Work
		for _, stream := range done.Unsure {
			j.traces[stream].Wrote = true
		}
		for _, stream := range done.Readied {
			j.traces[stream].Prepared = true
		}
		for _, prepared := range done.Late {
			j.late[prepared.Stream] = prepared
			delete(work.Pending, prepared.Stream)
		}
		work.Late = nil
		for stream, report := range done.Tally {
			j.tally[stream].Add(report.Stats)
			j.tally[stream].Committed += report.Committed
		}
		for stream, report := range j.tally {
			if prepared, ok := j.late[stream]; ok && report.Committed < report.Splits {
				work.Late = append(work.Late, prepared)
			}
		}
		if done.Failure != nil {
			return done.Failure
		}
		size += len(done.Commits) + len(done.Tally)*streamReportBytes
		if size > maxResultsBytes {
			return told(fmt.Errorf("the receipts take more than the limit of %d MiB when compressed: ask for larger splits and files", maxResultsBytes>>20))
		}
		j.results = append(j.results, done.Commits)
	}
	for stream := range j.tally {
		if !work.Pending[stream] {
			continue
		}
		var prepared engine.Prepared // it has no split
		if failed := prepareOnce(ctx, work.LostAfter, readyActivity, streamRequest{workflow.GetInfo(ctx).WorkflowExecution, stream}, &prepared); failed != nil {
			return failed
		}
		j.late[stream] = prepared
	}
	return nil
}

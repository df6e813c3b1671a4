package temporal

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/engine"
)

// Run is a job that was started. It goes on whether or not anyone waits for it.
type Run struct {
	client    client.Client
	id, runID string
}

// Attach returns the latest run with that workflow ID, which may have ended.
func Attach(ctx context.Context, c client.Client, id string) (*Run, error) {
	found, err := c.DescribeWorkflow(ctx, id, "")
	if err != nil {
		return nil, err
	}
	info := found.RawResponse.GetWorkflowExecutionInfo()
	if info.GetType().GetName() != jobWorkflow {
		return nil, fmt.Errorf("the workflow %s is not a haul job", id)
	}
	return &Run{c, id, info.GetExecution().GetRunId()}, nil
}

// ID returns the workflow's ID, for [Attach].
func (r *Run) ID() string { return r.id }

// Cancel asks the job to abort its splits and roll back, which it has done when Wait returns.
// A job that has begun to publish goes on to its end.
func (r *Run) Cancel(ctx context.Context) error { return r.client.CancelWorkflow(ctx, r.id, r.runID) }

// Wait returns the job's outcome, as [haul.Run] does. Its error matches [haul.ErrErrorLimit],
// [haul.ErrMismatch], [haul.ErrStalled] and [context.Canceled] where a local run's would.
// If ctx ends first, only the waiting stops.
func (r *Run) Wait(ctx context.Context) (report haul.Report, _ error) {
	err := r.client.GetWorkflow(ctx, r.id, r.runID).Get(ctx, &report)
	// Both a failure and a cancellation carry the report.
	var detailed interface{ Details(...any) error }
	if f := new(failure); errors.As(err, &detailed) && detailed.Details(f, &report) == nil {
		return report, f
	}
	if _, ended := errors.AsType[*temporal.WorkflowExecutionError](err); err != nil && !ended {
		return report, fmt.Errorf("stopped waiting for %s, which may still be running: %w", r.id, err)
	}
	return report, err
}

// Watch is Wait with calls of onProgress: at about that interval while splits run, and at the end.
// The counts of open splits are as fresh as the workers' heartbeats.
func (r *Run) Watch(ctx context.Context, interval time.Duration, onProgress func(haul.Progress)) (haul.Report, error) {
	polling, stopPolling := context.WithCancel(ctx)
	stop := every(max(interval, time.Second/2), func() {
		// The job does not depend on an answer, and the next tick asks again.
		if p, err := r.progress(polling); err == nil && p.Splits > 0 {
			onProgress(p)
		}
	})
	report, err := r.Wait(ctx)
	stopPolling()
	stop()
	if len(report.Streams) > 0 {
		p := progressOf(tally(report.Streams).total(), nil)
		p.Elapsed = report.Elapsed
		onProgress(p)
	}
	return report, err
}

// progress adds up the finished pages, the running page's finished splits, and its open ones.
// It asks in that order, so that no split counts twice.
func (r *Run) progress(ctx context.Context) (haul.Progress, error) {
	job, err := query[status](ctx, r.client, workflow.Execution{ID: r.id, RunID: r.runID}, statusQuery)
	if err != nil {
		return haul.Progress{}, err
	}
	var open []beat
	if job.Page != "" {
		page, err := query[status](ctx, r.client, workflow.Execution{ID: job.Page}, statusQuery)
		if err != nil {
			return haul.Progress{}, err
		}
		job.Done, job.Work = tally{job.Done, page.Done}.total(), job.Work+page.Work
		described, err := r.client.DescribeWorkflow(ctx, job.Page, "")
		if err != nil {
			return haul.Progress{}, err
		}
		for _, pending := range described.RawResponse.GetPendingActivities() {
			// Behind a codec they cannot be read, and a split then counts once it has committed.
			if b := new(beat); converter.GetDefaultDataConverter().FromPayloads(pending.GetHeartbeatDetails(), b) == nil {
				open = append(open, *b)
			}
		}
	}
	p := progressOf(job.Done, open)
	p.Elapsed = max(time.Since(job.Started), 0)
	for _, b := range open {
		job.Work += b.Fraction * b.Work
	}
	if job.AllWork > 0 && p.Committed < p.Splits {
		p.Fraction = min(job.Work/job.AllWork, 1)
		p.Remaining = engine.Remaining(time.Since(job.Copying), job.Work, job.AllWork-job.Work)
	}
	return p, nil
}

func progressOf(done haul.StreamReport, open []beat) haul.Progress {
	p, splits := haul.Progress{Stats: done.Stats, Splits: done.Splits, Committed: done.Committed, Fraction: 1}, float64(done.Committed)
	for _, b := range open {
		p.Add(b.Stats)
		splits += b.Fraction
	}
	if p.Splits > 0 {
		p.Fraction = min(splits/float64(p.Splits), 1)
	}
	return p
}

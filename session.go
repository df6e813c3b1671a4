package haul

import (
	"context"

	"github.com/rowhaul/haul/internal/engine"
	"github.com/rowhaul/haul/run"
)

// Session is a job whose connectors are started. Its methods are the steps of [Run], for those who
// want only a plan or who spread the splits over machines: Plan, Prepare, RunSplit for each split,
// then Publish or Rollback, Forget if the run is resumable, and Close. What passes between the steps can be stored as JSON.
type Session struct{ steps *engine.Session }

// Start validates the job and starts its connectors. It changes nothing in the stores.
// The caller must close the session.
func Start(ctx context.Context, job Job) (*Session, error) {
	steps, err := engine.Start(ctx, engine.Job(job))
	if err != nil {
		return nil, err
	}
	return &Session{steps}, nil
}

// Plan reads each source's schema, splits the source and checks it against its target, and then
// checks the streams against each other. It changes nothing.
func (s *Session) Plan(ctx context.Context) (Plan, error) {
	return s.steps.Plan(ctx)
}

// Prepare readies the targets, and is the first step that changes them. It returns the plan that
// the later steps need. If it fails, it has rolled back, unless the run is resumable.
// Targets that are replaced stay locked until the session is closed.
func (s *Session) Prepare(ctx context.Context, plan Plan) (Plan, error) {
	return s.steps.Prepare(ctx, plan)
}

// RunSplit copies one split of a prepared plan's stream, with retries. Calls may run at the same
// time, as many as the job has workers, once the streams in [StreamPlan].After are done. It does not look at the plan's Splits.
// In a resumable run, it returns the earlier result for a split that the target has marked.
func (s *Session) RunSplit(ctx context.Context, plan Plan, stream int, split Split) (Result, error) {
	return s.steps.RunSplit(ctx, plan, stream, split)
}

// Verify checks that every split has committed once, that the error limit holds, that no target is
// short or doubled and, if the job asks for it, that the targets hold what was written.
// Publish does this itself for a plan that
// has not been through Verify; a caller who may have to repeat Publish keeps the plan returned here.
func (s *Session) Verify(ctx context.Context, plan Plan, results []Result) (Plan, error) {
	return s.steps.Verify(ctx, plan, results)
}

// Publish finishes the targets, in order wherever a statement could tell. If it fails, it has rolled back those that it had not
// begun, unless the run is resumable.
func (s *Session) Publish(ctx context.Context, plan Plan, results []Result) (Report, error) {
	return s.steps.Publish(ctx, plan, results)
}

// Rollback removes what the writers can of a prepared run that will not be published, even if ctx
// is cancelled.
func (s *Session) Rollback(ctx context.Context, plan Plan) error {
	return s.steps.Rollback(ctx, plan)
}

// Forget removes the markers of a resumable run after Publish or Rollback, even if ctx is
// cancelled. The caller must first have stored that the run is over: it cannot be resumed afterwards.
func (s *Session) Forget(ctx context.Context, plan Plan) error {
	return s.steps.Forget(ctx, plan)
}

// Close unlocks the targets and closes the connectors, even if ctx is cancelled.
func (s *Session) Close(ctx context.Context) error {
	return s.steps.Close(ctx)
}

// What passes between the steps of a [Session].
type (
	// Plan is the work of one run.
	Plan = run.Plan
	// StreamPlan is one stream's part of a [Plan].
	StreamPlan = run.StreamPlan
	// Result is the outcome of one split.
	Result = run.Result
)

package temporal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/engine"
)

const (
	beatInterval = 250 * time.Millisecond
	// queryTimeout outlasts the five seconds for which Temporal waits for a workflow's last worker.
	queryTimeout  = 8 * time.Second
	queryAttempts = 10
	// cachedSetups is how many runs a worker remembers.
	cachedSetups = 32
)

// steps are a worker's activities. Each starts a session of its own, so that no connection is left
// open between splits.
type steps struct {
	builders map[string]builder

	mu     sync.Mutex
	setups map[workflow.Execution]setup
}

// step is one attempt at an activity.
type step struct {
	name string
	// tell lets the text of an error into the history.
	tell bool
	// final is for a step whose transient errors are not worth another attempt, or have had theirs.
	final bool
	// reached is how far a publish has come.
	reached reach
	// work is that of a split.
	work float64

	mu      sync.Mutex
	session *engine.Session
}

// beat is the detail of a heartbeat.
type beat struct {
	Stats    haul.Stats `json:"stats"`
	Fraction float64    `json:"fraction"`
	Work     float64    `json:"work,omitempty"`
}

func (t *step) progress() haul.Progress {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.session == nil {
		return haul.Progress{}
	}
	return t.session.Progress(1)
}

// clean reports whether a step that has ended with err has left no row, nor an earlier attempt at it.
func (t *step) clean(ctx context.Context, err error) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return activity.GetInfo(ctx).Attempt == 1 && (t.session == nil || !t.session.Wrote(err))
}

// do runs work with heartbeats, and turns its error into one for the history.
func (t *step) do(ctx context.Context, work func() error) error {
	heartbeat := func() {
		p := t.progress()
		activity.RecordHeartbeat(ctx, beat{p.Stats, p.Fraction, t.work})
	}
	// The first is sent at once, and ends ctx if this task was given up while the worker slept.
	heartbeat()
	err := context.Cause(ctx)
	if err == nil {
		defer every(beatInterval, heartbeat)()
		err = work()
	}
	switch {
	case err == nil:
		return nil
	case temporal.IsCanceledError(context.Cause(ctx)):
		return temporal.NewCanceledError(t.progress().Stats, t.clean(ctx, err))
	case ctx.Err() != nil:
		return (&failure{Message: t.name + ": the worker was stopped, or lost touch with Temporal", Transient: true}).forTemporal(true)
	}
	f := told(err)
	if !t.tell {
		f = withheld(t.name, err)
	}
	activity.GetLogger(ctx).Error("a step failed", "step", t.name, "error", err.Error())
	f.Stats, f.Clean, f.Reached = t.progress().Stats, t.clean(ctx, err), t.reached
	return f.forTemporal(!t.final && (errors.Is(err, haul.ErrRetryable) || errors.Is(err, haul.ErrOutcomeUnknown)))
}

// every calls f regularly until stop has returned.
func every(interval time.Duration, f func()) (stop func()) {
	var ticking sync.WaitGroup
	done := make(chan struct{})
	ticking.Go(func() {
		for ticks := time.Tick(interval); ; {
			select {
			case <-ticks:
				f()
			case <-done:
				return
			}
		}
	})
	return func() {
		close(done)
		ticking.Wait()
	}
}

func (s *steps) build(ctx context.Context, r request) (haul.Job, error) {
	build := s.builders[r.Job]
	if build == nil {
		return haul.Job{}, fmt.Errorf("the worker has no job named %q", r.Job)
	}
	job, err := build(ctx, r.Args)
	switch {
	case err != nil:
	case job.State != nil:
		err = errors.New("a job with State cannot span machines: Temporal keeps the state of its run")
	case job.RunID != "":
		err = errors.New("a job on Temporal names its own runs, so that none takes another's markers for its own: leave RunID empty")
	}
	job.Distributed = true
	return job, err
}

// withSession closes the session after use.
func (t *step) withSession(ctx context.Context, session *engine.Session, use func() error) error {
	defer func() {
		if err := session.Close(ctx); err != nil {
			activity.GetLogger(ctx).Warn("could not close a connector", "error", err.Error())
		}
	}()
	t.mu.Lock()
	t.session = session
	t.mu.Unlock()
	return use()
}

// joiner starts the connectors that a step needs.
type joiner func(context.Context, engine.Job, haul.Plan) (*engine.Session, error)

// join starts this worker's job as a part of a planned run.
func (s *steps) join(ctx context.Context, t *step, from setup, start joiner, use func(*engine.Session, head) error) error {
	// Until use is called, no row has been seen.
	t.tell = true
	h, err := from.head()
	if err != nil {
		return err
	}
	job, err := s.build(ctx, from.Request)
	if err != nil {
		return err
	}
	job.ErrorLimit = h.ErrorLimit
	session, err := start(ctx, engine.Job(job), h.Plan)
	if err != nil {
		return err
	}
	return t.withSession(ctx, session, func() error {
		if !sameJob(session.Outline(), h.Outline) {
			return errors.New("a worker's job reads or writes something else than the one that was planned: give all workers the same environment and release, and drop no table that the job copies")
		}
		t.tell = false
		return use(session, h)
	})
}

func sameJob(own, planned engine.Outline) bool {
	return own.Identity == planned.Identity && slices.EqualFunc(own.Streams, planned.Streams, func(own, planned engine.StreamOutline) bool {
		return own.Identity == "" || own.Identity == planned.Identity
	})
}

// setupOf asks a job's workflow for its setup, which no longer changes once splits run.
func (s *steps) setupOf(ctx context.Context, job workflow.Execution) (setup, error) {
	s.mu.Lock()
	found, cached := s.setups[job]
	s.mu.Unlock()
	if cached {
		return found, nil
	}
	found, err := insist[setup](ctx, job, setupQuery)
	if err != nil {
		return found, err
	}
	h, err := found.head()
	if err != nil {
		return found, err
	}
	found.unpacked = &h
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.setups == nil || len(s.setups) == cachedSetups {
		s.setups = map[workflow.Execution]setup{}
	}
	s.setups[job] = found
	return found, nil
}

// insist repeats an activity's query, which is never answered if it went to a worker that is frozen.
func insist[T any](ctx context.Context, job workflow.Execution, name string, args ...any) (answer T, err error) {
	for range queryAttempts {
		if answer, err = query[T](ctx, activity.GetClient(ctx), job, name, args...); err == nil || ctx.Err() != nil {
			break
		}
	}
	return answer, haul.Retryable(err)
}

func query[T any](ctx context.Context, c client.Client, of workflow.Execution, name string, args ...any) (answer T, _ error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	encoded, err := c.QueryWorkflow(ctx, of.ID, of.RunID, name, args...)
	if err == nil {
		err = encoded.Get(&answer)
	}
	if err != nil {
		return answer, fmt.Errorf("ask the workflow for its %s: %w", name, err)
	}
	return answer, nil
}

package temporal

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/rowhaul/haul"
)

// These names are in the histories of running jobs, so they must never change.
const (
	jobWorkflow  = "haul"
	pageWorkflow = "haul.page"

	planActivity    = "haul.plan"
	prepareActivity = "haul.prepare"
	readyActivity   = "haul.prepareStream"
	splitActivity   = "haul.split"
	verifyActivity  = "haul.verify"
	publishActivity = "haul.publish"
	endActivity     = "haul.end"

	pageSignal   = "page"
	setupQuery   = "setup"
	resultsQuery = "results"
	statusQuery  = "status"
)

const defaultLostAfter = 30 * time.Second

// Job is a copy that workers know by name, with arguments of type A. The arguments are stored as
// JSON in Temporal's history, so they must hold no secret.
type Job[A any] struct {
	Name string
	// Build is called on a worker for each step and each split, and must give the same job on every
	// one. A client needs none.
	//
	// The job's Workers, the rate of its Limiter and its ErrorLimit hold for all machines together.
	// Its OnReject, OnProgress and Logger see only the step that it was built for.
	Build func(ctx context.Context, args A) (haul.Job, error)
	// LostAfter is how long a worker may be silent before its split goes to another, by default 30 s.
	// It is read by Start.
	LostAfter time.Duration
}

// Definition is a [Job] with any type of arguments.
type Definition interface {
	definition() (name string, build builder)
}

type builder func(ctx context.Context, args json.RawMessage) (haul.Job, error)

func (j Job[A]) definition() (string, builder) {
	if j.Name == "" || j.Build == nil {
		panic("temporal: a registered Job needs a Name and a Build function")
	}
	return j.Name, func(ctx context.Context, encoded json.RawMessage) (haul.Job, error) {
		var args A
		if len(encoded) > 0 {
			if err := json.Unmarshal(encoded, &args); err != nil {
				return haul.Job{}, fmt.Errorf("the arguments of %s: %w", j.Name, err)
			}
		}
		return j.Build(ctx, args)
	}
}

// Register adds haul's workflows and activities to a worker, which then takes part in these jobs.
// Call it once, and with the same jobs on every worker of a task queue. As Temporal's own
// registrations do, it panics on a mistake.
func Register(w worker.Registry, jobs ...Definition) {
	s := &steps{builders: map[string]builder{}}
	for _, job := range jobs {
		name, build := job.definition()
		if s.builders[name] != nil {
			panic("temporal: two jobs are named " + name)
		}
		s.builders[name] = build
	}
	w.RegisterWorkflowWithOptions(runJob, workflow.RegisterOptions{Name: jobWorkflow})
	w.RegisterWorkflowWithOptions(runPage, workflow.RegisterOptions{Name: pageWorkflow})
	w.RegisterActivityWithOptions(s.plan, activity.RegisterOptions{Name: planActivity})
	w.RegisterActivityWithOptions(s.prepare, activity.RegisterOptions{Name: prepareActivity})
	w.RegisterActivityWithOptions(s.prepareStream, activity.RegisterOptions{Name: readyActivity})
	w.RegisterActivityWithOptions(s.split, activity.RegisterOptions{Name: splitActivity})
	w.RegisterActivityWithOptions(s.verify, activity.RegisterOptions{Name: verifyActivity})
	w.RegisterActivityWithOptions(s.publish, activity.RegisterOptions{Name: publishActivity})
	w.RegisterActivityWithOptions(s.end, activity.RegisterOptions{Name: endActivity})
}

// Start starts the job and does not wait for it. The options need a TaskQueue.
func (j Job[A]) Start(ctx context.Context, c client.Client, options client.StartWorkflowOptions, args A) (*Run, error) {
	encoded, err := json.Marshal(args)
	if err != nil {
		return nil, fmt.Errorf("the arguments of %s: %w", j.Name, err)
	}
	if options.RetryPolicy != nil {
		return nil, errors.New("a failed job is not retried as a whole, since that could double the rows that it had committed")
	}
	r := request{Version: version, Job: j.Name, Args: encoded, LostAfter: j.LostAfter}
	if err := r.validate(); err != nil {
		return nil, err
	}
	started, err := c.ExecuteWorkflow(ctx, options, jobWorkflow, r)
	if err != nil {
		return nil, err
	}
	return &Run{c, started.GetID(), started.GetRunID()}, nil
}

// request is the workflow's input. Only Job is required, so that people can write one.
type request struct {
	Version   int             `json:"version,omitempty"`
	Job       string          `json:"job"`
	Args      json.RawMessage `json:"args,omitempty"`
	LostAfter time.Duration   `json:"lostAfterNanos,omitempty"`
}

func (r request) validate() error {
	switch {
	case r.Version > version:
		return fmt.Errorf("the request has version %d, and this release reads version %d", r.Version, version)
	case len(r.Args) > maxArgsBytes:
		return fmt.Errorf("the job's arguments are larger than the limit of %d KiB", maxArgsBytes>>10)
	case r.lostAfter() < time.Second:
		return errors.New("a worker cannot be given up for lost in less than a second")
	}
	return nil
}

func (r request) lostAfter() time.Duration { return cmp.Or(r.LostAfter, defaultLostAfter) }

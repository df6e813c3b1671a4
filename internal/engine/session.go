package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/incremental"
	"github.com/rowhaul/haul/internal/pipe"
	"github.com/rowhaul/haul/internal/step"
	"github.com/rowhaul/haul/internal/verify"
	"github.com/rowhaul/haul/record"
	"github.com/rowhaul/haul/run"
)

// commitGrace lets a commit that is under way outlast a cancellation, so that its outcome is known.
const commitGrace = time.Second

// Session is a job whose connectors are started. Its methods are the steps of [Run]; haul.Session has their contracts.
type Session struct {
	job       Job
	env       connector.Env
	endSplits func()
	streams   []*stream
	only      int // the stream whose connectors are started, or allStreams
	closers   []func(context.Context) error
	// outdated says that the run is being finished only so that a new one can follow.
	outdated bool
	plan     run.Plan             // of the run that Run has begun or resumed
	locks    map[string]*heldLock // nil until they are taken

	running  *semaphore.Weighted // a split takes one share, or all of them to run alone
	batches  chan *record.Batch  // spare ones; the runtime would keep a sync.Pool, and so the session, past its end
	meter    meter
	rejected atomic.Int64 // in committed and open attempts
	faults   atomic.Int64 // numbers them in the order of their coming

	rejectMu       sync.Mutex
	firstRejection atomic.Pointer[error]
}

// stream is a Stream whose connectors are those of this run.
type stream struct {
	*pipe.Pipe
	inc     incremental.Planner
	workers int
	sinks   *semaphore.Weighted

	held   int64 // the targets' rows after the copy, or -1
	tracer tracer
	job    *Job // the session's
	mirror mirror

	joinMu sync.Mutex
	// selected says that the reader's columns are fixed, and joined that they are the plan's.
	selected, joined bool

	comparerMu sync.Mutex
	comparer   *verify.Comparer // made on first use
}

// Start validates the job and starts its connectors.
func Start(ctx context.Context, job Job) (*Session, error) { return start(ctx, job, nil, allStreams) }

const allStreams = -1

// start is given the streams of the run that it joins, if any, and the only one to start.
func start(ctx context.Context, job Job, planned []run.StreamPlan, only int) (*Session, error) {
	if err := job.validate(); err != nil {
		return nil, err
	}
	limit := step.Limit(cmp.Or(job.StallTimeout, step.DefaultLimit))
	job = job.withDefaults()
	s := &Session{
		job:     job,
		only:    only,
		env:     connector.Env{RunID: job.RunID, Workers: job.Workers, Zone: job.Zone, Notation: job.Notation, Logger: job.Logger},
		running: semaphore.NewWeighted(maxWorkers),
		batches: make(chan *record.Batch, job.Workers*(queueLength+2)),
	}
	s.env.Distributed, s.env.Lenient = job.Distributed, job.ErrorLimit != run.ErrorLimit{}
	s.env, s.endSplits = s.env.Begin()
	var err error
	if job.Streams, err = expand(ctx, limit, s.env, job.Streams, planned); err != nil {
		return nil, err
	}
	s.job = job
	for i, given := range job.Streams {
		started := &pipe.Pipe{Stream: given, Env: s.env, Limit: limit}
		started.Reads, started.Writes = connector.ReaderAbilitiesOf(nil), connector.WriterAbilitiesOf(nil) // for a stream that is left alone
		st := &stream{Pipe: started, inc: incremental.Planner{Pipe: started}, held: -1, job: &s.job}
		st.Env.Round = job.Round || given.Round
		if len(job.Streams) > 1 {
			if st.Name == "" {
				st.Name = strconv.Itoa(i)
			}
			st.Label = "stream " + st.Name + ": "
			// Streams may share a folder, and must not share the names that they stage under.
			st.Env.RunID += "_" + strconv.Itoa(i)
			st.Env.Logger = st.Env.Logger.With("stream", st.Name)
		}
		if s.started(i) {
			if err := step.Guard(func() error { return s.start(ctx, st) }); err != nil {
				return nil, errors.Join(st.Wrap(err), s.Close(ctx))
			}
		}
		s.streams = append(s.streams, st)
	}
	return s, nil
}

func (s *Session) started(stream int) bool { return s.only == allStreams || s.only == stream }

func (s *Session) start(ctx context.Context, st *stream) error {
	if st.Reader == nil || st.Writer == nil || slices.Contains(st.Transforms, nil) {
		return errors.New("the job's Reader or Writer, or one of its Transforms, is nil")
	}
	if s.job.Distributed && st.Incremental.Column != "" {
		return errors.New("an incremental load cannot span machines: its watermark is kept in one process's state")
	}
	if err := incremental.Validate(st.Incremental, s.job.State); err != nil {
		return err
	}
	if st.Incremental.Column != "" && slices.ContainsFunc(s.streams, func(other *stream) bool { return other.Name == st.Name }) {
		return errors.New("an incremental stream needs a name of its own, under which its watermark is kept")
	}
	if starter, ok := st.Writer.(connector.WriterStarter); ok {
		started, err := step.Call(ctx, st.Limit, func(ctx context.Context) (connector.WriteCloser, error) { return starter.StartWriter(ctx, st.Env) })
		if err != nil {
			return fmt.Errorf("writer: %w", err)
		}
		st.Writer, s.closers = started, append(s.closers, started.Close)
	}
	st.Writes = connector.WriterAbilitiesOf(st.Writer)
	// The reader is told how many workers it will really have: with one, it can offer a snapshot.
	st.workers = s.job.Workers
	if most := st.Writes.Traits().MaxSinks; most > 0 {
		st.workers = min(st.workers, most)
	}
	st.Env.Workers, st.sinks = st.workers, semaphore.NewWeighted(int64(st.workers))
	if starter, ok := st.Reader.(connector.ReaderStarter); ok {
		started, err := step.Call(ctx, st.Limit, func(ctx context.Context) (connector.ReadCloser, error) { return starter.StartReader(ctx, st.Env) })
		if err != nil {
			return fmt.Errorf("reader: %w", err)
		}
		st.Reader, s.closers = started, append(s.closers, started.Close)
	}
	st.Reads = connector.ReaderAbilitiesOf(st.Reader)
	return nil
}

// Close unlocks the targets and closes the connectors, even if ctx is cancelled.
func (s *Session) Close(ctx context.Context) error {
	for _, st := range s.streams {
		st.mirror.close()
	}
	errs := []error{releaseAll(ctx, s.locks)}
	for _, closeConnector := range slices.Backward(s.closers) {
		errs = append(errs, step.CleanUp(ctx, closeConnector))
	}
	s.closers, s.locks = nil, nil
	return errors.Join(errs...)
}

// withGrace returns a context that ends commitGrace after ctx does.
func withGrace(ctx context.Context) (context.Context, context.CancelCauseFunc) {
	graced, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		if step.Sleep(graced, commitGrace) == nil {
			cancel(context.Cause(ctx))
		}
	})
	return graced, func(cause error) {
		stop()
		cancel(cause)
	}
}

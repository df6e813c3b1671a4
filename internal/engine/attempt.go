package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/incremental"
	"github.com/rowhaul/haul/internal/spill"
	"github.com/rowhaul/haul/internal/step"
	"github.com/rowhaul/haul/internal/verify"
	"github.com/rowhaul/haul/record"
	"github.com/rowhaul/haul/run"
)

// watchdogPeriod is how often an attempt looks for a stall, and passes on the rows of a slow reader.
const watchdogPeriod = 200 * time.Millisecond

// attempt is one try at one split: a reading goroutine, a writing one, and a queue between them.
type attempt struct {
	session *Session
	stream  *stream
	source  record.Schema
	task    connector.Task
	merged  bool // rows with one key become one in the target

	mu      sync.Mutex
	stats   run.Stats
	rejects spill.Queue[heldRejection]

	written *verify.Tracker     // nil unless the load is verified
	window  *incremental.Window // nil unless it is incremental
	sifter  *verify.Sifter      // nil unless it is mirrored by a key

	// wakeEmitter asks the emitter to leave its fast path at the next row.
	wakeEmitter      atomic.Bool
	reading, writing step.Stopwatch

	fail       func(error) // ends the attempt; the first cause stands
	faultOrder atomic.Int64
	sinkUsed   bool
	abortErr   error
}

func (s *Session) newAttempt(st *stream, plan run.StreamPlan, split connector.Split, number int) *attempt {
	a := &attempt{session: s, stream: st, source: plan.Source, merged: plan.Merged != nil && *plan.Merged}
	a.task = connector.Task{Env: st.Env, Load: plan.Load, Split: split, Attempt: number, Tally: sinkTally{a}, Seal: a.seal}
	s.meter.begin(a)
	return a
}

func (a *attempt) run(parent context.Context) (connector.Receipt, error) {
	if a.task.Verify {
		comparer, err := a.stream.compare(parent, a.task.Load)
		if err != nil {
			return nil, err
		}
		a.written = comparer.Track()
	}

	// The sink's context follows ctx until the commit begins, and then gets a moment's grace.
	ctx, end := context.WithCancelCause(parent)
	sinkCtx, endSink := withGrace(a.writing.In(ctx))
	unlink := context.AfterFunc(ctx, func() { endSink(context.Cause(ctx)) })
	a.fail = func(err error) {
		a.noteFault()
		end(err)
	}
	a.window = a.stream.inc.OpenWindow(a.source, a.task.Split, a.fail)
	var background sync.WaitGroup
	defer func() {
		end(nil)
		endSink(nil)
		background.Wait()
	}()
	if err := a.startSifting(ctx, sinkCtx); err != nil {
		a.fail(err)
		return nil, context.Cause(ctx)
	}
	background.Go(func() { a.watchdog(ctx) })

	a.writing.Start()
	sink, err := step.Guarded(func() (connector.Sink, error) { return a.stream.Writer.Open(sinkCtx, a.task) })
	a.writing.Stop()
	if err != nil {
		a.fail(fmt.Errorf("writer: %w", err))
		return nil, context.Cause(ctx)
	}

	a.transfer(ctx, sinkCtx, sink)
	if ctx.Err() == nil {
		if err := a.session.checkLocks(ctx, a.stream.shownBy(a.task.Split)); err != nil {
			a.fail(fmt.Errorf("writer: %w", err))
		}
	}
	if ctx.Err() != nil || !unlink() {
		a.abortErr = step.CleanUp(ctx, sink.Abort)
		return nil, context.Cause(ctx)
	}
	return a.commit(ctx, sinkCtx, sink)
}

// transfer moves the split's rows into the sink. Any failure is left as the cause of ctx.
func (a *attempt) transfer(ctx, sinkCtx context.Context, sink connector.Sink) {
	queue := newBatchQueue(a.session.batches)
	var reader sync.WaitGroup
	defer reader.Wait()
	reader.Go(func() {
		defer queue.close()
		// runtime.Goexit, as t.Fatal calls it, must not pass for the end of the split.
		err := errors.New("its goroutine exited before Read returned")
		defer func() {
			if err != nil {
				a.fail(fmt.Errorf("reader: %w", err))
			}
		}()
		err = step.Guard(func() error { return a.read(ctx, queue) })
	})

	for {
		waitStart := time.Now()
		b, ok := queue.pop(ctx)
		waited := time.Since(waitStart)
		a.update(func(s *run.Stats) { s.WaitForReader += waited })
		if !ok {
			return
		}
		a.writing.Start()
		err := step.Guard(func() error { return a.write(sinkCtx, sink, b.Records()) })
		a.writing.Stop()
		if err != nil {
			a.fail(fmt.Errorf("writer: %w", err))
			return
		}
		queue.recycle(b)
	}
}

func (a *attempt) write(ctx context.Context, sink connector.Sink, batch []record.Record) error {
	if err := a.written.Add(batch); err != nil {
		return err
	}
	changed, err := a.sifter.Changed(batch)
	if err != nil {
		return err
	}
	a.update(func(s *run.Stats) {
		s.Written += int64(len(changed))
		s.Unchanged += int64(len(batch) - len(changed))
	})
	if len(changed) == 0 {
		return nil
	}
	a.sinkUsed = true
	return sink.Write(ctx, changed)
}

func (a *attempt) read(ctx context.Context, queue *batchQueue) error {
	out, err := newEmitter(ctx, a, queue)
	if err != nil {
		return err
	}
	a.reading.Start()
	defer a.reading.Stop()
	defer func() {
		out.count()
		out.closed = true
		a.wakeEmitter.Store(true)
	}()
	if err := a.stream.Reader.Read(a.reading.In(ctx), a.task.Split, out); err != nil {
		return err
	}
	return out.flush()
}

func (a *attempt) commit(ctx, sinkCtx context.Context, sink connector.Sink) (connector.Receipt, error) {
	a.writing.Start()
	receipt, err := step.Guarded(func() (connector.Receipt, error) { return sink.Commit(sinkCtx) })
	a.writing.Stop()
	if err == nil {
		return receipt, nil
	}
	defer func() { a.abortErr = step.CleanUp(ctx, sink.Abort) }()
	err = fmt.Errorf("writer: commit: %w", err)
	if !errors.Is(err, connector.ErrOutcomeUnknown) {
		a.fail(err)
		return nil, context.Cause(ctx)
	}
	a.noteFault()
	if cause := context.Cause(ctx); cause != nil {
		return nil, fmt.Errorf("%w; %w", cause, err)
	}
	return nil, err
}

// watchdog wakes the emitter regularly, and fails the attempt if one side has stalled.
func (a *attempt) watchdog(ctx context.Context) {
	defer a.wakeEmitter.Store(true)
	limit, period := a.session.job.StallTimeout, watchdogPeriod
	if limit > 0 {
		period = min(watchdogPeriod, limit/4+1)
	}
	for step.Sleep(ctx, period) == nil {
		a.wakeEmitter.Store(true)
		switch {
		case limit < 0:
		case a.writing.Elapsed() > limit:
			a.fail(fmt.Errorf("writer: %w: no answer for %v", connector.ErrStalled, limit))
		case a.reading.Elapsed() > limit:
			a.fail(fmt.Errorf("reader: %w: no row for %v", connector.ErrStalled, limit))
		}
	}
}

func (a *attempt) update(change func(*run.Stats)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change(&a.stats)
}

func (a *attempt) snapshot() (copied run.Stats) {
	a.mu.Lock()
	defer a.mu.Unlock()
	copied.Add(a.stats)
	return copied
}

// discard forgets an attempt that will be redone.
func (a *attempt) discard() {
	a.session.rejected.Add(-a.snapshot().Rejected)
	a.session.meter.end(a, run.Stats{Retries: 1}, false)
	a.close()
}

// conclude counts a split's last attempt, and hands over its bad rows.
func (a *attempt) conclude(committed bool) (summary, error) {
	done := a.summary()
	if !committed {
		done.Written, done.Ignored, done.Unchanged = 0, 0, 0
	}
	a.session.meter.end(a, done.Stats, committed)
	return done, a.deliverRejects()
}

func (a *attempt) close() {
	a.rejects.Close()
	a.written.Close()
	a.sifter.Close()
}

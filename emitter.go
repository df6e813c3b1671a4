package haul

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rowhaul/haul/internal/cell/civil"
)

var errEmitAfterRead = errors.New("the emitter was used after Read returned")

// emitter checks, transforms and batches one attempt's records.
type emitter struct {
	ctx     context.Context
	attempt *attempt
	queue   *batchQueue
	schema  Schema // after the transforms
	steps   []func(Record) (Record, error)
	scratch Record

	batch            *batch
	maxRows, maxSize int
	uncounted        Counts // kept here so that a row takes no lock
	counted          int64  // rows read
	closed           bool
}

func newEmitter(ctx context.Context, a *attempt, queue *batchQueue) (*emitter, error) {
	schema, steps, err := a.stream.bind(a.source)
	if err != nil {
		return nil, err
	}
	if a.window != nil {
		steps = slices.Insert(steps, 0, a.window.pass)
	}
	e := &emitter{ctx: ctx, attempt: a, queue: queue, schema: schema, steps: steps}
	e.startBatch()
	return e, nil
}

func (e *emitter) Emit(record Record) error {
	if e.attempt.attention.Load() {
		if err := e.attend(); err != nil {
			return err
		}
	}
	e.uncounted.Read++
	if len(e.steps) > 0 || !fits(record, e.attempt.source) {
		var err error
		if record, err = e.rework(record); record == nil {
			return e.check(err)
		}
	}
	b := e.batch
	b.add(record)
	if b.memory() >= batchBytes || e.uncounted.Read >= int64(e.maxRows) || b.size >= e.maxSize {
		return e.flush()
	}
	return nil
}

func (e *emitter) Reject(record Record, reason error) error {
	if err := e.attend(); err != nil {
		return err
	}
	e.uncounted.Read++
	return e.reject(stageReader, record, record, reason)
}

func (e *emitter) reject(stage string, original, record Record, reason error) error {
	return e.attempt.reject(badRow{stage, record, reason, original, e.counted + e.uncounted.Read})
}

func (e *emitter) Note(what string, count int64) { sinkTally{e.attempt}.Note(what, count) }

// Waiting tells that the reader is not stalled, but waits for its turn at something that another split is using.
func (e *emitter) Waiting() { e.attempt.reading.start() }

// attend does what the attempt's patrol asked for, and notices a cancellation.
func (e *emitter) attend() error {
	if e.closed {
		return errEmitAfterRead
	}
	if e.attempt.attention.Swap(false) || e.uncounted.Read >= int64(e.maxRows) {
		return e.flush()
	}
	return nil
}

// check makes an error final, so that a reader which swallows it cannot commit a short split.
func (e *emitter) check(err error) error {
	if err != nil {
		e.attempt.fail(err)
		e.attempt.attention.Store(true)
	}
	return err
}

func fits(record Record, schema Schema) bool {
	if len(record) != len(schema) || len(record) == 0 {
		return false
	}
	for i := range record {
		v, column := &record[i], &schema[i]
		if v.kind == KindNull {
			if column.NotNull {
				return false
			}
		} else if v.kind != column.Kind && column.Kind != KindNull || v.kind >= KindDate && v.kind != KindTime && !civil.InRange(v.num) {
			return false
		}
	}
	return true
}

// rework is the slow path. It returns no record for one that is rejected or filtered out.
func (e *emitter) rework(original Record) (Record, error) {
	record, err := e.conform(stageReader, original, original, e.attempt.source)
	if record == nil || len(e.steps) == 0 {
		return record, err
	}
	for _, apply := range e.steps {
		if record, err = apply(record); err != nil {
			return nil, e.reject(stageTransform, original, original, err)
		}
		if record == nil {
			e.uncounted.Filtered++
			return nil, e.attend()
		}
	}
	if fits(record, e.schema) {
		return record, nil
	}
	return e.conform(stageTransform, original, record, e.schema)
}

// conform returns a copy of the record that fits the schema, or rejects it.
func (e *emitter) conform(stage string, original, record Record, schema Schema) (Record, error) {
	if len(record) != len(schema) || len(record) == 0 {
		return nil, fmt.Errorf("%s: gave a record of %d values for a schema of %d columns", stage, len(record), len(schema))
	}
	e.scratch = append(e.scratch[:0], record...)
	for i, column := range schema {
		v, err := e.attempt.task.Notation.Apply(record[i], column.Kind, e.attempt.task.Zone)
		if err == nil {
			v, err = e.attempt.task.fit(v, column.Kind)
		}
		switch {
		case err != nil:
		case v.IsNull() && column.NotNull:
			err = ErrNull
		case v.kind.onCalendar() && !civil.InRange(v.num):
			err = fmt.Errorf("%s is %w", describe(v), errYears)
		}
		if err != nil {
			return nil, e.reject(stage, original, record, BadRow(column.Name, err))
		}
		e.scratch[i] = v
	}
	return e.scratch, nil
}

// flush pays the limiter for what was read, and queues the batch.
func (e *emitter) flush() error {
	a, b := e.attempt, e.batch
	if err := context.Cause(e.ctx); err != nil {
		return e.check(err)
	}
	a.reading.stop()
	defer a.reading.start()

	e.uncounted.Bytes = int64(b.size)
	rows, start := int(e.uncounted.Read), time.Now()
	e.count()
	if limiter := a.session.job.Limiter; limiter != nil {
		if err := limiter.wait(e.ctx, rows, b.size); err != nil {
			return e.check(err)
		}
		a.update(func(s *Stats) { s.WaitForLimiter += time.Since(start) })
		start = time.Now()
	}
	if len(b.records) == 0 {
		return nil
	}
	if err := e.queue.push(e.ctx, b); err != nil {
		return e.check(err)
	}
	a.update(func(s *Stats) { s.WaitForWriter += time.Since(start) })
	e.startBatch()
	return nil
}

func (e *emitter) count() {
	e.attempt.update(func(s *Stats) { s.add(e.uncounted) })
	e.counted, e.uncounted = e.counted+e.uncounted.Read, Counts{}
}

// startBatch keeps batches small under a rate limit, so that the flow is even.
func (e *emitter) startBatch() {
	limit := e.attempt.session.job.Limiter.Rate()
	e.batch, e.maxRows, e.maxSize = e.queue.empty(), slice(limit.Rows), slice(limit.Bytes)
}

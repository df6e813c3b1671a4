package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/connector/table"
	"github.com/rowhaul/haul/record"
	"github.com/rowhaul/haul/run"
)

var errEmitAfterRead = errors.New("the emitter was used after Read returned")

// emitter checks, transforms and batches one attempt's records.
type emitter struct {
	ctx     context.Context
	attempt *attempt
	queue   *batchQueue
	schema  record.Schema // after the transforms
	steps   []applyFunc
	scratch record.Record
	keyFrom []int // for a mirror: where the source has each column of the key, if it has them all

	batch            *record.Batch
	maxRows, maxSize int
	uncounted        run.Counts // kept here so that a row takes no lock
	counted          int64      // rows read
	closed           bool
}

func newEmitter(ctx context.Context, a *attempt, queue *batchQueue) (*emitter, error) {
	schema, steps, err := a.stream.bind(a.source)
	if err != nil {
		return nil, err
	}
	e := &emitter{ctx: ctx, attempt: a, queue: queue, schema: schema}
	e.steps = e.showPlain(steps)
	if a.merged {
		e.steps = e.watchKeys(e.steps)
	}
	if a.sifter != nil {
		e.traceKey()
	}
	if a.window != nil {
		e.steps = slices.Insert(e.steps, 0, a.window.Pass)
	}
	e.startBatch()
	return e, nil
}

func (e *emitter) Emit(row record.Record) error {
	if e.attempt.wakeEmitter.Load() {
		if err := e.poll(); err != nil {
			return err
		}
	}
	e.uncounted.Read++
	if len(e.steps) > 0 || !e.attempt.source.Admits(row) {
		var err error
		row, err = e.convertAndTransform(row)
		if row == nil {
			return e.check(err)
		}
	}
	b := e.batch
	b.Add(row)
	if b.Memory() >= batchBytes || e.uncounted.Read >= int64(e.maxRows) || b.Size() >= e.maxSize {
		return e.flush()
	}
	return nil
}

func (e *emitter) Reject(row record.Record, reason error) error {
	if err := e.poll(); err != nil {
		return err
	}
	e.uncounted.Read++
	return e.reject(stageReader, row, reason)
}

// reject is given the row as it was read, so that it can be loaded again through the transforms.
func (e *emitter) reject(stage string, original record.Record, reason error) error {
	if err := e.spare(stage, original, reason); err != nil {
		return e.check(err)
	}
	return e.attempt.reject(badRow{stage, original, reason, e.counted + e.uncounted.Read})
}

func (e *emitter) Note(what string, count int64) { sinkTally{e.attempt}.Note(what, count) }

// Waiting tells that the reader is not stalled, but waits for its turn at something that another split is using.
func (e *emitter) Waiting() { e.attempt.reading.Start() }

// poll does what the attempt's patrol asked for, and notices a cancellation.
func (e *emitter) poll() error {
	if e.closed {
		return errEmitAfterRead
	}
	if e.attempt.wakeEmitter.Swap(false) || e.uncounted.Read >= int64(e.maxRows) {
		return e.flush()
	}
	return nil
}

// IsVerbatim answers [connector.IsVerbatim].
func (e *emitter) IsVerbatim(column int) bool {
	return column < len(e.attempt.source) && e.attempt.source[column].Native.Verbatim
}

// check makes an error final, so that a reader which swallows it cannot commit a short split.
func (e *emitter) check(err error) error {
	if err != nil {
		e.attempt.fail(err)
		e.attempt.wakeEmitter.Store(true)
	}
	return err
}

// convertAndTransform is the slow path. It returns no record for one that is rejected or filtered out.
func (e *emitter) convertAndTransform(original record.Record) (record.Record, error) {
	row, err := e.conform(stageReader, original, original, e.attempt.source)
	if row == nil || len(e.steps) == 0 {
		return row, err
	}
	for _, apply := range e.steps {
		if row, err = apply(row); err != nil {
			return nil, e.reject(stageTransform, original, err)
		}
		if row == nil {
			e.uncounted.Filtered++
			return nil, e.poll()
		}
	}
	if e.schema.Admits(row) {
		return row, nil
	}
	return e.conform(stageTransform, original, row, e.schema)
}

// conform returns a copy of the record that fits the schema, or rejects it.
func (e *emitter) conform(stage string, original, row record.Record, schema record.Schema) (record.Record, error) {
	if len(row) != len(schema) || len(row) == 0 {
		return nil, fmt.Errorf("%s: gave a record of %d values for a schema of %d columns", stage, len(row), len(schema))
	}
	e.scratch = append(e.scratch[:0], row...)
	for i := range schema {
		column := &schema[i]
		if column.Native.Verbatim && !row[i].IsNull() {
			continue
		}
		v, err := e.convert(row[i], column)
		if err != nil {
			return nil, e.reject(stage, original, connector.BadRow(column.Name, err))
		}
		e.scratch[i] = v
	}
	return e.scratch, nil
}

// convert brings a reader's or a transform's value to its column's kind, and checks it.
func (e *emitter) convert(v record.Value, column *record.Column) (record.Value, error) {
	task, kind := &e.attempt.task, column.Kind
	v, err := task.Notation.Apply(v, kind, task.Zone)
	if err != nil {
		return v, err
	}
	v, rounded, err := v.Fit(kind, task.Zone, task.Round)
	if rounded {
		task.Note(table.NoteRounded, 1)
	}
	if err != nil {
		return v, err
	}
	return v, column.Check(v)
}

// flush pays the limiter for what was read, and queues the batch.
func (e *emitter) flush() error {
	a, b := e.attempt, e.batch
	if err := context.Cause(e.ctx); err != nil {
		return e.check(err)
	}
	a.reading.Stop()
	defer a.reading.Start()

	e.uncounted.Bytes = int64(b.Size())
	rows, start := int(e.uncounted.Read), time.Now()
	e.count()
	if limiter := a.session.job.Limiter; limiter != nil {
		if err := limiter.Wait(e.ctx, rows, b.Size()); err != nil {
			return e.check(err)
		}
		a.update(func(s *run.Stats) { s.WaitForLimiter += time.Since(start) })
		start = time.Now()
	}
	if len(b.Records()) == 0 {
		return nil
	}
	if err := e.queue.push(e.ctx, b); err != nil {
		return e.check(err)
	}
	a.update(func(s *run.Stats) { s.WaitForWriter += time.Since(start) })
	e.startBatch()
	return nil
}

func (e *emitter) count() {
	e.attempt.update(func(s *run.Stats) { s.Add(run.Stats{Counts: e.uncounted}) })
	e.counted, e.uncounted = e.counted+e.uncounted.Read, run.Counts{}
}

// startBatch keeps batches small under a rate limit, so that the flow is even.
func (e *emitter) startBatch() {
	e.batch = e.queue.empty()
	e.maxRows, e.maxSize = e.attempt.session.job.Limiter.Burst()
}

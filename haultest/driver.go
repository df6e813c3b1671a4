package haultest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
)

// driver takes a writer through one run of one split by hand, to reach states that Run reaches
// only under faults.
type driver struct {
	ctx        context.Context
	writer     haul.Writer
	traits     haul.WriterTraits
	task       haul.Task
	receipt    haul.Receipt
	written    int64
	afterWrite func()
}

// withDriver prepares w, calls use, and then publishes, or rolls back if use failed or ctx ended.
func withDriver(ctx context.Context, w haul.Writer, schema haul.Schema, use func(*driver) error) (err error) {
	d := &driver{ctx: ctx, writer: w, afterWrite: func() {}, task: haul.Task{
		Env:   haul.Env{RunID: fmt.Sprint("haultest_", rand.Uint32()), Workers: 1, Zone: time.UTC, Logger: slog.New(slog.DiscardHandler)},
		Load:  haul.Load{Schema: schema, Tables: 1},
		Split: haul.Split{ID: "0"},
		Tally: strictTally{},
	}}
	detached := context.WithoutCancel(ctx)
	if starter, ok := w.(haul.WriterStarter); ok {
		started, startErr := starter.StartWriter(ctx, d.task.Env)
		if startErr != nil {
			return startErr
		}
		defer func() { err = errors.Join(err, started.Close(detached)) }()
		d.writer = started
	}
	can := connector.WriterAbilitiesOf(d.writer)
	if can.Checker != nil {
		if err := can.Checker.Check(ctx, d.task.Load); err != nil {
			return err
		}
	}
	publisher, publishes := can.Publisher, can.Publisher != nil
	if publishes {
		if d.task.Token, err = publisher.Prepare(ctx, d.task.Load); err != nil {
			return err
		}
	}
	d.traits = can.Traits()
	err = errors.Join(checkJSON("token", d.task.Token), use(d), ctx.Err())
	if err == nil && can.Switcher != nil {
		err = can.Switcher.Switch(ctx, d.task.Load, connector.Staged{Receipts: []haul.Receipt{d.receipt}, Written: d.written})
	}
	switch {
	case !publishes:
		return err
	case err != nil:
		return errors.Join(err, publisher.Rollback(detached, d.task.Load))
	}
	return publisher.Publish(ctx, d.task.Load, []haul.Receipt{d.receipt})
}

// attempt writes the records through a new sink, and commits or aborts it.
func (d *driver) attempt(records []haul.Record, commit bool) error {
	d.task.Attempt++
	ctx, cancel := context.WithCancel(d.ctx)
	defer cancel()
	sink, err := d.writer.Open(ctx, d.task)
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(records, 700) {
		if err = errors.Join(writeAndScribble(ctx, sink, batch), ctx.Err()); err != nil {
			break
		}
		d.afterWrite()
	}
	if err == nil && commit {
		if d.receipt, err = sink.Commit(ctx); err == nil {
			d.written = int64(len(records))
			return checkJSON("receipt", d.receipt)
		}
	}
	cancel() // as in a run, where the attempt's context has ended before Abort
	return errors.Join(err, sink.Abort(context.WithoutCancel(ctx)))
}

// writeAndScribble lends the sink a copy of the records, and ruins the copy afterwards.
func writeAndScribble(ctx context.Context, sink haul.Sink, records []haul.Record) error {
	var buffers [][]byte
	lent := make([]haul.Record, len(records))
	for i, record := range records {
		lent[i] = slices.Clone(record)
		for j, v := range record {
			if buffer := bytes.Clone(v.Raw()); len(buffer) > 0 {
				buffers = append(buffers, buffer)
				if borrowed, err := haul.Parse(v.Kind(), buffer, nil); err == nil {
					lent[i][j] = borrowed
				}
			}
		}
	}
	if err := sink.Write(ctx, lent); err != nil {
		return err
	}
	if !slices.EqualFunc(lent, records, slices.Equal) {
		return errors.New("the sink changed the batch that it was given")
	}
	for _, buffer := range buffers {
		copy(buffer, bytes.Repeat([]byte{'7'}, len(buffer)))
	}
	for _, record := range lent {
		clear(record)
	}
	return nil
}

func checkJSON(what string, data json.RawMessage) error {
	if len(data) > 0 && !json.Valid(data) {
		return fmt.Errorf("the %s is not JSON: %q", what, data)
	}
	return nil
}

type strictTally struct{ emitter }

func (strictTally) Ignore(int64) {}

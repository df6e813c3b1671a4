package file

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync/atomic"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
	"github.com/rowhaul/haul/format"
	"github.com/rowhaul/haul/internal/store/oneshot"
)

// Output writes the content of one file to a stream, such as standard output, as the rows come.
// The source is read in one split, and a run that fails may have written a part. To and Format are required.
type Output struct {
	To     io.Writer
	Format format.Writer
	// Names takes the place of the names of the source's columns.
	Names []string
}

var (
	_ haul.WriterStarter    = Output{}
	_ haul.Checker          = (*outputting)(nil)
	_ haul.Publisher        = (*outputting)(nil)
	_ haul.WriterWithTraits = (*outputting)(nil)
)

// Open implements [haul.Writer]. It fails: only the result of StartWriter takes rows.
func (Output) Open(context.Context, haul.Task) (haul.Sink, error) { return nil, oneshot.ErrNotStarted }

// StartWriter implements [haul.WriterStarter].
func (o Output) StartWriter(_ context.Context, env haul.Env) (haul.WriteCloser, error) {
	switch {
	case o.To == nil || o.Format == nil:
		return nil, errors.New("file.Output needs To and a Format")
	case env.Distributed:
		return nil, errors.New("a stream such as standard output cannot span machines")
	}
	return &outputting{config: o, env: env}, nil
}

// outputting is the Output of one run.
type outputting struct {
	config Output
	env    haul.Env
	begun  atomic.Bool
}

func (*outputting) WriterTraits() haul.WriterTraits {
	return haul.WriterTraits{OneSplit: true, MaxSinks: 1}
}

func (o *outputting) stored(schema haul.Schema) (haul.Schema, error) {
	if len(schema) == 0 {
		return nil, nil
	}
	l, err := Writer{Names: o.config.Names}.layout(schema)
	return l.stored, err
}

func (o *outputting) Check(_ context.Context, load haul.Load) error {
	if load.Tables > 1 {
		return errManySplits
	}
	stored, err := o.stored(load.Schema)
	if err != nil || len(stored) == 0 {
		return err
	}
	return o.config.Format.Check(stored)
}

func (o *outputting) Open(_ context.Context, task haul.Task) (_ haul.Sink, err error) {
	if o.begun.Swap(true) {
		return nil, errManySplits
	}
	if task.Schema, err = o.stored(task.Schema); err != nil {
		return nil, err
	}
	s := outputSink{buffer: bufio.NewWriterSize(o.config.To, writeBuffer)}
	s.encoder, err = o.config.Format.NewEncoder(s.buffer, task)
	return s, err
}

// Publish writes the header or footer of a source that had no split.
func (o *outputting) Publish(ctx context.Context, load haul.Load, _ []haul.Receipt) error {
	if o.begun.Load() {
		return nil
	}
	task := table.QuietTask(o.env)
	task.Load = load
	s, err := o.Open(ctx, *task)
	if err == nil {
		_, err = s.Commit(ctx)
	}
	return err
}

func (*outputting) Prepare(context.Context, haul.Load) (json.RawMessage, error) { return nil, nil }
func (*outputting) Rollback(context.Context, haul.Load) error                   { return nil }
func (*outputting) Close(context.Context) error                                 { return nil }

type outputSink struct {
	buffer  *bufio.Writer
	encoder format.Encoder
}

func (s outputSink) Write(_ context.Context, batch []haul.Record) error {
	return s.encoder.Encode(batch)
}

func (s outputSink) Commit(context.Context) (haul.Receipt, error) {
	if err := s.encoder.Close(); err != nil {
		return nil, err
	}
	return nil, s.buffer.Flush()
}

func (outputSink) Abort(context.Context) error { return nil }

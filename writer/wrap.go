package writer

import (
	"context"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
)

// Wrap returns a writer that is w with each sink passed through wrap, to count, trace or log what
// is written. Unlike a struct that embeds w, it keeps all that w can do and promises: checking,
// publishing, retries, resuming and verifying. So wrap's sink must pass on every call, with the
// rows as they are; a [haul.Transform] is the way to change them. Calls of wrap may run at the same time.
func Wrap(w haul.Writer, wrap func(task haul.Task, sink haul.Sink) haul.Sink) haul.Writer {
	return wrapper{w, wrap}
}

type wrapper struct {
	inner haul.Writer
	wrap  func(haul.Task, haul.Sink) haul.Sink
}

func (w wrapper) Open(ctx context.Context, task haul.Task) (haul.Sink, error) {
	sink, err := w.inner.Open(ctx, task)
	if err != nil {
		return nil, err
	}
	return w.wrap(task, sink), nil
}

func (w wrapper) StartWriter(ctx context.Context, env haul.Env) (haul.WriteCloser, error) {
	run := wrapperRun{w, func(context.Context) error { return nil }}
	if starter, ok := w.inner.(haul.WriterStarter); ok {
		started, err := starter.StartWriter(ctx, env)
		if err != nil {
			return nil, err
		}
		run.inner, run.close = started, started.Close
	}
	return run, nil
}

type wrapperRun struct {
	wrapper
	close func(context.Context) error
}

func (r wrapperRun) Close(ctx context.Context) error { return r.close(ctx) }

func (r wrapperRun) WriterAbilities() connector.WriterAbilities {
	return connector.WriterAbilitiesOf(r.inner)
}

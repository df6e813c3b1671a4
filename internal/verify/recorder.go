package verify

import (
	"context"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/record"
)

// recorder is a writer that hands each attempt's rows to functions. Nothing may count before commit.
type recorder struct {
	*Comparer
	open func(ctx context.Context, split connector.Split) recording
}

type recording struct {
	write  func([]record.Record) error
	commit func() error
}

func (recorder) WriterTraits() connector.WriterTraits { return connector.WriterTraits{Atomic: true} }

func (r recorder) TakesVerbatim(column int, from record.Native) bool {
	return r.takesVerbatim(column, from)
}

func (r recorder) Open(ctx context.Context, task connector.Task) (connector.Sink, error) {
	return recorderSink{r.Comparer, r.open(ctx, task.Split)}, nil
}

type recorderSink struct {
	*Comparer
	recording
}

func (s recorderSink) Write(_ context.Context, batch []record.Record) error {
	if err := s.checkWidth(batch[0]); err != nil {
		return err
	}
	return s.write(batch)
}

func (s recorderSink) Commit(context.Context) (connector.Receipt, error) { return nil, s.commit() }
func (recorderSink) Abort(context.Context) error                         { return nil }

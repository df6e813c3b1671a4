// Package oneshot serves the Reader and Writer methods of connectors that do their work in a
// per-run object, for callers outside a run.
package oneshot

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/step"
	"github.com/rowhaul/haul/record"
)

// ErrNotStarted is what such a writer's Open returns. It cannot start itself as a reader does:
// each split would prepare and publish the target anew.
var ErrNotStarted = errors.New("this writer must be started: give it to haul.Run, and wrap it only with writer.Wrap")

// Schema starts the reader for one call to Schema.
func Schema(ctx context.Context, r connector.Reader) (schema record.Schema, err error) {
	err = With(ctx, r, func(r connector.Reader) error {
		schema, err = r.Schema(ctx)
		return err
	})
	return schema, err
}

// Read starts the reader for one call to Read.
func Read(ctx context.Context, r connector.Reader, split connector.Split, out connector.Emitter) error {
	return With(ctx, r, func(r connector.Reader) error { return r.Read(ctx, split, out) })
}

// Each reads a query about the store itself, and fails at a bad row. A row lasts only until see returns.
func Each(ctx context.Context, r connector.Reader, see func(record.Record)) error {
	return r.Read(ctx, connector.Split{}, eachRow(see))
}

type eachRow func(record.Record)

func (see eachRow) Emit(row record.Record) error {
	see(row)
	return nil
}

func (eachRow) Reject(_ record.Record, reason error) error { return reason }
func (eachRow) Note(string, int64)                         {}

// With gives use the reader, which it starts and closes if it must.
func With(ctx context.Context, r connector.Reader, use func(connector.Reader) error) (err error) {
	starter, ok := r.(connector.ReaderStarter)
	if !ok {
		return use(r)
	}
	started, err := starter.StartReader(ctx, connector.Env{RunID: "oneshot", Workers: 1, Zone: time.UTC, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, step.CleanUp(ctx, started.Close)) }()
	return use(started)
}

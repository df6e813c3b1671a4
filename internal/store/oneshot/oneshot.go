// Package oneshot serves the Reader and Writer methods of connectors that do their work in a
// per-run object, for callers outside a run.
package oneshot

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/rowhaul/haul"
)

// ErrNotStarted is what such a writer's Open returns. It cannot start itself as a reader does:
// each split would prepare and publish the target anew.
var ErrNotStarted = errors.New("this writer must be started: give it to haul.Run, and wrap it only with writer.Wrap")

// Schema starts the reader for one call to Schema.
func Schema(ctx context.Context, starter haul.ReaderStarter) (schema haul.Schema, err error) {
	err = with(ctx, starter, func(r haul.Reader) error {
		schema, err = r.Schema(ctx)
		return err
	})
	return schema, err
}

// Read starts the reader for one call to Read.
func Read(ctx context.Context, starter haul.ReaderStarter, split haul.Split, out haul.Emitter) error {
	return with(ctx, starter, func(r haul.Reader) error { return r.Read(ctx, split, out) })
}

func with(ctx context.Context, starter haul.ReaderStarter, use func(haul.Reader) error) (err error) {
	r, err := starter.StartReader(ctx, haul.Env{RunID: "oneshot", Workers: 1, Zone: time.UTC, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
		defer cancel()
		err = errors.Join(err, r.Close(ctx))
	}()
	return use(r)
}

// Package watch finds frozen connections: by the time that nothing has moved, or by asking the server on another.
package watch

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rowhaul/haul"
)

// Every is how often the server is asked about a request that has not been answered.
const Every = 40 * time.Second

// strikes is how often in a row the answer must be no, as a reply may be on its way.
const strikes = 2

// ErrFrozen is the cause with which a watched context ends.
var ErrFrozen = haul.Retryable(errors.New("the connection is frozen: no reply comes, and the server is not working on one"))

// Watch looks after one request, which may have many replies.
type Watch struct {
	turn atomic.Int64 // odd while the caller is not waiting
	stop context.CancelCauseFunc
	done sync.WaitGroup
}

// Start begins a wait, and returns the context for the request. busy reports whether the server
// may be working on it, and is given until the next question to find out.
func Start(ctx context.Context, every time.Duration, busy func(context.Context) bool) (context.Context, *Watch) {
	w := new(Watch)
	ctx, w.stop = context.WithCancelCause(ctx)
	w.done.Go(func() {
		ticker := time.NewTicker(every)
		defer ticker.Stop()
		for last, idle := int64(0), 0; idle < strikes; {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			asking, cancel := context.WithTimeout(ctx, every)
			idle++
			if last%2 == 1 || w.turn.Load() != last || busy(asking) || w.turn.Load() != last {
				last, idle = w.turn.Load(), 0
			}
			cancel()
		}
		w.stop(ErrFrozen)
	})
	return ctx, w
}

// Pause says that a reply has come, and that the caller is busy with it.
func (w *Watch) Pause() { w.turn.Add(1) }

// Resume follows Pause, and begins the wait for the next reply.
func (w *Watch) Resume() { w.turn.Add(1) }

// Stop ends the watch and its context.
func (w *Watch) Stop() {
	w.stop(nil)
	w.done.Wait()
}

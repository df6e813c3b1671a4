package watch

import (
	"sync"
	"time"
)

// Idle times how long calls wait with none of them beginning or ending. The time between calls does not count.
type Idle struct {
	limit time.Duration
	timer *time.Timer

	mu    sync.Mutex
	calls int
}

// NewIdle returns a watchdog that calls expire once calls have waited for that long.
func NewIdle(limit time.Duration, expire func()) *Idle {
	w := &Idle{limit: limit, timer: time.AfterFunc(limit, expire)}
	w.timer.Stop()
	return w
}

// Begin says that a call starts to wait.
func (w *Idle) Begin() { w.count(1) }

// End says that a call has returned.
func (w *Idle) End() { w.count(-1) }

// Touch says that a waiting call has made progress.
func (w *Idle) Touch() { w.count(0) }

func (w *Idle) count(change int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.calls += change
	if w.calls == 0 {
		w.timer.Stop()
	} else {
		w.timer.Reset(w.limit)
	}
}

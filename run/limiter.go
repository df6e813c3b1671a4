package run

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/rowhaul/haul/internal/step"
)

// slicesPerSecond sets how finely a limit is kept: no burst exceeds a twentieth of a second's worth.
const slicesPerSecond = 20

// Rate is a limit per second on what is read. A zero field means no limit.
type Rate struct {
	Rows int64
	// Bytes counts as [Counts.Bytes] does.
	Bytes int64
}

// Limiter holds all workers to one [Rate]. Jobs may share one, and its zero value has no limit.
type Limiter struct {
	buckets atomic.Pointer[buckets]
}

type buckets struct {
	rate        Rate
	rows, bytes *rate.Limiter // nil where there is no limit
}

// NewLimiter returns a limiter set to r.
func NewLimiter(r Rate) *Limiter {
	l := new(Limiter)
	l.SetRate(r)
	return l
}

// SetRate changes the limit, also while jobs run.
func (l *Limiter) SetRate(r Rate) {
	l.buckets.Store(&buckets{rate: r, rows: newBucket(r.Rows), bytes: newBucket(r.Bytes)})
}

// Rate returns the current limit.
func (l *Limiter) Rate() Rate { return l.current().rate }

var noBuckets buckets

func (l *Limiter) current() *buckets {
	if l != nil {
		if b := l.buckets.Load(); b != nil {
			return b
		}
	}
	return &noBuckets
}

func newBucket(perSecond int64) *rate.Limiter {
	if perSecond <= 0 {
		return nil
	}
	return rate.NewLimiter(rate.Limit(perSecond), slice(perSecond))
}

// slice is how much of a limit may pass at once.
func slice(perSecond int64) int {
	if perSecond <= 0 {
		return math.MaxInt32
	}
	return int(min(max(perSecond/slicesPerSecond, 1), math.MaxInt32))
}

// Burst returns how many rows and bytes may pass at once. It is a twentieth of a second's worth.
func (l *Limiter) Burst() (rows, bytes int) {
	limit := l.Rate()
	return slice(limit.Rows), slice(limit.Bytes)
}

// Wait blocks until that many rows and bytes may pass. It takes them a slice at a time, so that
// a row larger than the burst passes too, and a new rate applies at once.
func (l *Limiter) Wait(ctx context.Context, rows, bytes int) error {
	for rows > 0 || bytes > 0 {
		b, now := l.current(), time.Now()
		if err := step.Sleep(ctx, max(take(b.rows, &rows, now), take(b.bytes, &bytes, now))); err != nil {
			return err
		}
	}
	return nil
}

// take reserves as much of what is owed as the bucket gives at once, and returns the wait for it.
func take(bucket *rate.Limiter, owed *int, now time.Time) time.Duration {
	if bucket == nil || *owed == 0 {
		*owed = 0
		return 0
	}
	n := min(*owed, bucket.Burst())
	*owed -= n
	return bucket.ReserveN(now, n).DelayFrom(now)
}

package sqlcore

import (
	"sync/atomic"
	"time"
)

const (
	nearRoundTrip = 5 * time.Millisecond
	// farReplies slow replies tell a long link from a busy moment.
	farReplies = 4
)

// distance tells whether a server is so far away that larger statements are worth their memory.
type distance struct {
	slow atomic.Int64
	near atomic.Bool
}

// observe takes the time of a statement that gives the server no work.
func (d *distance) observe(roundTrip time.Duration) {
	if roundTrip > nearRoundTrip {
		d.slow.Add(1)
	} else {
		d.near.Store(true)
	}
}

func (d *distance) far() bool { return !d.near.Load() && d.slow.Load() >= farReplies }

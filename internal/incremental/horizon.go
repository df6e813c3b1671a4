package incremental

import (
	"context"
	"fmt"
	"time"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/step"
	"github.com/rowhaul/haul/record"
)

// The overlaps of a job that gives none.
const (
	// skewOverlap is for clocks that lag the source's, where its open transactions are known.
	skewOverlap = time.Minute
	// blindOverlap and blindOverlapIDs are for late commits too, where they are not.
	blindOverlap    = 5 * time.Minute
	blindOverlapIDs = 10_000
)

const (
	// writerWait is how long a run waits for the writes that are under way, unless they are older than oldWriter.
	writerWait = 3 * time.Second
	oldWriter  = 10 * time.Second
	// widestZones is the most by which two wall clocks differ.
	widestZones = 26 * time.Hour
)

// outlook holds the source's clock and open transactions. They tell which rows may still appear at or below the highest cursor.
type outlook struct {
	At    time.Time     `json:"at"`
	Clock *position     `json:"clock,omitempty"`
	Known bool          `json:"known,omitempty"`
	Open  time.Duration `json:"openNanos,omitempty"`
	// Writing is the age of a transaction that was writing when the highest cursor was found, and has not ended.
	Writing time.Duration `json:"writingNanos,omitempty"`
	// Floor is below all that it can commit.
	Floor *position `json:"floor,omitempty"`
}

// lookAhead asks the source for its outlook, right after the highest cursor was found. It waits a little for writes that are under way.
func (pl *Planner) lookAhead(ctx context.Context, column record.Column) (o outlook, err error) {
	o.At = time.Now()
	var h connector.Horizon
	for finder := pl.Reads.HorizonFinder; finder != nil; {
		waited := time.Since(o.At)
		if h, err = step.Call(ctx, pl.Limit, func(ctx context.Context) (connector.Horizon, error) { return finder.Horizon(ctx, column.Name) }); err != nil {
			return o, fmt.Errorf("ask the source for its clock and its open transactions: %w", err)
		}
		if h.Writing <= waited {
			h.Writing = 0
		}
		if h.Writing == 0 || h.Writing > oldWriter || waited > writerWait {
			break
		}
		if err := step.Sleep(ctx, writerWait/20); err != nil {
			return o, err
		}
	}
	o.Known, o.Open, o.Writing = h.Known, max(h.Open, h.Writing), h.Writing
	if column.Kind == record.KindLong {
		return o, nil
	}
	if h.Now.IsNull() {
		h.Now = ownClock(column.Kind, pl.Env.Zone)
	}
	o.Clock, err = positionOf(h.Now, column.Kind, pl.Env.Zone)
	return o, err
}

// ownClock is this machine's time, for a source that cannot tell its own.
func ownClock(kind record.Kind, zone *time.Location) record.Value {
	now := time.Now().In(zone)
	if kind == record.KindInstant {
		return record.Instant(now)
	}
	_, change := now.ZoneBounds()
	_, offset := now.Zone()
	_, nextOffset := change.Zone()
	if !change.IsZero() && change.Unix()+int64(nextOffset) < now.Unix()+int64(offset) {
		now = change // the clocks are about to go back
	}
	if kind == record.KindDate {
		return record.Date(now)
	}
	return record.DateTime(now)
}

// floor returns a position below all that the open writer can commit.
func (o outlook) floor(last *Watermark) *position {
	if !last.At.IsZero() && o.Writing < o.At.Sub(last.At) { // it began after the last run had looked
		return higher(last.From, lower(last.High, last.Exact))
	}
	return last.From
}

// bounds says where the next run starts. Late rows are possible from next on, and likely from firm on: the run starts
// at next, or at firm if there are too many rows between them. Rows from exact on may still change and keep their cursor.
func (i *Increment) bounds(config connector.Incremental) (next, firm, exact *position) {
	o, given := i.Outlook, config.Overlap > 0 || config.OverlapIDs > 0
	back := func(p *position, span time.Duration) *position {
		return p.minus(i.Kind, config.OverlapIDs, config.Overlap+span)
	}
	top, now := i.To, o.Clock.minus(i.Kind, 0, -config.Ahead)
	if now != nil {
		top = lower(top, now)
	}
	exact = back(top, 0)
	next, firm = exact, exact

	var margin time.Duration
	switch {
	case given:
	case o.Known:
		margin = skewOverlap
	default:
		margin = blindOverlap
	}
	switch {
	case i.Kind == record.KindLong && !given && !o.Known:
		next = top.minus(i.Kind, blindOverlapIDs, 0)
	case i.Kind == record.KindLong && !given && o.Writing > 0:
		firm = lower(firm, o.Floor)
	case i.Kind != record.KindLong:
		settled := back(now, o.Open+margin)
		// A wall clock may be set in another zone than the source's, and is then known only by its highest value.
		if i.Kind != record.KindInstant && !top.under(back(now, widestZones+o.Open)) {
			now = top
		}
		firm, next = lower(exact, back(now, o.Open)), lower(exact, back(now, o.Open+margin))
		exact = settled
		if !o.Known && i.Kind != record.KindDate {
			firm = next
		}
		if !o.Known {
			next = lower(next, back(top, margin))
		}
	}
	if o.Writing > 0 {
		next = lower(next, o.Floor)
	}
	return lower(next, firm), firm, exact
}

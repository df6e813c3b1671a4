package sqlcore

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/cell/dateformat"
)

var _ connector.HorizonFinder = (*reader)(nil)

// Clock is what a [ReadDialect] knows of its server's clock and transactions.
type Clock interface {
	// Now reads the server's clock.
	Now(ctx context.Context, conn *sql.Conn) (time.Time, error)
	// Offset returns how far ahead of UTC the wall clock is that fills the server's datetime columns, at that moment.
	Offset(ctx context.Context, conn *sql.Conn, at time.Time) (time.Duration, error)
	// Transactions fills all of a horizon but Now, for the tables that are read, as [Namer.FullName] spells them.
	// Some may not exist, and there may be none if a routine reads them.
	Transactions(ctx context.Context, conn *sql.Conn, tables []string) (connector.Horizon, error)
}

// clock is nil if the dialect knows no clock. One that reads zoned datetimes must know it.
func (r *reader) clock() Clock {
	clock, _ := r.dialect.(Clock)
	return clock
}

// Horizon implements [connector.HorizonFinder]. That of several servers is the most cautious of each part.
func (r *reader) Horizon(ctx context.Context, column string) (connector.Horizon, error) {
	if r.clock() == nil {
		return connector.Horizon{}, nil
	}
	c, err := r.findCursor(ctx, r.sources[0], column)
	if err != nil {
		return connector.Horizon{}, err
	}
	if _, zoned, _ := r.highestTime(); zoned {
		c.Zoned = true
	}
	whole := connector.Horizon{Known: true}
	var lowest time.Time
	for _, server := range r.servers {
		tables, err := r.tablesOn(ctx, server)
		if err != nil {
			return connector.Horizon{}, err
		}
		err = server.lookUp(ctx, func(ctx context.Context, conn *sql.Conn) error {
			h, now, err := r.horizonOn(ctx, conn, c, tables)
			whole.Known, whole.Open, whole.Writing = whole.Known && h.Known, max(whole.Open, h.Open), max(whole.Writing, h.Writing)
			if lowest.IsZero() || now.Before(lowest) {
				lowest = now
			}
			return err
		})
		if err != nil {
			return connector.Horizon{}, err
		}
	}
	switch {
	case c.Kind == haul.KindInstant || c.Zoned:
		whole.Now = haul.Instant(lowest)
	case c.Kind == haul.KindDateTime:
		whole.Now = haul.DateTime(lowest)
	case c.Kind == haul.KindDate:
		whole.Now = haul.Date(lowest)
	}
	return whole, nil
}

// horizonOn returns a wall clock's reading as that time in UTC.
func (r *reader) horizonOn(ctx context.Context, conn *sql.Conn, c cursor, tables []string) (h connector.Horizon, now time.Time, err error) {
	// The clock comes first: a transaction that the next question misses has either ended, or begun since.
	if now, err = r.clock().Now(ctx, conn); err != nil {
		return h, now, err
	}
	if h, err = r.clock().Transactions(ctx, conn, tables); err != nil || c.Kind < haul.KindDate {
		return h, now, err
	}
	now = now.UTC()
	top, _, hasTop := r.highestTime()
	if c.Kind != haul.KindInstant && !c.Zoned {
		// Many programs write UTC whatever the server's zone, which only a later value rules out.
		offset, err := r.lowestOffset(ctx, conn, now, h)
		if err != nil {
			return h, now, err
		}
		if offset < 0 || hasTop && top.After(now) {
			now = now.Add(offset)
		}
	}
	// Through a view or a query, a moment in a repeated hour may be read as the one before it.
	if c.Zoned && (!c.plain() || slices.ContainsFunc(r.sources, func(s *source) bool { return s.table.Engine == "" })) {
		repeated, err := r.repeatedAt(ctx, conn, now)
		if err != nil {
			return h, now, err
		}
		now = now.Add(-repeated)
	}
	// A lone writer's rows follow the highest in order, but those that follow the clock may be on their way.
	if r.OneWriter && hasTop && top.After(now) {
		h.Known = false
	}
	return h, now, nil
}

// lowestOffset allows for clocks that are about to go back, or that went forward under an open transaction.
func (r *reader) lowestOffset(ctx context.Context, conn *sql.Conn, now time.Time, h connector.Horizon) (time.Duration, error) {
	since := h.Open
	if !h.Known {
		since += clockChange
	}
	lowest := 24 * time.Hour
	for _, at := range []time.Time{now.Add(-since), now, now.Add(clockChange)} {
		offset, err := r.clock().Offset(ctx, conn, at)
		if err != nil {
			return 0, err
		}
		lowest = min(lowest, offset)
	}
	return lowest, nil
}

// repeatedAt returns by how much the clocks go back at about that moment.
func (r *reader) repeatedAt(ctx context.Context, conn *sql.Conn, at time.Time) (time.Duration, error) {
	before, err := r.clock().Offset(ctx, conn, at.Add(-clockChange))
	if err != nil {
		return 0, err
	}
	after, err := r.clock().Offset(ctx, conn, at.Add(clockChange))
	return max(before-after, 0), err
}

// highestTime returns what Max found: the moment if it is zoned, and otherwise a wall clock's reading as that time in UTC.
func (r *reader) highestTime() (_ time.Time, zoned, found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if t, zoned := dateformat.Moment(r.top); zoned {
		return t, true, true
	}
	t, err := r.top.Time()
	return t, false, err == nil
}

package sqlcore

import (
	"fmt"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
)

// textClocks is for a cursor that is stored as text, where each value may have a clock of its own.
type textClocks struct {
	latest           haul.Value // the highest, as an instant
	inUTC, hasOffset bool
	// lastReading is the latest value that counts by its digits, and lastMoved the latest that the job's clock shows otherwise than UTC's.
	lastReading, lastMoved time.Time
}

func (h *highest) noteClock(v haul.Value) {
	moment, err := v.Convert(haul.KindInstant, h.zone)
	if err != nil {
		return
	}
	if table.CursorAbove(moment, h.latest) {
		h.latest = moment
	}
	t, _ := moment.Time() // it is an instant, so there is no error
	if v.Kind() == haul.KindInstant {
		h.hasOffset = true
		if t.After(h.lastMoved) && !v.In(time.UTC).Equal(v.In(h.zone)) {
			h.lastMoved = t
		}
		return
	}
	_, known := v.Offset()
	h.inUTC = h.inUTC || known
	if t.After(h.lastReading) {
		h.lastReading = t
	}
}

// result is zoned if the values are to be compared as moments, since the job's clock may repeat an hour.
func (h *highest) result() (haul.Value, error) {
	switch {
	case h.hasOffset:
		v, _, err := h.latest.Fit(h.kind, h.zone, false)
		return v, err
	case h.inUTC:
		t, err := h.value.Time()
		return haul.DateTime(t), err
	}
	return h.value, nil
}

// checkOneClock refuses a range below which a new row may lie. Nothing says whether text with no zone is UTC's or the job's,
// so its order among moments is unknown. That matters no more once either sort has ended well below the range.
func (r *reader) checkOneClock(wanted *haul.Range) error {
	start := wanted.From
	if start.IsNull() {
		start = wanted.To // where the next run will start
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	from, err := start.Time()
	recent := func(t time.Time) bool { return !t.IsZero() && from.Sub(t) < 24*time.Hour }
	if err == nil && recent(r.clocks.lastReading) && recent(r.clocks.lastMoved) {
		return fmt.Errorf("the cursor %s has recent values both with an offset and without, so new rows could be skipped: "+
			"if those without are in UTC, as CURRENT_TIMESTAMP's are, set the job's time zone to UTC, empty the target and begin a new state; "+
			"otherwise add their offset to them", wanted.Column)
	}
	return nil
}

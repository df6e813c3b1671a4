package engine

import (
	"context"
	"fmt"
	"strings"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/pipe"
	"github.com/rowhaul/haul/internal/step"
)

// A full load between two increments brings rows from beyond the watermark, which the second would add again.
// A job that requires empty targets has them to itself, and so can tell that from their stamps.

// noteStamps keeps with each watermark what the run has left in its targets.
func (s *Session) noteStamps(ctx context.Context) error {
	if !s.job.RequireEmpty {
		return nil
	}
	return s.each(s.toAsk, func(_ int, st *stream) (err error) {
		if now := st.inc.Increment; now != nil && now.Delivery != nil {
			now.Delivery.Stamp, err = st.stamp(ctx)
		}
		return err
	})
}

// checkStamp refuses an increment whose targets are not as the last one left them.
func (st *stream) checkStamp(ctx context.Context) error {
	last, now := st.inc.Watermark, st.inc.Increment
	if last.Delivery == nil || last.Delivery.Stamp == "" || last.Moved || last.Surplus != nil || now.Again || now.Delivery.Slot != last.Delivery.Slot {
		return nil
	}
	stamp, err := st.stamp(ctx)
	if err != nil || stamp == "" || stamp == last.Delivery.Stamp {
		return err
	}
	return fmt.Errorf("something else, such as a refresh, has changed %s since the last increment, so this one could double rows: "+
		"empty it and run haul state --deleted --rewind start, or else, if it has no row from beyond the watermark, let the job append to it",
		pipe.PlaceNames(now.Delivery.Places))
}

// stamp is empty if there is no telling, or if the targets cannot take a row twice.
func (st *stream) stamp(ctx context.Context) (string, error) {
	var parts []string
	for _, t := range st.Destinations() {
		if t.Effect != connector.Appends || t.Stamp == nil {
			continue
		}
		part, err := step.Call(ctx, st.Limit, func(ctx context.Context) (string, error) { return t.Stamp(ctx, st.inc.Increment.Column) })
		if err != nil {
			return "", fmt.Errorf("writer: look at %s: %w", t.Name, err)
		}
		if part == "" {
			return "", nil
		}
		parts = append(parts, part)
	}
	if parts == nil {
		return "", nil
	}
	return pipe.ShortHash(strings.Join(parts, "\x00")), nil
}

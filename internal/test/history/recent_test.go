package history

import (
	"context"
	"time"

	"github.com/rowhaul/haul"
)

// This file has all that the first release lacks. With empty functions in its place, the tests run against that.

func (r reader) Horizon(_ context.Context, column string) (haul.Horizon, error) {
	h := haul.Horizon{Known: r.tells}
	if column != "id" {
		h.Now = haul.DateTime(time.Now().UTC())
	}
	for _, t := range r.open {
		if r.tells {
			h.Open = max(h.Open, time.Since(t.began))
		}
	}
	h.Writing = h.Open
	return h, nil
}

func rewindToStart(ctx context.Context, store haul.StateStore) error {
	return haul.EditWatermarks(ctx, store, haul.WatermarkEdit{Rewind: "start", Deleted: true})
}

package history

import (
	"context"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
)

// This file has all that the first release lacks. With empty functions in its place, the tests run against that.

func (r reader) Horizon(_ context.Context, column string) (connector.Horizon, error) {
	h := connector.Horizon{Known: r.tells}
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

package haul_test

import (
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/engine"
)

func TestSessionOfOneStreamDoesNothingElse(t *testing.T) {
	ctx, job := t.Context(), engine.Job{Streams: []haul.Stream{{Reader: ids(1), Writer: new(table)}, {Reader: ids(1), Writer: new(table)}}}
	whole, err := engine.Start(ctx, job)
	if err != nil {
		t.Fatal(err)
	}
	plan, err := whole.Plan(ctx)
	if err != nil {
		t.Fatal(err)
	}
	_, err = engine.JoinStream(ctx, job, plan, 2)
	wantError(t, err, "no stream 2")
	part, err := engine.JoinStream(ctx, job, plan, 1)
	if err != nil {
		t.Fatal(err)
	}
	_, planning := part.Plan(ctx)
	_, preparing := part.Prepare(ctx, plan)
	_, copying := part.RunSplit(ctx, plan, 0, plan.Streams[0].Splits[0])
	_, publishing := part.Publish(ctx, plan, nil)
	for _, err := range []error{planning, preparing, copying, publishing, part.GiveUp(ctx, plan, nil)} {
		wantError(t, err, "only run that stream's splits")
	}
}

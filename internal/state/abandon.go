package state

import (
	"context"
	"log/slog"

	"github.com/rowhaul/haul/internal/pipe"
	"github.com/rowhaul/haul/run"
)

// MayHaveChanged reports whether the run has come far enough to put an incremental stream's target out of step with its watermark.
func (r *Run) MayHaveChanged(stream int) bool {
	switch i := r.Increments[stream]; {
	case i == nil || !i.Remember:
		return false
	case r.Phase == run.PhasePreparing:
		return i.Again && !i.Unseen
	case r.Phase == run.PhaseCopying:
		return !i.Unseen
	}
	return r.Phase == run.PhasePublishing
}

// AbandonAlone gives the run up without its targets.
func (j *Journal) AbandonAlone(ctx context.Context, log *slog.Logger) error {
	saved := j.Run
	for i := range saved.Increments {
		if saved.MayHaveChanged(i) {
			j.NoteSurplus(i)
		}
	}
	log.Warn("without the job that began it, what the run staged stays hidden in its target, and can be deleted",
		"run", saved.Plan.RunID, "targets", pipe.PlaceNames(saved.Targets))
	return j.Close(ctx)
}

// NoteSurplus notes that an incremental stream's target may hold rows of the run, which its watermark does not know.
func (j *Journal) NoteSurplus(stream int) {
	name := j.Run.Plan.Streams[stream].Name
	j.setWatermark(name, j.Run.Increments[stream].AbandonedWatermark(j.Watermarks[name], j.Run.Phase))
}

package haul

import (
	"context"

	"github.com/rowhaul/haul/internal/engine"
	"github.com/rowhaul/haul/internal/state"
	"github.com/rowhaul/haul/run"
)

// Abandon gives up the unfinished run that job.State holds, so that the next starts anew, and
// reports whether there was one. The watermarks of incremental loads stay, and so do rows that were
// committed to a table: an increment that would double those is refused.
//
// If the job's writers are those of that run, what it staged and its markers are removed. The job may
// also have others, or nothing but State: those leftovers then stay, and the log says where.
func Abandon(ctx context.Context, job Job) (found bool, err error) {
	return engine.Abandon(ctx, engine.Job(job))
}

// InspectState describes a state. It needs no job, and takes no lock.
func InspectState(ctx context.Context, store StateStore) (StateInfo, error) {
	return state.Inspect(ctx, store)
}

// EditWatermarks changes a state that holds no unfinished run. It needs no job.
func EditWatermarks(ctx context.Context, store StateStore, edit WatermarkEdit) error {
	return state.EditWatermarks(ctx, store, edit)
}

// What [InspectState] returns and [EditWatermarks] takes.
type (
	// StateInfo describes a state's unfinished run and its watermarks.
	StateInfo = run.StateInfo
	// WatermarkEdit is a change to the watermarks of incremental loads.
	WatermarkEdit = run.WatermarkEdit
)

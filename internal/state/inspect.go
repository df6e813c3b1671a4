package state

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/run"
)

// Inspect describes a state. It needs no job, and takes no lock.
func Inspect(ctx context.Context, store connector.StateStore) (info run.StateInfo, _ error) {
	j := &Journal{store: store}
	if err := j.load(ctx); err != nil {
		return info, fmt.Errorf("state: %w", err)
	}
	if saved := j.Run; saved != nil {
		committed := map[[2]int]bool{}
		for _, result := range saved.Results {
			committed[[2]int{result.Stream, result.Split}] = true
		}
		info.Run = &run.Info{ID: saved.Plan.RunID, Started: saved.Started, Phase: saved.Phase, Targets: saved.Targets, Committed: len(committed)}
		for _, planned := range saved.Plan.Streams {
			info.Run.Splits += len(planned.Splits)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(j.Watermarks)) {
		info.Watermarks = append(info.Watermarks, j.Watermarks[name].Info(name))
	}
	return info, nil
}

// EditWatermarks changes a state that holds no unfinished run. It needs no job.
func EditWatermarks(ctx context.Context, store connector.StateStore, edit run.WatermarkEdit) error {
	if edit.Deleted && edit.Rewind == "" {
		return errors.New("say by a rewind from where the target's rows were deleted")
	}
	return Open(ctx, store, func(j *Journal) error {
		switch {
		case j.Run != nil:
			return fmt.Errorf("run %s is unfinished: finish or abandon it first", j.Run.Plan.RunID)
		case len(j.Watermarks) == 0:
			return errors.New("the state has no watermark")
		case edit.Stream != "" && j.Watermarks[edit.Stream] == nil:
			return fmt.Errorf("the state has no watermark for the stream %q, but for %q", edit.Stream, slices.Sorted(maps.Keys(j.Watermarks)))
		}
		for name, m := range j.Watermarks {
			if edit.Stream != "" && edit.Stream != name {
				continue
			}
			if err := m.Edit(edit); err != nil && name != "" {
				return fmt.Errorf("stream %s: %w", name, err)
			} else if err != nil {
				return err
			}
		}
		return j.Save(ctx)
	})
}

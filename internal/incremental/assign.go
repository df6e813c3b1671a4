package incremental

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/pipe"
)

// AssignWatermarks gives each incremental stream its watermark. That is found by its source first, since a
// stream's name changes with its place in a job file.
// It returns the watermarks under the streams' present names.
func AssignWatermarks(ctx context.Context, streams []*Planner, watermarks map[string]*Watermark) (map[string]*Watermark, error) {
	var waiting []*Planner
	for _, pl := range streams {
		if pl.Incremental.Column == "" {
			continue
		}
		if err := pl.LearnSources(ctx); err != nil {
			return nil, pl.Wrap(err)
		}
		waiting = append(waiting, pl)
	}
	free := map[string]*Watermark{}
	maps.Copy(free, watermarks)
	named := func(pl *Planner, name string) bool { return name == pl.Name }
	bySource := func(pl *Planner, name string) bool {
		return pl.Reads.Traits().Identity != "" && pl.reads(free[name])
	}
	byOrigin := func(pl *Planner, name string) bool {
		return pl.Sources != nil && slices.EqualFunc(free[name].Origins, pl.origins(), func(a, b connector.Place) bool { return pipe.PlaceKey(a) == pipe.PlaceKey(b) })
	}
	for _, fits := range []func(*Planner, string) bool{
		func(pl *Planner, name string) bool { return named(pl, name) && bySource(pl, name) }, bySource,
		func(pl *Planner, name string) bool { return named(pl, name) && byOrigin(pl, name) }, byOrigin, named,
	} {
		for _, pl := range slices.Clone(waiting) {
			names := slices.DeleteFunc(slices.Sorted(maps.Keys(free)), func(name string) bool { return !fits(pl, name) })
			if len(names) == 0 {
				continue
			}
			rival := slices.ContainsFunc(waiting, func(other *Planner) bool { return other != pl && fits(other, names[0]) })
			if len(names) > 1 || rival {
				return nil, pl.Wrap(fmt.Errorf("incremental load: the state has this source's watermark under the name %q, and which stream that now is cannot be told: "+
					"put the streams back in their old places, and give new ones a state of their own", names[0]))
			}
			pl.Watermark, waiting = free[names[0]], slices.DeleteFunc(waiting, func(other *Planner) bool { return other == pl })
			delete(free, names[0])
		}
	}
	for _, pl := range streams {
		if pl.Watermark == nil && pl.Incremental.Column == "" {
			continue
		}
		if stray := free[pl.Name]; stray != nil { // its stream may come back
			free[pl.Name+" "+stray.Source] = stray
			delete(free, pl.Name)
		}
		if pl.Watermark != nil {
			free[pl.Name] = pl.Watermark
		}
	}
	return free, nil
}

// reads reports whether the watermark is for the rows that the stream reads.
func (pl *Planner) reads(m *Watermark) bool {
	return m.Source == pl.sourceHash() || m.Source == pipe.ShortHash(pl.Reads.Traits().Identity)
}

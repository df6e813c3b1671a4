package incremental

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/pipe"
)

// AssignWatermarks gives each incremental stream its mark. That is found by its source first, since a
// stream's name changes with its place in a job file.
// It returns the marks under the streams' present names.
func AssignWatermarks(ctx context.Context, streams []*Planner, marks map[string]*Watermark) (map[string]*Watermark, error) {
	var waiting []*Planner
	for _, st := range streams {
		if st.Incremental.Column == "" {
			continue
		}
		if err := st.LearnSources(ctx); err != nil {
			return nil, st.Wrap(err)
		}
		waiting = append(waiting, st)
	}
	free := map[string]*Watermark{}
	maps.Copy(free, marks)
	named := func(st *Planner, name string) bool { return name == st.Name }
	bySource := func(st *Planner, name string) bool {
		return st.Reads.Traits().Identity != "" && st.reads(free[name])
	}
	byOrigin := func(st *Planner, name string) bool {
		return st.Sources != nil && slices.EqualFunc(free[name].Origins, st.origins(), func(a, b connector.Place) bool { return pipe.PlaceKey(a) == pipe.PlaceKey(b) })
	}
	for _, fits := range []func(*Planner, string) bool{
		func(st *Planner, name string) bool { return named(st, name) && bySource(st, name) }, bySource,
		func(st *Planner, name string) bool { return named(st, name) && byOrigin(st, name) }, byOrigin, named,
	} {
		for _, st := range slices.Clone(waiting) {
			names := slices.DeleteFunc(slices.Sorted(maps.Keys(free)), func(name string) bool { return !fits(st, name) })
			if len(names) == 0 {
				continue
			}
			rival := slices.ContainsFunc(waiting, func(other *Planner) bool { return other != st && fits(other, names[0]) })
			if len(names) > 1 || rival {
				return nil, st.Wrap(fmt.Errorf("incremental load: the state has this source's mark under the name %q, and which stream that now is cannot be told: "+
					"put the streams back in their old places, and give new ones a state of their own", names[0]))
			}
			st.Watermark, waiting = free[names[0]], slices.DeleteFunc(waiting, func(other *Planner) bool { return other == st })
			delete(free, names[0])
		}
	}
	for _, st := range streams {
		if st.Watermark == nil && st.Incremental.Column == "" {
			continue
		}
		if stray := free[st.Name]; stray != nil { // its stream may come back
			free[st.Name+" "+stray.Source] = stray
			delete(free, st.Name)
		}
		if st.Watermark != nil {
			free[st.Name] = st.Watermark
		}
	}
	return free, nil
}

// reads reports whether the mark is for the rows that the stream reads.
func (st *Planner) reads(m *Watermark) bool {
	return m.Source == st.sourceHash() || m.Source == pipe.ShortHash(st.Reads.Traits().Identity)
}

package statements

import (
	"slices"
	"strings"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/record"
)

// Destination is a table that is handed rows. One with no name stands for the routines in its Scope.
type Destination struct {
	Removal
	// Replaces says that it loses the rows of the Scope for them.
	Replaces, Purges bool
	// Partitions is as in the Effect.
	Partitions []string
	// Copied says that it is handed just the loaded rows, as they are, and merges none. Clips is as in connector.Target.
	Copied, Clips bool

	// matching are the DELETEs that pick its rows by the loaded ones.
	matching []step
}

// Targets describes the destinations of a load, whose target's Columns may be missing. describe gives a table's place and, if it can, the counts of its rows.
func (e Effect) Targets(own connector.Target, loaded record.Schema, describe func(Destination) connector.Target) (all []connector.Target) {
	for _, d := range e.Onward {
		for _, s := range d.matching {
			if !byKey(s.names, loaded, own.Columns) {
				d = Destination{Removal: Removal{Table: d.Table, Scope: s.scope}, Replaces: true}
			}
		}
		t := connector.Target{Place: own.Place}
		if d.Table != "" {
			t = describe(d)
		}
		t.Scope, t.Purges, t.Clips = d.Scope, d.Purges, d.Clips
		if d.Replaces {
			t.Effect = connector.Replaces
		}
		all = append(all, t)
	}
	return all
}

// byKey reports whether a DELETE that has these names can hit only the rows that come again, and not all those of their day.
// With no key to go by, it takes any column for one that is not a date.
func byKey(names []string, loaded, staged record.Schema) bool {
	named := func(i int) bool {
		if i < len(staged) && staged[i].Name != "" {
			return slices.Contains(names, strings.ToLower(staged[i].Name))
		}
		return slices.Contains(names, strings.ToLower(loaded[i].Name))
	}
	const sourceKey, stagedKey = 1 << 32, 1 << 33
	var inside, outside uint64 // the keys with a column that is named, and with one that is not
	plausible, keyed := len(loaded) == 0, loaded.Key() != nil
	for i, column := range loaded {
		keys := uint64(column.Unique)
		if column.Key > 0 && keyed {
			keys |= sourceKey
		}
		if i < len(staged) && staged[i].Key > 0 {
			keys |= stagedKey
		}
		if !named(i) {
			outside |= keys
			continue
		}
		inside |= keys
		plausible = plausible || !column.Volatile && !slices.Contains([]record.Kind{record.KindDate, record.KindDateTime, record.KindInstant}, column.Kind)
	}
	return inside&^outside != 0 || plausible && !keyed
}

// follow traces the loaded rows from a target that does not keep them, to the tables where they come to rest.
func follow(target string, before, after []step) (onward []Destination) {
	passing := map[string]bool{target: true}
	ends, fills := map[string][]step{}, map[string]Destination{}
	untouched := true
	var order []string
	for i, s := range after {
		sources := slices.DeleteFunc(slices.Clone(s.from), func(table string) bool { return !passing[table] || table == s.table })
		untouched = untouched && s.table != "" && s.table != target
		if !s.fills || len(sources) == 0 || s.table == target {
			continue
		}
		removals := slices.DeleteFunc(slices.Concat(before, after[:i+1]), func(r step) bool { return !r.displaces(s.table, passing) })
		for _, later := range after[i+1:] {
			if later.displaces(s.table, passing) && later.scope == "" {
				removals = append(removals, later)
			}
		}
		for _, source := range sources {
			if scope, _ := union(ends[source]); scope == "" {
				delete(ends, source) // it was only a stage
			}
		}
		if len(removals) > 0 && !purges(removals) {
			passing[s.table] = true
		}
		direct := untouched && sources[0] == target
		fills[s.table] = Destination{Copied: direct && (s.copies || s.clips), Clips: s.clips, matching: slices.DeleteFunc(slices.Clone(after[:i]), func(r step) bool {
			return r.table != s.table || !r.removes || r.fills || r.displaces(s.table, passing)
		})}
		ends[s.table] = removals
		if !slices.Contains(order, s.table) {
			order = append(order, s.table)
		}
	}
	for _, table := range order {
		if removals, rests := ends[table]; rests {
			d := fills[table]
			d.Table, d.Replaces, d.Purges, d.Partitions = table, len(removals) > 0, purges(removals), partitions(removals)
			d.Scope, d.Condition = union(removals)
			onward = append(onward, d)
		}
	}
	return onward
}

// displaces reports whether the step removes rows of the table whatever the load has brought.
// A DELETE of the rows that are about to come again may be half of a merge, as is an overwrite from the table itself.
func (s step) displaces(table string, passing map[string]bool) bool {
	switch {
	case !s.removes || s.table != table:
		return false
	case s.fills:
		return !slices.Contains(s.from, table)
	}
	return s.scope == "" || !slices.ContainsFunc(s.from, func(from string) bool { return from != table && passing[from] })
}

package pipe

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/step"
)

// PlaceKey is equal for two spellings of one place.
func PlaceKey(p connector.Place) string { return p.Server + "\x00" + p.Name }

// PlaceNames lists places for a message.
func PlaceNames(places []connector.Place) string {
	names := map[string]bool{}
	for _, p := range places {
		names[strings.TrimSuffix(p.Name+" on "+p.Address, " on ")] = true
	}
	return strings.Join(slices.Sorted(maps.Keys(names)), ", ")
}

// Every reports whether the stream's targets are known, and all are so.
func (p *Pipe) Every(is func(connector.Target) bool) bool {
	return len(p.Targets) > 0 && !slices.ContainsFunc(p.Targets, func(t connector.Target) bool { return !is(t) })
}

// Staged reports whether rows show only when the load is published.
func Staged(t connector.Target) bool { return t.Staged }

// Swapped reports whether the publish replaces the old rows with staged ones, so that repeating it is safe.
func Swapped(t connector.Target) bool { return t.Staged && Replaced(t) }

// Relayed reports whether the publish hands the rows on to another place.
func Relayed(t connector.Target) bool { return t.Relay }

// Unseen reports whether a run that stops before its publish leaves no trace, once the next run has begun.
func Unseen(t connector.Target) bool { return t.Staged || t.Relay && Replaced(t) && !t.Drained }

// Whole reports whether the effect is on all of the target, not on a part.
func Whole(t connector.Target) bool { return t.Scope == "" }

// Replaced reports whether the load deletes rows that the target has.
func Replaced(t connector.Target) bool { return t.Effect == connector.Replaces }

// Destinations returns the targets in which the stream's rows come to rest. One that only loses its old rows counts as added to.
func (p *Pipe) Destinations() (all []connector.Target) {
	for _, t := range p.Targets {
		if t.Onward == nil {
			t.Onward = []connector.Target{t}
		}
		for _, to := range t.Onward {
			if to.Purges && (p.Incremental.Column == "" || !reachesToday(to.Scope)) {
				to = connector.Target{Place: to.Place, Empty: to.Empty}
			}
			all = append(all, to)
		}
	}
	return all
}

// Count returns the rows of the targets, up to limit, or -1 if they cannot be counted.
func (p *Pipe) Count(ctx context.Context, targets []connector.Target, limit int64) (total int64, _ error) {
	if len(targets) == 0 || slices.ContainsFunc(targets, func(t connector.Target) bool { return t.Count == nil }) {
		return -1, nil
	}
	counted := map[string]bool{}
	for _, t := range targets {
		if counted[PlaceKey(t.Place)] || total >= limit {
			continue
		}
		counted[PlaceKey(t.Place)] = true
		rows, err := step.Call(ctx, p.Limit, func(ctx context.Context) (int64, error) { return t.Count(ctx, limit-total) })
		if err != nil {
			return 0, fmt.Errorf("writer: count the rows of %s: %w", t.Name, err)
		}
		if rows < 0 {
			return -1, nil
		}
		total += rows
	}
	return total, nil
}

package engine

import (
	"slices"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/pipe"
	"github.com/rowhaul/haul/run"
)

// ties is what one stream has to do with the others of its job.
type ties struct {
	// parents are the streams into the tables that its own refer to, but for those that lead back to it.
	parents []int
	// related says that another stream writes to a parent or a child, shared that one writes to its own places,
	// and read that one of those is a source.
	related, shared, read bool
}

// ties follows learnTargets.
func (s *Session) ties() []ties {
	users, loaders, read := map[string][]int{}, map[string][]int{}, map[string]bool{}
	for i, st := range s.streams {
		for _, t := range st.places() {
			key := pipe.PlaceKey(t.Place)
			if !slices.Contains(users[key], i) {
				users[key] = append(users[key], i)
			}
		}
		for _, t := range st.Targets {
			loaders[pipe.PlaceKey(t.Place)] = append(loaders[pipe.PlaceKey(t.Place)], i)
		}
		for _, source := range st.Sources {
			read[pipe.PlaceKey(source.Place)] = true
		}
	}
	all, parents := make([]ties, len(s.streams)), make([][]int, len(s.streams))
	for i, st := range s.streams {
		for _, t := range st.places() {
			key := pipe.PlaceKey(t.Place)
			all[i].shared, all[i].read = all[i].shared || len(users[key]) > 1, all[i].read || read[key]
		}
		for _, t := range st.Targets {
			for _, parent := range t.Parents {
				if key := pipe.PlaceKey(parent); key != pipe.PlaceKey(t.Place) {
					parents[i] = append(parents[i], loaders[key]...)
					for _, other := range users[key] {
						all[i].related, all[other].related = true, true
					}
				}
			}
		}
	}
	cycle := cycles(parents)
	for i, list := range parents {
		slices.Sort(list)
		all[i].parents = slices.DeleteFunc(slices.Compact(list), func(parent int) bool { return cycle[parent] == cycle[i] })
	}
	return all
}

// places returns all that the stream is known to change.
func (st *stream) places() []connector.Target {
	return slices.Concat(st.Targets, st.Bystanders, st.Destinations())
}

// cycles gives the same number to the nodes that lead to each other, by Kosaraju's algorithm.
func cycles(edges [][]int) []int {
	back := make([][]int, len(edges))
	for from, list := range edges {
		for _, to := range list {
			back[to] = append(back[to], from)
		}
	}
	cycle := make([]int, len(edges))
	var mark func(node, number int)
	mark = func(node, number int) {
		if cycle[node] == 0 {
			cycle[node] = number
			for _, next := range back[node] {
				mark(next, number)
			}
		}
	}
	for _, node := range slices.Backward(sorted(len(edges), func(node int) []int { return edges[node] })) {
		mark(node, node+1)
	}
	return cycle
}

// sorted lists the numbers below count in order, but each after those that must come first.
func sorted(count int, first func(int) []int) (order []int) {
	seen := make([]bool, count)
	var visit func(int)
	visit = func(node int) {
		if !seen[node] {
			seen[node] = true
			for _, other := range first(node) {
				visit(other)
			}
			order = append(order, node)
		}
	}
	for node := range count {
		visit(node)
	}
	return order
}

// CopyOrder lists a plan's streams, each after those that it waits for.
func CopyOrder(plan run.Plan) []int {
	return sorted(len(plan.Streams), func(i int) []int { return plan.Streams[i].After })
}

// prepareOrder puts a stream that empties a child before one that empties its parent, unless that one's statements see to both.
func (s *Session) prepareOrder(all []ties) []int {
	empties := func(st *stream) bool {
		return slices.ContainsFunc(st.Targets, func(t connector.Target) bool { return pipe.Replaced(t) && !t.Staged })
	}
	children := make([][]int, len(s.streams))
	for i, child := range s.streams {
		isChild := func(b connector.Target) bool {
			return slices.ContainsFunc(child.Targets, func(t connector.Target) bool { return pipe.PlaceKey(t.Place) == pipe.PlaceKey(b.Place) })
		}
		for _, at := range all[i].parents {
			if parent := s.streams[at]; empties(child) && empties(parent) && !slices.ContainsFunc(parent.Bystanders, isChild) {
				children[at] = append(children[at], i)
			}
		}
	}
	return sorted(len(children), func(i int) []int { return children[i] })
}

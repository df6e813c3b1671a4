package engine

import (
	"slices"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/run"
)

// splitQueue hands out splits in order, passing over streams that wait for others or whose writer can take no more sinks.
type splitQueue struct {
	lanes []lane
	// order leaves out the finished streams at its start.
	order []int
}

// lane is one stream's part of the queue.
type lane struct {
	after         []int
	room, running int
	// later has the postponed splits, which wait until the stream has no others.
	waiting, later []connector.Split
	postponed      map[int]bool
}

func (l *lane) finished() bool { return len(l.waiting)+len(l.later)+l.running == 0 }

func newSplitQueue(plan run.Plan, streams []*stream) *splitQueue {
	q := &splitQueue{order: CopyOrder(plan)}
	for i, planned := range plan.Streams {
		q.lanes = append(q.lanes, lane{after: planned.After, room: streams[i].workers, waiting: planned.Splits, postponed: map[int]bool{}})
	}
	return q
}

// take reports false if no split can begin until a running one has ended.
func (q *splitQueue) take() (stream int, split connector.Split, ok bool) {
	for len(q.order) > 0 && q.lanes[q.order[0]].finished() {
		q.order = q.order[1:]
	}
	for _, stream := range q.order {
		l := &q.lanes[stream]
		if len(l.waiting) == 0 && l.running == 0 {
			l.waiting, l.later = l.later, nil
		}
		if len(l.waiting) > 0 && l.running < l.room && !slices.ContainsFunc(l.after, func(other int) bool { return !q.lanes[other].finished() }) {
			split, l.waiting = l.waiting[0], l.waiting[1:]
			l.running++
			return stream, split, true
		}
	}
	return 0, connector.Split{}, false
}

func (q *splitQueue) done(stream int) { q.lanes[stream].running-- }

func (q *splitQueue) wasPostponed(stream int, split connector.Split) bool {
	return q.lanes[stream].postponed[split.Index]
}

// postpone takes the place of done.
func (q *splitQueue) postpone(stream int, split connector.Split) {
	l := &q.lanes[stream]
	l.later, l.postponed[split.Index] = append(l.later, split), true
	q.done(stream)
}

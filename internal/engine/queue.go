package engine

import (
	"sync"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/run"
)

// splitQueue hands out splits in order, passing over streams whose writer can take no more sinks.
type splitQueue struct {
	mu      sync.Mutex
	waiting [][]connector.Split
	room    []int
	splits  []int
	// later has the postponed splits, which wait until their stream has no others, and running counts those.
	later     [][]connector.Split
	running   []int
	postponed map[splitKey]bool
}

func newSplitQueue(plan run.Plan, streams []*stream) *splitQueue {
	q := &splitQueue{later: make([][]connector.Split, len(streams)), running: make([]int, len(streams)), postponed: map[splitKey]bool{}}
	for i, planned := range plan.Streams {
		q.waiting = append(q.waiting, planned.Splits)
		q.splits = append(q.splits, len(planned.Splits))
		q.room = append(q.room, streams[i].workers)
	}
	return q
}

// take reports false when the worker is no longer needed: whatever is left belongs to full
// streams, whose own workers will come back for it.
func (q *splitQueue) take() (stream int, split connector.Split, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for stream, splits := range q.waiting {
		if len(splits) == 0 && q.running[stream] == 0 {
			splits, q.later[stream] = q.later[stream], nil
		}
		if len(splits) > 0 && q.room[stream] > 0 {
			q.waiting[stream] = splits[1:]
			q.running[stream]++
			q.room[stream]--
			return stream, splits[0], true
		}
	}
	return 0, connector.Split{}, false
}

func (q *splitQueue) done(stream int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.room[stream]++
	q.running[stream]--
}

// mayPostpone reports whether a split that has been taken has others to wait for, and has not waited yet.
func (q *splitQueue) mayPostpone(stream int, split connector.Split) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.splits[stream] > 1 && !q.postponed[splitKey{stream, split.Index}]
}

// postpone takes the place of done.
func (q *splitQueue) postpone(stream int, split connector.Split) {
	q.mu.Lock()
	q.later[stream], q.postponed[splitKey{stream, split.Index}] = append(q.later[stream], split), true
	q.mu.Unlock()
	q.done(stream)
}

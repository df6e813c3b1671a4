package cli

import (
	"context"
	"slices"
	"sync"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
)

// visitStreams calls visit with each of a job's streams: at once, or for a reader of many tables when a run has found them.
func visitStreams(job *haul.Job, visit func(*haul.Stream)) {
	job.Streams = slices.Clone(job.Streams)
	for i := range job.Streams {
		stream := &job.Streams[i]
		visit(stream)
		if expander, ok := stream.Reader.(connector.Expander); ok {
			stream.Reader = visitedExpander{stream.Reader, expander, visit}
		}
	}
}

type visitedExpander struct {
	haul.Reader
	expander connector.Expander
	visit    func(*haul.Stream)
}

func (v visitedExpander) Expand(ctx context.Context, env haul.Env, like haul.Stream) ([]haul.Stream, error) {
	like.Reader = v.Reader
	streams, err := v.expander.Expand(ctx, env, like)
	for i := range streams {
		v.visit(&streams[i])
	}
	return streams, err
}

// keepBadRows gives add each of a job's bad rows, with the cursor of its stream if that has one.
func keepBadRows(job *haul.Job, add func(bad haul.Rejection, cursor string) error) {
	var cursors sync.Map
	visitStreams(job, func(s *haul.Stream) { cursors.Store(s.Name, s.Incremental.Column) })
	job.OnReject = func(bad haul.Rejection) error {
		found, _ := cursors.Load(bad.Stream)
		cursor, _ := found.(string)
		return add(bad, cursor)
	}
}

package pipe

import (
	"context"
	"slices"

	"github.com/rowhaul/haul/connector"
)

// Visit returns copies of the streams that visit has been called with. Those that a reader of many tables
// stands for are visited when a run has found them.
func Visit(streams []connector.Stream, visit func(*connector.Stream)) []connector.Stream {
	streams = slices.Clone(streams)
	for i := range streams {
		stream := &streams[i]
		visit(stream)
		if expander, ok := stream.Reader.(connector.Expander); ok {
			stream.Reader = visitedExpander{stream.Reader, expander, visit}
		}
	}
	return streams
}

type visitedExpander struct {
	connector.Reader
	expander connector.Expander
	visit    func(*connector.Stream)
}

func (v visitedExpander) Expand(ctx context.Context, env connector.Env, like connector.Stream) ([]connector.Stream, error) {
	like.Reader = v.Reader
	streams, err := v.expander.Expand(ctx, env, like)
	for i := range streams {
		v.visit(&streams[i])
	}
	return streams, err
}

package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/step"
	"github.com/rowhaul/haul/run"
)

// expand leaves out the streams that have appeared since a run was planned, so that it can be finished.
func expand(ctx context.Context, limit step.Limit, env connector.Env, given []connector.Stream, planned []run.StreamPlan) (streams []connector.Stream, _ error) {
	known := map[string]bool{}
	for _, st := range planned {
		known[st.Name] = true
	}
	for _, st := range given {
		expander, ok := st.Reader.(connector.Expander)
		if !ok {
			streams = append(streams, st)
			continue
		}
		more, err := step.Call(ctx, limit, func(ctx context.Context) ([]connector.Stream, error) { return expander.Expand(ctx, env, st) })
		if err == nil && len(more) == 0 {
			err = errors.New("the reader stands for no stream")
		}
		if err != nil && st.Name != "" {
			err = fmt.Errorf("stream %s: %w", st.Name, err)
		}
		if err != nil {
			return nil, err
		}
		for _, found := range more {
			found.Round = found.Round || st.Round
			if planned == nil || found.Name == "" || known[found.Name] {
				streams = append(streams, found)
			} else {
				env.Logger.Warn("a stream is newer than the unfinished run, and is left for the next", "stream", found.Name)
			}
		}
	}
	return streams, nil
}

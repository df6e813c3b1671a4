package engine

import (
	"context"
	"errors"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/run"
)

// checkMirror refuses a stream that cannot be mirrored.
func (*Session) checkMirror(_ context.Context, st *stream, _ connector.Load) error {
	if st.Writes.Mirrorer != nil {
		return errors.New("the engine cannot mirror yet")
	}
	return nil
}

// deleteGone gives each mirror the keys that its source no longer has.
func (*Session) deleteGone(_ context.Context, plan run.Plan, _ [][]run.Result) (run.Plan, error) {
	return plan, nil
}

// mirror is what a session knows of a stream's mirrored target.
type mirror struct{}

func (*mirror) close() {}

// checkMirrors looks at the mirrors' targets once they show the load.
func (*Session) checkMirrors(context.Context, run.Plan, [][]run.Result) error { return nil }

package engine

import (
	"context"
	"fmt"

	"github.com/rowhaul/haul/internal/pipe"
	"github.com/rowhaul/haul/internal/verify"
	"github.com/rowhaul/haul/run"
)

// Join is [Start] for a process that takes part in a planned run. It leaves out the streams of an
// [connector.Expander] that have appeared since. It does not look at the plan's Splits.
func Join(ctx context.Context, job Job, plan run.Plan) (*Session, error) {
	job.RunID = plan.RunID
	return start(ctx, job, plan.Streams, allStreams)
}

// JoinStream is [Join] for one stream's calls of RunSplit. It leaves the other streams' connectors alone.
func JoinStream(ctx context.Context, job Job, plan run.Plan, stream int) (*Session, error) {
	if stream < 0 || stream >= len(plan.Streams) {
		return nil, fmt.Errorf("the plan has no stream %d", stream)
	}
	job.RunID = plan.RunID
	return start(ctx, job, plan.Streams, stream)
}

// GiveUp is Rollback and Forget for a prepared run that has failed, and of which some streams
// may have been published. A stream that cannot be rolled back is not forgotten either: if its publish has
// begun, what it has staged may be the only copy of its rows.
func (s *Session) GiveUp(ctx context.Context, plan run.Plan, published func(stream int) bool) error {
	if err := s.checkPlan(plan); err != nil {
		return err
	}
	s.endSplits()
	return s.cleanUp(func(i int, st *stream) error {
		planned := plan.Streams[i]
		if !published(i) && !planned.Pending {
			if err := st.rollback(ctx, planned.Load); err != nil {
				return err
			}
		}
		return st.forget(ctx, planned.Load)
	})
}

// Outline is what a caller who spreads a session's splits over machines must know of its job.
type Outline struct {
	// Identity and those of the streams are the same in every session of the run that reads and
	// writes the same things.
	Identity string `json:"identity"`
	// Workers is the most splits that may run at once, on all machines together.
	Workers int             `json:"workers"`
	Streams []StreamOutline `json:"streams"`
}

// StreamOutline is one stream's part of an [Outline].
type StreamOutline struct {
	Name string `json:"name,omitempty"`
	// Identity and Workers are zero for a stream that [JoinStream] has left alone.
	Identity string `json:"identity"`
	Workers  int    `json:"workers"`
}

// Outline describes the session's job.
func (s *Session) Outline() Outline {
	outline := Outline{Identity: pipe.ShortHash(fmt.Sprint(s.identityOf(wholeIdentity))), Workers: s.job.Workers}
	for i, st := range s.streams {
		part := StreamOutline{Name: st.Name, Workers: st.workers}
		if s.started(i) {
			part.Identity = pipe.ShortHash(fmt.Sprint(s.identityOf(wholeIdentity, st)))
		}
		outline.Streams = append(outline.Streams, part)
	}
	return outline
}

// Progress returns what this session's calls of RunSplit have done so far, out of that many splits.
// It leaves Elapsed and Remaining to the caller.
func (s *Session) Progress(splits int) run.Progress {
	p, _ := s.meter.progress(splits)
	return p
}

// Absorb moves the counts and the digest of another result of the same stream into r. Verify and
// Publish need only their sums, so those who store many results can keep them small.
func Absorb(r, other *run.Result) error {
	if len(other.Digest) > 0 {
		sum, err := verify.SumDigests([]run.Result{*r, *other})
		if err != nil {
			return err
		}
		r.Digest, other.Digest = sum.Encode(), new(verify.Digest).Encode()
	}
	r.Add(other.Stats)
	other.Stats = run.Stats{}
	return nil
}

package engine

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/step"
	"github.com/rowhaul/haul/run"
)

const summaryVersion = 1

// summary is stored with a commit, so that a later process knows the split's counts and digests.
type summary struct {
	Version int `json:"version"`
	run.Stats
	Digest  []byte          `json:"digest,omitempty"`
	Window  []byte          `json:"window,omitempty"`
	Backlog json.RawMessage `json:"arrears,omitempty"`
}

func (a *attempt) summary() summary {
	return summary{summaryVersion, a.snapshot(), a.written.Encode(), a.window.Encode(), a.window.EncodeBacklog()}
}

// seal returns the summary for the split's marker. It reports the bad rows first: after a commit and a crash they would be lost.
func (a *attempt) seal() (json.RawMessage, error) {
	if err := a.deliverRejects(); err != nil {
		return nil, err
	}
	return json.Marshal(a.summary())
}

// earlierCommit is a split's commit by another attempt.
type earlierCommit struct {
	receipt connector.Receipt
	summary
	// saved means that the job's state had it, so that nothing is left to check.
	saved bool
}

// findCommit asks the target of a resumable load whether it holds the split already.
func (a *attempt) findCommit(ctx context.Context, saved *run.Result) (_ *earlierCommit, err error) {
	if !a.task.Resumable {
		return nil, nil
	}
	var commit *connector.Commit
	if saved != nil {
		commit = &connector.Commit{Receipt: saved.Receipt}
		if commit.Summary, err = json.Marshal(summary{summaryVersion, saved.Stats, saved.Digest, saved.Window, saved.Backlog}); err != nil {
			return nil, err
		}
	}
	if resumer := a.stream.Writes.Resumer; resumer != nil {
		find := func(ctx context.Context) (*connector.Commit, error) { return resumer.FindCommit(ctx, a.task, commit) }
		if commit, err = step.Call(ctx, step.Limit(a.session.job.StallTimeout), find); err != nil {
			return nil, fmt.Errorf("writer: look for an earlier commit: %w", err)
		}
	}
	if commit == nil {
		return nil, nil
	}
	found := &earlierCommit{receipt: commit.Receipt, saved: saved != nil}
	if err := json.Unmarshal(commit.Summary, &found.summary); err != nil || found.Version != summaryVersion {
		return nil, fmt.Errorf("the split's marker is damaged, or is not of version %d", summaryVersion)
	}
	return found, nil
}

// adopt takes an earlier commit in place of the attempt.
func (a *attempt) adopt(ctx context.Context, found earlierCommit, result *run.Result) error {
	s := a.session
	found.Stats = run.Stats{Counts: found.Counts, Notes: found.Notes}
	if a.task.Attempt == 1 || found.saved {
		found.Resumed = 1
	}
	result.Receipt = found.receipt
	found.addTo(result)
	a.stream.inc.Restore(*result)
	s.meter.end(a, found.Stats, true)
	if err := s.explainLimit(checkRejected(s.job.ErrorLimit, s.rejected.Add(found.Rejected))); err != nil {
		return err
	}
	if found.saved || !a.task.Verify {
		return nil
	}
	return a.lookUpAgain(ctx, found.Rejected)
}

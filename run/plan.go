package run

import (
	"encoding/json"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/record"
)

// Plan is the work of one run.
type Plan struct {
	// Version is that of the plan's JSON form.
	Version int          `json:"version"`
	RunID   string       `json:"runId"`
	Streams []StreamPlan `json:"streams"`
	// Verified is set by haul.Session.Verify.
	Verified bool `json:"verified,omitempty"`
}

// StreamPlan is one stream's part of a [Plan].
type StreamPlan struct {
	Name string `json:"name,omitempty"`
	// Source is the reader's schema. The load's is what the transforms make of it.
	Source record.Schema     `json:"source"`
	Load   connector.Load    `json:"load"`
	Splits []connector.Split `json:"splits"`
	// After has the indexes of the streams into the tables that this one's refer to. Its splits begin once all theirs have committed.
	After []int `json:"after,omitempty"`
	// Pending says that the stream is prepared only before its first split. It is never so in a plan of haul.Session.
	Pending bool `json:"pending,omitempty"`
	// Narrow has a sentence for each column of the target that cannot hold all that its source can.
	Narrow []string `json:"narrow,omitempty"`
	// Merged says whether rows with one key become one row. Kept counts the rows that
	// haul.Session.Prepare left in a replaced target. Each is nil if it is unknown.
	Merged *bool  `json:"merged,omitempty"`
	Kept   *int64 `json:"kept,omitempty"`
	// Deleted counts the rows that haul.Session.Verify has found only in a mirror's target.
	Deleted int64 `json:"deleted,omitempty"`
}

// Result is the outcome of one split.
type Result struct {
	// Stream and Split are indexes into the plan.
	Stream    int               `json:"stream"`
	Split     int               `json:"split"`
	Committed bool              `json:"committed"`
	Receipt   connector.Receipt `json:"receipt,omitempty"`
	Stats
	// Digest is what verification, and Window and Backlog what the next incremental load, must know of the rows.
	Digest  []byte          `json:"digest,omitempty"`
	Window  []byte          `json:"window,omitempty"`
	Backlog json.RawMessage `json:"arrears,omitempty"`
}

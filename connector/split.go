package connector

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"github.com/rowhaul/haul/record"
)

// Splitter is a [Reader] that can be read in parallel. Any other reader is one split.
type Splitter interface {
	// Split cuts the source so that every row is in exactly one split. An empty source may give none.
	Split(ctx context.Context, req SplitRequest) ([]Split, error)
}

// SplitRequest is advice to a [Splitter]. A small source should give fewer splits; one made of
// many files or tables may give more.
type SplitRequest struct {
	// Count is how many splits of about equal size would keep the workers busy. It is at least 1.
	Count int
	// MaxRows is about the most rows wanted in one split. Zero means any number.
	MaxRows int64
	// Range, if not nil, is all that an [Incremental] load wants. The splits may hold other rows too.
	Range *Range
	// Resumable means that a later process may read the splits, while the source has gone on changing.
	Resumable bool
	// InOrder says that one row may take the place of another in the target. A table is then
	// cut only if the job has named a key to split by.
	InOrder bool
}

// Pieces returns the number of splits that meets the request for a source of that many rows,
// given that a split of fewer than minRows is not worth having.
func (r SplitRequest) Pieces(rows, minRows int64) int {
	pieces := min(int64(r.Count), rows/max(minRows, 1))
	if r.MaxRows > 0 && rows > r.MaxRows*pieces {
		// Whole rounds keep every worker busy to the end.
		round := max(pieces, 1)
		pieces = min(((rows-1)/r.MaxRows/round+1)*round, rows)
	}
	return int(max(pieces, 1))
}

// Split is a part of a source: the unit of parallelism, commit and retry. It can be stored as JSON,
// and read by another process that has the same reader configuration.
type Split struct {
	// Index is the split's place in its stream's plan. The planner sets it.
	Index int `json:"index"`
	// ID names the split in logs and errors, and is unique in its stream. It defaults to the index.
	ID string `json:"id"`
	// Table says which of the source's tables the split is part of, counting from 0.
	Table int `json:"table,omitempty"`
	// Rows estimates the size, for progress. Zero means unknown.
	Rows int64 `json:"rows,omitempty"`
	// Body tells the reader what to read. It must hold no secret.
	Body json.RawMessage `json:"body,omitempty"`
}

// NewSplit returns a split whose Body is body in JSON.
func NewSplit(body any) (Split, error) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false) // people read the conditions in a plan
	if err := encoder.Encode(body); err != nil {
		return Split{}, fmt.Errorf("encode split: %w", err)
	}
	return Split{Body: bytes.TrimSpace(encoded.Bytes())}, nil
}

// Decode stores the split's Body in the value that body points to. A split with no Body leaves
// that value alone, so it should start out meaning the whole source.
func (s Split) Decode(body any) error {
	if len(s.Body) == 0 {
		return nil
	}
	if err := json.Unmarshal(s.Body, body); err != nil {
		return fmt.Errorf("decode split %s: %w", s.ID, err)
	}
	return nil
}

// Range is the rows whose Column is NULL, or is from From to To, both included. A bound that is NULL is open.
// Those of a [record.Column.Zoned] cursor are instants.
type Range struct {
	Column   string
	From, To record.Value
}

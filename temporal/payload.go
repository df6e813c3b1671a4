package temporal

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/engine"
)

// version is that of everything that is stored in a history.
const version = 1

// Temporal takes 2 MB in a payload, and 50 MB and 51,200 events in a history. A page's history has
// six events for each split, and for each stream that it prepares. The job's has each page of splits twice and its results once, in
// base64, and the arguments and the head six times: 43 MB at these limits.
const (
	maxArgsBytes = 256 << 10
	pageSplits   = 1000
	pageBytes    = 1 << 20
	maxPages     = 2000
	// streamReportBytes is about the JSON of one stream's counts.
	streamReportBytes = 300
	// maxStreams lets the report fit a payload.
	maxStreams = 3000

	// These count compressed bytes.
	maxHeadBytes        = 512 << 10
	maxPlanBytes        = 8 << 20
	maxPageResultsBytes = 1 << 20
	maxResultsBytes     = 12 << 20
)

// packed is a T as compressed JSON. Splits and receipts differ little from their neighbours.
type packed[T any] []byte

func pack[T any](value T) (packed[T], error) {
	var buffer bytes.Buffer
	w := gzip.NewWriter(&buffer)
	err := errors.Join(json.NewEncoder(w).Encode(value), w.Close())
	return buffer.Bytes(), err
}

func (p packed[T]) unpack() (value T, _ error) {
	r, err := gzip.NewReader(bytes.NewReader(p))
	if err != nil {
		return value, err
	}
	err = json.NewDecoder(r).Decode(&value)
	return value, err
}

// head is what planning has learnt, but for the splits.
type head struct {
	Plan    haul.Plan      `json:"plan"`
	Outline engine.Outline `json:"outline"`
	// Splits counts those of each stream.
	Splits     []int           `json:"splits"`
	Rate       haul.Rate       `json:"rate"`
	ErrorLimit haul.ErrorLimit `json:"errorLimit"`
	// Stakes has those of each stream, and Work is that of all splits. Earlier releases have stored neither.
	Stakes []engine.Stakes `json:"stakes,omitempty"`
	Work   float64         `json:"work,omitempty"`
}

func (h head) pack() (packed[head], error) {
	p, err := pack(h)
	if len(p) > maxHeadBytes {
		return nil, fmt.Errorf("the job's tables and columns take more than the limit of %d KiB when compressed: make it several jobs", maxHeadBytes>>10)
	}
	return p, err
}

// setup is what a worker needs to take part in a planned run.
type setup struct {
	Request request      `json:"request"`
	Head    packed[head] `json:"head"`
	Pages   int          `json:"pages"`
	// Late has the streams that were prepared after the head.
	Late []engine.Prepared `json:"late,omitempty"`

	unpacked *head // in a worker's cache
}

// head returns one whose streams the caller may change.
func (s setup) head() (h head, err error) {
	if s.unpacked != nil {
		h = *s.unpacked
		h.Plan.Streams = slices.Clone(h.Plan.Streams)
	} else if h, err = s.Head.unpack(); err != nil {
		return h, err
	}
	for _, prepared := range s.Late {
		prepared.Apply(h.Plan)
	}
	return h, nil
}

// piece is a split, and the index of its stream.
type piece struct {
	Stream int        `json:"stream,omitempty"`
	Split  haul.Split `json:"split"`
}

// paginate cuts the plan's splits into pages that each fit a payload. None waits for a split of a later page.
func paginate(plan haul.Plan) (pages []packed[[]piece], _ error) {
	var (
		groups [][]piece
		size   int
	)
	for _, stream := range engine.CopyOrder(plan) {
		for _, split := range plan.Streams[stream].Splits {
			cost := len(split.ID) + len(split.Body)
			if cost > pageBytes {
				return nil, fmt.Errorf("split %.100s takes more than the limit of %d MiB to describe: ask for smaller splits", split.ID, pageBytes>>20)
			}
			if len(groups) == 0 || len(groups[len(groups)-1]) == pageSplits || size+cost > pageBytes {
				groups, size = append(groups, nil), 0
			}
			groups[len(groups)-1], size = append(groups[len(groups)-1], piece{stream, split}), size+cost
		}
	}
	size = 0
	for _, group := range groups {
		page, err := pack(group)
		if err != nil {
			return nil, err
		}
		size += len(page)
		if size > maxPlanBytes || len(groups) > maxPages {
			return nil, fmt.Errorf("the splits take more than the limit of %d MiB when compressed, or %d pages: ask for larger splits, or make several jobs", maxPlanBytes>>20, maxPages)
		}
		pages = append(pages, page)
	}
	return pages, nil
}

// commit is the part of a result that is left once its counts are summed.
type commit struct {
	Stream  int          `json:"stream,omitempty"`
	Split   int          `json:"split"`
	Receipt haul.Receipt `json:"receipt,omitempty"`
	Digest  []byte       `json:"digest,omitempty"`
	// Share is in one commit of a page for each of a stream's tables but the first, so that the error limit holds for each.
	Share *share `json:"share,omitempty"`
}

// share is one table's part of its stream's counts.
type share struct {
	Table int `json:"table"`
	haul.Counts
}

// tally is what the finished splits of each stream have done.
type tally []haul.StreamReport

func (t tally) total() (sum haul.StreamReport) {
	for _, stream := range t {
		sum.Add(stream.Stats)
		sum.Splits += stream.Splits
		sum.Committed += stream.Committed
	}
	return sum
}

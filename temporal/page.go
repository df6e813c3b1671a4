package temporal

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/engine"
)

// pageRequest is the input of a child workflow.
type pageRequest struct {
	Splits    packed[[]piece] `json:"splits"`
	LostAfter time.Duration   `json:"lostAfterNanos"`
	// Workers is how many splits may run at once, and Room how many of each stream.
	Workers    int             `json:"workers"`
	Room       []int           `json:"room"`
	Rate       haul.Rate       `json:"rate"`
	ErrorLimit haul.ErrorLimit `json:"errorLimit"`
	// Rejected counts the bad rows of earlier pages.
	Rejected int64 `json:"rejected"`
	// After and Pending are as in the plan, by stream. Late has the unfinished streams that earlier pages have prepared.
	After   map[int][]int     `json:"after,omitempty"`
	Pending map[int]bool      `json:"pending,omitempty"`
	Late    []engine.Prepared `json:"late,omitempty"`
}

// pageResult comes of a page that failed too, so that its counts are not lost.
type pageResult struct {
	// Tally has the streams that are in the page, by their index.
	Tally   map[int]haul.StreamReport `json:"tally"`
	Commits packed[[]commit]          `json:"commits,omitempty"`
	Failure *failure                  `json:"failure,omitempty"`
	// Unsure has the streams in which a split that failed may have left rows.
	Unsure []int   `json:"unsure,omitempty"`
	Work   float64 `json:"work,omitempty"`
	// Readied has the pending streams that the page has begun to prepare, and Late those that it has prepared.
	Readied []int             `json:"readied,omitempty"`
	Late    []engine.Prepared `json:"late,omitempty"`
}

// splitRequest is the input of a split's activity. It only names the job, whose setup would
// otherwise be in the history once for each split.
type splitRequest struct {
	Workflow workflow.Execution `json:"workflow"`
	piece
	// Rate is the split's share of the job's.
	Rate haul.Rate `json:"rate,omitzero"`
	// Rejected counts the bad rows of the splits that have finished.
	Rejected int64 `json:"rejected,omitempty"`
	// Late has the split's stream, if that was prepared after the job's setup was made.
	Late []engine.Prepared `json:"late,omitempty"`
}

// streamRequest is the input of the activity that prepares a pending stream.
type streamRequest struct {
	Workflow workflow.Execution `json:"workflow"`
	Stream   int                `json:"stream"`
}

// pageState is what a child workflow has done so far.
type pageState struct {
	pageRequest
	tally   tally
	results []haul.Result
	tables  []int // of each result
	failed  *failure
	unsure  []int
	work    float64
	readied []int
	// preparing has a future for each of those, which is ready once the stream is in Late or the page has failed.
	preparing map[int]workflow.Future
}

func runPage(ctx workflow.Context, r pageRequest) (pageResult, error) {
	p := &pageState{pageRequest: r, tally: make(tally, len(r.Room)), preparing: map[int]workflow.Future{}}
	if err := workflow.SetQueryHandler(ctx, statusQuery, func() (status, error) { return status{Done: p.tally.total(), Work: p.work}, nil }); err != nil {
		return pageResult{}, err
	}
	pieces, err := r.Splits.unpack()
	if err != nil {
		return pageResult{}, err
	}
	p.run(workflow.WithActivityOptions(ctx, activityOptions(r.LostAfter)), slices.Clone(pieces))

	result := pageResult{Tally: map[int]haul.StreamReport{}, Failure: p.failed, Unsure: p.unsure, Work: p.work, Readied: p.readied, Late: p.Late}
	for _, piece := range pieces {
		result.Tally[piece.Stream] = p.tally[piece.Stream]
	}
	if p.failed == nil {
		if result.Commits, err = packCommits(p.results, p.tables); err != nil {
			result.Failure = told(err)
		}
	}
	return result, nil
}

// run keeps as many splits going as there is room for. The first failure cancels the others.
func (p *pageState) run(parent workflow.Context, waiting []piece) {
	ctx, cancel := workflow.WithCancel(parent)
	defer cancel()
	width := p.width(waiting)
	rate := haul.Rate{Rows: p.Rate.Rows / int64(width), Bytes: p.Rate.Bytes / int64(width)}
	job := *workflow.GetInfo(ctx).ParentWorkflowExecution
	finished := workflow.NewSelector(ctx)
	left := make([]int, len(p.Room)) // earlier pages have committed all theirs
	for _, piece := range waiting {
		left[piece.Stream]++
	}
	ready := func(next piece) bool {
		return p.Room[next.Stream] > 0 && !slices.ContainsFunc(p.After[next.Stream], func(other int) bool { return left[other] > 0 })
	}
	begin := func(next piece) {
		request := splitRequest{Workflow: job, piece: next, Rate: rate, Rejected: p.Rejected}
		if at := slices.IndexFunc(p.Late, func(late engine.Prepared) bool { return late.Stream == next.Stream }); at >= 0 {
			request.Late = p.Late[at : at+1]
		}
		finished.AddFuture(workflow.ExecuteActivity(ctx, splitActivity, request), func(f workflow.Future) {
			var result haul.Result
			failed := failureOf("split "+next.Split.ID, f.Get(ctx, &result))
			p.Room[next.Stream]++
			left[next.Stream]--
			p.finish(next, result, failed)
			if p.failed != nil {
				cancel()
			}
		})
	}
	running := 0
	for ; ; running-- {
		for ; running < width && ctx.Err() == nil; running++ {
			at := slices.IndexFunc(waiting, ready)
			if at < 0 {
				break
			}
			next := waiting[at]
			waiting = slices.Delete(waiting, at, at+1)
			p.Room[next.Stream]--
			if !p.Pending[next.Stream] {
				begin(next)
				continue
			}
			// The split keeps its place meanwhile, lest other tables be emptied long before their turn.
			finished.AddFuture(p.prepare(ctx, streamRequest{job, next.Stream}, cancel), func(workflow.Future) {
				if ctx.Err() == nil {
					begin(next)
					running++
				} else if p.failed == nil {
					p.failed = told(context.Canceled)
				}
			})
		}
		if running == 0 {
			break
		}
		finished.Select(parent)
	}
	if p.failed == nil && len(waiting) > 0 {
		p.failed = told(context.Canceled)
	}
}

// prepare readies a pending stream, once for all its splits.
func (p *pageState) prepare(ctx workflow.Context, r streamRequest, cancel func()) workflow.Future {
	if p.preparing[r.Stream] != nil {
		return p.preparing[r.Stream]
	}
	future, done := workflow.NewFuture(ctx)
	p.preparing[r.Stream], p.readied = future, append(p.readied, r.Stream)
	workflow.Go(ctx, func(ctx workflow.Context) {
		var prepared engine.Prepared
		if failed := prepareOnce(ctx, p.LostAfter, readyActivity, r, &prepared); failed != nil {
			p.failed = cmp.Or(p.failed, failed)
			cancel()
		} else {
			p.Late = append(p.Late, prepared)
			delete(p.Pending, r.Stream)
		}
		done.Set(nil, nil)
	})
	return future
}

// width returns the most splits that will run at once. Each has at least 1 of a rate, since 0 is no limit.
func (p *pageState) width(pieces []piece) (width int) {
	room := slices.Clone(p.Room)
	for _, piece := range pieces {
		room[piece.Stream]--
		if room[piece.Stream] >= 0 {
			width++
		}
	}
	for _, limit := range []int64{int64(p.Workers), p.Rate.Rows, p.Rate.Bytes} {
		if limit > 0 {
			width = int(min(int64(width), limit))
		}
	}
	return width
}

func (p *pageState) finish(done piece, result haul.Result, failed *failure) {
	stream := done.Stream
	if failed != nil {
		result.Stats = failed.Stats
		if !failed.Clean {
			p.unsure = append(p.unsure, stream)
		}
	} else {
		p.work += engine.Work(done.Split)
		p.tally[stream].Committed++
		p.results, p.tables = append(p.results, result), append(p.tables, done.Split.Table)
	}
	p.tally[stream].Add(result.Stats)
	p.Rejected += result.Rejected
	if limit, counted := rowLimit(p.ErrorLimit); failed == nil && counted && p.Rejected > limit {
		failed = told(fmt.Errorf("%w: more than the limit of %d", haul.ErrErrorLimit, limit))
	}
	if p.failed == nil {
		p.failed = failed
	}
}

// rowLimit returns the number of bad rows past which a job stops at once, if there is one.
func rowLimit(l haul.ErrorLimit) (rows int64, counted bool) {
	return l.Rows, l.Rows > 0 || l.Fraction == 0
}

// packCommits keeps one digest for each stream, since each may take 2 kB that do not compress.
func packCommits(results []haul.Result, tables []int) (packed[[]commit], error) {
	shares := shareOut(results, tables)
	first := map[int]*haul.Result{}
	for i := range results {
		if result := &results[i]; first[result.Stream] == nil {
			first[result.Stream] = result
		} else if err := engine.Absorb(first[result.Stream], result); err != nil {
			return nil, err
		}
	}
	commits := make([]commit, len(results))
	for i, result := range results {
		commits[i] = commit{result.Stream, result.Split, result.Receipt, result.Digest, shares[i]}
	}
	p, err := pack(commits)
	if len(p) > maxPageResultsBytes {
		return nil, fmt.Errorf("the receipts of %d splits take more than the limit of %d MiB when compressed: ask for larger files", len(results), maxPageResultsBytes>>20)
	}
	return p, err
}

// shareOut gives the first result of each table but a stream's first the counts of that table.
func shareOut(results []haul.Result, tables []int) []*share {
	shares, first := make([]*share, len(results)), map[[2]int]*share{}
	for i, result := range results {
		key := [2]int{result.Stream, tables[i]}
		if tables[i] == 0 {
			continue
		}
		if first[key] == nil {
			shares[i] = &share{Table: tables[i]}
			first[key] = shares[i]
		}
		first[key].Counts = addCounts(first[key].Counts, result.Counts, 1)
	}
	return shares
}

// addCounts adds those that the error limit looks at.
func addCounts(sum, c haul.Counts, sign int64) haul.Counts {
	sum.Read += sign * c.Read
	sum.Written += sign * c.Written
	sum.Rejected += sign * c.Rejected
	sum.Ignored += sign * c.Ignored
	sum.Unchanged += sign * c.Unchanged
	return sum
}

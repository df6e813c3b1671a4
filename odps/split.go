package odps

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rowhaul/haul"
)

const (
	// formatVersion is that of split bodies, tokens and receipts.
	formatVersion = 1
	minSplitRows  = 10_000
	// parallelCalls bounds the sessions that are opened or checked at once.
	parallelCalls = 8
	// maxSessionWait bounds the wait for the service to ready or commit a session.
	maxSessionWait = 30 * time.Minute
)

// rowRange is the body of a split: rows of one download session, whose numbering does not change.
type rowRange struct {
	Version   int    `json:"version"`
	Partition string `json:"partition,omitempty"`
	Session   string `json:"session"`
	Start     int64  `json:"start"`
	Count     int64  `json:"count"`
}

func (r *reading) Split(ctx context.Context, req haul.SplitRequest) ([]haul.Split, error) {
	wholes, err := r.openSessions(ctx)
	if err != nil {
		return nil, err
	}
	var total int64
	for _, whole := range wholes {
		total += whole.Count
	}
	size := cmp.Or(req.MaxRows, math.MaxInt64)
	if r.config.SplitBy == ByRecord || len(r.table.levels) == 0 {
		size = (total-1)/int64(req.Pieces(total, minSplitRows)) + 1
	}
	var splits []haul.Split
	for _, whole := range wholes {
		part := whole
		for left := (whole.Count-1)/max(size, 1) + 1; part.Start < whole.Count; left-- {
			part.Count = (whole.Count - part.Start) / left
			split, err := haul.NewSplit(part)
			if err != nil {
				return nil, err
			}
			split.ID, split.Rows = fmt.Sprintf("%s@%d", cmp.Or(part.Partition, r.table.name), part.Start), part.Count
			splits = append(splits, split)
			part.Start += part.Count
		}
	}
	return splits, nil
}

// openSessions returns all the rows of each chosen partition.
func (r *reading) openSessions(ctx context.Context) ([]rowRange, error) {
	partitions, err := r.chosenPartitions(ctx)
	if err != nil {
		return nil, err
	}
	wholes := make([]rowRange, len(partitions))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelCalls)
	for i, partition := range partitions {
		group.Go(func() (err error) {
			if wholes[i], err = r.openSession(ctx, partition); err != nil {
				return fmt.Errorf("open a download of %s: %w", r.table.label(partition), err)
			}
			return nil
		})
	}
	return wholes, group.Wait()
}

func (r *reading) openSession(ctx context.Context, partition string) (rowRange, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, maxSessionWait, fmt.Errorf("it was not ready after %v", maxSessionWait))
	defer cancel()
	req := r.client.tunnel(http.MethodPost, partition, url.Values{"downloads": {""}, "asyncmode": {"true"}})
	var session struct {
		DownloadID, Status string
		RecordCount        *int64
		Schema             layout
	}
	err := polls.Until(ctx, func() (bool, error) {
		session.RecordCount = nil
		err := r.client.call(ctx, req, jsonReply(&session))
		req = r.client.tunnel(http.MethodGet, partition, url.Values{"downloadid": {session.DownloadID}})
		return !strings.EqualFold(session.Status, "initiating"), err
	})
	if err != nil {
		return rowRange{}, err
	}
	if !strings.EqualFold(session.Status, "normal") || session.RecordCount == nil || *session.RecordCount < 0 {
		return rowRange{}, fmt.Errorf("the session has no row count: its status is %q", strings.ToLower(session.Status))
	}
	return rowRange{formatVersion, partition, session.DownloadID, 0, *session.RecordCount}, r.table.checkSession(session.Schema)
}

func (r *reading) chosenPartitions(ctx context.Context) (_ []string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.partitions == nil {
		r.partitions, err = r.choosePartitions(ctx)
	}
	return r.partitions, err
}

// choosePartitions returns each spec once, or the empty one for a table that is not partitioned.
func (r *reading) choosePartitions(ctx context.Context) (chosen []string, err error) {
	var values map[string][]string
	if len(r.table.levels) > 0 {
		if chosen, values, err = r.client.partitions(ctx); err != nil {
			return nil, err
		}
	}
	if len(r.config.Partitions) > 0 {
		if chosen, err = r.match(chosen); err != nil {
			return nil, err
		}
	}
	if r.config.Choose != nil {
		if chosen, err = r.config.Choose(ctx, names(r.table.levels), chosen); err != nil {
			return nil, fmt.Errorf("table %s: %w", r.table.name, err)
		}
	}
	if len(r.table.levels) == 0 {
		return []string{""}, nil
	}
	chosen = slices.Compact(slices.Sorted(slices.Values(chosen)))
	for _, spec := range chosen {
		if values[spec] == nil {
			return nil, fmt.Errorf("there is no %s", r.table.label(spec))
		}
		for _, value := range values[spec] {
			if err := checkPartitionValue(haul.String(value)); err != nil {
				return nil, fmt.Errorf("%s cannot be downloaded: %w", r.table.label(spec), err)
			}
		}
	}
	return chosen, nil
}

func (r *reading) match(specs []string) (matched []string, err error) {
	seen := map[string]bool{}
	for _, text := range r.config.Partitions {
		pattern, err := r.table.pattern(text)
		if err != nil {
			return nil, err
		}
		found := false
		for _, spec := range specs {
			if pattern.MatchString(spec) {
				found = true
				if !seen[spec] {
					matched, seen[spec] = append(matched, spec), true
				}
			}
		}
		if !found {
			return nil, fmt.Errorf("none of the %d partitions of table %s matches %q", len(specs), r.table.name, text)
		}
	}
	return matched, nil
}

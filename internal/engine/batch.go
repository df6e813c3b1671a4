package engine

import (
	"context"

	"golang.org/x/sync/semaphore"

	"github.com/rowhaul/haul/record"
)

const (
	// batchBytes keeps a batch inside the processor's cache, yet makes hand-overs rare.
	batchBytes = 256 << 10
	// queueBytes bounds the batches of one split that are queued or being written.
	// A single row that is larger travels alone.
	queueBytes = 2 << 20
	// queueLength is room for full batches; small ones come from slow readers, which need little.
	queueLength = queueBytes / batchBytes
)

// batchQueue carries batches from one reader to one sink.
type batchQueue struct {
	batches chan *record.Batch
	room    *semaphore.Weighted
	spare   chan *record.Batch
}

func newBatchQueue(spare chan *record.Batch) *batchQueue {
	return &batchQueue{batches: make(chan *record.Batch, queueLength), room: semaphore.NewWeighted(queueBytes), spare: spare}
}

func (q *batchQueue) empty() *record.Batch {
	select {
	case b := <-q.spare:
		return b
	default:
		return record.NewBatch(batchBytes)
	}
}

func (q *batchQueue) push(ctx context.Context, b *record.Batch) error {
	if q.room.Acquire(ctx, weight(b)) == nil {
		select {
		case q.batches <- b:
			return nil
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// pop reports false at the end of the split, and when ctx has ended.
func (q *batchQueue) pop(ctx context.Context) (*record.Batch, bool) {
	select {
	case b, ok := <-q.batches:
		return b, ok && ctx.Err() == nil
	case <-ctx.Done():
		return nil, false
	}
}

func (q *batchQueue) recycle(b *record.Batch) {
	taken := weight(b)
	b.Reset()
	select {
	case q.spare <- b:
	default:
	}
	q.room.Release(taken)
}

func (q *batchQueue) close() { close(q.batches) }

func weight(b *record.Batch) int64 { return int64(min(b.Reserved(), queueBytes)) }

package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/step"
	"github.com/rowhaul/haul/internal/verify"
	"github.com/rowhaul/haul/run"
)

// expectation is what one stream's target should give back.
type expectation struct {
	stream   *stream
	comparer *verify.Comparer
	rows     *verify.Digest
	receipts []connector.Receipt
	met      bool
}

// expectations holds those with a target that has an identity, under it.
type expectations map[string][]*expectation

func (all expectations) add(e *expectation) {
	if e == nil {
		return
	}
	if identity := e.stream.Writes.Traits().Identity; identity != "" {
		all[identity] = append(all[identity], e)
	}
}

// expect sums the digests that were taken while copying. It returns nil unless now is the time to read back.
func (st *stream) expect(ctx context.Context, load connector.Load, results []run.Result, published bool) (*expectation, error) {
	if !load.Verify {
		return nil, nil
	}
	c, err := st.compare(ctx, load)
	if err != nil || c.ByKey || c.AfterPublish != published {
		return nil, err
	}
	rows, err := verify.SumDigests(results)
	if err != nil {
		return nil, err
	}
	return &expectation{stream: st, comparer: c, rows: rows, receipts: receiptsOf(results)}, nil
}

// check reads the target back. Streams whose writers have one identity may each get their own rows,
// as from staged files, or all of theirs together, as from a table.
func (all expectations) check(ctx context.Context, e *expectation) error {
	if e == nil || e.met {
		return nil
	}
	got, err := e.readBack(ctx)
	if err != nil {
		return fmt.Errorf("verify: read the target back: %w", err)
	}
	alone, sharing := e.comparer.Mismatch(got, *e.rows), all[e.stream.Writes.Traits().Identity]
	if alone == nil || len(sharing) < 2 {
		return alone
	}
	var sum verify.Digest
	for _, other := range sharing {
		sum.Merge(other.rows, 1)
	}
	if together := e.comparer.Mismatch(got, sum); together != nil {
		if 2*got.Rows <= e.rows.Rows+sum.Rows { // it is nearer to this stream's rows
			return alone
		}
		return fmt.Errorf("with the other streams into it, %w", together)
	}
	for _, other := range sharing {
		other.met = true
	}
	return nil
}

func (e *expectation) readBack(ctx context.Context) (*verify.Digest, error) {
	st := e.stream
	reader, err := step.Call(ctx, st.Limit, func(ctx context.Context) (connector.Reader, error) {
		return st.Writes.Verifier.ReadBack(ctx, e.comparer.Load, e.receipts)
	})
	if err != nil {
		return nil, err
	}
	target := e.comparer.TargetDigester()
	_, err = Run(ctx, Job{Reader: reader, Writer: target, Workers: st.workers, StallTimeout: time.Duration(st.Limit), Zone: st.Env.Zone})
	return target.Sum(), err
}

package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/step"
	"github.com/rowhaul/haul/internal/verify"
	"github.com/rowhaul/haul/record"
	"github.com/rowhaul/haul/run"
)

// expectation is what one stream's target should give back.
type expectation struct {
	stream   *stream
	comparer *verify.Comparer
	rows     *verify.Digest
	receipts []connector.Receipt
	met      bool
	// source gives a writer the source's rows once more. It is nil if that cannot be done.
	source func(context.Context, connector.Writer) error
	// rejected are rows of the source that the target should lack.
	rejected []record.Record
	// copied says that rows are those of a copy, and so may no longer be the source's.
	copied bool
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
	if !load.Verify || st.Writes.Mirrorer != nil {
		return nil, nil
	}
	c, err := st.compare(ctx, load)
	if err != nil || c.ByKey || c.AfterPublish != published {
		return nil, err
	}
	return st.expectCopied(c, results, receiptsOf(results))
}

func (st *stream) expectCopied(c *verify.Comparer, results []run.Result, receipts []connector.Receipt) (*expectation, error) {
	rows, err := verify.SumDigests(results)
	if err != nil {
		return nil, err
	}
	e := &expectation{stream: st, comparer: c, rows: rows, receipts: receipts, copied: true}
	if st.Incremental.Column == "" && st.Reads.Traits().Replayable {
		e.source = st.rereadAll
	}
	return e, nil
}

// check reads the target back. Streams whose writers have one identity may each get their own rows,
// as from staged files, or all of theirs together, as from a table.
func (all expectations) check(ctx context.Context, e *expectation) error {
	if e == nil || e.met {
		return nil
	}
	target := e.comparer.TargetDigester()
	if err := e.stream.readBack(ctx, e.comparer.Load, e.receipts, target); err != nil {
		return fmt.Errorf("verify: read the target back: %w", err)
	}
	got := target.Sum()
	alone, sharing := e.comparer.Mismatch(got, *e.rows), all[e.stream.Writes.Traits().Identity]
	if alone == nil || len(sharing) < 2 {
		return e.explain(ctx, alone, got)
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

// explain reads both sides again, to add to a mismatch which rows differ. got is nil if the rows were looked up by key.
func (e *expectation) explain(ctx context.Context, mismatch error, got *verify.Digest) error {
	if mismatch == nil || e.source == nil {
		return mismatch
	}
	st := e.stream
	st.Env.Logger.Info("reading the source and the target again, to name the rows that differ")
	diff := e.comparer.NewDiff(e.rows, got, e.rejected)
	defer diff.Close()
	err := e.source(ctx, diff.Source())
	if err == nil && e.copied && !diff.SourceIs(e.rows) {
		return mismatch // it has changed, or had bad rows: the wrong ones would be blamed
	}
	if err == nil && got != nil {
		err = st.readBack(ctx, e.comparer.Load, e.receipts, diff.Target())
	}
	var found *run.MismatchError
	if err == nil {
		found, err = diff.Result(ctx)
	}
	if err != nil {
		st.Env.Logger.Warn("could not name the rows that differ", "error", err)
	}
	if found == nil {
		return mismatch
	}
	found.Stream = st.Name
	return fmt.Errorf("%w\n%w", mismatch, found)
}

// readBack gives a writer the rows that these commits stored, or with no receipts all that the target shows.
func (st *stream) readBack(ctx context.Context, load connector.Load, receipts []connector.Receipt, to connector.Writer) error {
	reader, err := step.Call(ctx, st.Limit, func(ctx context.Context) (connector.Reader, error) {
		return st.Writes.Verifier.ReadBack(ctx, load, receipts)
	})
	if err != nil {
		return err
	}
	_, err = Run(ctx, Job{Reader: reader, Writer: to, Workers: st.workers, Retry: st.job.Retry, StallTimeout: time.Duration(st.Limit), Zone: st.Env.Zone})
	return err
}

package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/pipe"
	"github.com/rowhaul/haul/internal/state"
	"github.com/rowhaul/haul/internal/step"
	"github.com/rowhaul/haul/internal/verify"
	"github.com/rowhaul/haul/run"
)

// Verify compares a job's targets with its sources, and changes nothing.
func Verify(ctx context.Context, job Job, options run.VerifyOptions) (report run.Report, err error) {
	report.Started = time.Now()
	defer func() { report.Elapsed = time.Since(report.Started) }()
	job.State, job.Incremental = nil, connector.Incremental{}
	job.Streams = pipe.Visit(job.Streams, func(st *connector.Stream) { st.Incremental = connector.Incremental{} })
	err = withSession(ctx, job, new(state.Journal), func(s *Session) error {
		report.RunID = s.env.RunID
		return s.verifyStreams(ctx, options, &report)
	})
	return report, err
}

// verifyStreams reads all sources first, since several may fill one target. It goes on after a mismatch.
func (s *Session) verifyStreams(ctx context.Context, options run.VerifyOptions, report *run.Report) error {
	all, each, errs := expectations{}, make([]*expectation, len(s.streams)), make([]error, len(s.streams))
	fatal := func(err error) bool { return err != nil && !errors.Is(err, run.ErrMismatch) }
	for i, st := range s.streams {
		var stats run.Stats
		errs[i] = st.Wrap(step.Guard(func() (err error) {
			stats, each[i], err = st.readSource(ctx, options)
			return err
		}))
		report.Add(stats)
		report.Streams = append(report.Streams, run.StreamReport{Name: st.Name, Stats: stats})
		all.add(each[i])
		if fatal(errs[i]) {
			return errors.Join(errs...)
		}
	}
	for i, st := range s.streams {
		if errs[i] == nil {
			errs[i] = st.Wrap(all.check(ctx, each[i]))
		}
		report.Streams[i].Verified = errs[i] == nil
		if fatal(errs[i]) {
			break
		}
	}
	return errors.Join(errs...)
}

// readSource returns no expectation if it has looked the rows up by key.
func (st *stream) readSource(ctx context.Context, options run.VerifyOptions) (run.Stats, *expectation, error) {
	read, schema, err := st.schemas(ctx)
	if err != nil {
		return run.Stats{}, nil, err
	}
	load := connector.Load{Schema: schema, Tables: 1, ByName: st.Reads.Traits().AllColumns}
	if load.Table, err = st.describeTable(ctx, read); err != nil {
		return run.Stats{}, nil, err
	}
	c, err := verify.NewComparer(ctx, st.Pipe, load, func(c *connector.Comparison) { c.ByKey = options.ByKey })
	if err != nil {
		return run.Stats{}, nil, err
	}
	source := c.SourceDigester(-1, 0)
	e := &expectation{stream: st, comparer: c, rows: source.Sum()}
	if st.Reads.Traits().Replayable {
		e.source = st.rereadAll
	}
	for _, rejection := range options.Rejected {
		if rejection.Stream == st.Name && rejection.Stage == stageWriter && len(rejection.Record) == len(schema) {
			source.Exclude(rejection.Record)
			e.rejected = append(e.rejected, rejection.Record)
		}
	}
	report, err := st.reread(ctx, connector.Split{}, nil, source)
	if errors.Is(err, run.ErrMismatch) {
		err = e.explain(ctx, err, nil)
	}
	if err != nil || c.ByKey {
		return report.Stats, nil, err
	}
	return report.Stats, e, nil
}

// reread gives a writer the rows of one split, as the stream's writer would get them.
func (st *stream) reread(ctx context.Context, split connector.Split, first []connector.Transform, to connector.Writer) (run.Report, error) {
	return Run(ctx, Job{
		Reader: oneSplit{st.Reader, split, st.Reads}, Transforms: append(first, st.Transforms...), Writer: to,
		ErrorLimit: run.ErrorLimit{Fraction: 1}, Limiter: st.job.Limiter, Retry: st.job.Retry, StallTimeout: st.job.StallTimeout,
		Zone: st.Env.Zone, Notation: st.Env.Notation, Round: st.Env.Round,
	})
}

func (st *stream) rereadAll(ctx context.Context, to connector.Writer) error {
	_, err := st.reread(ctx, connector.Split{}, nil, to)
	return err
}

// lookUpAgain verifies a split whose own attempt did not live to. The keys died with it, so the
// source gives them again; which rows the writer rejected is no longer known.
func (a *attempt) lookUpAgain(ctx context.Context, rejected int64) error {
	st := a.stream
	c, err := st.compare(ctx, a.task.Load)
	if err != nil || !c.ByKey {
		return err
	}
	var first []connector.Transform
	if st.inc.Increment != nil {
		first = append(first, st.inc.Refilter(a.task.Split))
	}
	_, err = st.reread(ctx, a.task.Split, first, c.SourceDigester(a.task.Split.Table, rejected))
	if errors.Is(err, run.ErrMismatch) {
		return fmt.Errorf("%w (an earlier attempt committed this split and the source was read again, so a row that has changed there since differs too)", err)
	}
	return err
}

// compare returns the comparer of the stream's load.
func (st *stream) compare(ctx context.Context, load connector.Load) (_ *verify.Comparer, err error) {
	st.comparerMu.Lock()
	defer st.comparerMu.Unlock()
	if st.comparer == nil {
		st.comparer, err = verify.NewComparer(ctx, st.Pipe, load, func(*connector.Comparison) {})
	}
	return st.comparer, err
}

// oneSplit is one split of a started reader.
type oneSplit struct {
	connector.Reader
	split connector.Split
	can   connector.ReaderAbilities
}

func (r oneSplit) Read(ctx context.Context, _ connector.Split, out connector.Emitter) error {
	return r.Reader.Read(ctx, r.split, out)
}

func (r oneSplit) ReaderAbilities() connector.ReaderAbilities {
	return connector.ReaderAbilities{Traits: r.can.Traits, VerbatimGiver: r.can.VerbatimGiver}
}

package pipe

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/step"
	"github.com/rowhaul/haul/record"
)

// Pipe is a stream whose connectors have been started, and what has been learnt of them.
type Pipe struct {
	connector.Stream
	// Reads and Writes are the abilities of the Reader and the Writer.
	Reads  connector.ReaderAbilities
	Writes connector.WriterAbilities

	// Label begins errors, in a job of several streams.
	Label string
	Env   connector.Env
	Limit step.Limit

	Sources             []connector.Source
	Targets, Bystanders []connector.Target
}

// Wrap names the stream in an error.
func (p *Pipe) Wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s%w", p.Label, err)
}

// Plain returns a value of the source as it would be if its column were not verbatim. With an error, it returns v.
func (p *Pipe) Plain(source record.Schema, column int, v record.Value) (record.Value, error) {
	c, plain := &source[column], v
	if !c.Native.Verbatim || v.IsNull() {
		return v, nil
	}
	if giver := p.Reads.VerbatimGiver; giver != nil {
		plain = giver.Plain(column, c.Kind, v)
	}
	plain, err := p.Env.Notation.Apply(plain, c.Kind, p.Env.Zone)
	if err == nil {
		plain, _, err = plain.Fit(c.Kind, p.Env.Zone, p.Env.Round)
	}
	if err == nil {
		err = c.Check(plain)
	}
	if err != nil {
		return v, err
	}
	return plain, nil
}

// LearnTargets asks the writer where the load goes, once in each session.
func (p *Pipe) LearnTargets(ctx context.Context, load connector.Load) error {
	targeter := p.Writes.Targeter
	if targeter == nil || p.Targets != nil {
		return nil
	}
	all, err := step.Call(ctx, p.Limit, func(ctx context.Context) ([]connector.Target, error) { return targeter.Targets(ctx, load) })
	if err != nil {
		return fmt.Errorf("writer: %w", err)
	}
	for _, t := range all {
		if t.Bystander {
			p.Bystanders = append(p.Bystanders, t)
		} else {
			p.Targets = append(p.Targets, t)
		}
	}
	return nil
}

// LearnSources asks the reader what it reads, once in each session.
func (p *Pipe) LearnSources(ctx context.Context) (err error) {
	if sourcer := p.Reads.Sourcer; sourcer != nil && p.Sources == nil {
		if p.Sources, err = step.Call(ctx, p.Limit, sourcer.Sources); err != nil {
			return fmt.Errorf("reader: %w", err)
		}
	}
	return nil
}

// ShortHash is stored in states, so it must never change.
func ShortHash(text string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(text))) }

//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"

	"github.com/rowhaul/haul"
)

// workload is one copy that several contenders make.
type workload struct {
	name       string
	from       source
	to         target
	contenders []contender
}

// contender is one way to make the copy. The first of a workload is haul.
type contender struct {
	name string
	run  func(context.Context) (usage, error)
	// Both are optional: prepare makes what run needs, and result takes the place of the target's.
	prepare func(context.Context) error
	result  haul.Reader
	// peer marks another project's tool, whose failure is a result and not an error.
	peer bool
}

type result struct {
	name    string
	runs    []usage
	spent   time.Duration
	failure error
}

// rules bound a competition.
type rules struct {
	runs int
	// A contender gets no further turn once its turns have taken budget, and a peer's turn is ended after limit.
	budget, limit time.Duration
}

func (w workload) with(more ...contender) workload {
	w.contenders = append(w.contenders, more...)
	return w
}

func (w workload) alone() workload {
	w.contenders = w.contenders[:1]
	return w
}

// compete gives the contenders turns, so that a slow minute of the machine hits them all.
func (w workload) compete(ctx context.Context, r rules) (_ []result, err error) {
	if w.to.restore != nil {
		defer func() { err = errors.Join(err, w.to.restore(context.WithoutCancel(ctx))) }()
	}
	contenders := slices.DeleteFunc(w.contenders, func(c contender) bool { return c.run == nil })
	want, err := digestOf(ctx, w.from.rows(), w.from.schema)
	err = errors.Join(err, w.from.fill(ctx))
	results := make([]result, len(contenders))
	for i, c := range contenders {
		results[i].name = c.name
		if c.prepare != nil && err == nil {
			err = c.prepare(ctx)
		}
	}
	for range r.runs {
		for i, c := range contenders {
			result := &results[i]
			if err != nil || result.failure != nil || result.spent >= r.budget {
				continue
			}
			switch used, failure := w.turn(ctx, c, want, r.limit); {
			case failure == nil:
				log.Printf("%s: %s took %v", w.name, c.name, used.Wall.Round(time.Millisecond))
				result.runs, result.spent = append(result.runs, used), result.spent+used.Wall
			case c.peer && ctx.Err() == nil:
				log.Printf("%s: %s: %v", w.name, c.name, failure)
				result.failure = failure
			default:
				err = fmt.Errorf("%s: %w", c.name, failure)
			}
		}
	}
	return results, err
}

var (
	errTooSlow   = errors.New("ended at the time limit")
	errWrongRows = errors.New("gave other rows")
)

func (w workload) turn(ctx context.Context, c contender, want digest, limit time.Duration) (usage, error) {
	if err := w.to.clear(ctx); err != nil {
		return usage{}, err
	}
	running := ctx
	if c.peer {
		var cancel context.CancelFunc
		running, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	before := machineCPU()
	used, err := c.run(running)
	if running.Err() != nil {
		return usage{}, fmt.Errorf("%w of %v", errTooSlow, limit)
	} else if err != nil {
		return usage{}, err
	}
	used.ServerCPU = max(machineCPU()-before-used.CPU, 0)
	if c.result == nil {
		c.result = w.to.result
	}
	got, err := digestOf(ctx, c.result, w.from.schema)
	if err == nil && got != want {
		err = fmt.Errorf("%w: the target has %+v, and the source %+v", errWrongRows, got, want)
	}
	return used, err
}

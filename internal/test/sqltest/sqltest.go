// Package sqltest holds what the tests of the SQL stores share.
package sqltest

import (
	"context"
	"sync"

	"github.com/rowhaul/haul"
)

// Starter is the Reader of a SQL store.
type Starter interface {
	haul.Reader
	haul.ReaderStarter
}

// InTurns starts each split once the one before has been read and between has run, so that no
// test depends on timing.
func InTurns(r Starter, between func() error) haul.Reader { return inTurns{r, between} }

type inTurns struct {
	Starter
	between func() error
}

func (r inTurns) StartReader(ctx context.Context, env haul.Env) (haul.ReadCloser, error) {
	started, err := r.Starter.StartReader(ctx, env)
	if err != nil {
		return nil, err
	}
	return &turns{startedReader: started.(startedReader), between: r.between}, nil
}

type startedReader interface {
	haul.ReadCloser
	haul.Splitter
	haul.ReaderWithTraits
}

type turns struct {
	startedReader
	between func() error
	mu      sync.Mutex
	begun   bool
}

func (r *turns) Read(ctx context.Context, split haul.Split, out haul.Emitter) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.begun {
		if err := r.between(); err != nil {
			return err
		}
	}
	r.begun = true
	return r.startedReader.Read(ctx, split, out)
}

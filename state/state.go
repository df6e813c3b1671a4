// Package state has stores for [haul.Job.State], which make a run resumable and keep the watermarks
// of incremental loads.
//
//	report, err := haul.Run(ctx, haul.Job{Reader: source, Writer: target, State: state.Dir("orders.state")})
//
// Each job needs a store of its own.
package state

import (
	"bytes"
	"context"
	"errors"
	"sync"

	"github.com/rowhaul/haul"
)

// ErrLocked is in the error of a run whose store is in use by another.
var ErrLocked = haul.Retryable(errors.New("another run is using it"))

var (
	_ haul.StateStore = Dir("")
	_ haul.StateStore = (*Memory)(nil)
)

// Memory is a store that lasts as long as the process, for tests and for services that retry.
// The zero value is ready to use.
type Memory struct {
	inUse   sync.Mutex
	entries [][]byte
}

// Lock implements [haul.StateStore].
func (m *Memory) Lock(context.Context) (unlock func() error, err error) {
	if !m.inUse.TryLock() {
		return nil, ErrLocked
	}
	return func() error {
		m.inUse.Unlock()
		return nil
	}, nil
}

// Load implements [haul.StateStore].
func (m *Memory) Load(context.Context) ([][]byte, error) { return m.entries, nil }

// Replace implements [haul.StateStore].
func (m *Memory) Replace(ctx context.Context, entry []byte) error {
	m.entries = nil
	if entry == nil {
		return nil
	}
	return m.Append(ctx, entry)
}

// Append implements [haul.StateStore].
func (m *Memory) Append(_ context.Context, entry []byte) error {
	m.entries = append(m.entries, bytes.Clone(entry))
	return nil
}

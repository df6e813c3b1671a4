package connector

import (
	"log/slog"
	"sync"
	"time"

	"github.com/rowhaul/haul/record"
)

// Env is what a connector may know of its run. Connectors find every field set.
type Env struct {
	// RunID is unique to the run, and safe in file and table names.
	RunID string
	// Workers is the most splits that run at once.
	Workers int
	// Distributed means that each step may run on another machine. A connector that is bound to one
	// process or machine refuses to start, and says what binds it.
	Distributed bool
	// Round lets a value lose the digits, fraction or time of day that its column lacks. Each such value is noted.
	Round bool
	// Lenient means that the job's error limit allows bad rows.
	Lenient bool
	// Zone is where instants meet wall clocks.
	Zone *time.Location
	// Notation is for conversions to and from strings. Its methods take nil.
	Notation *record.Notation
	Logger   *slog.Logger

	shared *shared
}

// shared is what the connectors of one session have in common.
type shared struct {
	values sync.Map

	mu          sync.Mutex
	afterSplits []func()
}

// Shared returns the one value that this process's connectors of the run have under key, such as a
// snapshot for all its tables. The first caller's value is the one that is kept. Keys are as for [context.WithValue].
func (e Env) Shared(key, value any) any {
	if e.shared != nil {
		value, _ = e.shared.values.LoadOrStore(key, value)
	}
	return value
}

// AfterSplits has f called once no split will be read again, and before any target is published or
// rolled back. It is for ending a snapshot that would hold up the writer. Close must not count on it.
func (e Env) AfterSplits(f func()) {
	if e.shared != nil {
		e.shared.mu.Lock()
		defer e.shared.mu.Unlock()
		e.shared.afterSplits = append(e.shared.afterSplits, f)
	}
}

// Begin returns e as the Env of a new run, whose connectors have nothing in common yet, and the function
// that calls what they give to AfterSplits. It is for whoever drives connectors, as the engine does.
func (e Env) Begin() (_ Env, endSplits func()) {
	s := new(shared)
	e.shared = s
	return e, func() {
		s.mu.Lock()
		calls := s.afterSplits
		s.afterSplits = nil
		s.mu.Unlock()
		for _, f := range calls {
			f()
		}
	}
}

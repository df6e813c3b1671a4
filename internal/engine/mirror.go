package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/pipe"
	"github.com/rowhaul/haul/internal/step"
	"github.com/rowhaul/haul/internal/verify"
)

// mirror is what a session knows of a stream's mirrored target.
type mirror struct {
	mu sync.Mutex
	// rows is nil until it is needed, and for a target with no key. copied has the keys of the splits that this session ran.
	rows   *verify.Mirror
	copied *verify.Keys
}

func (m *mirror) close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.rows != nil {
		m.rows.Close()
	}
	m.rows, m.copied = nil, nil
}

// checkMirror refuses a stream that cannot be mirrored.
func (s *Session) checkMirror(_ context.Context, st *stream, _ connector.Load) error {
	switch {
	case st.Writes.Mirrorer == nil:
		return nil
	case st.Writes.Verifier == nil:
		return errors.New("the writer cannot mirror, since it cannot read its target back")
	case st.Writes.Switcher == nil && slices.ContainsFunc(st.Targets, pipe.Staged):
		return errors.New("the writer cannot mirror, since it stages its rows and is no Switcher")
	case st.Incremental.Column != "":
		return errors.New("a mirror cannot be incremental, since it would delete all rows but the increment's: leave out the cursor, or merge by key with writeMode update (--mode update)")
	}
	identity := st.Writes.Traits().Identity
	for _, other := range s.streams {
		if other != st && identity != "" && len(st.Targets) == 0 && other.Writes.Traits().Identity == identity {
			return fmt.Errorf("the stream %s has the same target, and a mirror deletes every row that its own source lacks: give each a target of its own", other.Name)
		}
	}
	return nil
}

// beginMirror readies st.mirror, which must be locked. It leaves it empty if the target has no key.
func (st *stream) beginMirror(ctx context.Context, load connector.Load) error {
	if st.mirror.rows != nil {
		return nil
	}
	c, err := st.compare(ctx, load)
	if err != nil || len(c.Key) == 0 {
		return err
	}
	if err := st.LearnTargets(ctx, load); err != nil {
		return err
	}
	var targets []int
	places := map[string]int{}
	for _, t := range st.Targets {
		if _, known := places[pipe.PlaceKey(t.Place)]; !known {
			places[pipe.PlaceKey(t.Place)] = len(places)
		}
		targets = append(targets, places[pipe.PlaceKey(t.Place)])
	}
	if len(places) < 2 {
		targets = nil
	}
	st.mirror.rows = c.NewMirror(targets)
	st.mirror.copied = st.mirror.rows.NewKeys(len(st.Transforms) > 0)
	return nil
}

func (st *stream) readMirrored(ctx context.Context, load connector.Load) error {
	err := st.mirror.rows.ReadTarget(func(to connector.Writer) error { return st.readBack(ctx, load, nil, to) })
	if err != nil {
		return fmt.Errorf("read the target, to compare it: %w", err)
	}
	return nil
}

// startSifting lets an attempt leave out the rows that the target has. The first of a stream reads the target for all.
func (a *attempt) startSifting(ctx, sinkCtx context.Context) error {
	st := a.stream
	if keys, only := st.Writer.(*verify.Keys); only {
		a.sifter = keys.Sift(sinkCtx, a.task.Split, nil, true)
		return nil
	}
	if st.Writes.Mirrorer == nil {
		return nil
	}
	st.mirror.mu.Lock()
	defer st.mirror.mu.Unlock()
	return step.Guard(func() error {
		if err := st.beginMirror(ctx, a.task.Load); err != nil || st.mirror.rows == nil {
			return err
		}
		// On several machines each split has a session of its own, and had better look its keys up than read the whole target.
		if m := st.mirror.rows; !st.Env.Distributed || st.Writes.KeyFinder == nil {
			if !m.HasRead() {
				if err := st.readMirrored(ctx, a.task.Load); err != nil {
					return err
				}
			}
			if err := m.Index(ctx); err != nil {
				return err
			}
		}
		// An earlier attempt may have overwritten rows since the target was read.
		outdated := a.task.Attempt > 1 && !st.Writes.Traits().Atomic && !st.Every(pipe.Staged)
		a.sifter = st.mirror.copied.Sift(sinkCtx, a.task.Split, a.written, outdated)
		return nil
	})
}

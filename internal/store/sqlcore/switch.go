package sqlcore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/brief"
	"github.com/rowhaul/haul/internal/step"
	"github.com/rowhaul/haul/internal/store/retry"
)

// switchStep is the marker of a target whose staged rows have been handed over.
const switchStep = "switch"

// switchRetries is for deadlocks with the table's other users, and lost connections.
var switchRetries = retry.Policy{First: 500 * time.Millisecond, Longest: 4 * time.Second, Tries: 4}

// stagedLoad is a load that is ready to be switched. Its Written is -1 if that is unknown.
type stagedLoad struct {
	haul.Load
	connector.Staged
}

// Switch waits for the job's last SQL writer, since tables that refer to each other must change together.
func (s *stager) Switch(ctx context.Context, load haul.Load, staged connector.Staged) error {
	f := s.all
	f.switchMu.Lock()
	defer f.switchMu.Unlock()
	f.waiting[s] = stagedLoad{load, staged}
	if len(f.waiting) < len(f.writers) {
		return nil
	}
	joint := step.JointError{Err: f.switchWaiting(ctx)}
	if joint.Err == nil {
		return nil
	}
	for _, w := range f.writers {
		joint.For = append(joint.For, w)
	}
	return joint
}

// ensureSwitched is for callers who wrap a writer, or drive it, and know nothing of Switch.
func (f *stagers) ensureSwitched(ctx context.Context, s *stager, load haul.Load) error {
	f.switchMu.Lock()
	defer f.switchMu.Unlock()
	if f.switched[s] {
		return nil
	}
	if _, told := f.waiting[s]; !told {
		f.waiting[s] = stagedLoad{load, connector.Staged{Written: -1}}
	}
	return f.switchWaiting(ctx)
}

func (f *stagers) switchWaiting(ctx context.Context) error {
	defer clear(f.waiting)
	var writers []*stager
	workers := 1
	for _, s := range f.writers {
		if _, ready := f.waiting[s]; ready && !f.switched[s] {
			writers, workers = append(writers, s), max(workers, s.env.Workers)
		}
	}
	if slices.ContainsFunc(writers, func(s *stager) bool { return s.MaxSinks > 0 }) {
		workers = 1
	}
	// All stages are looked at before any table changes.
	found := make([][]*handover, len(writers))
	err := inParallel(ctx, workers, len(writers), func(ctx context.Context, i int) (err error) {
		found[i], err = writers[i].members(ctx, f.waiting[writers[i]])
		return err
	})
	if err != nil {
		return err
	}
	members := slices.Concat(found...)
	rounds, err := groupTables(ctx, members)
	for i := 0; i < len(rounds) && err == nil; i++ {
		err = inParallel(ctx, workers, len(rounds[i]), func(ctx context.Context, at int) error { return rounds[i][at].run(ctx) })
	}
	if err != nil {
		return tellSwitched(members, refusal(ctx, members, err))
	}
	for _, s := range writers {
		f.switched[s] = true
	}
	return inParallel(ctx, workers, len(writers), func(ctx context.Context, i int) error {
		chosen, err := readToken(f.waiting[writers[i]].Load)
		if err == nil {
			err = writers[i].dropStages(ctx, chosen)
		}
		if err != nil { // the rows are in, and an error would invite a rerun
			writers[i].env.Logger.Warn("could not drop a staging table, which a later run will", "error", err)
		}
		return nil
	})
}

// inParallel begins nothing more after a failure, but lets what is under way end, so that its outcome is known.
func inParallel(ctx context.Context, workers, n int, do func(context.Context, int) error) error {
	group, failed := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	for i := range n {
		group.Go(func() error {
			if failed.Err() != nil {
				return context.Cause(failed)
			}
			return do(ctx, i)
		})
	}
	return group.Wait()
}

// refusedError lets a resumable run start anew, as its staged rows would be refused again.
type refusedError struct{ error }

func (e refusedError) Unwrap() []error { return []error{e.error, haul.ErrSourceChanged} }

func refusal(ctx context.Context, members []*handover, err error) error {
	switch {
	case !members[0].load.Resumable || ctx.Err() != nil || retry.Transient(err) || errors.Is(err, haul.ErrOutcomeUnknown):
		return err
	case slices.ContainsFunc(members, func(m *handover) bool { return m.way == adding }):
		return fmt.Errorf("%w; if the source is at fault, mend it and abandon the run", err)
	}
	return refusedError{err}
}

func tellSwitched(members []*handover, err error) error {
	const most = 10
	var names []string
	for _, m := range members {
		if m.done {
			names = append(names, m.target.Table)
		}
	}
	switch {
	case len(names) == 0 && errors.Is(err, haul.ErrOutcomeUnknown):
		return err
	case len(names) == 0:
		return fmt.Errorf("%w; the old rows stay", err)
	}
	return fmt.Errorf("%w; the other tables keep their old rows, but these have the new: %s", err, brief.List(names, most))
}

// members describes the stages that have yet to be handed over, and checks that they are whole.
func (s *stager) members(ctx context.Context, load stagedLoad) (members []*handover, _ error) {
	chosen, err := s.settle(ctx, load.Load)
	if err != nil || chosen.Way == direct {
		return nil, err
	}
	var rows, gone int64
	whole := true
	for i, t := range s.targets {
		if slices.ContainsFunc(s.targets[:i], func(o *target) bool { return o.effects.Load().Place == t.effects.Load().Place && o.server == t.server }) {
			continue
		}
		m := &handover{stager: s, target: t, load: load.Load, way: chosen.Way, stage: chosen.Stages[i]}
		if err := switchRetries.Do(ctx, retry.Transient, func() error { return m.inspect(ctx) }); err != nil {
			return nil, fmt.Errorf("table %s: %w", t.Table, s.explainMissing(chosen, err))
		}
		if whole = whole && !m.done; !m.done {
			members, rows, gone = append(members, m), rows+m.rows, gone+m.gone
		}
	}
	switch merges := s.Mode != Insert; {
	case !whole || load.Written < 0:
	case rows > load.Written || rows < load.Written && !merges || rows == 0 && load.Written > 0:
		return nil, fmt.Errorf("%w: the staging table of %s has %d rows, and should have %d", haul.ErrSuperseded, s.targets[0].Table, rows, load.Written)
	case gone < load.Deleted:
		return nil, fmt.Errorf("%w: of the %d rows to delete from %s, only %d were found", haul.ErrSuperseded, load.Deleted, s.targets[0].Table, gone)
	}
	return members, nil
}

func (s *stager) switchedEarlier(ctx context.Context, t *target) (done bool, _ error) {
	err := s.withMarkers(ctx, t, func(m *markers) (err error) {
		_, done, err = m.find(ctx, switchStep)
		return err
	})
	return done, err
}

package state

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/incremental"
	"github.com/rowhaul/haul/internal/step"
	"github.com/rowhaul/haul/run"
)

// stateVersion 2 only adds to version 1, whose readers would misread its watermarks.
const stateVersion = 2

var errDamaged = errors.New("it is damaged, or is not haul's")

// snapshot is a store's first entry. The others are a Result or a late each.
type snapshot struct {
	Version int `json:"version"`
	// Watermarks are those of incremental loads, by stream name.
	Watermarks map[string]*incremental.Watermark `json:"marks,omitempty"`
	Run        *Run                              `json:"run,omitempty"`
}

// Prepared is what preparing a pending stream adds to its plan.
type Prepared struct {
	Stream int             `json:"stream"`
	Token  json.RawMessage `json:"token,omitempty"`
	Kept   *int64          `json:"kept,omitempty"`
}

// Apply changes the plan's stream in place.
func (p Prepared) Apply(plan run.Plan) {
	planned := &plan.Streams[p.Stream]
	planned.Pending, planned.Load.Token, planned.Kept = false, p.Token, p.Kept
}

// late is an entry that only follows a plan of version 2.
type late struct {
	Prepared *Prepared `json:"prepared"`
}

// Run is a run that has not finished.
type Run struct {
	Phase run.Phase `json:"phase"`
	// Started and Targets are missing in version 1.
	Started time.Time         `json:"started,omitzero"`
	Targets []connector.Place `json:"targets,omitempty"`
	// Days is a hash of the dated scopes that it replaces, which no connector's identity shows.
	Days string `json:"days,omitempty"`
	// Disposable says that another job may give the run up once it is old.
	Disposable bool `json:"disposable,omitempty"`
	// Held has the rows that each stream's targets held after the copy, or -1 where that is unknown.
	Held []int64 `json:"held,omitempty"`

	Identity   []Trait                  `json:"identity"`
	Plan       run.Plan                 `json:"plan"`
	Increments []*incremental.Increment `json:"increments"`
	// Results may repeat a split, whose last one counts.
	Results []run.Result `json:"results,omitempty"`
}

// Journal is a run's state, in memory and, if the job has one, in its store.
type Journal struct {
	snapshot
	store connector.StateStore

	mu sync.Mutex
	// failed ends all writing: an entry that followed half of another would damage the store.
	failed error
}

// Open locks and loads the store, and gives its journal to use. With no store, the journal is only in memory.
func Open(ctx context.Context, store connector.StateStore, use func(*Journal) error) error {
	j := &Journal{store: store}
	if j.store != nil {
		unlock, err := j.store.Lock(ctx)
		if err != nil {
			return fmt.Errorf("state: %w", err)
		}
		defer func() { _ = unlock() }() // the lock ends with the process anyway
		if err := j.load(ctx); err != nil {
			return fmt.Errorf("state: %w", err)
		}
	}
	j.Version = stateVersion
	return use(j)
}

func (j *Journal) load(ctx context.Context) error {
	entries, err := j.store.Load(ctx)
	if err != nil || len(entries) == 0 {
		return err
	}
	if err := json.Unmarshal(entries[0], &j.snapshot); j.Version > stateVersion {
		return fmt.Errorf("it has version %d, and this release reads version %d", j.Version, stateVersion)
	} else if err != nil || j.Version == 0 || j.Run == nil && len(entries) > 1 {
		return errors.Join(errDamaged, err)
	}
	for i, entry := range entries[1:] {
		var either struct {
			run.Result
			late
		}
		switch err := json.Unmarshal(entry, &either); {
		case err != nil:
			return fmt.Errorf("entry %d is damaged: %w", i+2, err)
		case either.Prepared == nil:
			j.Run.Results = append(j.Run.Results, either.Result)
		case j.Run.lacks(either.Prepared.Stream):
			return errDamaged
		default:
			either.Prepared.Apply(j.Run.Plan)
		}
	}
	maps.DeleteFunc(j.Watermarks, func(_ string, m *incremental.Watermark) bool { return m == nil })
	if j.Run != nil && !j.Run.sound(j.Watermarks) {
		return errDamaged
	}
	return nil
}

// HeldRows returns an entry of Held, or -1.
func (r *Run) HeldRows(stream int) int64 {
	if stream >= len(r.Held) {
		return -1
	}
	return r.Held[stream]
}

func (r *Run) lacks(stream int) bool { return stream < 0 || stream >= len(r.Plan.Streams) }

func (r *Run) sound(watermarks map[string]*incremental.Watermark) bool {
	if len(r.Increments) != len(r.Plan.Streams) {
		return false
	}
	for stream, i := range r.Increments {
		if m := watermarks[r.Plan.Streams[stream].Name]; i != nil && i.Again && (m == nil || m.Delivery == nil) {
			return false
		}
	}
	for _, result := range r.Results {
		if r.lacks(result.Stream) {
			return false
		}
	}
	if slices.ContainsFunc(r.Plan.Streams, func(planned run.StreamPlan) bool { return slices.ContainsFunc(planned.After, r.lacks) }) {
		return false
	}
	switch r.Phase {
	case run.PhasePreparing, run.PhaseCopying, run.PhasePublishing, run.PhasePublished, run.PhaseAbandoned:
		return true
	}
	return false
}

// Enter stores that the run is in the next phase.
func (j *Journal) Enter(ctx context.Context, next run.Phase) error {
	if j.Run.Phase == next {
		return nil
	}
	j.Run.Phase = next
	return j.Save(ctx)
}

func (j *Journal) setWatermark(stream string, m *incremental.Watermark) {
	if j.Watermarks == nil {
		j.Watermarks = map[string]*incremental.Watermark{}
	}
	j.Watermarks[stream] = m
}

// Close removes the run from the state. If it was published, its increments move the watermarks.
func (j *Journal) Close(ctx context.Context) error {
	results := map[int][]run.Result{}
	for _, result := range j.Run.Results {
		results[result.Stream] = append(results[result.Stream], result)
	}
	for stream, i := range j.Run.Increments {
		if i == nil || j.Run.Phase != run.PhasePublished {
			continue
		}
		planned := j.Run.Plan.Streams[stream]
		j.setWatermark(planned.Name, i.NextWatermark(j.Watermarks[planned.Name], planned.Source, results[stream]))
	}
	j.Run = nil
	return j.Save(ctx)
}

// Save stores the whole state.
func (j *Journal) Save(ctx context.Context) error {
	if j.Run == nil && len(j.Watermarks) == 0 {
		return j.write(ctx, nil, connector.StateStore.Replace)
	}
	return j.write(ctx, j.snapshot, connector.StateStore.Replace)
}

// Record stores that a split has committed.
func (j *Journal) Record(ctx context.Context, result run.Result) error {
	return j.write(ctx, result, connector.StateStore.Append)
}

// RecordPrepared puts a stream that was pending into the run's plan, and stores that.
func (j *Journal) RecordPrepared(ctx context.Context, p Prepared) error {
	p.Apply(j.Run.Plan)
	return j.write(ctx, late{&p}, connector.StateStore.Append)
}

// write outlasts a cancellation: what has happened is worth storing.
func (j *Journal) write(ctx context.Context, content any, how func(connector.StateStore, context.Context, []byte) error) (err error) {
	if j.store == nil {
		return nil
	}
	var entry []byte
	if content != nil {
		entry, err = json.Marshal(content)
	}
	if err == nil {
		j.mu.Lock()
		defer j.mu.Unlock()
		if j.failed == nil {
			j.failed = step.CleanUp(ctx, func(ctx context.Context) error { return how(j.store, ctx, entry) })
		}
		err = j.failed
	}
	if err != nil {
		return fmt.Errorf("save the state: %w", err)
	}
	return nil
}

// Trait is one thing about a job that must not change while its run is unfinished.
type Trait struct {
	Of   string `json:"of"`
	Hash string `json:"hash"`
	// Target is set on those that must match even to abandon the run.
	Target bool `json:"target,omitempty"`
}

package file

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/rowhaul/haul/internal/step"
)

// Runs that can meet in a folder take turns to decide what their publishes do, so that each sees
// all of another's files or none. This holds whatever the timing, and with no lock in common:
//
//  1. A run marks its turn with an empty file in its staging folder.
//  2. It looks into the staging folders of the others. If one has a turn too, it withdraws and waits.
//     It carries out any manifest that it finds.
//  3. It surveys the files and drafts its manifest, checks that its marker is still there, and reveals the draft.
//
// A turn that lasts too long is ended by removing first its marker and then its draft, so that a run
// which stood still cannot store what it decided before.
const (
	turnPrefix = "turn-"
	// appendTurn begins the turns that need not wait for each other.
	appendTurn  = turnPrefix + "append-"
	draftSuffix = ".draft"
)

var errTurnLost = errors.New("other runs keep publishing to the same folder")

// stage is a staging folder, with a writer for the folder that it lies in.
type stage struct {
	w    *writing
	name string
}

func (s stage) path(names ...string) string { return s.w.in(s.name, path.Join(names...)) }

// turn is a run's turn to publish.
type turn struct {
	stage stage
	name  string
}

func (w *writing) newTurn(t token) turn {
	name := turnPrefix + w.lock.heldID() + "-"
	if w.config.Mode == Append {
		name = appendTurn
	}
	return turn{stage{w, t.stage()}, name + nonce()}
}

func (t turn) marker() string { return t.stage.path(t.name) }
func (t turn) draft() string  { return t.name + draftSuffix }

func (t turn) end(ctx context.Context) error {
	if err := t.stage.w.remove(ctx, t.marker()); err != nil {
		return err
	}
	return t.stage.w.staging().revoke(ctx, t.stage.name, t.draft())
}

// take returns the staging folders of the runs that this one can meet in the partitions. If one of
// them has a turn too, it waits for that to end, and gives errTurnLost.
func (t turn) take(ctx context.Context, partitions []string, patience time.Duration) ([]stage, error) {
	stages, err := t.stage.w.stagesMet(ctx, partitions)
	if err != nil {
		return nil, err
	}
	var others []turn
	for _, s := range stages {
		turns, err := s.turns(ctx)
		if err != nil {
			return nil, err
		}
		others = append(others, slices.DeleteFunc(turns, func(other turn) bool { return other.name == t.name || other.appends() && t.appends() })...)
	}
	if len(others) == 0 {
		return stages, nil
	}
	if err := t.end(ctx); err != nil {
		return nil, err
	}
	for _, other := range others {
		wait := patience
		if id := t.stage.w.lock.heldID(); id != "" && other.stage.w == t.stage.w && strings.HasPrefix(other.name, turnPrefix+id) {
			wait = 0 // its run has lost the lock
		}
		if err := other.await(ctx, wait); err != nil {
			return nil, err
		}
	}
	return nil, errTurnLost
}

func (t turn) appends() bool { return strings.HasPrefix(t.name, appendTurn) }

// await ends the turn if it does not end by itself.
func (t turn) await(ctx context.Context, patience time.Duration) error {
	for since := time.Now(); time.Since(since) < patience && t.stage.w.has(ctx, t.stage.name, t.name); {
		if err := step.Sleep(ctx, pollPause); err != nil {
			return err
		}
	}
	return t.end(ctx)
}

// commit stores the manifest, unless the turn has been ended.
func (t turn) commit(ctx context.Context, m manifest) error {
	w := t.stage.w
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	draft := staged{From: t.draft(), To: path.Join(t.stage.name, manifestName)}
	target, err := w.staging().create(ctx, t.stage.name, &draft, false)
	if err == nil {
		err = fill(target, data)
	}
	if errors.Is(err, fs.ErrNotExist) && draft.Upload != "" { // it was revoked
		return errTurnLost
	} else if err != nil {
		return err
	}
	if err := w.lock.Check(ctx); err != nil {
		return err
	}
	if _, err = w.conn.Stat(ctx, t.marker()); errors.Is(err, fs.ErrNotExist) {
		return errTurnLost
	} else if err != nil {
		return err
	}
	refusal := w.staging().reveal(ctx, t.stage.name, draft)
	if refusal != nil {
		_ = w.staging().drop(ctx, t.stage.name, draft) // so that it cannot still be revealed
	}
	for _, name := range []string{manifestName, finishedName, publishedName} { // another run may have carried it out by now
		if _, err := w.conn.Stat(ctx, t.stage.path(name)); err == nil {
			return nil
		} else if !errors.Is(err, fs.ErrNotExist) {
			return unsureError{cmp.Or(refusal, err)}
		}
	}
	if errors.Is(refusal, fs.ErrNotExist) {
		return errTurnLost
	}
	return cmp.Or(refusal, fmt.Errorf("%s: %w", t.stage.path(manifestName), fs.ErrNotExist))
}

// unsureError is for a manifest that may have been stored.
type unsureError struct{ error }

func (e unsureError) Unwrap() error { return e.error }

func (s stage) turns(ctx context.Context) (turns []turn, _ error) {
	entries, err := s.w.conn.List(ctx, s.path())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), turnPrefix) {
			name, _, _ := strings.Cut(entry.Name(), draftSuffix)
			turns = append(turns, turn{s, name})
		}
	}
	return turns, err
}

// stagesMet lists the staging folders in Dir, in the partitions that get files, and in the folders
// of which Dir is a partition.
func (w *writing) stagesMet(ctx context.Context, partitions []string) (stages []stage, _ error) {
	above := map[string]bool{w.config.Dir: false}
	for dir := w.config.Dir; isPartition(dir); dir = path.Dir(dir) {
		above[path.Dir(dir)] = true
	}
	for _, folder := range partitions {
		for ; folder != "."; folder = path.Dir(folder) {
			above[w.in(folder)] = false
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(above)) {
		entries, err := w.conn.List(ctx, dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) && (!above[dir] || !errors.Is(err, fs.ErrPermission)) {
			return nil, err
		}
		there := w.at(dir)
		for _, entry := range entries {
			if w.isStage(entry) {
				stages = append(stages, stage{there, entry.Name()})
			}
		}
	}
	return stages, nil
}

func isPartition(dir string) bool {
	_, _, ok := cutKey(path.Base(dir))
	return ok
}

// at returns the writer as it would be with another Dir.
func (w *writing) at(dir string) *writing {
	if dir == w.config.Dir {
		return w
	}
	there := *w
	there.config.Dir = dir
	return &there
}

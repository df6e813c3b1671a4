package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
)

const (
	// resumableSuffix ends the name of a staging folder that stays until its run is forgotten.
	resumableSuffix = ".resumable"
	// createdPrefix begins the name of an empty folder which says that a run made those below it, down to Dir.
	createdPrefix = ".haul-made-"
)

func isResumable(stage string) bool { return strings.HasSuffix(stage, resumableSuffix) }

func (w *writing) createdPath(t token, levelsUp int) string {
	return w.in(strings.Repeat("../", levelsUp), createdPrefix+t.Run)
}

// recordCreated records which folders a resumable run is about to make, since its token may never be stored.
func (w *writing) recordCreated(ctx context.Context, t token) (token, error) {
	if err := w.checkNotBegun(ctx, t); err != nil {
		return t, err
	}
	recorded, err := w.readCreated(ctx, t)
	t.Created = max(t.Created, recorded)
	if err != nil || t.Created == recorded {
		return t, err
	}
	return t, w.conn.MkdirAll(ctx, w.createdPath(t, t.Created))
}

// readCreated returns the token's Created, as an earlier Prepare recorded it.
func (w *writing) readCreated(ctx context.Context, t token) (int, error) {
	for dir, up := w.config.Dir, 1; dir != path.Dir(dir); dir, up = path.Dir(dir), up+1 {
		switch _, err := w.conn.Stat(ctx, w.createdPath(t, up)); {
		case err == nil:
			return up, nil
		case !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission):
			return 0, err
		}
	}
	return 0, nil
}

func (w *writing) overtakenName(load haul.Load) string {
	return "overtaken-" + lockID("", w.scope(load))
}

// overtake keeps an unfinished run from putting its older rows in the place of this one's.
func (w *writing) overtake(ctx context.Context, load haul.Load, stage string) error {
	if !w.config.replaces() || !isResumable(stage) {
		return nil
	}
	err := w.staging().mark(ctx, stage, w.overtakenName(load))
	if errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil
	}
	return err
}

func (w *writing) checkNotOvertaken(ctx context.Context, t token, load haul.Load) error {
	if !w.config.replaces() || !load.Resumable {
		return nil
	}
	_, err := w.conn.Stat(ctx, w.in(t.stage(), w.overtakenName(load)))
	if err == nil {
		return fmt.Errorf("%w: a later run has begun to replace the files in %s", haul.ErrSuperseded, w.config.Dir)
	} else if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (w *writing) FindCommit(ctx context.Context, task haul.Task, saved *haul.Commit) (*haul.Commit, error) {
	t, err := decodeToken(task.Load)
	if err != nil {
		return nil, err
	}
	if err := w.checkNotOvertaken(ctx, t, task.Load); err != nil {
		return nil, err
	}
	return table.FindStaged(task, saved, formatVersion, func(files []staged) error {
		for _, f := range files {
			err := w.checkStaged(ctx, t, f)
			if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errDamaged) {
				return fmt.Errorf("%w: %w", table.ErrStagingLost, err)
			} else if err != nil {
				return err
			}
		}
		return nil
	})
}

func (w *writing) Forget(ctx context.Context, load haul.Load) (err error) {
	t := w.newToken(load)
	if len(load.Token) == 0 {
		if t.Created, err = w.readCreated(ctx, t); err == nil {
			err = w.undo(ctx, t)
		}
	} else if t, err = decodeToken(load); err == nil {
		err = w.removeStage(ctx, t.stage())
	}
	if err != nil || t.Created == 0 {
		return err
	}
	return w.remove(ctx, w.createdPath(t, t.Created))
}

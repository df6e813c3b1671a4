package file

import (
	"context"
	"errors"
	"io/fs"
)

var errManySplits = errors.New("a single file takes a source that is read in one split, and this one has several, as shards have: write to a folder")

// moveOver is move for a file whose name may be in use.
func (w *writing) moveOver(ctx context.Context, stage string, f staged) error {
	to := w.in(f.To)
	_, err := w.staging().size(ctx, stage, f)
	if err == nil {
		if err = w.replace(ctx, stage, f); errors.Is(err, errors.ErrUnsupported) || errors.Is(err, fs.ErrExist) {
			// Another run may have revealed the file meanwhile, and it must not be removed then.
			if _, err = w.staging().size(ctx, stage, f); err == nil {
				err = w.remove(ctx, to)
			}
			if err == nil {
				err = w.staging().reveal(ctx, stage, f)
			}
		}
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return w.checkSize(ctx, to, f.Size)
}

func (w *writing) replace(ctx context.Context, stage string, f staged) error {
	replacer, ok := w.conn.(Replacer)
	switch {
	case w.uploads(), w.lacks(ctx, f.To):
		return w.staging().reveal(ctx, stage, f)
	case !ok:
		return errors.ErrUnsupported
	}
	return replacer.Replace(ctx, w.in(stage, f.From), w.in(f.To))
}

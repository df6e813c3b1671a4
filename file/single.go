package file

import (
	"context"
	"errors"
	"io/fs"
	"path"
)

var errManySplits = errors.New("a single file takes a source that is read in one split, and this one has several, as shards have: write to a folder")

// followLink has the writer replace the file that a link leads to, and not the link.
func (w *writing) followLink(ctx context.Context) {
	resolver, ok := w.conn.(Resolver)
	if !ok {
		return
	}
	_, file, err := resolver.Resolve(ctx, w.in(w.config.Name))
	if err != nil { // there is none yet, or the survey tells what is wrong
		return
	}
	if _, dir, err := resolver.Resolve(ctx, w.config.Dir); err == nil && file != path.Join(dir, w.config.Name) {
		w.config.Dir, w.config.Name = path.Dir(file), path.Base(file)
	}
}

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

package file

import (
	"context"
	"io"
)

// staging is the one part of publishing that depends on the file system: how a file is kept from
// its final name, and then given it. A stage is the name of a staging folder in Dir.
type staging interface {
	makeFolder(ctx context.Context, stage string) error
	// checkFolder, mark and create give fs.ErrNotExist once the staging folder is gone.
	checkFolder(ctx context.Context, stage string) error
	// mark makes an empty file in the staging folder.
	mark(ctx context.Context, stage, name string) error
	// release frees what the staging folder holds beyond its entries, which are removed next.
	release(ctx context.Context, stage string) error

	// create begins a file. If readable is set, it can be read at f.From once it is closed.
	create(ctx context.Context, stage string, f *staged, readable bool) (io.WriteCloser, error)
	// size and reveal give fs.ErrNotExist for a file that has been revealed or dropped.
	size(ctx context.Context, stage string, f staged) (int64, error)
	reveal(ctx context.Context, stage string, f staged) error
	// drop removes a file that this process began.
	drop(ctx context.Context, stage string, f staged) error
	// revoke removes a file of which only From is known, so that no process can reveal it.
	revoke(ctx context.Context, stage, from string) error

	// retire gives a manifest that has been carried out another name, or removes it if that is empty.
	retire(ctx context.Context, stage, from, to string) error
}

func (w *writing) staging() staging {
	if uploader, ok := w.conn.(Uploader); ok {
		return byUpload{w, uploader}
	}
	return byRename{w}
}

func (w *writing) uploads() bool {
	_, ok := w.conn.(Uploader)
	return ok
}

// byRename keeps the files in the staging folder.
type byRename struct{ w *writing }

func (r byRename) makeFolder(ctx context.Context, stage string) error {
	return r.w.conn.MkdirAll(ctx, r.w.in(stage))
}

func (r byRename) checkFolder(ctx context.Context, stage string) error {
	_, err := r.w.conn.Stat(ctx, r.w.in(stage))
	return err
}

func (r byRename) mark(ctx context.Context, stage, name string) error {
	return create(ctx, r.w.conn, r.w.in(stage, name), nil)
}

func (byRename) release(context.Context, string) error { return nil }

func (r byRename) create(ctx context.Context, stage string, f *staged, _ bool) (io.WriteCloser, error) {
	return r.w.conn.Create(ctx, r.w.in(stage, f.From))
}

func (r byRename) size(ctx context.Context, stage string, f staged) (int64, error) {
	info, err := r.w.conn.Stat(ctx, r.w.in(stage, f.From))
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func (r byRename) reveal(ctx context.Context, stage string, f staged) error {
	return r.w.conn.Rename(ctx, r.w.in(stage, f.From), r.w.in(f.To))
}

func (r byRename) drop(ctx context.Context, stage string, f staged) error {
	return r.revoke(ctx, stage, f.From)
}

func (r byRename) revoke(ctx context.Context, stage, from string) error {
	return r.w.remove(ctx, r.w.in(stage, from))
}

func (r byRename) retire(ctx context.Context, stage, from, to string) error {
	if to == "" {
		return r.w.conn.Remove(ctx, r.w.in(stage, from))
	}
	return r.w.conn.Rename(ctx, r.w.in(stage, from), r.w.in(stage, to))
}

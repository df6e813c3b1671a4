package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
)

const (
	// folderName is an empty file that stands for the staging folder. It goes first, and whoever adds
	// to the folder looks for it afterwards. So either the removal finds the addition, or its maker takes it back.
	folderName = "folder"
	// noteSuffix follows From in the name of a file that holds To. It is written before the upload
	// begins, so that the uploads of a killed process can be found.
	noteSuffix = ".upload"
)

// byUpload keeps the files as unfinished uploads to their final names. The staging folder has a note
// for each, and a copy of those that must be read.
type byUpload struct {
	w     *writing
	store Uploader
}

func (u byUpload) makeFolder(ctx context.Context, stage string) error {
	return ignore(create(ctx, u.w.conn, u.w.in(stage, folderName), nil), fs.ErrExist)
}

func (u byUpload) checkFolder(ctx context.Context, stage string) error {
	_, err := u.w.conn.Stat(ctx, u.w.in(stage, folderName))
	return err
}

func (u byUpload) mark(ctx context.Context, stage, name string) error {
	return u.put(ctx, stage, name, nil)
}

func (u byUpload) put(ctx context.Context, stage, name string, data []byte) error {
	if err := create(ctx, u.w.conn, u.w.in(stage, name), data); err != nil {
		return err
	}
	err := u.checkFolder(ctx, stage)
	if errors.Is(err, fs.ErrNotExist) {
		return errors.Join(err, u.w.remove(ctx, u.w.in(stage, name)))
	}
	return err
}

func (u byUpload) release(ctx context.Context, stage string) error {
	for _, name := range []string{manifestName, finishedName, publishedName} { // these may have no note
		if err := u.abortAll(ctx, u.w.in(stage, name)); err != nil {
			return err
		}
	}
	if err := u.w.remove(ctx, u.w.in(stage, folderName)); err != nil {
		return err
	}
	entries, err := u.w.conn.List(ctx, u.w.in(stage))
	for _, entry := range entries {
		if from, ok := strings.CutSuffix(entry.Name(), noteSuffix); ok {
			if err := u.revoke(ctx, stage, from); err != nil {
				return err
			}
		}
	}
	return ignore(err, fs.ErrNotExist)
}

func (u byUpload) create(ctx context.Context, stage string, f *staged, readable bool) (io.WriteCloser, error) {
	if err := u.put(ctx, stage, f.From+noteSuffix, []byte(f.To)); err != nil {
		return nil, err
	}
	id, target, err := u.store.Upload(ctx, u.w.in(f.To))
	if err != nil {
		return nil, err
	}
	f.Upload = id
	if readable {
		target, err = u.withCopy(ctx, target, u.w.in(stage, f.From))
	}
	if err == nil {
		err = u.checkFolder(ctx, stage)
	}
	if err != nil {
		_ = target.Close()
		_ = u.drop(ctx, stage, *f) // its note may be gone with the folder
		return nil, err
	}
	return target, nil
}

// withCopy makes all that is written to target go to a file too. It returns target if it fails.
func (u byUpload) withCopy(ctx context.Context, target io.WriteCloser, name string) (io.WriteCloser, error) {
	id, second, err := u.store.Upload(ctx, name)
	if err != nil {
		return target, err
	}
	return closingWriter{io.MultiWriter(target, second), func() error {
		if err := errors.Join(target.Close(), second.Close()); err != nil {
			return err
		}
		return u.store.Complete(ctx, name, id)
	}}, nil
}

type closingWriter struct {
	io.Writer
	close func() error
}

func (c closingWriter) Close() error { return c.close() }

func (u byUpload) size(ctx context.Context, _ string, f staged) (int64, error) {
	sizes, err := u.store.Uploads(ctx, u.w.in(f.To))
	size, ok := sizes[f.Upload]
	if err == nil && !ok {
		err = fmt.Errorf("the upload to %s: %w", u.w.in(f.To), fs.ErrNotExist)
	}
	return size, err
}

func (u byUpload) reveal(ctx context.Context, stage string, f staged) error {
	if err := u.store.Complete(ctx, u.w.in(f.To), f.Upload); err != nil {
		return err
	}
	// This shows others that the publish moves on. If it fails, the note goes with the folder.
	_ = u.w.conn.Remove(ctx, u.w.in(stage, f.From+noteSuffix))
	return nil
}

// drop spares the other uploads to the file's name, which are other attempts'.
func (u byUpload) drop(ctx context.Context, stage string, f staged) error {
	if f.Upload == "" {
		return nil // one may have begun all the same, so the note stays
	}
	if err := u.abort(ctx, u.w.in(f.To), f.Upload); err != nil {
		return err
	}
	return u.removeCopyAndNote(ctx, u.w.in(stage, f.From))
}

func (u byUpload) revoke(ctx context.Context, stage, from string) error {
	note := u.w.in(stage, from+noteSuffix)
	data, err := u.read(ctx, note)
	if err != nil {
		return ignore(err, fs.ErrNotExist)
	}
	to := string(data)
	if u.w.foreign(to) && to != path.Join(stage, manifestName) {
		return fmt.Errorf("%s names a file that is not this writer's", note)
	}
	if err := u.abortAll(ctx, u.w.in(to)); err != nil {
		return err
	}
	return u.removeCopyAndNote(ctx, u.w.in(stage, from))
}

func (u byUpload) removeCopyAndNote(ctx context.Context, name string) error {
	if err := u.abortAll(ctx, name); err != nil {
		return err
	}
	if err := u.w.remove(ctx, name); err != nil {
		return err
	}
	return u.w.remove(ctx, name+noteSuffix)
}

// retire copies and then removes. Cut off between the two, it leaves the manifest to be carried out
// once more, which does no harm.
func (u byUpload) retire(ctx context.Context, stage, from, to string) error {
	finished := u.w.in(stage, finishedName)
	data, err := u.read(ctx, u.w.in(stage, from))
	if err == nil && to != "" {
		err = u.copyWhileThere(ctx, u.w.in(stage, from), u.w.in(stage, to), data)
	}
	if err == nil && from != finishedName && to != finishedName {
		err = u.w.remove(ctx, finished) // left by one that was cut off
	}
	if err == nil {
		err = u.w.remove(ctx, u.w.in(stage, from))
	}
	if err == nil {
		_ = u.abortAll(ctx, finished) // of a run that stands still in here; release tries again
	}
	return err
}

// copyWhileThere writes by an upload, since that can be aborted: a run that stood still must not
// bring back the record of a publish that has ended.
func (u byUpload) copyWhileThere(ctx context.Context, from, to string, data []byte) error {
	id, target, err := u.store.Upload(ctx, to)
	if err != nil {
		return err
	}
	if err = fill(target, data); err == nil {
		_, err = u.w.conn.Stat(ctx, from)
	}
	if err == nil {
		err = u.store.Complete(ctx, to, id)
	}
	if err != nil {
		_ = u.abort(ctx, to, id) // release tries again
	}
	return ignore(err, fs.ErrExist)
}

func (u byUpload) abort(ctx context.Context, name, id string) error {
	return ignore(u.store.Abort(ctx, name, id), fs.ErrNotExist)
}

func (u byUpload) abortAll(ctx context.Context, name string) error {
	uploads, err := u.store.Uploads(ctx, name)
	for id := range uploads {
		err = errors.Join(err, u.abort(ctx, name, id))
	}
	return err
}

func (u byUpload) read(ctx context.Context, name string) ([]byte, error) {
	source, err := u.w.conn.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.NewSectionReader(source, 0, maxManifestBytes))
	_ = source.Close() // nothing was written
	return data, err
}

func ignore(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}

package file

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"sync"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/format"
	"github.com/rowhaul/haul/internal/store/tables"
)

// checkTable refuses a folder that would not be one table after the load.
func (w *writing) checkTable(ctx context.Context, schema haul.Schema) error {
	if other := w.fileAbove(ctx); other != "" {
		return fmt.Errorf("%s would be inside the table that %s belongs to: remove that table's files, or choose another folder", w.config.Dir, other)
	}
	var sample *piece
	for queue := []string{w.config.Dir}; len(queue) > 0; queue = queue[1:] {
		dir := queue[0]
		if _, err := w.conn.Stat(ctx, dir); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		entries, err := w.conn.List(ctx, dir)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			name, own := path.Join(dir, entry.Name()), w.ownerOf(entry.Name()) == thisWriter
			switch {
			case isHidden(entry.Name()) && !own:
			case entry.IsDir() && isPartition(name) && len(name) < 4096: // links may make a ring
				queue = append(queue, name)
			case entry.IsDir():
				return fmt.Errorf("%s holds the folder %s, and so cannot be one table: name the table's own folder", w.config.Dir, entry.Name())
			case !own && !tables.IsDataFile(entry.Name()):
			case !own && w.config.Mode != Append:
				return fmt.Errorf("%s is not this writer's, and its rows would stay beside the new ones: remove it, append, or choose another folder", name)
			case dir != w.config.Dir && len(w.config.Partitions) == 0 && w.config.Mode != Refresh:
				return fmt.Errorf("%s is in a partition, and the new files would be in none: name a partition's folder, or refresh the whole", name)
			case sample == nil && entry.Size() > 0:
				sample = &piece{Path: name, Size: entry.Size()}
			}
		}
	}
	if w.config.Mode != Append || sample == nil || len(schema) == 0 {
		return nil
	}
	if err := w.checkAlike(ctx, *sample, schema); err != nil {
		return fmt.Errorf("the new files would not be like %s: %w; refresh the folder, or choose another", sample.Path, err)
	}
	return nil
}

// aboveKey is for what the folder above some tables holds of a writer's files.
type aboveKey struct{ url, name string }

// fileAbove returns a file of the writer's name in the folder above, if that can be listed.
func (w *writing) fileAbove(ctx context.Context) string {
	above := path.Dir(w.config.Dir)
	if above == w.config.Dir {
		return ""
	}
	find, _ := w.env.Shared(aboveKey{urlOf(w.config.FS, above), w.config.Name}, sync.OnceValue(func() string {
		entries, _ := w.conn.List(ctx, above)
		for _, entry := range entries {
			if !entry.IsDir() && w.ownerOf(entry.Name()) == thisWriter {
				return path.Join(above, entry.Name())
			}
		}
		return ""
	})).(func() string)
	return find()
}

// checkAlike compares an earlier file with one of no rows that the writer would make.
func (w *writing) checkAlike(ctx context.Context, earlier piece, schema haul.Schema) error {
	if tables.OfFile(earlier.Path) != earlier.Path && w.config.Extension != "" && path.Ext(earlier.Path) != path.Ext(w.config.Extension) {
		return fmt.Errorf("they end in %s", w.config.Extension)
	}
	m, err := w.mirror(schema)
	if err != nil {
		return err
	}
	l, err := w.config.layout(schema)
	if err != nil {
		return err
	}
	var blank bytes.Buffer
	encoder, err := w.config.Format.NewEncoder(&blank, haul.Task{Env: w.env, Load: haul.Load{Schema: l.stored}})
	if err == nil {
		err = encoder.Close()
	}
	if err != nil {
		return err
	}
	want, err := m.format.Schema(ctx, memoryFile{bytes.NewReader(blank.Bytes())})
	if err != nil {
		return err
	}
	source, err := w.conn.Open(ctx, earlier.Path)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }() // nothing was written
	f := &openFile{source: source, piece: earlier}
	got, err := m.format.Schema(ctx, f)
	switch {
	case err != nil || len(want) == 0:
		return err
	case !slices.EqualFunc(got, want, func(a, b haul.Column) bool { return sameName(a.Name, b.Name) }):
		return fmt.Errorf("they have the columns %.300q, and it has %.300q", want.Names(), got.Names())
	case !slices.EqualFunc(got, want, sameKind):
		return fmt.Errorf("their columns are %v, and its are %v", kindsOf(want), kindsOf(got))
	}
	if !slices.ContainsFunc(got, func(c haul.Column) bool { return c.Kind != haul.KindString }) { // text tells its width only by its rows
		if err := m.format.Decode(ctx, f, format.Request{}, fittingRow{}); !errors.Is(err, errPreviewed) {
			return err
		}
	}
	return nil
}

// fittingRow stops at the first row, and fails if that is bad.
type fittingRow struct{ firstRow }

func (fittingRow) Reject(haul.Record, error) error {
	return errors.New("its rows have other fields")
}

type memoryFile struct{ *bytes.Reader }

func (memoryFile) Name() string { return "" }

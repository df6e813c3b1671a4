package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/tables"
)

// checkTable refuses a folder that would not be one table after the load.
func (w *writing) checkTable(ctx context.Context, schema haul.Schema) error {
	if other := w.fileAbove(ctx); other != "" {
		return fmt.Errorf("%s would be inside the table that %s belongs to: remove that table's files, or choose another folder", w.config.Dir, other)
	}
	if err := w.checkOtherPartitions(ctx, schema); err != nil {
		return err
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
			case w.config.Mode != Refresh && dir != w.config.Dir && !slices.EqualFunc(keysOf(dir), w.keys(), strings.EqualFold):
				return w.otherKeys(name)
			case sample == nil && entry.Size() > 0:
				sample = &piece{Path: name, Size: entry.Size()}
			}
		}
	}
	if w.config.Mode != Append || sample == nil || len(schema) == 0 {
		return nil
	}
	if err := w.checkAlike(ctx, *sample, schema, false); err != nil {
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

// keysOf returns those of the partitions that a folder's path ends in.
func keysOf(dir string) (keys []string) {
	for ; isPartition(dir); dir = path.Dir(dir) {
		key, _, _ := cutKey(path.Base(dir))
		keys = slices.Insert(keys, 0, key)
	}
	return keys
}

// keys returns those of the folders that get the writer's files.
func (w *writing) keys() []string {
	keys := keysOf(w.config.Dir)
	for _, p := range w.config.Partitions {
		keys = append(keys, p.Name)
	}
	return keys
}

func (w *writing) otherKeys(file string) error {
	return fmt.Errorf("%s is partitioned by %q, and the new files would be by %q: name the same keys, or choose another folder", file, keysOf(path.Dir(file)), w.keys())
}

// checkOtherPartitions compares a Dir that is a partition with the rest of its table, which stays in every mode.
// One file stands for all, since each has passed this check.
func (w *writing) checkOtherPartitions(ctx context.Context, schema haul.Schema) error {
	root := w.config.Dir
	for isPartition(root) {
		root = path.Dir(root)
	}
	other := w.fileBeside(ctx, root)
	switch {
	case other == nil:
		return nil
	case !slices.EqualFunc(keysOf(path.Dir(other.Path)), w.keys(), strings.EqualFold):
		return w.otherKeys(other.Path)
	case len(schema) == 0:
		return nil
	}
	// Another run may be refreshing that partition.
	if err := w.checkAlike(ctx, *other, schema, true); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the new files would not be like %s in another partition: %w; remove the other partitions, or choose another folder", other.Path, err)
	}
	return nil
}

// fileBeside returns a data file outside Dir, from the last partition below dir that has one and can be listed.
func (w *writing) fileBeside(ctx context.Context, dir string) *piece {
	if dir == w.config.Dir || len(dir) > 4096 {
		return nil
	}
	entries, _ := w.conn.List(ctx, dir)
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return strings.Compare(b.Name(), a.Name()) })
	for _, entry := range entries {
		switch name := path.Join(dir, entry.Name()); {
		case isHidden(entry.Name()):
		case entry.IsDir() && isPartition(name):
			if found := w.fileBeside(ctx, name); found != nil {
				return found
			}
		case entry.IsDir() || entry.Size() == 0:
		case w.ownerOf(entry.Name()) == thisWriter || isPartition(dir) && tables.IsDataFile(entry.Name()):
			return &piece{Path: name, Size: entry.Size()}
		}
	}
	return nil
}

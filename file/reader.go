package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
	"github.com/rowhaul/haul/format"
	"github.com/rowhaul/haul/internal/store/oneshot"
)

// Reader reads files of one format. Paths and Format are required.
type Reader struct {
	// FS is the file system. The default is [Local].
	FS System
	// Paths name files, and folders to read with all that is below them. They may hold the wildcards
	// *, ?, [a-z] and {a,b}, and ** for any number of folders. A name that starts with . or _ is
	// skipped, as in Hive, and so is one that marks an unfinished copy, such as a._COPYING_, unless the path
	// spells that out. No file is read twice, through links either.
	Paths  []string
	Format format.Reader
	// Columns selects, converts and adds columns. The default is all that the files have.
	// In ORC and Parquet, a column is NULL for the files from before it was added, and some file must have each Name that is not Optional.
	Columns []Column
	// AllowEmpty makes it no error that the folders and wildcards hold no file.
	AllowEmpty bool
	// AsTable takes the paths for one table. Without Columns, the folders KEY=VALUE below them give columns too. In a folder, only
	// files with the extension of a format or with none are read, a wildcard also matches a name such as _a.csv, and
	// a file that lacks its header or footer is an error.
	AsTable bool
	// Complete refuses a target that has columns which the files lack; see [haul.ReaderTraits.Complete].
	Complete bool
}

var (
	_ haul.ReaderStarter    = Reader{}
	_ haul.Splitter         = (*reading)(nil)
	_ haul.ReaderWithTraits = (*reading)(nil)
)

// Schema implements [haul.Reader] on a connection of its own.
func (r Reader) Schema(ctx context.Context) (haul.Schema, error) { return oneshot.Schema(ctx, r) }

// Read implements [haul.Reader] on a connection of its own.
func (r Reader) Read(ctx context.Context, s haul.Split, out haul.Emitter) error {
	return oneshot.Read(ctx, r, s, out)
}

// StartReader implements [haul.ReaderStarter].
func (r Reader) StartReader(ctx context.Context, env haul.Env) (haul.ReadCloser, error) {
	switch {
	case len(r.Paths) == 0 || slices.Contains(r.Paths, ""):
		return nil, errors.New("file.Reader needs Paths, none of them empty")
	case r.Format == nil:
		return nil, errors.New("file.Reader needs a Format")
	}
	columns, err := compileColumns(r.Columns, env)
	if err != nil {
		return nil, err
	}
	conn, err := connect(ctx, r.FS, env)
	if err != nil {
		return nil, err
	}
	started := &reading{config: r, env: env, conn: conn, columns: columns, identity: r.identity()}
	env.Shared(readingKey{env.RunID}, started)
	return started, nil
}

// reading is the reader of one run.
type reading struct {
	config   Reader
	env      haul.Env
	conn     Conn
	columns  []column
	identity string

	mu    sync.Mutex
	found *inventory
}

// inventory is what the paths held when the run first looked.
type inventory struct {
	files []piece
	// listed is when the last of them was looked at.
	listed time.Time
	// first is the file that the others are compared with, and schema has its columns. It is the first
	// that tells them, unless [reading.unite] has found one with more.
	first  string
	schema haul.Schema
	// labels are the names in the header of first, if the format skips it.
	labels []string
	// partitions are the keys of the folders that give further columns.
	partitions []string
}

// piece is a file, or a part of one.
type piece struct {
	Path string `json:"path"`
	Size int64  `json:"size"`
	// As is the path that a staged file will have.
	As string `json:"as,omitempty"`
	// Modified is zero if the file system does not tell.
	Modified time.Time   `json:"modified,omitzero"`
	Part     format.Part `json:"part,omitzero"`
	// Stamp is set for a file that is read in parts, which must all come from one version of it.
	Stamp string `json:"stamp,omitempty"`
}

func (r *reading) ReaderTraits() haul.ReaderTraits {
	return haul.ReaderTraits{Replayable: true, Pinned: true, AllColumns: len(r.columns) == 0, Complete: r.config.Complete, Identity: r.identity}
}

func (r *reading) Close(ctx context.Context) error { return r.conn.Close(ctx) }

func (r *reading) inventory(ctx context.Context) (*inventory, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.found != nil {
		return r.found, nil
	}
	files, err := findFiles(ctx, r.conn, r.env.Logger, r.config.Paths, r.config.AsTable)
	if err != nil {
		return nil, err
	}
	if len(files) == 0 && !r.config.AllowEmpty {
		return nil, fmt.Errorf("there is no file to read in %s", strings.Join(r.config.Paths, ", "))
	}
	var pieces []piece
	var empty []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		info := files[name]
		if info.Size() == 0 {
			if err := r.checkEmpty(ctx, name); err != nil {
				return nil, err
			}
			empty = append(empty, name)
		}
		pieces = append(pieces, piece{Path: name, Size: info.Size(), Modified: info.ModTime().UTC()})
	}
	found, err := r.inventoryOf(ctx, pieces)
	if err != nil {
		return nil, err
	}
	if err := r.preview(ctx, found); err != nil {
		return nil, err
	}
	if r.config.AsTable {
		if err = r.checkContent(found, empty); err == nil && len(r.columns) == 0 {
			found.partitions, err = r.partitionKeys(found)
		}
		if err != nil {
			return nil, err
		}
	}
	r.found = found
	return found, nil
}

// checkEmpty opens a file that is listed as empty, as HDFS lists one whose rows are still being written.
func (r *reading) checkEmpty(ctx context.Context, name string) error {
	source, err := r.conn.Open(ctx, name)
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, errors.ErrUnsupported) {
		return nil
	} else if err != nil {
		return err
	}
	return source.Close()
}

func (r *reading) inventoryOf(ctx context.Context, files []piece) (*inventory, error) {
	found := &inventory{listed: time.Now(), files: slices.DeleteFunc(files, func(p piece) bool { return p.Size == 0 })}
	for i := 0; i < len(found.files) && len(found.schema) == 0; i++ {
		found.first = found.files[i].Path
		err := r.withFile(ctx, found.files[i], func(f format.File) (err error) {
			if found.schema, err = r.config.Format.Schema(ctx, f); err == nil {
				found.labels, err = r.labels(ctx, f)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

func (r *reading) Schema(ctx context.Context) (haul.Schema, error) {
	found, err := r.inventory(ctx)
	if err != nil {
		return nil, err
	}
	schema, err := resultSchema(r.columns, found.schema)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", found.first, err)
	}
	if len(r.columns) == 0 && len(found.labels) == len(schema) {
		for i, label := range found.labels {
			schema[i].Label = label
		}
	}
	for _, key := range found.partitions {
		schema = append(schema, haul.Column{Name: key, Kind: haul.KindString})
	}
	return schema, nil
}

func (r *reading) Read(ctx context.Context, s haul.Split, out haul.Emitter) error {
	body, err := table.Decode[splitBody]("split", s.Body, splitVersion)
	if err != nil {
		return err
	}
	if len(s.Body) == 0 {
		found, err := r.inventory(ctx)
		if err != nil {
			return err
		}
		body = found.split(found.files)
	}
	for rest := body.Pieces; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].Path == rest[0].Path {
			n++
		}
		err := r.withFile(ctx, rest[0], func(f format.File) error { return r.readFile(ctx, f, rest[:n], body, out) })
		if err != nil {
			return err
		}
		rest = rest[n:]
	}
	return nil
}

func (r *reading) readFile(ctx context.Context, f format.File, pieces []piece, body splitBody, out haul.Emitter) error {
	schema, err := r.config.Format.Schema(ctx, f)
	if err == nil && len(schema) == 0 && !r.mayBeEmpty(f.Name(), body.Names) {
		return errNoContent
	}
	if err != nil || len(schema) == 0 {
		return err
	}
	if err := r.checkAgreement(ctx, f, schema, body); err != nil {
		return err
	}
	file, first := newShape(f.Name(), schema), body.schema()
	names, columns := file.nameIndex, r.columns
	// An older split has no kinds. Its run has read earlier files by position, and must go on so.
	if !r.delimited() && len(body.Kinds) > 0 && (len(columns) > 0 || !slices.Equal(schema.Names(), body.Names)) {
		columns = r.locate(file, newShape(body.First, first))
	} else if len(columns) == 0 {
		if columns, err = align(names, body); err != nil {
			return err
		}
	}
	if len(body.Kinds) > 0 {
		columns = r.likeFirst(columns, names, first)
	}
	columns = withPartitions(columns, len(schema), body.Partitions)
	var wanted []int
	var partitions haul.Record
	if len(columns) > 0 {
		p, err := newProjection(columns, names, f.Name(), r.env, out)
		if err != nil {
			return err
		}
		wanted, out, partitions = p.wanted, p, p.record[len(columns)-len(body.Partitions):]
	}
	if r.delimited() && len(r.columns) == 0 {
		out = rawRows{out, append(fieldNames(names, body), body.Partitions...), partitions}
	}
	for _, p := range pieces {
		if err := r.config.Format.Decode(ctx, f, format.Request{Part: p.Part, Columns: wanted, Zone: r.env.Zone}, out); err != nil {
			return err
		}
	}
	return nil
}

// fieldNames returns what the run calls each column of a file.
func fieldNames(file nameIndex, body splitBody) []string {
	names := slices.Clone(body.Names)
	moved, _ := align(file, body) // it has passed
	for i, c := range moved {
		names[c.Index] = body.Names[i]
	}
	return names
}

func (r *reading) labels(ctx context.Context, f format.File) ([]string, error) {
	if labeler, ok := r.config.Format.(format.Labeler); ok {
		return labeler.Labels(ctx, f)
	}
	return nil, nil
}

// align returns the columns that put a file's in the order of the first file's, or none if they are.
func align(file nameIndex, body splitBody) ([]column, error) {
	schema := file.schema
	if len(schema) != len(body.Names) {
		return nil, fmt.Errorf("it has %d columns, and %s has %d", len(schema), body.First, len(body.Names))
	}
	if slices.EqualFunc(schema.Names(), body.Names, strings.EqualFold) {
		return nil, nil
	}
	columns, taken, moved := make([]column, len(schema)), map[int]bool{}, false
	for i, want := range body.Names {
		if at := file.find(want); at >= 0 {
			columns[i].Index, taken[at], moved = at, true, moved || at != i
		}
	}
	switch {
	case len(taken) == len(schema):
		return columns, nil
	case moved, !isNumbered(schema.Names()) && !isNumbered(body.Names):
		return nil, fmt.Errorf("its columns are %.200q, and those of %s are %.200q: to take them by position, list them by index", schema.Names(), body.First, body.Names)
	}
	return nil, nil
}

// numberedName is what Hive calls the columns of some files, and what those of a file with no header are called.
var numberedName = regexp.MustCompile(`^(_col|_c|column)\d+$`)

func isNumbered(names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !numberedName.MatchString(name) })
}

// withFile opens a file for use, and adds its name to any error.
func (r *reading) withFile(ctx context.Context, p piece, use func(format.File) error) error {
	var err error
	if p.Stamp, err = r.checkUnchanged(ctx, p); err != nil {
		return fmt.Errorf("%s: %w", p.Path, err)
	}
	source, err := r.conn.Open(ctx, p.Path)
	if err != nil {
		return err
	}
	err = use(&openFile{source: source, piece: p})
	_ = source.Close() // nothing was written
	if err == nil {
		_, err = r.checkUnchanged(ctx, p)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", p.Path, err)
	}
	return nil
}

// maxHead is how much of a file's start is kept. Formats look at it for the schema and then read it
// again, and going back costs a new transfer on some file systems.
const maxHead = 512 << 10

type openFile struct {
	source Source
	piece  piece
	head   []byte
}

func (f *openFile) Name() string { return cmp.Or(f.piece.As, f.piece.Path) }
func (f *openFile) Size() int64  { return f.piece.Size }

func (f *openFile) ReadAt(p []byte, offset int64) (n int, err error) {
	if offset < 0 {
		return 0, errors.New("read before the start of the file")
	}
	want := p[:min(int64(len(p)), max(f.Size()-offset, 0))]
	if offset < int64(len(f.head)) {
		n = copy(want, f.head[offset:])
	}
	if rest, at := want[n:], offset+int64(n); len(rest) > 0 {
		got, err := f.source.ReadAt(rest, at)
		if got < len(rest) {
			if err == io.EOF { //nolint:errorlint // a wrapped EOF is a lost connection
				err = fmt.Errorf("%w: the file ends before its %d bytes", haul.ErrSourceChanged, f.Size())
			}
			return n + got, err
		}
		if at == int64(len(f.head)) && len(f.head)+got <= maxHead {
			f.head = append(f.head, rest...)
		}
	}
	if len(want) < len(p) {
		return len(want), io.EOF
	}
	return len(want), nil
}

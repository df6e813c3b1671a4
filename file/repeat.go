package file

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
)

// sampleRows is how many of a cut-off run's rows are looked for among those of the run that may repeat it.
const sampleRows = 100_000

// cutOff is a run that failed while it added files, and whose publish another has finished.
// Its job is likely to be run again, and must not add the same rows once more.
type cutOff struct {
	stage string
	manifest
}

func (w *writing) cutOffs(ctx context.Context, stages []string) (found []cutOff, _ error) {
	for _, stage := range stages {
		m, err := w.readManifest(ctx, stage, finishedName)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return nil, err
		case !slices.ContainsFunc(m.Renames, func(f staged) bool { return w.ownerOf(path.Base(f.To)) == someoneElse }):
			found = append(found, cutOff{stage, m})
		}
	}
	return found, nil
}

// mayRepeat reports whether the load may be that of a cut-off run. A manifest need not name its job.
func (w *writing) mayRepeat(load haul.Load, c cutOff) bool {
	if c.Job != "" {
		return c.Job == load.Job
	}
	return !slices.ContainsFunc(c.Renames, func(f staged) bool { return !strings.HasSuffix(f.To, w.config.Extension) })
}

// conflictBeforeCopy is conflict, but for the files of a run that this one may repeat.
func (w *writing) conflictBeforeCopy(ctx context.Context, load haul.Load, s survey) error {
	if err := w.conflict(s); !errors.Is(err, fs.ErrExist) {
		return err
	}
	top, err := w.survey(ctx, "")
	if err != nil {
		return err
	}
	cutOffs, err := w.cutOffs(ctx, top.stages)
	if err != nil {
		return err
	}
	for _, c := range cutOffs {
		if w.mayRepeat(load, c) {
			s.files = without(s.files, targetsOf(c.Renames))
		}
	}
	return w.conflict(s)
}

// replacing returns the manifest with files to delete, and with them what is known of the runs that added them.
func (m manifest) replacing(files []string, cutOffs []cutOff) manifest {
	m.Deletes = files
	replaced := m.partitions()
	for _, c := range cutOffs {
		if m.Refreshes || len(without(c.partitions(), replaced)) == 0 {
			m.Closes = append(m.Closes, c.stage)
		}
	}
	return m
}

// repeat makes a manifest that adds files add no row that a cut-off run of the same job has added.
func (w *writing) repeat(ctx context.Context, t token, load haul.Load, m manifest, cutOffs []cutOff) (manifest, error) {
	var own []piece
	for _, f := range m.Renames {
		own = append(own, piece{Path: w.in(t.stage(), f.From), As: w.in(f.To)})
	}
	for _, c := range cutOffs {
		if !w.mayRepeat(load, c) {
			continue
		}
		m.Closes = append(m.Closes, c.stage)
		files := slices.DeleteFunc(c.Renames, func(f staged) bool { return w.lacks(ctx, f.To) })
		if len(files) == 0 {
			continue
		}
		if w.uploads() && !t.Readable && len(own) > 0 {
			return m, fmt.Errorf("run %s was cut off while this one copied, and may have added the same rows; unfinished uploads cannot be compared with its files: "+
				"run the job again, after abandoning this run if it has a state", c.RunID)
		}
		var theirs []piece
		for _, f := range files {
			theirs = append(theirs, piece{Path: w.in(f.To)})
		}
		o, err := w.compare(ctx, load.Schema, theirs, own)
		switch {
		case err != nil:
		case o.equal:
			w.env.Logger.Warn("this run's rows are those of a run that was cut off, and are not added again", "run", c.RunID)
			m.Deletes = append(m.Deletes, slices.DeleteFunc(targetsOf(m.Renames), t.made)...)
			m.Renames = files
		case 2*o.shared >= o.sampled:
			w.env.Logger.Warn("the source has changed since a run of this job was cut off, so this run's files take the place of that one's", "run", c.RunID)
			m.Deletes = append(m.Deletes, targetsOf(files)...)
		case o.shared > 0:
			err = errors.New("this run has some of its rows, but not most")
		case !o.byRow:
			err = errors.New("this run's files differ, and cannot be compared row by row")
		}
		if err != nil {
			return m, fmt.Errorf("run %s was cut off, and its files such as %s are now in place; %w. To add this run's rows beside them, delete %s; to replace them, delete the files",
				c.RunID, theirs[0].Path, err, w.in(c.stage))
		}
	}
	m.Deletes = without(m.Deletes, targetsOf(m.Renames))
	return m, nil
}

// overlap is what two sets of files have in common: rows, or whole files if the format cannot read them back.
type overlap struct {
	byRow, equal bool
	// shared counts those of the sampled rows of the first set that the second has too.
	sampled, shared int
}

func (w *writing) compare(ctx context.Context, schema haul.Schema, first, second []piece) (o overlap, _ error) {
	m, err := w.mirror(schema)
	o.byRow = err == nil && m.format != nil
	scan := func(files []piece, h *hasher) error {
		if !o.byRow {
			return w.hashFiles(ctx, files, h)
		}
		r, err := w.readerOf(ctx, m, slices.Clone(files))
		if err != nil {
			return err
		}
		return r.Read(ctx, haul.Split{}, h)
	}
	var sum uint64
	var h hasher
	sample := map[uint64]int{}
	h.seen = func(row uint64) {
		sum += row
		if o.sampled < sampleRows {
			sample[row]++
			o.sampled++
		}
	}
	if err := scan(first, &h); err != nil {
		return o, err
	}
	h.seen = func(row uint64) {
		sum -= row
		if sample[row] > 0 {
			sample[row]--
			o.shared++
		}
	}
	err = scan(second, &h)
	o.equal = sum == 0
	return o, err
}

func (w *writing) hashFiles(ctx context.Context, files []piece, h *hasher) error {
	for _, p := range files {
		source, err := w.conn.Open(ctx, p.Path)
		if err != nil {
			return err
		}
		h.hash.Reset()
		_, err = io.Copy(&h.hash, io.NewSectionReader(source, 0, 1<<62))
		_ = source.Close() // nothing was written
		if err != nil {
			return err
		}
		h.seen(h.hash.Sum64())
	}
	return nil
}

// hasher takes rows, and hands on a hash of each.
type hasher struct {
	hash maphash.Hash
	text []byte
	seen func(row uint64)
}

func (h *hasher) Emit(record haul.Record) error {
	h.hash.Reset()
	for _, v := range record {
		h.text = v.Append(h.text[:0])
		maphash.WriteComparable(&h.hash, [2]int{int(v.Kind()), len(h.text)})
		_, _ = h.hash.Write(h.text) // it cannot fail
	}
	h.seen(h.hash.Sum64())
	return nil
}

func (h *hasher) Reject(record haul.Record, _ error) error { return h.Emit(record) }
func (*hasher) Note(string, int64)                         {}

func targetsOf(files []staged) []string {
	names := make([]string, len(files))
	for i, f := range files {
		names[i] = f.To
	}
	return names
}

func without(names, others []string) []string {
	left := map[string]bool{}
	for _, name := range others {
		left[name] = true
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return left[name] })
}

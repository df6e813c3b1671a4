package file

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
	"github.com/rowhaul/haul/format"
)

const writeBuffer = 256 << 10

// staged is a whole file that waits for its final name.
type staged struct {
	From string `json:"from"`
	// To is below Dir, and begins with the folders of the partition.
	To   string `json:"to"`
	Size int64  `json:"size"`
	// Upload is the ID of the unfinished upload that holds the file, on an [Uploader].
	Upload string `json:"upload,omitempty"`
}

func stagedFiles(receipts ...haul.Receipt) (all []staged, _ error) {
	for _, receipt := range receipts {
		files, err := table.Decode[[]staged]("receipt", receipt, formatVersion)
		if err != nil {
			return nil, err
		}
		all = append(all, files...)
	}
	return all, nil
}

// sink writes the files of one attempt.
type sink struct {
	*writing
	ctx    context.Context
	cancel context.CancelFunc
	task   haul.Task
	token  token
	layout layout

	files []*staged
	// whole takes the rows of a writer that has no partitions.
	whole output
	spare []*bufio.Writer
}

// output is the files of one attempt in one folder, of which the last may be open.
type output struct {
	// folder is below Dir, and is empty or ends in a slash.
	folder string
	task   haul.Task
	begun  int

	// All nil between files.
	file    *staged
	target  io.WriteCloser
	buffer  *bufio.Writer
	encoder format.Encoder
}

func (w *writing) Open(ctx context.Context, task haul.Task) (haul.Sink, error) {
	t, err := decodeToken(task.Load)
	if err != nil {
		return nil, err
	}
	if w.config.Single && task.Split.Index > 0 {
		return nil, errManySplits
	}
	s, err := w.newSink(ctx, task, t)
	switch {
	case err != nil:
		return nil, err
	case len(s.layout.keys) > 0:
		return newPartitioner(s), nil
	}
	return s, nil
}

func (w *writing) newSink(ctx context.Context, task haul.Task, t token) (s *sink, err error) {
	s = &sink{writing: w, task: task, token: t}
	if len(task.Schema) > 0 {
		if s.layout, err = w.config.layout(task.Schema); err != nil {
			return nil, err
		}
	}
	s.ctx, s.cancel = context.WithCancel(ctx)
	s.whole.task = s.storedTask()
	return s, nil
}

// storedTask is the task as the format sees it.
func (s *sink) storedTask() haul.Task {
	task := s.task
	task.Schema = s.layout.stored
	return task
}

func (s *sink) Write(ctx context.Context, batch []haul.Record) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return s.write(&s.whole, batch)
}

func (s *sink) write(o *output, batch []haul.Record) error {
	if len(batch) == 0 || s.ctx.Err() != nil {
		return context.Cause(s.ctx)
	}
	if o.target == nil {
		if err := s.begin(o); err != nil {
			return err
		}
	}
	if err := o.encoder.Encode(batch); err != nil {
		return err
	}
	if limit := s.config.RollBytes; limit > 0 && o.file.Size >= limit {
		return s.finish(o)
	}
	return nil
}

func (s *sink) begin(o *output) error {
	name := fmt.Sprintf("%s%s_%05d", o.folder, s.token.Stem, s.task.Split.Index)
	if s.config.RollBytes > 0 || o.begun > 0 {
		name += fmt.Sprintf("_%05d", o.begun)
	}
	// Each attempt has names of its own, so one that lingers cannot spoil the next.
	f := &staged{From: fmt.Sprintf("%d_%d_%s", s.task.Split.Index, len(s.files), nonce()), To: name + s.config.Extension}
	if s.config.Single {
		f.To = s.config.Name
	}
	s.files = append(s.files, f)
	target, err := s.staging().create(s.ctx, s.token.stage(), f, s.token.Readable)
	if errors.Is(err, fs.ErrNotExist) {
		return s.stageGone(s.token, err)
	} else if err != nil {
		return err
	}
	if len(s.spare) == 0 {
		s.spare = append(s.spare, bufio.NewWriterSize(nil, writeBuffer))
	}
	last := len(s.spare) - 1
	o.file, o.target, o.buffer, s.spare = f, target, s.spare[last], s.spare[:last]
	o.begun++
	o.buffer.Reset(target)
	o.encoder, err = s.config.Format.NewEncoder(counter{o.buffer, &f.Size}, o.task)
	return err
}

// finish completes the open file, if there is one.
func (s *sink) finish(o *output) error {
	if o.target == nil {
		return nil
	}
	if err := o.encoder.Close(); err != nil {
		return err
	}
	if err := o.buffer.Flush(); err != nil {
		return err
	}
	s.spare = append(s.spare, o.buffer)
	return o.release()
}

func (o *output) release() error {
	target := o.target
	o.file, o.target, o.buffer, o.encoder = nil, nil, nil, nil
	return target.Close()
}

// drop frees the open file of a sink that is cancelled, and so waits for nothing.
func (o *output) drop() {
	if o.target != nil {
		_ = o.release()
	}
}

func (s *sink) Commit(context.Context) (haul.Receipt, error) {
	if err := s.finish(&s.whole); err != nil {
		return nil, err
	}
	return s.receipt()
}

func (s *sink) receipt() (haul.Receipt, error) {
	if s.task.Resumable { // the run may have ended while this worker stood still
		if err := s.staging().checkFolder(s.ctx, s.token.stage()); errors.Is(err, fs.ErrNotExist) {
			return nil, s.stageGone(s.token, err)
		} else if err != nil {
			return nil, err
		}
	}
	s.cancel()
	return json.Marshal(s.files)
}

// Abort cannot fail: only files named in a receipt are published, and the staging folder goes in the end.
func (s *sink) Abort(ctx context.Context) error {
	s.cancel()
	s.whole.drop()
	var err error
	for _, f := range s.files {
		err = errors.Join(err, s.staging().drop(ctx, s.token.stage(), *f))
	}
	if err != nil {
		s.env.Logger.Debug("could not remove an aborted attempt's files", "error", err)
	}
	return nil
}

type counter struct {
	w     io.Writer
	total *int64
}

func (c counter) Write(p []byte) (int, error) {
	n, err := c.w.Write(p)
	*c.total += int64(n)
	return n, err
}

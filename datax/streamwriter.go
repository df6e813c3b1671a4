package datax

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/format"
	"github.com/rowhaul/haul/format/text"
	"github.com/rowhaul/haul/internal/store/oneshot"
	"github.com/rowhaul/haul/writer"
)

func streamWriter(p Param) haul.Writer {
	delimiter, printing := p.Get("fieldDelimiter").Text("\t"), p.Get("print").Bool(true)
	dir, name := p.Get("path").Text(""), p.Get("fileName").Text("")
	p.Get("encoding").Choice("", "UTF-8", "UTF8")
	for _, key := range []string{"recordNumBeforeSleep", "sleepTime"} {
		if p.Get(key).Int(0) != 0 {
			p.Get(key).Refuse("slow a job down with job.setting.speed")
		}
	}
	switch {
	case dir != "" && name != "":
		p.loader.noteUnquoted(p)
		f := text.Format{Delimiter: delimiter, Null: new("null"), Collision: collision(p), LocalTime: true, BytesAsText: true}
		return printToFile{filepath.Join(dir, name), validated(p, f)}
	case dir != "" || name != "":
		p.doesNotCount("path and fileName only count together")
	}
	if !printing {
		return writer.Discard{}
	}
	return &writer.Print{To: p.Settings().Stdout, Delimiter: delimiter, Null: "null"}
}

// printToFile prints every split into one file, which replaces the old one on success.
type printToFile struct {
	path   string
	format text.Format
}

func (printToFile) Open(context.Context, haul.Task) (haul.Sink, error) {
	return nil, oneshot.ErrNotStarted
}

func (w printToFile) StartWriter(_ context.Context, env haul.Env) (haul.WriteCloser, error) {
	if env.Distributed {
		return nil, errors.New("printing to a local file cannot span machines")
	}
	dir, name := filepath.Split(w.path)
	return &filePrinter{printToFile: w, hidden: filepath.Join(dir, "."+name+"."+env.RunID)}, nil
}

type filePrinter struct {
	printToFile
	hidden string
	file   *os.File
}

func (w *filePrinter) Check(_ context.Context, load haul.Load) error {
	return w.format.Check(load.Schema)
}
func (*filePrinter) Close(context.Context) error { return nil }

func (w *filePrinter) Targets(context.Context, haul.Load) ([]connector.Target, error) {
	name, err := filepath.Abs(w.path)
	if dir, linkErr := filepath.EvalSymlinks(filepath.Dir(name)); linkErr == nil { // the folder may be yet to be made
		name = filepath.Join(dir, filepath.Base(name))
	}
	return []connector.Target{{Place: connector.Place{Name: name}, Effect: connector.Replaces, Staged: true}}, err
}

// Open relies on the encoder to write whole rows at a time, and on the file to take one write at a time.
func (w *filePrinter) Open(_ context.Context, task haul.Task) (haul.Sink, error) {
	encoder, err := w.format.NewEncoder(w.file, task)
	return printSink{encoder}, err
}

type printSink struct{ format.Encoder }

func (s printSink) Write(_ context.Context, batch []haul.Record) error { return s.Encode(batch) }
func (s printSink) Commit(context.Context) (haul.Receipt, error)       { return nil, s.Close() }
func (printSink) Abort(context.Context) error                          { return nil }

func (w *filePrinter) Prepare(context.Context, haul.Load) (_ json.RawMessage, err error) {
	if err := os.MkdirAll(filepath.Dir(w.path), 0o777); err != nil {
		return nil, err
	}
	mode := os.FileMode(0o666)
	if old, err := os.Stat(w.path); err == nil {
		mode = old.Mode().Perm()
	}
	w.file, err = os.OpenFile(w.hidden, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	return nil, err
}

func (w *filePrinter) Publish(context.Context, haul.Load, []haul.Receipt) error {
	if err := errors.Join(w.file.Sync(), w.file.Close()); err != nil {
		return errors.Join(err, os.Remove(w.hidden))
	}
	return os.Rename(w.hidden, w.path)
}

func (w *filePrinter) Rollback(context.Context, haul.Load) error {
	return errors.Join(w.file.Close(), os.Remove(w.hidden))
}

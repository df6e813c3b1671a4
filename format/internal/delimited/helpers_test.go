package delimited_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/format"
)

type both interface {
	format.Reader
	format.Divider
	format.Writer
}

type memoryFile struct {
	*strings.Reader
	name string
}

func (f memoryFile) Name() string { return f.name }

func fileOf(content string) memoryFile { return memoryFile{strings.NewReader(content), "in"} }

// witness is an emitter and a tally.
type witness struct {
	records []haul.Record
	reasons []error
	notes   map[string]int64
}

func (w *witness) Emit(r haul.Record) error {
	w.records = append(w.records, r.Clone())
	return nil
}

func (w *witness) Reject(_ haul.Record, reason error) error {
	w.reasons = append(w.reasons, reason)
	return nil
}

func (w *witness) Note(what string, count int64) {
	if w.notes == nil {
		w.notes = map[string]int64{}
	}
	w.notes[what] += count
}

func (*witness) Ignore(int64) {}

// rows spells the records as <a><b>;<c>NULL.
func (w *witness) rows() string {
	var rows []string
	for _, record := range w.records {
		var row strings.Builder
		for _, v := range record {
			if v.IsNull() {
				row.WriteString("NULL")
			} else {
				fmt.Fprintf(&row, "<%s>", v)
			}
		}
		rows = append(rows, row.String())
	}
	return strings.Join(rows, ";")
}

func decode(f format.Reader, content string) (*witness, error) {
	var w witness
	return &w, f.Decode(context.Background(), fileOf(content), format.Request{}, &w)
}

func decodeInParts(f both, content string, wanted int) (w *witness, parts []format.Part, err error) {
	w = &witness{}
	parts, err = f.Divide(context.Background(), fileOf(content), wanted)
	for _, part := range parts {
		err = errors.Join(err, f.Decode(context.Background(), fileOf(content), format.Request{Part: part}, w))
	}
	return w, parts, err
}

var east = time.FixedZone("", 8*3600)

func taskOf(width int, w *witness) haul.Task {
	task := haul.Task{Env: haul.Env{Zone: east}, Tally: w}
	for i := range width {
		task.Schema = append(task.Schema, haul.Column{Name: fmt.Sprint("c", i)})
	}
	return task
}

func encode(t testing.TB, f format.Writer, records ...haul.Record) (string, *witness) {
	t.Helper()
	var out bytes.Buffer
	var w witness
	encoder, err := f.NewEncoder(&out, taskOf(len(records[0]), &w))
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(encoder.Encode(records), encoder.Close()); err != nil {
		t.Fatal(err)
	}
	return out.String(), &w
}

func number(text string) haul.Value {
	v, err := haul.Decimal(text)
	if err != nil {
		panic(err)
	}
	return v
}

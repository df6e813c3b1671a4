// Package formattest reads files that are held in memory, for the tests of formats.
package formattest

import (
	"bytes"
	"context"
	"errors"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/format"
)

// File is a [format.File] in memory.
type File struct {
	*bytes.Reader
	// BytesRead counts what ReadAt gave.
	BytesRead int
}

// NewFile returns a file named "sample".
func NewFile(data []byte) *File { return &File{Reader: bytes.NewReader(data)} }

// Name is "sample".
func (*File) Name() string { return "sample" }

// ReadAt adds to BytesRead.
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.Reader.ReadAt(p, offset)
	f.BytesRead += n
	return n, err
}

// Load returns the content of a file on disk.
func Load(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// ErrEnough is what [Rows] answers once it holds Most rows.
var ErrEnough = errors.New("enough rows")

// Rows is a [haul.Emitter] and a [haul.Tally] that keeps what it is given.
type Rows struct {
	Records []haul.Record
	Reasons []error
	// Most, unless zero, bounds the rows, good and bad together.
	Most int
}

// Emit keeps a clone.
func (r *Rows) Emit(record haul.Record) error {
	r.Records = append(r.Records, record.Clone())
	return r.check()
}

// Reject keeps the reason.
func (r *Rows) Reject(_ haul.Record, reason error) error {
	r.Reasons = append(r.Reasons, reason)
	return r.check()
}

// Note does nothing.
func (*Rows) Note(string, int64) {}

// Ignore does nothing.
func (*Rows) Ignore(int64) {}

func (r *Rows) check() error {
	if len(r.Records)+len(r.Reasons) == r.Most {
		return ErrEnough
	}
	return nil
}

// Read decodes all of data.
func Read(ctx context.Context, f format.Reader, data []byte) (Rows, error) {
	var rows Rows
	err := f.Decode(ctx, NewFile(data), format.Request{}, &rows)
	return rows, err
}

// Records decodes all of data, which must have no fault and no bad row.
func Records(t testing.TB, f format.Reader, data []byte) []haul.Record {
	t.Helper()
	rows, err := Read(t.Context(), f, data)
	if err != nil || len(rows.Reasons) > 0 {
		t.Fatalf("error %v, bad rows %v", err, rows.Reasons)
	}
	return rows.Records
}

// Exercise puts any bytes through every step of reading, for tests that look for panics.
func Exercise(ctx context.Context, f format.Reader, data []byte) {
	_, _ = f.Schema(ctx, NewFile(data))
	parts := []format.Part{{}, {Offset: int64(len(data) / 2), Length: int64(len(data))}}
	if d, ok := f.(format.Divider); ok {
		more, _ := d.Divide(ctx, NewFile(data), 3)
		parts = append(parts, more[:min(len(more), 3)]...)
	}
	for _, part := range parts {
		_ = f.Decode(ctx, NewFile(data), format.Request{Part: part}, &Rows{Most: 5000})
	}
}

// Refuses checks that reading data fails with the given words, having allocated under 32 MiB.
func Refuses(t testing.TB, f format.Reader, data []byte, words string) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := Read(t.Context(), f, data)
	runtime.ReadMemStats(&after)
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %v, want one with %q", err, words)
	}
	if used := after.TotalAlloc - before.TotalAlloc; used > 32<<20 {
		t.Errorf("the refusal allocated %d bytes", used)
	}
}

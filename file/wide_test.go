// The race detector empties pools at random, which spoils the counts.
//go:build !race

package file_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/format"
	"github.com/rowhaul/haul/format/orc"
	"github.com/rowhaul/haul/format/parquet"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/writer"
)

type columnar interface {
	format.Reader
	format.Writer
}

var columnarFormats = map[string]columnar{"orc": orc.Format{}, "parquet": parquet.Format{}}

// wideJobs returns a job that writes 200 rows of so many columns, and one that reads them back by name.
func wideJobs(t testing.TB, f columnar, width int) (write, read haul.Job) {
	schema, columns := make(haul.Schema, width), make([]file.Column, width)
	for i := range schema {
		schema[i] = haul.Column{Name: fmt.Sprint("feature_", i), Kind: []haul.Kind{haul.KindLong, haul.KindString}[i%2]}
		columns[i].Name = schema[i].Name
	}
	rows := reader.Generate(schema, 200, func(row int64, record haul.Record) {
		for i := 0; i < width; i += 2 {
			record[i], record[i+1] = haul.Long(row*int64(i)), haul.String("text")
		}
	})
	dir := t.TempDir()
	return haul.Job{Workers: 1, Reader: rows, Writer: file.Writer{Dir: dir, Format: f, Mode: file.Overwrite}},
		haul.Job{Workers: 1, Reader: file.Reader{Paths: []string{dir}, Format: f, Columns: columns}, Writer: writer.Discard{}}
}

func runWide(t testing.TB, job haul.Job) {
	if report, err := haul.Run(t.Context(), job); err != nil || report.Written != 200 {
		t.Fatalf("wrote %d rows: %v", report.Written, err)
	}
}

func TestTenTimesTheColumnsAllocateAboutTenTimesAsMuch(t *testing.T) {
	allocated := func(job haul.Job) float64 {
		var before, after runtime.MemStats
		runtime.GC() // twice, to empty the libraries' pools
		runtime.GC()
		runtime.ReadMemStats(&before)
		runWide(t, job)
		runtime.ReadMemStats(&after)
		return float64(after.TotalAlloc - before.TotalAlloc)
	}
	for name, f := range columnarFormats {
		write, read := wideJobs(t, f, 1000)
		wideWrite, wideRead := wideJobs(t, f, 10_000)
		writing, reading := allocated(wideWrite)/allocated(write), allocated(wideRead)/allocated(read)
		if max(writing, reading) > 15 {
			t.Errorf("%s: writing allocates %.1f times as much, and reading %.1f times", name, writing, reading)
		}
	}
}

func BenchmarkWideFiles(b *testing.B) {
	for name, f := range columnarFormats {
		for _, width := range []int{1000, 10_000} {
			write, read := wideJobs(b, f, width)
			runWide(b, write)
			for verb, job := range map[string]haul.Job{"write": write, "read": read} {
				b.Run(fmt.Sprint(name, "/", verb, "/", width), func(b *testing.B) {
					b.ReportAllocs()
					for b.Loop() {
						runWide(b, job)
					}
				})
			}
		}
	}
}

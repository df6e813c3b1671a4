package clickhouse_test

import (
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/clickhouse"
	"github.com/rowhaul/haul/internal/test/clickhousetest"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/writer"
)

type database = clickhousetest.DB

func run(t testing.TB, job haul.Job) haul.Report {
	t.Helper()
	report, err := haul.Run(t.Context(), job)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// read returns a reader's rows as sorted lines.
func read(t *testing.T, r haul.Reader, workers int) []string {
	t.Helper()
	var got writer.Memory
	run(t, haul.Job{Reader: r, Writer: &got, Workers: workers})
	return lines(got.Records())
}

func lines(records []haul.Record) (lines []string) {
	for _, record := range records {
		cells := make([]string, len(record))
		for i, v := range record {
			cells[i] = v.String()
			if v.IsNull() {
				cells[i] = "<null>"
			}
		}
		lines = append(lines, strings.Join(cells, "|"))
	}
	slices.Sort(lines)
	return lines
}

// loose is a source whose columns take any kind.
func loose(records ...haul.Record) haul.Reader {
	schema := make(haul.Schema, len(records[0]))
	for i := range schema {
		schema[i].Name = string(rune('a' + i))
	}
	return reader.Memory(schema, records...)
}

// tolerant runs a job that may have bad rows, and returns them.
func tolerant(t *testing.T, job haul.Job) (report haul.Report, rejected []haul.Rejection) {
	t.Helper()
	job.ErrorLimit = haul.ErrorLimit{Rows: haul.Unlimited}
	job.OnReject = func(r haul.Rejection) error {
		rejected = append(rejected, r)
		return nil
	}
	report = run(t, job)
	return report, rejected
}

func start(t *testing.T, r clickhouse.Reader) haul.ReadCloser {
	t.Helper()
	started, err := r.StartReader(t.Context(), haul.Env{Workers: 8, Zone: time.UTC, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = started.Close(t.Context()) })
	return started
}

// emit is an emitter that takes no bad rows.
type emit func(haul.Record) error

func (e emit) Emit(record haul.Record) error          { return e(record) }
func (emit) Reject(_ haul.Record, reason error) error { return reason }
func (emit) Note(string, int64)                       {}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

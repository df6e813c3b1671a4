package file_test

import (
	"bytes"
	"context"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/format/text"
	"github.com/rowhaul/haul/internal/test/systemtest"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/writer"
)

type tree = map[string]string

var (
	must    = systemtest.Must
	oneName = haul.Schema{{Name: "name", Kind: haul.KindString}}
)

// plant makes a folder that holds the files.
func plant(t *testing.T, files tree) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o777))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o666))
	}
	return dir
}

// harvest returns all that is below dir, with a slash after the names of folders.
func harvest(t *testing.T, dir string) tree {
	t.Helper()
	files := tree{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if entry.IsDir() {
			files[name+"/"] = ""
			return nil
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(content)
		return err
	}))
	return files
}

// visible returns the sorted lines of the files that Hive would read in dir.
func visible(t *testing.T, dir string) string {
	t.Helper()
	var lines []string
	for name, content := range harvest(t, dir) {
		if name[0] != '.' && name[0] != '_' {
			lines = append(lines, strings.Fields(content)...)
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, " ")
}

// read returns the sorted rows, with | between values, and the log.
func read(t *testing.T, r file.Reader) (rows, log string, err error) {
	t.Helper()
	if r.Format == nil {
		r.Format = text.Format{}
	}
	var got writer.Memory
	var logged bytes.Buffer
	_, err = haul.Run(t.Context(), haul.Job{Reader: r, Writer: &got, Logger: slog.New(slog.NewTextHandler(&logged, nil))})
	var lines []string
	for _, record := range got.Records() {
		var cells []string
		for _, v := range record {
			cells = append(cells, v.String())
		}
		lines = append(lines, strings.Join(cells, "|"))
	}
	slices.Sort(lines)
	return strings.Join(lines, " "), logged.String(), err
}

func write(ctx context.Context, w file.Writer, names ...string) error {
	if w.Format == nil {
		w.Format = text.Format{}
	}
	var records []haul.Record
	for _, name := range names {
		records = append(records, haul.Row(name))
	}
	_, err := haul.Run(ctx, haul.Job{Reader: reader.Memory(oneName, records...), Writer: w})
	return err
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

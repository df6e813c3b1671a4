package datax_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/datax"
	"github.com/rowhaul/haul/internal/test/systemtest"
)

const localORC = `"defaultFS": "file:///", "fileType": "ORC", "fieldDelimiter": "\t", `

func TestORCJobsKeepValuesAndUseTheCodecAskedFor(t *testing.T) {
	const columns = `"column": [{"name": "id", "type": "INT"}, {"name": "amount", "type": "decimal(17,2)"}, {"name": "note", "type": "string"}]`
	long := strings.Repeat("ab", 5000)
	for _, codec := range []string{"", "NONE", "SNAPPY", "zlib", "zstd", "lz4"} {
		content, _, err := writeWithPlugin(t, "hdfswriter", localORC+columns+`, "compress": "`+codec+`"`, datax.Options{},
			haul.Row(1, "99999999999999.99", long), haul.Row(2, nil, ""))
		if err != nil || strings.Contains(content, long) != (codec == "NONE") {
			t.Fatalf("%s: wrote %d bytes, %v", codec, len(content), err)
		}
		got, _, err := readWithPlugin(t, "hdfsreader", localORC+`"column": [{"index": 1, "type": "string"}, {"index": 0, "type": "long"}]`, content)
		if want := "[\"99999999999999.99\" \"1\"]\n[NULL \"2\"]\n"; err != nil || got != want {
			t.Errorf("%s: got %s, %v, want %s", codec, got, err, want)
		}
	}
}

func TestWrongORCSettingsFailAtLoad(t *testing.T) {
	for parameters, want := range map[string]string{
		`"compress": "gzip", "column": [{"name": "a", "type": "int"}]`:           "none, zlib, snappy, zstd, lz4",
		`"column": [{"name": "a", "type": "int"}, {"name": "A", "type": "int"}]`: `two columns of the ORC file are named "A"`,
	} {
		wantLoadError(t, jobText("streamreader", `{"sliceRecordCount": 1, "column": [{"value": "a"}]}`,
			"hdfswriter", `{"path": "/out", "fileName": "f", "writeMode": "append", `+localORC+parameters+`}`), datax.Options{}, want)
	}
}

func TestAnORCValueThatDoesNotConvertNamesItsRow(t *testing.T) {
	content, _, err := writeWithPlugin(t, "hdfswriter", localORC+`"column": [{"name": "a", "type": "string"}]`, datax.Options{}, haul.Row("7"), haul.Row("x"))
	name := filepath.Join(t.TempDir(), "in")
	systemtest.Must(t, errors.Join(err, os.WriteFile(name, []byte(content), 0o666)))
	job := parseJob(t, jobText("hdfsreader", fmt.Sprintf(`{"path": %q, %s"column": [{"index": 0, "type": "long"}]}`, name, localORC),
		"streamwriter", `{"print": false}`), datax.Options{})
	var reason string
	job.Job.ErrorLimit.Rows = 1
	job.Job.OnReject = func(bad haul.Rejection) error { reason = bad.Reason; return nil }
	runJob(t, job)
	if !strings.Contains(reason, "in, row 2") {
		t.Errorf("got the reason %q", reason)
	}
}

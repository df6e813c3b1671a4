package datax_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rowhaul/haul/datax"
	"github.com/rowhaul/haul/internal/test/systemtest"
)

const peopleCSV = "id,full name\n1,\n2,\"\"\n3,\"a,b\"\n"

const csvInput = `{"path": "-", "column": ["*"], "header": true}`

func pipeJob(t *testing.T, in, reader, writer string) string {
	t.Helper()
	var out bytes.Buffer
	runJob(t, parseJob(t, jobText("txtfilereader", reader, "txtfilewriter", writer), datax.Options{Strict: true, Stdin: strings.NewReader(in), Stdout: &out}))
	return out.String()
}

func TestEveryFormatKeepsNamesAndNULLsThroughPipesAndSingleFiles(t *testing.T) {
	const csvOutput = `{"path": "-", "fileFormat": "csv", "column": ["*"], "header": true}`
	for format, extra := range map[string]string{"csv": `, "header": true`, "text": `, "header": true, "fieldDelimiter": "\t"`, "orc": "", "parquet": ""} {
		for _, rows := range []string{peopleCSV, "id,full name\n"} {
			keys := fmt.Sprintf(`"fileFormat": %q, "column": ["*"]%s`, format, extra)
			piped := pipeJob(t, rows, csvInput, `{"path": "-", `+keys+`}`)
			if got := pipeJob(t, piped, `{"path": "-", `+keys+`}`, csvOutput); got != rows {
				t.Errorf("%s: got %q, want %q", format, got, rows)
			}
			dir := t.TempDir()
			pipeJob(t, rows, csvInput, fmt.Sprintf(`{"path": %q, "fileName": "one", "singleFile": true, "writeMode": "refresh", %s}`, dir, keys))
			stored, err := os.ReadFile(filepath.Join(dir, "one"))
			systemtest.Must(t, err)
			if entries, _ := os.ReadDir(dir); len(entries) != 1 || string(stored) != piped {
				t.Errorf("%s: got the files %v, with %q in place of %q", format, entries, stored, piped)
			}
		}
	}
}

func TestASkippedHeaderNamesTheColumnsThatAreWritten(t *testing.T) {
	got := pipeJob(t, peopleCSV, `{"path": "-", "column": ["*"], "skipHeader": true}`, `{"path": "-", "fileFormat": "csv", "header": true}`)
	if got != peopleCSV {
		t.Errorf("got %q", got)
	}
}

func TestFileModesThatCannotBeHonouredFailTheLoad(t *testing.T) {
	for keys, want := range map[string]string{
		`"path": "out", "writeMode": "mirror"`:                     "choose refresh",
		`"path": "out", "writeMode": "append", "singleFile": true`: "excludes",
		`"path": "-", "partitionBy": ["id"]`:                       "one stream",
	} {
		wantLoadError(t, jobText("txtfilereader", csvInput, "txtfilewriter", `{"fileName": "f", `+keys+`}`), datax.Options{}, want)
	}
}

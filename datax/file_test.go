package datax_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/datax"
	"github.com/rowhaul/haul/internal/test/systemtest"
	"github.com/rowhaul/haul/internal/test/testenv"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/writer"
)

// writeWithPlugin runs a file writer on records, and returns the text of its one file.
func writeWithPlugin(t *testing.T, plugin, parameters string, options datax.Options, records ...haul.Record) (string, haul.Report, error) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "new", "folder")
	job := parseJob(t, jobText("streamreader", `{"sliceRecordCount": 1, "column": [{"value": "a"}]}`,
		plugin, fmt.Sprintf(`{"path": %q, "fileName": "f", "writeMode": "append", %s}`, dir, parameters)), options).Job
	schema := make(haul.Schema, len(records[0]))
	for i := range schema {
		schema[i].Name = fmt.Sprint("c", i)
	}
	job.Streams[0].Reader = reader.Memory(schema, records...)
	report, err := haul.Run(t.Context(), job)
	if err != nil {
		return "", report, err
	}
	return onlyFile(t, dir), report, nil
}

// onlyFile returns the content of the one file that a writer with the fileName f left in dir.
func onlyFile(t *testing.T, dir string) string {
	t.Helper()
	names, _ := filepath.Glob(dir + "/f__*")
	if len(names) != 1 {
		t.Fatalf("got the files %v, want one", names)
	}
	content, err := os.ReadFile(names[0])
	systemtest.Must(t, err)
	return string(content)
}

// readWithPlugin runs a file reader on one file's text. It returns a line for each row.
func readWithPlugin(t *testing.T, plugin, parameters, content string) (string, haul.Report, error) {
	t.Helper()
	name := filepath.Join(t.TempDir(), "in.txt")
	systemtest.Must(t, os.WriteFile(name, []byte(content), 0o666))
	return readPaths(t, plugin, fmt.Sprintf(`{"path": %q, %s}`, name, parameters))
}

func readPaths(t *testing.T, plugin, parameter string) (string, haul.Report, error) {
	t.Helper()
	job := parseJob(t, jobText(plugin, parameter, "streamwriter", `{}`), datax.Options{}).Job
	var got writer.Memory
	job.Streams[0].Writer = &got
	report, err := haul.Run(t.Context(), job)
	var rows strings.Builder
	for _, record := range got.Records() {
		fmt.Fprintln(&rows, strings.ReplaceAll(fmt.Sprintf("%q", record), `"NULL"`, "NULL"))
	}
	return rows.String(), report, err
}

const localText = `"defaultFS": "file:///", "fileType": "text", "fieldDelimiter": "\t", `

func TestHiveTextKeepsQuotesAndBlanks(t *testing.T) {
	got, _, err := readWithPlugin(t, "hdfsreader", localText+`"column": ["*"], "nullFormat": "\\N"`, "1\t\"a\n2\t b \n3\t\\N\n")
	if want := "[\"1\" \"\\\"a\"]\n[\"2\" \" b \"]\n[\"3\" NULL]\n"; err != nil || got != want {
		t.Errorf("got %s, %v, want %s", got, err, want)
	}
}

func TestTextWritersHaveDataXDefaultsAndCountWhatTheyChange(t *testing.T) {
	rows := []haul.Record{haul.Row(1, nil), haul.Row(2, "a\nb")}
	hive := localText + `"column": [{"name": "a", "type": "INT"}, {"name": "b", "type": "string"}]`
	for _, c := range []struct{ plugin, parameters, want, note string }{
		{"hdfswriter", hive + `, "onDelimiter": "replace"`, "1\t\n2\ta b\n", `NULLs written as ""`},
		{"hdfswriter", hive + `, "onDelimiter": "replace", "nullFormat": "\\N"`, "1\t\\N\n2\ta b\n", "values with a delimiter or line break replaced by a space"},
		{"hdfswriter", hive + `, "onDelimiter": "escape"`, "1\t\n2\ta\\nb\n", `NULLs written as ""`},
		{"hdfswriter", hive + `, "onDelimiter": "keep"`, "1\t\n2\ta\nb\n", "values written with a delimiter or line break in them"},
		{"txtfilewriter", `"onDelimiter": "replace", "header": ["x", "y"]`, "x,y\n1,null\n2,a b\n", `NULLs written as "null"`},
		{"txtfilewriter", `"fileFormat": "csv", "lineDelimiter": "\r\n"`, "1,null\r\n2,\"a\nb\"\r\n", `NULLs written as "null"`},
	} {
		got, report, err := writeWithPlugin(t, c.plugin, c.parameters, datax.Options{}, rows...)
		if err != nil || got != c.want || report.Notes[c.note] != 1 {
			t.Errorf("%s: got %q, %v, %v, want %q and the note %s", c.parameters, got, report.Notes, err, c.want, c.note)
		}
	}

	strict := datax.Options{Strict: true}
	if got, _, err := writeWithPlugin(t, "hdfswriter", hive, strict, rows[0]); err != nil || got != "1\t\\N\n" {
		t.Errorf("strict: got %q, %v", got, err)
	}
	if _, _, err := writeWithPlugin(t, "hdfswriter", hive, strict, rows...); err == nil || !strings.Contains(err.Error(), "line break") {
		t.Errorf("strict: got %v, want a bad row", err)
	}
}

func TestEveryFileReaderParsesCSVTheSameWay(t *testing.T) {
	const parameters = `"fieldDelimiter": ",", "column": ["*"], "csvReaderConfig": {"useTextQualifier": false}`
	name := filepath.Join(t.TempDir(), "in")
	systemtest.Must(t, os.WriteFile(name, []byte("1,\"a\n2,b\n"), 0o666))
	check := func(t *testing.T, plugin, place string) {
		got, _, err := readPaths(t, plugin, "{"+place+", "+parameters+"}")
		if want := "[\"1\" \"\\\"a\"]\n[\"2\" \"b\"]\n"; err != nil || got != want {
			t.Errorf("%s: got %s, %v, want %s", plugin, got, err, want)
		}
	}
	check(t, "txtfilereader", fmt.Sprintf(`"path": %q`, name))
	check(t, "hdfsreader", fmt.Sprintf(`"path": %q, "defaultFS": "file:///", "fileType": "csv"`, name))
	t.Run("ftp", func(t *testing.T) {
		host, port, _ := strings.Cut(testenv.Get(t, "FTP"), ":")
		dir, err := os.MkdirTemp(testenv.Get(t, "FTP_ROOT"), "csv") //nolint:usetesting // the server shows only this folder
		systemtest.Must(t, err)
		t.Cleanup(func() { _ = os.RemoveAll(dir) })
		systemtest.Must(t, os.CopyFS(dir, os.DirFS(filepath.Dir(name))))
		check(t, "ftpreader", fmt.Sprintf(`"protocol": "ftp", "host": %q, "port": %s, "username": "haul", "password": "haul-secret", "path": "/%s"`, host, port, filepath.Base(dir)))
	})
}

func TestHDFSTextIsWrittenAndReadAsRealJobsSpellIt(t *testing.T) {
	for codec, extension := range map[string]string{"GZIP": ".gz", "gzip": ".gz", "BZIP2": ".bz2", "SNAPPY": ".snappy", "NONE": "", "": ""} {
		dir := t.TempDir()
		shared := fmt.Sprintf("'defaultFS': 'file:///', 'fileType': 'TEXT', 'fieldDelimiter': '\x01', 'path': %q, 'compress': %q", dir, codec)
		runJob(t, parseJob(t, jobText(
			"streamreader", `{"sliceRecordCount": "8", "column": [{"value": "7", "type": "long"}, {"value": "数,据"}]}`,
			"hdfswriter", `{`+shared+`, "fileName": "f", "writeMode": "NonConflict", "column": [{"name": "a", "type": "BigInt"}, {"name": "b", "type": "VARCHAR"}]}`,
		), datax.Options{}))
		if names, _ := filepath.Glob(dir + "/*"); len(names) != 1 || filepath.Ext(names[0]) != extension {
			t.Errorf("%s: got the files %v, want one that ends in %q", codec, names, extension)
		}
		got, _, err := readPaths(t, "hdfsreader", `{`+shared+`, "column": [{"index": "1", "type": "String"}, {"index": 0, "type": "LONG"}]}`)
		if want := strings.Repeat("[\"数,据\" \"7\"]\n", 8); err != nil || got != want {
			t.Errorf("%s: got %s, %v, want %s", codec, got, err, want)
		}
	}
}

func TestTextReadersMapTheirParameters(t *testing.T) {
	for _, c := range []struct{ parameters, content, want string }{
		{`"skipHeader": "true"`, "x,y\n 1 ,\"a,b\"\n\n", `[" 1 " "a,b"]`},
		{`"skipHeader": true, "column": [{"name": "B", "type": "long"}]`, "a,b\n1,02\n", `["2"]`},
		{`"encoding": "gbk", "fieldDelimiter": "\\t"`, "\xca\xfd\t1\n", `["数" "1"]`},
		{`"nullFormat": "", "column": [{"index": 1, "type": "long"}, {"value": "", "type": "string"}, {"value": "5", "type": "long"}]`, "a,,extra\n", `[NULL NULL "5"]`},
		{`"column": [{"index": 0, "type": "date", "format": "dd.MM.yyyy"}, {"index": 1, "type": "double"}]`, "02.01.2024,99999999999999.99\n", `["2024-01-02 00:00:00" "99999999999999.99"]`},
		{`"csvReaderConfig": {"delimiter": ";", "textQualifier": "'", "useComments": true, "trimWhitespace": false}`, "#c\n'a;b'; c\n", `["a;b" " c"]`},
		{`"fileFormat": "text", "onDelimiter": "escape"`, "\"a\\,b\\n,c\n", `["\"a,b\n" "c"]`},
	} {
		if got, _, err := readWithPlugin(t, "txtfilereader", c.parameters, c.content); err != nil || got != c.want+"\n" {
			t.Errorf("%s: got %s, %v, want %s", c.parameters, got, err, c.want)
		}
	}
}

func TestFileMistakesFailTheLoad(t *testing.T) {
	const target = `"path": "/out", "fileName": "f", "writeMode": "append"`
	for want, sides := range map[string][2]string{
		"column[0].type: must be string":   {`, "column": [{"index": 0, "type": "number"}]`, ""},
		"has both an index and a value":    {`, "column": [{"index": 0, "value": "a", "type": "string"}]`, ""},
		"compress: must be gzip":           {`, "compress": "lzo"`, ""},
		"escapeMode: not supported":        {`, "csvReaderConfig": {"escapeMode": 2}`, ""},
		`unknown encoding "klingon"`:       {"", `, "encoding": "klingon"`},
		"fileFormat: not supported":        {"", `, "fileFormat": "sql"`},
		"fieldDelimiter: not supported":    {"", `, "fieldDelimiter": ""`},
		"maxFileSize: must be a size of a": {"", `, "maxFileSize": 256`},
	} {
		wantLoadError(t, jobText("txtfilereader", `{"path": "/in"`+sides[0]+`}`, "txtfilewriter", "{"+target+sides[1]+"}"), datax.Options{}, want)
	}
}

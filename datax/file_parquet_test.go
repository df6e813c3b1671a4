package datax_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/datax"
)

const localParquet = `"defaultFS": "file:///", "fileType": "PARQUET", "fieldDelimiter": "\t", `

func parquetOf(t *testing.T, parameters string, records ...haul.Record) string {
	t.Helper()
	content, _, err := writeWithPlugin(t, "hdfswriter", localParquet+parameters, datax.Options{}, records...)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func wantParquetRows(t *testing.T, content, parameters, want string) {
	t.Helper()
	if got, _, err := readWithPlugin(t, "hdfsreader", localParquet+parameters, content); err != nil || got != want+"\n" {
		t.Errorf("%s: got %s, %v, want %s", parameters, got, err, want)
	}
}

// The job's zone is GMT+8.
func TestEveryFileTypeKeepsDatesAndEarlyTimesEastOfUTC(t *testing.T) {
	row := haul.Row(haul.Date(time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)), haul.DateTime(time.Date(1969, 12, 31, 23, 59, 59, 5e8, time.UTC)))
	const (
		write = `"column": [{"name": "d", "type": "date"}, {"name": "t", "type": "timestamp"}]`
		read  = `"column": [{"index": 0, "type": "string"}, {"index": 1, "type": "string"}]`
	)
	for _, fileType := range []string{`"text"`, `"orc"`, `"parquet"`, `"parquet", "parquetUtcTimestamp": true`} {
		common := `"defaultFS": "file:///", "fieldDelimiter": ",", "fileType": ` + fileType + ", "
		content, _, writeErr := writeWithPlugin(t, "hdfswriter", common+write, datax.Options{}, row)
		got, _, err := readWithPlugin(t, "hdfsreader", common+read, content)
		if err := errors.Join(writeErr, err); err != nil || got != `["2024-01-01" "1969-12-31 23:59:59.5"]`+"\n" {
			t.Errorf("%s: got %s, %v", fileType, got, err)
		}
	}
	// By default a Parquet file holds the moment in UTC.
	wantParquetRows(t, parquetOf(t, write, row), read+`, "parquetUtcTimestamp": true`, `["2024-01-01" "1969-12-31 15:59:59.5"]`)
}

func TestNullFormatAppliesToTheListedStringsOfORCAndParquet(t *testing.T) {
	for _, fileType := range []string{"orc", "parquet"} {
		common := fmt.Sprintf(`"defaultFS": "file:///", "fileType": %q, "nullFormat": "\\N", "column": `, fileType)
		content, _, writeErr := writeWithPlugin(t, "hdfswriter", common+`[{"name": "s", "type": "string"}]`, datax.Options{}, haul.Row(`\N`), haul.Row("1"))
		for columns, want := range map[string]string{`["*"]`: `["\\N"]`, `[{"index": 0, "type": "long"}]`: "[NULL]"} {
			got, _, err := readWithPlugin(t, "hdfsreader", common+columns, content)
			if err := errors.Join(writeErr, err); err != nil || got != want+"\n[\"1\"]\n" {
				t.Errorf("%s, %s: got %s, %v", fileType, columns, got, err)
			}
		}
	}
}

func TestParquetColumnsAreFoundByNameOrIgnored(t *testing.T) {
	content := parquetOf(t, `"compress": "GZIP", "column": [{"name": "id", "type": "long"}, {"name": "price", "type": "decimal"}]`, haul.Row(7, "1.5"))
	wantParquetRows(t, content, `"column": ["*"]`, `["7" "1.50"]`)
	wantParquetRows(t, content, `"ignoreIndex": [1], "column": [{"index": 1, "type": "double"}, {"index": 0, "type": "long"}]`, `[NULL "7"]`)
	wantParquetRows(t, content, `"supportAddMiddleColumn": true, "ignoreIndex": [1], "column": [{"index": 0, "name": "id", "type": "long"},
		{"index": 1, "name": "added", "type": "string"}, {"index": 2, "name": "price", "type": "double"}, {"value": "x", "type": "string"}]`, `["7" NULL "1.50" "x"]`)
}

func TestParquetSchemaOverridesTheColumns(t *testing.T) {
	const parameters = `"column": [{"name": "unused", "type": "string"}], "parquetSchema":
		"message m {\n REQUIRED INT64 id;\n optional binary name (UTF8); optional fixed_len_byte_array(8) price (DECIMAL(17, 3)); }"`
	wantParquetRows(t, parquetOf(t, parameters, haul.Row("7", 8, 9)),
		`"column": [{"name": "price", "type": "string"}, {"name": "name", "type": "string"}, {"name": "id", "type": "long"}]`, `["9.000" "8" "7"]`)
	_, _, err := writeWithPlugin(t, "hdfswriter", localParquet+parameters, datax.Options{Strict: true}, haul.Row(nil, 8, 9))
	if err == nil || !strings.Contains(err.Error(), "NULL in a required field") {
		t.Errorf("got %v, want a bad row", err)
	}
}

func TestParquetSettingsThatCannotBeHonouredAreRefused(t *testing.T) {
	for parameters, words := range map[string]string{
		`"compress": "lzo"`:               "must be one of",
		`"parquetSchema": "id int"`:       "must be a Parquet message",
		`"parquetSchema": "message m {}"`: "primitive field",
		`"parquetSchema": "message m { optional group g { optional int32 a; } }"`:              "primitive field",
		`"parquetSchema": "message m { optional int64 t (TIMESTAMP_MILLIS); }"`:                "cannot be written",
		`"parquetSchema": "message m { optional int64 a; optional binary A (DECIMAL(5,1)); }"`: "two columns are named",
		`"useRawDataTransf": false, "dateFormat": "yyyyMMdd"`:                                  "dateFormat",
	} {
		writer := fmt.Sprintf(`{%s "path": "/unused", "fileName": "f", "writeMode": "append", "column": [{"name": "a", "type": "int"}], %s}`, localParquet, parameters)
		wantLoadError(t, jobText("streamreader", `{"sliceRecordCount": 1, "column": [{"value": "a"}]}`, "hdfswriter", writer), datax.Options{}, words)
	}
}

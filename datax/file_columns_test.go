package datax_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/datax"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/format/parquet"
	"github.com/rowhaul/haul/internal/test/systemtest"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/record"
	"github.com/rowhaul/haul/writer"
)

func TestParquetTextWithNoMarkIsReadAsAnyType(t *testing.T) {
	content, err := os.ReadFile("testdata/impala-strings.parquet")
	systemtest.Must(t, err)
	for _, format := range []string{"", `, "format": "yyyy-MM-dd"`} {
		columns := `"column": [{"index": 0, "type": "long"}, {"index": 1, "type": "date"` + format + `}, {"index": 2, "type": "double"}]`
		wantParquetRows(t, string(content), columns, `["42" "2024-03-04 00:00:00" "1.5"]`)
	}
}

func TestFileColumnReadsNumbersByItsFormat(t *testing.T) {
	content := parquetOf(t, `"column": [{"name": "a", "type": "int"}, {"name": "b", "type": "bigint"}]`, haul.Row(20250115, 1736942400))
	wantParquetRows(t, content, `"column": [{"index": 0, "type": "date", "format": "yyyyMMdd"}, {"index": 1, "type": "date", "format": "seconds"}]`,
		`["2025-01-15 00:00:00" "2025-01-15 20:00:00"]`)
	_, _, err := readWithPlugin(t, "hdfsreader", localParquet+`"column": [{"index": 1, "type": "date"}]`, content)
	systemtest.WantError(t, err, "in.txt", `give the column a "format"`)
}

func TestLaterFileIsNotBentToTheFirstFilesTypes(t *testing.T) {
	noon := haul.DateTime(time.Date(2025, 1, 15, 12, 0, 0, 0, time.UTC))
	for _, fileType := range []string{"orc", "parquet"} {
		for _, c := range []struct {
			first, later string
			value        any
			want         string // empty for a bad row
		}{
			{"date", "timestamp", noon, ""},
			{"bigint", "string", "007", ""},
			{"double", "decimal(16,2)", "99999999999999.99", ""},
			{"bigint", "string", "7", "7"},
			{"decimal(5,2)", "int", 7, "7"},
			{"string", "decimal(16,2)", "99999999999999.99", "99999999999999.99"},
		} {
			dir, common := t.TempDir(), `"defaultFS": "file:///", "fieldDelimiter": ",", "fileType": "`+fileType+`", `
			for name, row := range map[string]struct {
				columnType string
				value      any
			}{"1-first": {c.first, nil}, "2-later": {c.later, c.value}} {
				content, _, err := writeWithPlugin(t, "hdfswriter", common+`"column": [{"name": "v", "type": "`+row.columnType+`"}]`, datax.Options{}, haul.Row(row.value))
				systemtest.Must(t, err)
				systemtest.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o666))
			}
			got, _, err := readPaths(t, "hdfsreader", fmt.Sprintf(`{%s"path": %q, "column": ["*"]}`, common, dir))
			if c.want == "" {
				systemtest.WantError(t, err, "2-later", "a type that holds both")
			} else if err != nil || !strings.Contains(got, `["`+c.want+`"]`) {
				t.Errorf("%s, then %s: got %s, %v", c.first, c.later, got, err)
			}
		}
	}
}

func TestPartitionsTakeTheDayOnPurposeAndKeepMoments(t *testing.T) {
	noon, dir := time.Date(2025, 1, 15, 12, 0, 0, 0, time.FixedZone("", -3*3600)), t.TempDir()
	// The second day finds no file open, and waits aside.
	_, err := haul.Run(t.Context(), haul.Job{
		Reader: reader.Memory(haul.Schema{{Name: "at", Kind: haul.KindDateTime, Zoned: true}}, haul.Row(record.ZonedDateTime(noon)), haul.Row(record.ZonedDateTime(noon.AddDate(0, 0, 1)))),
		Writer: file.Writer{Dir: dir, Name: "f", Format: parquet.Format{}, MaxOpenFiles: 1, Partitions: []file.Partition{{Name: "dt", From: "at", Type: "date"}}},
		Verify: true,
	})
	systemtest.Must(t, err)
	var out writer.Memory
	_, err = haul.Run(t.Context(), haul.Job{Reader: file.Reader{Paths: []string{dir + "/dt=2025-01-16"}, Format: parquet.Format{}}, Writer: &out})
	if got := fmt.Sprint(out.Records()); err != nil || got != "[[2025-01-16T15:00:00Z]]" {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestExpressionKeepsAZonedDateTimesReadingAndMoment(t *testing.T) {
	noon := record.ZonedDateTime(time.Date(2025, 1, 14, 12, 0, 0, 0, time.UTC))
	const nextDay = `{"name": "expr", "parameter": {"column": "v", "code": "v + duration('24h')"}}`
	for _, columnType := range []string{"string", "timestamp with local time zone"} {
		s := hiveValueStore(t, "text", columnType)
		if _, err := s.write(t, noon, "", nextDay); err != nil || strings.Replace(strings.TrimSuffix(s.show(), "Z"), "T", " ", 1) != "2025-01-15 12:00:00" {
			t.Errorf("%s: got %s, %v", columnType, s.show(), err)
		}
	}
}

// folderOf writes a file for each list of "name type" pairs, with one row of the values.
func folderOf(t *testing.T, common string, files map[string]haul.Record) string {
	dir := t.TempDir()
	for declaration, row := range files {
		name, list, _ := strings.Cut(declaration, ": ")
		var columns []string
		for column := range strings.SplitSeq(list, "; ") {
			name, typeName, _ := strings.Cut(column, " ")
			columns = append(columns, fmt.Sprintf(`{"name": %q, "type": %q}`, name, typeName))
		}
		content, _, err := writeWithPlugin(t, "hdfswriter", common+`"column": [`+strings.Join(columns, ", ")+`]`, datax.Options{}, row)
		systemtest.Must(t, err)
		systemtest.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o666))
	}
	return dir
}

func TestFilesFromBeforeAColumnWasAddedGiveNull(t *testing.T) {
	const (
		byIndex = `{"index": 0, "type": "long"}, {"index": 1, "type": "string"}, {"index": 2, "type": "string"}`
		byName  = `{"name": "id", "type": "long"}, {"name": "city", "type": "string"}, {"name": "note", "type": "string"}`
		full    = "id int; city string; note string"
	)
	for _, fileType := range []string{"orc", "parquet"} {
		common := `"defaultFS": "file:///", "fieldDelimiter": ",", "fileType": "` + fileType + `", `
		for old, want := range map[string]string{
			"id int; city string":     `["1" "x" NULL]`,
			"id int; note string":     `["1" NULL "x"]`,
			"_col0 int; _col1 string": `["1" "x" NULL]`,
			"id int; town string":     "", // renamed, so NULL would lose its values
		} {
			for _, names := range [][2]string{{"a: ", "b: "}, {"b: ", "a: "}} {
				dir := folderOf(t, common, map[string]haul.Record{names[0] + old: haul.Row(1, "x"), names[1] + full: haul.Row(2, "y", "z")})
				for _, columns := range []string{`"*"`, byIndex, byName} {
					got, _, err := readPaths(t, "hdfsreader", fmt.Sprintf(`{%s"path": %q, "column": [%s]}`, common, dir, columns))
					if want == "" || columns == byIndex && strings.Contains(old, "note") { // whose index differs
						systemtest.WantError(t, err, dir)
					} else if err != nil || !strings.Contains(got, want) || !strings.Contains(got, `["2" "y" "z"]`) {
						t.Errorf("%s of %s, as %s: got %s, %v", fileType, old, columns, got, err)
					}
				}
			}
		}
		dir := folderOf(t, common, map[string]haul.Record{"a: id int": haul.Row(1), "b: " + full: haul.Row(2, "y", "z")})
		_, _, err := readPaths(t, "hdfsreader", fmt.Sprintf(`{%s"path": %q, "column": [{"index": 3, "type": "long"}]}`, common, dir))
		systemtest.WantError(t, err, "no column at index 3")
	}
}

func TestSchemaHoldsTheDigitsOfLaterFiles(t *testing.T) {
	dir := folderOf(t, localParquet, map[string]haul.Record{"a: v decimal(9,2)": haul.Row("1234567.12"), "b: v decimal(6,4)": haul.Row("1.2345")})
	schema, err := file.Reader{Paths: []string{dir}, Format: parquet.Format{}}.Schema(t.Context())
	if err != nil || schema[0].Precision != 11 || schema[0].Scale != 4 {
		t.Errorf("got %+v, %v", schema, err)
	}
}

package datax_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

func readHadoopSample(t *testing.T, fileType, name, parameters string) (string, error) {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("..", "format", "internal", "hadoopio", "testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	rows, _, err := readPaths(t, "hdfsreader", fmt.Sprintf(`{"defaultFS": "file:///", "path": %q, "fileType": %q, "fieldDelimiter": "\u0001", %s}`, path, fileType, parameters))
	return rows, err
}

func TestSequenceFileAndRCFileKeepEmptyFields(t *testing.T) {
	const columns = `"column": [{"index": 0, "type": "long"}, {"index": 1, "type": "string"}, {"index": 2, "type": "string"}]`
	for fileType, name := range map[string]string{"SEQ": "block-snappy.seq", "rc": "gzip.rc"} {
		for parameters, null := range map[string]string{columns: `"\\N"`, columns + `, "nullFormat": "\\N"`: "NULL"} {
			got, err := readHadoopSample(t, fileType, name, parameters)
			want := `["5" ` + null + ` "same"]` + "\n" + `["6" "" "same"]`
			if err != nil || strings.Count(got, "\n") != 120 || !strings.Contains(got, want) {
				t.Errorf("%s with %s: got %.200s, %v", name, parameters, got, err)
			}
		}
	}
}

func TestFileOfAnotherTypeIsNamed(t *testing.T) {
	for fileType, words := range map[string]string{"seq": "it is an RCFile", "parquet": "Parquet"} {
		_, err := readHadoopSample(t, fileType, "plain.rc", `"column": ["*"]`)
		if err == nil || !strings.Contains(err.Error(), "plain.rc") || !strings.Contains(err.Error(), words) {
			t.Errorf("%s: got %v", fileType, err)
		}
	}
}

package datax_test

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rowhaul/haul/datax"
	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/internal/test/testenv"
)

func TestPartitionByWritesFoldersOnHDFSThatReadBack(t *testing.T) {
	db, nameNode := mysqltest.MySQL(t), testenv.Get(t, "HDFS")
	db.Exec("CREATE TABLE t (id INT PRIMARY KEY, area VARCHAR(9), at DATETIME)",
		"INSERT INTO t SELECT n, ELT(1 + n % 3, 'a:b/c', '北 京', NULL), '2024-01-01' + INTERVAL n HOUR FROM "+mysqltest.Series(40))
	want := db.Rows(`SELECT CONCAT('["', id, '" ', IFNULL(CONCAT('"', area, '"'), 'NULL'), ' "', DATE_FORMAT(at, '%Y%m%d'), '" "', at, '"]') FROM t`)
	slices.Sort(want)
	for _, fileType := range []string{"text", "orc", "parquet"} {
		place := fmt.Sprintf(`"defaultFS": "hdfs://%s", "path": "/tmp/haul-%s", "fileType": %q, "fieldDelimiter": "\t"`, nameNode, rand.Text(), fileType)
		job := jobText("mysqlreader", mysqlBesideClickhouse(db, "t"), "hdfswriter", `{`+place+`, "fileName": "f", "writeMode": "truncate", "maxOpenFiles": 2,
			"column": [{"name": "id", "type": "int"}, {"name": "region", "type": "string"}, {"name": "created", "type": "string"}],
			"partitionBy": [{"name": "dt", "column": "created", "format": "yyyyMMdd"}, "region"]}`)
		for range 2 {
			runJob(t, parseJob(t, job, datax.Options{Strict: true}))
		}
		got, _, err := readPaths(t, "hdfsreader", `{`+place+`, "column": [{"index": 0, "type": "long"},
			{"name": "region", "partition": true, "type": "string"}, {"name": "dt", "partition": true, "type": "long"}, {"index": 1, "type": "string"}]}`)
		if lines := slices.Sorted(strings.SplitSeq(strings.TrimSpace(got), "\n")); err != nil || !slices.Equal(lines, want) {
			t.Errorf("%s: got %v and\n%s", fileType, err, got)
		}
	}
}

func TestPartitionByTakesItsColumnOutOfTheHeader(t *testing.T) {
	dir := t.TempDir()
	runJob(t, parseJob(t, jobText("streamreader", `{"sliceRecordCount": 1, "column": [{"value": "a"}, {"value": "b"}]}`,
		"txtfilewriter", fmt.Sprintf(`{"path": %q, "fileName": "f", "writeMode": "append", "fileFormat": "csv", "header": ["x", "y"], "partitionBy": "x"}`, dir)), datax.Options{}))
	if got := onlyFile(t, filepath.Join(dir, "x=a")); got != "y\nb\n" {
		t.Errorf("got %q", got)
	}

	wantLoadError(t, jobText("streamreader", `{"sliceRecordCount": 1, "column": [{"value": "a"}]}`, "hdfswriter", `{`+localText+`"path": "/t", "fileName": "f",
		"writeMode": "append", "column": [{"name": "region", "type": "string"}], "partitionBy": ["regoin", {"name": "dt", "column": "region", "format": "ww"}]}`),
		datax.Options{}, `partitionBy[0]: the writer has no column "regoin"; did you mean "region"?`, "partitionBy[1].format: date pattern")
}

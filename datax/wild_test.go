package datax_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rowhaul/haul/datax"
	"github.com/rowhaul/haul/internal/test/mysqltest"
)

func TestCaseInsensitiveStringSplitKeyCopiesEachRowOnce(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		db.Exec("CREATE TABLE s (k VARCHAR(40) COLLATE utf8mb4_general_ci, n INT, KEY (k)) CHARSET utf8mb4", "CREATE TABLE t LIKE s",
			"INSERT INTO s SELECT CONCAT(CHAR(IF(n % 2, 65, 97) + n % 25 USING utf8mb4), MD5(n)), n FROM "+mysqltest.Series(40_000),
			"INSERT INTO s VALUES (NULL, -1), ('', -2)", "ANALYZE TABLE s")
		file := mysqlJob(t, db, `"column": "*", "splitPk": "k", "connection": {"jdbcUrl": URL, "table": "s"}`,
			`"column": "*", "connection": {"jdbcUrl": URL, "table": "t"}`, false)
		file.Job.Workers = 4
		if splits := runJob(t, file).Streams[0].Splits; splits < 2 {
			t.Errorf("got %d splits", splits)
		}
		wantTable(t, db, "SELECT COUNT(*), COUNT(DISTINCT n) FROM t", "40002|40002")
	})
}

func TestContentMayBeAnObjectAndColumnsAVariable(t *testing.T) {
	var out strings.Builder
	runJob(t, parseJob(t, `{"job": {"content": {
		"reader": {"name": "streamreader", "parameter": {"sliceRecordCount": "1", "column": ${columns}}},
		"writer": {"name": "streamwriter", "parameter": {"${key}": "\x01"}}}}}`,
		datax.Options{Stdout: &out, Strict: true, Vars: vars{"columns": `[{"value": "a"}, {"value": "$gt"}]`, "key": "fieldDelimiter"}}))
	if want := "a\x01$gt\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

// Each example job needs its own servers and data, and so its own test.
func TestNoExampleJobLacksATest(t *testing.T) {
	tests, _ := filepath.Glob("*_test.go")
	var source []byte
	for _, name := range tests {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		source = append(source, text...)
	}
	jobs, _ := filepath.Glob("testdata/jobs/*.json")
	if len(jobs) == 0 {
		t.Fatal("found no jobs")
	}
	for _, job := range jobs {
		if name := strings.TrimSuffix(filepath.Base(job), ".json"); !strings.Contains(string(source), `"`+name) {
			t.Errorf("no test names %s", job)
		}
	}
}

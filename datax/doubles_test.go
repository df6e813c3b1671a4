package datax_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rowhaul/haul/datax"
	"github.com/rowhaul/haul/internal/test/mysqltest"
)

// The wanted texts are those that DataX writes.
func TestDoublesBecomeTheTextThatDataXMakesOfThem(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		db.Exec("CREATE TABLE t (a DOUBLE, b DOUBLE, c FLOAT, d DOUBLE(12,4), e DOUBLE(10,2))", "INSERT INTO t VALUES (12345678.9, 100, 1e10, -0.0001, 1.14)")
		const want = "1.23456789E7\t100.0\t1.0E10\t-1.0E-4\t1.14\n"
		source := fmt.Sprintf(`{"username": %q, "password": %q, "column": "*", "connection": {"table": "t", "jdbcUrl": "jdbc:mysql://%s/%s"}}`,
			db.User, db.Password, db.Addr, db.Name)
		const target = `{"path": %q, "fileName": "f", "writeMode": "append", "fieldDelimiter": "\t", %s}`

		for _, format := range []string{`"fileFormat": "text"`, `"fileFormat": "csv"`} {
			dir := t.TempDir()
			runJob(t, parseJob(t, jobText("mysqlreader", source, "txtfilewriter", fmt.Sprintf(target, dir, format)), datax.Options{}))
			if got := onlyFile(t, dir); got != want {
				t.Errorf("%s: got %q, want %q", format, got, want)
			}
		}

		for _, fileType := range []string{"orc", "parquet"} {
			dir, format := t.TempDir(), fmt.Sprintf(`"defaultFS": "file:///", "fileType": %q, "column": `, fileType)
			columns := `[{"type": "string"}` + strings.Repeat(`, {"type": "string"}`, 4) + "]"
			runJob(t, parseJob(t, jobText("mysqlreader", source, "hdfswriter", fmt.Sprintf(target, dir, format+columns)), datax.Options{}))
			var out strings.Builder
			runJob(t, parseJob(t, jobText("hdfsreader", fmt.Sprintf(`{"path": %q, %s "*"}`, dir, format), "streamwriter", "{}"), datax.Options{Stdout: &out}))
			if out.String() != want {
				t.Errorf("%s: got %q, want %q", fileType, out.String(), want)
			}
		}

		var out strings.Builder
		runJob(t, parseJob(t, strings.Replace(jobText("mysqlreader", source, "streamwriter", "{}"), `"writer"`, `"transformer": [
			{"name": "dx_digest", "parameter": {"columnIndex": 0, "paras": ["sha1", "toUpperCase"]}},
			{"name": "dx_pad", "parameter": {"columnIndex": 1, "paras": ["r", "6", "_"]}}], "writer"`, 1), datax.Options{Stdout: &out}))
		if want := "729DE497BAC4970E72D4E41592C5C246F4C50380\t100.0_\t"; !strings.HasPrefix(out.String(), want) {
			t.Errorf("got %q, want it to begin with %q", out.String(), want)
		}
	})
}

func TestMongoDoublesReachFilesWithoutAnExponent(t *testing.T) {
	_, at := mongoFixture(t, `{"a": 1704162030000.0, "b": 100.0, "c": 12345678.9, "d": 1e21, "e": {"$numberDouble": "NaN"}}`)
	const columns = `[{"type": "string"}, {"type": "bigint"}, {"type": "double"}, {"type": "string"}, {"type": "double"}]`
	for writer, c := range map[string]struct{ parameters, want string }{
		"txtfilewriter": {`"fieldDelimiter": "\t",`, "1704162030000\t100.0\t12345678.9\t1000000000000000000000\tNaN\n"},
		"hdfswriter":    {localText + `"column": ` + columns + ",", "1704162030000\t100\t1.23456789E7\t1000000000000000000000\tNaN\n"},
	} {
		dir := t.TempDir()
		runJob(t, parseJob(t, jobText("mongodbreader", "{"+at+`, "column": ["a", "b", "c", "d", "e"]}`,
			writer, fmt.Sprintf(`{%s "path": %q, "fileName": "f", "writeMode": "append"}`, c.parameters, dir)), datax.Options{}))
		if got := onlyFile(t, dir); got != c.want {
			t.Errorf("%s: got %q, want %q", writer, got, c.want)
		}
	}
}

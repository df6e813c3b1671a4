package datax_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/datax"
	"github.com/rowhaul/haul/internal/test/mysqltest"
)

func TestAMalformedSpareURLIsPassedOver(t *testing.T) {
	db := mysqltest.MySQL(t)
	db.Exec("CREATE TABLE t AS SELECT 7 AS n")
	load := func(out *strings.Builder, urls string) (*datax.File, error) {
		return datax.Parse("job.json", fmt.Appendf(nil, `{"job": {"content": [{"writer": {"name": "streamwriter", "parameter": {}}, "reader": {"name": "rdbmsreader",
			"parameter": {"username": %q, "password": %q, "column": ["n"], "connection": [{"table": ["t"], "jdbcUrl": [%s]}]}}}]}}`, db.User, db.Password, urls), datax.Options{Stdout: out})
	}
	var out strings.Builder
	file, err := load(&out, fmt.Sprintf(`"nonsense", "jdbc:mysql://127.0.0.1:bad_port/d", "jdbc:mysql://%s/%s"`, db.Addr, db.Name))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := haul.Run(t.Context(), file.Job); err != nil || out.String() != "7\n" || !strings.Contains(fmt.Sprint(file.Warnings), "jdbcUrl[1]: is passed over") {
		t.Errorf("got %q, the error %v and the warnings %v", out.String(), err, file.Warnings)
	}
	if _, err := load(&out, `"jdbc:mysql://127.0.0.1:bad_port/d", "jdbc:mysql://127.0.0.1:worse/d"`); err == nil {
		t.Error("a job with no sound URL has loaded")
	}
}

package datax_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/datax"
	"github.com/rowhaul/haul/internal/test/mysqltest"
)

func TestHeadersNeverShiftATablesColumns(t *testing.T) {
	for name, c := range map[string]struct{ content, want, failure string }{
		"qualified":     {"t.id,t.a,t.b\n1,a1,b1\n", "1 a1 b1", ""},
		"quoted":        {"id,a,b\n1,a1,b1\n\"id\",\"a\",\"b\"\n2,a2,b2\n", "1 a1 b1,2 a2 b2", ""},
		"upper case":    {"id,a,b\n1,a1,b1\nID,A,B\n2,a2,b2\n", "1 a1 b1,2 a2 b2", ""},
		"another order": {"id,a,b\n1,a1,b1\nid,b,a\n2,b2,a2\n", "0 old old", "another order"},
	} {
		t.Run(name, func(t *testing.T) {
			db := mysqltest.MySQL(t)
			db.Exec("CREATE TABLE t (id TEXT, b TEXT, a TEXT)", "INSERT INTO t VALUES (0, 'old', 'old')")
			from := fmt.Sprintf(`{"path": %q, "column": ["*"], "skipHeader": true}`, tempFile(t, "in.csv", c.content))
			to := strings.Replace(mysqlBesideClickhouse(db, "t"), "{", `{"preSql": ["TRUNCATE t"], `, 1)
			text := strings.Replace(jobText("txtfilereader", from, "mysqlwriter", to), `"content":`, `"setting": {"errorLimit": {"record": 9}}, "content":`, 1)
			_, err := haul.Run(t.Context(), parseJob(t, text, datax.Options{}).Job)
			got := db.Value("SELECT GROUP_CONCAT(CONCAT_WS(' ', id, a, b) ORDER BY id) FROM t")
			if got != c.want || (err != nil) != (c.failure != "") || !strings.Contains(fmt.Sprint(err), c.failure) {
				t.Errorf("got %q and %v, want %q and %q", got, err, c.want, c.failure)
			}
		})
	}
}

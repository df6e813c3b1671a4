package cli_test

import (
	"fmt"
	"testing"

	"github.com/rowhaul/haul/internal/test/mysqltest"
)

func TestARowThatMySQLRefusesCannotBeMissed(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		db.Exec("CREATE TABLE s (id INT PRIMARY KEY, v TEXT)", "INSERT INTO s VALUES (1, 'a'), (2, 'too long'), (3, 'c')", "CREATE TABLE t (id INT, v VARCHAR(3))")
		side := func(name, table string) string {
			return fmt.Sprintf(`{"name": %q, "parameter": {"username": %q, "password": %q, "column": ["id", "v"], "connection": {"jdbcUrl": "jdbc:mysql://%s/%s", "table": %q}}}`,
				name, db.User, db.Password, db.Addr, db.Name, table)
		}
		inFolder(t, "job.json", `{"job": {"content": {"reader": `+side("mysqlreader", "s")+`, "writer": `+side("mysqlwriter", "t")+`}}}`,
			"core.json", `{"job": {"setting": {"errorLimit": {"record": 1}}}}`)
		const kept = `\A\{.*"stage":"writer","column":"v","reason":".+","columns":\["id","v"\],"record":\[2,"too long"\].*\}\n\z`

		_, stderr := run(t, 1, "run", "--rejects", "bad.jsonl", "job.json")
		wantText(t, stderr, `haul: .*too many bad rows.*column v`)
		wantText(t, readFile(t, "bad.jsonl"), kept)
		wantText(t, db.Value("SELECT count(*) FROM t"), `^0$`)

		_, stderr = run(t, 0, "run", "--core", "core.json", "job.json")
		wantText(t, stderr, `WARNING: 1 bad row NOT COPIED; see \S+job\.\S+\.rejects\.jsonl`)
		wantText(t, readFile(t, "job.*.rejects.jsonl"), kept)
		wantText(t, db.Value("SELECT group_concat(v ORDER BY id) FROM t"), `^a,c$`)
	})
}

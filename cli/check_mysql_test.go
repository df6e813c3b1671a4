package cli_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rowhaul/haul/cli"
	"github.com/rowhaul/haul/internal/test/mysqltest"
)

func TestCheckConnectsToMySQLAndChangesNothing(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		db.Exec("CREATE TABLE s (id INT PRIMARY KEY) SELECT 1 id", "CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY) ENGINE MyISAM SELECT 7 id",
			"CREATE TABLE other (n INT)", "CREATE TABLE tiny (id TINYINT)")
		inserter, stranger := db.As("SELECT, INSERT ON *"), *db
		stranger.Password = "not-the-secret"
		const from, to = `"table": "s"`, `"table": "t"`
		for _, c := range []struct {
			user                       *mysqltest.DB
			source, target, more, want string
		}{
			{db, from, to, `"preSql": ["TRUNCATE t", "DELETE FROM t"], "postSql": "INSERT INTO t VALUES (9)"`, "round\n  1 column, 1 split"},
			{db, `"eachTable": "?"`, `"table": "new_@table"`, `"createTable": true, "preSql": "DELETE FROM @table"`, "t: 1 column, 1 split"},
			{inserter, from, to, ``, "runs"},
			{&stranger, from, to, ``, "Access denied"},
			{db, from, `"table": "other"`, ``, "is no column id"},
			{db, from, `"table": "tiny"`, ``, "runs; narrow: "},
			{db, from, to, `"postSql": "DELETE FORM t"`, "statement 1 after the load: Error 1064"},
			{inserter, from, to, `"writeMode": "replace"`, "DELETE command denied"},
			{inserter, from, to, `"writeMode": "update"`, "UPDATE command denied"},
			{inserter, from, to, `"preSql": "DELETE FROM @table;"`, "DELETE command denied"},
			{inserter, from, `"table": "fresh"`, `"createTable": true`, "CREATE command denied"},
		} {
			side := func(name, table, more string) string {
				return fmt.Sprintf(`{"name": %q, "parameter": {"username": %q, "password": %q, "column": "id", "connection": {"jdbcUrl": "jdbc:mysql://%s/%s", %s}, %s}}`,
					name, c.user.User, c.user.Password, db.Addr, db.Name, table, more)
			}
			path := filepath.Join(t.TempDir(), "job.json")
			job := `{"job": {"content": {"reader": ` + side("mysqlreader", c.source, "") + `, "writer": ` + side("mysqlwriter", c.target, c.more) + `}}}`
			if err := os.WriteFile(path, []byte(job), 0o600); err != nil {
				t.Fatal(err)
			}
			var out bytes.Buffer
			code := cli.Command{Stdout: &out, Stderr: &out}.Run(t.Context(), "check", "--connect", path)
			if passes := strings.Contains(c.want, "runs") || strings.Contains(c.want, "split"); passes != (code == 0) ||
				!strings.Contains(out.String(), c.want) || strings.Contains(out.String(), "secret") {
				t.Errorf("got exit code %d and %q, want %q", code, out.String(), c.want)
			}
			if got := fmt.Sprint(db.Rows("SHOW TABLES"), db.Rows("SELECT * FROM t")); got != "[other s t tiny] [7]" {
				t.Fatalf("%s: the check left %s", c.more, got)
			}
		}
	})
}

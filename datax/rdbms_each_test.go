package datax_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/datax"
	"github.com/rowhaul/haul/internal/test/mysqltest"
)

func TestEachTableThroughSQLiteAndBack(t *testing.T) {
	db := mysqltest.MySQL(t)
	db.Members(50)
	db.Orders(70)
	db.Exec("CREATE TABLE `odd ``; name` (id INT PRIMARY KEY) SELECT 1 id", "CREATE TABLE left_out (id INT)")
	v := mysqlLogin(db)
	v["file"] = filepath.Join(t.TempDir(), "new.db")
	const login = `"username": "${user}", "password": "${password}", "column": "*", `
	there := jobText("mysqlreader", `{`+login+`"connection": {"jdbcUrl": ["jdbc:mysql://${mysql}/${db}_gone", "jdbc:mysql://${mysql}/${db}"], "eachTable": ["members", "o*"]}}`,
		"sqlitewriter", `{"column": "*", "createTable": true, "writeMode": "replace", "connection": {"jdbcUrl": "jdbc:sqlite:${file}", "table": ["@table"]}}`)
	back := jobText("sqlitereader", `{"column": "*", "connection": {"jdbcUrl": "jdbc:sqlite:${file}", "eachTable": "*"}}`,
		"mysqlwriter", `{`+login+`"createTable": true, "preSql": "DELETE FROM @table", "connection": {"jdbcUrl": "jdbc:mysql://${mysql}/${db}", "table": "back_@table"}}`)
	for _, text := range []string{there, there, back, back} {
		file := parseJob(t, text, datax.Options{Vars: v, Strict: true})
		file.Job.Workers = 3
		var lines []string
		for _, line := range runJob(t, file).Streams {
			lines = append(lines, fmt.Sprint(line.Name, "=", line.Written))
		}
		if got := fmt.Sprint(lines); got != "[members=50 odd `; name=1 orders=70]" {
			t.Errorf("the report has %s", got)
		}
	}
	for table, rows := range map[string]string{"members": "50", "orders": "70", "odd ``; name": "1"} {
		wantTable(t, db, fmt.Sprintf("SELECT COUNT(*) FROM `back_%s` UNION ALL SELECT COUNT(*) FROM (TABLE `%[1]s` EXCEPT TABLE `back_%[1]s`) lost", table), rows, "0")
	}
}

func TestEachTableToFolders(t *testing.T) {
	db, dir := mysqltest.MySQL(t), t.TempDir()
	db.Exec("CREATE TABLE t_1 SELECT 'one' v", "CREATE TABLE t_2 SELECT 'two' v", "CREATE TABLE `../up` (v INT)")
	v := mysqlLogin(db)
	v["dir"] = dir
	job := func(tables string) *datax.File {
		return parseJob(t, jobText("mysqlreader", `{"username": "${user}", "password": "${password}", "column": "v", "connection": {"jdbcUrl": "jdbc:mysql://${mysql}/${db}", "eachTable": "`+tables+`"}}`,
			"txtfilewriter", `{"path": "${dir}/@table", "fileName": "part", "writeMode": "truncate"}`), datax.Options{Vars: v})
	}
	if _, err := haul.Run(t.Context(), job("*").Job); !strings.Contains(fmt.Sprint(err), `table "../up": a name that begins with a dot`) {
		t.Errorf("got error %v", err)
	}
	runJob(t, job("t_[1-2]"))
	for table, want := range map[string]string{"t_1": "one\n", "t_2": "two\n"} {
		files, err := filepath.Glob(filepath.Join(dir, table, "part*"))
		if err != nil || len(files) != 1 {
			t.Fatalf("%s has the files %v (%v)", table, files, err)
		}
		if got, err := os.ReadFile(files[0]); string(got) != want {
			t.Errorf("%s holds %q (%v), want %q", table, got, err, want)
		}
	}
}

func TestEachTableMistakes(t *testing.T) {
	job := func(connection, target string) string {
		return jobText("sqlitereader", `{"column": "*", "connection": `+connection+`}`, "sqlitewriter", `{"column": "*", "preSql": "DELETE FROM @table", "connection": {"jdbcUrl": "jdbc:sqlite:b.db", "table": "`+target+`"}}`)
	}
	const each = `{"jdbcUrl": "jdbc:sqlite:a.db", "eachTable": "*"`
	wantLoadError(t, job(each+"}", "t"), datax.Options{}, "writer: needs @table")
	wantLoadError(t, job(each+`, "table": "t"}`, "@table"), datax.Options{}, "no table or querySql")
	wantLoadError(t, job("["+each+"}, "+each+"}]", "@table"), datax.Options{}, "give one entry")
}

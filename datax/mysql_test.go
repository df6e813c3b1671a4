package datax_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/datax"
	"github.com/rowhaul/haul/internal/test/mysqltest"
)

func mysqlLogin(db *mysqltest.DB) vars {
	return vars{"mysql": db.Addr, "db": db.Name, "user": db.User, "password": db.Password}
}

// mysqlJob loads a job between two tables of db. In its parameters, URL stands for the database.
func mysqlJob(t *testing.T, db *mysqltest.DB, reader, writer string, strict bool) *datax.File {
	t.Helper()
	const login = `{"username": "${user}", "password": "${password}", `
	text := strings.ReplaceAll(jobText("mysqlreader", login+reader+"}", "mysqlwriter", login+writer+"}"), "URL", `"jdbc:mysql://${mysql}/${db}"`)
	return parseJob(t, text, datax.Options{Vars: mysqlLogin(db), Strict: strict})
}

func wantTable(t *testing.T, db *mysqltest.DB, query string, want ...string) {
	t.Helper()
	if got := db.Rows(query); !slices.Equal(got, want) {
		t.Errorf("%s: got %d rows %.200q, want %d rows %.200q", query, len(got), strings.Join(got, " "), len(want), strings.Join(want, " "))
	}
}

func TestMySQLExampleJobs(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		db.Members(21_000)
		db.Exec("UPDATE members SET phone = '#1' WHERE id BETWEEN 100 AND 2900", "CREATE TABLE members_copy LIKE members",
			"CREATE TABLE contacts (id INT PRIMARY KEY, mobile VARCHAR(11), nick_name VARCHAR(45), age INT, created_date DATETIME)")
		for _, c := range []struct {
			job, target, want string
			splits            int
		}{
			{"mysql-copy-all-columns", "members_copy", "* FROM members", 1},
			{"members-by-query", "contacts", "id, phone, nick_name, NULL, created_date FROM members", 1},
			{"members-with-constant", "contacts", "id, phone, nick_name, 20, NULL FROM members", 2},
			{"annotated", "contacts", "id, phone, NULL, NULL, NULL FROM members WHERE id < 100 OR id BETWEEN 2901 AND 3000", 1},
		} {
			t.Run(c.job, func(t *testing.T) {
				db.Exec("TRUNCATE " + c.target)
				report := runJob(t, loadJob(t, c.job+".json", mysqlLogin(db)))
				want := db.Rows("SELECT " + c.want + " ORDER BY id")
				wantTable(t, db, "SELECT * FROM "+c.target+" ORDER BY id", want...)
				if report.Written != int64(len(want)) || report.Streams[0].Splits != c.splits {
					t.Errorf("wrote %d rows in %d splits, want %d in %d", report.Written, report.Streams[0].Splits, len(want), c.splits)
				}
			})
		}
	})
}

func TestMySQLJobsAsPeopleWriteThem(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		db.Exec("CREATE TABLE s (id INT PRIMARY KEY, v VARCHAR(9))", "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(3))",
			"INSERT INTO s VALUES (1, '新😀'), (2, 'b'), (3, 'too long')")
		const table, twin = `"connection": [{"jdbcUrl": [URL], "table": ["s"]}], `, `"connection": [{"jdbcUrl": URL, "table": ["t"]}], "column": ["id", "v"], `
		query := func(text string) string {
			return fmt.Sprintf(`"column": [], "connection": [{"jdbcUrl": [URL], "table": [], "querySql": [%q]}]`, text)
		}
		for _, c := range []struct{ name, reader, writer, want string }{
			{"empty means absent", table + `"column": ["*"], "where": "", "splitPk": "", "preSql": [""]`, twin + `"preSql": [""], "postSql": "", "session": []`, "1|old 2|b"},
			{"strings for lists and numbers", `"connection": {"jdbcUrl": URL, "table": "s"}, "column": "id,v", "fetchSize": "1024", "where": "id > 1;"`,
				`"connection": {"jdbcUrl": [URL], "table": "t"}, "column": "id, v", "batchSize": "1024", "emptyAsNull": "false"`, "1|old 2|b"},
			{"a query with a semicolon", query("select id, v from s; \n"), twin + `"writeMode": "replace"`, "1|新😀 2|b"},
			{"a query with WITH", query("WITH x AS (SELECT * FROM s) SELECT * FROM x"), twin + `"writeMode": "update"`, "1|新😀 2|b"},
			{"ANSI", table + `"column": ["\"id\"", "v || ''"], "session": ["set session sql_mode='ANSI'"]`,
				twin + `"writeMode": "UPDATE (id)", "session": ["set session sql_mode='ANSI'"]`, "1|新😀 2|b"},
			{"JDBC parameters", `"column": "*", "connection": {"table": "s", "jdbcUrl": "jdbc:mysql://${mysql}/${db}?characterEncoding=gbk&serverTimezone=GMT%2B8&useCompression=true"}`,
				`"column": "*", "writeMode": "replace", "connection": {"table": "t", "jdbcUrl": "jdbc:mysql://${mysql}/${db}?useAffectedRows=true&sessionVariables=sql_mode=''"}`, "1|新😀 2|b"},
			{"statements around the load", table + `"column": "*"`,
				twin + `"writeMode": "insert ignore", "preSql": "update @table set v = 'pre'", "postSql": ["update @table set id = -id;"]`, "-2|b -1|pre"},
		} {
			t.Run(c.name, func(t *testing.T) {
				db.Exec("DELETE FROM t", "INSERT INTO t VALUES (1, 'old')")
				file := mysqlJob(t, db, c.reader, c.writer, false)
				file.Job.ErrorLimit = haul.ErrorLimit{Rows: haul.Unlimited}
				var kept []string
				file.Job.OnReject = func(r haul.Rejection) error {
					kept = append(kept, fmt.Sprint(r.Column, r.Record))
					return nil
				}
				runJob(t, file)
				wantTable(t, db, "SELECT * FROM t ORDER BY id", strings.Fields(c.want)...)
				if !slices.Contains(kept, "v[3 too long]") || len(file.Warnings) > 0 {
					t.Errorf("got the bad rows %q and the warnings %v", kept, file.Warnings)
				}
			})
		}

		db.Exec("DELETE FROM t")
		if _, err := haul.Run(t.Context(), mysqlJob(t, db, table+`"column": "*"`, twin, true).Job); !errors.Is(err, haul.ErrErrorLimit) {
			t.Errorf("a strict job with a bad row gave %v", err)
		}
		wantTable(t, db, "SELECT * FROM t")
	})
}

func TestMySQLShards(t *testing.T) {
	one, two := mysqltest.MySQL(t), mysqltest.MariaDB(t)
	one.Exec("CREATE TABLE s_08 SELECT 8 id", "CREATE TABLE s_09 SELECT 9 id", "CREATE TABLE s_10 (id INT)", "CREATE TABLE t_2 (id INT)",
		"CREATE TABLE t_3 SELECT 0 id", "CREATE TABLE merged (id INT)")
	two.Exec("CREATE TABLE last SELECT 11 id", "CREATE TABLE t_0 (id INT)", "CREATE TABLE t_1 (id INT)")
	other := fmt.Sprintf(`"jdbc:mysql://%s/%s"`, two.Addr, two.Name)
	source := `"column": "id", "connection": [{"jdbcUrl": ["jdbc:mysql://${mysql}/${db}_gone", URL], "table": "s_[08-10]"}, {"jdbcUrl": ` + other + `, "table": "last"}]`

	file := mysqlJob(t, one, source, `"column": "id", "preSql": "DELETE FROM @table", "connection": [{"jdbcUrl": `+other+`, "table": "t_0, t_1"}, {"jdbcUrl": URL, "table": "t_[3-2]"}]`, true)
	file.Job.Workers = 3
	runJob(t, file)
	wantTable(t, two, "SELECT * FROM t_0, t_1", "8|9")
	wantTable(t, one, "SELECT 2, id FROM t_2 UNION ALL SELECT 3, id FROM t_3", "3|11")

	runJob(t, mysqlJob(t, one, source, `"column": "id", "connection": {"jdbcUrl": URL, "table": "merged"}`, true))
	wantTable(t, one, "SELECT * FROM merged ORDER BY id", "8", "9", "11")

	const target = `"column": "id", "preSql": "DELETE FROM merged", "connection": {"jdbcUrl": URL, "table": "t_[2-3]"}`
	for reader, want := range map[string]string{
		source: "2 target tables and 4 source tables",
		`"column": "id", "connection": {"jdbcUrl": URL, "table": "s_[10-11]"}`:                       "shard 1 s_11",
		`"column": "id", "preSql": "SELECT 1", "connection": {"jdbcUrl": URL, "table": "s_[08-09]"}`: "preSql[0] did not return one row that begins with 0",
	} {
		if _, err := haul.Run(t.Context(), mysqlJob(t, one, reader, target, true).Job); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got error %v, want %q", err, want)
		}
	}
	wantTable(t, one, "SELECT COUNT(*) FROM merged", "3")
}

func TestSQLParameterMistakes(t *testing.T) {
	const url = `"jdbcUrl": "jdbc:sqlite:x.db"`
	for parameter, want := range map[string]string{
		`"column": "*", "connection": {` + url + `}`:                                           "needs table or querySql",
		`"column": "*", "connection": {` + url + `, "table": "t", "querySql": "q"}`:            "both table and querySql",
		`"connection": {` + url + `, "table": "t"}`:                                            "column: is required",
		`"column": "*", "connection": {` + url + `, "table": "t_[0-999999999999]"}`:            "more than 100000 tables",
		`"column": "*", "connection": {"jdbcUrl": "jdbc:sqlite::memory:", "table": "t"}`:       "the path of a file",
		`"where": "a > 1", "connection": {` + url + `, "querySql": "q"}`:                       "does not count beside querySql",
		`"column": "*", "fieldDelimiter": ",", "connection": {` + url + `, "table": "t"}`:      "fieldDelimiter: unknown key",
		`"column": "*", "connection": {` + url + `, "table": "t", "splitPk": "id"}`:            "splitPk: unknown key",
		`"column": "*", "mandatoryEncoding": "gbk", "connection": {` + url + `, "table": "t"}`: "not supported",
	} {
		wantLoadError(t, jobText("sqlitereader", "{"+parameter+"}", "streamwriter", "{}"), datax.Options{Strict: true}, want)
	}
}

package cli_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/internal/test/postgrestest"
)

func writeFile(t *testing.T, name, text string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func mend(t *testing.T, name string, pairs ...string) {
	t.Helper()
	writeFile(t, name, strings.NewReplacer(pairs...).Replace(readFile(t, name)))
}

// liteJob copies the table s of a.db to its table t.
func liteJob(writer, entry string) string {
	return `{"job": {"setting": {"errorLimit": {"record": 9}}, "content": [{
		"reader": {"name": "sqlitereader", "parameter": {"column": ["*"], "connection": {"jdbcUrl": "jdbc:sqlite:a.db", "table": "s"}}},
		"writer": {"name": "sqlitewriter", "parameter": {"column": ["*"], "connection": {"jdbcUrl": "jdbc:sqlite:a.db", "table": "t"}, ` + writer + `}}, ` + entry + `}]}}`
}

func TestReplayRoutesRowsAndKeepsThoseThatAreStillBad(t *testing.T) {
	sh := inShop(t)
	lite(t, "dw.db", `CREATE TABLE people ("full name" TEXT NOT NULL, id INT)`, "CREATE TABLE orders (id INT, total INT CHECK (total > 0))")
	const line = " shop.db dw.db --tables people,orders"
	sh.run(0, "copy"+line+" --error-limit 2 --rejects bad")
	mend(t, "bad", "[1,null]", `[1,"Ann"]`, "[2,0]", `[2,"-7"]`)
	sh.says(1, "replay"+line+" --mode refresh bad --rejects worse", `1 row replayed, and 1 still bad: mend and replay \S+worse`)
	wantEqual(t, lite(t, "dw.db", `SELECT id || "full name" FROM people ORDER BY id`), "1Ann 2 3a,$b")
	wantText(t, readFile(t, "worse"), `^\{.*"stream":"orders".*"reason":"line \d: .*CHECK.*\n$`)

	mend(t, "worse", `,-7]`, `,7]`)
	sh.says(0, "replay dw.db worse", "Replayed 1 row")
	sh.says(0, "replay dw.db worse", "An earlier replay has loaded", "Replayed 0 rows")
	wantEqual(t, lite(t, "dw.db", "SELECT total FROM orders"), "10 7")
	mend(t, "worse", `,7]`, `,8]`)
	sh.says(1, "replay dw.db worse", "before the file was changed")
	sh.run(0, "replay dw.db worse --again")
	wantEqual(t, lite(t, "dw.db", "SELECT total FROM orders"), "10 7 8")
	sh.run(1, "replay other.db worse")
}

func TestReplayEmptiesNothingAndTransformsEachRowOnce(t *testing.T) {
	inFolder(t, "job.json", liteJob(`"preSql": "DELETE FROM t", "postSql": "DELETE FROM t WHERE id = 9"`,
		`"transformer": {"name": "dx_replace", "parameter": {"columnIndex": 1, "paras": ["0", "1", "<>"]}}`))
	lite(t, "a.db", "CREATE TABLE s (id INT, v TEXT)", "INSERT INTO s VALUES (1, 'a')", "CREATE TABLE t (id INT CHECK (id > 0), v TEXT)")
	sh := shell{t: t}
	sh.run(0, "run job.json")
	writeFile(t, "bad", earlierLine("transform", `["2","b"]`, `["string","string"]`)+earlierLine("writer", `[9,"<>"]`, `["long","string"]`))
	sh.says(0, "replay job.json bad", "postSql: is not run")
	wantEqual(t, lite(t, "a.db", "SELECT id || v FROM t ORDER BY id"), "1<> 2<> 9<>")

	writeFile(t, "relay.json", liteJob(`"preSql": "DELETE FROM t", "postSql": "INSERT INTO u SELECT * FROM t"`, ""))
	sh.says(1, "replay relay.json bad", "from a staging table")
}

// earlierLine is as the releases before haul replay wrote it.
func earlierLine(stage, record, kinds string) string {
	return fmt.Sprintf(`{"version":1,"run":"r1","split":"0","stage":%q,"column":"id","reason":"bad","record":%s,"kinds":%s}`+"\n", stage, record, kinds)
}

func TestReplayTakesWhatEditorsSaveAndNamesAWrongLine(t *testing.T) {
	good := earlierLine("writer", `[1,"a"]`, `["long","string"]`)
	other := func(record, kinds string) string { return good + "\n" + earlierLine("writer", record, kinds) }
	for _, c := range []struct{ text, flags, rows, said string }{
		{text: "\ufeff\r\n" + strings.ReplaceAll(other(`["2",null]`, `["long","string"]`), "\n", "\r\n"), rows: "1'a' 2NULL"},
		{text: strings.ReplaceAll(other(`[2,5]`, `["null","null"]`), ",", ",\n  "), rows: "1'a' 2'5'"},
		{text: "", rows: ""},
		{text: good + good, said: "lines 1 and 2 are alike"},
		{text: good + good, flags: "--repeats once", rows: "1'a'"},
		{text: good + good, flags: "--repeats all", rows: "1'a' 1'a'"},
		{text: good + strings.Replace(good, "r1", "r2", 1), said: "--run r2 for the last"},
		{text: good + strings.Replace(good, "r1", "r2", 1), flags: "--run r2", rows: "1'a'"},
		{text: other(`[2,"b]`, `["long","string"]`) + good, said: "line 3 is not JSON"},
		{text: strings.TrimSuffix(other(`[2,"b"]`, `["long","string"]`), "}\n") + "\n" + good, said: "line 3 is not JSON"},
		{text: other(`[2]`, `["long","string"]`), said: `line 3: "record" has 1 value`},
		{text: other(`[2]`, `["long"]`), said: "line 3: it has 1 value for the columns id, v"},
		{text: other(`[2,"b c"]`, `["long","bytes"]`), said: "line 3: value 2: it is not Base64"},
		{text: other(`[2,"b"]`, `["int","string"]`), said: `line 3: unknown kind "int"`},
		{text: other("[2,\"\xe9\"]", `["long","string"]`), said: "line 3: it is not UTF-8"},
		{text: strings.Replace(good, `"split"`, `"stream":"x","split"`, 1), said: `line 1: the job has no stream "x"`},
		{text: earlierLine("reader", `[null,"a"]`, `["null","string"]`), said: "1 still bad"},
	} {
		inFolder(t, "job.json", liteJob("", ""), "bad", c.text)
		lite(t, "a.db", "CREATE TABLE s (id INT, v TEXT)", "CREATE TABLE t (id INT, v TEXT)")
		shell{t: t}.says(min(len(c.said), 1), "replay job.json bad "+c.flags, c.said)
		wantEqual(t, lite(t, "a.db", "SELECT id || quote(v) FROM t"), c.rows)
	}
}

func TestReplayAfterAFailureSaysWhatMayHaveArrived(t *testing.T) {
	inFolder(t, "job.json", liteJob("", ""), "bad", earlierLine("writer", `[1,"a"]`, `["long","string"]`))
	sh := shell{t: t}
	lite(t, "a.db", "CREATE TABLE s (id INT PRIMARY KEY, v TEXT)")
	sh.run(1, "replay job.json bad")
	lite(t, "a.db", "CREATE TABLE t (id INT, v TEXT)", "CREATE TRIGGER no BEFORE INSERT ON t BEGIN SELECT RAISE(ROLLBACK, 'no'); END")
	sh.says(1, "replay job.json bad", "no")
	lite(t, "a.db", "DROP TRIGGER no")
	sh.says(1, "replay job.json bad", "an earlier replay failed")
	writeFile(t, "bad", strings.Repeat(readFile(t, "bad"), 2))
	sh.says(0, "replay job.json bad --again", "Passing over 1 repeat")
	wantEqual(t, lite(t, "a.db", "SELECT id FROM t"), "1")
}

func TestReplayAddsAFileToAFolder(t *testing.T) {
	inFolder(t, "in.csv", "a,b\n1,2\n3,4,5\n")
	sh := shell{t: t}
	const line = " in.csv out/ --format csv --mode refresh"
	sh.run(0, "copy"+line+" --error-limit 1 --rejects bad")
	sh.says(1, "replay"+line+" bad --rejects worse", "1 still bad")
	wantText(t, readFile(t, "worse"), "raw fields")
	mend(t, "bad", `"3","4","5"`, `"3","4.5"`)
	sh.run(0, "replay"+line+" bad")
	sh.run(0, "copy out x.db")
	wantEqual(t, lite(t, "x.db", "SELECT b FROM out ORDER BY b"), "2 4.5")
}

func TestReplayKeepsTheMomentOfATimestamp(t *testing.T) {
	from, to := mysqltest.MySQL(t), postgrestest.Direct(t)
	from.Exec("SET time_zone = '+00:00'", "CREATE TABLE t (id INT PRIMARY KEY, at TIMESTAMP NULL)", "INSERT INTO t VALUES (-1, '2024-01-01 00:00:00'), (-2, '2024-01-02 00:00:00')")
	to.Exec("CREATE TABLE t (id int CHECK (id > 0), at timestamptz)", "SET timezone = 'UTC'")
	inFolder(t)
	sh := shell{t: t, env: map[string]string{"MYSQL_PWD": from.Password, "PGPASSWORD": to.Password}}
	line := fmt.Sprintf(` "mysql://%s@%s/%s?sessionVariables=time_zone='+05:30'" postgres://%s@%s/%s?schema=%s --tables t`,
		from.User, from.Addr, from.Name, to.User, to.Addr, to.Database, to.Schema)
	sh.run(0, "copy"+line+" --error-limit 2 --rejects bad")
	mend(t, "bad", "[-", "[", "02 05:30:00+05:30", "02 05:30:00") // the second as an earlier release wrote it
	sh.run(0, "replay"+line+" bad")
	to.Want("SELECT * FROM t ORDER BY id", "1|2024-01-01 00:00:00+00", "2|2024-01-02 00:00:00+00")
}

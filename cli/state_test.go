package cli_test

import (
	"database/sql"
	"fmt"
	"os"
	"strings"
	"testing"
)

// tableJob copies a list to the table t of a new SQLite database, which refuses negative numbers.
func tableJob(t *testing.T, values, more string) (exec func(statement string), total func() string) {
	t.Helper()
	inFolder(t, "job.json", fmt.Sprintf(`{"job": {"setting": {"splitRows": 2, "errorLimit": {"record": 9}}, "content": [{"reader": {"name": "listreader", "parameter": {"values": [%s]}},
		"writer": {"name": "sqlitewriter", "parameter": {"column": ["n"], %s "connection": [{"jdbcUrl": "jdbc:sqlite:t.db", "table": ["t"]}]}}}]}}`, values, more))
	db, err := sql.Open("sqlite", "t.db")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	exec = func(statement string) {
		t.Helper()
		if _, err := db.ExecContext(t.Context(), statement); err != nil {
			t.Fatal(err)
		}
	}
	exec("CREATE TABLE t (n INTEGER CHECK (n >= 0))")
	return exec, func() (text string) {
		t.Helper()
		if err := db.QueryRowContext(t.Context(), "SELECT coalesce(group_concat(n, ' '), '') FROM (SELECT n FROM t ORDER BY n)").Scan(&text); err != nil {
			t.Fatal(err)
		}
		return text
	}
}

func TestRunGoesOnFromItsState(t *testing.T) {
	exec, rows := tableJob(t, "-1, 2, 3, 4, -5, ${last}", `"preSql": ["INSERT INTO t VALUES (100)"], "postSql": ["DELETE FROM later"],`)
	args := []string{"run", "-p", "-Dlast=6", "--state", "state", "--rejects", "bad.jsonl", "job.json"}
	_, stderr := run(t, 1, args...)
	wantText(t, stderr, "no such table: later", "same command")

	_, stderr = run(t, 1, "run", "-p", "-Dlast=7", "--state", "state", "job.json")
	wantText(t, stderr, "different job", "haul abandon --state state")

	exec("CREATE TABLE later (n)")
	_, stderr = run(t, 0, args...)
	wantText(t, stderr, "3 by an earlier run", "2 bad rows NOT COPIED")
	if bad, _ := os.ReadFile("bad.jsonl"); rows() != "2 3 4 6 100" || strings.Count(string(bad), "\n") != 2 {
		t.Errorf("the table holds %s, and the bad rows are %s", rows(), bad)
	}
}

func TestAbandonLetsTheNextRunStartAnew(t *testing.T) {
	exec, rows := tableJob(t, "1", `"postSql": ["DELETE FROM later"],`)
	run(t, 1, "run", "--state", "state", "job.json")
	_, stderr := run(t, 0, "abandon", "--state", "state", "job.json")
	wantText(t, stderr, "given up")
	exec("CREATE TABLE later (n)")
	run(t, 0, "run", "--state", "state", "job.json")
	if rows() != "1 1" {
		t.Errorf("the table holds %s", rows())
	}
	run(t, 2, "abandon", "job.json")
}

func TestVerifyComparesTheTargetWithTheSource(t *testing.T) {
	exec, _ := tableJob(t, `1, -2, "x", 4`, "")
	_, stderr := run(t, 0, "run", "--verify", "--rejects", "bad.jsonl", "job.json")
	wantText(t, stderr, "verified")
	stdout, _ := run(t, 0, "verify", "--rejects", "bad.jsonl", "job.json")
	wantText(t, stdout, "2 rows, and lacks 2 bad rows")

	exec("UPDATE t SET n = 5 WHERE n = 4")
	_, stderr = run(t, 1, "verify", "--rejects", "bad.jsonl", "job.json")
	wantText(t, stderr, "not the same rows")
}

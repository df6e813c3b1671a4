package cli_test

import (
	"strings"
	"testing"
)

func TestVerifyTakesTheLineOfANightlyCopy(t *testing.T) {
	for _, cursor := range []string{"--tables t --cursor id", "--tables '*' --cursor-for t=id --mode refresh", "--tables '*' --cursor id --mode update --alter --verify"} {
		inFolder(t)
		lite(t, "x.db", "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT)", "INSERT INTO t VALUES (1, 'a')")
		sh := shell{t: t}
		line := " x.db y.db --state state --log-level warn " + cursor
		sh.run(0, "copy x.db y.db --dry-run "+cursor)
		sh.run(0, "copy"+line)
		lite(t, "x.db", "INSERT INTO t VALUES (2, 'b')")
		sh.run(0, "copy"+line)
		stdout, _ := sh.run(0, "verify"+line)
		wantText(t, stdout, "2 rows")
		lite(t, "x.db", "UPDATE t SET v = 'c' WHERE id = 1")
		sh.says(1, "verify"+line, "changed id = 1")
		sh.says(2, "verify"+line+" --report r.json", "--report is for the copy itself: leave it out of haul verify")
	}
}

func TestAReplayDoesNotDoubleWhatAnIncrementOwes(t *testing.T) {
	for _, tables := range []string{"--tables t", "--tables '*'", "--query 'SELECT * FROM t' --into t"} {
		inFolder(t)
		lite(t, "x.db", "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT)", "INSERT INTO t VALUES (1, 'too long'), (2, 'b')")
		lite(t, "y.db", "CREATE TABLE t (id INT, v TEXT CHECK (length(v) < 3))")
		sh := shell{t: t}
		plain := " x.db y.db " + tables
		line := plain + " --cursor id --state state --error-limit 1"
		sh.run(0, "copy"+line+" --rejects bad")
		mend(t, "bad", `"too long"`, `"a"`)
		for _, given := range []string{line, plain, " y.db"} {
			sh.says(1, "replay"+given+" bad", "mend the source")
		}
		sh.says(1, "replay"+line+" --dropped bad", "still owes 1 bad row")
		sh.says(1, "replay"+strings.Replace(line, "state state", "state stat", 1)+" --dropped bad", "stat")
		wantEqual(t, lite(t, "y.db", "SELECT v FROM t"), "b")

		sh.run(0, "state --drop-owed state")
		sh.run(0, "replay"+line+" --dropped bad")
		sh.run(0, "copy"+line)
		wantEqual(t, lite(t, "y.db", "SELECT v FROM t ORDER BY id"), "a b")
	}
}

func TestAReplayMergesWhatAnIncrementOwes(t *testing.T) {
	inFolder(t)
	lite(t, "x.db", "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT)", "INSERT INTO t VALUES (1, 'too long'), (2, 'b')")
	lite(t, "y.db", "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT CHECK (length(v) < 3))")
	sh := shell{t: t}
	const line = " x.db y.db --tables t --cursor id --state state --error-limit 1 --mode update"
	sh.run(0, "copy"+line+" --rejects bad")
	mend(t, "bad", `"too long"`, `"a"`)
	sh.says(0, "replay"+line+" bad", "still owes")
	lite(t, "x.db", "UPDATE t SET v = 'A' WHERE id = 1")
	sh.run(0, "copy"+line)
	wantEqual(t, lite(t, "y.db", "SELECT v FROM t ORDER BY id"), "A b")
}

package cli_test

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"database/sql"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"

	"github.com/rowhaul/haul/cli"
	"github.com/rowhaul/haul/internal/test/ftptest"
	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/internal/test/odpstest"
	"github.com/rowhaul/haul/internal/test/testenv"
)

// shell runs command lines with an input and an environment.
type shell struct {
	t     *testing.T
	stdin string
	env   map[string]string
}

func (s shell) run(wantCode int, line string) (stdout, stderr string) {
	s.t.Helper()
	args, err := shellquote.Split(line)
	if err != nil {
		s.t.Fatal(err)
	}
	var out, errs bytes.Buffer
	command := cli.Command{Stdin: strings.NewReader(s.stdin), Stdout: &out, Stderr: &errs, LookupEnv: func(name string) (string, bool) {
		value, set := s.env[name]
		return value, set
	}}
	if code := command.Run(s.t.Context(), args...); code != wantCode {
		s.t.Fatalf("haul %s exited with %d, want %d:\n%s%s", line, code, wantCode, &out, &errs)
	}
	return out.String(), errs.String()
}

func (s shell) says(wantCode int, line string, patterns ...string) {
	s.t.Helper()
	_, stderr := s.run(wantCode, line)
	wantText(s.t, stderr, patterns...)
}

// lite runs statements in a SQLite file, and returns the first column of the last one's rows.
func lite(t *testing.T, path string, statements ...string) string {
	t.Helper()
	db, err := sql.Open("sqlite", path)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = db.Close() }()
	var all sql.NullString
	for _, statement := range statements {
		if strings.HasPrefix(statement, "SELECT") {
			err = db.QueryRowContext(t.Context(), "WITH q (v) AS ("+statement+") SELECT group_concat(v, ' ') FROM q").Scan(&all)
		} else {
			_, err = db.ExecContext(t.Context(), statement)
		}
		if err != nil {
			t.Fatalf("%s: %v", statement, err)
		}
	}
	return all.String
}

func wantEqual(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

const (
	peopleCSV = "id,full name\n1,\n2,\"\"\n3,\"a,$b\"\n"
	allTables = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'haul%' ORDER BY name"
)

func inShop(t *testing.T) shell {
	inFolder(t)
	lite(t, "shop.db", `CREATE TABLE people (id INTEGER PRIMARY KEY, "full name" TEXT)`, `INSERT INTO people VALUES (1, NULL), (2, ''), (3, 'a,$b')`,
		`CREATE TABLE orders (id INTEGER PRIMARY KEY, total INT)`, `INSERT INTO orders VALUES (1, 10), (2, 0)`, `CREATE TABLE tmp_1 (id INT)`)
	return shell{t: t}
}

func TestCopyTakesAFilesFormatFromItsName(t *testing.T) {
	sh := inShop(t)
	for _, name := range []string{"p.csv", "p.TSV", "p.txt.zst", "p.csv.gz", "new/p.orc", "p.parquet", "'$a @table [1].csv'"} {
		sh.run(0, "copy shop.db "+name+" --tables people")
		stdout, _ := sh.run(0, "copy "+name+" -")
		wantEqual(t, stdout, peopleCSV)
		sh.says(1, "copy shop.db "+name+" --tables people", `--mode refresh\n`)
		sh.run(0, "copy shop.db "+name+" --tables people --mode refresh --verify")
	}
	wantEqual(t, readFile(t, "p.csv"), peopleCSV)
	wantText(t, readFile(t, "p.TSV"), "^id\tfull name\n")
	wantText(t, readFile(t, "new/p.orc")+readFile(t, "p.parquet"), `(?s)^ORC.*PAR1$`)
	unzipped, err := gzip.NewReader(strings.NewReader(readFile(t, "p.csv.gz")))
	if err != nil {
		t.Fatal(err)
	}
	text, _ := io.ReadAll(unzipped)
	wantEqual(t, string(text), peopleCSV)
}

func TestCopyReadsAndWritesPipes(t *testing.T) {
	sh := inShop(t)
	sh.stdin = "a;b\n1;-\n"
	sh.run(0, "copy - shop.db --into piped --delimiter ';' --null -")
	wantEqual(t, lite(t, "shop.db", "SELECT a || quote(b) FROM piped"), "1NULL")
	stdout, _ := sh.run(0, `copy shop.db - --query "SELECT '\${x}' AS a, 2" --delimiter '\t' --header=false`)
	wantEqual(t, stdout, "${x}\t2\n")
}

func TestCopyGivesEachTableAFolderAndEachFileATable(t *testing.T) {
	sh := inShop(t)
	sh.run(0, "copy shop.db out --exclude 'tmp_*' --format tsv --compress gzip")
	readFile(t, "out/orders/part__*.tsv.gz")
	sh.says(1, "copy shop.db out --exclude 'tmp_*' --format tsv --compress gzip", "--mode")
	sh.run(0, "copy out back.db --tables '*' --into 'ods_*'")
	sh.run(0, "copy out/orders back.db")
	wantEqual(t, lite(t, "back.db", allTables), "ods_orders ods_people orders")
	wantEqual(t, lite(t, "back.db", `SELECT quote("full name") FROM ods_people`), "NULL '' 'a,$b'")

	inFolder(t, "in/a.csv", "n\n1\n", "in/b c.csv", "n\n2\n", "in/d.csv", "n\n3\n", "in/notes.md", "", "in/old/e.csv", "n\n4\n")
	sh.run(0, "copy 'in/*.csv' x.db --exclude d")
	sh.run(0, "copy 'in/*.csv' x.db --into whole")
	wantEqual(t, lite(t, "x.db", allTables), "a b c whole")
	wantEqual(t, lite(t, "x.db", "SELECT n FROM whole ORDER BY n"), "1 2 3")
	writeFile(t, "in/f.tsv", "n\tm\n")
	sh.says(2, "copy in y.db --tables '*'", "files of csv and tsv")
	sh.says(1, "copy in y.db --tables a,nope", `nothing in in matches "nope"`)
}

func TestCopyHasModesConditionsAndCursors(t *testing.T) {
	sh := inShop(t)
	const line = "copy shop.db dw.db --tables people --tables orders"
	sh.run(0, line+" --where 'id < 3' --where-for 'orders=total = 10'")
	wantEqual(t, lite(t, "dw.db", "SELECT id FROM people UNION ALL SELECT total FROM orders"), "1 2 10")
	sh.says(1, line, `rows already in \S+, \S+; say`, "--mode append, refresh, mirror, update, ignore")
	sh.says(1, line+" --mode append", "give a higher --error-limit")
	lite(t, "shop.db", "UPDATE orders SET total = total + 1")
	sh.run(0, line+" --mode ignore")
	wantEqual(t, lite(t, "dw.db", "SELECT total FROM orders"), "10 1")
	sh.run(0, line+" --mode upsert")
	wantEqual(t, lite(t, "dw.db", "SELECT total FROM orders"), "11 1")
	sh.run(0, "verify shop.db dw.db --tables people,orders")
	sh.run(1, "verify shop.db dw.db --tables people --into orders")

	for i, want := range []string{"1 2", "1 2 3"} {
		sh.run(0, "copy shop.db new.db --tables orders --cursor id --state state")
		wantEqual(t, lite(t, "new.db", "SELECT id FROM orders"), want)
		lite(t, "shop.db", fmt.Sprintf("INSERT INTO orders VALUES (%d, 0)", i+3))
	}
	sh.says(0, "copy shop.db none.db --tables orders --dry-run", "nothing was copied")
	sh.says(0, "abandon shop.db new.db --tables orders --cursor id --state state", "no unfinished run")
}

func TestCopyTakesAwkwardNamesAsTheyAre(t *testing.T) {
	sh := inShop(t)
	const name = "a,\"b\" $c `d` t_[0-1] @table"
	lite(t, "shop.db", `CREATE TABLE "`+strings.ReplaceAll(name, `"`, `""`)+`" (n INT)`)
	listed := shellquote.Join(strings.ReplaceAll(name, ",", `\,`))
	sh.run(0, "copy shop.db '$x.db' --tables "+listed)
	sh.run(0, "copy shop.db '$x.db' --tables "+listed+" --into @table")
	sh.run(0, "copy shop.db '@table.db' --tables "+listed)
	wantEqual(t, lite(t, "$x.db", allTables), "@table "+name)
	wantEqual(t, lite(t, "@table.db", allTables), name)
}

func TestThePrintedJobDoesTheSameAndHoldsNoPassword(t *testing.T) {
	db := mysqltest.MySQL(t)
	db.Exec("SET sql_mode = ''", "CREATE TABLE t (id INT PRIMARY KEY, v TEXT, d DATE)", "INSERT INTO t VALUES (1, NULL, NULL), (2, '', NULL), (3, '$a', '0000-00-00')")
	inFolder(t)
	sh := shell{t: t}
	line := fmt.Sprintf("copy mysql://%s:%s@%s/%s - --tables t --error-limit 1 --where \"v IS NULL OR v <> '\\${b}'\"", db.User, db.Password, db.Addr, db.Name)
	direct, said := sh.run(0, line+" --report report.json --log-level debug")
	wantEqual(t, direct, "id,v,d\n1,,\n2,\"\",\n")
	job, hints := sh.run(0, line+" --print-job --verify")
	wantText(t, hints, "password of SOURCE from HAUL_SOURCE_PASSWORD", "haul run: --verify")
	if all := job + hints + said + readFile(t, "report.json"); strings.Contains(all, db.Password) {
		t.Errorf("the password shows in %s", all)
	}
	inFolder(t, "job.json", job)
	sh.env = map[string]string{"HAUL_SOURCE_PASSWORD": db.Password}
	again, _ := sh.run(0, "run job.json")
	wantEqual(t, again, direct)

	sh.env = map[string]string{"MYSQL_PWD": db.Password}
	again, _ = sh.run(0, strings.Replace(line, ":"+db.Password, "", 1)+" --snapshot --workers 2")
	wantEqual(t, again, direct)
}

func TestCopyReachesFileServersMongoDBAndODPS(t *testing.T) {
	folder := ftptest.Root + "/" + rand.Text()
	for name, url := range map[string]func(*testing.T) string{
		"ftp": func(t *testing.T) string {
			t.Cleanup(func() { _ = os.RemoveAll(ftptest.Local(t, folder)) })
			return "ftp://haul@" + ftptest.FTP(t).Address + folder + "/p.parquet"
		},
		"sftp": func(t *testing.T) string {
			t.Cleanup(func() { _ = os.RemoveAll(ftptest.Local(t, folder)) })
			return "sftp://haul@" + ftptest.SFTP(t).Address + folder + "/p.csv.gz?knownHosts=" + ftptest.SFTP(t).KnownHosts
		},
		"mongodb": func(t *testing.T) string { return "mongodb://" + testenv.Get(t, "MONGO_OPEN") + "/haul_copy" },
		"odps": func(t *testing.T) string {
			s := odpstest.Start(t, "create table people (id bigint, total bigint)")
			return fmt.Sprintf("odps://%s:%s@localhost/%s?endpoint=%s", s.AccessID, s.AccessKey, s.Name, strings.ReplaceAll(s.Endpoint, "@", "%40"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			url := url(t)
			sh := inShop(t)
			sh.env = map[string]string{"HAUL_SOURCE_PASSWORD": ftptest.Password, "HAUL_TARGET_PASSWORD": ftptest.Password}
			there, back := "", " --into back"
			if name == "mongodb" || name == "odps" {
				there, back = " --into people", back+" --tables people"
			}
			sh.run(0, "copy shop.db "+url+" --tables orders --mode refresh"+there)
			sh.run(0, "copy "+url+" shop.db"+back)
			query := "SELECT id || ':' || total FROM back ORDER BY 1"
			if name == "mongodb" {
				query = `SELECT (document -> 'id' ->> '$."$numberLong"') || ':' || (document -> 'total' ->> '$."$numberLong"') FROM back ORDER BY 1`
			}
			wantEqual(t, lite(t, "shop.db", query), "1:10 2:0")
		})
	}
}

func TestCopyTakesACollectionsCursor(t *testing.T) {
	sh := inShop(t)
	url := "mongodb://" + testenv.Get(t, "MONGO_OPEN") + "/haul_copy"
	sh.run(0, "copy shop.db "+url+" --tables orders --into counted --mode refresh")
	for range 2 {
		sh.run(0, "copy "+url+" a.db --tables counted --cursor-for counted=id:int --state a")
		sh.run(0, "copy "+url+` a.db --tables counted --into one --cursor id:int --where '{"total": 10}' --state b`)
		wantEqual(t, lite(t, "a.db", "SELECT id FROM counted UNION ALL SELECT id FROM one ORDER BY 1"), "1 1 2")
	}
}

func TestCopyRunsOnWorkers(t *testing.T) {
	db := mysqltest.MySQL(t).As()
	remote, _ := withWorker(t)
	db.Exec("ALTER USER "+db.User+" IDENTIFIED BY ''", "GRANT ALL ON "+db.Name+".* TO "+db.User, "CREATE TABLE t (id INT PRIMARY KEY, v TEXT)", "INSERT INTO t VALUES (1, '')")
	url := "mysql://" + db.User + "@" + db.Addr + "/" + db.Name
	run(t, 0, remote("copy", url, url, "--tables", "t", "--into", "u", "--where", "v <> '$x'")...)
	wantEqual(t, db.Value("SELECT * FROM u"), "1|")
}

func TestAMistypedCopyIsToldInTheCommandsOwnWords(t *testing.T) {
	sh := inShop(t)
	const db = "mysql://u:hunter2@127.0.0.1:1/d"
	for line, want := range map[string]string{
		"shop.db":                           "give SOURCE and TARGET",
		"shop.db x.db --tables a b":         "quote a pattern",
		"shop.db x.db":                      "say what to copy",
		"shop.db x.db --tables a,,b":        "a name is empty",
		"shop.db x.db --query q":            "with --into",
		"shop.db x.db --query q --where w":  "--where does not go with --query",
		"shop.db x.db --tables a --where=":  "--where is empty",
		"shop.db x.db --where a --where b":  "only once",
		"shop.db x.db --tables a --mode up": "--mode must be one of",

		"shop.db x.db --tables a --into ods.a":         "?schema=NAME",
		"shop.db ./shop.db --tables a --mode refresh":  "are one database",
		"shop.db x.csv --tables a --cursor id":         "must be a folder",
		"shop.db x.db --tables a,b --into c":           "--into needs a *",
		"shop.db x.db --tables a --cursor id":          "needs --state",
		"shop.db x.db --tables a --where-for id":       "TABLE=CONDITION",
		"shop.db x.db --tables a --time-zone Mars":     "--time-zone: ",
		"shop.db x.db --tables a --workers 5000":       "--workers: must be at most",
		"shop.db x.db --tables a --error-limit many":   "--error-limit must be",
		"shop.db x.db --tables a --format csv":         "--format is for files",
		"shop.db x.db --tables a --allow-empty":        "--mode mirror",
		"shop.db x.db --tables a --snapshot":           "not for a sqlite source",
		"shop.db x.db --tables a --report shop.db":     "must not name SOURCE",
		"shop.db x.csv --tables '*'":                   "name a folder",
		"shop.db x.csv --tables a --mode append":       "which takes refresh",
		"shop.db x.csv --tables a --charset nope":      "nope",
		"shop.db x.orc --tables a --compress rar":      "--compress: must be one of",
		"shop.db x.json --tables a":                    "give --format",
		"shop.db - --tables a --report -":              "standard output",
		"shop.db @table/ --tables a,b --format csv":    "holds @table",
		"a.csv x.db --where w":                         "not for a source of files",
		"s3://b/k x.db":                                "no store s3://",
		"mysql:/u:hunter2@h/d x.db":                    "SOURCE: is no URL",
		"mysql://u:1/hunter2@h/d x.db":                 "write / as %2F",
		"mysql://u:hunter2@h x.db":                     "names no database",
		db + "/t x.db":                                 "more than a database",
		db + "?tls=true x.db --tables a":               `SOURCE: "tls" is not supported`,
		db + "?colour=1 x.db --tables a":               `SOURCE: unknown parameter "colour"`,
		db + " x.db --tables a --temporal localhost:1": "set HAUL_SOURCE_PASSWORD",

		"a.csv mongodb://h/d?colour=1":               "TARGET: unknown parameter colour",
		"a.csv hdfs://h/a.csv?colour=1":              "TARGET: unknown parameter colour",
		"a.csv postgres://u@h/d?sslpassword=hunter2": "would hold its secret",
		"a.csv clickhouse://h/d --mode update":       "which takes append, refresh\n",
	} {
		_, stderr := sh.run(2, "copy "+line)
		if !strings.Contains(stderr, want) || regexp.MustCompile(`hunter2|job\.|copy:\d|jdbc`).MatchString(stderr) || strings.Count(stderr, "\n") != 2 {
			t.Errorf("haul copy %s: want %q in two lines, got %s", line, want, stderr)
		}
	}
	sh.says(2, "verify "+db, "or both SOURCE and TARGET")
	sh.says(2, "verify job.json --tables a", "--tables is for SOURCE and TARGET")
}

package cli_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"testing"

	"github.com/colinmarc/hdfs/v2"

	"github.com/rowhaul/haul/internal/test/hdfstest"
	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/internal/test/testenv"
)

func TestAFolderKeepsItsTypes(t *testing.T) {
	db := mysqltest.MySQL(t)
	const first = "d DECIMAL(5,2), n TINYINT, f FLOAT, s VARCHAR(3), at DATETIME"
	db.Exec("CREATE TABLE t ("+first+")", "INSERT INTO t (d) VALUES (1.25)")
	inFolder(t)
	sh := shell{t: t, env: map[string]string{"MYSQL_PWD": db.Password}}
	for _, format := range []string{"parquet", "orc"} {
		line := func(table, rest string) string {
			return fmt.Sprintf("copy mysql://%s@%s/%s %s --format %[4]s --tables %s %s", db.User, db.Addr, db.Name, format, table, rest)
		}
		sh.run(0, line("t", "--into dt=1"))
		for change, cause := range map[string]string{
			"MODIFY d DECIMAL(9,4)": `d is decimal\(9,4\), and it has decimal\(5,2\)`, "MODIFY d DECIMAL(6,2)": "column d", "MODIFY n SMALLINT": "column n",
			"MODIFY n BIGINT": "column n", "MODIFY f DOUBLE": "column f", "MODIFY at DATE": "column at", "RENAME COLUMN s TO r": "have the columns",
		} {
			db.Exec("DROP TABLE IF EXISTS u", "CREATE TABLE u LIKE t", "ALTER TABLE u "+change, "INSERT INTO u (d) VALUES (2)")
			sh.says(1, line("u", "--into dt=1 --mode append"), cause)
			sh.says(1, line("u", "--into dt=2 --mode refresh"), cause, "another partition")
		}
		db.Exec("DROP TABLE u", "CREATE TABLE u LIKE t", "ALTER TABLE u MODIFY s TEXT, MODIFY at DATETIME(3)", "INSERT INTO u (d) VALUES (2)")
		sh.run(0, line("u", "--into dt=1 --mode append"))
		db.Exec("ALTER TABLE u ADD more INT")
		sh.run(0, line("u", "--into dt=2"))
		wantEqual(t, arrow(t, format, format, "d"), "1.25|2.00|2.00")
	}
}

func TestAFolderOfTextKeepsItsSettings(t *testing.T) {
	inFolder(t, "headed/x.csv", "n,s\n1,a\n", "nulls/x.csv", "n,s\n1,a\n\\N,b\n", "semi/x.csv", "1;a\n")
	lite(t, "x.db", "CREATE TABLE t (n INT, s TEXT)", "INSERT INTO t VALUES (1, NULL)")
	sh := shell{t: t}
	const line = "copy x.db --tables t --format csv --mode append "
	sh.run(0, line+"plain")
	for i, flags := range []string{`--null '\N'`, "--header=false", "--delimiter ';'", "--charset gbk"} {
		sh.says(1, line+"plain "+flags, "that it was written with")
		own := fmt.Sprint("own", i, " --compress gzip ")
		sh.run(0, line+own+flags)
		sh.run(0, line+own+flags)
		sh.says(1, line+own, "that it was written with")
		sh.run(0, fmt.Sprintf("copy own%d y.db %s", i, flags))
		wantEqual(t, lite(t, "y.db", fmt.Sprint("SELECT count(*) FROM own", i)), "2")
	}
	sh.run(0, line+"plain --null '' --delimiter , --charset utf8")
	wantEqual(t, arrow(t, "plain", "csv", "n"), "1|1")

	sh.says(1, line+"headed --header=false", "no header")
	sh.says(1, line+"nulls", "spell NULL")
	sh.run(0, line+`nulls --null '\N'`)
	sh.says(1, line+"semi --header=false", "would not be like")
	sh.run(0, line+"semi --header=false --delimiter ';'")
}

func TestAPartitionMustFitTheOthers(t *testing.T) {
	inFolder(t, "lake/t/notes.csv", "hello\n")
	lite(t, "x.db", "CREATE TABLE t (n INT)", "INSERT INTO t VALUES (1), (2)")
	sh := shell{t: t}
	const line = " x.db lake --tables t --format parquet --into "
	sh.run(0, "copy"+line+"'*/dt=1' --where 'n = 1'")
	sh.says(1, "copy x.db lake --tables t --format csv --into '*/dt=2'", "they end in .csv, and it in .*parquet")
	for _, other := range []string{"st=new", "dt=3/hr=1", "dt=1/hr=1", "hr=1/dt=1"} {
		sh.says(1, "copy"+line+"'*/"+other+"' --mode refresh", "partitioned by|inside the table")
	}
	sh.says(1, "verify"+line+"'*'", "it has 1 row")
	sh.run(0, "copy"+line+"'*/dt=2' --where 'n = 2'")
	sh.run(0, "verify"+line+"'*'")
	sh.run(0, "verify"+line+"'*/dt=2' --where 'n = 2'")

	sh.run(0, "copy"+line+"deep/dt=1/hr=1")
	sh.says(1, "copy"+line+"deep/dt=2", "partitioned by")
	sh.run(0, "copy"+line+"deep/dt=2/hr=1")
	wantEqual(t, arrow(t, "lake/deep", "parquet", "n"), "1|1|2|2")
}

func TestTheFormatOfAFolderIsNotThatOfAPipe(t *testing.T) {
	inFolder(t)
	address, dir := testenv.Get(t, "HDFS"), hdfstest.Root+"/pipe-"+rand.Text()
	client, err := hdfs.New(address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := errors.Join(client.RemoveAll(dir), client.Close()); err != nil {
			t.Error(err)
		}
	})
	folder := "hdfs://" + address + dir
	sh := shell{t: t, stdin: "n\n1\n"}
	sh.run(0, "copy - "+folder+" --format orc")
	sh.says(2, "copy "+folder+" -", "what its files are with --format")
	stdout, _ := sh.run(0, "copy "+folder+" - --format orc")
	wantEqual(t, stdout, sh.stdin)
	sh.stdin, _ = sh.run(0, "copy "+folder+" - --source-format orc --format parquet")
	sh.run(0, "copy - out --source-format parquet --format orc")
	wantEqual(t, arrow(t, "out", "orc", "n"), "1")
}

func TestAdviceWithNoFlagLeadsToThePrintedJob(t *testing.T) {
	inFolder(t, "a.csv", "a,b\n1,2\n", "c.csv", "a,c\n1,2\n", "quote.csv", "a,b\n\"1,2\n3,4\n", "d/.keep", "")
	lite(t, "x.db", "CREATE TABLE t (id INTEGER PRIMARY KEY)", "INSERT INTO t VALUES (1)")
	sh := shell{t: t}
	sh.run(0, "copy a.csv d/a.orc")
	sh.run(0, "copy c.csv d/c.orc")
	sh.says(1, "copy d -", `"supportAddMiddleColumn": true;`, "--print-job")
	sh.says(1, "copy quote.csv -", "fileFormat", "--print-job")
	sh.run(0, "copy x.db y.db --tables t --cursor id --state state")
	sh.says(1, "copy x.db z.db --tables t --cursor id --state state", "anyTarget", "--print-job")
}

package cli_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/internal/test/postgrestest"
)

func TestCopyDecodesTextForBinaryColumns(t *testing.T) {
	my, pg := mysqltest.MySQL(t), postgrestest.Direct(t)
	my.Exec("CREATE TABLE a (id INT, b VARBINARY(9), s TEXT)", "INSERT INTO a VALUES (1, x'00ff', 'AP8='), (2, '', ''), (3, NULL, NULL)", "CREATE TABLE b LIKE a")
	pg.Exec("CREATE TABLE b (id int, b bytea, s text)")
	inFolder(t, "bad.csv", "id,b,s\n4,no!,x\n")
	lite(t, "x.db", "CREATE TABLE b (id INT, b BLOB, s TEXT)")
	sh := shell{t: t, env: map[string]string{"MYSQL_PWD": my.Password, "PGPASSWORD": pg.Password}}
	from := fmt.Sprintf("mysql://%s@%s/%s", my.User, my.Addr, my.Name)
	sh.stdin, _ = sh.run(0, "copy "+from+" - --tables a")
	for _, to := range []string{from, fmt.Sprintf("postgres://%s@%s/%s?schema=%s", pg.User, pg.Addr, pg.Database, pg.Schema), "x.db"} {
		sh.run(0, "copy - "+to+" --into b --verify")
		sh.says(1, "copy bad.csv "+to+" --into b --mode append --rejects bad", "not Base64")
	}
	wantEqual(t, my.Value("SELECT GROUP_CONCAT(id, HEX(b), s ORDER BY id) FROM b"), "100FFAP8=,2")
	pg.Want("SELECT encode(b, 'hex') || s FROM b WHERE id = 1", "00ffAP8=")
	mend(t, "bad", `"no!"`, `"AQ=="`)
	sh.says(1, "replay x.db bad", "1 still bad")
	sh.run(0, "replay bad.csv x.db --into b bad")
	wantEqual(t, lite(t, "x.db", "SELECT quote(b) FROM b ORDER BY id"), "X'00FF' X'' NULL X'01'")
}

func TestCopyRefusesInputWithNoHeaderOrFooter(t *testing.T) {
	inFolder(t, "a.csv", "n\n1\n", "z.csv", "", "z.parquet", "", "z.orc", "", "blank.csv", "\n", "d/a.csv", "n\n2\n", "d/b.csv", "", "none.csv", "n\n")
	sh := shell{t: t}
	sh.run(0, "copy a.csv x.db")
	for _, source := range []string{"z.csv", "z.parquet", "z.orc", "blank.csv", "-", "- --format parquet", "- --header=false", "d"} {
		sh.says(1, "copy "+source+" x.db --into a --mode refresh", "it is empty")
	}
	sh.says(1, "copy z.csv new.parquet", "it is empty")
	wantEqual(t, lite(t, "x.db", "SELECT n FROM a"), "1")
	sh.run(0, "copy none.csv x.db --into a --mode refresh")
	wantEqual(t, lite(t, "x.db", "SELECT count(*) FROM a"), "0")
}

func TestCopyReadsAFolderAsOneTable(t *testing.T) {
	inFolder(t, "hv/r=n%2F/a.csv", "a,b\n1,2\n", "hv/r=__HIVE_DEFAULT_PARTITION__/a.csv", "b,a\n4,3\n6\n", "hv/README.md", "a,b\n7,8\n", "hv/r=n%2F/a.csv.bak", "a,b\n1,2\n",
		"few.csv", "a,b\n1,2\n", "p/r=s/.keep", "")
	sh := shell{t: t}
	sh.run(0, "copy hv x.db --error-limit 1 --rejects bad --verify")
	mend(t, "bad", `["6",`, `["6","5",`)
	sh.run(0, "replay x.db bad")
	wantEqual(t, lite(t, "x.db", "SELECT a || b || quote(r) FROM hv ORDER BY 1"), "12'n/' 34NULL 56NULL")
	sh.says(1, "copy hv y.db --tables '*'", "is a partition", "give no --tables")
	sh.says(1, "copy few.csv x.db --into hv --mode refresh", "add --partial")
	sh.run(0, "copy few.csv x.db --into hv --mode refresh --partial")

	sh.run(0, "copy few.csv p/r=s/ --format parquet")
	for _, source := range []string{"p", "'p/*/*.parquet'"} {
		stdout, _ := sh.run(0, "copy "+source+" -")
		wantEqual(t, stdout, "a,b,r\n1,2,s\n")
	}
	sh.says(1, "copy few.csv p/ --format parquet", "is in a partition")
}

func TestCopyKeepsAFolderOneTable(t *testing.T) {
	inFolder(t, "d1.csv", "a,b\n1,2\n", "d2.csv", "a,b\n3,4\n", "less.csv", "a\n5\n", "other.csv", "a,c\n5,6\n", "theirs/x.csv", "a,b\n7,8\n")
	sh := shell{t: t}
	for _, format := range []string{"parquet", "orc", "csv"} {
		to := " " + format + "/ --format " + format
		sh.run(0, "copy d1.csv"+to+" --mode refresh")
		sh.says(1, "copy d2.csv"+to, "--mode")
		sh.run(0, "copy d2.csv"+to+" --mode refresh")
		sh.says(1, "copy less.csv"+to+" --mode append", "would not be like")
		sh.says(1, "copy other.csv"+to+" --mode append", "would not be like")
		sh.says(1, "copy d1.csv "+format+"/ --format tsv --mode append", "would not be like")
		sh.run(0, "copy d2.csv"+to+" --mode append")
		stdout, _ := sh.run(0, "copy "+format+" -")
		wantEqual(t, stdout, "a,b\n3,4\n3,4\n")
	}
	sh.says(1, "copy d1.csv theirs --format csv", "x.csv is not this writer's")
	sh.says(1, "copy d1.csv theirs --format csv --mode refresh", "x.csv is not this writer's")
	sh.run(0, "copy d1.csv theirs --format csv --mode append")

	lite(t, "x.db", "CREATE TABLE a (n INT)", "CREATE TABLE _b (n INT)", "INSERT INTO _b VALUES (1)")
	sh.run(0, "copy x.db db --format csv --tables a,_b")
	sh.says(1, "copy x.db db --format csv --tables a --mode refresh", `add --into '\*'`)
	sh.run(0, "copy x.db db --format csv --tables a --mode refresh --into '*'")
	sh.says(1, "copy x.db csv --format csv --tables a,_b", "inside the table")
	sh.run(0, "copy db y.db --tables '*'")
	wantEqual(t, lite(t, "y.db", "SELECT n FROM _b"), "1")
	sh.run(0, "copy x.db days --format csv --tables '*' --into '*/dt=1'")
	readFile(t, "days/_b/dt=1/part__*")
}

func TestCopyTakesTextAsPeopleHaveIt(t *testing.T) {
	inFolder(t, "g/a.csv", "n\n1\n", "g/_b.csv", "n\n2\n", "g/README.md", "hello\n", "de.csv", "name;preis, EUR\na;1,5\n", "xl.csv", "sep=;\na;b\n1;2\n", "real/t.csv", "old\n")
	sh := shell{t: t}
	sh.run(0, "copy 'g/*.csv' x.db")
	sh.run(0, "copy g y.db --tables '*'")
	wantEqual(t, lite(t, "x.db", allTables)+" "+lite(t, "y.db", allTables), "_b a _b a")
	sh.run(0, "copy 'g/*.csv' x.db --into whole")
	wantEqual(t, lite(t, "x.db", "SELECT n FROM whole ORDER BY n"), "1 2")
	sh.says(1, "copy de.csv x.db", "with --delimiter")
	sh.run(0, "copy de.csv x.db --delimiter ';'")
	sh.says(1, "copy xl.csv x.db", `--delimiter ";"`)
	sh.says(1, "copy xl.csv x.db --delimiter ';'", "--skip-lines")
	sh.run(0, "copy xl.csv x.db --delimiter ';' --skip-lines 1")
	wantEqual(t, lite(t, "x.db", "SELECT a || b FROM xl"), "12")

	if err := os.Symlink("real/t.csv", "link.csv"); err != nil {
		t.Fatal(err)
	}
	sh.run(0, "copy g/a.csv link.csv --mode refresh --verify")
	wantEqual(t, readFile(t, "real/t.csv"), "n\n1\n")
}

func TestBadRowsOutliveTheNextRunAndItsHeader(t *testing.T) {
	inFolder(t, "in.csv", "a,b\n1,2\n3\n")
	sh := shell{t: t}
	const line = "copy in.csv x.db --mode append --error-limit 1 --rejects bad"
	sh.run(0, line)
	mend(t, "bad", `["3"]`, `["3","4"]`)
	writeFile(t, "in.csv", "b,a\n6,5\n")
	sh.says(0, line, "earlier run's bad rows")
	wantEqual(t, readFile(t, "bad"), "")
	writeFile(t, "kept", readFile(t, "bad.2*"))
	sh.run(0, "replay in.csv x.db kept")
	wantEqual(t, lite(t, "x.db", `SELECT a || b FROM "in" ORDER BY 1`), "12 34 56")
	mend(t, "kept", `"columns":["a","b"],`, "")
	sh.says(1, "replay in.csv x.db kept --again", `add "columns"`)
}

func TestACursorThatMeetsAChangedRowAdvisesUpdate(t *testing.T) {
	sh := inShop(t)
	const line = "copy shop.db dw.db --tables orders --cursor total --state state"
	sh.run(0, line)
	lite(t, "shop.db", "UPDATE orders SET total = 20 WHERE id = 2")
	sh.says(1, line, "add --mode update")
	_, said := sh.run(1, line+" --mode update")
	wantText(t, said, "haul abandon SOURCE TARGET --state state")
	sh.run(0, "abandon"+line[len("copy"):])
	sh.run(0, line+" --mode update")
	wantEqual(t, lite(t, "dw.db", "SELECT total FROM orders"), "10 20")
}

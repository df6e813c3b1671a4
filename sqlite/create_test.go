package sqlite_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/haultest"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/sqlite"
)

func TestCreatedTableHoldsEveryKind(t *testing.T) {
	data, path := sample(), filepath.Join(t.TempDir(), "new.db")
	job := haul.Job{Reader: reader.Memory(data.Schema, data.Records...), Writer: sqlite.Writer{Path: path, Table: "t", CreateTable: true}}
	session, err := haul.Start(t.Context(), job)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := session.Plan(t.Context()); err != nil {
		t.Error(err)
	}
	if _, err := os.Stat(path); session.Close(t.Context()) != nil || err == nil {
		t.Error("planning made the file, or the session did not close")
	}
	run(t, job)
	haultest.Reader(t, sqlite.Reader{Path: path, Table: "t"}, data)
}

func TestCreatedTableKeepsLongDecimalsAndTheKey(t *testing.T) {
	from, _ := newDatabase(t, `CREATE TABLE s (a INT, "b""" TEXT, n NUMERIC, any, PRIMARY KEY ("b""", a)); INSERT INTO s VALUES (1, 'x', 1234567890123456789, '007')`)
	to, db := newDatabase(t, "SELECT 1")
	for range 2 {
		run(t, haul.Job{Reader: sqlite.Reader{Path: from, Table: "s"}, Writer: sqlite.Writer{Path: to, Table: "t", CreateTable: true, Mode: sqlite.Update}})
	}
	wantRows(t, db, "SELECT name, type, pk FROM pragma_table_info('t')", `[[a INT 2] [b" TEXT 1] [n NUMERIC 0] [any  0]]`)
	wantRows(t, db, "SELECT * FROM t", "[[1 x 1234567890123456789 007]]")
}

func TestStreamsTakeTurnsAtOneFile(t *testing.T) {
	from, _ := newDatabase(t, `CREATE TABLE a (n INTEGER PRIMARY KEY AUTOINCREMENT);
		WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 5000) INSERT INTO a SELECT n FROM s;
		CREATE TABLE b AS SELECT * FROM a; CREATE TABLE c AS SELECT * FROM a; CREATE TABLE "d.e" AS SELECT * FROM a; CREATE VIEW v AS SELECT 1`)
	to, db := newDatabase(t, "SELECT 1")
	streams, err := sqlite.Reader{Path: from}.Streams(t.Context(), []string{"*", "A"}, func(table string) haul.Writer {
		return sqlite.Writer{Path: to, Table: sqlite.Quote(table), CreateTable: true}
	})
	if err != nil {
		t.Fatal(err)
	}
	if report := run(t, haul.Job{Streams: streams, Workers: 4, Retry: haul.Retry{Attempts: 1}}); len(report.Streams) != 4 {
		t.Errorf("got the streams %v", report.Streams)
	}
	wantRows(t, db, `SELECT COUNT(*) FROM a JOIN b USING (n) JOIN c USING (n) JOIN "d.e" USING (n)`, "[[5000]]")
}

package sqlite_test

import (
	"database/sql"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/sqlite"
	"github.com/rowhaul/haul/writer"
)

func wantRows(t *testing.T, db *sql.DB, text, want string) {
	t.Helper()
	if got, err := query(t.Context(), db, text); err != nil || fmt.Sprint(got) != want {
		t.Errorf("%s: got %v (%v), want %s", text, got, err, want)
	}
}

func wantFailure(t *testing.T, job haul.Job, want string) {
	t.Helper()
	if _, err := haul.Run(t.Context(), job); !strings.Contains(fmt.Sprint(err), want) || strings.Contains(fmt.Sprint(err), "\n") {
		t.Errorf("got error %v, want one line with %q", err, want)
	}
}

// runLeniently lists the bad rows, each as its first value and the column at fault.
func runLeniently(t *testing.T, job haul.Job) (report haul.Report, rejected []string) {
	t.Helper()
	job.ErrorLimit.Rows = haul.Unlimited
	job.OnReject = func(r haul.Rejection) error {
		rejected = append(rejected, r.Record[0].String()+":"+r.Column)
		return nil
	}
	report = run(t, job)
	return report, rejected
}

func TestModes(t *testing.T) {
	source := reader.Memory(haul.Schema{{Name: "id"}, {Name: "v"}}, haul.Row(1, "new"), haul.Row(2, "first"), haul.Row(3, nil), haul.Row(2, "second"))
	for mode, want := range map[sqlite.Mode][2]string{
		sqlite.Insert:  {"[[1 old 7] [2 first 0]]", "1 0 [1:id 3:v 2:id]"},
		sqlite.Ignore:  {"[[1 old 7] [2 first 0]]", "1 2 [3:v]"},
		sqlite.Replace: {"[[1 new 0] [2 second 0]]", "3 0 [3:v]"},
		sqlite.Update:  {"[[1 new 7] [2 second 0]]", "3 0 [3:v]"},
	} {
		path, db := newDatabase(t, "CREATE TABLE t (id INT PRIMARY KEY ON CONFLICT IGNORE, v TEXT NOT NULL DEFAULT 'unset', other INT DEFAULT 0)")
		report, rejected := runLeniently(t, haul.Job{
			Reader: source, Writer: sqlite.Writer{Path: path, Table: "t", Mode: mode, Before: []string{"INSERT INTO @table VALUES (1, 'old', 7)"}},
		})
		wantRows(t, db, "SELECT * FROM t ORDER BY id", want[0])
		if got := fmt.Sprint(report.Written, report.Ignored, rejected); got != want[1] {
			t.Errorf("mode %d: got %s, want %s", mode, got, want[1])
		}
	}
}

func TestValuesThatSQLiteWouldChangeAreBadRows(t *testing.T) {
	path, db := newDatabase(t, "CREATE TABLE t (id INT, n DECIMAL(30,2), f REAL, u UUID, s TEXT)")
	_, rejected := runLeniently(t, haul.Job{Writer: sqlite.Writer{Path: path, Table: "t"}, Reader: reader.Memory(
		haul.Schema{{Name: "id"}, {Name: "n"}, {Name: "f"}, {Name: "u"}, {Name: "s"}},
		haul.Row(1, "1234567890123456789.01", nil, nil, nil), haul.Row(2, nil, math.NaN(), nil, nil), haul.Row(3, nil, nil, "007", nil), haul.Row("x", nil, nil, nil, nil),
		haul.Row(4, "10.50", 0.1, "a7", ""), haul.Row(5, nil, nil, nil, `\N`), haul.Row(6, nil, nil, nil, "NULL"), haul.Row(7, nil, nil, nil, nil),
	)})
	if got := fmt.Sprint(rejected); got != "[1:n 2:f 3:u x:id]" {
		t.Errorf("got the bad rows %s", got)
	}
	wantRows(t, db, "SELECT id, quote(n), quote(s) FROM t", `[[4 10.5 ''] [5 NULL '\N'] [6 NULL 'NULL'] [7 NULL NULL]]`)
}

func TestValuesOfAnotherTypeAreBadRows(t *testing.T) {
	path, _ := newDatabase(t, `CREATE TABLE t (id INT, n INT, d DATE, m DECIMAL(9,2));
		INSERT INTO t VALUES (1, 'x', NULL, NULL), (2, 1.5, NULL, NULL), (3, 1, 19000, NULL), (4, 1, '2024-01-01 10:00:00', NULL), (5, 2, '9999-12-31', 10.5)`)
	var got writer.Memory
	_, rejected := runLeniently(t, haul.Job{Reader: sqlite.Reader{Path: path, Table: "t"}, Writer: &got})
	if text := fmt.Sprint(rejected, got.Records()); text != "[1:n 2:n 3:d 4:d] [[5 2 9999-12-31 10.50]]" {
		t.Errorf("got %s", text)
	}
}

func TestSplitsHoldEachRowOnce(t *testing.T) {
	const rows = 21_000
	path, _ := newDatabase(t, fmt.Sprintf(`CREATE TABLE t (n INT, a INT, skewed INT UNIQUE, caseless TEXT COLLATE NOCASE, at DATETIME, mixed, PRIMARY KEY (a, n));
		WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < %d)
		INSERT INTO t SELECT n, n %% 3, iif(n %% 100, n, n * 100 + 100000), iif(n %% 50, char(65 + n %% 26 + n %% 3 / 2 * 32) || '''', NULL), datetime(n, 'unixepoch'),
			CASE n %% 3 WHEN 0 THEN n * 0.5 WHEN 1 THEN 'a' || n ELSE CAST(n AS BLOB) END FROM s`, rows))
	for _, key := range []string{"a, n", "skewed", "caseless", "at", "mixed"} {
		var got writer.Memory
		report := run(t, haul.Job{Reader: sqlite.Reader{Path: path, Table: "t", Columns: []string{"n"}, SplitKey: key}, Writer: &got, Workers: 2})
		seen := map[haul.Value]bool{}
		for _, record := range got.Records() {
			seen[record[0]] = true
		}
		if len(seen) != rows || report.Read != rows || report.Streams[0].Splits < 2 {
			t.Errorf("by %q: got %d rows, %d of them distinct, in %d splits", key, report.Read, len(seen), report.Streams[0].Splits)
		}
	}
}

func TestCopyWithinOneFile(t *testing.T) {
	path, db := newDatabase(t, `CREATE TABLE "a ""b" (id INTEGER PRIMARY KEY, "order" TEXT); CREATE TABLE t (id, "order");
		WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 4000) INSERT INTO "a ""b" SELECT n, hex(zeroblob(1000)) FROM s`)
	run(t, haul.Job{Reader: sqlite.Reader{Path: path, Table: `"a ""b"`, Columns: []string{"id", "order"}}, Writer: sqlite.Writer{Path: path, Table: "t"}, Workers: 4})
	wantRows(t, db, `SELECT COUNT(*) FROM t JOIN "a ""b" USING (id, "order")`, "[[4000]]")
}

func TestMistakesFailBeforeTheTargetIsTouched(t *testing.T) {
	path, db := newDatabase(t, "CREATE TABLE s (id, v); CREATE TABLE t (id, v); INSERT INTO s VALUES (1, 1); INSERT INTO t VALUES (7, 7)")
	for want, mistake := range map[string]func(*sqlite.Reader, *sqlite.Writer){
		"readonly database": func(_ *sqlite.Reader, w *sqlite.Writer) {
			w.Session, w.Before = []string{"PRAGMA query_only = 1"}, []string{"nonsense"}
		},
		"no such file":                          func(r *sqlite.Reader, _ *sqlite.Writer) { r.Path += "x" },
		"reader: there is no table nope":        func(r *sqlite.Reader, _ *sqlite.Writer) { r.Table = "nope" },
		"writer: there is no table nope":        func(_ *sqlite.Reader, w *sqlite.Writer) { w.Table = "nope" },
		`no such column: "nope"`:                func(r *sqlite.Reader, _ *sqlite.Writer) { r.Columns = []string{"id", `"nope"`} },
		"no column nope; the columns are id, v": func(_ *sqlite.Reader, w *sqlite.Writer) { w.Columns = []string{"id", "nope"} },
		"the source has 1 columns":              func(r *sqlite.Reader, w *sqlite.Writer) { r.Columns, w.Columns = []string{"id"}, []string{"*"} },
	} {
		r, w := sqlite.Reader{Path: path, Table: "s"}, sqlite.Writer{Path: path, Table: "t", Before: []string{"DELETE FROM t"}}
		mistake(&r, &w)
		wantFailure(t, haul.Job{Reader: r, Writer: w}, want)
		wantRows(t, db, "SELECT * FROM t", "[[7 7]]")
	}
}

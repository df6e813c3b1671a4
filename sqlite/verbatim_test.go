package sqlite_test

import (
	"fmt"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/record"
	"github.com/rowhaul/haul/sqlite"
	"github.com/rowhaul/haul/transform"
)

func TestADateKeepsItsTextThroughExpressionsAndShards(t *testing.T) {
	// A TIMESTAMPTZ gives the job's zone to the two that have none.
	for declared, want := range map[string]string{"DATETIME": "[[9 9]]", "TIMESTAMPTZ": "[[9 7]]"} {
		path, db := newDatabase(t, `CREATE TABLE s (at DATETIME); INSERT INTO s VALUES `+oneMoment+`, ('2024-01-02 03:04:05 UTC'), ('2024-01-02T03:04'), ('2024-01-02');
			CREATE TABLE words (at TEXT); INSERT INTO words SELECT * FROM s WHERE rowid > 4;
			CREATE TABLE moments (at TIMESTAMPTZ); INSERT INTO moments SELECT * FROM words;
			CREATE VIEW rest AS SELECT * FROM s WHERE rowid <= 4; CREATE VIEW v AS SELECT max(at) at FROM s GROUP BY rowid;
			CREATE TABLE t (at `+declared+` NOT NULL PRIMARY KEY)`)
		for _, r := range []sqlite.Reader{
			{Query: "SELECT coalesce(at, at) FROM s"}, {Query: "SELECT NULL WHERE 0 UNION ALL SELECT at FROM s"}, {Table: "v"},
			{Query: "SELECT at FROM words UNION ALL SELECT at FROM rest"},
			{Shards: []sqlite.Shard{{Table: "rest"}, {Table: "words"}}}, {Shards: []sqlite.Shard{{Table: "moments"}, {Table: "rest"}}},
		} {
			for _, mode := range []sqlite.Mode{sqlite.Insert, sqlite.Update} {
				execute(t, db, "DELETE FROM t")
				r.Path = path
				run(t, haul.Job{Reader: r, Writer: sqlite.Writer{Path: path, Table: "t", Mode: mode}, Zone: east, Verify: true})
				wantRows(t, db, "SELECT count(*), count(s.at) FROM t LEFT JOIN s USING (at)", want)
			}
		}
	}
}

func TestTextThatIsNoDateOfItsColumnIsConvertedOrBad(t *testing.T) {
	notation, err := record.NewNotation(record.Spellings{Date: "yyyy-dd-MM", Extra: []string{"dd/MM/yyyy"}})
	if err != nil {
		t.Fatal(err)
	}
	path, db := newDatabase(t, `CREATE TABLE s (id INT, day TEXT); CREATE TABLE t (id INT, day DATE); INSERT INTO s VALUES
		(1, '2024-02-01'), (2, '02/01/2024'), (3, '2024-01-02T00:00:00Z'), (4, '2024-01-02 03:04:05'), (5, 'soon')`)
	_, rejected := runLeniently(t, haul.Job{Reader: sqlite.Reader{Path: path, Table: "s"}, Writer: sqlite.Writer{Path: path, Table: "t"},
		Notation: notation, Zone: east, Verify: true})
	wantRows(t, db, "SELECT day || '' FROM t ORDER BY id", "[[2024-01-02] [2024-01-02] [2024-01-02T00:00:00Z]]")
	if got := fmt.Sprint(rejected); got != "[4:day 5:day]" {
		t.Errorf("the bad rows are %s", got)
	}
}

func TestAFilterSeesTheDatesOfUnlikeShards(t *testing.T) {
	path, db := newDatabase(t, `CREATE TABLE a (at DATE); CREATE TABLE b (at DATETIME); CREATE TABLE t (at DATETIME);
		INSERT INTO a VALUES ('2024-01-02'), ('2024-01-03'); INSERT INTO b VALUES ('2024-01-02T09:00'), ('2024-01-02 10:00:00 +0000 UTC')`)
	run(t, haul.Job{Reader: sqlite.Reader{Path: path, Shards: []sqlite.Shard{{Table: "a"}, {Table: "b"}}},
		Transforms: []haul.Transform{transform.DropIf("at", "<", "2024-01-02 09:30:00")}, Writer: sqlite.Writer{Path: path, Table: "t"}, Verify: true})
	wantRows(t, db, "SELECT at || '' FROM t ORDER BY 1", "[[2024-01-02 10:00:00 +0000 UTC] [2024-01-03]]")
}

func TestAKeyOfAnyStorageClassIsVerified(t *testing.T) {
	for _, declared := range []string{"DATETIME", "DATE", "TIME", "TIMESTAMPTZ", "INT", "REAL", "DECIMAL(9,2)", "BOOL", "TEXT", "BLOB", "UUID", ""} {
		t.Run(declared, func(t *testing.T) {
			path, db := newDatabase(t, fmt.Sprintf(`CREATE TABLE s (k %s NOT NULL PRIMARY KEY); CREATE TABLE t (k %[1]s NOT NULL PRIMARY KEY);
				INSERT INTO s VALUES (x'6162'), ('ab'), (x'6364'), (x'ff00'), (x''), (x'37'), (x'323032342d30312d3032'), (CAST(x'fe' AS TEXT)), (1), (2460311.5), (1e100)`, declared))
			for range 2 {
				run(t, haul.Job{Reader: sqlite.Reader{Path: path, Table: "s"}, Writer: sqlite.Writer{Path: path, Table: "t", Mode: sqlite.Update}, Verify: true})
			}
			wantRows(t, db, "SELECT count(*), count(s.k) FROM t LEFT JOIN s USING (k)", "[[11 11]]")
		})
	}
}

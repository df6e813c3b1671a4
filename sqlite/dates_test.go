package sqlite_test

import (
	"database/sql"
	"fmt"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/sqlite"
	"github.com/rowhaul/haul/state"
	"github.com/rowhaul/haul/transform"
)

var east = time.FixedZone("", 8*3600)

// oneMoment has the ways in which programs store 2024-01-02 03:04:05 UTC.
const oneMoment = `('2024-01-02T03:04:05Z'), ('2024-01-02T03:04:05.000Z'), ('2024-01-02 03:04:05+00:00'), ('2024-01-02T05:04:05+02:00'),
	('2024-01-02 03:04:05 +0000 UTC'), ('2024-01-02 11:04:05 +0800 CST m=+0.001')`

func TestEverySpellingOfAMomentIsThatMoment(t *testing.T) {
	for _, declared := range []string{"DATETIME", "TIMESTAMP", "TIMESTAMPTZ"} {
		from, _ := newDatabase(t, "CREATE TABLE s (at "+declared+"); INSERT INTO s VALUES "+oneMoment)
		for _, transforms := range [][]haul.Transform{nil, {transform.Func(func(r haul.Record) (haul.Record, error) { return r, nil })}} {
			to, db := newDatabase(t, "CREATE TABLE t (at TIMESTAMP WITH TIME ZONE)")
			if declared == "TIMESTAMPTZ" {
				continue // a like column gets the text
			}
			run(t, haul.Job{Reader: sqlite.Reader{Path: from, Query: "SELECT at FROM s ORDER BY 1; -- all"}, Transforms: transforms,
				Writer: sqlite.Writer{Path: to, Table: "t"}, Zone: east, Verify: true})
			wantRows(t, db, "SELECT unixepoch(at), count(*) FROM t GROUP BY 1", "[[1704164645 6]]")
		}
	}
}

func TestALikeColumnGetsADatesOwnText(t *testing.T) {
	for _, declared := range []string{"DATE", "TIME", "DATETIME", "TIMESTAMPTZ"} {
		for _, mode := range []sqlite.Mode{sqlite.Insert, sqlite.Replace} {
			path, db := newDatabase(t, fmt.Sprintf(`CREATE TABLE s (at %s PRIMARY KEY, n INT DEFAULT 1); CREATE TABLE t (at %[1]s NOT NULL PRIMARY KEY, n INT);
				INSERT INTO s (at) VALUES %s, ('2024-01-02'), ('2024-01-02T03:04'), ('3:04'), ('soon'), (1704164645)`, declared, oneMoment))
			job := haul.Job{Reader: sqlite.Reader{Path: path, Table: "s"}, Transforms: []haul.Transform{transform.DropIf("n", ">", "1")},
				Writer: sqlite.Writer{Path: path, Table: "t", Mode: mode}, Zone: east, Verify: true}
			run(t, job)
			if mode == sqlite.Replace {
				run(t, job)
			}
			wantRows(t, db, "SELECT count(*), count(s.at) FROM t LEFT JOIN s USING (at)", "[[11 11]]")
		}
	}
}

func TestAFilterSeesTheDateAndTheTargetGetsItsText(t *testing.T) {
	path, db := newDatabase(t, `CREATE TABLE s (at DATETIME); CREATE TABLE t (at DATETIME);
		INSERT INTO s VALUES ('2024-01-02T09:00'), ('2024-01-02 10:00:00 +0000 UTC')`)
	run(t, haul.Job{Reader: sqlite.Reader{Path: path, Table: "s"}, Transforms: []haul.Transform{transform.DropIf("at", "<", "2024-01-02 09:30:00")},
		Writer: sqlite.Writer{Path: path, Table: "t"}, Verify: true})
	wantRows(t, db, "SELECT at || '' FROM t", "[[2024-01-02 10:00:00 +0000 UTC]]")
}

func execute(t *testing.T, db *sql.DB, statement string) {
	t.Helper()
	if _, err := db.ExecContext(t.Context(), statement); err != nil {
		t.Fatal(err)
	}
}

func TestACursorOnTwoClocksIsRefused(t *testing.T) {
	for _, c := range []struct{ declared, first, then string }{
		{"DATETIME", "+00:00", ""}, {"DATETIME", "", "+00:00"}, {"DATETIME", "+00:00", "Z"}, {"DATETIME", "Z", "+00:00"},
		{"TIMESTAMPTZ", "Z", ""}, {"TIMESTAMPTZ", "", "+00:00"},
	} {
		for _, zone := range []*time.Location{east, time.FixedZone("", -5*3600), time.UTC} {
			path, db := newDatabase(t, fmt.Sprintf(`CREATE TABLE s (id INTEGER PRIMARY KEY, at %s); CREATE TABLE t (id INT, at %[1]s);
				INSERT INTO s VALUES (1, '2024-01-02 10:00:00%s')`, c.declared, c.first))
			job := haul.Job{Reader: sqlite.Reader{Path: path, Table: "s"}, Writer: sqlite.Writer{Path: path, Table: "t"},
				State: new(state.Memory), Incremental: haul.Incremental{Column: "at"}, Zone: zone}
			run(t, job)
			// The last row must not hide the doubt about the one before it.
			execute(t, db, fmt.Sprintf("INSERT INTO s VALUES (2, '2024-01-02 11:00:00%s'), (3, '2024-02-02 10:00:00%s')", c.then, c.first))
			if zone != time.UTC {
				wantFailure(t, job, "set the job's time zone to UTC")
				continue
			}
			run(t, job)
			wantRows(t, db, "SELECT group_concat(id ORDER BY id) FROM t", "[[1,2,3]]")
		}
	}
}

func TestACursorMayHaveChangedItsClockLongAgo(t *testing.T) {
	for _, c := range [][2]string{{"", "+00:00"}, {"+00:00", ""}, {"Z", "+02:00"}} {
		path, db := newDatabase(t, fmt.Sprintf(`CREATE TABLE s (id INTEGER PRIMARY KEY, at DATETIME); CREATE TABLE t (id INT, at DATETIME);
			INSERT INTO s VALUES (1, '2023-01-02 10:00:00%s'), (2, '2024-01-02 10:00:00%s')`, c[0], c[1]))
		job := haul.Job{Reader: sqlite.Reader{Path: path, Table: "s"}, Writer: sqlite.Writer{Path: path, Table: "t"},
			State: new(state.Memory), Incremental: haul.Incremental{Column: "at"}, Zone: east}
		run(t, job)
		execute(t, db, "INSERT INTO s VALUES (3, '2024-01-02 11:00:00"+c[1]+"')")
		run(t, job)
		wantRows(t, db, "SELECT group_concat(id ORDER BY id) FROM t", "[[1,2,3]]")
	}
}

func TestACursorWithOffsetsPassesTheHourThatRepeats(t *testing.T) {
	newYork, err := time.LoadLocation("America/New_York")
	if err != nil {
		t.Fatal(err)
	}
	path, db := newDatabase(t, "CREATE TABLE s (id INTEGER PRIMARY KEY, at DATETIME); CREATE TABLE t (id INT, at DATETIME)")
	job := haul.Job{Reader: sqlite.Reader{Path: path, Table: "s"}, Writer: sqlite.Writer{Path: path, Table: "t"},
		State: new(state.Memory), Incremental: haul.Incremental{Column: "at"}, Zone: newYork}
	for _, change := range []string{
		"INSERT INTO s VALUES (1, '2024-11-02 12:00:00'), (2, '2024-11-02 13:00:00')", // the watermark begins as a reading
		"DELETE FROM s; INSERT INTO s VALUES (3, '2024-11-03 05:50:00+00:00')",
		"INSERT INTO s VALUES (4, '2024-11-03 01:10:00-05:00')",
		"DELETE FROM s",
		"INSERT INTO s VALUES (5, '2024-11-03 06:20:00+00:00')",
	} {
		execute(t, db, change)
		run(t, job)
	}
	wantRows(t, db, "SELECT group_concat(id ORDER BY id) FROM t", "[[1,2,3,4,5]]")
}

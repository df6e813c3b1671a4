package mysql_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/mysql"
	"github.com/rowhaul/haul/state"
	"github.com/rowhaul/haul/writer"
)

// stampAt adds rows whose id is their moment.
func stampAt(db *mysqltest.DB, moments ...int) {
	for _, moment := range moments {
		db.Exec("SET time_zone = '+00:00'", fmt.Sprintf("INSERT INTO t VALUES (%d, FROM_UNIXTIME(%[1]d.75))", moment))
	}
}

func TestAWallClockTimestampKeepsItsMoment(t *testing.T) {
	jobZone := time.FixedZone("", 8*3600)
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		db.Exec("CREATE TABLE t (id BIGINT PRIMARY KEY, at TIMESTAMP(2) NULL)", "INSERT INTO t VALUES (0, NULL)")
		stampAt(db, summerStarts-1, summerStarts, summerEnds-3601, summerEnds-1800, summerEnds-1, summerEnds, summerEnds+1800, summerEnds+3600)
		for _, session := range []string{"SET time_zone = SYSTEM", "SET time_zone = '-05:30'", berlinOf2024(t, db)} {
			shown := map[string]string{}
			db.Exec(session, "DROP TABLE IF EXISTS shown", "CREATE TABLE shown AS SELECT id, CAST(at AS DATETIME(2)) AS at FROM t")
			for _, r := range []mysql.Reader{
				{Query: "SELECT id, at FROM shown"}, {Table: "t"}, {Table: "t", Columns: []string{"id", "at AS renamed"}},
				{Query: "SELECT * FROM t ORDER BY 2 DESC"}, {Query: "SELECT a.id, b.at x FROM t a JOIN t b USING (id) -- both"},
			} {
				r.DSN, r.WallClock, r.Session = db.DSN, true, []string{session}
				var got writer.Memory
				run(t, haul.Job{Reader: r, Writer: &got, Zone: jobZone})
				equal(t, len(got.Records()), 9)
				schema, err := r.Schema(t.Context())
				plain := len(shown) == 0
				equal(t, fmt.Sprint(len(schema), schema[1].Zoned, err), fmt.Sprint(2, !plain, nil))
				for _, record := range got.Records() {
					id, at := record[0].String(), record[1]
					if plain {
						shown[id] = at.String()
					} else if !at.IsNull() {
						instant, _ := at.Convert(haul.KindInstant, jobZone)
						moment, _ := instant.Time()
						equal(t, fmt.Sprint(moment.Unix(), " ", at), id+" "+shown[id])
					}
				}
			}
		}
	})
}

func TestAnIncrementDoesNotSkipTheRepeatedHour(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		session := berlinOf2024(t, db)
		for _, r := range []mysql.Reader{{Table: "t"}, {Query: "SELECT id, at FROM t"}, {Query: "SELECT id, at FROM t LIMIT 99"}} {
			db.Exec("DROP TABLE IF EXISTS t, copy", "CREATE TABLE t (id BIGINT PRIMARY KEY, at TIMESTAMP(2) NULL, KEY (at))", "CREATE TABLE copy (id BIGINT, at DATETIME(2))")
			r.DSN, r.WallClock, r.Session = db.DSN, true, []string{session}
			job := haul.Job{Reader: r, Writer: mysql.Writer{DSN: db.DSN, Table: "copy"}, State: new(state.Memory), Incremental: haul.Incremental{Column: "at", Overlap: time.Second}}
			for _, after := range []int{-86400, -600, 600, 1200, 7200} {
				stampAt(db, summerEnds+after)
				equal(t, run(t, job).Written, 1)
			}
			equal(t, db.Value("SELECT COUNT(*), COUNT(DISTINCT id) FROM copy"), "5|5")
		}
	})
}

func TestTheClockAllowsForAChangeOfZone(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		db.Exec("CREATE TABLE t (wall DATETIME, at TIMESTAMP NULL)", "CREATE VIEW v AS SELECT * FROM t", "INSERT INTO t (wall) VALUES ('2024-10-27 02:49:00')")
		session := []string{berlinOf2024(t, db), fmt.Sprint("SET timestamp = ", summerEnds-600)} // the clocks show 02:50
		for _, c := range []struct{ table, cursor, want string }{{"t", "wall", "01:50"}, {"t", "at", "00:50"}, {"v", "at", "23:50"}} {
			r, err := mysql.Reader{DSN: db.DSN, Table: c.table, WallClock: true, Session: session}.StartReader(t.Context(), haul.Env{Workers: 1, Zone: time.UTC})
			if err != nil {
				t.Fatal(err)
			}
			_, maxErr := r.(haul.MaxFinder).Max(t.Context(), c.cursor)
			h, err := r.(connector.HorizonFinder).Horizon(t.Context(), c.cursor)
			now, _ := h.Now.Time()
			equal(t, fmt.Sprint(now.UTC().Format("15:04 "), maxErr, err, r.Close(t.Context())), c.want+" <nil> <nil> <nil>")
		}
	})
}

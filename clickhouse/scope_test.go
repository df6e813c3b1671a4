package clickhouse_test

import (
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/clickhouse"
	"github.com/rowhaul/haul/internal/test/clickhousetest"
	"github.com/rowhaul/haul/state"
)

// withAndWithoutState runs a test on a table that is partitioned by the day in n.
func withAndWithoutState(t *testing.T, test func(*testing.T, *database, func(clickhouse.Writer, ...any) error)) {
	for name, resumable := range map[string]bool{"direct": false, "staged": true} {
		t.Run(name, func(t *testing.T) {
			db := clickhousetest.Native(t)
			db.Exec("CREATE TABLE t (n Int64) ENGINE MergeTree PARTITION BY n ORDER BY n", "INSERT INTO t VALUES (1)")
			test(t, db, func(w clickhouse.Writer, days ...any) error {
				var rows []haul.Record
				for _, day := range days {
					rows = append(rows, haul.Row(day))
				}
				w.DSN = db.DSN
				job := haul.Job{Reader: loose(rows...), Writer: w}
				if resumable {
					job.State = new(state.Memory)
				}
				_, err := haul.Run(t.Context(), job)
				return err
			})
		})
	}
}

func TestADroppedPartitionIsCounted(t *testing.T) {
	for _, partition := range []string{"20250115", "'20250115'", "ID '20250115'", "tuple(20250115)"} {
		withAndWithoutState(t, func(t *testing.T, db *database, load func(clickhouse.Writer, ...any) error) {
			w := clickhouse.Writer{Table: "t", Before: []string{"ALTER TABLE t DROP PARTITION " + partition}}
			for range 2 {
				if err := load(w, 20250115); err != nil {
					t.Fatal(partition, err)
				}
			}
			equal(t, numbers(db), "1 20250115")
			wantError(t, load(w, 20250114, 20250115), "outside")
		})
	}
}

func TestRowsOutsideTheDayAreNotHandedOn(t *testing.T) {
	withAndWithoutState(t, func(t *testing.T, db *database, load func(clickhouse.Writer, ...any) error) {
		db.Exec("CREATE TABLE s AS t")
		w := clickhouse.Writer{Table: "s", Before: truncate, After: []string{"ALTER TABLE t DELETE WHERE n = 20250115", "INSERT INTO t SELECT * FROM s"}}
		wantError(t, load(w, 20250114, 20250115), "1 of the 2 rows")
		if err := load(w, 20250115); err != nil {
			t.Fatal(err)
		}
		equal(t, numbers(db), "1 20250115")
	})
}

func TestAPartitionIsSwappedOnlyIfItTakesAllTheStagedRows(t *testing.T) {
	db := clickhousetest.Native(t)
	db.Exec("CREATE TABLE t (n Int64) ENGINE MergeTree PARTITION BY intDiv(n, 10) ORDER BY n", "CREATE TABLE s AS t",
		"CREATE TABLE src (n Int64) ENGINE MergeTree ORDER BY n")
	job := haul.Job{
		Reader: clickhouse.Reader{DSN: db.DSN, Table: "src"}, State: new(state.Memory), Incremental: haul.Incremental{Column: "n"},
		Writer: clickhouse.Writer{DSN: db.DSN, Table: "s", Before: truncate, After: []string{"ALTER TABLE t REPLACE PARTITION 20250115 FROM s"}},
	}
	for _, n := range []string{"202501150", "202501151"} {
		db.Exec("INSERT INTO src SELECT " + n)
		run(t, job)
	}
	equal(t, numbers(db), "202501150 202501151")
	db.Exec("INSERT INTO src SELECT 202501160")
	_, err := haul.Run(t.Context(), job)
	wantError(t, err, "1 of the 3 rows", "would be lost")
}

package postgres_test

import (
	"fmt"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/test/postgrestest"
	"github.com/rowhaul/haul/postgres"
	"github.com/rowhaul/haul/writer"
)

// orders has a table a with a column of each kind, and an empty twin b.
func orders(t testing.TB, rows int) *postgrestest.DB {
	db := postgrestest.New(t)
	db.Exec(fmt.Sprintf(`CREATE TABLE a AS SELECT n AS id, n * 7919::bigint AS l, (n / 7.0)::real AS r, n / 7.0::float8 AS f, (n / 7.0)::numeric(12,2) AS price,
		md5(n::text)::varchar(40) AS s, decode(md5(n::text), 'hex') AS b, n %% 2 = 0 AS flag, date '2000-01-01' + n %% 9000 AS d, time '0:00' + n * interval '1 ms' AS t,
		to_timestamp(n)::timestamp AS dt, to_timestamp(n / 8.0) AS ts, md5(n::text)::uuid AS u, jsonb_build_object('n', n) AS j, ARRAY[n] AS list
		FROM generate_series(1, %d) n`, rows), "CREATE TABLE b (LIKE a, PRIMARY KEY (id))")
	return db
}

func copyOrders(db *postgrestest.DB, mode postgres.Mode) haul.Job {
	return haul.Job{Reader: postgres.Reader{DSN: db.DSN, Table: "a"}, Writer: postgres.Writer{DSN: db.DSN, Table: "b", Mode: mode, Before: []string{"TRUNCATE b"}}}
}

func TestRowsCostNoAllocation(t *testing.T) {
	const rows = 30_000
	job := copyOrders(orders(t, rows), postgres.Insert)
	if total := testing.AllocsPerRun(1, func() { run(t, job) }); total > rows/2 {
		t.Errorf("%v allocations for %d rows", total, rows)
	}
}

func BenchmarkCopy(b *testing.B) {
	const rows = 200_000
	db := orders(b, rows)
	for name, job := range map[string]haul.Job{
		"read":   {Reader: postgres.Reader{DSN: db.DSN, Table: "a"}, Writer: writer.Discard{}},
		"insert": copyOrders(db, postgres.Insert), "update": copyOrders(db, postgres.Update),
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				run(b, job)
			}
			b.ReportMetric(float64(rows*b.N)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}

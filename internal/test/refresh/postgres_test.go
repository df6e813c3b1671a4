package refresh

import (
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/test/postgrestest"
	"github.com/rowhaul/haul/postgres"
)

func TestPostgreSQLKnowsTheKeysOfPartitions(t *testing.T) {
	t.Parallel()
	postgrestest.New(t).Needs("12", "keys to partitioned tables")
	for _, pair := range [][2]string{{"whole", "part"}, {"part", "whole"}} {
		s, referenced, written := postgresStore(t), pair[0], pair[1]
		s.exec("CREATE TABLE whole (id int PRIMARY KEY, v int) PARTITION BY RANGE (id)", "CREATE TABLE part PARTITION OF whole FOR VALUES FROM (0) TO (99)",
			"CREATE TABLE note (id int REFERENCES "+referenced+" ON DELETE CASCADE)", "INSERT INTO whole VALUES (1, 0), (2, 0)", "INSERT INTO note VALUES (1), (2)")
		for _, o := range []options{refresh, mirror} {
			s.run(haul.Job{Reader: generation(2, 1), Writer: s.writer(written, o)})
			s.fail(haul.Job{Reader: generation(1, 2), Writer: s.writer(written, o)}, "would refer to no row")
		}
		s.fail(haul.Job{Reader: generation(2, 1), Writer: s.writer(written, options{before: []string{"TRUNCATE @table"}})}, "cannot truncate")
		s.want("SELECT * FROM note", "1", "2")
	}
}

func TestPostgreSQLRefusesToRefreshAParentBesideItsChild(t *testing.T) {
	t.Parallel()
	s := postgresStore(t)
	s.exec("CREATE TABLE t (id int, v int)", "CREATE TABLE kid () INHERITS (t)")
	both := func(o options) haul.Job {
		return haul.Job{Streams: []haul.Stream{{Reader: generation(1, 1), Writer: s.writer("kid", o)}, {Reader: generation(1, 2), Writer: s.writer("t", o)}}}
	}
	s.fail(both(refresh), "would undo the other")
	s.fail(both(mirror), "would undo the other")
}

func TestPostgreSQLDoesNotCascadeToRowsThatAreHidden(t *testing.T) {
	t.Parallel()
	db := postgrestest.Direct(t)
	db.Needs("9.5", "row security")
	db.Exec("CREATE TABLE t (id int PRIMARY KEY, v int)", "CREATE TABLE note (id int REFERENCES t ON DELETE CASCADE)",
		"INSERT INTO t VALUES (1, 0), (2, 0)", "INSERT INTO note VALUES (2)", "ALTER TABLE note ENABLE ROW LEVEL SECURITY")
	w := postgres.Writer{DSN: db.DSN, Table: "t", Mode: postgres.Refresh, Session: []string{db.Role("ALL")}}
	db.Exec("GRANT CREATE ON SCHEMA " + db.Schema + " TO " + db.Schema)
	if _, err := haul.Run(t.Context(), haul.Job{Reader: generation(2, 1), Writer: w}); err != nil {
		t.Error(err)
	}
	if _, err := haul.Run(t.Context(), haul.Job{Reader: generation(1, 2), Writer: w}); err == nil {
		t.Error("a parent of hidden rows was deleted")
	}
	db.Want("SELECT * FROM note", "2")
}

package sqlcore_test

import (
	"strings"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
	"github.com/rowhaul/haul/postgres"
)

func TestRowsThatTheLoginCannotSeeAreRefused(t *testing.T) {
	s := newStore(t, "postgres")
	s.exec("CREATE TABLE guarded AS SELECT generate_series(1, 3) n", "ALTER TABLE guarded ENABLE ROW LEVEL SECURITY", "CREATE POLICY odd ON guarded USING (n = 2)",
		"CREATE VIEW v WITH (security_invoker) AS TABLE guarded", "CREATE TABLE t AS SELECT 9 AS n")
	dsn := s.postgresLogin("SELECT ON guarded, v")
	job := haul.Job{Writer: s.writer(sqlcore.Target{Shard: tableT, Before: []string{"TRUNCATE t"}})}
	for _, r := range []postgres.Reader{{Table: "guarded"}, {Table: "v"}, {Query: "SELECT n FROM v", Session: []string{"SET row_security = on"}}} {
		r.DSN = dsn
		job.Reader = r
		if _, err := haul.Run(t.Context(), job); err == nil || strings.Count(err.Error(), `"rowSecurity": true`) != 1 || !strings.Contains(err.Error(), `"guarded"`) {
			t.Errorf("got %v", err)
		}
		s.want("TABLE t", "9")
	}
	job.Reader = postgres.Reader{DSN: dsn, Table: "v", RowSecurity: true}
	run(t, job)
	s.want("TABLE t", "2")
	job.Reader = s.reader("guarded")
	run(t, job)
	s.want("TABLE t", "1 2 3")
}

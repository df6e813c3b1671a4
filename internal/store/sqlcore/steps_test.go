package sqlcore_test

import (
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
	"github.com/rowhaul/haul/state"
)

func TestAStatementThatFailedHalfwayIsNotRepeated(t *testing.T) {
	for _, statement := range []string{"INSERT INTO plain SELECT n, 1 FROM t ORDER BY n", "CALL halfway()"} {
		t.Run(statement[:4], func(t *testing.T) {
			eachStore(t, func(t *testing.T, s store) {
				s.exec("CREATE TABLE t (n INT)", "CREATE TABLE plain (n INT, k INT UNIQUE) ENGINE MyISAM",
					"CREATE PROCEDURE halfway() BEGIN INSERT INTO plain VALUES (1, NULL); COMMIT; DELETE FROM absent; END")
				job := haul.Job{Reader: numbers(1, 2), Writer: s.writer(sqlcore.Target{Shard: tableT, After: []string{statement}}), State: new(state.Memory)}
				wantFailure(t, job, "statement 1 after the load: ")
				s.exec("UPDATE plain SET k = NULL")
				wantFailure(t, job, "may have taken effect")
				s.want("SELECT n FROM plain", "1")
			}, "mysql", "mariadb")
		})
	}
}

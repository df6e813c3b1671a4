package datax_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/datax"
	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/internal/test/postgrestest"
	"github.com/rowhaul/haul/internal/test/testenv"
	"github.com/rowhaul/haul/mysql"
	"github.com/rowhaul/haul/state"
)

// copyIncrementally runs a job file again and again, from a table t that it fills to a table with no key.
func copyIncrementally(t *testing.T, plugin, login, url, cursorType string, exec func(...string), value func(string) string) {
	exec("CREATE TABLE t (id INT PRIMARY KEY, at "+cursorType+" NULL)", "CREATE TABLE plain (id INT, at "+cursorType+" NULL)")
	parameter := `{%s, "column": ["*"], "connection": [{"jdbcUrl": %s, "table": [%q]}]%s}`
	text := jobText(plugin+"reader", fmt.Sprintf(parameter, login, `["`+url+`"]`, "t", `, "snapshot": true`), plugin+"writer", fmt.Sprintf(parameter, login, `"`+url+`"`, "plain", ""))
	text = strings.Replace(text, `{"reader"`, `{"incremental": {"column": "at", "overlapSeconds": 60}, "reader"`, 1)
	dir := state.Dir(t.TempDir())
	load := func() haul.Report {
		file := parseJob(t, text, datax.Options{Strict: true})
		file.Job.State = dir
		return runJob(t, file)
	}
	for _, step := range []struct {
		rows            string
		written, reread int64
	}{
		{"(1, '2020-01-01'), (2, '2021-01-01 10:00:00.5'), (3, NULL)", 3, 2},
		{"(4, '2021-01-01 10:00:00.5'), (5, '2021-01-01 09:59:30'), (6, '2022-01-01')", 3, 2},
		{"(7, NULL)", 1, 3},
	} {
		exec("INSERT INTO t VALUES " + step.rows)
		if got := load().Written; got != step.written {
			t.Errorf("after %s: wrote %d, want %d", step.rows, got, step.written)
		}
		// Another test's open transaction may hold the watermark back for a while.
		testenv.Eventually(t, "a run that reads only the overlap and the NULLs", func() bool { return load().Read == step.reread })
	}
	if got := value("SELECT COUNT(*), COUNT(DISTINCT id) FROM plain"); got != "7|7" {
		t.Errorf("the target counts %s", got)
	}
}

func TestIncrementalSQLJobs(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		login := fmt.Sprintf(`"username": %q, "password": %q`, db.User, db.Password)
		copyIncrementally(t, "mysql", login, "jdbc:mysql://"+db.Addr+"/"+db.Name, "TIMESTAMP(6)", db.Exec, db.Value)
	})
	t.Run("postgres", func(t *testing.T) {
		db := postgrestest.New(t)
		login := fmt.Sprintf(`"username": %q, "password": %q`, db.User, db.Password)
		copyIncrementally(t, "postgresql", login, "jdbc:postgresql://"+db.Addr+"/"+db.Database+"?socketTimeout=600&currentSchema="+db.Schema, "timestamptz", db.Exec, db.Value)
	})
}

func TestMySQLGateInAJobFile(t *testing.T) {
	with := func(gate string) string {
		return strings.Replace(incrementalJob, `"where"`, `"snapshot": true, "gate": `+gate+`, "where"`, 1)
	}
	text := with(`{"maxThreadsRunning": 40, "maxLagSeconds": 5, "replicas": ["jdbc:mysql://127.0.0.1:2"]}`)
	r := parseJob(t, text, datax.Options{Strict: true}).Job.Streams[0].Reader.(mysql.Reader)
	want := mysql.Gate{MaxThreadsRunning: 40, MaxLag: 5 * time.Second, Replicas: []string{"u:first@tcp(127.0.0.1:2)/?tls=preferred"}}
	if !r.Snapshot || !reflect.DeepEqual(r.Gate, want) {
		t.Errorf("got %+v, and snapshot %t", r.Gate, r.Snapshot)
	}
	wantLoadError(t, with(`{"replicas": ["jdbc:mysql://127.0.0.1:2"]}`), datax.Options{}, "gate: needs")
}

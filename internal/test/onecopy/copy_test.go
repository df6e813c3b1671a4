package onecopy_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/cli"
	"github.com/rowhaul/haul/internal/test/mysqltest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func runScripts(t *testing.T, db *mysqltest.DB, names ...string) {
	t.Helper()
	for _, name := range names {
		text, err := os.ReadFile(filepath.Join("testdata", name+".sql"))
		must(t, err)
		db.Exec(strings.Split(strings.TrimSuffix(string(text), ";\n"), ";\n\n")...)
	}
}

// line runs one command, and returns its report.
func line(t *testing.T, wantCode int, args ...string) (report haul.Report, said string) {
	t.Helper()
	var stdout, stderr bytes.Buffer
	command := cli.Command{Stdout: &stdout, Stderr: &stderr, LookupEnv: func(name string) (string, bool) {
		value, set := map[string]string{"HAUL_SOURCE_PASSWORD": "haul-secret", "HAUL_TARGET_PASSWORD": "haul-secret"}[name]
		return value, set
	}}
	args = append(args, "--report", "-", "--rejects", filepath.Join(t.TempDir(), "rejects"))
	if code := command.Run(t.Context(), args...); code != wantCode {
		t.Fatalf("haul %s exited with %d, want %d:\n%s", strings.Join(args, " "), code, wantCode, &stderr)
	}
	must(t, json.Unmarshal(stdout.Bytes(), &report))
	return report, stderr.String()
}

func TestAWholeDatabaseIsCopiedInOneLineAndKeptUpToDate(t *testing.T) {
	for name, open := range map[string]func(*testing.T) target{
		"mysql":      func(t *testing.T) target { return mysqlTarget(t, mysqltest.MySQL(t)) },
		"mariadb":    func(t *testing.T) target { return mysqlTarget(t, mysqltest.MariaDB(t)) },
		"postgres":   postgresTarget,
		"clickhouse": clickhouseTarget,
		"sqlite":     sqliteTarget,
		"hdfs":       orcTarget,
		"own schema": func(t *testing.T) target {
			db := mysqltest.MySQL(t)
			runScripts(t, db, "schema")
			return mysqlTarget(t, db)
		},
		"own schema and triggers": func(t *testing.T) target {
			db := mysqltest.MySQL(t)
			runScripts(t, db, "schema", "triggers")
			to := mysqlTarget(t, db)
			to.args = append(to.args, "--exclude", "book_text") // the triggers fill it
			return to
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source := mysqltest.MySQL(t)
			source.Needs(mysqltest.Windows) // which came with WITH
			to := open(t)
			runScripts(t, source, "schema", "triggers", "rows")
			copying := func(more ...string) []string {
				return slices.Concat([]string{"copy", mysqlURL(source)}, to.args, []string{"--tables", "*"}, more)
			}

			line(t, 0, copying()...)
			wantSame(t, "the first copy", source, to)
			if _, said := line(t, 1, copying()...); !strings.Contains(said, "--mode") {
				t.Errorf("a target with rows: %s", said)
			}
			wantSame(t, "a refusal", source, to)

			runScripts(t, source, "first-night")
			line(t, 0, copying("--mode", "refresh", "--verify")...)
			wantSame(t, "a refresh", source, to)
			if to.onlyRefreshes {
				return
			}

			runScripts(t, source, "second-night")
			report, said := line(t, 0, copying("--mode", "mirror")...)
			wantSame(t, "a mirror", source, to)
			if report.Written > 20 || report.Deleted < 3 || report.Unchanged < 550 {
				t.Errorf("the mirror did more or less than what differs: %s", said)
			}
		})
	}
}

package onecopy_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rowhaul/haul/internal/test/mysqltest"
)

func csvTarget(t *testing.T) target {
	dir := t.TempDir()
	return target{args: []string{dir + "/", "--format", "csv"}, rows: func(string, []string) (rows [][]any) {
		names, err := filepath.Glob(filepath.Join(dir, "*.csv"))
		must(t, err)
		for _, name := range names {
			text, err := os.ReadFile(name)
			must(t, err)
			for _, row := range strings.Fields(string(text))[1:] {
				rows = append(rows, []any{row})
			}
		}
		return rows
	}}
}

func TestARefreshBetweenIncrementsDoublesNoRow(t *testing.T) {
	for name, open := range map[string]func(*testing.T) target{"postgres": postgresTarget, "clickhouse": clickhouseTarget, "sqlite": sqliteTarget, "csv": csvTarget} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source, to := mysqltest.MySQL(t), open(t)
			source.Exec("CREATE TABLE log (id INT NOT NULL)")
			whole := slices.Concat([]string{"copy", mysqlURL(source)}, to.args, []string{"--tables", "log"})
			nightly := slices.Concat(whole, []string{"--cursor", "id", "--state", t.TempDir()})
			for _, night := range []string{"INSERT INTO log VALUES (1)", "INSERT INTO log VALUES (2)", "DO 0"} {
				source.Exec(night)
				line(t, 0, nightly...)
			}
			source.Exec("INSERT INTO log VALUES (3)")
			line(t, 0, append(whole, "--mode", "refresh")...)
			if _, said := line(t, 1, nightly...); !strings.Contains(said, "since the last increment") {
				t.Error(said)
			}
			if rows := to.rows("log", []string{"id"}); len(rows) != 3 {
				t.Error(rows)
			}
		})
	}
}

func TestIncrementsGoByNameAfterAColumnIsAddedInTheMiddle(t *testing.T) {
	t.Parallel()
	source, to := mysqltest.MySQL(t), clickhouseTarget(t)
	source.Exec("CREATE TABLE log (id INT PRIMARY KEY, last INT NOT NULL)", "INSERT INTO log VALUES (1, 10)")
	nightly := slices.Concat([]string{"copy", mysqlURL(source)}, to.args, []string{"--tables", "log", "--cursor", "id", "--alter", "--state", t.TempDir()})
	line(t, 0, nightly...)
	source.Exec("ALTER TABLE log ADD middle INT AFTER id", "INSERT INTO log VALUES (2, 5, 20)")
	line(t, 0, nightly...)
	if got := fmt.Sprint(to.rows("log", []string{"id", "last"})); got != "[[1 10] [2 20]]" && got != "[[2 20] [1 10]]" {
		t.Error(got)
	}
}

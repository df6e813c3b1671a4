package onecopy_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/internal/test/testenv"
)

func csvTarget(t *testing.T) target {
	dir := t.TempDir()
	return target{args: []string{dir + "/", "--format", "csv"}, rows: func(string, []string) (rows [][]any) {
		names, err := filepath.Glob(filepath.Join(dir, "*.csv"))
		must(t, err)
		for _, name := range names {
			text, err := os.ReadFile(name)
			must(t, err)
			for _, row := range strings.Fields(string(text))[1:] { // after the header
				rows = append(rows, []any{row})
			}
		}
		return rows
	}}
}

func mongoTarget(t *testing.T) target {
	uri, name := "mongodb://"+testenv.Get(t, "MONGO_OPEN")+"/", "haul_"+rand.Text()
	client, err := mongo.Connect(options.Client().ApplyURI(uri))
	must(t, err)
	t.Cleanup(func() {
		ctx := context.WithoutCancel(t.Context())
		must(t, errors.Join(client.Database(name).Drop(ctx), client.Disconnect(ctx)))
	})
	return target{args: []string{uri + name}, rows: func(collection string, _ []string) [][]any {
		count, err := client.Database(name).Collection(collection).CountDocuments(t.Context(), bson.D{})
		must(t, err)
		return make([][]any, count)
	}}
}

func TestARefreshBetweenIncrementsDoublesNoRow(t *testing.T) {
	for name, open := range map[string]func(*testing.T) target{"postgres": postgresTarget, "clickhouse": clickhouseTarget, "sqlite": sqliteTarget, "csv": csvTarget, "mongo": mongoTarget} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source, to := mysqltest.MySQL(t), open(t)
			source.Exec("CREATE TABLE log (id INT NOT NULL)")
			whole := slices.Concat([]string{"copy", mysqlURL(source)}, to.args, []string{"--tables", "log"})
			nightly := slices.Concat(whole, []string{"--cursor", "id", "--state", t.TempDir()})
			for _, night := range []string{"DO 0", "DO 0", "INSERT INTO log VALUES (1)", "INSERT INTO log VALUES (2)", "DO 0"} {
				source.Exec(night)
				line(t, 0, nightly...)
			}
			source.Exec("INSERT INTO log VALUES (3)", "DELETE FROM log WHERE id = 1") // the count stays
			line(t, 0, append(whole, "--mode", "refresh")...)
			if _, said := line(t, 1, nightly...); !strings.Contains(said, "since the last increment") {
				t.Error(said)
			}
			if rows := to.rows("log", []string{"id"}); len(rows) != 2 {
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

func TestAnIncrementAfterAChangeOfTypeDoublesNoRow(t *testing.T) {
	for change, want := range map[string]int{"day DATETIME(3)": 1, "f DOUBLE": 1, "n DECIMAL(20,2)": 0} {
		t.Run(change, func(t *testing.T) {
			t.Parallel()
			source, to := mysqltest.MySQL(t), postgresTarget(t)
			source.Exec("CREATE TABLE log (id INT, day DATE, f FLOAT, n INT)", "INSERT INTO log VALUES (1, '2025-01-15', 0.1, 1)")
			nightly := slices.Concat([]string{"copy", mysqlURL(source)}, to.args, []string{"--tables", "log", "--cursor", "id", "--alter", "--state", t.TempDir()})
			line(t, 0, nightly...)
			source.Exec("ALTER TABLE log MODIFY " + change)
			_, said := line(t, want, nightly...)
			if rows := to.rows("log", []string{"id"}); len(rows) != 1 || want == 1 && !strings.Contains(said, "and is now a") {
				t.Error(rows, said)
			}
		})
	}
}

func TestOldRowsMayBeClearedOutBetweenIncrements(t *testing.T) {
	t.Parallel()
	source, to := mysqltest.MySQL(t), mysqltest.MySQL(t)
	source.Exec("CREATE TABLE log (id INT)", "INSERT INTO log VALUES (1), (2)")
	nightly := []string{"copy", mysqlURL(source), mysqlURL(to), "--tables", "log", "--cursor", "id", "--state", t.TempDir()}
	line(t, 0, nightly...)
	to.Exec("DELETE FROM log WHERE id = 1")
	source.Exec("INSERT INTO log VALUES (3)")
	line(t, 0, nightly...)
	if got := to.Value("SELECT id FROM log ORDER BY id"); got != "2\n3" {
		t.Error(got)
	}
}

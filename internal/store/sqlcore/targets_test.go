package sqlcore_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/store/sqlcore"
	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/mysql"
	"github.com/rowhaul/haul/reader"
)

func (s store) value(query string) (value string) {
	s.t.Helper()
	if err := s.pool.QueryRowContext(s.t.Context(), query).Scan(&value); err != nil {
		s.t.Fatal(query, ": ", err)
	}
	return value
}

// home is the schema of the store's tables.
func (s store) home() string {
	return s.value(map[string]string{"mysql": "SELECT DATABASE()", "mariadb": "SELECT DATABASE()", "postgres": "SELECT current_schema()", "sqlite": "SELECT 'main'"}[s.name])
}

func startedWriter(t *testing.T, w haul.Writer) haul.WriteCloser {
	t.Helper()
	started, err := w.(haul.WriterStarter).StartWriter(t.Context(), haul.Env{Zone: time.UTC, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = started.Close(context.Background()) })
	return started
}

func targetsOf(t *testing.T, w haul.Writer) []connector.Target {
	t.Helper()
	started, load := startedWriter(t, w), haul.Load{Schema: haul.Schema{{Name: "n", Kind: haul.KindLong, Key: 1, KeyOf: 1}}, Tables: 1}
	if err := started.(haul.Checker).Check(t.Context(), load); err != nil {
		t.Fatal(err)
	}
	targets, err := started.(connector.Targeter).Targets(t.Context(), load)
	if err != nil {
		t.Fatal(err)
	}
	return targets
}

func TestAPlaceHasOneNameHoweverItIsSpelt(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		placeOf := func(s store, table string) connector.Place {
			place := targetsOf(t, s.writer(sqlcore.Target{Shard: sqlcore.Shard{Table: table}, CreateTable: true}))[0].Place
			place.Address = ""
			return place
		}
		missing := placeOf(s, "t")
		s.exec("CREATE TABLE t (n INT)")
		elsewhere, name := s, s.home()+" . `t`"
		switch elsewhere.dsn = strings.Replace(s.dsn, "127.0.0.1", "[::ffff:127.0.0.1]", 1); s.name {
		case "postgres":
			name = `"` + s.home() + `".T`
		case "sqlite":
			elsewhere.dsn, name = filepath.Join(t.TempDir(), "link"), "MAIN.[T]"
			if err := os.Symlink(s.dsn, elsewhere.dsn); err != nil {
				t.Fatal(err)
			}
		}
		if got := placeOf(elsewhere, name); got != missing || s.name != "sqlite" && got.Server == "" {
			t.Errorf("got %+v, and %+v while it was missing", got, missing)
		}
		if placeOf(s, "u") == missing || placeOf(newStore(t, s.name), "t") == missing {
			t.Errorf("another table is %+v too", missing)
		}
	})
}

func TestATargetSaysWhatItsStatementsDelete(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (n SMALLINT PRIMARY KEY)", "CREATE TABLE u (n INT)", "INSERT INTO t VALUES (1), (2), (3)")
		all := targetsOf(t, s.writer(sqlcore.Target{Shard: tableT, Before: []string{"DELETE FROM u", "DELETE FROM " + s.home() + ".t WHERE n > 1 -- new"}}))
		if len(all) != 2 || !all[1].Bystander || !strings.HasSuffix(all[1].Name, "u") {
			t.Fatalf("got %+v", all)
		}
		got := all[0]
		rows, err := got.Count(t.Context(), 10)
		first, _ := got.Count(t.Context(), 1)
		low, _ := got.Overlaps(t.Context(), "n = 1")
		high, _ := got.Overlaps(t.Context(), "n = 1 OR n = 3")
		if got.Effect != connector.Replaces || got.Scope != "n > 1" || rows != 2 || first != 1 || low || !high || err != nil {
			t.Errorf("got %+v with %d and %d rows, %v, %v, %v", got, rows, first, low, high, err)
		}
		if column := got.Columns[0]; column.Kind != haul.KindLong || s.name != "sqlite" && (column.Bits != 16 || !column.NotNull) {
			t.Errorf("got %+v", column)
		}
		for table, want := range map[string]connector.Effect{"t": connector.Merges, "u": connector.Appends} {
			if got := targetsOf(t, s.writer(sqlcore.Target{Shard: sqlcore.Shard{Table: table}, Mode: sqlcore.Ignore}))[0]; got.Effect != want {
				t.Errorf("%s: got %+v", table, got)
			}
		}
	})
}

func TestEmptyingAPartitionReplacesAPartOfItsTable(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (n INT) PARTITION BY LIST (n)", "CREATE TABLE rest PARTITION OF t DEFAULT")
		for table, emptied := range map[string]string{"t": "rest", "rest": "t"} {
			got := targetsOf(t, s.writer(sqlcore.Target{Shard: sqlcore.Shard{Table: table}, Before: []string{"TRUNCATE " + emptied}}))[0]
			if got.Effect != connector.Replaces {
				t.Errorf("%s: got %+v", table, got)
			}
		}
	}, "postgres")
}

func TestALoginThatMayNotReadStillReplaces(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		db.Exec("CREATE TABLE t (n INT)", "INSERT INTO t VALUES (9)")
		run(t, haul.Job{Reader: numbers(1), Writer: mysql.Writer{DSN: db.As("INSERT, DELETE ON t").DSN, Table: "t", Before: []string{"DELETE FROM t"}}})
		if got := db.Value("SELECT n FROM t"); got != "1" {
			t.Errorf("the table holds %q", got)
		}
	})
}

func TestStarsGoByNameWhereTheyCan(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (id INT, payee INT, payer INT)")
		w := startedWriter(t, s.writer(sqlcore.Target{Shard: tableT, Columns: []string{"*"}}))
		schema := haul.Schema{{Name: "id"}, {Name: "payer"}, {Name: "other"}}
		err := w.(haul.Checker).Check(t.Context(), haul.Load{Schema: schema, ByName: true})
		if err == nil || !strings.Contains(err.Error(), "not all names match") {
			t.Errorf("got %v", err)
		}
		s.exec("CREATE TABLE same (id INT, payer INT, payee INT)", "CREATE TABLE other (a INT, b INT, c INT)")
		s.exec("INSERT INTO same VALUES (1, 2, 3)", "INSERT INTO other VALUES (4, 5, 6)")
		for _, source := range []string{"same", "other"} {
			run(t, haul.Job{Reader: s.reader(source), Writer: s.writer(sqlcore.Target{Shard: tableT, Columns: []string{"*"}})})
		}
		s.want("SELECT id * 100 + payee * 10 + payer FROM t ORDER BY id", "132 456")
	})
}

func TestAHiddenColumnIsAcceptedIfTheTableHasIt(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (n INT, secret INT INVISIBLE, twice INT AS (n * 2))")
		accepts := func(c sqlcore.Target, name string) bool {
			yes, err := startedWriter(t, s.writer(c)).(connector.ColumnAccepter).AcceptsColumn(t.Context(), name)
			if err != nil {
				t.Fatal(err)
			}
			return yes
		}
		star := sqlcore.Target{Shard: tableT, Columns: []string{"*"}}
		got := fmt.Sprint(accepts(star, "secret"), accepts(star, "twice"), accepts(star, "nope"),
			accepts(sqlcore.Target{Shard: tableT, Columns: []string{"n"}}, "secret"), accepts(sqlcore.Target{Shard: sqlcore.Shard{Table: "u"}, CreateTable: true}, "secret"))
		if got != "true false false false true" {
			t.Errorf("got %s", got)
		}
		run(t, haul.Job{Reader: reader.Memory(haul.Schema{{Name: "secret"}, {Name: "n"}}, haul.Row(7, 1)), Writer: s.writer(sqlcore.Target{Shard: tableT})})
		s.want("SELECT secret * 10 + twice FROM t", "72")
	}, "mysql", "mariadb")
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

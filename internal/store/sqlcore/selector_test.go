package sqlcore_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/format/csv"
	"github.com/rowhaul/haul/internal/store/sqlcore"
	"github.com/rowhaul/haul/mysql"
	"github.com/rowhaul/haul/state"
	"github.com/rowhaul/haul/writer"
)

func TestAChangeOfColumnsFailsTheRun(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		changes := map[string][]string{
			"email is gone, ssn is new": {"ALTER TABLE t DROP email", "ALTER TABLE t ADD ssn TEXT"},
			"phone is gone, fax is new": {"ALTER TABLE t RENAME COLUMN phone TO fax"},
			": ssn is new":              {"ALTER TABLE t ADD ssn TEXT"},
			"id is now":                 {"ALTER TABLE t MODIFY id DOUBLE"},
		}
		switch s.name {
		case "postgres":
			changes["id is now"] = []string{"ALTER TABLE t ALTER id TYPE float8"}
		case "sqlite":
			changes["id is now"] = []string{"DROP TABLE t", "CREATE TABLE t (id REAL, email TEXT, phone TEXT)"}
		}
		for want, statements := range changes {
			for i, r := range []haul.Reader{s.reader("t"), s.query("SELECT * FROM t WHERE id > 0")} {
				s.exec("DROP TABLE IF EXISTS t", "CREATE TABLE t (id INT PRIMARY KEY, email TEXT, phone TEXT)", "INSERT INTO t VALUES (1, 'e', 'p'), (2, 'e', 'p')")
				var got writer.Memory
				job := haul.Job{Reader: r, Writer: &got, SplitRows: 1, RunID: "r"}
				planner, err := haul.Start(t.Context(), job)
				if err != nil {
					t.Fatal(err)
				}
				plan, err := planner.Plan(t.Context())
				if err != nil {
					t.Fatal(err)
				}
				s.exec(statements...)
				job.RunID = plan.RunID
				other, err := haul.Start(t.Context(), job)
				if err != nil {
					t.Fatal(err)
				}
				for j, session := range []*haul.Session{planner, other} {
					_, err := session.RunSplit(t.Context(), plan, 0, plan.Streams[0].Splits[0])
					if err == nil || !strings.Contains(err.Error(), "the columns have changed") || i+j == 0 && !strings.Contains(err.Error(), want) {
						t.Errorf("reader %d, session %d, after %q: got %v", i, j, statements, err)
					}
					if err := session.Close(t.Context()); err != nil || len(got.Records()) > 0 {
						t.Errorf("closing gave %v, and the target has %v", err, got.Records())
					}
				}
			}
		}
	})
}

func TestAChangeAfterTheMomentBeganFailsTheRun(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		for _, change := range []string{"ALTER TABLE b ADD ssn TEXT", "ALTER TABLE c RENAME COLUMN n TO m", "TRUNCATE t"} {
			s.exec("DROP TABLE IF EXISTS a, b, c, t")
			s.ledger()
			s.exec("DELETE FROM a WHERE id > 0", "INSERT INTO t VALUES (1, 1)")
			alter := meddler(func(haul.Record) error {
				s.exec(change)
				return nil
			})
			var got [3]writer.Memory
			_, err := haul.Run(t.Context(), haul.Job{Streams: []haul.Stream{
				{Reader: s.reader("a"), Writer: writer.Discard{}, Transforms: []haul.Transform{alter}},
				{Reader: s.reader("b"), Writer: &got[0]}, {Reader: s.reader("c"), Writer: &got[1]}, {Reader: s.reader("t"), Writer: &got[2]},
			}})
			if err == nil {
				t.Errorf("%s went unnoticed: %v %v %v", change, got[0].Records()[0], got[1].Records()[0], got[2].Records())
			}
		}
	}, "mysql", "mariadb")
}

func TestAResumeAfterANewColumnIsRefused(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.ledger()
		job := haul.Job{Reader: s.reader("a"), Writer: s.writer(sqlcore.Target{Shard: tableT}), State: new(state.Memory)}
		job.Transforms = []haul.Transform{meddler(func(haul.Record) error { return errors.New("power cut") })}
		wantFailure(t, job, "power cut")
		s.exec("ALTER TABLE a ADD ssn TEXT")
		if _, err := haul.Run(t.Context(), job); !errors.Is(err, haul.ErrSourceChanged) {
			t.Errorf("got %v", err)
		}
	})
}

func TestAllColumnsAreMatchedByName(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE a (payer INT, payee INT)", "CREATE TABLE b (payee INT, payer INT)", "CREATE TABLE t (payee INT, payer INT)",
			"INSERT INTO a VALUES (1, 2)", "INSERT INTO b VALUES (2, 1)")
		for _, r := range []haul.Reader{s.reader("a"), s.reader("a", "b"), s.query("select * from a x where payer = 1")} {
			if !startSource(t, r).(haul.ReaderWithTraits).ReaderTraits().AllColumns {
				t.Errorf("%+v does not say that it has all columns", r)
			}
			run(t, haul.Job{Reader: r, Writer: s.writer(sqlcore.Target{Shard: tableT})})
		}
		s.want("SELECT payer FROM t", "1 1 1 1")
		for _, query := range []string{"SELECT payer, payee FROM a", "SELECT count(*) FROM (SELECT * FROM a) x"} {
			if startSource(t, s.query(query)).(haul.ReaderWithTraits).ReaderTraits().AllColumns {
				t.Errorf("%s says that it has all columns", query)
			}
		}
	})
}

func TestInvisibleColumnsAreCopiedWhereTheyFit(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE a (id INT PRIMARY KEY, secret INT INVISIBLE, n INT)", "INSERT INTO a (id, secret, n) VALUES (1, 2, 3)",
			"CREATE TABLE twin LIKE a", "CREATE TABLE narrow (id INT, n INT)")
		for table, want := range map[string]string{"twin": "secret", "created": "secret", "narrow": "n - 1"} {
			run(t, haul.Job{Reader: mysql.Reader{DSN: s.dsn, Table: "a"}, Writer: mysql.Writer{DSN: s.dsn, Table: table, CreateTable: true}})
			s.want("SELECT CONCAT(id, "+want+", n) FROM "+table, "123")
		}
	}, "mysql", "mariadb")
}

func TestTheSchemaTellsSizesAndVolatileColumns(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE a (n SMALLINT, s VARCHAR(9), d DECIMAL(7,2))", "CREATE TABLE b (n INT, s VARCHAR(12), d DECIMAL(7,2))")
		schema, err := s.reader("a", "b").Schema(t.Context())
		if got := fmt.Sprint(schema[0].Bits, schema[1].Length, schema[2].Precision, err); got != "32 12 7 <nil>" {
			t.Errorf("got %s", got)
		}
		schema, err = s.query("SELECT a.*, now() AS loaded FROM a").Schema(t.Context())
		if got := fmt.Sprint(schema[2].Volatile, schema[3].Volatile, err); got != "false true <nil>" {
			t.Errorf("got %s", got)
		}
	}, serverNames...)
}

func TestASourceThatIsItsOwnEmptiedTargetIsRefused(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (n INT)", "CREATE TABLE other (t INT)", "CREATE VIEW v AS SELECT n FROM t", "INSERT INTO t VALUES (1)", "INSERT INTO other VALUES (1)")
		emptying := func(condition string) haul.Writer {
			return s.writer(sqlcore.Target{Shard: tableT, Before: []string{"DELETE FROM t" + condition}})
		}
		for _, r := range []haul.Reader{
			s.reader("t"), s.reader("v"), s.query("SELECT n FROM other JOIN v ON n = other.t"), s.query("SELECT t FROM other WHERE t IN (SELECT n FROM t)"),
		} {
			if _, err := haul.Run(t.Context(), haul.Job{Reader: r, Writer: emptying("")}); err == nil {
				t.Errorf("%+v was not refused", r)
			}
			s.want("SELECT n FROM t", "1")
		}
		run(t, haul.Job{Reader: s.query("WITH t AS (SELECT t FROM other) SELECT t FROM t"), Writer: emptying("")})
		run(t, haul.Job{Reader: s.query("SELECT n + 1 FROM t WHERE n = 1"), Writer: emptying(" WHERE n = 2")})
		s.want("SELECT n FROM t ORDER BY n", "1 2")
	})
}

func TestAnyWildcardIsMatchedByName(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE a (payer INT, payee INT)", "CREATE TABLE t (payee INT, payer INT)", "CREATE TABLE u (payee INT, payer INT, etl INT)", "INSERT INTO a VALUES (1, 2)")
		header := filepath.Join(t.TempDir(), "a.csv")
		must(t, os.WriteFile(header, []byte("Payer,payee\n1,2\n"), 0o666))
		for _, r := range []haul.Reader{
			s.query("select * from a where payer in (select payer from a); -- nightly"),
			s.query("select x.* from a x join a y on x.payer = y.payer"),
			s.query("select * from a union all select * from a where 1 = 0"),
			file.Reader{Paths: []string{header}, Format: csv.Format{SkipHeader: true}},
		} {
			run(t, haul.Job{Reader: r, Writer: s.writer(sqlcore.Target{Shard: tableT, Columns: []string{"*"}})})
		}
		s.want("SELECT payer * 10 + payee FROM t", "12 12 12 12")
		star := sqlcore.Target{Shard: sqlcore.Shard{Table: "u"}, Columns: []string{"*"}}
		wantFailure(t, haul.Job{Reader: s.query("select a.*, 7 from a"), Writer: s.writer(star)}, "not all names match")
	})
}

func TestANewColumnDoesNotTakeADroppedOnesPlaceInACreatedTable(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE a (id INT, v INT)", "INSERT INTO a VALUES (1, 2)")
		job := haul.Job{Reader: s.reader("a"), Writer: s.writer(sqlcore.Target{Shard: tableT, CreateTable: true})}
		run(t, job)
		s.exec("ALTER TABLE a ADD z INT", "ALTER TABLE a DROP v")
		wantFailure(t, job, "lacks the source's column z")
	})
}

func TestAReplacingRunStartsAnewOnceItsSourceIsMended(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (n INT)")
		dir := t.TempDir()
		must(t, errors.Join(os.WriteFile(dir+"/a", []byte("1\n"), 0o666), os.WriteFile(dir+"/b", []byte("two\n"), 0o666)))
		job := s.refresh("")
		job.Reader, job.SplitRows, job.State = file.Reader{Paths: []string{dir}, Format: csv.Format{}}, 1, new(state.Memory)
		wantFailure(t, job, "bad row")
		must(t, os.WriteFile(dir+"/b", []byte("2\n"), 0o666))
		run(t, job)
		s.want("SELECT n FROM t ORDER BY n", "1 2")
	})
}

func TestAReplacingRunStartsAnewOnceAColumnIsWidened(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE a (n NUMERIC(5, 1))", "INSERT INTO a VALUES (1)", "CREATE TABLE t (n INT)")
		fault := errors.New("power cut")
		job := s.refresh("")
		job.Reader, job.State, job.Transforms = s.reader("a"), new(state.Memory), []haul.Transform{meddler(func(haul.Record) error { return fault })}
		wantFailure(t, job, "power cut")
		s.exec("ALTER TABLE a ALTER n TYPE NUMERIC(9, 3)")
		fault = nil
		run(t, job)
		s.want("SELECT n FROM t", "1")
	}, "postgres")
}

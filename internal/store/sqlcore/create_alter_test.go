package sqlcore_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/store/sqlcore"
	"github.com/rowhaul/haul/postgres"
)

// failsOnce is a reader whose first read fails.
func failsOnce(r haul.Reader) haul.Reader { return cutOff{r, new(atomic.Bool)} }

type cutOff struct {
	haul.Reader
	failed *atomic.Bool
}

type describedReader interface {
	haul.ReadCloser
	haul.ReaderWithTraits
	connector.Describer
}

type startedCutOff struct {
	describedReader
	failed *atomic.Bool
}

func (r cutOff) StartReader(ctx context.Context, env haul.Env) (haul.ReadCloser, error) {
	started, err := r.Reader.(haul.ReaderStarter).StartReader(ctx, env)
	if err != nil {
		return nil, err
	}
	return startedCutOff{started.(describedReader), r.failed}, nil
}

func (r startedCutOff) Read(ctx context.Context, split haul.Split, out haul.Emitter) error {
	if !r.failed.Swap(true) {
		return errors.New("cut off")
	}
	return r.describedReader.Read(ctx, split, out)
}

// advised runs the statement that a job's error gives.
func (s store) advised(job haul.Job) {
	s.t.Helper()
	_, err := haul.Run(s.t.Context(), job)
	if err == nil {
		s.t.Fatal("the job has not failed")
	}
	_, statements, found := strings.Cut(err.Error(), "set alterTable, or run: ")
	if !found {
		s.t.Fatal(err)
	}
	s.exec(strings.Split(statements[:strings.LastIndex(statements, ";")], "; ")...)
}

func TestATableFollowsItsSource(t *testing.T) {
	for _, mode := range []sqlcore.Mode{sqlcore.Update, sqlcore.Refresh, sqlcore.Mirror} {
		t.Run(mode.String(), func(t *testing.T) {
			eachStore(t, func(t *testing.T, s store) {
				s.exec("CREATE TABLE t (id SMALLINT NOT NULL PRIMARY KEY, lost INT NOT NULL, name VARCHAR(2) NOT NULL DEFAULT 'x', price DECIMAL(6,1), roomy VARCHAR(99))",
					"INSERT INTO t VALUES (1, 1, 'a', 1, '')",
					"CREATE TABLE s (id INT PRIMARY KEY, gained VARCHAR(7) NOT NULL DEFAULT 'new', name VARCHAR(9), price DECIMAL(4,2), roomy VARCHAR(1))",
					"INSERT INTO s VALUES (70000, 'g', 'ninechars', 1.25, ''), (2, 'h', NULL, 1, '')")
				target := sqlcore.Target{Shard: tableT, Columns: []string{"*"}, Mode: mode, AlterTable: true}
				job, before := haul.Job{Reader: s.part("s", ""), Writer: s.shaper(target), Verify: true}, s.definition("t")
				session, err := haul.Start(t.Context(), job)
				if err == nil {
					_, err = session.Plan(t.Context())
					err = errors.Join(err, session.Close(t.Context()))
				}
				if err != nil || s.definition("t") != before {
					t.Fatal("planning fails, or changes the table: ", err)
				}
				run(t, job)
				altered := s.definition("t")
				if run(t, job); s.definition("t") != altered || !strings.Contains(altered, "'x'") {
					t.Error(altered, s.definition("t"))
				}
				s.want("SELECT concat(gained, name, price) FROM t WHERE id = 70000", "gninechars1.25")
				if want := map[string]string{
					"mysql":    "int int varchar(9) decimal(7,2) varchar(99) varchar(7)",
					"postgres": "integer integer character varying(9) numeric(7,2) character varying(99) character varying(7)",
				}[s.kind()]; want != "" && s.types("t") != want {
					t.Error(s.types("t"))
				}
			})
		})
	}
}

func TestWithoutAlterTableTheErrorGivesTheStatement(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(2) NOT NULL)", "CREATE TABLE s (id INT PRIMARY KEY, name VARCHAR(9), gained INT)", "INSERT INTO s VALUES (1, 'a', 1)")
		job := haul.Job{Reader: s.part("s", ""), Writer: s.shaper(sqlcore.Target{Shard: tableT, Mode: sqlcore.Refresh})}
		s.advised(job)
		run(t, job) // the narrower column holds every row
		s.exec("INSERT INTO s VALUES (2, NULL, 1), (3, 'ninechars', 1)")
		s.advised(job)
		run(t, job)
		s.want("SELECT count(*) FROM t", "3")
	})
}

func TestAnEnumGainsMembers(t *testing.T) {
	eachStore(t, func(t *testing.T, from store) {
		to := newStore(t, from.name)
		create, extend := []string{"CREATE TABLE t (id INT PRIMARY KEY, e ENUM('a','b') NOT NULL DEFAULT 'b' COMMENT 'kept')"}, "ALTER TABLE t MODIFY e ENUM('a','b','it''s') NOT NULL DEFAULT 'b' COMMENT 'kept'"
		if from.name == "postgres" {
			create, extend = []string{"CREATE TYPE e AS ENUM ('a', 'b')", "CREATE TABLE t (id int PRIMARY KEY, e e)"}, "ALTER TYPE e ADD VALUE 'it''s'"
		}
		from.exec(create...)
		target := newTable("t", sqlcore.Update)
		run(t, haul.Job{Reader: from.reader("t"), Writer: to.shaper(target)})
		from.exec(extend, "INSERT INTO t VALUES (1, 'it''s')")
		wantFailure(t, haul.Job{Reader: from.reader("t"), Writer: to.shaper(target)}, "set alterTable, or run: ALTER T")
		target.AlterTable = true
		run(t, haul.Job{Reader: from.reader("t"), Writer: to.shaper(target)})
		if to.want("SELECT e FROM t", "it's"); to.definition("t") != from.definition("t") {
			t.Error(to.definition("t"))
		}
	}, serverNames...)
}

func TestSequencesMoveOnAndNeverBack(t *testing.T) {
	s := newStore(t, "postgres")
	load := func(dsn, table string, values ...int) string {
		return warnings(t, haul.Job{Reader: numbers(values...), Writer: postgres.Writer{DSN: dsn, Table: table}})
	}
	for declared, want := range map[string]string{
		"serial": "51", "int GENERATED ALWAYS AS IDENTITY": "51", "int GENERATED BY DEFAULT AS IDENTITY (START WITH 100)": "100",
		"int GENERATED BY DEFAULT AS IDENTITY (START WITH 3 INCREMENT BY 10)": "53", "int GENERATED BY DEFAULT AS IDENTITY (INCREMENT BY -1)": "-8",
	} {
		s.exec("DROP TABLE IF EXISTS t", "CREATE TABLE t (n "+declared+" PRIMARY KEY)")
		load(s.dsn, "t", -7, 1, 50)
		s.want("INSERT INTO t DEFAULT VALUES RETURNING n", want)
	}
	s.exec("CREATE TABLE u (n serial)", "CREATE TABLE v (n serial)")
	login := s.postgresLogin("SELECT, INSERT ON u", "USAGE ON u_n_seq", "INSERT ON v")
	load(login, "u", 50)
	s.want("SELECT nextval('u_n_seq') > 50", "true")
	if log := load(login, "v", 50); !strings.Contains(log, "setval") {
		t.Error("no warning gives the statement: ", log)
	}

	m := newStore(t, "mariadb")
	m.exec("CREATE SEQUENCE q", "CREATE TABLE t (n INT PRIMARY KEY DEFAULT nextval(q))")
	run(t, haul.Job{Reader: numbers(50), Writer: m.shaper(sqlcore.Target{Shard: tableT})})
	m.want("SELECT nextval(q)", "51")
}

func TestStatementsMayCreateTheTable(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE final (n INT)")
		target := sqlcore.Target{
			Shard: tableT, Before: []string{"DROP TABLE IF EXISTS @table", "CREATE TABLE t (n INT PRIMARY KEY)"}, After: []string{"INSERT INTO final SELECT n FROM t", "DROP TABLE t"},
		}
		run(t, haul.Job{Reader: numbers(1), Writer: s.shaper(target), Verify: true})
		s.exec("CREATE TABLE t (older INT, shape INT)")
		run(t, haul.Job{Reader: numbers(2), Writer: s.shaper(target)})
		target.CreateTable, target.Before = true, target.Before[:1]
		run(t, haul.Job{Reader: numbers(3), Writer: s.shaper(target)})
		s.want("SELECT n FROM final ORDER BY n", "1 2 3")

		target = sqlcore.Target{Shard: sqlcore.Shard{Table: "misspelt"}, Before: []string{"DELETE FROM final", "CREATE TABLE t (n INT)"}}
		wantFailure(t, haul.Job{Reader: numbers(4), Writer: s.shaper(target)}, "misspelt")
		s.want("SELECT count(*) FROM final", "3")
	})
}

func TestANumberFollowsItsSourceToText(t *testing.T) {
	for _, mode := range []sqlcore.Mode{sqlcore.Update, sqlcore.Refresh} {
		t.Run(mode.String(), func(t *testing.T) {
			eachStore(t, func(t *testing.T, s store) {
				s.exec("CREATE TABLE t (id INT PRIMARY KEY, code INT DEFAULT 3)", "INSERT INTO t VALUES (2, -2000000000)",
					"CREATE TABLE s (id INT PRIMARY KEY, code VARCHAR(3))", "INSERT INTO s VALUES (1, '007')")
				job := haul.Job{Reader: s.part("s", ""), Writer: s.shaper(sqlcore.Target{Shard: tableT, Mode: mode, AlterTable: true}), Verify: true}
				if s.kind() == "sqlite" {
					wantFailure(t, job, "after DROP TABLE")
					s.want("SELECT id FROM t", "2")
					return
				}
				run(t, job)
				s.want("SELECT code FROM t WHERE id = 1", "007")
			})
		})
	}
}

package mirror

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/mysql"
	"github.com/rowhaul/haul/state"
	"github.com/rowhaul/haul/writer"
)

func (s server) job() haul.Job {
	return haul.Job{Reader: s.reader("source"), Writer: s.writer(table.Mirror, "target"), Workers: 2}
}

func (s server) wantSame(t *testing.T, source, target string) {
	t.Helper()
	if want, got := s.value("SELECT * FROM "+source+" ORDER BY 1, 2"), s.value("SELECT * FROM "+target+" ORDER BY 1, 2"); got != want {
		t.Errorf("%s has\n%.500s\nand %s has\n%.500s", target, got, source, want)
	}
}

func wantRun(t *testing.T, job haul.Job, written, deleted int64) {
	t.Helper()
	if report, err := haul.Run(t.Context(), job); err != nil || report.Written != written || report.Deleted != deleted {
		t.Errorf("got %+v and error %v, want %d written and %d deleted", report.Counts, err, written, deleted)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(err), part) {
		t.Errorf("got error %v, want one with %q", err, part)
	}
}

func TestNightAfterNight(t *testing.T) {
	each(t, func(t *testing.T, s server) {
		s.orders(9000, "target")
		job := s.job()
		wantRun(t, job, 9000, 0)
		for night := 1; night <= 2; night++ {
			s.change(night)
			_, err := haul.Verify(t.Context(), job, haul.VerifyOptions{})
			wantError(t, err, fmt.Sprintf("rows: 3 missing, 3 extra, 3 changed\n  changed id = %d: amount\n  extra   id = %d", night*10, 10000+night*10))
			wantRun(t, job, 6, 3)
			s.wantSame(t, "source", "target")
			job.Verify = true
		}
		wantRun(t, job, 0, 0)

		s.exec("DELETE FROM source")
		_, err := haul.Run(t.Context(), job)
		wantError(t, err, "allowEmpty")
		job.AllowEmpty = true
		wantRun(t, job, 0, 9000)
		s.wantSame(t, "source", "target")
	})
}

func TestAResumedRunDeletesOnlyWhatIsGone(t *testing.T) {
	each(t, func(t *testing.T, s server) {
		s.orders(9000, "target")
		s.exec("INSERT INTO target SELECT * FROM source", "CREATE TABLE earlier AS SELECT * FROM source")
		s.change(1)
		job, fault := s.job(), errors.New("the fault")
		job.State, job.SplitRows, job.Workers = new(state.Memory), 2000, 1
		failing := job
		failing.Writer = writer.Wrap(job.Writer, func(task haul.Task, sink haul.Sink) haul.Sink {
			if task.Split.Index == 2 {
				return failingSink{sink, fault}
			}
			return sink
		})
		if _, err := haul.Run(t.Context(), failing); !errors.Is(err, fault) {
			t.Fatalf("got error %v", err)
		}
		s.wantSame(t, "earlier", "target")
		wantRun(t, job, 6, 3)
		s.wantSame(t, "source", "target")
	})
}

type failingSink struct {
	haul.Sink
	err error
}

func (s failingSink) Commit(context.Context) (haul.Receipt, error) { return nil, s.err }

func TestEachStepInASessionOfItsOwn(t *testing.T) {
	each(t, func(t *testing.T, s server) {
		s.orders(9000, "target")
		s.exec("INSERT INTO target SELECT * FROM source")
		s.change(1)
		job := s.job()
		job.Distributed, job.RunID, job.SplitRows = true, "apart", 3000
		var (
			plan    haul.Plan
			results []haul.Result
			report  haul.Report
		)
		step := func(do func(*haul.Session) error) {
			session, err := haul.Start(t.Context(), job)
			if err == nil {
				err = errors.Join(do(session), session.Close(t.Context()))
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		step(func(s *haul.Session) (err error) { plan, err = s.Plan(t.Context()); return err })
		step(func(s *haul.Session) (err error) { plan, err = s.Prepare(t.Context(), plan); return err })
		for _, split := range plan.Streams[0].Splits {
			step(func(s *haul.Session) error {
				result, err := s.RunSplit(t.Context(), plan, 0, split)
				results = append(results, result)
				return err
			})
		}
		step(func(s *haul.Session) (err error) { plan, err = s.Verify(t.Context(), plan, results); return err })
		step(func(s *haul.Session) (err error) { report, err = s.Publish(t.Context(), plan, results); return err })
		if report.Written != 6 || report.Deleted != 3 {
			t.Errorf("got %+v", report.Counts)
		}
		s.wantSame(t, "source", "target")
	})
}

func TestKeysOfOtherTypes(t *testing.T) {
	each(t, func(t *testing.T, s server) {
		s.exec("CREATE TABLE source (a VARCHAR(9), b DATE, v INT)", "CREATE TABLE target (a INT, b TIMESTAMP, v DECIMAL(9,2), PRIMARY KEY (b, a))",
			"INSERT INTO source VALUES ('01', '2024-01-01', 1), ('1', '2024-01-02', 2), ('2', '2024-01-01', 3)")
		wantRun(t, s.job(), 3, 0)
		s.exec("UPDATE source SET v = 5 WHERE v = 2", "DELETE FROM source WHERE v = 3")
		wantRun(t, s.job(), 1, 1)
		s.exec("INSERT INTO source VALUES ('001', '2024-01-01', 7)")
		_, err := haul.Run(t.Context(), s.job())
		wantError(t, err, "two of the source's rows have the key")
		if got := s.value("SELECT a, v FROM target ORDER BY b"); got != "1|1.00\n1|5.00" {
			t.Errorf("the target has %q", got)
		}
	})
}

func TestKeysThatIgnoreCase(t *testing.T) {
	db := mysqltest.MySQL(t)
	db.Exec("CREATE TABLE source (k VARCHAR(9) COLLATE utf8mb4_bin, v INT)", "CREATE TABLE target (k VARCHAR(9) COLLATE utf8mb4_general_ci PRIMARY KEY, v INT)",
		"INSERT INTO source VALUES ('A', 1), ('e', 2)", "INSERT INTO target VALUES ('a', 1), ('e', 2)")
	job := haul.Job{Reader: mysql.Reader{DSN: db.DSN, Table: "source"}, Writer: mysql.Writer{DSN: db.DSN, Table: "target", Mode: mysql.Mirror}}
	wantRun(t, job, 1, 1)
	if got := db.Value("SELECT * FROM target ORDER BY v"); got != "A|1\ne|2" {
		t.Errorf("the target has %q", got)
	}
	db.Exec("INSERT INTO source VALUES ('é', 3)")
	if _, err := haul.Run(t.Context(), job); err == nil {
		t.Error("two keys became one in silence")
	}
}

func TestShards(t *testing.T) {
	each(t, func(t *testing.T, s server) {
		for _, name := range []string{"a", "b", "to_a", "to_b", "target"} {
			s.exec("CREATE TABLE " + name + " (id INT PRIMARY KEY, v INT)")
		}
		s.exec("INSERT INTO a VALUES (1, 1), (2, 2)", "INSERT INTO b VALUES (3, 3), (4, 4)")
		apart := haul.Job{Reader: s.reader("a", "b"), Writer: s.writer(table.Mirror, "to_a", "to_b")}
		together := haul.Job{Reader: apart.Reader, Writer: s.writer(table.Mirror, "target")}
		wantRun(t, apart, 4, 0)
		wantRun(t, together, 4, 0)

		s.exec("DELETE FROM b WHERE id = 3", "INSERT INTO a VALUES (3, 3)")
		wantRun(t, apart, 1, 1)
		wantRun(t, together, 0, 0)

		s.exec("INSERT INTO b VALUES (1, 9)")
		wantRun(t, apart, 1, 0)
		s.wantSame(t, "a", "to_a")
		s.wantSame(t, "b", "to_b")
		_, err := haul.Run(t.Context(), together)
		wantError(t, err, "two of the source's")

		s.exec("DELETE FROM b")
		_, err = haul.Run(t.Context(), apart)
		wantError(t, err, "to_b: set allowEmpty")
	})
}

func TestTheOldRowOfABadOneStays(t *testing.T) {
	each(t, func(t *testing.T, s server) {
		s.exec("CREATE TABLE source (id INT PRIMARY KEY, v DECIMAL(9,2))", "CREATE TABLE target (id INT PRIMARY KEY, v SMALLINT)",
			"INSERT INTO source VALUES (1, 1), (2, 2.25), (3, 99999)", "INSERT INTO target VALUES (1, 1), (2, 2), (3, 3), (4, 4)")
		job := s.job()
		job.ErrorLimit.Rows, job.Verify = 2, true
		report, err := haul.Run(t.Context(), job)
		if got := s.value("SELECT * FROM target ORDER BY id"); err != nil || report.Rejected != 2 || got != "1|1\n2|2\n3|3" {
			t.Errorf("got %+v and error %v, and the target has %q", report.Counts, err, got)
		}
	})
}

func TestAMirrorIsNotIncremental(t *testing.T) {
	s := onPostgres(t)
	s.orders(1, "target")
	job := s.job()
	job.State, job.Incremental.Column = new(state.Memory), "id"
	_, err := haul.Run(t.Context(), job)
	wantError(t, err, "merge by key with writeMode update (--mode update)")
}

package sqlcore_test

import (
	"cmp"
	"context"
	"database/sql"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/internal/test/testenv"
	"github.com/rowhaul/haul/mysql"
	"github.com/rowhaul/haul/postgres"
)

// startSource returns the reader of one run.
func startSource(t *testing.T, r haul.Reader) haul.ReadCloser {
	t.Helper()
	started, err := r.(haul.ReaderStarter).StartReader(t.Context(), haul.Env{Workers: 1, Zone: time.UTC, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = started.Close(context.Background()) })
	return started
}

func horizonOf(t *testing.T, r haul.Reader, column string) connector.Horizon {
	t.Helper()
	started := startSource(t, r)
	if _, err := started.(haul.MaxFinder).Max(t.Context(), column); err != nil {
		t.Fatal(err)
	}
	h, err := started.(connector.HorizonFinder).Horizon(t.Context(), column)
	if err != nil {
		t.Fatal(err)
	}
	return h
}

// session runs statements on a connection that stays open, until the last cleanup statement has run on it.
func (s store) session(cleanup string, statements ...string) *sql.Conn {
	s.t.Helper()
	conn, err := s.pool.Conn(s.t.Context())
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() {
		_, _ = conn.ExecContext(context.Background(), cleanup)
		_ = conn.Close()
	})
	for _, statement := range statements {
		if _, err := conn.ExecContext(s.t.Context(), statement); err != nil {
			s.t.Fatal(statement, ": ", err)
		}
	}
	return conn
}

// until waits for a query to count something, or nothing.
func (s store) until(query string, some bool) {
	s.t.Helper()
	testenv.Eventually(s.t, "a change in "+query, func() bool {
		var n int
		if err := s.pool.QueryRowContext(s.t.Context(), query).Scan(&n); err != nil {
			s.t.Fatal(err)
		}
		return (n > 0) == some
	})
}

// running counts the other sessions of this store that are at a statement with these words.
func (s store) running(words string) string {
	if s.name == "postgres" {
		return "SELECT count(*) FROM pg_stat_activity WHERE application_name = current_setting('application_name') AND state = 'active' " +
			"AND pid <> pg_backend_pid() AND query LIKE '%" + words + "%'"
	}
	return "SELECT count(*) FROM information_schema.processlist WHERE db = DATABASE() AND id <> CONNECTION_ID() AND info LIKE '%" + words + "%'"
}

func (s store) stampedTable() {
	kind := cmp.Or(map[string]string{"postgres": "timestamp", "sqlite": "DATETIME"}[s.name], "DATETIME(6)")
	s.exec("CREATE TABLE t (id INT PRIMARY KEY, at "+kind+")", "CREATE TABLE other (id INT)", "CREATE VIEW v AS SELECT * FROM t")
}

// wantBelow requires that a horizon keeps the mark from passing a row that began to be written between the two times.
func wantBelow(t *testing.T, h connector.Horizon, began time.Time) {
	t.Helper()
	now, err := h.Now.Time()
	if err != nil || !h.Known || h.Writing == 0 || h.Open < h.Writing || now.Add(-h.Open).After(began) {
		t.Errorf("the horizon is %+v (%v), and a write began by %v", h, err, began.UTC())
	}
}

func TestTheHorizonStaysBelowAnOpenWrite(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.stampedTable()
		s.session("ROLLBACK", "BEGIN", "INSERT INTO t VALUES (1, CURRENT_TIMESTAMP(6))")
		began := time.Now()
		time.Sleep(1500 * time.Millisecond) // past the rounding of MySQL's ages
		for _, table := range []string{"t", "v"} {
			wantBelow(t, horizonOf(t, s.reader(table), "at"), began)
		}
		if h := horizonOf(t, s.reader("t"), "id"); !h.Now.IsNull() || h.Writing == 0 {
			t.Errorf("the horizon of an integer is %+v", h)
		}
	}, serverNames...)
}

func TestTheHorizonStaysBelowAStatementThatWaits(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.stampedTable()
		lock, unlock := []string{"LOCK TABLES t READ"}, "UNLOCK TABLES"
		if s.name == "postgres" {
			lock, unlock = []string{"BEGIN", "LOCK t IN SHARE MODE"}, "ROLLBACK"
		}
		done := make(chan struct{})
		t.Cleanup(func() { <-done })
		s.session(unlock, lock...)
		go func() {
			defer close(done)
			_, _ = s.pool.ExecContext(context.Background(), "INSERT INTO t VALUES (1, CURRENT_TIMESTAMP(6))")
		}()
		s.until(s.running("INSERT INTO t"), true)
		began := time.Now()
		time.Sleep(1500 * time.Millisecond)
		wantBelow(t, horizonOf(t, s.reader("t"), "at"), began)
	}, serverNames...)
}

func TestTheHorizonStaysBelowAPreparedTransaction(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		db.Exec("CREATE TABLE t (at DATETIME(6))")
		id := "'" + db.Name + "'"
		db.Exec("XA START "+id, "INSERT INTO t VALUES (NOW(6))", "XA END "+id, "XA PREPARE "+id)
		defer db.Exec("XA ROLLBACK " + id)
		began := time.Now()
		time.Sleep(1500 * time.Millisecond)
		wantBelow(t, horizonOf(t, mysql.Reader{DSN: db.DSN, Table: "t"}, "at"), began)
	})
}

func TestAWriteToAnotherTableIsNotWaitedFor(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.stampedTable()
		s.session("ROLLBACK", "BEGIN", "INSERT INTO other VALUES (1)")
		// It may yet write to t, with a time from its start.
		if h := horizonOf(t, s.reader("t"), "at"); h.Open == 0 || s.name == "postgres" && h.Writing != 0 {
			t.Errorf("the horizon is %+v", h)
		}
	}, "mysql", "postgres")
}

func TestAHorizonIsKnownOnlyToThoseWhoSeeAll(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		db.Exec("CREATE TABLE t (at DATETIME)")
		if h := horizonOf(t, mysql.Reader{DSN: db.As("SELECT ON t").DSN, Table: "t"}, "at"); h.Known || h.Now.IsNull() {
			t.Errorf("without PROCESS, the horizon is %+v", h)
		}
		if h := horizonOf(t, mysql.Reader{DSN: db.As("SELECT ON t", "PROCESS ON *.*").DSN, Table: "t"}, "at"); !h.Known {
			t.Errorf("with PROCESS, the horizon is %+v", h)
		}
	})
	t.Run("replica", func(t *testing.T) {
		db := mysqltest.On(t, testenv.Get(t, "REPLICA"))
		db.Exec("CREATE TABLE t (at DATETIME)")
		if h := horizonOf(t, mysql.Reader{DSN: db.DSN, Table: "t"}, "at"); h.Known {
			t.Errorf("the horizon is %+v", h)
		}
	})
	t.Run("postgres", func(t *testing.T) {
		s := newStore(t, "postgres")
		s.stampedTable()
		dsn := s.postgresLogin("SELECT ON t")
		s.session("ROLLBACK", "BEGIN", "INSERT INTO t VALUES (1, now())")
		if h := horizonOf(t, postgres.Reader{DSN: dsn, Table: "t"}, "at"); h.Known || h.Writing == 0 {
			t.Errorf("the horizon is %+v", h)
		}
	})
}

// postgresLogin returns the DSN of a new user, who is granted such things as "SELECT ON t".
func (s store) postgresLogin(grants ...string) string {
	s.t.Helper()
	var schema string
	if err := s.pool.QueryRowContext(s.t.Context(), "SELECT current_schema()").Scan(&schema); err != nil {
		s.t.Fatal(err)
	}
	s.exec("CREATE ROLE "+schema+" LOGIN PASSWORD 'secret'", "GRANT USAGE ON SCHEMA "+schema+" TO "+schema)
	s.t.Cleanup(func() {
		if _, err := s.pool.ExecContext(context.Background(), "DROP OWNED BY "+schema+" CASCADE; DROP ROLE "+schema); err != nil {
			s.t.Error(err)
		}
	})
	for _, grant := range grants {
		s.exec("GRANT " + grant + " TO " + schema)
	}
	_, address, _ := strings.Cut(s.dsn, "@")
	return "postgres://" + schema + ":secret@" + address
}

func TestTheClockIsThatOfTheColumn(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.stampedTable()
		inZone := func(zone string) haul.Reader {
			if s.name == "postgres" {
				return postgres.Reader{DSN: s.dsn, Table: "t", Session: []string{"SET TIME ZONE INTERVAL '" + zone + "'"}}
			}
			return mysql.Reader{DSN: s.dsn, Table: "t", WallClock: true, Session: []string{"SET time_zone = '" + zone + "'"}}
		}
		for _, c := range []struct {
			zone           string
			highest, ahead time.Duration
		}{{"-05:00", -6 * time.Hour, -5 * time.Hour}, {"+08:00", -time.Hour, 0}, {"+08:00", 7 * time.Hour, 8 * time.Hour}, {"+00:00", 6 * time.Hour, 0}} {
			s.exec("DELETE FROM t", "INSERT INTO t VALUES (1, '"+time.Now().UTC().Add(c.highest).Format(time.DateTime)+"')")
			before := time.Now()
			h := horizonOf(t, inZone(c.zone), "at")
			now, _ := h.Now.Time()
			now = now.Add(-c.ahead)
			if h.Now.Kind() != haul.KindDateTime || now.Before(before) || now.After(time.Now()) {
				t.Errorf("%+v: at %v the clock shows %v", c, before.UTC(), h.Now)
			}
		}
	}, serverNames...)
}

func TestSQLiteHasOneWriterAtATime(t *testing.T) {
	s := newStore(t, "sqlite")
	s.stampedTable()
	s.exec("INSERT INTO t VALUES (1, datetime('now', '-1 day'))")
	if h := horizonOf(t, s.reader("v"), "at"); !h.Known || h.Now.IsNull() {
		t.Errorf("the horizon is %+v", h)
	}
	s.exec("INSERT INTO t VALUES (2, datetime('now', '+1 day'))")
	if h := horizonOf(t, s.reader("t"), "at"); h.Known {
		t.Errorf("with a row from the future, the horizon is %+v", h)
	}
}

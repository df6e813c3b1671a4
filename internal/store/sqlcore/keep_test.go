package sqlcore_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
	"github.com/rowhaul/haul/internal/test/testenv"
	"github.com/rowhaul/haul/mysql"
	"github.com/rowhaul/haul/postgres"
	"github.com/rowhaul/haul/writer"
)

// smallTables returns streams that copy the tables a0, a1 and so on to b0, b1 and so on.
func (s store) smallTables(n int, c sqlcore.Target) (streams []haul.Stream) {
	for i := range n {
		c.Table = fmt.Sprint("b", i)
		s.exec(fmt.Sprintf("CREATE TABLE a%d (n INT PRIMARY KEY)", i), fmt.Sprintf("INSERT INTO a%d VALUES (%[1]d)", i))
		if !c.CreateTable {
			s.exec("CREATE TABLE " + c.Table + " (n INT PRIMARY KEY)")
		}
		streams = append(streams, haul.Stream{Name: c.Table, Reader: s.reader(fmt.Sprint("a", i)), Writer: s.writer(c)})
	}
	return streams
}

func TestManyTablesShareFewConnections(t *testing.T) {
	const tables = 30
	for name, target := range map[string]sqlcore.Target{"insert": {}, "create": {CreateTable: true}, "refresh": {Mode: sqlcore.Refresh}} {
		t.Run(name, func(t *testing.T) {
			eachStore(t, func(t *testing.T, s store) {
				if s.name == "postgres" && strings.Contains(s.dsn, "default_query_exec_mode") {
					t.Skip("a pooler keeps the sessions")
				}
				var opened atomic.Int64
				s = s.via(func() testenv.Filter {
					opened.Add(1)
					return func(bool, []byte) testenv.Action { return testenv.Pass }
				})
				run(t, haul.Job{Streams: s.smallTables(tables, target), Workers: 2, Verify: true})
				t.Log(opened.Load(), "connections")
				if opened.Load() >= tables {
					t.Errorf("%d tables took %d connections", tables, opened.Load())
				}
				s.want("SELECT n FROM b0 UNION ALL SELECT n FROM b29", "0 29")
			}, serverNames...)
		})
	}
}

// checkHook calls a function while its stream is planned.
type checkHook struct {
	*writer.Memory
	call func()
}

func (h checkHook) Check(context.Context, haul.Load) error {
	h.call()
	return nil
}

func TestAKeptConnectionThatIsLostFailsNothing(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s, breakAll := s.breakable()
		streams := s.smallTables(1, sqlcore.Target{})
		streams = append(streams, haul.Stream{Name: "hook", Reader: numbers(1), Writer: checkHook{new(writer.Memory), sync.OnceFunc(breakAll)}})
		if report := run(t, haul.Job{Streams: streams}); report.Retries > 0 {
			t.Errorf("%d splits were redone", report.Retries)
		}
		s.want("SELECT n FROM b0", "0")
	}, serverNames...)
}

// A temporary table hides the real one from whoever has its session.
func TestTheSessionOfAStatementIsNotUsedAgain(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		run(t, haul.Job{Streams: s.smallTables(2, sqlcore.Target{Before: []string{"CREATE TEMPORARY TABLE b1 (n INT)"}})})
		s.want("SELECT n FROM b0 UNION ALL SELECT n FROM b1", "0 1")
	})
}

func TestEachStreamHasItsOwnSession(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		var streams []haul.Stream
		for i, mark := range []string{"1", "2", "1"} {
			table := fmt.Sprint("t", i)
			var w haul.Writer = mysql.Writer{DSN: s.dsn, Table: table, Session: []string{"SET @mark = " + mark}}
			if s.name == "postgres" {
				s.exec("CREATE TABLE " + table + " (n INT, mark TEXT DEFAULT current_setting('haul.mark'))")
				w = postgres.Writer{DSN: s.dsn, Table: table, Columns: []string{"n"}, Session: []string{"SET haul.mark = " + mark}}
			} else {
				s.exec("CREATE TABLE "+table+" (n INT)", "CREATE TRIGGER "+table+" BEFORE INSERT ON "+table+" FOR EACH ROW SET NEW.n = @mark")
			}
			streams = append(streams, haul.Stream{Name: table, Reader: numbers(0), Writer: w})
		}
		run(t, haul.Job{Streams: streams})
		column := map[bool]string{true: "mark", false: "n"}[s.name == "postgres"]
		s.want(fmt.Sprintf("SELECT %s FROM t0 UNION ALL SELECT %[1]s FROM t1 UNION ALL SELECT %[1]s FROM t2", column), "1 2 1")
	}, "mariadb", "postgres")
}

// A load into a table with a TIMESTAMP sets its session's zone.
func TestALoadLeavesNoSettingForTheNext(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE stamped (n INT, at TIMESTAMP NULL)", "CREATE TABLE plain (n INT, at DATETIME DEFAULT CURRENT_TIMESTAMP)")
		session := []string{"SET time_zone = '+05:00'"}
		run(t, haul.Job{Streams: []haul.Stream{
			{Name: "stamped", Reader: mysql.Reader{DSN: s.dsn, Query: "SELECT 1 n, UTC_TIMESTAMP() at"}, Writer: mysql.Writer{DSN: s.dsn, Table: "stamped", Session: session}},
			{Name: "plain", Reader: numbers(1), Writer: mysql.Writer{DSN: s.dsn, Table: "plain", Columns: []string{"n"}, Session: session}},
		}})
		s.want("SELECT ROUND(TIMESTAMPDIFF(MINUTE, UTC_TIMESTAMP(), at) / 60) FROM plain", "5")
	}, "mysql", "mariadb")
}

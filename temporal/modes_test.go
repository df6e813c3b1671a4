package temporal

import (
	"strings"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/clickhouse"
	"github.com/rowhaul/haul/internal/test/clickhousetest"
	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/internal/test/postgrestest"
	"github.com/rowhaul/haul/mysql"
	"github.com/rowhaul/haul/postgres"
)

func TestAMirrorWritesAndDeletesOnlyWhatDiffers(t *testing.T) {
	c, db := newCluster(t), mysqltest.MySQL(t)
	db.Orders(3000)
	db.Exec("CREATE TABLE target LIKE orders", "INSERT INTO target SELECT * FROM orders WHERE order_id % 1000 <> 1",
		"UPDATE orders SET order_status = 'lost' WHERE order_id % 1000 = 2", "DELETE FROM orders WHERE order_id % 1000 = 3")
	_, report, err := c.run(haul.Job{
		Reader: mysql.Reader{DSN: db.DSN, Table: "orders"}, Writer: mysql.Writer{DSN: db.DSN, Table: "target", Mode: mysql.Mirror},
		Workers: 2, SplitRows: 1000, Verify: true,
	})
	must(t, err)
	if report.Written != 6 || report.Unchanged != 2991 || report.Deleted != 3 {
		t.Errorf("got %+v", report.Counts)
	}
	if db.Value("SELECT * FROM target ORDER BY 1") != db.Value("SELECT * FROM orders ORDER BY 1") {
		t.Error("the target differs from the source")
	}
}

// server is a test database of any store.
type server interface {
	Exec(statements ...string)
	Value(query string) string
}

// testRefresh loads two tables that have one old row each. The first run fails in the second table, once the first is staged.
func testRefresh(t *testing.T, db server, into func(table string) haul.Writer) {
	night := func(badEvery int64) error {
		_, _, err := newCluster(t).run(haul.Job{Workers: 2, SplitRows: 40, Verify: true, Streams: []haul.Stream{
			{Reader: source(90, 0), Writer: into("a")}, {Reader: source(90, badEvery), Writer: into("b")},
		}})
		return err
	}
	want := func(rows string) {
		t.Helper()
		for _, table := range []string{"a", "b"} {
			if got := db.Value("SELECT count(*), max(id) FROM " + table); got != rows {
				t.Errorf("%s has %s, want %s", table, got, rows)
			}
		}
	}
	if err := night(89); err == nil || !strings.Contains(err.Error(), "too many bad rows") {
		t.Errorf("got error %v", err)
	}
	want("1|500")
	must(t, night(0))
	want("90|89")
}

func TestARefreshChangesAllTablesOrNone(t *testing.T) {
	t.Parallel()
	circle := []string{
		"CREATE TABLE a (id int PRIMARY KEY, name text, age int NOT NULL)", "CREATE TABLE b (id int PRIMARY KEY, name text, age int NOT NULL)",
		"INSERT INTO a VALUES (500, '', 500)", "INSERT INTO b VALUES (500, '', 500)",
		"ALTER TABLE a ADD FOREIGN KEY (age) REFERENCES b (id)", "ALTER TABLE b ADD FOREIGN KEY (age) REFERENCES a (id)",
	}
	t.Run("mysql", func(t *testing.T) {
		db := mysqltest.MySQL(t)
		db.Exec(circle...)
		testRefresh(t, db, func(table string) haul.Writer { return mysql.Writer{DSN: db.DSN, Table: table, Mode: mysql.Refresh} })
	})
	t.Run("postgres by its statement", func(t *testing.T) {
		db := postgrestest.New(t)
		db.Exec(circle...)
		testRefresh(t, db, func(table string) haul.Writer {
			return postgres.Writer{DSN: db.DSN, Table: table, Before: []string{"DELETE FROM @table"}}
		})
	})
	t.Run("clickhouse", func(t *testing.T) {
		db := clickhousetest.Native(t)
		for _, table := range []string{"a", "b"} {
			db.Exec("CREATE TABLE "+table+" (id Int64, name String, age Int64) ENGINE = MergeTree ORDER BY id", "INSERT INTO "+table+" VALUES (500, '', 500)")
		}
		testRefresh(t, db, func(table string) haul.Writer {
			return clickhouse.Writer{DSN: db.DSN, Table: table, Mode: clickhouse.Refresh}
		})
	})
}

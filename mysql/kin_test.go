package mysql_test

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/internal/test/sqltest"
	"github.com/rowhaul/haul/mysql"
	"github.com/rowhaul/haul/state"
	"github.com/rowhaul/haul/writer"
)

// heard keeps the statements that pass.
type heard struct {
	mu         sync.Mutex
	statements []string
}

func (h *heard) listen() mysqltest.Rewrite {
	return func(statement string) string {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.statements = append(h.statements, statement)
		return statement
	}
}

func (h *heard) count(pattern string) (n int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	compiled := regexp.MustCompile(pattern)
	for _, statement := range h.statements {
		if compiled.MatchString(statement) {
			n++
		}
	}
	return n
}

func (h *heard) before(standIns ...mysqltest.StandIn) []mysqltest.StandIn {
	return append([]mysqltest.StandIn{h.listen}, standIns...)
}

// silent hides the warnings of IGNORE, as OceanBase does.
var silent = mysqltest.Replacing("^SHOW WARNINGS", "SHOW WARNINGS LIMIT 0")

func TestOtherServersAreWrittenExactly(t *testing.T) {
	db := mysqltest.Plain(t)
	db.Exec("CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9), n TINYINT, other INT)")
	source := rows("id v n", haul.Row(1, "new", 1), haul.Row(2, "first", 1), haul.Row(3, "bad", 999), haul.Row(2, "second", 1))
	for name, standIns := range map[string][]mysqltest.StandIn{
		"TiDB 6.5":                mysqltest.TiDB("6.5.0", "a"),
		"TiDB 8.5":                mysqltest.TiDB("8.5.0", "a"),
		"one whose load commits":  {mysqltest.LoadCommits},
		"one with a plain COMMIT": {mysqltest.Replacing("NO CHAIN", mysqltest.Refusal(1064, "syntax"), "= 18446744073709551615", mysqltest.Refusal(1231, "too high")), silent},
		"one with no named locks": {mysqltest.Replacing(`_LOCK\(`, mysqltest.Refusal(1235, "not supported"))},
	} {
		w := mysql.Writer{DSN: db.Behind(standIns...), Table: "t", Before: []string{"DELETE FROM t", "INSERT INTO t VALUES (1, 'old', 0, 7)"}}
		for mode, want := range modeOutcomes {
			w.Mode = mode
			report, rejected := runLeniently(t, haul.Job{Reader: source, Writer: w, State: new(state.Memory)})
			equal(t, name+modeOutcome(db, report, rejected), name+want)
		}
		w.Mode, w.Before, w.InPlace = mysql.Insert, w.Before[:1], true
		_ = wantFailure(t, haul.Job{Reader: rows("id n", haul.Row(1, 1), haul.Row(2, 999)), Writer: w}, "column n", "Out of range")
		equal(t, name+db.Value("SELECT * FROM t"), name)
	}
}

func TestServersThatCannotBeWrittenAreRefusedFirst(t *testing.T) {
	db := mysqltest.Plain(t)
	db.Exec("CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (7)")
	for want, standIns := range map[string][]mysqltest.StandIn{
		"the server is TiDB 6.1.7, and the oldest that haul supports is 6.2, for writing": mysqltest.TiDB("6.1.7", "a"),
		"the server has no savepoints":                                           {mysqltest.Replacing("SAVEPOINT", mysqltest.Refusal(1064, "syntax"))},
		"Doris or StarRocks, which haul only reads":                              mysqltest.Doris(),
		"the server is MySQL 5.1.73, and the oldest that haul supports is 5.5.3": {mysqltest.WithVariables("version", "5.1.73-log")},
		"the server is MariaDB 5.3.12, and the oldest that haul supports is 5.5": {mysqltest.WithVariables("version", "5.3.12-MariaDB")},
	} {
		dsn := db.Behind(standIns...)
		for _, table := range []string{"t", "missing"} {
			w := mysql.Writer{DSN: dsn, Table: table, CreateTable: true, Before: []string{"DELETE FROM t"}}
			_ = wantFailure(t, haul.Job{Reader: mysql.Reader{DSN: db.DSN, Table: "t"}, Writer: w}, want)
		}
		equal(t, db.Value("SHOW TABLES")+db.Value("SELECT * FROM t"), "t7")
		if r := (mysql.Reader{DSN: dsn, Table: "t"}); strings.Contains(want, " 5.") {
			_ = wantFailure(t, haul.Job{Reader: r, Writer: writer.Discard{}}, want)
		} else {
			equal(t, read(t, r), "7")
		}
	}
}

func TestAServerIsTriedOnceInARun(t *testing.T) {
	db := mysqltest.Plain(t)
	var h heard
	dsn, job := db.Behind(h.listen), haul.Job{Workers: 3}
	for _, name := range []string{"a", "b", "c"} {
		db.Exec("CREATE TABLE "+name+" (id INT PRIMARY KEY)", "CREATE TABLE to_"+name+" LIKE "+name)
		job.Streams = append(job.Streams, haul.Stream{Name: name, Reader: mysql.Reader{DSN: dsn, Table: name}, Writer: mysql.Writer{DSN: dsn, Table: "to_" + name}})
	}
	run(t, job)
	equal(t, fmt.Sprint(h.count("^SHOW VARIABLES"), h.count("^COMMIT")), "1 1")
	if trials := h.count("^ROLLBACK TO"); trials < 1 || trials > 2 {
		t.Errorf("a savepoint was tried %d times", trials)
	}
}

func TestTiDBShowsOneMomentWithoutLocks(t *testing.T) {
	db := mysqltest.Plain(t)
	for _, snapshot := range []bool{false, true} {
		var h heard
		r := mysql.Reader{DSN: db.Behind(h.before(mysqltest.TiDB("7.5.0", "a")...)...), Table: "accounts", Snapshot: snapshot}
		stream := run(t, bank(db, sqltest.InTurns(r, transfer(db)))).Streams[0]
		equal(t, fmt.Sprint(stream.Snapshot, h.count("^START TRANSACTION WITH"), h.count("LOCK"), " ", db.Value(totals)), "true 1 0 400|400|1")
	}
}

func TestTiDBGetsSmallTransactionsAndResumes(t *testing.T) {
	db := mysqltest.Plain(t)
	db.Exec("CREATE TABLE s (id INT PRIMARY KEY)", "INSERT INTO s SELECT n FROM "+mysqltest.Series(60_000))
	var h heard
	r := mysql.Reader{DSN: db.DSN, Table: "s"}
	job := haul.Job{
		Reader: sqltest.InTurns(r, func() error { return errors.New("power cut") }), State: new(state.Memory), Verify: true, Workers: 1,
		Writer: mysql.Writer{DSN: db.Behind(h.before(mysqltest.TiDB("7.5.0", "a")...)...), Table: "t", CreateTable: true, Before: []string{"TRUNCATE t"}},
	}
	_ = wantFailure(t, job, "power cut")
	job.Reader = r
	stream := run(t, job).Streams[0]
	equal(t, fmt.Sprint(stream.Splits, stream.Resumed, h.count("^TRUNCATE|^KILL"), " ", db.Value("SELECT COUNT(*) FROM t")), "3 1 2 60000")
}

func TestTiDBIsOneServerOnAllItsNodes(t *testing.T) {
	db := mysqltest.Plain(t)
	db.Exec("CREATE TABLE t (id INT PRIMARY KEY)", "INSERT INTO t VALUES (1)")
	_ = wantFailure(t, haul.Job{
		Reader: mysql.Reader{DSN: db.Behind(mysqltest.TiDB("8.5.0", "a")...), Table: "t"},
		Writer: mysql.Writer{DSN: db.Behind(mysqltest.TiDB("8.5.0", "b")...), Table: "t", Before: []string{"TRUNCATE t"}},
	}, "source")
	equal(t, db.Value("SELECT * FROM t"), "1")
}

func TestNumbersThatEachNodeDealsAreNoCursor(t *testing.T) {
	db := mysqltest.Plain(t)
	db.Exec("CREATE TABLE t (id BIGINT PRIMARY KEY AUTO_INCREMENT)", "INSERT INTO t VALUES (1)")
	for created, ordered := range map[string]bool{
		"`id` bigint NOT NULL AUTO_INCREMENT,\n) ENGINE=InnoDB":                                          false,
		"`id` bigint NOT NULL /*T![auto_rand] AUTO_RANDOM(5) */,\n) ENGINE=InnoDB":                       false,
		"`id` bigint NOT NULL AUTO_INCREMENT,\n) ENGINE=InnoDB /*T![auto_id_cache] AUTO_ID_CACHE=100 */": false,
		"`id` bigint NOT NULL AUTO_INCREMENT,\n) ENGINE=InnoDB /*T![auto_id_cache] AUTO_ID_CACHE=1 */":   true,
	} {
		shows := mysqltest.Replacing("^SHOW CREATE TABLE", "SELECT 'CREATE TABLE `t` (\n  "+created+"' AS `Create Table`")
		job := haul.Job{
			Reader: mysql.Reader{DSN: db.Behind(append(mysqltest.TiDB("8.5.0", "a"), shows)...), Table: "t"}, Writer: new(writer.Memory),
			State: new(state.Memory), Incremental: haul.Incremental{Column: "id"},
		}
		if ordered {
			equal(t, run(t, job).Written, 1)
		} else {
			_ = wantFailure(t, job, "does not number", "in order")
		}
	}
}

func TestTiDBIsNotSentDecimalsInJSON(t *testing.T) {
	db := mysqltest.Plain(t)
	db.Exec("CREATE TABLE s (id INT PRIMARY KEY, j JSON)", "CREATE TABLE t LIKE s", "INSERT INTO s VALUES (1, JSON_ARRAY(1.50)), (2, JSON_ARRAY(12345678901234567.89))")
	_, rejected := runLeniently(t, haul.Job{Reader: mysql.Reader{DSN: db.DSN, Table: "s"}, Writer: mysql.Writer{DSN: db.Behind(mysqltest.TiDB("8.5.0", "a")...), Table: "t"}})
	equal(t, rejected+" "+db.Value("SELECT j FROM t"), "2:j [1.5]")
}

func TestAClustersFailedCommitIsNotRepeated(t *testing.T) {
	db := mysqltest.Plain(t)
	db.Exec("CREATE TABLE t (id INT PRIMARY KEY)")
	timesOut := func() mysqltest.Rewrite {
		wrote := false
		return func(statement string) string {
			if wrote = wrote || strings.Contains(statement, "VALUES (1)"); wrote && strings.HasPrefix(statement, "COMMIT") {
				return mysqltest.Refusal(9002, "TiKV server timeout")
			}
			return statement
		}
	}
	w := mysql.Writer{DSN: db.Behind(append(mysqltest.TiDB("8.5.0", "a"), timesOut)...), Table: "t"}
	equal(t, errors.Is(wantFailure(t, haul.Job{Reader: rows("id", haul.Row(1)), Writer: w}, "timeout"), haul.ErrOutcomeUnknown), true)
}

func TestDorisIsRead(t *testing.T) {
	db := mysqltest.Plain(t)
	db.Exec("CREATE TABLE t (id INT PRIMARY KEY, k VARCHAR(20) COLLATE utf8mb4_bin, n DECIMAL(9,2) COMMENT 'decimalv3(9, 2)', f DOUBLE, "+
		"at DATETIME(3) COMMENT 'datetimev2(3)', body MEDIUMTEXT COMMENT 'text', users BLOB COMMENT 'bitmap')",
		`INSERT INTO t SELECT n, CONCAT(ELT(1 + n % 3, 'it''s', 'a\\', '汉'), n), n / 100, n / 3e0, '2024-01-01' + INTERVAL n SECOND, IF(n = 1, REPEAT('x', 70000), ''), NULL FROM `+mysqltest.Series(20_000))
	const list = "id, k, n, f, at, body"
	var h heard
	dsn := db.Behind(h.before(mysqltest.Doris()...)...)
	for i, c := range []struct {
		reader mysql.Reader
		want   string // one split or several, and whether they show one moment
	}{
		{mysql.Reader{Table: "t", Columns: []string{list}}, "1 true"},
		{mysql.Reader{Table: "t", Columns: []string{list}, SplitKey: "id", WallClock: true}, "2 false"},
		{mysql.Reader{Table: "t", Columns: []string{list}, SplitKey: "k"}, "2 false"},
		{mysql.Reader{Table: "t", Columns: []string{list}, SplitKey: "at"}, "2 false"},
		{mysql.Reader{Query: "SELECT id, CONCAT(k) k, n + 0 n, f, at, body FROM t", Session: []string{"SET time_zone = '+00:00'"}}, "1 true"},
		{mysql.Reader{Shards: []mysql.Shard{{Query: "SELECT " + list + " FROM t WHERE id < 9"}, {Query: "SELECT " + list + " FROM t WHERE id >= 9"}}}, "2 false"},
	} {
		c.reader.DSN = dsn
		copied := fmt.Sprint("copy", i)
		db.Exec("CREATE TABLE " + copied + " LIKE t")
		stream := run(t, haul.Job{Reader: c.reader, Writer: mysql.Writer{DSN: db.DSN, Table: copied}, Workers: 3, Verify: true}).Streams[0]
		equal(t, fmt.Sprint(i, min(stream.Splits, 2), stream.Snapshot), fmt.Sprint(i, " ", c.want))
		equal(t, db.Value("SELECT * FROM "+copied+" ORDER BY id") == db.Value("SELECT * FROM t ORDER BY id"), true)
	}
	equal(t, h.count("^SET query_timeout") > 0, true)

	r := mysql.Reader{DSN: dsn, Table: "t", Columns: []string{list}}
	job := haul.Job{Reader: r, Writer: mysql.Writer{DSN: db.DSN, Table: "made", CreateTable: true, Session: db.Keyless()}}
	job.State, job.Incremental.Column = new(state.Memory), "at"
	equal(t, run(t, job).Written, 20_000)
	db.Exec("INSERT INTO t (id, at) VALUES (0, '2024-06-01')")
	equal(t, run(t, job).Written, 1)

	r.Snapshot = true
	_ = wantFailure(t, haul.Job{Reader: r, Writer: writer.Discard{}}, "a snapshot needs transactions", "Doris")
	_ = wantFailure(t, haul.Job{Reader: mysql.Reader{DSN: dsn, Table: "t"}, Writer: writer.Discard{}}, "column users is a bitmap")
}

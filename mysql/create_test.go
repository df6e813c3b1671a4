package mysql_test

import (
	"fmt"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/mysql"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/state"
)

func primaryKey(db *mysqltest.DB, table string) string {
	return fmt.Sprint(db.Rows("SELECT column_name FROM information_schema.statistics WHERE table_schema = DATABASE() AND table_name = '" +
		table + "' AND index_name = 'PRIMARY' ORDER BY seq_in_index"))
}

func TestCreatedTableHoldsEveryType(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		fillTypes(db, "t", everyType())
		source := mysql.Reader{DSN: db.DSN, Table: "t"}
		for range 2 {
			run(t, haul.Job{Reader: source, Writer: mysql.Writer{DSN: db.DSN, Table: "`new one`", CreateTable: true, Mode: mysql.Update}})
		}
		equal(t, read(t, mysql.Reader{DSN: db.DSN, Table: "`new one`"}) == read(t, source), true)
		equal(t, primaryKey(db, "new one"), "[id]")
	})
}

func TestCreatedTableIsTheSameInModesThatShowLess(t *testing.T) {
	db := mysqltest.MariaDB(t)
	db.Exec("CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9), at TIMESTAMP NULL ON UPDATE CURRENT_TIMESTAMP, KEY by_v (v) COMMENT 'mine') CHARSET latin1")
	for _, mode := range []string{"ANSI", "NO_TABLE_OPTIONS", "NO_FIELD_OPTIONS", "NO_KEY_OPTIONS"} {
		target, session := mysqltest.On(t, db.DSN), []string{"SET sql_mode = '" + mode + "'"}
		run(t, haul.Job{
			Reader: mysql.Reader{DSN: db.DSN, Table: "t", Session: session},
			Writer: mysql.Writer{DSN: target.DSN, Table: "t", CreateTable: true, Session: session},
		})
		equal(t, mode+" "+target.Value("SHOW CREATE TABLE t"), mode+" "+db.Value("SHOW CREATE TABLE t"))
	}
}

func TestCreatedTableGetsOnlyAKeyThatHolds(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		db.Exec("CREATE TABLE s (a INT, b VARCHAR(9) COLLATE utf8mb4_bin, c VARBINARY(9), PRIMARY KEY (b, a, c))", "INSERT INTO s VALUES (1, 'x', ''), (1, 'X', '')")
		for i, c := range []struct {
			reader  mysql.Reader
			columns []string
			want    string
		}{
			{mysql.Reader{Table: "s"}, nil, "[b a c] 2"},
			{mysql.Reader{Table: "s", Columns: []string{"c, `b`", "A"}}, []string{"z", "`y y`", "x"}, "[y y x z] 2"},
			{mysql.Reader{Table: "s", Columns: []string{"a", "c"}}, nil, "[] 2"},
			{mysql.Reader{Table: "s", Columns: []string{"a", "'k' AS b", "c"}}, nil, "[] 2"},
			{mysql.Reader{Shards: []mysql.Shard{{Table: "s"}, {Table: "s"}}}, nil, "[] 4"},
		} {
			table := fmt.Sprint("t", i)
			c.reader.DSN = db.DSN
			run(t, haul.Job{Reader: c.reader, Writer: mysql.Writer{DSN: db.DSN, Table: table, Columns: c.columns, CreateTable: true, Session: db.Keyless(), Before: []string{"DELETE FROM @table"}}})
			equal(t, primaryKey(db, table)+" "+db.Value("SELECT COUNT(*) FROM "+table), c.want)
		}
	})
}

func TestTableThatCannotBeCreated(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		keyless := mysql.Reader{DSN: db.DSN, Query: "SELECT 1 AS a, 2 AS b"}
		for want, c := range map[string]struct {
			reader haul.Reader
			writer mysql.Writer
		}{
			"of which kind the column a is": {rows("a", haul.Row(1)), mysql.Writer{}},
			"the mode needs a key":          {keyless, mysql.Writer{Mode: mysql.Replace}},
			"2 columns (a, b), and 1 are":   {keyless, mysql.Writer{Columns: []string{"x"}}},
			"empty or repeated":             {keyless, mysql.Writer{Columns: []string{"x", "X"}}},
			"has no columns":                {reader.Memory(nil), mysql.Writer{}},
		} {
			c.writer.DSN, c.writer.Table, c.writer.CreateTable, c.writer.Session = db.DSN, "t", true, db.Keyless()
			_ = wantFailure(t, haul.Job{Reader: c.reader, Writer: c.writer}, "cannot create t", want)
		}
		equal(t, db.Value("SHOW TABLES"), "")
	})
}

func TestStreamsByNameAndPattern(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		db.Exec("CREATE TABLE log_1 SELECT 1 n", "CREATE TABLE `log_a.``b` SELECT 2 n UNION SELECT 3 UNION SELECT 0", "CREATE TABLE logs (n INT)",
			"CREATE VIEW log_view AS SELECT 4 n", "CREATE VIEW named AS SELECT 5 n")
		target, source := mysqltest.On(t, db.DSN), mysql.Reader{DSN: db.DSN, Where: "n > 0"}
		to := func(table string) haul.Writer {
			return mysql.Writer{DSN: target.DSN, Table: mysql.Quote(table), CreateTable: true, Session: db.Keyless()}
		}
		streams, err := source.Streams(t.Context(), []string{"named", "log_*", "log_?"}, to)
		if err != nil {
			t.Fatal(err)
		}
		var lines []string
		for _, line := range run(t, haul.Job{Streams: streams, Workers: 2}).Streams {
			lines = append(lines, fmt.Sprint(line.Name, "=", line.Written, target.Rows("SELECT * FROM "+mysql.Quote(line.Name))))
		}
		equal(t, fmt.Sprint(lines), "[named=1 [5] log_1=1 [1] log_a.`b=2 [2 3]]")

		_, err = source.Streams(t.Context(), []string{"log_*", "x*"}, to)
		equal(t, fmt.Sprint(err), `none of the database's 3 tables matches "x*"`)
	})
}

func TestAKeylessTableIsNotStagedWhereKeysAreRequired(t *testing.T) {
	db := mysqltest.Plain(t)
	if db.Value("SHOW VARIABLES LIKE 'sql_require_primary_key'") == "" {
		t.Skip("the server has no such setting")
	}
	db.Exec("CREATE TABLE t AS SELECT 1 AS id")
	writer := mysql.Writer{DSN: db.DSN, Table: "t", Mode: mysql.Refresh, Session: []string{"SET sql_require_primary_key = ON"}}
	source := rows("id", haul.Record{haul.Long(2)})
	_ = wantFailure(t, haul.Job{Reader: source, Writer: writer}, "has no primary key, which sql_require_primary_key demands")
	equal(t, db.Value("SELECT id FROM t"), "1")

	writer.Mode, writer.Before = mysql.Insert, []string{"TRUNCATE TABLE t"}
	run(t, haul.Job{Reader: source, Writer: writer})
	equal(t, db.Value("SELECT id FROM t"), "2")
}

func TestAServerThatRequiresAKeyRefusesInTheCheck(t *testing.T) {
	db := mysqltest.Plain(t)
	if db.Value("SHOW VARIABLES LIKE 'sql_generate_invisible_primary_key'") == "" {
		t.Skip("the server has no such settings")
	}
	db.Exec("CREATE TABLE keyed (id INT PRIMARY KEY)", "INSERT INTO keyed VALUES (1)", "CREATE TABLE keyless AS SELECT 1 AS id")
	session := []string{"SET sql_require_primary_key = ON"}
	job := func() (job haul.Job) {
		for _, name := range []string{"keyed", "keyless"} {
			job.Streams = append(job.Streams, haul.Stream{
				Name: name, Reader: mysql.Reader{DSN: db.DSN, Table: name}, Writer: mysql.Writer{DSN: db.DSN, Table: "new_" + name, CreateTable: true, Session: session},
			})
		}
		job.State, job.Verify = new(state.Memory), true
		return job
	}
	_ = wantFailure(t, job(), "cannot create new_keyless", "sql_require_primary_key")
	equal(t, db.Value("SHOW TABLES"), "keyed\nkeyless")

	session = append(session, "SET sql_generate_invisible_primary_key = ON")
	run(t, job())
	equal(t, db.Value("SELECT * FROM new_keyed, new_keyless"), "1|1")
}

func TestACreatedKeyOfTextKeepsLetterCaseApart(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		source := reader.Memory(haul.Schema{{Name: "k", Kind: haul.KindString, Key: 1, KeyOf: 1}}, haul.Row("a"), haul.Row("A"), haul.Row("á"))
		run(t, haul.Job{Reader: source, Writer: mysql.Writer{DSN: db.DSN, Table: "t", CreateTable: true, Mode: mysql.Update}, Verify: true})
		equal(t, db.Value("SELECT COUNT(*) FROM t"), "3")
	})
}

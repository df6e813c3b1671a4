package postgres_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/test/postgrestest"
	"github.com/rowhaul/haul/postgres"
	"github.com/rowhaul/haul/writer"
)

// typeCases has a column type, and literals at its edges.
var typeCases = [][]string{
	{"smallint", "-32768", "32767"}, {"integer", "-2147483648", "2147483647"}, {"oid", "4294967295"},
	{"real", "0.1", "-0", "1e-45", "3.4028235e38", "16777216", "NaN", "-Infinity"}, {"float8", "0.1", "-0", "5e-324", "1e300", "Infinity"},
	{"numeric", "0", "0.000", "-0.00001", "10000", "1e40", "1.10", "-99990000.00009999", "1e-1000", strings.Repeat("9", 3000)},
	{"numeric(5,-2)", "1234500", "0"}, {"numeric(2,5)", "0.00099"}, {"money", "-92233720368547758.08", "1234.50"},
	{"char(4)", "a", ""}, {"varchar(2)", "数据", "a "}, {"text", `\.`, "\\N", "a\r\n\\.\n\b\f\v"}, {"name", "n"}, {`"char"`, "c"},
	{"bit(1)", "0", "1"}, {"bit(70)", strings.Repeat("01", 35)}, {"varbit", "", "001"}, {"bytea", `\x`, `\x00ff5c`},
	{"date", "0001-01-01", "1582-10-10", "9999-12-31"}, {"time", "24:00:00", "00:00:00.000001"}, {"timetz", "10:20:30.5+05:45"},
	{"timestamp", "1999-12-31 23:59:59.999999", "0001-01-01"}, {"timestamp(3)", "2024-03-10 02:30:00.123"},
	{"timestamptz", "0001-01-01 00:00+00", "9999-12-31 23:59:59.999999+00", "1890-01-01 00:00+00", "2024-11-03 01:30-04", "2024-11-03 01:30-05"},
	{"interval", "-1 year 2 mons -3 days 04:05:06.789", "-1 day -02:00"},
	{"json", `{"b": 1.10,  "b": "\u00e9\n"}`, "null"}, {"jsonb", `{"a": [1.10, 12345678901234567890, "\\"]}`, `""`}, {"xml", "<a>\t&amp;</a>"},
	{"uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"}, {"inet", "192.0.2.1", "2001:db8::/32"}, {"macaddr", "08:00:2b:01:02:03"},
	{"int[]", "{}", "{{1,NULL},{3,4}}", "[0:1]={1,2}"}, {"text[]", `{"NULL",NULL,"a\"b\\",""," "}`}, {"float8[]", "{0.1,0.30000000000000004}"},
	{"timestamptz[]", `{"2024-02-03 04:05:06.789+08"}`}, {"daterange", "[2024-02-03,2024-03-04)", "empty"}, {"bytea[]", `{"\\x00"}`},
	{"point", "(0.1,2)"}, {"tsvector", "fat:2 cat:3"}, {"mood", "so so"}, {"pair", "(,)", `(1,"a b")`}, {"price", "1.50"},
}

func TestEveryTypeArrivesAsItWas(t *testing.T) {
	db := postgrestest.New(t)
	db.Exec("CREATE TYPE mood AS ENUM ('so so')", "CREATE TYPE pair AS (a int, b text)", "CREATE DOMAIN price AS numeric(6,2) CHECK (VALUE > 0)")
	var columns []string
	typeCases := slices.DeleteFunc(slices.Clone(typeCases), func(c []string) bool { return lacks(db, c[0]) })
	for i, c := range typeCases {
		columns = append(columns, fmt.Sprint("c", i, " ", c[0]))
	}
	db.Exec("CREATE TABLE a ("+strings.Join(columns, ", ")+")", "CREATE TABLE b (LIKE a, id serial PRIMARY KEY)")
	for i, c := range typeCases {
		db.Exec(fmt.Sprintf("INSERT INTO a (c%d) VALUES ($$%s$$)", i, strings.Join(c[1:], "$$), ($$")))
	}
	db.Exec("CREATE TABLE c AS SELECT * FROM a LIMIT 0")
	// Neither side's habits may matter.
	from := []string{"SET DateStyle = 'SQL, DMY'", "SET IntervalStyle = sql_standard", "SET extra_float_digits = -5", "SET TimeZone = 'America/New_York'", "SET client_encoding = LATIN1"}
	to := []string{"SET DateStyle = 'German, MDY'", "SET TimeZone = 'Asia/Kathmandu'", "SET array_nulls = off", "SET standard_conforming_strings = off"}
	source := postgres.Reader{DSN: db.DSN, Table: "a", Session: from}
	run(t, haul.Job{Reader: source, Writer: postgres.Writer{DSN: db.DSN, Table: "c", Session: to}})
	db.WantSame("a", "c")
	run(t, haul.Job{Reader: source, Writer: postgres.Writer{DSN: db.DSN, Table: "b", Session: to, Mode: postgres.Ignore}})
	db.Exec("ALTER TABLE b DROP id")
	db.WantSame("a", "b")
}

func TestDecimalsAreSpeltAsTheServerDoes(t *testing.T) {
	db := postgrestest.New(t)
	db.Exec("SELECT setseed(0.5)", "CREATE TABLE t AS SELECT round((random() - 0.5)::numeric * ('1e' || n % 61 - 30)::numeric, n % 43 - 6) AS x FROM generate_series(1, 5000) n")
	want := "[" + strings.Join(db.Rows("SELECT x FROM t"), "]\n[") + "]"
	if got := read(t, postgres.Reader{DSN: db.DSN, Table: "t"}); got != want {
		t.Errorf("got:\n%.500s\nwant:\n%.500s", got, want)
	}
}

func TestSchema(t *testing.T) {
	db := postgrestest.New(t)
	db.Exec(`CREATE TABLE "Order ""x""" (id int PRIMARY KEY, "order" numeric(7,2), "Free" numeric, at timestamptz(3), n int NOT NULL, tags text[])`)
	got, err := postgres.Reader{DSN: db.DSN, Table: `"Order ""x"""`, Columns: []string{"ID", "order", "Free", "at", "nullif(n, 0) AS n", "tags"}}.Schema(t.Context())
	want := haul.Schema{
		{Name: "id", Kind: haul.KindLong, NotNull: true, Bits: 32, Key: 1, KeyOf: 1}, {Name: "order", Kind: haul.KindDecimal, Precision: 7, Scale: 2}, {Name: "Free", Kind: haul.KindDecimal},
		{Name: "at", Kind: haul.KindInstant, Scale: 3}, {Name: "n", Kind: haul.KindLong, Bits: 32}, {Name: "tags", Kind: haul.KindString},
	}
	for i, declared := range []string{"integer", "numeric(7,2)", "numeric", "timestamp(3) with time zone", "integer", "text[]"} {
		want[i].Native.Store, want[i].Native.Type, want[i].Native.Column = "postgres", declared, want[i].Name
	}
	want[4].Native.Column = ""
	want[5].Native.Element = "text"
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v, want %v", got, err, want)
	}
}

func TestValuesThatNoKindHoldsAreBadRowsUnlessCast(t *testing.T) {
	db := postgrestest.New(t)
	db.Exec("CREATE TABLE a (n numeric, d date, ts timestamptz)", "CREATE TABLE b (LIKE a)",
		"INSERT INTO a VALUES (1, NULL, NULL), ('NaN', NULL, NULL), (1, 'infinity', NULL), (1, NULL, '-infinity')")
	_, bad := runLeniently(t, haul.Job{Reader: postgres.Reader{DSN: db.DSN, Table: "a"}, Writer: writer.Discard{}})
	if len(bad) != 3 || bad[0].Column != "n" || bad[1].Column != "d" || bad[2].Column != "ts" {
		t.Errorf("rejected %v", bad)
	}
	run(t, haul.Job{Reader: postgres.Reader{DSN: db.DSN, Table: "a", Columns: []string{"n::text", "d::text", "ts::text"}}, Writer: postgres.Writer{DSN: db.DSN, Table: "b"}})
	db.WantSame("a", "b")
}

func TestSplitsHoldEachRowOnce(t *testing.T) {
	for name, c := range map[string]struct {
		key, index string
		reader     postgres.Reader
		splits     int
	}{
		"dense":            {key: "n", index: "PRIMARY KEY (k)", splits: 3},
		"sparse":           {key: "n::bigint * n * n", index: "PRIMARY KEY (k)", splits: 3},
		"uuid":             {key: "md5(n::text)::uuid", index: "PRIMARY KEY (k)", splits: 3},
		"bytes":            {key: "decode(md5(n::text), 'hex')", index: "PRIMARY KEY (k)", splits: 3},
		"collated text":    {key: `(chr(65 + n % 2 * 32 + n % 26) || '''\' || n) COLLATE "en-x-icu"`, index: "PRIMARY KEY (k)", splits: 3},
		"instant":          {key: "to_timestamp(n / 7.0)", index: "PRIMARY KEY (k)", splits: 3},
		"two columns":      {key: "n % 2", index: "PRIMARY KEY (k, n)", splits: 3},
		"NULLs":            {key: "nullif(n % 1000, 0) / 3.0", reader: postgres.Reader{SplitKey: "k"}, splits: 4},
		"no key":           {key: "n", splits: 1},
		"no key, snapshot": {key: "n", reader: postgres.Reader{Snapshot: true}, splits: 3},
		"blocks":           {key: "n", index: "PRIMARY KEY (k)", reader: postgres.Reader{Snapshot: true, SplitKey: "ctid", Where: "n > 0"}, splits: 3},
	} {
		t.Run(name, func(t *testing.T) {
			db := postgrestest.New(t)
			if strings.Contains(c.key, "icu") && db.Value("SELECT count(*) FROM pg_collation WHERE collname = 'en-x-icu'") == "0" {
				t.Skip("the server has no collations of ICU's")
			}
			if c.reader.Snapshot {
				c.splits = byBlocks(db, c.splits)
			}
			db.Exec("CREATE TABLE t AS SELECT n, " + c.key + " AS k FROM generate_series(1, 30000) n")
			if c.index != "" {
				db.Exec("ALTER TABLE t ADD " + c.index)
			}
			c.reader.DSN, c.reader.Table = db.DSN, "t"
			wantSeries(t, c.reader, 30000, c.splits)
		})
	}
}

// byBlocks is the number of splits, which is one where each would scan the whole table.
func byBlocks(db *postgrestest.DB, splits int) int {
	if db.Has("14") {
		return splits
	}
	return 1
}

func TestFloatsInTextHaveTheirShortestSpelling(t *testing.T) {
	db := postgrestest.New(t)
	for column, value := range map[string]string{
		"float8[]": "[-1:7]={0.1,0.30000000000000004,1e+15,123456789012345,0.0001,1e-05,-0,NULL,-Infinity}",
		"real[]":   "{{0.1,1.6777216e+07,999999.9},{0.0001,NaN,3.4028235e+38}}",
		"circle":   "<(0.1,-2),1e+300>",
	} {
		if got := read(t, postgres.Reader{DSN: db.DSN, Query: "SELECT '" + value + "'::" + column}); got != "["+value+"]" {
			t.Errorf("got %s, want %s", got, value)
		}
	}
}

func TestBlocksOfPartitionsAndViews(t *testing.T) {
	db := postgrestest.New(t)
	db.Needs("11", "default partitions")
	db.Exec("CREATE TABLE t (n int) PARTITION BY RANGE (n)", "CREATE TABLE t1 PARTITION OF t FOR VALUES FROM (0) TO (5000)", "CREATE TABLE t2 PARTITION OF t DEFAULT",
		"INSERT INTO t SELECT generate_series(1, 30000)", "CREATE VIEW v AS TABLE t")
	wantSeries(t, postgres.Reader{DSN: db.DSN, Table: "t", Snapshot: true}, 30000, byBlocks(db, 3))
	wantSeries(t, postgres.Reader{DSN: db.DSN, Table: "v", Snapshot: true}, 30000, 1)
}

// wantSeries requires that the first column counts from 1 to rows, when read by three workers.
func wantSeries(t *testing.T, r postgres.Reader, rows, splits int) {
	t.Helper()
	var got writer.Memory
	report := run(t, haul.Job{Reader: r, Writer: &got, Workers: 3})
	seen := map[haul.Value]bool{}
	for _, record := range got.Records() {
		seen[record[0]] = true
	}
	if len(seen) != rows || len(got.Records()) != rows || report.Streams[0].Splits != splits {
		t.Errorf("%d rows, %d of them distinct, in %d splits; want %d in %d", len(got.Records()), len(seen), report.Streams[0].Splits, rows, splits)
	}
}

func TestAQueryChangesNothing(t *testing.T) {
	db := postgrestest.New(t)
	db.Needs("9.6", "changes in a COPY's query")
	db.Exec("CREATE TABLE t AS SELECT 1 AS n")
	if got := read(t, postgres.Reader{DSN: db.DSN, Query: "DELETE FROM t RETURNING n"}); got != "[1]" {
		t.Errorf("got %s", got)
	}
	wantFailure(t, haul.Job{Reader: postgres.Reader{DSN: db.DSN, Query: "SELECT 1; DELETE FROM t"}, Writer: writer.Discard{}}, "multiple commands")
	db.Want("TABLE t", "1")
}

func TestNoChangedSessionReturnsToAPgxPool(t *testing.T) {
	db := postgrestest.New(t)
	native, err := pgxpool.New(t.Context(), db.DSN+"&pool_max_conns=1")
	if err != nil {
		t.Fatal(err)
	}
	defer native.Close()
	wrapped := stdlib.OpenDBFromPool(native)
	defer func() { _ = wrapped.Close() }()
	if got := read(t, postgres.Reader{DB: wrapped, Query: "SELECT current_setting('transaction_isolation')"}); got != "[repeatable read]" {
		t.Errorf("got %s", got)
	}
	var level string
	if err := native.QueryRow(t.Context(), "SHOW transaction_isolation").Scan(&level); err != nil || level != "read committed" {
		t.Errorf("the pool's connection is at %q, %v", level, err)
	}
}

func TestReaderRefusals(t *testing.T) {
	db := postgrestest.New(t)
	db.Exec("CREATE TABLE t (n int)")
	single := pool(t, db.DSN)
	single.SetMaxOpenConns(1)
	for part, r := range map[string]postgres.Reader{
		`"missing" does not exist`: {DSN: db.DSN, Table: "missing"},
		"permission denied":        {DSN: db.DSN, Table: "pg_authid", Session: []string{db.Role("SELECT")}},
		"authentication failed":    {DSN: strings.Replace(db.DSN, db.Password, "wrong-secret", 1), Table: "t"},
		"the DSN is not":           {DSN: "postgres://haul:wrong-secret%zz@" + db.Addr, Table: "t"},
		"needs Snapshot":           {DSN: db.DSN, Table: "t", SplitKey: "ctid"},
		"several databases":        {DSN: db.DSN, Shards: []postgres.Shard{{Table: "t"}, {DB: single, Table: "t"}}, Snapshot: true},
	} {
		_, err := r.Schema(t.Context())
		if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got error %v, want one with %q and no password", err, part)
		}
	}
}

package sqlcore_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/mysql"
	"github.com/rowhaul/haul/postgres"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/record"
	"github.com/rowhaul/haul/sqlite"
)

// described returns a line for each column, index and parent.
func described(t *testing.T, r haul.Reader) []string {
	t.Helper()
	schema, table, err := haul.Describe(t.Context(), r)
	if err != nil {
		t.Fatal(err)
	}
	var lines, indexes []string
	for _, c := range schema {
		lines = append(lines, fmt.Sprintf("%s|%s|%s|%s|%s|%d|%s", c.Name, c.Native.Store, c.Native.Type, c.Native.Charset, c.Native.Default, c.Length, c.Comment))
	}
	for _, i := range table.Indexes {
		indexes = append(indexes, fmt.Sprintf("%q primary %t unique %t partial %t", i.Columns, i.Primary, i.Unique, i.Partial))
	}
	slices.Sort(indexes)
	var parents []string
	for _, k := range table.Parents {
		parents = append(parents, fmt.Sprintf("{%s %v %s %v}", k.Name, k.Columns, k.Parent, k.References))
	}
	return append(append(lines, indexes...), fmt.Sprint(parents), table.Comment)
}

func wantLines(t *testing.T, got []string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestMySQLDescribesItsTables(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		db.Exec("CREATE TABLE `old shop` (a INT, b INT, PRIMARY KEY (b, a))",
			"CREATE TABLE t (id DECIMAL(9,1) PRIMARY KEY COMMENT '编号', s VARCHAR(7) CHARSET latin1 DEFAULT 'it''s', e CHAR(1) CHARSET ascii DEFAULT '', "+
				"n VARCHAR(5) CHARSET ascii DEFAULT 'now()', x DOUBLE DEFAULT (rand()), a INT DEFAULT 5, b INT, UNIQUE (s(3)), KEY (e, n), "+
				"CONSTRAINT up FOREIGN KEY (b, a) REFERENCES `old shop` (b, a)) COMMENT 'the orders'")
		integer, random := "int", "(rand())"
		if strings.Contains(db.Value("SELECT VERSION()"), "MariaDB") {
			integer, random = "int(11)", "rand()"
		}
		wantLines(t, described(t, mysql.Reader{DSN: db.As("SELECT ON *").DSN, Table: "t"}),
			"id|mysql|decimal(9,1)|||0|编号", "s|mysql|varchar(7)|latin1|'it''s'|7|", "e|mysql|char(1)|ascii|''|1|", "n|mysql|varchar(5)|ascii|'now()'|5|",
			"x|mysql|double||"+random+"|0|", "a|mysql|"+integer+"||5|0|", "b|mysql|"+integer+"|||0|",
			`["b" "a"] primary false unique false partial false`, `["e" "n"] primary false unique false partial false`,
			`["id"] primary true unique true partial false`, `["s"] primary false unique true partial true`,
			"[{up [b a] `old shop` [b a]}]", "the orders")
		got := described(t, mysql.Reader{DSN: db.As("SELECT (s) ON t").DSN, Table: "t"})
		wantLines(t, got[:1], "s|mysql|varchar(7)|latin1|'it''s'|7|")
	})
}

func TestPostgresDescribesItsTables(t *testing.T) {
	s := newStore(t, "postgres")
	s.exec(`CREATE TABLE "old shop" (a int, b int, PRIMARY KEY (b, a)) PARTITION BY HASH (a)`, `CREATE TABLE p PARTITION OF "old shop" FOR VALUES WITH (MODULUS 1, REMAINDER 0)`,
		`CREATE TABLE t (id numeric(9,1) PRIMARY KEY, s varchar(7) DEFAULT 'it''s', a int DEFAULT 5, b int, g int GENERATED ALWAYS AS (a + 1) STORED, `+
			`CONSTRAINT up FOREIGN KEY (b, a) REFERENCES "old shop")`,
		"CREATE UNIQUE INDEX ON t (s) WHERE a > 0", "CREATE INDEX ON t (a, lower(s)) INCLUDE (b)", "COMMENT ON TABLE t IS 'the orders'", "COMMENT ON COLUMN t.id IS '编号'")
	wantLines(t, described(t, postgres.Reader{DSN: s.postgresLogin("SELECT ON t"), Table: "t"}),
		"id|postgres|numeric(9,1)|||0|编号", "s|postgres|character varying(7)||'it''s'::character varying|7|", "a|postgres|integer||5|0|", "b|postgres|integer|||0|", "g|postgres|integer|||0|",
		`["a" ""] primary false unique false partial false`, `["id"] primary true unique true partial false`, `["s"] primary false unique true partial true`,
		`[{up [b a] "old shop" [b a]}]`, "the orders")
}

func TestSQLiteDescribesItsTables(t *testing.T) {
	s := newStore(t, "sqlite")
	s.exec(`CREATE TABLE "old shop" (a INT, b INT, PRIMARY KEY (b, a))`,
		`CREATE TABLE t (id INTEGER PRIMARY KEY, s VARCHAR(7) DEFAULT 'it''s', a INT DEFAULT 5, b INT, FOREIGN KEY (b, a) REFERENCES "old shop")`,
		"CREATE UNIQUE INDEX u ON t (s) WHERE a > 0", "CREATE INDEX i ON t (a, lower(s))")
	wantLines(t, described(t, s.reader("t")),
		"id|sqlite|INTEGER|||0|", "s|sqlite|VARCHAR(7)||'it''s'|0|", "a|sqlite|INT||5|0|", "b|sqlite|INT|||0|",
		`["a" ""] primary false unique false partial false`, `["id"] primary true unique true partial false`, `["s"] primary false unique true partial true`,
		`[{ [b a] "old shop" [b a]}]`, "")
}

func TestCreatedTableHasTheNativeTypes(t *testing.T) {
	const mine = "a TINYINT UNSIGNED, b BIT(9), c FLOAT, d DECIMAL(30,2), e VARCHAR(9) CHARSET latin1 COLLATE latin1_bin, f BINARY(3), g ENUM('x','it''s'), " +
		"h DATETIME(2), i YEAR, j JSON, k MEDIUMTEXT, l POINT, m TIMESTAMP NULL, n TINYBLOB"
	const myTypes = "SELECT CONCAT_WS('/', column_type, collation_name) FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = '%s' ORDER BY ordinal_position"
	columns := map[string]string{
		"mysql": mine, "mariadb": mine + ", o UUID, p INET6",
		"postgres": "a smallint, b bit(9), c real, d numeric(5,-2), e char(9), f uuid, g mood, h timestamp(2), i int[], j jsonb, k interval day to second(1), l bit(1), m small, n mood[]",
		"sqlite":   `a TINYINT, b, c DECIMAL(30,2), d VARCHAR(9), e "int primary key, z", f JSON, g TIMESTAMP WITH TIME ZONE`,
	}
	types := map[string]string{
		"mysql": myTypes, "mariadb": myTypes, "sqlite": "SELECT name || type || pk FROM pragma_table_info('%s')",
		"postgres": "SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = '%s'::regclass AND attnum > 0 ORDER BY attnum",
	}
	eachStore(t, func(t *testing.T, s store) {
		if s.name == "postgres" {
			s.exec("CREATE TYPE mood AS ENUM ('ok')", "CREATE DOMAIN small AS smallint")
		}
		s.exec("CREATE TABLE s ("+columns[s.name]+")", "INSERT INTO s (a) VALUES (1)")
		run(t, haul.Job{Reader: s.reader("s"), Writer: s.writer(sqlcore.Target{Shard: tableT, CreateTable: true})})
		s.want(fmt.Sprintf(types[s.name], "t"), s.column(fmt.Sprintf(types[s.name], "s")))
	})
}

func TestColumnsAreDescribedBesideExpressions(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		create := "CREATE TABLE s (id SMALLINT PRIMARY KEY, a VARCHAR(7) DEFAULT 'x')"
		switch s.name {
		case "mysql", "mariadb":
			create = strings.Replace(create, "DEFAULT", "CHARSET gbk COMMENT 'c' DEFAULT", 1)
		case "postgres":
			create += "; COMMENT ON COLUMN s.a IS 'c'"
		}
		s.exec(create)
		whole, _, err := haul.Describe(t.Context(), s.reader("s"))
		if err != nil {
			t.Fatal(err)
		}
		// The places are those of id and a. Every other column is an expression.
		for list, places := range map[string][2]int{
			"*, 'x' AS k, NULL AS n": {0, 1}, "1 AS k, s.*, UPPER(a) u": {1, 2}, "s.id, 'x,' k, a AS b": {0, 2},
			"id /* , */, UPPER(a) AS a, a b": {0, 2}, "id, (SELECT MAX(a) FROM s) a, A AS b": {0, 2},
		} {
			table := map[string]haul.Reader{
				"postgres": postgres.Reader{DSN: s.dsn, Table: "s", Columns: []string{list}}, "sqlite": sqlite.Reader{Path: s.dsn, Table: "s", Columns: []string{list}},
			}[s.name]
			if table == nil {
				table = mysql.Reader{DSN: s.dsn, Table: "s", Columns: []string{list}}
			}
			for key, r := range []haul.Reader{s.query("SELECT " + list + " FROM s WHERE id > 0"), table} {
				schema, _, err := haul.Describe(t.Context(), r)
				if err != nil {
					t.Fatal(list, err)
				}
				equal := schema[places[0]].Key == key
				for i, got := range schema {
					if at := slices.Index(places[:], i); at >= 0 {
						want := whole[at]
						equal = equal && got.Native == want.Native && got.Length == want.Length && got.Comment == want.Comment && got.Collation == want.Collation
					} else {
						equal = equal && got.Native.Default == "" && got.Comment == "" && got.Key == 0
					}
				}
				if !equal {
					t.Errorf("%s: got %+v, from %+v", list, schema, whole)
				}
			}
		}
	})
}

func TestCreatedTableTakesTextThatUnicodeLacks(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		s.exec("CREATE TABLE s (id INT PRIMARY KEY, a VARCHAR(7) CHARSET gbk)", "INSERT INTO s VALUES (1, x'AAA1'), (2, x'AAA1')")
		for _, r := range []haul.Reader{
			mysql.Reader{DSN: s.dsn, Table: "s", Columns: []string{"*", "'x' as k", "null as n"}},
			s.query("SELECT id, TRIM(a) a FROM s"),
			s.query("SELECT id, x.a FROM s x JOIN s y USING (id)"),
			s.query("SELECT id, COALESCE(LAG(a) OVER (ORDER BY id), LEAD(a) OVER (ORDER BY id)) AS a FROM s"),
		} {
			run(t, haul.Job{Reader: r, Writer: s.writer(sqlcore.Target{Shard: tableT, CreateTable: true})})
			s.want("SELECT HEX(a) FROM t", "AAA1 AAA1")
			s.exec("DROP TABLE t")
		}
	}, "mysql", "mariadb")
}

func TestTypeThatTheTargetLacksGivesWayToItsKind(t *testing.T) {
	t.Parallel()
	for from, c := range map[string]struct{ to, create, value string }{
		"mariadb":  {"mysql", "CREATE TABLE s (a UUID)", "123e4567-e89b-12d3-a456-426655440000"},
		"mysql":    {"mariadb", "CREATE TABLE s (a VARCHAR(3) CHARSET gb18030)", "数据"},
		"postgres": {"postgres", "CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE s (a mood)", "ok"},
	} {
		source, target := newStore(t, from), newStore(t, c.to)
		source.exec(c.create, "INSERT INTO s VALUES ('"+c.value+"')")
		run(t, haul.Job{Reader: source.reader("s"), Writer: target.writer(sqlcore.Target{Shard: tableT, CreateTable: true})})
		target.want("SELECT a FROM t", c.value)
	}
}

func TestNativeTypeIsNeverRunAsSQL(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		for _, native := range []record.Native{
			{Type: "text, extra int"}, {Type: "text primary key"}, {Type: "text) --"}, {Type: `text", "extra`}, {Type: "varchar(9), extra char(1)"},
			{Type: `enum('a\'), extra enum(')`, Charset: "ascii"}, {Type: "longtext", Charset: "ascii, extra int"},
		} {
			native.Store = strings.Replace(s.name, "mariadb", "mysql", 1)
			source := reader.Memory(haul.Schema{{Name: "a", Kind: haul.KindString, Native: native}}, haul.Row("x"), haul.Row("x"))
			run(t, haul.Job{Reader: source, Writer: s.writer(sqlcore.Target{Shard: tableT, CreateTable: true})})
			s.want("SELECT * FROM t", "x x")
			s.exec("DROP TABLE t")
		}
	})
}

func TestNameThatWouldChangeIsRefused(t *testing.T) {
	eachStore(t, func(t *testing.T, s store) {
		long := strings.Repeat("n", 63)
		s.exec("CREATE TABLE " + long + " (n INT)")
		wantFailure(t, haul.Job{Reader: numbers(1), Writer: s.writer(sqlcore.Target{Shard: sqlcore.Shard{Table: long + "ew"}, CreateTable: true})}, "is longer than")
		s.want("SELECT COUNT(*) FROM "+long, "0")

		twins := reader.Memory(haul.Schema{{Name: "twin", Kind: haul.KindLong}, {Name: "Twin", Kind: haul.KindLong}}, haul.Row(1, 2))
		if s.name == "postgres" {
			run(t, haul.Job{Reader: twins, Writer: s.writer(sqlcore.Target{Shard: tableT, CreateTable: true})})
			s.want(`SELECT twin || '/' || "Twin" FROM t`, "1/2")
			return
		}
		wantFailure(t, haul.Job{Reader: numbers(1), Writer: s.writer(sqlcore.Target{Shard: tableT, Columns: []string{"smile😀"}, CreateTable: true})}, "smile😀")
	}, serverNames...)
}

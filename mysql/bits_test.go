package mysql_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/mysql"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/writer"
)

func TestTextThatMayBeBinaryIsNoDecimalForBit(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		db.Exec("CREATE TABLE t (b BIT(8))")
		for text, want := range map[string]string{"00000101": "", "010": "", "10000000": "", "101": "101", "00000001": "1", "00": "0", "012": "12"} {
			_, err := haul.Run(t.Context(), haul.Job{
				Reader: reader.Memory(haul.Schema{{Name: "b", Kind: haul.KindString}}, haul.Row(text)),
				Writer: mysql.Writer{DSN: db.DSN, Table: "t", Before: []string{"TRUNCATE t"}, InPlace: true},
			})
			got := db.Value("SELECT COALESCE(MAX(b + 0), '') FROM t")
			if got != want || (want == "") != (err != nil && strings.Contains(err.Error(), "bad row")) {
				t.Errorf("%s: got %q, %v, want %q", text, got, err, want)
			}
		}
	})
}

// bitTable makes the table b, whose bytes look like digits, like UTF-8, or like neither.
func bitTable(db *mysqltest.DB) {
	db.Exec("CREATE TABLE b (id INT PRIMARY KEY, o BIT(1), a BIT(8), c BIT(16), e BIT(64))",
		"INSERT INTO b VALUES (1, 1, 200, 65535, 18446744073709551615), (2, 0, 49, 0x3132, 0x3132333435363738), (3, 1, 1, 12, 12345678), "+
			"(4, 0, 0x80, 0xC388, 200), (5, 0, 0, 0, 0), (6, NULL, NULL, NULL, NULL)")
}

// forEachBit repeats an expression for each BIT column, which it calls X.
func forEachBit(expression string) string {
	var list []string
	for _, name := range []string{"o", "a", "c", "e"} {
		list = append(list, strings.NewReplacer("X", name, "V", "v"+name).Replace(expression))
	}
	return strings.Join(list, ", ")
}

// bitQuery repeats what stands between braces for each BIT column.
func bitQuery(shape string) string {
	parts := strings.FieldsFunc(" "+shape, func(r rune) bool { return r == '{' || r == '}' })
	for i := 1; i < len(parts); i += 2 {
		parts[i] = forEachBit(parts[i])
	}
	return strings.Join(parts, "")
}

// asNumbers spells booleans as the server does, and drops a fraction of zero.
var asNumbers = strings.NewReplacer("true", "1", "false", "0", ".0", "").Replace

// serverNumbers returns a query's rows in its own order, by the server's arithmetic.
func serverNumbers(db *mysqltest.DB, query string) string {
	return asNumbers(db.Value("SELECT id, " + forEachBit("V + 0") + " FROM (" + query + " LIMIT 99) q"))
}

var bitExpressions = []string{
	"X", "IF(id > 0, X, NULL)", "IF(id > 0, X, 0)", "IF(id > 0, X, 1.5)", "IF(id % 2, X, a)", "CASE WHEN id > 0 THEN X END", "CASE id WHEN 0 THEN 0 ELSE X END",
	"coalesce(X, X)", "coalesce(X, 0)", "IFNULL(X, X)", "NULLIF(X, 7)", "NULLIF(IF(id > 0, X, 0), 7)", "GREATEST(X, X)", "(SELECT X FROM b i WHERE i.id = b.id)",
	"(SELECT IF(b.id > 0, b.X, 0))", "LAG(X) over (ORDER BY id)", "max(X) over (PARTITION BY id)",
}

// bitExpressionsOn leaves out a choice between a BIT and NULL where the server itself makes text of that.
func bitExpressionsOn(db *mysqltest.DB) []string {
	return slices.DeleteFunc(slices.Clone(bitExpressions), func(e string) bool {
		return db.OceanBase && (strings.HasSuffix(e, "NULL)") || strings.HasSuffix(e, "THEN X END"))
	})
}

func TestComputedBitsAreTheServersNumbers(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		db.Needs(mysqltest.Windows)
		bitTable(db)
		for _, expression := range bitExpressionsOn(db) {
			list := "id, " + forEachBit(expression+" AS V")
			query := "SELECT " + list + " FROM b"
			db.Exec("CREATE OR REPLACE VIEW w AS " + query)
			want := serverNumbers(db, query)
			for _, r := range []mysql.Reader{
				{Query: query}, {Table: "b", Columns: []string{list}}, {Table: "w"},
				{Query: "SELECT * FROM (" + query + ") d"},
				{Query: "WITH q AS (" + query + ") SELECT q.*  FROM q"},
				{Query: query + " UNION ALL SELECT * FROM w WHERE id < 0"},
			} {
				r.DSN = db.DSN
				if got := asNumbers(read(t, r)); got != want {
					t.Errorf("%s, in %s%s: got\n%s\nwant\n%s", expression, r.Table, r.Query, got, want)
				}
			}
		}
	})
}

func TestCommonExpressionsOfBitsAreNumbersOnEveryServer(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		bitTable(db)
		for _, expression := range []string{"X", "IF(id > 0, X, 0)", "IF(id > 0, X, 1.5)", "CASE id WHEN 0 THEN 0 ELSE X END", "coalesce(X, X)", "coalesce(X, 0)", "IFNULL(X, 0)"} {
			list := "id, " + forEachBit(expression+" AS V")
			db.Exec("CREATE OR REPLACE VIEW w AS SELECT " + list + " FROM b")
			want := asNumbers(db.Value("SELECT id, " + forEachBit("("+expression+") + 0") + " FROM b"))
			for _, r := range []mysql.Reader{{Query: "SELECT " + list + " FROM b LIMIT 9"}, {Table: "b", Columns: []string{list}}, {Table: "w"}} {
				r.DSN = db.DSN
				equal(t, expression+r.Table+asNumbers(read(t, r)), expression+r.Table+want)
			}
		}
		equal(t, read(t, mysql.Reader{DSN: db.DSN, Query: "SELECT NULLIF(a, 7), a, 1e0 FROM b WHERE id = 2"}), "49|49|1")
		equal(t, read(t, mysql.Reader{DSN: db.DSN, Query: "SELECT NULLIF(a, 7), IF(id, X'3132', X'33') FROM b WHERE id = 2"}), "49|12")
	})
}

func TestBitsInQueriesOfEveryShape(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		db.Needs(mysqltest.Windows, mysqltest.Charsets)
		bitTable(db)
		db.Exec("CREATE FUNCTION f() RETURNS BIT(16) DETERMINISTIC RETURN 0x3132", "CREATE TABLE g (s CHAR(1) CHARSET gbk)", "INSERT INTO g VALUES ('?')")
		for _, shape := range []string{
			"SELECT 1 id, {min(X) V} FROM b WHERE id < 3",
			"SELECT id, {max(X) V} FROM b GROUP BY id",
			"SELECT id + 0 id, {IF(COUNT(*) > 0, max(X), 0) V} FROM b GROUP BY id + 0 ORDER BY 1 DESC",
			"SELECT id, {X V} FROM b GROUP BY id, {X}",
			"SELECT min(id) id, {IF(id > 0, X, NULL) V} FROM b GROUP BY {V} ORDER BY 1 DESC",
			"SELECT 1 id, {IF(id > 0, X, NULL) V} FROM b WHERE id = 2 GROUP BY {V} WITH ROLLUP",
			"SELECT DISTINCT id, {coalesce(X, X) V} FROM b ORDER BY id DESC",
			"SELECT id, {IF(id > 0, X, 0) V} FROM b WHERE id = 2",
			"SELECT @n := id id, {IF(@n > 0, X, 0) V} FROM b ORDER BY b.id DESC",
			"SELECT 1 id, {(SELECT X FROM b WHERE id = 2) V}",
			"SELECT id, {IF(id > 0, f(), 0) V} FROM (SELECT 1 id) one",
			"SELECT id, {IF(id > 0, X, NULL) V} FROM b UNION SELECT id, {coalesce(X, X)} FROM b ORDER BY id DESC",
			"SELECT id, {x.X V} FROM b x JOIN b y USING (id) ORDER BY id",
			"SELECT id, {coalesce(X, X) V} /* , */ -- ,\n FROM b",
		} {
			query := bitQuery(shape)
			if got, want := asNumbers(read(t, mysql.Reader{DSN: db.DSN, Query: query})), serverNumbers(db, query); got != want {
				t.Errorf("%s: got\n%s\nwant\n%s", shape, got, want)
			}
		}
		for query, want := range map[string]string{
			"SELECT * FROM (SELECT coalesce(a, a) v FROM b WHERE id = 1) x, (SELECT a v FROM b WHERE id = 2) y":                     "200|49",
			"SELECT @n := id, IF(@n > 0 AND 'a name that is too long for the column of a subquery' > '', c, 0) FROM b WHERE id = 2": "2|12594",
			"(SELECT IF(id > 0, c, 0) FROM b ORDER BY id LIMIT 2)":                                                                  "65535\n12594",
			"SELECT s, IF(id > 0, c, 0), 1e0, IF(1, 1.5, 2.25) = 1.5 FROM b, g WHERE id = 2":                                        "?|12594|1|1",
			"SELECT * FROM b x JOIN b y USING (id) WHERE id IN (SELECT 4)":                                                          "4|false|128|50056|200|false|128|50056|200",
		} {
			if r := (mysql.Reader{DSN: db.DSN, Query: query}); want == "200|49" && strings.HasPrefix(db.Value("SELECT VERSION()"), "9.") {
				_ = wantFailure(t, haul.Job{Reader: r, Writer: writer.Discard{}}, "expr + 0") // it cannot rename two columns of one name
			} else {
				equal(t, read(t, r), want)
			}
		}
		// A decimal with a pin keeps its text.
		const decimals = "SELECT IF(id = 1, 1.5, 2.25), IF(id = 1, 10, 0.5), a + 0 FROM b"
		equal(t, read(t, mysql.Reader{DSN: db.DSN, Query: decimals}), db.Value(decimals))
		_ = wantFailure(t, haul.Job{
			Reader: mysql.Reader{DSN: db.DSN, Table: "b", Columns: []string{"@n := id", "IF(@n > 0, a, NULL) v"}}, Writer: writer.Discard{},
		}, "column v", "expr + 0")
	})
}

func TestBitFromAProcedureIsItsNumberOrABadRow(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		db.Needs(mysqltest.Windows)
		bitTable(db)
		for _, expression := range bitExpressionsOn(db) {
			for _, column := range []string{"o", "a", "c", "e"} {
				query := "SELECT id, " + strings.ReplaceAll(expression, "X", column) + " v FROM b"
				db.Exec("DROP PROCEDURE IF EXISTS p", "CREATE PROCEDURE p() "+query)
				want := strings.Split(asNumbers(db.Value("SELECT id, v + 0 FROM ("+query+" LIMIT 99) q")), "\n")
				var got writer.Memory
				report := run(t, haul.Job{
					Reader: mysql.Reader{DSN: db.DSN, Query: "CALL p()"}, Writer: &got, ErrorLimit: haul.ErrorLimit{Rows: haul.Unlimited},
					OnReject: func(r haul.Rejection) error {
						if r.Column != "v" || !strings.Contains(fmt.Sprint(r), "expr + 0") || column == "o" && !strings.Contains(expression, ", a)") {
							t.Errorf("%s: %v", query, r)
						}
						return nil
					},
				})
				equal(t, report.Read, int64(len(want)))
				for _, row := range got.Records() {
					if line := asNumbers(fmt.Sprint(row[0], "|", row[1])); !row[1].IsNull() && !slices.Contains(want, line) {
						t.Errorf("%s: got %s, want one of %s", query, line, want)
					}
				}
			}
		}
	})
}

func TestBitBesideANumberInAUnionIsItsNumber(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		db.Needs(mysqltest.Windows)
		bitTable(db)
		db.Exec("CREATE TABLE t (id INT, o DECIMAL(30,1), a DECIMAL(30,1), c DECIMAL(30,1), e DECIMAL(30,1))")
		for _, shape := range []string{
			"SELECT id, {IFNULL(X, 0) V} FROM b UNION ALL SELECT id + 10, {X} FROM b",
			"SELECT id, {X V} FROM b UNION SELECT 9, {1.5} UNION DISTINCT SELECT 10, {NULL} ORDER BY vo, id",
			"WITH q AS (SELECT * FROM b) SELECT 9 id, {7 V} UNION ALL SELECT id, {X} FROM q",
			"(SELECT id, {X V} FROM b ORDER BY id LIMIT 2) UNION ALL (SELECT 9, {7})",
		} {
			run(t, haul.Job{Reader: mysql.Reader{DSN: db.DSN, Query: bitQuery(shape)}, Writer: mysql.Writer{DSN: db.DSN, Table: "t", Before: []string{"DELETE FROM t"}}})
			db.Exec("DROP TABLE IF EXISTS want", "CREATE TABLE want LIKE t", "INSERT INTO want "+bitQuery(shape))
			equal(t, db.Value("SELECT * FROM t ORDER BY id"), db.Value("SELECT * FROM want ORDER BY id"))
		}
		// The digit 1 is not the byte 0x31, and bytes stay bytes.
		db.Exec("CREATE TABLE u (a BIT(8), raw BLOB)")
		run(t, haul.Job{Reader: mysql.Reader{DSN: db.DSN, Query: "SELECT a, x'35' FROM b WHERE id = 3 UNION ALL SELECT 7, 6"}, Writer: mysql.Writer{DSN: db.DSN, Table: "u"}})
		equal(t, db.Value("SELECT a + 0, HEX(raw) FROM u ORDER BY 1"), "1|35\n7|36")
	})
}

func TestALoneRowOfAProcedureIsItsNumberOrRefused(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		db.Needs(mysqltest.Windows)
		bitTable(db)
		for expression, refusable := range map[string]bool{
			"IF(id > 0, a, 0)": true, "CASE WHEN id < 0 THEN 0 ELSE b.`c` END": true, "IF(id > 0, e, 1.5)": true,
			"IF(id > 0, a + 0, 0)": false, "IF(id > 0, c + 0, 0)": false, "IF(a & 1, CAST(5 AS DECIMAL(8)), 0)": false,
		} {
			query := "SELECT " + expression + " v FROM b WHERE id = 2"
			db.Exec("DROP PROCEDURE IF EXISTS p", "CREATE PROCEDURE p() "+query)
			var got writer.Memory
			if _, err := haul.Run(t.Context(), haul.Job{Reader: mysql.Reader{DSN: db.DSN, Query: "CALL p()"}, Writer: &got}); err == nil {
				equal(t, asNumbers(got.Records()[0][0].String()), asNumbers(db.Value("SELECT v + 0 FROM ("+query+" LIMIT 9) q")))
			} else if !refusable || !strings.Contains(err.Error(), " + 0") {
				t.Errorf("%s: %v", expression, err)
			}
		}
	})
}

func TestCursorThatIsAComputedBit(t *testing.T) {
	mysqltest.Each(t, func(t *testing.T, db *mysqltest.DB) {
		db.Needs(mysqltest.Windows)
		bitTable(db)
		db.Exec("CREATE VIEW w AS SELECT coalesce(c, c) c, IF(id > 0, c, 0) d FROM b WHERE id IN (2, 3)")
		for _, r := range []mysql.Reader{{DSN: db.DSN, Table: "w"}, {DSN: db.DSN, Query: "SELECT * FROM w"}} {
			started, err := r.StartReader(t.Context(), haul.Env{})
			if err != nil {
				t.Fatal(err)
			}
			for _, column := range []string{"c", "d"} {
				top, err := started.(haul.MaxFinder).Max(t.Context(), column)
				equal(t, fmt.Sprint(top, err), "12594 <nil>")
			}
			equal(t, started.Close(t.Context()), nil)
		}
	})
}

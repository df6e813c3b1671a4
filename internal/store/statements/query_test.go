package statements_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rowhaul/haul/internal/store/statements"
)

func TestAQueryNamesItsTables(t *testing.T) {
	for text, want := range map[string]string{
		"SELECT copy FROM t WHERE note = 'FROM copy' -- JOIN copy":                    "t",
		"SELECT COUNT(*) FROM a, shop.`b c` x LEFT JOIN d ON (x.n = d.n), e":          "a shop.`b c` d e",
		"SELECT EXTRACT(YEAR FROM born), (SELECT MAX(n) FROM b) FROM a ORDER BY x, y": "b a",
		"WITH copy AS (SELECT * FROM t) SELECT * FROM copy":                           "t",
		"select `a`.`n` from (`s`.`a` join (`s`.`b`, c)) where n in (1, m)":           "`s`.`a` `s`.`b` c",
		"SELECT * FROM (SELECT a, b FROM t) u UNION TABLE v":                          "t v",
		"SELECT * FROM a USE INDEX (i, j), b JOIN c USING (x, y)":                     "a b c",
		"CALL report()": "",
	} {
		if got := strings.Join(statements.MySQL.Query(text).Tables, " "); got != want {
			t.Errorf("%s reads %q, want %q", text, got, want)
		}
	}
}

func TestAQueryTellsItsItemsAndItsFilter(t *testing.T) {
	for text, want := range map[string]string{
		"select * from t where a = 1 order by b":                `true "a = 1" ["*"] select * `,
		"SELECT o.at AS x, n + 1 /* from */ FROM t o WHERE o.n": `true "" ["o.at" ""] SELECT o.at AS x, n + 1 /* from */ `,
		"SELECT a.* FROM a JOIN b":                              `false "" ["*"] SELECT a.* `,
		"SELECT * FROM a WHERE n IN (SELECT n FROM a)":          `false "" ["*"] SELECT * `,
		"SELECT * FROM a UNION SELECT * FROM a":                 `false "" [] `,
		"SELECT 1":                                              `false "" [] `,
	} {
		q := statements.MySQL.Query(text)
		if got := fmt.Sprintf("%t %q %q %s", q.Sole, q.Filter, q.Items, text[:q.ItemsEnd]); got != want {
			t.Errorf("%s gives %s, want %s", text, got, want)
		}
	}
}

func TestOriginsLoseTheirAliases(t *testing.T) {
	names := []string{"a", "b", "c"}
	for list, want := range map[string]string{
		"t.a, x b, x + c AS `c`":          "[{t.a a} {x x} {x + c }]",
		"NULL a, t.*, IF(x, ',', 2) 'c'":  "[{NULL } {t.b b} {IF(x, ',', 2) }]",
		"t.*, 1 AS b, u.*":                "[{a a} { } {c c}]",
		"DISTINCTROW 7 a, _gbk 'b', N'c'": "[{7 } {_gbk 'b' } {N'c' }]",
		"a, b":                            "[{ } { } { }]",
	} {
		if got := fmt.Sprint(statements.MySQL.Query("SELECT "+list+" FROM t").Origins(names, strings.ToLower)); got != want {
			t.Errorf("%s gives %s, want %s", list, got, want)
		}
	}
}

func TestVolatileColumnsAreFound(t *testing.T) {
	names := []string{"id", "now", "etl"}
	for text, want := range map[string]string{
		"SELECT *, NOW() AS etl FROM t":                                "[false false true]",
		"SELECT uuid(), t.* FROM t":                                    "[true false false]",
		"SELECT id, now, date(at) FROM t WHERE at < now()":             "[false false false]",
		"SELECT id, strftime('%s', 'now'), unix_timestamp(at) FROM t":  "[false true false]",
		"SELECT * FROM (SELECT id, now, current_date `etl` FROM t) x":  "[false false true]",
		"SELECT 1, 2, 3 UNION ALL SELECT 1, 2, unix_timestamp() + 100": "[false false true]",
	} {
		if got := fmt.Sprint(statements.MySQL.Volatile(text, names)); got != want {
			t.Errorf("%s gives %s, want %s", text, got, want)
		}
	}
}

func TestWithoutConstants(t *testing.T) {
	for query, want := range map[string]string{
		"select id, '2025-01-15' as dt, 20250115 day from t where at < '2025-01-15'": "SELECT id, ?, ? from t where at < '2025-01-15'",
		"select id, 'eu', 7 from t":   "select id, 'eu', 7 from t",
		"select id + 20250115 from t": "select id + 20250115 from t",
	} {
		if got := statements.MySQL.WithoutConstants(query); got != want {
			t.Errorf("%s: got %s, want %s", query, got, want)
		}
	}
}

func TestAWildcardIsFoundInTheOutermostList(t *testing.T) {
	for query, want := range map[string]bool{
		"select * from t force index (primary) where n in (select n from u)": true,
		"select 'x', s.* from t s join u using (n)":                          true,
		"(select * from t) union all (select * from u)":                      true,
		"with w as (select n from t) select * from w":                        true,
		"select count(*), a * b from (select * from t) x":                    false,
		"call report()": false,
		"":              false,
	} {
		if got := statements.MySQL.Wildcard(query); got != want {
			t.Errorf("%s: got %t", query, got)
		}
	}
}

func TestTrimCutsOnlyTheLastSemicolon(t *testing.T) {
	for text, want := range map[string]string{
		"select 1; -- nightly;": "select 1",
		"select ';' -- a":       "select ';' -- a",
		"set a = 1; select 1":   "set a = 1; select 1",
	} {
		if got := statements.PostgreSQL.Trim(text); got != want {
			t.Errorf("%s: got %s", text, got)
		}
	}
}

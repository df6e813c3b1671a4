package transform_test

import (
	"slices"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/internal/test/postgrestest"
	"github.com/rowhaul/haul/mysql"
	"github.com/rowhaul/haul/postgres"
	"github.com/rowhaul/haul/transform"
)

// functions each leave the first row alone, and give the second the day 2024-01-02 as text.
func functions(third haul.Kind) map[string][]haul.Transform {
	change := func(r haul.Record) (haul.Record, error) {
		if r[0].Equal(haul.Long(2)) {
			r[1] = haul.String("2024-01-02")
		}
		return r, nil
	}
	turned := haul.Schema{{Name: "v", Kind: third}, {Name: "id", Kind: haul.KindLong}, {Name: "day", Kind: haul.KindDate}}
	return map[string][]haul.Transform{
		"Func": {transform.Func(change)},
		"Keep": {transform.Keep(func(r haul.Record) bool { return !r[0].IsNull() }), transform.Func(change)},
		"Reshape": {transform.Reshape(turned, func(r haul.Record) (haul.Record, error) {
			r, err := change(r)
			return haul.Record{r[2], r[0], r[1]}, err
		})},
	}
}

func TestFunctionsPassOnMySQLsOwnValues(t *testing.T) {
	for name, transforms := range functions(haul.KindString) {
		t.Run(name, func(t *testing.T) {
			db := mysqltest.MySQL(t)
			db.Exec("SET sql_mode = ''", "CREATE TABLE s (id int, day date, v varchar(5) CHARSET gbk)", "CREATE TABLE t LIKE s",
				"INSERT INTO s VALUES (1, 0, x'AAA1'), (2, '2024-00-10', 'a')")
			if _, err := haul.Run(t.Context(), haul.Job{
				Reader: mysql.Reader{DSN: db.DSN, Table: "s"}, Transforms: transforms, Writer: mysql.Writer{DSN: db.DSN, Table: "t"}, Verify: true,
			}); err != nil {
				t.Fatal(err)
			}
			if got := db.Rows("SELECT id, day, HEX(v) FROM t ORDER BY id"); !slices.Equal(got, []string{"1|0000-00-00|AAA1", "2|2024-01-02|61"}) {
				t.Errorf("got %q", got)
			}
		})
	}
}

func TestFunctionsPassOnPostgreSQLsOwnValues(t *testing.T) {
	for name, transforms := range functions(haul.KindDecimal) {
		t.Run(name, func(t *testing.T) {
			db := postgrestest.New(t)
			db.Exec("CREATE TABLE s (id int, day date, v numeric)", "INSERT INTO s VALUES (1, 'infinity', 'NaN'), (2, '-infinity', 1.5)")
			if _, err := haul.Run(t.Context(), haul.Job{
				Reader: postgres.Reader{DSN: db.DSN, Table: "s"}, Transforms: transforms, Writer: postgres.Writer{DSN: db.DSN, Table: "t", CreateTable: true}, Verify: true,
			}); err != nil {
				t.Fatal(err)
			}
			db.Want("SELECT id, day, v FROM t ORDER BY id", "1|infinity|NaN", "2|2024-01-02|1.5")
		})
	}
}

package postgres_test

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/clickhouse"
	"github.com/rowhaul/haul/internal/test/clickhousetest"
	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/internal/test/postgrestest"
	"github.com/rowhaul/haul/internal/test/systemtest"
	"github.com/rowhaul/haul/mysql"
	"github.com/rowhaul/haul/postgres"
	"github.com/rowhaul/haul/sqlite"
	"github.com/rowhaul/haul/transform"
	"github.com/rowhaul/haul/writer"
)

func TestBitStringsAreBinaryAsNumbersAndStayAsText(t *testing.T) {
	source := postgrestest.New(t)
	source.Exec("CREATE DOMAIN flags AS bit(8)", "CREATE TABLE t (fixed bit(8), varying varbit, named flags, wide bit(64))",
		"INSERT INTO t VALUES (B'00000101', B'10', B'10000000', (-1)::bit(64))")
	const five, two, high, largest = "fixed", "varying", "named", "wide"
	type target struct {
		exec   func(...string)
		value  func(string) string
		writer haul.Writer
	}
	my, maria, pg, house := mysqltest.MySQL(t), mysqltest.MariaDB(t), postgrestest.New(t), clickhousetest.Native(t)
	path := filepath.Join(t.TempDir(), "t.db")
	lite, err := sql.Open("sqlite", path)
	systemtest.Must(t, err)
	t.Cleanup(func() { _ = lite.Close() })
	targets := map[string]target{
		"mysql":      {my.Exec, func(q string) string { return my.Value(q) }, mysql.Writer{DSN: my.DSN, Table: "t"}},
		"mariadb":    {maria.Exec, func(q string) string { return maria.Value(q) }, mysql.Writer{DSN: maria.DSN, Table: "t"}},
		"postgres":   {pg.Exec, func(q string) string { return pg.Value(q) }, postgres.Writer{DSN: pg.DSN, Table: "t"}},
		"clickhouse": {house.Exec, house.Value, clickhouse.Writer{DSN: house.DSN, Table: "t"}},
		"sqlite": {
			func(statements ...string) {
				_, err := lite.ExecContext(t.Context(), strings.Join(statements, ";"))
				systemtest.Must(t, err)
			},
			func(query string) (value string) {
				systemtest.Must(t, lite.QueryRowContext(t.Context(), query).Scan(&value))
				return value
			},
			sqlite.Writer{Path: path, Table: "t"},
		},
	}
	for _, c := range []struct{ stores, types, from, want string }{ // nothing is wanted of a bad row
		{"mysql mariadb", "BIT(8);BIT(64);TINYINT;INT UNSIGNED;BIGINT;DECIMAL(9);FLOAT;DOUBLE", five, "5"},
		{"mysql mariadb", "BIT(2);BIT(8);INT", two, "2"},
		{"mysql mariadb", "BIT(8);INT", high, "128"},
		{"mysql mariadb", "BIT(64);BIGINT UNSIGNED", largest, "18446744073709551615"},
		{"mysql mariadb", "BIT(1);BIT(7);TINYINT", high, ""},
		{"mysql mariadb sqlite postgres", "BIGINT", largest, ""},
		{"sqlite", "INTEGER;BIT(8);NUMERIC", five, "5"},
		{"sqlite", "INTEGER;BIT(8)", high, "128"},
		{"clickhouse", "UInt8;Int32;Nullable(UInt64);Int128;Float32;Float64", five, "5"},
		{"clickhouse", "UInt64", largest, "18446744073709551615"},
		{"clickhouse", "Int8", high, ""},
		{"postgres", "int;numeric;real", five, "5"},
		{"postgres", "bit(8);varbit", five, "00000101"},
		{"postgres", "varbit", two, "10"},
		{"mysql mariadb sqlite postgres", "TEXT", five, "00000101"},
		{"clickhouse", "String", five, "00000101"},
	} {
		for store := range strings.FieldsSeq(c.stores) {
			for columnType := range strings.SplitSeq(c.types, ";") {
				to, create, query := targets[store], fmt.Sprintf("CREATE TABLE t (b %s)", columnType), "SELECT b FROM t"
				if store == "clickhouse" {
					create, query = create+" ENGINE = MergeTree ORDER BY tuple()", "SELECT toString(b) FROM t"
				} else if strings.HasPrefix(columnType, "BIT") {
					query = "SELECT b + 0 FROM t"
				}
				to.exec("DROP TABLE IF EXISTS t", create)
				_, err := haul.Run(t.Context(), haul.Job{Reader: postgres.Reader{DSN: source.DSN, Table: "t", Columns: []string{c.from}}, Writer: to.writer, Verify: true})
				switch {
				case c.want == "" && strings.Contains(fmt.Sprint(err), "bad row"):
				case err != nil:
					t.Errorf("%s into %s %s: %v", c.from, store, columnType, err)
				case to.value(query) != c.want:
					t.Errorf("%s into %s %s: got %s, want %q", c.from, store, columnType, to.value(query), c.want)
				}
			}
		}
	}

	var got writer.Memory
	_, err = haul.Run(t.Context(), haul.Job{
		Reader: postgres.Reader{DSN: source.DSN, Table: "t"}, Writer: &got, Transforms: []haul.Transform{transform.DropIf(five, "<", "00000100")},
	})
	if err != nil || len(got.Records()) != 1 || !got.Records()[0][0].Equal(haul.String("00000101")) {
		t.Errorf("filtered by its digits: got %v, %v", got.Records(), err)
	}
}

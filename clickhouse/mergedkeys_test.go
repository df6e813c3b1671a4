package clickhouse_test

import (
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/clickhouse"
	"github.com/rowhaul/haul/internal/test/clickhousetest"
	"github.com/rowhaul/haul/reader"
)

func TestKeysThatWouldBecomeOneAreRefused(t *testing.T) {
	db := clickhousetest.Native(t)
	schema := haul.Schema{{Name: "k", Kind: haul.KindString, Key: 1, KeyOf: 1}, {Name: "part", Kind: haul.KindLong}}
	job := haul.Job{Reader: reader.Memory(schema, haul.Row("1", 1), haul.Row("01", 2)), Writer: clickhouse.Writer{DSN: db.DSN, Table: "t"}}
	db.Exec("CREATE TABLE t (k Int64, part Int64) ENGINE = ReplacingMergeTree ORDER BY k")
	_, err := haul.Run(t.Context(), job)
	wantError(t, err, "two rows would become one")
	equal(t, db.Value("SELECT count() FROM t"), "0")

	for _, engine := range []string{"ReplacingMergeTree ORDER BY (part, k)", "MergeTree ORDER BY k"} {
		db.Exec("DROP TABLE t", "CREATE TABLE t (k Int64, part Int64) ENGINE = "+engine)
		run(t, job)
		equal(t, db.Value("SELECT count() FROM t"), "2")
	}
}

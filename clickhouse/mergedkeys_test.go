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
	days := job
	days.Round, days.Reader = true, reader.Memory(haul.Schema{{Name: "k", Kind: haul.KindDateTime, Key: 1, KeyOf: 1}},
		haul.Row("2024-01-02 10:00:00"), haul.Row("2024-01-02 11:00:00"))
	for table, job := range map[string]haul.Job{
		"(k Int64, part Int64) ENGINE = ReplacingMergeTree ORDER BY k":                     job,
		"(k Int64, part Int64) ENGINE = ReplacingMergeTree ORDER BY intHash64(k)":          job,
		"(k Int64, part Int64) ENGINE = ReplacingMergeTree ORDER BY (intDiv(part, 10), k)": job,
		"(k Date) ENGINE = ReplacingMergeTree ORDER BY k":                                  days,
	} {
		db.Exec("DROP TABLE IF EXISTS t", "CREATE TABLE t "+table)
		_, err := haul.Run(t.Context(), job)
		wantError(t, err, "two rows become one")
		equal(t, db.Value("SELECT count() FROM t"), "0")
	}

	for _, engine := range []string{"ReplacingMergeTree ORDER BY (part, k)", "MergeTree ORDER BY k"} {
		db.Exec("DROP TABLE t", "CREATE TABLE t (k Int64, part Int64) ENGINE = "+engine)
		run(t, job)
		equal(t, db.Value("SELECT count() FROM t"), "2")
	}
}

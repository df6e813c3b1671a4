package clickhouse_test

import (
	"fmt"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/clickhouse"
	"github.com/rowhaul/haul/internal/test/clickhousetest"
	"github.com/rowhaul/haul/reader"
)

func TestDescribeTellsCommentsDefaultsAndTheSortingKey(t *testing.T) {
	clickhousetest.Each(t, func(t *testing.T, db *database) {
		create, comment := "CREATE TABLE t (id Int64 COMMENT 'number', n Int64 DEFAULT id + 1) ENGINE = MergeTree ORDER BY (id, n % 2)", ""
		if !db.Old {
			create, comment = create+" COMMENT 'orders'", "orders"
		}
		db.Exec(create)
		schema, got, err := haul.Describe(t.Context(), clickhouse.Reader{DSN: db.DSN, Table: "t"})
		equal(t, err, nil)
		equal(t, got.Comment, comment)
		equal(t, fmt.Sprintf("%q %t", got.Indexes[0].Columns, got.Indexes[0].Unique), `["id" ""] false`)
		equal(t, schema[0].Comment, "number")
		if !db.Old { // which adds a CAST
			equal(t, schema[1].Native.Default, "id + 1")
		}
	})
}

func TestValuesForAMaterializedColumnAreLeftOutAndStillVerified(t *testing.T) {
	db := clickhousetest.Native(t)
	db.Exec("CREATE TABLE t (twice Int64 MATERIALIZED n * 2, n Int64) ENGINE = MergeTree ORDER BY n")
	schema := haul.Schema{{Name: "twice", Kind: haul.KindLong}, {Name: "n", Kind: haul.KindLong}}
	job := haul.Job{Reader: reader.Memory(schema, haul.Row(6, 3)), Writer: clickhouse.Writer{DSN: db.DSN, Table: "t", Before: []string{"TRUNCATE TABLE t"}}, Verify: true}
	run(t, job)
	equal(t, db.Value("SELECT n, twice FROM t"), "3|6")
	job.Reader = reader.Memory(schema, haul.Row(7, 3))
	_, err := haul.Run(t.Context(), job)
	wantError(t, err, haul.ErrMismatch.Error())
}

func TestAStatementWhoseEndWasNotRecordedIsRepeatedOnlyIfThatIsHarmless(t *testing.T) {
	for statement, want := range map[string]string{
		"EXCHANGE TABLES a AND b":                "2",
		"ALTER TABLE a UPDATE n = n + 5 WHERE 1": "6",
		"INSERT INTO a SELECT 10":                "11",
		"TRUNCATE TABLE a":                       "0",
	} {
		t.Run(statement[:5], func(t *testing.T) {
			db := clickhousetest.Native(t)
			db.Exec(partitioned, "CREATE TABLE a (n Int64) ENGINE = MergeTree ORDER BY tuple()", "CREATE TABLE b AS a", "INSERT INTO a SELECT 1", "INSERT INTO b SELECT 2")
			proxy := newSaboteur(t, db)
			job := staged(clickhouse.Writer{DSN: proxy.dsn, Before: []string{statement}})
			proxy.breaks(t, job, &sabotage{text: "'done'"})
			if _, err := haul.Run(t.Context(), job); want == "0" {
				equal(t, err, nil)
			} else {
				wantError(t, err, "statement 1 before the load failed or was cut off")
			}
			equal(t, db.Value("SELECT sum(n) FROM a"), want)
		})
	}
}

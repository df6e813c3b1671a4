package clickhouse_test

import (
	"testing"

	"github.com/rowhaul/haul/internal/test/clickhousetest"
	"github.com/rowhaul/haul/internal/test/testenv"
)

func TestExample(t *testing.T) {
	db := clickhousetest.Native(t)
	db.Exec("CREATE TABLE measurements (station String, temperature Float64) ENGINE = MergeTree ORDER BY station",
		"INSERT INTO measurements SELECT toString(number), number - 3 FROM numbers(10)")
	t.Setenv("CLICKHOUSE_DSN", db.DSN)
	testenv.RunExample(t, Example, "3 rows\n")
	equal(t, db.Value("SELECT sum(temperature) FROM frost"), "-6")
}

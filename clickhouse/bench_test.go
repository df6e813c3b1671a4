package clickhouse_test

import (
	"fmt"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/clickhouse"
	"github.com/rowhaul/haul/internal/test/clickhousetest"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/writer"
)

const benchRows = 1_000_000

// benchmark times the job that setup returns, by each protocol.
func benchmark(b *testing.B, setup func(db *database) haul.Job) {
	for name, open := range map[string]func(testing.TB) *database{"native": clickhousetest.Native, "http": clickhousetest.HTTP} {
		b.Run(name, func(b *testing.B) {
			job := setup(open(b))
			job.Workers = 2
			b.ReportAllocs()
			for b.Loop() {
				if written := run(b, job).Written; written != benchRows {
					b.Fatalf("wrote %d rows", written)
				}
			}
			b.ReportMetric(float64(b.N)*benchRows/b.Elapsed().Seconds(), "rows/s")
		})
	}
}

func BenchmarkReadMeasurements(b *testing.B) {
	benchmark(b, func(db *database) haul.Job {
		db.Exec(fmt.Sprintf(`CREATE TABLE t ENGINE = MergeTree ORDER BY city AS
			SELECT concat('city ', toString(number %% 400)) AS city, number %% 999 / 10 AS temperature FROM numbers(%d)`, benchRows))
		return haul.Job{Reader: clickhouse.Reader{DSN: db.DSN, Table: "t"}, Writer: writer.Discard{}}
	})
}

const ordersTable = `CREATE TABLE t (order_id Int64, user_id Int64, product_id Int64, order_amount Decimal(12, 2), order_status String, create_time DateTime)`

func BenchmarkReadOrders(b *testing.B) {
	benchmark(b, func(db *database) haul.Job {
		db.Exec(ordersTable+" ENGINE = MergeTree ORDER BY order_id",
			fmt.Sprintf("INSERT INTO t SELECT number, number * 7, number %% 99991, number %% 999983 / 100, 'shipped', 1700000000 + number FROM numbers(%d)", benchRows))
		return haul.Job{Reader: clickhouse.Reader{DSN: db.DSN, Table: "t"}, Writer: writer.Discard{}}
	})
}

func BenchmarkWriteOrders(b *testing.B) {
	schema := haul.Schema{{Name: "order_id"}, {Name: "user_id"}, {Name: "product_id"}, {Name: "order_amount"}, {Name: "order_status"}, {Name: "create_time"}}
	amount, _ := haul.Decimal("1234.56")
	created, _ := haul.Parse(haul.KindDateTime, []byte("2024-05-06 07:08:09"), nil)
	orders := reader.Generate(schema, benchRows, func(row int64, record haul.Record) {
		copy(record, haul.Record{haul.Long(row), haul.Long(row * 7), haul.Long(row % 99991), amount, haul.String("shipped"), created})
	})
	benchmark(b, func(db *database) haul.Job {
		db.Exec(ordersTable + " ENGINE = Null")
		return haul.Job{Reader: orders, Writer: clickhouse.Writer{DSN: db.DSN, Table: "t"}}
	})
}

package mysql_test

import (
	"testing"

	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/internal/test/testenv"
)

const exampleOrders = "CREATE TABLE orders (id INT PRIMARY KEY, create_time DATE)"

func exampleDatabases(t *testing.T) (shop, reports *mysqltest.DB) {
	shop, reports = mysqltest.MySQL(t), mysqltest.MariaDB(t)
	shop.Exec(exampleOrders, "INSERT INTO orders VALUES (1, '2024-12-31'), (2, '2025-01-01'), (3, '2025-06-30')")
	t.Setenv("SHOP_DSN", shop.DSN)
	t.Setenv("REPORTS_DSN", reports.DSN)
	return shop, reports
}

func TestExample(t *testing.T) {
	_, reports := exampleDatabases(t)
	reports.Exec(exampleOrders, "INSERT INTO orders VALUES (2, NULL)")
	testenv.RunExample(t, Example, "2 rows\n")
	equal(t, reports.Value("SELECT GROUP_CONCAT(create_time ORDER BY id) FROM orders"), "2025-01-01,2025-06-30")
}

func TestExampleOfStreams(t *testing.T) {
	shop, _ := exampleDatabases(t)
	shop.Exec("CREATE TABLE log_2025 AS SELECT 1 AS id")
	testenv.RunExample(t, ExampleReader_Streams, "orders 3\nlog_2025 1\n")
}

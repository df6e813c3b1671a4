package postgres_test

import (
	"testing"

	"github.com/rowhaul/haul/internal/test/postgrestest"
	"github.com/rowhaul/haul/internal/test/testenv"
)

func TestExample(t *testing.T) {
	db := postgrestest.New(t)
	db.Exec("CREATE TABLE orders (id int PRIMARY KEY, total numeric, tags text[], paid bool)",
		"INSERT INTO orders VALUES (1, 9.50, '{gift}', true), (2, 1, NULL, false), (3, 20, '{}', true)",
		"CREATE TABLE paid_orders (id int PRIMARY KEY, total numeric, tags text[])",
		"INSERT INTO paid_orders VALUES (1, 0, NULL)")
	t.Setenv("DATABASE_URL", db.DSN)
	testenv.RunExample(t, Example, "2 rows\n")
	db.Want("SELECT total FROM paid_orders ORDER BY id", "9.50", "20")
}

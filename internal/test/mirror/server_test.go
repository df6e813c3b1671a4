package mirror

import (
	"fmt"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/internal/test/postgrestest"
	"github.com/rowhaul/haul/mysql"
	"github.com/rowhaul/haul/postgres"
)

// server is an empty database, and what differs between stores.
type server struct {
	exec  func(statements ...string)
	value func(query string) string
	// series is a table whose column n counts from 1.
	series func(rows int) string
	// analyze leaves a table as it is after a quiet day.
	analyze string
	reader  func(tables ...string) haul.Reader
	writer  func(mode table.Mode, tables ...string) haul.Writer
}

var servers = []struct {
	name string
	open func(testing.TB) server
}{{"mysql", onMySQL}, {"postgres", onPostgres}}

func onMySQL(t testing.TB) server {
	db := mysqltest.MySQL(t)
	shards := func(tables []string) (all []mysql.Shard) {
		for _, name := range tables {
			all = append(all, mysql.Shard{DSN: db.DSN, Table: name})
		}
		return all
	}
	return server{
		exec: db.Exec, value: db.Value, series: mysqltest.Series, analyze: "ANALYZE TABLE ",
		reader: func(tables ...string) haul.Reader { return mysql.Reader{Shards: shards(tables)} },
		writer: func(mode table.Mode, tables ...string) haul.Writer {
			return mysql.Writer{Shards: shards(tables), Mode: mode}
		},
	}
}

func onPostgres(t testing.TB) server {
	db := postgrestest.New(t)
	shards := func(tables []string) (all []postgres.Shard) {
		for _, name := range tables {
			all = append(all, postgres.Shard{DSN: db.DSN, Table: name})
		}
		return all
	}
	return server{
		exec: db.Exec, value: db.Value, analyze: "VACUUM ANALYZE ",
		series: func(rows int) string { return fmt.Sprintf("generate_series(1::bigint, %d) n", rows) },
		reader: func(tables ...string) haul.Reader { return postgres.Reader{Shards: shards(tables)} },
		writer: func(mode table.Mode, tables ...string) haul.Writer {
			return postgres.Writer{Shards: shards(tables), Mode: mode}
		},
	}
}

func each(t *testing.T, test func(*testing.T, server)) {
	for _, s := range servers {
		t.Run(s.name, func(t *testing.T) { test(t, s.open(t)) })
	}
}

// orders makes the table source with rows whose ids are multiples of 10, and empty tables like it.
func (s server) orders(rows int, others ...string) {
	for _, name := range append(others, "source") {
		s.exec("CREATE TABLE " + name + " (id BIGINT PRIMARY KEY, customer BIGINT, product BIGINT, amount DECIMAL(12,2), status VARCHAR(16), created TIMESTAMP NULL)")
	}
	s.exec("INSERT INTO source SELECT n * 10, n * 7919 % 5000000, n * 31 % 100000, n * 37 % 1000000 / 100.0, CONCAT('status ', n % 5), "+
		"TIMESTAMP '2024-01-01 10:20:30' FROM "+s.series(rows), s.analyze+"source")
}

// change updates, deletes and inserts one row each of every 3,000. It can do so on nine nights.
func (s server) change(night int) {
	s.exec(fmt.Sprintf("UPDATE source SET amount = amount + 1 WHERE id %% 30000 = %d", night*10),
		fmt.Sprintf("DELETE FROM source WHERE id %% 30000 = %d", 10000+night*10),
		fmt.Sprintf("INSERT INTO source SELECT id + %d, customer, product, amount, status, created FROM source WHERE id %% 30000 = 20000", night))
}

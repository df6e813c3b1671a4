package sqlcore_test

import (
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
)

func TestAColumnFollowsItsSourceToAnotherType(t *testing.T) {
	type change struct{ from, to, value, want string }
	changes := map[string][]change{
		"mysql": {
			{"ENUM('new','paid')", "VARCHAR(4)", "'PAID'", "PAID"},
			{"ENUM('a','b')", "SET('a','b')", "'a,b'", "a,b"},
			{"SET('a','b')", "VARCHAR(5)", "'b,a,a'", "b,a,a"},
			{"SET('x','y')", "SET('w','x','y')", "'w,y'", "w,y"},
			{"SET('x','y')", "SET('y','x')", "'x,y'", "y,x"},
			{"BINARY(3)", "VARBINARY(3)", "'b'", "b"},
			{"BINARY(3)", "BINARY(1)", "'b'", "b"},
			{"CHAR(5)", "VARCHAR(5)", "'b  '", "b  "},
			{"CHAR(5)", "TEXT", "'b  '", "b  "},
			{"VARCHAR(5) CHARACTER SET utf8 COLLATE utf8_bin NOT NULL", "VARCHAR(5) CHARACTER SET utf8mb4", "'😀'", "😀"},
			{"INT", "DOUBLE", "1.5", "1.5"},
		},
		"postgres": {
			{"character(5)", "varchar(5)", "'b '", "b "},
			{"character(2)", "varchar(5)", "'b '", "b "},
			{"integer", "double precision", "1.5", "1.5"},
		},
	}
	eachStore(t, func(t *testing.T, s store) {
		for _, c := range changes[s.kind()] {
			s.exec("CREATE TABLE t (id INT PRIMARY KEY, v "+c.from+")", "CREATE TABLE s (id INT PRIMARY KEY, v "+c.to+")", "INSERT INTO s VALUES (1, "+c.value+")")
			job := haul.Job{Reader: s.part("s", ""), Writer: s.following(sqlcore.Mirror), Verify: true}
			run(t, job)
			altered := s.definition("t")
			if run(t, job); s.definition("t") != altered {
				t.Errorf("%s to %s is altered again: %s", c.from, c.to, s.definition("t"))
			}
			if got := s.value("SELECT concat('[', v, ']') FROM t"); got != "["+c.want+"]" {
				t.Errorf("%s to %s: %q", c.from, c.to, got)
			}
			s.exec("DROP TABLE s, t")
		}
	}, serverNames...)
}

func TestAColumnThatFitsItsSourceKeepsItsType(t *testing.T) {
	t.Parallel()
	from, to := newStore(t, "postgres"), newStore(t, "mysql")
	from.exec("CREATE TYPE e AS ENUM ('a', 'b')", "CREATE TABLE s (id uuid PRIMARY KEY, e e, f e, c character(3))")
	to.exec("CREATE TABLE t (id CHAR(36) PRIMARY KEY, e ENUM('b','a'), f CHAR(1), c CHAR(4))")
	before := to.definition("t")
	if run(t, haul.Job{Reader: from.part("s", ""), Writer: to.following(sqlcore.Update)}); to.definition("t") != before {
		t.Error(to.definition("t"))
	}
}

func TestAnIntervalGainsTheDigitsOfMySQLsTime(t *testing.T) {
	t.Parallel()
	from, to := newStore(t, "mysql"), newStore(t, "postgres")
	from.exec("CREATE TABLE s (id INT PRIMARY KEY, v TIME(3))")
	job := haul.Job{Reader: from.part("s", ""), Writer: to.following(sqlcore.Refresh)}
	run(t, job)
	from.exec("ALTER TABLE s MODIFY v TIME(6)", "INSERT INTO s VALUES (1, '100:00:00.123456')")
	run(t, job)
	to.want("SELECT v::text FROM t", "100:00:00.123456")
}

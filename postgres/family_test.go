package postgres_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/test/postgrestest"
	"github.com/rowhaul/haul/postgres"
	"github.com/rowhaul/haul/writer"
)

func families(t *testing.T) *postgrestest.DB {
	far, db := postgrestest.New(t), postgrestest.New(t)
	db.Needs("11", "keys of partitioned tables")
	db.Exec("CREATE TABLE cities (id int PRIMARY KEY)", "CREATE TABLE capitals (state text) INHERITS (cities)", "CREATE TABLE "+far.Schema+".old (year int) INHERITS (capitals)",
		"INSERT INTO cities VALUES (1)", "INSERT INTO capitals VALUES (1, 'x')", "INSERT INTO "+far.Schema+".old VALUES (1, 'y', 1900)",
		"CREATE TABLE logs (n int PRIMARY KEY) PARTITION BY LIST (n)", "CREATE TABLE log_1 PARTITION OF logs FOR VALUES IN (1)", "CREATE TABLE log_2 PARTITION OF logs DEFAULT",
		"CREATE TABLE "+far.Schema+".root (n int) PARTITION BY LIST (n)", "CREATE TABLE stray PARTITION OF "+far.Schema+".root DEFAULT",
		"INSERT INTO logs VALUES (1), (2)", "INSERT INTO stray VALUES (3)")
	return db
}

func TestAPatternGivesEachRowOnceWithAllItsColumns(t *testing.T) {
	db := families(t)
	for patterns, want := range map[string]string{
		"*":               "capitals [[1 x]] old [[1 y 1900]] cities [[1]] logs [[1] [2]] stray [[3]]",
		"citi*":           "cities [[1]] capitals [[1 x]] old [[1 y 1900]]",
		"cities capitals": "cities [[1]] capitals [[1 x]] old [[1 y 1900]]",
		"cities":          "cities [[1] [1] [1]]",
		"log_*":           "log_1 [[1]] log_2 [[2]]",
		"l* stray !logs":  "stray [[3]]",
		"c* !capitals":    "cities [[1]] old [[1 y 1900]]",
	} {
		streams, err := postgres.Reader{DSN: db.DSN}.Streams(t.Context(), strings.Fields(patterns), func(string) haul.Writer { return new(writer.Memory) })
		if err != nil {
			t.Fatal(err)
		}
		run(t, haul.Job{Streams: streams, Workers: 2})
		var got []string
		for _, stream := range streams {
			got = append(got, fmt.Sprint(stream.Name, " ", stream.Writer.(*writer.Memory).Records()))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s gives %s, want %s", patterns, got, want)
		}
	}
}

func TestAPartitionCannotBeExcludedFromItsParent(t *testing.T) {
	_, err := postgres.Reader{DSN: families(t).DSN}.Streams(t.Context(), []string{"*", "!log_1"}, func(string) haul.Writer { return nil })
	if !strings.Contains(fmt.Sprint(err), `"log_1" is a partition of "logs"`) {
		t.Errorf("got error %v", err)
	}
}

func TestAParentsKeyDoesNotBindItsChildren(t *testing.T) {
	db := families(t)
	for table, want := range map[string]string{"cities": "[]", "logs": "[n]"} {
		schema, err := postgres.Reader{DSN: db.DSN, Table: table}.Schema(t.Context())
		if got := fmt.Sprint(schema.Key()); err != nil || got != want {
			t.Errorf("%s has the key %s (%v), want %s", table, got, err, want)
		}
	}
}

func TestAPartitionIsEmptiedWithItsParent(t *testing.T) {
	db := families(t)
	for from, to := range map[string]string{"log_1": "logs", "logs": "log_1"} {
		w := postgres.Writer{DSN: db.DSN, Table: to, Before: []string{"TRUNCATE @table"}}
		if _, err := haul.Run(t.Context(), haul.Job{Reader: postgres.Reader{DSN: db.DSN, Table: from}, Writer: w}); err == nil {
			t.Errorf("from %s to %s was not refused", from, to)
		}
		db.Want("TABLE logs", "1", "2")
	}
}

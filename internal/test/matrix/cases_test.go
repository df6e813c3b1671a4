package matrix

import (
	"slices"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/reader"
)

// These are the cases that the matrix's tables cannot hold.

func TestAGoMidnightIsItsDay(t *testing.T) {
	midnight := time.Date(2025, 1, 15, 0, 0, 0, 0, time.FixedZone("CET", 3600))
	for _, name := range []string{"mysql", "mariadb", "postgres", "sqlite"} {
		t.Run(name, func(t *testing.T) {
			db := entryNamed(name).open(t)
			target := &table{name: tableName("t"), columns: []*column{keyColumn(), {name: "c01", declared: "date", family: date}}}
			db.create(t, target)
			source := db.reader(target)
			source.edit = func(job *haul.Job) {
				job.Zone = time.UTC
				job.Streams[0].Reader = reader.Memory(haul.Schema{{Name: "id"}, {Name: "c01"}}, haul.Row(1, midnight))
			}
			if result := run(t, source, db.writer(target), target, true); result.err != nil {
				t.Fatal(result.err)
			}
			if rows := db.read(t, target); len(rows) != 1 || rows[0][1].plain() != "2025-01-15" {
				t.Errorf("got %v, want 2025-01-15", rows)
			}
		})
	}
}

// Text that spells a JSON array is how every other store gives one.
func TestJSONIntoPostgreSQLArrays(t *testing.T) {
	for _, c := range []struct{ declared, json, want string }{
		{"bigint[]", `[9007199254740993, null, 1.0]`, `{9007199254740993,NULL,1}`},
		{"integer[]", `[[1, 2], [3, 4]]`, `{{1,2},{3,4}}`},
		{"scores", ` []`, `{}`},
		{"text[]", `["NULL", "", "a\\\"b,{}\t", "中"]`, `{"NULL","","a\\\"b,{}` + "\t" + `",中}`},
		{"boolean[]", `[true, false]`, `{t,f}`},
		{"price[]", `[1.5]`, `{1.50}`},
		{"jsonb[]", `[[1], "a"]`, `{[1],"\"a\""}`},
		{"timestamptz[]", `["2024-01-01 01:00:00", "2024-01-01T00:00:00Z"]`, `{"2024-01-01 05:45:00+05:45","2024-01-01 05:45:00+05:45"}`},
		{"integer[]", `[1.5]`, ""}, {"integer[]", `[""]`, ""}, {"integer[]", `[[], []]`, ""}, {"integer[]", `[[1], [2, 3]]`, ""},
		{"price[]", `[1.005]`, ""}, {"code[]", `["abc "]`, ""},
	} {
		from, to := entryNamed("sqlite").open(t), entryNamed("postgres").open(t).(postgresStore)
		source := &table{name: tableName("s"), columns: []*column{keyColumn(), {name: "c01", declared: "TEXT"}}}
		target := &table{name: tableName("t"), columns: []*column{keyColumn(), {name: "c01", declared: c.declared}}}
		from.create(t, source)
		from.load(t, source, [][]value{{integerOf(1), textOf(c.json)}})
		to.create(t, target)
		result := run(t, from.reader(source), to.writer(target), target, true)
		if got := to.Value("SELECT c01 FROM " + target.name); result.err != nil || got != c.want || (got == "") != (len(result.rejections["c01"]) == 1) {
			t.Errorf("%s into %s: got %s, %v and %v; want %s", c.json, c.declared, got, result.rejections, result.err, c.want)
		}
	}
}

func TestSQLiteKeepsAValueOfAnotherKindThanItsColumn(t *testing.T) {
	db := entryNamed("sqlite").open(t).(sqliteStore)
	for _, declared := range []string{"INTEGER", "REAL", "NUMERIC", "TEXT", "BLOB", "BOOLEAN", "DATE", "TIME", "DATETIME", "TIMESTAMPTZ", "JSON", ""} {
		columns := []*column{keyColumn(), {name: "c01", declared: declared}}
		source, target := &table{name: tableName("s"), columns: columns}, &table{name: tableName("t"), columns: columns}
		db.create(t, source)
		db.create(t, target)
		must(db.db.ExecContext(t.Context(), "INSERT INTO "+source.name+" (c01) VALUES (1700000000), (2460000.5), (9e999), ('n/a'), (''), (X'61'), (X''), (CAST(X'FF' AS TEXT))"))
		if result := run(t, db.reader(source), db.writer(target), target, true); result.err != nil || len(result.rejections) > 0 {
			t.Errorf("%s: %v %v", declared, result.err, result.rejections)
		}
		stored := func(tab *table) (cells []string) {
			queryValues(t, db.db, "SELECT typeof(c01) || ' ' || hex(c01) FROM "+tab.name+" ORDER BY id", &table{columns: columns[:1]}, func(cell any, _ *column) value {
				cells = append(cells, cellText(cell))
				return value{}
			})
			return cells
		}
		if got, want := stored(target), stored(source); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", declared, got, want)
		}
	}
}

package datax_test

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/datax"
	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/internal/test/postgrestest"
	"github.com/rowhaul/haul/internal/test/systemtest"
	"github.com/rowhaul/haul/state"
)

// manyTables is a source in SQLite, and a target for its tables.
type manyTables struct {
	t        *testing.T
	dir      string
	from, to *sql.DB
}

func newManyTables(t *testing.T, statements string) manyTables {
	m := manyTables{t: t, dir: t.TempDir()}
	open := func(name string) *sql.DB {
		db, err := sql.Open("sqlite", filepath.Join(m.dir, name))
		systemtest.Must(t, err)
		t.Cleanup(func() { _ = db.Close() })
		return db
	}
	m.from, m.to = open("from.db"), open("to.db")
	m.exec(statements)
	return m
}

func (m manyTables) exec(statements string) {
	m.t.Helper()
	_, err := m.from.ExecContext(m.t.Context(), statements)
	systemtest.Must(m.t, err)
}

// text takes further keys of the reader's connection, of its parameter and of the writer's, each with a comma after it.
func (m manyTables) text(connection, reader, writer string) string {
	return jobText("sqlitereader", `{`+reader+`"column": "*", "connection": {`+connection+`"jdbcUrl": "jdbc:sqlite:${dir}/from.db", "eachTable": "*"}}`,
		"sqlitewriter", `{`+writer+`"column": "*", "createTable": true, "connection": {"jdbcUrl": "jdbc:sqlite:${dir}/to.db", "table": "@table"}}`)
}

// run returns how many rows were written to each table, or else the error.
func (m manyTables) run(text string) string {
	m.t.Helper()
	file := parseJob(m.t, text, datax.Options{Vars: vars{"dir": m.dir}, Strict: true})
	file.Job.State = state.Dir(filepath.Join(m.dir, "state"))
	report, err := haul.Run(m.t.Context(), file.Job)
	if err != nil {
		return err.Error()
	}
	var lines []string
	for _, line := range report.Streams {
		lines = append(lines, fmt.Sprint(line.Name, "=", line.Written))
	}
	return strings.Join(lines, " ")
}

func (m manyTables) want(table, want string) {
	m.t.Helper()
	var got string
	systemtest.Must(m.t, m.to.QueryRowContext(m.t.Context(), "SELECT group_concat(id || v, ' ' ORDER BY id) FROM "+table).Scan(&got))
	if got != want {
		m.t.Errorf("%s has %s, want %s", table, got, want)
	}
}

const shop = `CREATE TABLE orders (id INTEGER PRIMARY KEY, v TEXT, at DATETIME); CREATE TABLE users (id INTEGER PRIMARY KEY, v TEXT, at DATETIME);
	CREATE TABLE "old,one" (id INT); INSERT INTO orders VALUES (1, 'a', '2020-01-01 00:00:00'), (2, 'b', '2020-02-01 00:00:00'), (3, 'c', '2020-03-01 00:00:00');
	INSERT INTO users SELECT * FROM orders`

func TestExclusionsAndConditions(t *testing.T) {
	m := newManyTables(t, shop)
	got := m.run(m.text("\"excludeTable\": [\"`old,one`\", \"tmp_*\"],",
		`"where": "id = 1 OR id = 2 -- early", "perTable": [{"table": "ord*", "where": "v = 'b' OR v = 'c';"}, {"table": "tmp_1", "where": "0"}],`, ""))
	if got != "orders=1 users=2" {
		t.Fatal(got)
	}
	m.want("orders", "2b")
	m.want("users", "1a 2b")
}

func TestATableWithACursorIsMergedAndTheOthersAreRefreshed(t *testing.T) {
	for _, mode := range []string{"refresh", "mirror"} {
		m := newManyTables(t, shop)
		job := func(excluded string) string {
			return m.run(m.text(`"excludeTable": "`+excluded+`",`, `"perTable": [{"table": "orders", "cursor": "at"}],`, `"writeMode": "`+mode+`",`))
		}
		if got := job("old*"); got != "orders=3 users=3" {
			t.Fatal(got)
		}
		// Only a run that has lost its watermark would copy the change to the first order.
		m.exec(`UPDATE orders SET v = 'unseen' WHERE id = 1; UPDATE orders SET v = 'x', at = '2021-01-01 00:00:00' WHERE id = 2; DELETE FROM users WHERE id = 1;
			CREATE TABLE added (id INTEGER PRIMARY KEY); INSERT INTO added VALUES (1)`)
		for _, excluded := range []string{"o*", "old*, added"} {
			if got := job(excluded); !strings.Contains(got, "users=") {
				t.Fatal(got)
			}
		}
		m.want("orders", "1a 2x 3c")
		m.want("users", "2b 3c")
	}
}

func TestMistakesInChoosingTables(t *testing.T) {
	m := newManyTables(t, shop+"; CREATE TABLE keyless (at DATETIME)")
	for text, want := range map[string]string{
		m.text(`"excludeTable": "user",`, "", ""):                                                                    `no table "user" to exclude`,
		m.text("", `"perTable": [{"table": "order", "where": "0"}],`, ""):                                            `matches "order"; did you mean "orders"?`,
		m.text("", `"perTable": [{"table": "x*", "where": "0"}],`, ""):                                               `matches "x*"`,
		m.text("", `"perTable": [{"table": "u*", "cursor": "id"}, {"table": "*s", "cursor": "at"}],`, ""):            "different cursors",
		m.text(`"excludeTable": "old*",`, `"perTable": {"table": "k*", "cursor": "at"},`, `"writeMode": "refresh",`): "key",
		m.text("", `"perTable": {"table": "orders", "cursor": "at"},`, `"preSql": "DELETE FROM @table",`):            "deletes rows",
	} {
		if got := m.run(text); !strings.Contains(got, want) || strings.Contains(got, "orders=") {
			t.Errorf("got %s, want an error with %s", got, want)
		}
	}
	for text, want := range map[string]string{
		m.text(`"excludeTables": "a",`, "", ""):                                          `did you mean "excludeTable"`,
		m.text(`"exclude": "a",`, "", ""):                                                `did you mean "excludeTable"`,
		m.text("", `"excludeTable": "a",`, ""):                                           `"excludeTable" belongs in`,
		m.text("", `"perTables": [{"table": "a", "cursor": "b"}],`, ""):                  `did you mean "perTable"`,
		m.text(`"perTable": [{"table": "a", "cursor": "b"}],`, "", ""):                   `"perTable" belongs in`,
		m.text("", `"perTable": [{"table": "a", "curser": "b"}],`, ""):                   "an entry of perTable has",
		m.text("", `"perTable": [{"where": "b"}],`, ""):                                  "perTable[0].table",
		strings.Replace(m.text(`"excludeTable": "a",`, "", ""), "eachTable", "table", 1): "only beside eachTable",
	} {
		wantLoadError(t, text, datax.Options{Vars: vars{"dir": m.dir}}, want)
	}
}

func TestTableNamesKeepTheirCaseAndMayBeReserved(t *testing.T) {
	m := newManyTables(t, `CREATE TABLE "order" (id INTEGER PRIMARY KEY); CREATE TABLE "Group" (id INTEGER PRIMARY KEY);
		INSERT INTO "order" VALUES (1); INSERT INTO "Group" VALUES (2)`)
	copyTo := func(plugin, login, url, table string) {
		t.Helper()
		text := jobText("sqlitereader", `{"column": "*", "connection": {"jdbcUrl": "jdbc:sqlite:${dir}/from.db", "eachTable": "*"}}`, plugin,
			fmt.Sprintf(`{%s "column": "*", "createTable": true, "preSql": "DELETE FROM @table", "connection": {"jdbcUrl": %q, "table": %q}}`, login, url, table))
		if got := m.run(text); got != "Group=1 order=1" {
			t.Errorf("%s to %s: %s", plugin, table, got)
		}
	}
	const login = `"username": %q, "password": %q,`
	my, pg := mysqltest.MySQL(t), postgrestest.New(t)
	for _, quote := range []bool{true, false} {
		standard, backticks := "@table", "@table"
		if quote {
			standard, backticks = `"@table"`, "`@table`"
		}
		copyTo("sqlitewriter", "", "jdbc:sqlite:${dir}/to.db", standard)
		copyTo("mysqlwriter", fmt.Sprintf(login, my.User, my.Password), "jdbc:mysql://"+my.Addr+"/"+my.Name, backticks)
		copyTo("postgresqlwriter", fmt.Sprintf(login, pg.User, pg.Password), "jdbc:postgresql://"+pg.Addr+"/"+pg.Database+"?currentSchema="+pg.Schema, standard)
	}
	wantTable(t, my, "TABLE `order` UNION ALL TABLE `Group`", "1", "2")
	pg.Want(`TABLE "order" UNION ALL TABLE "Group" UNION ALL TABLE "group"`, "1", "2", "2")
}

func TestEachTableToFilesWithAllColumns(t *testing.T) {
	m := newManyTables(t, `CREATE TABLE "order" (id INT, v TEXT); CREATE TABLE "Two words" (n INT); INSERT INTO "order" VALUES (1, 'a'); INSERT INTO "Two words" VALUES (2)`)
	m.run(jobText("sqlitereader", `{"column": "*", "connection": {"jdbcUrl": "jdbc:sqlite:${dir}/from.db", "eachTable": "*"}}`,
		"txtfilewriter", `{"path": "${dir}/out/@table", "fileName": "part", "writeMode": "refresh", "column": ["*"], "header": true}`))
	for table, want := range map[string]string{"order": "id,v\n1,a\n", "Two words": "n\n2\n"} {
		files, err := filepath.Glob(filepath.Join(m.dir, "out", table, "part*"))
		if err != nil || len(files) != 1 {
			t.Fatalf("%s has the files %v (%v)", table, files, err)
		}
		if got, err := os.ReadFile(files[0]); string(got) != want {
			t.Errorf("%s holds %q (%v), want %q", table, got, err, want)
		}
	}
}

func TestEachCollection(t *testing.T) {
	source, from := mongoFixture(t, `{"_id": 1, "at": {"$date": "2020-01-01T00:00:00Z"}}`, `{"_id": 2, "at": {"$date": "2024-01-01T00:00:00Z"}}`,
		`{"_id": 3, "old": true, "at": {"$date": "2021-01-01T00:00:00Z"}}`)
	target, to := mongoFixture(t, `{"_id": 0}`)
	name := fmt.Sprintf(`"collectionName": %q`, source.Name())
	from = strings.Replace(from, name, fmt.Sprintf(`"eachTable": "%s*", "excludeTable": "*_tmp"`, source.Name()), 1)
	to = strings.Replace(to, fmt.Sprintf(`"collectionName": %q`, target.Name()), `"collectionName": "copy_@table"`, 1)
	m := manyTables{t: t, dir: t.TempDir()}
	text := jobText("mongodbreader", "{"+from+`, "column": ["*"], "query": {"_id": {"$ne": 5}}, "perTable": [{"table": "*", "query": {"old": null}, "cursor": "at"}]}`,
		"mongodbwriter", "{"+to+`, "column": ["*"], "writeMode": "refresh"}`)
	if got := m.run(text); got != source.Name()+"=2" {
		t.Fatal(got)
	}
	const later = bson.DateTime(1_720_000_000_000)
	_, err := source.InsertMany(t.Context(), []bson.M{{"_id": 4, "at": later}, {"_id": 5, "at": later}})
	systemtest.Must(t, err)
	got := m.run(text)
	var ids []int
	systemtest.Must(t, target.Database().Collection("copy_"+source.Name()).Distinct(t.Context(), "_id", bson.D{}).Decode(&ids))
	if fmt.Sprint(ids) != "[1 2 4]" {
		t.Errorf("the target has %v after %s", ids, got)
	}
}

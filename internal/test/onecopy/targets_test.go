package onecopy_test

import (
	"bytes"
	"crypto/rand"
	"database/sql"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/colinmarc/hdfs/v2"
	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/rowhaul/haul/internal/test/clickhousetest"
	"github.com/rowhaul/haul/internal/test/hdfstest"
	"github.com/rowhaul/haul/internal/test/mysqltest"
	"github.com/rowhaul/haul/internal/test/postgrestest"
	"github.com/rowhaul/haul/internal/test/testenv"
)

// target is an empty place to copy to, and a way to read it without haul.
type target struct {
	// args are TARGET and the flags that go with it.
	args          []string
	tables        func() []string
	rows          func(table string, columns []string) [][]any
	onlyRefreshes bool
}

func mysqlURL(db *mysqltest.DB) string { return "mysql://" + db.User + "@" + db.Addr + "/" + db.Name }

func sqlTarget(t *testing.T, url string, db *sql.DB, quote, catalogue string) target {
	return target{
		args: []string{url},
		tables: func() (names []string) {
			for _, row := range query(t, db, catalogue) {
				names = append(names, fmt.Sprintf("%s", row[0]))
			}
			return names
		},
		rows: func(table string, columns []string) [][]any { return query(t, db, selecting(quote, table, columns)) },
	}
}

func open(t *testing.T, driver, dsn string) *sql.DB {
	db, err := sql.Open(driver, dsn)
	must(t, err)
	db.SetMaxIdleConns(0)
	t.Cleanup(func() { must(t, db.Close()) })
	return db
}

func mysqlTarget(t *testing.T, db *mysqltest.DB) target {
	return sqlTarget(t, mysqlURL(db), db.Pool, "`", "SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE() AND table_type = 'BASE TABLE'")
}

func postgresTarget(t *testing.T) target {
	db := postgrestest.Direct(t)
	url := fmt.Sprintf("postgres://%s@%s/%s?schema=%s&sslmode=disable", db.User, db.Addr, db.Database, db.Schema)
	return sqlTarget(t, url, open(t, "pgx", db.DSN), `"`, "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
}

func sqliteTarget(t *testing.T) target {
	path := filepath.Join(t.TempDir(), "library.db")
	return sqlTarget(t, path, open(t, "sqlite", path), "`", "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'")
}

func clickhouseTarget(t *testing.T) target {
	db := clickhousetest.Native(t)
	return target{
		args:          []string{"clickhouse://" + clickhousetest.User + "@" + db.Addr + "/" + db.Name},
		tables:        func() []string { return db.Rows("SHOW TABLES") },
		rows:          func(table string, columns []string) [][]any { return db.Values(selecting("`", table, columns)) },
		onlyRefreshes: true,
	}
}

// readORC prints each table's rows by the names of their columns, with bytes as {"bytes": Base64}.
const readORC = `
import base64, glob, json, os, sys, pyarrow.orc
other = lambda v: {"bytes": base64.b64encode(v).decode()} if isinstance(v, bytes) else str(v)
print(json.dumps({table: [row for name in glob.glob(os.path.join(sys.argv[1], table, "*")) for row in pyarrow.orc.read_table(name).to_pylist()]
                  for table in os.listdir(sys.argv[1])}, default=other))
`

func orcTarget(t *testing.T) target {
	address, python := testenv.Get(t, "HDFS"), testenv.Get(t, "PYARROW")
	client, err := hdfs.New(address)
	must(t, err)
	dir := hdfstest.Root + "/library-" + rand.Text()
	t.Cleanup(func() {
		must(t, client.RemoveAll(dir))
		must(t, client.Close())
	})
	var read map[string][]map[string]any
	fetch := func() (names []string) {
		local := t.TempDir()
		must(t, client.Walk(dir, func(name string, info os.FileInfo, err error) error {
			switch to := local + name[len(dir):]; {
			case err != nil:
				return err
			case info.IsDir():
				return os.MkdirAll(to, 0o777)
			default:
				return client.CopyToLocal(name, to)
			}
		}))
		command := exec.CommandContext(t.Context(), python, "-c", readORC, local)
		command.Stderr = t.Output()
		text, err := command.Output()
		must(t, err)
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		read = nil
		must(t, decoder.Decode(&read))
		for name := range read {
			names = append(names, name)
		}
		return names
	}
	return target{args: []string{"hdfs://" + address + dir, "--format", "orc"}, tables: fetch, onlyRefreshes: true, rows: func(table string, columns []string) (rows [][]any) {
		for _, named := range read[table] {
			var row []any
			for _, column := range columns {
				cell, found := named[strings.ToLower(column)] // as Hive needs them
				if !found {
					t.Fatalf("%s has no column %s", table, column)
				}
				if binary, ok := cell.(map[string]any); ok {
					cell, err = base64.StdEncoding.DecodeString(fmt.Sprint(binary["bytes"]))
					must(t, err)
				}
				row = append(row, cell)
			}
			rows = append(rows, row)
		}
		return rows
	}}
}

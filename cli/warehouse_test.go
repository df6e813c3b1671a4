package cli_test

import (
	"database/sql"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// warehouse is a folder with the databases shop, which has the table orders, and dw.
type warehouse struct {
	t        *testing.T
	shop, dw *sql.DB
}

const (
	ordersColumns = "(id INTEGER PRIMARY KEY, note TEXT CHECK (length(note) < 5 OR ${lenient}), at DATETIME)"
	readsOrders   = `"reader": {"name": "sqlitereader", "parameter": {"column": ["id", "note", "at"], "connection": [{"jdbcUrl": ["jdbc:sqlite:shop.db"], "table": ["orders"]}]}}`
	byTime        = `"incremental": {"column": "at"}`
)

func newWarehouse(t *testing.T) warehouse {
	inFolder(t)
	open := func(name string) *sql.DB {
		db, err := sql.Open("sqlite", name)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = db.Close() })
		return db
	}
	w := warehouse{t, open("shop.db"), open("dw.db")}
	w.exec(w.shop, "CREATE TABLE orders "+strings.ReplaceAll(ordersColumns, "${lenient}", "1"))
	w.create("orders")
	return w
}

// create makes a table in dw that takes only short notes.
func (w warehouse) create(table string) {
	w.exec(w.dw, "CREATE TABLE "+table+strings.ReplaceAll(ordersColumns, "${lenient}", "0"))
}

func (w warehouse) exec(db *sql.DB, statement string, args ...any) {
	w.t.Helper()
	if _, err := db.ExecContext(w.t.Context(), statement, args...); err != nil {
		w.t.Fatal(err)
	}
}

// order adds rows, each an hour after the one whose id is one lower.
func (w warehouse) order(ids ...int) {
	for _, id := range ids {
		w.exec(w.shop, "INSERT INTO orders VALUES (?, 'ok', datetime('2024-01-01', ?))", id, fmt.Sprint(id, " hours"))
	}
}

// job writes job.json, with a content entry for each string.
func (w warehouse) job(setting string, entries ...string) {
	w.t.Helper()
	text := fmt.Sprintf(`{"job": {"setting": {%s}, "content": [{%s}]}}`, setting, strings.Join(entries, "}, {"))
	if err := os.WriteFile("job.json", []byte(text), 0o666); err != nil {
		w.t.Fatal(err)
	}
}

func toTable(table, more string) string {
	return fmt.Sprintf(`%s, "writer": {"name": "sqlitewriter", "parameter": {"column": ["id", "note", "at"], "connection": [{"jdbcUrl": "jdbc:sqlite:dw.db", "table": [%q]}], %s}}, `,
		readsOrders, table, more)
}

func toFiles(dir, mode, more string) string {
	return fmt.Sprintf(`%s, "writer": {"name": "txtfilewriter", "parameter": {"path": %q, "fileName": "orders", "writeMode": %q, %s}}, `, readsOrders, dir, mode, more)
}

// run runs job.json with the state, and returns what it said.
func (w warehouse) run(wantCode int, vars ...string) string {
	w.t.Helper()
	args := []string{"run", "--state", "state", "--rejects", "bad.jsonl", "job.json"}
	for _, v := range vars {
		args = append(args, "-p", "-D"+v)
	}
	_, stderr := run(w.t, wantCode, args...)
	return stderr
}

func (w warehouse) wantTable(table, want string) {
	w.t.Helper()
	var got string
	err := w.dw.QueryRowContext(w.t.Context(), "SELECT coalesce(group_concat(id, ' '), '') FROM (SELECT id FROM "+table+" ORDER BY id)").Scan(&got)
	if err != nil || got != want {
		w.t.Errorf("%s has the ids %q, want %q: %v", table, got, want, err)
	}
}

func (w warehouse) wantFiles(dir, want string) {
	w.t.Helper()
	var ids []string
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error { // a missing folder has no rows
		if err == nil && !entry.IsDir() && !strings.Contains(path, "/.") {
			for line := range strings.Lines(readFile(w.t, path)) {
				ids = append(ids, strings.Split(line, ",")[0])
			}
		}
		return err
	})
	slices.Sort(ids)
	if strings.Join(ids, " ") != want {
		w.t.Errorf("%s has the ids %q, want %q", dir, ids, want)
	}
}

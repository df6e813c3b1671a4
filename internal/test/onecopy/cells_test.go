package onecopy_test

import (
	"cmp"
	"database/sql"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/rowhaul/haul/internal/test/mysqltest"
)

// wantSame compares every cell of every table, as each side's own driver gives it.
func wantSame(t *testing.T, after string, source *mysqltest.DB, to target) {
	t.Helper()
	tables := source.Rows("SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE() AND table_type = 'BASE TABLE'")
	slices.Sort(tables)
	got := slices.DeleteFunc(to.tables(), func(name string) bool {
		return strings.HasPrefix(name, "haul_markers_") || strings.HasPrefix(name, "haul_locks_")
	})
	if slices.Sort(got); len(tables) != 11 || !slices.Equal(got, tables) {
		t.Fatalf("after %s, the target has the tables %q, want %q", after, got, tables)
	}
	for _, table := range tables {
		var names, types []string
		for _, column := range source.Rows("SELECT column_name, data_type FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = '" + table + "' ORDER BY ordinal_position") {
			name, typ, _ := strings.Cut(column, "|")
			names, types = append(names, name), append(types, typ)
		}
		want := spell(types, mysqlTarget(t, source).rows(table, names))
		if diff := gocmp.Diff(want, spell(types, to.rows(table, names))); diff != "" {
			t.Errorf("after %s, %s differs (-source +target):\n%.3000s", after, table, diff)
		}
	}
}

func spell(types []string, rows [][]any) (lines []string) {
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = spellCell(types[i], cell)
		}
		lines = append(lines, strings.Join(cells, " "))
	}
	slices.Sort(lines)
	return lines
}

// spellCell gives equal values of a MySQL type the same text, whatever type holds them.
func spellCell(typ string, cell any) string {
	text := fmt.Sprint(cell)
	switch v := cell.(type) {
	case nil:
		return "NULL"
	case []byte:
		text = string(v)
	case time.Time:
		if typ == "date" { // a driver may give it in the server's zone
			return v.Format("2006-01-02 15:04:05.999999999")
		}
		return v.UTC().Format(time.RFC3339Nano)
	}
	switch typ {
	case "tinyint", "smallint", "mediumint", "int", "bigint", "year", "decimal", "double":
		if number, ok := new(big.Rat).SetString(text); ok {
			return number.String()
		}
	case "date", "datetime", "timestamp":
		for _, layout := range []string{time.DateOnly, time.DateTime, time.DateTime + "Z07:00"} {
			if at, err := time.Parse(layout, strings.Replace(text, "T", " ", 1)); err == nil {
				return spellCell(typ, at)
			}
		}
	}
	return strconv.Quote(text)
}

func selecting(quote, table string, columns []string) string {
	return "SELECT " + quote + strings.Join(columns, quote+", "+quote) + quote + " FROM " + quote + table + quote
}

func query(t *testing.T, db *sql.DB, text string) (all [][]any) {
	t.Helper()
	rows, err := db.QueryContext(t.Context(), text)
	must(t, err)
	defer rows.Close()
	names, err := rows.Columns()
	for err == nil && rows.Next() {
		row, into := make([]any, len(names)), make([]any, len(names))
		for i := range row {
			into[i] = &row[i]
		}
		err, all = rows.Scan(into...), append(all, row)
	}
	must(t, cmp.Or(err, rows.Err()))
	return all
}

package matrix

import (
	"database/sql"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

var sizesPattern = regexp.MustCompile(` ?\((-?\d+)(?:, ?(-?\d+))?\)`)

// splitType returns a type in upper case without its sizes, and the sizes.
func splitType(declared string) (name string, sizes []int) {
	if match := sizesPattern.FindStringSubmatch(declared); match != nil {
		for _, size := range match[1:] {
			if size != "" {
				sizes = append(sizes, must(strconv.Atoi(size)))
			}
		}
	}
	return strings.ToUpper(sizesPattern.ReplaceAllString(declared, "")), sizes
}

// typesOf describes each type of a list that has "; " between them.
func typesOf(describe func(string) *column, list string) (types []*column) {
	for declared := range strings.SplitSeq(list, "; ") {
		if declared != "" {
			types = append(types, describe(declared))
		}
	}
	return types
}

func spellingsOf(describe func(string) *column, list string) []*column {
	types := typesOf(describe, list)
	for _, c := range types {
		c.spelling = true
	}
	return types
}

// parsedTexts returns text columns whose values spell numbers, dates and so on.
func parsedTexts(plain *column) (types []*column) {
	for _, as := range []*column{decimalColumn("", 24, 4), {family: datetime, scale: 9}, {family: instant, scale: 6}, {family: date}, {family: document}} {
		types = append(types, plain.with(func(c *column) { c.parsedAs = as }))
	}
	return types
}

func createStatement(tab *table) string {
	columns := []string{"id INTEGER PRIMARY KEY"}
	for _, c := range tab.columns[1:] {
		columns = append(columns, c.name+" "+c.declared)
	}
	return "CREATE TABLE " + tab.name + " (" + strings.Join(columns, ", ") + ")"
}

// queryValues gives decode each cell that is not NULL.
func queryValues(t *testing.T, db *sql.DB, query string, tab *table, decode func(any, *column) value) (all [][]value) {
	t.Helper()
	rows, err := db.QueryContext(t.Context(), query)
	if err != nil {
		t.Fatalf("%.300s: %v", query, err)
	}
	defer rows.Close()
	cells, targets := make([]any, len(tab.columns)), make([]any, len(tab.columns))
	for i := range cells {
		targets[i] = &cells[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			t.Fatal(err)
		}
		row := make([]value, len(cells))
		for i, cell := range cells {
			if cell != nil {
				row[i] = decode(cell, tab.columns[i])
			}
		}
		all = append(all, row)
	}
	if err := rows.Err(); err != nil {
		t.Fatal(err)
	}
	return all
}

// queryTypes describes the types that a query of the catalogue returns.
func queryTypes(t *testing.T, db *sql.DB, query string, describe func(string) *column) (types []*column) {
	t.Helper()
	queryValues(t, db, query, &table{columns: []*column{nil}}, func(cell any, _ *column) value {
		types = append(types, describe(cellText(cell)))
		return value{}
	})
	return types
}

func cellText(cell any) string {
	if data, ok := cell.([]byte); ok {
		return string(data)
	}
	return cell.(string)
}

func sqlReader(name, url string, tab *table, parameter map[string]any) plugin {
	parameter["column"] = tab.names()
	parameter["connection"] = []any{map[string]any{"jdbcUrl": []string{url}, "table": []string{tab.name}}}
	return plugin{Name: name, Parameter: parameter}
}

func sqlWriter(name, url string, tab *table, parameter map[string]any) plugin {
	parameter["column"], parameter["createTable"] = tab.names(), tab.missing
	parameter["connection"] = []any{map[string]any{"jdbcUrl": url, "table": []string{tab.name}}}
	return plugin{Name: name, Parameter: parameter}
}

// insertStatement gives spell each value that is not NULL and has no literal.
func insertStatement(tab *table, rows [][]value, spell func(value, *column) string) string {
	tuples := make([]string, len(rows))
	for i, row := range rows {
		cells := make([]string, len(row))
		for j, v := range row {
			switch {
			case v.literal != "":
				cells[j] = v.literal
			case v.family == null:
				cells[j] = "NULL"
			default:
				cells[j] = spell(v, tab.columns[j])
			}
		}
		tuples[i] = "(" + strings.Join(cells, ", ") + ")"
	}
	return "INSERT INTO " + tab.name + " VALUES " + strings.Join(tuples, ", ")
}

package mysql

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
	"github.com/rowhaul/haul/internal/store/statements"
)

var (
	selectHead = regexp.MustCompile(`(?is)^\s*select(\s+(all|distinct|straight_join|sql_\w+))*\b`)
	orderBy    = regexp.MustCompile(`(?i)\border\s+by\b`)
)

// Pin adds the moment of each TIMESTAMP that the query selects by name, if the zone's clocks ever change,
// and the bytes of text that may have no Unicode form.
func (d readDialect) Pin(ctx context.Context, conn *sql.Conn, query string, schema haul.Schema) (string, error) {
	if err := d.learnCharsets(ctx, conn, query, schema); err != nil {
		return query, err
	}
	clocksChange := false
	if slices.ContainsFunc(schema, func(c haul.Column) bool { return c.Zoned }) {
		z, err := d.zones.of(ctx, conn)
		if err != nil {
			return query, err
		}
		clocksChange = len(z.periods) > 1
	}
	shape := statements.MySQL.Query(query)
	// A UNION has no one list to add to. A subquery need not keep its order.
	if len(shape.Items) == 0 && slices.ContainsFunc(schema, lossyText) && !orderBy.MatchString(query) {
		query = "SELECT * FROM (" + query + "\n) haul_source"
		shape = statements.MySQL.Query(query)
	}
	var written []string // the items as the query has them
	if head := selectHead.FindString(query[:shape.ItemsEnd]); head != "" {
		written = sqlcore.SplitList(query[len(head):shape.ItemsEnd])
	}
	var pins strings.Builder
	for i, column := range schema {
		item := itemOf(shape.Items, len(schema), i)
		if item < 0 {
			continue
		}
		name, pin := shape.Items[item], ""
		if name == "*" {
			name = quote(column.Name)
			if len(written) == len(shape.Items) && !slices.Contains(shape.Items[item+1:], "*") {
				name = strings.TrimSuffix(written[item], "*") + name // as in orders.*
			}
		}
		switch {
		case column.Zoned && clocksChange && name != "":
			pin = "CAST(FLOOR(UNIX_TIMESTAMP(" + name + ")) AS SIGNED)"
		case lossyText(column) && name != "":
			pin = bytesPin(name, column.Native.Charset)
		case lossyText(column) && len(written) == len(shape.Items):
			pin = bytesPin("(SELECT "+written[item]+"\n)", column.Native.Charset) // in which it may keep its alias
		default:
			continue
		}
		fmt.Fprintf(&pins, "\n, %s AS %s%d\n", pin, sqlcore.PinPrefix, i)
	}
	return query[:shape.ItemsEnd] + pins.String() + query[shape.ItemsEnd:], nil
}

// itemOf returns the item of a select list that gives column i of a result, or -1. Between two wildcards, it is the first of them.
func itemOf(items []string, columns, i int) int {
	first, fromEnd := slices.Index(items, "*"), len(items)-columns+i
	switch {
	case first < 0 && len(items) != columns:
		return -1
	case first < 0 || i < first:
		return i
	case fromEnd > first && !slices.Contains(items[fromEnd:], "*"):
		return fromEnd
	}
	return first
}

// pinned is a column of a result, and the place of its pin or zero.
type pinned struct{ at, pin int }

// findPins returns the place of each column's pin, and how many columns come before the pins.
func findPins(decoders []decoder) (pins map[int]int, shown int) {
	pins = map[int]int{}
	for shown = len(decoders); shown > 0; shown-- {
		number, isPin := strings.CutPrefix(decoders[shown-1].Name, sqlcore.PinPrefix)
		at, err := strconv.Atoi(number)
		if !isPin || err != nil {
			break
		}
		pins[at] = shown - 1
	}
	return pins, shown
}

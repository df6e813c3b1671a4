package table

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rowhaul/haul/record"
)

// CompareKey returns SQL that compares a key with one literal for each of its columns, in the order
// of an index. The operator is <, <=, =, >= or >. The result may be joined to others with AND.
// It goes column by column, since not every server uses an index for (a, b) >= (1, 2).
func CompareKey(columns []string, operator string, literals []string) (condition string) {
	for i, column := range slices.Backward(columns) {
		switch {
		case condition == "":
			condition = column + " " + operator + " " + literals[i]
		case operator == "=":
			condition = column + " = " + literals[i] + " AND " + condition
		default:
			condition = fmt.Sprintf("(%s %s %s OR %[1]s = %[3]s AND %s)", column, operator[:1], literals[i], condition)
			if i == 0 { // without this term, PostgreSQL scans the index from its start
				condition = fmt.Sprintf("%s %s= %s AND %s", column, operator[:1], literals[i], condition)
			}
		}
	}
	return condition
}

// CursorRange returns SQL for the rows that an incremental load wants: those whose cursor lies from one
// literal to another, both included. An empty literal is an open end, and two give no condition.
// Rows with a NULL cursor are let through, for the job to judge.
func CursorRange(column, from, to string, nullable bool) string {
	var bounds []string
	if from != "" {
		bounds = append(bounds, column+" >= "+from)
	}
	if to != "" {
		bounds = append(bounds, column+" <= "+to)
	}
	condition := strings.Join(bounds, " AND ")
	if condition != "" && nullable {
		return "(" + condition + " OR " + column + " IS NULL)"
	}
	return condition
}

// CursorAbove reports whether a is above b, for two whole numbers or two dates of one kind. NULL is
// the lowest. A number that no cursor can hold is the highest, so that the job sees and refuses it.
func CursorAbove(a, b record.Value) bool {
	if a.IsNull() || b.IsNull() {
		return !a.IsNull()
	}
	if a.Kind() >= record.KindDate {
		x, _ := a.Time()
		y, _ := b.Time()
		return x.After(y)
	}
	x, errX := a.Long()
	y, errY := b.Long()
	return errX != nil || errY == nil && x > y
}

package statements

import (
	"slices"
	"strings"
)

// Emptying is what statements do that only delete rows of tables which they name.
type Emptying uint8

// The ways.
const (
	Other     Emptying = iota // there are none, or they do more
	Deletes                   // by DELETE, with a condition on the table alone if there is any
	Truncates                 // at least one by a plain TRUNCATE
)

// Emptying tells how the statements before the load empty it. Effect tells which tables they name.
func (l Load) Emptying() (how Emptying) {
	for _, text := range l.Before {
		for _, ts := range l.Syntax.split(strings.Trim(strings.ReplaceAll(text, "@table", l.Table), " \t\r\n;；")) {
			switch {
			case len(ts) == 0:
			case ts[0].is("truncate") && ts[1:].skip("table").isName():
				how = Truncates
			case ts[0].is("delete") && ts.at(1).is("from") && ts[2:].isNameAndCondition():
				how = max(how, Deletes)
			default:
				return Other
			}
		}
	}
	return how
}

func (ts tokens) isName() bool {
	parts, rest := ts.name()
	return len(parts) > 0 && len(rest) == 0
}

func (ts tokens) isNameAndCondition() bool {
	table, condition, _ := ts.cut("where")
	return table.isName() && !slices.ContainsFunc(condition, func(t token) bool { return t.is("select", "table", "limit", "@") })
}

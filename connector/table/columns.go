package table

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/record"
)

// Column is what [Match] needs to know of a target's column.
type Column struct {
	Name string
	// Generated means that the store computes it. The writer leaves out the values that are matched
	// with it, so that a table can be copied to its twin.
	Generated bool
	// Hidden means that SELECT * leaves it out.
	Hidden bool
}

// Match returns the position in columns for each value of a load's records. The writer's list of
// columns, whose names have no quotes, decides how:
//
//   - Names are paired with the values in order, and found as by [Find]. A * among them stands for
//     the columns that are neither hidden nor generated.
//   - With no list, the source's own names are used if the table has them all.
//   - Otherwise, and for a lone *, all columns are written. They are paired as by [Pair], except that a
//     lone * goes by position if the source's columns were listed.
//   - A table that follows its source, and has all of the source's names, may have other columns too.
//
// The errors leave it to the caller to name the table.
func Match(columns []Column, list []string, load connector.Load) (positions []int, err error) {
	schema := load.Schema
	switch {
	case !AllColumns(list):
		positions, err = findEach(columns, list)
	case len(list) > 0:
		positions, err = matchAll(columns, schema, load.ByName)
	default:
		positions, err = findEach(columns, schema.Names())
		// Such a column is often computed from another, for which the value is meant.
		derived := func(at int) bool { return columns[at].Generated && columns[at].Hidden }
		if err != nil || len(schema) == 0 || slices.Contains(schema.Names(), "*") || slices.ContainsFunc(positions, derived) {
			positions, err = matchAll(columns, schema, true)
		}
	}
	if AllColumns(list) && load.Table.Followed && len(schema) > 0 && len(positions) > len(schema) && (load.ByName || len(list) == 0) {
		if named, lacking := findEach(columns, sourceNames(schema, namesAt(columns, positions))); lacking == nil {
			positions = named
		}
	}
	switch {
	case err != nil:
		return nil, err
	case !slices.ContainsFunc(positions, func(at int) bool { return !columns[at].Generated }):
		return nil, errors.New("only generated columns are to be written")
	}
	return positions, CheckCount(schema, namesAt(columns, positions))
}

// AllColumns reports whether a list of columns is empty or a lone *.
func AllColumns(list []string) bool {
	return len(list) == 0 || len(list) == 1 && strings.TrimSpace(list[0]) == "*"
}

// CheckCount fails unless one column is written for each of the source's, if the source can tell them.
func CheckCount(source record.Schema, written []string) error {
	if len(source) == 0 {
		return nil
	}
	return checkCount(source.Names(), written)
}

func checkCount(source, written []string) error {
	if len(source) != len(written) {
		return fmt.Errorf("the source has %d columns (%s), and %d are to be written (%s)", len(source), join(source), len(written), join(written))
	}
	return nil
}

// Find returns the position of a name. If none is spelt exactly so, one in another letter case will do,
// provided that it is the only one.
func Find(names []string, name string) (int, error) {
	if at := slices.Index(names, name); at >= 0 {
		return at, nil
	}
	alike := func(other string) bool { return strings.EqualFold(other, name) }
	at := slices.IndexFunc(names, alike)
	if at < 0 {
		return -1, fmt.Errorf("there is no column %s; the columns are %s", name, join(names))
	}
	if next := slices.IndexFunc(names[at+1:], alike); next >= 0 {
		return -1, fmt.Errorf("the column %s could be %s or %s: spell it exactly", name, names[at], names[at+1+next])
	}
	return at, nil
}

func findEach(columns []Column, list []string) (positions []int, _ error) {
	names := make([]string, len(columns))
	var ordinary []int
	for i, c := range columns {
		names[i] = c.Name
		if !c.Hidden && !c.Generated {
			ordinary = append(ordinary, i)
		}
	}
	for _, name := range list {
		switch at, err := Find(names, name); {
		case err == nil:
			positions = append(positions, at)
		case strings.TrimSpace(name) == "*":
			positions = append(positions, ordinary...)
		default:
			return nil, err
		}
	}
	taken := make([]bool, len(columns))
	for _, at := range positions {
		if taken[at] {
			return nil, fmt.Errorf("the column %s is listed twice", names[at])
		}
		taken[at] = true
	}
	return positions, nil
}

// matchAll takes a hidden column only if the source names it, and generated ones only if the source has values for them.
func matchAll(columns []Column, schema record.Schema, byName bool) (all []int, _ error) {
	named := func(at int) bool { return byName && schema.Index(columns[at].Name) >= 0 }
	for at, c := range columns {
		if !c.Hidden || named(at) {
			all = append(all, at)
		}
	}
	if len(schema) < len(all) {
		all = slices.DeleteFunc(all, func(at int) bool { return columns[at].Generated && !named(at) })
	}
	if len(schema) < len(all) {
		all = slices.DeleteFunc(all, func(at int) bool { return columns[at].Generated })
	}
	if !byName || len(all) != len(schema) {
		return all, nil
	}
	names := namesAt(columns, all)
	positions, err := Pair(sourceNames(schema, names), names)
	for i, at := range positions {
		positions[i] = all[at]
	}
	return positions, err
}

// Pair returns the position in target of each name in source. It goes by name if both have the same
// names, by position if no column would then land under another's name, and otherwise fails.
func Pair(source, target []string) ([]int, error) {
	if err := checkCount(source, target); err != nil {
		return nil, err
	}
	exact, folded := map[string]int{}, map[string][]int{}
	for i, name := range slices.Backward(target) {
		exact[name] = i
		folded[strings.ToLower(name)] = append(folded[strings.ToLower(name)], i)
	}
	byName, byPosition, taken := make([]int, len(source)), make([]int, len(source)), map[int]bool{}
	var misplaced error
	for i, name := range source {
		byPosition[i] = i
		alike, same := folded[strings.ToLower(name)], strings.EqualFold
		if len(alike) == 0 {
			continue
		}
		at, found := exact[name]
		if found {
			same = func(a, b string) bool { return a == b }
		} else {
			at = alike[0]
		}
		if found || len(alike) == 1 {
			byName[i], taken[at] = at, true
		}
		// A join may repeat a name. The column of that name then gets one of them.
		if misplaced == nil && !same(name, target[i]) && !same(name, source[at]) {
			misplaced = fmt.Errorf("%s is column %d of the source and column %d of the target, and not all names match: list the writer's columns in the source's order", name, i+1, at+1)
		}
	}
	switch {
	case len(taken) == len(source):
		return byName, nil
	case misplaced != nil:
		return nil, misplaced
	}
	return byPosition, nil
}

// sourceNames prefers a column's label, unless the target has its name. If every name that the target
// lacks is qualified, as Hive prints them, it drops the qualifiers.
func sourceNames(source record.Schema, target []string) []string {
	names := source.Names()
	for i, column := range source {
		if column.Label != "" && !has(target, column.Name) {
			names[i] = column.Label
		}
	}
	short := slices.Clone(names)
	for i, name := range names {
		if has(target, name) {
			continue
		}
		short[i] = Unqualified(name)
		if short[i] == name {
			return names
		}
	}
	return short
}

var qualified = regexp.MustCompile(`^(?:[\pL_][\pL\d_]*\.)+([^.]+)$`)

// Unqualified returns id for t.id or db.t.id, and any other name as it is.
func Unqualified(name string) string { return qualified.ReplaceAllString(name, "$1") }

// CheckCreated is for a table that exists, and that the job would otherwise create. If an earlier run
// created it, it must still have all of the source's names. A table with none of them was made by someone else.
func CheckCreated(names, list []string, load connector.Load) error {
	if !load.ByName || !AllColumns(list) {
		return nil
	}
	lacking := slices.DeleteFunc(sourceNames(load.Schema, names), func(name string) bool { return has(names, name) })
	if len(lacking) == 0 || len(lacking) == len(load.Schema) {
		return nil
	}
	return fmt.Errorf("it lacks the source's column %s: add or rename it there, or list the writer's columns", lacking[0])
}

// Gained returns the load's columns for which a table with these names has no place, under the names that they
// would get there. The list is as for [Match]. A table with none of the source's names goes by position, and lacks nothing.
func Gained(names, list []string, load connector.Load) (gained record.Schema) {
	wanted := list
	if AllColumns(list) {
		wanted = sourceNames(load.Schema, names)
		byPosition := len(list) > 0 && !load.ByName
		if byPosition && (len(names) > len(wanted) || !slices.EqualFunc(names, wanted[:len(names)], strings.EqualFold)) {
			return nil
		}
	}
	if len(wanted) != len(load.Schema) || slices.Contains(wanted, "*") {
		return nil
	}
	for i, column := range load.Schema {
		if !has(names, wanted[i]) {
			column.Name = wanted[i]
			gained = append(gained, column)
		}
	}
	if len(gained) == len(wanted) {
		return nil
	}
	return gained
}

func has(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

func namesAt(columns []Column, positions []int) []string {
	names := make([]string, len(positions))
	for i, at := range positions {
		names[i] = columns[at].Name
	}
	return names
}

func join(names []string) string { return fmt.Sprintf("%.1000s", strings.Join(names, ", ")) }

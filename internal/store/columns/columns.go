// Package columns matches a source's columns with a target's, where the job lists neither.
package columns

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
)

// Match returns the place in target of each of the source's columns, of which there are as many.
// It goes by name if the names are the same set, and by position if none would land under another's name.
func Match(source, target []string) ([]int, error) {
	if len(source) != len(target) {
		return nil, fmt.Errorf("the source has %d columns (%s), and the target has %d (%s)",
			len(source), strings.Join(source, ", "), len(target), strings.Join(target, ", "))
	}
	exact, folded := map[string]int{}, map[string]int{}
	for i, name := range slices.Backward(target) {
		exact[name], folded[strings.ToLower(name)] = i, i
	}
	named, positions, taken := make([]int, len(source)), make([]int, len(source)), map[int]bool{}
	var misplaced error
	for i, name := range source {
		at, found := exact[name]
		if !found {
			at, found = folded[strings.ToLower(name)]
		}
		if found {
			taken[at] = true
		}
		named[i], positions[i] = at, i
		// A join may repeat a name, whose column then gets the first.
		if found && misplaced == nil && !strings.EqualFold(name, target[i]) && !strings.EqualFold(name, source[at]) {
			misplaced = fmt.Errorf("%s is column %d of the source and column %d of the target, and not all names match: list the writer's columns in the source's order", name, i+1, at+1)
		}
	}
	switch {
	case len(taken) == len(source):
		return named, nil
	case misplaced != nil:
		return nil, misplaced
	}
	return positions, nil
}

// Names returns what a source calls its columns: the labels of those that have one, unless the target goes by their names.
// If all that the target lacks are qualified, as Hive prints them, they are given without their table.
func Names(source haul.Schema, target []string) []string {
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
		if short[i] = Unqualified(name); short[i] == name {
			return names
		}
	}
	return short
}

var qualified = regexp.MustCompile(`^(?:[\pL_][\pL\d_]*\.)+([^.]+)$`)

// Unqualified returns id for t.id or db.t.id, and any other name as it is.
func Unqualified(name string) string { return qualified.ReplaceAllString(name, "$1") }

// CheckCreated is for a table that the job would create if it were missing, and so has had the source's names.
// One with none of them was made by someone else.
func CheckCreated(source haul.Schema, target []string) error {
	lacking := slices.DeleteFunc(Names(source, target), func(name string) bool { return has(target, name) })
	if len(lacking) == 0 || len(lacking) == len(source) {
		return nil
	}
	return fmt.Errorf("it lacks the source's column %s: add or rename it there, or list the writer's columns", lacking[0])
}

func has(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

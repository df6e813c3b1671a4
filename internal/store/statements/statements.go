// Package statements tells what the user's SQL before and after a load does to the target's rows.
// It knows the shapes of statements and not their grammar, which is for the server to judge.
package statements

import (
	"slices"
	"strings"
)

// Load is a table and the statements around its load, in which @table stands for it.
type Load struct {
	Syntax        Syntax
	Table         string
	Before, After []string
	// Resolve returns the one full name of a table, which may be missing, given as SQL such as shop.`order lines`.
	Resolve func(name string) (string, error)
}

// Effect is what the statements do. Replaces, Scope, Relay, Exclusive, Drained, Purges and Amends are as in connector.Target.
type Effect struct {
	Replaces bool
	Scope    string
	// Countable says that the rows of the Scope are those of the table WHERE Scope, or all if that is empty.
	Countable bool
	// Partitions has what follows PARTITION in each statement, if the Scope is made of such alone.
	Partitions []string
	Relay      bool
	Exclusive  bool
	Drained    bool
	Purges     bool
	Amends     bool
	// Part is what the statements remove of the table. It is the Scope, unless they end by emptying it.
	Part string
	// Onward lists the tables in which a staging table's rows come to rest.
	Onward []Destination
	// Emptied lists the other tables that lose rows before the load.
	Emptied []Removal
}

// Removal is the loss of a table's rows: all, or those of the Scope.
type Removal struct {
	Table string // resolved
	Scope string
	// Condition says that the Scope may follow WHERE.
	Condition bool
}

// step is a change whose names are resolved.
type step struct {
	change
	table string
	from  []string
}

// Effect fails only if Resolve does.
func (l Load) Effect() (Effect, error) {
	before, after := parse(l.Syntax, l.Table, l.Before), parse(l.Syntax, l.Table, l.After)
	if len(before)+len(after) == 0 {
		return Effect{Countable: true}, nil
	}
	target, steps, err := l.resolve(slices.Concat(before, after))
	if err != nil {
		return Effect{}, err
	}
	return judge(target, steps[:len(before)], steps[len(before):]), nil
}

func (l Load) resolve(changes []change) (target string, steps []step, err error) {
	if target, err = l.Resolve(l.Table); err != nil {
		return "", nil, err
	}
	resolved := map[string]string{l.Table: target}
	resolve := func(n name) string {
		for _, spelling := range n.spellings {
			if _, known := resolved[spelling]; !known && err == nil {
				resolved[spelling], err = l.Resolve(spelling)
			}
			if resolved[spelling] == target {
				return target
			}
		}
		return resolved[n.spellings[0]]
	}
	// Of all that may be read, only the tables that change are worth a question to the server.
	matters := map[string]bool{}
	for _, statement := range l.Syntax.split(l.Table) {
		own, _ := new(parser).name(statement)
		matters[own.last] = true
	}
	for _, c := range changes {
		matters[c.table.last] = true
	}
	for _, c := range changes {
		s := step{change: c}
		if c.table.last != "" {
			s.table = resolve(c.table)
		}
		for _, n := range c.from {
			if n.last != "" && matters[n.last] {
				s.from = append(s.from, resolve(n))
			}
		}
		steps = append(steps, s)
	}
	return target, steps, err
}

func judge(target string, before, after []step) Effect {
	var e Effect
	var own []step
	for _, s := range before {
		switch {
		case s.table == "", s.table == target && s.removes:
			own = append(own, s)
		case s.removes:
			e.Emptied = append(e.Emptied, Removal{s.table, s.scope, s.plain})
		}
	}
	e.Replaces = len(own) > 0
	e.Scope, e.Countable = union(own)
	e.Part, e.Purges, e.Partitions = e.Scope, purges(own), partitions(own)

	cleared := slices.ContainsFunc(after, func(s step) bool { return s.table == target && s.removes && s.scope == "" })
	calls := slices.DeleteFunc(slices.Clone(after), func(s step) bool { return s.table != "" })
	e.Amends = slices.ContainsFunc(after, func(s step) bool { return s.table == "" || s.table == target && s.fills })
	if cleared {
		e.Exclusive, e.Part = true, ""
	}
	if !e.Replaces && !cleared {
		e.Relay = len(calls) > 0 // the routine may take the rows away
		return e
	}
	if e.Part == "" {
		e.Onward = follow(target, before, after)
	}
	if routines, _ := union(calls); len(e.Onward) == 0 && len(calls) > 0 && e.Part == "" {
		e.Onward = []Destination{{Removal: Removal{Scope: routines}}}
	}
	e.Relay = len(e.Onward) > 0
	e.Drained = e.Relay && !e.Replaces
	if cleared && !e.Relay {
		e.Replaces, e.Scope, e.Countable, e.Partitions = true, "", true, nil
	}
	return e
}

// purges reports whether the steps only clear out the rows before some date.
func purges(steps []step) bool {
	return len(steps) > 0 && !slices.ContainsFunc(steps, func(s step) bool { return !s.purges })
}

func partitions(steps []step) (all []string) {
	for _, s := range steps {
		if s.partitions == "" {
			return nil
		}
		all = append(all, s.partitions)
	}
	return slices.Compact(all)
}

// union names all that the steps remove, and says whether that is a condition.
func union(steps []step) (scope string, condition bool) {
	var scopes []string
	condition = true
	for _, s := range steps {
		if s.scope == "" {
			return "", true
		}
		condition = condition && s.plain
		if !slices.Contains(scopes, s.scope) {
			scopes = append(scopes, s.scope)
		}
	}
	if len(scopes) > 1 && condition {
		return "(" + strings.Join(scopes, ") OR (") + ")", true
	}
	return strings.Join(scopes, "; "), condition
}

// Reads returns the names that stand where a query has its tables. Some may be none, such as those of its own subqueries.
func (s Syntax) Reads(query string) (names []string) {
	for _, statement := range s.split(query) {
		for _, n := range new(parser).reads(statement) {
			if !slices.Contains(names, n.spellings[0]) {
				names = append(names, n.spellings[0])
			}
		}
	}
	return names
}

// Repeat tells what a second run of some statements would do.
type Repeat struct {
	// Harmless means that it would do what the first did, or fail.
	Harmless bool
	// Single means that there is one statement, which takes effect or fails as a whole.
	Single bool
	// Filled lists the tables in which they add or change rows.
	Filled []string
}

// Repeat looks at statements that are run as one.
func (s Syntax) Repeat(statements []string) Repeat {
	changes := parse(s, "", statements)
	r := Repeat{Harmless: !slices.ContainsFunc(changes, func(c change) bool { return c.fills || c.table.last == "" })}
	r.Single = len(s.split(strings.Join(statements, "\n;"))) == 1
	for _, c := range changes {
		if c.fills && !c.moves {
			r.Filled = append(r.Filled, c.table.spellings[0])
		}
	}
	return r
}

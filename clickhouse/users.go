package clickhouse

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/store/statements"
)

// users is how the streams of a run learn which tables the others read, write or name.
type users struct {
	mu sync.Mutex
	// byName is by a table's own name, which many servers and databases may have.
	byName map[string][]use
	// before counts the streams that have a statement before their load.
	before map[string]int
}

// use is a table that is read, or else written by its target. A Distributed one has a second, for its local table.
type use struct {
	*client
	table  tableName
	target *target
}

type usersKey struct{}

func usersOf(env haul.Env) *users {
	return env.Shared(usersKey{}, &users{byName: map[string][]use{}, before: map[string]int{}}).(*users)
}

func (u *users) add(one use) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.byName[one.table.name] = append(u.byName[one.table.name], one)
}

func (u *users) addBefore(statements []string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, statement := range slices.Compact(slices.Sorted(slices.Values(statements))) {
		u.before[statement]++
	}
}

// others returns the uses of tables with the target's name, but for its own.
func (u *users) others(t *target) []use {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(u.byName[t.table.name]), func(other use) bool { return other.target != nil && other.target.prefix == t.prefix })
}

// touch reports whether anything else in the run reads the target's table, writes to it, or names it before a load.
func (u *users) touch(ctx context.Context, t *target, place connector.Place) (bool, error) {
	u.mu.Lock()
	before := maps.Clone(u.before)
	u.mu.Unlock()
	for statement, streams := range before {
		if (streams > 1 || !slices.Contains(t.config.Before, statement)) && statements.Mentions(statement, t.table.name) {
			return true, nil
		}
	}
	return anyAt(ctx, u.others(t), place)
}

func anyAt(ctx context.Context, uses []use, place connector.Place) (bool, error) {
	for _, other := range uses {
		if at, err := other.placeOf(ctx, other.table); err != nil || at.Server == place.Server && at.Name == place.Name {
			return true, err
		}
	}
	return false, nil
}

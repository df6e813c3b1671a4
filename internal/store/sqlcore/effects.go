package sqlcore

import (
	"context"
	"database/sql"
	"slices"
	"strings"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/store/statements"
)

// effects says where a target is, and what the user's statements do there.
type effects struct {
	connector.Place
	statements.Effect
	// partition is how to select from the partitions that are emptied, if those are the Scope.
	partition string
	// bystanders are the other tables that lose rows before the load.
	bystanders []bystander
	// spellings has how the statements refer to each table.
	spellings map[string]string
}

// clears reports whether the statements delete the rows that an earlier run of the same load has written.
func (f *effects) clears() bool { return f.Replaces && !f.Purges || f.Exclusive }

type bystander struct {
	connector.Place
	statements.Removal
	// sql is how statements refer to it.
	sql string
}

// effects learns them once, since the statements may go on to move the table.
func (w *writer) effects(ctx context.Context, t *target) (*effects, error) {
	if f := t.effects.Load(); f != nil {
		return f, nil
	}
	if _, isName := ParseName(t.Table); !isName {
		return nil, notAName(t.Table)
	}
	var f *effects
	var err error
	if w.noFile(t) {
		name := func(table string) (string, error) {
			return w.dialect.(FileCreator).FullNameIn(t.server.dsn, table), nil
		}
		f, err = w.trace(t, connector.Place{}, name, func(string) ([]string, error) { return nil, nil })
	} else {
		err = t.server.lookUp(ctx, func(ctx context.Context, conn *sql.Conn) error {
			place, err := t.server.placeOf(ctx, conn, w.env, t.Table)
			if err == nil {
				name := func(table string) (string, error) { return w.dialect.FullName(ctx, conn, table) }
				f, err = w.trace(t, place, name, func(table string) ([]string, error) { return t.server.behind(ctx, conn, table) })
			}
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	t.effects.Store(f)
	return f, nil
}

func (w *writer) trace(t *target, place connector.Place, fullName func(string) (string, error), behind func(string) ([]string, error)) (_ *effects, err error) {
	spellings := map[string]string{}
	resolve := func(table string) (name string, err error) {
		if _, isName := ParseName(table); !isName {
			return table, nil
		}
		name, err = fullName(table)
		spellings[name] = table
		return name, err
	}
	f := &effects{Place: place, spellings: spellings}
	if f.Name, err = resolve(t.Table); err != nil {
		return nil, err
	}
	f.Effect, err = statements.Load{Syntax: w.dialect.Syntax(), Table: t.Table, Before: w.Before, After: w.After, Resolve: resolve}.Effect()
	if err != nil || !f.Replaces && len(f.Emptied) == 0 {
		return f, err
	}
	if f.Partitions != nil {
		f.partition = w.partitionsOf(t.Table, f.Partitions)
	}
	// family is a table and those in which it keeps its rows.
	family := func(name string) ([]string, error) {
		if spellings[name] == "" {
			return nil, nil
		}
		members, err := behind(spellings[name])
		for i := 0; i < len(members) && err == nil; i++ {
			members[i], err = resolve(members[i])
		}
		return append(members, name), err
	}
	own, err := family(f.Name)
	if err != nil {
		return nil, err
	}
	removals := f.Emptied
	if f.Replaces {
		removals = append(removals, statements.Removal{Table: f.Name, Scope: f.Part, Condition: f.Countable})
	}
	for _, removal := range removals {
		members, err := family(removal.Table)
		if err != nil {
			return nil, err
		}
		for _, name := range members {
			if !f.Replaces && slices.Contains(own, name) {
				f.Replaces, f.Countable, f.Scope = true, false, strings.TrimSpace(removal.Table+" "+removal.Scope)
				f.Part = f.Scope
				if len(removals) == 1 && removal.Scope == "" && slices.Contains(own, removal.Table) {
					f.partition = w.dialect.QuoteTable(spellings[removal.Table])
				}
			}
			place.Name = name
			if name != f.Name {
				f.bystanders = append(f.bystanders, bystander{place, removal, spellings[name]})
			}
		}
	}
	return f, nil
}

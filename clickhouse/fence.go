package clickhouse

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/statements"
)

// The ledger's notes on what a load goes to, what it replaces there, and the rows that Before has left of that.
const (
	stepTarget   = "target"
	stepReplaces = "replaces"
	stepKept     = "kept"
)

// ownPrefix is the key under which a run knows the tables that its streams make.
type ownPrefix struct{ prefix string }

func (t *target) registerWriter(ctx context.Context) error {
	t.env.Shared(ownPrefix{t.prefix}, true)
	t.users.add(use{t.client, t.table, t})
	table, err := t.layoutOf(ctx, t.table)
	if table.shard.name != "" {
		t.users.add(use{t.client, table.shard, t})
	}
	return err
}

// otherWriters returns the run's other targets that may be the same table.
func (t *target) otherWriters() []use {
	return slices.DeleteFunc(t.users.others(t), func(other use) bool { return other.target == nil })
}

// fence ends the unfinished runs that this one overtakes, as far as the user may. The others find out by counting.
func (t *target) fence(ctx context.Context, e effect) error {
	found, err := t.lookup(ctx, fmt.Sprintf("SELECT extract(name, '%s'), endsWith(name, '_ledger') + 0 AS ledger FROM system.tables"+
		" WHERE database = %s AND match(name, '%[1]s(ledger$|%[3]s)') GROUP BY extract(name, '%[1]s'), ledger",
		fmt.Sprintf("^_haul%d_[0-9a-f]{16}_[0-9]+_", formatVersion), t.table.databaseLiteral(), t.refreshMark()))
	for i := 0; err == nil && i < len(found); i++ {
		other := *t
		other.prefix = found[i][0]
		if other.prefix == t.prefix || t.env.Shared(ownPrefix{other.prefix}, false) == true {
			continue
		}
		var l *ledger
		if found[i][1] == "0" { // the stages of a refresh of this table
			err = other.forget(ctx)
		} else if l, err = other.readLedger(ctx); err == nil && l.overtakenBy(e) {
			err = other.forget(ctx)
		}
		if refused(err) {
			err = nil
		}
	}
	return err
}

func (l *ledger) overtakenBy(e effect) bool {
	part, replaces := l.steps[stepReplaces]
	_, publishing := l.steps[stepChosen]
	return l.steps[stepTarget] == e.place.Name && (replaces && (part == e.Part || part == "" || e.Part == "") || publishing && e.Part == "")
}

func (l *ledger) noteTarget(ctx context.Context, e effect) error {
	_, l.repeated = l.steps[stepTarget]
	if e.Replaces {
		if err := l.record(ctx, stepReplaces, e.Part); err != nil {
			return err
		}
	}
	return l.record(ctx, stepTarget, e.place.Name)
}

func (t *target) noteKept(ctx context.Context) error {
	e, err := t.effect(ctx)
	if err != nil || !e.Replaces || !e.Countable {
		return err
	}
	l, err := t.readLedger(ctx)
	if err != nil {
		return err
	}
	rows, err := l.count(ctx, l.table, e.condition)
	if err != nil {
		return err
	}
	if rows > 0 && t.repeated && statements.ClickHouse.Repeat(t.named(t.config.Before)).Harmless {
		return fmt.Errorf("%w: it has rows again since the run emptied it", haul.ErrSuperseded)
	}
	return l.record(ctx, stepKept, strconv.FormatInt(rows, 10))
}

// checkReplaced fails if a replaced table has rows that are not this load's, or lacks some once all have moved.
func (l *ledger) checkReplaced(ctx context.Context, e effect, table layout, stages []stage, moved bool) error {
	if !e.Replaces || !e.Countable || len(l.otherWriters()) > 0 {
		return nil
	}
	// The target is counted first, so that a move that ends late is not counted twice.
	rows, err := l.count(ctx, l.table, e.condition)
	if err != nil {
		return err
	}
	want, _ := strconv.ParseInt(l.steps[stepKept], 10, 64) // with no note, Before has left none
	for _, s := range stages {
		if s.Copied { // it keeps its rows
			if _, begun := l.steps[s.Name]; begun {
				want += int64(s.Rows)
			}
			continue
		}
		waiting, err := l.countRows(ctx, l.beside(s.Name))
		if err != nil && !hasCode(err, codeUnknownTable) {
			return err
		}
		want += int64(s.Rows - waiting)
	}
	short := rows < want && moved && e.Scope == "" && !table.losesRows()
	if short {
		if short, err = l.seesAll(ctx); err != nil {
			return err
		}
	}
	if short || rows > want {
		return fmt.Errorf("%w: it has %d rows, and should have %d", haul.ErrSuperseded, rows, want)
	}
	return nil
}

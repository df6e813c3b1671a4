package sqlcore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/rowhaul/haul"
)

// group is tables that change in one transaction.
type group struct {
	members []*handover
	byName  map[string]*handover
	*graph
}

// groupTables returns two rounds of groups. Tables with triggers come first, since those may write to the others.
func groupTables(ctx context.Context, members []*handover) (rounds [2][]*group, _ error) {
	type database struct {
		*graph
		byName   map[string]*handover
		triggers []*handover
	}
	databases, written := map[string]*database{}, map[string]bool{}
	for _, m := range members {
		written[m.name] = true
	}
	for _, m := range members {
		if databases[m.realm] == nil {
			g, err := m.readGraph(ctx, m.target, "", written)
			if err != nil {
				return rounds, err
			}
			databases[m.realm] = &database{graph: g, byName: map[string]*handover{}}
		}
		d := databases[m.realm]
		if d.byName[m.name] != nil {
			return rounds, fmt.Errorf("two of the job's loads were staged for %s", m.name)
		}
		if d.byName[m.name] = m; m.ties.Triggers {
			d.triggers = append(d.triggers, m)
		}
	}
	taken := map[*handover]bool{nil: true}
	for _, first := range members {
		d := databases[first.realm]
		g, round := &group{graph: d.graph, byName: map[string]*handover{}}, 1
		take := func(m *handover) {
			if !taken[m] {
				taken[m], g.byName[m.name], g.members = true, m, append(g.members, m)
			}
		}
		take(first)
		for i := 0; i < len(g.members); i++ {
			if g.members[i].ties.Triggers && round == 1 {
				round = 0
				for _, m := range d.triggers {
					take(m)
				}
			}
			for _, link := range slices.Concat(g.parentsOf(g.members[i]), g.childrenOf(g.members[i])) {
				take(d.byName[link.Child.Name])
				take(d.byName[link.Parent.Name])
			}
		}
		if len(g.members) > 0 {
			rounds[round] = append(rounds[round], g)
		}
	}
	return rounds, nil
}

func (g *group) parentsOf(m *handover) []Link {
	if !g.enforced {
		return nil
	}
	return g.from[m.name]
}

func (g *group) childrenOf(m *handover) []Link {
	if !g.enforced {
		return nil
	}
	return g.to[m.name]
}

func (g *group) any(is func(*handover) bool) bool { return slices.ContainsFunc(g.members, is) }

func (g *group) run(ctx context.Context) error {
	first := g.members[0]
	if !g.any(func(m *handover) bool { return m.way == refreshing || m.rows+m.gone > 0 }) {
		return nil
	}
	swapped, err := false, error(nil)
	if len(g.members) == 1 && len(g.to[first.name]) == 0 {
		swapped, err = first.swap(ctx)
	}
	if err == nil && !swapped {
		err = g.handOver(ctx)
	}
	if err != nil {
		return fmt.Errorf("hand the staged rows over to %s: %w", Join(g.members, ", ", func(m *handover) string { return m.target.Table }), err)
	}
	for _, m := range g.members {
		m.done = true
		if err := m.renumber(ctx); err != nil { // the rows are in, and the numbers only higher
			m.env.Logger.Warn("could not start the table's numbering anew", "table", m.target.Table, "error", err)
		}
	}
	return nil
}

// handOver first changes as little as it can. Rows that trade unique values, or that a trigger
// alters in an update, are then deleted and inserted.
func (g *group) handOver(ctx context.Context) error {
	first := g.members[0]
	if at := slices.IndexFunc(g.members, func(m *handover) bool { return !m.table.Transactional }); at >= 0 {
		return fmt.Errorf("%s has no transactions, and cannot be swapped with its staging table either: "+
			"that needs the privileges ALTER and TRIGGER on its database, and a table with no triggers", g.members[at].target.Table)
	}
	repeatable := first.load.Resumable || !g.any(func(m *handover) bool { return m.way == adding })
	worth := func(err error) bool {
		return errors.Is(err, haul.ErrRetryable) && !errors.Is(err, haul.ErrOutcomeUnknown) || repeatable && errors.Is(err, haul.ErrOutcomeUnknown)
	}
	try := func(blunt bool) error {
		return switchRetries.Do(ctx, worth, func() error {
			return first.target.server.with(ctx, func(conn *sql.Conn) error { return g.transact(ctx, conn, blunt) })
		})
	}
	err := try(false)
	if (errors.Is(err, errAltered) || err != nil && first.dialect.Duplicate(err)) && g.any(func(m *handover) bool { return m.method == merge }) {
		if err = try(true); err != nil && first.dialect.Duplicate(err) && g.any(func(m *handover) bool { return m.method == merge }) {
			return fmt.Errorf("%w; if rows have traded unique values, refresh these tables and all that refer to them, with all their columns", err)
		}
	}
	return err
}

func (g *group) transact(ctx context.Context, conn *sql.Conn, blunt bool) (err error) {
	first := g.members[0]
	spelling := first.stages.SwitchSQL(conn)
	linked := g.any(func(m *handover) bool { return len(g.parentsOf(m))+len(g.childrenOf(m)) > 0 })
	g.chooseMethods(spelling, blunt)
	var tables []string
	for _, m := range g.members {
		if m.way.replaces() {
			tables = append(tables, m.ties.SQL)
		}
	}
	unchecked := !spelling.OneStatement && (linked || g.any(func(m *handover) bool { return m.ties.LinksHidden }))
	end, err := first.stages.BeginSwitch(ctx, conn, slices.Sorted(slices.Values(tables)), unchecked)
	defer end()
	if err != nil {
		return err
	}
	for _, m := range g.members {
		if err := m.mark(ctx, conn); errors.Is(err, errCommitted) {
			return nil
		} else if err != nil {
			return err
		}
		if spelling.Analyze != "" && (linked || m.method != replaceAll) {
			if err := Exec(ctx, conn, spelling.Analyze+m.stage.of("")); err != nil {
				return err
			}
		}
	}
	if linked && spelling.OneStatement {
		err = g.changeAtOnce(ctx, conn)
	} else {
		err = g.changeInTurn(ctx, conn)
	}
	if err == nil {
		err = g.checkRows(ctx, conn)
	}
	if err == nil && !spelling.OneStatement {
		err = g.checkLinks(ctx, conn)
	}
	if err != nil {
		return err
	}
	if err = first.dialect.Commit(ctx, conn); err != nil && !first.dialect.Answered(err) {
		return haul.OutcomeUnknown(err)
	}
	return err
}

package sqlcore

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/store/statements"
)

// choose says how a load is written. That depends on the job's other loads into the same database, so all are chosen at once.
func (f *stagers) choose(ctx context.Context, s *stager, load haul.Load) (token, error) {
	if s.stages == nil || !load.MayStage && !s.explicit() {
		return token{}, nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, known := f.chosen[s]; !known {
		if err := f.chooseAll(ctx, s); err != nil {
			return token{}, err
		}
	}
	if s.Mode != Insert && load.Tables > len(s.targets) && f.chosen[s].Way == refreshing {
		return token{}, nil // the engine counts the rows of shards that may have merged
	}
	return f.chosen[s], nil
}

// candidate is a load whose way is being chosen.
type candidate struct {
	*stager
	way way
	// parents and children are the job's loads into the tables that foreign keys tie to this one's, which may be itself.
	parents, children []*candidate
	// shared means that another load or its statements may touch its tables, and strangers that a table outside the job refers to one.
	shared, strangers bool
	// linked means that it has a foreign key at all.
	linked bool
	facts  *candidateFacts
}

// candidateFacts are true if they are so for any of a load's tables.
type candidateFacts struct{ unfit, watched, stricter, diverts, keyless bool }

func (f *stagers) chooseAll(ctx context.Context, asker *stager) error {
	all, err := f.candidates(ctx, asker)
	if err != nil {
		return err
	}
	for _, c := range all {
		switch c.asked.Mode {
		case Refresh:
			c.way = refreshing
		case Mirror:
			c.way = mirroring
		}
	}
	seen := map[*candidate]bool{}
	for _, c := range all {
		if seen[c] {
			continue
		}
		// A parent cannot be emptied under the old rows of its child, nor a child be loaded before the new ones of its parent.
		kin := c.reach(func(c *candidate) []*candidate { return slices.Concat(c.parents, c.children) })
		refreshes := true
		for _, k := range kin {
			seen[k] = true
			if refreshes {
				if refreshes, err = k.mayRefresh(ctx); err != nil {
					return err
				}
			}
		}
		for _, k := range kin {
			if refreshes {
				k.way = refreshing
			}
		}
	}
	for _, c := range all {
		if err := c.stageDescendants(ctx); err != nil {
			return err
		}
	}
	for _, c := range all {
		if _, known := f.chosen[c.stager]; !known {
			f.chosen[c.stager] = token{Way: c.way, Loops: c.way == direct && slices.Contains(c.parents, c)}
		}
	}
	return nil
}

// candidates ties the job's loads together. One that cannot be looked at is left to its own check, unless it is the asker's.
func (f *stagers) candidates(ctx context.Context, asker *stager) (all []*candidate, _ error) {
	placeKey := func(p connector.Place) connector.Place { return connector.Place{Server: p.Server, Name: p.Name} }
	writers, meddling := map[connector.Place][]*candidate{}, map[string][]*candidate{}
	unreachable := map[Shard]bool{}
	f.written = map[string]bool{}
	for _, s := range f.writers {
		c := &candidate{stager: s}
		err := s.eachTarget(func(t *target) error {
			if unreachable[t.server.address()] && s != asker {
				return errUnreachable
			}
			own, err := s.effects(ctx, t)
			if err != nil {
				unreachable[t.server.address()] = !s.dialect.Answered(err)
				return err
			}
			f.written[own.Name] = true
			if key := placeKey(own.Place); !slices.Contains(writers[key], c) {
				writers[key] = append(writers[key], c)
			}
			if len(s.asked.Before) > 0 && (s.statementsFor(t).Emptying() == statements.Other || len(own.Emptied) > 0) {
				meddling[own.Server] = append(meddling[own.Server], c)
			}
			return nil
		})
		if err == nil {
			all = append(all, c)
		} else if s == asker {
			return nil, err
		}
	}
	for _, c := range all {
		for _, t := range c.targets {
			own := placeKey(t.effects.Load().Place)
			g, err := f.graphOf(ctx, c.stager, t)
			if err != nil {
				return nil, err
			}
			for _, name := range g.ancestors[own.Name] {
				for _, whole := range writers[connector.Place{Server: own.Server, Name: name}] {
					if whole.explicit() || c.explicit() {
						return nil, fmt.Errorf("the rows of %s are those of %s too, and a refresh or mirror of one would undo the other: "+
							"copy only one of them, or each in a job of its own with the parent first", own.Name, name)
					}
					c.shared, whole.shared = true, true
				}
			}
			c.shared = c.shared || len(writers[own]) > 1 || slices.ContainsFunc(meddling[own.Server], func(other *candidate) bool { return other != c })
			for _, link := range g.from[own.Name] {
				c.linked, c.parents = true, append(c.parents, writers[connector.Place{Server: own.Server, Name: link.Parent.Name}]...)
			}
			for _, link := range g.to[own.Name] {
				children := writers[connector.Place{Server: own.Server, Name: link.Child.Name}]
				c.linked, c.strangers, c.children = true, c.strangers || len(children) == 0, append(c.children, children...)
			}
		}
	}
	return all, nil
}

var errUnreachable = errors.New("the server is out of reach")

// reach returns c and all that next leads to.
func (c *candidate) reach(next func(*candidate) []*candidate) []*candidate {
	found, seen := []*candidate{c}, map[*candidate]bool{c: true}
	for i := 0; i < len(found); i++ {
		for _, other := range next(found[i]) {
			if !seen[other] {
				found, seen[other] = append(found, other), true
			}
		}
	}
	return found
}

func (c *candidate) learn(ctx context.Context) (*candidateFacts, error) {
	if c.facts != nil {
		return c.facts, nil
	}
	facts := new(candidateFacts)
	err := c.eachTarget(func(t *target) error {
		if c.noFile(t) {
			facts.unfit = true
			return nil
		}
		table, ties, err := c.ties(ctx, t)
		if err != nil && !c.dialect.NoTable(err) && !c.dialect.Answered(err) {
			return err
		}
		facts.unfit = facts.unfit || err != nil || ties.Refusal != "" || !ties.Allowed || ties.Published || !table.Transactional || table.Volatile
		facts.watched, facts.stricter = facts.watched || ties.Triggers || ties.TriggersHidden || ties.LinksHidden, facts.stricter || ties.Stricter
		facts.diverts = facts.diverts || table.Diverts
		facts.keyless = facts.keyless || !slices.ContainsFunc(table.Indexes, func(i Index) bool { return i.Primary })
		return nil
	})
	if err != nil {
		return nil, err
	}
	c.facts = facts
	return facts, nil
}

// mayRefresh reports whether the load only empties its tables, and would come to the same end as a refresh.
func (c *candidate) mayRefresh(ctx context.Context) (bool, error) {
	does := func(t *target) bool {
		f := t.effects.Load()
		return c.statementsFor(t).Emptying() == statements.Other || !f.Replaces || f.Part != "" || len(f.Emptied) > 0 || f.Relay || f.Exclusive
	}
	if c.stages == nil || c.explicit() || c.InPlace || c.shared || c.strangers || slices.ContainsFunc(c.targets, does) {
		return false, nil
	}
	facts, err := c.learn(ctx)
	if err != nil {
		return false, err
	}
	// A row that only the table itself refuses fails the whole switch, and so cannot be left out.
	leavesOut := c.env.Lenient || c.Mode != Insert
	tooStrict := leavesOut && (c.linked || facts.stricter)
	return !facts.unfit && !facts.watched && !facts.diverts && !tooStrict, nil
}

// stageDescendants stages the loads whose parents will show only when they are switched: because the job asks
// for that, or because the tables refer to each other, so that no order would do.
func (c *candidate) stageDescendants(ctx context.Context) error {
	if len(c.children) == 0 || c.way != direct && !c.explicit() {
		return nil
	}
	below := c.reach(func(c *candidate) []*candidate { return c.children })
	circle := slices.ContainsFunc(below[1:], func(other *candidate) bool { return slices.Contains(other.children, c) })
	// Rows that refer to their own table can wait for each other in a direct load, which leaves out bad ones.
	loop := slices.Contains(c.children, c) && c.Mode == Insert && !c.env.Lenient
	if !c.explicit() && !circle && !loop {
		return nil
	}
	ways := make([]way, len(below))
	for i, other := range below {
		var err error
		if ways[i], err = other.stagedWay(ctx); err != nil || ways[i] == direct && !c.explicit() {
			return err
		}
	}
	for i, other := range below {
		other.way = ways[i]
	}
	return nil
}

// stagedWay is direct if the load cannot be staged.
func (c *candidate) stagedWay(ctx context.Context) (way, error) {
	removes := func(t *target) bool { f := t.effects.Load(); return f.Replaces || f.Exclusive }
	if c.way != direct || c.stages == nil || c.InPlace || c.Mode != Insert && c.Mode != Update || slices.ContainsFunc(c.targets, removes) {
		return c.way, nil
	}
	switch facts, err := c.learn(ctx); {
	case err != nil || facts.unfit || facts.diverts || facts.keyless && c.Mode == Update:
		return direct, err
	case c.Mode == Update:
		return upserting, nil
	}
	return adding, nil
}

package sqlcore

import (
	"context"
	"database/sql"
	"slices"
	"sync"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
)

// stagers are the SQL writers of one session, whose tables may refer to each other.
type stagers struct {
	mu      sync.Mutex
	writers []*stager
	// graphs has all the foreign keys of each database that was asked.
	graphs map[Shard]*graph
	chosen map[*stager]token
	// written has the full names of the tables, once a way has been chosen.
	written map[string]bool

	switchMu sync.Mutex
	// waiting has the loads that are ready to be switched, and switched those that have been.
	waiting  map[*stager]stagedLoad
	switched map[*stager]bool
}

type stagersKey struct{}

func joinStagers(env haul.Env, s *stager) *stagers {
	f := env.Shared(stagersKey{}, &stagers{
		graphs: map[Shard]*graph{}, chosen: map[*stager]token{}, waiting: map[*stager]stagedLoad{}, switched: map[*stager]bool{},
	}).(*stagers)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.writers = append(f.writers, s)
	return f
}

// graph is foreign keys by the full names of their tables.
type graph struct {
	from, to map[string][]Link
	enforced bool
	// ancestors is as a [Partitioner] gives it.
	ancestors map[string][]string
}

// readGraph is given the one table whose own keys are wanted, if not all are. A key of a partition
// counts as one of the table that the job writes the partition's rows to.
func (s *stager) readGraph(ctx context.Context, t *target, table string, written map[string]bool) (*graph, error) {
	g := &graph{from: map[string][]Link{}, to: map[string][]Link{}}
	if s.stages == nil || s.noFile(t) {
		return g, nil
	}
	var links []Link
	err := t.server.withTimeout(ctx, planTimeout, func(ctx context.Context, conn *sql.Conn) (err error) {
		links, g.enforced, err = s.stages.Links(ctx, conn, table)
		if partitioner, ok := s.stages.(Partitioner); ok && err == nil && table == "" {
			g.ancestors, err = partitioner.Ancestors(ctx, conn)
		}
		return err
	})
	for _, link := range links {
		for _, end := range []*Relative{&link.Child, &link.Parent} {
			if at := slices.IndexFunc(g.ancestors[end.Name], func(name string) bool { return written[name] }); at >= 0 && !written[end.Name] {
				end.Name = g.ancestors[end.Name][at]
			}
		}
		g.from[link.Child.Name], g.to[link.Parent.Name] = append(g.from[link.Child.Name], link), append(g.to[link.Parent.Name], link)
	}
	return g, err
}

// graphOf asks for all of a server's keys only if a table's children matter, as some servers must open every table for that.
// It is called under mu.
func (f *stagers) graphOf(ctx context.Context, s *stager, t *target) (_ *graph, err error) {
	address := t.server.address()
	if f.graphs[address] == nil {
		only := ""
		if len(f.writers) == 1 && len(s.targets) == 1 && len(s.asked.Before) == 0 {
			only = t.Table
		}
		g, err := s.readGraph(ctx, t, only, f.written)
		if err != nil {
			return nil, err
		}
		if !g.enforced {
			g.from, g.to = nil, nil
		}
		f.graphs[address] = g
	}
	return f.graphs[address], nil
}

// parents returns the other tables that one refers to. related says that emptying it, if the load does that, may reach beyond it.
func (f *stagers) parents(ctx context.Context, s *stager, t *target, empties bool) (parents []connector.Place, related bool, _ error) {
	own, err := s.effects(ctx, t)
	if err != nil {
		return nil, false, err
	}
	f.mu.Lock()
	g, err := f.graphOf(ctx, s, t)
	f.mu.Unlock()
	if err != nil {
		return nil, false, err
	}
	for _, link := range g.from[own.Name] {
		parent := own.Place
		if parent.Name = link.Parent.Name; parent != own.Place && !slices.Contains(parents, parent) {
			parents = append(parents, parent)
		}
	}
	related = slices.ContainsFunc(g.to[own.Name], func(link Link) bool { return link.Child.Name != own.Name })
	if empties && !related && s.stages != nil && !s.noFile(t) {
		_, ties, err := s.ties(ctx, t)
		if err != nil && !s.dialect.NoTable(err) {
			return nil, false, err
		}
		related = ties.Triggers
	}
	return parents, related, nil
}

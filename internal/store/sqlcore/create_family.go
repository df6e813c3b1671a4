package sqlcore

import (
	"slices"
	"strings"
	"sync"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/record"
)

// family has the loads of one job that may create their tables, so that a foreign key can follow its parent.
type family struct {
	mu       sync.Mutex
	bySource map[sourceName][]relative
	byTarget map[Shard][]*writer
	// relating is held while foreign keys are added, which locks two tables in either order.
	relating sync.Mutex
}

type sourceName struct{ server, schema, table string }

type relative struct {
	*writer
	load haul.Load
}

type familyKey struct{}

func (w *writer) family() *family {
	return w.env.Shared(familyKey{}, &family{bySource: map[sourceName][]relative{}, byTarget: map[Shard][]*writer{}}).(*family)
}

func nameIn(table record.Table, schema, name string) sourceName {
	if table.Store == "sqlite" {
		name = LowerASCII(name)
	}
	return sourceName{table.Server, schema, name}
}

func (t *target) familyName() Shard {
	name := t.server.address()
	parts, _ := ParseName(t.Table)
	name.Table = strings.Join(parts, "\x00")
	return name
}

// enlist makes a load known to the job's other writers. Each process must do so for all streams before it prepares or publishes any.
func (w *writer) enlist(load haul.Load) {
	if !w.CreateTable {
		return
	}
	f := w.family()
	f.mu.Lock()
	defer f.mu.Unlock()
	if slices.Contains(f.byTarget[w.targets[0].familyName()], w) {
		return
	}
	for _, t := range w.targets {
		f.byTarget[t.familyName()] = append(f.byTarget[t.familyName()], w)
	}
	if load.Table.Name != "" {
		name := nameIn(load.Table, load.Table.Schema, load.Table.Name)
		f.bySource[name] = append(f.bySource[name], relative{w, load})
	}
}

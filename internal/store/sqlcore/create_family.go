package sqlcore

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/record"
)

// family has the loads of one job that may create or alter their tables, so that a foreign key can follow its parent.
type family struct {
	mu       sync.Mutex
	bySource map[sourceName][]relative
	byTarget map[Shard][]*writer
	// relating is held while foreign keys are added, which locks two tables in either order, and while a table of several streams changes.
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
	if !w.CreateTable && !w.AlterTable {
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

// shares reports whether several streams write to a target.
func (f *family) shares(t *target) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.byTarget[t.familyName()]) > 1
}

var mayDelete = regexp.MustCompile(`(?i)\b(?:delete|truncate|drop|rename|replace|call|do)\b`)

// parent returns the load that copies a table whole to the database of a child's target. Of several, it must be the one beside the child.
func (f *family) parent(name sourceName, child *writer, t *target) (relative, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	found := slices.DeleteFunc(slices.Clone(f.bySource[name]), func(r relative) bool {
		// A key would stand in the way of what deletes the parent's rows, now or on the next night.
		deletes := r.Mode == Replace || slices.ContainsFunc(slices.Concat(r.Before, r.After), mayDelete.MatchString)
		return deletes || r.load.Table.Filtered || len(r.targets) > 1 || r.targets[0].server.address() != t.server.address()
	})
	if at := slices.IndexFunc(found, func(r relative) bool { return r.writer == child }); at >= 0 {
		return found[at], true
	}
	if len(found) > 1 {
		found = slices.DeleteFunc(found, func(r relative) bool { return qualifier(r.targets[0].Table) != qualifier(t.Table) })
	}
	if len(found) != 1 {
		return relative{}, false
	}
	return found[0], true
}

// addParents keeps the foreign keys whose parents the job copies whole.
func (b *Blueprint) addParents(w *writer, t *target) {
	for _, key := range b.Source.Parents {
		parts, isName := ParseName(key.Parent)
		if !isName {
			continue
		}
		parts = append([]string{b.Source.Schema}, parts...)
		r, found := w.family().parent(nameIn(b.Source, parts[len(parts)-2], parts[len(parts)-1]), w, t)
		if !found {
			continue
		}
		parent, err := r.unrelated(r.targets[0], r.load)
		if err != nil {
			continue // its own stream says why
		}
		key.Columns, key.References = b.rename(key.Columns, b.obeys), parent.rename(parent.spelt(key.References), parent.obeys)
		if key.Columns == nil || len(key.Columns) != len(key.References) {
			continue
		}
		if !b.Own && !parent.hasKey(key.References) { // MySQL needs only an index there
			b.leftOut = append(b.leftOut, "the foreign key to "+parent.SQL)
			continue
		}
		if !b.Own && !b.refersAlike(key, parent) {
			b.looseParents = append(b.looseParents, parent.SQL)
			continue
		}
		key.Parent, key.OnDelete, key.OnUpdate = parent.SQL, Action(key.OnDelete), Action(key.OnUpdate)
		b.markUnique(key.Columns)
		b.Parents = append(b.Parents, key)
	}
}

func (b *Blueprint) hasKey(columns []string) bool {
	return slices.ContainsFunc(append([]record.Index{b.Primary}, b.Indexes...), func(index record.Index) bool {
		return index.Unique && slices.Equal(slices.Sorted(slices.Values(index.Columns)), slices.Sorted(slices.Values(columns)))
	})
}

// refersAlike reports whether another store would find each parent that the source's does.
func (b *Blueprint) refersAlike(key record.ForeignKey, parent *Blueprint) bool {
	number := func(c haul.Column) bool { return c.Kind == haul.KindLong || c.Kind == haul.KindDecimal }
	for i, name := range key.Columns {
		own, other := b.Schema.Index(name), parent.Schema.Index(key.References[i])
		from, to := b.Schema[own], parent.Schema[other]
		padded := strings.HasPrefix(from.Native.Type, "character(") || strings.HasPrefix(to.Native.Type, "character(")
		// SQLite keeps long decimals as text.
		spelt := b.rules.Store == "sqlite" && from.Kind == haul.KindDecimal && (from.Scale != to.Scale || from.Precision == 0 || to.Precision == 0)
		switch {
		case from.Kind != to.Kind && (!number(from) || !number(to)), spelt, padded && from.Native.Type != to.Native.Type:
			return false
		case !b.comparesBytes(own) || !parent.comparesBytes(other):
			return false
		}
	}
	return true
}

// comparesBytes reports whether the source takes no two spellings of a column's text for equal.
func (b *Blueprint) comparesBytes(at int) bool {
	c := b.Schema[at]
	if c.Kind != haul.KindString || IsUUID(c) {
		return true
	}
	if c.Native.Store == "mysql" { // most binary collations ignore blanks at the end, which a CHAR does not keep
		return strings.HasSuffix(c.Collation, "_0900_bin") || strings.HasSuffix(c.Collation, "_nopad_bin") ||
			strings.HasSuffix(c.Collation, "_bin") && strings.HasPrefix(c.Native.Type, "char(")
	}
	source, _ := columnIn(b.Source, c.Native.Column)
	collated := slices.ContainsFunc(source.Clauses, func(clause string) bool {
		name, is := strings.CutPrefix(clause, "COLLATE ")
		return is && !slices.Contains([]string{"binary", `"c"`, `"posix"`}, strings.ToLower(name))
	})
	plain := c.Native.Store == "sqlite" || c.Native.Type == "text" || strings.HasPrefix(c.Native.Type, "character") || len(b.Details[at].Members) > 0
	return plain && !collated
}

// spelt returns names as the source's table has them. SQLite keeps those in a foreign key as they were written.
func (b *Blueprint) spelt(given []string) (names []string) {
	for _, name := range given {
		at := slices.IndexFunc(b.Source.Columns, func(c record.TableColumn) bool { return strings.EqualFold(c.Name, name) })
		if _, exact := b.places[name]; !exact && at >= 0 {
			name = b.Source.Columns[at].Name
		}
		names = append(names, name)
	}
	return names
}

// ForeignKey spells what all dialects have of one of the Parents.
func (b *Blueprint) ForeignKey(key record.ForeignKey) string {
	text := "FOREIGN KEY (" + Join(key.Columns, ", ", b.dialect.Quote) + ") REFERENCES " + key.Parent + " (" + Join(key.References, ", ", b.dialect.Quote) + ")"
	if key.MatchFull {
		text += " MATCH FULL"
	}
	if key.OnDelete != "" {
		text += " ON DELETE " + key.OnDelete
	}
	if key.OnUpdate != "" {
		text += " ON UPDATE " + key.OnUpdate
	}
	switch {
	case key.Deferred:
		text += " DEFERRABLE INITIALLY DEFERRED"
	case key.Deferrable:
		text += " DEFERRABLE"
	}
	return text
}

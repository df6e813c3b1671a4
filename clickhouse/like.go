package clickhouse

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/clickhouse/internal/native"
	"github.com/rowhaul/haul/record"
)

var final = regexp.MustCompile(`(?i)\s+FINAL\s*$`)

// Describe implements [connector.Describer]. The sorting key is a plain index, since rows may share it.
func (r *sources) Describe(ctx context.Context) (described record.Table, _ error) {
	s := r.shards[0]
	name, named := parseTableName(final.ReplaceAllString(s.from, ""))
	if !named {
		return described, nil
	}
	found, err := s.layoutOf(ctx, name)
	if err != nil {
		return described, err
	}
	described.Store, described.Schema, described.Name = native.Store, name.database, name.name
	described.Filtered, described.Merged = s.config.Where != "" || s.config.RowSecurity, len(r.shards) > 1
	var key []string
	for _, expression := range found.sortingKey {
		c, _ := findColumn(s.columns, expression)
		key = append(key, c.name)
	}
	if len(key) > 0 {
		described.Indexes = []record.Index{{Columns: key}}
	}
	if d := parseDefinition(found.definition).unreplicated(); d.portable() {
		d.settings = slices.DeleteFunc(d.settings, ownDisk.MatchString) // it may have a secret, or lead to the source's own files
		described.Definition = fmt.Sprintf("CREATE TABLE %s %s", name, d)
		if d.heedsOrder() && !final.MatchString(s.from) {
			r.env.Shared(unmergedIn{described.Definition}, s)
		}
	}
	rows, err := s.lookup(ctx, "SELECT comment FROM system.tables WHERE "+name.rowIn("name"))
	if len(rows) > 0 {
		described.Comment = rows[0][0]
	}
	if hasCode(err, codeUnknownIdentifier) { // an old server has no comments on tables
		return described, nil
	}
	return described, err
}

// portable reports whether a table of this definition would keep rows of its own on disk, and begin with none.
func (d definition) portable() bool {
	own := strings.HasSuffix(d.engine, "MergeTree") || slices.Contains([]string{"Log", "TinyLog", "StripeLog"}, d.engine)
	return own && !strings.Contains(masked(d.fullEngine()), "SELECT ") && !(layout{engine: d.engine}).replicated()
}

// heedsOrder reports whether the order of the inserts decides which of a key's rows a merge keeps.
func (d definition) heedsOrder() bool {
	return d.engine == "ReplacingMergeTree" && len(d.arguments) == 0 || d.engine == "CollapsingMergeTree" || d.engine == "CoalescingMergeTree"
}

// unmergedIn is the key under which a run knows the source with a definition that heeds order.
type unmergedIn struct{ definition string }

// checkMerged refuses to make a table that might keep other rows than its source will. A copy does not keep their order.
func (t *target) checkMerged(ctx context.Context, load haul.Load) error {
	s := t.env.Shared(unmergedIn{load.Table.Definition}, (*source)(nil)).(*source)
	if s == nil {
		return nil
	}
	var unmerged bool
	query := fmt.Sprintf("SELECT (SELECT count() FROM %s) > (SELECT count() FROM %[1]s FINAL)", s.from)
	err := s.stream(ctx, query, unlimited(freshResult()), eachRow(func(_ *block, record haul.Record) { unmerged, _ = record[0].Bool() }))
	if unmerged {
		return fmt.Errorf("its source has rows that merges have yet to replace, and a table like it might keep the wrong ones: read the table %q, or run OPTIMIZE TABLE %[1]s there", s.from+" FINAL")
	}
	return err
}

func sourceDefinition(load haul.Load) definition {
	if d := parseDefinition(load.Table.Definition); load.Table.Store == native.Store && d.portable() {
		return d
	}
	return definition{}
}

// materializedAlike reports whether the source computes the column in the same way. What it has stored is then
// copied, since an expression such as now() would give another value.
func materializedAlike(c column, load haul.Load) bool {
	if c.computed != "MATERIALIZED" {
		return false
	}
	declared, _ := sourceDefinition(load).column(c.name)
	return strings.Contains(declared+" ", " MATERIALIZED "+c.expression+" ")
}

// ownItem returns the source's declaration of a column that arrives unchanged.
func (c typeChooser) ownItem(source definition, column haul.Column) (declared string, ok bool) {
	declared, ok = source.column(column.Name)
	return declared, ok && c.keeps(column) && strings.HasPrefix(declared+" ", column.Native.Type+" ")
}

var notSelected = regexp.MustCompile(` (MATERIALIZED|ALIAS|EPHEMERAL)\b`)

// likeSource returns the source's definition, if the load is all of its columns as they are.
func (c typeChooser) likeSource(load haul.Load, names []string) (d definition, ok bool) {
	d = sourceDefinition(load)
	var selected []string
	for _, item := range d.items {
		if name, declared := columnOf(item); name != "" && !notSelected.MatchString(masked(declared)) {
			selected = append(selected, name)
		}
	}
	changed := func(column haul.Column) bool { _, ok := c.ownItem(d, column); return !ok }
	whole := slices.Equal(names, selected) || load.ByName && len(names) > len(selected) && slices.Equal(names[:len(selected)], selected)
	merges := load.Tables > 1 && !d.layout().keepsRows() // the rows of several tables would become one
	return d, whole && !merges && !load.Table.Transformed && slices.Equal(names, load.Schema.Names()) && !slices.ContainsFunc(load.Schema, changed)
}

// anywhere leaves out what only the source's server may know: its settings and its disks.
func (d definition) anywhere() definition {
	d.settings = slices.DeleteFunc(slices.Clone(d.settings), func(setting string) bool { return !strings.HasPrefix(setting, "allow_") })
	d.ttl = slices.DeleteFunc(slices.Clone(d.ttl), func(rule string) bool { return strings.Contains(masked(rule), " TO ") })
	return d
}

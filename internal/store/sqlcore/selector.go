package sqlcore

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
)

var _ connector.Selector = (*reader)(nil)

// wholeTable returns the table of which a source reads all columns, or nothing.
func (r *reader) wholeTable(s *source) string {
	if s.Query != "" {
		if query := r.dialect.Syntax().Query(s.Query); query.Sole && slices.Equal(query.Items, []string{"*"}) {
			return query.Tables[0]
		}
		return ""
	}
	items := SplitList(strings.Join(r.Columns, ","))
	if _, isName := ParseName(s.Table); isName && (len(items) == 0 || slices.Equal(items, []string{"*"})) {
		return s.Table
	}
	return ""
}

// wildcard reports whether the job leaves the order of some columns to their table.
func (r *reader) wildcard(s *source) bool {
	return r.dialect.Syntax().Wildcard(cmp.Or(s.Query, "SELECT "+r.selectList(Table{})))
}

func (r *reader) readsWholeTables() bool {
	return !slices.ContainsFunc(r.sources, func(s *source) bool { return s.whole == "" })
}

// Hidden implements [connector.Selector]. It returns the columns that all shards hide.
func (r *reader) Hidden(ctx context.Context) (hidden []string, _ error) {
	if !r.Invisible || !r.readsWholeTables() {
		return nil, nil
	}
	for i, s := range r.sources {
		if err := r.inspect(ctx, s); err != nil {
			return nil, r.inShard(i, err)
		}
		own := columnNames(s.table, true)
		if i == 0 {
			hidden = own
		}
		hidden = slices.DeleteFunc(hidden, func(name string) bool { return !slices.Contains(own, name) })
	}
	return hidden, nil
}

func columnNames(table Table, hidden bool) []string {
	return names(slices.DeleteFunc(slices.Clone(table.Columns), func(c Column) bool { return c.Hidden != hidden }))
}

// Select implements [connector.Selector]. It fails unless the names take in all visible columns.
func (r *reader) Select(ctx context.Context, wanted []string) error {
	if !r.readsWholeTables() {
		return nil // the engine compares the columns, and each split its result's
	}
	first := r.sources[0]
	if err := r.inspect(ctx, first); err != nil || slices.Equal(wanted, first.schema.Names()) {
		return r.inShard(0, err)
	}
	visible, all := columnNames(first.table, false), names(first.table.Columns)
	if first.Query != "" {
		visible, all = first.schema.Names(), first.schema.Names()
	}
	var changes []string
	for _, name := range wanted {
		if !slices.Contains(all, name) {
			changes = append(changes, name+" is gone")
		}
	}
	for _, name := range visible {
		if !slices.Contains(wanted, name) {
			changes = append(changes, name+" is new")
		}
	}
	if len(changes) == 0 && first.Query != "" {
		changes = []string{"their order is another"}
	}
	if len(changes) > 0 {
		return changed(first.whole, changes)
	}
	for _, s := range r.sources {
		s.mu.Lock()
		s.selected, s.schema = slices.Clone(wanted), nil
		s.mu.Unlock()
	}
	return nil
}

func changed(table string, changes []string) error {
	return fmt.Errorf("%w: the columns have changed in %s: %s", haul.ErrSourceChanged, table, strings.Join(changes, ", "))
}

// listAll names the columns that a source reads of its whole table, so that no split gets others.
// A shard that has the first one's columns is read in that one's order.
func (r *reader) listAll(s *source, first []string) string {
	list := columnNames(s.table, false)
	wanted := s.selected
	if wanted == nil {
		wanted = first
	}
	missing := slices.ContainsFunc(list, func(name string) bool { return !slices.Contains(wanted, name) })
	for _, name := range wanted {
		column, found := s.table.Column(name)
		missing = missing || !found
		if column.Hidden {
			list = append(list, name)
		}
	}
	if !missing {
		list = wanted
	}
	if len(list) == 0 {
		return "*"
	}
	return Join(list, ", ", r.dialect.Quote)
}

// unchanged fails if a table no longer has the columns that were planned. It is asked after a split
// was read, as a change may come at any time before.
func (r *reader) unchanged(ctx context.Context, conn *sql.Conn, s *source) error {
	planned := s.watched
	if len(planned.Columns) == 0 {
		return nil
	}
	table, err := s.server.describe(context.WithValue(ctx, onlyColumnsKey{}, true), conn, planned.SQL)
	if err != nil {
		return err
	}
	was, is := typesOf(planned), typesOf(table)
	var changes []string
	for _, column := range planned.Columns {
		switch now, found := is[column.Name]; {
		case found && now == column.Type, s.schema.Index(column.Name) < 0:
		case found:
			changes = append(changes, fmt.Sprintf("%s is now %s", column.Name, now))
		default:
			changes = append(changes, column.Name+" is gone")
		}
	}
	for _, column := range table.Columns {
		if _, known := was[column.Name]; !known && s.whole != "" && (!column.Hidden || r.Invisible) {
			changes = append(changes, column.Name+" is new")
		}
	}
	if len(changes) > 0 {
		return changed(planned.SQL, changes)
	}
	return nil
}

func typesOf(table Table) map[string]string {
	types := make(map[string]string, len(table.Columns))
	for _, column := range table.Columns {
		types[column.Name] = column.Type
	}
	return types
}

// SameColumns fails if a result has other columns than were planned, as a query with a * may.
// A nil schema fits any.
func SameColumns(planned haul.Schema, result []string) error {
	same := len(planned) == len(result)
	for i := 0; same && i < len(result); i++ {
		// In a subquery, an expression or a repeated name may be given another name.
		name, _, _ := strings.Cut(result[i], ":")
		same = strings.EqualFold(name, planned[i].Name) || !plainName.MatchString(planned[i].Name)
	}
	if same || planned == nil {
		return nil
	}
	return changed("the source", []string{fmt.Sprintf("they were (%s), and are (%s)", strings.Join(planned.Names(), ", "), strings.Join(result, ", "))})
}

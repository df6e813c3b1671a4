package sqlcore

import (
	"context"
	"database/sql"
	"maps"
	"slices"

	"github.com/rowhaul/haul/connector"
)

var _ connector.Sourcer = (*reader)(nil)

// Inheritor is a [ReadDialect] whose tables may show the rows of others as their own.
type Inheritor interface {
	// Parents returns the tables that show these ones' rows, each with the condition on those rows.
	Parents(ctx context.Context, conn *sql.Conn, tables []string) (map[string]string, error)
	// Children reports whether a table shows rows that its keys do not bind. It clears NotNull where they are not bound to that.
	Children(ctx context.Context, conn *sql.Conn, table *Table) (bool, error)
}

// Sources implements [connector.Sourcer].
func (r *reader) Sources(ctx context.Context) (all []connector.Source, _ error) {
	for i, s := range r.sources {
		read, err := r.trace(ctx, s)
		if err != nil {
			return nil, r.inShard(i, err)
		}
		all = slices.Concat(all, read.tables, read.parents)
	}
	return all, nil
}

// trace is the tables that a source reads, and those that hold them.
type trace struct{ tables, parents []connector.Source }

// trace learns what a source reads, once.
func (r *reader) trace(ctx context.Context, s *source) (trace, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.trace != nil {
		return *s.trace, nil
	}
	var read trace
	err := s.server.lookUp(ctx, func(ctx context.Context, conn *sql.Conn) (err error) {
		if read.tables, err = r.tablesOf(ctx, conn, s); err == nil {
			read.parents, err = r.parentsOf(ctx, conn, s, read.tables)
		}
		return err
	})
	if err == nil {
		s.trace = &read
	}
	return read, err
}

// tablesOf follows the names in a source's SQL down to the tables behind them.
func (r *reader) tablesOf(ctx context.Context, conn *sql.Conn, s *source) (tables []connector.Source, _ error) {
	query := r.dialect.Syntax().Query(s.Query)
	if s.Table != "" {
		query = r.dialect.Syntax().Query("SELECT " + r.selectList(Table{}) + "\nFROM " + s.Table + r.where())
		if _, isName := ParseName(s.Table); isName && query.Sole {
			query.Filter = r.Where
		}
	}
	for _, name := range query.Tables {
		if _, isName := ParseName(name); !isName {
			continue
		}
		behind, err := s.server.behind(ctx, conn, name)
		if err != nil {
			return nil, err
		}
		for i, table := range append([]string{name}, behind...) {
			place, err := s.server.placeOf(ctx, conn, r.env, table)
			if err != nil {
				return nil, err
			}
			source := connector.Source{Place: place}
			if i == 0 {
				source.Filter = query.Filter
			}
			if !slices.Contains(tables, source) && (i == 0 || !r.Only) {
				tables = append(tables, source)
			}
		}
	}
	return tables, r.filterChildren(ctx, conn, tables)
}

// filterChildren gives a table's filter to its partitions and children. The columns of a view may be others than its tables'.
func (r *reader) filterChildren(ctx context.Context, conn *sql.Conn, tables []connector.Source) error {
	inheritor, ok := r.dialect.(Inheritor)
	if !ok || len(tables) < 2 || tables[0].Filter == "" {
		return nil
	}
	parents, err := inheritor.Parents(ctx, conn, placeNames(tables[1:]))
	if _, isParent := parents[tables[0].Name]; isParent {
		for i := range tables {
			tables[i].Filter = tables[0].Filter
		}
	}
	return err
}

func (r *reader) parentsOf(ctx context.Context, conn *sql.Conn, s *source, tables []connector.Source) (all []connector.Source, _ error) {
	inheritor, ok := r.dialect.(Inheritor)
	if !ok {
		return nil, nil
	}
	parents, err := inheritor.Parents(ctx, conn, placeNames(tables))
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(parents)) {
		place, err := s.server.placeOf(ctx, conn, r.env, name)
		if err != nil {
			return nil, err
		}
		all = append(all, connector.Source{Place: place, Filter: parents[name]})
	}
	return all, nil
}

func placeNames(sources []connector.Source) (list []string) {
	for _, source := range sources {
		list = append(list, source.Name)
	}
	return list
}

// tablesOn returns the full names of what the sources on a server read.
func (r *reader) tablesOn(ctx context.Context, on *server) (all []string, _ error) {
	for i, s := range r.sources {
		if s.server != on {
			continue
		}
		read, err := r.trace(ctx, s)
		if err != nil {
			return nil, r.inShard(i, err)
		}
		all = append(all, placeNames(read.tables)...)
	}
	return all, nil
}

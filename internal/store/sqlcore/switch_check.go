package sqlcore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
)

var errAltered = errors.New("a trigger changes what is written")

// firstRow returns the values of a query's first row as text, if it has one.
func firstRow(ctx context.Context, conn *sql.Conn, columns []string, from string) (values []string, _ error) {
	aliased := make([]string, len(columns))
	for i, column := range columns {
		aliased[i] = fmt.Sprintf("%s AS c%d", column, i)
	}
	found, err := LookUp(ctx, conn, "SELECT "+strings.Join(aliased, ", ")+" FROM "+from+" LIMIT 1")
	for i := 0; len(found) > 0 && i < len(columns); i++ {
		values = append(values, fmt.Sprintf("%.60s", found[0][fmt.Sprint("c", i)]))
	}
	return values, err
}

func (m *handover) findStaged(ctx context.Context, conn *sql.Conn, condition string) (key string, _ error) {
	columns := make([]string, len(m.key))
	for i, f := range m.key {
		columns[i] = m.column("s", f)
	}
	values, err := firstRow(ctx, conn, columns, m.stage.of("")+" s WHERE "+condition)
	if values == nil {
		return "", err
	}
	return Join(m.key, ", ", func(f Field) string { return f.Name }) + " = " + strings.Join(values, ", "), err
}

// checkSpelling keeps an upsert from merging rows that only the table's collation takes for one.
func (m *handover) checkSpelling(ctx context.Context, conn *sql.Conn) error {
	if own := SourceKey(m.table, m.fields, m.Mode); m.way != upserting || own == nil || !own.Loose {
		return nil
	}
	key, err := m.findStaged(ctx, conn, "EXISTS (SELECT 1 FROM "+m.ties.SQL+" t WHERE "+m.sameKey("t", "s")+" AND "+m.differs(m.key)+")")
	if key != "" {
		return fmt.Errorf("%s takes %s for a key that it has in another spelling: give the key a collation that tells them apart", m.target.Table, key)
	}
	return err
}

// checkRows sees that the tables have the staged rows, whatever triggers and other writers have done.
func (g *group) checkRows(ctx context.Context, conn *sql.Conn) error {
	watched := g.any(func(m *handover) bool { return m.ties.Triggers || m.ties.TriggersHidden })
	for _, m := range g.members {
		if watched && m.key != nil && m.way.replaces() { // a trigger that stamps or counts new rows does not know that these are old
			if err := Exec(ctx, conn, m.update()); err != nil {
				return err
			}
		}
	}
	for _, m := range g.members {
		if err := m.checkRows(ctx, conn, watched); err != nil {
			return err
		}
	}
	return nil
}

func (m *handover) checkRows(ctx context.Context, conn *sql.Conn, watched bool) error {
	if watched && m.key != nil && (m.way.replaces() || m.load.Verify) {
		key, err := m.findStaged(ctx, conn, "NOT "+m.isSame(m.ties.SQL+" t"))
		if key != "" {
			return fmt.Errorf("%w to %s, as where %s: leave the columns that it sets out of the job, or disable it", errAltered, m.target.Table, key)
		} else if err != nil {
			return err
		}
	}
	if m.way != refreshing {
		return nil
	}
	rows, err := m.countRows(ctx, conn, m.ties.SQL)
	if err == nil && rows != m.rows {
		return fmt.Errorf("%s would have %d rows, and should have %d: a trigger, a rule or another writer adds or takes some", m.target.Table, rows, m.rows)
	}
	return err
}

// findOrphan fails if a row of from, under the alias c, has the link's columns and meets the condition.
func (g *group) findOrphan(ctx context.Context, conn *sql.Conn, link Link, from, condition string) error {
	columns := make([]string, len(link.Columns))
	for i, name := range link.Columns {
		columns[i] = "c." + g.members[0].dialect.Quote(name)
	}
	values, err := firstRow(ctx, conn, columns, from+" c WHERE "+strings.Join(columns, " IS NOT NULL AND ")+" IS NOT NULL AND "+condition)
	if values == nil {
		return err
	}
	advice := "the parent must have that row"
	if g.byName[link.Child.Name] == nil {
		advice = "copy that table in the same job, or delete those rows of it first"
	}
	return fmt.Errorf("a row of %s with %s = %s would refer to no row of %s: %s",
		link.Child.Name, strings.Join(link.Columns, ", "), strings.Join(values, ", "), link.Parent.Name, advice)
}

// parentOf begins a subquery for the row p that c refers to.
func (g *group) parentOf(link Link) string {
	quote := g.members[0].dialect.Quote
	terms := make([]string, len(link.Columns))
	for i, name := range link.Columns {
		terms[i] = "p." + quote(link.References[i]) + " = c." + quote(name)
	}
	return "EXISTS (SELECT 1 FROM " + link.Parent.SQL + " p WHERE " + strings.Join(terms, " AND ")
}

// checkLinks does the work of the foreign keys that were turned off, for the rows that may have lost a parent.
func (g *group) checkLinks(ctx context.Context, conn *sql.Conn) error {
	for _, m := range g.members {
		for _, link := range g.parentsOf(m) {
			from := m.ties.SQL
			if m.method != replaceAll && !m.ties.Triggers && m.writes(link.Columns...) {
				from = m.stage.of("")
			}
			if err := g.findOrphan(ctx, conn, link, from, "NOT "+g.parentOf(link)+")"); err != nil {
				return err
			}
		}
		for _, link := range g.childrenOf(m) {
			byKey := !slices.ContainsFunc(link.References, func(name string) bool { return !m.inKey(Field{Column: Column{Name: name}}) })
			keeps := m.method == insertAll || m.method != replaceAll && m.gone == 0 && byKey
			if child := g.byName[link.Child.Name]; keeps || child != nil && child.method == replaceAll {
				continue
			}
			if err := g.findOrphan(ctx, conn, link, link.Child.SQL, "NOT "+g.parentOf(link)+")"); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkActions refuses to delete a row upon which a foreign key would delete or clear one that is to stay.
func (g *group) checkActions(ctx context.Context, conn *sql.Conn) error {
	for _, m := range g.members {
		for _, link := range g.childrenOf(m) {
			child := g.byName[link.Child.Name]
			if !link.Acts || m.way != refreshing && m.gone == 0 || child != nil && child.method == replaceAll && m.method == replaceAll {
				continue
			}
			// The child may be one that the login cannot read.
			if gone, err := firstRow(ctx, conn, []string{"1"}, link.Parent.SQL+" p WHERE "+m.isGone("p")); err != nil {
				return err
			} else if gone == nil {
				continue
			}
			loses := g.parentOf(link) + " AND " + m.isGone("p") + ")"
			stays := ""
			if child != nil && m.method != replaceAll && child.writes(link.Columns...) {
				if err := g.findOrphan(ctx, conn, link, child.stage.of(""), loses); err != nil {
					return err
				}
				if child.way == refreshing {
					continue
				} else if child.method != insertAll {
					stays = " AND NOT " + child.isGone("c") + " AND NOT " + child.isStaged("c")
				}
			}
			if err := g.findOrphan(ctx, conn, link, link.Child.SQL, loses+stays); err != nil {
				return err
			}
		}
	}
	return nil
}

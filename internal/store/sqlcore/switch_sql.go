package sqlcore

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
)

// method is how a table takes its staged rows. In the statements, t is the table, s its stage and g the keys that are gone.
type method uint8

const (
	insertAll  method = iota
	replaceAll        // all rows are deleted first
	merge             // rows are deleted, updated and inserted by key
	rewrite           // as merge, but a row that has changed is deleted and inserted
)

func (g *group) chooseMethods(spelling SwitchSQL, blunt bool) {
	refreshed := func(name string) bool { return g.byName[name] != nil && g.byName[name].way == refreshing }
	// closed means that all which refers to a refreshed table is refreshed with it.
	closed := !g.any(func(m *handover) bool {
		return m.way == refreshing && slices.ContainsFunc(g.childrenOf(m), func(link Link) bool { return !refreshed(link.Child.Name) })
	})
	// An update would keep the old values of the columns that are not written.
	clears := closed && (blunt || g.any(func(m *handover) bool { return m.way == refreshing && !m.writesAll() }))
	for _, m := range g.members {
		m.spelling = spelling
		// Where foreign keys stay on, each deleted row costs a search for its children, and must have none.
		var held []Link
		if spelling.OneStatement {
			held = g.childrenOf(m)
		}
		complete := m.way == refreshing || m.writesAll()
		switch {
		case m.way == adding:
			m.method = insertAll
		case m.way == refreshing && (len(held) == 0 || m.key == nil || clears):
			m.method = replaceAll
		case blunt && complete && m.way != upserting && !slices.ContainsFunc(held, func(link Link) bool { return !link.Lax }):
			m.method = rewrite
		default:
			m.method = merge
		}
	}
}

func (m *handover) writesAll() bool {
	return !slices.ContainsFunc(m.table.Columns, func(c Column) bool { return !c.Generated && !m.writes(c.Name) })
}

func (m *handover) writes(columns ...string) bool {
	return !slices.ContainsFunc(columns, func(name string) bool {
		return !slices.ContainsFunc(m.fields, func(f Field) bool { return strings.EqualFold(f.Name, name) })
	})
}

func (m *handover) inKey(f Field) bool {
	return slices.ContainsFunc(m.key, func(part Field) bool { return part.Name == f.Name })
}

func (m *handover) column(alias string, f Field) string { return alias + "." + m.dialect.Quote(f.Name) }

// sameKey has a on the left, whose collation then counts in SQLite.
func (m *handover) sameKey(a, b string) string {
	return Join(m.key, " AND ", func(f Field) string { return m.column(a, f) + " = " + m.column(b, f) })
}

func (m *handover) differs(fields []Field) string {
	return "(" + Join(fields, " OR ", func(f Field) string { return fmt.Sprintf(m.spelling.Differs, m.column("t", f), m.column("s", f)) }) + ")"
}

// isStaged and isGone are conditions on a row of the table, under some alias.
func (m *handover) isStaged(alias string) string {
	return "EXISTS (SELECT 1 FROM " + m.stage.of("") + " s WHERE " + m.sameKey(alias, "s") + ")"
}

func (m *handover) isGone(alias string) string {
	switch {
	case m.method == replaceAll:
		return "1 = 1"
	case m.way == refreshing:
		return "NOT " + m.isStaged(alias)
	case m.gone == 0:
		return "1 = 0"
	}
	// A key that is spelt in another way now is both gone and staged.
	return "(EXISTS (SELECT 1 FROM " + m.stage.of(goneSuffix) + " g WHERE " + m.sameKey(alias, "g") + ") AND NOT " + m.isStaged(alias) + ")"
}

// deleteListed deletes the rows whose keys another table has under the alias, and that meet a condition on t.
func (m *handover) deleteListed(list, alias, condition string) string {
	if m.spelling.Joins {
		return fmt.Sprintf("DELETE t FROM %s %s STRAIGHT_JOIN %s t ON %s WHERE %s", list, alias, m.ties.SQL, m.sameKey("t", alias), condition)
	}
	columns := func(of string) string { return Join(m.key, ", ", func(f Field) string { return m.column(of, f) }) }
	return fmt.Sprintf("DELETE FROM %s AS t WHERE (%s) IN (SELECT %s FROM %s %s) AND %s", m.ties.SQL, columns("t"), columns(alias), list, alias, condition)
}

// isSame is the condition that the other of t and s, which from declares, has the very same row.
func (m *handover) isSame(from string) string {
	return "EXISTS (SELECT 1 FROM " + from + " WHERE " + m.sameKey("t", "s") + " AND NOT " + m.differs(m.fields) + ")"
}

// update is empty if the key is all that is written, and has one spelling.
func (m *handover) update() string {
	// A key may be spelt in another way, as 1.0 for 1, unless it is an integer, which may be an identity that cannot be set.
	set := slices.DeleteFunc(slices.Clone(m.fields), func(f Field) bool { return m.inKey(f) && strings.Contains(strings.ToLower(f.Type), "int") })
	switch {
	case len(set) == 0:
		return ""
	case m.spelling.Joins:
		return fmt.Sprintf("UPDATE %s s STRAIGHT_JOIN %s t ON %s SET %s WHERE %s", m.stage.of(""), m.ties.SQL, m.sameKey("t", "s"),
			Join(set, ", ", func(f Field) string { return m.column("t", f) + " = " + m.column("s", f) }), m.differs(set))
	}
	return fmt.Sprintf("UPDATE%s %s AS t SET %s FROM %s s WHERE %s AND %s", m.spelling.Abort, m.ties.SQL,
		Join(set, ", ", func(f Field) string { return m.dialect.Quote(f.Name) + " = " + m.column("s", f) }), m.stage.of(""), m.sameKey("t", "s"), m.differs(set))
}

func (m *handover) insert(condition string) string {
	fields := m.fields
	if at := slices.IndexFunc(m.table.Columns, func(c Column) bool { return c.Serial }); at >= 0 &&
		m.spelling.Renumber != "" && m.truncates(m.target) && !m.writes(m.table.Columns[at].Name) {
		fields = append(slices.Clone(fields), Field{Column: m.table.Columns[at]})
	}
	return fmt.Sprintf("INSERT%s INTO %s (%s)%s SELECT %s FROM %s s%s", m.spelling.Abort, m.ties.SQL, Join(fields, ", ", func(f Field) string { return m.dialect.Quote(f.Name) }),
		m.spelling.Overriding, Join(fields, ", ", func(f Field) string { return m.column("s", f) }), m.stage.of(""), condition)
}

// changes returns the statements that follow the deleting of all rows, if the method has that.
// Each holds whether it sees the table as it was or as the ones before have left it.
func (m *handover) changes() (list []string) {
	if m.method == insertAll || m.method == replaceAll {
		return []string{m.insert("")}
	}
	if m.way == refreshing {
		list = append(list, "DELETE FROM "+m.ties.SQL+" AS t WHERE "+m.isGone("t"))
	} else if m.gone > 0 {
		list = append(list, m.deleteListed(m.stage.of(goneSuffix), "g", "NOT "+m.isStaged("t")))
	}
	if m.method == rewrite {
		return append(list, m.deleteListed(m.stage.of(""), "k", "NOT "+m.isSame(m.stage.of("")+" s")), m.insert(" WHERE NOT "+m.isSame(m.ties.SQL+" t")))
	}
	if update := m.update(); update != "" {
		list = append(list, update)
	}
	return append(list, m.insert(" WHERE NOT EXISTS (SELECT 1 FROM "+m.ties.SQL+" t WHERE "+m.sameKey("t", "s")+")"))
}

// changeInTurn leaves the tables without triggers to the end, so that they lose what the triggers have written to them.
func (g *group) changeInTurn(ctx context.Context, conn *sql.Conn) error {
	for _, triggers := range []bool{true, false} {
		for _, m := range g.members {
			if m.ties.Triggers != triggers {
				continue
			}
			list := m.changes()
			if m.method == replaceAll {
				list = slices.Insert(list, 0, "DELETE FROM "+m.ties.SQL)
			}
			if err := m.checkSpelling(ctx, conn); err != nil {
				return err
			}
			if err := Exec(ctx, conn, list...); err != nil {
				return err
			}
		}
	}
	return nil
}

// changeAtOnce has foreign keys checked only when all tables have changed.
func (g *group) changeAtOnce(ctx context.Context, conn *sql.Conn) error {
	var clearing, changes []string
	for _, m := range g.members {
		if m.method == replaceAll {
			clearing = append(clearing, "DELETE FROM "+m.ties.SQL)
		}
		changes = append(changes, m.changes()...)
		if err := m.checkSpelling(ctx, conn); err != nil {
			return err
		}
	}
	if err := g.checkActions(ctx, conn); err != nil {
		return err
	}
	return Exec(ctx, conn, together(clearing), together(changes))
}

// together counts the rows of each statement in turn, which has them run in that order.
func together(statements []string) string {
	if len(statements) < 2 {
		return strings.Join(statements, "")
	}
	parts, counts := make([]string, len(statements)), make([]string, len(statements))
	for i, statement := range statements {
		parts[i], counts[i] = fmt.Sprintf("haul_%d AS (%s RETURNING 1)", i, statement), fmt.Sprintf("(SELECT count(*) FROM haul_%d)", i)
	}
	return "WITH " + strings.Join(parts, ",\n") + "\nSELECT ARRAY[" + strings.Join(counts, ", ") + "]"
}

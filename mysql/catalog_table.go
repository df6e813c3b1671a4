package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
	"github.com/rowhaul/haul/internal/store/statements"
	"github.com/rowhaul/haul/record"
)

// showCreate returns the statement that makes a table. There is none for a view, or if the login may not see it.
// It asks in no sql_mode, as many of those change the quotes or leave options out.
func showCreate(ctx context.Context, conn *sql.Conn, table string) (string, error) {
	if err := sqlcore.Exec(ctx, conn, "SET @haul_mode = @@sql_mode, sql_mode = '', sql_quote_show_create = 1"); err != nil {
		return "", err
	}
	found, err := sqlcore.LookUp(ctx, conn, "SHOW CREATE TABLE "+table)
	if err = cmp.Or(unlessRefused(err), sqlcore.Exec(ctx, conn, "SET sql_mode = @haul_mode")); err != nil || len(found) == 0 {
		return "", err
	}
	return found[0]["Create Table"], nil
}

// showDefinition returns the lines of a table's definition and its options.
func showDefinition(ctx context.Context, conn *sql.Conn, table string) (lines []statements.Phrase, options statements.Phrase, _ error) {
	created, err := showCreate(ctx, conn, table)
	if created == "" {
		return nil, options, err
	}
	body, options := statements.MySQL.Phrase(created).Bracket()
	return body.Items(), options, nil
}

func (d dialect) Catalog(ctx context.Context, conn *sql.Conn, table sqlcore.Table) (found haul.Table, err error) {
	if d.kin(conn) == sqlcore.Doris {
		return found, nil
	}
	parts, _ := sqlcore.ParseName(table.SQL) // it was spelt from such parts
	found = haul.Table{Store: "mysql", Comment: table.Comment, Indexes: table.PublicIndexes(), Rows: table.Rows}
	if table.Unfinished {
		found.Comment = ""
	}
	if d.kin(conn) == sqlcore.TrueMySQL {
		found.Rows = max(found.Rows, 1)
	}
	name, err := d.FullName(ctx, conn, table.SQL)
	if full, _ := sqlcore.ParseName(name); len(full) == 2 {
		parts = full
		found.Schema = full[0]
	}
	if found.Name = parts[len(parts)-1]; err != nil || table.View {
		return found, err
	}
	for _, c := range table.Columns {
		found.Columns = append(found.Columns, record.TableColumn{Name: c.Name, Default: c.Default, Serial: c.Serial || c.Sequence != ""})
	}
	lines, options, err := showDefinition(ctx, conn, table.SQL)
	if len(lines) == 0 && err == nil {
		found.Parents, err = sqlcore.ForeignKeys(ctx, conn, "SELECT constraint_name AS name, ordinal_position AS place, column_name AS child, "+
			"referenced_table_name AS parent, NULLIF(referenced_table_schema, table_schema) AS elsewhere, referenced_column_name AS referenced "+
			"FROM information_schema.key_column_usage WHERE referenced_table_name IS NOT NULL AND "+isTable(parts, "table_schema", "table_name")+" ORDER BY 1, 2", quote)
	}
	readDefinition(&found, lines, options)
	return found, err
}

// readDefinition adds what only SHOW CREATE TABLE tells, or tells quickly.
func readDefinition(table *haul.Table, lines []statements.Phrase, options statements.Phrase) {
	for _, option := range []string{"CHARSET", "COLLATE"} {
		if value, _ := options.After(option, "=").Name(); value != "" {
			table.Definition = strings.TrimSpace(table.Definition + " " + option + "=" + value)
		}
	}
	for _, line := range lines {
		var constraint string
		if rest, found := line.Skip("constraint"); found {
			constraint, line = rest.Name()
		}
		switch {
		case line.Begins("foreign"):
			table.Parents = append(table.Parents, readForeignKey(constraint, line))
		case line.Begins("check"):
			if condition, rest := line.Bracket(); !rest.Has("not", "enforced") {
				table.Checks = append(table.Checks, record.Check{Name: constraint, Condition: condition.String()})
			}
		case line.Begins("primary", "unique", "key", "fulltext", "spatial", "vector"):
			readIndex(table, line)
		default:
			readColumn(table, line)
		}
	}
}

func namesIn(list statements.Phrase) (names []string) {
	for _, item := range list.Items() {
		name, _ := item.Name()
		names = append(names, name)
	}
	return names
}

func readForeignKey(name string, line statements.Phrase) record.ForeignKey {
	columns, rest := line.Bracket()
	parent, rest := rest.After("references").Name()
	parts := []string{parent}
	if rest, qualified := rest.Skip("."); qualified {
		parent, _ = rest.Name()
		parts = append(parts, parent)
	}
	references, rest := rest.Bracket()
	action := func(event string) string {
		words, _, _ := rest.After("on", event).Cut("on")
		return sqlcore.Action(words.String())
	}
	return record.ForeignKey{
		Name: name, Columns: namesIn(columns), Parent: sqlcore.Dotted(quote, parts...), References: namesIn(references),
		OnDelete: action("delete"), OnUpdate: action("update"),
	}
}

func readIndex(table *haul.Table, line statements.Phrase) {
	name, _ := line.After("key").Name()
	at := slices.IndexFunc(table.Indexes, func(i record.Index) bool { return i.Name == name || i.Primary && line.Begins("primary") })
	if at < 0 {
		return
	}
	index := &table.Indexes[at]
	index.Definition = line.FromBracket().String()
	if line.Begins("fulltext", "spatial", "vector") {
		method, _ := line.Name()
		index.Method, index.Partial = strings.ToLower(method), false
	}
	parts, _ := line.Bracket()
	for _, part := range parts.Items() {
		if column, _ := part.Name(); column != "" && part.Has("desc") {
			index.Descending = append(index.Descending, column)
		}
	}
}

func readColumn(table *haul.Table, line statements.Phrase) {
	name, line := line.Name()
	at := slices.IndexFunc(table.Columns, func(c record.TableColumn) bool { return c.Name == name })
	if at < 0 {
		return
	}
	c := &table.Columns[at]
	// Only here is a default whole that has a character beyond U+FFFF, or bytes.
	if value, _ := line.After("default").Term(); c.Default != "" && value.String() != "" && !value.Begins("null") {
		c.Default = value.String()
	}
	if expression, rest := line.After("always", "as").Bracket(); !line.Has("as", "row") {
		c.Generated, c.Stored = expression.String(), rest.Begins("stored", "persistent")
	}
	for _, words := range [][]string{{"ON", "UPDATE"}, {"SRID"}} {
		if value, _ := line.After(words...).Term(); value.String() != "" {
			c.Clauses = append(c.Clauses, strings.Join(words, " ")+" "+value.String())
		}
	}
	if line.Has("invisible") {
		c.Clauses = append(c.Clauses, "INVISIBLE")
	}
	if condition, _ := line.After("check").Bracket(); condition.String() != "" {
		table.Checks = append(table.Checks, record.Check{Name: name, Column: name, Condition: condition.String()})
	}
}

package sqlite

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
	"github.com/rowhaul/haul/internal/store/statements"
	"github.com/rowhaul/haul/record"
)

// Catalog has no comments, and no names for foreign keys.
func (dialect) Catalog(ctx context.Context, conn *sql.Conn, table sqlcore.Table) (found haul.Table, _ error) {
	database, _, err := locate(ctx, conn, table.SQL)
	if err != nil {
		return found, err
	}
	parts, _ := sqlcore.ParseName(table.SQL) // it was spelt from such parts
	found = haul.Table{Store: "sqlite", Name: parts[len(parts)-1], Schema: database, Indexes: table.PublicIndexes()}
	if table.View {
		return found, nil
	}
	// A key that names no columns refers to the parent's primary key.
	found.Parents, err = sqlcore.ForeignKeys(ctx, conn, fmt.Sprintf(`SELECT k.seq + 1 AS place, k."from" AS child, k."table" AS parent, k.on_delete, k.on_update,
		IFNULL(k."to", (SELECT name FROM pragma_table_info(k."table", %[2]s) WHERE pk = k.seq + 1)) AS referenced
		FROM pragma_foreign_key_list(%[1]s, %[2]s) k ORDER BY k.id DESC, k.seq`, textLiteral(found.Name), textLiteral(database)), quote)
	if err != nil {
		return found, err
	}
	for _, c := range table.Columns {
		found.Columns = append(found.Columns, record.TableColumn{Name: c.Name, Default: c.Default, NotNull: c.NotNull, Serial: c.Serial})
	}
	objects, err := sqlcore.LookUp(ctx, conn, fmt.Sprintf(`SELECT type, name, sql, (SELECT group_concat(quote(name) || IIF("desc", ' DESC', '') || ' COLLATE ' || quote(coll))
		FROM pragma_index_xinfo(s.name, %s) WHERE key) AS parts FROM %s.sqlite_schema s WHERE tbl_name = %s COLLATE NOCASE`, textLiteral(database), quote(database), textLiteral(found.Name)))
	if err != nil {
		return found, err
	}
	for _, object := range objects {
		definition := statements.SQLite.Phrase(object["sql"])
		if at := slices.IndexFunc(found.Indexes, func(i record.Index) bool { return i.Name == object["name"] }); at >= 0 {
			readIndex(&found.Indexes[at], definition, statements.SQLite.Phrase(object["parts"]))
		} else if object["type"] == "table" && !table.IndexesHidden {
			readTable(&found, definition)
		}
	}
	if table.IndexesHidden {
		return found, nil
	}
	err = conn.QueryRowContext(ctx, "SELECT (SELECT IFNULL(max(_rowid_), 0) FROM "+table.SQL+") - (SELECT IFNULL(min(_rowid_), 0) FROM "+table.SQL+") + 1").Scan(&found.Rows)
	if found.Rows = max(found.Rows, 0); ctx.Err() != nil {
		return found, err
	}
	return found, nil // a table may have no rowid, and the estimate can be done without
}

// readIndex spells the columns of one that a constraint has made, which has no statement.
func readIndex(index *record.Index, definition, parts statements.Phrase) {
	var spelt []string
	for _, part := range parts.Items() {
		name, rest := part.Name()
		text := quote(name)
		if collation, _ := rest.After("collate").Name(); !strings.EqualFold(collation, "BINARY") {
			text += " COLLATE " + quote(collation)
		}
		if rest.Begins("desc") {
			text += " DESC"
			if slices.Contains(index.Columns, name) {
				index.Descending = append(index.Descending, name)
			}
		}
		spelt = append(spelt, text)
	}
	if index.Definition = definition.FromBracket().String(); index.Definition == "" {
		index.Definition, index.Constraint = "("+strings.Join(spelt, ", ")+")", true
	}
}

// readTable adds what SQLite keeps only in the text of CREATE TABLE.
func readTable(table *haul.Table, definition statements.Phrase) {
	body, options := definition.Bracket()
	table.Definition = strings.ToUpper(options.String())
	counted := false
	for _, line := range body.Items() {
		var name string
		isColumn := !line.Begins("constraint", "primary", "unique", "check", "foreign")
		if isColumn {
			name, line = line.Name()
		}
		for before, rest, found := line.Cut("check"); found; before, rest, found = rest.Cut("check") {
			var condition statements.Phrase
			condition, rest = rest.Bracket()
			check := record.Check{Condition: condition.String()}
			if label, after := before.After("constraint").Name(); after.String() == "" {
				check.Name = label
			}
			table.Checks = append(table.Checks, check)
		}
		list, _ := line.Bracket()
		counted = counted || line.Has("autoincrement") || list.Has("autoincrement")
		if first, _ := list.Name(); line.Has("initially", "deferred") && !line.Has("not", "deferrable") {
			for i, key := range table.Parents {
				if isColumn && key.Columns[0] == name || !isColumn && strings.EqualFold(key.Columns[0], first) {
					table.Parents[i].Deferrable, table.Parents[i].Deferred = true, true
				}
			}
		}
		if at := slices.IndexFunc(table.Columns, func(c record.TableColumn) bool { return c.Name == name }); isColumn && at >= 0 {
			c := &table.Columns[at]
			expression, rest := line.After("as").Bracket()
			c.Generated, c.Stored = expression.String(), rest.Begins("stored")
			if collation, _ := line.After("collate").Name(); collation != "" {
				c.Clauses = append(c.Clauses, "COLLATE "+collation)
			}
		}
	}
	if at := slices.IndexFunc(table.Columns, func(c record.TableColumn) bool { return c.Serial }); counted && at >= 0 {
		table.Columns[at].Clauses = append(table.Columns[at].Clauses, "AUTOINCREMENT")
	}
}

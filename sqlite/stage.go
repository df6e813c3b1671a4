package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/rowhaul/haul/internal/store/sqlcore"
)

var _ sqlcore.Stager = writeDialect{}

// Links lists none unless they are enforced, which takes PRAGMA foreign_keys.
func (d writeDialect) Links(ctx context.Context, conn *sql.Conn, _ string) (links []sqlcore.Link, enforced bool, _ error) {
	if err := conn.QueryRowContext(ctx, "PRAGMA foreign_keys").Scan(&enforced); err != nil || !enforced {
		return nil, false, err
	}
	// A key that names no columns refers to the parent's primary key.
	parts, err := sqlcore.LookUp(ctx, conn, `SELECT t.schema AS db, d.file, t.name AS child, k.seq + 1 AS place, k."from" AS own, k."table" AS parent, k.on_delete AS rule,
		IFNULL(k."to", (SELECT name FROM pragma_table_info(k."table", t.schema) WHERE pk = k.seq + 1)) AS referenced
		FROM pragma_table_list t JOIN pragma_database_list d ON d.name = t.schema, pragma_foreign_key_list(t.name, t.schema) k
		WHERE t.type = 'table' ORDER BY t.schema, t.name, k.id, k.seq`)
	return sqlcore.LinksOf(parts, func(part map[string]string) (child, parent sqlcore.Relative) {
		relative := func(table string) sqlcore.Relative {
			return sqlcore.Relative{Name: d.FullNameIn(part["file"], quote(table)), SQL: quote(part["db"]) + "." + quote(table)}
		}
		return relative(part["child"]), relative(part["parent"])
	}), true, err
}

func (writeDialect) Orphan(err error) bool {
	answer, ok := errors.AsType[*sqlite.Error](err)
	return ok && answer.Code() == sqlite3.SQLITE_CONSTRAINT_FOREIGNKEY
}

// ownRules are what a stage lacks: SQLite tells of them only in the text of CREATE TABLE.
var ownRules = regexp.MustCompile(`(?i)\b(?:CHECK|AS|STRICT)\b`)

func (writeDialect) Ties(ctx context.Context, conn *sql.Conn, table sqlcore.Table) (ties sqlcore.Ties, _ error) {
	parts, isName := sqlcore.ParseName(table.SQL)
	if !isName || table.IndexesHidden {
		return sqlcore.Ties{Refusal: "it is not an ordinary table"}, nil
	}
	database, _, err := locate(ctx, conn, table.SQL)
	if err != nil {
		return ties, err
	}
	name := parts[len(parts)-1]
	found, err := sqlcore.LookUp(ctx, conn, "SELECT type, sql FROM "+quote(database)+".sqlite_schema WHERE tbl_name = "+textLiteral(name)+" COLLATE NOCASE")
	ties = sqlcore.Ties{SQL: quote(database) + "." + quote(name), Allowed: true}
	for _, row := range found {
		ties.Triggers = ties.Triggers || row["type"] == "trigger"
		ties.Stricter = ties.Stricter || row["type"] == "table" && ownRules.MatchString(row["sql"])
	}
	ties.Stricter = ties.Stricter || slices.ContainsFunc(table.Indexes, func(i sqlcore.Index) bool { return i.PartlyUnique || i.Unique && slices.Contains(i.Columns, "") })
	return ties, err
}

func (writeDialect) Stages(ctx context.Context, conn *sql.Conn, table, prefix string) (names []string, _ error) {
	database, _, err := locate(ctx, conn, table)
	if database == "" {
		return nil, err
	}
	found, err := sqlcore.LookUp(ctx, conn, "SELECT name FROM "+quote(database)+".sqlite_schema WHERE type = 'table' AND name GLOB '"+prefix+"*'")
	for _, row := range found {
		names = append(names, quote(database)+"."+quote(row["name"]))
	}
	return names, err
}

func (d writeDialect) CreateStage(ctx context.Context, conn *sql.Conn, stage sqlcore.Stage) error {
	database, _, err := locate(ctx, conn, stage.Like.SQL)
	if err != nil {
		return err
	}
	var lines []string
	written := func(name string) bool {
		return slices.ContainsFunc(stage.Fields, func(f sqlcore.Field) bool { return f.Name == name })
	}
	for _, c := range stage.Like.Columns {
		line := quote(c.Name)
		if c.Type != "" && !strings.EqualFold(c.Type, "ANY") { // outside a STRICT table, ANY would make numbers of text
			line += " " + quote(c.Type)
		}
		switch {
		case c.Generated:
			line += " AS (NULL)"
		case c.Serial:
			line = quote(c.Name) + " INTEGER PRIMARY KEY"
		case c.NotNull && written(c.Name):
			line += " NOT NULL"
		}
		lines = append(lines, line)
	}
	for _, index := range stage.Like.Indexes {
		if !index.Unique || index.Name == "" || slices.Contains(index.Columns, "") {
			continue
		}
		parts, err := sqlcore.LookUp(ctx, conn, fmt.Sprintf("SELECT name, coll FROM pragma_index_xinfo(%s, %s) WHERE key ORDER BY seqno", textLiteral(index.Name), textLiteral(database)))
		if err != nil {
			return err
		}
		kind := "UNIQUE"
		if index.Primary && len(parts) > 1 || index.Primary && !isInteger(stage.Like, index.Columns[0]) {
			kind = "PRIMARY KEY"
		}
		lines = append(lines, kind+" ("+sqlcore.Join(parts, ", ", func(part map[string]string) string { return quote(part["name"]) + " COLLATE " + quote(part["coll"]) })+")")
	}
	name, _ := sqlcore.ParseName(stage.SQL)
	if err := d.Begin(ctx, conn); err != nil {
		return err
	}
	return sqlcore.Exec(ctx, conn, fmt.Sprintf("CREATE TABLE %s.%s (%s)", quote(database), name[len(name)-1], strings.Join(lines, ", ")), "COMMIT")
}

// isInteger reports whether a column would become the rowid as the only one of a primary key.
func isInteger(table sqlcore.Table, name string) bool {
	column, _ := table.Column(name)
	return strings.EqualFold(column.Type, "INTEGER")
}

// BeginSwitch gives the connection back as it was, since a database in memory ends with it.
func (d writeDialect) BeginSwitch(ctx context.Context, conn *sql.Conn, _ []string, unchecked bool) (end func(), _ error) {
	end = func() {}
	if unchecked {
		end = func() {
			ctx := context.WithoutCancel(ctx)
			_ = d.Rollback(ctx, conn) // mostly there is nothing to roll back
			if sqlcore.Exec(ctx, conn, "PRAGMA foreign_keys = ON") != nil {
				sqlcore.Discard(conn)
			}
		}
		if err := sqlcore.Exec(ctx, conn, "PRAGMA foreign_keys = OFF"); err != nil {
			return end, err
		}
	}
	return end, d.Begin(ctx, conn)
}

func (writeDialect) SwitchSQL(*sql.Conn) sqlcore.SwitchSQL {
	return sqlcore.SwitchSQL{Differs: "(%[1]s IS NOT %[2]s COLLATE BINARY OR typeof(%[1]s) <> typeof(%[2]s))", Abort: " OR ABORT"}
}

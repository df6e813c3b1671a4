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
	ties = sqlcore.Ties{SQL: quote(database) + "." + quote(name), Allowed: true}
	err = conn.QueryRowContext(ctx, "SELECT EXISTS (SELECT 1 FROM "+quote(database)+".sqlite_schema WHERE type = 'trigger' AND tbl_name = ? COLLATE NOCASE)", name).Scan(&ties.Triggers)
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
	like, err := d.Catalog(ctx, conn, stage.Like)
	if err != nil {
		return err
	}
	strict := strings.Contains(like.Definition, "STRICT")
	var lines []string
	for i, c := range stage.Like.Columns {
		written := slices.ContainsFunc(stage.Fields, func(f sqlcore.Field) bool { return f.Name == c.Name })
		line := quote(c.Name)
		if c.Type != "" {
			line += " " + quote(c.Type)
		}
		switch own := like.Columns[i]; {
		case c.Serial:
			line = quote(c.Name) + " INTEGER PRIMARY KEY"
		case own.Generated != "":
			line += " AS (" + own.Generated + ")"
		case written && c.NotNull:
			line += " NOT NULL"
		case !written && bareDefault.MatchString(c.Default):
			line += " DEFAULT " + c.Default
		case !written && c.Default != "":
			line += " DEFAULT (" + c.Default + "\n)"
		}
		for _, clause := range like.Columns[i].Clauses {
			if collation, found := strings.CutPrefix(clause, "COLLATE "); found {
				line += " COLLATE " + quote(collation)
			}
		}
		lines = append(lines, line)
	}
	// A condition that names its table would not be understood, and is left to the switch.
	qualified := regexp.MustCompile(`(?i)` + regexp.QuoteMeta(like.Name) + "[\"`\\]]?\\s*\\.")
	for _, check := range like.Checks {
		if !qualified.MatchString(check.Condition) {
			lines = append(lines, "CHECK ("+check.Condition+")")
		}
	}
	parts, _ := sqlcore.ParseName(stage.SQL)
	database, name := quote(like.Schema), parts[len(parts)-1]
	list := []string{fmt.Sprintf("CREATE TABLE %s.%s (%s)", database, name, strings.Join(lines, ", "))}
	if strict {
		list[0] += " STRICT"
	}
	for i, index := range like.Indexes {
		if index.Unique && index.Definition != "" && !qualified.MatchString(index.Definition) {
			list = append(list, fmt.Sprintf("CREATE UNIQUE INDEX %s.%s_%d ON %[2]s %[4]s", database, name, i, index.Definition))
		}
	}
	if err := d.Begin(ctx, conn); err != nil {
		return err
	}
	return sqlcore.Exec(ctx, conn, append(list, "COMMIT")...)
}

// bareDefault is a word or a quoted name, which SQLite takes for text unless it is in brackets.
var bareDefault = regexp.MustCompile(`^(?:\w+|"[^"]*")$`)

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

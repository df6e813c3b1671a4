package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"path/filepath"
	"strings"

	"github.com/rowhaul/haul/internal/store/sqlcore"
	"github.com/rowhaul/haul/internal/store/statements"
)

func (dialect) Syntax() statements.Syntax { return statements.SQLite }

func (dialect) Address(string) string { return "" }

// Identify has nothing to say, as a table's full name has its file. That does not do for a database in memory.
func (dialect) Identify(ctx context.Context, conn *sql.Conn) (name, instance string, _ error) {
	if _, file, err := locate(ctx, conn, "main.t"); file != "" || err != nil {
		return "", "", err
	}
	return sqlcore.InMemory, "", nil
}

func (d dialect) FullName(ctx context.Context, conn *sql.Conn, name string) (string, error) {
	_, file, err := locate(ctx, conn, name)
	return d.FullNameIn(file, name), err
}

// FullNameIn folds the letters that SQLite does, which are those of ASCII.
func (dialect) FullNameIn(path, name string) string {
	parts, _ := sqlcore.ParseName(name)
	table := sqlcore.LowerASCII(parts[len(parts)-1])
	if path == "" {
		return table
	}
	return realPath(path) + ":" + strings.NewReplacer("%", "%25", ":", "%3A").Replace(table)
}

// realPath follows links, as far as the path exists.
func realPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if folder, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		return filepath.Join(folder, filepath.Base(path))
	}
	return path
}

// locate returns the attached database that has a table, or in which it would be created.
func locate(ctx context.Context, conn *sql.Conn, name string) (database, file string, err error) {
	parts, _ := sqlcore.ParseName(name)
	if len(parts) > 1 {
		err = conn.QueryRowContext(ctx, "SELECT name, file FROM pragma_database_list WHERE name = ? COLLATE NOCASE", parts[0]).Scan(&database, &file)
	} else {
		err = conn.QueryRowContext(ctx, "SELECT d.name, d.file FROM pragma_database_list d "+
			"ORDER BY EXISTS (SELECT 1 FROM pragma_table_xinfo(?, d.name)) DESC, d.seq LIMIT 1", parts[0]).Scan(&database, &file)
	}
	if errors.Is(err, sql.ErrNoRows) {
		return "", parts[0], nil // a statement is yet to attach it
	}
	return database, file, err
}

func (dialect) Behind(ctx context.Context, conn *sql.Conn, name string) (names []string, _ error) {
	database, _, err := locate(ctx, conn, name)
	if database == "" {
		return nil, err
	}
	parts, _ := sqlcore.ParseName(name)
	views, err := sqlcore.LookUp(ctx, conn, "SELECT sql FROM "+quote(database)+".sqlite_schema WHERE type = 'view' AND name = "+
		textLiteral(parts[len(parts)-1])+" COLLATE NOCASE")
	for _, view := range views {
		for _, read := range statements.SQLite.Reads(view["sql"]) {
			if parts, _ := sqlcore.ParseName(read); len(parts) == 1 {
				read = quote(database) + "." + read
			}
			names = append(names, read)
		}
	}
	return names, err
}

package mysql

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
)

var _ sqlcore.DryRunner = writeDialect{}

func (writeDialect) QuoteTable(name string) string { return sqlcore.Requote(name, quote) }

func checkName(name string) error {
	const maxNameLength = 64
	switch {
	case utf8.RuneCountInString(name) > maxNameLength:
		return fmt.Errorf("the name %q is longer than %d characters", name, maxNameLength)
	case strings.ContainsFunc(name, func(r rune) bool { return r > 0xffff }):
		return fmt.Errorf("the name %q has a character beyond U+FFFF, which MySQL does not keep in a name", name)
	case strings.HasSuffix(name, " "):
		return fmt.Errorf("the name %q ends in a blank", name)
	}
	return nil
}

func (writeDialect) NoTable(err error) bool { return errorNumber(err) == errNoTable }

func (d writeDialect) ColumnTypes(ctx context.Context, conn *sql.Conn, schema haul.Schema) ([]string, error) {
	if err := checkKeyless(ctx, conn, schema); err != nil {
		return nil, err
	}
	known, err := d.knownTypes(ctx, conn, schema)
	if err != nil {
		return nil, err
	}
	l, err := known.layOut(schema, nil, true)
	return l.spell(), err
}

// checkKeyless finds a refusal that preparing the statement would not draw.
func checkKeyless(ctx context.Context, conn *sql.Conn, schema haul.Schema) error {
	if slices.ContainsFunc(schema, func(c haul.Column) bool { return c.Key > 0 }) {
		return nil
	}
	found, err := sqlcore.LookUp(ctx, conn, "SHOW VARIABLES WHERE Value = 'ON' AND "+
		"Variable_name IN ('sql_require_primary_key', 'innodb_force_primary_key', 'sql_generate_invisible_primary_key')")
	if len(found) == 1 && !strings.Contains(found[0]["Variable_name"], "generate") {
		return fmt.Errorf("the server has %s on, and the source does not give a primary key: create the table yourself", found[0]["Variable_name"])
	}
	return err
}

// DryRun prepares the statement, for which the server checks its privileges, except TRUNCATE's.
func (d writeDialect) DryRun(ctx context.Context, conn *sql.Conn, statement string) error {
	prepared, err := conn.PrepareContext(ctx, statement)
	if err == nil {
		return prepared.Close()
	}
	switch errorNumber(err) {
	case errDatabaseAccess, errTableAccess, errColumnAccess, errSyntax:
		return err
	}
	if d.Answered(err) {
		return nil
	}
	return err
}

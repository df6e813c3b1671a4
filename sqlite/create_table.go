package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
	"github.com/rowhaul/haul/internal/store/statements"
	"github.com/rowhaul/haul/record"
)

var _ sqlcore.Builder = writeDialect{}

var (
	collateClause = regexp.MustCompile(`(?i)^COLLATE (?:binary|nocase|rtrim)$`)
	tableOptions  = regexp.MustCompile(`^(?:STRICT|WITHOUT ROWID)(?: ?, ?(?:STRICT|WITHOUT ROWID))?$`)
)

func (writeDialect) Defining() sqlcore.Defining {
	return sqlcore.Defining{
		Store: "sqlite", Atomic: true, BareNames: true, Caseless: true,
		Refuses: func(err error) bool {
			return resultCode(err) == sqlite3.SQLITE_ERROR || resultCode(err) == sqlite3.SQLITE_CONSTRAINT
		},
	}
}

// Create declares the foreign keys, as no later statement can. They bind only the sessions that turn them on.
func (d writeDialect) Create(ctx context.Context, ddl *sqlcore.DDL, b *sqlcore.Blueprint) error {
	var enforced bool
	if err := ddl.Conn.QueryRowContext(ctx, "SELECT foreign_keys FROM pragma_foreign_keys").Scan(&enforced); err != nil {
		return err
	}
	if enforced && len(b.Parents) > 0 {
		b.Parents = nil
		ddl.LeftOut("its foreign keys", errors.New("the session enforces them, and would refuse the rows that come before their parents"))
	}
	types, err := d.ColumnTypes(ctx, ddl.Conn, b.Schema)
	if err != nil {
		return err
	}
	switch at, refusal, err := ddl.First(ctx, create(b, types, true), create(b, types, false)); at {
	case -1:
		return cmp.Or(err, refusal)
	case 1:
		ddl.LeftOut("its defaults, checks and expressions", refusal)
	}
	ddl.Report(b)
	waits := b.Large() && slices.ContainsFunc(b.Indexes, late)
	if err := addIndexes(ctx, ddl, b, func(i record.Index) bool { return !i.Constraint && (!waits || !late(i)) }); err != nil || !waits {
		return err
	}
	return ddl.Must(ctx, indexForms(b, "CREATE INDEX ", sqlcore.UnfinishedMark+"_"+b.Name, "("+quote(b.Schema[0].Name)+") WHERE 0")...)
}

func late(index record.Index) bool { return !index.Unique }

func create(b *sqlcore.Blueprint, types []string, whole bool) string {
	var lines, keys []string
	var options string
	// A column of another type is not the source's, and would break STRICT.
	if whole && b.Own && tableOptions.MatchString(b.Source.Definition) && !b.Source.Transformed && !b.Source.Merged {
		options = " " + b.Source.Definition
		if len(b.Primary.Columns) == 0 && options != " STRICT" || slices.ContainsFunc(b.Schema, func(c haul.Column) bool { return c.Native.Column == "" }) {
			options = ""
		}
	}
	if len(b.Primary.Columns) > 0 {
		keys = []string{"PRIMARY KEY " + cmp.Or(bracket(b.Primary.Definition), b.Parts(b.Primary, nil))}
	}
	for i, c := range b.Schema {
		declared := types[i]
		if strings.Contains(options, "STRICT") {
			declared = cmp.Or(declared, "ANY")
		}
		line := defineColumn(b, i, declared, whole)
		if whole && c.Key > 0 && slices.Contains(b.Details[i].Clauses, "AUTOINCREMENT") {
			line, keys = line+" PRIMARY KEY AUTOINCREMENT", nil
		}
		lines = append(lines, line)
	}
	for _, index := range b.Indexes {
		if index.Constraint {
			keys = append(keys, "UNIQUE "+cmp.Or(bracket(index.Definition), b.Parts(index, nil)))
		}
	}
	for _, key := range b.Parents {
		parts, _ := sqlcore.ParseName(key.Parent)
		key.Parent = quote(parts[len(parts)-1])
		keys = append(keys, b.ForeignKey(key))
	}
	for _, check := range b.Checks {
		if whole && check.Name != "" {
			keys = append(keys, "CONSTRAINT "+quote(check.Name)+" CHECK ("+check.Condition+")")
		} else if whole {
			keys = append(keys, "CHECK ("+check.Condition+")")
		}
	}
	return "CREATE TABLE " + b.SQL + sqlcore.Body(append(lines, keys...)) + options
}

// bracket returns a definition that begins as that of an index must.
func bracket(definition string) string {
	if !strings.HasPrefix(definition, "(") {
		return ""
	}
	return definition
}

func defineColumn(b *sqlcore.Blueprint, at int, declared string, whole bool) string {
	c, detail := b.Schema[at], b.Details[at]
	text := strings.TrimSpace(quote(c.Name) + " " + declared)
	if c.NotNull || c.Key > 0 {
		text += " NOT NULL"
	}
	for _, clause := range detail.Clauses {
		if collateClause.MatchString(clause) {
			text += " " + clause
		}
	}
	switch term, rest := statements.SQLite.Phrase(detail.Default).Term(); {
	case !whole:
	case detail.Generated != "":
		text += " GENERATED ALWAYS AS (" + detail.Generated + ")" + map[bool]string{true: " STORED"}[detail.Stored]
	case detail.Default != "" && rest.String() == "" && oneValue.MatchString(term.String()):
		text += " DEFAULT " + detail.Default // in brackets, a word would be a column and not text
	case detail.Default != "":
		text += " DEFAULT (" + detail.Default + ")"
	case detail.Now && c.Kind == haul.KindInstant:
		text += " DEFAULT (datetime('now') || 'Z')"
	case detail.Now:
		text += " DEFAULT (datetime('now', 'localtime'))"
	case detail.Literal.IsNull():
	case c.Kind == haul.KindBool || c.Kind == haul.KindLong:
		text += " DEFAULT " + detail.Literal.String()
	default:
		text += " DEFAULT " + textLiteral(detail.Literal.String())
	}
	return text
}

var oneValue = regexp.MustCompile(`^(?:[-+]?[\w.]+|[xX]?'(?:[^']|'')*'|"(?:[^"]|"")*")$`)

func addIndexes(ctx context.Context, ddl *sqlcore.DDL, b *sqlcore.Blueprint, wanted func(record.Index) bool) error {
	for _, index := range b.Indexes {
		if !wanted(index) {
			continue
		}
		verb, name := "CREATE INDEX ", index.Name
		if index.Unique {
			verb = "CREATE UNIQUE INDEX "
		}
		if !b.Namesake || name == "" || strings.HasPrefix(name, "sqlite_") {
			name = b.Name + "_" + cmp.Or(strings.Join(index.Columns, "_"), "expr") + "_idx"
		}
		if err := ddl.Try(ctx, sqlcore.IndexTitle(index), indexForms(b, verb, name, cmp.Or(bracket(index.Definition), b.Parts(index, nil)))...); err != nil {
			return err
		}
	}
	return nil
}

// indexForms has other names to fall back on, since all of a database's tables and indexes share theirs.
func indexForms(b *sqlcore.Blueprint, verb, name, definition string) (forms []string) {
	parts, _ := sqlcore.ParseName(b.SQL)
	for n := range len(b.Indexes) + 3 {
		parts[len(parts)-1] = name + strings.TrimPrefix(fmt.Sprint(n), "0")
		forms = append(forms, verb+sqlcore.Join(parts, ".", quote)+" ON "+quote(b.Name)+" "+definition)
	}
	return forms
}

// Finish is one transaction, so a run that is cut off has added nothing.
func (writeDialect) Finish(ctx context.Context, ddl *sqlcore.DDL, b *sqlcore.Blueprint, table sqlcore.Table) error {
	database, _, err := locate(ctx, ddl.Conn, table.SQL)
	if err != nil {
		return err
	}
	marks, err := sqlcore.LookUp(ctx, ddl.Conn, "SELECT name FROM pragma_index_list(?, ?) WHERE name GLOB ?", b.Name, database, sqlcore.UnfinishedMark+"*")
	if len(marks) == 0 {
		return err
	}
	if err := addIndexes(ctx, ddl, b, late); err != nil {
		return err
	}
	return ddl.Must(ctx, "DROP INDEX "+quote(database)+"."+quote(marks[0]["name"]))
}

// Holds gives no sizes but the digits of a second: no type keeps a value out for its size.
func (writeDialect) Holds(_ context.Context, _ *sql.Conn, c sqlcore.Column, _ bool) (haul.Column, []string, error) {
	held := columnOf(c.Name, c.Type)
	if held.Kind == haul.KindDecimal {
		held.Precision, held.Scale = 0, 0
	}
	return held, nil, nil
}

func (d writeDialect) Additions(ctx context.Context, conn *sql.Conn, b *sqlcore.Blueprint) (all [][]string, _ error) {
	types, err := d.ColumnTypes(ctx, conn, b.Schema)
	for i, declared := range types {
		add := "ALTER TABLE " + b.SQL + " ADD COLUMN "
		whole := add + defineColumn(b, i, declared, true)
		b.Schema[i].NotNull = false
		all = append(all, []string{whole, add + defineColumn(b, i, declared, false)})
	}
	return all, err
}

func (writeDialect) Widen(_ context.Context, _ *sql.Conn, table sqlcore.Table, all []sqlcore.Widening) error {
	for i, w := range all {
		if w.Relax {
			all[i].Statements = []string{"ALTER TABLE " + table.SQL + " ALTER COLUMN " + quote(w.Name) + " DROP NOT NULL"}
		}
	}
	return nil
}

// Respell returns the program that the expression compiles to.
func (writeDialect) Respell(ctx context.Context, conn *sql.Conn, table sqlcore.Table, _ sqlcore.Column, expression string) (string, error) {
	program, err := sqlcore.LookUp(ctx, conn, "EXPLAIN SELECT ("+expression+") FROM "+table.SQL)
	return sqlcore.Join(program, "\n", func(step map[string]string) string {
		return strings.Join([]string{step["opcode"], step["p1"], step["p2"], step["p3"], step["p4"], step["p5"]}, " ")
	}), err
}

func (writeDialect) Regenerate(_ *sql.Conn, table sqlcore.Table, c sqlcore.Column, _ bool, _ string) string {
	return fmt.Sprintf("ALTER TABLE %s DROP COLUMN %s; ALTER TABLE %[1]s ADD COLUMN %[2]s %[3]s", table.SQL, quote(c.Name), nativeType(c.Type))
}

func (writeDialect) Rekey(sqlcore.Table, string, []string) string { return "" }

// Advance is never called, as the rowid follows the rows.
func (writeDialect) Advance(context.Context, *sql.Conn, sqlcore.Table, sqlcore.Column) (string, error) {
	return "", nil
}

package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
	"github.com/rowhaul/haul/internal/store/statements"
	"github.com/rowhaul/haul/record"
)

var (
	_ sqlcore.Builder   = writeDialect{}
	_ sqlcore.TypeMaker = writeDialect{}
)

// maxIndexBytes is about the longest entry of a B-tree.
const maxIndexBytes = 2700

var (
	// forbidden matches the functions that draw from a sequence, run a statement, or reach into the server.
	forbidden = regexp.MustCompile(`^(?:(?:next|curr|last|set)val|set_config|(?:query|cursor|table|schema|database)_to_xml\w*|ts_stat|ts_rewrite|` +
		`dblink\w*|crosstab\d?|connectby|xpath_table|lo_\w+|lo(?:read|write)|pg_\w+)$`)
	identityClause = regexp.MustCompile(`^GENERATED (?:ALWAYS|BY DEFAULT) AS IDENTITY(?: \(START WITH \d+ INCREMENT BY \d+\))?$`)
	collateClause  = regexp.MustCompile(`^COLLATE (?:\w+|"[^"\x00]+")$`)
	serialTypes    = map[string]string{"smallint": "smallserial", "integer": "serial", "bigint": "bigserial"}
)

func (writeDialect) Defining() sqlcore.Defining {
	return sqlcore.Defining{
		Store: "postgres", Atomic: true, BareNames: true, Enter: "SET LOCAL standard_conforming_strings = on", Forbids: forbidden.MatchString,
		Refuses: func(err error) bool {
			code := errorCode(err)
			return code != "" && slices.Contains([]string{"0A", classData, classConstraint, "3F", "42", classLimit}, code[:2])
		},
	}
}

// Create takes a step for each part, so that one which the server refuses costs no other.
func (d writeDialect) Create(ctx context.Context, ddl *sqlcore.DDL, b *sqlcore.Blueprint) error {
	if err := d.MakeTypes(ctx, ddl, b); err != nil {
		return err
	}
	types, err := d.ColumnTypes(ctx, ddl.Conn, b.Schema)
	if err != nil {
		return err
	}
	if err := createColumns(ctx, ddl, b, types); err != nil {
		return err
	}
	alter := "ALTER TABLE " + b.SQL + " "
	for i, c := range b.Schema {
		column := alter + "ALTER " + quote(c.Name)
		if b.Details[i].Serial && serialTypes[types[i]] == "" && c.Kind == haul.KindDecimal {
			err = ddl.Must(ctx, column+" TYPE "+types[i])
		}
		if err == nil && b.Details[i].Serial && !c.NotNull && c.Key == 0 {
			err = ddl.Must(ctx, column+" DROP NOT NULL")
		}
		if values := defaults(b, i); err == nil && len(values) > 0 {
			err = ddl.Try(ctx, "the default of the column "+c.Name, prefixed(column+" SET DEFAULT ", values)...)
		}
		if err == nil && c.Comment != "" {
			err = ddl.Try(ctx, "the comment on the column "+c.Name, columnComment(b, c))
		}
		if err != nil {
			return err
		}
		if b.Own && c.Native.Column != "" && c.Native.Type != "" && types[i] != c.Native.Type && !objectName.MatchString(c.Native.Type) {
			ddl.LeftOut("the type of the column "+c.Name, errors.New("the database has no such type as "+c.Native.Type))
		}
	}
	for _, check := range b.Checks {
		if err := ddl.Try(ctx, "the check "+check.Name, alter+"ADD CONSTRAINT "+quote(check.Name)+" CHECK ("+check.Condition+")"); err != nil {
			return err
		}
	}
	comment, waits := b.Source.Comment, unfinished(b)
	if waits {
		comment = sqlcore.UnfinishedMark
	}
	ddl.Report(b)
	if err := addIndexes(ctx, ddl, b, func(i record.Index) bool { return !waits || !late(b, i) }); err != nil || comment == "" {
		return err
	}
	return ddl.Try(ctx, "its comment", "COMMENT ON TABLE "+b.SQL+" IS "+commentLiteral(comment))
}

func commentLiteral(text string) string { return literal(strings.ReplaceAll(text, "\x00", "")) }

func columnComment(b *sqlcore.Blueprint, c haul.Column) string {
	return "COMMENT ON COLUMN " + b.SQL + "." + quote(c.Name) + " IS " + commentLiteral(c.Comment)
}

func prefixed(prefix string, texts []string) (all []string) {
	for _, text := range texts {
		all = append(all, prefix+text)
	}
	return all
}

func createColumns(ctx context.Context, ddl *sqlcore.DDL, b *sqlcore.Blueprint, types []string) error {
	var whole, plain []string
	for i, c := range b.Schema {
		whole, plain = append(whole, defineColumn(ddl.Conn, b, i, types[i], true)), append(plain, defineColumn(ddl.Conn, b, i, types[i], false))
		if b.Details[i].Serial || c.NotNull || c.Key > 0 {
			whole[i], plain[i] = whole[i]+" NOT NULL", plain[i]+" NOT NULL"
		}
	}
	create := func(lines []string, key ...string) string {
		if len(b.Primary.Columns) == 0 {
			key = nil
		}
		return "CREATE TABLE " + b.SQL + sqlcore.Body(slices.Concat(lines, key))
	}
	plainKey := "PRIMARY KEY " + b.Parts(b.Primary, nil)
	key := cmp.Or(constraintOf(b, b.Primary), plainKey)
	at, refusal, err := ddl.First(ctx, create(whole, named(b, b.Primary.Name)+key), create(whole, key), create(whole, plainKey), create(plain, plainKey))
	switch at {
	case -1:
		return cmp.Or(err, refusal)
	case 3:
		ddl.LeftOut("its collations and generated columns", refusal)
	}
	return nil
}

// defineColumn gives a numbered column a sequence of its own. One of MySQL's unsigned BIGINTs begins as a bigserial.
func defineColumn(conn *sql.Conn, b *sqlcore.Blueprint, at int, declared string, whole bool) string {
	c, detail := b.Schema[at], b.Details[at]
	var identity, rest string
	for _, clause := range detail.Clauses {
		if identityClause.MatchString(clause) {
			identity = clause
		} else if whole && collateClause.MatchString(clause) {
			rest = " " + clause
		}
	}
	switch serial := serialTypes[declared]; {
	case whole && detail.Generated != "":
		rest += " GENERATED ALWAYS AS (" + detail.Generated + ")"
		if detail.Stored || before(conn, "18") {
			rest += " STORED"
		}
	case !detail.Serial:
	case c.Kind == haul.KindDecimal:
		declared = "bigserial"
	case serial == "":
	case before(conn, "10") || b.Own && identity == "" || !c.NotNull && c.Key == 0:
		declared = serial
	case c.Key == 0 && b.Mode == Update && identity != "": // it could not set one that is always generated
		rest = " " + strings.Replace(identity, "ALWAYS", "BY DEFAULT", 1)
	default:
		rest = " " + cmp.Or(identity, "GENERATED BY DEFAULT AS IDENTITY")
	}
	return quote(c.Name) + " " + declared + rest
}

// defaults returns the ways to spell a column's, best first.
func defaults(b *sqlcore.Blueprint, at int) (values []string) {
	switch detail := b.Details[at]; {
	case detail.Default != "":
		if values = []string{detail.Default}; !detail.Literal.IsNull() {
			values = append(values, literal(detail.Literal.String())) // its type may be missing
		}
	case detail.Now:
		values = []string{"CURRENT_TIMESTAMP"}
	case !detail.Literal.IsNull():
		values = []string{literal(detail.Literal.String())}
	}
	return values
}

// named keeps a constraint's name only for a table of the same name, since all of a schema's indexes share their names.
func named(b *sqlcore.Blueprint, name string) string {
	if !b.Namesake || name == "" {
		return ""
	}
	return "CONSTRAINT " + quote(name) + " "
}

// constraintOf returns an index's own definition, if that is a key or an exclusion. An upsert cannot use a key that is deferrable.
func constraintOf(b *sqlcore.Blueprint, index record.Index) string {
	definition := statements.PostgreSQL.Phrase(index.Definition)
	if !definition.Begins("primary", "unique", "exclude") || definition.Begins("primary") != index.Primary {
		return ""
	}
	if b.Mode != Insert {
		definition, _, _ = definition.Cut("deferrable")
	}
	return definition.String()
}

// overlong reports whether a row from another store may be too long for a B-tree.
func overlong(b *sqlcore.Blueprint, index record.Index) bool {
	var size int64
	for _, name := range index.Columns {
		if c := b.Schema[b.Schema.Index(name)]; c.Kind == haul.KindString || c.Kind == haul.KindBytes {
			size += 4 * cmp.Or(c.Length, maxIndexBytes)
		}
	}
	return index.Definition == "" && size > maxIndexBytes
}

// late reports whether an index of an unfinished table follows the load. That does not depend on the source's size, which
// may have changed when another run finishes the table. An index that may refuse a row is late, to make way for another kind.
func late(b *sqlcore.Blueprint, index record.Index) bool {
	return overlong(b, index) || !index.Unique && !index.Constraint
}

// unfinished reports whether anything is to follow the load.
func unfinished(b *sqlcore.Blueprint) bool {
	return len(b.Parents) > 0 || slices.ContainsFunc(b.Indexes, func(i record.Index) bool { return overlong(b, i) || b.Large() && late(b, i) })
}

func addIndexes(ctx context.Context, ddl *sqlcore.DDL, b *sqlcore.Blueprint, wanted func(record.Index) bool) error {
	for _, index := range b.Indexes {
		if !wanted(index) {
			continue
		}
		if err := ddl.Try(ctx, sqlcore.IndexTitle(index), indexForms(b, index)...); err != nil {
			return err
		}
	}
	return nil
}

func indexForms(b *sqlcore.Blueprint, index record.Index) (forms []string) {
	if constraint := constraintOf(b, index); constraint != "" {
		return prefixed("ALTER TABLE "+b.SQL+" ADD ", []string{named(b, index.Name) + constraint, constraint})
	}
	create := "CREATE INDEX "
	if index.Unique {
		create = "CREATE UNIQUE INDEX "
	}
	if strings.HasPrefix(index.Definition, "USING ") {
		if b.Namesake && index.Name != "" {
			forms = []string{create + quote(index.Name) + " ON " + b.SQL + " " + index.Definition}
		}
		return append(forms, create+"ON "+b.SQL+" "+index.Definition)
	}
	if index.Columns == nil {
		return nil
	}
	// MySQL has indexed only a prefix where the values are long.
	if long := overlong(b, index); !long || !index.Partial || index.Unique {
		forms = []string{create + "ON " + b.SQL + " " + b.Parts(index, nil)}
	}
	if overlong(b, index) {
		forms = append(forms, "CREATE INDEX ON "+b.SQL+" USING hash ("+quote(index.Columns[0])+")")
	}
	return forms
}

// Finish is one transaction, so a run that is cut off has added nothing.
func (writeDialect) Finish(ctx context.Context, ddl *sqlcore.DDL, b *sqlcore.Blueprint, table sqlcore.Table) error {
	// The lock waits for a run that was killed, and whose server may yet commit.
	if err := ddl.Must(ctx, "LOCK TABLE "+table.SQL+" IN SHARE ROW EXCLUSIVE MODE"); err != nil {
		return err
	}
	var comment sql.NullString
	err := ddl.Conn.QueryRowContext(ctx, "SELECT obj_description("+relation(table.SQL)+", 'pg_class')").Scan(&comment)
	if err != nil || comment.String != sqlcore.UnfinishedMark {
		return err
	}
	if err := addIndexes(ctx, ddl, b, func(i record.Index) bool { return late(b, i) }); err != nil {
		return err
	}
	for _, key := range b.Parents {
		forms := prefixed("ALTER TABLE "+table.SQL+" ADD ", []string{named(b, key.Name) + b.ForeignKey(key), b.ForeignKey(key)})
		if err := ddl.Try(ctx, "the foreign key to "+key.Parent, forms...); err != nil {
			return err
		}
	}
	return ddl.Try(ctx, "its comment", fmt.Sprintf("COMMENT ON TABLE %s IS %s", table.SQL, commentLiteral(b.Source.Comment)))
}

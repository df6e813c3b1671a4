package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
	"github.com/rowhaul/haul/record"
)

var _ sqlcore.Builder = writeDialect{}

// troubles are the errors that say nothing of a definition: of files, space and memory.
var troubles = []uint16{3, 14, 1004, 1021, 1024, 1026, 1030, 1037, 1038, 1041, 1114, 1290, 1799, 1836, 1878}

func (writeDialect) Defining() sqlcore.Defining {
	return sqlcore.Defining{
		Store: "mysql", Caseless: true,
		// With the checks on, adding a foreign key copies the table. Finish looks for orphans itself.
		Enter:   "SET sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION', foreign_key_checks = 0",
		Refuses: func(err error) bool { return refused(err) && !slices.Contains(troubles, errorNumber(err)) },
		Forbids: func(function string) bool { return slices.Contains([]string{"nextval", "lastval", "setval"}, function) },
	}
}

// A table that the server refuses is tried again with less.
type fidelity int

const (
	whole fidelity = iota
	withoutExpressions
	typesOnly
)

var (
	columnClause = regexp.MustCompile(`(?i)^(?:on update current_timestamp(?:\(\d?\))?|srid \d+|invisible)$`)
	tableOptions = regexp.MustCompile(`^CHARSET=(\w+)(?: COLLATE=(\w+))?$`)
	// plainDefault is one that every release takes, as it is no expression.
	plainDefault = regexp.MustCompile(`(?is)^(?:b?'.*'|[-\w.+]+|current_timestamp\(\d?\))$`)
)

// draft spells a blueprint for one server.
type draft struct {
	*sqlcore.Blueprint
	layout
	known   *nativeTypes
	mariaDB bool
	// folds means that two instants may have one DATETIME.
	folds bool
}

func (d writeDialect) draft(ctx context.Context, ddl *sqlcore.DDL, b *sqlcore.Blueprint, keyed bool) (*draft, error) {
	known, err := d.knownTypes(ctx, ddl.Conn, b.Schema)
	if err != nil {
		return nil, err
	}
	t := &draft{Blueprint: b, known: known, mariaDB: strings.Contains(d.servers.of(ddl.Conn).Version, "MariaDB"), folds: goesBack(d.env.Zone)}
	t.layout, err = known.layOut(b.Schema, b, keyed || b.Mode != Insert)
	for i, declared := range t.types {
		if c := b.Schema[i]; t.folds && c.Key > 0 && c.Kind == haul.KindInstant && !declared.own {
			t.types[i].name = fmt.Sprintf("TIMESTAMP(%d)", sqlcore.SecondDigits(c))
		}
	}
	return t, err
}

// goesBack reports whether a zone's clocks have changed in this century, or will.
func goesBack(zone *time.Location) bool {
	_, end := time.Date(2000, 1, 1, 0, 0, 0, 0, zone).ZoneBounds()
	return !end.IsZero() && end.Year() < 2038
}

func (d writeDialect) Create(ctx context.Context, ddl *sqlcore.DDL, b *sqlcore.Blueprint) error {
	t, err := d.draft(ctx, ddl, b, false)
	if err != nil {
		return err
	}
	plain, err := d.draft(ctx, ddl, b, true)
	if err != nil {
		return err
	}
	late := len(b.Parents) > 0 || b.Large() && slices.ContainsFunc(t.indexes(), func(i newIndex) bool { return !i.early })
	if late {
		if err := sqlcore.Exec(ctx, ddl.Conn, "ALTER TABLE "+b.SQL); d.Denied(err) {
			if late = false; len(b.Parents) > 0 {
				ddl.LeftOut("its foreign keys", err)
			}
		} else if err != nil && !d.Answered(err) {
			return err
		}
	}
	// The catalogue has shown a TIMESTAMP's default in the reader's zone.
	if slices.ContainsFunc(b.Schema, func(c haul.Column) bool {
		return c.Kind == haul.KindInstant && !c.Zoned && strings.HasPrefix(c.Native.Default, "'")
	}) {
		if err := sqlcore.Exec(ctx, ddl.Conn, "SET time_zone = '+00:00'"); err != nil {
			return err
		}
	}
	at, refusal, err := ddl.First(ctx, t.create(whole, late), t.create(withoutExpressions, late), plain.create(typesOnly, true))
	switch fidelity(at) {
	case whole:
	case withoutExpressions:
		ddl.LeftOut("its checks and expressions", refusal)
	case typesOnly:
		ddl.LeftOut("its defaults, numbering, checks and expressions", refusal)
	default:
		return cmp.Or(err, refusal)
	}
	ddl.Report(b)
	return nil
}

func (t *draft) create(level fidelity, late bool) string {
	var lines []string
	indexes := t.indexes()
	options, inherited := t.options()
	for i := range t.Schema {
		lines = append(lines, t.column(i, level, inherited, t.numbers(i, indexes)))
	}
	switch {
	case len(t.Primary.Columns) == 0 || t.longKey:
	case t.Primary.Definition != "" && level != typesOnly:
		lines = append(lines, "PRIMARY KEY "+t.Primary.Definition)
	default:
		lines = append(lines, "PRIMARY KEY "+t.Parts(t.Primary, nil))
	}
	for _, index := range indexes {
		switch {
		case level == typesOnly, late && t.Large() && !index.early:
		case level == whole:
			lines = append(lines, index.forms[0])
		case index.plain != "":
			lines = append(lines, index.plain)
		}
	}
	for _, check := range t.Checks {
		if level == whole && check.Column == "" {
			lines = append(lines, t.constraint(check.Name)+"CHECK ("+check.Condition+")")
		}
	}
	comment := t.Source.Comment
	if late {
		comment = sqlcore.UnfinishedMark
	}
	if comment != "" {
		options += " COMMENT=" + commentLiteral(comment, maxTableComment)
	}
	return "CREATE TABLE " + t.SQL + sqlcore.Body(lines) + options
}

// constraint names one only in a table of the same name, since all of a database's share their names.
func (t *draft) constraint(name string) string {
	if !t.Namesake || name == "" || checkName(name) != nil {
		return ""
	}
	return "CONSTRAINT " + quote(name) + " "
}

// options returns the table's character set, and the clause that its columns then need not repeat.
func (t *draft) options() (options, inherited string) {
	match := tableOptions.FindStringSubmatch(t.Source.Definition)
	switch {
	case !t.Own || match == nil || t.known.widths[match[1]] == 0:
		return "", ""
	case !t.known.known[match[2]]:
		return " DEFAULT CHARSET=" + match[1], ""
	}
	return " DEFAULT " + match[0], fmt.Sprintf(" CHARACTER SET %s COLLATE %s", match[1], match[2])
}

// numbers reports whether a column can be the AUTO_INCREMENT one, which must lead a key.
func (t *draft) numbers(at int, indexes []newIndex) bool {
	can := func(i int) bool {
		c := t.Schema[i]
		leads := c.Key == 1 && !t.longKey || slices.ContainsFunc(indexes, func(index newIndex) bool { return index.leader == c.Name })
		return t.Details[i].Serial && c.NotNull && leads && (c.Kind == haul.KindLong || strings.HasPrefix(t.types[i].name, "bigint"))
	}
	for i := range at {
		if can(i) {
			return false
		}
	}
	return can(at)
}

func (t *draft) column(at int, level fidelity, inherited string, numbers bool) string {
	c, detail, declared := t.Schema[at], t.Details[at], t.types[at]
	if declared.charset == inherited {
		declared.charset = ""
	}
	text := quote(c.Name) + " " + declared.String()
	if level == typesOnly {
		return text + sqlcore.Nullability(c)
	}
	switch generated := detail.Generated != "" && level == whole; {
	case generated:
		text += " GENERATED ALWAYS AS (" + detail.Generated + ") " + map[bool]string{true: "STORED", false: "VIRTUAL"}[detail.Stored]
		if c.NotNull && !t.mariaDB {
			text += " NOT NULL"
		}
	case numbers:
		text += " NOT NULL AUTO_INCREMENT"
	default:
		text += sqlcore.Nullability(c) + t.defaultOf(at, level)
	}
	for _, clause := range detail.Clauses {
		if columnClause.MatchString(clause) && (!t.mariaDB || !strings.HasPrefix(clause, "SRID")) {
			text += " " + clause
		}
	}
	if c.Comment != "" {
		text += " COMMENT " + commentLiteral(c.Comment, maxColumnComment)
	}
	for _, check := range t.Checks {
		// MySQL's own test of JSON refuses some of MariaDB's documents.
		if level == whole && check.Column == c.Name && (t.mariaDB || !strings.HasPrefix(check.Condition, "json_valid(")) {
			text += " CHECK (" + check.Condition + ")"
		}
	}
	return text
}

func (t *draft) defaultOf(at int, level fidelity) string {
	c, detail, declared := t.Schema[at], t.Details[at], t.types[at]
	value := detail.Default
	switch {
	case value != "" && declared.own:
	case detail.Now:
		return fmt.Sprintf(" DEFAULT CURRENT_TIMESTAMP(%d)", parseType(declared.name).size)
	case detail.Literal.IsNull():
		return ""
	case c.Kind == haul.KindBool:
		value = strings.ToUpper(detail.Literal.String())
	default:
		value = stringLiteral(detail.Literal.String())
	}
	switch isPlain := plainDefault.MatchString(value); {
	case isPlain && (t.mariaDB || !declared.long() && !declared.opaque):
		return " DEFAULT " + value
	case level != whole:
		return ""
	case strings.HasPrefix(value, "("):
		return " DEFAULT " + value
	}
	return " DEFAULT (" + value + ")"
}

const maxColumnComment, maxTableComment = 1024, 2048

// commentLiteral keeps to what the catalogue can hold.
func commentLiteral(text string, most int) string {
	runes := []rune(strings.Map(func(r rune) rune {
		if r > 0xffff {
			return '?'
		}
		return r
	}, text))
	return stringLiteral(string(runes[:min(len(runes), most)]))
}

// Finish adds all that is missing in one statement if it can, so that the table is read once.
func (d writeDialect) Finish(ctx context.Context, ddl *sqlcore.DDL, b *sqlcore.Blueprint, table sqlcore.Table) error {
	t, err := d.draft(ctx, ddl, b, false)
	if err != nil {
		return err
	}
	var missing []addition
	for _, index := range t.indexes() {
		if !slices.ContainsFunc(table.Indexes, func(has sqlcore.Index) bool { return strings.EqualFold(has.Name, index.name) }) {
			missing = append(missing, index.addition)
		}
	}
	keys, err := t.foreignKeys(ctx, ddl, table)
	if err != nil {
		return err
	}
	missing = append(missing, keys...)
	alter, last := "ALTER TABLE "+table.SQL+" ", "COMMENT="+commentLiteral(b.Source.Comment, maxTableComment)
	if at, _, err := ddl.First(ctx, alter+sqlcore.Join(missing, "", func(a addition) string { return "ADD " + a.forms[0] + ", " })+last); at == 0 || err != nil {
		return err
	}
	for _, a := range missing {
		for i, form := range a.forms {
			a.forms[i] = alter + "ADD " + form
		}
		if err := ddl.Try(ctx, a.what, a.forms...); err != nil {
			return err
		}
	}
	return ddl.Try(ctx, "its comment", alter+last)
}

var errOrphans = errors.New("some of the rows have no parent")

// foreignKeys returns those that the table lacks, and that its rows obey.
func (t *draft) foreignKeys(ctx context.Context, ddl *sqlcore.DDL, table sqlcore.Table) (missing []addition, _ error) {
	if len(t.Parents) == 0 {
		return nil, nil
	}
	var has haul.Table
	lines, options, err := showDefinition(ctx, ddl.Conn, table.SQL)
	if err != nil {
		return nil, err
	}
	readDefinition(&has, lines, options)
	for _, key := range t.Parents {
		if slices.ContainsFunc(has.Parents, func(k record.ForeignKey) bool { return slices.Equal(k.Columns, key.Columns) }) {
			continue
		}
		what := "the foreign key to " + key.Parent
		if t.Own && slices.ContainsFunc(key.Columns, func(name string) bool { // the server may lack the source's collation
			made, _ := table.Column(name)
			source := t.Schema[t.Schema.Index(name)].Collation
			return isLoose(source) && made.Collation != source
		}) {
			ddl.LeftOut(what, sqlcore.ErrComparesOtherwise)
			continue
		}
		var set, equal []string
		for i, name := range key.Columns {
			set, equal = append(set, "c."+quote(name)+" IS NOT NULL"), append(equal, "p."+quote(key.References[i])+" = c."+quote(name))
		}
		orphans, err := sqlcore.LookUp(ctx, ddl.Conn, fmt.Sprintf("SELECT 1 FROM %s c WHERE %s AND NOT EXISTS (SELECT 1 FROM %s p WHERE %s) LIMIT 1",
			table.SQL, strings.Join(set, " AND "), key.Parent, strings.Join(equal, " AND ")))
		switch {
		case unlessRefused(err) != nil:
			return nil, err
		case err != nil || len(orphans) > 0:
			ddl.LeftOut(what, cmp.Or(err, errOrphans))
			continue
		}
		key.Deferrable, key.Deferred, key.MatchFull = false, false, false
		key.OnDelete, key.OnUpdate = strings.TrimPrefix(key.OnDelete, "SET DEFAULT"), strings.TrimPrefix(key.OnUpdate, "SET DEFAULT") // InnoDB has none
		missing = append(missing, addition{what, []string{t.constraint(key.Name) + t.ForeignKey(key), t.ForeignKey(key)}})
	}
	return missing, nil
}

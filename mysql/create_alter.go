package mysql

import (
	"context"
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
	"github.com/rowhaul/haul/internal/store/statements"
)

func (d writeDialect) Holds(_ context.Context, _ *sql.Conn, c sqlcore.Column, _ bool) (haul.Column, []string, error) {
	t := parseType(c.Type)
	if t.name == "bit" || t.name == "year" || t.kind(false) == haul.KindDouble && t.size > 0 { // nothing wider means the same
		return haul.Column{Name: c.Name}, nil, nil
	}
	return t.column(c.Name, d.wallClock), sqlcore.ListedMembers(c.Type), nil
}

func (d writeDialect) Additions(ctx context.Context, conn *sql.Conn, b *sqlcore.Blueprint) (all [][]string, _ error) {
	t, err := d.draft(ctx, &sqlcore.DDL{Conn: conn}, b, false)
	if err != nil {
		return nil, err
	}
	for i, declared := range t.types {
		add := "ALTER TABLE " + b.SQL + " ADD COLUMN "
		forms := []string{add + t.column(i, whole, "", false)}
		if b.Schema[i].NotNull = false; declared.length > 0 { // the row may have no room
			t.types[i] = declared.resized(0)
			forms = append(forms, add+t.column(i, whole, "", false))
		}
		all = append(all, append(forms, add+t.column(i, typesOnly, "", false)))
	}
	return all, nil
}

// Widen repeats the rest of each column's definition, since MODIFY forgets what it is not told.
func (d writeDialect) Widen(ctx context.Context, conn *sql.Conn, table sqlcore.Table, all []sqlcore.Widening) error {
	lines, _, err := showDefinition(ctx, conn, table.SQL)
	for _, line := range lines {
		name, rest := line.Name()
		at := slices.IndexFunc(all, func(w sqlcore.Widening) bool { return w.Name == name })
		if at < 0 || !strings.HasPrefix(line.String(), "`") {
			continue
		}
		w := &all[at]
		old, rest := rest.Term()
		declared := old.String()
		// The catalogue shows ? for a member's character beyond U+FFFF.
		if strings.Contains(declared, "?") {
			continue
		}
		if wider := widerType(table, w); wider != "" {
			declared = wider
			rest, _ = rest.Skip("unsigned")
			rest, _ = rest.Skip("zerofill")
		} else if canList(w.Relisted) {
			declared = "set(" + sqlcore.Join(w.Relisted, ",", stringLiteral) + ")"
		} else if len(w.Members) > 0 && canList(w.Members) {
			declared = strings.TrimSuffix(declared, ")") + "," + sqlcore.Join(w.Members, ",", stringLiteral) + ")"
		} else if !w.Relax && !w.Recode {
			continue
		}
		if w.Recode {
			rest = recoded(rest, w.Collation)
		}
		if before, after, found := rest.Cut("not", "null"); found && w.Relax {
			rest = statements.MySQL.Phrase(before.String() + " NULL " + after.String())
		}
		others := rest.String()
		if before, after, found := rest.Cut("default"); found && blobType.MatchString(declared) && !strings.Contains(d.servers.of(conn).Version, "MariaDB") {
			if value, after := after.Term(); strings.HasPrefix(value.String(), "'") { // long text takes a default only as an expression
				others = fmt.Sprintf("%s DEFAULT (%s) %s", before, value, after)
			}
		}
		w.Statements = []string{"ALTER TABLE " + table.SQL + " MODIFY " + quote(name) + " " + strings.TrimSpace(declared+" "+strings.TrimSpace(others))}
	}
	return err
}

// recoded gives what follows a column's type the four-byte form of its collation.
func recoded(rest statements.Phrase, collation string) statements.Phrase {
	for _, clause := range [][]string{{"character", "set"}, {"collate"}} {
		if after, found := rest.Skip(clause...); found {
			_, rest = after.Name()
		}
	}
	_, rules, _ := strings.Cut(collation, "_")
	return statements.MySQL.Phrase("CHARACTER SET utf8mb4 COLLATE " + quote("utf8mb4_"+rules) + " " + rest.String())
}

// widerType is empty if there is none, or none that the table's indexes would take.
func widerType(table sqlcore.Table, w *sqlcore.Widening) string {
	old, wide := parseType(w.Type), w.Wide
	switch {
	case !w.Retype:
		return ""
	case wide.Kind == haul.KindString || wide.Kind == haul.KindBytes:
		return widerText(table, w)
	case w.Held.Kind == haul.KindDate:
		return fmt.Sprintf("datetime(%d)", wide.Scale)
	case wide.Kind > haul.KindDate:
		if wide.Scale = min(wide.Scale, 6); wide.Scale > old.size {
			return fmt.Sprintf("%s(%d)", old.name, wide.Scale)
		}
		return ""
	case wide.Kind == haul.KindDecimal && parseType(w.Source.Native.Type).name == "bigint" && w.Source.Kind == haul.KindDecimal && w.Held.Unsigned:
		return "bigint unsigned"
	case wide.Kind == haul.KindDecimal && wide.Precision == 0:
		if old.name == "decimal" && (old.size-old.scale > maxDecimalDigits-maxDecimalScale || old.size == maxDecimalDigits) {
			return ""
		}
	case wide.Kind == haul.KindDecimal && (wide.Precision > maxDecimalDigits || wide.Scale > maxDecimalScale):
		return ""
	}
	return strings.ToLower(fixedTypeOf(wide))
}

func widerText(table sqlcore.Table, w *sqlcore.Widening) string {
	width := func(c sqlcore.Column) int64 {
		if slices.Contains([]string{"", "latin1", "ascii"}, c.Charset) {
			return 1
		}
		return 4
	}
	length, sized, long := w.Wide.Length, "varchar", "text"
	if w.Wide.Kind == haul.KindBytes {
		sized, long = "varbinary", "blob" // a longer BINARY would pad the old values
	}
	from := parseType(w.Source.Native.Type).name
	fromBlob := w.Source.Native.Store == "mysql" && blobType.MatchString(from)
	declared := "long" + long
	switch {
	case fromBlob && strings.HasSuffix(from, long):
		declared, length = from, 0
	case length == 0 || blobType.MatchString(w.Type) || length*width(w.Column) > maxRowBytes:
		length = 0
	case from == "char" && parseType(w.Type).name == "char":
		declared = fmt.Sprintf("char(%d)", length)
	default:
		declared = fmt.Sprintf("%s(%d)", sized, length)
	}
	for _, index := range table.Indexes {
		size := length * width(w.Column)
		for _, name := range index.Columns {
			if other, _ := table.Column(name); name != w.Name {
				size += parseType(other.Type).column(name, false).Length * width(other)
			}
		}
		if slices.Contains(index.Columns, w.Name) && !index.Prefix && !blobType.MatchString(w.Type) && (length == 0 || size > maxKeyBytes) {
			return ""
		}
	}
	return declared
}

// introducer is what MySQL puts before a literal, and MariaDB does not.
var introducer = regexp.MustCompile(`\b_(?:utf8\w*|latin1|ascii)'`)

// Respell reads the note in which the optimizer gives a query back.
func (d writeDialect) Respell(ctx context.Context, conn *sql.Conn, table sqlcore.Table, _ sqlcore.Column, expression string) (string, error) {
	explain := "EXPLAIN FORMAT=TRADITIONAL"
	if strings.Contains(d.servers.of(conn).Version, "MariaDB") {
		explain = "EXPLAIN EXTENDED"
	}
	// A backslash would end a literal elsewhere in some modes.
	if strings.Contains(expression, `\'`) {
		return expression, nil
	}
	if _, err := sqlcore.LookUp(ctx, conn, fmt.Sprintf("%s SELECT (%s) AS e FROM %s", explain, introducer.ReplaceAllString(expression, "'"), table.SQL)); err != nil {
		return "", err
	}
	notes, err := sqlcore.LookUp(ctx, conn, "SHOW WARNINGS")
	for _, note := range notes {
		if note["Code"] == "1003" && strings.Contains(note["Message"], " AS `e` from ") { // a long one is cut
			return note["Message"], err
		}
	}
	return expression, err
}

func (writeDialect) Regenerate(_ *sql.Conn, table sqlcore.Table, c sqlcore.Column, stored bool, expression string) string {
	alter, column := "ALTER TABLE "+table.SQL, quote(c.Name)+" "+c.Type
	if c.Collation != "" {
		column += " COLLATE " + c.Collation
	}
	switch {
	case expression != "":
		return alter + " MODIFY " + column + " AS (" + expression + ") " + map[bool]string{true: "STORED", false: "VIRTUAL"}[stored]
	case stored:
		return alter + " MODIFY " + column
	}
	return alter + " DROP COLUMN " + quote(c.Name) + "; " + alter + " ADD COLUMN " + column
}

func (writeDialect) Rekey(table sqlcore.Table, _ string, columns []string) string {
	return "ALTER TABLE " + table.SQL + " DROP PRIMARY KEY, ADD PRIMARY KEY (" + sqlcore.Join(columns, ", ", quote) + ")"
}

// Advance is for MariaDB's sequences, whose SETVAL never goes back. AUTO_INCREMENT moves by itself.
func (writeDialect) Advance(ctx context.Context, conn *sql.Conn, table sqlcore.Table, c sqlcore.Column) (string, error) {
	statement := fmt.Sprintf("SELECT SETVAL(%s, the highest %s)", c.Sequence, quote(c.Name))
	var top sql.NullInt64
	err := conn.QueryRowContext(ctx, fmt.Sprintf("SELECT MAX(CAST(%s AS SIGNED)) FROM %s", quote(c.Name), table.SQL)).Scan(&top)
	if err != nil || !top.Valid {
		return statement, err
	}
	statement = fmt.Sprintf("SELECT SETVAL(%s, %d)", c.Sequence, top.Int64)
	_, err = sqlcore.LookUp(ctx, conn, statement)
	return statement, err
}

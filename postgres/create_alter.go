package postgres

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
)

// Holds leaves open the kind of a domain, an array and the like, whose type is then never changed.
func (writeDialect) Holds(ctx context.Context, conn *sql.Conn, c sqlcore.Column, listed bool) (held haul.Column, members []string, _ error) {
	if t, known := builtIn(c.Type); known {
		return t.column(c.Name), nil, nil
	}
	if digits, is := strings.CutPrefix(c.Type, "interval("); is { // as is made for MySQL's TIME
		return haul.Column{Name: c.Name, Kind: haul.KindTime, Scale: int(digits[0] - '0')}, nil, nil
	}
	if !listed {
		return held, nil, nil
	}
	found, err := sqlcore.LookUp(ctx, conn, asOf(conn, "SELECT enumlabel FROM pg_enum WHERE enumtypid = to_regtype($1)"), c.Type)
	for _, row := range found {
		members = append(members, row["enumlabel"])
	}
	return held, members, err
}

func (d writeDialect) Additions(ctx context.Context, conn *sql.Conn, b *sqlcore.Blueprint) (all [][]string, _ error) {
	types, err := d.ColumnTypes(ctx, conn, b.Schema)
	for i, declared := range types {
		add, comment := "ALTER TABLE "+b.SQL+" ADD COLUMN ", ""
		if b.Schema[i].Comment != "" {
			comment = "; " + columnComment(b, b.Schema[i])
		}
		var forms []string
		for _, value := range defaults(b, i) {
			forms = append(forms, add+defineColumn(conn, b, i, declared, true)+" DEFAULT "+value+sqlcore.Nullability(b.Schema[i])+comment)
		}
		all = append(all, append(forms, add+defineColumn(conn, b, i, declared, true)+comment, add+defineColumn(conn, b, i, declared, false)+comment))
	}
	return all, err
}

// collationsQuery lists what a change of type would forget.
const collationsQuery = `SELECT a.attname AS name, format(' COLLATE %%I.%%I', n.nspname, o.collname) AS clause FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
	JOIN pg_collation o ON o.oid = a.attcollation AND o.oid <> t.typcollation JOIN pg_namespace n ON n.oid = o.collnamespace WHERE a.attrelid = %s`

func (writeDialect) Widen(ctx context.Context, conn *sql.Conn, table sqlcore.Table, all []sqlcore.Widening) error {
	found, err := sqlcore.LookUp(ctx, conn, fmt.Sprintf(collationsQuery, relation(table.SQL)))
	if err != nil {
		return err
	}
	collations := map[string]string{}
	for _, row := range found {
		collations[row["name"]] = row["clause"]
	}
	for i := range all {
		w, alter := &all[i], "ALTER TABLE "+table.SQL+" ALTER COLUMN "+quote(all[i].Name)
		if declared := widerType(w); declared != "" {
			w.Statements = append(w.Statements, alter+" TYPE "+declared+collations[w.Name])
			// An identity's sequence follows its column, and that of a serial does not.
			if w.Sequence != "" && w.Default != "" && w.Wide.Kind == haul.KindLong && !before(conn, "10") {
				var sequence string
				if err := conn.QueryRowContext(ctx, "SELECT ("+w.Sequence+")::text").Scan(&sequence); err != nil {
					return err
				}
				w.Statements = append(w.Statements, "ALTER SEQUENCE "+sequence+" AS bigint")
			}
		}
		if w.Relax {
			w.Statements = append(w.Statements, alter+" DROP NOT NULL")
		}
		for _, member := range w.Members {
			w.Statements = append(w.Statements, "ALTER TYPE "+w.Type+" ADD VALUE IF NOT EXISTS "+literal(member))
		}
	}
	return nil
}

// Respell returns the plan of a query, in which casts of constants are folded.
func (writeDialect) Respell(ctx context.Context, conn *sql.Conn, table sqlcore.Table, c sqlcore.Column, expression string) (string, error) {
	if strings.Contains(expression, `\'`) { // where that ends a literal depends on the session
		return expression, nil
	}
	plan, err := sqlcore.LookUp(ctx, conn, fmt.Sprintf("EXPLAIN (VERBOSE, COSTS OFF) SELECT (%s)::%s FROM (SELECT * FROM %s OFFSET 0) t", expression, c.Type, table.SQL))
	for _, line := range plan {
		if text := strings.TrimSpace(line["QUERY PLAN"]); strings.HasPrefix(text, "Output: ") {
			return text, err
		}
	}
	return expression, err
}

func (writeDialect) Regenerate(conn *sql.Conn, table sqlcore.Table, c sqlcore.Column, stored bool, expression string) string {
	alter, name := "ALTER TABLE "+table.SQL, quote(c.Name)
	switch {
	case expression != "" && !before(conn, "17"):
		return alter + " ALTER COLUMN " + name + " SET EXPRESSION AS (" + expression + ")"
	case stored && !before(conn, "13"):
		return alter + " ALTER COLUMN " + name + " DROP EXPRESSION"
	}
	return alter + " DROP COLUMN " + name + ", ADD COLUMN " + name + " " + c.Type
}

func (writeDialect) Rekey(table sqlcore.Table, name string, columns []string) string {
	return "ALTER TABLE " + table.SQL + " DROP CONSTRAINT " + quote(name) + ", ADD PRIMARY KEY (" + sqlcore.Join(columns, ", ", quote) + ")"
}

// widerType is empty if there is none.
func widerType(w *sqlcore.Widening) string {
	old, _ := builtIn(w.Type)
	padded := strings.HasPrefix(w.Source.Native.Type, "character(") || strings.HasPrefix(w.Source.Native.Type, "char(")
	switch wide := w.Wide; {
	case !w.Retype, wide.Kind > haul.KindDate && w.Held.Scale == maxSecondScale:
		return ""
	case wide.Kind > haul.KindDate:
		name, _, _ := strings.Cut(closestType(wide), "(")
		if strings.HasPrefix(w.Type, "interval(") {
			name = "interval"
		}
		return fmt.Sprintf("%s(%d)", name, min(wide.Scale, maxSecondScale))
	case old.oid == pgtype.BPCharOID && padded && wide.Length > 0 && wide.Length <= maxVarchar:
		return fmt.Sprintf("character(%d)", wide.Length)
	}
	return closestType(w.Wide)
}

package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
)

const (
	maxNumericDigits = 1000
	// maxVarchar is where a source's length stops being a limit that someone chose.
	maxVarchar = 1<<16 - 2
)

// typeName is the shape of what format_type prints. It has no room for a comma outside brackets, a comment or a second statement.
var typeName = regexp.MustCompile(`^(?:[a-z_][a-z0-9_$]*|"(?:[^"\x00]|"")+"|[. ]|\(\w+(?:,-?\w+)?\)|\[\])+$`)

// objectName matches the types whose values name objects that only the source may have.
var objectName = regexp.MustCompile(`^reg(?:class|collation|config|dictionary|namespace|oper|operator|proc|procedure|role|type)\b`)

var (
	builtInName = regexp.MustCompile(`^([a-z ]+?)(?:\((\d+)(?:,(\d+))?\))?( with(?:out)? time zone)?$`)
	builtInOIDs = map[string]uint32{
		"smallint": pgtype.Int2OID, "integer": pgtype.Int4OID, "bigint": pgtype.Int8OID, "real": pgtype.Float4OID, "double precision": pgtype.Float8OID,
		"numeric": pgtype.NumericOID, "boolean": pgtype.BoolOID, "bytea": pgtype.ByteaOID, "text": pgtype.TextOID, "character varying": pgtype.VarcharOID,
		"character": pgtype.BPCharOID, "uuid": pgtype.UUIDOID, "json": pgtype.JSONOID, "jsonb": pgtype.JSONBOID, "date": pgtype.DateOID,
		"time without time zone": pgtype.TimeOID, "timestamp without time zone": pgtype.TimestampOID, "timestamp with time zone": pgtype.TimestamptzOID,
	}
)

// builtIn reads the common types that every server has, as format_type prints them.
func builtIn(declared string) (t columnType, known bool) {
	match := builtInName.FindStringSubmatch(declared)
	if match == nil {
		return t, false
	}
	size, _ := strconv.Atoi(match[2]) // zero if absent
	scale, _ := strconv.Atoi(match[3])
	t.oid, known = builtInOIDs[match[1]+match[4]]
	switch {
	case match[2] == "":
		t.modifier = -1
	case t.oid == pgtype.NumericOID:
		t.modifier, known = size<<16|scale+modifierOffset, scale <= size
	case t.isText():
		t.modifier = size + modifierOffset
	default:
		t.modifier = size
	}
	return t, known
}

// nativeKindQuery follows a domain to its base type. to_regtype takes one type's name and nothing else.
const nativeKindQuery = `WITH RECURSIVE line AS (SELECT oid, typbasetype, typtypmod FROM pg_type WHERE oid = to_regtype($1) AND typtype <> 'p' AND has_type_privilege(oid, 'USAGE')
		UNION ALL SELECT t.oid, t.typbasetype, line.typtypmod FROM pg_type t JOIN line ON t.oid = line.typbasetype)
	SELECT oid, typtypmod FROM line WHERE typbasetype = 0`

// findType returns a type's base type, if this database has one of that name.
func (d writeDialect) findType(ctx context.Context, conn *sql.Conn, declared string) (t columnType, found bool, _ error) {
	if t, found = builtIn(declared); found || !typeName.MatchString(declared) {
		return t, found, nil
	}
	var try, undo string
	if inTransaction(conn) { // which a name that the server cannot parse would end
		try, undo = "SAVEPOINT haul_type", "ROLLBACK TO haul_type; RELEASE haul_type"
	}
	if err := sqlcore.Exec(ctx, conn, try); err != nil {
		return t, false, err
	}
	err := conn.QueryRowContext(ctx, asOf(conn, nativeKindQuery), declared).Scan(&t.oid, &t.modifier)
	if err != nil && !errors.Is(err, sql.ErrNoRows) && !d.Answered(err) {
		return t, false, err
	}
	if declared == "bit(1)" {
		t.modifier = 1
	}
	return t, err == nil, sqlcore.Exec(ctx, conn, undo)
}

// hasNativeType reports whether a column comes from PostgreSQL with a type that this database has too.
func (d writeDialect) hasNativeType(ctx context.Context, conn *sql.Conn, c haul.Column) (bool, error) {
	declared := c.Native.Type
	// Without a length these two hold one character or bit, and in a result they stand for any length.
	if c.Native.Store != "postgres" || strings.TrimSuffix(declared, "[]") == "character" || strings.TrimSuffix(declared, "[]") == "bit" {
		return false, nil
	}
	t, found, err := d.findType(ctx, conn, declared)
	return found && t.kind() == c.Kind && !objectName.MatchString(declared), err
}

func (d writeDialect) ColumnTypes(ctx context.Context, conn *sql.Conn, schema haul.Schema) (types []string, _ error) {
	for _, c := range schema {
		native, err := d.hasNativeType(ctx, conn, c)
		switch name := closestType(c); {
		case err != nil:
			return nil, err
		case name == "":
			return nil, fmt.Errorf("the source does not say of which kind the column %s is", c.Name)
		case native:
			types = append(types, c.Native.Type)
		default:
			types = append(types, name)
		}
	}
	return types, nil
}

// closestType returns the least type that holds every value of a column from elsewhere.
func closestType(c haul.Column) string {
	fromMySQL, digits := c.Native.Store == "mysql", ""
	if n := sqlcore.SecondDigits(c); n < maxSecondScale {
		digits = fmt.Sprintf("(%d)", n)
	}
	switch c.Kind {
	case haul.KindLong:
		switch bits := cmp.Or(c.Bits, 64); {
		case bits < 16 || bits == 16 && !c.Unsigned:
			return "smallint"
		case bits < 32 || bits == 32 && !c.Unsigned:
			return "integer"
		}
		return "bigint"
	case haul.KindDouble:
		if sqlcore.IsFloat32(c) {
			return "real"
		}
		return "double precision"
	case haul.KindDecimal:
		if digits := max(c.Precision, c.Scale); c.Precision > 0 && c.Scale >= 0 && digits <= maxNumericDigits {
			return fmt.Sprintf("numeric(%d,%d)", digits, c.Scale)
		}
		return "numeric"
	case haul.KindString:
		switch {
		case sqlcore.IsUUID(c):
			return "uuid"
		case fromMySQL && c.Native.Type == "json" && c.Key == 0:
			return "json" // jsonb has no \u0000
		case c.Length > 0 && c.Length <= maxVarchar:
			return fmt.Sprintf("varchar(%d)", c.Length)
		}
		return "text"
	case haul.KindTime:
		if fromMySQL {
			return "interval" + digits // its TIME runs from -838 to 838 hours
		}
		return "time" + digits
	case haul.KindDateTime:
		return "timestamp" + digits
	case haul.KindInstant:
		return "timestamptz" + digits
	}
	return map[haul.Kind]string{haul.KindBytes: "bytea", haul.KindBool: "boolean", haul.KindDate: "date"}[c.Kind]
}

// MakeTypes implements [sqlcore.TypeMaker]. A column whose type cannot be made gets the closest one.
func (d writeDialect) MakeTypes(ctx context.Context, ddl *sqlcore.DDL, b *sqlcore.Blueprint) error {
	for i := 0; b.Own && i < len(b.Source.Types); i++ {
		t := b.Source.Types[i]
		if _, isName := sqlcore.ParseName(t.Name); !isName || !typeName.MatchString(t.Name) || !needsType(b, t.Name) {
			continue
		}
		if _, found, err := d.findType(ctx, ddl.Conn, t.Name); err != nil {
			return err
		} else if found {
			continue
		}
		statement := "CREATE TYPE " + t.Name + " AS ENUM (" + sqlcore.Join(t.Members, ", ", literal) + ")"
		if t.Base != "" {
			rest := b.Checked(t.Definition)
			if !typeName.MatchString(t.Base) || b.Checked(t.Base) == "" || rest == "" && t.Definition != "" {
				continue
			}
			statement = "CREATE DOMAIN " + t.Name + " AS " + t.Base + " " + rest
		}
		// Streams that made two types in either order would wait for each other.
		if err := sqlcore.Exec(ctx, ddl.Conn, "SELECT pg_advisory_xact_lock(hashtext('haul types'))"); err != nil {
			return err
		}
		if at, refusal, err := ddl.First(ctx, statement); err != nil {
			return err
		} else if at < 0 && !d.Duplicate(refusal) {
			ddl.LeftOut("the type "+t.Name, refusal)
		}
	}
	return nil
}

// needsType reports whether one of the blueprint's columns is made of a type.
func needsType(b *sqlcore.Blueprint, name string) bool {
	for _, c := range b.Schema {
		if strings.TrimSuffix(c.Native.Type, "[]") == name {
			return true
		}
	}
	for _, t := range b.Source.Types {
		if t.Name != name && strings.TrimSuffix(t.Base, "[]") == name {
			return true
		}
	}
	return false
}

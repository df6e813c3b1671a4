package postgres

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/sqlcore"
)

const (
	moneyOID = 790
	// modifierOffset is added to the length or precision of text and numeric types.
	modifierOffset = 4
	maxSecondScale = 6
	maxNameBytes   = 63
)

// columnType is a type as the server describes it.
type columnType struct {
	oid uint32
	// modifier holds what the type has in brackets, and is negative if it has nothing.
	modifier int
}

func typeOf(column pgconn.FieldDescription) columnType {
	return columnType{column.DataTypeOID, int(column.TypeModifier)}
}

func (t columnType) kind() haul.Kind {
	switch t.oid {
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.OIDOID:
		return haul.KindLong
	case pgtype.Float4OID, pgtype.Float8OID:
		return haul.KindDouble
	case pgtype.NumericOID, moneyOID:
		return haul.KindDecimal
	case pgtype.ByteaOID:
		return haul.KindBytes
	case pgtype.BoolOID:
		return haul.KindBool
	case pgtype.DateOID:
		return haul.KindDate
	case pgtype.TimeOID:
		return haul.KindTime
	case pgtype.TimestampOID:
		return haul.KindDateTime
	case pgtype.TimestamptzOID:
		return haul.KindInstant
	}
	if t.oid == pgtype.BitOID && t.modifier == 1 {
		return haul.KindBool
	}
	return haul.KindString
}

func (t columnType) isText() bool {
	return t.oid == pgtype.TextOID || t.oid == pgtype.VarcharOID || t.oid == pgtype.BPCharOID
}

// digits returns what a numeric declares, if anything. The scale may be negative, or more than the precision.
func (t columnType) digits() (precision, scale int, declared bool) {
	packed := t.modifier - modifierOffset
	return packed >> 16, (packed&0x7ff ^ 0x400) - 0x400, t.oid == pgtype.NumericOID && packed >= 0
}

// secondScale counts the digits after the second, of a time, timestamp or interval.
func (t columnType) secondScale() int { return min(t.modifier&0xffff, maxSecondScale) }

var typeBits = map[uint32]int{pgtype.Int2OID: 16, pgtype.Int4OID: 32, pgtype.OIDOID: 32, pgtype.Float4OID: 32}

// column describes what the type holds. NotNull is left to the caller.
func (t columnType) column(name string) haul.Column {
	column := haul.Column{Name: name, Kind: t.kind(), Bits: typeBits[t.oid], Unsigned: t.oid == pgtype.OIDOID}
	if (t.oid == pgtype.VarcharOID || t.oid == pgtype.BPCharOID) && t.modifier > 0 {
		column.Length = int64(t.modifier - modifierOffset)
	}
	if precision, scale, declared := t.digits(); declared {
		column.Precision, column.Scale = max(precision-min(scale, 0), scale), max(scale, 0)
	} else if column.Kind > haul.KindDate {
		column.Scale = t.secondScale()
	}
	return column
}

// resultQuery follows the domains of an array's elements to their base type. A result never shows a column's own domain.
const resultQuery = `WITH RECURSIVE result (place, type, modifier, origin, number) AS (VALUES %s),
	elements (place, type, modifier) AS (
		SELECT place, typelem, modifier FROM result JOIN pg_type t ON t.oid = type WHERE typinput = 'pg_catalog.array_in'::regproc
		UNION ALL SELECT place, typbasetype, typtypmod FROM elements JOIN pg_type t ON t.oid = type WHERE typtype = 'd')
	SELECT format_type(r.type, r.modifier) AS declared, COALESCE(t.typname::text, '') AS name, COALESCE(e.type, 0) AS element, COALESCE(e.modifier, -1) AS modifier,
		EXISTS (SELECT FROM pg_attribute WHERE attrelid = origin AND attnum = number AND attnotnull) AS required
	FROM result r LEFT JOIN (elements e JOIN pg_type t ON t.oid = e.type AND t.typtype <> 'd') ON e.place = r.place ORDER BY r.place`

// columnFacts is what the catalogue adds to the description of a result's column.
type columnFacts struct {
	declared string
	notNull  bool
	// elementName is empty unless the column is an array.
	elementName string
	element     columnType
}

func lookUpColumns(ctx context.Context, conn *sql.Conn, columns []pgconn.FieldDescription) (facts []columnFacts, _ error) {
	rows := make([]string, len(columns))
	for i, c := range columns {
		rows[i] = fmt.Sprintf("(%d, %d::oid, %d, %d::oid, %d)", i, c.DataTypeOID, c.TypeModifier, c.TableOID, int16(c.TableAttributeNumber))
	}
	found, err := sqlcore.LookUp(ctx, conn, fmt.Sprintf(resultQuery, strings.Join(rows, ", ")))
	for _, row := range found {
		oid, _ := strconv.ParseUint(row["element"], 10, 32) // the catalogue has numbers there
		modifier, _ := strconv.Atoi(row["modifier"])
		facts = append(facts, columnFacts{row["declared"], yes(row["required"]), row["name"], columnType{uint32(oid), modifier}})
	}
	return facts, err
}

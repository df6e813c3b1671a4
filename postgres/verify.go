package postgres

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"math/big"
	"net/netip"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
	"github.com/rowhaul/haul/internal/store/sqlcore"
)

func (d writeDialect) Reading() sqlcore.ReadDialect { return readDialect{dialect: d.dialect} }

func (writeDialect) BadLiteral(err error) bool { return strings.HasPrefix(errorCode(err), classData) }

func (d writeDialect) Storages(ctx context.Context, conn *sql.Conn, target sqlcore.Table, columns []sqlcore.Field, schema haul.Schema, env haul.Env) (storages []sqlcore.Storage, _ error) {
	fields, err := newFields(ctx, conn, target, columns)
	if err != nil {
		return nil, err
	}
	l, task := &loader{writeDialect: d}, table.QuietTask(env)
	for i, column := range columns {
		f, source := &fields[i], schema[column.Position]
		storage := sqlcore.Storage{Searchable: f.oid == pgtype.BoolOID || f.kind == haul.KindString}
		storage.Kind = f.kind
		storage.Encode = func(v haul.Value) (haul.Value, error) { return l.encoded(f, v, task) }
		switch {
		case f.oid == pgtype.TimetzOID && source.Kind != haul.KindString:
			return nil, fmt.Errorf("the server adds an offset to the times in the column %s", f.Name)
		case f.element != nil:
			var element sqlcore.Storage
			if f.element.kind == haul.KindString {
				if err := f.element.textStorage(ctx, conn, &element, source); err != nil {
					return nil, err
				}
			}
			storage.Caveat, storage.Once = element.Caveat, true
			storage.Encode = func(v haul.Value) (haul.Value, error) { return l.respell(f, v, task) }
			storage.Normalize = func(v haul.Value) haul.Value { return l.normalizeArray(f, v, element.Normalize, task) }
		case f.kind == haul.KindString:
			if err := f.textStorage(ctx, conn, &storage, source); err != nil {
				return nil, err
			}
			storage.Normalize = sqlcore.Chain(f.arrayToJSON, storage.Normalize)
		case f.oid == pgtype.Float4OID:
			storage.Normalize = table.AsFloat32
		case d.round.Rounds(&env) && f.scale != unlimited:
			storage.Fits = table.FitsScale(source, f.scale)
		case d.round.Rounds(&env) && f.kind > haul.KindDate:
			storage.Fits = table.FitsTick(f.tick)
		}
		storages = append(storages, storage)
	}
	return storages, nil
}

// textStorage is for text, and for the types that travel as text.
func (f *field) textStorage(ctx context.Context, conn *sql.Conn, storage *sqlcore.Storage, source haul.Column) error {
	switch f.oid {
	case pgtype.TextOID, pgtype.VarcharOID:
		return nil
	case pgtype.BPCharOID:
		storage.Normalize = table.TrimPadding
		return nil
	case pgtype.JSONOID, pgtype.NameOID, pgtype.QCharOID, pgtype.BitOID, pgtype.VarbitOID:
	case pgtype.UUIDOID:
		storage.Normalize = table.PlainUUID
	case pgtype.JSONBOID:
		storage.Normalize = table.SortedJSON(jsonNumber)
	case pgtype.InetOID, pgtype.CIDROID:
		storage.Normalize = normalizeAddress
	default:
		var verbatim bool // an enum, or text such as citext
		if err := conn.QueryRowContext(ctx, fmt.Sprint("SELECT typcategory IN ('E', 'S') FROM pg_type WHERE oid = ", f.oid)).Scan(&verbatim); err != nil {
			return err
		}
		if !verbatim && source.Kind != haul.KindTime {
			storage.Caveat = "the source must spell this " + f.Type + " as the server prints it"
		}
		if f.oid == pgtype.IntervalOID {
			storage.Normalize = normalizeInterval
		}
	}
	storage.OwnConversion = source.Kind != haul.KindString
	return nil
}

// encoded returns the value that the server stores for v.
func (l *loader) encoded(f *field, v haul.Value, task *haul.Task) (haul.Value, error) {
	text, err := l.appendValue(nil, f, v, task)
	switch {
	case err != nil, f.kind == haul.KindBytes:
		return v, err
	case f.kind == haul.KindString && bytes.ContainsRune(text, '\\'):
		return haul.RawString(v.Raw()), nil // only text and bytes have escapes
	case f.kind == haul.KindString:
		return haul.RawString(text), nil
	case string(text) == `\N`:
		return haul.Null(), nil
	case f.kind != haul.KindDouble && notFinite(text):
		return haul.String(strings.Replace(string(bytes.ToLower(text)), "nan", "NaN", 1)), nil
	case f.scale != unlimited:
		return roundNumeric(string(text), f.scale)
	}
	return haul.Parse(f.kind, text, nil)
}

// roundNumeric rounds half away from zero, as the server does. The scale may be negative.
func roundNumeric(text string, scale int) (haul.Value, error) {
	exact, ok := new(big.Rat).SetString(text)
	switch {
	case !ok:
		return haul.Decimal(text)
	case scale >= 0:
		return haul.Decimal(exact.FloatString(scale))
	}
	zeros := strings.Repeat("0", -scale)
	unit, _ := new(big.Rat).SetString("1" + zeros) // it is a number
	return haul.Decimal(exact.Quo(exact, unit).FloatString(0) + zeros)
}

// jsonNumber spells a number with no exponent and no trailing zeros.
func jsonNumber(text string) string {
	number, err := haul.Decimal(text)
	if err != nil {
		return text
	}
	text = number.String()
	if strings.Contains(text, ".") {
		return strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
	}
	return text
}

func normalizeAddress(v haul.Value) haul.Value {
	if address, err := netip.ParseAddr(v.String()); err == nil {
		return haul.String(netip.PrefixFrom(address, address.BitLen()).String())
	}
	if prefix, err := netip.ParsePrefix(v.String()); err == nil {
		return haul.String(prefix.String())
	}
	return v
}

func normalizeInterval(v haul.Value) haul.Value {
	if span, err := v.Convert(haul.KindTime, nil); err == nil {
		return haul.String(span.String())
	}
	return v
}

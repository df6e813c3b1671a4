package postgres

import (
	"bytes"
	"context"
	"database/sql"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/cell/pgarray"
	"github.com/rowhaul/haul/internal/store/sqlcore"
)

// newFields describes the columns to write, with the elements of those that are arrays.
func newFields(ctx context.Context, conn *sql.Conn, table sqlcore.Table, columns []sqlcore.Field) (fields []field, _ error) {
	described, err := describeResult(ctx, conn, "SELECT "+sqlcore.Join(columns, ", ", func(f sqlcore.Field) string { return quote(f.Name) })+" FROM "+table.SQL)
	if err != nil {
		return nil, err
	}
	facts, err := lookUpColumns(ctx, conn, described)
	for i, fact := range facts {
		f := newField(columns[i], typeOf(described[i]))
		if fact.elementName != "" {
			f.element = new(newField(sqlcore.Field{Column: sqlcore.Column{Type: fact.elementName}}, fact.element))
		}
		if f.oid == pgtype.JSONOID || f.oid == pgtype.JSONBOID {
			f.arrayToJSON = pgarray.ToJSON(f.Source)
		}
		fields = append(fields, f)
	}
	return fields, err
}

var unescaper = strings.NewReplacer(`\t`, "\t", `\n`, "\n", `\r`, "\r", `\\`, `\`)

// respell returns JSON for an array column in the server's syntax, and an array for a JSON column as JSON.
// Each element is converted as it would be for a column of its own.
func (l *loader) respell(f *field, v haul.Value, task *haul.Task) (haul.Value, error) {
	if f.arrayToJSON != nil {
		return f.arrayToJSON(v), nil
	}
	if !pgarray.IsJSON(v.Raw()) {
		return v, nil
	}
	strict := *l
	strict.emptyAsNull = false
	array, err := pgarray.AppendArray(nil, v.Raw(), f.element.Type, func(text string) (string, error) {
		escaped, err := strict.appendValue(nil, f.element, haul.String(text), task)
		return unescaper.Replace(string(escaped)), err
	})
	return haul.RawString(array), err
}

// normalizeArray gives one spelling to all the texts that the server reads as the same array.
func (l *loader) normalizeArray(f *field, v haul.Value, normalizeElement func(haul.Value) haul.Value, task *haul.Task) haul.Value {
	v, err := l.respell(f, v, task)
	if err != nil || !bytes.HasPrefix(v.Raw(), []byte("{")) {
		return v
	}
	array, err := pgarray.AppendArray(nil, pgarray.AppendJSON(nil, v.Raw(), f.element.Type), f.element.Type, func(text string) (string, error) {
		element := haul.String(text)
		if f.element.kind != haul.KindBytes {
			var moment pgtype.Timestamptz
			if stored, err := l.encoded(f.element, element, task); err == nil {
				element = stored
			} else if f.element.kind == haul.KindInstant && moment.Scan(text) == nil { // the session's zone may show the year 10000, or seconds in an offset
				element = haul.Instant(moment.Time)
			}
		}
		if normalizeElement != nil {
			element = normalizeElement(element)
		}
		if element.Kind() == haul.KindDecimal {
			return jsonNumber(element.String()), nil
		}
		return element.String(), nil
	})
	if err != nil {
		return v
	}
	return haul.RawString(array)
}

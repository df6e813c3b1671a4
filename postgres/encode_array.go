package postgres

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/cell/jsoncell"
	"github.com/rowhaul/haul/internal/cell/pgarray"
	"github.com/rowhaul/haul/internal/store/sqlcore"
	"github.com/rowhaul/haul/record"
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
			f.sourceElement = elementType(f.Source.Native)
		}
		if f.oid == pgtype.JSONOID || f.oid == pgtype.JSONBOID {
			f.arrayToJSON = pgarray.ToJSON(f.Source)
		}
		fields = append(fields, f)
	}
	return fields, err
}

var unescaper = strings.NewReplacer(`\t`, "\t", `\n`, "\n", `\r`, "\r", `\\`, `\`)

// typedArray finds the type of a ClickHouse, MaxCompute, ORC or Parquet array whose JSON strings stand for text or for bytes.
var typedArray = regexp.MustCompile(`(?i)^(?:array[(<])+(?:nullable\(|lowcardinality\()*(string|fixedstring|varchar|char|binary)\b`)

// elementType returns the source's name for the type of its arrays' elements, if it has one. Plain JSON has none.
func elementType(source record.Native) string {
	if match := typedArray.FindStringSubmatch(source.Type); match != nil && source.Element == "" {
		return strings.ToLower(match[1])
	}
	return source.Element
}

// respell returns JSON for an array column in the server's syntax, and an array for a JSON column as JSON.
// Each element is converted as it would be for a column of its own.
func (l *loader) respell(f *field, v haul.Value, task *haul.Task) (haul.Value, error) {
	if f.arrayToJSON != nil {
		return f.arrayToJSON(v), nil
	}
	var bounds []byte
	text, to := v.Raw(), f.element
	if !pgarray.IsJSON(text) {
		from, start := f.Source.Native.Element, bytes.IndexByte(text, '{')
		if start < 0 || from == "" || from == to.Type || to.kind == haul.KindString && !pgarray.IsBits(to.Type) {
			return v, nil
		}
		if pgarray.IsDocument(from) {
			from = "text"
		}
		// The server would read the bits 0101 as 101, and a time by its session's zone.
		bounds, text = slices.Clone(text[:start]), pgarray.AppendJSON(nil, text[start:], from)
	}
	strict := *l
	strict.emptyAsNull = false
	whole := pgarray.IsDocument(to.Type) && f.sourceElement == ""
	array, err := pgarray.AppendArray(bounds, text, to.Type, whole, func(item []byte) (_ string, err error) {
		element := haul.RawString(item)
		if !whole {
			if element, err = f.readElement(item); err != nil {
				return "", err
			}
		}
		escaped, err := strict.appendValue(nil, to, element, task)
		return unescaper.Replace(string(escaped)), err
	})
	return haul.RawString(array), err
}

// readElement returns the value that an item of JSON stands for.
func (f *field) readElement(item []byte) (haul.Value, error) {
	var object map[string]json.RawMessage
	if item[0] == '{' && json.Unmarshal(item, &object) == nil && len(object) == 1 {
		for key, content := range object {
			if v, ok := jsoncell.Unwrap(key, content); ok {
				return v, nil
			}
		}
	}
	text, err := jsoncell.Text(item)
	switch from, to := f.sourceElement, f.element; {
	case err != nil:
		return haul.Null(), err
	case (item[0] == 't' || item[0] == 'f') && to.kind != haul.KindBytes:
		return haul.Bool(item[0] == 't'), nil
	case item[0] != '"' && (pgarray.IsBits(to.Type) || to.kind.HasDay()):
		return haul.Decimal(text)
	case pgarray.IsBits(from):
		return record.BitString([]byte(text)), nil
	case from == "binary" && to.kind == haul.KindBytes:
		data, err := base64.StdEncoding.DecodeString(text)
		return haul.Bytes(data), err
	case from == "bytea", from == "" && to.kind == haul.KindBytes:
		digits, marked := strings.CutPrefix(text, `\x`)
		data, err := hex.DecodeString(digits)
		if !marked || err != nil {
			return haul.Null(), fmt.Errorf(`%.64s may be text or Base64: in JSON, a bytea is \x and hexadecimal digits`, item)
		}
		return haul.Bytes(data), nil
	}
	return haul.String(text), nil
}

// normalizeArray gives one spelling to all the texts that the server reads as the same array.
func (l *loader) normalizeArray(f *field, v haul.Value, normalizeElement func(haul.Value) haul.Value, task *haul.Task) haul.Value {
	start := bytes.IndexByte(v.Raw(), '{') // after any bounds
	if start < 0 {
		return v
	}
	whole := pgarray.IsDocument(f.element.Type)
	array, err := pgarray.AppendArray(slices.Clone(v.Raw()[:start]), pgarray.AppendJSON(nil, v.Raw()[start:], f.element.Type), f.element.Type, whole, func(item []byte) (string, error) {
		text := string(item)
		if !whole {
			text, _ = jsoncell.Text(item) // AppendJSON made it
		}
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

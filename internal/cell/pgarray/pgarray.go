// Package pgarray converts between PostgreSQL's text for an array, such as {1,NULL}, and JSON.
// JSON is the form in which all other stores give and take arrays.
package pgarray

import (
	"bytes"
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	"github.com/rowhaul/haul/internal/cell/jsoncell"
	"github.com/rowhaul/haul/record"
)

// ToJSON returns nil unless the column is a PostgreSQL array. The function turns its values into JSON.
// It leaves all else as it is: JSON, and an array that JSON cannot show, such as one whose first index is not 1.
func ToJSON(source record.Column) func(record.Value) record.Value {
	if source.Native.Store != "postgres" || source.Native.Element == "" {
		return nil
	}
	return func(v record.Value) record.Value {
		if v.Kind() != record.KindString || !bytes.HasPrefix(v.Raw(), []byte("{")) || IsDocument(source.Native.Element) && readsBackOtherwise(v.Raw()) {
			return v
		}
		return record.RawString(AppendJSON(nil, v.Raw(), source.Native.Element))
	}
}

// IsDocument reports whether elements of the type are JSON.
func IsDocument(element string) bool { return element == "json" || element == "jsonb" }

// readsBackOtherwise finds, in an array of JSON, a null that would pass for NULL, or a dimension that would pass for an element.
func readsBackOtherwise(array []byte) bool {
	for rest := array[1:]; len(rest) > 0; {
		end := EndOfPart(rest, "{},")
		if rest[0] == '{' || string(bytes.TrimSpace(Unquote(rest[:end]))) == "null" {
			return true
		}
		rest = rest[max(end, 1):]
	}
	return false
}

// AppendJSON converts an array as the server prints it. element is the name of its elements' type in pg_type.
func AppendJSON(dst, array []byte, element string) []byte {
	ends := "{}" + string(delimiter(element))
	for len(array) > 0 {
		end := EndOfPart(array, ends)
		if end == 0 {
			dst, array = append(dst, "[],"[strings.IndexByte(ends, array[0])]), array[1:]
			continue
		}
		dst, array = appendElement(dst, array[:end], element), array[end:]
	}
	return dst
}

func appendElement(dst, part []byte, element string) []byte {
	if string(part) == "NULL" {
		return append(dst, "null"...)
	}
	text := Unquote(part)
	switch element {
	case "bool":
		if string(text) == "t" || string(text) == "f" {
			return strconv.AppendBool(dst, text[0] == 't')
		}
	case "int2", "int4", "int8", "oid", "float4", "float8", "numeric", "json", "jsonb":
		if json.Valid(text) { // NaN and the infinities are not
			return append(dst, text...)
		}
	}
	return jsoncell.AppendString(dst, text)
}

func delimiter(element string) byte {
	if element == "box" {
		return ';'
	}
	return ','
}

// IsJSON reports whether text is a JSON array.
func IsJSON(text []byte) bool {
	return bytes.HasPrefix(bytes.TrimSpace(text), []byte("[")) && json.Valid(text)
}

var quoter = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// AppendArray converts a JSON array. spell is given the JSON of each element that is not null, and returns the server's text for it.
// An inner array is an element if whole is set, and otherwise a dimension.
func AppendArray(dst, array []byte, element string, whole bool, spell func(item []byte) (string, error)) (_ []byte, err error) {
	var items []json.RawMessage
	if err := json.Unmarshal(array, &items); err != nil {
		return nil, err
	}
	dst = append(dst, '{')
	for i, item := range items {
		if i > 0 {
			dst = append(dst, delimiter(element))
		}
		switch {
		case string(item) == "null":
			dst = append(dst, "NULL"...)
		case item[0] == '[' && !whole:
			if dst, err = AppendArray(dst, item, element, whole, spell); err != nil {
				return nil, err
			}
			if bytes.HasSuffix(dst, []byte("{}")) {
				return nil, errors.New("PostgreSQL cannot store an empty array inside an array")
			}
		default:
			text, err := spell(item)
			if err != nil {
				return nil, err
			}
			dst = append(append(append(dst, '"'), quoter.Replace(text)...), '"')
		}
	}
	return append(dst, '}'), nil
}

// EndOfPart finds the first of ends that is neither quoted nor escaped.
func EndOfPart(text []byte, ends string) int {
	quoted := false
	for i := 0; i < len(text); i++ {
		switch b := text[i]; {
		case b == '\\':
			i++
		case b == '"':
			quoted = !quoted
		case !quoted && b-'0' > 9 && strings.IndexByte(ends, b) >= 0:
			return i
		}
	}
	return len(text)
}

// Unquote takes one level of quotes and backslashes off a part.
func Unquote(part []byte) []byte {
	inner := part
	if last := len(part) - 1; last > 0 && part[0] == '"' && part[last] == '"' {
		inner = part[1:last]
	}
	if bytes.IndexByte(inner, '"') < 0 && bytes.IndexByte(inner, '\\') < 0 {
		return inner
	}
	plain, quoted := make([]byte, 0, len(part)), false
	for i := 0; i < len(part); i++ {
		switch b := part[i]; {
		case i+1 < len(part) && (b == '\\' || quoted && b == '"' && part[i+1] == '"'):
			i++
			plain = append(plain, part[i])
		case b == '"':
			quoted = !quoted
		default:
			plain = append(plain, b)
		}
	}
	return plain
}

package mongo

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/cell/jsoncell"
)

var (
	errDamaged = errors.New("the document is not valid BSON")
	errNotUTF8 = errors.New("a string is not valid UTF-8")
)

// decoder turns documents into records, for one goroutine.
type decoder struct {
	columns []Column
	paths   *pathTree
	lenient bool
	// exports keeps the types in a whole document, so that it can be restored.
	exports bool
	// verbatim, if not nil, marks the columns that another collection takes with their BSON types.
	verbatim []bool

	found  []bsoncore.Value
	record haul.Record
	// text holds what the record borrows, besides the document. It is only appended to within a
	// record, so values stay valid when it grows.
	text []byte

	missing   []int64
	ambiguous int64
}

func newDecoder(columns []Column, paths *pathTree, lenient bool) *decoder {
	n := len(columns)
	return &decoder{columns: columns, paths: paths, lenient: lenient,
		found: make([]bsoncore.Value, n), record: make(haul.Record, n), missing: make([]int64, n)}
}

// decode returns a record that is valid until the next call. With an error, it is as full as can be.
func (d *decoder) decode(document []byte) (haul.Record, error) {
	clear(d.found)
	d.text = d.text[:0]
	var bad error
	if !d.find(d.paths, bsoncore.Value{Type: bsoncore.TypeEmbeddedDocument, Data: document}) {
		bad = haul.BadRow("", errDamaged)
	}
	for i, found := range d.found {
		if found.Type == 0 {
			d.missing[i]++
		}
		var v haul.Value
		var err error
		if d.verbatim != nil && d.verbatim[i] {
			v, err = d.canonical(found)
		} else {
			v, err = d.value(found, &d.columns[i])
		}
		if err != nil && bad == nil {
			bad = haul.BadRow(d.columns[i].Name, err)
		}
		d.record[i] = v
	}
	return d.record, bad
}

// find notes the value of each column at or below node, and reports whether v is sound.
func (d *decoder) find(node *pathTree, v bsoncore.Value) bool {
	for _, column := range node.columns {
		if d.found[column].Type == 0 { // of two fields with one name, the server too sees the first
			d.found[column] = v
		}
	}
	if node.children == nil || v.Type != bsoncore.TypeEmbeddedDocument && v.Type != bsoncore.TypeArray {
		return true
	}
	for name, field := range elements(v.Data) {
		if child := node.children[string(name)]; field.Type == 0 || child != nil && !d.find(child, field) {
			return false
		}
	}
	if v.Type == bsoncore.TypeArray {
		for _, rest := range node.across {
			start, found := len(d.text), &d.found[rest.column]
			d.text, found.Type = follow(d.text, v, rest.steps)
			found.Data = d.text[start:]
		}
	}
	return true
}

func (d *decoder) value(v bsoncore.Value, column *Column) (haul.Value, error) {
	start := len(d.text)
	var err error
	switch v.Type {
	case 0, bsoncore.TypeNull, bsoncore.TypeUndefined:
		return haul.Null(), nil
	case bsoncore.TypeString, bsoncore.TypeSymbol:
		if text := stringBytes(v); column.Kind == haul.KindBytes {
			return haul.Bytes(text), nil
		} else if !utf8.Valid(text) {
			return haul.Bytes(text), errNotUTF8
		}
		return haul.RawString(stringBytes(v)), nil
	case bsoncore.TypeInt32, bsoncore.TypeInt64:
		return d.scalar(haul.Long(v.AsInt64()), column), nil
	case bsoncore.TypeDouble:
		if f := v.Double(); column.DoubleAsDecimal && math.Abs(f) <= math.MaxFloat64 {
			d.text = strconv.AppendFloat(d.text, f, 'f', -1, 64)
			if f == math.Trunc(f) && math.Abs(f) < 1e7 {
				d.text = append(d.text, ".0"...) // as in Java
			}
			return haul.Parse(haul.KindDecimal, d.text[start:], nil)
		}
		return d.scalar(haul.Double(v.Double()), column), nil
	case bsoncore.TypeBoolean:
		return d.scalar(haul.Bool(v.Boolean()), column), nil
	case bsoncore.TypeDateTime:
		return haul.Instant(time.UnixMilli(v.DateTime())), nil
	case bsoncore.TypeDecimal128:
		return d.decimal(unpackDecimal(v.Decimal128()))
	case bsoncore.TypeObjectID:
		if column.Kind == haul.KindBytes {
			return haul.Bytes(v.Data), nil
		}
		d.text = hex.AppendEncode(d.text, v.Data)
	case bsoncore.TypeBinary:
		subtype, data, ok := v.BinaryOK()
		if !ok {
			return haul.Null(), errDamaged
		} else if subtype != bson.TypeBinaryUUID || len(data) != 16 || column.Kind == haul.KindBytes {
			return haul.Bytes(data), nil
		}
		d.text = appendUUID(d.text, data)
	default:
		switch {
		case v.Type == bsoncore.TypeArray && column.Separator != "":
			err = d.join(v, column)
		case d.exports && column.Name == WholeDocument && !column.Canonical:
			d.text, err = appendSpelled(d.text, v, losslessForm)
		default:
			d.text, err = appendJSON(d.text, v, column.Canonical)
		}
	}
	if err != nil {
		return haul.Null(), err
	}
	return haul.RawString(d.text[start:]), nil
}

func (d *decoder) canonical(v bsoncore.Value) (_ haul.Value, err error) {
	if v.Type == 0 || v.Type == bsoncore.TypeNull {
		return haul.Null(), nil
	}
	start := len(d.text)
	d.text, err = appendJSON(d.text, v, true)
	return haul.RawString(d.text[start:]), err
}

// Plain implements [connector.VerbatimGiver], and undoes [decoder.canonical].
func (s *source) Plain(column int, _ haul.Kind, v haul.Value) haul.Value {
	data, typ, err := parseJSON(nil, v.Raw(), time.UTC, true)
	if err != nil || v.Kind() != haul.KindString {
		return v
	}
	plain, err := (&decoder{exports: s.all}).value(bsoncore.Value{Type: typ, Data: data}, &s.columns[column])
	if err != nil {
		return v
	}
	return plain
}

// MakeVerbatim quotes text that a transform has put in a verbatim column, where it would be taken for JSON.
func (*source) MakeVerbatim(v haul.Value) haul.Value {
	if v.Kind() != haul.KindString {
		return v
	}
	return haul.RawString(jsoncell.AppendString(nil, v.Raw()))
}

// scalar spells v if the column is text, which the engine would allocate for.
func (d *decoder) scalar(v haul.Value, column *Column) haul.Value {
	if column.Kind != haul.KindString {
		return v
	}
	start := len(d.text)
	d.text = v.Append(d.text)
	return haul.RawString(d.text[start:])
}

func (d *decoder) decimal(n decimal128) (haul.Value, error) {
	switch {
	case n.nan:
		return haul.Double(math.NaN()), nil
	case n.infinite && n.negative:
		return haul.Double(math.Inf(-1)), nil
	case n.infinite:
		return haul.Double(math.Inf(1)), nil
	}
	start := len(d.text)
	d.text = n.appendPlain(d.text)
	return haul.Parse(haul.KindDecimal, d.text[start:], nil)
}

func (d *decoder) join(array bsoncore.Value, column *Column) error {
	items, separator := Column{Canonical: column.Canonical}, haul.String(column.Separator).Raw()
	first := true
	for _, item := range elements(array.Data) {
		if !first {
			d.text = append(d.text, separator...)
		}
		first = false
		start := len(d.text)
		v, err := d.value(item, &items)
		if err != nil {
			return err
		}
		d.text = v.Append(d.text[:start])
		switch text := d.text[start:]; {
		case v.IsNull():
			return errors.New("an array with a null item cannot be joined: read it as JSON")
		case v.Kind() == haul.KindBytes && !utf8.Valid(text):
			return errors.New("an array with a binary item cannot be joined: read it as JSON")
		case !bytes.Contains(text, separator):
		case d.lenient:
			d.ambiguous++
		default:
			return fmt.Errorf("the array item %.64q contains the separator %q: read the array as JSON, or set onDelimiter to keep (in Go, Lenient)", text, column.Separator)
		}
	}
	return nil
}

// report counts missing fields by name, so that a misspelt one shows.
func (d *decoder) report(out haul.Auditor) {
	for i, count := range d.missing {
		if count > 0 {
			out.Note(fmt.Sprintf("missing %s fields read as NULL", d.columns[i].Name), count)
		}
	}
	if d.ambiguous > 0 {
		out.Note("joined array items that contain the separator", d.ambiguous)
	}
}

// stringBytes is the content of a string or symbol, without its length and terminator.
func stringBytes(v bsoncore.Value) []byte { return v.Data[4:max(4, len(v.Data)-1)] }

func appendUUID(dst, id []byte) []byte {
	for _, size := range [...]int{4, 2, 2, 2} {
		dst, id = append(hex.AppendEncode(dst, id[:size]), '-'), id[size:]
	}
	return hex.AppendEncode(dst, id)
}

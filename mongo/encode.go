package mongo

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
	"github.com/rowhaul/haul/internal/cell/pgarray"
	"github.com/rowhaul/haul/record"
)

// idBytes is the size of the _id that the driver or the server adds to a document with none.
const idBytes = 17

// encoder turns records into documents, for one goroutine.
type encoder struct {
	fields   []Field
	root     slot
	keys     [][]string
	zone     *time.Location
	notation *haul.Notation
	lenient  bool
	// keepEmpty leaves empty text as text, whatever the field's type.
	keepEmpty bool
	// round is for any value, and cut for a time's fraction of a millisecond.
	round, cut table.Rounding
	// takesForms is for values in the form in which they are compared.
	takesForms bool

	text                []byte
	keptTexts, reshaped int64
}

// slot is a place in the document: a sub-document if it has children, or else a column's value.
type slot struct {
	name     string
	column   int
	children []*slot
}

// In [record.Native], these name MongoDB, a column that is given no kind, and one of integers.
const store, anyType, longType = "mongo", "any", "long"

// TakesVerbatim asks for canonical Extended JSON, which has every BSON type, for a field that is given no type.
func (t *target) TakesVerbatim(column int, from record.Native) bool {
	if offered := from.Store == store && (from.Type == anyType || from.Type == documentType || from.Verbatim); !offered || column >= len(t.config.Columns) {
		return offered
	}
	field := t.config.Columns[column]
	return field.Type == 0 && field.Separator == ""
}

// valueEncoder returns an encoder that has no fields.
func valueEncoder(w Writer, env haul.Env) encoder {
	return encoder{
		zone: env.Zone, notation: env.Notation, lenient: w.Lenient, keepEmpty: w.Lenient || w.keepEmpty,
		round: table.Rounding{Allowed: env.Round}, cut: table.Rounding{Allowed: env.Round || w.Lenient},
	}
}

func newEncoder(w Writer, schema haul.Schema, env haul.Env) (*encoder, error) {
	e := new(valueEncoder(w, env))
	e.fields = slices.Clone(w.Columns)
	if len(w.Columns) == 0 {
		var err error
		if e.fields, err = ownFields(schema, w.all); err != nil {
			return nil, err
		}
	} else if err := table.CheckCount(schema, w.fieldNames()); err != nil {
		return nil, err
	}
	for i := range e.fields {
		f := &e.fields[i]
		if i < len(schema) {
			f.source = schema[i].Native
		}
		if i < len(schema) && f.source.Verbatim {
			f.unquote = f.JSON || f.Name == WholeDocument
			f.JSON, f.KeepText = true, false
		}
		if f.shadow {
			continue
		}
		if err := e.place(i); err != nil {
			return nil, fmt.Errorf("column %d: %w", i+1, err)
		}
	}
	for _, key := range w.Key {
		supplies := func(f Field) bool { return f.supplies(key) }
		if slices.ContainsFunc(e.fields, func(f Field) bool { return f.literal && f.Name == key }) {
			return nil, fmt.Errorf("the server would take the key %q for a path: list the writer's columns, with another name for it", key)
		}
		steps, err := splitPath(key)
		if err != nil || isOperator(key) || len(e.fields) > 0 && !slices.ContainsFunc(e.fields, supplies) {
			return nil, fmt.Errorf("the key %q is not among the fields that are written", key)
		}
		e.keys = append(e.keys, steps)
	}
	return e, nil
}

// supplies reports whether the field is the key, a part of it, or may hold it.
func (f *Field) supplies(key string) bool {
	return f.Name == key || f.Name == WholeDocument || f.JSON && strings.HasPrefix(key, f.Name+".") || !f.literal && strings.HasPrefix(f.Name, key+".")
}

// storedType is the type that the field has for values of a kind, or zero if that depends on the value.
func (f *Field) storedType(kind haul.Kind) bson.Type {
	switch {
	case f.JSON || f.Separator != "":
		return 0
	case f.Type != 0 && (!f.KeepText || kind != haul.KindString && kind != haul.KindNull):
		return f.Type
	case kind == haul.KindNull:
		return 0
	}
	return typeFor(kind)
}

func (f *Field) steps() ([]string, error) {
	if f.literal && !strings.ContainsRune(f.Name, 0) {
		return []string{f.Name}, nil
	}
	return splitPath(f.Name)
}

func (e *encoder) whole() bool {
	return slices.ContainsFunc(e.fields, func(f Field) bool { return f.Name == WholeDocument })
}

// setting returns the update that sets a document's fields, and leaves those beside them.
func (e *encoder) setting(document bson.Raw) bson.D {
	set := make(bson.D, len(e.fields))
	for i, field := range e.fields {
		set[i] = bson.E{Key: field.Name, Value: document.Lookup(strings.Split(field.Name, ".")...)}
	}
	return bson.D{{Key: "$set", Value: set}}
}

func (e *encoder) place(column int) error {
	field := &e.fields[column]
	steps, err := field.steps()
	if field.Name == WholeDocument {
		field.JSON, field.KeepText = true, false
	}
	switch {
	case err != nil:
		return err
	case field.Type != 0 && kindFor(field.Type) == haul.KindNull:
		return fmt.Errorf("values cannot be converted to the type %s", field.Type)
	case field.JSON && (field.Type != 0 || field.Separator != ""):
		return errors.New("a JSON field has neither a Type nor a Separator")
	case field.KeepText && (field.JSON || field.Separator != ""):
		return errors.New("a field that keeps text is neither JSON nor has a Separator")
	case len(steps) == 0 && len(e.fields) > 1 && !slices.ContainsFunc(e.fields, func(f Field) bool { return f.shadow }):
		return fmt.Errorf("%s must be the only column", WholeDocument)
	case len(steps) > 0 && isOperator(field.Name):
		return fmt.Errorf("the field %q begins with $, as only operators do", field.Name)
	}
	node := &e.root
	node.column = column
	for i, step := range steps {
		at := slices.IndexFunc(node.children, func(s *slot) bool { return s.name == step })
		if at < 0 {
			at, node.children = len(node.children), append(node.children, &slot{name: step, column: column})
		} else if other := node.children[at]; i == len(steps)-1 || other.children == nil {
			return fmt.Errorf("the fields %q and %q would overwrite each other", e.fields[other.column].Name, field.Name)
		}
		node = node.children[at]
	}
	return nil
}

// appendDocument fails only for a bad row.
func (e *encoder) appendDocument(dst []byte, row haul.Record) ([]byte, error) {
	start := len(dst)
	dst, typ, err := e.appendSlot(dst, &e.root, row)
	if err == nil && typ != bsoncore.TypeEmbeddedDocument {
		err = haul.BadRow(WholeDocument, fmt.Errorf("a document is a JSON object, not a value of type %s", typ))
	}
	if e.restores() {
		if err == nil {
			err = e.checkRestored(dst[start:], row)
		}
		if err != nil {
			err = notAnExport(err)
		}
	}
	if err != nil {
		return nil, err
	}
	document := bsoncore.Document(dst[start:])
	if size := len(document); size > maxDocumentBytes || size > maxDocumentBytes-idBytes && document.Lookup("_id").Type == 0 {
		return nil, haul.BadRow("", fmt.Errorf("the document has %d bytes, too many for MongoDB's %d MiB", size, maxDocumentBytes>>20))
	}
	// The driver would fail the whole batch for this.
	if first, _, _ := cutElement(document[4:]); bytes.HasPrefix(first, []byte("$")) {
		return nil, haul.BadRow(WholeDocument, fmt.Errorf("the field %.64q begins with $, as only operators do", first))
	}
	return dst, nil
}

func (e *encoder) appendSlot(dst []byte, s *slot, row haul.Record) (_ []byte, typ bsoncore.Type, err error) {
	if s.children == nil {
		field := &e.fields[s.column]
		if dst, typ, err = e.appendField(dst, field, row[s.column]); err != nil {
			return nil, 0, haul.BadRow(field.Name, err)
		}
		return dst, typ, nil
	}
	start, dst := bsoncore.ReserveLength(dst)
	for _, child := range s.children {
		header := len(dst)
		if dst, typ, err = e.appendSlot(bsoncore.AppendHeader(dst, 0, child.name), child, row); err != nil {
			return nil, 0, err
		}
		dst[header] = byte(typ)
	}
	return endDocument(dst, start), bsoncore.TypeEmbeddedDocument, nil
}

func (e *encoder) appendField(dst []byte, field *Field, v haul.Value) ([]byte, bsoncore.Type, error) {
	if e.takesForms && field.comparedInBSON() {
		if stored, ok := fromBSONForm(v); ok {
			return append(dst, stored.Data...), stored.Type, nil
		}
	}
	if field.source.Verbatim && !field.unquote && !v.IsNull() {
		return e.appendVerbatim(dst, field, v)
	}
	if field.unquote && v.Kind() == haul.KindString && bytes.HasPrefix(v.Raw(), []byte(`"`)) {
		var text string
		if err := json.Unmarshal(v.Raw(), &text); err != nil {
			return nil, 0, err
		}
		v = haul.String(text)
	}
	switch {
	case field.Separator != "" && (e.lenient || !v.IsNull()):
		return e.appendArray(dst, field, v)
	case v.IsNull():
		return dst, bsoncore.TypeNull, nil
	case v.Kind() == haul.KindString && (field.KeepText || e.keepEmpty && len(v.Raw()) == 0):
		if field.JSON || field.Type != 0 && field.Type != bson.TypeString {
			e.keptTexts++
		}
		return e.appendValue(dst, v, bson.TypeString)
	case field.JSON:
		if toJSON := pgarray.ToJSON(haul.Column{Native: field.source}); toJSON != nil {
			v = toJSON(v)
		}
		e.text = v.Append(e.text[:0])
		return parseJSON(dst, e.text, e.zone, !e.round.Allowed)
	}
	return e.appendValue(dst, v, field.Type)
}

func (e *encoder) appendVerbatim(dst []byte, field *Field, v haul.Value) ([]byte, bsoncore.Type, error) {
	if v.Kind() != haul.KindString { // a transform made it
		return e.appendValue(dst, v, 0)
	}
	own, typ, err := parseJSON(dst, v.Raw(), e.zone, !e.round.Allowed)
	var as bson.Type
	switch {
	case field.source.Type == longType && typ != bsoncore.TypeInt32 && typ != bsoncore.TypeInt64:
		as = bson.TypeInt64
	case !field.plain:
		return own, typ, err
	}
	if err == nil {
		v, err = new(decoder).value(bsoncore.Value{Type: typ, Data: slices.Clone(own[len(dst):])}, new(Column))
	}
	if err != nil || v.IsNull() {
		return dst, bsoncore.TypeNull, err
	}
	return e.appendValue(dst, v, as)
}

func (e *encoder) appendArray(dst []byte, field *Field, v haul.Value) (_ []byte, typ bsoncore.Type, err error) {
	e.text = v.In(e.zone).Append(e.text[:0])
	text, separator := e.text, haul.String(field.Separator).Raw()
	for e.lenient && bytes.HasSuffix(text, separator) {
		text = text[:len(text)-len(separator)]
	}
	if v.IsNull() || len(text) < len(e.text) {
		e.reshaped++
	}
	start, dst := bsoncore.ReserveLength(dst)
	for i, more := int64(0), len(text) > 0; more; i++ {
		var item []byte
		item, text, more = bytes.Cut(text, separator)
		if v, err = haul.Parse(haul.KindString, item, nil); err != nil {
			return nil, 0, err
		}
		header := len(dst)
		if dst, typ, err = e.appendValue(append(strconv.AppendInt(append(dst, 0), i, 10), 0), v, field.Type); err != nil {
			return nil, 0, err
		}
		dst[header] = byte(typ)
	}
	return endDocument(dst, start), bsoncore.TypeArray, nil
}

func (e *encoder) appendValue(dst []byte, v haul.Value, typ bson.Type) (_ []byte, _ bsoncore.Type, err error) {
	if typ == 0 {
		typ = typeFor(v.Kind())
	}
	if typ == bson.TypeDecimal128 && v.Kind() == haul.KindDouble {
		if f, _ := v.Double(); math.IsNaN(f) || math.IsInf(f, 0) { // which no decimal is
			dst, err = parseDecimal128(dst, v.String())
			return dst, bsoncore.TypeDecimal128, err
		}
	}
	if typ != bson.TypeObjectID {
		if v, err = e.fit(v, typ); err != nil {
			return nil, 0, err
		}
	}
	dst, err = appendAs(dst, v, typ, e.zone)
	return dst, bsoncore.Type(typ), err
}

// fit returns the value that a field of the type holds for v.
func (e *encoder) fit(v haul.Value, typ bson.Type) (haul.Value, error) {
	kind := kindFor(typ)
	v, err := e.notation.Apply(v, kind, e.zone)
	if err == nil {
		v, err = e.round.Convert(v, kind, e.zone)
	}
	switch {
	case err != nil || v.IsNull():
	case typ == bson.TypeDateTime:
		return e.cut.Cut(v, time.Millisecond, "a date of milliseconds")
	case typ == bson.TypeDecimal128 && len(v.Raw()) > decimalDigits:
		return e.round.Scale(v, finestScale(v.Raw()))
	}
	return v, err
}

// appendFilter appends the filter for the document's key. Under $eq, a value is never taken for an operator.
func (e *encoder) appendFilter(dst, document []byte) ([]byte, error) {
	start, dst := bsoncore.ReserveLength(dst)
	for _, steps := range e.keys {
		key := strings.Join(steps, ".")
		v := bsoncore.Document(document).Lookup(steps...)
		switch v.Type {
		case 0, bsoncore.TypeNull, bsoncore.TypeUndefined:
			return nil, haul.BadRow(key, errors.New("the key is NULL, which would match any document that lacks the field"))
		case bsoncore.TypeArray:
			return nil, haul.BadRow(key, errors.New("the key is an array"))
		}
		var condition int32
		condition, dst = bsoncore.AppendDocumentElementStart(dst, key)
		dst = endDocument(bsoncore.AppendValueElement(dst, "$eq", v), condition)
	}
	return endDocument(dst, start), nil
}

func (e *encoder) report(tally haul.Auditor) {
	note := func(what string, count *int64) {
		if *count > 0 {
			tally.Note(what, *count)
			*count = 0
		}
	}
	note("times cut to milliseconds", &e.cut.Count)
	e.round.Report(tally)
	note("strings kept in fields of another type", &e.keptTexts)
	note("arrays made from NULL, or without their empty last items", &e.reshaped)
}

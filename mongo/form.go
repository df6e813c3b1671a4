package mongo

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
)

// bsonPrefix begins the form of a value that is compared in BSON. Its type and its data follow.
// Stored digests depend on these bytes.
const bsonPrefix = "\xff\x9d\xc1haul\xf7"

// comparedInBSON reports whether no kind tells all that the field may store.
func (f *Field) comparedInBSON() bool {
	return f.JSON || f.Separator != "" || f.Type == bson.TypeBinary || f.KeepText && f.Type == bson.TypeObjectID
}

func appendBSONHead(dst []byte, typ bsoncore.Type) []byte {
	return append(append(dst, bsonPrefix...), byte(typ))
}

// fromBSONForm fails for the value of a bad row, which has no such form.
func fromBSONForm(v haul.Value) (_ bsoncore.Value, ok bool) {
	rest, ok := bytes.CutPrefix(v.Raw(), []byte(bsonPrefix))
	if !ok || len(rest) == 0 {
		return bsoncore.Value{}, false
	}
	return bsoncore.Value{Type: bsoncore.Type(rest[0]), Data: rest[1:]}, true
}

// blindToID reports whether a replaced document may keep an _id that its source does not have.
func (t *target) blindToID() bool {
	return t.config.Mode == Replace && !slices.ContainsFunc(t.config.Key, (&Field{Name: "_id", JSON: true}).supplies)
}

// form maps what is written to a field to what is read back from it.
func (t *target) form(field Field, column haul.Column) haul.Form {
	typ := field.Type
	switch {
	case field.shadow && field.Name != "_id": // the document has it
		return haul.Form{Normalize: func(haul.Value) haul.Value { return haul.Null() }}
	case field.comparedInBSON():
		return haul.Form{
			Kind:   haul.KindBytes,
			Stored: func(v haul.Value) haul.Value { return t.bsonForm(&field, v) },
			Label:  func(v haul.Value) haul.Value { return label(v, field.Name == WholeDocument) },
		}
	case typ == bson.TypeObjectID:
		return haul.Form{Kind: haul.KindString, Normalize: spellObjectID}
	case column.Kind == haul.KindNull && (typ == 0 || field.KeepText):
		return haul.Form{Normalize: func(v haul.Value) haul.Value {
			if v.Kind() == haul.KindString {
				return v
			}
			return t.storedAs(v, cmp.Or(typ, typeFor(v.Kind())))
		}}
	case typ == 0 || field.KeepText && column.Kind == haul.KindString:
		typ = typeFor(column.Kind)
	}
	s := table.Storage{Kind: kindFor(typ), Encode: func(v haul.Value) (haul.Value, error) { return t.storedAs(v, typ), nil }}
	switch {
	case typ == bson.TypeDateTime && (t.env.Round || t.config.Lenient):
		s.Fits = table.FitsTick(time.Millisecond)
	case typ == bson.TypeDecimal128 && t.env.Round:
		s.Fits = func(v haul.Value) bool { return len(v.Raw()) <= decimalDigits }
	}
	return s.Form(column, t.env)
}

// label spells a value that is compared in BSON, and of a whole document only the _id if it has one.
func label(v haul.Value, whole bool) haul.Value {
	stored, ok := fromBSONForm(v)
	if !ok {
		return v
	}
	if stored.Type == typeMisshapen {
		stored.Type = bsoncore.TypeEmbeddedDocument
	}
	if whole && stored.Type == bsoncore.TypeEmbeddedDocument {
		if id := bsoncore.Document(stored.Data).Lookup("_id"); id.Type != 0 {
			stored = id
		}
	}
	text, err := appendJSON(nil, stored, false)
	if err != nil {
		return v
	}
	return haul.RawString(text)
}

func (t *target) storedAs(v haul.Value, typ bson.Type) haul.Value {
	stored, err := new(valueEncoder(t.config, t.env)).fit(v, typ)
	if err != nil {
		return v
	}
	return stored
}

func spellObjectID(v haul.Value) haul.Value {
	var buffer [32]byte
	id, err := appendObjectID(buffer[:0], v)
	if err != nil {
		return v
	}
	return haul.String(hex.EncodeToString(id))
}

func (t *target) bsonForm(field *Field, v haul.Value) haul.Value {
	e := valueEncoder(t.config, t.env)
	form, typ, err := e.appendField(appendBSONHead(make([]byte, 0, len(v.Raw())+32), 0), field, v)
	if err != nil {
		return v
	}
	form[len(bsonPrefix)] = byte(typ)
	if document := form[len(bsonPrefix)+1:]; field.Name == WholeDocument && typ == bsoncore.TypeEmbeddedDocument {
		if bsoncore.Document(document).Lookup("_id").Type == 0 {
			t.lackedID.Store(true)
		} else if first, _, _ := cutElement(document[4:]); string(first) != "_id" || t.blindToID() {
			form = appendOrdered(appendBSONHead(nil, typ), document, !t.blindToID())
		}
	}
	return haul.Bytes(form)
}

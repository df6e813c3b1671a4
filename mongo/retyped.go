package mongo

import (
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/rowhaul/haul"
)

// columnType tells a value that a load may have written from one that is only read alike, as 7 and "7" are.
type columnType struct {
	// own is nil for a column that is compared in BSON, and so with its type.
	own             []bson.Type
	key, keepsEmpty bool
}

func (t *target) columnTypes(e *encoder, schema haul.Schema) []columnType {
	all := make([]columnType, len(e.fields))
	for i, column := range schema {
		field := &e.fields[i]
		c := columnType{key: slices.ContainsFunc(t.config.Key, field.supplies), keepsEmpty: e.keepEmpty}
		switch typ := field.storedType(column.Kind); {
		case field.comparedInBSON():
		case typ != 0:
			c.own = []bson.Type{typ}
		case field.Type != 0:
			c.own = []bson.Type{field.Type, bson.TypeString}
		default:
			c.own = []bson.Type{bson.TypeInt64, bson.TypeString, bson.TypeDouble, bson.TypeDecimal128, bson.TypeDateTime, bson.TypeBoolean, bson.TypeBinary}
		}
		all[i] = c
	}
	return all
}

func (c columnType) writes(v bsoncore.Value) bool {
	switch {
	case c.own == nil, v.Type == 0, v.Type == bsoncore.TypeNull:
		return true
	case v.Type == bsoncore.TypeString && c.keepsEmpty && len(stringBytes(v)) == 0:
		return true
	case v.Type == bsoncore.TypeBinary:
		if subtype, _, _ := v.BinaryOK(); subtype != bson.TypeBinaryGeneric {
			return false
		}
	}
	return slices.Contains(c.own, bson.Type(v.Type))
}

func isInteger(typ bson.Type) bool { return typ == bson.TypeInt32 || typ == bson.TypeInt64 }

// markRetyped puts each value of another type in a form that equals no source's value. An integer of another
// width is still the same key, so it stays, and the result asks for the document to be marked in its place.
func (r *readBack) markRetyped(d *decoder) (resized bool) {
	for i, v := range d.found {
		switch c := r.columnTypes[i]; {
		case c.writes(v):
		case c.key && !r.columnTypes[r.marked].key && isInteger(bson.Type(v.Type)) && slices.ContainsFunc(c.own, isInteger):
			resized = true
		default:
			d.record[i] = haul.Bytes(append(appendBSONHead(nil, v.Type), v.Data...))
		}
	}
	return resized
}

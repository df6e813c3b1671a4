package mongo

import (
	"context"
	"encoding/hex"
	"errors"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/rowhaul/haul"
)

// deleteKeys bounds the keys in one command.
const deleteKeys = 500

var errNoKey = errors.New("the mode update needs a key: write an _id or the source's primary key, or name one with key")

// keyed returns the writer with the key that the load gives a job which names none: _id if that is
// written, or else the source's primary key. Without either, its mode is Insert.
func (t *target) keyed(load haul.Load) *target {
	if t.config.Mode == Insert || len(t.config.Key) > 0 {
		return t
	}
	t = new(*t)
	names := t.config.fieldNames()
	if len(names) == 0 {
		names = load.Schema.Names()
	}
	if slices.ContainsFunc(names, func(name string) bool { return (&Field{Name: name}).supplies("_id") }) {
		t.config.Key = []string{"_id"}
		return t
	}
	for _, column := range load.Schema.Key() {
		if len(names) == len(load.Schema) { // or Check refuses the load
			t.config.Key, t.borrowsKey = append(t.config.Key, names[load.Schema.Index(column)]), true
		}
	}
	if t.config.Key == nil {
		t.config.Mode = Insert
	}
	return t
}

// typeMisshapen is no type of BSON's. Its form holds a document that has other fields than those written, and equals no source's value.
// It takes the place of a key only if all columns are in the key.
const typeMisshapen bsoncore.Type = 0xfe

// fits reports whether a document has just the slot's fields. At the top, it may also have an _id of its own.
func (s *slot) fits(document []byte, top bool) bool {
	found := 0
	for name, v := range elements(document) {
		at := found // as a rule they are in order
		if at >= len(s.children) || s.children[at].name != string(name) {
			at = slices.IndexFunc(s.children, func(child *slot) bool { return child.name == string(name) })
		}
		switch {
		case at < 0 && top && string(name) == "_id":
			continue
		case at < 0, s.children[at].children != nil && (v.Type != bsoncore.TypeEmbeddedDocument || !s.children[at].fits(v.Data, false)):
			return false
		}
		found++
	}
	return found == len(s.children)
}

// Mirrors implements [connector.Mirrorer].
func (t *target) Mirrors() bool { return t.mode == Mirror }

// Delete implements [connector.Mirrorer].
func (t *target) Delete(ctx context.Context, load haul.Load, _ int, keys []haul.Record) error {
	t = t.keyed(load)
	e, _, err := t.keyEncoder(load)
	if err != nil {
		return err
	}
	for chunk := range slices.Chunk(keys, deleteKeys) {
		var filters bson.A
		for _, key := range chunk {
			filter, err := t.storedKey(e, key)
			if err != nil {
				return t.fail("delete from", err)
			}
			filters = append(filters, filter)
		}
		err := t.supervise(ctx, func(ctx context.Context) error {
			_, err := t.collection.DeleteMany(ctx, bson.D{{Key: "$or", Value: filters}})
			return err
		})
		if err != nil {
			return t.fail("delete from", err)
		}
	}
	return nil
}

// storedKey is the filter for a key that was read back. That need not be one which the load could write:
// it may be missing, or of another type.
func (t *target) storedKey(e *encoder, key haul.Record) (bson.D, error) {
	var all bson.A
	for i := range e.fields {
		field := &e.fields[i]
		stored, inBSON := fromBSONForm(key[i])
		switch {
		case inBSON && stored.Type == typeMisshapen: // unless it has been replaced since
			// MongoDB 5.0 fails on $eq of the whole document.
			order := bson.D{{Key: "$cmp", Value: bson.A{"$$ROOT", bson.D{{Key: "$literal", Value: bson.Raw(stored.Data)}}}}}
			same := bson.D{{Key: "$eq", Value: bson.A{order, 0}}}
			return append(t.equals("_id", bsoncore.Document(stored.Data).Lookup("_id")), bson.E{Key: "$expr", Value: same}), nil
		case inBSON && field.Name == WholeDocument:
			for _, steps := range e.keys {
				all = append(all, t.equals(strings.Join(steps, "."), bsoncore.Document(stored.Data).Lookup(steps...)))
			}
			continue
		case !inBSON && !key[i].IsNull():
			typ := typeFor(key[i].Kind())
			data, err := appendAs(nil, key[i], typ, e.zone)
			if err != nil {
				return nil, err
			}
			stored = bsoncore.Value{Type: bsoncore.Type(typ), Data: data}
		}
		either := bson.A{t.equals(field.Name, stored)}
		if inBSON && stored.IsNumber() { // an equal number of another type may have replaced it
			all = append(all, bson.D{{Key: field.Name, Value: bson.D{{Key: "$type", Value: int32(stored.Type)}}}})
		}
		if !inBSON && key[i].Kind() == haul.KindString { // these are read as text too
			if id, err := appendObjectID(nil, key[i]); err == nil {
				either = append(either, t.equals(field.Name, bsoncore.Value{Type: bsoncore.TypeObjectID, Data: id}))
			}
			if id, err := hex.DecodeString(strings.ReplaceAll(key[i].String(), "-", "")); err == nil && len(id) == 16 && string(appendUUID(nil, id)) == key[i].String() {
				either = append(either, t.equals(field.Name, bsoncore.Value{Type: bsoncore.TypeBinary, Data: bsoncore.AppendBinary(nil, bson.TypeBinaryUUID, id)}))
			}
		}
		all = append(all, bson.D{{Key: "$or", Value: either}})
	}
	return bson.D{{Key: "$and", Value: all}}, nil
}

// equals matches the very same text, whatever the collation.
func (t *target) equals(path string, v bsoncore.Value) bson.D {
	if v.Type == 0 {
		v.Type = bsoncore.TypeNull
	}
	condition := bson.D{{Key: "$eq", Value: bson.RawValue{Type: bson.Type(v.Type), Value: v.Data}}}
	if text, ok := v.StringValueOK(); ok && t.collated {
		condition = append(condition, bson.E{Key: "$regex", Value: exactly(text)})
	}
	return bson.D{{Key: path, Value: condition}}
}

package mongo

import (
	"context"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rowhaul/haul"
)

// keySort is a set of types whose values the server may take for equal.
type keySort struct {
	name  string
	types []bson.Type
}

var keySorts = []keySort{
	{"a number", []bson.Type{bson.TypeInt32, bson.TypeInt64, bson.TypeDouble, bson.TypeDecimal128}},
	{"a string", []bson.Type{bson.TypeString, bson.TypeSymbol}},
	{"an ObjectId", []bson.Type{bson.TypeObjectID}},
	{"a date", []bson.Type{bson.TypeDateTime}},
	{"binary data", []bson.Type{bson.TypeBinary}},
	{"a bool", []bson.Type{bson.TypeBoolean}},
	{"a sub-document", []bson.Type{bson.TypeEmbeddedDocument}},
	{"a timestamp", []bson.Type{bson.TypeTimestamp}},
}

// checkKeyTypes refuses a merge whose key can equal no stored one, and so would double the documents.
// A mirror deletes those.
func (t *target) checkKeyTypes(ctx context.Context, load haul.Load, e *encoder) error {
	if t.config.Mode != Replace || t.mode == Mirror || t.kind != "collection" || t.onlyEmpties() || e.whole() {
		return nil
	}
	for i, column := range load.Schema {
		field := &e.fields[i]
		typ := field.storedType(column.Kind)
		if typ == 0 || !slices.ContainsFunc(t.config.Key, field.supplies) {
			continue
		}
		own := keySorts[slices.IndexFunc(keySorts, func(s keySort) bool { return slices.Contains(s.types, typ) })]
		other, err := t.onlyOtherSort(ctx, field.Name, own)
		if err != nil {
			return err
		}
		if other != "" {
			return fmt.Errorf("%s has its key %s as %s, and it would be written as %s, which never equals that, so documents would be doubled: "+
				"give the column the stored type (in a job file or Go, or by a cast in a query), or load the collection anew with the mode refresh",
				t.name(), field.Name, other, own.name)
		}
	}
	return nil
}

// onlyOtherSort names a sort in which the field is stored, unless a document has it in its own.
// Each question ends at its first match, and is a range of the key's index.
func (t *target) onlyOtherSort(ctx context.Context, path string, own keySort) (string, error) {
	if found, err := t.keeps(ctx, path, own); found || err != nil {
		return "", err
	}
	if found, err := t.keeps(ctx, path, keySorts...); !found {
		return "", err
	}
	for _, other := range keySorts {
		if other.name == own.name {
			continue
		}
		if found, err := t.keeps(ctx, path, other); found || err != nil {
			return other.name, err
		}
	}
	return "", nil
}

// keeps reports whether a document that the load does not delete has the field in one of the sorts.
func (t *target) keeps(ctx context.Context, path string, sorts ...keySort) (bool, error) {
	var codes []int32
	for _, sort := range sorts {
		for _, typ := range sort.types {
			codes = append(codes, int32(typ))
		}
	}
	filter := bson.D{{Key: path, Value: bson.D{{Key: "$type", Value: codes}}}}
	if len(t.config.Delete) > 0 {
		filter = append(filter, bson.E{Key: "$nor", Value: bson.A{t.config.Delete}})
	}
	return t.has(ctx, filter)
}

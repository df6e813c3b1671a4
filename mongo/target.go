package mongo

import (
	"context"
	"errors"
	"math"
	"regexp"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	driver "go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/record"
)

func (t *target) replaces() bool { return t.config.Drop || t.config.Delete != nil }

func (t *target) Targets(ctx context.Context, load haul.Load) ([]connector.Target, error) {
	t = t.keyed(load)
	place, err := t.place(ctx)
	if err != nil {
		return nil, err
	}
	stages := t.mustStage() // Check says if it cannot be, which is nothing to a run that only compares
	if !stages {
		if stages, err = t.stages(ctx, load); err != nil {
			return nil, err
		}
	}
	described := connector.Target{Place: place, Scope: t.scope, Overlaps: t.overlaps, Lock: t.lock, Purges: olderThan(t.config.Delete), LocalPrepare: true, LocalPublish: true}
	switch {
	case stages:
		described.Effect, described.Staged, described.Implied = connector.Replaces, true, !t.mustStage()
	case t.replaces():
		described.Effect, described.Deferrable = connector.Replaces, true
	case t.config.Mode == Replace:
		described.Effect, described.Exclusive = connector.Merges, t.mode == Mirror
	}
	if t.config.Mode == Replace {
		described.Merging = func(ctx context.Context) ([]haul.Comparison, error) {
			c, err := t.Comparison(ctx, load)
			return []haul.Comparison{c}, err
		}
	}
	countable, err := t.countable(ctx)
	if countable {
		described.Stamp = t.stamp
		described.Count = func(ctx context.Context, limit int64) (int64, error) { return t.count(ctx, t.scopeFilter(), limit) }
	}
	if countable && t.scope != "" || !countable && described.Effect != connector.Replaces {
		described.Empty = t.isEmpty
	}
	return []connector.Target{described}, err
}

// olderThan reports whether a filter is one comparison, which has a date as its upper bound.
func olderThan(filter bson.D) bool {
	document, err := bson.Marshal(filter)
	if err != nil || len(filter) != 1 {
		return false
	}
	operators, _ := bson.Raw(document).Index(0).Value().DocumentOK()
	bounds, _ := operators.Elements() // a plain value has none
	return len(bounds) == 1 && (bounds[0].Key() == "$lt" || bounds[0].Key() == "$lte") && bounds[0].Value().Type == bson.TypeDateTime
}

// spellScope is empty unless only some of the documents are deleted.
func spellScope(w Writer) (string, error) {
	if len(w.Delete) == 0 {
		return "", nil
	}
	scope, err := spellFilter(w.Delete)
	return string(scope), err
}

func (t *target) scopeFilter() bson.D { return append(bson.D{}, t.config.Delete...) }

// countable reports whether the user may count, and the server is known to drop no documents by itself.
func (t *target) countable(ctx context.Context) (bool, error) {
	if _, err := t.count(ctx, bson.D{}, 1); hasCode(err, codeUnauthorized) {
		return false, nil
	} else if err != nil || t.config.Drop && !t.config.CreateTable {
		return err == nil, err
	}
	s, err := t.settingsOf(ctx, t.collection.Name())
	if s == nil || s.Capped || s.Expiry != nil {
		return false, err
	}
	indexes, err := t.indexes(ctx)
	if hasCode(err, codeUnauthorized) {
		return false, nil
	}
	return err == nil && !slices.ContainsFunc(indexes, func(i index) bool { return !i.Expiry.IsZero() }), err
}

// expires reports whether the server deletes documents as they grow old.
func (t *target) expires(ctx context.Context) (bool, error) {
	d, err := t.definition(ctx)
	return slices.ContainsFunc(append(d.Indexes, d.Options), func(d bson.D) bool { return hasField(d, "expireAfterSeconds") }), err
}

type index struct {
	Name      string
	Sparse    bool
	Key       bson.D
	Unique    bool
	Collation bson.Raw
	Partial   bson.Raw      `bson:"partialFilterExpression"`
	Expiry    bson.RawValue `bson:"expireAfterSeconds"`
}

func (c *connection) indexes(ctx context.Context) (indexes []index, _ error) {
	ctx, cancel := context.WithTimeout(ctx, planTimeout)
	defer cancel()
	cursor, err := c.collection.Indexes().List(ctx)
	if err == nil {
		err = cursor.All(ctx, &indexes)
	}
	if err != nil {
		return nil, c.fail("list the indexes of", err)
	}
	return indexes, nil
}

// describeIDs says whether two ids may be read alike. It looks at both ends of their index, which is ordered by type first.
func (s *source) describeIDs(ctx context.Context, column *haul.Column) error {
	var ends [2]bson.RawValue
	for i, order := range []int{1, -1} {
		document, err := s.collection.FindOne(ctx, bson.D{}, options.FindOne().SetSort(byID(order)).SetProjection(idIndex)).Raw()
		if errors.Is(err, driver.ErrNoDocuments) {
			return nil
		} else if err != nil {
			return err
		}
		ends[i] = document.Lookup("_id")
	}
	integers := !slices.ContainsFunc(ends[:], func(v bson.RawValue) bool { return v.Type != bson.TypeInt32 && v.Type != bson.TypeInt64 })
	converted := column.Kind != haul.KindNull && column.Kind != haul.KindString
	column.Ambiguous = !integers && (ends[0].Type != ends[1].Type || ends[0].IsNumber() || converted)
	switch {
	case !s.all:
	case integers:
		column.Declared = haul.KindLong
	case ends[0].Type == bson.TypeObjectID && !column.Ambiguous:
		column.Length = int64(2 * len(bson.ObjectID{}))
	}
	if ends[0].Type == bson.TypeString {
		column.Collation = "simple"
	}
	return nil
}

// Describe implements [connector.Describer]. A user who may only find is told of no index but that of _id.
func (s *source) Describe(ctx context.Context) (described record.Table, _ error) {
	if s.kind != "collection" {
		return described, nil
	}
	indexes, err := s.indexes(ctx)
	if err != nil && !hasCode(err, codeUnauthorized) {
		return described, err
	}
	if d, err := s.definition(ctx); err == nil {
		if described.Definition, err = d.text(); err != nil {
			return described, err
		}
	} else if !hasCode(err, codeUnauthorized) {
		return described, err
	}
	described.Store = store
	described.Indexes = []record.Index{{Name: "_id_", Columns: []string{"_id"}, Primary: true, Unique: true}}
	for _, i := range indexes {
		var fields []string
		for _, field := range i.Key {
			if _, special := field.Value.(string); special { // such as a text or a hashed index
				field.Key = ""
			}
			fields = append(fields, field.Key)
		}
		if !slices.Equal(fields, []string{"_id"}) {
			described.Indexes = append(described.Indexes, record.Index{Name: i.Name, Columns: fields, Unique: i.Unique, Partial: i.Sparse || i.Partial != nil})
		}
	}
	return described, nil
}

func (t *target) count(ctx context.Context, filter bson.D, limit int64) (count int64, _ error) {
	opts := options.Count()
	if limit > 0 && limit < math.MaxInt64 {
		opts.SetLimit(limit)
	}
	err := t.supervise(ctx, func(ctx context.Context) (err error) {
		count, err = t.collection.CountDocuments(ctx, filter, opts)
		return err
	})
	if err != nil {
		return 0, t.fail("count the documents of", err)
	}
	return count, nil
}

// stamp is the field's highest value.
func (t *target) stamp(ctx context.Context, field string) (string, error) {
	var top bson.Raw
	err := t.supervise(ctx, func(ctx context.Context) (err error) {
		top, err = t.collection.FindOne(ctx, bson.D{}, options.FindOne().SetSort(bson.D{{Key: field, Value: -1}})).Raw()
		return err
	})
	if errors.Is(err, driver.ErrNoDocuments) {
		return "empty", nil
	} else if err != nil {
		return "", t.fail("find the latest document of", err)
	}
	return top.Lookup(strings.Split(field, ".")...).String(), nil
}

func (t *target) overlaps(ctx context.Context, filter string) (bool, error) {
	read := bson.D{}
	if filter != "" {
		if err := bson.UnmarshalExtJSON([]byte(filter), true, &read); err != nil {
			return false, err
		}
	}
	count, err := t.count(ctx, both(t.scopeFilter(), read), 1)
	return count > 0, err
}

// mustSpellKeys reports whether keys that differ in the source could be equal under the collection's collation.
func (t *target) mustSpellKeys(schema haul.Schema, fields []Field) bool {
	if !t.collated {
		return false
	}
	unique := schema.Key()
	for _, name := range []string{"_id", WholeDocument} {
		if unique == nil && schema.Index(name) >= 0 {
			unique = []string{name}
		}
	}
	return unique != nil && !slices.ContainsFunc(unique, func(name string) bool {
		field := fields[schema.Index(name)].Name
		if field == WholeDocument || field == exportedID {
			field = "_id"
		}
		return !slices.Contains(t.config.Key, field)
	})
}

func exactly(text string) bson.Regex {
	return bson.Regex{Pattern: `\A` + strings.ReplaceAll(regexp.QuoteMeta(text), "\x00", `\x00`) + `\z`}
}

// spelled narrows a key's filter to the very same text, so that another spelling is a duplicate key.
// A pattern heeds no collation, and unlike the simple collation it leaves the index in use.
func spelled(filter, document bson.Raw, keys [][]string) any {
	var exact bson.D
	for _, steps := range keys {
		if text, ok := document.Lookup(steps...).StringValueOK(); ok {
			exact = append(exact, bson.E{Key: strings.Join(steps, "."), Value: exactly(text)})
		}
	}
	if exact == nil {
		return filter
	}
	return both(filter, exact)
}

package mongo

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	driver "go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/record"
)

const (
	codeNamespaceExists = 48
	// maxIndexes leaves room for that of _id.
	maxIndexes     = 63
	maxIndexFields = 32
)

// definition is all of a collection but its documents. As canonical Extended JSON it is a [record.Table.Definition].
type definition struct {
	Options bson.D   `bson:"options"`
	Indexes []bson.D `bson:"indexes"`
}

// copiedOptions are those that a collection can take over from another.
var copiedOptions = []string{
	"capped", "size", "max", "validator", "validationLevel", "validationAction", "collation", "storageEngine",
	"indexOptionDefaults", "clusteredIndex", "expireAfterSeconds", "changeStreamPreAndPostImages",
}

func hasField(d bson.D, name string) bool {
	return slices.ContainsFunc(d, func(e bson.E) bool { return e.Key == name })
}

func (d definition) text() (string, error) {
	text, err := bson.MarshalExtJSON(d, true, false)
	return string(text), err
}

// definition is zero for a collection that is missing.
func (c *connection) definition(ctx context.Context) (d definition, _ error) {
	ctx, cancel := context.WithTimeout(ctx, planTimeout)
	defer cancel()
	found, err := c.collection.Database().ListCollectionSpecifications(ctx, bson.D{{Key: "name", Value: c.collection.Name()}})
	if err == nil && len(found) == 0 {
		return d, nil
	}
	if err == nil && found[0].Options != nil {
		err = bson.Unmarshal(found[0].Options, &d.Options)
	}
	var cursor *driver.Cursor
	if err == nil {
		cursor, err = c.collection.Indexes().List(ctx)
	}
	if err == nil {
		err = cursor.All(ctx, &d.Indexes)
	}
	if err != nil {
		return d, c.fail("look up the options and indexes of", err)
	}
	d.Indexes = slices.DeleteFunc(d.Indexes, func(i bson.D) bool {
		return hasField(i, "clustered") || slices.ContainsFunc(i, func(e bson.E) bool { return e.Key == "name" && e.Value == "_id_" })
	})
	for i, index := range d.Indexes {
		d.Indexes[i] = slices.DeleteFunc(index, func(e bson.E) bool { return e.Key == "ns" })
		if hasField(d.Options, "collation") && !hasField(d.Indexes[i], "collation") { // or it would take the collection's
			d.Indexes[i] = append(d.Indexes[i], bson.E{Key: "collation", Value: bson.D{{Key: "locale", Value: "simple"}}})
		}
	}
	return d, nil
}

// create makes the collection, unless it is there.
func (c *connection) create(ctx context.Context, d definition) error {
	db, name := c.collection.Database(), c.collection.Name()
	err := c.supervise(ctx, func(ctx context.Context) error {
		if err := db.RunCommand(ctx, append(bson.D{{Key: "create", Value: name}}, d.Options...)).Err(); err != nil || len(d.Indexes) == 0 {
			return err
		}
		err := db.RunCommand(ctx, bson.D{{Key: "createIndexes", Value: name}, {Key: "indexes", Value: d.Indexes}}).Err()
		if err != nil && c.collection.FindOne(ctx, bson.D{}, options.FindOne().SetProjection(idIndex)).Err() != nil {
			cleanUp(ctx, func(ctx context.Context) error { return c.collection.Drop(ctx) }) // or the next run would take it for complete
		}
		return err
	})
	if err != nil && !hasCode(err, codeNamespaceExists) {
		return c.fail("create", err)
	}
	return nil
}

// newDefinition is that of a collection which the load makes.
func (t *target) newDefinition(load haul.Load) (d definition, _ error) {
	e, err := newEncoder(t.config, load.Schema, t.env)
	switch {
	case err != nil:
		return d, err
	case t.config.CreateTable && e.whole() && load.Table.Store == store && load.Table.Definition != "":
		if err := bson.UnmarshalExtJSON([]byte(load.Table.Definition), true, &d); err != nil {
			return d, fmt.Errorf("the source's options and indexes: %w", err)
		}
		d.Options = slices.DeleteFunc(d.Options, func(e bson.E) bool { return !slices.Contains(copiedOptions, e.Key) })
		return d, nil
	case e.whole():
		return d, nil
	}
	var indexes []record.Index
	if key := load.Schema.Key(); key != nil && (t.config.CreateTable || t.borrowsKey) {
		indexes = append(indexes, record.Index{Columns: key, Unique: true})
	}
	if t.config.CreateTable {
		indexes = append(indexes, load.Table.Indexes...)
	}
	slices.SortStableFunc(indexes, func(a, b record.Index) int { return rank(a) - rank(b) })
	seen := map[string]bool{"_id_1": true}
	for _, index := range indexes {
		if name, spec := indexLike(index, load, e.fields); spec != nil && !seen[name] && len(d.Indexes) < maxIndexes {
			seen[name], d.Indexes = true, append(d.Indexes, spec)
		}
	}
	return d, nil
}

func rank(i record.Index) int {
	if i.Unique {
		return 0
	}
	return 1
}

// indexLike returns no index unless all of its columns are written. It is unique only where that is sure
// to hold: to MongoDB, two NULLs are equal.
func indexLike(index record.Index, load haul.Load, fields []Field) (name string, spec bson.D) {
	var key bson.D
	var parts []string
	unique := index.Unique && !index.Partial && load.Tables <= 1
	for _, column := range index.Columns {
		at := slices.IndexFunc(load.Schema, func(c haul.Column) bool { return c.Name == column })
		if at < 0 || fields[at].literal || len(index.Columns) > maxIndexFields || hasField(key, fields[at].Name) || len(index.Columns) > 1 && fields[at].Separator != "" {
			return "", nil
		}
		c := load.Schema[at]
		unique = unique && !c.Ambiguous && fields[at].Separator == "" && (c.Key > 0 || c.NotNull && c.Unique != 0)
		key, parts = append(key, bson.E{Key: fields[at].Name, Value: 1}), append(parts, fields[at].Name+"_1")
	}
	if name = strings.Join(parts, "_"); name == "" {
		return "", nil
	}
	return name, bson.D{{Key: "key", Value: key}, {Key: "name", Value: name}, {Key: "unique", Value: unique}}
}

package mongo

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/rowhaul/haul"
)

// The first release stored a listed field in its plain form: an ObjectId as text, for one. A key that keeps
// its type would not find such a document, and an _id cannot be changed.

// plainKey matches the text of an ObjectId, a UUID, or a value that is read as JSON.
const plainKey = `^([0-9a-f]{24}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\{".*\})$`

// storedKeys is what a collection held before this process wrote to it.
type storedKeys struct {
	mu    sync.Mutex
	known bool
	// mayBePlain says that a key is text or binary, and untyped names those that are never of a type with a plain form.
	mayBePlain bool
	untyped    []string
}

// keyGuard keeps a sink from putting a document beside its copy with a plain key.
type keyGuard struct {
	*target
	encoder *encoder // of the key's plain form
	columns []int
	key     haul.Record
	// own and plain are the two filters of each key in the batch that has two.
	own, plain bson.A
}

// newKeyGuard returns nil unless the load and the collection call for one.
func (t *target) newKeyGuard(ctx context.Context, load haul.Load) (*keyGuard, error) {
	if t.kind == "timeseries" || len(load.Schema) == 0 || t.mode == Mirror { // which deletes the copy
		return nil, nil
	}
	e, columns, err := t.keyEncoder(load)
	if err != nil || len(columns) == 0 {
		return nil, err
	}
	if all, err := newEncoder(t.config, load.Schema, t.env); err != nil || all.whole() {
		return nil, err
	}
	var names []string
	for i := range e.fields {
		if f := &e.fields[i]; f.source.Verbatim && !f.unquote && f.source.Type != longType {
			f.plain, names = true, append(names, f.Name)
		}
	}
	if guarded, err := t.inspectStoredKeys(ctx, names); !guarded || err != nil {
		return nil, err
	}
	return &keyGuard{target: t, encoder: e, columns: columns}, nil
}

func (t *target) inspectStoredKeys(ctx context.Context, names []string) (mayBePlain bool, _ error) {
	k := t.storedKeys
	k.mu.Lock()
	defer k.mu.Unlock()
	for i := 0; i < len(names) && !k.known; i++ {
		plain, err := t.has(ctx, bson.M{names[i]: bson.M{"$type": bson.A{"string", "binData"}}})
		typed := true
		if plain {
			typed, err = t.has(ctx, bson.M{names[i]: bson.M{"$type": bson.A{"objectId", "binData", "object"}}})
		}
		if err != nil {
			return false, err
		}
		k.mayBePlain = k.mayBePlain || plain
		if !typed {
			k.untyped = append(k.untyped, names[i])
		}
	}
	k.known = true
	return k.mayBePlain, nil
}

// has asks by an update that changes nothing, if the user may not find.
func (t *target) has(ctx context.Context, filter any) (found bool, _ error) {
	err := t.supervise(ctx, func(ctx context.Context) error {
		count, err := t.collection.CountDocuments(ctx, filter, options.Count().SetLimit(1))
		found = count > 0
		if !hasCode(err, codeUnauthorized) {
			return err
		}
		result, err := t.collection.UpdateOne(ctx, filter, bson.M{"$setOnInsert": bson.M{"unused": 0}})
		if hasCode(err, codeUnauthorized) {
			return nil // a user who may only insert cannot know
		}
		found = err == nil && result.MatchedCount > 0
		return err
	})
	if err != nil {
		return false, t.fail("look at the keys of", err)
	}
	return found, nil
}

// add notes a record, given its document.
func (g *keyGuard) add(row haul.Record, document []byte) {
	g.key = g.key[:0]
	differs := false
	for i, column := range g.columns {
		g.key = append(g.key, row[column])
		differs = differs || g.encoder.fields[i].plain && hasOtherPlainForm(row[column].Raw())
	}
	if !differs {
		return
	}
	own, err := g.encoder.appendFilter(nil, document)
	if err != nil {
		return
	}
	plain, err := g.encoder.appendDocument(nil, g.key)
	if err == nil {
		plain, err = g.encoder.appendFilter(nil, plain)
	}
	if err == nil && !bytes.Equal(plain, own) { // a key with no plain form was never stored in one
		g.own, g.plain = append(g.own, bson.Raw(own)), append(g.plain, bson.Raw(plain))
	}
}

// hasOtherPlainForm is given canonical JSON. The server takes numbers of all types for equal.
func hasOtherPlainForm(text []byte) bool {
	return bytes.HasPrefix(text, []byte("{")) && !bytes.HasPrefix(text, []byte(`{"$number`)) && !bytes.HasPrefix(text, []byte(`{"$date"`))
}

// check fails if the batch would double a document. As a rule that takes one command.
func (g *keyGuard) check(ctx context.Context) error {
	own, plain := g.own, g.plain
	g.own, g.plain = nil, nil
	if len(plain) == 0 {
		return nil
	}
	if err := g.checkAllPlain(ctx); err != nil {
		return err
	}
	if found, err := g.has(ctx, bson.M{"$or": plain}); !found {
		return err
	}
	for i := range own { // the source too may have a key in both forms
		typed, err := g.has(ctx, own[i])
		if err != nil {
			return err
		}
		if typed {
			continue
		}
		if found, err := g.has(ctx, plain[i]); err != nil {
			return err
		} else if found {
			return g.refusal()
		}
	}
	return nil
}

// checkAllPlain stops the first typed key, even a new one, so that the collection does not come to hold both forms.
func (g *keyGuard) checkAllPlain(ctx context.Context) error {
	k := g.storedKeys
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, name := range k.untyped {
		if found, err := g.has(ctx, bson.M{name: bson.Regex{Pattern: plainKey}}); err != nil {
			return err
		} else if found {
			return g.refusal()
		}
	}
	k.untyped = nil
	return nil
}

func (g *keyGuard) refusal() error {
	return fmt.Errorf("%s has its key %s as text or generic binary data where the source has another type, such as an ObjectId, so documents would be doubled: "+
		"give the writer's field the stored type (string or bytes; in Go, its Type), or load the collection anew", g.name(), cmp.Or(strings.Join(g.config.Key, ", "), "_id"))
}

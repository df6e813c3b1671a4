package mongo

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	driver "go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/store/lease"
)

func (t *target) lock(ctx context.Context, part string) (connector.Lock, error) {
	held, err := lease.Take(ctx, t.board(part), t.patience)
	switch {
	case hasCode(err, codeUnauthorized):
		return nil, fmt.Errorf("keeping other runs out needs the readWrite role on the database: %w", err)
	case err != nil:
		return nil, classify(err)
	}
	return held, nil
}

// board keeps each run's entry in a collection of its own, which can be dropped without harm to another's.
type board struct {
	*target
	prefix string
}

var lockName = regexp.MustCompile(`^haul_lock_[0-9a-f]{16}_`)

func (t *target) board(part string) board {
	return board{t, fmt.Sprintf("haul_lock_%.8x_", sha256.Sum256([]byte(t.collection.Name()+"\x00"+part)))}
}

func (b board) home(name string) *driver.Collection {
	run, _, _ := strings.Cut(name, "_")
	return b.beside(b.prefix + run)
}

func entry(name string) bson.D { return bson.D{{Key: "entry", Value: name}} }

func (b board) List(ctx context.Context) ([]string, error) {
	names, err := b.collectionsFrom(ctx, b.prefix)
	for i := 0; err == nil && i < len(names); i++ {
		// That of a run which died while it made or dropped the collection.
		found := struct{ Entry string }{strings.TrimPrefix(names[i], b.prefix) + "_" + noEntry}
		if err = b.beside(names[i]).FindOne(ctx, bson.D{}).Decode(&found); errors.Is(err, driver.ErrNoDocuments) {
			err = nil
		}
		names[i] = found.Entry
	}
	return names, err
}

const noEntry = "none"

func (b board) Add(ctx context.Context, name string) error {
	_, err := b.home(name).InsertOne(ctx, entry(name))
	return err
}

func (b board) Rename(ctx context.Context, from, to string) error {
	result, err := b.home(from).ReplaceOne(ctx, entry(from), entry(to))
	if err == nil && result.MatchedCount == 0 {
		return fs.ErrNotExist
	}
	return err
}

func (b board) Remove(ctx context.Context, name string) error {
	result, err := b.home(name).DeleteOne(ctx, entry(name))
	switch {
	case err != nil:
		return err
	case result.DeletedCount == 0 && !strings.HasSuffix(name, "_"+noEntry):
		return fs.ErrNotExist
	}
	return b.home(name).Drop(ctx)
}

func (t *target) beside(name string) *driver.Collection {
	return t.collection.Database().Collection(name, t.durable)
}

// collectionsFrom lists the collections whose names begin with prefix.
func (t *target) collectionsFrom(ctx context.Context, prefix string) ([]string, error) {
	filter := bson.D{{Key: "name", Value: bson.Regex{Pattern: "^" + prefix}}, {Key: "type", Value: "collection"}}
	return t.collection.Database().ListCollectionNames(ctx, filter, options.ListCollections().SetAuthorizedCollections(true))
}

// ownMarkers is the key under which a run's streams share the names of their markers.
type ownMarkers struct{ name string }

// fence ends the unfinished runs whose documents this one is about to delete, by dropping their markers.
func (t *target) fence(ctx context.Context) error {
	names, err := t.collectionsFrom(ctx, markersPrefix)
	if err != nil {
		return t.fail("look for unfinished runs into", err)
	}
	filter := append(byID(openMarker), bson.E{Key: "collection", Value: t.collection.Name()})
	if t.scope != "" {
		filter = append(filter, bson.E{Key: "scope", Value: bson.D{{Key: "$in", Value: bson.A{t.scope, ""}}}})
	}
	for _, name := range names {
		if name == t.markers.Name() || isOwnCollection(name) || t.env.Shared(ownMarkers{name}, false) == true {
			continue
		}
		err := t.beside(name).FindOne(ctx, filter).Err()
		if err == nil {
			err = t.beside(name).Drop(ctx)
		}
		if err != nil && !errors.Is(err, driver.ErrNoDocuments) {
			return t.fail("end an unfinished run into", err)
		}
	}
	return nil
}

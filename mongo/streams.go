package mongo

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	driver "go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/store/tables"
)

// Streams returns a stream for each of the database's collections that a name or a pattern such as "orders_*"
// stands for, and that none with "!" before it excludes. Each reads as r does, which names no Collection.
// No pattern matches a view, or a collection of the server's or of haul's own.
func (r Reader) Streams(ctx context.Context, collections []string, writer func(collection string) haul.Writer) ([]haul.Stream, error) {
	if r.Collection != "" {
		return nil, errors.New("a reader of many collections takes no Collection")
	}
	c, err := address{r.URI, r.User, r.Password, r.AuthDatabase, r.Timeout, r.Client, r.Database, "*"}.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer cleanUp(ctx, c.Close)
	all, err := listCollections(ctx, c.collection.Database())
	if err != nil {
		return nil, classify(fmt.Errorf("list the collections: %w", err))
	}
	return tables.Streams(all, collections, func(name string) haul.Reader {
		r.Collection = name
		return r
	}, writer)
}

func listCollections(ctx context.Context, db *driver.Database) (all []string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, planTimeout)
	defer cancel()
	found, err := db.ListCollectionSpecifications(ctx, bson.D{}, options.ListCollections().SetNameOnly(true).SetAuthorizedCollections(true))
	if err != nil {
		return nil, err
	}
	for _, c := range found {
		if c.Type == "view" || strings.HasPrefix(c.Name, "system.") || strings.HasPrefix(c.Name, "enxcol_.") || isOwnCollection(c.Name) {
			continue
		}
		if strings.HasPrefix(c.Name, markersPrefix) { // a run's ID may be any name
			open := append(byID(openMarker), bson.E{Key: "version", Value: bson.D{{Key: "$exists", Value: true}}}, bson.E{Key: "collection", Value: bson.D{{Key: "$exists", Value: true}}})
			if err := db.Collection(c.Name).FindOne(ctx, open).Err(); err == nil {
				continue
			} else if !errors.Is(err, driver.ErrNoDocuments) && !hasCode(err, codeUnauthorized) {
				return nil, err
			}
		}
		all = append(all, c.Name)
	}
	return all, nil
}

package mongo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	driver "go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
)

// greeting is what a server tells anyone about itself.
type greeting struct {
	SetName   string    `bson:"setName"`
	Router    string    `bson:"msg"`
	Hosts     []string  `bson:"hosts"`
	Secondary bool      `bson:"secondary"`
	Now       time.Time `bson:"localTime"`
	Topology  struct {
		Process bson.ObjectID `bson:"processId"`
	} `bson:"topologyVersion"`
	LastWrite struct {
		Date time.Time `bson:"lastWriteDate"`
	} `bson:"lastWrite"`
	Applied bson.Timestamp `bson:"operationTime"`
	Clock   struct {
		Signature struct {
			Key int64 `bson:"keyId"`
		} `bson:"signature"`
	} `bson:"$clusterTime"`
}

func (c *connection) hello(ctx context.Context, member *readpref.ReadPref) (g greeting, _ error) {
	// Unlike hello, every version has isMaster.
	err := c.collection.Database().RunCommand(ctx, bson.D{{Key: "isMaster", Value: 1}}, options.RunCmd().SetReadPreference(member)).Decode(&g)
	if err != nil {
		return g, c.fail("ask about the server of", err)
	}
	return g, nil
}

// server names a replica set by its members. A set of one is named by its process, since many are rs0 on localhost.
func (g greeting) server() string {
	if len(g.Hosts) > 1 {
		return fmt.Sprint("mongodb ", g.SetName, slices.Sorted(slices.Values(g.Hosts)))
	}
	return "mongodb " + g.Topology.Process.Hex()
}

// cluster names the sharded cluster behind a router. Where logins are asked for, most may not read its ID,
// but all see which key signs its clock.
func (c *connection) cluster(ctx context.Context, g greeting) (string, error) {
	if key := g.Clock.Signature.Key; key != 0 {
		return fmt.Sprint("mongodb cluster ", key), nil
	}
	var version struct {
		ID bson.RawValue `bson:"clusterId"`
	}
	err := c.collection.Database().Client().Database("config").Collection("version").FindOne(ctx, bson.D{}).Decode(&version)
	if _, refused := errors.AsType[driver.ServerError](err); refused && !errors.Is(classify(err), haul.ErrRetryable) || errors.Is(err, driver.ErrNoDocuments) {
		return g.server(), nil // other products call themselves routers too
	} else if err != nil {
		return "", c.fail("ask about the cluster of", err)
	}
	return fmt.Sprintf("mongodb cluster %x", version.ID.Value), nil
}

func (c *connection) place(ctx context.Context) (connector.Place, error) {
	g, err := c.hello(ctx, c.member)
	place := connector.Place{Server: g.server(), Address: strings.Join(c.hosts, ","), Name: c.name()}
	if err == nil && g.Router != "" {
		place.Server, err = c.cluster(ctx, g)
	}
	return place, err
}

// settings are those that a collection was created with.
type settings struct {
	ViewOn    string   `bson:"viewOn"`
	Capped    bool     `bson:"capped"`
	Expiry    *int64   `bson:"expireAfterSeconds"`
	Collation bson.Raw `bson:"collation"`
}

// settingsOf returns nil if the user may not list collections.
func (c *connection) settingsOf(ctx context.Context, name string) (*settings, error) {
	found, err := c.collection.Database().ListCollectionSpecifications(ctx, bson.D{{Key: "name", Value: name}})
	s := new(settings)
	if err == nil && len(found) > 0 && found[0].Options != nil {
		err = bson.Unmarshal(found[0].Options, s)
	}
	switch {
	case hasCode(err, codeUnauthorized):
		return nil, nil
	case err != nil:
		return nil, c.fail("look up", err)
	}
	return s, nil
}

// Sources names the collection, and what is behind it if it is a view.
func (s *source) Sources(ctx context.Context) ([]connector.Source, error) {
	place, err := s.place(ctx)
	if err != nil {
		return nil, err
	}
	sources := []connector.Source{{Place: place}}
	if len(s.where) > 0 {
		filter, err := bson.MarshalExtJSON(s.where, true, false)
		if err != nil {
			return nil, err
		}
		sources[0].Filter = string(filter)
	}
	for name := s.collection.Name(); s.kind == "view"; {
		view, err := s.settingsOf(ctx, name)
		if view == nil || view.ViewOn == "" {
			return sources, err
		}
		name = view.ViewOn
		place.Name = s.collection.Database().Name() + "." + name
		namesakes{place.Name}.in(s.env).Store(s.connection, nil)
		sources = append(sources, connector.Source{Place: place})
	}
	return sources, nil
}

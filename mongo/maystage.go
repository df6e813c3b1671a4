package mongo

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"go.mongodb.org/mongo-driver/v2/bson"
	driver "go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/rowhaul/haul"
)

// stagingActions are what a login must be allowed on the whole database. The role readWrite has them all.
var stagingActions = []string{
	"find", "insert", "remove", "createCollection", "createIndex", "dropCollection", "renameCollectionSameDB", "listCollections", "listIndexes", "collStats",
}

// verdict is what one process has found out about staging a load.
type verdict struct {
	mu       sync.Mutex
	known    bool
	obstacle string
}

// mustStage reports whether the job asks for a refresh. A mirror with no key is one.
func (t *target) mustStage() bool {
	return t.mode == Refresh || t.mode == Mirror && t.config.Mode == Insert
}

func (t *target) onlyEmpties() bool { return t.replaces() && t.scope == "" }

// stages reports whether a load goes to a staging collection. Once it is prepared, its token says.
func (t *target) stages(ctx context.Context, load haul.Load) (bool, error) {
	if load.Token != nil {
		tok, err := parseToken(load)
		return tok.Staged != nil, err
	}
	if !t.mustStage() && (!t.onlyEmpties() || !load.MayStage || t.config.InPlace) {
		return false, nil
	}
	v := t.verdict
	v.mu.Lock()
	defer v.mu.Unlock()
	if !v.known {
		var err error
		if v.obstacle, err = t.obstacle(ctx); err != nil {
			return false, err
		}
		v.known = true
		if v.obstacle != "" && !t.mustStage() {
			t.env.Logger.Info("the collection is emptied in place, and not refreshed", "collection", t.name(), "cause", v.obstacle)
		}
	}
	if v.obstacle != "" && t.mustStage() {
		return false, fmt.Errorf("%s cannot be refreshed, since %s: empty it before the load with preSql (in Go, Delete), or mirror it by a key", t.name(), v.obstacle)
	}
	return v.obstacle == "", nil
}

// obstacle says why a load cannot be staged, or is empty.
func (t *target) obstacle(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, planTimeout)
	defer cancel()
	if t.kind == "timeseries" {
		return "a time series cannot be renamed", nil
	}
	if action, err := t.missingAction(ctx); err != nil || action != "" {
		return fmt.Sprintf("the login lacks %s on the database, which the role readWrite gives", action), err
	}
	if shared, err := t.isShared(ctx); err != nil || shared && !t.mustStage() {
		return "the job uses it twice", err
	}
	if t.kind == "" {
		return "", nil
	}
	d, err := t.definition(ctx)
	if err != nil {
		return "", err
	}
	if sharded, err := t.isSharded(ctx); err != nil || sharded {
		return "it is sharded", err
	}
	switch {
	case hasField(d.Options, "encryptedFields"):
		return "it has encrypted fields", nil
	case t.config.Drop:
		return "", nil
	case t.hasSearchIndex(ctx):
		return "its search indexes would be lost", nil
	case t.mustStage():
		return "", nil
	case hasField(d.Options, "capped"):
		return "it is capped", nil
	case hasField(d.Options, "changeStreamPreAndPostImages"):
		return "a rename would end its change streams", nil
	}
	return "", nil
}

func (t *target) missingAction(ctx context.Context) (string, error) {
	var status struct {
		Info struct {
			Users      []bson.Raw `bson:"authenticatedUsers"`
			Privileges []struct {
				Resource struct {
					DB, Collection *string
					Any            bool `bson:"anyResource"`
				}
				Actions []string
			} `bson:"authenticatedUserPrivileges"`
		} `bson:"authInfo"`
	}
	if err := t.admin().RunCommand(ctx, bson.D{{Key: "connectionStatus", Value: 1}, {Key: "showPrivileges", Value: true}}).Decode(&status); err != nil {
		if refused := t.fail("ask for the privileges on", err); isPassing(refused) || ctx.Err() != nil {
			return "", refused
		}
		return "connectionStatus", nil
	}
	var allowed []string
	for _, p := range status.Info.Privileges {
		r := p.Resource
		if r.Any || r.DB != nil && r.Collection != nil && *r.Collection == "" && cmp.Or(*r.DB, t.collection.Database().Name()) == t.collection.Database().Name() {
			allowed = append(allowed, p.Actions...)
		}
	}
	for _, action := range stagingActions {
		if len(status.Info.Users) > 0 && !slices.Contains(allowed, action) && !slices.Contains(allowed, "anyAction") {
			return action, nil
		}
	}
	return "", nil
}

func (t *target) isSharded(ctx context.Context) (bool, error) {
	if g, err := t.hello(ctx, t.member); err != nil || g.Router == "" {
		return false, err
	}
	var stats struct{ Sharded bool }
	if err := t.collection.Database().RunCommand(ctx, bson.D{{Key: "collStats", Value: t.collection.Name()}}).Decode(&stats); err != nil {
		return false, t.fail("ask about the shards of", err)
	}
	return stats.Sharded, nil
}

// hasSearchIndex takes a refusal for that of a server without search.
func (t *target) hasSearchIndex(ctx context.Context) bool {
	cursor, err := t.collection.Aggregate(ctx, driver.Pipeline{{{Key: "$listSearchIndexes", Value: bson.D{}}}})
	if err != nil {
		return false
	}
	defer cleanUp(ctx, cursor.Close)
	return cursor.Next(ctx)
}

// namesakes is the key under which a run's readers and writers of collections with one name find each other.
type namesakes struct{ name string }

func (n namesakes) in(env haul.Env) *sync.Map {
	all, _ := env.Shared(n, new(sync.Map)).(*sync.Map)
	return all
}

// isShared reports whether another of the run's readers or writers has this collection.
func (t *target) isShared(ctx context.Context) (bool, error) {
	for key := range (namesakes{t.name()}).in(t.env).Range {
		other, _ := key.(*connection)
		if other == t.connection {
			continue
		}
		theirs, err := other.place(ctx)
		if err != nil {
			return false, err
		}
		if ours, err := t.place(ctx); err != nil || ours.Server == theirs.Server {
			return true, err
		}
	}
	return false, nil
}

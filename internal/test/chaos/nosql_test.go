//go:build linux

package chaos

import (
	"context"
	"fmt"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"

	"github.com/rowhaul/haul/internal/test/odpstest"
)

// collection is on the standalone server, and its documents get their _id from whoever writes them.
// So neither retryable writes nor a key hide a doubled row.
type collection struct {
	site
	items   *mongo.Collection
	address string
}

type document struct {
	ID   int64  `bson:"id"`
	Note string `bson:"note"`
}

func openMongo(s site) place {
	address := s.env("MONGO_OPEN")
	client, err := mongo.Connect(options.Client().SetHosts([]string{address}))
	must(s.t, err)
	db := client.Database(uniqueName())
	s.t.Cleanup(func() {
		ctx := context.WithoutCancel(s.t.Context())
		must(s.t, db.Drop(ctx))
		must(s.t, client.Disconnect(ctx))
	})
	return &collection{s, db.Collection("items"), s.tap.route(address, nil)}
}

func (c *collection) fill(rows []row) {
	documents := make([]document, len(rows))
	for i, r := range rows {
		documents[i] = document{r.id, r.note}
	}
	// The journal keeps them through a restart.
	_, err := c.items.Clone(options.Collection().SetWriteConcern(writeconcern.Journaled())).InsertMany(c.t.Context(), documents)
	must(c.t, err)
}

func (c *collection) rows() (rows []row) {
	cursor, err := c.items.Find(c.t.Context(), bson.D{}, options.Find().SetNoCursorTimeout(true))
	must(c.t, err)
	var documents []document
	must(c.t, cursor.All(c.t.Context(), &documents))
	for _, d := range documents {
		rows = append(rows, row{d.ID, d.Note})
	}
	return rows
}

func (c *collection) leftovers() []string {
	names, err := c.items.Database().ListCollectionNames(c.t.Context(), bson.M{"name": bson.M{"$ne": "items"}})
	must(c.t, err)
	return names
}

func (c *collection) ping() error { return c.items.Database().Client().Ping(c.t.Context(), nil) }

func (c *collection) plugin(name, more string) string {
	return plugin(name, `"address": [%q], "dbName": %q, "collectionName": "items",
		"column": [{"name": "id", "type": "long"}, {"name": "note", "type": "string"}]%s`, c.address, c.items.Database().Name(), more)
}

func (c *collection) reader() string { return c.plugin("mongodbreader", "") }

func (c *collection) writer(keep bool, m mode) string {
	if keep {
		return c.plugin("mongodbwriter", "")
	}
	if m == mirror {
		durable := c.items.Clone(options.Collection().SetWriteConcern(writeconcern.Journaled()))
		_, err := durable.Indexes().CreateOne(c.t.Context(), mongo.IndexModel{Keys: bson.M{"id": 1}})
		must(c.t, err)
	}
	return c.plugin("mongodbwriter", map[mode]string{
		"":       `, "preSql": {"type": "drop"}`,
		emptying: `, "preSql": {"type": "remove", "json": "{}"}`,
		inPlace:  `, "preSql": {"type": "drop"}, "inPlace": true`,
		refresh:  `, "writeMode": "refresh"`,
		mirror:   `, "writeMode": "mirror", "key": ["id"]`,
	}[m])
}

// project is on the stand-in for MaxCompute.
type project struct {
	server *odpstest.Server
	url    string
}

func openODPS(s site) place {
	server := odpstest.Start(s.t, "create table items (id bigint, note string)")
	return &project{server, "http://" + s.tap.route(strings.TrimPrefix(server.TunnelEndpoint, "http://"), nil)}
}

func (p *project) fill(rows []row) {
	values := make([]odpstest.Row, len(rows))
	for i, r := range rows {
		values[i] = odpstest.Row{r.id, r.note}
	}
	p.server.Insert("items", "", values...)
}

func (p *project) rows() (rows []row) {
	for _, r := range p.server.Rows("items")[""] {
		rows = append(rows, row{r[0].(int64), r[1].(string)})
	}
	return rows
}

func (*project) leftovers() []string { return nil } // sessions are the service's to expire
func (*project) ping() error         { return nil }

func (p *project) plugin(name, more string) string {
	return plugin(name, `"odpsServer": "%s/api", "tunnelServer": %[1]q, "project": %q, "accessId": %q, "accessKey": %q,
		"table": "items", "column": ["id", "note"]%s`, p.url, p.server.Name, p.server.AccessID, p.server.AccessKey, more)
}

func (p *project) reader() string { return p.plugin("odpsreader", "") }

// writer has a preSql that fails if it runs twice.
func (p *project) writer(keep bool, _ mode) string {
	return p.plugin("odpswriter", fmt.Sprintf(`, "truncate": %t, "preSql": ["create table audit (step string)"]`, !keep))
}

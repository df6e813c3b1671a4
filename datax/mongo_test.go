package datax_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.mongodb.org/mongo-driver/v2/bson"
	driver "go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/datax"
	"github.com/rowhaul/haul/haultest"
	"github.com/rowhaul/haul/internal/test/systemtest"
	"github.com/rowhaul/haul/internal/test/testenv"
	"github.com/rowhaul/haul/mongo"
	"github.com/rowhaul/haul/writer"
)

// mongoDatabase returns a database that is empty now, and dropped when the test ends.
func mongoDatabase(t *testing.T, address, name string) *driver.Database {
	client, err := driver.Connect(options.Client().ApplyURI("mongodb://" + address))
	systemtest.Must(t, err)
	db := client.Database(name)
	systemtest.Must(t, db.Drop(t.Context()))
	t.Cleanup(func() {
		ctx := context.WithoutCancel(t.Context())
		systemtest.Must(t, db.Drop(ctx))
		systemtest.Must(t, client.Disconnect(ctx))
	})
	return db
}

// mongoFixture returns a collection of those documents, and the parameters that name it.
func mongoFixture(t *testing.T, documents ...string) (*driver.Collection, string) {
	host := testenv.Get(t, "MONGO")
	c := mongoDatabase(t, "haul:haul-secret@"+host, "haul_"+rand.Text()).Collection("c")
	for _, text := range documents {
		_, err := c.InsertOne(t.Context(), mongoRaw(t, text))
		systemtest.Must(t, err)
	}
	return c, fmt.Sprintf(`"address": [%q], "userName": "haul", "userPassword": "haul-secret", "authDb": "admin", "dbName": %q, "collectionName": "c"`, host, c.Database().Name())
}

func mongoRaw(t *testing.T, text string) (document bson.Raw) {
	t.Helper()
	systemtest.Must(t, bson.UnmarshalExtJSON([]byte(text), false, &document))
	return document
}

// wantDocuments compares a collection, in the order of its field k and without _id.
func wantDocuments(t *testing.T, c *driver.Collection, want ...string) {
	t.Helper()
	cursor, err := c.Find(t.Context(), bson.D{}, options.Find().SetSort(bson.M{"k": 1}).SetProjection(bson.M{"_id": 0}))
	systemtest.Must(t, err)
	var got []string
	for cursor.Next(t.Context()) {
		got = append(got, cursor.Current.String())
	}
	systemtest.Must(t, cursor.Err())
	for i, text := range want {
		want[i] = mongoRaw(t, text).String()
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func mongoReadJob(parameter string) string {
	return jobText("mongodbreader", "{"+parameter+"}", "streamwriter", "{}")
}

func mongoWriteJob(columns, parameter string) string {
	return jobText("streamreader", `{"sliceRecordCount": 1, "column": [`+columns+`]}`, "mongodbwriter", "{"+parameter+"}")
}

// mongoNowhere is for jobs that are only loaded.
const mongoNowhere = `"address": "db.invalid:27017", "dbName": "d", "collectionName": "c", "column": ["a"]`

func TestMongoReaderTakesQueriesInEveryForm(t *testing.T) {
	_, at := mongoFixture(t,
		`{"n": 1, "at": {"$date": "2024-01-01T15:59:59Z"}}`,
		`{"n": 2, "at": {"$date": "2024-01-01T16:00:00Z"}, "tags": ["a", "b"], "d": {"x": [{"y": 1}]}}`)
	for _, query := range []string{
		`{"n": {"$gt": 1}}`, `"{\"at\": {\"$gte\": {\"$date\": \"2024-01-01T16:00:00Z\"}}}"`,
		`"{'at': {'$gte': new Date(2024,0,1,16,0,0)}}"`, `"{at: {$gte: ISODate('2024-01-02')}}"`,
	} {
		file := parseJob(t, mongoReadJob(at+`, "query": `+query+`, "column": [{"name": "n", "type": "string"}, {"name": "none", "type": "long"},
			{"name": "tags", "type": "array", "splitter": " "}, {"name": "tags", "type": "Array", "spliter": ""},
			{"name": "d", "type": "string"}, {"name": "d.x.0.y", "type": "document.int"}, "at"]`), datax.Options{})
		var got writer.Memory
		file.Job.Streams[0].Writer = &got
		runJob(t, file)
		want := haul.Row(2, nil, "a b", `["a","b"]`, `{"x":[{"y":1}]}`, 1, time.Date(2024, 1, 1, 16, 0, 0, 0, time.UTC))
		if err := (haultest.Table{Records: []haul.Record{want}}).Diff(got.Records()); err != nil || len(file.Warnings) > 0 {
			t.Errorf("%s: %v; warnings %v", query, err, file.Warnings)
		}
	}
}

func TestMongoLoginDefaultsToTheJobsDatabase(t *testing.T) {
	c, at := mongoFixture(t)
	file := parseJob(t, mongoReadJob(strings.Replace(at, `"authDb": "admin"`, `"column": "a"`, 1)), datax.Options{})
	_, err := haul.Run(t.Context(), file.Job)
	if want := fmt.Sprintf("authentication database %q", c.Database().Name()); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want one with %s", err, want)
	}
}

func TestMongoAddresses(t *testing.T) {
	for given, want := range map[string]mongo.Reader{
		`"address": ["a:1", " b:2"], "database": "d", "username": "u", "password": "p"`: {URI: "a:1,b:2", Database: "d", AuthDatabase: "d", User: "u", Password: "p"},
		`"address": "a:1, b:2", "dbName": "d", "userName": "u", "userPassword": ""`:     {URI: "a:1,b:2", Database: "d", AuthDatabase: "d"},
		`"address": ["mongodb://u:p@a/d?tls=true"]`:                                     {URI: "mongodb://u:p@a/d?tls=true"},
		`"uri": "mongodb://u@a", "dbName": "d", "password": "p", "authDb": "x"`:         {URI: "mongodb://u@a", Database: "d", AuthDatabase: "x", Password: "p"},
	} {
		file := parseJob(t, mongoReadJob(given+`, "collectionName": "c", "column": "a"`), datax.Options{})
		want.Collection, want.Columns, want.Lenient, want.Exact = "c", []mongo.Column{{Name: "a"}}, true, true
		if diff := cmp.Diff(want, file.Job.Streams[0].Reader); diff != "" {
			t.Errorf("%s: %s", given, diff)
		}
	}
}

func TestMongoWriterStoresWhatDataXWould(t *testing.T) {
	c, at := mongoFixture(t)
	report := runJob(t, parseJob(t, mongoWriteJob(
		`{"value": "7"}, {"value": 7, "type": "long"}, {"value": "7"}, {"value": "1.5", "type": "double"}, {"value": "2024-01-02 08:00:00", "type": "date"},
		{"value": "65a1b2c3d4e5f60718293a4b"}, {"value": "1|2"}, {"value": ""}, {"value": "{'a': [1]}"}, {"value": "1.50", "type": "double"}`,
		at+`, "column": [{"name": "int", "type": "INT"}, {"name": "long", "type": "Long"}, {"name": "text", "type": "long"}, {"name": "double", "type": "double"},
		{"name": "date", "type": "date"}, {"name": "id", "type": "ObjectId"}, {"name": "list", "type": "Array", "splitter": "\\|", "itemtype": "long"},
		{"name": "empty", "type": "array", "splitter": ","}, {"name": "json", "type": "json"}, {"name": "money", "type": "decimal"}]`), datax.Options{}))
	wantDocuments(t, c, `{"int": 7, "long": {"$numberLong": "7"}, "text": "7", "double": 1.5, "date": {"$date": "2024-01-02T00:00:00Z"}, "id": {"$oid": "65a1b2c3d4e5f60718293a4b"},
		"list": [{"$numberLong": "1"}, {"$numberLong": "2"}], "empty": [], "json": {"a": [1]}, "money": {"$numberDecimal": "1.50"}}`)
	if report.Notes["strings kept in fields of another type"] != 1 {
		t.Errorf("the notes are %v", report.Notes)
	}
}

func TestMongoWriterPreparesAndReplaces(t *testing.T) {
	const one, two, three, added = `{"k": 1, "old": 1}`, `{"k": 2, "old": 1}`, `{"k": 3, "old": 1}`, `{"k": 3}`
	for given, want := range map[string][]string{
		`"writeMode": {"isReplace": "true", "replaceKey": "k"}`:       {one, two, added},
		`"upsertInfo": {"isUpsert": "true", "upsertKey": "k"}`:        {one, two, added},
		`"preSql": {"type": "drop"}`:                                  {added},
		`"preSql": "{\"type\": \"drop\"}"`:                            {added},
		`"preSql": {"type": "remove", "json": {}}`:                    {added},
		`"preSql": {"type": "remove", "item": []}`:                    {added},
		`"preSql": {"type": "remove", "json": "{k: {$gte: 2}}"}`:      {one, added},
		`"preSql": {"type": "remove", "json": {"k": {"$in": [1,3]}}}`: {two, added},
		`"preSql": {"type": "remove", "json": "", "item": [{"name": "k", "condition": "$gt", "value": 1},
			{"name": "k", "condition": "$lt", "value": 9}, {"name": "old", "value": 1}]}`: {one, added},
	} {
		t.Run("", func(t *testing.T) {
			t.Log(given)
			c, at := mongoFixture(t, one, two, three)
			runJob(t, parseJob(t, mongoWriteJob(`{"value": 3}`, at+`, "column": [{"name": "k", "type": "int"}], `+given), datax.Options{}))
			wantDocuments(t, c, want...)
		})
	}
}

func TestMongoJoinsAnItemWithTheSeparatorOnlyIfAsked(t *testing.T) {
	_, at := mongoFixture(t, `{"tags": ["a,b", "c"]}`)
	const column = `, "column": [{"name": "tags", "type": "array", "splitter": ","}]`
	_, err := haul.Run(t.Context(), parseJob(t, mongoReadJob(at+column), datax.Options{}).Job)
	if err == nil || !strings.Contains(err.Error(), "onDelimiter") {
		t.Errorf("got the error %v", err)
	}
	runJob(t, parseJob(t, mongoReadJob(at+column+`, "onDelimiter": "keep"`), datax.Options{}))
}

func TestMongoMistakesFailTheLoad(t *testing.T) {
	for given, want := range map[string]string{
		`"query": "{a: paid}"`:   "query: at character 9",
		`"address": ["u:p@a:1"]`: "list of host:port",
		`"dbName": ""`:           "dbName: is required",
		`"userName": "u"`:        "needs both",
		`"column": [{"name": "a", "type": "Array", "spliter": ","}]`: "read as JSON",
	} {
		wantLoadError(t, mongoReadJob(mongoNowhere+", "+given), datax.Options{Strict: true}, want)
	}
	for given, want := range map[string]string{
		`"writeMode": {"isReplace": true}`:                                                 "replaceKey: is required",
		`"writeMode": {"isReplace": true, "replaceKey": []}`:                               "replaceKey: ",
		`"writeMode": "upsert"`:                                                            "writeMode: ",
		`"preSql": {"type": "truncate"}`:                                                   `"drop" or "remove"`,
		`"preSql": {"type": "remove"}`:                                                     "needs a filter",
		`"preSql": {"type": "remove", "json": 1, "item": []}`:                              "needs a filter",
		`"preSql": {"type": "remove", "jsn": "{a: 1}", "item": []}`:                        "jsn",
		`"preSql": {"type": "remove", "item": [{}]}`:                                       "each item has",
		`"preSql": {"type": "remove", "item": [{"name": "a"}]}`:                            "each item has",
		`"preSql": {"type": "remove", "item": [{"name": "a", "value": 1, "cond": "$gt"}]}`: "each item has",
		`"preSql": "delete from c"`:                                                        "preSql: at character",
		`"column": [{"name": "a", "type": "array"}]`:                                       "splitter: is required",
		`"column": [{"name": "a", "type": "array", "splitter": "\\s+"}]`:                   "one fixed text",
	} {
		wantLoadError(t, mongoWriteJob(`{"value": 1}`, mongoNowhere+", "+given), datax.Options{}, want)
	}
}

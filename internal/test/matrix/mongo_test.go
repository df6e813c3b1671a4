package matrix

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/google/uuid"
	"go.mongodb.org/mongo-driver/v2/bson"
	driver "go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/rowhaul/haul/internal/test/testenv"
)

var _ = register(entry{name: "mongo", page: "mongodb.md", open: func(t *testing.T) store {
	address := testenv.Get(t, "MONGO_OPEN")
	client := must(driver.Connect(options.Client().ApplyURI("mongodb://" + address)))
	db := client.Database("haul_" + rand.Text())
	t.Cleanup(func() {
		_ = db.Drop(context.Background())
		_ = client.Disconnect(context.Background())
	})
	return mongoStore{address, db}
}})

type mongoStore struct {
	address string
	db      *driver.Database
}

// mongoTypes gives the BSON type of each declared type, and its name in a job file.
var mongoTypes = map[string]struct {
	bson    bson.Type
	jobType string
}{
	"": {bson.TypeInt32, "int"}, "int32": {bson.TypeInt32, "int"}, "int64": {bson.TypeInt64, "long"}, "double": {bson.TypeDouble, "double"},
	"Decimal128": {bson.TypeDecimal128, "decimal"}, "bool": {bson.TypeBoolean, "bool"}, "string": {bson.TypeString, "string"},
	"date": {bson.TypeDateTime, "date"}, "ObjectId": {bson.TypeObjectID, "objectid"}, "binary": {bson.TypeBinary, "bytes"}, "UUID": {bson.TypeBinary, "string"},
	"array": {bson.TypeArray, "json"}, "sub-document": {bson.TypeEmbeddedDocument, "json"}, "other types": {0, "json"}, "json": {0, "json"},
}

func mongoType(declared string) *column {
	c := &column{}
	switch declared {
	case "int32":
		c = integerColumn("", 32, false)
	case "int64":
		c = integerColumn("", 64, false)
	case "double":
		c.family, c.width, c.nonFinite = float, 64, true
	case "Decimal128":
		c.family, c.scale, c.nonFinite, c.extra = number, anyScale, true, []value{numberOf("1e40"), numberOf("-" + strings.Repeat("9", 34))}
		c.limit = func(v value) bool {
			_, err := bson.ParseDecimal128(v.plain())
			return !v.finite() || err == nil
		}
	case "bool":
		c.family = boolean
	case "string":
		c.family = text
	case "date":
		c.family, c.scale = instant, 3
		c.extra = literals(`{"$date":{"$numberLong":"9223372036854775807"}}`, `{"$date":{"$numberLong":"-62198755200000"}}`)
	case "ObjectId":
		c.family, c.closed, c.extra = text, true, literals(`{"$oid":"65a1b2c3d4e5f60718293a4b"}`, `{"$oid":"000000000000000000000000"}`)
	case "binary":
		c.family, c.extra = binary, literals(`{"$binary":{"base64":"AP8=","subType":"80"}}`, `{"$binary":{"base64":"AAECAwQFBgcICQoLDA0ODw==","subType":"03"}}`)
	case "UUID":
		c.family, c.closed, c.tag, c.extra = text, true, "uuid", literals(`{"$uuid":"123e4567-e89b-12d3-a456-426614174000"}`)
	case "array":
		c.family, c.closed, c.extra = document, true, literals(`[]`, `[1,{"$numberLong":"2"},0.1,null,"中\n",[true]]`, `[9007199254740993]`)
	case "sub-document":
		c.family, c.closed, c.extra = document, true, literals(`{}`, `{"b":{"$numberLong":"1"},"a":{"c":[{"$oid":"65a1b2c3d4e5f60718293a4b"}]},"d":{"$numberDecimal":"1.10"}}`)
	case "other types":
		c.family, c.closed, c.extra = document, true, literals(`{"$timestamp":{"t":4294967295,"i":1}}`, `{"$regularExpression":{"pattern":"^a\\.","options":"im"}}`,
			`{"$minKey":1}`, `{"$maxKey":1}`, `{"$code":"f()"}`, `{"$code":"f()","$scope":{"a":1}}`, `{"$dbPointer":{"$ref":"a.b","$id":{"$oid":"65a1b2c3d4e5f60718293a4b"}}}`)
	case "json":
		c.family, c.oneNull = document, true
		c.limit = func(v value) bool { return !regexp.MustCompile(`[\d.]{36}`).MatchString(v.text) } // a Decimal128 has 34 digits
	}
	c.declared, c.listed = declared, declared
	return c
}

func (mongoStore) types() []*column {
	return typesOf(mongoType, "int32; int64; double; Decimal128; bool; string; date; ObjectId; binary; UUID; array; sub-document; other types")
}

func (mongoStore) targets(from *column) []*column {
	return typesOf(mongoType, map[family]string{
		number: "Decimal128; int64; int32; double; string", float: "double; Decimal128; int64; string", boolean: "bool; int32; string", bits: "string",
		text: "string", binary: "binary", document: "json; string", array: "json; string", clock: "string",
		date: "date; string", datetime: "date; string", instant: "date; string",
	}[from.family])
}

func (mongoStore) create(*testing.T, *table) {}

func mongoCell(v value, c *column) any {
	if v.literal != "" {
		var wrapped bson.Raw
		if err := bson.UnmarshalExtJSON([]byte(`{"v":`+v.literal+`}`), false, &wrapped); err != nil {
			panic(err)
		}
		return wrapped.Lookup("v")
	}
	switch mongoTypes[c.declared].bson {
	case bson.TypeInt32:
		return int32(v.exact.Num().Int64())
	case bson.TypeInt64:
		return v.exact.Num().Int64()
	case bson.TypeDouble:
		return v.float
	case bson.TypeDecimal128:
		return must(bson.ParseDecimal128(v.plain()))
	case bson.TypeBoolean:
		return v.exact.Sign() != 0
	case bson.TypeDateTime:
		return bson.DateTime(v.time.UnixMilli())
	case bson.TypeBinary:
		return bson.Binary{Data: []byte(v.text)}
	}
	return v.text
}

func (s mongoStore) load(t *testing.T, tab *table, rows [][]value) {
	documents := make([]bson.D, len(rows))
	for id, row := range rows {
		for i, v := range row {
			if v.family != null {
				documents[id] = append(documents[id], bson.E{Key: tab.columns[i].name, Value: mongoCell(v, tab.columns[i])})
			}
		}
	}
	must(s.db.Collection(tab.name).InsertMany(t.Context(), documents))
}

func extendedJSON(v bson.RawValue, canonical bool) string {
	wrapped := must(bson.MarshalExtJSON(bson.D{{Key: "v", Value: v}}, canonical, false))
	return string(wrapped[len(`{"v":`) : len(wrapped)-1])
}

// mongoValue keeps the whole BSON type in the value's stored form.
func mongoValue(v bson.RawValue, c *column) (read value) {
	if v.Type == 0 || v.Type == bson.TypeNull {
		return value{}
	}
	defer func() { read.stored = v.String() }()
	if c.declared == "json" {
		return documentOf(plainJSON(v))
	}
	switch v.Type {
	case bson.TypeInt32, bson.TypeInt64:
		return integerOf(v.AsInt64())
	case bson.TypeDouble:
		return floatOf(v.Double(), 64)
	case bson.TypeDecimal128:
		return numberOf(v.Decimal128().String())
	case bson.TypeBoolean:
		return booleanOf(v.Boolean())
	case bson.TypeString:
		return textOf(v.StringValue())
	case bson.TypeObjectID:
		return textOf(v.ObjectID().Hex())
	case bson.TypeDateTime:
		if at := v.Time(); at.Before(firstDay) || at.After(lastDay) {
			return specialOf(strconv.FormatInt(v.DateTime(), 10) + " ms")
		}
		return timeOf(instant, v.Time())
	case bson.TypeBinary:
		subtype, data := v.Binary()
		if subtype == bson.TypeBinaryUUID {
			return textOf(uuid.UUID(data).String())
		}
		return binaryOf(string(data))
	}
	return documentOf(extendedJSON(v, false))
}

// plainJSON spells each number as one, where Extended JSON would wrap some.
func plainJSON(v bson.RawValue) string {
	var parts []string
	switch v.Type {
	case bson.TypeDecimal128:
		if _, ok := new(big.Rat).SetString(v.Decimal128().String()); ok {
			return v.Decimal128().String()
		}
	case bson.TypeDouble:
		if f := v.Double(); math.IsNaN(f) || math.IsInf(f, 0) {
			return strconv.Quote(strconv.FormatFloat(f, 'g', -1, 64))
		}
	case bson.TypeArray:
		for _, item := range must(v.Array().Values()) {
			parts = append(parts, plainJSON(item))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case bson.TypeEmbeddedDocument:
		for _, field := range must(v.Document().Elements()) {
			parts = append(parts, string(must(json.Marshal(field.Key())))+":"+plainJSON(field.Value()))
		}
		return "{" + strings.Join(parts, ",") + "}"
	}
	return extendedJSON(v, false)
}

func (s mongoStore) read(t *testing.T, tab *table) (rows [][]value) {
	var documents []bson.Raw
	if err := must(s.db.Collection(tab.name).Find(t.Context(), bson.D{})).All(t.Context(), &documents); err != nil {
		t.Fatal(err)
	}
	for _, d := range documents {
		row := make([]value, len(tab.columns))
		for i, c := range tab.columns {
			row[i] = mongoValue(d.Lookup(c.name), c)
			if tab.source != nil && tab.source.columns[i].store == "mongo" && tab.source.columns[i].family == document && c.declared == "json" && row[i].family != null {
				row[i] = documentOf(extendedJSON(d.Lookup(c.name), false))
			}
		}
		rows = append(rows, row)
	}
	return rows
}

func (s mongoStore) plugin(name string, tab *table) plugin {
	var columns []any
	for i, c := range tab.columns {
		if tab.source != nil && (crossing{tab.source.columns[i], c}).sameType() && i > 0 {
			columns = append(columns, c.name) // the job does not ask for a type
		} else {
			columns = append(columns, map[string]string{"name": c.name, "type": mongoTypes[c.declared].jobType})
		}
	}
	return plugin{Name: name, Parameter: map[string]any{
		"address": []string{"mongodb://" + s.address + "/?journal=false"}, "dbName": s.db.Name(), "collectionName": tab.name, "column": columns,
	}}
}

func (s mongoStore) reader(tab *table) plugin { return s.plugin("mongodbreader", tab) }
func (s mongoStore) writer(tab *table) plugin { return s.plugin("mongodbwriter", tab) }

package datax

import (
	"context"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/mongo"
)

func mongoReader(p Param) haul.Reader {
	var each tableChoice
	each.add(p)
	each.addRules(p.Get("perTable"), "query")
	r := mongoDatabase(p)
	if collection := p.Get("collectionName"); len(each.wanted) == 0 {
		r.Collection = collection.Required().Text("")
	} else {
		collection.Refuse("eachTable takes its place")
	}
	keeps := p.Get("onDelimiter").Choice(p.Settings().OnDelimiter, "reject", "keep") == "keep" || p.loader.lenient()
	r.Lenient, r.Exact = keeps || !p.Settings().Strict, !keeps // states know the job by the first
	p.Accept("batchSize")
	if query := p.Get("query"); query.Present() {
		r.Where = mongoDocument(query)
	}
	for _, column := range p.Get("column").Required().List() {
		r.Columns = append(r.Columns, mongoColumn(column))
	}
	if len(each.wanted) == 0 {
		return r
	}
	return eachTableReader{tableChoice: each, parameter: p, lister: func(context.Context, haul.Env) (tableLister, error) { return r, nil }}
}

// spellMongoDoubles gives files DataX's text for MongoDB's doubles. They often hold milliseconds or
// ids, which must not become 1.70416203E12.
func spellMongoDoubles(stream haul.Stream) {
	r, _ := stream.Reader.(mongo.Reader)
	_, toFiles := stream.Writer.(file.Writer)
	for i := range r.Columns {
		r.Columns[i].DoubleAsDecimal = toFiles
	}
}

// typeMongoCursor gives an incremental load's cursor the kind that its column declares.
func typeMongoCursor(stream haul.Stream, reader Param) {
	r, ok := stream.Reader.(mongo.Reader)
	if !ok || stream.Incremental.Column == "" {
		return
	}
	names := make(haul.Schema, len(r.Columns))
	for i, column := range r.Columns {
		names[i].Name = column.Name
	}
	cursor := names.Index(stream.Incremental.Column)
	for i, column := range reader.Get("parameter").Get("column").List() {
		if cursor < 0 || r.Columns[i].Name != names[cursor].Name {
			continue
		}
		var declared string
		if column.IsObject() {
			declared = strings.ToLower(column.Get("type").Text(""))
		}
		switch declared {
		case "date", "datetime", "timestamp":
			r.Columns[i].Kind = haul.KindInstant
		case "int", "long":
			r.Columns[i].Kind = haul.KindLong
		default:
			column.Failf("is the cursor, and so needs the type date, int or long")
		}
	}
}

// mongoCollection reads the keys that the reader and the writer share.
func mongoCollection(p Param) mongo.Reader {
	r := mongoDatabase(p)
	r.Collection = p.Get("collectionName").Required().Text("")
	return r
}

func mongoDatabase(p Param) (r mongo.Reader) {
	address, database := p.Get("address", "uri").Required(), p.Get("dbName", "database")
	r.Database, r.AuthDatabase = database.Text(""), p.Get("authDb").Text("")
	user, password := p.Get("userName", "username"), p.Get("userPassword", "password")
	r.User, r.Password = user.Text(""), password.Text("")

	seeds := address.Texts()
	if len(seeds) == 1 && strings.Contains(seeds[0], "://") {
		r.URI = strings.TrimSpace(seeds[0])
		return r
	}
	r.URI = strings.ReplaceAll(strings.Join(seeds, ","), " ", "")
	if strings.ContainsAny(r.URI, "/?@") {
		address.Failf("must be a list of host:port, or one URI that begins with mongodb://")
	}
	database.Required()
	if r.AuthDatabase == "" {
		r.AuthDatabase = r.Database
	}
	if user.Present() != password.Present() {
		p.Warnf("a login needs both userName and userPassword, so none is tried")
		r.User, r.Password = "", ""
	}
	return r
}

var mongoKinds = map[string]haul.Kind{
	"int": haul.KindLong, "long": haul.KindLong, "double": haul.KindDouble, "decimal": haul.KindDecimal, "bool": haul.KindBool, "boolean": haul.KindBool,
	"date": haul.KindInstant, "datetime": haul.KindInstant, "timestamp": haul.KindInstant, "bytes": haul.KindBytes,
	"string": haul.KindString, "objectid": haul.KindString, "array": haul.KindString, "json": haul.KindString, "document": haul.KindString,
}

// mongoColumn leaves the kind open, because in DataX the stored value decides it.
func mongoColumn(p Param) mongo.Column {
	if !p.IsObject() {
		return mongo.Column{Name: p.Text("")}
	}
	column := mongo.Column{Name: p.Get("name").Required().Text("")}
	typ, splitter := p.Get("type").Text(""), p.Get("splitter")
	column.Declared = mongoKinds[strings.TrimPrefix(strings.ToLower(typ), "document.")]
	if typ == "array" || typ == "document.array" {
		column.Separator = splitter.Text("")
	}
	// DataX's own sample spells it so, and has the type "Array". Neither makes it join anything.
	if unused := p.Get("splitter", "spliter"); unused.Present() && column.Separator == "" {
		unused.Warnf(`an array is read as JSON; to join its items, write exactly "type": "array" and "splitter"`)
	}
	return column
}

// mongoDocument reads an object, or a string that holds one in Extended JSON or shell syntax.
func mongoDocument(p Param) bson.D {
	text := p.JSON()
	if !p.IsObject() {
		text = p.Text("")
	}
	if strings.TrimSpace(text) == "" {
		return nil
	}
	document, err := mongo.ParseQuery(text, p.Settings().Zone)
	if err != nil {
		p.Failf("%v", err)
	}
	return document
}

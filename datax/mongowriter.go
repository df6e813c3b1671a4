package datax

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/mongo"
)

func mongoWriter(p Param) haul.Writer {
	at := mongoCollection(p)
	w := mongo.Writer{
		URI: at.URI, User: at.User, Password: at.Password, AuthDatabase: at.AuthDatabase,
		Database: at.Database, Collection: at.Collection, Lenient: !p.Settings().Strict, Exact: !p.loader.lenient(),
	}
	batchSize := p.Get("batchSize")
	w.BatchRows = int(batchSize.Int(0))
	if w.BatchRows < 0 {
		batchSize.Failf("must not be negative")
	}
	if columns := p.Get("column").Required(); allColumns(columns) {
		w.Columns = []mongo.Field{{Name: mongo.AllFields}}
	} else {
		for _, column := range columns.List() {
			w.Columns = append(w.Columns, mongoField(column))
		}
	}
	w.CreateTable, w.InPlace = p.Get("createTable").Bool(false), p.Get("inPlace").Bool(false)
	p.Accept("alterTable") // a collection takes any field

	mongoMode(p, &w)

	if before := p.Get("preSql"); before.Present() {
		var err error
		if w.Drop, w.Delete, err = mongoPreparation(before); err != nil {
			before.Failf("%v", err)
		}
	}
	return w
}

// mongoMode reads writeMode, which is a word or DataX's object.
func mongoMode(p Param, w *mongo.Writer) {
	mode, upsert := p.Get("writeMode"), p.Get("upsertInfo")
	if mode.Present() && !mode.IsObject() {
		modes := map[string]mongo.Mode{"insert": mongo.Insert, "replace": mongo.Replace, "update": mongo.Update, "refresh": mongo.Refresh, "mirror": mongo.Mirror}
		w.Mode, w.Key = modes[mode.Choice("insert", "insert", "replace", "update", "refresh", "mirror")], p.Get("key").Texts()
		if len(w.Key) > 0 && (w.Mode == mongo.Insert || w.Mode == mongo.Refresh) {
			p.Get("key").Failf("is only for the writeMode replace, update or mirror")
		}
		upsert.Refuse("writeMode says what becomes of the old documents")
		return
	}
	replace, key := mode.Get("isReplace").Bool(false), mode.Get("replaceKey")
	if upsertKey := upsert.Get("upsertKey"); upsert.Get("isUpsert").Bool(false) && !mode.Present() {
		upsert.Warnf(`DataX ignores this and inserts, while haul replaces by the key; write "writeMode": {"isReplace": true, "replaceKey": ...}`)
		replace, key = true, upsertKey
	}
	if replace {
		w.Mode, w.Key = mongo.Replace, key.Required().Texts()
	}
}

func mongoField(p Param) mongo.Field {
	if !p.IsObject() {
		return mongo.Field{Name: p.Text("")}
	}
	field := mongo.Field{Name: p.Get("name").Required().Text("")}
	typ, splitter, itemType := p.Get("type"), p.Get("splitter", "spliter"), p.Get("itemtype", "itemType")
	switch strings.ToLower(typ.Text("")) {
	case "json":
		field.JSON = true
	case "array":
		field.Separator, field.Type = mongoSeparator(splitter.Required()), mongoType(itemType)
		if field.Type == bson.TypeBinary {
			field.Type = bson.TypeInt32 // DataX reads each item as a number
		}
	default:
		// DataX parses a string for no other type. Parsed, it would no longer match the keys that DataX stored.
		field.Type = mongoType(typ)
		field.KeepText = field.Type != bson.TypeInt32 && field.Type != bson.TypeObjectID
	}
	return field
}

func mongoType(p Param) bson.Type {
	typ, known := map[string]bson.Type{
		"": 0, "string": bson.TypeString, "int": bson.TypeInt32, "long": bson.TypeInt64, "double": bson.TypeDouble, "decimal": bson.TypeDecimal128,
		"bool": bson.TypeBoolean, "boolean": bson.TypeBoolean, "date": bson.TypeDateTime, "bytes": bson.TypeBinary, "objectid": bson.TypeObjectID,
	}[strings.ToLower(p.Text(""))]
	if !known {
		p.Warnf("unknown type %.40q: each value is stored as what it is", p.Text(""))
	}
	return typ
}

// mongoSeparator reads what is a regular expression to DataX.
func mongoSeparator(p Param) string {
	text := p.Text("")
	if text != "" && strings.Trim(text, "|.^$*+?") == "" {
		p.Warnf("is taken as plain text, while to DataX it is a regular expression; put a backslash before each character")
		return text
	}
	if pattern, err := regexp.Compile(text); err == nil {
		if literal, complete := pattern.LiteralPrefix(); complete && !strings.HasPrefix(text, "^") {
			return literal
		}
	}
	p.Refuse("a regular expression must match one fixed text")
	return text
}

// mongoPreparation reads preSql. It refuses whatever it does not know, since a guess could delete too much.
func mongoPreparation(p Param) (drop bool, filter bson.D, _ error) {
	var before struct {
		Type string
		JSON any `bson:"json"`
		Item []struct {
			Name, Condition string
			Value           bson.RawValue
			Unknown         bson.M `bson:",inline"`
		}
		Unknown bson.M `bson:",inline"`
	}
	encoded, err := bson.Marshal(append(bson.D{}, mongoDocument(p)...))
	if err == nil {
		err = bson.Unmarshal(encoded, &before)
	}
	if err != nil {
		return false, nil, err
	}
	switch {
	case len(before.Unknown) > 0:
		return false, nil, fmt.Errorf("has the keys type, json and item, not %.40q", slices.Sorted(maps.Keys(before.Unknown)))
	case before.Type == "" && (before.JSON != nil || before.Item != nil):
		p.doesNotCount("has no type, so nothing would be removed")
		return false, nil, nil
	case before.Type == "":
		p.Warnf("has no type, so nothing is dropped or removed")
		return false, nil, nil
	case before.Type == "drop":
		return true, nil, nil
	case before.Type != "remove":
		return false, nil, fmt.Errorf(`the type must be "drop" or "remove", not %.40q`, before.Type)
	}

	if text, ok := before.JSON.(string); ok && text != "" {
		filter, err = mongo.ParseQuery(text, p.Settings().Zone)
		return false, filter, err
	} else if object, ok := before.JSON.(bson.D); ok {
		return false, append(bson.D{}, object...), nil
	} else if before.Item == nil || before.JSON != nil && before.JSON != "" {
		return false, nil, errors.New(`"remove" needs a filter in json or item; "json": "{}" removes every document`)
	}
	var conditions bson.A
	for _, item := range before.Item {
		if item.Name == "" || item.Value.IsZero() || len(item.Unknown) > 0 || item.Condition != "" && item.Condition[0] != '$' {
			return false, nil, errors.New("each item has a name, a value, optionally a condition such as $gt, and nothing else")
		}
		var value any = item.Value
		if item.Condition != "" {
			value = bson.D{{Key: item.Condition, Value: value}}
		}
		conditions = append(conditions, bson.D{{Key: item.Name, Value: value}})
	}
	if len(conditions) == 0 {
		return false, bson.D{}, nil
	}
	return false, bson.D{{Key: "$and", Value: conditions}}, nil
}

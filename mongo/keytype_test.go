package mongo

import (
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/reader"
)

// oneRow has a primary key and a column v, of the kinds of its values.
func oneRow(key string, id, v any) haul.Reader {
	row := haul.Row(id, v)
	return reader.Memory(haul.Schema{{Name: key, Kind: row[0].Kind(), Key: 1, KeyOf: 1}, {Name: "v", Kind: row[1].Kind()}}, row)
}

func TestAKeyThatEqualsNoStoredOneIsRefused(t *testing.T) {
	for _, c := range []struct {
		stored string
		id     any
		want   string
		remedy bson.Type
	}{
		{`1`, "1", "as a number, and it would be written as a string", bson.TypeInt64},
		{`"1"`, 1, "as a string, and it would be written as a number", bson.TypeString},
		{ownID, "65a1b2c3d4e5f60718293a4b", "as an ObjectId, and it would be written as a string", bson.TypeObjectID},
		{`{"$date": "2024-01-02T00:00:00Z"}`, "2024-01-02T00:00:00Z", "as a date, and", bson.TypeDateTime},
		{`"a"`, []byte("a"), "written as binary data", bson.TypeString},
	} {
		for key, mode := range map[string]Mode{"id": Update, "_id": Replace} {
			f := standalone(t)
			old := `{"` + key + `": ` + c.stored + `, "v": "old"}`
			f.insert(old)
			w := f.writer()
			w.Mode = mode
			_, err := haul.Run(t.Context(), haul.Job{Reader: oneRow(key, c.id, "new"), Writer: w})
			wantError(t, err, "its key "+key, c.want, "refresh")
			f.holds(old)

			w.Columns = []Field{{Name: key, Type: c.remedy}, {Name: "v"}}
			write(t, w, oneRow(key, c.id, "new"))
			if f.FindOne(t.Context(), bson.M{"v": "old"}).Err() == nil {
				t.Errorf("%s %s was not replaced", key, c.stored)
			}
		}
	}
}

func TestEachPartOfAKeyHasItsTypeChecked(t *testing.T) {
	f := standalone(t)
	f.insert(`{"k": {"id": 1, "day": "2024-01-02"}}`)
	w := f.writer(Field{Name: "k.id"}, Field{Name: "k.day"})
	for _, w.Key = range [][]string{{"k.id", "k.day"}, {"k"}} {
		w.Mode = Replace
		_, err := haul.Run(t.Context(), haul.Job{Reader: oneRow("id", 1, time.Date(2024, 1, 2, 0, 0, 0, 0, time.UTC)), Writer: w})
		wantError(t, err, "its key k.day as a string")
	}
}

func TestAKeyThatMayEqualAStoredOneIsWritten(t *testing.T) {
	const written = `{"id": {"$numberLong": "1"}, "v": "new"}`
	for name, c := range map[string]struct {
		stored, left []string
		delete       bson.D
	}{
		"another width":    {stored: []string{`{"id": 1.0}`}},
		"mixed types":      {stored: []string{`{"id": "a"}`, `{"id": 1}`}, left: []string{`{"id": "a"}`}},
		"no keys":          {stored: []string{`{"id": null}`, `{"n": 1}`}, left: []string{`{"id": null}`, `{"n": 1}`}},
		"all are deleted":  {stored: []string{`{"id": "1"}`}, delete: bson.D{}},
		"they are deleted": {stored: []string{`{"id": "1", "old": true}`}, delete: bson.D{{Key: "old", Value: true}}},
	} {
		t.Run(name, func(t *testing.T) {
			f := standalone(t)
			f.insert(c.stored...)
			write(t, Writer{URI: f.uri, Collection: "c", Mode: Update, Delete: c.delete}, oneRow("id", 1, "new"))
			f.holds(append(c.left, written)...)
		})
	}
}

func TestCheckingAKeysTypeScansNoCollection(t *testing.T) {
	f := standalone(t)
	f.fill(1000, func(i int) any { return bson.M{"id": i} })
	f.command(`{"createIndexes": "c", "indexes": [{"name": "id", "key": {"id": 1}, "unique": true}]}`)
	f.command(`{"profile": 2}`)
	_, err := haul.Run(t.Context(), haul.Job{Reader: oneRow("id", "1", "new"), Writer: Writer{URI: f.uri, Collection: "c", Mode: Update}})
	f.command(`{"profile": 0}`)
	wantError(t, err, "doubled")
	scans, err := f.Database().Collection("system.profile").CountDocuments(t.Context(), query(t, `{"$or": [{"docsExamined": {"$gt": 9}}, {"keysExamined": {"$gt": 9}}]}`))
	if err != nil || scans > 0 {
		t.Errorf("%d commands scanned: %v", scans, err)
	}
}

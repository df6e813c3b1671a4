package mongo

import (
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rowhaul/haul"
)

const (
	ownID, textID = `{"$oid": "65a1b2c3d4e5f60718293a4b"}`, `"65a1b2c3d4e5f60718293a4b"`
	otherID       = `{"$oid": "65a1b2c3d4e5f60718293a4c"}`
)

func replacing(from, to fixture, key string, typ bson.Type) haul.Job {
	w := to.writer(Field{Name: key, Type: typ}, Field{Name: "n"})
	w.Mode, w.Key, w.BatchRows = Replace, []string{key}, 1
	return haul.Job{Reader: from.reader(key, "n"), Writer: w}
}

// The stored forms are those that the first release wrote.
func TestAKeyThatWasStoredAsAnotherTypeIsNotDoubled(t *testing.T) {
	for _, c := range []struct {
		own, stored string
		remedy      bson.Type
	}{
		{ownID, textID, bson.TypeString},
		{`{"$uuid": "123e4567-e89b-12d3-a456-426614174000"}`, `"123e4567-e89b-12d3-a456-426614174000"`, bson.TypeString},
		{`{"a": 1}`, `"{\"a\":1}"`, bson.TypeString},
		{`{"$binary": {"base64": "AP8=", "subType": "80"}}`, `{"$binary": {"base64": "AP8=", "subType": "00"}}`, bson.TypeBinary},
		{`1`, `{"$numberLong": "1"}`, 0},
	} {
		for _, key := range []string{"_id", "k"} {
			from, to := standalone(t), standalone(t)
			document := func(value, n string) string { return `{"` + key + `": ` + value + `, "n": ` + n + `}` }
			from.insert(document(c.own, "2"))
			to.insert(document(c.stored, "1"))
			if c.remedy != 0 {
				_, err := haul.Run(t.Context(), replacing(from, to, key, 0))
				wantError(t, err, "doubled", "give the writer's field")
				to.holds(document(c.stored, "1"))
			}
			_, err := haul.Run(t.Context(), replacing(from, to, key, c.remedy))
			check(t, err)
			if count, err := to.CountDocuments(t.Context(), bson.M{"n": 2}); count != 1 || to.FindOne(t.Context(), bson.M{"n": 1}).Err() == nil {
				t.Errorf("%s %s was not replaced: %v", key, c.stored, err)
			}
		}
	}
}

func TestKeysOfSeveralTypes(t *testing.T) {
	for name, c := range map[string]struct {
		source, target []string
		refused        bool
	}{
		"a new key comes before the old":   {[]string{otherID, ownID}, []string{textID}, true},
		"the target has both types":        {[]string{ownID}, []string{textID, otherID}, true},
		"the source has a key as both":     {[]string{textID, ownID}, nil, false},
		"the target has only other texts":  {[]string{`"admin"`, ownID}, []string{`"admin"`}, false},
		"the source's keys are such texts": {[]string{textID}, []string{textID}, false},
	} {
		t.Run(name, func(t *testing.T) {
			documents := func(keys []string, n string) (all []string) {
				for _, key := range keys {
					all = append(all, `{"_id": `+key+`, "n": `+n+`}`)
				}
				return all
			}
			from, to, want := standalone(t), standalone(t), documents(c.source, "2")
			from.insert(want...)
			if c.target != nil {
				to.insert(documents(c.target, "1")...)
			}
			if c.refused {
				want = documents(c.target, "1")
			}
			for range 2 {
				if _, err := haul.Run(t.Context(), replacing(from, to, "_id", 0)); (err != nil) != c.refused {
					t.Errorf("got the error %v", err)
				}
				to.holds(want...)
			}
		})
	}
}

func TestAnOldKeyIsNoticedByAUserWhoMayNotFind(t *testing.T) {
	from, to := standalone(t), secured(t)
	from.insert(`{"_id": ` + ownID + `, "n": 2}`)
	to.insert(`{"_id": ` + textID + `, "n": 1}`)
	name := to.Database().Name()
	to.command(`{"createRole": "write", "roles": [], "privileges": [{"resource": {"db": "` + name + `", "collection": "c"}, "actions": ["insert", "update"]}]}`)
	to.command(`{"createUser": "writer", "pwd": "secret", "roles": ["write"]}`)
	defer to.command(`{"dropRole": "write"}`)
	defer to.command(`{"dropUser": "writer"}`)
	writing := to
	writing.uri = "mongodb://writer:secret@" + to.host + "/" + name
	_, err := haul.Run(t.Context(), replacing(from, writing, "_id", 0))
	wantError(t, err, "doubled")
	to.holds(`{"_id": ` + textID + `, "n": 1}`)
}

func TestAnIDThatWasStoredAsTextIsNotInsertedAgain(t *testing.T) {
	from, to := standalone(t), standalone(t)
	from.insert(`{"_id": ` + ownID + `}`)
	to.insert(`{"_id": ` + textID + `}`)
	_, err := haul.Run(t.Context(), haul.Job{Reader: from.reader("_id"), Writer: to.writer()})
	wantError(t, err, "its key _id as text")
	to.holds(`{"_id": ` + textID + `}`)
}

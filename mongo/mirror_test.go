package mongo

import (
	"errors"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/reader"
)

func wantMirrored(t *testing.T, r haul.Reader, w Writer, written, deleted int64) {
	t.Helper()
	w.Mode = Mirror
	report, err := haul.Run(t.Context(), haul.Job{Reader: r, Writer: w, Verify: true})
	check(t, err)
	if report.Written != written || report.Deleted != deleted {
		t.Errorf("wrote %d and deleted %d, want %d and %d", report.Written, report.Deleted, written, deleted)
	}
}

func TestAMirrorOfATableGoesByItsPrimaryKey(t *testing.T) {
	f := standalone(t)
	f.command(`{"create": "c", "collation": {"locale": "en", "strength": 2}}`)
	f.insert(`{"id": "a", "v": "1"}`, `{"id": "b", "v": "old"}`, `{"id": "C", "v": "3"}`, `{"id": {"$oid": "65a000000000000000000001"}}`, `{"v": "keyless"}`)
	source := keyedRows(haul.Row("a", "1"), haul.Row("b", "2"), haul.Row("c", "3"))
	wantMirrored(t, source, f.writer(), 2, 3)
	f.holds(`{"id": "a", "v": "1"}`, `{"id": "b", "v": "2"}`, `{"id": "c", "v": "3"}`)
	wantMirrored(t, source, f.writer(), 0, 0)
}

func TestAMirrorOfACollectionWritesOnlyWhatDiffers(t *testing.T) {
	for _, columns := range [][]string{{AllFields}, nil} {
		from, to := standalone(t), standalone(t)
		documents := []string{`{"_id": 1, "n": 1}`, `{"_id": "b", "n": {"$numberLong": "2"}}`, `{"_id": {"k": 1}, "n": 3}`}
		from.insert(documents...)
		to.insert(documents[0], `{"_id": "b", "n": 2}`, `{"_id": {"$oid": "65a000000000000000000001"}}`, `{"_id": "1"}`)
		wantMirrored(t, from.reader(columns...), to.writer(), 2, 2)
		to.holds(documents...)
	}
}

func TestAMirrorLetsAUniqueValueMoveToAnotherDocument(t *testing.T) {
	f := standalone(t)
	f.command(`{"createIndexes": "c", "indexes": [{"name": "v", "key": {"v": 1}, "unique": true}]}`)
	f.insert(`{"id": "a", "v": "1"}`, `{"id": "b", "v": "2"}`, `{"id": "gone", "v": "3"}`)
	w := Writer{URI: f.uri, Collection: "c", Mode: Mirror}
	write(t, w, keyedRows(haul.Row("a", "2"), haul.Row("b", "1"), haul.Row("c", "3")))
	f.holds(`{"id": "a", "v": "2"}`, `{"id": "b", "v": "1"}`, `{"id": "c", "v": "3"}`)
	if _, err := haul.Run(t.Context(), haul.Job{Reader: keyedRows(haul.Row("a", "2"), haul.Row("b", "2")), Writer: w}); err == nil {
		t.Error("a source that has the value twice was mirrored")
	}
}

func TestAMirrorWithNoKeyIsARefresh(t *testing.T) {
	f := standalone(t)
	f.insert(`{"n": "old"}`)
	wantMirrored(t, rows("n", haul.Row("a"), haul.Row("a")), f.writer(), 2, 0)
	f.holds(`{"n": "a"}`, `{"n": "a"}`)
	f.hasNoMarkers()
}

func TestAMirrorLeavesJustTheSourcesFields(t *testing.T) {
	f := standalone(t)
	f.insert(`{"id": "a", "v": "1", "secret": "x"}`, `{"v": "2", "id": "b"}`, `{"id": "c"}`)
	source, w := keyedRows(haul.Row("a", "1"), haul.Row("b", "2"), haul.Row("c", nil)), f.writer()
	wantMirrored(t, source, w, 2, 0)
	f.holds(`{"id": "a", "v": "1"}`, `{"v": "2", "id": "b"}`, `{"id": "c", "v": null}`)
	wantMirrored(t, source, w, 0, 0)

	for _, kind := range []haul.Kind{haul.KindLong, haul.KindString} {
		f = standalone(t)
		f.insert(`{"id": 1, "secret": "x"}`, `{"id": 2, "secret": "y"}`, `{"id": "1", "secret": "x"}`)
		onlyKeys, want := reader.Memory(haul.Schema{{Name: "id", Kind: kind, Key: 1, KeyOf: 1}}, haul.Row(1)), `{"id": "1"}`
		if kind == haul.KindLong {
			want = `{"id": {"$numberLong": "1"}}`
		}
		wantMirrored(t, onlyKeys, f.writer(), 1, 2)
		f.holds(want)
	}

	f = standalone(t)
	f.insert(`{"id": "a", "in": {"v": 1, "secret": "x"}}`)
	wantMirrored(t, keyedRows(haul.Row("a", "1")), f.writer(Field{Name: "id"}, Field{Name: "in.v", Type: bson.TypeInt32}), 1, 0)
	f.holds(`{"id": "a", "in": {"v": 1}}`)
}

func TestAMirrorWritesAValueWhoseTypeHasChanged(t *testing.T) {
	for _, c := range []struct {
		stored string
		v      any
		want   string
	}{
		{`{"$numberLong": "7"}`, "7", `"7"`},
		{`"7"`, 7, `{"$numberLong": "7"}`},
		{`7`, 7, `{"$numberLong": "7"}`},
		{`1.5`, decimal(t, "1.5"), `{"$numberDecimal": "1.5"}`},
		{`0.1`, decimal(t, "0.1"), `{"$numberDecimal": "0.1"}`},
		{`{"$numberLong": "1"}`, true, `true`},
		{`"a"`, []byte("a"), `{"$binary": {"base64": "YQ==", "subType": "00"}}`},
		{`{"$binary": {"base64": "YQ==", "subType": "80"}}`, []byte("a"), `{"$binary": {"base64": "YQ==", "subType": "00"}}`},
		{ownID, "65a1b2c3d4e5f60718293a4b", textID},
		{`{"a": 1}`, `{"a":1}`, `"{\"a\":1}"`},
	} {
		for _, name := range []string{"v", "id", "_id"} {
			f := standalone(t)
			source, document := oneRow(name, c.v, "x"), func(v string) string { return `{"` + name + `": ` + v + `, "v": "x"}` }
			if name == "v" {
				source, document = oneRow("id", "x", c.v), func(v string) string { return `{"id": "x", "v": ` + v + `}` }
			}
			f.insert(document(c.stored))
			w := Writer{URI: f.uri, Collection: "c", Mode: Mirror}
			if _, err := haul.Verify(t.Context(), haul.Job{Reader: source, Writer: w}, haul.VerifyOptions{}); !errors.Is(err, haul.ErrMismatch) {
				t.Errorf("verifying %s gave %v", document(c.stored), err)
			}
			write(t, w, source)
			f.holds(document(c.want))
			wantMirrored(t, source, w, 0, 0)
		}
	}
}

func TestAMirrorDeletesNothingForAWiderKey(t *testing.T) {
	f := standalone(t)
	f.insert(`{"id": 1, "v": "x"}`)
	wantMirrored(t, oneRow("id", 1, "x"), f.writer(), 1, 0)
	f.holds(`{"id": {"$numberLong": "1"}, "v": "x"}`)
}

func TestAMirrorKeepsEachTypeThatItWrites(t *testing.T) {
	f := standalone(t)
	source := rows("id open kept empty", haul.Row("a", 1, 1, 1), haul.Row("b", "1", "1", ""), haul.Row("c", 1.5, nil, "2"))
	w := f.writer(Field{Name: "id"}, Field{Name: "open"}, Field{Name: "kept", Type: bson.TypeInt32, KeepText: true}, Field{Name: "empty", Type: bson.TypeInt32})
	w.Key, w.Lenient = []string{"id"}, true
	wantMirrored(t, source, w, 3, 0)
	wantMirrored(t, source, w, 0, 0)
}

func TestAMirrorOfACollectionKeepsAKeyOfAnotherWidth(t *testing.T) {
	from, to := standalone(t), standalone(t)
	from.insert(`{"k": {"$numberLong": "1"}}`)
	to.insert(`{"k": 1}`)
	write(t, Writer{URI: to.uri, Collection: "c", Mode: Mirror, Key: []string{"k"}}, from.reader("k"))
	to.holds(`{"k": {"$numberLong": "1"}}`)
}

func TestAKeyOfAnotherTypeIsNamedByItsValue(t *testing.T) {
	f := standalone(t)
	f.insert(`{"id": 12345, "v": "x"}`)
	_, err := haul.Verify(t.Context(), haul.Job{Reader: oneRow("id", "a", "x"), Writer: Writer{URI: f.uri, Collection: "c", Mode: Mirror}}, haul.VerifyOptions{})
	wantError(t, err, "12345")
}

package mongo

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/rowhaul/haul"
)

// everyType is a field of each BSON type, in Extended JSON.
func everyType() (fields []string) {
	for i, value := range []string{
		`1`, `{"$numberLong": "1"}`, `1.0`, `-0.0`, `1e300`, `{"$numberDouble": "NaN"}`, `true`, `null`, `"\u0000\"\\\n数据\ud83d\ude9a"`, `{}`, `[[], {"": 1}]`,
		`{"$numberDecimal": "1.50"}`, `{"$numberDecimal": "-0.00"}`, `{"$numberDecimal": "1E+6000"}`, `{"$numberDecimal": "-Infinity"}`,
		`{"$oid": "65a1b2c3d4e5f60718293a4b"}`, `{"$date": "2024-01-02T03:04:05.678Z"}`, `{"$date": {"$numberLong": "-99999999999999999"}}`,
		`{"$binary": {"base64": "AP8=", "subType": "80"}}`, `{"$binary": {"base64": "AP8=", "subType": "02"}}`, `{"$uuid": "123e4567-e89b-12d3-a456-426614174000"}`,
		`{"$timestamp": {"t": 4294967295, "i": 2}}`, `{"$regularExpression": {"pattern": "^a/\"", "options": "im"}}`, `{"$minKey": 1}`, `{"$maxKey": 1}`,
		`{"$undefined": true}`, `{"$symbol": "s"}`, `{"$code": "f()"}`, `{"$code": "f()", "$scope": {"x": {"$numberLong": "1"}}}`, `{"$ref": "c", "$id": 1}`,
	} {
		fields = append(fields, fmt.Sprintf(`"f%d": %s`, i, value))
	}
	return fields
}

func wantQuery(t *testing.T, text string, zone *time.Location, want string) {
	t.Helper()
	parsed, err := ParseQuery(text, zone)
	if err != nil {
		t.Errorf("%s: %v", text, err)
		return
	}
	got, err := bson.Marshal(parsed)
	check(t, err)
	if !bytes.Equal(got, raw(t, want)) {
		t.Errorf("%s gives %s, want %s", text, bson.Raw(got), raw(t, want))
	}
}

func TestExtendedJSONAgreesWithTheDriver(t *testing.T) {
	for _, field := range everyType() {
		text := "{" + field + "}"
		wantQuery(t, text, nil, text)
		document := raw(t, text)
		for _, canonical := range []bool{true, false} {
			ours, err := appendJSON(nil, bsoncore.Value{Type: bsoncore.TypeEmbeddedDocument, Data: document}, canonical)
			check(t, err)
			theirs, err := bson.MarshalExtJSON(document, canonical, false)
			check(t, err)
			if !json.Valid(ours) || !bytes.Equal(raw(t, string(ours)), raw(t, string(theirs))) {
				t.Errorf("we write %s, and the driver %s", ours, theirs)
			}
		}
	}
}

func TestShellSyntax(t *testing.T) {
	for shell, want := range map[string]string{
		`'it\'s'`:                                      `"it's"`,
		`{$in: [1, -2.5, 3000000000,],}`:               `{"$in": [1, -2.5, 3000000000]}`,
		`99999999999999999999`:                         `{"$numberDecimal": "99999999999999999999"}`,
		`ObjectId("65a1b2c3d4e5f60718293a4b")`:         `{"$oid": "65a1b2c3d4e5f60718293a4b"}`,
		`ISODate('2024-01-02T03:04:05.6Z')`:            `{"$date": "2024-01-02T03:04:05.6Z"}`,
		`ISODate('2024-01-02T03:04:05+0100')`:          `{"$date": "2024-01-02T02:04:05Z"}`,
		`ISODate('2024-01-02')`:                        `{"$date": "2024-01-01T16:00:00Z"}`,
		`new Date(2024, 0, 2, 3, 4, 5)`:                `{"$date": "2024-01-02T03:04:05Z"}`,
		`new Date(2023,12,01,-8,00,00)`:                `{"$date": "2023-12-31T16:00:00Z"}`,
		`new Date(1000)`:                               `{"$date": "1970-01-01T00:00:01Z"}`,
		`{$date: 1000}`:                                `{"$date": "1970-01-01T00:00:01Z"}`,
		`NumberLong(9007199254740993)`:                 `{"$numberLong": "9007199254740993"}`,
		`NumberInt('7')`:                               `7`,
		`NumberDecimal("0.10")`:                        `{"$numberDecimal": "0.10"}`,
		`UUID('123e4567-e89b-12d3-a456-426614174000')`: `{"$uuid": "123e4567-e89b-12d3-a456-426614174000"}`,
		`BinData(0, 'AP8=')`:                           `{"$binary": {"base64": "AP8=", "subType": "00"}}`,
		`Timestamp(1, 2)`:                              `{"$timestamp": {"t": 1, "i": 2}}`,
		`/^[/]\/a/mi`:                                  `{"$regularExpression": {"pattern": "^[/]\\/a", "options": "im"}}`,
		`MinKey`:                                       `{"$minKey": 1}`,
	} {
		wantQuery(t, "{ 名.a : "+shell+" }\n", time.FixedZone("", 8*3600), `{"名.a": `+want+`}`)
	}
}

func TestABadQueryNamesTheCause(t *testing.T) {
	for text, want := range map[string]string{
		`{a: paid}`:                             "needs quotes",
		`{a: 1 b: 2}`:                           "at character 7: expected a comma",
		`{a: 'x}`:                               "no closing quote",
		`{a: 1}, {b: 1}`:                        "expected the end",
		`[1]`:                                   "an object in braces",
		`{a: {$gt: 1}, a: {$lt: 5}}`:            "comes twice",
		`{a: ISODate('2024-02-30')}`:            "2024-02-30",
		`{a: ObjectId('12')}`:                   "24 hexadecimal digits",
		`{a: NumberInt(3000000000)}`:            "32 bits",
		`{a: Date()}`:                           "gives a string",
		`{a: Math.random()}`:                    "not a known function",
		`{a: '\d'}`:                             "unknown escape",
		`{a: {$oid: 'a', b: 1}}`:                "only key",
		strings.Repeat("{a:", 1_000_000):        "100 levels",
		strings.Repeat(" ", maxDocumentBytes+1): "16 MiB",
	} {
		_, err := ParseQuery(text, nil)
		wantError(t, err, want)
	}
}

func TestDecimalsAgreeWithTheDriver(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		digits := fmt.Sprintf("%d%018d%015d", 1+random.IntN(9), random.Int64N(1e18), random.Int64N(1e15))[:1+random.IntN(decimalDigits)]
		v := decimal(t, fmt.Sprintf("%s%se%d", []string{"", "-"}[random.IntN(2)], digits, random.IntN(80)-60))
		want, err := bson.ParseDecimal128(v.String())
		check(t, err)
		got, err := appendDecimal128(nil, v.Raw())
		check(t, err)
		if high, low := want.GetBytes(); !bytes.Equal(got, bsoncore.AppendDecimal128(nil, high, low)) {
			t.Fatalf("%s is encoded as %x", v, got)
		}
		if back := unpackDecimal(want.GetBytes()).appendPlain(nil); string(back) != v.String() {
			t.Fatalf("%s is decoded as %s", v, back)
		}
	}
}

// FuzzParse requires that whatever parses is valid BSON, and comes back from canonical JSON.
func FuzzParse(f *testing.F) {
	for _, field := range everyType() {
		f.Add("{" + field + "}")
	}
	f.Add(`{a: [/x/i, new Date(1,2), ISODate('2024-01-02'), BinData(2, 'AP8='), NumberDecimal(1e3), MinKey]}`)
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = ParseQuery(text, nil) // it must not panic
		data, typ, err := parseJSON(nil, []byte(text), nil, false)
		if err != nil {
			return
		}
		v := bsoncore.Value{Type: typ, Data: data}
		check(t, v.Validate())
		spelt, err := appendJSON(nil, v, true)
		if err != nil || bytes.Count(spelt, []byte("{"))+bytes.Count(spelt, []byte("[")) > maxDepth {
			return
		}
		again, _, err := parseJSON(nil, spelt, nil, false)
		if err != nil || !bytes.Equal(again, data) {
			t.Fatalf("%s came back as %x, not %x (%v)", spelt, again, data, err)
		}
	})
}

// FuzzDecode requires that a damaged document is at worst a bad row.
func FuzzDecode(f *testing.F) {
	d, document := orderDecoder(f)
	f.Add([]byte(document))
	f.Add([]byte(raw(f, `{"ship": {`+strings.Join(everyType(), ",")+`}}`)))
	f.Fuzz(func(t *testing.T, document []byte) {
		record, err := d.decode(document)
		for _, v := range record {
			if _, textErr := haul.Parse(haul.KindString, v.Raw(), nil); err == nil && v.Kind() == haul.KindString && textErr != nil {
				t.Fatal(textErr)
			}
		}
	})
}

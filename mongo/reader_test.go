package mongo

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/haultest"
	"github.com/rowhaul/haul/internal/test/testenv"
	"github.com/rowhaul/haul/writer"
)

func sample() haultest.Table {
	return haultest.Sample(
		haul.Column{Name: "long", Kind: haul.KindLong}, haul.Column{Name: "double", Kind: haul.KindDouble},
		haul.Column{Name: "decimal", Kind: haul.KindDecimal, Precision: 34, Scale: 10},
		haul.Column{Name: "string", Kind: haul.KindString}, haul.Column{Name: "bytes", Kind: haul.KindBytes},
		haul.Column{Name: "bool", Kind: haul.KindBool}, haul.Column{Name: "instant", Kind: haul.KindInstant, Scale: 3})
}

// native leaves the encoding of a value to the driver.
func native(t *testing.T, v haul.Value) (x any) {
	var err error
	switch v.Kind() {
	case haul.KindLong:
		x, err = v.Long()
	case haul.KindDouble:
		x, err = v.Double()
	case haul.KindDecimal:
		x, err = bson.ParseDecimal128(v.String())
	case haul.KindString:
		x = v.String()
	case haul.KindBytes:
		x, err = v.Bytes()
	case haul.KindBool:
		x, err = v.Bool()
	case haul.KindInstant:
		x, err = v.Time()
	}
	check(t, err)
	return x
}

func TestReaderConforms(t *testing.T) {
	f, table := secured(t), sample()
	f.fill(len(table.Records), func(row int) any {
		var document bson.D
		for i, v := range table.Records[row] {
			document = append(document, bson.E{Key: table.Schema[i].Name, Value: native(t, v)})
		}
		return document
	})
	haultest.Reader(t, f.reader(table.Schema.Names()...), table, haultest.Versioned())
}

func TestMissingFieldsAreNullAndCounted(t *testing.T) {
	f := standalone(t)
	f.insert(`{"a": 1, "b": 2, "c": 3}`, `{"a": 1, "c": 3}`, `{"c": 4, "b": null, "a": 2}`, `{}`)
	report := wantRows(t, f.reader("a", "b", "c"), 1, haul.Row(1, 2, 3), haul.Row(1, nil, 3), haul.Row(2, nil, 4), haul.Row(nil, nil, nil))
	if got := report.Notes["missing b fields read as NULL"]; got != 2 {
		t.Errorf("the notes are %v, want 2 missing b fields", report.Notes)
	}
}

func TestPathsReachInnerFieldsAndContainersAreJSON(t *testing.T) {
	f := standalone(t)
	f.insert(`{"a": [{"b": 1}, {"c": 2}, {"b": {"x": "\"y\""}}], "d": {"e": {"f": 1.0}, "g": [[1, 2], [3]]}, "s": "text"}`)
	cells := map[string]any{
		"a": `[{"b":1},{"c":2},{"b":{"x":"\"y\""}}]`, "a.0.b": 1, "a.1": `{"c":2}`, "a.9": nil, "a.b": `[1,{"x":"\"y\""}]`, "a.b.x": `["\"y\""]`,
		"d.e": `{"f":1.0}`, "d.e.f": 1.0, "d.g.1.0": 3, "d.none": nil, "s.inner": nil,
	}
	var names []string
	var all []any
	for name, want := range cells {
		wantRows(t, f.reader(name), 1, haul.Row(want)) // under its own projection
		names, all = append(names, name), append(all, want)
	}
	wantRows(t, f.reader(names...), 1, haul.Row(all...))
}

func TestEachStoredTypeKeepsItsValue(t *testing.T) {
	f := standalone(t)
	var want []haul.Record
	for stored, value := range map[string]any{
		`{"$oid": "65a1b2c3d4e5f60718293a4b"}`:                       "65a1b2c3d4e5f60718293a4b",
		`{"$numberLong": "9007199254740993"}`:                        int64(9007199254740993),
		`{"$numberDouble": "-Infinity"}`:                             math.Inf(-1),
		`{"$numberDecimal": "-1234567890123456789012345678.901234"}`: decimal(t, "-1234567890123456789012345678.901234"),
		`{"$numberDecimal": "1.5E+40"}`:                              decimal(t, "1.5e40"),
		`{"$numberDecimal": "NaN"}`:                                  math.NaN(),
		`{"$date": {"$numberLong": "-1"}}`:                           time.UnixMilli(-1),
		`{"$uuid": "123e4567-e89b-12d3-a456-426614174000"}`:          "123e4567-e89b-12d3-a456-426614174000",
		`{"$binary": {"base64": "AP8=", "subType": "00"}}`:           []byte{0, 255},
		`{"$timestamp": {"t": 1, "i": 2}}`:                           `{"$timestamp":{"t":1,"i":2}}`,
		`{"$undefined": true}`:                                       nil,
	} {
		f.insert(`{"v": ` + stored + `}`)
		want = append(want, haul.Row(value))
	}
	wantRows(t, f.reader("v"), 1, want...)
}

func TestArraysAreJoinedUnlessThatHidesSomething(t *testing.T) {
	f := standalone(t)
	f.insert(`{"v": ["a", 1, 2.5, {"k": true}]}`, `{"v": []}`, `{"v": "plain"}`, `{"v": ["x|y", "z"]}`, `{"v": ["a", null]}`)
	r := f.reader("v")
	r.Columns[0].Separator = "|"
	var got writer.Memory
	_, rejected := runTolerantly(t, haul.Job{Reader: r, Writer: &got})
	joined := []haul.Record{haul.Row(`a|1|2.5|{"k":true}`), haul.Row(""), haul.Row("plain")}
	check(t, haultest.Table{Records: joined}.Diff(got.Records()))
	wantRejected(t, rejected, "v: contains the separator", "v: null item")

	r.Lenient = true
	report, rejected := runTolerantly(t, haul.Job{Reader: r, Writer: &got})
	check(t, haultest.Table{Records: append(joined, haul.Row("x|y|z"))}.Diff(got.Records()[len(got.Records())-4:]))
	wantRejected(t, rejected, "v: null item")
	if report.Notes["joined array items that contain the separator"] != 1 {
		t.Errorf("the notes are %v", report.Notes)
	}
}

func TestValuesThatDoNotFitTheirColumnAreBadRows(t *testing.T) {
	f := standalone(t)
	f.insert(`{"n": "12"}`, `{"n": 1.5}`, `{"n": 3, "at": {"$date": {"$numberLong": "253402300800000"}}}`)
	f.fill(1, func(int) any { return bson.D{{Key: "s", Value: "\xff"}} })
	r := f.reader("n", "at", "s")
	r.Columns[0].Kind = haul.KindLong
	var got writer.Memory
	_, rejected := runTolerantly(t, haul.Job{Reader: r, Writer: &got})
	check(t, haultest.Table{Records: []haul.Record{haul.Row(12, nil, nil)}}.Diff(got.Records()))
	wantRejected(t, rejected, "n: fraction", "at: years", "s: UTF-8")
}

func TestTheServerFiltersAndProjects(t *testing.T) {
	f := standalone(t)
	f.insert(`{"n": 1, "d": {"x": "one", "big": 0}, "at": {"$date": "2024-01-01T00:00:00Z"}}`, `{"n": 2, "d": {"x": "Two"}, "at": {"$date": "2024-03-01T00:00:00Z"}}`)
	client, sent := f.watched()
	r := Reader{Client: client, Database: f.Database().Name(), Collection: f.Name(), Columns: named("n", "d.x")}
	for _, text := range []string{`{"at": {"$gt": {"$date": "2024-02-01T00:00:00Z"}}}`, `{at: {$gt: new Date(2024, 1, 1)}}`, `{'d.x': /^t/i}`, `{'d.x': {$regex: '^t', $options: 'i'}}`} {
		r.Where = query(t, text)
		wantRows(t, r, 1, haul.Row(2, "Two"))
	}
	finds := sent("find")
	if got, want := finds[len(finds)-1].Lookup("projection").String(), raw(t, `{"_id": 0, "d.x": 1, "n": 1}`).String(); got != want {
		t.Errorf("the projection is %s, want %s", got, want)
	}
	check(t, client.Ping(t.Context(), nil)) // the caller's client stays open
}

func TestReaderMistakesFailBeforeTheTargetIsTouched(t *testing.T) {
	f := standalone(t)
	f.insert(`{"a": 1}`)
	w := f.writer()
	w.Drop = true
	for want, change := range map[string]func(*Reader){
		".nope does not exist":   func(r *Reader) { r.Collection = "nope" },
		"unknown operator: $gtt": func(r *Reader) { r.Where = query(t, `{a: {$gtt: 1}}`) },
		`"a..b" is not a field`:  func(r *Reader) { r.Columns = named("a..b") },
		"must be named":          func(r *Reader) { r.Collection = "" },
		"comes with its own":     func(r *Reader) { r.Client = f.Database().Client() },
	} {
		r := f.reader("a")
		change(&r)
		_, err := haul.Run(t.Context(), haul.Job{Reader: r, Writer: w})
		wantError(t, err, want)
	}
	f.holds(`{"a": 1}`)
}

func TestALostCursorIsReadAgainWithoutDoubles(t *testing.T) {
	for _, fault := range []string{`"closeConnection": true`, `"errorCode": 43`} {
		f := standalone(t)
		want := f.numbered(100)
		f.failPoint(`{"times": 1}`, `"failCommands": ["getMore"], `+fault)
		var got writer.Memory
		report, err := haul.Run(t.Context(), haul.Job{Reader: f.reader("n"), Writer: &got, Retry: haul.Retry{Backoff: time.Millisecond}})
		check(t, err)
		check(t, haultest.Table{Records: want}.Diff(got.Records()))
		if report.Retries != 1 {
			t.Errorf("%s: %d retries, want 1", fault, report.Retries)
		}
	}
}

// emitFunc is an emitter for tests that act in the middle of a read.
type emitFunc func(haul.Record) error

func (e emitFunc) Emit(record haul.Record) error          { return e(record) }
func (emitFunc) Reject(_ haul.Record, reason error) error { return reason }
func (emitFunc) Note(string, int64)                       {}

func TestACursorOutlastsAStalledWriter(t *testing.T) {
	f := standalone(t)
	f.fill(40, func(int) any { return bson.D{{Key: "v", Value: strings.Repeat("x", pageBytes/4)}} })
	client, sent := f.watched()
	s := start(t, Reader{Client: client, Database: f.Database().Name(), Collection: f.Name(), Columns: named("v")})
	s.keepAlive = 50 * time.Millisecond
	rows := 0
	check(t, s.Read(t.Context(), haul.Split{}, emitFunc(func(haul.Record) error {
		rows++
		if rows == 1 {
			time.Sleep(2500 * time.Millisecond) // past the test server's time-out for idle cursors
		}
		return nil
	})))
	if rows != 40 || len(sent("refreshSessions")) == 0 {
		t.Errorf("read %d rows of 40, and refreshed the session %d times", rows, len(sent("refreshSessions")))
	}
	if size := sent("getMore")[0].Lookup("batchSize").AsInt64(); size > 4 {
		t.Errorf("asked for %d large documents at once", size)
	}
}

func TestCancellingEndsAWaitForTheServer(t *testing.T) {
	f := standalone(t)
	f.numbered(100)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r := f.reader("n")
	r.URI = f.through(func() testenv.Filter {
		return func(toServer bool, data []byte) testenv.Action {
			if toServer && bytes.Contains(data, []byte("getMore\x00")) {
				cancel()
			}
			if ctx.Err() != nil {
				return testenv.Freeze
			}
			return testenv.Pass
		}
	})
	wantError(t, r.Read(ctx, haul.Split{}, emitFunc(func(haul.Record) error { return nil })), "canceled")
}

func TestDecodingDoesNotAllocate(t *testing.T) {
	d, document := orderDecoder(t)
	if allocations := testing.AllocsPerRun(100, func() {
		_, err := d.decode(document)
		check(t, err)
	}); allocations != 0 {
		t.Errorf("%v allocations for a document", allocations)
	}
}

const order = `{"_id": {"$oid": "65a1b2c3d4e5f60718293a4b"}, "user": 12345, "total": {"$numberDecimal": "1234.50"}, "weight": 1.25, "status": "paid",
	"at": {"$date": "2024-01-02T03:04:05Z"}, "tags": ["a", "b", 3], "ship": {"city": "杭州", "zip": 310000}, "items": [{"sku": "x"}, {"sku": "y"}]}`

func orderDecoder(t testing.TB) (*decoder, bson.Raw) {
	columns := append(named("_id", "user", "total", "weight", "status", "at", "ship", "ship.city", "items.sku"), Column{Name: "tags", Separator: ","})
	paths, err := newPathTree(columns)
	check(t, err)
	return newDecoder(columns, paths, false), raw(t, order)
}

// BenchmarkDecode sets our decoder beside the driver's.
func BenchmarkDecode(b *testing.B) {
	d, document := orderDecoder(b)
	for name, decode := range map[string]func() error{
		"haul":   func() error { _, err := d.decode(document); return err },
		"driver": func() error { return bson.Unmarshal(document, new(bson.D)) },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := decode(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// BenchmarkRun copies 100,000 documents in each step.
func BenchmarkRun(b *testing.B) {
	f := standalone(b)
	fields := query(b, order)[1:]
	f.fill(100_000, func(int) any { return fields })
	r, w := f.reader("_id", "user", "total", "weight", "status", "at", "tags", "ship"), f.writer()
	w.Collection, w.Drop = "copy", true
	for _, target := range []haul.Writer{writer.Discard{}, w} {
		b.Run(fmt.Sprintf("%T", target), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, err := haul.Run(b.Context(), haul.Job{Reader: r, Writer: target, Workers: 2})
				check(b, err)
			}
		})
	}
}

package mongo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/haultest"
	"github.com/rowhaul/haul/internal/test/testenv"
	"github.com/rowhaul/haul/reader"
)

// readBack decodes with the driver alone.
func (f fixture) readBack(ctx context.Context, names []string) (records []haul.Record, _ error) {
	var documents []bson.M
	cursor, err := f.Find(ctx, bson.D{})
	if err != nil {
		return nil, err
	}
	err = cursor.All(ctx, &documents)
	for _, document := range documents {
		var cells []any
		for _, name := range names {
			cell := document[name]
			switch v := cell.(type) {
			case bson.Decimal128:
				cell = decimal(f.t, v.String())
			case bson.DateTime:
				cell = v.Time()
			case bson.Binary:
				cell = v.Data
			}
			cells = append(cells, cell)
		}
		records = append(records, haul.Row(cells...))
	}
	return records, err
}

func TestWriterConforms(t *testing.T) {
	testenv.Get(t, "MONGO_OPEN")
	for name, mode := range map[string]Mode{"insert": Insert, "replace": Replace} {
		t.Run(name, func(t *testing.T) {
			table := sample()
			if mode == Replace {
				table.Schema[0].Name, table.Records = "_id", table.Records[:2500]
			}
			haultest.Writer(t, func(t *testing.T, schema haul.Schema) haultest.Target {
				f := standalone(t)
				w := f.writer()
				w.Mode = mode
				var mirror haul.Writer
				if mode == Replace {
					mirror = Writer{URI: f.uri, Collection: f.Name(), Mode: Mirror}
				}
				return haultest.Target{
					Writer:   w,
					Mirror:   mirror,
					ReadBack: func(ctx context.Context) ([]haul.Record, error) { return f.readBack(ctx, schema.Names()) },
					Limited:  []string{"instant"},
				}
			}, table, haultest.Versioned())
		})
	}
}

func write(t *testing.T, w Writer, r haul.Reader) haul.Report {
	t.Helper()
	report, err := haul.Run(t.Context(), haul.Job{Reader: r, Writer: w, Zone: time.FixedZone("", 8*3600)})
	check(t, err)
	return report
}

func TestFieldsAreStoredAsTheirType(t *testing.T) {
	f := standalone(t)
	noon := time.Date(2024, 1, 2, 12, 0, 0, 0, time.UTC)
	write(t, f.writer(
		Field{Name: "_id", Type: bson.TypeObjectID}, Field{Name: "a.int", Type: bson.TypeInt32}, Field{Name: "list", Type: bson.TypeDouble, Separator: ";"},
		Field{Name: "a.b.json", JSON: true}, Field{Name: "at"}, Field{Name: "none", Separator: ","}, Field{Name: "money"}, Field{Name: "text", Type: bson.TypeInt64, KeepText: true},
	), rows("1 2 3 4 5 6 7 8", haul.Row("65a1b2c3d4e5f60718293a4b", "7", "1;2.5", `{"k": [9007199254740993, null]}`, haul.DateTime(noon), nil, decimal(t, "1.50"), "007")))
	f.holds(`{"_id": {"$oid": "65a1b2c3d4e5f60718293a4b"}, "a": {"int": 7, "b": {"json": {"k": [9007199254740993, null]}}}, "list": [1.0, 2.5],
		"at": {"$date": "2024-01-02T04:00:00Z"}, "none": null, "money": {"$numberDecimal": "1.50"}, "text": "007"}`)
}

func TestValuesThatWouldChangeAreBadRows(t *testing.T) {
	f := standalone(t)
	w := f.writer(Field{Name: "int", Type: bson.TypeInt32}, Field{Name: "id", Type: bson.TypeObjectID}, Field{Name: "json", JSON: true}, Field{Name: "any"})
	_, rejected := runTolerantly(t, haul.Job{Writer: w, Reader: rows("1 2 3 4",
		haul.Row(1<<31, nil, nil, nil), haul.Row(1, "abc", nil, nil), haul.Row(1, nil, "{a:", nil), haul.Row(1, nil, nil, time.Unix(0, 1)),
		haul.Row(2, nil, nil, "fine"),
		haul.Row(1, nil, nil, decimal(t, strings.Repeat("7", 35))), haul.Row(1, nil, nil, strings.Repeat("x", maxDocumentBytes)))})
	wantRejected(t, rejected, "int: 32 bits", "id: ObjectId", "json: expected a value", "any: millisecond", "any: 34 digits", ": 16 MiB")
	f.holds(`{"int": 2, "id": null, "json": null, "any": "fine"}`)
}

func TestLenientChangesAreCounted(t *testing.T) {
	f := standalone(t)
	w := f.writer(Field{Name: "at"}, Field{Name: "int", Type: bson.TypeInt32}, Field{Name: "list", Separator: ","})
	w.Lenient = true
	report := write(t, w, rows("1 2 3", haul.Row(time.Unix(1, 1999999), "", "a,,b,,"), haul.Row(nil, nil, nil)))
	f.holds(`{"at": {"$date": "1970-01-01T00:00:01.001Z"}, "int": "", "list": ["a", "", "b"]}`, `{"at": null, "int": null, "list": []}`)
	want := "map[arrays made from NULL, or without their empty last items:2 strings kept in fields of another type:1 times cut to milliseconds:1]"
	if got := fmt.Sprint(report.Notes); got != want {
		t.Errorf("the notes are %s", got)
	}
}

func TestTheServersRefusalsNameEachRow(t *testing.T) {
	f := secured(t)
	f.command(`{"create": "c", "validator": {"$jsonSchema": {"properties": {"age": {"minimum": 0}}}}}`)
	f.command(`{"createIndexes": "c", "indexes": [{"name": "mail", "key": {"mail": 1}, "unique": true}]}`)
	w := f.writer(Field{Name: "_id", Type: bson.TypeInt32}, Field{Name: "mail"}, Field{Name: "age", Type: bson.TypeInt32})
	w.BatchRows = 4
	report, rejected := runTolerantly(t, haul.Job{Writer: w, Reader: rows("1 2 3",
		haul.Row(1, "a", 1), haul.Row("x", "e", 1), haul.Row(1, "b", 1), haul.Row(2, "c", 1), haul.Row(3, "a", 1), haul.Row(4, "d", -1), haul.Row(5, "f", 1))})
	wantRejected(t, rejected, "_id: not a number", "_id: duplicate key", "mail: duplicate key", "age: validation")
	var records []haul.Record
	for _, r := range rejected {
		records = append(records, r.Record)
	}
	check(t, haultest.Table{Records: []haul.Record{haul.Row("x", "e", 1), haul.Row(1, "b", 1), haul.Row(3, "a", 1), haul.Row(4, "d", -1)}}.Diff(records))
	f.holds(`{"_id": 1, "mail": "a", "age": 1}`, `{"_id": 2, "mail": "c", "age": 1}`, `{"_id": 5, "mail": "f", "age": 1}`)
	if report.Written != 3 {
		t.Errorf("the report counts %d rows written", report.Written)
	}
}

func TestReplaceMatchesItsKeyLiterally(t *testing.T) {
	f := standalone(t)
	f.insert(`{"k": "a", "old": true}`, `{"k": "b", "old": true}`, `{"old": true}`)
	w := f.writer(Field{Name: "k", JSON: true}, Field{Name: "v"})
	w.Mode, w.Key = Replace, []string{"k"}
	_, rejected := runTolerantly(t, haul.Job{Writer: w, Reader: rows("1 2",
		haul.Row(`"a"`, "first"), haul.Row(`"a"`, "last"), haul.Row(`"c"`, "new"), haul.Row(`{"$ne": 1}`, "data"), haul.Row(nil, "none"), haul.Row(`["b"]`, "list"))})
	wantRejected(t, rejected, "k: NULL", "k: array")
	f.holds(`{"k": "a", "v": "last"}`, `{"k": "b", "old": true}`, `{"old": true}`, `{"k": "c", "v": "new"}`, `{"k": {"$ne": 1}, "v": "data"}`)
}

func TestOnlyAUniqueKeyIsReplacedInParallel(t *testing.T) {
	f := standalone(t)
	f.command(`{"createIndexes": "c", "indexes": [{"name": "u", "key": {"u": 1}, "unique": true}, {"name": "plain", "key": {"plain": 1}}]}`)
	for key, want := range map[string]int{"_id": 0, "u": 0, "plain": 1, "other": 1} {
		w := f.writer()
		w.Mode, w.Key = Replace, []string{key}
		started, err := w.StartWriter(t.Context(), testEnv)
		check(t, err)
		if got := started.(*target).WriterTraits().MaxSinks; got != want {
			t.Errorf("key %s: MaxSinks is %d, want %d", key, got, want)
		}
		check(t, started.Close(t.Context()))
	}
}

func TestDropAndDeleteRunOncePerJob(t *testing.T) {
	f := standalone(t)
	source := reader.Generate(haul.Schema{{Name: "n", Kind: haul.KindLong}}, 8000, func(row int64, record haul.Record) { record[0] = haul.Long(row) })
	for _, c := range []struct {
		drop   bool
		delete bson.D
		kept   int64
	}{{delete: query(t, `{n: {$gte: 0}}`), kept: 1}, {delete: bson.D{}}, {drop: true}} {
		f.insert(`{"n": -1}`, `{"n": 5}`)
		w := f.writer()
		w.Drop, w.Delete, w.InPlace = c.drop, c.delete, true
		_, err := haul.Run(t.Context(), haul.Job{Reader: source, Writer: w, Workers: 4})
		check(t, err)
		if got, err := f.CountDocuments(t.Context(), bson.D{}); err != nil || got != 8000+c.kept {
			t.Errorf("%+v: the collection has %d documents (%v)", c, got, err)
		}
	}
}

func TestWriterMistakesFailBeforeTheTargetIsTouched(t *testing.T) {
	f := standalone(t)
	f.insert(`{"a": 1}`)
	f.command(`{"create": "v", "viewOn": "c", "pipeline": []}`)
	for want, change := range map[string]func(*Writer){
		"2 columns (a, b), and 1 are to be written": func(w *Writer) { w.Columns = []Field{{Name: "a"}} },
		"overwrite each other":                      func(w *Writer) { w.Columns = []Field{{Name: "a"}, {Name: "a.b"}} },
		"begins with $":                             func(w *Writer) { w.Columns = []Field{{Name: "a"}, {Name: "$set"}} },
		"cannot be converted":                       func(w *Writer) { w.Columns = []Field{{Name: "a"}, {Name: "b", Type: bson.TypeRegex}} },
		`the key "_id" is not`:                      func(w *Writer) { w.Mode = Replace },
		"only for the mode":                         func(w *Writer) { w.Key = []string{"a"} },
		"w=0":                                       func(w *Writer) { w.URI += "&w=0" },
		"is a view":                                 func(w *Writer) { w.Collection = "v" },
	} {
		w := f.writer()
		w.Drop = true
		change(&w)
		_, err := haul.Run(t.Context(), haul.Job{Reader: rows("a b", haul.Row(1, 2)), Writer: w})
		wantError(t, err, want)
	}
	f.holds(`{"a": 1}`)
}

func TestWholeDocumentsAreCopiedUnchanged(t *testing.T) {
	f := standalone(t)
	document := `{"_id": 1, ` + strings.Join(everyType(), ", ") + `}`
	f.insert(document, `{"_id": 2, "looksTyped": {"$oid2": 1}}`)
	f.fill(1, func(int) any { return bson.D{{Key: "v", Value: bson.D{{Key: "$numberInt", Value: "1"}}}} })
	to := standalone(t)
	_, rejected := runTolerantly(t, haul.Job{Reader: f.reader(), Writer: to.writer()})
	wantRejected(t, rejected, "$$ROOT: $numberInt")
	to.holds(document, `{"_id": 2, "looksTyped": {"$oid2": 1}}`)
}

// lossy returns the fixture's URI through a proxy that drops the reply to the first such command.
func (f fixture) lossy(command string) (uri string, dropped *atomic.Bool) {
	dropped = new(atomic.Bool)
	return f.through(func() testenv.Filter {
		doomed := false
		return func(toServer bool, data []byte) testenv.Action {
			if toServer && bytes.Contains(data, []byte("\x02"+command+"\x00")) && dropped.CompareAndSwap(false, true) {
				doomed = true
			} else if !toServer && doomed {
				return testenv.Cut
			}
			return testenv.Pass
		}
	}), dropped
}

func TestALostReplyNeverDoublesADocument(t *testing.T) {
	for name, c := range map[string]struct {
		server  func(testing.TB) fixture
		mode    Mode
		command string
		failure string
	}{
		"a replica set repeats an insert once": {secured, Insert, "insert", ""},
		"a replacement is redone":              {standalone, Replace, "update", ""},
		"any other insert fails":               {standalone, Insert, "insert", "may hold some"},
	} {
		t.Run(name, func(t *testing.T) {
			f := c.server(t)
			w := f.writer()
			var dropped *atomic.Bool
			w.URI, dropped = f.lossy(c.command)
			w.Mode = c.mode
			if c.mode == Replace {
				w.Key = []string{"k"}
			}
			_, err := haul.Run(t.Context(), haul.Job{Reader: rows("k", haul.Row("a"), haul.Row("b")), Writer: w, Retry: haul.Retry{Backoff: time.Millisecond}})
			if c.failure != "" {
				wantError(t, err, c.failure)
			} else if check(t, err); !dropped.Load() {
				t.Error("no reply was dropped")
			}
			f.holds(`{"k": "a"}`, `{"k": "b"}`)
		})
	}
}

func TestTheServersOwnTroublesAreNoBadRows(t *testing.T) {
	for want, fault := range map[string]string{
		"OutOfDiskSpace": `"errorCode": 14031`,
		"write concern":  `"writeConcernError": {"code": 64, "errmsg": "waiting for replication timed out"}`,
	} {
		f := secured(t)
		f.failPoint(`"alwaysOn"`, `"failCommands": ["insert"], `+fault)
		report, err := haul.Run(t.Context(), haul.Job{Reader: rows("a", haul.Row(1)), Writer: f.writer(), ErrorLimit: haul.ErrorLimit{Rows: 10}})
		wantError(t, err, want)
		if report.Rejected != 0 || errors.Is(err, haul.ErrRetryable) {
			t.Errorf("%d rows were rejected, and the error is %v", report.Rejected, err)
		}
	}
}

func TestOnlyAStandaloneServerWithNoWriteConcernIsAskedToJournal(t *testing.T) {
	for _, c := range []struct {
		server    func(testing.TB) fixture
		parameter string
		want      bool
	}{{standalone, "", true}, {standalone, "&w=1", false}, {secured, "", false}} {
		f := c.server(t)
		var asked atomic.Bool
		w := f.writer()
		w.URI = f.through(func() testenv.Filter {
			return func(toServer bool, data []byte) testenv.Action {
				if toServer && bytes.Contains(data, []byte("\x02insert\x00")) && bytes.Contains(data, []byte("\x08j\x00\x01")) {
					asked.Store(true)
				}
				return testenv.Pass
			}
		}) + c.parameter
		_, err := haul.Run(t.Context(), haul.Job{Reader: rows("a", haul.Row(1)), Writer: w})
		check(t, err)
		if asked.Load() != c.want {
			t.Errorf("%s: asked to journal: %t", w.URI, asked.Load())
		}
	}
}

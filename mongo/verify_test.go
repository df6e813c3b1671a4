package mongo

import (
	"context"
	"errors"
	"math"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/test/odpstest"
	"github.com/rowhaul/haul/odps"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/state"
)

func TestARightCopyPassesWhateverItsFields(t *testing.T) {
	const id = "65A1B2C3D4E5F60718293A4B"
	odd := time.Date(2024, 1, 2, 12, 0, 0, 1_999_999, time.UTC)
	spelt, err := haul.NewNotation(haul.Spellings{DateTime: "dd/MM/yyyy HH:mm", Time: "HH.mm"})
	check(t, err)
	for _, c := range []struct {
		field  Field
		values haul.Record
	}{
		{Field{}, haul.Row(odd, haul.DateTime(odd), haul.Date(odd), time.Hour, decimal(t, "-0.500"), math.NaN(), []byte{0xff}, true, "", 1)},
		{Field{Type: bson.TypeInt32}, haul.Row("07", 2.0, true, "", "bad")},
		{Field{Type: bson.TypeString}, haul.Row(odd, 1.5, []byte("x"))},
		{Field{Type: bson.TypeDecimal128}, haul.Row(0.1, "1e3", 7)},
		{Field{Type: bson.TypeDateTime}, haul.Row("2024-01-02 03:04:05.6789", 1000, "", "02/01/2024 03:04")},
		{Field{Type: bson.TypeDouble, KeepText: true}, haul.Row("007", 7, decimal(t, "0.1"))},
		{Field{Type: bson.TypeObjectID}, haul.Row(id, []byte("twelve bytes"), "", "bad")},
		{Field{Type: bson.TypeObjectID, KeepText: true}, haul.Row(id, []byte("twelve bytes"))},
		{Field{Type: bson.TypeBinary}, haul.Row("text", "")},
		{Field{Type: bson.TypeInt64, Separator: ";"}, haul.Row("1;02;;", 5, "", "bad")},
		{Field{JSON: true}, haul.Row(`{b: 1, a: [NumberLong(2), /x/i]}`, `"text"`, "null", 5, "", "{bad")},
	} {
		f := standalone(t)
		for _, v := range c.values {
			for _, column := range []haul.Column{{Name: "v"}, {Name: "v", Kind: v.Kind()}} {
				for _, key := range [][]string{nil, {"a.v"}} {
					c.field.Name = "a.v"
					w := Writer{Client: f.Database().Client(), Database: f.Database().Name(), Collection: "c", Columns: []Field{c.field}, Key: key, Lenient: true}
					if key != nil {
						w.Mode = Replace
					}
					job := haul.Job{Reader: reader.Memory(haul.Schema{column}, haul.Row(v), haul.Row(nil)), Writer: w, Verify: true,
						Zone: time.FixedZone("", 8*3600), ErrorLimit: haul.ErrorLimit{Fraction: 1}}
					for _, job.Notation = range []*haul.Notation{nil, spelt} {
						if _, err := haul.Run(t.Context(), job); err != nil {
							t.Errorf("%v as %+v, from %+v, by the key %v: %v", v, c.field, column, key, err)
						}
					}
				}
			}
		}
	}
}

func TestVerifyingFindsEachDifference(t *testing.T) {
	keyed := rows("_id v", haul.Row(1, "a"), haul.Row(2, "b"))
	keyless := rows("v", haul.Row("a"), haul.Row("b"))
	whole := rows(WholeDocument, haul.Row(`{v: "a", _id: ObjectId("65a1b2c3d4e5f60718293a4b")}`), haul.Row(`{v: "b", _id: 2}`))
	bare := rows(WholeDocument, haul.Row(`{v: "a"}`), haul.Row(`{v: "b"}`))
	const pair = `{"insert": "c", "documents": [{"v": "a"}, {"v": "a"}]}`
	for name, c := range map[string]struct {
		source   haul.Reader
		key      []string
		occupied bool
	}{
		"keyed": {source: keyed}, "keyless": {source: keyless}, "whole": {source: whole}, "whole with no id": {source: bare},
		"keyed among others": {keyed, nil, true}, "keyless among others": {keyless, nil, true}, "whole among others": {whole, nil, true},
		"replaced": {keyed, []string{"_id", "v"}, true}, "whole replaced": {bare, []string{"v"}, true},
	} {
		for _, damage := range []string{"", pair,
			`{"update": "c", "updates": [{"q": {"v": "b"}, "u": {"$set": {"v": "B"}}}]}`,
			`{"delete": "c", "deletes": [{"q": {"v": "a"}, "limit": 1}]}`,
		} {
			if damage == pair && c.occupied {
				continue // they are then just more of the others
			}
			f, ctx := standalone(t), t.Context()
			if c.occupied {
				f.insert(`{"v": "other"}`)
			}
			w := f.writer()
			w.Key = c.key
			if c.key != nil {
				w.Mode = Replace
			}
			job := haul.Job{Reader: c.source, Writer: damaging{w, f, damage}, Verify: true}
			_, err := haul.Run(ctx, job)
			if damage == "" && err != nil || damage != "" && !errors.Is(err, haul.ErrMismatch) {
				t.Errorf("%s, with %q: got %v", name, damage, err)
			}
			if c.occupied && c.key == nil {
				continue
			}
			_, err = haul.Verify(ctx, job, haul.VerifyOptions{ByKey: c.occupied})
			if damage == "" && err != nil || damage != "" && !errors.Is(err, haul.ErrMismatch) {
				t.Errorf("%s, with %q, afterwards: got %v", name, damage, err)
			}
		}
	}
}

func TestACollectionOfEveryTypeIsVerified(t *testing.T) {
	from, to := standalone(t), standalone(t)
	for _, field := range everyType() {
		from.insert(`{` + field + `}`)
	}
	for _, mode := range []Mode{Insert, Replace} {
		w := to.writer()
		w.Mode = mode
		_, err := haul.Run(t.Context(), haul.Job{Reader: from.reader(), Writer: w, Verify: true})
		check(t, err)
	}
}

func TestWholeDocumentsAmongOthersNeedAnID(t *testing.T) {
	f := standalone(t)
	f.insert(`{"v": "other"}`)
	_, err := haul.Run(t.Context(), haul.Job{Reader: rows(WholeDocument, haul.Row(`{v: "a"}`)), Writer: f.writer(), Verify: true})
	wantError(t, err, "began empty")
	f.holds(`{"v": "other"}`)
}

func TestCopiesToAndFromAnotherStoreAreVerified(t *testing.T) {
	from, to := standalone(t), standalone(t)
	from.insert(`{"_id": 1, "total": {"$numberDecimal": "1.005"}, "at": {"$date": "2024-01-02T04:00:00.123Z"}, "tags": [1, 2]}`,
		`{"_id": 2, "total": 7}`, `{"_id": 3, "total": "a bad row"}`)
	s := odpstest.Start(t, "create table t (id bigint, total decimal(5,2), at timestamp_ntz, tags array<int>)")
	service := odps.Service{Endpoint: s.Endpoint, Project: s.Name, AccessID: s.AccessID, AccessKey: s.AccessKey}
	for _, job := range []haul.Job{
		{Reader: from.reader("_id", "total", "at", "tags"), Writer: odps.Writer{Service: service, Table: "t", Round: true}},
		{Reader: odps.Reader{Service: service, Table: "t"}, Writer: to.writer(Field{Name: "_id"}, Field{Name: "total"}, Field{Name: "at"}, Field{Name: "tags", JSON: true})},
	} {
		job.Verify, job.State, job.Zone = true, new(state.Memory), time.FixedZone("", 8*3600)
		_, rejected := runTolerantly(t, job)
		_, err := haul.Verify(t.Context(), job, haul.VerifyOptions{Rejected: rejected})
		check(t, err)
	}
	to.holds(`{"_id": {"$numberLong": "1"}, "total": {"$numberDecimal": "1.01"}, "at": {"$date": "2024-01-02T04:00:00.123Z"}, "tags": [1, 2]}`,
		`{"_id": {"$numberLong": "2"}, "total": {"$numberDecimal": "7"}, "at": null, "tags": null}`)
}

// damaging runs a command before each commit.
type damaging struct {
	Writer
	on      fixture
	command string
}

func (d damaging) StartWriter(ctx context.Context, env haul.Env) (haul.WriteCloser, error) {
	started, err := d.Writer.StartWriter(ctx, env)
	if err != nil || d.command == "" {
		return started, err
	}
	return damagingTarget{started.(*target), d}, nil
}

type damagingTarget struct {
	*target
	plan damaging
}

func (d damagingTarget) Open(ctx context.Context, task haul.Task) (haul.Sink, error) {
	s, err := d.target.Open(ctx, task)
	return damagingSink{s, d.plan}, err
}

type damagingSink struct {
	haul.Sink
	plan damaging
}

func (d damagingSink) Commit(ctx context.Context) (haul.Receipt, error) {
	if err := d.plan.on.Database().RunCommand(ctx, raw(d.plan.on.t, d.plan.command)).Err(); err != nil {
		return nil, err
	}
	return d.Sink.Commit(ctx)
}

func TestTheSourceIsReadAgainInTheJobsNotation(t *testing.T) {
	from, to := standalone(t), standalone(t)
	from.insert(`{"day": "02/01/2024"}`)
	r := from.reader()
	r.Columns = []Column{{Name: "day", Kind: haul.KindDate}}
	spelt, err := haul.NewNotation(haul.Spellings{Date: "dd/MM/yyyy"})
	check(t, err)
	job := haul.Job{Reader: r, Writer: to.writer(), Notation: spelt}
	_, err = haul.Run(t.Context(), job)
	check(t, err)
	_, err = haul.Verify(t.Context(), job, haul.VerifyOptions{})
	check(t, err)
}

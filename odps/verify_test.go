package odps_test

import (
	"errors"
	"math"
	"net/http"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/test/odpstest"
	"github.com/rowhaul/haul/odps"
	"github.com/rowhaul/haul/reader"
)

func TestARightCopyPassesWhateverItsTypes(t *testing.T) {
	odd := time.Date(2024, 1, 2, 20, 0, 0, 1_999_999, time.UTC)
	spelt, err := haul.NewNotation(haul.Spellings{DateTime: "dd/MM/yyyy HH:mm"})
	must(t, err)
	for columnType, values := range map[string]haul.Record{
		"tinyint":       haul.Row("07", 2.0, 999),
		"float":         haul.Row(0.123456789, "1.00000001", 16777217, math.NaN()),
		"boolean":       haul.Row(1, "true"),
		"decimal(5,2)":  haul.Row("-1.005", "-0.001", 0.125, 7, "999.995"),
		"string":        haul.Row(odd, 1.5, []byte("x"), []byte{}, []byte{0xff}),
		"char(4)":       haul.Row("a ", " ", 1),
		"binary":        haul.Row("text", []byte{}),
		"date":          haul.Row(odd, "2024-01-02"),
		"datetime":      haul.Row(odd, haul.DateTime(odd), "1969-12-31 03:04:05.6789", "02/01/2024 03:04"),
		"timestamp_ntz": haul.Row(odd),
		"json":          haul.Row(`{"b": 1, "a": [1.0]}`, 5, "{"),
		"struct<a:array<float>,b:map<int,datetime>,c:decimal(3,1)>": haul.Row(`{"B": {"01": "2024-01-02 03:04:05.6789"}, "a": ["0.123456789"], "c": 1.25}`, `{"b": {"1": "02/01/2024 03:04"}}`, "[]"),
	} {
		s := odpstest.Start(t, "create table t (v "+columnType+")")
		for _, v := range append(values, haul.String("")) {
			for _, column := range []haul.Column{{Name: "v"}, {Name: "v", Kind: v.Kind()}} {
				for _, lenient := range []bool{false, true} {
					_, err := haul.Run(t.Context(), haul.Job{
						Reader:   reader.Memory(haul.Schema{column}, haul.Row(v), haul.Row(nil)),
						Writer:   odps.Writer{Service: service(s.Project), Table: "t", Mode: odps.Overwrite, Round: lenient, EmptyAsNull: lenient},
						Notation: map[bool]*haul.Notation{true: spelt}[lenient],
						Verify:   true, Zone: time.FixedZone("", 8*3600), ErrorLimit: haul.ErrorLimit{Fraction: 1},
					})
					if err != nil {
						t.Errorf("%q for %s, from %+v, lenient %t: %v", v, columnType, column, lenient, err)
					}
				}
			}
		}
	}
}

func TestVerifyingFindsEachDifference(t *testing.T) {
	one, two := row{int64(1)}, row{int64(2)}
	for name, c := range map[string]struct{ a, b []row }{
		"": {[]row{one}, []row{two}}, "a changed cell": {[]row{one}, []row{one}}, "a lost row": {[]row{one}, nil},
		"a doubled pair": {[]row{one, one, one}, []row{two}}, "swapped partitions": {[]row{two}, []row{one}},
	} {
		s := odpstest.Start(t, "create table t (id bigint) partitioned by (n int, pt string)")
		s.Insert("t", "n=8,pt=xa", oldRows...)
		w := odps.Writer{Service: service(s.Project), Table: "t", Partition: "n=07",
			PartitionValue: func(_ string, v haul.Value) (haul.Value, error) { return haul.String("x" + v.String()), nil }}
		// The service claims each commit, and stores these rows in its place.
		s.Inject(odpstest.Commit, odpstest.Always(func(w http.ResponseWriter, r *http.Request, _ http.HandlerFunc) {
			spec := r.URL.Query().Get("partition")
			s.Insert("t", spec, partitions{"n=7,pt=xa": c.a, "n=7,pt=xb": c.b}[spec]...)
			_, _ = w.Write([]byte(`{"Status": "closed"}`))
		})...)
		job := haul.Job{Reader: source(haul.Row(1, "a"), haul.Row(2, "b")), Writer: w, Verify: true}
		_, during := haul.Run(t.Context(), job)
		_, after := haul.Verify(t.Context(), job, haul.VerifyOptions{})
		for _, err := range []error{during, after} {
			if name == "" && err != nil || name != "" && !errors.Is(err, haul.ErrMismatch) {
				t.Errorf("with %q: got %v", name, err)
			}
		}
	}
}

func TestWhatCannotBeVerifiedIsRefusedFirst(t *testing.T) {
	s, w := occupied(t, odps.Append)
	verify := func() error {
		_, err := haul.Run(t.Context(), haul.Job{Reader: source(haul.Row(1)), Writer: w, Verify: true})
		return err
	}
	wantError(t, verify(), "has 1 rows already")
	w.Before = []string{"create table other (id bigint)"}
	wantError(t, verify(), "has 1 rows already")
	w.Before, w.After = []string{"truncate table t"}, []string{"drop table other"}
	wantError(t, verify(), "statements after the load")
	if s.Calls(odpstest.OpenUpload) > 0 {
		t.Error("an upload was opened")
	}
	w.After = nil
	must(t, verify())
}

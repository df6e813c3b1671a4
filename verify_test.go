package haul_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/writer"
)

var peopleSchema = haul.Schema{{Name: "id", Kind: haul.KindLong}, {Name: "name", Kind: haul.KindString}}

func people(rows int64) haul.Reader {
	return reader.Generate(peopleSchema, rows, func(row int64, r haul.Record) {
		r[0], r[1] = haul.Long(row), haul.String(fmt.Sprint("person number ", row))
	})
}

// spoil makes a table mishandle one row.
func spoil(id int64, how func(haul.Record) ([]haul.Record, error)) func(haul.Record) ([]haul.Record, error) {
	return func(r haul.Record) ([]haul.Record, error) {
		if r[0] == haul.Long(id) {
			return how(r)
		}
		return []haul.Record{r}, nil
	}
}

var spoilers = map[string]func(haul.Record) ([]haul.Record, error){
	"changed cell": func(r haul.Record) ([]haul.Record, error) { return []haul.Record{{r[0], haul.String("x")}}, nil },
	"cell to NULL": func(r haul.Record) ([]haul.Record, error) { return []haul.Record{{r[0], haul.Null()}}, nil },
	"lost row":     func(haul.Record) ([]haul.Record, error) { return nil, nil },
	"doubled pair": func(r haul.Record) ([]haul.Record, error) { return []haul.Record{r, r, r}, nil },
}

func TestVerifyFindsOneBadRowAndNamesItsRange(t *testing.T) {
	const rows = 20_000
	random := rand.New(rand.NewPCG(1, 2))
	for what, how := range spoilers {
		id := random.Int64N(rows)
		out := &table{comparison: haul.Comparison{Key: []int{0}}, store: spoil(id, how)}
		job := haul.Job{Reader: people(rows), Writer: out, Workers: 3, Verify: true}
		_, during := haul.Run(t.Context(), job)
		_, after := haul.Verify(t.Context(), job, haul.VerifyOptions{})
		for _, err := range []error{during, after} {
			bounds := regexp.MustCompile(`where id is from (\d+) to (\d+)\n`).FindStringSubmatch(fmt.Sprint(err))
			if !errors.Is(err, haul.ErrMismatch) || bounds == nil || out.published > 0 {
				t.Fatalf("%s: got error %v, and %d publishes", what, err, out.published)
			}
			from, _ := strconv.ParseInt(bounds[1], 10, 64)
			to, _ := strconv.ParseInt(bounds[2], 10, 64)
			if id < from || id > to || to-from > rows/100 {
				t.Errorf("%s at %d: %v", what, id, err)
			}
		}
	}
}

func TestVerifyByKeyLooksOnlyAtTheCopiedKeys(t *testing.T) {
	run := func(store func(haul.Record) ([]haul.Record, error), in haul.Reader) error {
		out := &table{comparison: haul.Comparison{Key: []int{0}, ByKey: true}, store: store, rows: []haul.Record{haul.Row(-1, "other")}}
		out.keyed = store == nil
		job := haul.Job{Reader: in, Writer: out, Verify: true}
		_, during := haul.Run(t.Context(), job)
		_, after := haul.Verify(t.Context(), job, haul.VerifyOptions{ByKey: true})
		if (during == nil) != (after == nil) {
			t.Errorf("the run gave %v, and the check after it %v", during, after)
		}
		return during
	}
	if err := run(nil, reader.Memory(peopleSchema, haul.Row(1, "first"), haul.Row(2, "b"), haul.Row(1, "replaces it"))); err != nil {
		t.Error(err)
	}
	for _, what := range []string{"changed cell", "lost row"} {
		wantError(t, run(spoil(34_567, spoilers[what]), people(40_000)), "differs", `[id] is ["34567"]`)
	}
}

func TestVerifyAllowsForRejectedRowsAndDeclaredConversions(t *testing.T) {
	upper := func(v haul.Value) haul.Value { return haul.String(strings.ToUpper(v.String())) }
	for _, byKey := range []bool{false, true} {
		var rejected []haul.Rejection
		out := &table{
			comparison: haul.Comparison{Key: []int{0}, ByKey: byKey, Columns: []haul.Form{{Kind: haul.KindLong}, {Normalize: upper}}},
			store: func(r haul.Record) ([]haul.Record, error) {
				id, err := r[0].Long()
				if err != nil || id == 3 {
					return nil, errFault
				}
				return []haul.Record{{haul.Long(id), upper(r[1])}}, nil
			},
		}
		job := haul.Job{
			Reader: reader.Memory(haul.Schema{{Name: "id", Kind: haul.KindString, NotNull: true}, peopleSchema[1]},
				haul.Row("007", "a"), haul.Row("x", "b"), haul.Row("3", "c"), haul.Row(nil, "d")),
			Writer: out, Verify: true, ErrorLimit: haul.ErrorLimit{Rows: 3},
			OnReject: func(r haul.Rejection) error { rejected = append(rejected, r); return nil },
		}
		if report, err := haul.Run(t.Context(), job); err != nil || !report.Streams[0].Verified {
			t.Fatalf("got %+v and error %v", report, err)
		}
		if report, err := haul.Verify(t.Context(), job, haul.VerifyOptions{Rejected: append(rejected, rejected...), ByKey: byKey}); err != nil || report.Written != 1 || report.Rejected != 3 {
			t.Errorf("got %+v and error %v", report, err)
		}
		if _, err := haul.Verify(t.Context(), job, haul.VerifyOptions{ByKey: byKey}); !errors.Is(err, haul.ErrMismatch) {
			t.Errorf("without the bad rows: got error %v", err)
		}
	}
}

func TestVerifyFindsRowsThatNoSplitHeld(t *testing.T) {
	out := new(writer.Memory)
	job := haul.Job{Reader: missesASplit{people(1000)}, Writer: out, SplitRows: 100, Verify: true}
	if _, err := haul.Run(t.Context(), job); err != nil {
		t.Fatal(err)
	}
	_, err := haul.Verify(t.Context(), job, haul.VerifyOptions{})
	wantError(t, err, "has 900 rows and should have 1000")
}

type missesASplit struct{ haul.Reader }

func (r missesASplit) Split(ctx context.Context, request haul.SplitRequest) ([]haul.Split, error) {
	splits, err := r.Reader.(haul.Splitter).Split(ctx, request)
	return splits[1:], err
}

func TestVerifyTellsValuesApart(t *testing.T) {
	day := time.Date(2024, 1, 2, 0, 0, 0, 0, time.UTC)
	rows := []haul.Record{
		haul.Row(nil, nil), haul.Row("", nil), haul.Row(nil, ""), haul.Row(0, nil), haul.Row(false, nil), haul.Row(0.0, nil), haul.Row([]byte{}, nil),
		haul.Row("ab", "c"), haul.Row("a", "bc"), haul.Row("c", "ab"), haul.Row("ab\x00", "c"), haul.Row("12345678", ""), haul.Row("12345678\x00", ""),
		haul.Row(day, 1), haul.Row(day.Add(1), 1), haul.Row(haul.Date(day), 1), haul.Row(haul.DateTime(day), 1),
	}
	open := make(haul.Schema, 2)
	for i, a := range rows {
		for j, b := range rows {
			_, err := haul.Verify(t.Context(), haul.Job{Reader: reader.Memory(open, a), Writer: &table{rows: []haul.Record{b}}}, haul.VerifyOptions{})
			if (err == nil) != (i == j) {
				t.Errorf("%q against %q: got error %v", a, b, err)
			}
		}
	}
}

func TestWriterThatCannotVerifyIsRefusedFirst(t *testing.T) {
	out := new(target)
	_, err := haul.Run(t.Context(), haul.Job{Reader: ids(5), Writer: out, Verify: true})
	wantError(t, err, "cannot be verified")
	if slices.Contains(out.calls, "prepare") {
		t.Errorf("the target saw %s", out.history())
	}
}

func TestVerifyAllowsForTheNotation(t *testing.T) {
	day := haul.Date(time.Date(2024, 2, 1, 0, 0, 0, 0, time.UTC))
	out := &table{
		comparison: haul.Comparison{Columns: []haul.Form{{Kind: haul.KindString}, {Kind: haul.KindDate}}},
		store: func(haul.Record) ([]haul.Record, error) {
			return []haul.Record{haul.Row("01/02/2024", day)}, nil
		},
	}
	in := reader.Memory(make(haul.Schema, 2), haul.Row(day, "01/02/2024"))
	if _, err := haul.Run(t.Context(), haul.Job{Reader: in, Writer: out, Verify: true, Notation: dayFirst(t)}); err != nil {
		t.Error(err)
	}
}

func TestVerifyComparesATableWithAllItsStreams(t *testing.T) {
	for _, c := range []struct {
		shared, afterPublish bool
		lost                 int64
		want                 string
	}{{true, false, -1, ""}, {false, false, -1, ""}, {false, true, -1, ""}, {true, false, 15, "has 29 rows and should have 30"}, {false, false, 15, "has 19 rows and should have 20"}} {
		newTable := func() *table {
			return &table{identity: "t", comparison: haul.Comparison{AfterPublish: c.afterPublish}, store: spoil(c.lost, spoilers["lost row"])}
		}
		first, second := newTable(), newTable()
		if c.shared {
			second = first
		}
		job := haul.Job{Streams: []haul.Stream{{Reader: people(10), Writer: first}, {Reader: people(20), Writer: second}}, Verify: true}
		_, during := haul.Run(t.Context(), job)
		_, after := haul.Verify(t.Context(), job, haul.VerifyOptions{})
		for _, err := range []error{during, after} {
			if c.want != "" {
				wantError(t, err, c.want)
			} else if err != nil {
				t.Errorf("%+v: %v", c, err)
			}
		}
	}
}

func TestASessionsVerifyFailsBeforeAnythingIsPublished(t *testing.T) {
	for id, want := range map[int64]error{-1: nil, 7: haul.ErrMismatch} {
		out := &table{store: spoil(id, spoilers["changed cell"])}
		session, err := haul.Start(t.Context(), haul.Job{Reader: people(10), Writer: out, Workers: 1, Verify: true})
		if err != nil {
			t.Fatal(err)
		}
		plan, err := session.Plan(t.Context())
		if err == nil {
			plan, err = session.Prepare(t.Context(), plan)
		}
		if err != nil {
			t.Fatal(err)
		}
		result, err := session.RunSplit(t.Context(), plan, 0, plan.Streams[0].Splits[0])
		if err == nil {
			_, err = session.Verify(t.Context(), plan, []haul.Result{result})
		}
		if !errors.Is(err, want) || out.published > 0 {
			t.Errorf("got %v and %d publishes, want %v", err, out.published, want)
		}
		if err := session.Close(t.Context()); err != nil {
			t.Error(err)
		}
	}
}

package haul_test

import (
	"context"
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/writer"
)

func withBadRows(rows, bad int64) haul.Reader {
	return reader.Generate(idSchema, rows, func(row int64, record haul.Record) {
		record[0] = haul.Long(row)
		if row < bad {
			record[0] = haul.String("x")
		}
	})
}

func TestErrorLimits(t *testing.T) {
	for _, c := range []struct {
		limit haul.ErrorLimit
		bad   int64
		holds bool
	}{
		{haul.ErrorLimit{}, 0, true}, {haul.ErrorLimit{}, 1, false},
		{haul.ErrorLimit{Rows: 3}, 3, true}, {haul.ErrorLimit{Rows: 3}, 4, false},
		{haul.ErrorLimit{Fraction: 0.07}, 7, true}, {haul.ErrorLimit{Fraction: 0.07}, 8, false},
		{haul.ErrorLimit{Rows: 5, Fraction: 0.5}, 6, false}, {haul.ErrorLimit{Rows: 50, Fraction: 0.05}, 6, false},
		{haul.ErrorLimit{Rows: haul.Unlimited}, 99, true}, {haul.ErrorLimit{Rows: haul.Unlimited}, 100, false},
	} {
		out := new(target)
		report, err := haul.Run(t.Context(), haul.Job{Reader: withBadRows(100, c.bad), Writer: out, ErrorLimit: c.limit})
		if published := strings.Contains(out.history(), "publish"); published != c.holds || errors.Is(err, haul.ErrErrorLimit) == c.holds {
			t.Errorf("%+v with %d bad rows: error %v after %s", c.limit, c.bad, err, out.history())
		}
		if !c.holds {
			wantError(t, err, `the reader rejected the first: column id: cannot convert "x" to long`)
		} else if report.Rejected != c.bad || report.Written != 100-c.bad {
			t.Errorf("%+v: got %+v", c.limit, report.Counts)
		}
	}
}

func TestRejectionsNameStageColumnAndReason(t *testing.T) {
	schema := haul.Schema{{Name: "id", Kind: haul.KindLong, NotNull: true}, {Name: "day", Kind: haul.KindDate}}
	far := haul.Date(time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC))
	var got []string
	report, err := haul.Run(t.Context(), haul.Job{
		Reader: reader.Memory(schema, haul.Row(nil, nil), haul.Row(1, far), haul.Row("2", "2024/1/2"), haul.Row(3, nil)),
		Writer: writer.Func(func(_ context.Context, record haul.Record) error {
			if record[1].IsNull() {
				return haul.BadRow("day", errFault)
			}
			return nil
		}),
		ErrorLimit: haul.ErrorLimit{Rows: 3},
		OnReject: func(r haul.Rejection) error {
			got = append(got, strings.Join([]string{r.Stage, r.Record[0].String(), r.Column, r.Reason}, "|"))
			return nil
		},
	})
	want := []string{"reader|NULL|id|the value is NULL", "reader|1|day|date 10000-01-01 is outside the years 1 to 9999", "writer|3|day|the fault"}
	if err != nil || !reflect.DeepEqual(got, want) || report.Written != 1 {
		t.Errorf("got %q, %+v and error %v", got, report.Counts, err)
	}
}

func TestManyBadRowsAllArriveAndLeaveNoFile(t *testing.T) {
	const bad = 40_000
	spool := t.TempDir()
	t.Setenv("TMPDIR", spool)
	schema := haul.Schema{{Name: "id", Kind: haul.KindLong}, {Name: "n", Kind: haul.KindLong}}
	var next int64
	_, err := haul.Run(t.Context(), haul.Job{
		Reader: reader.Generate(schema, bad, func(row int64, r haul.Record) { r[0], r[1] = haul.Long(row), haul.String("x") }),
		Writer: writer.Discard{}, ErrorLimit: haul.ErrorLimit{Rows: bad},
		OnReject: func(r haul.Rejection) error {
			if !reflect.DeepEqual(r.Record, haul.Row(next, "x")) || r.Column != "n" {
				t.Errorf("bad row %d is %+v", next, r)
				return errFault
			}
			next++
			return nil
		},
	})
	if left, _ := os.ReadDir(spool); err != nil || next != bad || len(left) > 0 {
		t.Errorf("got %d bad rows, files %v and error %v", next, left, err)
	}
}

func TestBadRowThatCannotBeKeptFailsTheRun(t *testing.T) {
	out := new(target)
	_, err := haul.Run(t.Context(), haul.Job{
		Reader: withBadRows(10, 1), Writer: out, ErrorLimit: haul.ErrorLimit{Rows: 1},
		OnReject: func(haul.Rejection) error { return errFault },
	})
	if !errors.Is(err, errFault) || strings.Contains(out.history(), "publish") {
		t.Errorf("got error %v after %s", err, out.history())
	}
}

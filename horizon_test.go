package haul_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/record"
	"github.com/rowhaul/haul/state"
)

// live is a source that tells its horizon.
type live struct {
	haul.Reader
	horizon connector.Horizon
}

func (live) ReaderTraits() haul.ReaderTraits { return haul.ReaderTraits{Replayable: true} }

func (r live) Horizon(context.Context, string) (connector.Horizon, error) { return r.horizon, nil }

// addInTurn adds each row to the source and then runs the job. All must arrive, once.
func addInTurn(t *testing.T, job haul.Job, schema haul.Schema, horizon func(run int) connector.Horizon, rows ...haul.Record) {
	t.Helper()
	out := new(table)
	job.Writer = out
	if job.State == nil {
		job.State = new(state.Memory)
	}
	for run := range rows {
		job.Reader = live{reader.Memory(schema, rows[:run+1]...), horizon(run)}
		if _, err := haul.Run(t.Context(), job); err != nil || len(out.rows) != run+1 {
			t.Fatalf("after run %d the target has %v: %v", run, out.rows, err)
		}
	}
}

func blind(int) connector.Horizon { return connector.Horizon{} }

func TestLateCommitsArriveWithNoOverlapGiven(t *testing.T) {
	byTime, byID := haul.Job{Incremental: haul.Incremental{Column: "at"}}, haul.Job{Incremental: haul.Incremental{Column: "id"}}
	openFirst := func(run int) connector.Horizon {
		return connector.Horizon{Known: true, Writing: []time.Duration{time.Hour, 0, 0}[run]}
	}
	addInTurn(t, byTime, eventSchema, blind, event(1, 600), event(2, 400), event(3, 601))
	addInTurn(t, byID, eventSchema, blind, event(9000, 0), event(1, 0), event(9001, 0))
	addInTurn(t, byTime, eventSchema, openFirst, event(1, 90_000), event(2, 0), event(3, 90_001))
	addInTurn(t, byID, eventSchema, openFirst, event(90_000, 0), event(1, 0), event(90_001, 0))
}

func TestCursorsAreComparedAsInstantsWhenTheClocksGoBack(t *testing.T) {
	summer, winter := time.FixedZone("CEST", 7200), time.FixedZone("CET", 3600)
	moments := []time.Time{time.Date(2024, 10, 27, 2, 55, 0, 0, summer), time.Date(2024, 10, 27, 2, 5, 0, 0, winter)}
	schema := haul.Schema{{Name: "id", Kind: haul.KindLong}, {Name: "at", Kind: haul.KindDateTime, Zoned: true}}
	now := func(run int) connector.Horizon {
		return connector.Horizon{Known: true, Now: haul.Instant(moments[run])}
	}
	addInTurn(t, haul.Job{Incremental: haul.Incremental{Column: "at"}}, schema, now,
		haul.Row(1, record.ZonedDateTime(moments[0])), haul.Row(2, record.ZonedDateTime(moments[1])))
}

func TestMarkOfWallClocksGoesOnByInstants(t *testing.T) {
	for _, zone := range []*time.Location{time.FixedZone("", 14*3600), time.FixedZone("", -12*3600)} {
		var rows []haul.Record
		out := new(table)
		job := haul.Job{Writer: out, State: new(state.Memory), Incremental: haul.Incremental{Column: "at"}}
		for id := range 6 {
			rows = append(rows, haul.Row(id, record.ZonedDateTime(time.Date(2024, 1, 1, id, 0, 0, 0, zone))))
			job.Reader = reader.Memory(haul.Schema{eventSchema[0], {Name: "at", Kind: haul.KindDateTime, Zoned: id > 2}}, rows...)
			if _, err := haul.Run(t.Context(), job); err != nil {
				t.Fatal(err)
			}
			wantEachOnce(t, out.ids(), id+1)
		}
	}
}

func TestRowIsNotCopiedAgainForWhatDoesNotMoveItsCursor(t *testing.T) {
	keyed := haul.Column{Name: "id", Kind: haul.KindLong, Key: 1, KeyOf: 1}
	for name, c := range map[string]struct {
		cursor  string
		schema  haul.Schema
		changed int
	}{
		"an update of the top row": {"id", haul.Schema{keyed, eventSchema[1], {Name: "note"}}, 1},
		"an update in the overlap": {"at", haul.Schema{keyed, eventSchema[1], {Name: "note"}}, 0},
		"an update of the newest":  {"at", haul.Schema{keyed, eventSchema[1], {Name: "note"}}, 1},
		"an update with no key":    {"id", append(eventSchema[:2:2], haul.Column{Name: "note"}), 0},
		"the time of reading":      {"at", append(eventSchema[:2:2], haul.Column{Name: "note", Volatile: true}), 1},
	} {
		out, rows := new(table), []haul.Record{append(event(0, 0), haul.Null()), append(event(1, 9), haul.Null())}
		job := haul.Job{Reader: reader.Memory(c.schema, rows...), Writer: out, State: new(state.Memory), Incremental: haul.Incremental{Column: c.cursor}}
		_, first := haul.Run(t.Context(), job)
		rows[c.changed][2] = haul.String("changed")
		job.Reader = reader.Memory(c.schema, rows...)
		if _, second := haul.Run(t.Context(), job); errors.Join(first, second) != nil || !slices.Equal(out.ids(), []int64{0, 1}) {
			t.Errorf("%s: the target has %v: %v, %v", name, out.rows, first, second)
		}
	}
}

func TestCursorThatIsAheadOfTheClockSaysByHowMuch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const rows = 250_010
		now := time.Now().UTC()
		crowd := reader.Generate(eventSchema, rows, func(row int64, r haul.Record) {
			r[0], r[1] = haul.Long(row), haul.DateTime(now.Add(8*time.Hour-time.Duration(row)*time.Second/10))
		})
		out := &table{store: func(haul.Record) ([]haul.Record, error) { return nil, nil }}
		job := haul.Job{Reader: crowd, Writer: out, State: new(state.Memory), Incremental: haul.Incremental{Column: "at"}}
		_, err := haul.Run(t.Context(), job)
		wantError(t, err, "aheadSeconds")
		job.Incremental.Ahead = 8 * time.Hour
		for _, want := range []int64{rows, 0} {
			if report, err := haul.Run(t.Context(), job); err != nil || report.Written != want {
				t.Errorf("got %+v and error %v, want %d rows", report.Counts, err, want)
			}
		}
	})
}

func TestQuietSourceWithACrowdedDefaultOverlapIsCopiedOnce(t *testing.T) {
	const rows = 300_000
	crowd := reader.Generate(eventSchema, rows, func(row int64, r haul.Record) { copy(r, event(int(row), int(row/10_000))) })
	out := &table{store: func(haul.Record) ([]haul.Record, error) { return nil, nil }}
	job := haul.Job{Reader: crowd, Writer: out, State: new(state.Memory), SplitRows: 70_000, Incremental: haul.Incremental{Column: "at"}}
	for _, want := range []int64{rows, 0} {
		if report, err := haul.Run(t.Context(), job); err != nil || report.Written != want {
			t.Errorf("got %+v and error %v, want %d rows", report.Counts, err, want)
		}
	}
}

func TestCursorThatHasBegunAnewIsRefused(t *testing.T) {
	job := haul.Job{Reader: ids(50), Writer: new(table), State: new(state.Memory), Incremental: haul.Incremental{Column: "id", OverlapIDs: 1}}
	_, first := haul.Run(t.Context(), job)
	job.Reader = ids(5)
	_, second := haul.Run(t.Context(), job)
	wantError(t, errors.Join(first, second), "the highest id is 4, below the state's watermark of 48")
}

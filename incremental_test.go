package haul_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/haultest"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/state"
	"github.com/rowhaul/haul/writer"
)

var eventSchema = haul.Schema{{Name: "id", Kind: haul.KindLong}, {Name: "at", Kind: haul.KindDateTime}}

func event(id, second int) haul.Record {
	return haul.Row(id, haul.DateTime(time.Date(2024, 1, 1, 0, 0, second, 0, time.UTC)))
}

func TestIncrementalLoadsLoseAndDoubleNothing(t *testing.T) {
	const overlap = 3
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		out := &table{keyed: seed%2 == 0, hook: func(call string) error {
			if (call == "open" || call == "publish") && random.IntN(5) == 0 {
				return errFault
			}
			return nil
		}}
		job := haul.Job{Writer: out, State: new(state.Memory), Incremental: haul.Incremental{Column: "AT", Overlap: overlap * time.Second}}
		var rows []haul.Record
		for now, day := 0, 0; day < 12; day++ {
			for range random.IntN(6) {
				now += random.IntN(3)
				row := event(len(rows), now-random.IntN(overlap+1)) // a late commit
				switch random.IntN(8) {
				case 0:
					row[1] = haul.Null()
				case 1:
					if !out.keyed && len(rows) > 0 && random.IntN(2) == 0 {
						rows = append(rows, row) // two equal rows are two rows
					}
				}
				rows = append(rows, row)
			}
			job.Reader = reader.Memory(eventSchema, slices.Clone(rows)...)
			report, err := haul.Run(t.Context(), job)
			for errors.Is(err, errFault) {
				report, err = haul.Run(t.Context(), job)
			}
			if err = errors.Join(err, haultest.Table{Schema: eventSchema, Records: rows}.Diff(out.rows)); err != nil {
				t.Fatalf("seed %d, run %d: %v; %+v", seed, day, err, report.Counts)
			}
		}
	}
}

func TestIncrementalLoadSurvivesANewColumn(t *testing.T) {
	out := new(writer.Memory)
	job := haul.Job{Reader: reader.Memory(eventSchema, event(1, 5)), Writer: out, State: new(state.Memory), Incremental: haul.Incremental{Column: "at"}}
	_, first := haul.Run(t.Context(), job)
	job.Reader = reader.Memory(append(eventSchema[:2:2], haul.Column{Name: "new"}), append(event(1, 5), haul.Null()), append(event(2, 5), haul.Null()))
	report, second := haul.Run(t.Context(), job)
	if err := errors.Join(first, second); err != nil || report.Written != 1 || report.Filtered != 1 {
		t.Errorf("got %+v and error %v", report.Counts, err)
	}
}

func TestIncrementalLoadsThatCouldLoseOrDoubleRowsAreRefused(t *testing.T) {
	crowd := reader.Generate(eventSchema, 250_001, func(row int64, r haul.Record) { r[0] = haul.Long(row) })
	for want, change := range map[string]func(*haul.Job){
		"needs a state":         func(j *haul.Job) { j.State = nil },
		"not among the columns": func(j *haul.Job) { j.Incremental.Column = "x" },
		"needs a new state":     func(j *haul.Job) { j.Incremental.Column = "id" },
		"overlap is a count":    func(j *haul.Job) { j.Incremental.OverlapIDs = 1 },
		"would be doubled":      func(j *haul.Job) { j.Writer = new(table) },
		"more than 250000 rows": func(j *haul.Job) { j.Reader, j.Writer, j.State = crowd, new(writer.Memory), new(state.Memory) },
		"another server": func(j *haul.Job) {
			j.Reader = source{traits: haul.ReaderTraits{Replayable: true, Identity: "x"}}
			j.Incremental.Column = "id"
		},
	} {
		job := haul.Job{
			Reader: reader.Memory(eventSchema, event(1, 5)), Writer: &table{keyed: true},
			State: new(state.Memory), Incremental: haul.Incremental{Column: "at"},
		}
		if _, err := haul.Run(t.Context(), job); err != nil {
			t.Fatal(err)
		}
		change(&job)
		_, err := haul.Run(t.Context(), job)
		wantError(t, err, want)
	}
}

// ones is a source in whose every split is one row with the id 1.
func ones(splits int, identity string) source {
	return source{splits, haul.ReaderTraits{Replayable: true, Identity: identity}, func(_ context.Context, _ int, out haul.Emitter) error {
		return emitRange(out, 1, 2)
	}}
}

func TestNewRowThatEqualsACopiedOneInAnotherSplitIsCopied(t *testing.T) {
	for crashAt := range 4 {
		out := new(table)
		job := haul.Job{Reader: ones(1, ""), Writer: out, State: new(state.Memory), Incremental: haul.Incremental{Column: "id"}}
		_, first := haul.Run(t.Context(), job)
		commits := 0
		job.Reader, out.hook = ones(3, ""), func(call string) error {
			if call != "reply" {
				return nil
			}
			commits++
			if commits == crashAt {
				return errFault
			}
			return nil
		}
		_, second := haul.Run(t.Context(), job)
		_, third := haul.Run(t.Context(), job)
		if errors.Join(first, third) != nil || (second != nil) != (crashAt > 0) || len(out.rows) != 3 {
			t.Errorf("crash at %d: %d rows, and errors %v, %v, %v", crashAt, len(out.rows), first, second, third)
		}
	}
}

func TestMarksFollowTheirStreams(t *testing.T) {
	orders, invoices := new(table), new(table)
	byID := haul.Incremental{Column: "id"}
	a, b := haul.Stream{Reader: ones(1, "orders"), Writer: orders, Incremental: byID}, haul.Stream{Reader: ones(2, "invoices"), Writer: invoices, Incremental: byID}
	job := haul.Job{State: new(state.Memory)}
	for _, job.Streams = range [][]haul.Stream{{a}, {a, b}, {b, a}, {{Reader: ids(1), Writer: new(table)}, b}, {b}, {b, a}} {
		if _, err := haul.Run(t.Context(), job); err != nil || len(orders.rows) != 1 || len(invoices.rows)%2 != 0 || len(invoices.rows) > 2 {
			t.Fatalf("the targets have %d and %d rows: %v", len(orders.rows), len(invoices.rows), err)
		}
	}
}

func TestAbandoningGivesNoMarkToAnotherSource(t *testing.T) {
	out := &table{hook: failCall("forget")}
	job := haul.Job{Reader: ones(1, "orders"), Writer: out, State: new(state.Memory), Incremental: haul.Incremental{Column: "id"}}
	_, err := haul.Run(t.Context(), job)
	wantError(t, err, "the copy is complete")
	job.Reader, out.hook = ones(1, "invoices"), nil
	if _, err := haul.Abandon(t.Context(), job); err != nil {
		t.Fatal(err)
	}
	_, err = haul.Run(t.Context(), job)
	wantError(t, err, "another server")
}

func TestRunWithACrowdedOverlapGoesOnWithAShorterOne(t *testing.T) {
	const rows = 250_010
	out := &table{store: func(haul.Record) ([]haul.Record, error) { return nil, nil }}
	job := haul.Job{Reader: ids(rows), Writer: out, State: new(state.Memory), SplitRows: 50_000, Incremental: haul.Incremental{Column: "id", OverlapIDs: rows}}
	_, err := haul.Run(t.Context(), job)
	wantError(t, err, "shorter overlap")
	job.Incremental.OverlapIDs = 100
	for _, want := range []int64{rows, 0} {
		if report, err := haul.Run(t.Context(), job); err != nil || report.Written != want {
			t.Errorf("got %+v and error %v, want %d rows", report.Counts, err, want)
		}
	}
}

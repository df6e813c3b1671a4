package incremental

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rowhaul/haul/connector"
	"github.com/rowhaul/haul/internal/pipe"
	"github.com/rowhaul/haul/internal/step"
	"github.com/rowhaul/haul/record"
	"github.com/rowhaul/haul/run"
)

// delivery says where an incremental load's rows went.
type delivery struct {
	Places []connector.Place `json:"places"`
	// Slot is a hash of the places' names and scopes, such as one day's folder. Day has the dates in them.
	// Rolls says that earlier runs wrote to another slot.
	Slot  string `json:"slot"`
	Day   []int  `json:"day,omitempty"`
	Rolls bool   `json:"rolls,omitempty"`
	// Zone is the offsets of the job's zone, if the load has dates.
	Zone string `json:"zone,omitempty"`
	// Columns are those of files, whose readers go by position.
	Columns []string `json:"columns,omitempty"`
	// Filled says that the slot has been given rows, and Cover how many of them its scope takes in.
	Filled bool  `json:"filled,omitempty"`
	Cover  cover `json:"cover,omitempty"`
	// Ever says that this slot or an earlier one has been given rows.
	Ever bool `json:"ever,omitempty"`
	// Stamp stands for what the slot held after the run, if the job has it to itself.
	Stamp string `json:"stamp,omitempty"`
	// Whole says that all the slot's rows were read from Before on, or from the start if that is nil.
	Whole  bool       `json:"whole,omitempty"`
	Before *Watermark `json:"before,omitempty"`
}

type cover string

const (
	coversAll  cover = ""
	coversSome cover = "some"
	coversNone cover = "none"
)

// surplus says why a target may hold rows from beyond its watermark: it was rewound, or else a run was abandoned.
type surplus struct {
	Rewound bool `json:"rewound,omitempty"`
	// Deleted says that the user has removed them.
	Deleted bool `json:"deleted,omitempty"`
	// Phase and Slot are those of the abandoned run.
	Phase run.Phase `json:"phase,omitempty"`
	Slot  string    `json:"slot,omitempty"`
}

// deliveryPlan holds what decides whether an increment may go to its destinations.
type deliveryPlan struct {
	*Planner
	now, last       *delivery
	replaced, added []connector.Target
	// same says that the slot is the last run's, and dated that it has a date.
	same, dated bool
	// rows is above 0 if the replaced destinations, or else all, have rows, and is -1 if that is unknown.
	rows int64
}

// planDelivery checks the stream's destinations against its watermark. It reports whether the run makes the
// last slot's delivery again, because that is gone or about to be deleted.
func (pl *Planner) planDelivery(ctx context.Context, load connector.Load) (_ *delivery, again bool, err error) {
	all, schema := pl.Destinations(), load.Schema
	p := deliveryPlan{Planner: pl, now: &delivery{Day: pipe.DatesOf(all)}, last: new(delivery), dated: slices.ContainsFunc(all, pipe.Dated)}
	var names []string
	for _, t := range all {
		p.now.Places, names = append(p.now.Places, t.Place), append(names, t.Name, t.Scope)
		if pipe.Replaced(t) {
			p.replaced = append(p.replaced, t)
		} else {
			p.added = append(p.added, t)
		}
	}
	p.now.Slot = pipe.ShortHash(strings.Join(names, "\x00"))
	if byName := load.Table.Followed && load.ByName; !byName && pl.Every(pipe.Staged) {
		p.now.Columns = schema.Names()
	}
	if pl.rowsByZone || slices.ContainsFunc(schema, func(c record.Column) bool { return c.Kind.HasDay() }) {
		p.now.Zone = fmt.Sprint(pipe.Offsets(pl.Env.Zone))
	}
	if pl.Watermark != nil && pl.Watermark.Delivery != nil {
		p.last = pl.Watermark.Delivery
	}
	p.same = p.last.Slot == p.now.Slot || p.last.Places != nil && pl.Watermark.Moved && slices.Equal(p.last.Day, p.now.Day)
	if p.replaced != nil {
		all = p.replaced
	}
	if p.rows, err = pl.Count(ctx, all, 1); err != nil {
		return nil, false, err
	}
	if err := p.checkTarget(); err != nil {
		return nil, false, err
	}
	if err := p.checkSurplus(); err != nil || len(all) == 0 {
		return nil, false, err
	}
	if err := p.checkEarlierDays(ctx); err != nil {
		return nil, false, err
	}
	if p.replaced != nil {
		again, err = p.planReplacement()
	} else {
		again, err = p.planAddition()
	}
	p.now.Rolls = p.last.Rolls || !p.same && p.last.Places != nil
	p.now.Ever = p.last.Ever && !pl.Watermark.Surplus.rewound()
	if p.same && !again && !pl.Watermark.Surplus.rewound() {
		p.now.Filled, p.now.Cover, p.now.Whole, p.now.Before = p.last.Filled, p.last.Cover, p.last.Whole, p.last.Before
		p.now.Filled = p.now.Filled && (p.rows != 0 || p.replaced != nil)
		return p.now, again, err
	}
	p.now.Whole = (p.dated || pl.Incremental.AnyTarget) && (p.rows == 0 || p.replaced != nil)
	if again {
		p.now.Before = p.last.Before
	} else if p.now.Whole && pl.Watermark != nil {
		p.now.Before = pl.Watermark.progress()
	}
	return p.now, again, err
}

func (p deliveryPlan) where() string { return pipe.PlaceNames(p.now.Places) }

// fromStart reports whether the run copies every row, so that nothing which it deletes is lost.
func (p deliveryPlan) fromStart() bool {
	return p.Watermark == nil || p.Watermark.From == nil && p.Watermark.High == nil
}

// readByZone reports whether a column's dates are parsed, so that the job's zone counts for those with an offset or without one.
func readByZone(c record.Column) bool {
	return c.Kind.HasDay() && (c.Ambiguous || c.Native.Store == "")
}

func (p deliveryPlan) checkTarget() error {
	rezoned := p.last.Zone != "" && p.now.Zone != "" && p.last.Zone != p.now.Zone
	if rezoned && !p.fromStart() && (p.cursorByZone || p.rowsByZone && p.Increment.Remember) {
		return errors.New("the job's time zone has changed, and with it how the source's dates are read, so rows would be skipped or doubled: " +
			"undo that, or delete all rows that the job has delivered and run haul state --deleted --rewind start")
	}
	if p.last.Places == nil || p.now.Places == nil || p.Watermark.Moved || p.Incremental.AnyTarget || p.fromStart() {
		return nil
	}
	if !pipe.SamePlaces(p.last.Places, p.now.Places) {
		return fmt.Errorf("the state's watermark is for the target %s, and %s has none of the rows below it: give it a state of its own; "+
			"or say with haul state --moved that it is the same target, or with incremental.anyTarget that each is to get only its increment",
			pipe.PlaceNames(p.last.Places), p.where())
	}
	if rezoned {
		return fmt.Errorf("the job's time zone has changed, so %s could come to hold the times of two zones: undo that, or accept it with haul state --moved", p.where())
	}
	for i, name := range p.last.Columns[:min(len(p.last.Columns), len(p.now.Columns))] {
		if moved := p.now.Columns[i]; moved != name && (slices.Contains(p.now.Columns, name) || slices.Contains(p.last.Columns, moved)) {
			return fmt.Errorf("column %d of the files in %s has been %s, and would now be %s: list the columns in their old order, "+
				"or accept the change with haul state --moved", i+1, p.where(), name, moved)
		}
	}
	return nil
}

// checkEarlierDays refuses to go back to one of them, or to go on when a table has lost them all.
func (p deliveryPlan) checkEarlierDays(ctx context.Context) error {
	if p.Incremental.AnyTarget || p.fromStart() || p.Watermark.Surplus != nil {
		return nil
	}
	if len(p.now.Day) == len(p.last.Day) && slices.Compare(p.now.Day, p.last.Day) < 0 && !p.Watermark.Moved {
		return fmt.Errorf("the job is for an earlier day of %s than the last run was, and would not copy that day's rows again: %s", p.where(), backfillAdvice)
	}
	if !p.last.Ever || p.same && p.last.Whole && p.last.Before == nil {
		return nil
	}
	for _, t := range slices.Concat(p.replaced, p.added) {
		if t.Empty == nil || pipe.HasDate(t.Name) {
			return nil
		}
		if empty, err := step.Call(ctx, p.Limit, t.Empty); err != nil || !empty {
			return err
		}
	}
	return p.emptied()
}

func (p deliveryPlan) emptied() error {
	return fmt.Errorf("%s is empty or missing, and so has none of the rows below the state's watermark: "+
		"copy them again with haul state --deleted --rewind start, or set incremental.anyTarget if rows are meant to be taken away", p.where())
}

func (p deliveryPlan) planAddition() (again bool, _ error) {
	routine := slices.ContainsFunc(p.added, func(t connector.Target) bool { return pipe.HasDate(t.Scope) })
	switch {
	case p.Incremental.AnyTarget || p.fromStart() || p.Watermark.Surplus.rewound():
	case routine && p.same && p.last.Filled:
		return false, fmt.Errorf("the job hands its rows to a routine for a day that has had rows, and haul cannot tell whether that keeps them: "+
			"set incremental.anyTarget if it does; otherwise %s", backfillAdvice)
	case !p.same || !p.last.Filled || p.rows != 0:
	case p.last.Whole:
		return true, nil
	default:
		return false, p.emptied()
	}
	return false, nil
}

const backfillAdvice = "delete that day and the later ones, and run haul state --deleted --rewind with the lowest cursor that they held"

func (p deliveryPlan) planReplacement() (again bool, _ error) {
	lenient := p.Incremental.AnyTarget
	wholly, anyWhole := !slices.ContainsFunc(p.replaced, func(t connector.Target) bool { return !pipe.Whole(t) }), slices.ContainsFunc(p.replaced, pipe.Whole)
	wipes := fmt.Errorf("the job deletes rows of %s that earlier increments have delivered: append or merge by key, write each day to a place "+
		"of its own, or set incremental.anyTarget if the target need not keep them", p.where())
	switch {
	case !p.dated && lenient && !p.last.Rolls:
		return false, nil
	case !p.dated && !lenient && anyWhole:
		return false, wipes
	case !wholly && p.rows < 0 && !lenient:
		return false, fmt.Errorf("the job deletes a part of %s that haul cannot count, and which may have rows that earlier increments have delivered: "+
			"use DELETE with a plain condition, or set incremental.anyTarget if it has none", p.where())
	case p.same && p.last.Whole && p.Watermark.Surplus.rewound():
		return p.last.Before == nil || p.last.Before.High.under(p.Watermark.From), nil
	case p.same && p.last.Whole && (p.last.Cover != coversNone || p.rows != 0):
		merged := p.Writes.Traits().Keyed && !p.Every(pipe.Relayed)
		if p.last.Filled && !merged && (p.added != nil || p.last.Cover != coversAll || !wholly && p.rows < 0) {
			return false, fmt.Errorf("the job has run for this day, and would delete only some of the rows that it then wrote to %s, as far as haul can tell: "+
				"go on with the next day, or have it delete just the rows that it writes", p.where())
		}
		return true, nil
	case lenient || p.fromStart() || p.Watermark.Surplus.rewound() || p.Watermark.Surplus.in(p.now.Slot):
	case p.rows > 0, p.rows < 0 && p.same && p.last.Filled:
		return false, wipes
	}
	return false, nil
}

func (s *surplus) rewound() bool       { return s != nil && s.Rewound }
func (s *surplus) in(slot string) bool { return s != nil && s.Slot == slot }

// checkSurplus refuses a run that would copy rows which the target may have already.
func (p deliveryPlan) checkSurplus() error {
	if p.Watermark == nil || p.Watermark.Surplus == nil || p.Watermark.Surplus.Deleted || !p.Increment.Remember {
		return nil
	}
	s := p.Watermark.Surplus
	cleared := p.rows == 0 && p.replaced == nil || p.replaced != nil && p.added == nil
	switch {
	case !p.dated && p.Every(func(t connector.Target) bool { return t.Effect == connector.Merges && !t.Relay }):
	case s.Phase == run.PhaseCopying && p.Every(pipe.Unseen):
	case cleared && (s.in(p.now.Slot) || s.Rewound && !p.dated):
	case s.Rewound:
		return fmt.Errorf("the watermark was rewound, so this run would double rows in %s: write in a mode that merges by key, or %s", p.where(), p.Watermark.redoAdvice(p.Env.Zone))
	case p.replaced != nil && p.added == nil:
		return fmt.Errorf("an abandoned run may have left rows in another day of %s, which this run would double: run that day first, or %s", p.where(), p.Watermark.redoAdvice(p.Env.Zone))
	default:
		return fmt.Errorf("an abandoned run may have left rows in %s, which this run would double: write in a mode that merges by key, or %s", p.where(), p.Watermark.redoAdvice(p.Env.Zone))
	}
	return nil
}

// redoAdvice says how to bring the target and the watermark into step by hand.
func (m *Watermark) redoAdvice(zone *time.Location) string {
	if m.From == nil {
		return "delete all rows that the job has ever delivered, and run haul state --deleted --rewind start"
	}
	from := m.From.value(m.Kind)
	bound := from.String()
	if m.Kind == record.KindInstant {
		bound += fmt.Sprintf(" (a column with no zone has a wall clock's reading of it, such as %v in %v)", from.In(zone), zone)
	}
	return fmt.Sprintf("delete the delivered rows whose %s is NULL or at least %s, whichever run wrote them, and run haul state --deleted --rewind '%v'", m.Column, bound, from)
}

// CheckStillFilled comes before a resumed run adds rows, which would hide that the earlier ones are gone.
func (pl *Planner) CheckStillFilled(ctx context.Context) error {
	i, all := pl.Increment, pl.Destinations()
	if i == nil || i.Delivery == nil || !i.Delivery.Filled || pl.Incremental.AnyTarget || slices.ContainsFunc(all, pipe.Replaced) {
		return nil
	}
	rows, err := pl.Count(ctx, all, 1)
	if err == nil && rows == 0 {
		return fmt.Errorf("%w: %s has been emptied", connector.ErrSuperseded, pipe.PlaceNames(i.Delivery.Places))
	}
	return err
}

// NoteDelivery completes the record of a run that has published that many rows.
func (pl *Planner) NoteDelivery(ctx context.Context, written int64) error {
	if pl.Increment == nil || pl.Increment.Delivery == nil || written == 0 {
		return nil
	}
	d, found := pl.Increment.Delivery, coversAll
	for _, t := range pl.Destinations() {
		if !pipe.Replaced(t) || pipe.Whole(t) {
			continue
		}
		switch rows, err := pl.Count(ctx, []connector.Target{t}, written); {
		case err != nil:
			return err
		case rows == 0 && found != coversSome:
			found = coversNone
		case rows < written:
			found = coversSome
		}
	}
	if d.Filled && d.Cover != found {
		found = coversSome
	}
	d.Filled, d.Ever, d.Cover = true, true, found
	return nil
}

package sqlcore

import (
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
)

const noteDayOnly = "times of day dropped for a DATE column"

// Rounding applies a [table.Rounding] for a loader, which many sinks share.
// Its methods count each value that loses something, or refuse it.
type Rounding struct{ Allowed bool }

// Rounds reports whether the writer or the job allows it.
func (r Rounding) Rounds(env *haul.Env) bool { return r.Allowed || env.Round }

func (r Rounding) rule(task *haul.Task) table.Rounding {
	return table.Rounding{Allowed: r.Rounds(&task.Env)}
}

// Admit is for a value that is about to lose digits.
func (r Rounding) Admit(v haul.Value, task *haul.Task) error {
	rule := r.rule(task)
	err := rule.Admit(v, "the column")
	rule.Report(task)
	return err
}

// Long returns a number as an integer.
func (r Rounding) Long(v haul.Value, task *haul.Task) (int64, error) {
	if v.Kind() == haul.KindLong {
		return v.Long()
	}
	rule := r.rule(task)
	v, err := rule.Convert(v, haul.KindLong, nil)
	rule.Report(task)
	if err != nil {
		return 0, err
	}
	return v.Long()
}

// Float returns a number as a double, which a float of four bytes holds if single is set.
func (r Rounding) Float(v haul.Value, single bool, task *haul.Task) (x float64, err error) {
	rule := r.rule(task)
	if single {
		var narrow float32
		narrow, err = rule.Single(v)
		x = float64(narrow)
	} else {
		x, err = rule.Double(v)
	}
	rule.Report(task)
	return x, err
}

// Span returns v as a time, rounded to a multiple of tick.
func (r Rounding) Span(v haul.Value, tick time.Duration, task *haul.Task) (time.Duration, error) {
	rule := r.rule(task)
	v, err := rule.Convert(v, haul.KindTime, task.Zone)
	rule.Report(task)
	if err != nil {
		return 0, err
	}
	span, _ := v.Duration() // it is a time, so there is no error
	if span%tick == 0 {
		return span, nil
	}
	return span.Round(tick), r.Admit(v, task)
}

// Calendar fits v to a column of dates, datetimes or instants whose smallest step is tick.
// An instant comes back as the datetime in UTC.
func (r Rounding) Calendar(v haul.Value, kind haul.Kind, tick time.Duration, task *haul.Task) (haul.Value, error) {
	v, dayOnly, err := v.Fit(kind, task.Zone, r.Rounds(&task.Env))
	if dayOnly {
		task.Note(noteDayOnly, 1)
	}
	if err != nil || kind == haul.KindDate {
		return v, err
	}
	t, _ := v.Time() // it is on the calendar, so there is no error
	if time.Duration(t.Nanosecond())%tick != 0 {
		t, err = t.Round(tick), r.Admit(v, task)
		if t.Year() > 9999 {
			t = t.Add(-tick)
		}
	}
	return haul.DateTime(t), err
}

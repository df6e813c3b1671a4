package sqlite

import (
	"fmt"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
	"github.com/rowhaul/haul/record"
)

// fit returns v as the column's kind, with the digits that SQLite keeps of it.
func (l *loader) fit(f *field, v haul.Value, rule *table.Rounding) (haul.Value, error) {
	kind := f.kind
	if v.Kind() != kind && f.takesAnything() {
		return v, nil
	}
	if f.getsText() && l.spellsDate(v, kind) {
		return v, nil
	}
	if f.Source.Native.Verbatim && kind >= haul.KindDate {
		v = plainDate(v, f.Source.Kind)
	}
	if v.IsBitString() && f.numeric() {
		kind = haul.KindDecimal
	}
	v, err := l.notation.Apply(v, kind, l.zone)
	if err == nil {
		v, err = rule.Convert(v, kind, l.zone)
	}
	if err != nil || v.Kind() != haul.KindDecimal || !f.numeric() {
		return v, err
	}
	if _, err := exactNumber(v); err == nil {
		return v, nil
	}
	nearest, err := v.Convert(haul.KindDouble, nil)
	if err != nil {
		return v, err
	}
	if err := rule.Admit(v, "a number in SQLite"); err != nil {
		return v, fmt.Errorf("%w: declare the column as TEXT", err)
	}
	return nearest.Convert(haul.KindDecimal, nil)
}

// TakesVerbatim asks for every value, since SQLite lets any column hold any of them.
func (writeDialect) TakesVerbatim(_ int, from record.Native) bool { return from.Store == "sqlite" }

// takesAnything reports whether the source is a like column in SQLite, whose values are stored as they come.
func (f *field) takesAnything() bool { return f.Source.Native.Verbatim && f.Source.Kind == f.kind }

// getsText reports whether the source is in SQLite and declares no date, as an expression does not, although the column does.
func (f *field) getsText() bool {
	return f.Source.Native.Verbatim && f.kind.HasDay() && (f.Source.Kind == haul.KindNull || f.Source.Kind == haul.KindString)
}

// spellsDate reports whether v is text that a column of the kind could have held, and that the job's notation does not read otherwise.
func (l *loader) spellsDate(v haul.Value, kind haul.Kind) bool {
	date := plainDate(v, kind)
	// Text with no zone needs the job's to be a moment.
	if v.Kind() != haul.KindString || date.Kind() == haul.KindString || kind == haul.KindInstant && date.Kind() != kind {
		return false
	}
	date, _, unfit := date.Fit(kind, l.zone, false)
	noted, err := l.notation.Apply(v, kind, l.zone)
	if err != nil || unfit != nil || noted.Kind() == haul.KindString {
		return err == nil && unfit == nil
	}
	noted, _, err = noted.Fit(kind, l.zone, false)
	return err == nil && noted.Equal(date)
}

// numeric reports whether the column turns text into a number if it can, as any type that SQLite does not know does.
func (f *field) numeric() bool {
	return f.kind == haul.KindDecimal || f.kind == haul.KindNull && f.Type != "" && !strings.EqualFold(f.Type, "ANY")
}

// noteRounding counts a record's values that will be rounded when they are bound.
func (l *loader) noteRounding(record haul.Record, task *haul.Task) {
	if !l.round {
		return
	}
	rule := table.Rounding{Allowed: true}
	for i := range l.fields {
		_, _ = l.fit(&l.fields[i], record[l.fields[i].Position], &rule) // a failure comes again then
	}
	rule.Report(task)
}

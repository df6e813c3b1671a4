package pipe

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rowhaul/haul/connector"
)

var (
	// datePart matches a year and what follows it of a date and a time, as people put them in names.
	datePart = regexp.MustCompile(strings.ReplaceAll(
		`(^|\D)20[0-6]\d(?:(?:~?(?:0[1-9]|1[0-2])|~[1-9])(?:(?:~?(?:0[1-9]|[12]\d|3[01])|~[1-9])(?:~?[0-2]?\d(?:~?[0-5]\d){0,2})?)?)?(\D|$)`,
		"~", `(?:[-_/.:T ]|%3A|[/,]\w+=)`))
	dateField = regexp.MustCompile(`%3A|\d\d?`)
)

// undated returns what the names of one target's days have in common.
func undated(name string) string {
	for range 2 { // two dates may share the character between them
		name = datePart.ReplaceAllString(name, "$1*$2")
	}
	return name
}

// Dated reports whether the target is that of one date, such as a day's folder or partition.
func Dated(t connector.Target) bool { return HasDate(t.Name) || HasDate(t.Scope) }

// date is one that a text names, and where.
type date struct {
	// fields are the century, the year, and as many as are given from the month to the second.
	fields []int
	at     int
}

func datesIn(text string) (all []date) {
	for at := 0; ; {
		match := datePart.FindStringSubmatchIndex(text[at:])
		if match == nil {
			return all
		}
		d := date{at: at + match[3]}
		at += match[4] // two dates may share the character between them
		for _, field := range dateField.FindAllString(text[d.at:at], -1) {
			if n, err := strconv.Atoi(field); err == nil {
				d.fields = append(d.fields, n)
			}
		}
		all = append(all, d)
	}
}

// start is the date's first moment, and end the first after it.
func (d date) start() time.Time { return d.plus(0) }
func (d date) end() time.Time   { return d.plus(1) }

func (d date) plus(units int) time.Time {
	f := []int{0, 0, 1, 1, 0, 0, 0}
	f[copy(f, d.fields)-1] += units
	return time.Date(100*f[0]+f[1], time.Month(f[2]), f[3], f[4], f[5], f[6], 0, time.UTC)
}

// sameDay compares months if either has no day. A year alone may be any number.
func (d date) sameDay(other date) bool {
	known := min(len(d.fields), len(other.fields), 4)
	return known > 2 && slices.Equal(d.fields[:known], other.fields[:known])
}

// DatesOf returns the fields of the dates that the targets name, which sort as their days do.
func DatesOf(targets []connector.Target) (fields []int) {
	for _, t := range targets {
		for _, d := range datesIn(t.Name + " " + t.Scope) {
			fields = append(fields, d.fields...)
		}
	}
	return fields
}

// SamePlaces reports whether the places are those of an earlier run, but for their dates.
func SamePlaces(earlier, now []connector.Place) bool {
	return slices.EqualFunc(earlier, now, func(a, b connector.Place) bool {
		return undated(a.Name) == undated(b.Name) && slices.EqualFunc(datesIn(a.Name), datesIn(b.Name), date.mayBecome) &&
			(a.Server == b.Server || a.Address != "" && a.Address == b.Address)
	})
}

// mayBecome takes a year or a month that is far from today for another number, such as a tenant's.
func (d date) mayBecome(next date) bool {
	year := time.Now().Year()
	return slices.Equal(d.fields, next.fields) || len(next.fields) > 3 || year-1 <= next.start().Year() && next.start().Year() <= year+1
}

// Offsets tells apart zones of one name, such as two machines' [time.Local].
func Offsets(zone *time.Location) (seconds [2]int) {
	for i, month := range []time.Month{time.January, time.July} {
		_, seconds[i] = time.Date(2020, month, 1, 0, 0, 0, 0, zone).Zone()
	}
	return seconds
}

// HasDate reports whether a name or a condition has a date in it.
func HasDate(text string) bool { return datePart.MatchString(text) }

// DateTexts returns the dates in a name or a condition, each with the characters beside it.
func DateTexts(text string) []string { return datePart.FindAllString(text, -1) }

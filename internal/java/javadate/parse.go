package javadate

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
)

var (
	errMismatch = errors.New("it does not match")
	// ErrNoSuch is for text that has the pattern's form, as 2024-02-31 has.
	ErrNoSuch = errors.New("there is no such day or time")

	months   = strings.Fields("January February March April May June July August September October November December")
	weekdays = strings.Fields("Sunday Monday Tuesday Wednesday Thursday Friday Saturday")
)

// reading collects the fields of one text. Those that a pattern may lack start at -1.
type reading struct {
	year, month, day, hour, minute, second, nanos int
	yearDay, weekday, half, offset                int
	twelveHour, zoned                             bool
}

// Parse reads all of text, and returns the result in zone (UTC if nil). Text with no offset is a
// wall-clock reading there. Fields that the pattern lacks are those of 1970-01-01 00:00:00.
func (p *Pattern) Parse(text string, zone *time.Location) (time.Time, error) {
	t, err := p.Match(text, cmp.Or(zone, time.UTC))
	if err != nil {
		return time.Time{}, fmt.Errorf("cannot read %.64q as a date of the form %s: %w", strings.Clone(text), p.source, err)
	}
	return t, nil
}

// Match is Parse for trying many patterns: its errors do not quote the text. It needs a zone.
func (p *Pattern) Match(rest string, zone *time.Location) (time.Time, error) {
	r := reading{year: 1970, month: 1, day: 1, yearDay: -1, weekday: -1, half: -1}
	for i, f := range p.fields {
		var ok bool
		if f.numeric() {
			// Only its width tells where a number ends that touches the next one.
			rest, ok = p.number(&r, f, rest, i+1 < len(p.fields) && p.fields[i+1].numeric())
		} else {
			rest, ok = r.word(f, rest)
		}
		if !ok {
			return time.Time{}, errMismatch
		}
	}
	if rest != "" {
		return time.Time{}, errMismatch
	}
	return r.time(zone)
}

func (p *Pattern) number(r *reading, f field, text string, fixed bool) (rest string, ok bool) {
	most := 9
	if fixed {
		most = min(f.width, most)
	}
	n, digits := leadingNumber(text, most)
	if digits == 0 || fixed && digits < most {
		return "", false
	}
	switch f.letter {
	case 'y':
		switch {
		case f.width <= 2 && digits == 2:
			n = p.firstYear + (n+100-p.firstYear%100)%100
		case digits < min(f.width, 4):
			return "", false // 24 for yyyy is hardly the year 24
		}
		r.year = n
	case 'M':
		r.month = n
	case 'd':
		r.day = n
	case 'D':
		r.yearDay = n
	case 'u':
		r.weekday = n % 7
	case 'H', 'K', 'h', 'k':
		r.hour, r.twelveHour = n, f.letter == 'h' || f.letter == 'K'
		if f.letter == 'k' && n == 24 {
			r.hour = 0
		}
	case 'm':
		r.minute = n
	case 's':
		r.second = n
	case 'S':
		r.nanos = n
		for range 9 - digits {
			r.nanos *= 10
		}
	}
	return text[digits:], true
}

func leadingNumber(text string, most int) (n, digits int) {
	for ; digits < min(most, len(text)) && text[digits]-'0' <= 9; digits++ {
		n = n*10 + int(text[digits]-'0')
	}
	return n, digits
}

func (r *reading) word(f field, text string) (rest string, ok bool) {
	switch f.letter {
	case 0:
		return strings.CutPrefix(text, f.literal)
	case 'G':
		return strings.CutPrefix(text, "AD")
	case 'M':
		r.month, rest, ok = cutName(text, months)
		r.month++
	case 'E':
		r.weekday, rest, ok = cutName(text, weekdays)
	case 'a':
		r.half, rest, ok = cutName(text, halves)
	default:
		r.offset, rest, ok = cutOffset(text)
		r.zoned = true
	}
	return rest, ok
}

// cutName finds a name or its first three letters, in any case.
func cutName(text string, names []string) (index int, rest string, ok bool) {
	for i, name := range names {
		for _, n := range [...]int{len(name), min(len(name), 3)} {
			if len(text) >= n && strings.EqualFold(text[:n], name[:n]) {
				return i, text[n:], true
			}
		}
	}
	return 0, "", false
}

// cutOffset takes no abbreviation but GMT and UTC: CST alone names three zones.
func cutOffset(text string) (seconds int, rest string, ok bool) {
	if rest, ok = strings.CutPrefix(text, "Z"); ok {
		return 0, rest, true
	}
	if rest, ok = strings.CutPrefix(text, "GMT"); !ok {
		rest, ok = strings.CutPrefix(text, "UTC")
	}
	if rest == "" || rest[0] != '+' && rest[0] != '-' {
		return 0, rest, ok
	}
	sign := rest[0]
	hours, digits := leadingNumber(rest[1:], 2)
	rest = rest[1+digits:]
	afterColon := strings.TrimPrefix(rest, ":")
	minutes, minuteDigits := leadingNumber(afterColon, 2)
	if minuteDigits > 0 {
		rest = afterColon[minuteDigits:]
	}
	seconds = hours*3600 + minutes*60
	if sign == '-' {
		seconds = -seconds
	}
	return seconds, rest, digits > 0 && minuteDigits != 1 && hours < 24 && minutes < 60
}

func (r *reading) time(zone *time.Location) (time.Time, error) {
	if r.twelveHour && r.half >= 0 {
		if r.hour > 12 {
			return time.Time{}, ErrNoSuch
		}
		r.hour = r.hour%12 + 12*r.half
	}
	if r.yearDay >= 0 {
		day := time.Date(r.year, 1, r.yearDay, 0, 0, 0, 0, time.UTC)
		if day.Year() != r.year || (r.month != 1 || r.day != 1) && (r.month != int(day.Month()) || r.day != day.Day()) {
			return time.Time{}, ErrNoSuch
		}
		r.month, r.day = int(day.Month()), day.Day()
	}
	t := r.in(time.UTC)
	if year, month, day := t.Date(); year < 1 || year > 9999 || year != r.year || int(month) != r.month || day != r.day ||
		r.hour > 23 || r.minute > 59 || r.second > 59 || r.weekday >= 0 && r.weekday != int(t.Weekday()) {
		return time.Time{}, ErrNoSuch
	}
	if r.zoned || zone == time.UTC {
		return t.Add(-time.Duration(r.offset) * time.Second).In(zone), nil
	}
	local := r.in(zone)
	if _, offset := local.Zone(); local.Unix()+int64(offset) != t.Unix() {
		return time.Time{}, fmt.Errorf("the clocks of %s skipped that time", zone)
	}
	return local, nil
}

func (r *reading) in(zone *time.Location) time.Time {
	return time.Date(r.year, time.Month(r.month), r.day, r.hour, r.minute, r.second, r.nanos, zone)
}

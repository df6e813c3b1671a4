// Package javadate prints and parses dates by the patterns of Java's SimpleDateFormat, such as
// "yyyy-MM-dd HH:mm:ss.SSS", with English names.
//
// It departs from Java where Java changes a date in silence. Parsing is strict; S is a fraction of
// a second at any width; Y is the calendar year; and h with no a beside it is a 24-hour clock.
package javadate

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	numberLetters = "yYdDuHkKhmsS"
	otherLetters  = "MLGEazZX"
)

// Pattern is a compiled pattern, for many goroutines at once.
type Pattern struct {
	source string
	fields []field
	// firstYear begins the century in which two-digit years fall.
	firstYear int
}

// field is a run of one letter or, if the letter is zero, literal text.
type field struct {
	letter  byte
	width   int
	literal string
}

func (f field) numeric() bool {
	return f.letter == 'M' && f.width < 3 || strings.IndexByte(numberLetters, f.letter) >= 0
}

// Compile checks a pattern. It refuses the week letters w, W and F, which depend on the locale,
// and slips such as yyyy-mm-dd.
func Compile(pattern string) (*Pattern, error) {
	fields, err := scan(pattern)
	if err == nil {
		err = checkLetters(fields)
	}
	if err != nil {
		return nil, fmt.Errorf("date pattern %q: %w", pattern, err)
	}
	return &Pattern{source: pattern, fields: fields, firstYear: time.Now().Year() - 80}, nil
}

func scan(rest string) (fields []field, _ error) {
	if rest == "" {
		return nil, errors.New("it is empty")
	}
	for quoted := false; rest != "" || quoted; {
		if rest == "" {
			return nil, errors.New("a quote is not closed")
		}
		c, next := rest[0], 1
		switch {
		case strings.HasPrefix(rest, "''"):
			fields, next = addLiteral(fields, "'"), 2
		case c == '\'':
			quoted = !quoted
		case quoted || c|0x20 < 'a' || c|0x20 > 'z':
			fields = addLiteral(fields, rest[:1])
		case strings.IndexByte(numberLetters+otherLetters, c) < 0:
			return nil, fmt.Errorf("the letter %c is not supported: put text in single quotes, as in 'T'", c)
		default:
			next = len(rest) - len(strings.TrimLeft(rest, rest[:1]))
			if c == 'X' && next > 3 || c == 'S' && next > 9 {
				return nil, fmt.Errorf("the letter %c is repeated too often", c)
			}
			switch c {
			case 'Y':
				c = 'y'
			case 'L':
				c = 'M'
			}
			fields = append(fields, field{letter: c, width: next})
		}
		rest = rest[next:]
	}
	return fields, nil
}

func addLiteral(fields []field, text string) []field {
	if last := len(fields) - 1; last >= 0 && fields[last].letter == 0 {
		fields[last].literal += text
		return fields
	}
	return append(fields, field{literal: text})
}

// String returns the text that the pattern was compiled from.
func (p *Pattern) String() string { return p.source }

// HasZone reports whether the pattern holds a zone or offset, and so spells a moment and not a
// wall-clock reading.
func (p *Pattern) HasZone() bool {
	for _, f := range p.fields {
		if f.letter == 'z' || f.letter == 'Z' || f.letter == 'X' {
			return true
		}
	}
	return false
}

// Append appends t as its own location shows it.
func (p *Pattern) Append(dst []byte, t time.Time) []byte {
	year, month, day := t.Date()
	hour, minute, second := t.Clock()
	for _, f := range p.fields {
		switch f.letter {
		case 0:
			dst = append(dst, f.literal...)
		case 'y':
			if f.width == 2 {
				dst = appendPadded(dst, year%100, 2)
			} else {
				dst = appendPadded(dst, year, f.width)
			}
		case 'M':
			if f.numeric() {
				dst = appendPadded(dst, int(month), f.width)
			} else {
				dst = appendName(dst, month.String(), f.width)
			}
		case 'd':
			dst = appendPadded(dst, day, f.width)
		case 'D':
			dst = appendPadded(dst, t.YearDay(), f.width)
		case 'E':
			dst = appendName(dst, t.Weekday().String(), f.width)
		case 'u':
			dst = appendPadded(dst, (int(t.Weekday())+6)%7+1, f.width)
		case 'G':
			dst = append(dst, "AD"...)
		case 'a':
			dst = append(dst, halves[hour/12]...)
		case 'H':
			dst = appendPadded(dst, hour, f.width)
		case 'k':
			dst = appendPadded(dst, (hour+23)%24+1, f.width)
		case 'K':
			dst = appendPadded(dst, hour%12, f.width)
		case 'h':
			if slices.ContainsFunc(p.fields, func(f field) bool { return f.letter == 'a' }) {
				dst = appendPadded(dst, (hour+11)%12+1, f.width)
			} else {
				dst = appendPadded(dst, hour, f.width)
			}
		case 'm':
			dst = appendPadded(dst, minute, f.width)
		case 's':
			dst = appendPadded(dst, second, f.width)
		case 'S':
			dst = appendFraction(dst, t.Nanosecond(), f.width)
		default:
			dst = t.AppendFormat(dst, zoneLayout(f))
		}
	}
	return dst
}

var halves = []string{"AM", "PM"}

func zoneLayout(f field) string {
	switch f.letter {
	case 'z':
		return "MST"
	case 'Z':
		return "-0700"
	}
	return [...]string{"Z07", "Z0700", "Z07:00"}[f.width-1]
}

func appendName(dst []byte, name string, width int) []byte {
	if width < 4 {
		name = name[:3]
	}
	return append(dst, name...)
}

// appendFraction never drops milliseconds, as Java does not.
func appendFraction(dst []byte, nanos, width int) []byte {
	if width < 3 && nanos >= 1e6 {
		width = 3
	}
	for range 9 - width {
		nanos /= 10
	}
	return appendPadded(dst, nanos, width)
}

func appendPadded(dst []byte, n, width int) []byte {
	for rest := n / 10; width > 1; width, rest = width-1, rest/10 {
		if rest == 0 {
			dst = append(dst, '0')
		}
	}
	return strconv.AppendInt(dst, int64(n), 10)
}

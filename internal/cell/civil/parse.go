package civil

import (
	"errors"
	"math"
	"strings"
	"time"
)

var (
	errNotDate    = errors.New("not a date such as 2024-01-02 or 2024-01-02 10:20:30")
	errAmbiguous  = errors.New("the year is not first, so the order of day and month is ambiguous: give a date pattern")
	errImpossible = errors.New("no such date or time")
	errNotTime    = errors.New("not a time such as 10:20:30")
	errTooFine    = errors.New("its fraction is finer than a nanosecond")
)

// Stamp is a parsed date.
type Stamp struct {
	Seconds int64
	Nanos   uint32
	Zoned   bool // the text had an offset, so this is a moment and not a wall-clock reading
}

// ParseDateTime reads a year-first date with an optional time, fraction and offset.
func ParseDateTime(text string) (Stamp, error) {
	if stamp, ok := parsePlain(text); ok {
		return stamp, nil
	}
	if rest, ok := strings.CutPrefix(text, "10000-01-01"); ok { // the last hours of 9999, on a clock east of UTC
		stamp, err := ParseDateTime("9999-12-31" + rest)
		stamp.Seconds += 24 * 3600
		if err == nil && InRange(stamp.Seconds) {
			return stamp, nil
		}
	}
	s := scanner{rest: text}
	year, month, day := s.date()
	if s.err != nil {
		return Stamp{}, s.err
	}
	var stamp Stamp
	var hour, minute, second, offset int
	if s.skip(" ") || s.skip("T") || s.skip("t") {
		hour = s.number(1, 2)
		minute, second, stamp.Nanos = s.afterHour()
		stamp.Zoned = s.rest != ""
		if stamp.Zoned {
			offset = s.offset()
		}
	}
	if s.rest != "" {
		s.fail(errNotDate)
	}
	if s.err != nil {
		return Stamp{}, s.err
	}
	seconds, ok := toSeconds(year, month, day, hour, minute, second)
	if !ok {
		return Stamp{}, errImpossible
	}
	stamp.Seconds = seconds - int64(offset)
	return stamp, nil
}

// parsePlain is the fast path, for 2006-01-02 15:04:05.
func parsePlain(s string) (Stamp, bool) {
	if len(s) != 19 || s[4] != '-' || s[7] != '-' || s[10] != ' ' || s[13] != ':' || s[16] != ':' {
		return Stamp{}, false
	}
	century, year := pair(s[0], s[1]), pair(s[2], s[3])
	month, day, hour, minute, second := pair(s[5], s[6]), pair(s[8], s[9]), pair(s[11], s[12]), pair(s[14], s[15]), pair(s[17], s[18])
	if century|year|month|day|hour|minute|second < 0 {
		return Stamp{}, false
	}
	seconds, ok := toSeconds(century*100+year, month, day, hour, minute, second)
	return Stamp{Seconds: seconds}, ok
}

func pair(a, b byte) int {
	if a-'0' > 9 || b-'0' > 9 {
		return -1
	}
	return int(a-'0')*10 + int(b-'0')
}

var daysBefore = [13]int{0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365}

func toSeconds(year, month, day, hour, minute, second int) (int64, bool) {
	if year < 1 || month < 1 || month > 12 || day < 1 || hour > 23 || minute > 59 || second > 59 {
		return 0, false
	}
	start, end := daysBefore[month-1], daysBefore[month]
	if month >= 2 && year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		end++
		if month > 2 {
			start++
		}
	}
	past := year - 1
	days := past*365 + past/4 - past/100 + past/400 + start + day - 1
	return firstSecond + int64(days)*secondsPerDay + int64(hour*3600+minute*60+second), start+day <= end
}

// ParseDuration reads [-]hours:minutes[:seconds[.fraction]] as nanoseconds.
func ParseDuration(text string) (int64, error) {
	s := scanner{rest: text}
	negative := s.skip("-")
	hours := s.number(1, 7)
	minutes, seconds, nanos := s.afterHour()
	switch {
	case errors.Is(s.err, errTooFine):
		return 0, s.err
	case s.err != nil || s.rest != "" || minutes > 59 || seconds > 59:
		return 0, errNotTime
	case hours > int(math.MaxInt64/time.Hour):
		return 0, errImpossible
	}
	size := (uint64(hours)*3600+uint64(minutes*60+seconds))*1e9 + uint64(nanos)
	if negative {
		size = -size
	}
	if size != 0 && int64(size) < 0 != negative {
		return 0, errImpossible
	}
	return int64(size), nil
}

// scanner keeps its first error, so that its callers check once.
type scanner struct {
	rest string
	err  error
}

func (s *scanner) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

func (s *scanner) skip(prefix string) (found bool) {
	s.rest, found = strings.CutPrefix(s.rest, prefix)
	return found
}

func (s *scanner) expect(prefix string) {
	if !s.skip(prefix) {
		s.fail(errNotDate)
	}
}

func (s *scanner) digits() int {
	n := 0
	for n < len(s.rest) && s.rest[n]-'0' <= 9 {
		n++
	}
	return n
}

func (s *scanner) number(fewest, most int) int {
	width := min(s.digits(), most)
	if width < fewest {
		s.fail(errNotDate)
	}
	n := 0
	for i := range width {
		n = n*10 + int(s.rest[i]-'0')
	}
	s.rest = s.rest[width:]
	return n
}

func (s *scanner) date() (year, month, day int) {
	width := s.digits()
	if width == 8 {
		return s.number(4, 4), s.number(2, 2), s.number(2, 2)
	}
	if (width == 1 || width == 2) && width < len(s.rest) && strings.IndexByte("-/.", s.rest[width]) >= 0 {
		s.fail(errAmbiguous)
	}
	year = s.number(4, 4)
	for _, marks := range [...][3]string{{"-", "-"}, {"/", "/"}, {".", "."}, {"年", "月", "日"}} {
		if s.skip(marks[0]) {
			month = s.number(1, 2)
			s.expect(marks[1])
			day = s.number(1, 2)
			s.expect(marks[2])
			return year, month, day
		}
	}
	s.fail(errNotDate)
	return 0, 0, 0
}

func (s *scanner) afterHour() (minute, second int, nanos uint32) {
	s.expect(":")
	minute = s.number(2, 2)
	if !s.skip(":") {
		return minute, 0, 0
	}
	second = s.number(2, 2)
	if !s.skip(".") {
		return minute, second, 0
	}
	width := min(s.digits(), 9)
	nanos = uint32(s.number(1, 9))
	for range 9 - width {
		nanos *= 10
	}
	s.rest = strings.TrimLeft(s.rest, "0")
	if s.digits() > 0 {
		s.fail(errTooFine)
	}
	return minute, second, nanos
}

// offset reads Z, UTC, +08, +0800 or +08:00 as seconds east of UTC.
func (s *scanner) offset() int {
	s.skip(" ")
	if s.skip("Z") || s.skip("z") || s.skip("UTC") {
		return 0
	}
	sign := -1
	if !s.skip("-") {
		s.expect("+")
		sign = 1
	}
	hours, minutes, seconds := s.number(2, 2), 0, 0
	if s.skip(":") || s.rest != "" {
		minutes = s.number(2, 2)
	}
	if s.skip(":") { // as PostgreSQL prints local mean time
		seconds = s.number(2, 2)
	}
	if hours > 23 || minutes > 59 || seconds > 59 {
		s.fail(errImpossible)
	}
	return sign * (hours*3600 + minutes*60 + seconds)
}

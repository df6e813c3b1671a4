// Package civil prints and parses dates of the proleptic Gregorian calendar, held as Unix seconds.
// It exists because package time is several times slower at both, and they run once per cell.
package civil

import (
	"strconv"
	"time"
)

const (
	secondsPerDay = 86400
	firstSecond   = -62135596800 // 0001-01-01 00:00:00
	lastSecond    = 253402300799 // 9999-12-31 23:59:59
)

// InRange reports whether seconds falls in the years 1 to 9999.
func InRange(seconds int64) bool { return firstSecond <= seconds && seconds <= lastSecond }

// Midnight returns the start of the day, also before 1970.
func Midnight(seconds int64) int64 {
	return seconds - (seconds%secondsPerDay+secondsPerDay)%secondsPerDay
}

// AppendDate appends 2006-01-02.
func AppendDate(dst []byte, seconds int64) []byte {
	t := time.Unix(seconds, 0).UTC()
	if !InRange(seconds) {
		return t.AppendFormat(dst, time.DateOnly)
	}
	year, month, day := t.Date()
	y, m, d := uint(year), uint(month), uint(day)
	return append(dst, tens(y/100), ones(y/100), tens(y%100), ones(y), '-', tens(m), ones(m), '-', tens(d), ones(d))
}

// AppendDateTime appends the date, the separator, 15:04:05, and the fraction without trailing zeros.
func AppendDateTime(dst []byte, seconds int64, nanos uint32, separator byte) []byte {
	clock := uint(seconds - Midnight(seconds))
	hour := clock / 3600
	dst = append(AppendDate(dst, seconds), separator, tens(hour), ones(hour))
	return appendAfterHour(dst, clock%3600, nanos)
}

// AppendDuration appends a signed number of nanoseconds as hours, minutes and seconds.
func AppendDuration(dst []byte, nanos int64) []byte {
	size := uint64(nanos)
	if nanos < 0 {
		dst, size = append(dst, '-'), -size
	}
	seconds := size / 1e9
	if seconds < 10*3600 {
		dst = append(dst, '0')
	}
	return appendAfterHour(strconv.AppendUint(dst, seconds/3600, 10), uint(seconds%3600), uint32(size%1e9))
}

func appendAfterHour(dst []byte, seconds uint, nanos uint32) []byte {
	m, s := seconds/60, seconds%60
	dst = append(dst, ':', tens(m), ones(m), ':', tens(s), ones(s))
	if nanos == 0 {
		return dst
	}
	dst = append(dst, '.')
	for unit := uint32(1e8); nanos != 0; unit /= 10 {
		dst = append(dst, byte('0'+nanos/unit))
		nanos %= unit
	}
	return dst
}

func tens(n uint) byte { return byte('0' + n/10) }
func ones(n uint) byte { return byte('0' + n%10) }

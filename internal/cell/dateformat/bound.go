package dateformat

import (
	"fmt"
	"strconv"
	"time"

	"github.com/rowhaul/haul"
)

// Only milliseconds from 1973 to 2286 cannot be taken for seconds, or for a date such as 20250115103000.
const fewestMillis, mostMillis int64 = 1e11, 1e13 - 1

// Bound reads what a filter compares dates with: a date, or milliseconds since 1970. The result is a
// datetime, which has a [Moment] if the text names one.
func Bound(text string, zone *time.Location) (haul.Value, error) {
	given := haul.String(text)
	millis, notMillis := strconv.ParseInt(text, 10, 64)
	if notMillis == nil && (millis <= 0 || fewestMillis <= millis && millis <= mostMillis) {
		given = haul.Instant(time.UnixMilli(millis))
	}
	bound, _, err := given.Fit(haul.KindDateTime, zone, false)
	if err != nil && notMillis == nil {
		return bound, fmt.Errorf("the unit of %s is unclear: write a date such as 2025-01-15 10:30:00", text)
	}
	return bound, err
}

// Moment returns the moment that a zoned datetime stands for.
func Moment(v haul.Value) (_ time.Time, zoned bool) {
	offset, zoned := v.Offset()
	if !zoned || v.Kind() != haul.KindDateTime {
		return time.Time{}, false
	}
	reading, _ := v.Time() // it is a datetime, so there is no error
	return reading.Add(-time.Duration(offset) * time.Second), true
}

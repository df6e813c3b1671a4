package record

import (
	"encoding/binary"
	"time"
)

// A datetime or instant keeps its offset, if it has one, as four bytes of text. A field of its own
// would slow down every value.
const (
	offsetBytes   = 4
	minutesPerDay = 24 * 60
)

// minuteOffsets spells every offset in whole minutes, so that none of them is allocated.
var minuteOffsets = func() string {
	var text []byte
	for minutes := -minutesPerDay; minutes <= minutesPerDay; minutes++ {
		text = binary.LittleEndian.AppendUint32(text, uint32(minutes*60))
	}
	return string(text)
}()

// ZonedDateTime is [DateTime] for a reading that stands for the moment t, such as a MySQL TIMESTAMP in
// its session's zone. It converts to that instant, whatever zone the conversion is given.
func ZonedDateTime(t time.Time) Value {
	_, offset := t.Zone()
	return DateTime(t).WithOffset(offset)
}

// WithOffset returns a datetime as read from a clock that is so many seconds east of UTC; see
// [ZonedDateTime]. An instant stays the same moment, and as a date is the day on that clock.
// Any other value is returned as it is.
func (v Value) WithOffset(seconds int) Value {
	switch minutes := seconds / 60; {
	case v.kind < KindDateTime:
	case seconds%60 == 0 && -minutesPerDay <= minutes && minutes <= minutesPerDay:
		v.text = minuteOffsets[(minutes+minutesPerDay)*offsetBytes:][:offsetBytes]
	default:
		v.text = string(binary.LittleEndian.AppendUint32(nil, uint32(seconds)))
	}
	return v
}

// Offset returns the seconds that [Value.WithOffset] gave v, if any.
func (v Value) Offset() (seconds int, known bool) {
	if v.kind < KindDateTime || v.text == "" {
		return 0, false
	}
	return int(int32(binary.LittleEndian.Uint32([]byte(v.text)))), true
}

// goTime returns the moment t. Go has no dates, so a midnight stands for its day, and must keep it.
func goTime(t time.Time) Value {
	if _, offset := t.Zone(); offset != 0 && DateTime(t).atMidnight() {
		return Instant(t).WithOffset(offset)
	}
	return Instant(t)
}

// dayClock returns the reading whose day a datetime or instant falls on.
func (v Value) dayClock(zone *time.Location) Value {
	if offset, known := v.Offset(); known && v.kind == KindInstant {
		return Value{kind: KindDateTime, num: v.num + int64(offset), nanos: v.nanos}
	}
	return v.In(zone)
}

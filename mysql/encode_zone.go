package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/cell/civil"
	"github.com/rowhaul/haul/internal/store/sqlcore"
)

const (
	// probeSeconds is less than the time between any two changes of a zone's clocks. probeRoot squared probes reach 2106.
	probeSeconds, probeRoot = 1 << 18, 128
	// The offsets that every server takes for a session.
	minOffset, maxOffset = -(12*60 + 59) * 60, 13 * 60 * 60
	daySeconds           = 24 * 60 * 60
)

// sessionZone is a session's time zone, as the server has it. The zero value is UTC.
//
// No literal names the second of two moments that a zone's clocks show alike. So a load has the fixed
// offset that its zone has at present, which also leaves NOW() as it is for defaults and triggers.
type sessionZone struct {
	present int64
	// periods are in order. The first one holds for all earlier time too.
	periods []period
}

type period struct{ start, offset int64 }

func offsetSQL(moment string) string {
	return fmt.Sprintf("(TIMESTAMPDIFF(SECOND, '1970-01-01 00:00:00', FROM_UNIXTIME(%s)) - (%[1]s))", moment)
}

// learnZone asks the server, since nobody else knows what its SYSTEM zone is. Only a TIMESTAMP needs it.
func learnZone(ctx context.Context, conn *sql.Conn, fields []sqlcore.Field) (z sessionZone, err error) {
	if !slices.ContainsFunc(fields, func(f sqlcore.Field) bool { return parseType(f.Type).name == "timestamp" }) {
		return z, nil
	}
	var name string
	var first int64
	err = conn.QueryRowContext(ctx, "SELECT IF(@@time_zone = 'SYSTEM' AND @@system_time_zone = 'UTC', '+00:00', @@time_zone), "+
		offsetSQL("0")+", "+offsetSQL("UNIX_TIMESTAMP()")).Scan(&name, &first, &z.present)
	if err == nil && !strings.HasPrefix(name, "+") && !strings.HasPrefix(name, "-") {
		z.periods, err = findChanges(ctx, conn)
	}
	if err != nil {
		return z, fmt.Errorf("learn the session's time zone: %w", err)
	}
	z.present = min(max(z.present, minOffset), maxOffset) / 60 * 60
	z.periods = slices.Insert(z.periods, 0, period{offset: first})
	return z, nil
}

// findChanges probes the offset at even steps, and then halves each step in which it has changed.
func findChanges(ctx context.Context, conn *sql.Conn) ([]period, error) {
	numbers := "SELECT 0 AS n"
	for n := 1; n < probeRoot; n++ {
		numbers += fmt.Sprint(" UNION ALL SELECT ", n)
	}
	start := fmt.Sprintf("(a.n * %d + b.n) * %d", probeRoot, probeSeconds)
	end := fmt.Sprintf("LEAST(%s + %d, IF(%[1]s < 2147483647, 2147483647, 4294967295))", start, probeSeconds) // some servers end in 2038
	found, err := sqlcore.LookUp(ctx, conn, fmt.Sprintf("SELECT %s AS moment, %s AS ahead FROM (%s) a, (%[3]s) b WHERE %[2]s <> %[4]s",
		end, offsetSQL(end), numbers, offsetSQL(start)))
	if err != nil || len(found) == 0 {
		return nil, err
	}
	changes, offsets, into := make([]period, len(found)), make([]sql.NullInt64, len(found)), make([]any, len(found))
	for i, row := range found {
		changes[i].start, _ = strconv.ParseInt(row["moment"], 10, 64) // both are integers
		changes[i].offset, _ = strconv.ParseInt(row["ahead"], 10, 64)
		into[i] = &offsets[i]
	}
	for step := int64(probeSeconds / 2); step > 0; step /= 2 {
		earlier := sqlcore.Join(changes, ", ", func(p period) string { return offsetSQL(fmt.Sprint(p.start - step)) })
		if err := conn.QueryRowContext(ctx, "SELECT "+earlier).Scan(into...); err != nil {
			return nil, err
		}
		for i := range changes {
			if offsets[i].Valid && offsets[i].Int64 == changes[i].offset {
				changes[i].start -= step
			}
		}
	}
	slices.SortFunc(changes, func(a, b period) int { return cmp.Compare(a.start, b.start) })
	return changes, nil
}

// setting follows others in the SET statement that begins a load.
func (z *sessionZone) setting() string {
	if z.periods == nil {
		return ""
	}
	return ", time_zone = '" + time.Unix(0, 0).In(time.FixedZone("", int(z.present))).Format("-07:00") + "'"
}

func (z *sessionZone) offsetAt(moment int64) int64 {
	if z.periods == nil {
		return 0
	}
	after, _ := slices.BinarySearchFunc(z.periods, moment+1, func(p period, t int64) int { return cmp.Compare(p.start, t) })
	return z.periods[max(after-1, 0)].offset
}

// reading returns what the zone's clocks show at a moment.
func (z *sessionZone) reading(moment time.Time) haul.Value {
	return haul.DateTime(moment.Add(time.Duration(z.offsetAt(moment.Unix())) * time.Second))
}

// moment returns the instant that a value stands for. If it has no offset, it is a reading of the zone's clocks.
func (z *sessionZone) moment(v haul.Value) (haul.Value, error) {
	if _, zoned := v.Offset(); zoned || v.Kind() == haul.KindInstant || v.Kind() == haul.KindString && hasOffset(v.Raw()) {
		return v.Convert(haul.KindInstant, nil)
	}
	v, err := v.Convert(haul.KindDateTime, nil)
	if err != nil {
		return v, err
	}
	reading, _ := v.Time() // it is a datetime, so there is no error
	// Of two moments, the server too takes the first.
	for _, near := range [...]int64{-daySeconds, daySeconds} {
		if offset := z.offsetAt(reading.Unix() + near); z.offsetAt(reading.Unix()-offset) == offset {
			return haul.Instant(reading.Add(-time.Duration(offset) * time.Second)), nil
		}
	}
	return v, fmt.Errorf("the clocks of the session's time zone skipped %v", v)
}

func hasOffset(text []byte) bool {
	stamp, _ := civil.ParseDateTime(strings.Trim(unsafe.String(unsafe.SliceData(text), len(text)), " \t")) // other text fails later
	return stamp.Zoned
}

// timestamp returns the moment that a TIMESTAMP column stores for v.
func (l *loader) timestamp(f *field, v haul.Value, task *haul.Task) (_ time.Time, err error) {
	if zoned := f.Position < len(task.Schema) && task.Schema[f.Position].Zoned; l.wallClock && !zoned {
		if v, err = l.zone.moment(v); err != nil {
			return time.Time{}, err
		}
	}
	if v, err = l.round.Calendar(v, haul.KindInstant, f.tick(), task); err != nil {
		return time.Time{}, err
	}
	return v.Time()
}

package expr_test

import (
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/record"
	"github.com/rowhaul/haul/transform/expr"
	"github.com/rowhaul/haul/writer"
)

// stamp shows 20:00 in UTC, which is 04:00 of the next day on the job's clock.
func TestAZonedDateTimeMeetsAWallClockByItsReading(t *testing.T) {
	for _, code := range []string{
		`stamp < date("2025-01-16")`, `date("2025-01-16") > stamp`, `stamp == date("15.01.2025 20", "02.01.2006 15")`,
		`date == date("2025-01-15")`, `date("2025-01-15").Year() == 2025`, `stamp.Before(now())`, `now().Year() > 2000`,
		`sort([day + duration("21h"), stamp])[0].Hour() == 20`, `len(uniq([stamp, day + duration("20h")])) == 1`, `sort([2, 1]) == [1, 2]`,
		`stamp < day + duration("24h")`, `stamp < day.AddDate(0, 0, 1)`, `stamp == at + duration("9h30m")`, `stamp != date("2025-01-16 04:00:00")`,
		`stamp in [day, date("2025-01-15 20:00:00")]`, `[stamp] == [date("2025-01-15 20:00:00")]`, `stamp - duration("20h") == day`,
		`stamp - at == duration("9h30m")`, `day - stamp == duration("-20h")`, `stamp.Sub(day).Hours() == 20`, `day.Sub(stamp).Hours() == -20`,
		`stamp.Before(date("2025-01-16"))`, `date("2025-01-16").After(stamp)`, `stamp.Equal(day.Add(duration("20h")))`,
		`stamp.Compare(date("2025-01-16")) == -1`, `stamp?.Before(date("2025-01-16"))`, `null?.Truncate(duration("1h")).Hour() == nil`,
		`stamp.Truncate(duration("24h")) == date("2025-01-15 20:00:00").Truncate(duration("24h"))`,
		`stamp.Round(duration("24h")) == date("2025-01-15 20:00:00").Round(duration("24h"))`, `clock.Truncate(duration("1h")) == "10:00:00"`,
	} {
		if got := evaluate(t, code); got != "true" {
			t.Errorf("%s: got %s", code, got)
		}
	}
}

func TestAZonedDateTimeMeetsAnInstantByItsMoment(t *testing.T) {
	for _, code := range []string{
		`stamp == moment`, `stamp.Equal(moment)`, `moment - stamp == duration("0s")`, `stamp.Unix() == 1736971200`,
		`stamp == date("2025-01-15T20:00:00Z")`, `stamp == date("2025-01-16T04:00:00+08:00")`, `stamp == date("2025-01-15T21:00:00+01:00")`,
		`stamp == date("2025-01-16 04", "2006-01-02 15", "Asia/Shanghai")`, `stamp == date("2025-01-16 04:00:00").UTC()`,
		`abs((now() - stamp).Hours() - (now() - moment).Hours()) < 4`, `moment == date("2025-01-16 04:00:00")`,
	} {
		if got := evaluate(t, code); got != "true" {
			t.Errorf("%s: got %s", code, got)
		}
	}
}

func TestZonedDateTimesInOtherJobZones(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	const repeated = `v == date("2025-10-26 02:30:00")`
	for _, c := range []struct {
		zone        *time.Location
		value, code string
	}{
		{berlin, "2025-10-26T02:30:00+02:00", repeated},
		{berlin, "2025-10-26T02:30:00+01:00", repeated},
		{berlin, "2025-10-26T02:30:00+02:00", `v < date("2025-10-26T02:00:00+01:00")`},
		{berlin, "2025-03-30T02:30:00Z", `v < date("2025-03-30 03:00:00")`},
		{berlin, "2025-10-25T12:00:00+02:00", `v + duration("24h") == "2025-10-26 11:00:00"`},
		{berlin, "2025-10-25T12:00:00+02:00", `v.AddDate(0, 0, 1) - v == duration("25h")`},
		{time.UTC, "2025-01-16T04:00:00+08:00", `v == date("2025-01-15T20:00:00Z") && v > date("2025-01-16")`},
		{time.UTC, "2025-01-16T04:00:00+08:00", `v.Truncate(duration("24h")) == "2025-01-16"`},
	} {
		moment, err := time.Parse(time.RFC3339, c.value)
		if err != nil {
			t.Fatal(err)
		}
		for _, zoned := range []bool{true, false} { // a MySQL TIMESTAMP, and an instant that is declared as a date
			var out writer.Memory
			_, err := haul.Run(t.Context(), haul.Job{
				Reader: reader.Memory(haul.Schema{{Name: "v", Kind: haul.KindDateTime, Zoned: zoned}}, haul.Row(record.ZonedDateTime(moment))),
				Writer: &out, Zone: c.zone, Transforms: []haul.Transform{expr.Keep(c.code)},
			})
			if err != nil || len(out.Records()) != 1 {
				t.Errorf("%s, with %s in %s: kept %d rows, %v", c.code, c.value, c.zone, len(out.Records()), err)
			}
		}
	}
}

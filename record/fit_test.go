package record_test

import (
	"errors"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/rowhaul/haul/record"
)

func TestFitToADateTimeKeepsTheMoment(t *testing.T) {
	moment, east := time.Date(2025, 1, 15, 20, 0, 0, 0, time.UTC), time.FixedZone("", 8*3600)
	for given, want := range map[record.Value]record.Value{
		record.Instant(moment):                     record.ZonedDateTime(moment.In(east)),
		record.String("2025-01-15 21:00:00+01:00"): record.ZonedDateTime(moment.In(east)),
		record.String("2025-01-15 20:00:00"):       record.DateTime(moment),
	} {
		var got record.Value
		var err error
		allocations := testing.AllocsPerRun(10, func() { got, _, err = given.Fit(record.KindDateTime, east, false) })
		if got != want || err != nil || allocations > 0 {
			t.Errorf("%v: got %#v, %v and %v allocations, want %#v", given, got, err, allocations, want)
		}
	}
}

func TestFit(t *testing.T) {
	text, number := record.String, func(digits string) record.Value { return parsed(record.KindDecimal, digits) }
	for _, c := range []struct {
		from  record.Value
		to    record.Kind
		want  string
		loses bool
	}{
		{number("19.90"), record.KindDouble, "19.9", false},
		{text("0.10000000000000001"), record.KindDouble, "0.1", false},
		{text("NaN"), record.KindDouble, "NaN", false},
		{number("0.100000000000000000000000000000"), record.KindDouble, "0.1", false},
		{record.Long(1 << 60), record.KindDouble, "1152921504606847000", false},
		{record.Long(1<<53 + 1), record.KindDouble, "9007199254740992", true},
		{record.Long(math.MaxInt64), record.KindDouble, "9223372036854776000", true},
		{number("99999999999999.99"), record.KindDouble, "99999999999999.98", true},
		{text("1.23456789012345678901e5"), record.KindDouble, "123456.78901234567", true},
		{text("1.23e-323"), record.KindDouble, "1e-323", true},
		{text(" -99.5 "), record.KindLong, "-100", true},
		{number("-0.4"), record.KindLong, "0", true},
		{record.Double(2.5), record.KindLong, "3", true},
		{parsed(record.KindInstant, "1970-01-01T00:00:00.0015Z"), record.KindLong, "1", true},

		{text("2025-01-15 00:00:00"), record.KindDate, "2025-01-15", false},
		{text("2025-01-14T16:00:00Z"), record.KindDate, "2025-01-15", false},
		{text("2025-01-15 00:00:00.001"), record.KindDate, "2025-01-15", true},
		{parsed(record.KindInstant, "2025-01-15T00:00:00Z"), record.KindDate, "2025-01-15", true},
		{parsed(record.KindDateTime, "1970-01-01 10:20:30"), record.KindTime, "10:20:30", false},
		{parsed(record.KindDateTime, "2025-01-15 10:20:30"), record.KindTime, "10:20:30", true},
	} {
		got, rounded, err := c.from.Fit(c.to, east8, true)
		if err != nil || got.String() != c.want || rounded != c.loses {
			t.Errorf("%v to %v: got %v, %t, %v; want %s, %t", c.from, c.to, got, rounded, err, c.want, c.loses)
		}
		if _, _, err := c.from.Fit(c.to, east8, false); errors.Is(err, record.ErrInexact) != c.loses {
			t.Errorf("%v to %v, without rounding: got %v", c.from, c.to, err)
		}
	}
}

func TestEveryPrintOfADoubleFitsOne(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 5000 {
		x := math.Float64frombits(random.Uint64())
		for _, precision := range []int{-1, 16, 25} {
			if _, _, err := record.String(strconv.FormatFloat(x, 'e', precision, 64)).Fit(record.KindDouble, nil, false); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestFractionsRoundAsPackageBigDoes(t *testing.T) {
	for thousandths := int64(-10_600); thousandths < 10_600; thousandths += 25 {
		exact := big.NewRat(thousandths, 1000)
		got, _, err := record.String(exact.FloatString(3)).Fit(record.KindLong, nil, true)
		if want := parsed(record.KindLong, exact.FloatString(0)); err != nil || got != want {
			t.Fatalf("%s: got %v, %v; want %v", exact.FloatString(3), got, err, want)
		}
	}
}

func TestGoMidnightIsItsDayAndItsMoment(t *testing.T) {
	midnight := time.Date(2025, 1, 15, 0, 0, 0, 0, time.FixedZone("CET", 3600))
	v := record.Row(midnight)[0]
	if day, _, err := v.Fit(record.KindDate, nil, false); err != nil || day.String() != "2025-01-15" {
		t.Errorf("got %v, %v", day, err)
	}
	if !v.Equal(record.Instant(midnight)) || v.String() != "2025-01-14T23:00:00Z" {
		t.Errorf("got %v", v)
	}
}

func TestFittingDoesNotAllocate(t *testing.T) {
	at, digits := time.Date(2025, 1, 15, 12, 0, 0, 0, east8), record.String("0.30000000000000004")
	allocations := testing.AllocsPerRun(100, func() {
		v := record.ZonedDateTime(at).Clone()
		_, _, errInstant := v.Fit(record.KindInstant, nil, false)
		_, _, errDay := v.Fit(record.KindDate, nil, true)
		_, _, errDouble := digits.Fit(record.KindDouble, nil, false)
		if errInstant != nil || errDay != nil || errDouble != nil {
			t.Fatal(errInstant, errDay, errDouble)
		}
	})
	if allocations != 0 {
		t.Errorf("got %v allocations", allocations)
	}
}

package record_test

import (
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/rowhaul/haul/record"
)

var east8 = time.FixedZone("GMT+8", 8*3600)

func parsed(kind record.Kind, text string) record.Value {
	v, err := record.Parse(kind, []byte(text), nil)
	if err != nil {
		panic(err)
	}
	return v
}

func TestConvert(t *testing.T) {
	const refused = "!" // followed by part of the message
	text := record.String
	for _, c := range []struct {
		from record.Value
		to   record.Kind
		want string
	}{
		{text(" 12 "), record.KindLong, "12"},
		{text("1.0"), record.KindLong, "1"},
		{text("1e3"), record.KindLong, "1000"},
		{text("1.9"), record.KindLong, refused + "fraction"},
		{text("9223372036854775808"), record.KindLong, refused + "out of range"},
		{text(""), record.KindLong, refused + "not a number"},
		{text("1,000"), record.KindLong, refused + "not a number"},
		{text("0x10"), record.KindDouble, refused + "not a number"},
		{text("1e-400"), record.KindDouble, refused + "out of range"},
		{text("-Infinity"), record.KindDouble, "-Infinity"},
		{text("+007.50"), record.KindDecimal, "7.50"},
		{text("-0.00"), record.KindDecimal, "0.00"},
		{text("1.2345678901234568E15"), record.KindDecimal, "1234567890123456.8"},
		{text("1e999999999"), record.KindDecimal, refused + "exponent"},
		{text("TRUE"), record.KindBool, "true"},
		{text("yes"), record.KindBool, refused + "not true"},
		{record.Long(2), record.KindBool, refused + "not true"},
		{record.Bool(true), record.KindLong, "1"},
		{record.Double(1 << 63), record.KindLong, refused + "out of range"},
		{record.Double(math.NaN()), record.KindDecimal, refused + "out of range"},
		{record.Float(0.1), record.KindDecimal, "0.1"},
		{record.Bytes([]byte{0xff}), record.KindString, refused + "UTF-8"},
		{record.Bytes([]byte("1")), record.KindLong, refused + "no such conversion"},
		{record.Null(), record.KindBytes, "NULL"},

		{text("2024/1/2"), record.KindDate, "2024-01-02"},
		{text("20240102"), record.KindDate, "2024-01-02"},
		{text("2024年1月2日"), record.KindDate, "2024-01-02"},
		{text("2024-02-31"), record.KindDate, refused + "2024-02-31"},
		{text("01/02/2024"), record.KindDate, refused + "01/02/2024"},
		{text("0000-00-00"), record.KindDate, refused + "0000-00-00"},
		{text("2020-04-28T20:46:54.922357"), record.KindDateTime, "2020-04-28 20:46:54.922357"},
		{text("2024-01-02 10:20:30 junk"), record.KindDateTime, refused + "junk"},
		{text("2024-01-02T20:00:00Z"), record.KindDateTime, "2024-01-03 04:00:00"},
		{text("2024-01-02 04:00:00"), record.KindInstant, "2024-01-01T20:00:00Z"},
		{text("-838:59:59"), record.KindTime, "-838:59:59"},
		{parsed(record.KindInstant, "2018-11-12T17:01:49Z"), record.KindDate, "2018-11-13"},
		{parsed(record.KindDateTime, "2021-03-02 17:54:25"), record.KindString, "2021-03-02 17:54:25"},
		{parsed(record.KindDateTime, "1969-12-31 23:59:59.5"), record.KindDate, "1969-12-31"},
		{parsed(record.KindDateTime, "1969-12-31 23:59:59.5"), record.KindTime, "23:59:59.5"},
		{parsed(record.KindInstant, "9999-12-31T23:00:00Z"), record.KindDateTime, refused + "outside the years"},
		{parsed(record.KindInstant, "1970-01-01T00:00:00.0005Z"), record.KindLong, refused + "millisecond"},
		{record.Long(0), record.KindDateTime, refused + "transform.Date"},
		{record.Long(20250115), record.KindDate, refused + `"name": "date"`},
		{parsed(record.KindDecimal, "1704067200"), record.KindInstant, refused + "unit or pattern"},
		{text("1704067200"), record.KindInstant, refused + "unit or pattern"},
	} {
		got, err := c.from.Convert(c.to, east8)
		if part, isRefusal := strings.CutPrefix(c.want, refused); isRefusal {
			wantError(t, err, part)
		} else if err != nil || got.String() != c.want || !got.IsNull() && got.Kind() != c.to {
			t.Errorf("%v to %v: got %v and error %v, want %s", c.from, c.to, got, err, c.want)
		}
	}
}

func TestSkippedWallClockIsNoInstant(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	_, err = record.String("2024-03-31 02:30:00").Convert(record.KindInstant, berlin)
	wantError(t, err, "skipped that time")
}

func TestTextFormsAgreeWithPackageTimeAndReadBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	first, last := time.Date(1, 1, 1, 0, 0, 0, 0, time.UTC).Unix(), time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC).Unix()
	for i := range 20_000 {
		seconds := []int64{first, last, first + random.Int64N(last-first)}[min(i, 2)]
		moment := time.Unix(seconds, random.Int64N(1e9)*random.Int64N(2)).UTC()
		if got, want := record.Instant(moment).String(), moment.Format(time.RFC3339Nano); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
		single := math.Float32frombits(random.Uint32())
		if back, err := record.Float(single).Float(); single == single && (err != nil || back != single) {
			t.Fatalf("the float %v came back as %v with error %v", single, back, err)
		}
		for _, v := range []record.Value{
			record.Long(int64(random.Uint64())), record.Double(math.Float64frombits(random.Uint64())), record.Time(time.Duration(random.Uint64())),
			record.Date(moment), record.DateTime(moment), record.Instant(moment),
		} {
			if back, err := record.Parse(v.Kind(), v.Append(nil), east8); err != nil || back != v {
				t.Fatalf("%v came back as %v with error %v", v, back, err)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	for kind, text := range []string{"", "-12", "1e-7", "+.50e2", "好", "\xff", "True", "2024年1月2日", "-1:02:03.4", "2024-01-02 3:04", "2024-01-02T03:04:05+08:00"} {
		f.Add(uint8(kind), text)
	}
	f.Fuzz(func(t *testing.T, kind uint8, text string) {
		v, err := record.Parse(record.Kind(kind%uint8(record.KindInstant+1)), []byte(text), east8)
		if err != nil {
			return
		}
		if back, err := record.Parse(v.Kind(), v.Append(nil), east8); err != nil || back != v {
			t.Errorf("%q gave %v, which came back as %v with error %v", text, v, back, err)
		}
	})
}

func TestWhatIsTakenFromAValueIsACopy(t *testing.T) {
	buffer := []byte("before")
	v := record.RawString(buffer)
	text, clone := v.String(), record.Record{v}.Clone()
	data, err := v.Bytes()
	copy(buffer, "after!")
	if err != nil || text != "before" || string(data) != "before" || clone[0].String() != "before" {
		t.Errorf("got %q, %q, %v and error %v", text, data, clone, err)
	}
}

func TestRowAsJSON(t *testing.T) {
	got, err := json.Marshal(record.Row(nil, (*int)(nil), new(int8(1)), uint64(math.MaxUint64), 1.5, math.Inf(1), "", []byte{0, 255}, true, time.Hour, time.Unix(0, 0)))
	if want := `[null,null,1,"18446744073709551615",1.5,"Infinity","","AP8=",true,"01:00:00","1970-01-01T00:00:00Z"]`; err != nil || string(got) != want {
		t.Errorf("got %s and error %v, want %s", got, err, want)
	}
	_, err = record.ValueOf(struct{}{})
	wantError(t, err, "no kind holds")
}

func TestTextDoesNotTakeNullForAWord(t *testing.T) {
	if text, err := record.Null().Text(); text != "" || !errors.Is(err, record.ErrNull) {
		t.Errorf("NULL gives %q, %v", text, err)
	}
	buffer := []byte("ann")
	borrowed, err := record.RawString(buffer).Text()
	buffer[0] = 'x'
	if borrowed != "ann" || err != nil {
		t.Errorf("a borrowed string gives %q, %v", borrowed, err)
	}
	if text, err := record.Long(-12).Text(); text != "-12" || err != nil {
		t.Errorf("-12 gives %q, %v", text, err)
	}
	if text, err := record.Bytes([]byte{0xff}).Text(); err == nil {
		t.Errorf("bytes that are not UTF-8 give %q", text)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want one with %q", err, part)
	}
}

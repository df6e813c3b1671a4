package native

import (
	"io"
	"math"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/connector/table"
)

// canonical does what the job does with a form.
func canonical(form haul.Form, v haul.Value, zone *time.Location) haul.Value {
	normalize := func(v haul.Value) haul.Value { return v }
	if form.Normalize != nil {
		normalize = form.Normalize
	}
	v = normalize(v)
	if converted, err := v.Convert(form.Kind, zone); err == nil && v.Kind() != form.Kind {
		return normalize(converted)
	}
	return v
}

func TestEveryValueThatIsStoredHasTheFormOfWhatIsReadBack(t *testing.T) {
	moment := time.Date(2021, 3, 4, 23, 6, 7, 123456789, time.UTC)
	values := haul.Row(nil, 0, 1, -7, int64(1<<53+1), int64(1614899167000), uint64(math.MaxUint64), true, 0.1, -2.0, 1e-3, 16777217.0, math.NaN(), math.Inf(1),
		"", "a", "1", " 1", "1.0", "1e2", "-0.001", "1.239", "true", "2021-03-04", "2021-03-04 05:06:07.89", "2021-03-04T05:06:07+08:00", "25:00:00.5", "a\x00", "\xff",
		"[1, 2.50, \"\"]", `{"b": "2021-03-04 05:06:07.5", "a": null}`, "::FFFF:1.2.3.4", "1.2.3.4", "AAAAAAAA-0000-0000-0000-000000000000",
		[]byte{}, []byte("a"), []byte("1"), []byte("sixteen bytes..\xff"), moment, moment.Truncate(time.Second), haul.DateTime(moment), haul.Date(moment), -1500*time.Millisecond)
	for _, text := range []string{"1.00", "1.239", "-0.001", "1.2300", "0"} {
		v, err := haul.Decimal(text)
		if err != nil {
			t.Fatal(err)
		}
		values = append(values, v)
	}
	calendar := Range{0, 1 << 32}
	for _, name := range []string{
		"Nullable(Int8)", "Int64", "Nullable(UInt64)", "Int128", "Nullable(Decimal(9, 2))", "Decimal(38, 0)", "Nullable(Float64)", "Float32", "BFloat16", "Bool",
		"String", "LowCardinality(Nullable(String))", "FixedString(30)", "Enum8('a' = 1, '1' = 0, 'true' = 2)", "UUID", "IPv4", "IPv6", "Date", "Date32", "DateTime",
		"DateTime64(3)", "DateTime64(9)", "Time", "Time64(3)", "Array(Nullable(Float32))", "Array(String)", "Map(String, Nullable(DateTime))",
	} {
		columnType, err := Parse(name)
		if err != nil {
			t.Fatal(err)
		}
		stored := 0
		for options := range 4 {
			rules := Rules{Zone: time.FixedZone("", 3*3600), Short: calendar, Long: calendar, Rounding: table.Rounding{Allowed: options&1 != 0}, Empty: table.NullInNumbers.If(options&2 != 0)}
			for _, v := range values {
				builder, vector := NewBuilder(columnType, new(rules)), NewVector(columnType)
				if builder.Append(v) != nil {
					continue
				}
				stored++
				column, _ := io.ReadAll(builder.Reader())
				vector.Binary, vector.Verbatim = true, true
				vector.Load(column, 1)
				back, err := vector.Value(0)
				for _, kind := range []haul.Kind{v.Kind(), haul.KindNull} {
					form := columnType.Form(haul.Column{Kind: kind}, rules, haul.Env{Zone: rules.Zone})
					if want, got := canonical(form, v, rules.Zone), canonical(form, back, rules.Zone); err != nil || !got.Equal(want) {
						t.Errorf("%v %q of a %v column in %s with options %d: wrote %v %q, read %v %q and error %v", v.Kind(), v, kind, name, options, want.Kind(), want, got.Kind(), got, err)
					}
				}
			}
		}
		if stored == 0 {
			t.Errorf("%s took no value", name)
		}
	}
}

func TestCommonColumnsAreComparedAsTheyAre(t *testing.T) {
	for name, kind := range map[string]haul.Kind{"UInt64": haul.KindLong, "Decimal(9, 2)": haul.KindDecimal, "Float64": haul.KindDouble,
		"LowCardinality(String)": haul.KindString, "Date": haul.KindDate, "DateTime64(3)": haul.KindInstant, "Bool": haul.KindBool} {
		columnType, err := Parse(name)
		if err != nil || columnType.Form(haul.Column{Kind: kind}, Rules{Empty: table.NullInNumbers}, haul.Env{}).Normalize != nil {
			t.Errorf("%s is normalized, or gave error %v", name, err)
		}
	}
}

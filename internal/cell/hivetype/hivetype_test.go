package hivetype

import (
	"strings"
	"testing"
	"time"

	"github.com/rowhaul/haul"
)

func TestParseReadsHiveSpellings(t *testing.T) {
	for text, want := range map[string]string{
		"BIGINT": "bigint", " Long ": "bigint", "Decimal( 38 , 10 )": "decimal(38,10)", "decimal (5)": "decimal(5,0)",
		"decimal": "decimal(10,0)", "VARCHAR(20)": "varchar(20)", "varchar": "string", "char": "string", "char(255)": "char(255)",
		"timestamp": "timestamp", "TIMESTAMP  WITH LOCAL TIME ZONE": "timestamp with local time zone",
	} {
		if got, err := Parse(text); err != nil || got.String() != want {
			t.Errorf("Parse(%q) = %v, %v; want %s", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"": "unknown type", "array<int>": "unknown type", "text": "unknown type", "int(11)": "takes no size",
		"decimal(39,0)": "1 to 38", "decimal(0)": "1 to 38", "decimal(5,6)": "1 to 38",
		"varchar(0)": "length", "varchar(65536)": "length", "char(256)": "length", "char(2,1)": "length",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%q) = %v; want %q", text, err, want)
		}
	}
}

func TestDefaultHoldsEveryValueOfTheColumn(t *testing.T) {
	for column, want := range map[haul.Column]string{
		{}: "string", {Kind: haul.KindTime}: "string", {Kind: haul.KindLong}: "bigint", {Kind: haul.KindBytes}: "binary",
		{Kind: haul.KindDecimal}: "string", {Kind: haul.KindDecimal, Precision: 65, Scale: 2}: "string",
		{Kind: haul.KindDecimal, Precision: 12, Scale: 2}: "decimal(12,2)",
		{Kind: haul.KindDateTime}:                         "timestamp", {Kind: haul.KindInstant}: "timestamp with local time zone",
	} {
		if got := Default(column).String(); got != want {
			t.Errorf("Default(%+v) = %s; want %s", column, got, want)
		}
	}
}

func TestConvertKeepsTheValueOrSaysWhyNot(t *testing.T) {
	noon := time.Date(2024, 1, 2, 12, 0, 0, 0, time.UTC)
	c := Converter{Zone: time.FixedZone("", 8*3600)}
	for _, test := range []struct {
		typ        string
		in         any
		want, fail string
	}{
		{"int", nil, "NULL", ""},
		{"tinyint", -128, "-128", ""},
		{"tinyint", 128, "", "out of range for tinyint"},
		{"smallint", "-32769", "", "out of range for smallint"},
		{"int", 1 << 31, "", "out of range for int"},
		{"bigint", 1.5, "", "fraction"},
		{"float", 1e39, "", "out of range"},
		{"decimal(17,2)", "99999999999999.99", "99999999999999.99", ""},
		{"decimal(4,2)", 99, "99", ""},
		{"decimal(4,2)", 100, "", "out of range"},
		{"decimal(4,2)", "1.005", "", "rounded"},
		{"varchar(3)", "数据库", "数据库", ""},
		{"varchar(3)", 1234, "", "4 characters"},
		{"char(2)", "ab  ", "ab", ""},
		{"string", []byte{0xff}, "", "UTF-8"},
		{"string", noon, "2024-01-02 20:00:00", ""},
		{"timestamp", noon, "2024-01-02 20:00:00", ""},
		{"timestamp with local time zone", "2024-01-02 20:00:00", "2024-01-02T12:00:00Z", ""},
	} {
		typ, err := Parse(test.typ)
		if err != nil {
			t.Fatal(err)
		}
		got, err := c.Convert(typ, haul.Row(test.in)[0])
		if test.fail != "" {
			if err == nil || !strings.Contains(err.Error(), test.fail) {
				t.Errorf("%v as %s: got %v, %v; want %q", test.in, typ, got, err, test.fail)
			}
		} else if err != nil || got.String() != test.want || !got.IsNull() && got.Kind() != typ.ValueKind() {
			t.Errorf("%v as %s: got %v %v, %v; want %s", test.in, typ, got.Kind(), got, err, test.want)
		}
	}
}

func TestConvertDoesNotAllocate(t *testing.T) {
	var c Converter
	types := []Type{{Kind: String}, {Kind: Decimal, Precision: 12, Scale: 2}, {Kind: Int}, {Kind: Varchar, Length: 9}}
	allocations := testing.AllocsPerRun(100, func() {
		c.Reset()
		for _, typ := range types {
			if _, err := c.Convert(typ, haul.Long(123456)); err != nil {
				t.Fatal(err)
			}
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations a row", allocations)
	}
}

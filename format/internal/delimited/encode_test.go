package delimited_test

import (
	stdcsv "encoding/csv"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/format"
	"github.com/rowhaul/haul/format/csv"
	"github.com/rowhaul/haul/format/text"
)

func TestALineBreakOrDelimiterInAValueNeverShiftsARow(t *testing.T) {
	for value, escaped := range map[string]string{"a\nb": `a\nb`, "a\rb": `a\rb`, "a\r\nb": `a\r\nb`, "a|b": `a\|b`} {
		row := haul.Row(1, value, 2)
		if got, _ := encode(t, text.Format{Delimiter: "|", Collision: text.Escape}, row); got != "1|"+escaped+"|2\n" {
			t.Errorf("escape: got %q", got)
		}
		got, w := encode(t, text.Format{Delimiter: "|", Collision: text.Replace}, row)
		if got != "1|a b|2\n" || w.notes["values with a delimiter or line break replaced by a space"] != 1 {
			t.Errorf("replace: got %q, %v", got, w.notes)
		}
		got, w = encode(t, text.Format{Delimiter: "|"}, row, haul.Row(3, "c", 4))
		if got != "3|c|4\n" || !strings.Contains(fmt.Sprint(w.reasons), "column c1: it holds the delimiter") {
			t.Errorf("reject: got %q, %v", got, w.reasons)
		}
	}
}

func TestValuesThatTextCannotHoldAreBadRows(t *testing.T) {
	noon := haul.DateTime(time.Date(2024, 1, 2, 12, 0, 0, 0, time.UTC))
	for name, c := range map[string]struct {
		format format.Writer
		value  any
	}{
		"half a delimiter":          {text.Format{Delimiter: "||"}, "a|"},
		"a date with the delimiter": {text.Format{Delimiter: ":", Collision: text.Replace}, noon},
		"a space for a space":       {text.Format{Delimiter: " ", Collision: text.Replace}, "a b"},
		"the text for NULL":         {text.Format{}, `\N`},
		"a number that means NULL":  {text.Format{Null: new("-1")}, -1},
		"outside the encoding":      {csv.Format{Encoding: "GBK"}, "🚚"},
		"binary as text":            {text.Format{BytesAsText: true}, []byte{0xff}},
		"too large":                 {text.Format{Types: []string{"tinyint", "string"}}, 128},
		"too fine":                  {text.Format{Types: []string{"decimal(5,1)", "string"}}, number("1.25")},
		"no number":                 {text.Format{Types: []string{"double", "string"}}, ""},
	} {
		if got, w := encode(t, c.format, haul.Row(c.value, "b")); got != "" || !strings.HasPrefix(fmt.Sprint(w.reasons), "[column c0: ") {
			t.Errorf("%s: got %q, %v", name, got, w.reasons)
		}
	}
}

func TestSpellsValuesAsHiveReadsThem(t *testing.T) {
	at := func(text string) time.Time {
		moment, err := time.ParseInLocation("2006-01-02 15:04:05", text, east)
		if err != nil {
			t.Fatal(err)
		}
		return moment
	}
	for _, c := range []struct {
		hiveType string
		value    any
		want     string
	}{
		{"decimal(17,2)", number("99999999999999.99"), "99999999999999.99"},
		{"double", number("99999999999999.99"), "99999999999999.99"},
		{"double", number("1234567890123456.7891"), "1234567890123456.7891"},
		{"double", number("10.5000"), "10.5"},
		{"double", number("-100.00"), "-100.0"},
		{"double", number("0.00"), "0.0"},
		{"double", number("0.0010"), "0.001"},
		{"double", number("0.0001"), "1.0E-4"},
		{"double", number("12345678.90"), "1.23456789E7"},
		{"double", 100, "100.0"},
		{"double", 10_000_000, "1.0E7"},
		{"double", 1<<53 + 1, "9007199254740993"},
		{"double", " 1.50", "1.5"},
		{"double", "1e3", "1000.0"},
		{"double", math.Inf(-1), "-Infinity"},
		{"float", float32(0.1), "0.1"},
		{"float", number("1234567.89"), "1234567.89"},
		{"string", number("10.5000"), "10.5000"},
		{"string", 12345678.9, "1.23456789E7"},
		{"string", 100.0, "100.0"},
		{"string", []byte("text"), "text"},
		{"binary", []byte{0, 0xff}, "AP8="},
		{"boolean", 1, "true"},
		{"int", "12", "12"},
		{"string", haul.DateTime(at("2020-04-28 20:46:54.922357")), "2020-04-28 20:46:54.922357"},
		{"timestamp", at("2020-04-28 20:46:54.922357"), "2020-04-28 20:46:54.922357"},
		{"timestamp", at("1969-12-31 23:59:59.5"), "1969-12-31 23:59:59.5"},
		{"date", at("2024-01-01 00:00:00"), "2024-01-01"},
		{"date", haul.Date(at("9999-12-31 00:00:00")), "9999-12-31"},
		{"date", haul.Date(at("0001-01-01 00:00:00")), "0001-01-01"},
	} {
		if got, w := encode(t, text.Format{Types: []string{c.hiveType}}, haul.Row(c.value)); got != c.want+"\n" {
			t.Errorf("%v as %s: got %q, %v, want %s", c.value, c.hiveType, got, w.reasons, c.want)
		}
	}
}

func TestWritesWhatItsSettingsSay(t *testing.T) {
	moment := time.Date(2024, 1, 1, 20, 0, 0, 0, time.UTC)
	dates := haul.Row(moment, haul.DateTime(moment))
	for want, c := range map[string]struct {
		format format.Writer
		row    haul.Record
	}{
		"2024-01-01T20:00:00Z,2024-01-01 20:00:00\n": {csv.Format{}, dates},
		"2024-01-02 04:00:00,2024-01-01 20:00:00\n":  {csv.Format{LocalTime: true}, dates},
		"\"Jan 2, 04h\",\"Jan 1, 20h\"\n":            {csv.Format{DatePattern: "MMM d, HH'h'"}, dates},
		"04+08\t20+08\n":                             {text.Format{DatePattern: "HHX"}, dates},
		"\"1\",,\"a\"\r\n":                           {csv.Format{QuoteAll: true, LineEnd: "\r\n"}, haul.Row(1, nil, "a")},
		"'=1+1,'+1,'-1,'@a,-1,a=b\n":                 {csv.Format{SpreadsheetSafe: true}, haul.Row("=1+1", "+1", "-1", "@a", -1, "a=b")},
		"'=x\n1\n":                                   {csv.Format{SpreadsheetSafe: true, Header: true, Names: []string{"=x"}}, haul.Row(1)},
		"c0\x01c1\n\xca\xfd\x01\\N\n":                {text.Format{Delimiter: "\x01", Encoding: "GBK", Header: true}, haul.Row("数", nil)},
		"\xff\xfea\x00\n\x00":                        {text.Format{Encoding: "UTF-16"}, haul.Row("a")},
		"\t\\N\tNULL\t\\\\N\n":                       {text.Format{Collision: text.Escape}, haul.Row("", nil, "NULL", `\N`)},
		"null\tn\\ull\n":                             {text.Format{Collision: text.Escape, Null: new("null")}, haul.Row(nil, "null")},
	} {
		if got, w := encode(t, c.format, c.row); got != want {
			t.Errorf("got %q, %v, want %q", got, w.reasons, want)
		}
	}
}

func TestAStandardParserReadsOurCSV(t *testing.T) {
	content, _ := encode(t, csv.Format{}, haul.Row("a\nb", "a,b", `a"b`, " a ", "a\rb", []byte{0, 0xff}))
	got, err := stdcsv.NewReader(strings.NewReader(content)).ReadAll()
	if diff := cmp.Diff([][]string{{"a\nb", "a,b", `a"b`, " a ", "a\rb", "AP8="}}, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

var roundTripFormats = []struct {
	both
	lossless bool
}{
	{csv.Format{Delimiter: ","}, true},
	{csv.Format{Delimiter: "||", Null: "N", Trim: true, Comment: "#", Header: true}, true},
	{csv.Format{Delimiter: ",", LineEnd: "$$", Encoding: "UTF-16"}, true},
	{text.Format{Delimiter: "||", Collision: text.Escape}, true},
	{text.Format{Delimiter: "╬", Collision: text.Escape, Null: new("n" + "N")}, true},
	{text.Format{Delimiter: ",", Collision: text.Escape, Encoding: "UTF-16"}, true},
	{text.Format{Delimiter: ",", Collision: text.Escape, Encoding: "UTF-16BE"}, true},
	{text.Format{Delimiter: "||"}, false},
	{text.Format{Delimiter: "|,|", LineEnd: "$$"}, false},
}

// checkRoundTrip requires that a row comes back as it was, or is rejected by a format that may.
func checkRoundTrip(t *testing.T, values ...string) {
	t.Helper()
	var row haul.Record
	for _, value := range values {
		row = append(row, haul.String(value))
		if value == "null" {
			row[len(row)-1] = haul.Null()
		}
	}
	for _, f := range roundTripFormats {
		content, w := encode(t, f, row, row)
		if len(w.reasons) > 0 && !f.lossless {
			continue
		}
		reader := f.both
		if plain, ok := reader.(text.Format); ok && !f.lossless {
			plain.Collision = text.Keep // for a byte order mark at the start of a line
			reader = plain
		}
		if got, err := decode(reader, content); err != nil || !slices.EqualFunc(got.records, []haul.Record{row, row}, slices.Equal) {
			t.Fatalf("%+v: %q came back from %q as %q, %v, %v", f, values, content, got.rows(), append(w.reasons, got.reasons...), err)
		}
	}
}

func TestAwkwardRowsComeBackOrAreRejected(t *testing.T) {
	pieces := []string{"", "null", "n", "N", `\`, "|", ",", "$", `"`, "\n", "\r", " ", "\t", "#", "╬", "─", "\uFFFD", "\uFEFF"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 1500 {
		values := make([]string, 1+random.IntN(3))
		for i := range values {
			for range random.IntN(4) {
				values[i] += pieces[random.IntN(len(pieces))]
			}
		}
		checkRoundTrip(t, values...)
	}
}

func FuzzRowsComeBackOrAreRejected(f *testing.F) {
	f.Add("a|", "\"\n")
	f.Fuzz(func(t *testing.T, a, b string) {
		if utf8.ValidString(a) && utf8.ValidString(b) {
			checkRoundTrip(t, a)
			checkRoundTrip(t, a, b)
		}
	})
}

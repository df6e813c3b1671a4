package delimited_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rowhaul/haul/format"
	"github.com/rowhaul/haul/format/csv"
	"github.com/rowhaul/haul/format/text"
)

func TestReadsFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "<1><a>;<2><b>"
	for name, c := range map[string]struct {
		format        format.Reader
		content, want string
	}{
		"CRLF":                     {text.Format{}, "1\ta\r\n2\tb\r\n", clean},
		"CR":                       {csv.Format{}, "1,a\r2,\"b\"\r", clean},
		"no last line end":         {csv.Format{}, "1,a\n2,\"b\"", clean},
		"byte order mark":          {csv.Format{}, "\uFEFF\"1\",a\n2,b\n", clean},
		"empty lines":              {csv.Format{Header: true}, "\nx,y\n\n1,a\n  \n2,b\n\n", clean},
		"title":                    {csv.Format{Header: true, SkipLines: 1}, "\"Orders\nx,y\n1,a\n2,b\n", clean},
		"comments":                 {csv.Format{Comment: "#"}, "# \"c\n1,a\n#\n2,b\n", clean},
		"padding":                  {csv.Format{Trim: true}, " 1 , \"a\" \n2\t,b \n", clean},
		"long delimiter":           {text.Format{Delimiter: "╬|"}, "1╬|a\n2╬|b\n", clean},
		"own line end":             {text.Format{LineEnd: "$$"}, "1\ta\nb$$2\t$b$$", "<1><a\nb>;<2><$b>"},
		"UTF-16":                   {text.Format{Encoding: "UTF-16"}, "\xfe\xff\x001\x00\t\xff\xfd\x00\n", "<1><\uFFFD>"},
		"GBK with a line break":    {csv.Format{Encoding: "GBK"}, "1,\"\xca\xfd\n\xbe\xdd\",2\n", "<1><数\n据><2>"},
		"GBK ending in delimiter":  {text.Format{Encoding: "gb2312", Delimiter: "|"}, "\x96\x7c|1\n", "<東><1>"},
		"quotes are data in text":  {text.Format{}, "1\t\"a\n2\tb\n", "<1><\"a>;<2><b>"},
		"quotes turned off":        {csv.Format{NoQuotes: true}, "1,\"a\n2,b\n", "<1><\"a>;<2><b>"},
		"a quote inside a field":   {csv.Format{}, "1,5\" disk\n2,\"a\"\"b\"\n", "<1><5\" disk>;<2><a\"b>"},
		"NULL in CSV":              {csv.Format{}, ",\"\"\n", "NULL<>"},
		"quoted NULL":              {csv.Format{Null: "-", QuotedNull: true}, "-,\"-\",\n", "NULLNULL<>"},
		"no NULLs":                 {text.Format{NoNulls: true}, "\\N\t\n", "<\\N><>"},
		"escapes":                  {text.Format{Collision: text.Escape}, "\\N\t\\\\N\ta\\\tb\\n\n", "NULL<\\N><a\tb\n>"},
		"one column's empty lines": {text.Format{}, "a\n\nb\n", "<a>;<>;<b>"},
		"a header alone":           {csv.Format{Header: true}, "x,y\n", ""},
		"nothing":                  {csv.Format{Header: true}, "", ""},
	} {
		if got, err := decode(c.format, c.content); err != nil || got.rows() != c.want || len(got.reasons) > 0 {
			t.Errorf("%s: got %q, %v, %v, want %q", name, got.rows(), got.reasons, err, c.want)
		}
	}
}

func TestAMalformedRowIsABadRowWithItsLine(t *testing.T) {
	for want, c := range map[string]struct {
		format  format.Reader
		content string
	}{
		"line 1: the row has 1 fields, and the file's rows have 2": {text.Format{}, "Orders\n1\ta\n2\tb\n"},
		"line 3: the row has 3 fields":                             {csv.Format{}, "1,\"a\n\"\n1,a,x\n2,b\n"},
		"line 2: text follows a closing quote":                     {csv.Format{}, "1,a\n3,\"x\"y\n2,b\n"},
		"line 2: the line ends in a backslash":                     {text.Format{Collision: text.Escape}, "1\ta\n3\tx\\\n2\tb\n"},
	} {
		got, err := decode(c.format, c.content)
		if err != nil || len(got.records) != 2 || !strings.Contains(fmt.Sprint(got.reasons), "in, "+want) {
			t.Errorf("got %q, %v, %v, want two rows and %q", got.rows(), got.reasons, err, want)
		}
	}
}

func TestAFileThatCannotBeReadSaysWhereAndWhy(t *testing.T) {
	lines := strings.Repeat("1,a\n", 50_000)
	for want, c := range map[string]struct {
		format  both
		content string
	}{
		"line 50001: the text is not valid UTF-8":              {text.Format{Delimiter: ","}, lines + "2,\xca\xfd\n"},
		"line 50002: the text is not valid UTF-8":              {csv.Format{}, lines + "2,\"a\n\xca\xfd\"\n"},
		"line 50001: the text is not valid GBK":                {csv.Format{Encoding: "GBK"}, lines + "2,\x81\n"},
		"line 1: the text is not valid GB18030":                {csv.Format{Encoding: "GB18030"}, "2,\x81"},
		"starts as gzip":                                       {text.Format{}, "\x1f\x8b\x08\x00"},
		"starts as UTF-16":                                     {csv.Format{}, "\xff\xfe1\x00"},
		"line 50001: a quote is not closed":                    {csv.Format{}, lines + "2,\"a\n3,b\n"},
		"line 2: the row is longer than the limit of 100 ":     {csv.Format{MaxRowBytes: 100}, "1,a\n2,\"" + lines},
		"line 1: the row is longer than the limit of 100000":   {text.Format{MaxRowBytes: 100_000}, strings.Repeat("x", 100_001) + "\n"},
		"more than 65536 fields":                               {csv.Format{}, strings.Repeat(",", 70_000)},
		`line 1: it holds ";" and not the default delimiter`:   {csv.Format{Header: true}, "id;amount\n1;2,5\n"},
		"if a title is above the header":                       {csv.Format{Header: true}, "Orders\nid,name\n1,a\n"},
		"line 1: the header has 1 names in 3 fields":           {csv.Format{Header: true}, "Orders,,\nid,name,day\n1,a,b\n"},
		"line 1: the header has 1 names in 4 fields":           {csv.Format{Header: true}, "Orders,,,\n,,,\nid,name,day,x\n1,a,b,c\n"},
		"the rows have 2 fields, and 1 names":                  {csv.Format{Names: []string{"id"}}, "1,a\n"},
		`unknown encoding "klingon"`:                           {csv.Format{Encoding: "klingon"}, "1,a\n"},
		`the text for NULL, "a,b", holds the delimiter`:        {csv.Format{Null: "a,b"}, "1,a\n"},
		"a delimiter that has no backslash and does not start": {text.Format{Delimiter: "n", Collision: text.Escape}, "1na\n"},
	} {
		for _, parts := range []int{1, 3} {
			if _, _, err := decodeInParts(c.format, c.content, parts); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("in %d parts: got %v, want %q", parts, err, want)
			}
		}
	}
}

func TestANamedDelimiterThatSeemsWrongIsNoted(t *testing.T) {
	const note = `files read as one column by the delimiter ",", though their rows hold "\x01"`
	for content, want := range map[string]int{
		"1\x01a;b\n2\x01c;d\n": 1, strings.Repeat("1\x01a\n", 100_000): 1,
		"1\x01a,x\n2\x01b,y\n": 0, "a;b\nc\n": 0, "a;b\n": 0, "{a;b}\n{c;d}\n": 0,
	} {
		got, _, err := decodeInParts(text.Format{Delimiter: ","}, content, 3)
		if err != nil || len(got.notes) != want || got.notes[note] != int64(want) {
			t.Errorf("%.20q: got %v, %v", content, got.notes, err)
		}
	}
}

func TestRaggedRowsNeedOnlyTheSelectedFields(t *testing.T) {
	var got witness
	err := csv.Format{Ragged: true}.Decode(t.Context(), fileOf("1,a,x\n2,b,x\n3,c\n4,d,x,y\n5\n"), format.Request{Columns: []int{1}}, &got)
	if err != nil || got.rows() != "<a>;<b>;<c>;<d>" || len(got.reasons) != 1 || got.notes["rows read with more or fewer fields than most"] != 2 {
		t.Errorf("got %q, %v, %v, %v", got.rows(), got.reasons, got.notes, err)
	}
}

func TestAQuotedLineBreakIsOneRowInParallelPartsToo(t *testing.T) {
	content := "x,y,z\n" + strings.Repeat("1,\"a\n1,b,2\nc\",2\r\n", 10_000)
	got, parts, err := decodeInParts(csv.Format{Header: true}, content, 7)
	if want := strings.Repeat(";<1><a\n1,b,2\nc><2>", 10_000)[1:]; err != nil || len(parts) != 7 || got.rows() != want {
		t.Errorf("got %d rows in %d parts, %v, %v", len(got.records), len(parts), got.reasons, err)
	}
}

func TestRowsSurviveTheEdgeOfTheBuffer(t *testing.T) {
	for _, c := range []struct {
		format         format.Reader
		row, end, want string
	}{
		{csv.Format{Delimiter: "╬", Quote: '«', Trim: true}, " «a««\n« ╬«数«\r\n", "╬\n", "<a«\n><数>"},
		{text.Format{Delimiter: "╬", LineEnd: "§§"}, "a╬b§§", "╬§§", "<a><b>"},
	} {
		for shift := range len(c.row) + 1 {
			got, err := decode(c.format, strings.Repeat("x", 64<<10-shift-len(c.end))+c.end+c.row+c.row)
			if err != nil || len(got.reasons) > 0 || len(got.records) != 3 || !strings.HasSuffix(got.rows(), c.want+";"+c.want) {
				t.Errorf("%q shifted by %d: got %d rows, %v, %v", c.row, shift, len(got.records), got.reasons, err)
			}
		}
	}
}

var fuzzFormats = []both{
	text.Format{Delimiter: ","},
	text.Format{Delimiter: "||", Collision: text.Escape, Header: true},
	text.Format{Delimiter: ",", LineEnd: "$$", SkipLines: 1},
	csv.Format{Delimiter: ","},
	csv.Format{Delimiter: "||", Header: true, Trim: true, Comment: "#", Null: "N"},
	csv.Format{Delimiter: ",", Encoding: "GBK"},
}

func FuzzPartsHoldTheRowsOfTheWhole(f *testing.F) {
	for _, seed := range []string{"a,b\r\n\"c\n\"\"\",d\n\n1,2\r3,4", "\uFEFFa||b\n\\\\||\\|\n#c\n \"x\" ||N\n", "t$$a,b$$$c,d$$\xff"} {
		f.Add(seed, uint8(3))
	}
	f.Fuzz(func(t *testing.T, content string, wanted uint8) {
		for _, f := range fuzzFormats {
			whole, wholeErr := decode(f, content)
			got, _, err := decodeInParts(f, content, int(wanted%8))
			same := slices.EqualFunc(got.records, whole.records, slices.Equal) && len(got.reasons) == len(whole.reasons)
			if (err == nil) != (wholeErr == nil) || err == nil && !same {
				t.Errorf("%+v: got %q in parts, and %q whole; %v", f, got.rows(), whole.rows(), errors.Join(err, wholeErr))
			}
		}
	})
}

func TestAHeaderOfAnotherDialectIsRefused(t *testing.T) {
	for _, c := range []struct {
		format        format.Reader
		content, want string // want is a part of the error, or else the rows
	}{
		{text.Format{Delimiter: "\t", SkipHeader: true}, "x;y\n1;a\n2;b\n", `"fieldDelimiter": ";"`},
		{csv.Format{Delimiter: ";", Header: true}, "x,y\n1,a\n", `"fieldDelimiter": ","`},
		{csv.Format{Delimiter: ",", Header: true}, "x\ty\n1\ta\n", `"fieldDelimiter": "\t"`},
		{text.Format{Header: true}, "\"x\"\t\"y\"\n\"1\"\t\"a\"\n", `"fileFormat": "csv"`},
		{text.Format{Delimiter: "\t", SkipLines: 1}, "x;y\n1;a\n", "<1;a>"},
		{text.Format{Delimiter: "\x01", Header: true}, "x;y\n1;a\n", "<1;a>"},
		{csv.Format{Delimiter: ";", Header: true}, "\"x,y\"\n\"1,a\"\n", "<1,a>"},
		{text.Format{Header: true}, "\"x\"\ty\n\"1\"\ta\n", `<"1"><a>`},
		{csv.Format{NoQuotes: true, Header: true}, "\"x\",\"y\"\n\"1\",\"a\"\n", `<"1"><"a">`},
	} {
		if got, err := decode(c.format, c.content); got.rows() != c.want && (err == nil || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%q: got %s, %v, want %s", c.content, got.rows(), err, c.want)
		}
	}
}

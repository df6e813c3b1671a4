package delimited_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/rowhaul/haul/format/csv"
	"github.com/rowhaul/haul/format/text"
)

// marked puts a byte order mark for each ^.
func marked(content string) string { return strings.ReplaceAll(content, "^", "\uFEFF") }

func TestJoinedFilesAreReadAsOne(t *testing.T) {
	const clean = "<1><a>;<2><b>"
	for name, c := range map[string]struct {
		format        both
		content, want string
	}{
		"no header":               {csv.Format{}, "1,a\n^2,b\n", clean},
		"before a quote":          {csv.Format{}, "^1,a\r\n^\"2\",b\r\n", clean},
		"a header each":           {csv.Format{Header: true}, "^x,y\n1,a\n^x,y\n2,b\n", clean},
		"a header spelt anew":     {csv.Format{SkipHeader: true}, "x,y\n1,a\n^\"X\",\"Y\"\n2,b\n", clean},
		"a header once":           {csv.Format{Header: true}, "x,y\n1,a\n^2,b\n", clean},
		"files of no rows":        {csv.Format{Header: true}, "^^x,y\n^x,y\n1,a\n^^x,y\n2,b\n^", clean},
		"comments":                {csv.Format{Comment: "#"}, "1,a\n^# c\n2,b\n", clean},
		"one column":              {csv.Format{Header: true}, "^x\na\n^x\nx\n", "<a>;<x>"},
		"text with a mark each":   {text.Format{}, "^1\ta\n^2\tb\n", clean},
		"text with a header each": {text.Format{Header: true}, "x\ty\n1\ta\n^x\ty\n2\tb\n", clean},
		"UTF-16":                  {text.Format{Header: true, Encoding: "UTF-16"}, "\xff\xfex\x00\n\x00a\x00\n\x00\xff\xfex\x00\n\x00b\x00", "<a>;<b>"},
		"marks that are data":     {csv.Format{}, "^\"^1\",^a\n\"2\n^\",b^\n", "<^1><^a>;<2\n^><b^>"},
		"marks that are kept":     {text.Format{Collision: text.Keep}, "^^1\ta\n^2\tb\n", "<^1><a>;<^2><b>"},
		"across a buffer's end":   {csv.Format{}, strings.Repeat("^\"1\",ab\n", 70_000), strings.Repeat(";<1><ab>", 70_000)[1:]},
	} {
		for _, parts := range []int{1, 9} {
			if got, _, err := decodeInParts(c.format, marked(c.content), parts); err != nil || got.rows() != marked(c.want) || len(got.reasons) > 0 {
				t.Errorf("%s, in %d parts: got %.80q, %.1v, %v", name, parts, got.rows(), got.reasons, err)
			}
		}
	}
}

func TestAJoinThatIsInDoubtIsNamed(t *testing.T) {
	for name, c := range map[string]struct {
		format  both
		content string
		fails   bool
	}{
		"columns in another order":   {csv.Format{Header: true}, "x,y\n1,a\n^y,x\nb,2\n", true},
		"other names":                {csv.Format{Header: true}, "x,y\n1,a\n^p,q\n2,b\n", true},
		"other years":                {csv.Format{Header: true}, "x,2023,2024\na,1,2\n^x,2024,2025\nb,3,4\n", true},
		"lines to skip":              {csv.Format{SkipLines: 1}, "x,y\n1,a\n^x,y\n2,b\n", true},
		"text, where it may be data": {text.Format{}, "1\ta\n^2\tb\n", false},
		"text that begins with two":  {text.Format{}, "^^1\ta\n", false},
		"no last line end":           {csv.Format{Header: true}, "x,y\n1,a\n2,b^x,y\n3,c\n", false},
		"the same, and ragged":       {csv.Format{Ragged: true}, "1,a\n2,b^3,c\n4,d\n", false},
		"the same, in one column":    {csv.Format{Header: true}, "x\na^x\nb\n", false},
		"the same, with no header":   {text.Format{}, "^a\nb^c\n", false},
	} {
		got, err := decode(c.format, marked(c.content))
		if (err != nil) != c.fails || !strings.Contains(fmt.Sprint(errors.Join(append(got.reasons, err)...)), "byte order mark") {
			t.Errorf("%s: got %q, %v, %v", name, got.rows(), got.reasons, err)
		}
	}
}

func TestAHeaderSpeltAnewIsABadRow(t *testing.T) {
	for _, c := range []struct {
		format         both
		header, second string
	}{
		{csv.Format{SkipHeader: true}, "id,a,b", `"id","a","b"`},
		{csv.Format{Header: true}, `"id","a","b"`, "id,a,b"},
		{csv.Format{Header: true}, "id,a,b", "ID,A,B"},
		{csv.Format{Header: true}, "id,a,b", " id, a, b "},
		{csv.Format{Header: true}, "Été,a,b", "éTÉ,a,b"},
		{csv.Format{Header: true}, ",a,b", `"","A","B"`},
		{csv.Format{Header: true}, "a,a,b", "A,A,B"},
		{csv.Format{Header: true}, "t.id,t.a,t.b", "id,a,b"},
		{csv.Format{Header: true}, "id,a,b", "id,a,b,"},
		{csv.Format{Header: true}, "id,a,b", "t.id,t.a,t.b"},
		{text.Format{Header: true, Delimiter: ","}, "id,a,b", `"id","a","b"`},
	} {
		for _, parts := range []int{1, 9} {
			got, _, err := decodeInParts(c.format, c.header+"\n1,2,3\n"+c.second+"\n4,5,6\n", parts)
			if err != nil || len(got.records) != 2 || !strings.Contains(fmt.Sprint(got.reasons), "repeats the header") {
				t.Errorf("%s below %s, in %d parts: got %q, %v, %v", c.second, c.header, parts, got.rows(), got.reasons, err)
			}
		}
	}
}

func TestAHeaderInAnotherOrderEndsTheRead(t *testing.T) {
	for _, second := range []string{"id,b,a", `"B","ID","A"`, "^id,b,a", "t.id,t.b,t.a", "1,x,yid,b,a"} {
		for _, rows := range []int{0, 1, 500} {
			for _, parts := range []int{1, 9} {
				content := "id,a,b\n" + strings.Repeat("1,x,y\n", rows) + marked(second) + "\n2,y,x\n"
				_, _, err := decodeInParts(csv.Format{SkipHeader: true}, content, parts)
				if !strings.Contains(fmt.Sprint(err), fmt.Sprintf("line %d: ", rows+2)) || !strings.Contains(fmt.Sprint(err), "read the files apart") {
					t.Errorf("%s after %d rows, in %d parts: got %v", second, rows, parts, err)
				}
			}
		}
	}
}

func TestRowsWithSomeOfTheNamesAreData(t *testing.T) {
	for _, content := range []string{"id,a,b\nid,a,c\na,a,b\nb,b,b\n,,\n", "x\nx\nX\n", "x,\nx1,\n,x\n", ",0,1\n0,5,6\n,1,0\n", "0,1\n5,6\n1,0\n2.0,3.1\n"} {
		got, err := decode(csv.Format{Header: true}, content)
		if err != nil || len(got.records) != strings.Count(content, "\n")-1 {
			t.Errorf("%q: got %q, %v, %v", content, got.rows(), got.reasons, err)
		}
	}
}

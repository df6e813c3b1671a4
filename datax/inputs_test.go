package datax_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/datax"
	"github.com/rowhaul/haul/internal/test/systemtest"
)

func TestAwkwardInputsAreReadRightOrExplained(t *testing.T) {
	cases := map[string]struct {
		encoding, rows, warning string
		failure                 []string
	}{
		"01a-unquoted-thousands":           {failure: []string{"too many bad rows", "line 3: the row has 4 fields"}},
		"01b-decimal-comma":                {failure: []string{"header has 3 names", "rows below have 4"}},
		"01c-semicolons-decimal-comma":     {failure: []string{"header has 1 name", `"fieldDelimiter": ";"`}},
		"02-stray-quotes":                  {failure: []string{"line 2", `"fileFormat": "text"`}},
		"03a-bare-variable":                {failure: []string{"$do_date is not set"}},
		"03b-bare-variable-url.check-only": {failure: []string{"$mysqlurl is not set"}},
		"04-impala-strings":                {rows: "42|2024-03-04 00:00:00|1.5\n"},
		"04b-impala-date":                  {rows: "2024-03-04 00:00:00\n"},
		"04c-impala-double":                {rows: "1.5\n"},
		"06a-utf8-read-as-gbk":             {rows: "1|寮犱笁\n"},
		"06b-utf8-job-with-flag-gbk":       {encoding: "gbk", rows: "寮犱笁\n"},
		"07a-header-missing":               {failure: []string{"line 1", "skipLines"}},
		"07b-blank-line-above-header":      {rows: "A1|Al\n"},
		"07c-gzip-no-extension":            {failure: []string{"starts as gzip files do"}},
		"08-empty-amount":                  {failure: []string{"line 2", "nullFormat"}},
		"09-spare-url.check-only":          {warning: "jdbcUrl[0]"},
		"10-empty-top-level-setting":       {rows: "x\n"},
		"11-semicolons-by-index":           {failure: []string{`"fieldDelimiter": ";"`}},
		"12-minutes-for-month":             {failure: []string{"mm is minutes, and the pattern has no month"}},
	}
	t.Chdir(filepath.Join("testdata", "inputs"))
	if jobs, _ := filepath.Glob("*.json"); len(jobs) != len(cases) {
		t.Errorf("there are %d jobs and %d cases", len(jobs), len(cases))
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			var out strings.Builder
			file, err := datax.Load(name+".json", datax.Options{Stdout: &out, Encoding: c.encoding, LookupEnv: os.LookupEnv})
			if err == nil && !strings.HasSuffix(name, ".check-only") {
				_, err = haul.Run(t.Context(), file.Job)
			}
			for _, part := range c.failure {
				if err == nil || !strings.Contains(err.Error(), part) {
					t.Errorf("got %q and the error %v, want one with %q", &out, err, part)
				}
			}
			if c.failure != nil {
				return
			}
			systemtest.Must(t, err)
			if out.String() != c.rows || (len(file.Warnings) > 0) != (c.warning != "") || !strings.Contains(fmt.Sprint(file.Warnings), c.warning) {
				t.Errorf("got %q and %v, want %q and %q", &out, file.Warnings, c.rows, c.warning)
			}
		})
	}
}

const firstTwo = `"column": [{"index": 0, "type": "string"}, {"index": 1, "type": "string"}]`

func TestOrdinaryTextIsRead(t *testing.T) {
	const header, clean = `"skipHeader": true`, `["1" "a"]` + "\n" + `["2" "b"]`
	for name, c := range map[string]struct{ parameters, content, want string }{
		"rows end in a delimiter":    {header, "x,y\n1,a,\n2,b,\n", clean},
		"header ends in a delimiter": {header, "x,y,\n1,a\n2,b\n", clean},
		"spaced, with a header":      {header, "x, y\n1, a\n2, \"b\"\n", clean},
		"spaced":                     {firstTwo, "1, a\n2, b\n", clean},
		"blanks in a value":          {header, "x,y\n1, a \n", `["1" " a "]`},
		"blanks trimmed on request":  {`"csvReaderConfig": {"trimWhitespace": true}`, "1, a \n2,b\n", clean},
		"blanks kept on request":     {`"csvReaderConfig": {"trimWhitespace": false}`, "1, a\n2, b\n", `["1" " a"]` + "\n" + `["2" " b"]`},
		"a header in a comment":      {header + `, "csvReaderConfig": {"useComments": true}`, "#x,y\n1,a\n2,b\n", clean},
		"a title":                    {header + `, "skipLines": 1`, "Orders\nx,y\n1,a\n2,b\n", clean},
		"a line skipped unseen":      {`"skipLines": 1`, "0,z\n1,a\n2,b\n", clean},
		"years as names":             {header, "city,2023,2024\nRome,5,6\n", `["Rome" "5" "6"]`},
		"days as names":              {header, "sku,2024-01-02\nA,5\n", `["A" "5"]`},
		"numbered columns":           {header, "0,1\n7,8\n", `["7" "8"]`},
		"an unnamed index":           {header, ",y\n1,a\n2,b\n", clean},
		"ragged on request":          {firstTwo + `, "ragged": true`, "1,a\n2,b,c\n", clean},
		"an address over two lines":  {`"column": "*"`, "1,\"Flat 2, High St\nLondon, UK\",5\n", `["1" "Flat 2, High St\nLondon, UK" "5"]`},
		"quotes that are vouched for": {
			`"fieldDelimiter": "\t", "csvReaderConfig": {"useTextQualifier": true}`, "1\t\"a\n2\tb\"\n", `["1" "a\n2\tb"]`,
		},
		"an empty string in one column": {`"column": "*"`, "a\n\nb\n", `["a"]` + "\n" + `[""]` + "\n" + `["b"]`},
		"an empty line among numbers":   {`"column": [{"index": 0, "type": "long"}]`, "1\n\n2\n", `["1"]` + "\n" + `["2"]`},
	} {
		if got, _, err := readWithPlugin(t, "txtfilereader", c.parameters, c.content); err != nil || got != c.want+"\n" {
			t.Errorf("%s: got %s, %v, want %s", name, got, err, c.want)
		}
	}
}

func TestTextThatDoesNotFitIsNeverCut(t *testing.T) {
	const header = `"skipHeader": true, ` + firstTwo
	for _, c := range []struct{ parameters, content, want string }{
		{firstTwo, "1,a\n2,b,c\n3,d\n", "line 2: the row has 3 fields"},
		{firstTwo, "1,a,x\n2,b\nc,y\n3,d,z\n4,e,z\n", "line 2: the row has 2 fields"},
		{`"skipHeader": true, "column": [{"name": "y", "type": "string"}]`, "x,y\n1,a\n2,b,c\n", "line 3: the row has 3 fields"},
		{header, "x,y\n1,a,\n2,b,\n3,c\n", "line 4: the row has one field fewer"},
		{header, "x,y\n1,a,\n2,b,c\n", "rows below have 3"},
		{header, "Orders\nx,y\n1,a\n", "skipLines"},
		{header, "Orders,\nx,y\n1,a\n", "skipLines"},
		{header, "Who,What,When\nx,y,z\n1,a,2024-01-02\n2,b,2024-01-03\n", "looks like a header too"},
		{header, "x,y\n1,a\nx,y\n2,b\n", "line 3: the row repeats the header"},
		{header + `, "fieldDelimiter": ","`, "x;y\n1;a\n2;b\n", `"fieldDelimiter": ";"`},
		{header, "1,2\n4,5\n", "not like a header"},
		{header, "Al,2024\nBo,7\n", "not like a header"},
		{header, "Al,04/03/2024\n", "not like a header"},
		{firstTwo, "1,\"Big Al,1.50\n2,Bo,2.50\n3,disk 5\",3.50\n", "line 1: a quoted field spans lines"},
		{`"skipLines": 1`, "\x1f\x8b\x08\x00", "starts as gzip"},
	} {
		if got, _, err := readWithPlugin(t, "txtfilereader", c.parameters, c.content); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %s, %v, want an error with %q", c.content, got, err, c.want)
		}
	}
}

func TestAByteOrderMarkInTextIsKeptOnRequest(t *testing.T) {
	const parameters, content = `"fileFormat": "text", ` + firstTwo, "1,a\n\uFEFF2,b\n"
	if _, _, err := readWithPlugin(t, "txtfilereader", parameters, content); err == nil || !strings.Contains(err.Error(), `"onDelimiter": "keep"`) {
		t.Errorf("got the error %v", err)
	}
	if got, _, err := readWithPlugin(t, "txtfilereader", `"onDelimiter": "keep", `+parameters, content); err != nil || !strings.Contains(fmt.Sprintf("%q", got), "ufeff2") {
		t.Errorf("got %q, %v", got, err)
	}
}

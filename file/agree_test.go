package file_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/format"
	"github.com/rowhaul/haul/format/csv"
	"github.com/rowhaul/haul/format/text"
	"github.com/rowhaul/haul/internal/test/systemtest"
	"github.com/rowhaul/haul/writer"
)

var firstThree = []file.Column{{Index: 0}, {Index: 1}, {Index: 2}}

func TestTextFilesThatDisagreeAreRefusedBeforeAnyRow(t *testing.T) {
	for name, c := range map[string]struct {
		format    format.Reader
		a, b, key string
	}{
		"wider":                {csv.Format{}, "1,a,2\n3,c,4\n", "2,b,x,3\n4,d,y,5\n", `"ragged": true`},
		"narrower":             {text.Format{Delimiter: ","}, "2,Smith, John,3\n", "1,a,2\n3,c,4\n", `"ragged": true`},
		"too narrow":           {csv.Format{}, "1,a,2\n", "3,c\n", "Optional"},
		"wider, renamed":       {csv.Format{SkipHeader: true}, "id,name,amt\n1,a,2\n", "id,first,last,sum\n2,b,x,3\n", `"ragged": true`},
		"wider, by its header": {csv.Format{Header: true}, "id,name,amt\n1,a,2\n", "id,name,x,amt\n2,b,x,3\n", `"ragged": true`},
		"no header":            {csv.Format{SkipHeader: true}, "id,name,amt\nA,a,x\n", "B,b,y\nC,c,z\n", `"skipLines"`},
		"no header at first":   {csv.Format{SkipHeader: true, Ragged: true}, "B,b,y\nC,c,z\n", "id,name,amt\nA,a,x\n", `"skipLines"`},
		"no header to use":     {csv.Format{Header: true}, "id,name,amt\nA,a,x\n", "B,b,y\nC,c,z\n", `"skipLines"`},
	} {
		t.Run(name, func(t *testing.T) {
			dir := plant(t, tree{"a": c.a, "b": c.b})
			_, err := file.Reader{Paths: []string{dir}, Format: c.format, Columns: firstThree}.Schema(t.Context())
			wantError(t, err, dir+"/a", dir+"/b", c.key)
		})
	}
}

func TestTextFilesMayDifferWhereTheirValuesAreInPlace(t *testing.T) {
	const want = "1|a|2 3|c|4"
	for name, c := range map[string]struct {
		format     format.Reader
		columns    []file.Column
		a, b, want string
	}{
		"ragged":            {csv.Format{Ragged: true}, firstThree, "1,a,2\n", "3,c,4,x\n", want},
		"a skipped header":  {csv.Format{SkipHeader: true}, firstThree, "id,name,amt\n1,a,2\n", "ID,name,amt,x\n3,c,4,x\n", want},
		"a header":          {csv.Format{Header: true}, firstThree, "id,name,amt,x\n1,a,2,x\n", "id,name,amt\n3,c,4\n", want},
		"one name changed":  {csv.Format{SkipHeader: true}, firstThree, "id,name,amt\n1,a,2\n", "id,name,sum\n3,c,4\n", want},
		"lines left unseen": {csv.Format{SkipLines: 1}, firstThree, "id,name,amt\n1,a,2\n", "nr,wer,was\n3,c,4\n", want},
		"by name":           {csv.Format{Header: true}, []file.Column{{Name: "id"}}, "id,a\n1,a\n", "x,a,id\nx,c,3\n", "1 3"},
		"optional":          {csv.Format{}, []file.Column{{Index: 0}, {Index: 2, Optional: true}}, "1,a\n", "3,c,4\n", "1|NULL 3|4"},
	} {
		got, _, err := read(t, file.Reader{Paths: []string{plant(t, tree{"a": c.a, "b": c.b})}, Format: c.format, Columns: c.columns})
		if err != nil || got != c.want {
			t.Errorf("%s: got %q, %v, want %q", name, got, err, c.want)
		}
	}
}

// planned reads the splits of another process.
type planned struct {
	haul.Reader
	schema haul.Schema
	splits []haul.Split
}

func (p planned) Schema(context.Context) (haul.Schema, error) { return p.schema, nil }

func (p planned) Split(context.Context, haul.SplitRequest) ([]haul.Split, error) {
	return p.splits, nil
}

func TestEveryFileIsComparedByTheProcessThatReadsIt(t *testing.T) {
	files := tree{}
	for i := range 200 {
		files[fmt.Sprintf("f%03d", i)] = "1,a,2\n"
	}
	files["f001"] = "2,Smith, John,3\n"
	r := file.Reader{Paths: []string{plant(t, files)}, Format: csv.Format{}, Columns: firstThree}
	planner, err := r.StartReader(t.Context(), systemtest.Env())
	must(t, err)
	schema, err := planner.Schema(t.Context())
	must(t, err)
	splits, err := planner.(haul.Splitter).Split(t.Context(), haul.SplitRequest{Count: 1})
	must(t, err)
	other, err := r.StartReader(t.Context(), systemtest.Env())
	must(t, err)
	job := haul.Job{Reader: planned{other, schema, splits}, Writer: writer.Discard{}, ErrorLimit: haul.ErrorLimit{Rows: haul.Unlimited}}
	_, err = haul.Run(t.Context(), job)
	wantError(t, err, "/f000", "/f001", `"ragged": true`)

	// The first release stored no kinds, and the names of the widest row.
	for i := range splits {
		var body map[string]any
		must(t, splits[i].Decode(&body))
		delete(body, "kinds")
		body["names"] = []string{"column0", "column1", "column2", "column3", "column4"}
		splits[i].Body, err = json.Marshal(body)
		must(t, err)
	}
	if report, err := haul.Run(t.Context(), job); err != nil || report.Written != 200 {
		t.Errorf("older splits: got %d rows, %v", report.Written, err)
	}
}

func TestNoErrorLimitLetsDoubtfulRowsThrough(t *testing.T) {
	wide := strings.Repeat("2,b,1,000\n", 500)
	for name, c := range map[string]struct {
		content, line string
		early         bool
	}{
		"most rows are too wide":    {"1,a,999\n2,b,1,000\n3,c,2,500\n", "line 1:", true},
		"a tie":                     {"2,b,1,000\n1,a,999\n", "line 2:", true},
		"with a column left out":    {"2,b,1,000,x\n1,a,999,x\n3,c,2,500,x\n", "line 2:", true},
		"good rows that add up":     {"1,a,9\n1,a,8\n" + strings.Repeat("2,b,1,000,000\n", 3), "line 1:", true},
		"one good row, far down":    {wide + "1,a,999\n" + wide, "line 501:", false},
		"one good row, at the end":  {wide + "1,a,999\n", "line 501:", false},
		"good rows after the other": {wide + "1,a,999\n1,a,998\n1,a,997\n", "line 501:", false},
	} {
		t.Run(name, func(t *testing.T) {
			r := file.Reader{Paths: []string{plant(t, tree{"f": c.content})}, Format: csv.Format{}, Columns: firstThree}
			_, err := haul.Run(t.Context(), haul.Job{Reader: r, Writer: writer.Discard{}, ErrorLimit: haul.ErrorLimit{Rows: haul.Unlimited}})
			wantError(t, err, c.line, "cannot be told")
			if _, err := r.Schema(t.Context()); c.early {
				wantError(t, err, c.line, `"ragged": true`)
			}
		})
	}
}

func TestARowThatIsPlainlyBadStaysABadRow(t *testing.T) {
	good := strings.Repeat("1,a,2,x,y\n", 20)
	for name, c := range map[string]struct {
		format            csv.Format
		content           string
		written, rejected int64
	}{
		"wider than the listed columns": {csv.Format{}, "1,a,999\n2,b,1,000\n3,c,5\n", 2, 1},
		"wider than the header":         {csv.Format{SkipHeader: true}, "id,name,amt\n1,a,999\n2,b,1,000\n3,c,2,500\n", 1, 2},
		"narrower than the header":      {csv.Format{SkipHeader: true}, "id,name,amt,x\n1,a,999\n2,b,1,x\n", 1, 1},
		"without the listed columns":    {csv.Format{}, "1,a\n2,b,1,x\n3,c,2,x\n", 2, 1},
		"one short row among many":      {csv.Format{}, good + "1,a,2,x\n" + good, 40, 1},
		"a line break in a value":       {csv.Format{}, good + "1,a,b\nc\nd,x,y\n" + good, 40, 3},
		"the same, far down":            {csv.Format{}, strings.Repeat(good, 10) + "1,a\nb,2,x\nd,y\n", 200, 3},
	} {
		r := file.Reader{Paths: []string{plant(t, tree{"f": c.content})}, Format: c.format, Columns: firstThree}
		report, err := haul.Run(t.Context(), haul.Job{Reader: r, Writer: writer.Discard{}, ErrorLimit: haul.ErrorLimit{Rows: haul.Unlimited}})
		if err != nil || report.Written != c.written || report.Rejected != c.rejected {
			t.Errorf("%s: got %d rows and %d bad, %v", name, report.Written, report.Rejected, err)
		}
	}
}

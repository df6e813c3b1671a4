package file_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/format/csv"
	"github.com/rowhaul/haul/format/text"
	"github.com/rowhaul/haul/internal/test/systemtest"
	"github.com/rowhaul/haul/writer"
)

func TestSkipsAndLogsWhatHiveHides(t *testing.T) {
	dir := plant(t, tree{"part-0": "a\n", "_SUCCESS": "x\n", ".hive-staging_x/part-0": "y\n", "empty": ""})
	for _, path := range []string{dir, dir + "/*", dir + "/**/*"} {
		rows, log, err := read(t, file.Reader{Paths: []string{path}})
		if err != nil || rows != "a" || strings.Count(log, "/_SUCCESS") != 1 || strings.Count(log, "/.hive-staging_x") != 1 {
			t.Errorf("%s: got %q, %v and the log\n%s", path, rows, err, log)
		}
	}
}

func TestPathsAndGlobsNameEachFileOnce(t *testing.T) {
	dir := plant(t, tree{"dt=1/a.csv": "1a", "dt=1/b.txt": "1b", "dt=2/a.csv": "2a", "dt=10/x/c.csv": "10c", "top.csv": "top", "a[1]": "brackets", "_own/f": "own"})
	t.Chdir(dir)
	for paths, want := range map[string]string{
		"dt=1 dt=1/a.csv dt=1/* ./dt=1/": "1a 1b",
		"dt=?/*.csv":                     "1a 2a",
		"dt=*":                           "10c 1a 1b 2a",
		"**/*.csv":                       "10c 1a 2a top",
		"dt={2,1{0,1}}":                  "10c 2a",
		"dt=[!1]/a.csv":                  "2a",
		"dt=[0-9]/b.txt":                 "1b",
		"a[1]":                           "brackets",
		"_own":                           "own",
		"_*":                             "own",
		"top.csv nothing*":               "top",
	} {
		if got, _, err := read(t, file.Reader{Paths: strings.Fields(paths)}); err != nil || got != want {
			t.Errorf("%s: got %q, %v, want %q", paths, got, err, want)
		}
	}
	for path, want := range map[string]string{
		"missing": "missing", "nothing*": "no file to read", "dt={1": "brace", "dt=[*": "syntax", strings.Repeat("{a,b}", 30): "more than",
	} {
		_, _, err := read(t, file.Reader{Paths: []string{path}})
		wantError(t, err, want)
	}
	if got, log, err := read(t, file.Reader{Paths: []string{"nothing*"}, AllowEmpty: true}); err != nil || got != "" || !strings.Contains(log, "matches nothing") {
		t.Errorf("AllowEmpty: got %q, %v, %s", got, err, log)
	}
}

func TestFollowsLinksAndRefusesACycle(t *testing.T) {
	dir := plant(t, tree{"real/f": "a", "links/.keep": ""})
	must(t, os.Symlink("../real/f", dir+"/links/f"))
	if got, _, err := read(t, file.Reader{Paths: []string{dir + "/links"}}); err != nil || got != "a" {
		t.Errorf("got %q, %v", got, err)
	}
	must(t, os.Symlink(".", dir+"/links/again"))
	_, _, err := read(t, file.Reader{Paths: []string{dir + "/links"}})
	wantError(t, err, "again/again")
}

func TestColumnsSelectConvertAndAdd(t *testing.T) {
	dir := plant(t, tree{
		"a": "id,day,amount,blob\n7,02/01/2024,1234567890123456.7891,aGk=\n",
		"b": "AMOUNT,blob,Id,extra,day\n1e3,,8,x,31/12/9999\n",
	})
	got, _, err := read(t, file.Reader{Paths: []string{dir}, Format: csv.Format{Header: true}, Columns: []file.Column{
		{Name: "day", Kind: haul.KindDate, Pattern: "dd/MM/yyyy"},
		{Name: "source", Constant: new(haul.String("05")), Kind: haul.KindLong},
		{Name: "id", Kind: haul.KindLong},
		{Name: "id"},
		{Name: "amount", Kind: haul.KindDouble, KeepDigits: true},
		{Name: "blob", Kind: haul.KindBytes, Base64: true},
		{Name: "extra", Optional: true},
	}})
	if want := "2024-01-02|5|7|7|1234567890123456.7891|hi|NULL 9999-12-31|5|8|8|1000|NULL|x"; err != nil || got != want {
		t.Errorf("got %s, %v, want %s", got, err, want)
	}
	if got, _, err := read(t, file.Reader{Paths: []string{dir}, Format: csv.Format{Header: true}, Columns: []file.Column{{Constant: new(haul.Long(1))}}}); err != nil || got != "1 1" {
		t.Errorf("constants alone: got %s, %v", got, err)
	}
}

func TestWrongColumnsFailBeforeAnyRow(t *testing.T) {
	dir := plant(t, tree{"a": "id,x,x\n1,2,3\n"})
	for want, column := range map[string]file.Column{
		`no column "name" among id, x, x`: {Name: "name"},
		"index 3: the file has 3":         {Index: 3},
		"two columns":                     {Name: "x"},
		"only a date kind":                {Pattern: "yyyy"},
		"not a number":                    {Constant: new(haul.String("x")), Kind: haul.KindLong},
	} {
		_, err := file.Reader{Paths: []string{dir}, Format: csv.Format{Header: true}, Columns: []file.Column{column}}.Schema(t.Context())
		wantError(t, err, want)
	}
}

func TestABadValueNamesItsColumnFileAndLine(t *testing.T) {
	dir := plant(t, tree{"a.csv": "id,day\n1,2024-01-02\n\n2,01/02/2024\n"})
	_, _, err := read(t, file.Reader{Paths: []string{dir}, Format: csv.Format{Header: true}, Columns: []file.Column{{Index: 1, Kind: haul.KindDate}}})
	wantError(t, err, "column day", "a.csv, line 4", "ambiguous")
}

func TestAnEmptyFieldOfANumberSaysWhatToDo(t *testing.T) {
	for content, want := range map[string]string{"a\t\n": `an empty field is no long; if it means NULL`, "\t\n": "line 1: every field"} {
		_, _, err := read(t, file.Reader{Paths: []string{plant(t, tree{"f": content})}, Columns: []file.Column{{Index: 0}, {Index: 1, Kind: haul.KindLong}}})
		wantError(t, err, want)
	}
}

func TestReadingTypedColumnsAllocatesNothingForARow(t *testing.T) {
	const rows = 50_000
	job := haul.Job{
		Reader: file.Reader{Paths: []string{plant(t, tree{"f": strings.Repeat("7\t10.50\t2024-01-02 10:20:30\t02/01/2024\ttext\n", rows)})}, Format: text.Format{}, Columns: []file.Column{
			{Index: 0, Kind: haul.KindLong},
			{Index: 1, Kind: haul.KindDecimal},
			{Index: 1, Kind: haul.KindDouble},
			{Index: 2, Kind: haul.KindDateTime},
			{Index: 3, Kind: haul.KindDate, Pattern: "dd/MM/yyyy"},
			{Index: 4},
		}},
		Writer: file.Writer{Dir: t.TempDir(), Mode: file.Append, Format: csv.Format{}},
	}
	if got := testing.AllocsPerRun(1, func() {
		_, err := haul.Run(t.Context(), job)
		must(t, err)
	}); got > rows/20 {
		t.Errorf("%v allocations for %d rows", got, rows)
	}
}

func TestFilesMustAgreeOnTheirColumns(t *testing.T) {
	for second, want := range map[string]string{"B,A\n4,3\n": "1|2 3|4", "_col0,_col1\n3,4\n": "1|2 3|4", "b,c\n4,5\n": "its columns are", "a,b,c\n3,4,5\n": "it has 3 columns"} {
		got, _, err := read(t, file.Reader{Paths: []string{plant(t, tree{"1": "a,b\n1,2\n", "2": second})}, Format: csv.Format{Header: true}})
		if err != nil && !strings.Contains(err.Error(), want) || err == nil && got != want {
			t.Errorf("%q: got %q, %v, want %q", second, got, err, want)
		}
	}
}

func TestLargeFilesAreCutAndSmallOnesGathered(t *testing.T) {
	var large strings.Builder
	small := tree{}
	for i := range 200_000 {
		fmt.Fprintf(&large, "%d\tsome text\n", i)
		if i < 300 {
			small[fmt.Sprint("f", i)] = fmt.Sprintf("%d\tsome text\n", i)
		}
	}
	for name, c := range map[string]struct {
		files       tree
		rows, wrote int
	}{
		"large": {tree{"f": large.String()}, 200_000, 4},
		"small": {small, 300, 4},
		"tiny":  {tree{"a": "1\tx\n", "b": "2\tx\n", "c": "3\tx\n"}, 3, 1},
	} {
		from, to := plant(t, c.files), t.TempDir()
		report, err := haul.Run(t.Context(), haul.Job{
			Reader: file.Reader{Paths: []string{from}, Format: text.Format{}}, Writer: file.Writer{Dir: to, Format: text.Format{}}, Workers: 4,
		})
		if wrote := len(harvest(t, to)); err != nil || report.Written != int64(c.rows) || wrote != c.wrote || visible(t, from) != visible(t, to) {
			t.Errorf("%s: got %d rows in %d files, %v, want the same %d rows in %d", name, report.Written, wrote, err, c.rows, c.wrote)
		}
	}
}

func TestAFileThatChangesDuringTheRunIsAnError(t *testing.T) {
	for _, changed := range []string{"a\n", "a\nb\nc\n"} {
		dir := plant(t, tree{"f": "a\nb\n"})
		r, err := file.Reader{Paths: []string{dir}, Format: text.Format{}}.StartReader(t.Context(), systemtest.Env())
		must(t, err)
		_, err = r.Schema(t.Context())
		must(t, err)
		must(t, os.WriteFile(dir+"/f", []byte(changed), 0o666))
		_, err = haul.Run(t.Context(), haul.Job{Reader: r, Writer: writer.Discard{}})
		wantError(t, err, dir+"/f", "has changed under the run")
	}
}

func TestSkippedHeadersMustAgreeOnTheOrder(t *testing.T) {
	for second, want := range map[string]string{"b,a\n4,3\n": "its header is", "A,b,c\n3,4,5\n": "1|2 3|4"} {
		r := file.Reader{Paths: []string{plant(t, tree{"1": "a,b\n1,2\n", "2": second})}, Format: csv.Format{SkipHeader: true}, Columns: []file.Column{{Index: 0}, {Index: 1}}}
		if got, _, err := read(t, r); err != nil && !strings.Contains(err.Error(), want) || err == nil && got != want {
			t.Errorf("%q: got %q, %v, want %q", second, got, err, want)
		}
	}
}

package file_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/format/parquet"
	"github.com/rowhaul/haul/format/text"
	"github.com/rowhaul/haul/haultest"
	"github.com/rowhaul/haul/internal/test/testenv"
	"github.com/rowhaul/haul/reader"
	"github.com/rowhaul/haul/writer"
)

var (
	byDT  = []file.Partition{{Name: "dt"}}
	dtAnd = haul.Schema{{Name: "DT"}, {Name: "name"}}
)

func writeByDT(t *testing.T, w file.Writer, records ...haul.Record) (haul.Report, error) {
	t.Helper()
	if w.Format == nil {
		w.Format = text.Format{}
	}
	if w.Partitions == nil {
		w.Partitions = byDT
	}
	return haul.Run(t.Context(), haul.Job{Reader: reader.Memory(dtAnd, records...), Writer: w, Zone: time.FixedZone("", 8*3600)})
}

// byFolder joins the visible files of each folder.
func byFolder(t *testing.T, dir string) tree {
	t.Helper()
	folders := tree{}
	for name, content := range harvest(t, dir) {
		if content != "" && name[0] != '.' {
			folders[path.Dir(name)] += content
		}
	}
	return folders
}

func TestPartitionFoldersAreNamedAsHiveNamesThem(t *testing.T) {
	// As FileUtils.escapePathName of Hive 2.3.9 spells them.
	names := tree{
		" !\"#$%&'()*+,-./": "dt= !%22%23$%25&%27()%2A+,-.%2F",
		":;<=>?@[\\]^_`":    "dt=%3A;<%3D>%3F@%5B%5C%5D%5E_`",
		"{|}~\x7fé\x00\n":   "dt=%7B|}~%7Fé%00%0A",
		"../../up":          "dt=..%2F..%2Fup",
	}
	dir, want, back := t.TempDir(), tree{"dt=__HIVE_DEFAULT_PARTITION__": "null\nempty\n"}, []string{"NULL", "NULL"}
	records := []haul.Record{haul.Row(nil, "null"), haul.Row("", "empty")}
	for value, folder := range names {
		records, want[folder], back = append(records, haul.Row(value, "x")), "x\n", append(back, value)
	}
	report, err := writeByDT(t, file.Writer{Dir: dir}, records...)
	if diff := cmp.Diff(want, byFolder(t, dir)); err != nil || diff != "" || report.Notes["partition values written that read back as NULL"] != 1 {
		t.Error(err, report.Notes, diff)
	}
	slices.Sort(back)
	if got, _, err := read(t, file.Reader{Paths: []string{dir}, Columns: []file.Column{{Name: "dt", Partition: true}}}); err != nil || got != strings.Join(back, " ") {
		t.Errorf("read back %q, %v, want %q", got, err, back)
	}
	_, _, err = read(t, file.Reader{Paths: []string{dir}, Columns: []file.Column{{Name: "hour", Partition: true}}})
	wantError(t, err, "in no folder hour=VALUE")
}

func TestPartitionsTakeAPatternOrAType(t *testing.T) {
	dir, evening := t.TempDir(), time.Date(2024, 1, 31, 20, 0, 0, 0, time.UTC)
	_, err := writeByDT(t, file.Writer{Dir: dir, Names: []string{"at", "name"}, Format: text.Format{Header: true, LocalTime: true}, Partitions: []file.Partition{
		{Name: "Month", From: "at", Pattern: "yyyyMM"}, {Name: "day", From: "at", Type: "date"},
	}}, haul.Row(evening, "a"), haul.Row("2024-01-31 20:00:00", "b"))
	want := tree{
		"month=202402/day=2024-02-01": "at\tname\n2024-02-01 04:00:00\ta\n",
		"month=202401/day=2024-01-31": "at\tname\n2024-01-31 20:00:00\tb\n",
	}
	if diff := cmp.Diff(want, byFolder(t, dir)); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestPyArrowReadsOurPartitions(t *testing.T) {
	const script = `
import sys, pyarrow.dataset
print(pyarrow.dataset.dataset(sys.argv[1], partitioning="hive").to_table().sort_by("name").to_pylist())`
	python, dir := testenv.Get(t, "PYARROW"), t.TempDir()
	_, err := writeByDT(t, file.Writer{Dir: dir, Format: parquet.Format{}, Success: true}, haul.Row("a/b: 5%", "1"), haul.Row(nil, "2"))
	must(t, err)
	got, err := exec.CommandContext(t.Context(), python, "-c", script, dir).CombinedOutput()
	if want := "[{'name': '1', 'dt': 'a/b: 5%'}, {'name': '2', 'dt': None}]\n"; err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestManyPartitionsShareFewOpenFiles(t *testing.T) {
	const rows, days = 60_000, 30
	padding := strings.Repeat("x", 300) // more than fits in memory
	for order, c := range map[string]struct {
		day  func(row int64) int64
		temp string
	}{
		"shuffled": {func(row int64) int64 { return row * 7 % days }, t.TempDir()},
		"sorted":   {func(row int64) int64 { return row / 12_000 }, "/no/such/folder"},
	} {
		dir, want := t.TempDir(), map[string]*strings.Builder{}
		t.Setenv("TMPDIR", c.temp)
		var open, most int
		counting := faulty{before: func(op, _ string) error {
			open += map[string]int{"create": 1, "close": -1}[op]
			most = max(most, open)
			return nil
		}}
		_, err := haul.Run(t.Context(), haul.Job{
			Reader: reader.Generate(dtAnd, rows, func(row int64, r haul.Record) {
				r[0], r[1] = haul.Long(c.day(row)), haul.String(fmt.Sprint(row, padding))
				folder := fmt.Sprint("dt=", c.day(row))
				if want[folder] == nil {
					want[folder] = &strings.Builder{}
				}
				fmt.Fprintln(want[folder], r[1])
			}),
			Writer: file.Writer{FS: counting, Dir: dir, Format: text.Format{}, Partitions: byDT, MaxOpenFiles: 2},
		})
		if entries := len(harvest(t, dir)); err != nil || most != 2 || entries != 2*len(want) {
			t.Errorf("%s: got %v, %d files open at once, and %d files and folders for %d partitions", order, err, most, entries, len(want))
		}
		for folder, got := range byFolder(t, dir) {
			if got != want[folder].String() {
				t.Errorf("%s: %s has other rows than its own, or in another order", order, folder)
			}
		}
		if order == "shuffled" && len(harvest(t, c.temp)) > 0 {
			t.Error("a temporary file is left")
		}
		t.Setenv("TMPDIR", path.Dir(dir))
	}
}

func TestAPartitionThatComesBackGetsASecondFile(t *testing.T) {
	dir := t.TempDir()
	records := slices.Concat([]haul.Record{haul.Row(1, "first")}, slices.Repeat([]haul.Record{haul.Row(2, "x")}, 10_000), []haul.Record{haul.Row(3, "y"), haul.Row(1, "again")})
	_, err := writeByDT(t, file.Writer{Dir: dir, MaxOpenFiles: 2}, records...)
	if files := harvest(t, dir+"/dt=1"); err != nil || len(files) != 2 || visible(t, dir+"/dt=1") != "again first" {
		t.Errorf("got %v, %v", files, err)
	}
}

func TestRowsThatArePutAsideKeepEveryKind(t *testing.T) {
	var columns []haul.Column
	for kind := haul.KindLong; kind <= haul.KindInstant; kind++ {
		columns = append(columns, haul.Column{Name: kind.String(), Kind: kind, Scale: 9})
	}
	table, dir := haultest.Sample(columns...), t.TempDir()
	var records []haul.Record
	for _, dt := range []string{"open", "aside"} {
		for _, record := range table.Records[:min(len(table.Records), 2000)] {
			records = append(records, append(record.Clone(), haul.String(dt)))
		}
	}
	_, err := haul.Run(t.Context(), haul.Job{
		Reader: reader.Memory(append(table.Schema, haul.Column{Name: "dt"}), records...),
		Writer: file.Writer{Dir: dir, Format: text.Format{Collision: text.Escape}, Partitions: byDT, MaxOpenFiles: 1},
	})
	if got := byFolder(t, dir); err != nil || len(got) != 2 || got["dt=open"] != got["dt=aside"] {
		t.Errorf("got %v, or partitions that differ", err)
	}
}

func TestModesConcernOnlyThePartitionsThatGetRows(t *testing.T) {
	for mode, want := range map[file.Mode]string{file.NonConflict: "kept old other", file.Append: "kept new new old other", file.Overwrite: "kept new new other"} {
		dir := plant(t, tree{"dt=1/part__before_00001": "old", "dt=1/theirs": "other", "dt=2/part__before_00001": "kept"})
		_, err := writeByDT(t, file.Writer{Dir: dir, Mode: mode}, haul.Row(1, "new"), haul.Row(3, "new"))
		if got := visible(t, dir); got != want || errors.Is(err, fs.ErrExist) != (mode == file.NonConflict) {
			t.Errorf("mode %d: got %q, %v, want %q", mode, got, err, want)
		}
	}
}

func TestAPartitionedRunIsPublishedWholeOrNotAtAll(t *testing.T) {
	records := []haul.Record{haul.Row(1, "a"), haul.Row(2, "b"), haul.Row(3, "c")}
	synctest.Test(t, func(t *testing.T) {
		for want, system := range map[string]faulty{"old": failing("close", "0_2_", errFault), "a b c": failing("rename", "part__", errFault)} {
			w := file.Writer{FS: system, Dir: plant(t, tree{"dt=1/part__before_00001": "old"}), Mode: file.Overwrite, MaxOpenFiles: 1}
			_, err := writeByDT(t, w, records...)
			wantError(t, err, errFault.Error())
			w.FS = nil
			_, err = writeByDT(t, w) // has no rows, and finishes what was cut off
			if got := harvest(t, w.Dir); err != nil || visible(t, w.Dir) != want || len(got) != 2*len(strings.Fields(want)) {
				t.Errorf("got %v, %v, want %q", got, err, want)
			}
		}
	})
}

func TestBadRowsOfAPartitionAreReportedWhole(t *testing.T) {
	var got []string
	report, err := haul.Run(t.Context(), haul.Job{
		Reader:     reader.Memory(dtAnd, haul.Row(1, "a\nb"), haul.Row(strings.Repeat("/", 85), "long"), haul.Row(2, "c\nd"), haul.Row(2, "fine")),
		Writer:     file.Writer{Dir: t.TempDir(), Format: text.Format{}, Partitions: byDT, MaxOpenFiles: 1},
		ErrorLimit: haul.ErrorLimit{Rows: 3},
		OnReject: func(r haul.Rejection) error {
			got = append(got, fmt.Sprintf("%s %.4q", r.Column, r.Record))
			return nil
		},
	})
	want := []string{`DT ["////" "long"]`, `name ["1" "a\nb"]`, `name ["2" "c\nd"]`}
	if diff := cmp.Diff(want, got); err != nil || diff != "" || report.Written != 1 {
		t.Error(err, report.Written, diff)
	}
}

func TestWrongPartitionsChangeNothing(t *testing.T) {
	dir := plant(t, tree{"flat/part__before_00001": "old", "blocked/dt=1": "a file"})
	before := harvest(t, dir)
	for want, w := range map[string]file.Writer{
		`no column "day" among DT, name`: {Partitions: []file.Partition{{Name: "day"}}},
		"a key is a letter":              {Partitions: []file.Partition{{Name: "../up", From: "dt"}}},
		"named twice":                    {Partitions: []file.Partition{{Name: "dt"}, {Name: "DT"}}},
		"another column has that name":   {Partitions: []file.Partition{{Name: "name", From: "dt"}}},
		"leave no column":                {Partitions: []file.Partition{{Name: "dt"}, {Name: "name"}}},
		"cannot be binary":               {Partitions: []file.Partition{{Name: "dt", Type: "binary"}}},
		"is in no partition":             {Dir: "flat", Mode: file.Overwrite},
		"not a folder":                   {Dir: "blocked"},
	} {
		w.Dir = path.Join(dir, w.Dir)
		_, err := writeByDT(t, w, haul.Row(1, "a"))
		wantError(t, err, want)
	}
	_, err := haul.Run(t.Context(), haul.Job{
		Reader: reader.Generate(dtAnd, 20_000, func(row int64, r haul.Record) { r[0], r[1] = haul.Long(row), haul.String("a") }),
		Writer: file.Writer{Dir: dir, Format: text.Format{}, Partitions: byDT},
	})
	wantError(t, err, "more than 10000 partitions")
	if diff := cmp.Diff(before, harvest(t, dir)); diff != "" {
		t.Error(diff)
	}
}

func TestPartitionsGoThroughSeveralWorkersAndBack(t *testing.T) {
	const rows = 200_000
	dir := t.TempDir()
	job := haul.Job{
		Reader: reader.Generate(dtAnd, rows, func(row int64, r haul.Record) { r[0], r[1] = haul.Long(row%7), haul.Long(row) }),
		Writer: file.Writer{Dir: dir, Format: text.Format{}, Partitions: byDT, Mode: file.Overwrite}, Workers: 3,
	}
	if got := testing.AllocsPerRun(1, func() {
		_, err := haul.Run(t.Context(), job)
		must(t, err)
	}); got > rows/20 {
		t.Errorf("%v allocations for %d rows", got, rows)
	}
	var got writer.Memory
	_, err := haul.Run(t.Context(), haul.Job{Writer: &got, Reader: file.Reader{Paths: []string{dir}, Format: text.Format{}, Columns: []file.Column{
		{Name: "dt", Partition: true, Kind: haul.KindLong}, {Kind: haul.KindLong},
	}}})
	must(t, err)
	seen := map[int64]bool{}
	for _, record := range got.Records() {
		row, _ := record[1].Long()
		seen[row] = true
		if record[0] != haul.Long(row%7) {
			t.Fatalf("row %d is in partition %v", row, record[0])
		}
	}
	if len(seen) != rows || len(got.Records()) != rows {
		t.Errorf("got %d rows, of which %d differ", len(got.Records()), len(seen))
	}
}

func TestAKeyIsUnescapedAndItsExactSpellingWins(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a%2Fb=0", "twin=1", "Twin=2")
	must(t, os.MkdirAll(dir, 0o700))
	must(t, os.WriteFile(filepath.Join(dir, "rows"), []byte("x\n"), 0o600))
	r := file.Reader{Paths: []string{dir}, Format: text.Format{}}
	for _, name := range []string{"a/b", "twin", "Twin"} {
		r.Columns = append(r.Columns, file.Column{Name: name, Partition: true, Kind: haul.KindLong})
	}
	var got writer.Memory
	_, err := haul.Run(t.Context(), haul.Job{Reader: r, Writer: &got})
	must(t, err)
	if rows := fmt.Sprint(got.Records()); rows != fmt.Sprint([]haul.Record{haul.Row(0, 1, 2)}) {
		t.Errorf("got %s", rows)
	}
}

package hadoopio_test

// These tests cover packages seqfile and rcfile, on the files that testdata/Samples.java wrote.

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/format"
	"github.com/rowhaul/haul/format/internal/hadoopio"
	"github.com/rowhaul/haul/format/rcfile"
	"github.com/rowhaul/haul/format/seqfile"
	"github.com/rowhaul/haul/haultest"
	"github.com/rowhaul/haul/internal/test/formattest"
	"github.com/rowhaul/haul/internal/test/systemtest"
)

var samples = strings.Fields(`plain.seq bytes.seq record-default.seq record-snappy.seq block-default.seq block-gzip.seq
	block-snappy.seq block-lz4.seq plain.rc old-header.rc default.rc gzip.rc snappy.rc lz4.rc`)

func load(t testing.TB, name string) (format.Reader, []byte) {
	t.Helper()
	data := formattest.Load(t, filepath.Join("testdata", name))
	if strings.HasSuffix(name, ".rc") {
		return rcfile.Format{}, data
	}
	return seqfile.Format{}, data
}

func sampleRows() (rows []haul.Record) {
	for row := range 120 {
		record := haul.Row(fmt.Sprint(row), fmt.Sprintf("数据 \"%d\"\n", row), "same", "")
		if row%3 == 0 {
			record[1] = haul.String("")
		} else if row%5 == 0 {
			record[1] = haul.Null()
		}
		if row == 7 {
			record[2] = haul.String(strings.Repeat("long ", 300))
		}
		rows = append(rows, record)
	}
	return rows
}

func equal(a, b []haul.Record) bool { return slices.EqualFunc(a, b, slices.Equal) }

func TestReadsWhatHadoopAndHiveWrote(t *testing.T) {
	for _, name := range samples {
		f, data := load(t, name)
		if got := formattest.Records(t, f, data); !equal(got, sampleRows()) {
			t.Errorf("%s: %.200v", name, got)
		}
		var rows formattest.Rows
		systemtest.Must(t, f.Decode(t.Context(), formattest.NewFile(data), format.Request{Columns: []int{0, 2}}, &rows))
		if len(rows.Records) != 120 || !slices.Equal(rows.Records[119], haul.Row("119", "same")) {
			t.Errorf("%s, two columns: %.200v", name, rows.Records)
		}
	}
}

// Hadoop randomised the bzip2 block that holds the long cell of row 7, and no other.
func TestBzip2IsReadUnlessRandomised(t *testing.T) {
	for _, name := range []string{"block-bzip2.seq", "bzip2.rc"} {
		f, data := load(t, name)
		formattest.Refuses(t, f, data, "randomised bzip2")
	}
	_, data := load(t, "bzip2.rc")
	f := rcfile.Format{TextSerDe: true} // the first group cannot be asked
	var rows formattest.Rows
	afterFirstMarker := format.Part{Offset: 1, Length: int64(len(data))}
	systemtest.Must(t, f.Decode(t.Context(), formattest.NewFile(data), format.Request{Part: afterFirstMarker}, &rows))
	if !equal(rows.Records, sampleRows()[50:]) {
		t.Errorf("%.200v", rows.Records)
	}
}

func TestFilesWithNoRows(t *testing.T) {
	for _, name := range []string{"no-rows.seq", "no-rows.rc"} {
		f, data := load(t, name)
		if got := append(formattest.Records(t, f, data), formattest.Records(t, f, nil)...); len(got) > 0 {
			t.Errorf("%s: %v", name, got)
		}
	}
}

func TestAnyCutIntoPartsGivesEachRowOnce(t *testing.T) {
	for _, name := range []string{"plain.seq", "block-snappy.seq", "plain.rc"} {
		f, data := load(t, name)
		file, size, shared := formattest.NewFile(data), int64(len(data)), false
		for cut := int64(1); cut < size; cut += 3 {
			var rows formattest.Rows
			for i, part := range []format.Part{{Length: cut}, {Offset: cut, Length: 1}, {Offset: cut + 1, Length: size}} {
				systemtest.Must(t, f.Decode(t.Context(), file, format.Request{Part: part}, &rows))
				shared = shared || i == 0 && len(rows.Records) == 50
			}
			if len(rows.Records) != 120 || cut%50 == 0 && !equal(rows.Records, sampleRows()) {
				t.Fatalf("%s cut at %d: %d rows", name, cut, len(rows.Records))
			}
		}
		if !shared {
			t.Errorf("%s: no cut fell at the marker after row 50", name)
		}
	}
}

// repeated returns a larger file, with the records of a sample many times over.
func repeated(t testing.TB, data []byte, times int) []byte {
	s, err := hadoopio.Open(t.Context(), formattest.NewFile(data), format.Part{})
	systemtest.Must(t, err)
	return append(slices.Clone(data[:s.Position()]), slices.Repeat(data[s.Position():], times)...)
}

func TestReadersConform(t *testing.T) {
	for _, name := range []string{"block-lz4.seq", "default.rc"} {
		f, data := load(t, name)
		path := filepath.Join(t.TempDir(), name)
		systemtest.Must(t, os.WriteFile(path, repeated(t, data, 50), 0o600))
		haultest.Reader(t, file.Reader{Paths: []string{path}, Format: f}, haultest.Table{Schema: hadoopio.Schema(4), Records: slices.Repeat(sampleRows(), 50)})
	}
}

type counter struct {
	formattest.Rows
	rows int
}

func (c *counter) Emit(haul.Record) error {
	c.rows++
	return nil
}

func TestLargeFileIsDividedAndItsRowsAreNotAllocated(t *testing.T) {
	const times = 4000
	for _, name := range []string{"plain.seq", "plain.rc"} {
		f, data := load(t, name)
		file := formattest.NewFile(repeated(t, data, times))
		parts, err := f.(format.Divider).Divide(t.Context(), file, 3)
		systemtest.Must(t, err)
		var got counter
		allocations := testing.AllocsPerRun(1, func() {
			got.rows = 0
			for _, part := range parts {
				systemtest.Must(t, f.Decode(t.Context(), file, format.Request{Part: part}, &got))
			}
		})
		if len(parts) != 3 || got.rows != 120*times || allocations > float64(got.rows)/10 {
			t.Errorf("%s: %d parts, %d rows, %.0f allocations", name, len(parts), got.rows, allocations)
		}
	}
}

func TestCancelledReadStops(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, name := range []string{"plain.seq", "plain.rc"} {
		f, data := load(t, name)
		if rows, err := formattest.Read(ctx, f, data); !errors.Is(err, context.Canceled) || len(rows.Records) > 0 {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestTextForNull(t *testing.T) {
	_, sequence := load(t, "plain.seq")
	_, columnar := load(t, "plain.rc")
	for _, c := range []struct {
		f    format.Reader
		data []byte
		want haul.Record
	}{
		{seqfile.Format{NoNulls: true}, sequence, haul.Row("5", `\N`, "same", "")},
		{seqfile.Format{Null: new("")}, sequence, haul.Row("5", `\N`, "same", nil)},
		{rcfile.Format{NoNulls: true}, columnar, haul.Row("5", `\N`, "same", "")},
		{rcfile.Format{Null: new("same")}, columnar, haul.Row("5", `\N`, nil, "")},
	} {
		if got := formattest.Records(t, c.f, c.data)[5]; !slices.Equal(got, c.want) {
			t.Errorf("%+v: %v", c.f, got)
		}
	}
}

func TestANarrowerRowWithTheSelectedFieldsEndsTheRead(t *testing.T) {
	for _, values := range [][]string{
		{"a,999", "b,1,000", "c,2,500"},
		{"a,999,x", "b,1,000,x", "c,2,500,x"},
		append(slices.Repeat([]string{"b,1,000"}, 200), "a,999"),
	} {
		for _, ragged := range []bool{false, true} {
			var rows formattest.Rows
			err := seqfile.Format{Delimiter: ",", Ragged: ragged}.Decode(t.Context(), formattest.NewFile(sequenceOf(t, values...)), format.Request{Columns: []int{0, 1}}, &rows)
			if ragged && len(rows.Records) != len(values) || ragged == strings.Contains(fmt.Sprint(err), "cannot be told") {
				t.Errorf("%q, ragged %t: got %d rows, %v", values[0], ragged, len(rows.Records), err)
			}
		}
	}
}

func TestRowsOfAnotherWidth(t *testing.T) {
	data := sequenceOf(t, "title", "a╬b╬c", "", "d╬╬f", "i╬j╬k╬l")
	for ragged, want := range map[bool]string{false: "[[a b] [d ]] 2", true: "[[a b] [d ] [i j]] 1"} {
		var rows formattest.Rows
		f := seqfile.Format{Delimiter: "╬", Ragged: ragged}
		systemtest.Must(t, f.Decode(t.Context(), formattest.NewFile(data), format.Request{Columns: []int{0, 1}}, &rows))
		if got := fmt.Sprint(rows.Records, len(rows.Reasons)); got != want || !strings.Contains(rows.Reasons[0].Error(), "sample, the record at byte 86: it has 1 fields") {
			t.Errorf("ragged %t: %s, %v", ragged, got, rows.Reasons)
		}
	}
	if got := formattest.Records(t, seqfile.Format{}, sequenceOf(t, "", "a")); !equal(got, []haul.Record{haul.Row(""), haul.Row("a")}) {
		t.Errorf("one column: %v", got)
	}
}

package orc

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/format"
	"github.com/rowhaul/haul/internal/test/formattest"
)

func TestPyarrowReadsEveryTypeInEveryCodec(t *testing.T) {
	w, table := everyType()
	table = withinArrow(table)
	for _, record := range table.Records { // pyarrow keeps a char's padding
		if v := &record[table.Schema.Index("char")]; !v.IsNull() {
			*v = haul.String(fmt.Sprintf("%-4s", v))
		}
	}
	args := []string{"read"}
	for i, codec := range codecs {
		w.Compression, w.StripeBytes = codec, int64(i)*150_000
		args = append(args, save(t, encode(t, w, table)))
	}
	sameRows(t, parseRows(t, table.Schema, pyarrow(t, args...)), slices.Repeat(table.Records, len(codecs)))
}

func TestReadsWhatPyarrowWrites(t *testing.T) {
	w, table := everyType()
	table = withinArrow(table)
	w.Columns[table.Schema.Index("char")].Type = "string" // pyarrow would write it back as binary
	dir := t.TempDir()
	pyarrow(t, "rewrite", save(t, encode(t, w, table)), dir)
	paths := must(filepath.Glob(dir + "/*.orc"))
	if len(paths) != 2*len(codecs) {
		t.Fatalf("pyarrow wrote %v", paths)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) { sameRows(t, decode(t, must(os.ReadFile(path))), table.Records) })
	}
}

func TestBoolsWithNullsSurviveRowGroups(t *testing.T) {
	table := oneColumn(haul.KindBool, slices.Repeat(haul.Row(true, nil, false, true, true, nil, false), 3600)...)
	data := encode(t, Format{}, table)
	sameRows(t, decode(t, data), table.Records)
	sameRows(t, parseRows(t, table.Schema, pyarrow(t, "read", save(t, data))), table.Records)
}

func TestFractionsJustBefore1970KeepTheirSecond(t *testing.T) {
	table := oneColumn(haul.KindDateTime)
	for _, text := range []string{
		"1969-12-31 23:59:58.5", "1969-12-31 23:59:59.0005", "1969-12-31 23:59:59.5", "1970-01-01 00:00:00.5",
		"1969-12-31 23:59:59.999", "1960-01-01 00:00:00.001", "2024-01-01 12:00:00",
	} {
		table.Records = append(table.Records, haul.Record{parsed(haul.KindDateTime, text)})
	}
	data := encode(t, Format{}, table)
	sameRows(t, decode(t, data), table.Records)
	path, dir := save(t, data), t.TempDir()
	sameRows(t, parseRows(t, table.Schema, pyarrow(t, "read", path)), table.Records)
	pyarrow(t, "rewrite", path, dir)
	sameRows(t, decode(t, must(os.ReadFile(dir+"/zlib-0.12.orc"))), table.Records)
}

func TestFileWithoutRowsKeepsItsColumns(t *testing.T) {
	w, table := everyType()
	table.Records = nil
	data := encode(t, w, table)
	if got := must(Format{}.Schema(t.Context(), formattest.NewFile(data))).Names(); !slices.Equal(got, table.Schema.Names()) {
		t.Errorf("the columns are %v", got)
	}
	sameRows(t, decode(t, data), nil)
	sameRows(t, parseRows(t, table.Schema, pyarrow(t, "read", save(t, data))), nil)
}

func TestNestedTypesAreReadAsJSON(t *testing.T) {
	path := filepath.Join(t.TempDir(), "nested.orc")
	pyarrow(t, "nested", path)
	want := []haul.Record{
		haul.Row(`["a\n\"\\",null,"数"]`, `{"1":[true],"2":null}`,
			`{"on":"2024-01-02","cost":123456789012345678.90,"say \"x\"":"AP8=","f":"NaN"}`, `{"tag":0,"value":7}`),
		haul.Row(`[]`, `{}`, `{"on":null,"cost":null,"say \"x\"":null,"f":null}`, `{"tag":1,"value":"x"}`),
		haul.Row(nil, nil, nil, `{"tag":0,"value":8}`),
	}
	if got := decode(t, must(os.ReadFile(path))); !slices.EqualFunc(got, want, slices.Equal) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

// comparer checks rows as they come, since one of the examples has two million.
type comparer struct {
	formattest.Rows
	t      *testing.T
	schema haul.Schema
	want   []byte
}

func (c *comparer) Emit(record haul.Record) error {
	line, rest, _ := bytes.Cut(c.want, []byte("\n"))
	sameRows(c.t, []haul.Record{record}, []haul.Record{parseRow(c.t, c.schema, line)})
	c.want = rest
	return nil
}

func TestReadsApacheExamplesAsPyarrowDoes(t *testing.T) {
	dir := os.Getenv("HAUL_ORC_EXAMPLES")
	if dir == "" {
		t.Skip("HAUL_ORC_EXAMPLES does not name a folder of the Apache ORC project's example files")
	}
	paths := must(filepath.Glob(filepath.Join(dir, "*.orc")))
	if len(paths) == 0 {
		t.Fatalf("no ORC files in %s", dir)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			f := formattest.NewFile(must(os.ReadFile(path)))
			schema, err := Format{}.Schema(t.Context(), f)
			if err != nil {
				t.Fatal(err)
			}
			out := comparer{t: t, schema: schema, want: pyarrow(t, "read", path)}
			for _, part := range must(Format{}.Divide(t.Context(), f, 1)) {
				if err := (Format{}).Decode(t.Context(), f, format.Request{Part: part}, &out); err != nil {
					t.Fatal(err)
				}
			}
			if len(out.want) > 0 || len(out.Reasons) > 0 {
				t.Errorf("not read: %.100s; rejected: %v", out.want, out.Reasons)
			}
		})
	}
}

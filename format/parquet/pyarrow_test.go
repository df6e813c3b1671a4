package parquet_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/format/parquet"
	"github.com/rowhaul/haul/haultest"
	"github.com/rowhaul/haul/internal/test/formattest"
	"github.com/rowhaul/haul/internal/test/testenv"
)

// seen is what pyarrow makes of a file.
type seen struct {
	Fields, Codecs, Bounded, Lost []string
	Indexed                       bool
	Groups                        int
	Rows                          [][]*string
}

func witness(t *testing.T, args ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), testenv.Get(t, "PYARROW"), append([]string{"testdata/witness.py"}, args...)...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("pyarrow: %v\n%s", err, &stderr)
	}
	return out
}

func pyarrowSees(t *testing.T, mode string, files ...[]byte) (all []seen) {
	t.Helper()
	args := []string{mode}
	for _, data := range files {
		path := filepath.Join(t.TempDir(), "file.parquet")
		check(t, os.WriteFile(path, data, 0o600))
		args = append(args, path)
	}
	check(t, json.Unmarshal(witness(t, args...), &all))
	return all
}

func parseRows(t *testing.T, schema haul.Schema, rows [][]*string) []haul.Record {
	t.Helper()
	records := make([]haul.Record, len(rows))
	for i, row := range rows {
		records[i] = make(haul.Record, len(row))
		for j, cell := range row {
			if cell == nil {
				continue
			}
			text := []byte(*cell)
			var err error
			if schema[j].Kind == haul.KindBytes {
				text, err = base64.StdEncoding.DecodeString(*cell)
				check(t, err)
			}
			records[i][j], err = haul.Parse(schema[j].Kind, text, nil)
			check(t, err)
		}
	}
	return records
}

func TestReadsWhatPyarrowWrites(t *testing.T) {
	dir := t.TempDir()
	witness(t, "write", dir)
	paths, err := filepath.Glob(filepath.Join(dir, "*.parquet"))
	if len(paths) != 16 {
		t.Fatal(paths, err)
	}
	for _, path := range paths {
		name := strings.TrimSuffix(path, ".parquet")
		t.Run(filepath.Base(name), func(t *testing.T) {
			data := formattest.Load(t, path)
			var rows [][]*string
			check(t, json.Unmarshal(formattest.Load(t, name+".json"), &rows))
			want := parseRows(t, schemaOf(t, parquet.Format{}, data), rows)
			sameRecords(t, formattest.Records(t, parquet.Format{}, data), want)
		})
	}

	var kinds []string
	for _, column := range schemaOf(t, parquet.Format{}, formattest.Load(t, filepath.Join(dir, "plain.parquet"))) {
		kinds = append(kinds, column.Kind.String())
	}
	const want = "bool long long long long decimal double double decimal decimal decimal decimal " +
		"string bytes bytes date time datetime instant datetime string"
	if got := strings.Join(kinds, " "); got != want {
		t.Errorf("the kinds are %s", got)
	}
}

func TestPyarrowReadsEveryCodecAndTimestamp(t *testing.T) {
	table := sample()
	formats := []parquet.Format{
		{}, {Compression: parquet.None}, {Compression: parquet.Gzip}, {Compression: parquet.Brotli},
		{Compression: parquet.Zstd, Timestamps: parquet.Int96Instant}, {Compression: parquet.LZ4, Timestamps: parquet.Int96WallClock},
	}
	codecs := []string{"SNAPPY", "UNCOMPRESSED", "GZIP", "BROTLI", "ZSTD", "LZ4"}
	var files [][]byte
	for _, f := range formats {
		files = append(files, write(t, f, table))
	}
	for i, got := range pyarrowSees(t, "read", files...) {
		if err := table.Diff(parseRows(t, table.Schema, got.Rows)); err != nil {
			t.Errorf("%+v: %v", formats[i], err)
		}
		if len(got.Codecs) != 1 || strings.TrimSuffix(got.Codecs[0], "_RAW") != codecs[i] {
			t.Errorf("%+v: the codecs are %v", formats[i], got.Codecs)
		}
		if isInt96 := slices.Contains(got.Fields, "datetime timestamp[us] INT96"); isInt96 != (formats[i].Timestamps != "") || isInt96 == slices.Contains(got.Bounded, "datetime") {
			t.Errorf("%+v: fields %v, with bounds %v", formats[i], got.Fields, got.Bounded)
		}
	}
}

func TestPushedDownFiltersLoseNoRows(t *testing.T) {
	table := sample()
	// The first rows repeat, so the columns begin with a dictionary and some outgrow it.
	for _, record := range table.Records[:batchRows] {
		copy(record[1:], table.Records[5][1:])
	}
	f := parquet.Format{RowGroupBytes: 100 << 10}
	files := pyarrowSees(t, "filter", write(t, f, sample()), write(t, f, table))
	check(t, table.Diff(parseRows(t, table.Schema, files[1].Rows)))
	for _, got := range files {
		if len(got.Lost) > 0 || got.Groups < 3 || len(got.Bounded) < len(table.Schema)-1 || got.Indexed {
			t.Errorf("lost by %v; %d row groups; bounds for %v; page index %t", got.Lost, got.Groups, got.Bounded, got.Indexed)
		}
	}
}

func TestPyarrowReadsEarlyInt96InRequiredFields(t *testing.T) {
	table := oneColumn(haul.Column{Kind: haul.KindString}, "1969-12-31 23:59:59.5", nil, "1900-01-01 07:00:00")
	for timestamps, want := range map[parquet.Timestamps]string{
		parquet.Int96WallClock: "1969-12-31T23:59:59.500000000 1900-01-01T07:00:00.000000000",
		parquet.Int96Instant:   "1969-12-31T15:59:59.500000000 1899-12-31T23:00:00.000000000",
	} {
		data, reasons := writeIn(t, east, parquet.Format{Columns: []parquet.Column{{Type: "timestamp", NotNull: true}}, Timestamps: timestamps}, table)
		var got []string
		for _, row := range pyarrowSees(t, "read", data)[0].Rows {
			got = append(got, *row[0])
		}
		if strings.Join(got, " ") != want || len(reasons) != 1 || !schemaOf(t, parquet.Format{}, data)[0].NotNull {
			t.Errorf("%s: %v, bad rows %v", timestamps, got, reasons)
		}
	}
}

func TestPyarrowSeesHiveTypes(t *testing.T) {
	cells := []struct{ hive, text, field string }{
		{"tinyint", "-128", "int8 INT32"},
		{"smallint", "32767", "int16 INT32"},
		{"int", "-2147483648", "int32 INT32"},
		{"bigint", "9007199254740993", "int64 INT64"},
		{"float", "0.1", "float FLOAT"},
		{"double", "-0.0", "double DOUBLE"},
		{"boolean", "True", "bool BOOLEAN"},
		{"varchar(2)", "数据", "string BYTE_ARRAY"},
		{"decimal(2,0)", "-99", "decimal128(2, 0) FIXED_LEN_BYTE_ARRAY"},
		{"decimal(17,2)", "99999999999999.99", "decimal128(17, 2) FIXED_LEN_BYTE_ARRAY"},
		{"decimal(19,0)", "-9999999999999999999", "decimal128(19, 0) FIXED_LEN_BYTE_ARRAY"},
		{"date", "0001-01-01", "date32[day] INT32"},
		{"date", "9999-12-31", "date32[day] INT32"},
		{"date", "2024-01-01", "date32[day] INT32"},
		{"timestamp", "2020-04-28T20:46:54.922357000", "timestamp[us] INT64"},
		{"timestamp", "1969-12-31T23:59:59.500000000", "timestamp[us] INT64"},
	}
	var f parquet.Format
	var table haultest.Table
	var record haul.Record
	var want, got []string
	for i, c := range cells {
		name := string(rune('z' - i)) // not in the order of the alphabet
		f.Columns = append(f.Columns, parquet.Column{Name: name, Type: c.hive})
		table.Schema = append(table.Schema, haul.Column{Kind: haul.KindString})
		record = append(record, haul.String(c.text))
		want = append(want, name+" "+c.field+" "+c.text)
	}
	empty, _ := writeIn(t, east, f, table)
	table.Records = []haul.Record{record}
	full, _ := writeIn(t, east, f, table)
	files := pyarrowSees(t, "read", full, empty)
	for i, field := range files[0].Fields {
		got = append(got, field+" "+*files[0].Rows[0][i])
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if !slices.Equal(files[1].Fields, files[0].Fields) || len(files[1].Rows) > 0 {
		t.Errorf("a file with no rows: %+v", files[1])
	}
}

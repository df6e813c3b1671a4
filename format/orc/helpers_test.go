package orc

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/haultest"
	"github.com/rowhaul/haul/internal/test/formattest"
	"github.com/rowhaul/haul/internal/test/testenv"
)

var codecs = []Compression{None, Zlib, Snappy, Zstd, LZ4}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func parsed(kind haul.Kind, text string) haul.Value { return must(haul.Parse(kind, []byte(text), nil)) }

func encodeTo(t testing.TB, out io.Writer, w Format, table haultest.Table) (rejected []error) {
	t.Helper()
	var tally formattest.Rows
	e, err := w.NewEncoder(out, haul.Task{Load: haul.Load{Schema: table.Schema}, Tally: &tally})
	if err == nil {
		err = errors.Join(e.Encode(table.Records), e.Close())
	}
	if err != nil {
		t.Fatal(err)
	}
	return tally.Reasons
}

func encode(t testing.TB, w Format, table haultest.Table) []byte {
	t.Helper()
	var out bytes.Buffer
	if rejected := encodeTo(t, &out, w, table); len(rejected) > 0 {
		t.Fatalf("%d rows were rejected: %v", len(rejected), rejected[0])
	}
	return out.Bytes()
}

func decode(t testing.TB, data []byte) []haul.Record {
	t.Helper()
	return formattest.Records(t, Format{}, data)
}

func save(t testing.TB, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "test.orc")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func sameRows(t testing.TB, got, want []haul.Record) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %d rows, want %d", len(got), len(want))
	}
	for i := range want {
		if len(got[i]) != len(want[i]) {
			t.Fatalf("row %d has %d values, want %d", i, len(got[i]), len(want[i]))
		}
		for j, v := range want[i] {
			if !got[i][j].Equal(v) && !sameJSON(got[i][j], v) {
				t.Fatalf("row %d, column %d: got %s %.200q, want %s %.200q", i, j, got[i][j].Kind(), got[i][j], v.Kind(), v)
			}
		}
	}
}

func sameJSON(a, b haul.Value) bool {
	var x, y any
	return bytes.IndexAny(a.Raw(), "[{") == 0 && json.Unmarshal(a.Raw(), &x) == nil && json.Unmarshal(b.Raw(), &y) == nil && reflect.DeepEqual(x, y)
}

func python(t testing.TB, tool, script string, args ...string) []byte {
	t.Helper()
	var problems bytes.Buffer
	// -I keeps the scripts' own folder out of the import path.
	cmd := exec.CommandContext(t.Context(), testenv.Get(t, tool), append([]string{"-I", filepath.Join("testdata", script)}, args...)...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "TZ=UTC"), &problems
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", script, args, err, &problems)
	}
	return out
}

func pyarrow(t testing.TB, args ...string) []byte {
	t.Helper()
	return python(t, "PYARROW", "arrow.py", args...)
}

// parseRows reads what the scripts print.
func parseRows(t testing.TB, schema haul.Schema, lines []byte) (records []haul.Record) {
	t.Helper()
	for line := range bytes.Lines(lines) {
		records = append(records, parseRow(t, schema, line))
	}
	return records
}

func parseRow(t testing.TB, schema haul.Schema, line []byte) haul.Record {
	var texts []*string
	if err := json.Unmarshal(line, &texts); err != nil || len(texts) != len(schema) {
		t.Fatalf("%d columns in %s: %v", len(schema), line, err)
	}
	record := make(haul.Record, len(schema))
	for i, text := range texts {
		switch {
		case text == nil:
		case schema[i].Kind == haul.KindBytes:
			record[i] = haul.Bytes(must(base64.StdEncoding.DecodeString(*text)))
		default:
			record[i] = parsed(schema[i].Kind, *text)
		}
	}
	return record
}

// everyType has a column of each type, with its extremes, and the writer that declares them.
func everyType() (Format, haultest.Table) {
	table := haultest.Sample(
		haul.Column{Name: "long", Kind: haul.KindLong}, haul.Column{Name: "double", Kind: haul.KindDouble},
		haul.Column{Name: "money", Kind: haul.KindDecimal, Precision: 17, Scale: 2},
		haul.Column{Name: "wide", Kind: haul.KindDecimal, Precision: 38, Scale: 10},
		haul.Column{Name: "whole", Kind: haul.KindDecimal, Precision: 38},
		haul.Column{Name: "text", Kind: haul.KindString}, haul.Column{Name: "bytes", Kind: haul.KindBytes},
		haul.Column{Name: "bool", Kind: haul.KindBool}, haul.Column{Name: "date", Kind: haul.KindDate},
		haul.Column{Name: "datetime", Kind: haul.KindDateTime, Scale: 9}, haul.Column{Name: "instant", Kind: haul.KindInstant, Scale: 9})
	w := Format{Columns: make([]Column, len(table.Schema))}
	declare := func(name, hiveType string, values ...any) {
		cycle := haul.Row(values...)
		w.Columns = append(w.Columns, Column{Type: hiveType})
		table.Schema = append(table.Schema, haul.Column{Name: name, Kind: cycle[0].Kind()})
		for i, record := range table.Records {
			table.Records[i] = append(record, cycle[i%len(cycle)])
		}
	}
	declare("tiny", "tinyint", -128, 127, nil, 0, 0, 0, 0)
	declare("small", "smallint", -32768, 32767, nil)
	declare("int", "int", -1<<31, 1<<31-1, 5)
	declare("float", "float", float32(1.5), nil, float32(2.5), nil, float32(0.1))
	declare("varchar", "varchar(3)", "数据库", "", nil, "a ")
	declare("char", "char(4)", "ab", "", nil, "abcd")
	table.Schema, w.Columns = append(table.Schema, haul.Column{Name: "nothing", Kind: haul.KindString}), append(w.Columns, Column{})
	for i, record := range table.Records {
		table.Records[i] = append(record, haul.Null())
	}
	return w, table
}

// withinArrow drops the times that overflow pyarrow's nanoseconds.
func withinArrow(table haultest.Table) haultest.Table {
	return table.Where(func(v haul.Value) bool {
		moment, _ := v.Time()
		return v.Kind() != haul.KindDateTime && v.Kind() != haul.KindInstant || moment.Year() > 1700 && moment.Year() < 2200
	})
}

func oneColumn(kind haul.Kind, values ...haul.Value) haultest.Table {
	table := haultest.Table{Schema: haul.Schema{{Name: "v", Kind: kind}}}
	for _, v := range values {
		table.Records = append(table.Records, haul.Record{v})
	}
	return table
}

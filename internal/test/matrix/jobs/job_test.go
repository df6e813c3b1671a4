package jobs_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/cli"
	"github.com/rowhaul/haul/datax"
	"github.com/rowhaul/haul/transform"
)

type object = map[string]any

// plugin is a job's reader or writer.
type plugin struct {
	name      string
	parameter object
}

// with returns a copy that has one more key.
func (p plugin) with(key string, value any) plugin {
	p.parameter = maps.Clone(p.parameter)
	p.parameter[key] = value
	return p
}

// withTables returns a copy that has the key in place of its table: in the connection, if it has one.
func (p plugin) withTables(key string, values ...string) plugin {
	connection, ok := p.parameter["connection"].(object)
	if !ok {
		return p.with(key, values)
	}
	return p.with("connection", object{"jdbcUrl": connection["jdbcUrl"], key: values})
}

type job struct {
	reader, writer plugin
	setting        object
	cursor         string
	transformers   []object
	// onRow is called between the reader and the writer. Its error makes a bad row.
	onRow func() error
}

// outcome is what the command did.
type outcome struct {
	failed  bool
	output  string
	report  haul.Report
	rejects string
}

func (o outcome) err() error {
	if o.failed {
		return fmt.Errorf("the job failed: %.1500s", o.output[max(strings.Index(o.output, "haul: "), 0):])
	}
	return nil
}

// run writes the job file, and gives it to the command after the arguments.
func (j job) run(t *testing.T, args ...string) (o outcome) {
	t.Helper()
	content := object{
		"reader": object{"name": j.reader.name, "parameter": j.reader.parameter},
		"writer": object{"name": j.writer.name, "parameter": j.writer.parameter},
	}
	if j.cursor != "" {
		content["incremental"] = object{"column": j.cursor, "overlapIds": 1}
	}
	if j.onRow != nil {
		j.transformers = append(j.transformers, object{"name": "onRow"})
	}
	content["transformer"] = j.transformers
	text, err := json.Marshal(object{"job": object{"setting": j.setting, "content": content}})
	must(t, err)
	dir := t.TempDir()
	file, report, rejects := filepath.Join(dir, "job.json"), filepath.Join(dir, "report"), filepath.Join(dir, "rejects")
	must(t, os.WriteFile(file, bytes.ReplaceAll(text, []byte("$"), []byte(`\u0024`)), 0o600))
	if args[0] == "run" {
		args = append(args, "--report", report, "--rejects", rejects, "--log-level", "warn")
	}

	var output bytes.Buffer
	onRow := func(datax.Param) haul.Transform {
		return transform.Func(func(r haul.Record) (haul.Record, error) { return r, j.onRow() })
	}
	command := cli.Command{Stdout: &output, Stderr: &output, Transformers: map[string]datax.TransformerPlugin{"onRow": onRow}}
	o.failed = command.Run(t.Context(), append(args, file)...) != 0
	o.output = strings.ReplaceAll(output.String(), dir, "") // it has the test's name, and so the words that tests look for
	if text, err := os.ReadFile(report); err == nil {
		must(t, json.Unmarshal(text, &o.report))
	}
	if text, err := os.ReadFile(rejects); err == nil {
		o.rejects = string(text)
	}
	return o
}

// mustRun is run for a job that must succeed.
func (j job) mustRun(t *testing.T, args ...string) outcome {
	t.Helper()
	o := j.run(t, args...)
	must(t, o.err())
	return o
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// table has a column of integers, and then columns of text.
type table struct {
	name    string
	columns []string
	rows    [][]string
	// keyed makes the first column a unique key, in the stores that have such keys.
	keyed bool
	// reversed stores the columns in the opposite order.
	reversed bool
}

// filled returns the table with the rows from first to last. Each text begins with the label, and tells its column and row.
func (tb table) filled(label string, first, last int) table {
	tb.rows = nil
	for n := first; n <= last; n++ {
		row := []string{fmt.Sprint(n)}
		for i := 1; i < len(tb.columns); i++ {
			row = append(row, fmt.Sprintf("%sc%dr%d", label, i, n))
		}
		tb.rows = append(tb.rows, row)
	}
	return tb
}

func (tb table) named(name string) table {
	tb.name = name
	return tb
}

func (tb table) empty() table { return tb.filled("", 1, 0) }

// stored returns the columns, or a row's values, in the order in which the store has them.
func (tb table) stored(items []string) []string {
	items = slices.Clone(items)
	if tb.reversed {
		slices.Reverse(items)
	}
	return items
}

// lines spells each row with the names of its columns, so that no order counts.
func lines(tables ...table) (all []string) {
	for _, tb := range tables {
		for _, row := range tb.rows {
			cells := make([]string, len(row))
			for i, value := range row {
				cells[i] = fmt.Sprintf("%q=%s", tb.columns[i], value)
			}
			slices.Sort(cells)
			all = append(all, strings.Join(cells, "\t"))
		}
	}
	slices.Sort(all)
	return all
}

// compare fails unless the store's table has just the rows of the wanted parts, each value under its own name.
func compare(s store, name string, parts ...table) error {
	got, want := lines(s.read(name)...), lines(parts...)
	if len(got) != len(want) {
		return fmt.Errorf("table %q has %d rows, want %d", name, len(got), len(want))
	}
	for i := range got {
		if got[i] != want[i] {
			gotCells, wantCells := strings.Split(got[i], "\t"), strings.Split(want[i], "\t")
			return fmt.Errorf("table %q has %v, want %v", name, without(gotCells, wantCells), without(wantCells, gotCells))
		}
	}
	return nil
}

func without(items, others []string) []string {
	return filter(items, func(item string) bool { return !slices.Contains(others, item) })
}

func filter(items []string, keep func(string) bool) []string {
	return slices.DeleteFunc(slices.Clone(items), func(item string) bool { return !keep(item) })
}

func each[T any](items []string, change func(string) T) (changed []T) {
	for _, item := range items {
		changed = append(changed, change(item))
	}
	return changed
}

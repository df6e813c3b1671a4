package datax_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rowhaul/haul/internal/test/systemtest"
	"github.com/rowhaul/haul/internal/test/testenv"
)

// writeFolders takes paths and lists of columns. Each file has one row, whose values are their columns' names.
const writeFolders = `
import os, sys, pyarrow, pyarrow.orc, pyarrow.parquet
for line in sys.stdin:
    path, *names = line.split()
    os.makedirs(os.path.dirname(path), exist_ok=True)
    table = pyarrow.table([[name] for name in names], names=names)
    pyarrow.orc.write_table(table, path + ".orc")
    pyarrow.parquet.write_table(table, path + ".parquet")
`

func TestOneOddFileGivesTheSameResultWhereverItIs(t *testing.T) {
	const optional = `"supportAddMiddleColumn": true, `
	cases := []struct{ most, odd, columns, keys, want, refusal string }{
		{most: "id a b", odd: "id x a b", columns: "0 1 2", refusal: `by "name"`},
		{most: "id a b", odd: "id x a b", columns: "0 1", refusal: `by "name"`},
		{most: "id a b", odd: "id b a", columns: "0 1 2", refusal: `by "name"`},
		{most: "id a b", odd: "id b a x", columns: "0 1 2", refusal: `by "name"`},
		{most: "id a b", odd: "id b c", columns: "0 1 2", refusal: `by "name"`},
		{most: "id a b", odd: "id b", columns: "0 1", refusal: `by "name"`},
		{most: "id a b", odd: "id x a b", columns: "0", want: "id"},
		{most: "id a b", odd: "id a c", columns: "0 1 2", want: "id a b; id a c"},
		{most: "id a", odd: "id a b", columns: "0 1 2", want: "id a NULL; id a b"},
		{most: "id a a", odd: "id a a x", columns: "2", want: "a"},
		{most: "id a b", odd: "id x a b", columns: "*", want: "id NULL a b; id x a b"},
		{most: "id a b", odd: "id x a b", columns: "b x", want: "b NULL; b x"},
		{most: "id a b", odd: "id b c", columns: "id b", want: "id b"},
		{most: "id a A", odd: "id a", columns: "*", want: "id a A; id a NULL"},
		{most: "id a b", odd: "id a c", columns: "*", refusal: "supportAddMiddleColumn"},
		{most: "id a b", odd: "id a c", columns: "id c", refusal: "supportAddMiddleColumn"},
		{most: "id a b", odd: "id a c", columns: "b c", keys: optional, want: "NULL c; b NULL"},
		{most: "id a b", odd: "id a c", columns: "id bb", refusal: `"bb" in any file`},
		{most: "id a b", odd: "id a c", columns: "id later", keys: optional, want: "id NULL"},
		{most: "id a b", odd: "_col0 _col1 _col2", columns: "*", want: "_col0 _col1 _col2; id a b"},
		{most: "id a b", odd: "_col0 _col1 _col2", columns: "2 0", want: "_col2 _col0; b id"},
		{most: "id a b", odd: "_col0 _col1 _col2", columns: "b id", keys: optional, want: "_col2 _col0; b id"},
		{most: "id a", odd: "_col0 _col1 _col2", columns: "a", want: "_col1; a"},
		{most: "_col0 _col1", odd: "id a b", columns: "b a", want: "NULL _col1; b a"},
		{most: "_col0 _col1", odd: "id a b", columns: "c", refusal: `"c" in any file`},
		{most: "_col0 _col1", odd: "id a b", columns: "a c", keys: optional, want: "_col1 NULL; a NULL"},
		{most: "_col0 _col1, id b", odd: "id a b", columns: "id b", refusal: "numbered"},
		{most: "_col0 _col1 _col2, id a b", odd: "id b a", columns: "*", refusal: "numbered"},
		{most: "id a, id a b", odd: "id b c d", columns: "id b", want: "id NULL; id b"},
	}
	root, places := t.TempDir(), []int{0, 1, 7, 39}
	var files strings.Builder
	for i, c := range cases {
		most := strings.Split(c.most, ", ")
		for _, place := range places {
			for n := range 40 {
				names := most[n%len(most)]
				if n == place {
					names = c.odd
				}
				fmt.Fprintf(&files, "%s/%d-%d/f%02d %s\n", root, i, place, n, names)
			}
		}
	}
	python := exec.CommandContext(t.Context(), testenv.Get(t, "PYARROW"), "-c", writeFolders)
	python.Stdin = strings.NewReader(files.String())
	if out, err := python.CombinedOutput(); err != nil {
		t.Fatalf("pyarrow: %v\n%s", err, out)
	}

	for i, c := range cases {
		columns := strings.Fields(c.columns)
		for j, column := range columns {
			columns[j] = strconv.Quote(column)
			if _, err := strconv.Atoi(column); err == nil {
				columns[j] = `{"type": "string", "index": ` + column + "}"
			} else if column != "*" {
				columns[j] = `{"type": "string", "name": "` + column + `"}`
			}
		}
		t.Run(fmt.Sprint(c.most, "+", c.odd, ":", c.columns), func(t *testing.T) {
			for _, place := range places {
				for _, fileType := range []string{"orc", "parquet"} {
					got, report, err := readPaths(t, "hdfsreader", fmt.Sprintf(`{%s"defaultFS": "file:///", "fileType": %q, "path": %q, "column": [%s]}`,
						c.keys, fileType, filepath.Join(root, fmt.Sprint(i, "-", place), "*."+fileType), strings.Join(columns, ", ")))
					rows := strings.Split(strings.NewReplacer("[", "", "]", "", `"`, "").Replace(strings.TrimSpace(got)), "\n")
					slices.Sort(rows)
					if got := strings.Join(slices.Compact(rows), "; "); got != c.want || c.refusal == "" && (err != nil || report.Written != 40) {
						t.Errorf("%s, at %d: got %q, %v, want %q", fileType, place, got, err, c.want)
					}
					if c.refusal != "" {
						systemtest.WantError(t, err, c.refusal)
					}
				}
			}
		})
	}
}

package matrix

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rowhaul/haul"
)

// TestManual holds each page's table of types to the matrix. The table's first column lists types with commas
// between them, each as a column's listed name. Its column "Read as" or "Kind" names the kinds that they are read as.
func TestManual(t *testing.T) {
	pages := map[string][]entry{}
	for _, e := range entries {
		if e.page != "" {
			pages[e.page] = append(pages[e.page], e)
		}
	}
	for page, stores := range pages {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			var read []typeRead
			for _, e := range stores {
				read = append(read, typesRead(t, side{e, e.open(t)})...)
			}
			text := must(os.ReadFile(filepath.Join("..", "..", "..", "docs", page)))
			for _, fault := range checkManual(string(text), cmp.Or(stores[0].heading, "Types"), read) {
				t.Error(fault)
			}
		})
	}
}

// typeRead is a type of the matrix, and the kind that haul's reader gives it.
type typeRead struct{ declared, listed, kind string }

func typesRead(t *testing.T, from side) (read []typeRead) {
	anyWriter := plugin{Name: "streamwriter", Parameter: map[string]any{}}
	for _, s := range loadSources(t, from) {
		schema, _, err := haul.Describe(t.Context(), loadJob(t, from.reader(s.table), anyWriter).Streams[0].Reader)
		if err != nil {
			t.Fatal(err)
		}
		for i, c := range s.table.columns[1:] {
			if c.listed != "" { // or the job gives it its kind
				read = append(read, typeRead{c.declared, c.listed, schema[i+1].Kind.String()})
			}
		}
	}
	return read
}

var kindPattern = regexp.MustCompile(`\b(long|double|decimal|string|bytes|bool|date|time|datetime|instant|own)\b`)

func checkManual(page, heading string, read []typeRead) (faults []string) {
	listed := manualKinds(page, heading)
	for _, r := range read {
		kinds, found := listed[strings.ToLower(r.listed)]
		switch {
		case !found:
			faults = append(faults, "the manual does not list "+r.declared+" as "+r.listed)
		case r.kind != "null" && !slices.Contains(kinds, r.kind), r.kind == "null" && !slices.Contains(kinds, "own") && !allOpen(read):
			faults = append(faults, r.declared+" is read as "+r.kind+", and the manual says "+strings.Join(kinds, " or "))
		}
	}
	for name := range listed {
		if !slices.ContainsFunc(read, func(r typeRead) bool { return strings.EqualFold(r.listed, name) }) {
			faults = append(faults, "the matrix lacks "+name)
		}
	}
	slices.Sort(faults)
	return slices.Compact(faults)
}

// allOpen is true of a store that has no schema.
func allOpen(read []typeRead) bool {
	return !slices.ContainsFunc(read, func(r typeRead) bool { return r.kind != "null" })
}

// manualKinds returns the kinds of each type in the first table under a heading. If a row has as many kinds
// as types and nothing else, they go in order.
func manualKinds(page, heading string) map[string][]string {
	_, section, _ := strings.Cut(page, "# "+heading+"\n")
	_, section, _ = strings.Cut(section, "\n| ")
	section, _, _ = strings.Cut(section, "\n\n")
	lines := strings.Split(strings.ReplaceAll("| "+section, "`", ""), "\n")
	kindAt := slices.IndexFunc(strings.Split(lines[0], "|"), func(title string) bool { return title == " Read as " || title == " Kind " })
	listed := map[string][]string{}
	for _, line := range lines[min(2, len(lines)):] {
		cells := strings.Split(line, "|")
		names, kinds := strings.Split(strings.TrimSpace(cells[1]), ", "), kindPattern.FindAllString(cells[kindAt], -1)
		for i, name := range names {
			listed[strings.ToLower(name)] = kinds
			if len(kinds) == len(names) && strings.Join(kinds, ", ") == strings.TrimSpace(cells[kindAt]) {
				listed[strings.ToLower(name)] = kinds[i : i+1]
			}
		}
	}
	return listed
}

func TestAWrongManualIsFound(t *testing.T) {
	const page = "## Types\n\n| Column | Read as |\n|---|---|\n| `A`, `B` | long, double |\n| C | string |\n\nText.\n"
	got := checkManual(page, "Types", []typeRead{{"A(1)", "A", "long"}, {"B", "B", "long"}, {"D", "D", "bytes"}})
	want := []string{"B is read as long, and the manual says double", "the manual does not list D as D", "the matrix lacks c"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

package matrix

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/datax"
)

var (
	seed   = flag.Uint64("seed", 1, "the seed of the random values")
	random = flag.Int("random", 3, "how many random values each type gets")
	only   = flag.String("types", "", "a regular expression for the source types to test")
)

func TestMain(m *testing.M) {
	time.Local = hostZone
	os.Exit(m.Run())
}

// tableWidth is as much as MySQL's rows allow, since a job costs more than its cells.
const tableWidth = 150

// side is a store that is open.
type side struct {
	entry
	store
}

// source is a table in which each row tests one cell, since a bad cell takes its whole row with it.
type source struct {
	side
	table *table
	cells []cell // by id
}

type cell struct {
	column string
	value  value
}

var tables, checked atomic.Int64

func tableName(prefix string) string { return prefix + strconv.FormatInt(tables.Add(1), 10) }

func TestMatrix(t *testing.T) {
	t.Cleanup(func() { t.Logf("%d cells were checked, with seed %d", checked.Load(), *seed) })
	for _, from := range entries {
		if from.writeOnly {
			continue
		}
		t.Run(from.name, func(t *testing.T) {
			t.Parallel()
			sources := loadSources(t, side{from, from.open(t)})
			for _, to := range entries {
				if to.readOnly || !from.pairsWith(to) || !to.pairsWith(from) {
					continue
				}
				t.Run(to.name, func(t *testing.T) {
					t.Parallel()
					target := side{to, to.open(t)}
					for _, s := range sources {
						for _, fault := range s.copyToEach(t, target) {
							t.Error(fault)
						}
					}
				})
			}
		})
	}
}

// loadSources fills tables with all the store's types.
func loadSources(t *testing.T, from side) (sources []*source) {
	wanted := regexp.MustCompile(*only)
	types := slices.DeleteFunc(slices.Clone(from.types()), func(c *column) bool { return !wanted.MatchString(c.declared) })
	for _, c := range types {
		if c.unique {
			sources = append(sources, loadSource(t, from, []*column{c}))
		}
	}
	types = slices.DeleteFunc(types, func(c *column) bool { return c.unique })
	for some := range slices.Chunk(types, tableWidth) {
		sources = append(sources, loadSource(t, from, some))
	}
	return sources
}

func keyColumn() *column {
	key := integerColumn("", 32, false)
	key.name, key.notNull = "id", true
	return key
}

func loadSource(t *testing.T, from side, types []*column) *source {
	s := &source{side: from, table: &table{name: tableName("s"), columns: []*column{keyColumn()}}}
	for i, c := range types {
		s.table.columns = append(s.table.columns, c.with(func(c *column) { c.name, c.store = fmt.Sprintf("c%03d", i+1), from.name }))
	}
	var rows [][]value
	var places []int
	r := rand.New(rand.NewPCG(*seed, 0))
	for place, c := range s.table.columns {
		if place == 0 {
			continue
		}
		for _, v := range c.samples(r, *random) {
			row := make([]value, len(s.table.columns))
			for i, other := range s.table.columns {
				row[i] = other.blank()
			}
			row[0], row[place] = integerOf(int64(len(rows))), v
			rows, places = append(rows, row), append(places, place)
		}
	}
	from.create(t, s.table)
	from.load(t, s.table, rows)

	// What the store shows is the truth. It has to be what was meant, or an edge would go untested.
	held := from.read(t, s.table)
	if len(held) != len(rows) {
		t.Fatalf("%d rows were loaded, and %d read", len(rows), len(held))
	}
	s.cells = make([]cell, len(rows))
	for _, row := range held {
		id := row[0].exact.Num().Int64()
		c, meant, got := s.table.columns[places[id]], rows[id][places[id]], row[places[id]]
		if !meant.hasLiteral() && !(crossing{&column{}, c}).exact(meant, got) {
			t.Errorf("the test is wrong: %s was loaded with %v, and holds %v", c.declared, meant, got)
		}
		s.cells[id] = cell{c.name, got}
	}
	return s
}

// targetsOf returns the types that a column is copied to.
func targetsOf(from *column, to side) []*column {
	var targets []*column
	if from.store == to.name && !from.readOnly {
		targets = append(targets, from)
	}
	pickedFor := from
	if from.parsedAs != nil {
		pickedFor = from.parsedAs
	}
	for _, c := range to.targets(pickedFor) {
		if !slices.ContainsFunc(targets, func(other *column) bool { return other.declared == c.declared }) {
			targets = append(targets, c)
		}
	}
	if from.spelling {
		return targets[:min(1, len(targets))]
	}
	return targets
}

// copyToEach runs a job for the first target of each column, one for the second, and so on.
func (s *source) copyToEach(t *testing.T, to side) (faults []string) {
	var rounds [][]crossing
	for _, from := range s.table.columns[1:] {
		for i, target := range targetsOf(from, to) {
			if i == len(rounds) {
				rounds = append(rounds, nil)
			}
			rounds[i] = append(rounds[i], crossing{from, target.with(func(c *column) { c.name, c.store = from.name, to.name })})
		}
	}
	for _, round := range rounds {
		faults = append(faults, s.copy(t, to, round, false)...)
	}
	if _, ok := to.store.(creator); ok {
		var all []crossing
		for _, from := range s.table.columns[1:] {
			all = append(all, crossing{from, from})
		}
		faults = append(faults, s.copy(t, to, all, true)...)
	}
	return faults
}

// outcome is what a job did.
type outcome struct {
	err    error
	report haul.Report
	// rejections are by the name of their column.
	rejections map[string][]haul.Rejection
}

// copy runs one job and returns its faults.
func (s *source) copy(t *testing.T, to side, crossings []crossing, create bool) (faults []string) {
	if len(crossings) == 0 {
		return nil
	}
	from := &table{name: s.table.name, columns: []*column{s.table.columns[0]}}
	target := &table{name: tableName("t"), columns: []*column{keyColumn()}, missing: create, source: from}
	for _, x := range crossings {
		from.columns, target.columns = append(from.columns, x.from), append(target.columns, x.to)
	}
	if !create {
		to.create(t, target)
	}
	result := run(t, s.reader(from), to.writer(target), target, !to.cannotVerify)

	if result.err != nil && !result.report.Streams[0].Published && !errors.Is(result.err, haul.ErrMismatch) {
		at := slices.IndexFunc(crossings, func(x crossing) bool { return strings.Contains(result.err.Error(), x.from.name) })
		if at < 0 || result.report.Read > 0 {
			return s.isolate(t, to, crossings, create, result.err)
		}
		// A refusal up front is in order if the column could take none of the values.
		x := crossings[at]
		if create && !x.from.untyped || !create && slices.ContainsFunc(s.cells, func(c cell) bool { return c.column == x.from.name && c.value.family != null && x.mustArrive(c.value) }) {
			faults = append(faults, fmt.Sprintf("%v: refused: %v", x, result.err))
		}
		return append(faults, s.copy(t, to, slices.Delete(slices.Clone(crossings), at, at+1), create)...)
	}
	if create {
		made := to.store.(creator).describe(t, target)
		crossings = slices.Clone(crossings)
		for i := range crossings {
			crossings[i].to = made[i+1].with(func(c *column) { c.name, c.store = crossings[i].from.name, to.name })
			target.columns[i+1] = crossings[i].to
		}
	}
	faults = s.judge(crossings, to.read(t, target), result.rejections)
	if result.err != nil && (len(faults) == 0 || !result.report.Streams[0].Published) {
		// Rows may be missing because the job failed, but a wrong one counts. It may not show in a smaller job.
		faults = slices.DeleteFunc(faults, func(fault string) bool { return !strings.Contains(fault, ": WRONG: ") })
		return append(faults, s.isolate(t, to, crossings, create, result.err)...)
	}
	return faults
}

// isolate finds the columns that make a job fail.
func (s *source) isolate(t *testing.T, to side, crossings []crossing, create bool, err error) []string {
	if len(crossings) == 1 {
		return []string{fmt.Sprintf("%v (created: %v): the job failed: %v", crossings[0], create, err)}
	}
	half := len(crossings) / 2
	if faults := append(s.copy(t, to, crossings[:half], create), s.copy(t, to, crossings[half:], create)...); len(faults) > 0 {
		return faults
	}
	return []string{fmt.Sprintf("%v and %d more together: the job failed: %v", crossings[0], len(crossings)-1, err)}
}

func (x crossing) String() string { return x.from.declared + " -> " + x.to.declared }

func loadJob(t *testing.T, reader, writer plugin) haul.Job {
	t.Helper()
	text := must(json.Marshal(map[string]any{
		"common": map[string]any{"column": map[string]any{"timeZone": jobZone.String()}},
		"job": map[string]any{
			"setting": map[string]any{"errorLimit": map[string]any{"record": 1 << 30}},
			"content": []any{map[string]any{"reader": reader, "writer": writer}},
		},
	}))
	file, err := datax.Parse("job.json", text, datax.Options{})
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	file.Job.Logger = slog.New(slog.DiscardHandler)
	for _, p := range []plugin{reader, writer} {
		if p.edit != nil {
			p.edit(&file.Job)
		}
	}
	return file.Job
}

func run(t *testing.T, reader, writer plugin, target *table, verify bool) outcome {
	names := map[string]string{}
	for i, c := range target.columns {
		for _, p := range []plugin{reader, writer} {
			if p.columnName != nil {
				names[p.columnName(i)] = c.name
			}
		}
		names[c.name] = c.name
	}
	var mu sync.Mutex
	result := outcome{rejections: map[string][]haul.Rejection{}}
	job := loadJob(t, reader, writer)
	job.Verify = verify
	job.OnReject = func(r haul.Rejection) error {
		mu.Lock()
		defer mu.Unlock()
		result.rejections[names[r.Column]] = append(result.rejections[names[r.Column]], r)
		return nil
	}
	result.report, result.err = haul.Run(t.Context(), job)
	if len(result.report.Streams) == 0 {
		result.report.Streams = make([]haul.StreamReport, 1)
	}
	return result
}

// judge compares a target's rows with the source's cells. It gives the first fault of each sort for each column.
func (s *source) judge(crossings []crossing, rows [][]value, rejections map[string][]haul.Rejection) (faults []string) {
	reported := map[string]bool{}
	fault := func(x crossing, sort, format string, args ...any) {
		if key := x.from.name + sort; !reported[key] {
			reported[key] = true
			faults = append(faults, fmt.Sprintf("%v: %s: %.400s", x, sort, fmt.Sprintf(format, args...)))
		}
	}
	byID := make([][]value, len(s.cells))
	for _, row := range rows {
		id := row[0].exact.Num().Int64()
		if byID[id] != nil {
			faults = append(faults, fmt.Sprintf("row %d is there twice", id))
		}
		byID[id] = row
	}
	reasons := map[string]haul.Rejection{}
	for _, some := range rejections {
		for _, r := range some {
			if len(r.Record) > 0 {
				reasons[r.Record[0].String()] = r
			}
		}
	}

	missing := map[string]int{}
	for id, c := range s.cells {
		at := slices.IndexFunc(crossings, func(x crossing) bool { return x.from.name == c.column })
		if at >= 0 {
			checked.Add(1)
		}
		rejection := reasons[strconv.Itoa(id)]
		switch {
		case byID[id] == nil && at < 0:
			fault(crossings[0], "BLANK ROW LOST", "%s: %s", rejection.Column, rejection.Reason)
		case byID[id] == nil:
			missing[c.column]++
			if crossings[at].mustArrive(c.value) {
				fault(crossings[at], "REJECTED", "%.80v: %s", c.value, rejection.Reason)
			} else if rejection.Reason != "" && rejection.Column == "" {
				fault(crossings[at], "NO COLUMN NAMED", "%.80v: %s", c.value, rejection.Reason)
			}
		default:
			for i, x := range crossings {
				want := x.from.blank()
				if i == at {
					want = c.value
				}
				got := byID[id][i+1]
				if (want.family != null || got.family != null) && !x.exact(want, got) && (i == at || !blankArray(want, got)) {
					fault(x, "WRONG", "%.150v became %.150v", want, got)
				}
			}
		}
	}
	for _, x := range crossings {
		if name := x.from.name; missing[name] != len(rejections[name]) && !reported[name+"NO COLUMN NAMED"] {
			fault(x, "UNACCOUNTED", "%d rows are missing, and %d bad rows name the column", missing[name], len(rejections[name]))
		}
	}
	return faults
}

// blankArray accepts PostgreSQL's spelling of the empty array, which a blank does not carry as a loaded value does.
func blankArray(want, got value) bool { return want.family == array && got.text == "{}" }

package datax

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/jobjson"
	"github.com/rowhaul/haul/internal/test/systemtest"
)

// compatibility is what docs/compatibility.md says: the status of each plugin, and of each of its parameters.
type compatibility struct {
	plugins    map[string]string
	parameters map[string]map[string]string
}

var (
	codeSpan   = regexp.MustCompile("`([^`]+)`")
	pluginName = regexp.MustCompile(`^\w+(reader|writer)$`)
)

// readCompatibility takes a table's rows for all the plugins that its heading names.
func readCompatibility(t *testing.T) compatibility {
	t.Helper()
	text, err := os.ReadFile("../docs/compatibility.md")
	systemtest.Must(t, err)
	page := compatibility{map[string]string{}, map[string]map[string]string{}}
	var tables []map[string]string
	for line := range strings.Lines(string(text)) {
		cells := strings.Split(line, "|")
		switch {
		case line == "## Plugins\n":
			tables = []map[string]string{page.plugins}
		case line[0] == '#':
			tables = nil
			for _, name := range strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" ,\n", r) }) {
				if pluginName.MatchString(name) {
					if page.parameters[name] == nil {
						page.parameters[name] = map[string]string{}
					}
					tables = append(tables, page.parameters[name])
				}
			}
		case line[0] == '|':
			for _, name := range codeSpan.FindAllStringSubmatch(cells[1], -1) {
				for _, table := range tables {
					if _, twice := table[name[1]]; twice {
						t.Errorf("%s is listed twice", name[1])
					}
					table[name[1]] = strings.TrimSpace(cells[2])
				}
			}
		}
	}
	return page
}

func TestCompatibilityPageListsEveryPlugin(t *testing.T) {
	page := readCompatibility(t)
	registered := slices.Concat(slices.Collect(maps.Keys(builtinReaders())), slices.Collect(maps.Keys(builtinWriters())), slices.Collect(maps.Keys(builtinTransformers())))
	for _, name := range registered {
		if page.plugins[name] == "" {
			t.Errorf("%s is not listed", name)
		}
	}
	for name, status := range page.plugins {
		if !slices.Contains([]string{"Supported", "Added", "Refused"}, status) {
			t.Errorf("%s has the status %q", name, status)
		}
		_, _, err := loadPlugin(name, object{})
		refused := err != nil && (strings.Contains(err.Error(), fmt.Sprintf("has no plugin %q", name)) || strings.Contains(err.Error(), "not supported"))
		if refused != (status == "Refused") || refused && strings.Contains(err.Error(), "did you mean") {
			t.Errorf("%s is listed as %s, and loading it gives %v", name, status, err)
		}
	}
}

func TestCompatibilityPageListsEveryParameter(t *testing.T) {
	page := readCompatibility(t)
	for _, plugin := range slices.Concat(slices.Collect(maps.Keys(builtinReaders())), slices.Collect(maps.Keys(builtinWriters()))) {
		if strings.HasPrefix(plugin, "rdbms") { // these become one of the others
			continue
		}
		t.Run(plugin, func(t *testing.T) {
			listed := page.parameters[plugin]
			takers := map[string][]object{} // the variants that ask for each key
			for _, variant := range variants(t, plugin) {
				_, asked, err := loadPlugin(plugin, variant)
				systemtest.Must(t, err)
				for _, key := range asked {
					takers[key] = append(takers[key], variant)
				}
			}
			for key := range takers {
				if listed[key] == "" {
					t.Errorf("%s is not listed in docs/compatibility.md", key)
				}
			}
			for key, status := range listed {
				if got := behaviour(plugin, key, takers[key], variants(t, plugin)[0]); !slices.Contains(statuses[got], status) {
					t.Errorf("%s is listed as %s, but it %s", key, status, got)
				}
			}
		})
	}
}

// statuses gives what the page may say of a parameter that behaves in each way.
var statuses = map[string][]string{
	"changes the connector": {"Supported", "Different", "Added"},
	"changes nothing":       {"No effect"},
	"is refused":            {"Refused"},
	"is not asked for":      {"Warning"},
}

// behaviour sets the key to its sample in each variant, and says what comes of it.
func behaviour(plugin, key string, variants []object, template object) string {
	if len(variants) == 0 {
		if _, _, err := loadPlugin(plugin, merged(template, sample(plugin, key))); err != nil {
			return "is refused"
		}
		return "is not asked for"
	}
	var faults []error
	for _, variant := range variants {
		before, _, _ := loadPlugin(plugin, variant)
		after, _, err := loadPlugin(plugin, merged(variant, sample(plugin, key)))
		if err != nil {
			faults = append(faults, err)
		} else if !cmp.Equal(before, after, everyField, noFunctions) || slices.Contains(heldInFunctions, key) {
			return "changes the connector"
		}
	}
	switch {
	case len(faults) < len(variants):
		return "changes nothing"
	case strings.Contains(faults[0].Error(), "not supported"), strings.Contains(faults[0].Error(), "remove it"):
		return "is refused"
	}
	return fmt.Sprint("fails with its sample: ", faults[0])
}

var (
	everyField  = cmp.Exporter(func(reflect.Type) bool { return true })
	noFunctions = cmp.FilterPath(func(p cmp.Path) bool { return p.Last().Type() != nil && p.Last().Type().Kind() == reflect.Func }, cmp.Ignore())

	heldInFunctions = []string{"partitionColumnMapping"}
)

// loadPlugin returns a job's stream with this plugin in it, and the keys that the plugin asked for.
func loadPlugin(name string, parameter object) (_ haul.Stream, asked []string, _ error) {
	entry := object{
		"reader": object{"name": "streamreader", "parameter": object{"sliceRecordCount": 1, "column": object{"value": "v"}}},
		"writer": object{"name": "streamwriter", "parameter": object{"path": "out", "fileName": "@table"}},
	}
	role := "transformer"
	if match := pluginName.FindStringSubmatch(name); match != nil {
		role = match[1]
	}
	entry[role] = object{"name": name, "parameter": parameter}
	text, err := json.Marshal(object{"job": object{"content": entry}})
	if err != nil {
		return haul.Stream{}, nil, err
	}
	doc, err := jobjson.Parse(string(text), nil, nil)
	if err != nil {
		return haul.Stream{}, nil, err
	}
	l := newLoader("job.json", doc, Options{Stdout: io.Discard})
	stream := l.file(Param{loader: l, node: doc.Root, near: doc.Root}).Job.Streams[0]
	for node, keys := range l.asked {
		prefix, ok := map[string]string{"": "", ".connection[0]": "connection[]."}[strings.TrimPrefix(node.Path(), "job.content."+role+".parameter")]
		for _, key := range keys {
			if ok && node != doc.Root && key != "" {
				asked = append(asked, prefix+key)
			}
		}
	}
	_, err = l.finish()
	return stream, slices.Compact(slices.Sorted(slices.Values(asked))), err
}

func TestEveryPairOfTemplatesLoadsStrictly(t *testing.T) {
	for reader := range builtinReaders() {
		for writer := range builtinWriters() {
			text, err := Template(reader, writer)
			if err == nil {
				_, err = Parse("job.json", text, Options{Strict: true})
			}
			if err != nil {
				t.Errorf("%s to %s: %v", reader, writer, err)
			}
		}
	}
}

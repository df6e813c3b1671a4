package project_test

import (
	"bytes"
	"fmt"
	"go/doc"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"

	"github.com/rowhaul/haul/cli"
	"github.com/rowhaul/haul/datax"
)

func pages(t *testing.T) []string {
	t.Helper()
	readmes, err := filepath.Glob(root + "/README*.md")
	must(t, err)
	docs, err := filepath.Glob(root + "/docs/*.md")
	must(t, err)
	return append(readmes, docs...)
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

type block struct{ place, text string }

var fenced = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")

func blocks(t *testing.T, language string) (found []block) {
	t.Helper()
	for _, page := range pages(t) {
		text := read(t, page)
		for _, at := range fenced.FindAllStringSubmatchIndex(text, -1) {
			if text[at[2]:at[3]] == language {
				found = append(found, block{fmt.Sprintf("%s:%d", page, strings.Count(text[:at[4]], "\n")+1), text[at[4]:at[5]]})
			}
		}
	}
	if len(found) == 0 {
		t.Fatalf("the manual has no %s", language)
	}
	return found
}

// A part of a job is loaded inside the job that its first key selects.
var jobAround = map[string]string{
	"job":         `{%s}`,
	"common":      `{"job": {"content": [{"reader": {"name": "mysqlreader", "parameter": {` + table + `}}, ` + printer + `%s}]}}`,
	"gate":        `{"job": {"content": [{"reader": {"name": "mysqlreader", "parameter": {` + table + `, %s}}, ` + printer + `}]}}`,
	"incremental": `{"job": {"content": [{"reader": {"name": "mysqlreader", "parameter": {` + table + `}}, ` + printer + `, %s}]}}`,
	"transformer": `{"job": {"content": [{"reader": {"name": "mysqlreader", "parameter": {` + table + `}}, ` + printer + `, %s}]}}`,
}

const (
	table   = `"username": "u", "password": "p", "column": ["*"], "connection": [{"jdbcUrl": ["jdbc:mysql://127.0.0.1/shop"], "table": ["t"]}]`
	printer = `"writer": {"name": "streamwriter"}`
)

func TestJobsInTheManualLoad(t *testing.T) {
	for _, b := range blocks(t, "json") {
		part := strings.TrimSpace(b.text)
		if part[0] == '{' {
			part = part[1 : len(part)-1]
		}
		first := strings.Split(part, `"`)[1]
		around, ok := jobAround[first]
		if !ok {
			t.Errorf("%s: no job is known to hold this", b.place)
			continue
		}
		options := datax.Options{
			Strict: true, Vars: map[string]string{"dt": "2025-01-15"}, LookupEnv: func(name string) (string, bool) { return "set", name == "DB_PASSWORD" },
		}
		if first == "common" { // a site's settings
			options.Core, part = filepath.Join(t.TempDir(), "core.json"), ""
			must(t, os.WriteFile(options.Core, []byte(b.text), 0o600))
		}
		_, err := datax.Parse(b.place, fmt.Appendf(nil, around, part), options)
		if err != nil {
			t.Error(err)
		}
	}
}

func TestCommandsInTheManualAreAccepted(t *testing.T) {
	for _, b := range append(blocks(t, "sh"), blocks(t, "ini")...) {
		for _, match := range regexp.MustCompile(`(?m)(?:^|[ /(])haul ([a-z](?:'[^'\n]*'|[^#>)\n])*)`).FindAllStringSubmatch(b.text, -1) {
			args, err := shellquote.Split(match[1])
			must(t, err)
			var output bytes.Buffer
			// Asking for help parses the command line, and runs nothing.
			if code := (cli.Command{Stdout: &output, Stderr: &output}).Run(t.Context(), append(args, "--help")...); code != 0 {
				t.Errorf("%s: haul %s: %s", b.place, match[1], &output)
			}
		}
	}
}

func TestLinksInTheManualLeadSomewhere(t *testing.T) {
	link, heading, dropped := regexp.MustCompile(`\]\(([^):]+)\)`), regexp.MustCompile(`(?m)^#+ (.*)`), regexp.MustCompile(`[^\pL\pN _-]`)
	linked := map[string]bool{}
	for _, page := range pages(t) {
		for _, match := range link.FindAllStringSubmatch(fenced.ReplaceAllString(read(t, page), ""), -1) {
			name, anchor, _ := strings.Cut(match[1], "#")
			target := page
			if name != "" {
				target = filepath.Join(filepath.Dir(page), name)
			}
			linked[target] = linked[target] || filepath.Base(page) == "README.md"
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(read(t, target), -1), func(h []string) bool {
				return strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == anchor
			}) {
				t.Errorf("%s: no heading for %s", page, match[1])
			}
		}
	}
	for _, page := range pages(t) {
		if !linked[page] && filepath.Base(page) != "README.md" {
			t.Errorf("the README does not lead to %s", page)
		}
	}
}

func TestEveryPackageHasAnOverviewAndAnExampleThatRuns(t *testing.T) {
	for _, p := range packages(t) {
		if !p.public() {
			continue
		}
		if !strings.HasPrefix(p.Doc, "Package "+p.Name) {
			t.Errorf("%s has no overview", p.short())
		}
		names, err := filepath.Glob(filepath.Join(p.Dir, "*_test.go"))
		must(t, err)
		runs := false
		for _, name := range names {
			file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
			must(t, err)
			runs = runs || slices.ContainsFunc(doc.Examples(file), func(e *doc.Example) bool { return e.Output != "" })
			// An example that needs a server has no output comment, and a test runs it there.
			runs = runs || strings.Contains(read(t, name), "testenv.RunExample(")
		}
		if !runs {
			t.Errorf("%s has no example that runs", p.short())
		}
	}
}

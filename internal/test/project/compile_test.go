package project_test

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// given is what a snippet may use without declaring it.
const given = `
var (
	ctx context.Context
	err error
	dsn, uri, dir, nameNode, replicaDSN, shop, reports, endpoint, id, key, password string
	db *sql.DB
	signer ssh.Signer
	job haul.Job
	source haul.Reader
	target haul.Writer
	cluster hdfs.Cluster
	c client.Client
	t *testing.T
)`

var outsideImports = []string{
	"context", "database/sql", "errors", "fmt", "log", "log/slog", "os", "strings", "testing", "time", "golang.org/x/crypto/ssh",
	"github.com/prometheus/client_golang/prometheus", "go.temporal.io/sdk/client", "go.temporal.io/sdk/worker",
}

func TestGoInTheManualCompiles(t *testing.T) {
	c := newCompiler(t)
	for _, b := range blocks(t, "go") {
		c.check(b)
	}
}

func TestGoOfTheLastReleaseStillCompiles(t *testing.T) {
	folders := map[string][]block{}
	for _, file := range strings.Split(read(t, root+"/api/released.txt"), "\n-- ")[1:] {
		name, text, _ := strings.Cut(file, " --\n")
		folder := name
		if strings.HasSuffix(name, ".go") {
			folder = path.Dir(name) + strings.SplitAfter(regexp.MustCompile(`(?m)^package \w+`).FindString(text), " ")[1]
		}
		folders[folder] = append(folders[folder], block{name + ":1", text + "\n"})
	}
	if len(folders) < 50 {
		t.Fatalf("only %d snippets and examples were found", len(folders))
	}
	c := newCompiler(t)
	for _, files := range folders {
		c.check(files...)
	}
}

// compiler checks the types of snippets and of whole files.
type compiler struct {
	t      *testing.T
	files  *token.FileSet
	config types.Config
	head   string
}

func newCompiler(t *testing.T) *compiler {
	imports := slices.Clone(outsideImports)
	for _, p := range packages(t) {
		if p.public() {
			imports = append(imports, p.ImportPath)
		}
	}
	listing, err := goList(append([]string{"-deps", "-export", "-f", "{{.ImportPath}}\t{{.Export}}", "./examples/...", "net/http/httptest"}, imports...)...)
	must(t, err)
	exports := map[string]string{}
	for line := range strings.Lines(string(listing)) {
		name, file, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		exports[name] = file
	}
	c := &compiler{t: t, files: token.NewFileSet(), head: fmt.Sprintf("package manual\nimport (\n\"%s\"\n)\n%s\n", strings.Join(imports, "\"\n\""), given)}
	c.config.Importer = importer.ForCompiler(c.files, "gc", func(name string) (io.ReadCloser, error) { return os.Open(exports[name]) })
	c.config.Error = func(err error) {
		if text := err.Error(); !strings.HasSuffix(text, "and not used") && !strings.Contains(text, "declared and not used") {
			t.Error(err)
		}
	}
	return c
}

// check takes one snippet, or the files of one package.
func (c *compiler) check(blocks ...block) {
	var parsed []*ast.File
	for _, b := range blocks {
		source := fmt.Sprintf("//line %s\n%s", b.place, b.text)
		switch {
		case regexp.MustCompile(`(?m)^package `).MatchString(b.text):
		case regexp.MustCompile(`(?m)^func `).MatchString(b.text):
			source = c.head + source
		case strings.Contains(b.text, "\nif err != nil {\n    return err\n"):
			source = c.head + "func _() error {\n" + source + "return nil\n}"
		default:
			source = c.head + "func _() {\n" + source + "}"
		}
		file, err := parser.ParseFile(c.files, "", source, 0)
		must(c.t, err)
		parsed = append(parsed, file)
	}
	_, _ = c.config.Check("manual", c.files, parsed, nil) // its errors go to config.Error
}

package datax

import (
	"bytes"
	"crypto/rand"
	"errors"
	"regexp"
	"strings"

	"github.com/rowhaul/haul/internal/jobjson"
)

var (
	credentialKey  = regexp.MustCompile(`(?i)(password\d?|passwd|pwd|passphrase|token|secret|(access|secret|api|private)[._-]?key)$`)
	referenceStart = regexp.MustCompile(`^\$[{\w]`)
	// urlPassword finds user:password@ and password=... in a URL.
	urlPassword = regexp.MustCompile(`(?i)://[^/:@?]*:([^/?]*)@|(?:password\d?|passwd|pwd|token|secret)[=:]([^&;,)]+)`)
)

// Portable returns the job file at path in a form that may be stored and given to [Parse] on another
// machine: UTF-8, with its variables replaced, [Options.Core] merged in and its comments gone.
// ${env:NAME} stays, for that machine to resolve. A password or key that is given in any other way is an error.
func Portable(path string, options Options) ([]byte, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return PortableText(path, data, options)
}

// PortableText is [Portable] for a job that is already in memory. The name stands in messages.
func PortableText(name string, data []byte, options Options) ([]byte, error) {
	mark := rand.Text()
	reference := regexp.MustCompile(mark + `\((\w+)\)`)
	options.LookupEnv = func(name string) (string, bool) { return mark + "(" + name + ")", true }
	doc, err := parseDocument(name, data, options)
	if err != nil {
		return nil, err
	}
	core, err := parseCore(options)
	if err != nil {
		return nil, err
	}
	mergeCore(doc, core)
	l := newLoader(name, doc, options)
	l.checkRepeatedKeys() // which the other machine cannot see

	var (
		problems []error
		visit    func(n *jobjson.Node, credential bool)
	)
	visit = func(n *jobjson.Node, credential bool) {
		credential = credential || credentialKey.MatchString(n.Key)
		if len(problems) < maxProblems && (credential && reference.ReplaceAllString(n.Text, "") != "" || hasURLPassword(reference.ReplaceAllString(n.Text, "\x00"))) {
			problems = append(problems, l.problem(Param{}.at(n), "holds a secret, which would be stored with the job: write ${env:NAME} in its place, and set NAME on the workers"))
		}
		for _, child := range n.Children {
			visit(child, credential)
		}
	}
	visit(doc.Root, false)
	for _, problem := range l.errors {
		problems = append(problems, problem)
	}
	if len(problems) > 0 {
		return nil, errors.Join(problems...)
	}
	dollar := rand.Text()
	markLiteralDollars(doc, dollar)
	text := bytes.ReplaceAll(doc.Root.AppendJSON(nil), []byte(dollar), []byte(`\u0024`))
	return reference.ReplaceAll(text, []byte("$${env:$1}")), nil
}

// markLiteralDollars puts a mark for each $ that only looks like the start of a reference, having been
// escaped or in a variable's value. Those that are unset stay, for [Parse] to judge.
func markLiteralDollars(doc *jobjson.Document, mark string) {
	type place struct {
		in    *jobjson.Node
		inKey bool
		at    int
	}
	unset := map[place]bool{}
	for _, ref := range doc.Unset {
		unset[place{ref.In, ref.InKey, ref.At}] = true
	}
	marked := func(n *jobjson.Node, inKey bool, text string) string {
		var result strings.Builder
		for i := range len(text) {
			if text[i] == '$' && referenceStart.MatchString(text[i:]) && !unset[place{n, inKey, i}] {
				result.WriteString(mark)
			} else {
				result.WriteByte(text[i])
			}
		}
		return result.String()
	}
	var visit func(*jobjson.Node)
	visit = func(n *jobjson.Node) {
		n.Key, n.Text = marked(n, true, n.Key), marked(n, false, n.Text)
		for _, child := range n.Children {
			visit(child)
		}
	}
	visit(doc.Root)
}

// hasURLPassword is given a NUL in place of each reference to the environment.
func hasURLPassword(text string) bool {
	if !strings.Contains(text, "://") && !strings.HasPrefix(text, "jdbc:") && !strings.HasPrefix(text, "\x00") {
		return false
	}
	for _, match := range urlPassword.FindAllStringSubmatch(text, -1) {
		if strings.Trim(match[1]+match[2], "\x00") != "" {
			return true
		}
	}
	return false
}

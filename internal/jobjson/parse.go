package jobjson

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Parse reads UTF-8 text that holds one value. vars gives ${name} and $name, which are pasted into
// the text as they are. env gives ${env:NAME}, which is always data; it may be nil.
// The error is an *Error.
func Parse(text string, vars map[string]string, env func(string) (string, bool)) (*Document, error) {
	src, err := expand(text, vars)
	if err != nil {
		return nil, err
	}
	p := &parser{source: src, env: env, doc: &Document{Root: &Node{source: src}, source: src}}
	if err := p.skipBlanks(nil, false); err != nil {
		return nil, err
	}
	p.doc.Root.offset = p.at
	if err := p.value(p.doc.Root, 1); err != nil {
		return nil, err
	}
	if err := p.skipBlanks(nil, true); err != nil {
		return nil, err
	}
	if p.at < len(p.text) {
		return nil, p.errorf(p.at, nil, "there is more text after the job's closing brace")
	}
	return p.doc, nil
}

type parser struct {
	*source
	env func(string) (string, bool)
	doc *Document
	at  int
}

func (p *parser) errorf(offset int, n *Node, format string, args ...any) error {
	line, column := p.position(offset)
	return &Error{Line: line, Column: column, Path: n.Path(), Message: fmt.Sprintf(format, args...)}
}

func (p *parser) skipBlanks(n *Node, commasToo bool) error {
	for p.at < len(p.text) {
		rest := p.text[p.at:]
		r, width := utf8.DecodeRuneInString(rest)
		switch {
		case unicode.IsSpace(r), r == ',' && commasToo:
			p.at += width
		case r == '#', strings.HasPrefix(rest, "//"):
			width = strings.IndexAny(rest, "\r\n")
			if width < 0 {
				width = len(rest)
			}
			p.at += width
		case strings.HasPrefix(rest, "/*"):
			end := strings.Index(rest[2:], "*/")
			if end < 0 {
				return p.errorf(p.at, n, "this comment is never closed")
			}
			p.at += end + 4
		default:
			return nil
		}
	}
	return nil
}

func (p *parser) value(n *Node, depth int) (err error) {
	if p.at == len(p.text) {
		return p.errorf(p.at, n, "the file ends where a value is due")
	}
	switch p.text[p.at] {
	case '{':
		n.Kind = Object
		return p.children(n, '}', depth)
	case '[':
		n.Kind = Array
		return p.children(n, ']', depth)
	case '"', '\'':
		n.Kind = String
		n.Text, err = p.quoted(n)
		return err
	}
	if ref, ok := p.pending[p.at]; ok {
		if !ref.env {
			line, column := p.position(p.at)
			unset := Reference{Name: ref.name, Braced: ref.braced}
			if !ref.braced && strings.Contains(strings.ToLower(n.Key), "pass") {
				return p.errorf(p.at, n, "a value is due here, and text needs quotes")
			}
			return &Error{Line: line, Column: column, Path: n.Path(), Message: fmt.Sprintf("the variable %s is not set", unset), Variable: ref.name}
		}
		n.Kind = String
		n.Text, err = p.environment(n, ref)
		return err
	}

	start := p.at
	switch word := p.word(); {
	case word == "null":
	case strings.EqualFold(word, "true"), strings.EqualFold(word, "false"):
		n.Kind, n.Text = Literal, strings.ToLower(word)
	case word != "" && json.Valid([]byte(word)):
		n.Kind, n.Text = Literal, word
	case word != "" && strings.Trim(word, "0123456789") == "":
		n.Kind, n.Text = String, word // leading zeros, as in a password or a month, are kept
	default:
		return p.errorf(start, n, "a value is due here, and text needs quotes%s", p.punctuationHint(start))
	}
	return nil
}

func (p *parser) children(n *Node, closer byte, depth int) error {
	if depth > MaxDepth {
		return p.errorf(p.at, nil, "nested deeper than the limit of %d levels", MaxDepth)
	}
	opened := p.at
	places := map[string]int{}
	for p.at++; ; {
		if err := p.skipBlanks(n, true); err != nil {
			return err
		}
		switch {
		case p.at == len(p.text):
			return p.errorf(opened, n, "this %c is never closed", p.text[opened])
		case p.text[p.at] == closer:
			p.at++
			return nil
		case p.text[p.at] == '}' || p.text[p.at] == ']':
			line, _ := p.position(opened)
			return p.errorf(p.at, n, "%c is due here, to close the %c on line %d", closer, p.text[opened], line)
		}

		child := &Node{Parent: n, index: len(n.Children), offset: p.at, source: p.source}
		if n.Kind == Object {
			if err := p.key(child); err != nil {
				return err
			}
		}
		if err := p.value(child, depth+1); err != nil {
			return err
		}
		if place, repeated := places[child.Key]; repeated {
			p.doc.Repeated = append(p.doc.Repeated, n.Children[place])
			n.Children[place] = child
			continue
		}
		if n.Kind == Object {
			places[child.Key] = len(n.Children)
		}
		n.Children = append(n.Children, child)
	}
}

// key reads a member up to its value. Until the colon is seen, errors name the parent: the
// supposed key may be the rest of a password with a quote in it.
func (p *parser) key(member *Node) (err error) {
	if c := p.text[p.at]; c == '"' || c == '\'' {
		earlier := len(p.doc.Unset)
		if member.Key, err = p.quoted(member.Parent); err != nil {
			return err
		}
		for i := earlier; i < len(p.doc.Unset); i++ {
			p.doc.Unset[i].In, p.doc.Unset[i].InKey = member, true
		}
	} else if member.Key = p.word(); member.Key == "" {
		return p.errorf(p.at, member.Parent, "a key is due here%s", p.punctuationHint(p.at))
	}
	if err := p.skipBlanks(member.Parent, false); err != nil {
		return err
	}
	if !strings.HasPrefix(p.text[p.at:], ":") {
		return p.errorf(p.at, member.Parent, "a colon is due after the key%s", p.punctuationHint(p.at))
	}
	p.at++
	return p.skipBlanks(member, false)
}

// lookalikes are what Chinese input methods and word processors put in place of JSON's punctuation.
const lookalikes = "，：“”‘’｛｝【】"

func (p *parser) word() string {
	rest := p.text[p.at:]
	end := strings.IndexFunc(rest, func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune(`{}[],:"'#/`+lookalikes, r)
	})
	if end < 0 {
		end = len(rest)
	}
	p.at += end
	return rest[:end]
}

func (p *parser) punctuationHint(offset int) string {
	if r, _ := utf8.DecodeRuneInString(p.text[offset:]); strings.ContainsRune(lookalikes, r) {
		return fmt.Sprintf(" (%c is not ASCII punctuation)", r)
	}
	return ""
}

func (p *parser) environment(n *Node, ref pendingReference) (string, error) {
	if p.env != nil {
		if value, ok := p.env(ref.name); ok {
			p.at += ref.length
			return value, nil
		}
	}
	return "", p.errorf(p.at, n, "the environment variable %s is not set", ref.name)
}

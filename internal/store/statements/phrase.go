package statements

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// Phrase is a definition from a catalogue, or a part of one. Its methods do not look inside brackets.
type Phrase struct{ ts tokens }

// Phrase returns the first statement in a text.
func (s Syntax) Phrase(text string) Phrase {
	if all := s.split(text); len(all) > 0 {
		return Phrase{all[0]}
	}
	return Phrase{}
}

// String has no comments.
func (p Phrase) String() string { return p.ts.String() }

// Skip takes the words off the front, if they are there in this order.
func (p Phrase) Skip(words ...string) (_ Phrase, found bool) {
	for i, w := range words {
		if !p.ts.at(i).is(w) {
			return p, false
		}
	}
	return Phrase{p.ts[len(words):]}, true
}

// Begins reports whether one of the words comes first.
func (p Phrase) Begins(words ...string) bool { return p.ts.at(0).is(words...) }

// Cut returns what comes before and after the words, which are in this order.
func (p Phrase) Cut(words ...string) (before, after Phrase, found bool) {
	for i, t := range p.ts {
		if after, found := (Phrase{p.ts[i:]}).Skip(words...); found && t.depth <= p.ts[0].depth {
			return Phrase{p.ts[:i]}, after, true
		}
	}
	return p, Phrase{}, false
}

// Has reports whether the words are there in this order.
func (p Phrase) Has(words ...string) bool {
	_, _, found := p.Cut(words...)
	return found
}

// After returns what follows the words, which is empty if they are not there.
func (p Phrase) After(words ...string) Phrase {
	_, after, _ := p.Cut(words...)
	return after
}

// Term takes from the front what no blank parts, such as decimal(5, 2) or 'a b'.
func (p Phrase) Term() (term, rest Phrase) {
	end := min(1, len(p.ts))
	for end < len(p.ts) && (!p.ts[end].spaced || p.ts[end].depth > p.ts[0].depth || p.ts[end].is(")")) {
		end++
	}
	return Phrase{p.ts[:end]}, Phrase{p.ts[end:]}
}

// FromBracket drops what comes before the first bracket.
func (p Phrase) FromBracket() Phrase { return Phrase{p.ts[p.ts.find("("):]} }

// Bracket returns what is in the first pair of brackets, and what follows.
func (p Phrase) Bracket() (inside, after Phrase) {
	ts := p.FromBracket().ts
	end := ts.find(")")
	if end == len(ts) {
		return Phrase{}, Phrase{}
	}
	return Phrase{ts[1:end]}, Phrase{ts[end+1:]}
}

// Items cuts at the commas.
func (p Phrase) Items() (items []Phrase) {
	for _, item := range p.ts.items(",") {
		if len(item) > 0 {
			items = append(items, Phrase{item})
		}
	}
	return items
}

// Name takes a name from the front, and its quotes off. It is empty if anything else is there.
func (p Phrase) Name() (name string, rest Phrase) {
	if t := p.ts.at(0); t.names() || t.kind == literal && t.text[0] == '\'' {
		return t.bare(), Phrase{p.ts[1:]}
	}
	return "", p
}

func (t token) bare() string {
	if t.kind == word {
		return t.text
	}
	quote, inside := t.text[:1], t.text[1:len(t.text)-1]
	if quote == "[" {
		return inside
	}
	return strings.ReplaceAll(inside, quote+quote, quote)
}

// Mention is a word or a quoted name that may stand for a column or a function.
type Mention struct {
	Name string
	// Called means that a bracket follows, and Qualified that it can be no column, as it follows a dot, a cast or the like.
	Quoted, Called, Qualified bool
}

// Rewrite admits text from a catalogue to a statement of ours. It reports false for whatever could reach beyond
// its place there, or be read otherwise by the server: a comment, a semicolon, a comma or a bracket that is left over.
// Each name is replaced with what respell returns, unless that is empty, and respell may refuse it.
func (s Syntax) Rewrite(text string, respell func(Mention) (string, bool)) (_ string, ok bool) {
	if !utf8.ValidString(text) || strings.Contains(text, "\x00") {
		return "", false
	}
	var out strings.Builder
	var last token
	depth := 0
	for touches := false; text != ""; {
		t := s.next(text)
		text = text[len(t.text):]
		spelt := t.text
		switch {
		case t.kind == blank:
			if strings.TrimSpace(t.text) != "" {
				return "", false
			}
		case t.kind == literal:
			// The server may see the start of another kind of string in the end of a word.
			if t.text[0] != '\'' || s.nests && touches && last.kind == word && strings.Contains(t.text, `\`) {
				return "", false
			}
		case t.names():
			m := Mention{Name: t.bare(), Quoted: t.kind == quoted, Called: strings.HasPrefix(strings.TrimSpace(text), "("), Qualified: last.is(".", ":", "using", "collate")}
			other, ok := respell(m)
			if !ok || t.kind == word && strings.Contains(t.text, "$") {
				return "", false
			}
			if other != "" {
				spelt = other
			}
		case t.is("("):
			depth++
		case t.is(")"):
			depth--
		case t.is("["):
			depth++
		case t.is("]"):
			depth--
		case t.is(",") && depth == 0, t.text[0] < ' ', t.text[0] > '~', slices.Contains([]string{";", "'", `"`, "`", `\`}, t.text),
			touches && (t.is("-") && last.is("-") || t.is("&") && last.is("u")):
			return "", false
		}
		if depth < 0 {
			return "", false
		}
		if touches = t.kind != blank; touches {
			last = t
		}
		out.WriteString(spelt)
	}
	return out.String(), depth == 0 && last.kind != 0
}

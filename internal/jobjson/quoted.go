package jobjson

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

func (p *parser) quoted(n *Node) (string, error) {
	opened, quote := p.at, p.text[p.at]
	var text strings.Builder
	for p.at++; p.at < len(p.text); {
		c := p.text[p.at]
		if c == quote {
			p.at++
			return text.String(), nil
		}
		if c == '\\' {
			r, width := unescape(p.text[p.at:])
			if width == 0 {
				return "", p.errorf(p.at, n, `this is no escape: a backslash is written \\`)
			}
			text.WriteRune(r)
			p.at += width
			continue
		}
		if c == '$' {
			if ref, ok := p.pending[p.at]; ok && ref.env {
				value, err := p.environment(n, ref)
				if err != nil {
					return "", err
				}
				text.WriteString(value)
				continue
			} else if ok {
				p.doc.Unset = append(p.doc.Unset, Reference{Name: ref.name, Braced: ref.braced, In: n, At: text.Len()})
			}
		}
		text.WriteByte(c)
		p.at++
	}
	return "", p.errorf(opened, n, "this string is never closed")
}

// unescape reads the escape that s begins with: JSON's, or fastjson's \', \v, \x01 and \1.
// Its width is 0 if there is none.
func unescape(s string) (r rune, width int) {
	if len(s) < 2 {
		return 0, 0
	}
	if i := strings.IndexByte(`"'\/bfnrtv`, s[1]); i >= 0 {
		return rune("\"'\\/\b\f\n\r\t\v"[i]), 2
	}
	switch s[1] {
	case 'x':
		return number(s, 2, 4, 16)
	case 'u':
		r, width = number(s, 2, 6, 16)
		if !utf16.IsSurrogate(r) {
			return r, width
		}
		low, _ := number(s, 8, 12, 16)
		r = utf16.DecodeRune(r, low)
		if r != utf8.RuneError && s[6:8] == `\u` {
			return r, 12
		}
		return 0, 0
	}
	// Hive's users write \001 for the byte 1.
	r, width = number(s, 1, 4, 8)
	if width > 0 && s[1] == '0' {
		return r, width
	}
	return number(s, 1, 2, 8)
}

func number(s string, from, to, base int) (r rune, width int) {
	if len(s) < to {
		return 0, 0
	}
	n, err := strconv.ParseUint(s[from:to], base, 16)
	if err != nil {
		return 0, 0
	}
	return rune(n), to
}

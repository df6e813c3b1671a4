// Package jsoncell spells the JSON in which nested values travel. Unlike encoding/json it does not
// allocate, and escapes only what JSON requires.
package jsoncell

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"math"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/rowhaul/haul"
)

// AppendValue appends NULL, a bool or a finite number bare, bytes in Base64, and the rest as a string.
func AppendValue(dst []byte, v haul.Value) []byte {
	switch v.Kind() {
	case haul.KindNull:
		return append(dst, "null"...)
	case haul.KindString:
		return AppendString(dst, v.Raw())
	case haul.KindBytes:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), v.Raw()), '"')
	case haul.KindLong, haul.KindBool, haul.KindDecimal:
		return v.Append(dst)
	case haul.KindDouble:
		if f, _ := v.Double(); !math.IsNaN(f) && !math.IsInf(f, 0) {
			return v.Append(dst)
		}
	}
	return append(v.Append(append(dst, '"')), '"')
}

var shortEscapes = [' ']byte{'\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}

// AppendString quotes UTF-8 text.
func AppendString(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	done := 0
	for i, c := range text {
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		dst, done = append(dst, text[done:i]...), i+1
		switch {
		case c >= ' ':
			dst = append(dst, '\\', c)
		case shortEscapes[c] != 0:
			dst = append(dst, '\\', shortEscapes[c])
		default:
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return append(append(dst, text[done:]...), '"')
}

// escapes finds a surrogate pair, half of one (as group 1), or any other escape.
var escapes = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\.`)

// IsUnicode reports whether JSON is UTF-8 and escapes no half of a surrogate pair.
// For either, encoding/json would give U+FFFD.
func IsUnicode(text []byte) bool {
	isHalf := func(match [][]byte) bool { return match[1] != nil }
	escapesHalf := bytes.Contains(text, []byte(`\u`)) && slices.ContainsFunc(escapes.FindAllSubmatch(text, -1), isHalf)
	return !escapesHalf && utf8.Valid(text)
}

// Text returns the content of a valid JSON string, and any other JSON as it is. Bytes that are not UTF-8 are kept.
func Text(item []byte) (text string, err error) {
	switch {
	case item[0] != '"':
		return string(item), nil
	case IsUnicode(item):
		err = json.Unmarshal(item, &text)
		return text, err
	case utf8.Valid(item) || WideEscape.Match(item):
		return "", errors.New("the text is not valid Unicode")
	}
	var wide, narrow []byte // a rune for each byte, which encoding/json keeps
	for _, b := range item {
		wide = utf8.AppendRune(wide, rune(b))
	}
	err = json.Unmarshal(wide, &text)
	for _, r := range text {
		narrow = append(narrow, byte(r))
	}
	return string(narrow), err
}

// WideEscape finds an escape that may stand for more than one byte, which [AppendString] never writes.
var WideEscape = regexp.MustCompile(`(^|[^\\])(\\\\)*\\u([^0]|0[^0]|00[^01])`)

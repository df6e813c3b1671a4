package mongo

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/rowhaul/haul"
)

// The characters that have a short escape in a string, and the letters that follow the backslash.
const (
	escaped       = "\"\\\n\r\t\b\f'/"
	escapeLetters = `"\nrtbf'/`
)

// ParseQuery reads a filter in Extended JSON or as it is typed in the MongoDB shell:
//
//	{status: 'paid', name: /^a/i, at: {$gte: ISODate('2024-01-02T00:00:00Z')}}
//
// It knows ObjectId, ISODate, new Date, NumberInt, NumberLong, NumberDecimal, UUID, BinData,
// Timestamp, RegExp, MinKey and MaxKey, and evaluates no other JavaScript. A date in text that has
// no offset is in zone, or UTC if that is nil. new Date(2024, 0, 2) is in UTC and counts months from 0.
//
// Text of more than 16 MiB or 100 levels is refused, and so is a key that one object has twice.
func ParseQuery(text string, zone *time.Location) (bson.D, error) {
	if len(text) > maxDocumentBytes {
		return nil, fmt.Errorf("the query is longer than %d MiB", maxDocumentBytes>>20)
	}
	data, typ, err := parseJSON(nil, []byte(text), zone, false)
	if err != nil {
		return nil, err
	}
	if typ != bsoncore.TypeEmbeddedDocument {
		return nil, fmt.Errorf("a query is an object in braces, not a value of type %s", typ)
	}
	if err := refuseRepeatedKeys(data); err != nil {
		return nil, err
	}
	query := bson.D{}
	if err := bson.Unmarshal(data, &query); err != nil {
		return nil, err
	}
	return query, nil
}

// refuseRepeatedKeys does so because the shell keeps the last of them, and the server applies all.
func refuseRepeatedKeys(document []byte) error {
	seen := map[string]bool{}
	for name, v := range elements(document) {
		if seen[string(name)] {
			return fmt.Errorf("the key %.64q comes twice in one object: join its conditions, as in {$gte: 1, $lt: 9}, or use $and", name)
		}
		seen[string(name)] = true
		if v.Type == bsoncore.TypeEmbeddedDocument || v.Type == bsoncore.TypeArray {
			if err := refuseRepeatedKeys(v.Data); err != nil {
				return err
			}
		}
	}
	return nil
}

// parseJSON appends to dst the BSON value that text spells, in the syntax of ParseQuery.
// With keepDigits, a number that a double would change becomes a Decimal128.
func parseJSON(dst, text []byte, zone *time.Location, keepDigits bool) ([]byte, bsoncore.Type, error) {
	if !utf8.Valid(text) {
		return dst, 0, errNotUTF8
	}
	p := parser{text: text, out: dst, zone: zone, keepDigits: keepDigits}
	typ, err := p.value(0)
	p.skipSpace()
	if err == nil && p.at < len(text) {
		err = p.expected("the end")
	}
	if err != nil {
		return dst, 0, fmt.Errorf("at character %d: %w", utf8.RuneCount(text[:p.at])+1, err)
	}
	return p.out, typ, nil
}

// parser appends the BSON of what it reads to out.
type parser struct {
	keepDigits bool
	text       []byte
	at         int
	out        []byte
	zone       *time.Location
}

func (p *parser) value(depth int) (bsoncore.Type, error) {
	switch {
	case p.take('{'):
		start := len(p.out)
		if err := p.container('}', depth+1); err != nil {
			return 0, err
		}
		return p.unwrap(start)
	case p.take('['):
		return bsoncore.TypeArray, p.container(']', depth+1)
	case p.take('/'):
		return bsoncore.TypeRegex, p.regex()
	case p.atQuote():
		var start int32
		start, p.out = bsoncore.ReserveLength(p.out)
		err := p.quoted()
		p.out = bsoncore.UpdateLength(append(p.out, 0), start, int32(len(p.out))-start-3)
		return bsoncore.TypeString, err
	}
	switch word := p.word(); {
	case len(word) == 0:
		return 0, p.expected("a value")
	case string(word) == "null":
		return bsoncore.TypeNull, nil
	case string(word) == "true" || string(word) == "false":
		p.out = bsoncore.AppendBoolean(p.out, word[0] == 't')
		return bsoncore.TypeBoolean, nil
	case word[0] <= '9' && word[0] != '$', string(word) == "NaN", string(word) == "Infinity":
		return p.number(word)
	default:
		return p.call(string(word))
	}
}

// container reads the rest of an object or array.
func (p *parser) container(closer byte, depth int) error {
	if depth > maxDepth {
		return fmt.Errorf("nested more than %d levels deep", maxDepth)
	}
	var start int32
	start, p.out = bsoncore.ReserveLength(p.out)
	for i := int64(0); !p.take(closer); i++ {
		header := len(p.out)
		p.out = append(p.out, 0)
		if closer == ']' {
			p.out = strconv.AppendInt(p.out, i, 10)
		} else if err := p.key(); err != nil {
			return err
		}
		p.out = append(p.out, 0)
		typ, err := p.value(depth)
		if err != nil {
			return err
		}
		p.out[header] = byte(typ)
		if !p.take(',') && p.peek() != closer {
			return p.expected("a comma or " + string(closer))
		}
	}
	p.out = endDocument(p.out, start)
	return nil
}

func (p *parser) key() error {
	start := len(p.out)
	if p.atQuote() {
		if err := p.quoted(); err != nil {
			return err
		}
	} else if p.out = append(p.out, p.word()...); len(p.out) == start {
		return p.expected("a key")
	}
	switch {
	case slices.Contains(p.out[start:], 0):
		return errors.New("a key cannot hold the character NUL")
	case !p.take(':'):
		return p.expected("a colon")
	}
	return nil
}

// quoted appends the content of the string that begins here.
func (p *parser) quoted() error {
	quote, opening := p.text[p.at], p.at
	for p.at++; p.at < len(p.text); {
		c := p.text[p.at]
		p.at++
		switch {
		case c == quote:
			return nil
		case c != '\\':
			p.out = append(p.out, c)
		case p.at < len(p.text):
			if err := p.escape(); err != nil {
				return err
			}
		}
	}
	p.at = opening
	return errors.New("this string has no closing quote")
}

func (p *parser) escape() error {
	if short := bytes.IndexByte([]byte(escapeLetters), p.text[p.at]); short >= 0 {
		p.out = append(p.out, escaped[short])
		p.at++
		return nil
	}
	p.at--
	r, ok := p.codeUnit()
	if !ok {
		return errors.New(`unknown escape: a backslash in a string is written \\`)
	}
	if utf16.IsSurrogate(r) {
		second, _ := p.codeUnit()
		r = utf16.DecodeRune(r, second)
		if r == utf8.RuneError {
			return errors.New("half of a surrogate pair")
		}
	}
	p.out = utf8.AppendRune(p.out, r)
	return nil
}

// codeUnit reads \uXXXX.
func (p *parser) codeUnit() (rune, bool) {
	digits, ok := bytes.CutPrefix(p.text[p.at:], []byte(`\u`))
	if !ok || len(digits) < 4 {
		return 0, false
	}
	n, err := strconv.ParseUint(string(digits[:4]), 16, 16)
	if err != nil {
		return 0, false
	}
	p.at += len(`\uXXXX`)
	return rune(n), true
}

// regex reads the rest of /pattern/flags.
func (p *parser) regex() error {
	inClass := false
	for i := p.at; i < len(p.text); i++ {
		switch c := p.text[i]; {
		case c == '\\':
			i++
		case c == '[' || c == ']':
			inClass = c == '['
		case c == '/' && !inClass:
			pattern := string(p.text[p.at:i])
			p.at = i + 1
			return p.appendRegex(pattern, string(p.word()))
		}
	}
	return errors.New("this regular expression has no closing slash")
}

// number keeps every integer exact: in 32 bits, in 64, or as a Decimal128.
func (p *parser) number(word []byte) (bsoncore.Type, error) {
	if bytes.ContainsAny(word, ".eENI") {
		v, err := haul.RawString(word).Convert(haul.KindDouble, nil)
		switch {
		case p.keepDigits && (err != nil || !printsAs(v, word)):
			p.out, err = parseDecimal128(p.out, string(word))
			return bsoncore.TypeDecimal128, err
		case err != nil:
			return 0, err
		}
		return p.convert(v, bson.TypeDouble)
	}
	n, err := strconv.ParseInt(string(word), 10, 64)
	switch {
	case err != nil:
		return p.convert(haul.RawString(word), bson.TypeDecimal128)
	case n < math.MinInt32 || n > math.MaxInt32:
		p.out = bsoncore.AppendInt64(p.out, n)
		return bsoncore.TypeInt64, nil
	}
	p.out = bsoncore.AppendInt32(p.out, int32(n))
	return bsoncore.TypeInt32, nil
}

// printsAs reports whether a double's shortest digits are those of the number that it was read from.
func printsAs(double haul.Value, number []byte) bool {
	const alwaysKept = 15
	if len(number) <= alwaysKept {
		return true
	}
	given, _ := haul.RawString(number).Convert(haul.KindDecimal, nil) // NULL if it has no such form
	kept, _ := double.Convert(haul.KindDecimal, nil)
	return given.Equal(kept)
}

func (p *parser) convert(v haul.Value, typ bson.Type) (_ bsoncore.Type, err error) {
	p.out, err = appendAs(p.out, v, typ, p.zone)
	return bsoncore.Type(typ), err
}

// word reads a name or a number, which may be empty.
func (p *parser) word() []byte {
	p.skipSpace()
	start := p.at
	for p.at < len(p.text) {
		r, size := utf8.DecodeRune(p.text[p.at:])
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '$' && r != '.' && r != '-' && r != '+' {
			break
		}
		p.at += size
	}
	return p.text[start:p.at]
}

func (p *parser) skipSpace() {
	for p.at < len(p.text) && (p.text[p.at] <= ' ' || p.text[p.at] >= utf8.RuneSelf) {
		r, size := utf8.DecodeRune(p.text[p.at:])
		if !unicode.IsSpace(r) {
			return
		}
		p.at += size
	}
}

// peek returns the next byte that is not a space, and 0 at the end.
func (p *parser) peek() byte {
	p.skipSpace()
	if p.at == len(p.text) {
		return 0
	}
	return p.text[p.at]
}

func (p *parser) atQuote() bool { return p.peek() == '"' || p.peek() == '\'' }

func (p *parser) take(c byte) bool {
	if p.peek() != c {
		return false
	}
	p.at++
	return true
}

func (p *parser) expected(what string) error {
	p.skipSpace()
	if p.at == len(p.text) {
		return fmt.Errorf("expected %s, and the text ends", what)
	}
	return fmt.Errorf("expected %s before %.16q", what, p.text[p.at:])
}

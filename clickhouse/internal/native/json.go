package native

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/cell/jsoncell"
)

func (v *Vector) appendJSON(dst []byte, row int) (_ []byte, err error) {
	if !v.t.Nested() {
		value, err := v.Value(row)
		if value.Kind() == haul.KindBytes {
			value = haul.RawString(value.Raw())
		}
		return jsoncell.AppendValue(dst, value), err
	}
	brackets, from, to := "[]", 0, len(v.elements)
	if v.t.class == classMap || v.t.fields != nil {
		brackets = "{}"
	}
	if v.t.class != classTuple {
		from, to = v.offset(row), v.offset(row+1)
	}
	dst = append(dst, brackets[0])
	for i := from; i < to && err == nil; i++ {
		if i > from {
			dst = append(dst, ',')
		}
		switch v.t.class {
		case classArray:
			dst, err = v.elements[0].appendJSON(dst, i)
		case classMap:
			dst, err = v.elements[0].appendEntry(dst, i)
		default:
			if v.t.fields != nil {
				dst = append(jsoncell.AppendString(dst, []byte(v.t.fields[i])), ':')
			}
			dst, err = v.elements[i].appendJSON(dst, row)
		}
	}
	return append(dst, brackets[1]), err
}

func (v *Vector) appendEntry(dst []byte, row int) ([]byte, error) {
	key, err := v.elements[0].Value(row)
	if err != nil {
		return dst, err
	}
	v.scratch = key.Append(v.scratch[:0])
	return v.elements[1].appendJSON(append(jsoncell.AppendString(dst, v.scratch), ':'), row)
}

// jsonDecoder gives back strings that are not UTF-8 if it is binary. Its text then has a rune for each byte.
type jsonDecoder struct {
	*json.Decoder
	binary bool
}

func (d jsonDecoder) Token() (json.Token, error) {
	token, err := d.Decoder.Token()
	if text, ok := token.(string); ok && d.binary {
		return charmap.ISO8859_1.NewEncoder().String(text)
	}
	return token, err
}

// unwrap reads the rest of an object by which MongoDB spells one value.
func (d jsonDecoder) unwrap(opening json.Delim) (_ haul.Value, ok bool) {
	var content json.RawMessage
	token, _ := d.Token() // the text is valid
	key, ok := token.(string)
	if opening != '{' || !ok || d.Decode(&content) != nil || d.More() {
		return haul.Null(), false
	}
	_, _ = d.Token() // the closing brace
	return jsoncell.Unwrap(key, content)
}

func (b *Builder) appendJSON(text []byte, isBytes bool) error {
	binary := isBytes && !utf8.Valid(text) && !jsoncell.WideEscape.Match(text)
	if binary {
		text, _ = charmap.ISO8859_1.NewDecoder().Bytes(text) // it has every byte
	}
	if !json.Valid(text) {
		return fmt.Errorf("%s needs JSON, not %.64q", b.t.Name, text)
	}
	if !jsoncell.IsUnicode(text) {
		return ErrNotText
	}
	decoder := jsonDecoder{json.NewDecoder(bytes.NewReader(text)), binary}
	decoder.UseNumber()
	opening, err := decoder.Token()
	if err != nil {
		return err
	}
	return b.decodeNested(decoder, opening)
}

// decode appends the decoder's next value.
func (b *Builder) decode(decoder jsonDecoder) error {
	token, err := decoder.Token()
	if err != nil {
		return err
	}
	if b.t.Nested() {
		err := b.decodeNested(decoder, token)
		b.rows++
		return err
	}
	switch token := token.(type) {
	case nil:
		return b.Append(haul.Null())
	case bool:
		return b.Append(haul.Bool(token))
	case string:
		return b.Append(haul.String(token))
	case json.Number:
		if n, err := strconv.ParseInt(string(token), 10, 64); err == nil && n != 0 && b.t.class != classFloat {
			return b.Append(haul.Long(n))
		}
		return b.Append(haul.String(string(token))) // as text, it keeps every digit and the sign of -0
	case json.Delim:
		if v, ok := decoder.unwrap(token); ok {
			return b.Append(v)
		}
	}
	return fmt.Errorf("%s cannot hold a JSON array or object", b.t.Name)
}

func (b *Builder) decodeNested(decoder jsonDecoder, opening json.Token) (err error) {
	switch isArray, isObject := opening == json.Delim('['), opening == json.Delim('{'); {
	case b.t.class == classArray && isArray, b.t.class == classMap && isObject:
		for err == nil && decoder.More() {
			if isArray {
				err = b.elements[0].decode(decoder)
			} else {
				err = b.elements[0].decodeEntry(decoder)
			}
		}
		b.data = le.AppendUint64(b.data, uint64(b.elements[0].rows))
	case b.t.class == classTuple && (isArray || isObject && b.t.fields != nil):
		err = b.decodeTuple(decoder, isObject)
	case b.t.class == classMap:
		err = fmt.Errorf("%s needs a JSON object", b.t.Name)
	default:
		err = fmt.Errorf("%s needs a JSON array", b.t.Name)
	}
	if err == nil {
		_, err = decoder.Token() // the closing bracket
	}
	return err
}

func (b *Builder) decodeEntry(decoder jsonDecoder) error {
	b.rows++
	if err := b.elements[0].decode(decoder); err != nil {
		return err
	}
	return b.elements[1].decode(decoder)
}

var errTupleShape = errors.New("the JSON must give each element once")

func (b *Builder) decodeTuple(decoder jsonDecoder, named bool) error {
	given := 0
	for ; decoder.More(); given++ {
		at := given
		if named {
			token, err := decoder.Token()
			if err != nil {
				return err
			}
			name, _ := token.(string)
			at = slices.Index(b.t.fields, name)
		}
		if at < 0 || at >= len(b.elements) || b.elements[at].rows > b.rows {
			return fmt.Errorf("%w of %s", errTupleShape, b.t.Name)
		}
		if err := b.elements[at].decode(decoder); err != nil {
			return err
		}
	}
	if given != len(b.elements) {
		return fmt.Errorf("%w of %s", errTupleShape, b.t.Name)
	}
	return nil
}

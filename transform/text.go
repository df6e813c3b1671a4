package transform

import (
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/internal/java/javanum"
)

// maxPad bounds what one number in a job can make of every row.
const maxPad = 16 << 20

var errNegative = errors.New("a start or length is negative")

// Substr keeps length characters of a column's text from start on, or as many as there are.
// A start past the end is a bad row, and NULL stays NULL.
//
// Like the other text transforms, it makes the column a string, and counts from 0 in UTF-16 units
// as DataX does. A position inside an emoji or a like pair moves to that character's start.
func Substr[C Column](column C, start, length int) haul.Transform {
	return splice(column, start, length, func(dst, _, span, _ []byte) []byte { return append(dst, span...) })
}

// Replace puts text in place of the span that [Substr] would keep.
func Replace[C Column](column C, start, length int, text string) haul.Transform {
	return splice(column, start, length, func(dst, before, _, after []byte) []byte {
		return append(append(append(dst, before...), text...), after...)
	})
}

func splice[C Column](column C, start, length int, join func(dst, before, span, after []byte) []byte) haul.Transform {
	return mapText(column, true, func() (rewrite, error) {
		if start < 0 || length < 0 {
			return nil, errNegative
		}
		return func(dst, text []byte) ([]byte, error) {
			from, missing := advance(text, start)
			if from == len(text) && missing > 0 {
				return nil, fmt.Errorf("its text has %d characters, and the span starts at %d", start-missing, start)
			}
			span, _ := advance(text[from:], min(length, 2*len(text))+missing)
			return join(dst, text[:from], text[from:from+span], text[from+span:]), nil
		}, nil
	})
}

// PadLeft repeats pad before a column's text until it has that length. Longer text is cut to its
// first length characters, and NULL counts as empty.
func PadLeft[C Column](column C, length int, pad string) haul.Transform {
	return padTo(column, length, pad, func(dst, text, fill []byte) []byte { return append(append(dst, fill...), text...) })
}

// PadRight is [PadLeft] with the pad after the text.
func PadRight[C Column](column C, length int, pad string) haul.Transform {
	return padTo(column, length, pad, func(dst, text, fill []byte) []byte { return append(append(dst, text...), fill...) })
}

func padTo[C Column](column C, length int, pad string, join func(dst, text, fill []byte) []byte) haul.Transform {
	return mapText(column, false, func() (rewrite, error) {
		if pad == "" || length < 0 || length > maxPad {
			return nil, fmt.Errorf("padding needs a pad that is not empty, and a length from 0 to %d", maxPad)
		}
		fill := []byte(strings.Repeat(pad, length/utf8.RuneCountInString(pad)+1))
		return func(dst, text []byte) ([]byte, error) {
			kept, missing := advance(text, length)
			if kept < len(text) {
				missing = 0
			}
			filled, _ := advance(fill, missing)
			return join(dst, text[:kept], fill[:filled]), nil
		}, nil
	})
}

// Digest replaces a column's text by its hash, such as that of sha256.New, in lower-case
// hexadecimal. NULL counts as empty.
func Digest[C Column](column C, newHash func() hash.Hash) haul.Transform {
	return mapText(column, false, func() (rewrite, error) {
		h := newHash()
		var sum []byte
		return func(dst, text []byte) ([]byte, error) {
			h.Reset()
			h.Write(text)
			sum = h.Sum(sum[:0])
			return hex.AppendEncode(dst, sum), nil
		}, nil
	})
}

// rewrite appends to dst what it makes of text.
type rewrite func(dst, text []byte) ([]byte, error)

func mapText[C Column](column C, keepNull bool, start func() (rewrite, error)) haul.Transform {
	return mapColumn(column, haul.KindString, func(env haul.Env) (func(haul.Value) (haul.Value, error), error) {
		change, err := start()
		var in, out []byte
		return func(v haul.Value) (_ haul.Value, err error) {
			if v.IsNull() && keepNull {
				return v, nil
			}
			if in, err = appendText(in[:0], v, env); err == nil {
				out, err = change(out[:0], in)
			}
			return haul.RawString(out), err
		}, err
	})
}

func appendText(dst []byte, v haul.Value, env haul.Env) ([]byte, error) {
	if v.Kind() == haul.KindDouble { // a digest must match the one that DataX stored
		f, err := v.Double()
		return javanum.Append(dst, f, 64), err
	}
	v, err := env.Notation.Apply(v, haul.KindString, env.Zone)
	if v.Kind() == haul.KindBytes {
		_, err = v.Convert(haul.KindString, nil)
	}
	return v.In(env.Zone).Append(dst), err
}

// advance returns the bytes of the whole characters in text's first n UTF-16 units, and how many
// of the n they leave.
func advance(text []byte, n int) (bytes, missing int) {
	for bytes < len(text) {
		r, width := utf8.DecodeRune(text[bytes:])
		if utf16.RuneLen(r) > n {
			break
		}
		bytes, n = bytes+width, n-utf16.RuneLen(r)
	}
	return bytes, n
}

package delimited

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"
)

var (
	errCollision = errors.New(`it holds the delimiter or a line break, which unquoted text cannot; to write a space for each, add "onDelimiter": "replace" to job.setting (in Go, set Collision), or choose "escape", or CSV`)
	errLikeNull  = errors.New(`it equals the text for NULL; choose another "nullFormat", or to let it read back as NULL add "onDelimiter": "replace" to job.setting (in Go, set Null or Collision)`)
	errNoSpace   = errors.New(`it holds the delimiter, which no space can replace here; choose another delimiter, "onDelimiter": "escape" (in Go, Collision), or CSV`)
)

func (e *encoder) hasSpecial(field []byte) bool {
	for _, b := range field {
		if e.special[b] {
			return true
		}
	}
	return false
}

// guard makes the unquoted field that begins at start read back as one field.
func (e *encoder) guard(buf []byte, start int, last, isText bool) ([]byte, error) {
	switch {
	case !e.hasSpecial(buf[start:]):
	case e.Collision == Escape:
		buf = e.escape(buf, start)
	default:
		size, follower := len(buf)-start, e.delimiter
		if last {
			follower = e.lineEnd
		}
		// The end of a value and what follows can also add up to a delimiter: "a|" before "||".
		e.scratch = append(append(e.scratch[:0], buf[start:]...), follower...)
		clean, changed := e.blankOut(buf[:start], e.scratch, size)
		switch {
		case !changed:
		case e.Collision == Keep:
			buf = append(clean[:start], e.scratch[:size]...)
			e.changes.kept++
		case e.Collision == Replace && isText && !strings.Contains(e.Delimiter+e.LineEnd, " "):
			buf = clean
			e.changes.replaced++
		case e.Collision == Replace:
			return buf, errNoSpace
		default:
			return buf, errCollision
		}
	}
	if string(buf[start:]) != e.Null {
		return buf, nil
	}

	if e.Collision == Escape && !strings.Contains(e.Null, `\`) {
		if i := strings.IndexFunc(e.Null, func(c rune) bool { return c != 'n' && c != 'r' }); i >= 0 {
			return slices.Insert(buf, start+i, '\\'), nil
		}
	}
	if e.Null != "" && e.Collision < Replace {
		return buf, errLikeNull
	}
	e.changes.likeNull++
	return buf, nil
}

// blankOut appends text[:size] with a space for each delimiter and line break that begins in it.
func (e *encoder) blankOut(buf, text []byte, size int) (_ []byte, changed bool) {
	for i := 0; i < size; {
		n := 0
		switch rest := text[i:]; {
		case !e.special[rest[0]]:
		case bytes.HasPrefix(rest, e.delimiter):
			n = len(e.delimiter)
		case bytes.HasPrefix(rest, e.lineEnd):
			n = len(e.lineEnd)
		case e.customEnd:
		case bytes.HasPrefix(rest, []byte("\r\n")):
			n = 2
		case rest[0] == '\r' || rest[0] == '\n':
			n = 1
		}
		if n == 0 {
			buf, i = append(buf, text[i]), i+1
		} else {
			buf, i, changed = append(buf, ' '), i+n, true
		}
	}
	return buf, changed
}

func (e *encoder) escape(buf []byte, start int) []byte {
	_, size := utf8.DecodeRune(e.delimiter)
	e.scratch, buf = append(e.scratch[:0], buf[start:]...), buf[:start]
	for i, b := range e.scratch {
		switch {
		case !e.special[b]:
		case b == '\n':
			buf, b = append(buf, '\\'), 'n'
		case b == '\r':
			buf, b = append(buf, '\\'), 'r'
		case b == '\\' || bytes.HasPrefix(e.scratch[i:], e.delimiter[:size]):
			buf = append(buf, '\\')
		}
		buf = append(buf, b)
	}
	return buf
}

func isFormula(field []byte) bool {
	return len(field) > 0 && strings.IndexByte("=+-@\t\r", field[0]) >= 0
}

// guardQuoted quotes the field that begins at start, if any reader might misread it otherwise.
func (e *encoder) guardQuoted(buf []byte, start int, first, isText bool) []byte {
	if e.SpreadsheetSafe && isText && isFormula(buf[start:]) {
		buf = slices.Insert(buf, start, '\'')
		e.changes.defused++
	}
	switch field := buf[start:]; {
	case e.QuoteAll, e.hasSpecial(field), string(field) == e.Null:
	case len(field) == 0:
		if !first {
			return buf
		}
	case field[0] <= ' ', field[len(field)-1] <= ' ':
	case first && (field[0] == '#' || e.Comment != "" && field[0] == e.Comment[0] || bytes.HasPrefix(field, []byte(byteOrderMark))):
	default:
		return buf
	}
	e.scratch = append(e.scratch[:0], buf[start:]...)
	buf = buf[:start]
	for rest, more := e.scratch, true; more; {
		var part []byte
		part, rest, more = bytes.Cut(rest, e.quote)
		buf = append(append(append(buf, e.quote...), part...), e.quote...)
	}
	return buf
}

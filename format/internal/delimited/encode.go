package delimited

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/transform"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/format"
	"github.com/rowhaul/haul/format/internal/codec"
	"github.com/rowhaul/haul/internal/cell/hivetype"
)

// plainCharacters are all that numbers, bools and dates are spelt with.
const plainCharacters = "0123456789+-.: ETZtruefalsNIniy"

// Check refuses wrong settings, and a schema that they do not fit.
func (c Config) Check(schema haul.Schema) error {
	d, err := c.compile()
	if err != nil {
		return err
	}
	_, err = d.newEncoder(haul.Task{Load: haul.Load{Schema: schema}})
	return err
}

// NewEncoder begins a file.
func (c Config) NewEncoder(w io.Writer, task haul.Task) (format.Encoder, error) {
	d, err := c.compile()
	if err != nil {
		return nil, err
	}
	e, err := d.newEncoder(task)
	if err != nil {
		return nil, err
	}
	e.out, err = codec.NewWriter(c.Compression, c.Level, w)
	return e, err
}

type encoder struct {
	*dialect
	task      haul.Task
	out       io.WriteCloser
	buf       []byte
	scratch   []byte
	converter hivetype.Converter
	transcode transform.Transformer // nil for UTF-8
	begun     bool

	// special marks the bytes that send a field to the slow path.
	special [256]bool
	// guardAll means that not only text can clash with the syntax.
	guardAll bool
	changes  changes
}

// changes counts the values that a reader will not get back as they were.
type changes struct{ nulls, likeNull, replaced, kept, defused int64 }

func (d *dialect) newEncoder(task haul.Task) (*encoder, error) {
	switch n := len(task.Schema); {
	case len(d.types) > 0 && len(d.types) != n:
		return nil, fmt.Errorf("the source has %d columns, and the writer lists %d", n, len(d.types))
	case len(d.Names) > 0 && len(d.Names) != n:
		return nil, fmt.Errorf("the source has %d columns, and the header has %d names", n, len(d.Names))
	}
	e := &encoder{dialect: d, task: task, converter: hivetype.NewConverter(task.Env, task.Tally)}
	for _, mark := range []string{d.Delimiter, d.LineEnd, d.Quote, "\r", "\n"} {
		if mark != "" {
			e.special[mark[0]] = true
		}
	}
	if d.Collision == Escape {
		e.special['\\'] = true
	}
	e.guardAll = d.QuoteAll || d.pattern != nil || task.Notation != nil || strings.ContainsAny(d.Delimiter+d.LineEnd+d.Quote+d.Comment, plainCharacters) ||
		d.Null != "" && strings.Trim(d.Null, plainCharacters) == ""

	if d.charset.encoding != nil {
		if _, err := d.charset.encoding.NewEncoder().String(d.Delimiter + d.LineEnd + d.Quote + d.Null); err != nil {
			return nil, fmt.Errorf("%s cannot spell the delimiter, the line end, the quote or the text for NULL", d.charset.name)
		}
		e.transcode = d.charset.encoding.NewEncoder()
		if d.charset.needsMark() {
			e.buf, _, _ = transform.Append(e.transcode, nil, []byte(byteOrderMark)) // UTF-16 spells everything
			e.begun = true
		}
	}
	if d.Header {
		header := make(haul.Record, len(task.Schema))
		for i, column := range task.Schema {
			header[i] = haul.String(column.Name)
			if len(d.Names) > 0 {
				header[i] = haul.String(d.Names[i])
			}
		}
		if err := e.appendRow(header, nil); err != nil {
			return nil, fmt.Errorf("the header: %w", err)
		}
	}
	return e, nil
}

func (e *encoder) Encode(batch []haul.Record) error {
	for _, record := range batch {
		before := e.changes
		if reason := e.appendRow(record, e.types); reason != nil {
			e.changes = before
			if err := e.task.Reject(record, reason); err != nil {
				return err
			}
		}
	}
	return e.flush()
}

func (e *encoder) Close() error {
	if err := e.flush(); err != nil {
		return err
	}
	return e.out.Close()
}

func (e *encoder) flush() error {
	c := e.changes
	e.changes = (changes{})
	if c != (changes{}) {
		if e.Null != `\N` && (e.Null != "" || len(e.quote) == 0) {
			note(e.task, fmt.Sprintf("NULLs written as %q", e.Null), c.nulls)
		}
		note(e.task, "values written that read back as NULL", c.likeNull)
		note(e.task, "values with a delimiter or line break replaced by a space", c.replaced)
		note(e.task, "values written with a delimiter or line break in them", c.kept)
		note(e.task, "values given a leading ' so that they are not formulas", c.defused)
	}
	_, err := e.out.Write(e.buf)
	e.buf = e.buf[:0]
	return err
}

// appendRow adds a whole row to the buffer, or nothing.
func (e *encoder) appendRow(record haul.Record, types []hivetype.Type) (err error) {
	buf := e.buf
	for i := range record {
		if i > 0 {
			buf = appendMark(buf, e.delimiter)
		}
		v, start := &record[i], len(buf)
		kind := v.Kind()
		switch {
		case kind == haul.KindNull:
			buf = append(buf, e.Null...)
			e.changes.nulls++
			continue
		case types != nil:
			buf, err = e.appendTyped(buf, v, &types[i])
		default:
			buf, err = e.appendValue(buf, v)
		}
		if isText := kind == haul.KindString || kind == haul.KindBytes; err == nil && (isText || e.guardAll) {
			if len(e.quote) > 0 {
				buf = e.guardQuoted(buf, start, i == 0, isText)
			} else {
				buf, err = e.guard(buf, start, i == len(record)-1, isText)
			}
		}
		if err != nil {
			return haul.BadRow(e.task.Schema[i].Name, err)
		}
	}
	buf = appendMark(buf, e.lineEnd)
	if e.Collision == Escape && bytes.HasPrefix(buf[len(e.buf):], []byte(byteOrderMark)) {
		buf = slices.Insert(buf, len(e.buf), '\\')
	}
	if !e.begun && bytes.HasPrefix(buf, []byte(byteOrderMark)) {
		buf = slices.Insert(buf, 0, []byte(byteOrderMark)...) // readers drop the first one
	}
	if e.transcode != nil {
		e.scratch = append(e.scratch[:0], buf[len(e.buf):]...)
		if buf, _, err = transform.Append(e.transcode, buf[:len(e.buf)], e.scratch); err != nil {
			return e.unspellable(record)
		}
	}
	e.buf, e.begun = buf, true
	return nil
}

// appendMark spares the usual single byte a call to memmove.
func appendMark(buf, mark []byte) []byte {
	if len(mark) == 1 {
		return append(buf, mark[0])
	}
	return append(buf, mark...)
}

func (e *encoder) unspellable(record haul.Record) error {
	reason := errors.New("it holds a character that " + e.charset.name + " does not have")
	for i, v := range record {
		if _, _, err := transform.Bytes(e.transcode, v.Raw()); err != nil {
			return haul.BadRow(e.task.Schema[i].Name, reason)
		}
	}
	return haul.BadRow("", reason)
}

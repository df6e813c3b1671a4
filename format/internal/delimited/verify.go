package delimited

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/format"
	"github.com/rowhaul/haul/format/compress"
	"github.com/rowhaul/haul/internal/cell/hivetype"
)

// ReadBack returns the reader of the files that c writes, and a form for each column. Where spelling
// loses nothing, the fields are parsed and compared as values. Elsewhere they are compared as text.
func (c Config) ReadBack(schema haul.Schema, env haul.Env) (format.Reader, []haul.Form, error) {
	if c.Collision == Keep {
		return nil, nil, errors.New("delimiters that are kept in values do not read back: choose to replace or escape them")
	}
	d, err := c.compile()
	if err != nil {
		return nil, nil, err
	}
	e, err := d.newEncoder(haul.Task{Env: env, Load: haul.Load{Schema: schema}})
	if err != nil {
		return nil, nil, err
	}
	p := &predictor{encoder: e}
	p.spellers.New = func() any {
		return &encoder{dialect: d, task: e.task, converter: hivetype.NewConverter(env, nil)}
	}
	forms := make([]haul.Form, len(schema))
	for i := range forms {
		forms[i] = p.form(i)
	}
	return Config{
		Delimiter: c.Delimiter, LineEnd: c.LineEnd, Quote: c.Quote, Null: c.Null, Collision: c.Collision, Encoding: c.Encoding,
		Compression: cmp.Or(c.Compression, compress.None), Header: c.Header, MaxRowBytes: math.MaxInt32 / 2, knownWidth: len(schema),
	}, forms, nil
}

// predictor tells what will be read back for a value, for many goroutines. Its encoder is only read.
type predictor struct {
	*encoder
	spellers sync.Pool
}

func (p *predictor) form(column int) haul.Form {
	var t *hivetype.Type
	if p.types != nil {
		t = &p.types[column]
	}
	kind, last := p.task.Schema[column].Kind, column == len(p.task.Schema)-1
	if kind == haul.KindString && (t == nil || t.Kind == hivetype.String || t.Kind == hivetype.Varchar) {
		if !p.SpreadsheetSafe && !p.mayReadAsNull() && p.charset.encoding == nil {
			return haul.Form{}
		}
		return haul.Form{Stored: func(v haul.Value) haul.Value {
			if v.IsNull() {
				return v
			}
			return p.stored(v.Raw(), last, true)
		}}
	}
	if parsed := p.parsesAs(kind, t); parsed != haul.KindNull {
		if _, err := haul.Parse(parsed, []byte(p.Null), nil); err != nil || !p.mayReadAsNull() {
			form := haul.Form{Kind: parsed}
			if kind == haul.KindInstant && parsed == haul.KindDateTime {
				form.Stored = p.wallClock
			}
			return form
		}
	}
	return haul.Form{Kind: haul.KindString, Stored: func(v haul.Value) haul.Value { return p.spelt(v, t, last) }}
}

// wallClock gives text for a reading outside the years 1 to 9999, which does not parse.
func (p *predictor) wallClock(v haul.Value) haul.Value {
	reading, err := v.Convert(haul.KindDateTime, p.task.Zone)
	if err != nil {
		return haul.String(v.In(p.task.Zone).String())
	}
	return reading
}

// mayReadAsNull reports whether a field that equals the text for NULL is written all the same.
func (p *predictor) mayReadAsNull() bool {
	return p.Quote == "" && (p.Null == "" || p.Collision == Replace)
}

// parsesAs returns the kind as which a field gives its value back, or none.
func (p *predictor) parsesAs(kind haul.Kind, t *hivetype.Type) haul.Kind {
	asString := t != nil && t.Kind == hivetype.String
	switch {
	case kind == haul.KindNull, kind == haul.KindString, kind == haul.KindBytes, kind >= haul.KindDate && p.hasPattern(kind):
		return haul.KindNull
	case t == nil, asString:
	case t.Kind == hivetype.Double && (kind == haul.KindLong || kind == haul.KindDecimal): // all digits are kept
	case t.Kind == hivetype.Float, t.Kind == hivetype.Decimal && p.task.Round, t.ValueKind() != kind:
		return haul.KindNull
	}
	if kind == haul.KindInstant && (asString || p.LocalTime) {
		return haul.KindDateTime
	}
	return kind
}

func (p *predictor) hasPattern(kind haul.Kind) bool {
	sample, _ := haul.Instant(time.Unix(0, 0)).Convert(kind, nil) // it converts to every date kind
	spelt, err := p.task.Notation.Apply(sample, haul.KindString, nil)
	return p.pattern != nil || err != nil || spelt.Kind() != kind
}

func (p *predictor) spelt(v haul.Value, t *hivetype.Type, last bool) haul.Value {
	if v.IsNull() {
		return v
	}
	e, _ := p.spellers.Get().(*encoder)
	defer p.spellers.Put(e)
	if t == nil { // a value that has no spelling is rejected, whatever is made of it here
		e.buf, _ = e.appendValue(e.buf[:0], &v)
	} else {
		e.buf, _ = e.appendTyped(e.buf[:0], &v, t)
	}
	return p.stored(e.buf, last, v.Kind() == haul.KindString || v.Kind() == haul.KindBytes).Clone()
}

// stored applies the guards and the encoding to a field's text, which the result may borrow.
func (p *predictor) stored(text []byte, last, isText bool) haul.Value {
	switch {
	case p.SpreadsheetSafe && isText && isFormula(text):
		text = append([]byte{'\''}, text...)
	case p.Collision == Replace && p.hasSpecial(text):
		follower := p.delimiter
		if last {
			follower = p.lineEnd
		}
		text, _ = p.blankOut(nil, slices.Concat(text, follower), len(text))
	}
	if encoding := p.charset.encoding; encoding != nil && utf8.RuneCount(text) < len(text) {
		// Some encodings have one code for two characters.
		text, _ = encoding.NewEncoder().Bytes(text)
		text, _ = encoding.NewDecoder().Bytes(text)
	}
	if string(text) == p.Null && p.mayReadAsNull() {
		return haul.Null()
	}
	return haul.RawString(text)
}

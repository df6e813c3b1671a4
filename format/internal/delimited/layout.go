package delimited

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/format"
	"github.com/rowhaul/haul/format/internal/codec"
)

const (
	sampleRows  = 100
	sampleBytes = 1 << 20

	commonDelimiters = "\x01\t|;,"
)

var errSampled = errors.New("the sample is complete")

// layout is what the start of a file says of all of it.
type layout struct {
	header []string
	// headerText is the header's line.
	headerText []byte
	// padded means that the rows, unlike the header, end in a delimiter.
	padded bool
	// spaced means that the blanks around fields are the file's layout, and no part of the values.
	spaced bool
	// marked means that the file begins with a byte order mark, and so would others like it.
	marked bool
	// usual is the commonest number of fields, so that a bad first row is only a bad row.
	usual, widest int
	// start is the offset of the first row in a plain UTF-8 file.
	start int64
	// stray is another delimiter, if the rows are one field each and would be a table by that one.
	stray string
	// sampled has the widths of the first rows, and allSampled says that the file has no others.
	sampled    []rowWidth
	allSampled bool
}

// Schema describes the columns of f, which are all strings.
func (c Config) Schema(ctx context.Context, f format.File) (haul.Schema, error) {
	d, err := c.compile()
	if err != nil {
		return nil, err
	}
	l, err := d.layout(ctx, f)
	if err != nil {
		return nil, err
	}
	names := c.Names
	if len(names) == 0 && c.Header {
		names = l.header
	}
	schema := make(haul.Schema, d.width(l))
	for i := range schema {
		schema[i] = haul.Column{Name: fmt.Sprint("column", i), Kind: haul.KindString}
		if i < len(names) && names[i] != "" {
			schema[i].Name = names[i]
		}
	}
	return schema, nil
}

// Labels returns the names in a header that SkipHeader passes over.
func (c Config) Labels(ctx context.Context, f format.File) ([]string, error) {
	d, err := c.compile()
	if err != nil || !c.SkipHeader || c.Header {
		return nil, err
	}
	l, err := d.layout(ctx, f)
	return l.header, err
}

func (d *dialect) width(l layout) int {
	if d.Ragged {
		return l.widest
	}
	return l.usual
}

func (d *dialect) layout(ctx context.Context, f format.File) (l layout, _ error) {
	_, err := codec.Each(codec.For(d.Compression, f.Name()), f, func(_ string, r io.Reader) (err error) {
		if l, err = d.sample(ctx, d.newScanner(r)); err == nil && l.usual > 0 {
			return errSampled
		}
		return d.explain(err, f)
	})
	if errors.Is(err, errSampled) {
		err = nil
	}
	return l, err
}

func (d *dialect) sample(ctx context.Context, s *scanner) (l layout, err error) {
	if l.header, err = s.begin(); err != nil {
		return l, err
	}
	headerLine, blanks := s.line, false
	l.marked = s.startsMarked
	l.start = s.offset()
	if d.knownWidth > 0 {
		l.usual, l.widest = d.knownWidth, d.knownWidth
		return l, nil
	}
	if l.header != nil {
		l.headerText, l.spaced = slices.Clone(s.raw), s.isSpaced()
		if err := d.checkDelimiter(s); err != nil {
			return l, err
		}
	}
	v, names := newSurvey(len(l.header)), d.newHeaderNames(l.header)
	var strays [len(commonDelimiters)]int // how often each is in every row, or 0
	for v.rows < sampleRows && (v.rows == 0 || s.offset()-l.start < sampleBytes) {
		ok, err := s.next()
		if err = errors.Join(err, ctx.Err()); err != nil {
			return l, err
		}
		l.allSampled = !ok
		if !ok {
			break
		}
		if s.blank() {
			blanks = blanks || !d.SkipEmptyLines || len(s.raw) > 0
			continue
		}
		if s.afterMark && l.header != nil { // it may be the header again
			continue
		}
		if names.mayEnd(s.cells) {
			if _, err := names.repeatsHeader(s); err != nil { // here, the target is not yet touched
				return l, err
			}
		}
		if v.rows == 0 && l.header == nil {
			if err := d.checkDelimiter(s); err != nil {
				return l, err
			}
		}
		v.add(s)
		for i := range strays {
			if n := d.countStrays(s, commonDelimiters[i:i+1]); v.rows == 1 {
				strays[i] = n
			} else if n != strays[i] {
				strays[i] = 0
			}
		}
		n := len(s.cells)
		l.sampled = append(l.sampled, rowWidth{s.line, n})
		if v.widths[n] > v.widths[l.usual] {
			l.usual = n
		}
		l.widest = max(l.widest, n)
	}

	if i := slices.IndexFunc(strays[:], func(n int) bool { return n > 0 }); i >= 0 && v.rows > 1 {
		l.stray = commonDelimiters[i : i+1]
	}
	switch {
	case l.header != nil:
		if err := d.fitHeader(&l, v); err != nil {
			return l, &lineError{headerLine, err}
		}
	case v.rows == 0 && s.skippedInvalid:
		return l, &lineError{1, errInvalid}
	case v.rows == 0 && blanks:
		l.usual = 1
	default:
		l.spaced = v.rows > 1 && v.spaced == v.rows
	}
	if len(d.Names) > 0 && l.usual > 0 && l.usual != len(d.Names) {
		return l, fmt.Errorf("the rows have %d fields, and %d names are given", l.usual, len(d.Names))
	}
	l.widest = max(l.widest, l.usual)
	return l, nil
}

func count[T any](items []T, counts func(T) bool) (n int) {
	for _, item := range items {
		if counts(item) {
			n++
		}
	}
	return n
}

// countStrays counts another delimiter in a row of one field. In quotes or JSON, it is data.
func (d *dialect) countStrays(s *scanner, other string) int {
	if len(s.cells) > 1 || other == d.Delimiter || len(d.quote) > 0 && bytes.HasPrefix(s.raw, d.quote) || bytes.IndexAny(s.raw, "{[") == 0 {
		return 0
	}
	return bytes.Count(s.raw, []byte(other))
}

// checkDelimiter refuses to take a first row as one field by default, when it seems to have several.
func (d *dialect) checkDelimiter(s *scanner) error {
	if !d.DefaultDelimiter || len(s.cells) > 1 || len(d.quote) > 0 && s.flaw == nil && bytes.HasPrefix(s.raw, d.quote) {
		return nil
	}
	if i := bytes.IndexAny(s.raw, commonDelimiters); i >= 0 {
		return &lineError{s.line, fmt.Errorf(`it holds %[1]q and not the default delimiter %[2]q: name the file's, as in "fieldDelimiter": %[1]q (in Go, Delimiter)`, s.raw[i:i+1], d.Delimiter)}
	}
	return nil
}

// explain completes the error for bad bytes.
func (d *dialect) explain(err error, f format.File) error {
	if errors.Is(err, errInvalid) {
		return fmt.Errorf("%w %s; %s", err, d.charset.name, describeStart(f))
	}
	return err
}

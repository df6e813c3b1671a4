package delimited

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/format"
	"github.com/rowhaul/haul/format/internal/codec"
)

// Decode emits the rows of f as strings.
func (c Config) Decode(ctx context.Context, f format.File, req format.Request, out haul.Emitter) error {
	d, err := c.compile()
	if err != nil {
		return err
	}
	l, err := d.layout(ctx, f)
	if err != nil {
		return err
	}
	d.Trim = d.Trim || l.spaced
	r := &decoder{dialect: d, layout: l, req: req, file: f.Name(), out: out}
	if locator, ok := out.(format.Locator); ok {
		locator.Locate(r.place)
	}

	if r.mayDoubt() {
		if err := r.checkSample(); err != nil {
			return err
		}
	}

	var hidden int64
	r.reachesEnd = req.Part.Length == 0 || req.Part.Offset+req.Part.Length == f.Size()
	if req.Part.Length > 0 {
		err = r.decode(ctx, io.NewSectionReader(f, req.Part.Offset, req.Part.Length))
		if at, ok := errors.AsType[*lineError](err); ok && req.Part.Offset > 0 {
			before, countErr := d.countLines(io.NewSectionReader(f, 0, req.Part.Offset))
			at.line, err = at.line+before, errors.Join(err, countErr)
		}
		err = d.explain(err, f)
	} else {
		hidden, err = codec.Each(codec.For(d.Compression, f.Name()), f, func(entry string, source io.Reader) error {
			r.entry = entry
			return d.explain(r.decode(ctx, source), f)
		})
	}
	if l.stray != "" && req.Part.Offset == 0 {
		out.Note(fmt.Sprintf("files read as one column by the delimiter %q, though their rows hold %q", d.Delimiter, l.stray), 1)
	}
	note(out, "hidden zip entries skipped", hidden)
	note(out, "empty lines skipped", r.blanks)
	note(out, "headers of joined files skipped", r.headers)
	note(out, "rows read in which every field is empty", r.hollow)
	note(out, "rows read with blanks trimmed from a field", r.trims)
	note(out, "rows read with more or fewer fields than most", r.uneven)
	return err
}

func note(to haul.Auditor, what string, count int64) {
	if count > 0 {
		to.Note(what, count)
	}
}

func (d *dialect) countLines(r io.Reader) (int64, error) {
	s := d.newScanner(r)
	err := s.fill()
	for err == nil && (!s.eof || s.pos < len(s.buf)) {
		err = s.skipLine()
	}
	return s.lines, err
}

type decoder struct {
	*dialect
	layout
	req         format.Request
	file, entry string
	out         haul.Emitter
	scanner     *scanner
	reachesEnd  bool

	blanks, headers, hollow, trims, uneven int64
}

// place counts from the start of a part, since counting from the file's would read it all again.
func (r *decoder) place() string {
	place := fmt.Sprint("line ", r.scanner.line)
	if r.entry != "" {
		return "entry " + r.entry + ", " + place
	}
	if r.req.Part.Offset > 0 {
		return fmt.Sprint(place, " after byte ", r.req.Part.Offset)
	}
	return place
}

func (r *decoder) decode(ctx context.Context, source io.Reader) error {
	s := r.newScanner(source)
	r.scanner = s
	if r.req.Part.Offset == 0 {
		header, err := s.begin()
		if err != nil {
			return err
		}
		if header != nil && !slices.EqualFunc(header, r.header, strings.EqualFold) {
			return errors.New("its header differs from the first entry's")
		}
	}

	columns, width := r.req.Columns, r.width(r.layout)
	selected, needed := make(haul.Record, len(columns)), width
	if columns != nil {
		needed = Needed(r.req)
	}
	mayDoubt, narrow := r.mayDoubt(), narrowRows{usual: r.usual, least: needed, most: needed, cut: r.req.Part.Offset > 0}
	hollow := (r.usual - 1) * len(r.delimiter)
	names := r.newHeaderNames(r.header)
	for turn := 0; ; turn++ {
		if turn%4096 == 0 && ctx.Err() != nil { // a long run of empty lines never reaches the emitter
			return context.Cause(ctx)
		}
		ok, err := s.next()
		if !ok {
			narrow.cut = narrow.cut || !r.reachesEnd
			narrow.endRun()
			if err == nil && narrow.count > 0 {
				return narrow.doubt()
			}
			return err
		}
		if s.spansLines && r.DefaultQuote && r.swallowsRows(s.raw, r.usual) {
			return &lineError{s.line, errSwallowed}
		}
		if s.afterMark {
			if isHeader, err := r.atJoin(s); err != nil {
				return err
			} else if isHeader {
				r.headers++
				continue
			}
		}
		repeated := false
		if names.mayEnd(s.cells) {
			if repeated, err = names.repeatsHeader(s); err != nil {
				return err
			}
		}
		n := len(s.cells)
		if r.padded && n == r.usual+1 && len(s.cells[n-1].Raw()) == 0 {
			n--
			s.cells = s.cells[:n]
		} else if r.padded && n == r.usual && s.flaw == nil {
			s.flaw = errors.New("the row has one field fewer than the file's rows, which end in a delimiter")
		}
		switch {
		case n == 1 && (r.usual != 1 && s.blank() || r.SkipEmptyLines && len(s.raw) == 0):
			r.blanks++
			continue
		case n > 1 && repeated:
			s.flaw = errRepeatedHeader
		case (n > r.usual || r.usual == 1) && r.joinedInLine(s):
			s.flaw = errMarkInLine
		case s.flaw != nil:
		case n < needed, n != width && columns == nil:
			s.flaw = fmt.Errorf("the row has %d fields, and the file's rows have %d", n, width)
		case mayDoubt && n == needed:
			s.flaw = Doubt(n, width)
		case n != width && !r.Ragged:
			s.flaw = fmt.Errorf(`the row has %d fields, and the file's rows have %d; if its values are in their places all the same, give the reader "ragged": true`, n, width)
		case n != r.usual:
			r.uneven++
		case len(s.raw) == hollow:
			r.hollow++
		}
		if mayDoubt {
			narrow.add(rowWidth{s.line, n})
			if narrow.count > 0 {
				return narrow.doubt()
			}
		}
		if s.trimmed {
			r.trims++
		}

		switch {
		case s.flaw != nil:
			err = r.out.Reject(s.cells, haul.BadRow("", fmt.Errorf("%s, %s: %w", r.file, r.place(), s.flaw)))
		case columns == nil:
			err = r.out.Emit(s.cells)
		default:
			for i, at := range columns {
				selected[i] = s.cells[at]
			}
			err = r.out.Emit(selected)
		}
		if err != nil {
			return err
		}
	}
}

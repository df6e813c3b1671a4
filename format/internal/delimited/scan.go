package delimited

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/rowhaul/haul"
)

const scanBuffer = 64 << 10

var (
	errInvalid    = errors.New("the text is not valid")
	errOpenQuote  = errors.New("a quote is not closed before the end of the file; " + quotesAsData)
	errAfterQuote = errors.New("text follows a closing quote; a quote inside a quoted field must be doubled; " + quotesAsData)
	errLoneEscape = errors.New("the line ends in a backslash that escapes nothing")
	errTooWide    = fmt.Errorf("the row has more than %d fields", maxFields)
)

// lineError is a fault of the text that ends the read.
type lineError struct {
	line int64
	err  error
}

func (e *lineError) Error() string { return fmt.Sprintf("line %d: %v", e.line, e.err) }
func (e *lineError) Unwrap() error { return e.err }

// scanner cuts UTF-8 text into rows. What it gives lasts until the next row.
type scanner struct {
	*dialect
	source io.Reader
	buf    []byte
	pos    int
	base   int64 // the offset of buf in the source
	eof    bool

	nextEnd, nextCR, nextQuote finder
	lines                      int64 // before pos
	scratch                    []byte

	line  int64 // where the row begins
	raw   []byte
	cells haul.Record
	flaw  error // what makes it a bad row
	// trimmed means that some field lost blanks.
	trimmed bool
	// spansLines means that the row has a line break in quotes.
	spansLines bool
	// afterMark means that a byte order mark was dropped before the row.
	afterMark bool
	// startsMarked means that the file begins with one mark. Two are what we write for a value that begins with one.
	startsMarked bool
	// skippedInvalid means that a line that was passed over is not text.
	skippedInvalid bool
}

// finder remembers where the next match is, so that a rare one is sought once in a buffer.
type finder struct {
	needle []byte
	at     int
}

// find returns len(buf) if there is no match. Until the next reset, from must not decrease.
func (f *finder) find(buf []byte, from int) int {
	if f.at < from {
		f.at = len(buf)
		if len(f.needle) > 0 {
			if i := bytes.Index(buf[from:], f.needle); i >= 0 {
				f.at = from + i
			}
		}
	}
	return f.at
}

func (d *dialect) newScanner(source io.Reader) *scanner {
	s := &scanner{dialect: d, source: d.charset.decode(source), buf: make([]byte, 0, scanBuffer)}
	s.nextEnd.needle, s.nextCR.needle, s.nextQuote.needle = []byte("\n"), []byte("\r"), d.quote
	if d.customEnd {
		s.nextEnd.needle, s.nextCR.needle = d.lineEnd, nil
	}
	return s
}

func (s *scanner) offset() int64 { return s.base + int64(s.pos) }

// fill reads on. It doubles the buffer for a long row, so that scanning the row again stays linear.
func (s *scanner) fill() error {
	rest := s.buf[s.pos:]
	if len(rest) > s.MaxRowBytes+len(s.lineEnd) {
		return s.tooLong()
	}
	buf := s.buf[:0]
	if size := min(2*cap(buf), s.MaxRowBytes+scanBuffer); len(rest) > cap(buf)/2 && size > cap(buf) {
		buf = make([]byte, 0, size)
	}
	s.buf, s.base, s.pos = append(buf, rest...), s.offset(), 0
	s.nextEnd.at, s.nextCR.at, s.nextQuote.at = -1, -1, -1
	for len(s.buf) < cap(s.buf) && !s.eof {
		n, err := s.source.Read(s.buf[len(s.buf):cap(s.buf)])
		s.buf = s.buf[:len(s.buf)+n]
		s.eof = err == io.EOF
		if err != nil && !s.eof { //nolint:errorlint // a wrapped EOF is a lost connection
			return err
		}
	}
	return nil
}

func (s *scanner) tooLong() error {
	return &lineError{s.lines + 1, fmt.Errorf("the row is longer than the limit of %d bytes; check the line ends and the quotes", s.MaxRowBytes)}
}

// endOfLine returns where the line's text ends and the next line begins, or false if that takes more input.
func (s *scanner) endOfLine(from int) (end, after int, ok bool) {
	end = s.nextEnd.find(s.buf, from)
	switch cr := s.nextCR.find(s.buf, from); {
	case cr < end && cr+1 == len(s.buf):
		return cr, cr + 1, s.eof
	case cr+1 == end:
		return cr, end + 1, true
	case cr < end:
		return cr, cr + 1, true
	case end == len(s.buf):
		return end, end, s.eof
	}
	return end, end + len(s.nextEnd.needle), true
}

// skipLine passes over a line, whatever it holds.
func (s *scanner) skipLine() error {
	for {
		if end, after, ok := s.endOfLine(s.pos); ok {
			s.raw, s.pos = s.buf[s.pos:end], after
			s.lines++
			return nil
		}
		if err := s.fill(); err != nil {
			return err
		}
	}
}

// begin passes over what precedes the rows of a file, and returns the header if there is one.
func (s *scanner) begin() (header []string, err error) {
	if err := s.fill(); err != nil {
		return nil, err
	}
	if bytes.HasPrefix(s.buf, []byte(byteOrderMark)) && !s.charset.isWide() { // whose decoder has taken its mark
		s.pos = len(byteOrderMark)
		s.startsMarked = !bytes.HasPrefix(s.buf[s.pos:], []byte(byteOrderMark))
	}
	for i := 0; i < s.SkipLines && (!s.eof || s.pos < len(s.buf)); i++ {
		if err := s.skipLine(); err != nil {
			return nil, err
		}
		s.skippedInvalid = s.skippedInvalid || !utf8.Valid(s.raw)
	}
	if s.SkipHeader && !s.Header && s.Comment != "" && bytes.HasPrefix(s.buf[s.pos:], []byte(s.Comment)) {
		return nil, s.skipLine() // it may be the header, and then the next line is a row
	}
	for (s.Header || s.SkipHeader) && header == nil {
		if ok, err := s.next(); !ok {
			return nil, err
		}
		if s.flaw != nil {
			return nil, &lineError{s.line, s.flaw}
		}
		if !s.blank() {
			header = s.names()
		}
	}
	return header, nil
}

// names takes the row for a header.
func (s *scanner) names() (names []string) {
	for _, cell := range s.cells {
		name := string(bytes.TrimSpace(cell.Raw()))
		if cell.IsNull() {
			name = s.Null
		}
		names = append(names, name)
	}
	return names
}

func (s *scanner) blank() bool { return len(s.cells) == 1 && len(bytes.TrimSpace(s.raw)) == 0 }

// next reports false at the end, and with an error.
func (s *scanner) next() (bool, error) {
	s.afterMark = false
	for !s.eof || s.pos < len(s.buf) {
		s.cells, s.scratch, s.flaw, s.trimmed = s.cells[:0], s.scratch[:0], nil, false
		end, after, ok := s.endOfLine(s.pos)
		breaks := 0
		switch {
		case !ok:
		case s.pos < end && s.buf[s.pos] == byteOrderMark[0] && bytes.HasPrefix(s.buf[s.pos:end], []byte(byteOrderMark)) && !s.keepsMarks():
			s.pos, s.afterMark = s.pos+len(byteOrderMark), true
			continue
		case s.Comment != "" && bytes.HasPrefix(s.buf[s.pos:end], []byte(s.Comment)):
			s.pos, s.afterMark = after, false
			s.lines++
			continue
		case s.nextQuote.find(s.buf, s.pos) < end:
			if end, after, ok = s.splitQuoted(); ok {
				breaks = bytes.Count(s.buf[s.pos:end], s.nextEnd.needle)
			} else if s.eof {
				return false, &lineError{s.lines + 1, errOpenQuote}
			}
		case s.Collision == Escape && bytes.IndexByte(s.buf[s.pos:end], '\\') >= 0:
			s.splitEscaped(s.buf[s.pos:end])
		default:
			s.split(s.buf[s.pos:end])
		}
		if !ok {
			if err := s.fill(); err != nil {
				return false, err
			}
			continue
		}

		s.raw, s.line, s.spansLines = s.buf[s.pos:end], s.lines+1, breaks > 0
		switch {
		case !utf8.Valid(s.raw):
			return false, &lineError{s.line + s.breaksBeforeInvalid(), errInvalid}
		case len(s.raw) > s.MaxRowBytes:
			return false, s.tooLong()
		case len(s.cells) > maxFields:
			return false, &lineError{s.line, errTooWide}
		}
		s.pos, s.lines = after, s.line+int64(breaks)
		return true, nil
	}
	return false, nil
}

func (s *scanner) breaksBeforeInvalid() (breaks int64) {
	for line := range bytes.SplitSeq(s.raw, s.nextEnd.needle) {
		if !utf8.Valid(line) {
			break
		}
		breaks++
	}
	return breaks
}

func (s *scanner) split(line []byte) {
	for len(s.cells) <= maxFields {
		var i int
		if len(s.delimiter) == 1 {
			i = bytes.IndexByte(line, s.delimiter[0])
		} else {
			i = bytes.Index(line, s.delimiter)
		}
		if i < 0 {
			s.add(line)
			return
		}
		s.add(line[:i])
		line = line[i+len(s.delimiter):]
	}
}

// add takes a field that has no quotes or escapes.
func (s *scanner) add(field []byte) {
	if s.Trim {
		short := bytes.Trim(field, " \t")
		field, s.trimmed = short, s.trimmed || len(short) < len(field)
	}
	if s.isNull(field) {
		s.cells = append(s.cells, haul.Null())
	} else {
		s.cells = append(s.cells, haul.RawString(field))
	}
}

func (s *scanner) isNull(field []byte) bool { return string(field) == s.Null && !s.NoNulls }

func (s *scanner) splitEscaped(line []byte) {
	for start, mark, i := 0, 0, 0; len(s.cells) <= maxFields; {
		switch {
		case i == len(line) || line[i] == s.delimiter[0] && bytes.HasPrefix(line[i:], s.delimiter):
			cell := haul.RawString(s.scratch[mark:])
			if s.isNull(line[start:i]) {
				cell = haul.Null()
			}
			s.cells = append(s.cells, cell)
			if i == len(line) {
				return
			}
			i += len(s.delimiter)
			start, mark = i, len(s.scratch)
		case line[i] != '\\':
			s.scratch, i = append(s.scratch, line[i]), i+1
		case i+1 == len(line):
			s.flaw, i = errLoneEscape, i+1
		case line[i+1] == 'n':
			s.scratch, i = append(s.scratch, '\n'), i+2
		case line[i+1] == 'r':
			s.scratch, i = append(s.scratch, '\r'), i+2
		default:
			s.scratch, i = append(s.scratch, line[i+1]), i+2
		}
	}
}

// splitQuoted takes a row that may span lines, and returns its end as endOfLine does.
func (s *scanner) splitQuoted() (end, after int, ok bool) {
	for at := s.pos; ; {
		start := at
		for start < len(s.buf) && (s.buf[start] == ' ' || s.buf[start] == '\t') && s.buf[start] != s.delimiter[0] && s.buf[start] != s.lineEnd[0] {
			start++
		}
		quoted, mark := bytes.HasPrefix(s.buf[start:], s.quote), len(s.scratch)
		if quoted {
			if at, ok = s.unquote(start + len(s.quote)); !ok {
				return 0, 0, false
			}
		}
		if end, after, ok = s.endOfLine(at); !ok {
			return 0, 0, false
		}
		rest, _, more := bytes.Cut(s.buf[at:end], s.delimiter)
		switch {
		case !quoted:
			s.add(rest)
		case s.QuotedNull && s.isNull(s.scratch[mark:]):
			s.cells = append(s.cells, haul.Null())
		default:
			s.cells = append(s.cells, haul.RawString(s.scratch[mark:]))
		}
		if quoted && len(bytes.Trim(rest, " \t")) > 0 {
			s.flaw = errAfterQuote
		}
		if !more || len(s.cells) > maxFields {
			return end, after, true
		}
		at += len(rest) + len(s.delimiter)
	}
}

// unquote copies a quoted field to the scratch space, and returns the place after its closing quote.
func (s *scanner) unquote(at int) (int, bool) {
	for {
		i := bytes.Index(s.buf[at:], s.quote)
		if i < 0 {
			return 0, false
		}
		s.scratch = append(s.scratch, s.buf[at:at+i]...)
		at += i + len(s.quote)
		if !bytes.HasPrefix(s.buf[at:], s.quote) {
			return at, true
		}
		s.scratch, at = append(s.scratch, s.quote...), at+len(s.quote)
	}
}

package delimited

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/rowhaul/haul"
)

// A byte order mark at the start of a later line shows where one file was joined to another, as by cat.

const joinedAtMark = "a byte order mark shows that another file was joined on here, "

var (
	errOtherHeader = errors.New(joinedAtMark + "and its first line is not the first file's header; read the files apart")
	errOtherTitle  = errors.New(joinedAtMark + "whose first lines cannot be skipped; read the files apart")
	errMarkInLine  = errors.New("a byte order mark inside the line shows that another file was joined on, after one that lacks its last line end; read the files apart")
	errMarkOrData  = errors.New(`the line starts with a byte order mark, which may be data or the start of a file that was joined on; ` +
		`read such files apart, or to keep it in the value, give the reader "onDelimiter": "keep" (in Go, set Collision)`)
)

// keepsMarks reports whether only the file's first mark is one.
func (d *dialect) keepsMarks() bool { return d.Collision == Keep || d.knownWidth > 0 }

// atJoin looks at a row that followed a mark, and reports whether it is the header again.
func (r *decoder) atJoin(s *scanner) (isHeader bool, _ error) {
	switch {
	case r.header != nil && slices.EqualFunc(s.names(), r.header, strings.EqualFold):
		return true, nil
	case len(r.quote) == 0 && !r.marked: // CSV would have such a value in quotes
		s.flaw = errMarkOrData
	case r.SkipLines > 0:
		return false, &lineError{s.line, errOtherTitle}
	}
	if r.header != nil && !s.blank() && r.mayBeHeader(s) {
		return false, &lineError{s.line, errOtherHeader}
	}
	return false, nil
}

// mayBeHeader reports whether a row is all text, or has one of the header's names.
func (r *decoder) mayBeHeader(s *scanner) bool {
	return !slices.ContainsFunc(s.cells, func(v haul.Value) bool { return shapeOf(v.Raw()) > textShape }) ||
		slices.ContainsFunc(s.names(), func(name string) bool { return name != "" && slices.Contains(r.header, name) })
}

// joinedInLine is for a row that is too wide, or of one column.
func (r *decoder) joinedInLine(s *scanner) bool {
	if r.keepsMarks() || len(s.cells) == 1 && !r.marked && r.header == nil {
		return false
	}
	_, after, found := bytes.Cut(s.raw, []byte(byteOrderMark))
	if !found {
		return false
	}
	quoted := len(r.quote) > 0 && bytes.HasPrefix(s.raw, r.quote)
	return len(s.cells) > 1 || !quoted && (r.marked || r.header != nil && bytes.Equal(after, r.headerText))
}

package delimited

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rowhaul/haul"
)

// shape is what a field looks like, as far as that tells a name from a value.
type shape uint8

const (
	unknownShape shape = iota // empty, or NULL
	textShape
	numberShape
	dateShape
	boolShape
)

var (
	numberPattern = regexp.MustCompile(`^[+-]?(\d[\d,.]*|\.\d+)([eE][+-]?\d+)?$`)
	datePattern   = regexp.MustCompile(`^(\d{1,4}[-/年]\d{1,2}[-/月]\d|\d{1,2}:\d\d|\pL{3,9}\.? \d{1,2},? \d{4}|\d{1,2}[- ]\pL{3,9}[- ]\d\d)`)
	yearPattern   = regexp.MustCompile(`^(19|20)\d\d$`)
)

func shapeOf(field []byte) shape {
	switch field = bytes.TrimSpace(field); {
	case len(field) == 0, string(field) == `\N`, bytes.EqualFold(field, []byte("null")):
		return unknownShape
	case bytes.EqualFold(field, []byte("true")), bytes.EqualFold(field, []byte("false")):
		return boolShape
	case len(field) > 64:
		return textShape
	case numberPattern.Match(field):
		return numberShape
	case datePattern.Match(field):
		return dateShape
	}
	return textShape
}

// survey is what the first rows of a file have in common.
type survey struct {
	rows int
	// widths counts the rows with each number of fields, and padded those of them whose last is empty.
	widths, padded map[int]int
	// filled is the fields that are not empty in the first row that has any.
	filled int
	// first is the first row. firstShapes has those of its fields, and laterShapes the one that each
	// column's later values share, or else text.
	first                    []byte
	firstShapes, laterShapes []shape
	// spaced counts the rows with a blank after every delimiter.
	spaced int
}

func newSurvey(columns int) *survey {
	return &survey{widths: map[int]int{}, padded: map[int]int{}, firstShapes: make([]shape, columns), laterShapes: make([]shape, columns)}
}

func (v *survey) add(s *scanner) {
	cells, shapes := s.cells, v.laterShapes
	if v.rows == 0 {
		v.first, shapes = slices.Clone(s.raw), v.firstShapes
	}
	v.rows++
	v.widths[len(cells)]++
	if len(cells[len(cells)-1].Raw()) == 0 {
		v.padded[len(cells)]++
	}
	if s.isSpaced() {
		v.spaced++
	}
	if v.filled == 0 {
		v.filled = count(cells, func(v haul.Value) bool { return len(v.Raw()) > 0 })
	}
	for i := range min(len(cells), len(shapes)) {
		switch own := shapeOf(cells[i].Raw()); {
		case shapes[i] == unknownShape:
			shapes[i] = own
		case own != unknownShape && own != shapes[i]:
			shapes[i] = textShape
		}
	}
}

// isSpaced reports whether the row is written as "a, b, c".
func (s *scanner) isSpaced() bool {
	return s.TrimSpaced && len(s.cells) > 1 && bytes.Count(s.raw, []byte(s.Delimiter+" ")) >= len(s.cells)-1 &&
		!slices.ContainsFunc(s.cells[1:], func(v haul.Value) bool {
			field := v.Raw()
			return len(field) > 0 && field[0] != ' ' && !bytes.Contains(s.raw, slices.Concat([]byte(" "), s.quote, field[:1]))
		})
}

// isSecondHeader reports whether the first row is all text, above columns that hold none.
func (v *survey) isSecondHeader() bool {
	typed := count(v.laterShapes, func(s shape) bool { return s > textShape })
	return v.rows > 2 && typed > 1 && !slices.ContainsFunc(v.firstShapes, func(s shape) bool { return s != textShape })
}

// fitHeader decides the width of a file that has a header, or says why that is no header of these rows.
func (d *dialect) fitHeader(l *layout, v *survey) error {
	width, named := len(l.header), count(l.header, func(name string) bool { return name != "" })
	isTitle := named <= 1 && v.filled > 2 || named == 1 && width > 1 && l.header[0] != "" && v.filled > 1
	switch {
	case isTitle, width == 1 && l.usual > 1, width == 1 && d.sharesDelimiter(l.headerText, v.first):
		return d.misfit(l, named)
	case d.DefaultQuote && d.Quote == "" && count(l.header, isQuoted) == width:
		return errors.New(`its names are in quotes, which text would keep in the values; give "fileFormat": "csv" (in Go, csv.Format), ` +
			`or if they are data, skip the line with "skipLines"`)
	case l.usual == width+1 && width > 1 && v.rows > 1 && v.padded[l.usual] == v.widths[l.usual] && !d.Ragged:
		l.usual, l.padded = width, true
	case v.rows == 0 || v.widths[width] > 0 || d.Ragged:
		l.usual = width
	case l.usual == width-1 && l.header[width-1] == "": // only the header ends in a delimiter
	default:
		return d.misfit(l, named)
	}
	if v.isSecondHeader() {
		return errors.New(`the next row looks like a header too; skip the lines above the last header with "skipLines", or all of them with that alone`)
	}
	if d.isData(l.header, v) {
		return errors.New(`it looks like the rows below it, and not like a header; if the file has none, remove "skipHeader", ` +
			`or to skip the line unseen, give "skipLines" in its place (in Go, SkipLines)`)
	}
	return nil
}

func isQuoted(name string) bool { return len(name) > 1 && name[0] == '"' && name[len(name)-1] == '"' }

// sharesDelimiter reports whether a header of one name and the row below would be a table by another delimiter.
// One that such files never have, as \x01, is how whole lines are read.
func (d *dialect) sharesDelimiter(header, row []byte) bool {
	if !slices.Contains([]string{",", ";", "\t", "|"}, d.Delimiter) || len(d.quote) > 0 && bytes.HasPrefix(header, d.quote) {
		return false
	}
	return strings.ContainsFunc(commonDelimiters, func(other rune) bool {
		n := bytes.Count(header, []byte{byte(other)})
		return string(other) != d.Delimiter && n > 0 && n == bytes.Count(row, []byte{byte(other)})
	})
}

func (d *dialect) misfit(l *layout, named int) error {
	const advice = `if a title is above the header, skip it with "skipLines"; if the rows hold a delimiter in a value, they need quotes`
	for _, other := range commonDelimiters {
		if len(l.header) == 1 && string(other) != d.Delimiter && strings.ContainsRune(l.header[0], other) {
			return fmt.Errorf(`the header has 1 name, which holds %[1]q and does not fit the rows; try "fieldDelimiter": %[1]q`, string(other))
		}
	}
	return fmt.Errorf("the header has %d names in %d fields, and the rows below have %d fields; %s", named, len(l.header), l.usual, advice)
}

// isData reports whether a supposed header has a number, date or bool wherever the rows have one.
func (d *dialect) isData(header []string, v *survey) bool {
	if isNumbering(header) {
		return false
	}
	years, alike := count(header, yearPattern.MatchString), false
	for i, name := range header {
		own, below := shapeOf([]byte(name)), cmp.Or(v.firstShapes[i], v.laterShapes[i])
		if v.rows == 0 {
			below = own
		}
		switch {
		case own == unknownShape || below <= textShape:
		case own != below:
			return false
		case yearPattern.MatchString(name) && (years > 1 || d.Header): // a column for each year
		default:
			alike = true
		}
	}
	return alike
}

// isNumbering reports whether columns are named 0, 1, 2, or end in a run such as the twelve months.
func isNumbering(header []string) bool {
	last, err := strconv.Atoi(header[len(header)-1])
	run := 0
	for err == nil && run < len(header) && header[len(header)-1-run] == strconv.Itoa(last-run) {
		run++
	}
	return run >= 7 || run > 1 && run == last+1 && !slices.ContainsFunc(header[:len(header)-run], func(name string) bool { return name != "" })
}

package delimited

import (
	"bytes"
	"errors"
)

const quotesAsData = `if quotes are data in this file, give "fileFormat": "text" (in Go, NoQuotes)`

var errSwallowed = errors.New("a quoted field spans lines that look like rows of their own; " + quotesAsData +
	`; if they are one field, say so with "csvReaderConfig": {"useTextQualifier": true} (in Go, set Quote)`)

// swallowsRows reports whether a row of several lines is likelier to be several rows with two stray
// quotes: each line has the file's number of fields. Since prose can hold commas by chance, a
// printable delimiter also needs a column with a number or date on every line.
func (d *dialect) swallowsRows(raw []byte, width int) bool {
	if width < 2 {
		return false
	}
	for line := range bytes.Lines(raw) {
		if len(bytes.TrimSpace(line)) > 0 && bytes.Count(line, d.delimiter) != width-1 {
			return false
		}
	}
	if d.delimiter[0] < ' ' {
		return true
	}
	if width == 2 && bytes.Count(raw, []byte("\n")) == 1 { // one delimiter in the field is too little to go by
		return false
	}
	var shapes []shape
	for line := range bytes.Lines(raw) {
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		for i, field := range bytes.Split(line, d.delimiter) {
			switch own := shapeOf(field); {
			case i == len(shapes):
				shapes = append(shapes, own)
			case own != shapes[i] && shapes[i] > textShape && own == textShape:
				return false
			case own != shapes[i]:
				shapes[i] = unknownShape
			}
		}
	}
	return count(shapes, func(s shape) bool { return s > textShape }) > 0
}

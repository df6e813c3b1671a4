package hadoopio

import (
	"cmp"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/rowhaul/haul"
)

// errNotText is no bad row: it is how a binary SerDe shows, whose other rows would be misread.
var errNotText = errors.New("not valid UTF-8; a table with one of Hive's binary SerDes cannot be read")

// Cells reads the fields of Hive's text SerDes.
type Cells struct {
	null    string
	noNulls bool
}

// NewCells takes the text for NULL, which is \N if nil.
func NewCells(null *string, noNulls bool) Cells { return Cells{*cmp.Or(null, new(`\N`)), noNulls} }

// Value returns a string that borrows text, or NULL.
func (c Cells) Value(text []byte) (haul.Value, error) {
	switch {
	case !c.noNulls && string(text) == c.null:
		return haul.Null(), nil
	case !utf8.Valid(text):
		return haul.Null(), errNotText
	}
	return haul.RawString(text), nil
}

// Schema describes so many strings, named as in a text file with no header.
func Schema(columns int) haul.Schema {
	schema := make(haul.Schema, columns)
	for i := range schema {
		schema[i] = haul.Column{Name: fmt.Sprint("column", i), Kind: haul.KindString}
	}
	return schema
}

// Select returns the positions that a request means, in a file of so many columns.
func Select(requested []int, columns int) ([]int, error) {
	if last := len(requested) - 1; last >= 0 && requested[last] >= columns {
		return nil, fmt.Errorf("there is no column at index %d: the file has %d, counted from 0", requested[last], columns)
	}
	if requested == nil {
		for i := range columns {
			requested = append(requested, i)
		}
	}
	return requested, nil
}

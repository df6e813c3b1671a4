package rcfile

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/rowhaul/haul/format"
	"github.com/rowhaul/haul/format/internal/hadoopio"
)

// serdeCheck refuses a file that LazyBinaryColumnarSerDe may have written. That stores strings as
// the text SerDe does, but NULL as no bytes, and other values in bytes that can be valid UTF-8.
// It judges by the first row group, so that all parts of a file get the same answer.
type serdeCheck struct {
	file   format.File
	isText bool
}

// firstGroup loads the selected columns, or all for nil. The group of a file without rows has none.
func (c *serdeCheck) firstGroup(ctx context.Context, selected []int) (*group, error) {
	s, width, err := open(ctx, c.file, format.Part{})
	if err == nil {
		selected, err = hadoopio.Select(selected, width)
	}
	if err != nil {
		return nil, err
	}
	g := newGroup(width, selected)
	if !s.Next() {
		return g, s.Err()
	}
	return g, g.read(s)
}

func (c *serdeCheck) checkStart(ctx context.Context, selected []int) error {
	if c.isText {
		return nil
	}
	g, err := c.firstGroup(ctx, selected)
	if err != nil {
		return err
	}
	for _, at := range selected {
		if g.columns[at].mayBeBinary(g.rows) {
			return c.doubt(ctx, fmt.Sprintf("column %d looks like binary numbers", at))
		}
	}
	return nil
}

// mayBeBinary uses the column up. Integers and dates that are valid UTF-8 have one byte, decimals
// and nested values begin with small counts, and the other types have a fixed size.
func (c *column) mayBeBinary(rows int) bool {
	size, sameSize, digits := 0, true, true
	for range rows {
		cell := c.next()
		if len(cell) == 0 {
			continue
		}
		if slices.ContainsFunc(cell[:min(len(cell), 2)], func(b byte) bool { return b < ' ' }) {
			return true
		}
		size, sameSize = len(cell), sameSize && (size == 0 || size == len(cell))
		digits = digits && len(bytes.TrimLeft(cell, "0123456789")) == 0
	}
	return sameSize && (size == 1 || size == 2 || (size == 4 || size == 8) && !digits)
}

// doubt is an error unless a NULL in text shows which SerDe wrote the file.
func (c *serdeCheck) doubt(ctx context.Context, why string) error {
	if c.isText {
		return nil
	}
	g, err := c.firstGroup(ctx, nil)
	if err != nil {
		return err
	}
	for i := range g.columns {
		for range g.rows {
			c.isText = string(g.columns[i].next()) == `\N`
			if c.isText {
				return nil
			}
		}
	}
	return fmt.Errorf(`%s, and Hive's binary SerDes cannot be read; if SHOW CREATE TABLE says ColumnarSerDe and not LazyBinaryColumnarSerDe, say so with "textSerDe": true, or rcfile.Format.TextSerDe`, why)
}

// Package rcfile reads Hive's RCFiles, as ColumnarSerDe stores them: every cell is text in UTF-8.
// Only the columns asked for are decompressed, and the compression is the file's own.
//
// Every field is read as a string or NULL; the Columns of a file.Reader convert them.
//
// A file does not name its SerDe. Those of LazyBinaryColumnarSerDe cannot be read, so a file that
// may be one is refused; see [Format.TextSerDe].
package rcfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/format"
	"github.com/rowhaul/haul/format/internal/hadoopio"
)

// cancelEvery is how many rows pass between looks at the context.
const cancelEvery = 4096

// Format reads RCFiles. Its zero value has Hive's defaults.
type Format struct {
	// Null is the text for NULL. The default is `\N`.
	Null *string
	// NoNulls reads every field as a string.
	NoNulls bool
	// TextSerDe says that the table is known to use ColumnarSerDe. Without it, a file is refused if
	// Hive's binary SerDe may have written it, with another meaning: if a cell that is read is empty,
	// or a column looks like binary numbers, and no \N in the first row group shows it to be text.
	TextSerDe bool
}

var (
	_ format.Reader     = Format{}
	_ format.Divider    = Format{}
	_ format.Identifier = Format{}
)

// open gives no columns for a file of no bytes.
func open(ctx context.Context, file format.File, part format.Part) (s *hadoopio.Stream, columns int, err error) {
	if file.Size() == 0 {
		return nil, 0, nil
	}
	if s, err = hadoopio.Open(ctx, file, part); err != nil {
		return nil, 0, err
	}
	columns, err = strconv.Atoi(s.Metadata["hive.io.rcfile.column.number"])
	switch {
	case !s.RCFile:
		return nil, 0, errors.New("it is a SequenceFile, not an RCFile")
	case err != nil || columns < 1:
		return nil, 0, hadoopio.Corrupt("its header lacks the number of columns")
	case columns > hadoopio.MaxColumns:
		return nil, 0, fmt.Errorf("it has %d columns, beyond the limit of %d", columns, hadoopio.MaxColumns)
	}
	return s, columns, nil
}

// Schema implements [format.Reader]. The columns are column0, column1 and so on.
func (Format) Schema(ctx context.Context, file format.File) (haul.Schema, error) {
	_, columns, err := open(ctx, file, format.Part{})
	return hadoopio.Schema(columns), err
}

// Divide implements [format.Divider], whatever the compression.
func (Format) Divide(_ context.Context, file format.File, wanted int) ([]format.Part, error) {
	return hadoopio.Divide(file, wanted), nil
}

// Decode implements [format.Reader].
func (f Format) Decode(ctx context.Context, file format.File, req format.Request, out haul.Emitter) error {
	s, width, err := open(ctx, file, req.Part)
	if err != nil || width == 0 {
		return err
	}
	selected, err := hadoopio.Select(req.Columns, width)
	if err != nil {
		return err
	}
	g, serde := newGroup(width, selected), serdeCheck{file: file, isText: f.TextSerDe}
	if err := serde.checkStart(ctx, selected); err != nil {
		return err
	}
	if locator, ok := out.(format.Locator); ok {
		locator.Locate(g.place)
	}
	cells, record := hadoopio.NewCells(f.Null, f.NoNulls), make(haul.Record, len(selected))
	for s.Next() {
		if err := cmp.Or(context.Cause(ctx), g.read(s)); err != nil {
			return err
		}
		for g.row = 1; g.row <= g.rows; g.row++ {
			if g.row%cancelEvery == 0 && ctx.Err() != nil {
				return context.Cause(ctx)
			}
			for i, at := range selected {
				cell := g.columns[at].next()
				if record[i], err = cells.Value(cell); err == nil && len(cell) == 0 {
					err = serde.doubt(ctx, "the cell is empty, as a binary NULL is")
				}
				if err != nil {
					return fmt.Errorf("%s, column %d: %w", g.place(), at, err)
				}
			}
			if err := out.Emit(record); err != nil {
				return err
			}
		}
	}
	return s.Err()
}

// Identity implements [format.Identifier].
func (f Format) Identity() string {
	return fmt.Sprintf("rcfile null %q %t", *cmp.Or(f.Null, new(`\N`)), f.NoNulls)
}

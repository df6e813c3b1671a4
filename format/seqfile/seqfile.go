// Package seqfile reads Hadoop SequenceFiles whose values are delimited text, as Hive stores a
// table that is STORED AS SEQUENCEFILE. Keys are ignored, and the compression is the file's own.
//
// Every field is read as a string or NULL; the Columns of a file.Reader convert them.
package seqfile

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/format"
	"github.com/rowhaul/haul/format/internal/delimited"
	"github.com/rowhaul/haul/format/internal/hadoopio"
)

// sampleRows is how many values decide the number of columns.
const sampleRows = 100

var errSampled = errors.New("enough rows are sampled")

// Format reads SequenceFiles with Text or BytesWritable values in UTF-8. Its zero value has
// Hive's defaults.
type Format struct {
	// Delimiter separates fields, and may have any length. The default is "\x01".
	Delimiter string
	// Null is the text for NULL. The default is `\N`.
	Null *string
	// NoNulls reads every field as a string.
	NoNulls bool
	// Ragged accepts a row or a file with more or fewer fields than the others, if it has those that are selected.
	Ragged bool
}

var (
	_ format.Reader     = Format{}
	_ format.Delimited  = Format{}
	_ format.Divider    = Format{}
	_ format.Identifier = Format{}
)

func (f Format) delimiter() []byte { return []byte(cmp.Or(f.Delimiter, "\x01")) }

// Schema implements [format.Reader]. The columns are column0, column1 and so on, as many as most
// of the first hundred rows have.
func (f Format) Schema(ctx context.Context, file format.File) (haul.Schema, error) {
	width, _, err := f.width(ctx, file)
	return hadoopio.Schema(width), err
}

// width is zero for a file with no records. votes counts the sampled rows of each width.
func (f Format) width(ctx context.Context, file format.File) (width int, votes map[int]int, _ error) {
	votes, sampled, delimiter := make(map[int]int), 0, f.delimiter()
	err := new(records).each(ctx, file, format.Part{}, func(value []byte) error {
		if len(value) == 0 {
			width = max(width, 1)
			return nil
		}
		fields := bytes.Count(value, delimiter) + 1
		votes[fields]++
		if votes[fields] > votes[width] {
			width = fields
		}
		sampled++
		if sampled == sampleRows {
			return errSampled
		}
		return nil
	})
	switch {
	case err != nil && !errors.Is(err, errSampled):
		return 0, nil, err
	case width > hadoopio.MaxColumns:
		return 0, nil, fmt.Errorf("its rows have %d fields, beyond the limit of %d", width, hadoopio.MaxColumns)
	}
	return width, votes, nil
}

// checkVotes fails if the sampled rows leave it open whether the commonest width is the right one.
func checkVotes(votes map[int]int, width, needed int) error {
	var sampled, narrower int
	narrowest := width
	for fields, rows := range votes {
		sampled += rows
		if fields >= needed && fields < width {
			narrower, narrowest = narrower+rows, min(narrowest, fields)
		}
	}
	if narrower > 0 && narrowest == needed || delimited.TooMany(narrower, sampled) {
		return delimited.Doubt(narrowest, width)
	}
	return nil
}

// Divide implements [format.Divider], whatever the compression.
func (Format) Divide(_ context.Context, file format.File, wanted int) ([]format.Part, error) {
	return hadoopio.Divide(file, wanted), nil
}

// TakesRagged implements [format.Delimited].
func (f Format) TakesRagged() bool { return f.Ragged }

// Decode implements [format.Reader]. An empty value is a row only in a file of one column.
func (f Format) Decode(ctx context.Context, file format.File, req format.Request, out haul.Emitter) error {
	width, votes, err := f.width(ctx, file)
	if err != nil || width == 0 {
		return err
	}
	columns, err := hadoopio.Select(req.Columns, width)
	if err != nil {
		return err
	}
	needed := delimited.Needed(req)
	mayDoubt := !f.Ragged && needed > 0 && needed < width
	if err := checkVotes(votes, width, needed); mayDoubt && err != nil {
		return err
	}
	var source records
	if locator, ok := out.(format.Locator); ok {
		locator.Locate(source.place)
	}
	delimiter, cells := f.delimiter(), hadoopio.NewCells(f.Null, f.NoNulls)
	record := make(haul.Record, 0, len(columns))
	return source.each(ctx, file, req.Part, func(value []byte) error {
		if len(value) == 0 && width > 1 {
			out.Note("empty SequenceFile values skipped", 1)
			return nil
		}
		record = record[:0]
		fields := 0
		for rest, more := value, true; more; fields++ {
			var field []byte
			field, rest, more = bytes.Cut(rest, delimiter)
			if len(record) < len(columns) && columns[len(record)] == fields {
				v, err := cells.Value(field)
				if err != nil {
					return fmt.Errorf("%s: %w", source.place(), err)
				}
				record = append(record, v)
			}
		}
		if mayDoubt && fields == needed {
			return fmt.Errorf("%s: %w", source.place(), delimited.Doubt(fields, width))
		}
		if len(record) < len(columns) || fields != width && !f.Ragged {
			reason := fmt.Errorf("%s, %s: it has %d fields, and most rows have %d", file.Name(), source.place(), fields, width)
			if len(record) == len(columns) && req.Columns != nil {
				reason = fmt.Errorf(`%w; if its values are in their places all the same, give the reader "ragged": true`, reason)
			}
			return out.Reject(record, haul.BadRow("", reason))
		}
		return out.Emit(record)
	})
}

// Identity implements [format.Identifier].
func (f Format) Identity() string {
	return fmt.Sprintf("seqfile delimiter %q null %q %t ragged %t", f.Delimiter, *cmp.Or(f.Null, new(`\N`)), f.NoNulls, f.Ragged)
}

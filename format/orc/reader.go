package orc

import (
	"context"
	"fmt"

	pb "github.com/scritchley/orc/proto"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/format"
)

// Schema describes the file's columns. A nested column is a string that holds JSON.
func (Format) Schema(_ context.Context, f format.File) (haul.Schema, error) {
	t, err := readTail(f)
	if err != nil {
		return nil, err
	}
	var schema haul.Schema
	for _, column := range t.columns {
		schema = append(schema, column.column())
	}
	return schema, nil
}

// Types names the type of each column of [Format.Schema]. Files in which the names are equal can be read as one table.
func (Format) Types(_ context.Context, f format.File) ([]string, error) {
	t, err := readTail(f)
	if err != nil {
		return nil, err
	}
	types := make([]string, len(t.columns))
	for i, n := range t.columns {
		switch {
		case n.nested():
			types[i] = "nested"
		case n.column().Kind == haul.KindString: // of any length
			types[i] = "string"
		default:
			types[i] = n.primitive.String()
		}
	}
	return types, nil
}

// Divide gives one part for each stripe that has rows.
func (Format) Divide(_ context.Context, f format.File, _ int) ([]format.Part, error) {
	t, err := readTail(f)
	if err != nil {
		return nil, err
	}
	var parts []format.Part
	for _, s := range t.stripes {
		if rows := int64(s.GetNumberOfRows()); rows > 0 {
			parts = append(parts, format.Part{Offset: int64(s.GetOffset()), Length: int64(stripeLength(s)), Rows: rows})
		}
	}
	return parts, nil
}

// Decode emits the rows of the stripes that begin in the request's part.
func (Format) Decode(ctx context.Context, f format.File, req format.Request, out haul.Emitter) error {
	t, err := readTail(f)
	if err != nil {
		return err
	}
	columns := t.columns
	if req.Columns != nil && t.root != nil {
		columns = make([]*node, len(req.Columns))
		for i, position := range req.Columns {
			if position < 0 || position >= len(t.columns) {
				return fmt.Errorf("there is no column at index %d: the file has %d", position, len(t.columns))
			}
			columns[i] = t.columns[position]
		}
	}
	stripes, rowsBefore, err := t.stripesIn(req.Part)
	if err != nil {
		return err
	}
	for _, info := range stripes {
		if err := decodeStripe(ctx, t, info, columns, rowsBefore, out); err != nil {
			return err
		}
		rowsBefore += info.GetNumberOfRows()
	}
	return nil
}

func (t *tail) stripesIn(part format.Part) (stripes []*pb.StripeInformation, rowsBefore uint64, err error) {
	var rows uint64
	for _, s := range t.stripes {
		switch offset := int64(s.GetOffset()); {
		case offset < part.Offset:
			rowsBefore += s.GetNumberOfRows()
		case s.GetNumberOfRows() > 0 && (part.Length == 0 || offset-part.Offset < part.Length):
			stripes, rows = append(stripes, s), rows+s.GetNumberOfRows()
		}
	}
	if part.Rows != 0 && uint64(part.Rows) != rows {
		return nil, 0, fmt.Errorf("the file has changed: its stripe at byte %d had %d rows, and now has %d", part.Offset, part.Rows, rows)
	}
	return stripes, rowsBefore, nil
}

func decodeStripe(ctx context.Context, t *tail, info *pb.StripeInformation, columns []*node, rowsBefore uint64, out haul.Emitter) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	s, err := openStripe(t, info, columns)
	if err != nil {
		return fmt.Errorf("stripe at byte %d: %w", info.GetOffset(), err)
	}
	record := make(haul.Record, len(columns))
	row := rowsBefore
	if locator, ok := out.(format.Locator); ok {
		locator.Locate(func() string { return fmt.Sprint("row ", row) })
	}
	for i := range info.GetNumberOfRows() {
		row++
		switch bad := s.readRow(record); {
		case s.err != nil:
			return fmt.Errorf("row %d: %w", row, s.err)
		case bad != nil:
			err = out.Reject(record, haul.BadRow(bad.Column, fmt.Errorf("%s, row %d: %w", t.file.Name(), row, bad.Err)))
		default:
			err = out.Emit(record)
		}
		if err == nil && i%1024 == 0 {
			err = context.Cause(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

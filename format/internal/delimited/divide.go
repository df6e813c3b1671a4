package delimited

import (
	"context"
	"io"

	"github.com/rowhaul/haul/format"
	"github.com/rowhaul/haul/format/compress"
	"github.com/rowhaul/haul/format/internal/codec"
)

// Divide cuts a plain UTF-8 file between rows. Any other file is one part.
func (c Config) Divide(ctx context.Context, f format.File, wanted int) ([]format.Part, error) {
	d, err := c.compile()
	if err != nil {
		return nil, err
	}
	if wanted < 2 || f.Size() == 0 || d.charset.encoding != nil || codec.For(d.Compression, f.Name()) != compress.None {
		return []format.Part{{}}, nil
	}
	l, err := d.layout(ctx, f)
	if err != nil {
		return nil, err
	}
	rowAfter := func(offset int64) (int64, error) {
		s := d.newScanner(io.NewSectionReader(f, offset, f.Size()-offset))
		err := s.skipLine()
		return offset + s.offset(), err
	}
	if len(d.quote) > 0 || d.customEnd {
		// Only reading from the start tells whether a line end is inside a field.
		s := d.newScanner(io.NewSectionReader(f, 0, f.Size()))
		if _, err := s.begin(); err != nil {
			return nil, err
		}
		rowAfter = func(offset int64) (_ int64, err error) {
			for ok := true; ok && s.offset() <= offset; {
				ok, err = s.next()
			}
			return s.offset(), d.explain(err, f)
		}
	}

	var parts []format.Part
	var from int64
	for i := int64(1); i < int64(wanted) && ctx.Err() == nil; i++ {
		aim := max(f.Size()/int64(wanted)*i, l.start)
		if aim < from {
			continue
		}
		to, err := rowAfter(aim)
		if err != nil {
			return nil, err
		}
		if to >= f.Size() {
			break
		}
		parts, from = append(parts, format.Part{Offset: from, Length: to - from}), to
	}
	return append(parts, format.Part{Offset: from, Length: f.Size() - from}), context.Cause(ctx)
}

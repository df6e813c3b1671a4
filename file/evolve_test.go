package file_test

import (
	"context"
	"path"
	"testing"

	"github.com/rowhaul/haul"
	"github.com/rowhaul/haul/file"
	"github.com/rowhaul/haul/format"
)

// declared is a format whose files have one column each, by their names, and no rows.
type declared map[string]haul.Column

func (d declared) Schema(_ context.Context, f format.File) (haul.Schema, error) {
	return haul.Schema{d[path.Base(f.Name())]}, nil
}

func (declared) Decode(context.Context, format.File, format.Request, haul.Emitter) error { return nil }

func TestAColumnHasRoomForTheValuesOfEveryFile(t *testing.T) {
	integer := func(bits int, unsigned bool) haul.Column {
		return haul.Column{Name: "v", Kind: haul.KindLong, Bits: bits, Unsigned: unsigned}
	}
	decimal := func(precision, scale int) haul.Column {
		return haul.Column{Name: "v", Kind: haul.KindDecimal, Precision: precision, Scale: scale}
	}
	text := func(length int64) haul.Column { return haul.Column{Name: "v", Kind: haul.KindString, Length: length} }
	for name, c := range map[string]struct{ a, b, want haul.Column }{
		"a wider integer":    {integer(16, false), integer(32, false), integer(32, false)},
		"64 bits":            {integer(16, false), integer(0, false), integer(0, false)},
		"no signs":           {integer(8, true), integer(16, true), integer(16, true)},
		"a bit for the sign": {integer(8, true), integer(8, false), integer(9, false)},
		"room for the sign":  {integer(8, true), integer(32, false), integer(32, false)},
		"digits on each end": {decimal(10, 2), decimal(6, 4), decimal(12, 4)},
		"any digits":         {decimal(10, 2), decimal(0, 0), decimal(0, 2)},
		"longer text":        {text(5), text(9), text(9)},
		"any text":           {text(5), text(0), text(0)},
	} {
		for _, columns := range []declared{{"a": c.a, "b": c.b}, {"a": c.b, "b": c.a}} {
			got, err := file.Reader{Paths: []string{plant(t, tree{"a": "x", "b": "x"})}, Format: columns}.Schema(t.Context())
			if err != nil || len(got) != 1 || got[0] != c.want {
				t.Errorf("%s: got %+v, %v, want %+v", name, got, err, c.want)
			}
		}
	}
}
